"""Results as a notebook or the Python prompt shows them, and as pandas tables."""

import io
from html import escape
from typing import TYPE_CHECKING

from rich.console import Console

from asyncbench.core.errors import SetupError
from asyncbench.core.results import Result, Tabular
from asyncbench.core.text import printable
from asyncbench.reports import terminal
from asyncbench.reports.blocks import Block, Table

if TYPE_CHECKING:
    import pandas

_TAGS = {"heading": "h4", "verdict": "strong", "note": "small", "warning": "small", "command": "pre", "verbatim": "pre"}


def as_text(result: Tabular) -> str:
    text = io.StringIO()
    terminal.show(result, Console(file=text, width=120, highlight=False, force_jupyter=False, force_terminal=False))
    return text.getvalue().rstrip()


def as_html(result: Tabular) -> str:
    # The classes keep a notebook from reading the text between two prices as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(_html, terminal.describe(result)))}</div>'


def as_frame(result: Tabular) -> "pandas.DataFrame":
    import pandas

    if isinstance(result, Result):
        from asyncbench.reports.export import table_of

        if not result._evidences:
            raise SetupError(f"This result no longer has its items. Get them with asyncbench.score({result.run!r}).")
        rows = table_of(result._evidences[0], parser="paper" if result.versions.parser == "paper" else "robust")
        return pandas.DataFrame(list(rows), columns=rows.header)
    whole = result.to_dict()
    entries = next((whole[key] for key in ("models", "groups", "runs", "items") if whole.get(key)), None)
    return pandas.json_normalize(entries or list(whole.get("columns", {}).values()) or whole)


def _html(block: Block) -> str:
    if not isinstance(block, Table):
        return f"<div>{_tag(_TAGS.get(block.kind, 'span'), block.text)}</div>"
    columns = block.columns()
    rows = ["".join(_tag("th", name) for name in (block.header[0], *(name for name, _ in columns)))]
    for place, row in enumerate(block.rows):
        cells = (own[place] for _, own in columns)
        figures = "".join(f"<td>{_tag('span', cell.text)} {_tag('small', cell.aside)}</td>" for cell in cells)
        rows.append(_tag("th", row.label) + figures)
    head, *body = (f"<tr>{row}</tr>" for row in rows)
    notes = "".join(f"<div>{_tag('small', note)}</div>" for note in block.notes)
    return f"<table>{_tag('caption', block.title)}<thead>{head}</thead><tbody>{''.join(body)}</tbody></table>{notes}"


def _tag(name: str, text: str) -> str:
    return f"<{name}>{escape(printable(text))}</{name}>"
