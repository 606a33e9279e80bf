"""A picture's pixels as a viewer shows them. Models read neither EXIF nor colour profiles, and some drop alpha."""

import io
import random
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import PIL.Image
from PIL import ExifTags, ImageOps

# On average, of 255. The many profiles that mean sRGB differ from each other by less.
_UNSEEN_CHANGE = 1


def as_viewed(picture: PIL.Image.Image) -> PIL.Image.Image:
    """The first frame, the right way up, in sRGB, on white, as 8-bit L or RGB."""
    ImageOps.exif_transpose(picture, in_place=True)
    transform = _transform_of(picture)
    if picture.mode.startswith("I") or picture.mode == "F":
        # Converting would clip, not scale. Integers are taken as 16-bit, and floats as 0 to 1.
        gain = 255 if picture.mode == "F" else 1 / 257
        picture = picture.convert("F").point(lambda value: value * gain + 0.5).convert("L")
    mode, alpha = _opaque_mode(picture), None
    if picture.has_transparency_data:
        picture = picture.convert("RGBA")
        alpha = picture.getchannel("A")
    picture = picture.convert(mode)
    if transform or mode == "CMYK":
        picture = transform.apply(picture) if transform else picture.convert("RGB")
    if alpha:
        picture = PIL.Image.composite(picture, PIL.Image.new(picture.mode, picture.size, "white"), alpha)
    picture.info = {}
    return picture


def is_as_viewed(picture: PIL.Image.Image) -> bool:
    """Whether a bare decoder gives the pixels that a viewer shows, transparency apart. It reads only the header."""
    is_turned = "exif" in picture.info and picture.getexif().get(ExifTags.Base.Orientation) in range(2, 9)
    return picture.mode in ("RGB", "RGBA", "L", "LA", "P", "1") and not is_turned and not _transform_of(picture)


def is_see_through(picture: PIL.Image.Image) -> bool:
    return picture.has_transparency_data and picture.convert("RGBA").getchannel("A").getextrema() != (255, 255)


def _opaque_mode(picture: PIL.Image.Image) -> str:
    return "CMYK" if picture.mode == "CMYK" else PIL.Image.getmodebase(picture.mode).replace("P", "RGB")


def _transform_of(picture: PIL.Image.Image) -> Any:
    profile = picture.info.get("icc_profile")
    return profile and _to_srgb(profile, _opaque_mode(picture))


@lru_cache(maxsize=32)
def _to_srgb(profile: bytes, mode: str) -> Any:
    """None where the pixels are sRGB already, or a viewer would ignore the profile as damaged or unfitting."""
    from PIL import ImageCms

    with suppress(OSError, ImageCms.PyCMSError):
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        # Threads share a transform, so it may keep no cache of its own.
        flags = ImageCms.Flags.NOCACHE | ImageCms.Flags.BLACKPOINTCOMPENSATION
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=flags)
        sample = PIL.Image.frombytes(mode, (16, 16), random.Random(0).randbytes(1024))
        change = np.asarray(transform.apply(sample), int) - np.asarray(sample.convert("RGB"))
        return transform if np.abs(change).mean() > _UNSEEN_CHANGE else None
    return None
