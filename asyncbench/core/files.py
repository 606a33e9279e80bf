"""Putting a file in its place whole, or not at all."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
        # On Windows, a file can't be replaced while another program, such as a virus scanner, has it open.
        for _ in range(10):
            with suppress(PermissionError):
                draft.replace(path)
                return
            time.sleep(0.1)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
