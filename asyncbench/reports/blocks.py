"""A report's parts, as plain text. The terminal, Markdown and HTML each draw and escape them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from asyncbench.core.items import Notice


@dataclass(frozen=True, slots=True)
class Line:
    text: str
    kind: Literal["heading", "plain", "verdict", "note", "warning", "command", "verbatim"] = "plain"


@dataclass(frozen=True, slots=True)
class Cell:
    text: str
    aside: str = ""
    """Set more quietly beside the text: an interval, or a mark."""


@dataclass(frozen=True, slots=True)
class Row:
    label: str
    cells: Sequence[Cell | str]
    strong: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Table:
    title: str = ""
    header: Sequence[str]
    """The labels' heading, then one for each cell."""
    rows: Sequence[Row]
    notes: Sequence[str] = ()

    def columns(self) -> list[tuple[str, list[Cell]]]:
        """Each heading with its cells, less the columns that hold nothing."""
        cells = [[Cell(cell) if isinstance(cell, str) else cell for cell in row.cells] for row in self.rows]
        columns = [(name, [row[place] for row in cells]) for place, name in enumerate(self.header[1:])]
        return [(name, column) for name, column in columns if any(cell.text for cell in column)]


Block = Line | Table


def warning_lines(warnings: Sequence[Notice]) -> list[Line]:
    return [Line(f"Warning ({notice.code}): {notice.message}", "warning") for notice in warnings]
