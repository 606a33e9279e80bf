"""Bytes that are kept for later: in memory while they are few, and then in a temporary file with no name."""

import mmap
import os
import tempfile
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import IO, Any

_MEMORY_BYTES = 8_000_000

Kept = Callable[[], bytes]
"""Gives the bytes back."""


class BatchSpool:
    def __init__(self, *, in_memory_first: bool = True) -> None:
        self._size_bytes = 0 if in_memory_first else _MEMORY_BYTES

    def keep(self, data: bytes) -> Kept:
        """Where the disk is full, they stay in memory."""
        self._size_bytes += len(data)
        if self._size_bytes > _MEMORY_BYTES:
            with suppress(OSError):
                start = self.file.seek(0, os.SEEK_END)
                if self.file.write(data) == len(data):
                    return _InFile(self, start, start + len(data))
        return partial(bytes, data)

    @cached_property
    def file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (it lives as long as what it holds)
        weakref.finalize(self, file.close)
        return file

    def __reduce__(self) -> tuple[Any, ...]:
        return BatchSpool, ()


@dataclass(frozen=True, slots=True)
class _InFile:
    spool: BatchSpool
    start: int
    end: int

    def __call__(self) -> bytes:
        # A map has no position for threads or forked processes to disturb.
        with mmap.mmap(self.spool.file.fileno(), 0, access=mmap.ACCESS_READ) as whole:
            return whole[self.start : self.end]

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (bytes, self())
