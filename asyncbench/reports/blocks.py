"""A report's parts, as plain text. The terminal, Markdown and HTML each draw and escape them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from asyncbench.core.items import Notice


@dataclass(frozen=True, slots=True)
class Line:
    text: str
    kind: Literal["heading", "plain", "verdict", "alarm", "fact", "note", "warning", "command", "verbatim"] = "plain"
    tile: tuple[str, str, str] | None = None


def fact(label: str, value: str, *details: str) -> Line:
    """A headline figure or name, which a page sets as a tile on its first screen."""
    detail = "; ".join(filter(None, details))
    return Line(f"{label}: {value}" + f" ({detail})" * bool(detail), "fact", (label, value, detail))


@dataclass(frozen=True, slots=True)
class Cell:
    text: str
    aside: str = ""
    """Set more quietly beside the text: an interval, or a mark."""

    def __str__(self) -> str:
        return f"{self.text} {self.aside}".strip()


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
MOST_ROWS = 50


def omitted(count: int, shown: int = MOST_ROWS, *, where: str = "the JSON") -> list[str]:
    """The note under a table that has no room for all its rows."""
    return [f"{count - shown:,} more are in {where}."] * (count > shown)


_UNSAID = {"scale_from_prompt"}
_ONLY_NOTES = {
    *("assumed_options", "derived_templates", "missing_truths", "no_categories", "no_truth", "partial_mean"),
    *("relocated_images", "repeated_files", "rows_set_aside", "skipped_rows", "synthetic_truths", "token_protocol"),
    *("different_items", "tokens_guessed", "truth_scale_unknown", "truths_on_1_to_10", "until_decided"),
}


def warning_lines(warnings: Sequence[Notice]) -> list[Line]:
    """A warning is for what the user should act on, and the rest are notes. The JSON has them all, with their codes."""
    lines = [
        Line(notice.message, "note")
        if notice.code in _ONLY_NOTES
        else Line(f"Warning ({notice.code}): {notice.message}", "warning")
        for notice in warnings
        if notice.code not in _UNSAID
    ]
    return sorted(lines, key=lambda line: line.kind == "warning")
