"""Writes xlsx a row at a time. Nothing in it is ever a formula or a link."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from asyncbench.core.errors import SetupError
from asyncbench.core.items import Notice
from asyncbench.reports.formatting import counted
from asyncbench.reports.saving import as_text

# Excel's own limits. A cell's length is in UTF-16 units.
_MOST_ROWS, _MOST_COLUMNS, _LONGEST_CELL, _MOST_DIGITS = 1_048_576, 16_384, 32_767, 15
_CUT = " […] "
_NUMERAL = re.compile(r"-?[0-9]{1,15}([.,][0-9]{1,20})?")
_IDENTIFIER = re.compile(r"0[0-9]+|[0-9]{16,}")


def write_workbook(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]], *, typed: int, decimal: str
) -> list[Notice]:
    """In the first `typed` columns, text that spells a number becomes one. `rows` is read twice."""
    numeric = set(range(typed))
    count = 0
    for row in rows:
        count += 1
        # Beside 007, 123 is a name too.
        numeric -= {c for c in numeric if isinstance(row[c], str) and _IDENTIFIER.fullmatch(row[c])}
    if count >= _MOST_ROWS or len(header) > _MOST_COLUMNS:
        raise SetupError(f"{count:,} rows of {len(header):,} columns won't fit in a sheet. Export to CSV or Parquet.")

    book = Workbook(path, {"constant_memory": True, "use_zip64": True})
    sheet = book.add_worksheet("asyncbench")
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, count, len(header) - 1)
    sheet.set_row(0, None, book.add_format({"bold": True}))
    for column, name in enumerate(header):
        sheet.set_column(column, column, min(40, max(14, len(name) + 4)))
        _write_text(sheet, 0, column, name)

    places = cache(lambda decimals: book.add_format({"num_format": f"{0:.{decimals}f}"}))
    cut = 0
    for line, row in enumerate(rows, start=1):
        for column, value in enumerate(row):
            if value is None or value == "":
                continue
            if isinstance(value, bool):
                sheet.write_boolean(line, column, value)
            elif isinstance(value, float) or (isinstance(value, int) and abs(value) < 10**_MOST_DIGITS):
                sheet.write_number(line, column, value)
            elif column in numeric and isinstance(value, str) and (spelt := _number(value, decimal)):
                # The format keeps the zero of 4.20.
                sheet.write_number(line, column, spelt[0], places(spelt[1]))
            else:
                cut += _write_text(sheet, line, column, as_text(value))
    try:
        book.close()
    except FileCreateError as error:
        raise error.args[0] from None

    message = (
        f"{counted(cut, 'cell')} passed Excel's limit of {_LONGEST_CELL:,} characters, and lost the middle. "
        "JSONL and Parquet keep every character."
    )
    return [Notice(code="cells_cut", message=message)] if cut else []


def _number(text: str, decimal: str) -> tuple[float, int] | None:
    """With its count of decimals; and only where the number spells the same text again."""
    if not _NUMERAL.fullmatch(text):
        return None
    value, decimals = float(text.replace(",", ".")), len(text.partition(decimal)[2])
    return (value, decimals) if f"{value:.{decimals}f}".replace(".", decimal) == text else None


def _write_text(sheet: Any, line: int, column: int, text: str) -> bool:
    """Returns whether the text was cut."""
    units = text.encode("utf-16-le")
    too_long = len(units) > 2 * _LONGEST_CELL
    if too_long:
        # Both ends are kept, since a long reply's answer is usually its last line.
        half = (_LONGEST_CELL - len(_CUT)) // 2 * 2
        text = _CUT.join(end.decode("utf-16-le", "ignore") for end in (units[:half], units[-half:]))
    sheet.write_string(line, column, text)
    return too_long
