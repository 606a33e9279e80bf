"""An image's bytes, made ready to send: its own less their metadata where possible, else a lossless PNG."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from typing import IO, Any, NamedTuple

import PIL.Image
import xxhash
from PIL.JpegImagePlugin import JpegImageFile

from asyncbench.core.errors import ImageError
from asyncbench.core.images import Image, image_format
from asyncbench.images.colour import as_viewed, is_as_viewed, is_see_through
from asyncbench.images.metadata import plain_jpeg_size, with_viewing_hints, without_metadata

MAX_PIXELS = 250_000_000

# Naming the decoders keeps a stranger's file away from Pillow's rarer ones. It also passes by `Image.open`, whose
# limit would refuse a 200-megapixel photograph, and could be raised only for the whole process.
_DECODERS = {
    "jpeg": "PIL.JpegImagePlugin.JpegImageFile",
    "png": "PIL.PngImagePlugin.PngImageFile",
    "gif": "PIL.GifImagePlugin.GifImageFile",
    "webp": "PIL.WebPImagePlugin.WebPImageFile",
    "bmp": "PIL.BmpImagePlugin.BmpImageFile",
    "tiff": "PIL.TiffImagePlugin.TiffImageFile",
    "avif": "PIL.AvifImagePlugin.AvifImageFile",
    "heic": "pi_heif.as_plugin.HeifImageFile",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class ImagePolicy:
    max_side: int | None = None
    """The user's leave to shrink."""
    jpeg_quality: int | None = None
    """The user's leave to send a shrunk image, or a JPEG that had to be converted, as a JPEG."""
    formats: tuple[str, ...] = ("jpeg", "png", "webp", "gif")
    limit_side: int | None = None
    limit_bytes: int | None = None


class Header(NamedTuple):
    width: int
    height: int
    animated: bool


def image_hash(data: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(data)


def prepare_if_quick(data: bytes, policy: ImagePolicy) -> Image | None:
    """None where its pixels would have to be decoded, which is slow."""
    # Pillow's reading of a header takes over a tenth of a request's CPU, and a plain JPEG has only its size to tell.
    size = plain_jpeg_size(data) if image_format(data) == "jpeg" else None
    if size and size[0] * size[1] <= MAX_PIXELS:
        bare = without_metadata(data, "jpeg") if _fits("jpeg", size, policy) else None
        return _sendable(bare, "jpeg", size, data, policy) if bare else None
    with _translated():
        kind, picture = _opened(io.BytesIO(data))
        if kind not in ("jpeg", "png") or picture.has_transparency_data:
            return None
        if (bare := _own_bytes(data, kind, picture, policy)) and kind == "png":
            picture.verify()
    return _sendable(bare, kind, picture.size, data, policy) if bare else None


def prepare(data: bytes, policy: ImagePolicy) -> Image:
    if image := prepare_if_quick(data, policy):
        return image
    with _translated():
        kind, picture = _opened(io.BytesIO(data))
        if (bare := _own_bytes(data, kind, picture, policy)) and not is_see_through(picture):
            picture.load()  # The file may have been cut short.
            return _sendable(bare, kind, picture.size, data, policy)
        animated, picture = _is_animated(picture), as_viewed(picture)
        size, buffer = _fitted(picture.size, policy), io.BytesIO()
        is_lossy = policy.jpeg_quality and (kind == "jpeg" or size != picture.size)
        kind, options = ("jpeg", {"quality": policy.jpeg_quality}) if is_lossy else ("png", {"compress_level": 1})
        picture.resize(size, PIL.Image.Resampling.LANCZOS).save(buffer, kind, **options)
    return replace(_sendable(buffer.getvalue(), kind, size, data, policy), animated=animated)


def for_a_browser(data: bytes) -> bytes:
    """What a model is sent. But a browser can turn a JPEG and apply its profile, which spares making a large PNG."""
    with _translated():
        kind, picture = _opened(io.BytesIO(data))
        if isinstance(picture, JpegImageFile) and not is_as_viewed(picture) and (bare := without_metadata(data, kind)):
            return with_viewing_hints(bare, picture)
    return prepare(data, ImagePolicy()).data


def decode(data: bytes, *, at_least_side: int | None = None) -> PIL.Image.Image:
    """Upright sRGB pixels, with any transparency laid on white. `at_least_side` lets a JPEG be decoded smaller."""
    with _translated():
        _, picture = _opened(io.BytesIO(data))
        if at_least_side:
            picture.draft(None, (at_least_side, at_least_side))
        return as_viewed(picture).convert("RGB")


def measure(file: IO[bytes], policy: ImagePolicy) -> Header:
    """What would be sent, without decoding it."""
    with _translated():
        picture = _opened(file)[1]
        return Header(*_fitted(picture.size, policy), animated=_is_animated(picture))


def as_png(picture: PIL.Image.Image) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def _opened(file: IO[bytes]) -> tuple[str, PIL.Image.Image]:
    if (kind := image_format(file.read(32))) is None:
        raise ImageError("bad_image", "the file is not a JPEG, PNG, WebP, GIF, BMP, TIFF, AVIF or HEIC image")
    file.seek(0)
    picture = _decoder(kind)(file)
    if picture.width * picture.height > MAX_PIXELS:
        raise PIL.Image.DecompressionBombError
    return kind, picture


@cache
def _decoder(kind: str) -> Any:
    module, _, name = _DECODERS[kind].rpartition(".")
    return getattr(import_module(module), name)


def _own_bytes(data: bytes, kind: str, picture: PIL.Image.Image, policy: ImagePolicy) -> bytes | None:
    """None where some service would refuse them, or see another picture in them."""
    fits = _fits(kind, picture.size, policy)
    return without_metadata(data, kind) if fits and is_as_viewed(picture) and not _is_animated(picture) else None


def _fits(kind: str, size: tuple[int, int], policy: ImagePolicy) -> bool:
    return kind in policy.formats and _fitted(size, policy) == size


def _is_animated(picture: PIL.Image.Image) -> bool:
    return getattr(picture, "is_animated", False)


def _sendable(data: bytes, kind: str, size: tuple[int, int], source: bytes, policy: ImagePolicy) -> Image:
    if policy.limit_bytes and len(data) > policy.limit_bytes:
        other_way = ", or JPEG with --jpeg-quality" * (kind == "png" and image_format(source) == "jpeg")
        raise _too_large(f"{len(data) / 1e6:.1f} MB as {kind.upper()}", f"{policy.limit_bytes / 1e6:g} MB", other_way)
    return Image(data=data, media_type=f"image/{kind}", width=size[0], height=size[1], source_hash=image_hash(source))


def _fitted(size: tuple[int, int], policy: ImagePolicy) -> tuple[int, int]:
    if policy.max_side and max(size) > policy.max_side:
        ratio = policy.max_side / max(size)
        size = max(1, round(size[0] * ratio)), max(1, round(size[1] * ratio))
    if policy.limit_side and max(size) > policy.limit_side:
        raise _too_large(f"{size[0]} by {size[1]} pixels", f"{policy.limit_side} a side")
    return size


def _too_large(size: str, limit: str, other_way: str = "") -> ImageError:
    return ImageError(
        "image_too_large",
        f"the image is {size}, and the service takes {limit}. Allow shrinking with --max-image-side{other_way}",
    )


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except ImageError:
        raise
    except PIL.Image.DecompressionBombError:
        limit = MAX_PIXELS // 10**6
        raise ImageError("image_too_large", f"the image is over the limit of {limit} megapixels") from None
    except Exception as error:  # Pillow's decoders raise many kinds on damaged input.
        if isinstance(error, OSError) and error.errno:  # A decoder is imported on first use, which opens files.
            raise ImageError("image_missing", f"the file can't be read ({error.strerror})") from None
        raise ImageError("bad_image", f"the image is damaged ({error})") from None
