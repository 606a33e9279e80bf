"""Results as a notebook or the Python prompt shows them, and as pandas tables."""

import io
from html import escape
from typing import TYPE_CHECKING

from rich.console import Console

from asyncbench.core.errors import SetupError
from asyncbench.core.printable import Tabular
from asyncbench.core.results import Result
from asyncbench.core.text import printable
from asyncbench.reports import terminal
from asyncbench.reports.blocks import Block, Line, Table

if TYPE_CHECKING:
    import pandas

_CODE = "font-family: monospace; white-space: pre-wrap; margin: .4em 0"
# No colour of text or paper is set, so that the notebook's own theme holds.
_STYLES = {
    "heading": "font-weight: bold; font-size: 1.1em; margin: .8em 0 .3em",
    "verdict": "font-weight: bold",
    "note": "font-size: .85em; opacity: .75",
    "warning": "border-left: 3px solid #c98a00; padding-left: .6em; margin: .4em 0",
    "command": _CODE,
    "verbatim": _CODE,
}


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
        return _tag("div", block.text, _STYLES.get(block.kind, ""))
    columns = block.columns()
    rows = [_tag("th", block.header[0], "text-align: left") + "".join(_tag("th", name) for name, _ in columns)]
    for place, row in enumerate(block.rows):
        cells = (own[place] for _, own in columns)
        figures = (f"<td>{_tag('span', c.text)} {_tag('small', c.aside, 'white-space: nowrap')}</td>" for c in cells)
        label = f"text-align: left; white-space: pre-wrap; font-weight: {'bold' if row.strong else 'normal'}"
        rows.append(_tag("th", row.label, label) + "".join(figures))
    head, *body = (f"<tr>{row}</tr>" for row in rows)
    title = _tag("div", block.title, _STYLES["verdict"]) if block.title else ""
    table = f"<table><thead>{head}</thead><tbody>{''.join(body)}</tbody></table>"
    notes = "".join(_html(Line(note, "note")) for note in block.notes)
    return f'<div style="margin: .7em 0">{title}{table}{notes}</div>'


def _tag(name: str, text: str, style: str = "") -> str:
    opening = f'{name} style="{style}"' if style else name
    return f"<{opening}>{escape(printable(text))}</{name}>"
