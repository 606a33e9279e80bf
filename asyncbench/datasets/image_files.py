"""Finding the image files that rows name. It lists their folders, and decodes no image."""

import filecmp
import os
import posixpath
import re
import unicodedata
from array import array
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import cache
from itertools import chain, filterfalse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from asyncbench.core.columns import hashes_of, is_among, repeated_hashes
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Notice
from asyncbench.core.values import Values
from asyncbench.datasets.repository import ARCHIVE_SUFFIXES, Repository
from asyncbench.tables import IMAGE_SUFFIXES, MAX_ROWS, names_a_picture

_CAMERA_RAW = "3fr arw cr2 cr3 crw dng erf iiq kdc mef mrw nef nrw orf pef raf raw rw2 rwl sr2 srf srw x3f"
_OTHER_PICTURES = "dcm dds eps exr hdr ico j2k jp2 jpx jxl jxr pbm pcx pfm pgm pnm ppm psb psd qoi svg svgz tga xcf"
_VIDEOS = "3gp avi flv m2ts m4v mkv mov mp4 mpeg mpg mts ogv webm wmv"
_UNREADABLE_KINDS = frozenset(f"{_CAMERA_RAW} {_OTHER_PICTURES} {_VIDEOS} pdf".split())
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")
# A cell may hold anything, and the work on a path grows with the square of its length and of its depth.
_LONGEST_PATH = 1024
_DEEPEST_PATH = 40
_COMPARED_CHARACTERS = 60
_COMPARED_NAMES = 1000


class ImageFinder:
    def __init__(self, root: Path, repository: Repository | None = None) -> None:
        self.root = root
        self._repository = repository
        self._online = repository.online_in(root) if repository else {}
        self._listing = cache(self._list)
        self._aliases = cache(self._index_aliases)
        self._folder_aliases = cache(self._index_folders)
        self._real_folder = cache(self._find_folder)

    def fits(self, path: str) -> list[str]:
        """The file itself; or else those that differ by letter case, Unicode form or an added extension."""
        if path in self._online:
            return [path]
        typed_folder, name = _split(path)
        folder = self._real_folder(typed_folder)
        if folder is None:
            return []
        if name in self._listing(folder)[0]:
            return [path if folder == typed_folder else folder + name]
        return [folder + file for file in self._aliases(folder).get(_alias(name), ())]

    def has_each(self, paths: Iterable[str]) -> NDArray[np.bool_]:
        """Which are there under just these names. It holds their hashes, which take a tenth of the names' memory."""
        wanted, folders = array("q"), set()
        for path in paths:
            wanted.append(hash(path))
            folders.add(_split(path)[0])
        listed = (folder + name for folder in folders for name in self._file_names(folder))
        return is_among(np.asarray(wanted), hashes_of(chain(self._online, listed)))

    def download(self, paths: Iterable[str]) -> None:
        if self._repository and self._online:
            self._repository.fetch(self._online[path] for path in paths if path in self._online)

    def nearest(self, path: str) -> list[str]:
        folder, name = _split(path)
        folders = [self._real_folder(folder) or "", "", *(f"{sub}/" for sub in sorted(self._listing("")[1])[:20])]
        files = {
            file: folder + file
            for folder in reversed(folders)
            for file in self._listing(folder)[0]
            if names_a_picture(file)
        }
        names = sorted(files)
        middle = bisect(names, name)
        neighbours = names[max(0, middle - _COMPARED_NAMES // 2) : middle + _COMPARED_NAMES // 2]
        by_ending = {near[-_COMPARED_CHARACTERS:]: files[near] for near in neighbours}
        return [by_ending[near] for near in get_close_matches(name[-_COMPARED_CHARACTERS:], by_ending, cutoff=0)]

    def hint(self, path: str) -> str:
        """What may help to find a file that is not there."""
        if path.lower().startswith(("http:/", "https:/")):
            return "Images are not fetched from the web, so download them first. "
        nearest = ", ".join(map(repr, self.nearest(path)))
        return f"The nearest files are {nearest}. " if nearest else packed_hint([*self._online, *self._listing("")[0]])

    def _file_names(self, folder: str) -> Iterator[str]:
        """A table's names are read in one Unicode form, so they can't choose between two files that differ in that."""
        for entry in filter(_is_file, self._entries(folder)):
            if not unicodedata.is_normalized("NFC", entry.name) and names_a_picture(entry.name):
                twin = Path(entry.path).with_name(unicodedata.normalize("NFC", entry.name))
                if twin.is_file() and not filecmp.cmp(twin, entry.path, shallow=False):
                    raise SetupError(f"Two images are named {twin}, with the accents encoded in two ways. Rename one.")
            yield entry.name

    def _list(self, folder: str) -> tuple[set[str], set[str]]:
        """Its files, and its folders."""
        files: set[str] = set()
        folders: set[str] = set()
        for entry in self._entries(folder):
            (files if _is_file(entry) else folders).add(entry.name)
        return files, folders

    def _entries(self, folder: str) -> Iterator[os.DirEntry[str]]:
        try:
            with os.scandir(self.root / folder) as entries:
                yield from entries
        except PermissionError as error:
            raise SetupError(f"{error.filename} can't be listed: {error.strerror}.") from None
        except (OSError, ValueError):
            pass  # The rows that name it are reported as missing.

    def _index_aliases(self, folder: str) -> dict[str, tuple[str, ...]]:
        aliases: dict[str, tuple[str, ...]] = {}
        for file in self._listing(folder)[0]:
            if (alias := _alias(file)).endswith(IMAGE_SUFFIXES):
                for name in (alias, alias.rpartition(".")[0]):
                    aliases[name] = (*aliases.get(name, ()), file)
        return aliases

    def _index_folders(self, folder: str) -> dict[str, str]:
        """Those that no other could be taken for."""
        counts = Counter(map(_alias, self._listing(folder)[1]))
        return {_alias(name): name for name in self._listing(folder)[1] if counts[_alias(name)] == 1}

    def _find_folder(self, typed: str) -> str | None:
        if any(self._listing(typed)):
            return typed
        folder = ""
        for part in typed.split("/")[:-1]:
            folder += f"{self._folder_aliases(folder).get(_alias(part), part)}/"
            if not any(self._listing(folder)):
                return None
        return folder


def files_under(folder: Path) -> tuple[list[str], list[str]]:
    """The pictures in it and below, and the other files, as paths from it. Hidden ones are left out."""
    pictures: list[str] = []
    others: list[str] = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        prefix = f"{Path(parent).relative_to(folder).as_posix()}/".removeprefix("./")
        visible = [prefix + name for name in files if name[0] != "."]
        pictures += filter(names_a_picture, visible)
        others += filterfalse(names_a_picture, visible)
        if len(pictures) > MAX_ROWS:
            raise SetupError(f"{folder} has more than {MAX_ROWS:,} images, which is the limit. Split it.")
    return pictures, others


def list_pictures(folder: Path) -> tuple[list[str], list[Notice]]:
    """Those in it and below, as sorted paths from it; and a warning if some are of a kind that we can't open."""
    paths, others = files_under(folder)
    if garbled := next((path for path in paths if path.encode(errors="replace").decode() != path), None):
        raise SetupError(f"The name of {garbled!a} in {folder} is not valid text. Rename the file.")
    skipped = [path for path in others if _kind(path) in _UNREADABLE_KINDS]
    kinds = ", ".join(f"{count:,} .{kind}" for kind, count in Counter(map(_kind, sorted(skipped))).most_common())
    unreadable = f"pictures or videos of a kind that can't be opened ({kinds}). Convert them to PNG or JPEG."
    if not paths:
        empty = f"no images. {packed_hint(others)}Name a folder of images, or a table's file."
        raise SetupError(f"{folder} holds {f'only {unreadable}' if skipped else empty}")
    notices = [Notice(code="files_skipped", message=f"Left out of {folder} are {unreadable}")] if skipped else []
    if archives := [path for path in others if path.lower().endswith(ARCHIVE_SUFFIXES)]:
        notices += [
            Notice(code="files_skipped", message=f"Archives in {folder}, such as {min(archives)}, are left out.")
        ]
    return sorted(paths), notices


def packed_hint(names: Iterable[str]) -> str:
    for name in sorted(names):
        if name.lower().endswith(ARCHIVE_SUFFIXES):
            return f"If the images are in an archive, such as {name}, give it with --images. "
        if name.lower().endswith((".7z", ".rar")):
            return f"Archives, such as {name}, are not read, so unpack them first. "
        if name.endswith(".arrow"):
            return f"Arrow files, such as {name}, are not read, so save the data set with to_parquet. "
    return ""


def is_absolute(path: str) -> bool:
    """On any system."""
    return bool(_ABSOLUTE.match(path))


def normalised(typed: str) -> str:
    """A cell that is too long for a path is cut short, and then names no file."""
    if len(typed) > _LONGEST_PATH or (path := typed.replace("\\", "/")).count("/") > _DEEPEST_PATH:
        return f"{typed[:_COMPARED_CHARACTERS]}..."
    return posixpath.normpath(path) if path else ""


def likeliest_root(candidates: Iterable[Path], paths: list[str], repository: Repository | None = None) -> Path | None:
    """The first of the folders that holds any of the images."""
    return next((folder for folder in candidates if any(map(ImageFinder(folder, repository).fits, paths))), None)


class PathFinder:
    """What a table's absolute paths stand for. They may have been written on another machine."""

    def __init__(self, paths: Sequence[str], root: Path) -> None:
        samples: dict[str, list[str]] = defaultdict(list)
        for folder, file in map(_split, paths):
            if len(samples[folder]) < _COMPARED_NAMES:
                samples[folder].append(file)
        finder = ImageFinder(root)
        inside = {folder: _folder_under_root(finder, folder, files) for folder, files in samples.items()}
        claims = Counter(inside.values())
        self._inside = {folder: local for folder, local in inside.items() if local is not None and claims[local] == 1}
        self._moved = {
            folder: local
            for folder, local in self._inside.items()
            # Path.is_dir raises where a name is too long.
            if not os.path.isdir(folder) or Path(folder) == root / local  # noqa: PTH112
        }
        outside = Values(path for path in paths if _split(path)[0] not in self._inside)
        namesakes = repeated_hashes(_split(path)[1] for path in outside)
        self._tails = _shortest_tails({path for path in outside if hash(_split(path)[1]) in namesakes})
        self.notices = [
            Notice(code="relocated_images", message=f"{folder} is not there, so {root / local} stands in for it.")
            for folder, local in self._moved.items()
            if Path(folder) != root / local
        ][:3]

    def name_and_path(self, path: str) -> tuple[str, str]:
        """A name that holds when the image's folder moves, and the path to look for it at."""
        if not is_absolute(path):
            return path, path
        folder, file = _split(path)
        name = self._inside[folder] + file if folder in self._inside else self._tails.get(path, file)
        return name, name if folder in self._moved else path


def _folder_under_root(finder: ImageFinder, folder: str, files: list[str]) -> str | None:
    if folder.startswith(prefix := finder.root.as_posix().rstrip("/") + "/"):
        return folder.removeprefix(prefix)
    parts = folder.split("/")
    tails = ("/".join(parts[start:]).lstrip("/") for start in range(1, len(parts)))
    return next((tail for tail in tails if any(finder.fits(tail + file) for file in files)), None)


def _shortest_tails(paths: set[str]) -> dict[str, str]:
    """Each path's file name, with as many of its folders as tell it from the others."""
    tails: dict[str, str] = {}
    depth = 0
    while paths:
        depth += 1
        tried = {path: "/".join(path.split("/")[-depth:]) for path in paths}
        counts = Counter(tried.values())
        tails |= {path: tail for path, tail in tried.items() if counts[tail] == 1}
        paths = paths - tails.keys()
    return tails


def _split(path: str) -> tuple[str, str]:
    """The folder, with its closing slash, and the name."""
    cut = path.rfind("/") + 1
    return path[:cut], path[cut:]


def _is_file(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_file()
    except OSError:  # A link that leads in a circle, or to a folder that can't be entered.
        return False


def _kind(path: str) -> str:
    return posixpath.splitext(path)[1][1:].lower()


def _alias(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
