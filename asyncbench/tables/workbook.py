"""Excel workbooks."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any
from zipfile import BadZipFile
from zlib import error as ZlibError

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from asyncbench.core.errors import SetupError
from asyncbench.tables.grid import HEADER_SEARCH_ROWS, find_header, table_of_grid
from asyncbench.tables.sparse_sheets import compacted
from asyncbench.tables.table import Table, folded, json_value


def read_workbook(path: Path, expected: Collection[str], sheet_name: str | None, header: bool) -> Table:
    try:
        source = compacted(path)
        with CalamineWorkbook.from_object(source.file) as workbook:
            sheet = _chosen_sheet(path, workbook, expected, sheet_name)
            rows = _rows(sheet)
            *_, header_index = find_header(_top(sheet), expected)
            headings = next((cells for number, cells in rows if number > header_index), []) if header else None
            return table_of_grid(path, headings, ((source.row_number(n), cells) for n, cells in rows), expected)
    except (BadZipFile, CalamineError, ZlibError) as error:
        raise SetupError(
            f"{path} can't be read as a workbook ({error}). Save it again as .xlsx, with no password."
        ) from None


def _top(sheet: CalamineSheet) -> list[list[Any]]:
    return sheet.to_python(skip_empty_area=False, nrows=HEADER_SEARCH_ROWS)


def _chosen_sheet(path: Path, workbook: CalamineWorkbook, expected: Collection[str], name: str | None) -> CalamineSheet:
    sheets = [
        workbook.get_sheet_by_name(about.name, load_merged_cells=True)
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
    for (top, column), (bottom, _) in sheet.merged_cell_ranges:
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
