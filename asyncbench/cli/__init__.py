"""The command line. It parses, calls the Python API, and prints."""

import errno
import gc
import io
import logging
import os
import sys
from collections.abc import Sequence

from cyclopts import CycloptsError

from asyncbench.cli.output import EXIT_INCOMPLETE, EXIT_SETUP, complain
from asyncbench.core.errors import SetupError, WriteError
from asyncbench.core.progress import LOG

_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def execute(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit code."""
    as_json = "--json" in arguments
    try:
        from asyncbench.cli.commands import app  # After `main` has set the collector's thresholds.

        return int(app(list(arguments), exit_on_error=False, print_error=False) or 0)
    except (CycloptsError, SetupError) as error:
        complain(error, "setup", as_json=as_json)
        return EXIT_SETUP
    except WriteError as error:
        complain(error, "disk_full", as_json=as_json)
        return EXIT_INCOMPLETE
    except OSError as error:
        if error.errno not in _NO_SPACE:
            raise
        message = f"Cannot write {error.filename or 'the output'}: {error.strerror}. Free some space, and try again."
        complain(WriteError(message), "disk_full", as_json=as_json)
        return EXIT_INCOMPLETE
    except KeyboardInterrupt:
        return 130


def main() -> None:
    if sys.getfilesystemencoding() == "ascii":  # Then Python can neither read nor write a name with an accent.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    # Imports and items live as long as the process, and the default thresholds would scan them again and again.
    gc.set_threshold(20_000, 20, 50)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A Windows pipe can't hold every name.
        sys.stdout.reconfigure(errors="backslashreplace")
    LOG.setLevel(logging.INFO)
    LOG.addHandler(logging.StreamHandler())
    LOG.propagate = False
    code = execute(sys.argv[1:])
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # Python would try again as it exits, and replace the exit code with its own.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    gc.freeze()  # Or the collector would scan every object once more as Python exits.
    sys.exit(code)
