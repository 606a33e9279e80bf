"""Opening a table by its format, and the formats whose rows are records: JSON, JSONL and Parquet."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from pydantic_core import from_json

from asyncbench.core.errors import SetupError
from asyncbench.tables.delimited import read_delimited
from asyncbench.tables.table import Table, check_size, json_value

SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".xlsx", ".parquet")


def read_table(path: Path, *, expected: Collection[str], sheet: str | None = None) -> Table:
    """`expected` are names that the header may have. They tell it from a title, and show the separator."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise SetupError(f"{path} is not a table that can be read. Save it as one of {', '.join(SUFFIXES)}.")
    if sheet is not None and suffix != ".xlsx":
        raise SetupError(f"--sheet is for workbooks, and {path} is not one. Leave it out.")
    with _reading(path):
        if suffix == ".xlsx":
            from asyncbench.tables.workbook import read_workbook

            table = read_workbook(path, expected, sheet)
        elif suffix == ".parquet":
            table = _read_parquet(path)
        else:
            with path.open(encoding="utf-8-sig", newline="") as file:
                if "json" in suffix:
                    table = table_of_records(path, _json_records(path, file))
                else:
                    table = read_delimited(path, file, expected)
    if not table.rows:
        raise SetupError(f"{path} has no rows of data. It needs the columns' names, then a row an item.")
    return table


def read_text(path: Path) -> str:
    with _reading(path):
        return path.read_text(encoding="utf-8-sig")


def read_json(path: Path) -> Any:
    return _parsed(read_text(path), str(path))


def table_of_records(path: Path, records: Iterable[tuple[int, Any]]) -> Table:
    """`records` gives each object with its number."""
    columns: dict[str, None] = {}
    rows: list[dict[str, Any]] = []
    numbers = []
    for number, record in records:
        if not isinstance(record, dict):
            raise SetupError(f'{path}, row {number} is not an object such as {{"image": "a.jpg", "score": 4}}.')
        check_size(path, rows=len(rows) + 1)
        if record.keys() != columns.keys():
            columns.update(dict.fromkeys(record))
            # Every row gets every column, so a mapping from names to scores would grow as its square.
            check_size(path, size_bytes=len(columns) * len(rows) * 8)
        rows.append({column: json_value(record.get(column)) for column in columns})
        numbers.append(number)
    for row in rows:
        if len(row) < len(columns):
            row.update({column: None for column in columns if column not in row})
    return Table(path=path, columns=tuple(columns), rows=rows, row_numbers=numbers)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        check_size(path, size_bytes=path.stat().st_size)
        yield
    except UnicodeDecodeError:
        raise SetupError(
            f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel: 'CSV UTF-8', or a workbook)."
        ) from None
    except OSError as error:
        raise SetupError(f"{path} can't be read: {error.strerror or error}. Check the path.") from None


def _parsed(text: str, place: str) -> Any:
    try:
        return from_json(text)  # Unlike orjson, it reads the NaN that Python's json module writes.
    except ValueError as error:
        raise SetupError(f"{place} is not valid JSON: {error}. It starts {text.lstrip()[:30]!r}.") from None


def _json_records(path: Path, file: TextIO) -> Iterable[tuple[int, Any]]:
    """Either suffix is given to either layout, so the content decides."""
    lines = (line.strip() for line in file if line.strip())
    first, second = next(lines, ""), next(lines, "")
    file.seek(0)
    if not first or (first.startswith("{") and second.startswith("{") and not first.endswith("[")):
        return ((n, _parsed(line, f"{path}, row {n}")) for n, line in enumerate(file, 1) if line.strip())
    document = _parsed(file.read(), str(path))
    if isinstance(document, dict) and path.suffix.lower() == ".json":
        lists = [part for part in document.values() if isinstance(part, list) and part]
        if len(lists) == 1 and isinstance(lists[0][0], dict):
            document = lists[0]
        elif all(isinstance(part, list | dict) for part in document.values()):
            raise SetupError(f"{path} must be a list with an object for each row (pandas: orient='records').")
    return enumerate(document if isinstance(document, list) else [document], 1)


def _read_parquet(path: Path) -> Table:
    from pyarrow import ArrowException
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(path) as file:
            about = file.metadata
            size_bytes = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
            check_size(path, rows=about.num_rows, size_bytes=size_bytes)
            records = (record for batch in file.iter_batches(4096) for record in batch.to_pylist())
            return table_of_records(path, enumerate(records, 1))
    except (ArrowException, OverflowError, ValueError) as error:
        raise SetupError(f"{path} can't be read as Parquet ({error}). Save it again.") from None
