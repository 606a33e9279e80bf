"""A user's table, whatever its format was."""

import math
import re
import unicodedata
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any

from asyncbench.core.errors import SetupError
from asyncbench.core.images import ImageRef
from asyncbench.core.progress import tracked
from asyncbench.core.values import Values

MAX_ROWS = 50_000_000
MAX_BYTES = 20_000_000_000
"""Of all but the images."""
MAX_WHOLE_BYTES = 1_000_000_000
"""Of a file that must be read whole, and of one cell."""
MAX_BYTES_WITH_IMAGES = 50_000_000_000

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif", ".heic", ".heif")
NO_HEADER_HINT = "If the first row is data, give --no-header, and name each column by its position, from 1."

_FILLER = re.compile(r"[\s_\-\ufeff\u200b]+")


@dataclass(frozen=True, slots=True, kw_only=True)
class Table:
    path: Path
    columns: tuple[str, ...]
    rows: Sequence[dict[str, Any]]
    """Each has every column, with JSON values; but an image is an `ImageRef`, alone or in a list."""
    row_numbers: Sequence[int]
    """As the user's editor counts them."""
    repeated: frozenset[str] = frozenset()
    """Names that head several columns."""
    semicolons: bool = False
    looks_headless: bool = False
    """The columns' names look like a row of data."""
    row_files: Sequence[Path] = ()
    """Each row's file, where several were joined."""
    memory: object = None
    """Images that are in no file can be read for as long as someone holds this."""

    def find(self, name: str) -> str | None:
        """The column of this name, give or take letter case and spaces."""
        fits = [name] if name in self.columns else [c for c in self.columns if folded(c) == folded(name)]
        if len(fits) > 1 or self.repeated.intersection(fits):
            raise SetupError(f"{self.path} has several columns named {name!r}. Rename all but one.")
        return fits[0] if fits else None

    def require(self, name: str, remedy: str) -> str:
        if (column := self.find(name)) is not None:
            return column
        near = get_close_matches(name[:100], [column[:100] for column in self.columns[:1000]], n=1)
        hint = f" (did you mean {near[0]!r}?)" if near else ""
        listed = ", ".join(map(quoted, self.columns[:30]))
        remedy = f"{remedy} {NO_HEADER_HINT}" if self.looks_headless else remedy
        raise SetupError(f"{self.path} has no column {name!r}{hint}. Its columns are {listed}. {remedy}")

    def texts(self, column: str) -> list[str]:
        shared = lru_cache(maxsize=4096)(str)  # The repeats of a prompt or a category are one string in memory.
        return [shared(cell_text(row[column])) for row in self.rows]

    def place(self, index: int, column: str) -> str:
        path = self.row_files[index] if self.row_files else self.path
        return f"{path}, row {self.row_numbers[index]}, column {quoted(column)}"


def table_of_records(path: Path, records: Iterable[tuple[int, Any]]) -> Table:
    """`records` gives each object with its number."""
    columns: dict[str, None] = {}
    rows: Values[dict[str, Any]] = Values()
    numbers = array("L")
    filled = 0
    for number, record in tracked(records, "Reading the table"):
        if not isinstance(record, dict):
            hint = f" {NO_HEADER_HINT}" if isinstance(record, list) else ""
            raise SetupError(f'{path}, row {number} is not an object such as {{"image": "a.jpg", "score": 4}}.{hint}')
        check_size(path, rows=len(rows) + 1)
        filled += len(record)
        if record.keys() != columns.keys():
            columns.update(dict.fromkeys(record))
            check_density(path, rows=len(rows), columns=len(columns), filled=filled)
        rows.append({column: _table_cell(record.get(column)) for column in columns})
        numbers.append(number)
    if rows and len(rows[0]) < len(columns):
        rows = Values(columns | row for row in rows)
    return Table(path=path, columns=tuple(columns), rows=rows, row_numbers=numbers)


def _table_cell(cell: Any) -> Any:
    if isinstance(cell, str | ImageRef):
        return cell
    if isinstance(cell, list | tuple):
        return [_table_cell(part) for part in cell]
    if isinstance(cell, dict) and cell.keys() & {"bytes", "path"}:  # How `datasets` stores an image.
        image, path = cell.get("bytes"), cell.get("path")
        if isinstance(image, ImageRef):
            return replace(image, name=cell_text(path) or image.name)
        if not image and cell.keys() <= {"bytes", "path"}:
            return json_value(path)
    return json_value(cell)


def folded(name: str) -> str:
    """What is left of a name when the ways of typing it are set aside."""
    return _FILLER.sub("", unicodedata.normalize("NFKC", name)).casefold()


def names_a_picture(text: str) -> bool:
    return text[-6:].lower().endswith(IMAGE_SUFFIXES)


def holds_image(cell: Any) -> bool:
    return any(map(holds_image, cell)) if isinstance(cell, list) else isinstance(cell, ImageRef)


def cell_text(cell: Any) -> str:
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell.strip())
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, list) and holds_image(cell):
        return ", ".join(map(cell_text, cell))
    return "" if cell is None else cell.name if isinstance(cell, ImageRef) else str(cell)


def quoted(cell: Any, most_characters: int = 60) -> str:
    """The start of a cell, in quotes, for a message."""
    text = cell if isinstance(cell, str) else cell_text(cell)
    return repr(text if len(text) <= most_characters else f"{text[:most_characters]}...")


def json_value(cell: Any) -> Any:
    """The cell as a run's files can hold it."""
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        return cell if math.isfinite(cell) else None if math.isnan(cell) else str(cell)
    if isinstance(cell, int):
        return cell if abs(cell) < 2**63 else str(cell)
    if isinstance(cell, list | tuple):
        return [json_value(part) for part in cell]
    if isinstance(cell, ImageRef):
        return cell.name
    if isinstance(cell, dict):
        return {str(key): json_value(part) for key, part in cell.items()}
    return f"<{len(cell)} bytes>" if isinstance(cell, bytes) else str(cell)


def check_size(
    path: Path, *, rows: int = 0, size_bytes: int = 0, with_images_bytes: int = 0, whole: bool = False
) -> None:
    """`whole` says that the `size_bytes` must be in memory at once."""
    most_bytes = min(MAX_BYTES, MAX_WHOLE_BYTES) if whole else MAX_BYTES
    if rows > MAX_ROWS:
        raise SetupError(f"{path} has more than {MAX_ROWS:,} rows, which is the limit. Split it.")
    if size_bytes > most_bytes:
        raise SetupError(
            f"Apart from any images, {path} holds more than {most_bytes // 10**6:,} MB, which is the limit. Split it."
        )
    if with_images_bytes > MAX_BYTES_WITH_IMAGES:
        raise SetupError(f"{path} holds more than {MAX_BYTES_WITH_IMAGES // 10**9} GB, which is the limit. Split it.")


def check_density(path: Path, *, rows: int, columns: int, filled: int) -> None:
    """Every row gets every column, so a few scattered cells would otherwise take gigabytes."""
    if rows * columns > max(2_000_000, 20 * filled):
        raise SetupError(
            f"{path} spreads {filled:,} cells over {rows:,} rows and {columns:,} columns, which is too sparse "
            "for a table. Give every row the same columns, and delete stray cells."
        )
