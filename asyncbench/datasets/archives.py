"""Images that come in a tar or zip archive. They are unpacked once, into the cache."""

import posixpath
import re
import shutil
import tarfile
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from hashlib import blake2b
from pathlib import Path, PureWindowsPath
from typing import IO

from filelock import FileLock

from asyncbench.core.errors import SetupError
from asyncbench.datasets.repository import ARCHIVE_SUFFIXES, is_hub_address, open_repository
from asyncbench.tables import MAX_ROWS, names_a_picture, quoted

# Images hardly shrink in an archive, so one that grows more than this holds something else.
_MOST_GROWTH = 20
_ALWAYS_ALLOWED_BYTES = 200_000_000
_MOST_MEMBERS = 2 * MAX_ROWS
_IN_ARCHIVE = re.compile(rf"(.+?(?:{'|'.join(map(re.escape, ARCHIVE_SUFFIXES))}))(?:/(.*))?", re.IGNORECASE)
_DAMAGED = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError)

_Member = tuple[str, int, Callable[[], IO[bytes] | None]]
"""A file's name, its size, and what opens it."""


def image_folder(location: str) -> Path:
    """`location` is a folder; or an archive, on disk or on the Hub, after which may come a folder in it."""
    if not is_hub_address(location) and Path(location).is_dir():
        return Path(location).resolve()
    if not (match := _IN_ARCHIVE.fullmatch(location)):
        raise SetupError(f"{location} is not a folder of images, or an archive ({', '.join(ARCHIVE_SUFFIXES)}).")
    data = open_repository(match[1], flag="--images", remedy="Give the images' folder or archive with --images.")
    if not data.is_one_file:
        raise SetupError(f"There is no file {data.title}. Give the images' folder or archive with --images.")
    data.fetch([data.inner])
    return _unpacked(data.root / data.inner, f"{match[2] or ''}/".lstrip("/"))


def folder_in_archive(location: str) -> str:
    return (match[2] or "") if (match := _IN_ARCHIVE.fullmatch(location)) else ""


def relocated(paths: Iterable[str], files: Collection[str]) -> dict[str, str]:
    """For paths that name none of the files: the one file that is so named further down, or from one folder down.

    An archive often has a folder more or less than its table says.
    """
    by_tail = defaultdict(list)
    for file in files:
        for slash in re.finditer("/", file):
            by_tail[file[slash.end() :]].append(file)
    found = {}
    for path in set(paths):
        shorter = path.partition("/")[2]
        fits = [path] if path in files else by_tail.get(path) or [shorter] * (shorter in files)
        if len(fits) == 1:
            found[path] = fits[0]
    claims = Counter(found.values())
    return {path: file for path, file in found.items() if path != file and claims[file] == 1}


def _unpacked(archive: Path, inner: str) -> Path:
    from huggingface_hub import cached_assets_path

    stat = archive.stat()
    version = blake2b(ascii((str(archive.resolve()), stat.st_size, stat.st_mtime_ns, inner)).encode(), digest_size=8)
    folder = Path(cached_assets_path("asyncbench", "archives", version.hexdigest())).resolve()
    with FileLock(folder.with_suffix(".lock")):
        if not (whole := folder / ".whole").exists():
            try:
                _unpack(archive, inner, folder)
            except SetupError:
                shutil.rmtree(folder)
                raise
            except _DAMAGED as error:
                raise SetupError(
                    f"{archive} can't be unpacked into {folder} ({' '.join(str(error).split())[:200]}). "
                    "Check that the archive is whole, and that the disk has room."
                ) from None
            whole.touch()
    return folder


def _unpack(archive: Path, inner: str, folder: Path) -> None:
    """Only the pictures under `inner`. Those that an interrupted call has written whole are left as they are."""
    from huggingface_hub.utils.tqdm import tqdm

    with tqdm(desc=f"Unpacking {archive.name}", unit=" files", leave=False) as progress:  # type: ignore[no-untyped-call]
        for name, size_bytes, open_member in _members(archive):
            progress.update()
            path = posixpath.normpath(name.replace("\\", "/"))
            if PureWindowsPath(path).anchor or path.startswith("../"):
                raise SetupError(f"{archive} holds {quoted(name)}, which lies outside it. Pack it with relative names.")
            is_junk = "/._" in f"/{path}" or path.startswith("__MACOSX/")
            if is_junk or not (path.startswith(inner) and names_a_picture(path)):
                continue
            target = folder.joinpath(*path.removeprefix(inner).replace(":", "_").split("/"))
            if not (target.is_file() and target.stat().st_size == size_bytes) and (member := open_member()):
                target.parent.mkdir(parents=True, exist_ok=True)
                with member, target.open("wb") as file:
                    shutil.copyfileobj(member, file)


def _members(archive: Path) -> Iterator[_Member]:
    """Each is held against the limits before it is read. A zip lists them all at once, and a tar as they come."""
    most_bytes = _ALWAYS_ALLOWED_BYTES + _MOST_GROWTH * archive.stat().st_size

    def check(count: int, total_bytes: int) -> None:
        if count > _MOST_MEMBERS or total_bytes > most_bytes:
            raise SetupError(
                f"{archive} unpacks to more than {most_bytes // 10**6:,} MB or {_MOST_MEMBERS:,} files, which is the "
                "limit for an archive of its size. If you trust it, unpack it yourself, and give --images FOLDER."
            )

    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            entries = zipped.infolist()
            check(len(entries), sum(entry.file_size for entry in entries))
            yield from ((e.filename, e.file_size, partial(zipped.open, e)) for e in entries if not e.is_dir())
        return
    with tarfile.open(archive) as tar:
        total_bytes = 0
        for count, member in enumerate(tar, 1):
            check(count, total_bytes := total_bytes + member.size)
            if member.isfile():
                yield member.name, member.size, partial(tar.extractfile, member)
