"""Standard output, standard error and the exit code."""

import json
import sys
from contextlib import suppress
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from asyncbench.core.printable import Printable
from asyncbench.core.results import Result
from asyncbench.core.standings import Comparison, Ranking
from asyncbench.core.text import printable

EXIT_SETUP = 2
EXIT_INCOMPLETE = 3
EXIT_WORSE = 4


def show(result: Printable, *, as_json: bool) -> None:
    if as_json:
        _print_json(result.to_dict())
    else:
        from asyncbench.reports import terminal

        terminal.show(result, Console(highlight=False))


def show_list(name: str, rows: list[dict[str, Any]], columns: dict[str, list[str]], *, as_json: bool) -> None:
    if as_json:
        _print_json({name: rows})
        return
    table = Table(box=None, pad_edge=False)
    for heading in columns:
        table.add_column(heading, overflow="fold")
    for cells in zip(*columns.values(), strict=True):
        table.add_row(*(Text(printable(cell)) for cell in cells))
    Console(highlight=False, width=None if sys.stdout.isatty() else 140).print(table)


def complain(error: Exception, code: str, *, as_json: bool) -> None:
    with suppress(OSError):  # Either stream may be the very thing that is full.
        print(f"Error: {printable(str(error))}", file=sys.stderr)
    if as_json:
        with suppress(OSError):
            _print_json({"error": {"code": code, "message": str(error)}})


def exit_code(result: Result | Comparison) -> int:
    if result.complete:
        return 0
    return EXIT_SETUP if result.stopped and result.stopped.code == "setup" else EXIT_INCOMPLETE


def show_gated(result: Comparison | Ranking, *, as_json: bool) -> int:
    """Returns the exit code."""
    show(result, as_json=as_json)
    return {"passed": 0, "failed": EXIT_WORSE, "undecided": EXIT_INCOMPLETE}[result.gate.status] if result.gate else 0


def _print_json(value: Any) -> None:
    # ASCII alone, so that it survives any pipe's encoding and holds no terminal escape.
    print(json.dumps(value, indent=2, allow_nan=False), flush=True)
