"""The append-only file of records."""

import io
import os
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import IO, Annotated

import orjson
from pydantic import ConfigDict, Field, TypeAdapter

from asyncbench.core.errors import WriteError
from asyncbench.core.files import replaced
from asyncbench.store.records import Record

_RECORD_START = b'{"type":"'
# Given up when the disk fills, so that the replies in flight still have room to land.
_BALLAST_BYTES = 1 << 19


class Journal:
    """Each record goes straight to the operating system, so a kill loses none. `sync` takes it to the disk."""

    def __init__(self, path: Path, *, rescue: Path) -> None:
        self.error: OSError | None = None
        self.path = path.absolute()
        self._rescue = rescue
        self._ballast = self.path.with_suffix(".ballast")
        self._unwritten: list[bytes] = []
        try:
            with ExitStack() as files:
                self._file = files.enter_context(path.open("a+b", buffering=0))
                # This sitting's lines again, in a file with no name, which no other program can overwrite.
                self._copy = files.enter_context(tempfile.TemporaryFile(dir=path.parent))
                self._end_last_line()
                self.size_bytes = self._file.seek(0, os.SEEK_END)
                self._identity = path.stat()
                self._take_back_rescued()
                files.pop_all()
        except OSError as error:
            raise WriteError(f"Cannot write {path}: {error.strerror}. Free some space, and try again.") from None
        with suppress(OSError):
            self._ballast.write_bytes(os.urandom(_BALLAST_BYTES))  # Zeros might be compressed away.

    def append(self, record: Record) -> None:
        """Never raises. After a failure `error` is set, and no new request should be sent."""
        line = orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)
        if self._unwritten or not (self._write(line) or self._write(line)):
            self._unwritten.append(line)
        elif not self.error:
            try:
                self._copy.write(line)
            except OSError as error:
                self.error = error

    def sync(self) -> None:
        try:
            os.fsync(self._file.fileno())
        except OSError as error:
            self.error = error

    def is_displaced(self) -> bool:
        """Whether the file that we write is no longer the one at its path, or has been cut or overwritten."""
        try:
            status = self.path.stat()
        except OSError:
            return True
        return not os.path.samestat(status, self._identity) or status.st_size < self.size_bytes

    def close(self) -> None:
        """Leaves every record in the journal at its path, or else in the rescue file."""
        with suppress(OSError):
            self._ballast.unlink()
        try:
            if self.is_displaced():
                self._restore()
            elif self._unwritten and not self._write(b"".join(self._unwritten)):
                self._save_for_later(self._unwritten)
            else:
                self.sync()
        finally:
            self._file.close()
            with suppress(OSError):
                self._copy.close()

    def _restore(self) -> None:
        """Write the journal afresh: whatever either file has from before this sitting, and then this sitting."""
        ours = [*_whole_lines(self._copy), *self._unwritten]
        earlier = _whole_lines(self._file)
        self._file.close()
        with suppress(OSError), self.path.open("rb") as other:
            earlier += _whole_lines(other)
        known = set(ours)
        lines = [*dict.fromkeys(line for line in earlier if line not in known), *ours]
        try:
            _write_whole(self.path, lines)
        except OSError:
            self._save_for_later(lines)

    def _save_for_later(self, lines: list[bytes]) -> None:
        try:
            _write_whole(self._rescue, lines)
        except OSError as error:
            replies = sum(line.startswith(_RECORD_START + b"reply") for line in lines)
            raise WriteError(
                f"Neither {self.path} nor {self._rescue.parent} can be written ({error.strerror}), so the last "
                f"{replies} replies were not saved. Free some space, then resume."
            ) from None

    def _take_back_rescued(self) -> None:
        if self._rescue.exists():
            self._write(self._rescue.read_bytes())
            self.sync()
            if self.error:
                raise self.error
            self._rescue.unlink()

    def _write(self, data: bytes) -> bool:
        try:
            written = 0
            while written < len(data):
                written += self._file.write(data[written:])
        except OSError as error:
            self.error = error
            with suppress(OSError):
                self._ballast.unlink(missing_ok=True)
                self._file.truncate(self.size_bytes)
            return False
        self.size_bytes += written
        return True

    def _end_last_line(self) -> None:
        """Drop the part of a record that a crash left, so that it is not taken for damage later."""
        start = end = self._file.seek(0, os.SEEK_END)
        tail = b""
        while start and b"\n" not in tail:
            start = self._file.seek(max(0, start - (1 << 16) - len(tail)))
            tail = self._file.readall()
        if torn := tail.rpartition(b"\n")[2]:
            if parsed(torn):
                self._file.write(b"\n")
            else:
                self._file.truncate(end - len(torn))


def _whole_lines(file: IO[bytes]) -> list[bytes]:
    with suppress(OSError):
        file.seek(0)
        return [line for line in io.BytesIO(file.read()) if line.endswith(b"\n")]
    return []


def _write_whole(path: Path, lines: list[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replaced(path) as draft, draft.open("wb") as file:
        file.writelines(lines)


def last_record_in(line: bytes) -> Record | None:
    """Damage that took a newline leaves a whole record at the end of the line."""
    return parsed(line[max(0, line.rfind(_RECORD_START)) :])


def parsed(line: bytes) -> Record | None:
    try:
        return _validator()(line)
    except ValueError:
        return None


@cache
def _validator() -> Callable[[bytes], Record]:
    config = ConfigDict(cache_strings="keys")  # Names and hashes are all distinct, so caching them only costs time.
    return TypeAdapter(Annotated[Record, Field(discriminator="type")], config=config).validator.validate_json
