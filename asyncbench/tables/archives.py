"""Tar and zip archives of images, such as WebDataset's shards. They are read where they lie."""

import math
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import from_json

from asyncbench.core.errors import ImageError, SetupError
from asyncbench.core.images import MAX_IMAGE_BYTES, ImageRef
from asyncbench.core.text import printable
from asyncbench.tables.table import names_a_picture

ARCHIVE_SUFFIXES = (".tar", ".zip")
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)
_SIDECARS = (".json", ".txt")
_MOST_SIDECAR_BYTES = 10_000_000
_LARGEST_RECORD_BYTES = 2**20


class _Member(NamedTuple):
    name: str
    offset: int
    size_bytes: int


def read_member(path: Path, name: str, offset: int, size_bytes: int) -> bytes | None:
    """None where the archive no longer has that member there."""
    if size_bytes > MAX_IMAGE_BYTES:
        raise ImageError("image_too_large", f"the file is over the limit of {MAX_IMAGE_BYTES // 10**6} MB")
    try:
        if path.suffix.lower() == ".zip":
            zipped = _open_zip(path, path.stat().st_mtime_ns)
            return zipped.read(name) if zipped.getinfo(name).file_size == size_bytes else None
        with path.open("rb") as file:
            file.seek(offset)
            tar = tarfile.TarFile(fileobj=file)
            found = tar.next()
            is_there = found and (printable(found.name), found.size) == (name, size_bytes)
            return _read_in_tar(tar, found) if found and is_there else None
    except (tarfile.TarError, KeyError):
        return None
    except _DAMAGE as error:
        raise ImageError("bad_image", f"its archive is damaged there ({error})") from None


@lru_cache(maxsize=4)
def _open_zip(path: Path, version: int) -> zipfile.ZipFile:
    """Opening one reads its whole list of members."""
    return zipfile.ZipFile(path)


def samples(path: Path, root: Path, damaged: list[Path]) -> Iterator[dict[str, Any]]:
    """A row for each image, in the archive's order. If any part can't be read, the path is added to `damaged`."""
    images: dict[str, _Member] = {}
    sidecars: dict[str, dict[str, Any] | None] = {}
    is_whole, repeated = True, None
    try:
        for member, read in _members(path):
            name = posixpath.normpath(member.name)
            stem, suffix = posixpath.splitext(name)
            if posixpath.basename(name).startswith(".") or name.startswith("__MACOSX/"):
                continue
            if names_a_picture(name):
                repeated = name if name in images else repeated
                images[name] = member
            elif (suffix := suffix.lower()) in _SIDECARS and member.size_bytes <= _MOST_SIDECAR_BYTES:
                sidecars[stem + suffix] = _columns(suffix, read)
    except (*_DAMAGE, OSError):
        is_whole = False
    if repeated:
        raise SetupError(f"{path} holds several images named {repeated!r}. Write it with a name of its own for each.")
    keys = {name: _key(name, sidecars) for name in images}
    most_sidecars = max((sum(key + suffix in sidecars for suffix in _SIDECARS) for key in keys.values()), default=0)
    archive, lost = path.relative_to(root).as_posix(), not is_whole
    for name, key in keys.items():
        own = [sidecars[key + suffix] for suffix in _SIDECARS if key + suffix in sidecars]
        # An image that has lost its caption or its columns would be asked about wrongly.
        if None in own or (not is_whole and len(own) < most_sidecars):
            lost = True
            continue
        row = {"image": ImageRef(f"{archive}/{name}", table=str(path), cell=tuple(images[name])), "key": key}
        yield row | {column: cell for columns in own for column, cell in (columns or {}).items()} | row
    if lost:
        damaged.append(path)


def _key(name: str, sidecars: dict[str, Any]) -> str:
    """WebDataset's ends at the name's first dot, but a photograph's own name may hold dots."""
    folder, base = posixpath.split(name)
    whole, short = posixpath.splitext(name)[0], posixpath.join(folder, base.partition(".")[0])
    return next((key for key in (whole, short) if any(key + suffix in sidecars for suffix in _SIDECARS)), whole)


def _columns(suffix: str, read: Callable[[], bytes]) -> dict[str, Any] | None:
    """None where the file is damaged."""
    try:
        text = read().decode("utf-8-sig", errors="replace")
        # Unlike orjson, this reads the NaN that img2dataset writes.
        parsed = from_json(text) if suffix == ".json" else {"caption": text.strip()}
    except _DAMAGE:
        return None
    return parsed if isinstance(parsed, dict) else {}


def _members(path: Path) -> Iterator[tuple[_Member, Callable[[], bytes]]]:
    """Each whole file, and a way to read it. After the last, it raises if any were lost."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as zipped:
            for entry in zipped.infolist():
                yield _Member(entry.filename, entry.header_offset, entry.file_size), partial(zipped.read, entry)
        return
    size_bytes, end, is_whole = path.stat().st_size, 0, True
    # Unless told to pass over them, tarfile takes a damaged header for the archive's end, and says nothing.
    with path.open("rb") as file, tarfile.TarFile(fileobj=file, ignore_zeros=True) as tar:
        for found in tar:
            is_whole &= found.offset == end and not (names_a_picture(found.name) and found.islnk())
            end = tar.offset
            if found.isfile() and found.offset_data + found.size <= size_bytes:
                yield _Member(printable(found.name), found.offset, found.size), partial(_read_in_tar, tar, found)
        # Two empty blocks end a tar. More zeros than those and a record's padding are a download that never came.
        most_zeros = tarfile.BLOCKSIZE + max(tarfile.RECORDSIZE, math.gcd(size_bytes, _LARGEST_RECORD_BYTES))
        file.seek(end)
        if not is_whole or not 0 < size_bytes - end <= most_zeros or any(file.read()):
            raise tarfile.ReadError


def _read_in_tar(tar: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    file = tar.extractfile(member)
    return file.read() if file else b""
