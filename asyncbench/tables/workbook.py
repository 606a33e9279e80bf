"""Excel workbooks."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile
from zlib import error as ZlibError

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from asyncbench.core.errors import SetupError
from asyncbench.tables.grid import HEADER_SEARCH_ROWS, find_header, table_of_grid
from asyncbench.tables.table import Table, check_density, check_size, folded, json_value

# A cell that is only formatted closes its own tag, and calamine gives it no room.
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,3})(\d{1,9})["'][^<>]*(?<!/)>""")


def read_workbook(path: Path, expected: Collection[str], sheet_name: str | None, header: bool) -> Table:
    try:
        _check_extent(path)
        with CalamineWorkbook.from_path(path) as workbook:
            sheet = _chosen_sheet(path, workbook, expected, sheet_name)
            rows = _rows(sheet)
            *_, header_index = find_header(_top(sheet), expected)
            headings = next((cells for number, cells in rows if number > header_index), []) if header else None
            return table_of_grid(path, headings, rows, expected)
    except (BadZipFile, CalamineError, ZlibError) as error:
        raise SetupError(
            f"{path} can't be read as a workbook ({error}). Save it again as .xlsx, with no password."
        ) from None


def _check_extent(path: Path) -> None:
    """calamine allocates a sheet's whole rectangle, so one stray cell far away would take gigabytes."""
    with ZipFile(path) as archive:
        check_size(path, size_bytes=sum(member.file_size for member in archive.infolist()), whole=True)
        for sheet in (name for name in archive.namelist() if "worksheets/" in name):
            filled, height, columns = 0, 0, set()
            for cell in _FILLED_CELL.finditer(archive.read(sheet)):
                filled, height = filled + 1, max(height, int(cell[2]))
                columns.add(cell[1])
            check_density(path, rows=height, columns=max(map(_column_number, columns), default=0), filled=filled)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))


def _top(sheet: CalamineSheet) -> list[list[Any]]:
    return sheet.to_python(skip_empty_area=False, nrows=HEADER_SEARCH_ROWS)


def _chosen_sheet(path: Path, workbook: CalamineWorkbook, expected: Collection[str], name: str | None) -> CalamineSheet:
    sheets = [
        workbook.get_sheet_by_name(about.name)
        for about in workbook.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet
        and (folded(about.name) == folded(name) if name else about.visible == SheetVisibleEnum.Visible)
    ]
    if not sheets:
        listed = ", ".join(map(repr, workbook.sheet_names))
        raise SetupError(f"{path} has no sheet {name or 'to read'!r}. Give --sheet one of {listed}.")
    fits = [sheet for sheet in sheets if find_header(_top(sheet), expected)[0]]
    if len(fits) > 1:
        listed = ", ".join(repr(sheet.name) for sheet in fits)
        raise SetupError(f"{path} has a table on several sheets: {listed}. Choose one with --sheet.")
    return fits[0] if fits else max(sheets, key=lambda sheet: sheet.height)


def _rows(sheet: CalamineSheet) -> Iterator[tuple[int, list[Any]]]:
    grid: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    # A cell merged down a column shows its value beside every row, but stores it in the first.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        for cells in grid[top + 1 : bottom + 1]:
            if column < len(cells):
                cells[column] = grid[top][column]
    for number, cells in enumerate(grid, 1):
        yield number, [cell if cell == "" else _as_shown(cell) for cell in cells]
        cells.clear()


def _as_shown(cell: Any) -> Any:
    if isinstance(cell, str):
        return cell.strip()
    return json_value(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
