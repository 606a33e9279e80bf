"""Finding the table in a grid of cells: a delimited file's, or a sheet's."""

import re
from array import array
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import compress, zip_longest
from pathlib import Path
from typing import Any

from asyncbench.core.errors import SetupError
from asyncbench.core.progress import tracked
from asyncbench.core.values import Values
from asyncbench.tables.table import Table, cell_text, check_density, check_size, folded, names_a_picture

HEADER_SEARCH_ROWS = 100

_NUMERAL = re.compile(r"[-+]?\d[\d.,]*")
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|median):?", re.IGNORECASE)


def find_header(top: Sequence[Sequence[Any]], expected: Collection[str]) -> tuple[int, int, int]:
    """Of the row most like a header: how many expected names it has, how many names, and its index."""
    wanted = {folded(name) for name in expected}
    names = [{folded(cell_text(cell)[:200]) for cell in row} - {""} for row in top] or [set()]
    index = max(range(len(names)), key=lambda i: (len(names[i] & wanted), min(len(names[i]), 2)))
    return len(names[index] & wanted), len(names[index]), index


def table_of_grid(
    path: Path, header: Sequence[Any] | None, body: Iterable[tuple[int, list[Any]]], expected: Collection[str]
) -> Table:
    """`body` gives each row below the header, with its number. With no header, columns are named by position."""
    headings = [cell_text(cell) for cell in header or ()]
    named = len(trimmed(headings.copy()))
    grid: Values[list[Any]] = Values()
    numbers = array("L")
    width, filled = named, 0
    nameless = {place for place, heading in enumerate(headings) if not heading}
    for number, cells in tracked(body, "Reading the table"):
        if not trimmed(cells) or cells == ["```"]:
            continue
        if header is not None and len(cells) > named:
            if len(cells) > len(header):
                raise SetupError(
                    f"{path}, row {number} has {len(cells)} cells, but the header has {len(header)}. "
                    "Name every column, and put quotes around a cell that holds the separator."
                )
            if named and cells[:named].count("") == named:
                continue  # A note beside the table.
        grid.append(cells)
        numbers.append(number)
        check_size(path, rows=len(numbers))
        width, filled = max(width, len(cells)), filled + len(cells)
        if nameless:
            nameless = {place for place in nameless if len(cells) <= place or cells[place] == ""}

    check_density(path, rows=len(grid), columns=width, filled=filled)
    columns = [str(place + 1) for place in range(width)] if header is None else _distinct(headings[:width])
    used = [place not in nameless for place in range(width)]
    table = Table(
        path=path,
        columns=tuple(compress(columns, used)),
        rows=Values(dict(compress(zip_longest(columns, cells, fillvalue=""), used)) for cells in grid),
        row_numbers=numbers,
        repeated=frozenset(heading for heading, count in Counter(headings).items() if count > 1),
        looks_headless=_looks_like_data(headings, expected),
    )
    _refuse_summary_row(table)
    return table


def trimmed(cells: list[Any]) -> list[Any]:
    """The same list, less the empty cells at its end."""
    while cells and cells[-1] == "":
        cells.pop()
    return cells


def _looks_like_data(headings: list[str], expected: Collection[str]) -> bool:
    words = {folded(heading[:200]) for heading in headings if not _NUMERAL.fullmatch(heading)}
    has_numbers = any(map(_NUMERAL.fullmatch, headings))
    return words.isdisjoint(map(folded, expected)) and (has_numbers or any(map(names_a_picture, headings)))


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
