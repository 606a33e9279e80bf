"""Finding the table in a grid of cells: a delimited file's, or a sheet's."""

import re
from array import array
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from asyncbench.core.errors import SetupError
from asyncbench.tables.table import Table, cell_text, check_size, folded

HEADER_SEARCH_ROWS = 100

_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|median):?", re.IGNORECASE)


def find_header(top: Sequence[Sequence[Any]], expected: Collection[str]) -> tuple[int, int, int]:
    """Of the row most like a header: how many expected names it has, how many names, and its index."""
    wanted = {folded(name) for name in expected}
    names = [{folded(cell_text(cell)[:200]) for cell in row} - {""} for row in top] or [set()]
    index = max(range(len(names)), key=lambda i: (len(names[i] & wanted), min(len(names[i]), 2)))
    return len(names[index] & wanted), len(names[index]), index


def table_of_grid(
    path: Path, header: Sequence[Any], body: Iterable[tuple[int, list[Any]]], *, semicolons: bool = False
) -> Table:
    """`body` gives each row below the header, with its number."""
    headings = [cell_text(cell) for cell in header]
    columns = _distinct(headings)
    width = len(columns)
    rows: list[dict[str, Any]] = []
    numbers = array("L")
    for number, cells in body:
        if cells.count("") == len(cells) or cells == ["```"]:
            continue
        if len(cells) != width:
            if any(cells[width:]):
                raise SetupError(
                    f"{path}, row {number} has {len(cells)} cells, but the header has {width}. "
                    "Name every column, and put quotes around a cell that holds the separator."
                )
            cells = (cells + [""] * width)[:width]
        rows.append(dict(zip(columns, cells, strict=True)))
        numbers.append(number)
        check_size(path, rows=len(rows), size_bytes=len(rows) * width * 8)

    unnamed = [column for column, heading in zip(columns, headings, strict=True) if not heading]
    unused = {column for column in unnamed if all(row[column] == "" for row in rows)}
    for column in unused:
        for row in rows:
            del row[column]
    table = Table(
        path=path,
        columns=tuple(column for column in columns if column not in unused),
        rows=rows,
        row_numbers=numbers,
        repeated=frozenset(heading for heading, count in Counter(headings).items() if count > 1),
        semicolons=semicolons,
    )
    _refuse_summary_row(table)
    return table


def _distinct(headings: list[str]) -> list[str]:
    columns: dict[str, None] = {}
    for place, heading in enumerate(headings, 1):
        name = heading or f"column {place}"
        while name in columns:
            name += f" ({place})"
        columns[name] = None
    return list(columns)


def _refuse_summary_row(table: Table) -> None:
    """Scored as an item, a row of totals would be an outlier that inflates every correlation."""
    last = table.rows[-5:]
    for index, row in enumerate(last, -len(last)):
        column, label = next(((name, str(cell)) for name, cell in row.items() if cell != ""), ("", ""))
        words = sum(any(map(str.isalpha, str(cell))) for cell in row.values())
        if words == 1 and _SUMMARY.fullmatch(label) and table.texts(column).count(label) == 1:
            raise SetupError(f"{table.place(index, column)}: {label!r} starts a summary, not an item. Delete that row.")
