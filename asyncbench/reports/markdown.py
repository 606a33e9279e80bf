"""A report as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable

from asyncbench.reports.blocks import Block, Cell, Line, Table
from asyncbench.reports.formatting import one_line

# What could start markup, HTML or mathematics. An underscore inside a word starts nothing.
_ACTIVE = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")
_LIST_MARK = re.compile(r"^(\d+(?=[.)] )|(?=[-+](?!\d)))")
_FRAMES = {"heading": "## {}", "verdict": "**{}**", "alarm": "**{}**", "warning": "> {}"}


def to_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(_table(b) if isinstance(b, Table) else _line(b) for b in blocks) + "\n"


def escaped(text: str) -> str:
    return _LIST_MARK.sub(r"\1\\", _ACTIVE.sub(r"\\\g<0>", one_line(text).strip()))


def _line(line: Line) -> str:
    if line.kind == "command":
        return f"    {one_line(line.text)}"
    return _FRAMES.get(line.kind, "{}").format(escaped(line.text))


def _cell(cell: Cell) -> str:
    return f"{escaped(cell.text)} {cell.aside}".rstrip()


def _table(table: Table) -> str:
    columns = table.columns()
    lines = [
        [escaped(name) for name in (table.header[0], *(name for name, _ in columns))],
        [":--", *["--:"] * len(columns)],
    ]
    for place, row in enumerate(table.rows):
        label = f"**{escaped(row.label)}**" if row.strong else escaped(row.label)
        lines.append([label, *(_cell(cells[place]) for _, cells in columns)])
    grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    title = [f"### {escaped(table.title)}"] if table.title else []
    return "\n\n".join([*title, grid, *map(escaped, table.notes)])
