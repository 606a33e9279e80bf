"""Draws a command's result on a terminal, or as plain text off one."""

from collections.abc import Callable, Iterator
from textwrap import TextWrapper
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from asyncbench.core.exported import Exported
from asyncbench.core.printable import Printable
from asyncbench.core.results import Plan, Result, RunList, ScoredColumns, Shown, Tuned
from asyncbench.core.standings import Comparison, MainTable, Ranking
from asyncbench.core.surveys import Survey
from asyncbench.core.text import printable
from asyncbench.reports import comparison, main_table, ranking, scores, summaries, transcripts
from asyncbench.reports.blocks import Block, Cell, Line, Table
from asyncbench.reports.formatting import one_line

_DESCRIBERS: dict[type[Printable], Callable[[Any], list[Block]]] = {
    Result: scores.describe_result,
    ScoredColumns: scores.describe_columns,
    Comparison: comparison.describe_comparison,
    MainTable: main_table.describe_main_table,
    Ranking: ranking.describe_ranking,
    Shown: transcripts.describe_shown,
    Plan: summaries.describe_plan,
    RunList: summaries.describe_runs,
    Exported: summaries.describe_export,
    Survey: summaries.describe_survey,
    Tuned: summaries.describe_tuning,
}
_STYLES = {
    "heading": "bold",
    "verdict": "bold",
    "alarm": "bold red",
    "note": "dim",
    "warning": "yellow",
    "command": "cyan",
}
_GAP = 2
_NARROWEST_LABEL = 16

_Column = tuple[Text, list[Text]]


def describe(result: Printable) -> list[Block]:
    return _DESCRIBERS[type(result)](result)


def show(result: Printable, console: Console) -> None:
    blocks = describe(result)
    for place, block in enumerate(blocks):
        if place and _set_apart(blocks[place - 1], block):
            console.print()
        if isinstance(block, Table):
            _print_table(block, console)
        else:
            _print_line(block, console)


def _set_apart(before: Block, block: Block) -> bool:
    if isinstance(before, Table) or isinstance(block, Table) or block.kind == "heading":
        return True
    if before.kind == "verbatim":
        return block.kind not in ("verbatim", "plain")
    return before.kind != "heading" and block.kind not in (before.kind, "command")


def _print_line(line: Line, console: Console) -> None:
    text = printable(line.text)
    if line.kind == "command":
        text = f"  {text}"
    elif console.is_terminal and line.kind != "verbatim":
        # Paths and flags stay whole. Off a terminal a message stays on one line, for grep.
        wrapper = TextWrapper(console.width, break_long_words=False, break_on_hyphens=False)
        text = "\n".join(map(wrapper.fill, text.splitlines()))
    console.print(Text(text, style=_STYLES.get(line.kind, "")), soft_wrap=True)


def _print_table(table: Table, console: Console) -> None:
    if table.title:
        _print_line(Line(table.title, "heading"), console)
    columns = [(Text(one_line(name)), _aligned(cells)) for name, cells in table.columns()]
    heading, *labels = [Text(one_line(text)) for text in (table.header[0], *(r.label for r in table.rows))]
    # Names may fold, to leave room for the first figures. Figures never do.
    room = max(_NARROWEST_LABEL, console.width - sum(_width(column) + _GAP for column in columns[:3]))
    label_width = min(_width((heading, labels)), room)
    for place, part in enumerate(_side_by_side(columns, console.width - label_width)):
        if place:
            console.print()
        width = label_width + sum(_width(column) + _GAP for column in part)
        drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1), pad_edge=False, width=width)
        drawn.add_column(heading, width=label_width, overflow="fold")
        for column in part:
            drawn.add_column(column[0], width=_width(column), justify="right", no_wrap=True)
        for index, (row, label) in enumerate(zip(table.rows, labels, strict=True)):
            figures = [cells[index] for _, cells in part]
            if not any(row.cells) or any(figure.plain.strip() for figure in figures):
                drawn.add_row(label, *figures, style="bold" if row.strong else None)
        console.print(drawn, crop=False)
    for note in table.notes:
        _print_line(Line(note, "note"), console)


def _aligned(cells: list[Cell]) -> list[Text]:
    """Padded so that the values stand under each other, whatever their intervals' lengths."""
    aside_width = max(cell_len(cell.aside) for cell in cells)
    return [
        Text.assemble(one_line(cell.text), (f" {cell.aside:>{aside_width}}" if aside_width else "", "dim"))
        for cell in cells
    ]


def _width(column: _Column) -> int:
    heading, cells = column
    return max(text.cell_len for text in (heading, *cells))


def _side_by_side(columns: list[_Column], room: int) -> Iterator[list[_Column]]:
    """The columns, in as many tables as it takes to cut none of them."""
    part: list[_Column] = []
    for column in columns:
        if part and sum(_width(other) + _GAP for other in (*part, column)) > room:
            yield part
            part = []
        part.append(column)
    yield part
