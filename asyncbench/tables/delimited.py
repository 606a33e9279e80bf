"""CSV and TSV, and text whose columns are set apart by spaces."""

import csv
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TextIO

from asyncbench.core.errors import SetupError
from asyncbench.tables.grid import HEADER_SEARCH_ROWS, find_header, table_of_grid, trimmed
from asyncbench.tables.table import MAX_WHOLE_BYTES, Table

# The tab comes first, so that a table of one column may have commas in its cells. The comma may be a decimal mark.
_SEPARATORS = "\t;|,"


def read_delimited(path: Path, file: TextIO, expected: Collection[str], header: bool) -> Table:
    former_limit = csv.field_size_limit(MAX_WHOLE_BYTES)  # The default would refuse a long reply.
    try:
        top = list(islice(file, HEADER_SEARCH_ROWS))
        file.seek(0)
        grids = {
            separator: list(csv.reader(_lines(top, separator), delimiter=separator, skipinitialspace=True))
            for separator in _SEPARATORS + (" " if path.suffix.lower() == ".txt" else "")
        }
        splits = {separator: _splits(grid, separator) for separator, grid in grids.items()}
        if header:
            headers = {separator: find_header(grid, expected) for separator, grid in grids.items()}
            separator = max(headers, key=lambda one: (headers[one][0], splits[one], one != " ", headers[one][1]))
            rows = islice(_rows(path, file, separator), headers[separator][2], None)
            table = table_of_grid(path, next(rows, (0, []))[1], rows, expected)
        else:
            separator = max(grids, key=splits.__getitem__)
            table = table_of_grid(path, None, _rows(path, file, separator), expected)
        return replace(table, semicolons=separator == ";")
    finally:
        csv.field_size_limit(former_limit)


def _lines(lines: Iterable[str], separator: str) -> Iterable[str]:
    return (line.replace("\t", " ") for line in lines) if separator == " " else lines


def _splits(grid: list[list[str]], separator: str) -> bool:
    """Whether it splits most rows. Names may hold spaces, so those must split all rows alike."""
    widths = [len(trimmed(cells)) if separator == " " else len(cells) for cells in grid if any(cells)]
    if separator == " ":
        return len(set(widths)) == 1 and widths[0] > 1
    return 2 * widths.count(1) < len(widths)


def _rows(path: Path, file: TextIO, separator: str) -> Iterator[tuple[int, list[str]]]:
    # Through the cache, the repeats of a prompt or a category are one string in memory.
    stripped = lru_cache(maxsize=4096)(str.strip)
    # Unless strict, a quote that is never closed swallows the rest of the file in silence.
    reader = csv.reader(_lines(file, separator), delimiter=separator, skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            yield number, list(map(stripped, cells))
    except csv.Error as error:
        raise SetupError(
            f"{path}, row {number + 1}: a quote is out of place or never closed ({error}). "
            'Put quotes around the whole cell, and write a quote inside it as "".'
        ) from None
