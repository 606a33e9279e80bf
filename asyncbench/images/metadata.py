"""A file less all that is not its picture. Metadata may say who took a photograph, and where."""

import re
import struct
from contextlib import suppress

import numpy as np
from PIL import ExifTags
from PIL.Image import Exif
from PIL.JpegImagePlugin import JpegImageFile

# What decides the pixels, and so is kept. A JPEG's Adobe segment says how its colours are encoded.
_PNG_CHUNKS = {b"IHDR", b"PLTE", b"tRNS", b"gAMA", b"cHRM", b"sRGB", b"cICP", b"IDAT", b"IEND"}
_WEBP_CHUNKS = {b"VP8X", b"ALPH", b"VP8 ", b"VP8L"}
_JPEG_METADATA = {*range(0xE0, 0xEE), 0xEF, 0xFE}
_JPEG_METADATA_MARKER = re.compile(b"\xff[%b]" % bytes(_JPEG_METADATA))
_BARE_JFIF = b"\xff\xe0\0\x10JFIF"  # A longer one holds a thumbnail.
_PROGRESSIVE = b"\xff\xc2"
_JPEG_PLAIN = {0xE0, 0xFE, 0xDB, 0xC4, 0xDD}  # JFIF, a comment, the two kinds of table, and the restart interval.
_JPEG_FRAMES = {0xC0, 0xC2}  # Baseline and progressive.
_JPEG_SCAN = 0xDA
_JPEG_END = int.from_bytes(b"\xff\xd9", "little")
_JPEG_EXIF, _JPEG_PROFILE = 0xFFE1, 0xFFE2
_WEBP_ALPHA_FLAG = 0x10


def without_metadata(data: bytes, kind: str) -> bytes | None:
    """The pixels' own bytes are not touched. None where the file must be decoded and saved afresh instead."""
    try:
        return _STRIPPERS[kind](data) if kind in _STRIPPERS else None
    except (IndexError, ValueError, struct.error):  # It is cut short, or has a layout that only a decoder forgives.
        return None


def with_viewing_hints(bare: bytes, original: JpegImageFile) -> bytes:
    """A JPEG that has lost its metadata, with the original's orientation and colour profile put back."""
    exif, orientation = Exif(), original.getexif().get(ExifTags.Base.Orientation, 1)
    exif[ExifTags.Base.Orientation] = int(orientation) if orientation in range(1, 9) else 1
    profile = [body for _, body in original.applist if body.startswith(b"ICC_PROFILE")]
    segments = [(_JPEG_EXIF, exif.tobytes()), *((_JPEG_PROFILE, body) for body in profile)]
    return b"".join([bare[:2], *(struct.pack(">HH", mark, len(body) + 2) + body for mark, body in segments), bare[2:]])


def plain_jpeg_size(data: bytes) -> tuple[int, int] | None:
    """None unless it is an ordinary grey or colour JPEG, with no segment that could turn it or change its colours."""
    with suppress(IndexError, ValueError, struct.error):
        segments, _ = _jpeg_segments(data)
        (frame,) = [segment for marker, segment in segments if marker not in _JPEG_PLAIN]
        marker, bits, height, width, channels = struct.unpack_from(">xBxxBHHB", frame)
        if marker in _JPEG_FRAMES and bits == 8 and channels in (1, 3) and width and height:
            return width, height
    return None


def _jpeg_segments(data: bytes) -> tuple[list[tuple[int, bytes]], int]:
    """Those before the scan, each with its marker, and where the scan starts."""
    segments, place = [], 2
    while data[place] == 0xFF and (marker := data[place + 1]) != _JPEG_SCAN:
        end = place + (1 if marker == 0xFF else 2 + int.from_bytes(data[place + 2 : place + 4]))
        segments.append((marker, data[place:end]))
        place = end
    if data[place] != 0xFF:
        raise ValueError("there are stray bytes between the segments")
    return segments, place


def _jpeg(data: bytes) -> bytes | None:
    segments, place = _jpeg_segments(data)
    kept = [each for marker, each in segments if marker not in _JPEG_METADATA or each.startswith(_BARE_JFIF)]
    ends = list(filter(None, (_first_end(data, start) for start in (place, place + 1))))
    has_more_scans = any(segment.startswith(_PROGRESSIVE) for segment in kept)
    if not ends or (has_more_scans and _JPEG_METADATA_MARKER.search(data, place, min(ends))):
        return None
    if len(kept) == len(segments) and min(ends) == len(data):
        return data
    # Phones put further pictures and videos after the end.
    return b"".join([data[:2], *kept, memoryview(data)[place : min(ends)]])


def _first_end(data: bytes, start: int) -> int | None:
    """Just past the first end marker that is an even distance from `start`. `find` takes several times as long."""
    is_end = np.frombuffer(data, "<u2", (len(data) - start) // 2, start) == _JPEG_END
    first = int(is_end.argmax())
    return start + 2 * first + 2 if is_end[first] else None


def _png(data: bytes) -> bytes:
    kept, place, name = [data[:8]], 8, b""
    while name != b"IEND":
        length, name = struct.unpack_from(">I4s", data, place)
        if name in _PNG_CHUNKS:
            kept.append(data[place : place + length + 12])
        place += length + 12
    return b"".join(kept)


def _webp(data: bytes) -> bytes:
    kept, place = bytearray(b"WEBP"), 12
    while place < 8 + int.from_bytes(data[4:8], "little"):
        name, length = struct.unpack_from("<4sI", data, place)
        end = place + 8 + length + length % 2
        if name in _WEBP_CHUNKS:
            kept += data[place:end]
        place = end
    if kept[4:8] == b"VP8X":
        kept[12] &= _WEBP_ALPHA_FLAG  # The other flags announce what has gone.
    return b"RIFF" + len(kept).to_bytes(4, "little") + kept


def _gif(data: bytes) -> bytes | None:
    """These bytes begin a comment or an application's data. Where they are only pixels, saving afresh does no harm."""
    return None if b"\x21\xfe" in data or b"\x21\xff" in data or not data.endswith(b"\0;") else data


_STRIPPERS = {"jpeg": _jpeg, "png": _png, "webp": _webp, "gif": _gif}
