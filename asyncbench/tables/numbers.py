"""Numbers, as people and spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from asyncbench.core.errors import SetupError
from asyncbench.core.values import Values
from asyncbench.tables.table import Table, quoted

_BLANKS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"})
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}


def is_blank(cell: Any) -> bool:
    """Empty, or how R, pandas or a spreadsheet writes that a value is missing."""
    return cell is None or (isinstance(cell, str) and cell.strip().lower() in _BLANKS)


def as_integer(text: str) -> str:
    """`2.0` as `2`, and anything else as it is. pandas writes whole numbers so where their column has a gap."""
    number = _number(text, ".") if len(text) < 20 else None
    return text if number is None or not number.is_integer() else str(int(number))


def number_column(table: Table, column: str, *, decimal: str | None, remedy: str) -> list[float | None]:
    cells = Values(row[column] for row in table.rows)
    if decimal is None:
        _refuse_doubtful_mark(table, column, cells)
    numbers = [_number(cell, decimal) for cell in cells]
    for index, (number, cell) in enumerate(zip(numbers, cells, strict=True)):
        if number is None and not is_blank(cell):
            mark = f" with the decimal mark {decimal!r}" if decimal else ""
            raise SetupError(f"{table.place(index, column)}: {quoted(cell)} is not a number{mark}. {remedy}")
    return numbers


def _refuse_doubtful_mark(table: Table, column: str, cells: Sequence[Any]) -> None:
    """1,234 is a thousand to some, unless the other cells or the file's semicolons show a decimal comma."""
    with_comma = [cell for cell in cells if isinstance(cell, str) and "," in cell]
    if not with_comma:
        return
    mixed = any(isinstance(cell, str) and "." in cell for cell in cells)
    if not mixed and (table.semicolons or not all(_MAYBE_THOUSANDS.fullmatch(c.strip()) for c in with_comma)):
        return
    for index, cell in enumerate(cells):
        if isinstance(cell, str) and (_MAYBE_THOUSANDS.fullmatch(cell.strip()) or {",", "."} <= set(cell)):
            raise SetupError(
                f"{table.place(index, column)}: in {quoted(cell)}, a mark could set off decimals or "
                "thousands. Give the decimal mark: --decimal , or --decimal ."
            )


def _number(cell: Any, decimal: str | None) -> float | None:
    if not isinstance(cell, str):
        return float(cell) if type(cell) in (int, float) else None
    return _written_number(cell, decimal)


@lru_cache(maxsize=4096)  # Most scales have few values.
def _written_number(cell: str, decimal: str | None) -> float | None:
    text = unicodedata.normalize("NFKC", cell).strip().replace("−", "-")
    if decimal:
        thousands = "," if decimal == "." else "."
        if thousands in text and not _GROUPED[decimal].fullmatch(text):
            return None
        text = text.replace(thousands, "")
    text = text.replace(",", ".")
    return number if _NUMBER.fullmatch(text) and math.isfinite(number := float(text)) else None
