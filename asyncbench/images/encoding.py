"""Image files, made ready to send: their own bytes where possible, else a lossless PNG."""

import hashlib
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import PIL.Image
import xxhash
from PIL import ExifTags, ImageOps

from asyncbench.core.errors import AsyncbenchError
from asyncbench.core.messages import Image

MAX_PIXELS = 250_000_000
MAX_FILE_BYTES = 500_000_000
_QUICK_FILE_BYTES = 1_000_000

# Naming the formats keeps a stranger's file away from Pillow's rarer decoders.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "WEBP", "TIFF", "AVIF")
_PLAIN_MODES = ("RGB", "RGBA", "L", "LA", "P", "1")
_ENDINGS = {"jpeg": b"\xff\xd9", "png": b"IEND\xaeB`\x82"}
# Pillow would refuse a 200-megapixel phone's photograph. Our own limit is checked before decoding.
if PIL.Image.MAX_IMAGE_PIXELS:
    PIL.Image.MAX_IMAGE_PIXELS = max(PIL.Image.MAX_IMAGE_PIXELS, 2 * MAX_PIXELS)


class ImageError(AsyncbenchError):
    """One image can't be used. `cause` is `bad_image`, `image_too_large` or `image_missing`."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(message)
        self.cause = cause


class NotQuickError(Exception):
    """The file is large, or its pixels have to be decoded."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ImagePolicy:
    max_side: int | None = None
    """The user's leave to shrink."""
    formats: tuple[str, ...] = ("jpeg", "png", "webp", "gif")
    limit_side: int | None = None
    limit_bytes: int | None = None


def prepare(path: Path | str, policy: ImagePolicy, *, only_if_quick: bool = False) -> Image:
    with _translated():
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (pathlib is slow on this hot path)
            _check_file_size(size_bytes := os.fstat(file.fileno()).st_size)
            if only_if_quick and size_bytes > _QUICK_FILE_BYTES:
                raise NotQuickError
            data = file.readall()
        source_hash = xxhash.xxh3_128_hexdigest(data)
        picture = _opened(io.BytesIO(data))
        size = _fitted(picture.size, policy)
        resized = size != picture.size
        # A phone's MPO file is a JPEG with a second picture after it.
        kind = "jpeg" if picture.format == "MPO" else (picture.format or "").lower()
        must_convert = resized or kind not in policy.formats or not _is_plain(picture, kind)
        may_be_cut = not data.endswith(_ENDINGS.get(kind, ()))
        if only_if_quick and (must_convert or may_be_cut):
            raise NotQuickError
        if must_convert:
            picture = _upright(picture)
            if resized:
                picture = picture.resize(_fitted(picture.size, policy), PIL.Image.Resampling.LANCZOS)
            data, kind = _as_png(picture), "png"
        elif may_be_cut:
            picture.load()  # Decoding is slow, so it is kept for files that may have been cut short.
        elif kind == "png":
            _opened(io.BytesIO(data)).verify()
    if policy.limit_bytes and len(data) > policy.limit_bytes:
        raise _too_large(f"{len(data) / 1e6:.1f} MB as {kind.upper()}", f"{policy.limit_bytes / 1e6:g} MB")
    return Image(
        data=data,
        media_type=f"image/{kind}",
        width=picture.width,
        height=picture.height,
        source_hash=source_hash,
        resized=resized,
    )


def decode(source: Path | bytes) -> PIL.Image.Image:
    """Upright RGB pixels, with any transparency laid on white."""
    with _translated(), _opened(io.BytesIO(source) if isinstance(source, bytes) else source) as opened:
        picture = _upright(opened)
        if picture.mode == "RGBA":
            picture = PIL.Image.alpha_composite(PIL.Image.new("RGBA", picture.size, "white"), picture)
        return picture.convert("RGB")


def measure(path: Path | str, policy: ImagePolicy) -> tuple[int, int]:
    """The size that would be sent, from the file's header alone."""
    with _translated():
        _check_file_size(Path(path).stat().st_size)
        with _opened(path) as picture:
            return _fitted(picture.size, policy)


def file_hash(path: Path | str) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def file_stamp(path: Path | str) -> int | None:
    """Changes when the file does, and is far cheaper than its hash. None where there is no file."""
    try:
        status = os.stat(path)  # noqa: PTH116 (pathlib is slow on this hot path)
    except OSError:
        return None
    return status.st_mtime_ns + status.st_size


def _opened(source: Path | str | io.BytesIO) -> PIL.Image.Image:
    picture = PIL.Image.open(source, formats=_FORMATS)
    if picture.width * picture.height > MAX_PIXELS:
        picture.close()
        raise PIL.Image.DecompressionBombError
    return picture


def _check_file_size(size_bytes: int) -> None:
    if size_bytes > MAX_FILE_BYTES:
        raise ImageError("image_too_large", f"the file is over the limit of {MAX_FILE_BYTES // 10**6} MB")


def _fitted(size: tuple[int, int], policy: ImagePolicy) -> tuple[int, int]:
    if policy.max_side and max(size) > policy.max_side:
        ratio = policy.max_side / max(size)
        size = max(1, round(size[0] * ratio)), max(1, round(size[1] * ratio))
    if policy.limit_side and max(size) > policy.limit_side:
        raise _too_large(f"{size[0]} by {size[1]} pixels", f"{policy.limit_side} a side")
    return size


def _too_large(size: str, limit: str) -> ImageError:
    return ImageError(
        "image_too_large",
        f"the image is {size}, and the service takes {limit}. Allow shrinking with --max-image-side",
    )


def _is_plain(picture: PIL.Image.Image, kind: str) -> bool:
    """Whether every service sees the same picture in these bytes. Some ignore EXIF, so that counts."""
    if picture.mode not in _PLAIN_MODES or (kind != "jpeg" and getattr(picture, "is_animated", False)):
        return False
    return "exif" not in picture.info or picture.getexif().get(ExifTags.Base.Orientation) not in range(2, 9)


def _upright(picture: PIL.Image.Image) -> PIL.Image.Image:
    """The first frame, the right way up, as 8-bit L, RGB or RGBA."""
    ImageOps.exif_transpose(picture, in_place=True)
    if picture.mode.startswith("I") or picture.mode == "F":
        # Converting would clip, not scale. Integers are taken as 16-bit, and floats as 0 to 1.
        gain = 255 if picture.mode == "F" else 1 / 257
        return picture.convert("F").point(lambda value: value * gain + 0.5).convert("L")
    if picture.mode == "CMYK":
        picture.info.pop("icc_profile", None)  # It would not describe the RGB pixels.
    if picture.has_transparency_data:
        return picture.convert("RGBA")
    return picture if picture.mode in ("L", "RGB") else picture.convert("RGB")


def _as_png(picture: PIL.Image.Image) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (ImageError, NotQuickError):
        raise
    except PIL.Image.DecompressionBombError:
        limit = MAX_PIXELS // 10**6
        raise ImageError("image_too_large", f"the image is over the limit of {limit} megapixels") from None
    except PIL.UnidentifiedImageError:
        raise ImageError("bad_image", "the file is not a JPEG, PNG, WebP, GIF, BMP, TIFF or AVIF image") from None
    except Exception as error:  # Pillow's decoders raise many kinds on damaged input.
        if isinstance(error, OSError) and error.errno:
            raise ImageError("image_missing", f"the file can't be read ({error.strerror})") from None
        raise ImageError("bad_image", f"the image is damaged ({error})") from None
