"""Saving a report or an export, never over a run's files or the user's data."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import orjson

from asyncbench.core.errors import SetupError
from asyncbench.core.files import replaced
from asyncbench.core.images import image_format
from asyncbench.store.folder import RUN_FILES, RUNS, runs_in

Drafting = Callable[..., AbstractContextManager[Path]]
"""`replacing`, with its sources given."""
_DATA_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".xlsx", ".parquet", ".toml", ".py", ".safetensors")
_FORMULA = re.compile(r"\s*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"\s*[+-](\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?\s*")


@contextmanager
def replacing(path: Path, *, kind: str | None = None, sources: Iterable[str]) -> Iterator[Path]:
    """Yields a draft to write, which takes the place of `path`. `kind` is the usual suffix of what is written."""
    try:
        target = path.expanduser().resolve()
        if reason := _why_not(target, kind or path.suffix.lower(), sources):
            raise SetupError(f"Cannot write {path}: {reason}. Give another name.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with replaced(target) as draft:
            yield draft
    except OSError as error:
        raise SetupError(
            f"Cannot write {path}: {error.strerror or error}. Close it if it is open, or give another path."
        ) from None


def _why_not(target: Path, kind: str, sources: Iterable[str]) -> str | None:
    if target.name in RUN_FILES and any(target.with_name(name).exists() for name in RUN_FILES):
        return "it belongs to a run, and may hold paid replies"
    if target in _tables_of(sources):
        return "it holds what is being scored, or a run's table"
    if not target.exists():
        return None
    if not target.is_file():
        return "it is not a file"
    with target.open("rb") as file:
        is_image = image_format(file.read(32)) is not None
    if kind != (suffix := target.suffix.lower()) and (is_image or suffix in _DATA_SUFFIXES):
        return f"it holds {'an image' if is_image else 'data'}, which a {kind} file would replace"
    return None


def _tables_of(sources: Iterable[str]) -> Iterator[Path]:
    """These files, and the tables of these runs and of the runs beside them."""
    for path in map(Path, sources):
        yield path.resolve()
        for folder in {*runs_in(path.parent), *runs_in(RUNS)}:
            with suppress(SetupError):
                yield Path(folder.read_manifest().source).resolve()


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
