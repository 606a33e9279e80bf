"""calamine allocates a sheet's whole rectangle, so one stray cell far away would take gigabytes.

Such a workbook is read from a copy in memory, in which the empty rows and columns are closed up.
"""

import io
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

from asyncbench.tables.table import check_density, check_size

_ADDRESS = re.compile(rb"""\sr=["']([A-Z]{0,3})(\d{1,9})["']""")
_RANGE = re.compile(rb"""\sref=["']([A-Z]{1,3})(\d{1,9}):([A-Z]{1,3})(\d{1,9})["']""")
_SMALL_AREA_CELLS = 200_000
_ALWAYS_KEPT_COLUMNS = 26  # So that a column's position is still what the user counts.


@dataclass(frozen=True, slots=True)
class Compacted:
    file: Path | IO[bytes]
    kept_rows: Sequence[int] = ()

    def row_number(self, number: int) -> int:
        """As the user's editor counts it."""
        return self.kept_rows[number - 1] if number <= len(self.kept_rows) else number


def compacted(path: Path) -> Compacted:
    with ZipFile(path) as archive:
        check_size(path, size_bytes=sum(member.file_size for member in archive.infolist()), whole=True)
        sheets = {name: _Extent.of(archive, name) for name in archive.namelist() if "worksheets/" in name}
        if not any(sheet.is_sparse for sheet in sheets.values()):
            return Compacted(path)
        # One numbering serves all sheets, so it needn't be known which file is which sheet.
        rows = sorted(set().union(*(sheet.rows for sheet in sheets.values())))
        columns = sorted(set(range(1, _ALWAYS_KEPT_COLUMNS + 1)).union(*(sheet.columns for sheet in sheets.values())))
        for sheet in sheets.values():
            height, width = bisect_right(rows, sheet.height), bisect_right(columns, sheet.width)
            check_density(path, rows=height, columns=width, filled=sheet.cells)
        copy = io.BytesIO()
        with ZipFile(copy, "w", ZIP_DEFLATED, compresslevel=1) as smaller:
            for name in archive.namelist():
                with smaller.open(name, "w") as member:
                    for chunk in _chunks(archive, name):
                        member.write(_renumbered(chunk, rows, columns) if name in sheets else chunk)
    copy.seek(0)
    return Compacted(copy, rows)


@dataclass(slots=True)
class _Extent:
    rows: set[int]
    columns: set[int]
    cells: int = 0

    @classmethod
    def of(cls, archive: ZipFile, name: str) -> "_Extent":
        extent = cls(set(), set())
        for chunk in _chunks(archive, name):
            addresses = _ADDRESS.findall(chunk)
            extent.cells += len(addresses)
            extent.rows.update(map(int, {row for _, row in addresses}))
            extent.columns.update(map(_column_number, {letters for letters, _ in addresses if letters}))
        return extent

    @property
    def height(self) -> int:
        return max(self.rows, default=0)

    @property
    def width(self) -> int:
        return max(self.columns, default=1)

    @property
    def is_sparse(self) -> bool:
        return self.height * self.width > max(_SMALL_AREA_CELLS, 5 * self.cells)


def _chunks(archive: ZipFile, name: str) -> Iterator[bytes]:
    """None ends inside a tag."""
    rest = b""
    with archive.open(name) as member:
        while more := member.read(2**20):
            chunk = rest + more
            cut = chunk.rfind(b">") + 1 or len(chunk)
            yield chunk[:cut]
            rest = chunk[cut:]
    yield rest


def _renumbered(xml: bytes, rows: list[int], columns: list[int]) -> bytes:
    def first(letters: bytes, row: bytes) -> bytes:
        column = _column_letters(bisect_left(columns, _column_number(letters)) + 1) if letters else b""
        return b"%b%d" % (column, bisect_left(rows, int(row)) + 1)

    def merged(match: re.Match[bytes]) -> bytes:
        """Only its first column is filled down."""
        start = first(match[1], match[2])
        bottom = max(bisect_right(rows, int(match[4])), bisect_left(rows, int(match[2])) + 1)
        return b' ref="%b:%b%d"' % (start, start.rstrip(b"0123456789"), bottom)

    return _RANGE.sub(merged, _ADDRESS.sub(lambda match: b' r="%b"' % first(match[1], match[2]), xml))


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))


def _column_letters(number: int) -> bytes:
    above, last = divmod(number - 1, 26)
    return (_column_letters(above) if above else b"") + ascii_uppercase[last].encode()
