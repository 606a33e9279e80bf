"""Putting a file in its place whole, or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replaced(path: Path) -> Iterator[Path]:
    """Yields a draft to write, which then takes the place of `path`. A crash leaves the old file or the new one."""
    draft = path.with_name(f".{os.urandom(6).hex()}.draft")
    draft.touch()
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
