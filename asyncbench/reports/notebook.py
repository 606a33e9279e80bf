"""Results as a notebook or the Python prompt shows them, and as pandas tables."""

import io
from typing import TYPE_CHECKING

from rich.console import Console

from asyncbench.core.errors import SetupError
from asyncbench.core.printable import Tabular
from asyncbench.core.results import Result
from asyncbench.reports import terminal

if TYPE_CHECKING:
    import pandas


def as_text(result: Tabular) -> str:
    text = io.StringIO()
    terminal.show(result, Console(file=text, width=120, highlight=False, force_jupyter=False, force_terminal=False))
    return text.getvalue().rstrip()


def as_html(result: Tabular) -> str:
    from asyncbench.reports.templating import environment

    return environment().get_template("notebook.html").render(blocks=terminal.describe(result))


def as_frame(result: Tabular) -> "pandas.DataFrame":
    import pandas

    if isinstance(result, Result):
        from asyncbench.reports.export import table_of

        if not result._runs_data:
            raise SetupError(f"This result no longer has its items. Get them with asyncbench.score({result.run!r}).")
        rows = table_of(result._runs_data[0], parser="paper" if result.versions.parser == "paper" else "robust")
        return pandas.DataFrame(list(rows), columns=rows.header)
    whole = result.to_dict()
    entries = next((whole[key] for key in ("models", "groups", "runs", "items", "overall") if whole.get(key)), None)
    return pandas.json_normalize(entries or list(whole.get("columns", {}).values()) or whole)
