"""Telling that a cell's value is an image, and the reference that takes its place."""

import re
from collections.abc import Callable
from typing import Any

import pybase64
import xxhash

from asyncbench.core.images import ImageRef, image_format

# How each kind of image starts in base64. JSON may escape a slash, and the alphabet for URLs has _ in its place.
BASE64_START = (
    r"data:image\\?/[\w.+;=-]{1,60};base64,"
    r"|(?=\\?/9j\\?/|_9j_|iVBORw0K|R0lGOD|UklGR|Qk|SUk[qr]|TU0A|AAA...Z0eXB)[\w+/\\-]{40}"
)
_STARTS_AS_BASE64 = re.compile(rf"\s*(?:\[\s*)?(?:b?['\"])?(?:{BASE64_START})", re.ASCII).match
_ESCAPES = {rb"\n": b"", rb"\r": b"", rb"\u002B": b"+", rb"\u002b": b"+", rb"\u003D": b"=", rb"\u003d": b"="}
_FROM_URL_ALPHABET = bytes.maketrans(b"-_", b"+/")
_LONGEST_PATH_BYTES = 1024

Keep = Callable[[bytes], ImageRef]
"""Takes an image's bytes, and gives the reference by which they can be found again."""


def reference(data: bytes, table: str, cell: tuple[int | str, ...] | None = None) -> ImageRef:
    digest = xxhash.xxh3_128_hexdigest(data)
    suffix = (image_format(data) or "bin").replace("jpeg", "jpg")
    return ImageRef(f"{digest[:16]}.{suffix}", hash=digest, table=table, cell=cell)


def from_base64(text: bytes) -> bytes | None:
    """None where it is no image. A data: URI says that it is one, so it counts even if the image is damaged."""
    declared = text.startswith(b"data:")
    if declared:
        text = text.partition(b",")[2]
    try:
        data = pybase64.b64decode(text, validate=True)
    except ValueError:
        for escape, character in _ESCAPES.items():
            text = text.replace(escape, character)
        text = text.translate(_FROM_URL_ALPHABET, b"\\ \r\n=")
        try:
            data = pybase64.b64decode(text + b"=" * (-len(text) % 4), validate=True)
        except ValueError:
            return None
    return data if declared or image_format(data) else None


def with_references(cell: Any, keep: Keep) -> Any:
    """The cell, with a reference in place of each image in it, whether that is bytes or base64."""
    if isinstance(cell, str):
        return _of_text(cell, keep) if _STARTS_AS_BASE64(cell) else cell
    if isinstance(cell, bytes):
        # Some writers store text as bytes. Other bytes may be a damaged image, which must fail as one.
        start = cell[:_LONGEST_PATH_BYTES].decode(errors="replace")
        is_path = len(cell) < _LONGEST_PATH_BYTES and start.isprintable() and "\ufffd" not in start
        return (
            with_references(cell.decode(errors="replace"), keep) if is_path or _STARTS_AS_BASE64(start) else keep(cell)
        )
    if isinstance(cell, list | tuple):
        return [with_references(part, keep) for part in cell]
    if isinstance(cell, dict):
        return {
            key: keep(part) if key == "bytes" and part and isinstance(part, bytes) else with_references(part, keep)
            for key, part in cell.items()
        }
    return cell


def _of_text(text: str, keep: Keep) -> Any:
    """One image, or a list of them as Python or JSON writes it."""
    bare = text.strip()
    parts = [bare] if bare[-1] not in "]'\"" else re.findall(r"""['"]([^'"]+)['"]""", bare)
    images = [from_base64(part.encode(errors="replace")) for part in parts]
    if not images or not all(images):
        return text
    references = [keep(image) for image in images if image]
    return references if bare[0] == "[" else references[0]
