"""Images that a table holds in its cells."""

from pathlib import Path

from asyncbench.core.errors import ImageError
from asyncbench.core.images import ImageRef


class CellReader:
    """Gives the bytes of images that are no files. Safe to share among threads."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def has(self, ref: ImageRef) -> bool:
        return False

    def read(self, ref: ImageRef) -> bytes:
        raise ImageError("image_missing", "its table can't be read")

    def read_if_quick(self, ref: ImageRef, most_bytes: int) -> bytes | None:
        return None
