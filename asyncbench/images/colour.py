"""A picture's pixels as a viewer shows them. Models read neither EXIF nor colour profiles."""

import io
from contextlib import suppress
from functools import lru_cache
from typing import Any

import PIL.Image
from PIL import ImageOps


def as_viewed(picture: PIL.Image.Image) -> PIL.Image.Image:
    """The first frame, the right way up, in sRGB, as 8-bit L, RGB or RGBA."""
    ImageOps.exif_transpose(picture, in_place=True)
    profile = picture.info.pop("icc_profile", None)
    if picture.mode.startswith("I") or picture.mode == "F":
        # Converting would clip, not scale. Integers are taken as 16-bit, and floats as 0 to 1.
        gain = 255 if picture.mode == "F" else 1 / 257
        picture = picture.convert("F").point(lambda value: value * gain + 0.5).convert("L")
    alpha = picture.convert("RGBA").getchannel("A") if picture.has_transparency_data else None
    if picture.mode not in ("L", "RGB", "CMYK"):
        picture = picture.convert("L" if picture.mode == "LA" else "RGBA" if alpha else "RGB")
        picture = picture.convert("RGB") if picture.mode == "RGBA" else picture
    if profile and (transform := _to_srgb(profile, picture.mode)):
        picture = transform.apply(picture)
    elif alpha or picture.mode == "CMYK":
        picture = picture.convert("RGB")
    if alpha:
        picture.putalpha(alpha)
    picture.info.pop("icc_profile", None)
    picture.info.pop("transparency", None)
    return picture


@lru_cache(maxsize=8)
def _to_srgb(profile: bytes, mode: str) -> Any:
    """None where the pixels are sRGB already, or a viewer would ignore the profile as damaged or unfitting."""
    from PIL import ImageCms

    with suppress(OSError, ImageCms.PyCMSError):
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if not (source.profile.profile_description or "").startswith("sRGB"):
            # Threads share a transform, so it may keep no cache of its own.
            flags = ImageCms.Flags.NOCACHE | ImageCms.Flags.BLACKPOINTCOMPENSATION
            return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=flags)
    return None
