"""Opening a table by its format."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from asyncbench.core.errors import SetupError
from asyncbench.tables.base64_runs import Base64Runs, share_by_index
from asyncbench.tables.delimited import read_delimited
from asyncbench.tables.grid import HEADER_SEARCH_ROWS
from asyncbench.tables.json_rows import json_rows, parsed
from asyncbench.tables.parquet import read_parquet
from asyncbench.tables.table import NO_HEADER_HINT, Table, check_size, quoted, table_of_records

SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".xlsx", ".parquet")

_LFS_POINTER = b"version https://git-lfs"
_PRINTED_BYTES = re.compile(r"""\[?(\{'bytes': )?b['"](\\xff\\xd8|\\x89PNG|GIF8|RIFF)""")


def read_table(
    path: Path, *, expected: Collection[str] = ("image",), sheet: str | None = None, header: bool = True
) -> Table:
    """`expected` are names that the header may have. They tell it from a title, and show the separator.

    Without a `header`, the columns are named by their positions: "1", "2" and so on.
    """
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise SetupError(f"{path} is not a table that can be read. Save it as one of {', '.join(SUFFIXES)}.")
    if sheet is not None and suffix != ".xlsx":
        raise SetupError(f"--sheet is for workbooks, and {path} is not one. Leave it out.")
    if not header and suffix == ".parquet":
        raise _has_names(path)
    with _reading(path):
        check_size(path, with_images_bytes=path.stat().st_size)
        with path.open("rb") as file:
            if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
                raise SetupError(f"{path} is only a Git LFS pointer to the table. In its folder, run: git lfs pull")
        if suffix == ".xlsx":
            from asyncbench.tables.workbook import read_workbook

            table = read_workbook(path, expected, sheet, header)
        else:
            table = read_parquet(path) if suffix == ".parquet" else _read_text_table(path, expected, header)
    if not table.rows:
        hint = f" {NO_HEADER_HINT}" if table.looks_headless else ""
        raise SetupError(f"{path} has no rows of data. It needs the columns' names, then a row an item.{hint}")
    for column, cell in table.rows[0].items():
        if isinstance(cell, str) and _PRINTED_BYTES.match(cell):
            raise SetupError(
                f"{table.place(0, column)}: {quoted(cell, 30)} is how Python prints an image's bytes. "
                "Save the table as Parquet (to_parquet), which keeps the images."
            )
    share_by_index(table)
    return table


def read_text(path: Path) -> str:
    with _reading(path):
        check_size(path, size_bytes=path.stat().st_size, whole=True)
        return path.read_text(encoding="utf-8-sig")


def read_json(path: Path) -> Any:
    return parsed(read_text(path), str(path))


def _read_text_table(path: Path, expected: Collection[str], header: bool) -> Table:
    images = Base64Runs(path)
    with images.open() as file:
        # Counting lines takes seconds, where reading as many rows would take many minutes.
        lines = sum(text.count("\n") for text in iter(lambda: file.read(2**20), ""))
        check_size(path, rows=lines - HEADER_SEARCH_ROWS)
        file.seek(0)
        if "json" not in path.suffix.lower():
            return images.resolve_table(read_delimited(path, file, expected, header))
        rows = json_rows(path, file, expected)
        return table_of_records(
            path, ((n, images.resolve(row if header else _by_position(path, row))) for n, row in rows)
        )


def _by_position(path: Path, row: Any) -> dict[str, Any]:
    if isinstance(row, dict):
        raise _has_names(path)
    return {str(position): cell for position, cell in enumerate(row if isinstance(row, list) else [row], 1)}


def _has_names(path: Path) -> SetupError:
    return SetupError(f"--no-header is for tables whose columns have no names, and those of {path} do. Leave it out.")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise SetupError(
            f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel: 'CSV UTF-8', or a workbook)."
        ) from None
    except OSError as error:
        raise SetupError(f"{path} can't be read: {error.strerror or error}. Check the path.") from None
