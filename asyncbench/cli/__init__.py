"""The command line. It parses, calls the Python API, and prints."""

import gc
import io
import sys
from collections.abc import Sequence

from cyclopts import CycloptsError

from asyncbench.cli.commands import app
from asyncbench.cli.output import EXIT_INCOMPLETE, EXIT_SETUP, complain
from asyncbench.core.errors import SetupError, WriteError


def execute(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit code."""
    as_json = "--json" in arguments
    try:
        return int(app(list(arguments), exit_on_error=False, print_error=False) or 0)
    except (CycloptsError, SetupError) as error:
        complain(error, "setup", as_json=as_json)
        return EXIT_SETUP
    except WriteError as error:
        complain(error, "disk_full", as_json=as_json)
        return EXIT_INCOMPLETE
    except KeyboardInterrupt:
        return 130


def main() -> None:
    # Imports and items live as long as the process, and the default thresholds would scan them again and again.
    gc.set_threshold(20_000, 20, 50)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A Windows pipe can't hold every name.
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(execute(sys.argv[1:]))
