"""Reading the images that a table holds in its cells, one at a time and in any order."""

import tempfile
import threading
from pathlib import Path

from asyncbench.core.errors import ImageError, SetupError
from asyncbench.core.images import ImageRef
from asyncbench.tables.archives import read_member
from asyncbench.tables.image_cells import from_base64, reference
from asyncbench.tables.parquet import keep_images
from asyncbench.tables.spool import Spool

# One row group at a time bounds the memory, and the models of a study then unpack each just once.
_UNPACKING = threading.Lock()


class CellReader:
    """Gives the bytes of images that are no files. Safe to share among threads."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._spool = Spool()
        self._unpacked: set[tuple[Path, int, str, int]] = set()

    def has(self, ref: ImageRef) -> bool:
        return (self._root / ref.table).is_file() if ref.table else Spool.holding(ref) is not None

    def read(self, ref: ImageRef) -> bytes:
        path = self._root / (ref.table or "")
        try:
            match ref.cell:
                case [int(offset), int(length)]:
                    data = _read_run(path, offset, length, ref)
                case [str(column), int(group)]:
                    data = _spooled(ref) or self._unpack(path, column, group, ref)
                case [str(name), int(offset), int(size_bytes)]:
                    data = read_member(path, name, offset, size_bytes)
                case _:
                    data = _spooled(ref)
        except OSError as error:
            raise ImageError("image_missing", f"its table {path} can't be read ({error.strerror or error})") from None
        except SetupError as error:
            raise ImageError("image_missing", str(error).rstrip(".")) from None
        if data is not None:
            return data
        if ref.table:
            raise ImageError("image_missing", f"its table {path} has changed since it was read. Run on the table again")
        raise ImageError("image_missing", "it was given in memory, and is gone. Pass its table to run() again")

    def read_if_quick(self, ref: ImageRef, most_bytes: int) -> bytes | None:
        match ref.cell:
            case [int(), int(length)]:
                return self.read(ref) if length * 3 // 4 <= most_bytes else None
            case [str(), int(), int(size_bytes)]:
                return self.read(ref) if size_bytes <= most_bytes else None
        spool = Spool.holding(ref)
        return self.read(ref) if spool and spool.size_bytes(ref) <= most_bytes else None

    def _unpack(self, path: Path, column: str, group: int, ref: ImageRef) -> bytes | None:
        """Parquet compresses many images together, so those of a row group are unpacked at once."""
        with _UNPACKING:
            part = path, path.stat().st_mtime_ns, column, group
            if (data := _spooled(ref)) or part in self._unpacked:
                return data
            keep_images(path, column, group, self._keep)
            self._unpacked.add(part)
        return _spooled(ref)

    def _keep(self, data: bytes) -> ImageRef:
        try:
            return self._spool.keep(data)
        except OSError as error:
            raise ImageError(
                "image_missing",
                f"its table can't be unpacked in {tempfile.gettempdir()} ({error.strerror}). "
                "Make room there, or set TMPDIR to another folder",
            ) from None


def _spooled(ref: ImageRef) -> bytes | None:
    spool = Spool.holding(ref)
    return spool.read(ref) if spool else None


def _read_run(path: Path, offset: int, length: int, ref: ImageRef) -> bytes | None:
    with path.open("rb") as file:
        file.seek(offset)
        data = from_base64(file.read(length))
    return data if data and reference(data, "").hash == ref.hash else None
