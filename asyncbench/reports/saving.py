"""Saving a report or an export, never over the data that it came from."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson

from asyncbench.core.errors import SetupError
from asyncbench.core.files import replaced
from asyncbench.store.folder import RunFolder

_FORMULA = re.compile(r"\s*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"\s*[+-](\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?\s*")


@contextmanager
def replacing(path: Path, *, sources: Iterable[str]) -> Iterator[Path]:
    """Yields a draft to write, which takes the place of `path` if nothing goes wrong."""
    try:
        target = path.expanduser().resolve()
        if target.exists() and not target.is_file():
            raise SetupError(f"Cannot write {path}: it is not a file. Give a file's name.")
        if any(target in _irreplaceable(source) for source in sources):
            raise SetupError(f"Cannot write {path}: it holds what is being scored. Give another name.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with replaced(target) as draft:
            yield draft
    except OSError as error:
        raise SetupError(
            f"Cannot write {path}: {error.strerror or error}. Close it if it is open, or give another path."
        ) from None


def _irreplaceable(source: str) -> list[Path]:
    """A table of predictions; or a run's own files, and the table that it was run on."""
    folder = RunFolder(Path(source))
    table = Path(folder.read_manifest().source) if folder.exists() else folder.path
    return [file.resolve() for file in (table, folder.path / "manifest.json", *folder.files)]


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    # Excel takes a CSV for UTF-8 only if it starts with a BOM.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_inert, header))
        writer.writerows(map(_inert, row) for row in rows)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def _inert(value: Any) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if not isinstance(value, str):
        return "" if value is None else as_text(value)
    return f"'{value}" if _FORMULA.match(value) and not _SIGNED_NUMBER.fullmatch(value) else value
