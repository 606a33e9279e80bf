"""Images that can't be read one at a time where they are, kept by their hash in a temporary file."""

import os
import tempfile
import threading
import weakref

from asyncbench.core.images import ImageRef
from asyncbench.tables.image_cells import reference

_IN_MEMORY_BYTES = 16_000_000


class Spool:
    """Its images can be found for as long as someone holds it. Safe to share among threads."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115 (closed with the spool)
        self._places: dict[str | None, tuple[int, int]] = {}
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)
        with _REGISTRY_LOCK:
            _REGISTRY.add(self)

    def __reduce__(self) -> tuple[type["Spool"], tuple[()]]:
        """A pickled result keeps its scores and replies, and not its images."""
        return Spool, ()

    def keep(self, data: bytes) -> ImageRef:
        ref = reference(data, table="")
        with self._lock:
            if ref.hash not in self._places:
                offset = self._file.seek(0, os.SEEK_END)
                self._file.write(data)
                self._places[ref.hash] = offset, len(data)
        return ref

    def size_bytes(self, ref: ImageRef) -> int:
        return self._places[ref.hash][1]

    def read(self, ref: ImageRef) -> bytes:
        offset, size_bytes = self._places[ref.hash]
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size_bytes)

    @staticmethod
    def holding(ref: ImageRef) -> "Spool | None":
        with _REGISTRY_LOCK:
            return next((spool for spool in _REGISTRY if ref.hash in spool._places), None)


_REGISTRY: weakref.WeakSet[Spool] = weakref.WeakSet()
_REGISTRY_LOCK = threading.Lock()
