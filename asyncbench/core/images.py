"""Where an image is, and an image that is ready to send."""

import re
from dataclasses import dataclass, field

from asyncbench.core.rows import row_dataclass

MAX_IMAGE_BYTES = 500_000_000

_SIGNATURES = re.compile(
    rb"(?P<jpeg>\xff\xd8\xff)|(?P<png>\x89PNG)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF....WEBP)|(?P<bmp>BM.{12}[\x0c-\x7c]\0\0\0)"
    rb"|(?P<tiff>II[*+]\0|MM\0[*+])|....ftyp(?:(?P<avif>avi[fs]|m[is]f1.{4,16}avif)|(?P<heic>he[iv][cxms]|m[is]f1))",
    re.DOTALL,
)

Distortion = tuple[str, float, int]
"""Its kind, its strength and its seed."""


def image_format(data: bytes) -> str | None:
    """By the first 32 bytes. None where they start no kind of image that we read."""
    match = _SIGNATURES.match(data)
    return match.lastgroup if match else None


@row_dataclass
class ImageRef:
    """A file, a cell of a table, or bytes in memory. An `ImageStore` gives the bytes of any of them."""

    name: str = field(kw_only=False)
    """What people call it. For a file, its path from the dataset's image root, with forward slashes."""
    hash: str | None = None
    """The XXH3-128 of its bytes. For a file, set only where it differs from one that a stored reply was about."""
    table: str | None = None
    """The file that holds it in a cell, from the image root; or "" where it is in memory."""
    cell: tuple[int | str, ...] | None = None
    """Its place in that file, as the file's reader counts."""
    distortion: Distortion | None = None
    """Set where the image is made from that file, each time that it is needed."""

    @property
    def is_file(self) -> bool:
        return self.table is None

    @property
    def is_in_archive(self) -> bool:
        """Its `cell` is then its name there, its offset and its size. Like a file, it has no `hash`."""
        return len(self.cell or ()) == 3


@dataclass(frozen=True, slots=True, kw_only=True)
class Image:
    """Bytes that are ready to send: upright, and in a format that the service takes."""

    data: bytes
    media_type: str
    width: int
    height: int
    source_hash: str
    """Of the user's own bytes, before any conversion."""
    animated: bool = False
    """Whether this is the first of the source's several frames."""
