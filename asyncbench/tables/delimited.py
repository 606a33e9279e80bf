"""CSV and TSV."""

import csv
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TextIO

from asyncbench.core.errors import SetupError
from asyncbench.tables.grid import HEADER_SEARCH_ROWS, find_header, table_of_grid
from asyncbench.tables.table import MAX_BYTES, Table

# The tab comes first, so that a table of one column may have commas in its cells.
_SEPARATORS = "\t,;|"


def read_delimited(path: Path, file: TextIO, expected: Collection[str]) -> Table:
    csv.field_size_limit(MAX_BYTES)  # The default would refuse a long reply.
    top = list(islice(file, HEADER_SEARCH_ROWS))
    headers = {
        separator: find_header(list(csv.reader(top, delimiter=separator, skipinitialspace=True)), expected)
        for separator in _SEPARATORS
    }
    separator = max(headers, key=lambda candidate: headers[candidate][:2])
    file.seek(0)
    rows = islice(_rows(path, file, separator), headers[separator][2], None)
    _, header = next(rows, (0, []))
    return table_of_grid(path, header, rows, semicolons=separator == ";")


def _rows(path: Path, file: TextIO, separator: str) -> Iterator[tuple[int, list[str]]]:
    # Through the cache, the repeats of a prompt or a category are one string in memory.
    stripped = lru_cache(maxsize=4096)(str.strip)
    # Unless strict, a quote that is never closed swallows the rest of the file in silence.
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            yield number, list(map(stripped, cells))
    except csv.Error as error:
        raise SetupError(
            f"{path}, row {number + 1}: a quote is out of place or never closed ({error}). "
            'Put quotes around the whole cell, and write a quote inside it as "".'
        ) from None
