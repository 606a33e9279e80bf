"""The command line in a process that can be killed or signalled, without importing everything again for each."""

import json
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

_CONTEXT = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
_MODULES = (
    *("cli", "cli.signals", "api.asking", "runner.batch", "runner.study", "reports.terminal", "scoring.summary"),
    *(f"adapters.{kind}{name}" for kind in ("", "batches.") for name in ("openai", "anthropic", "gemini")),
)
multiprocessing.set_forkserver_preload(
    ["pytest", "openai", "anthropic", "genai_prices.data", *(f"asyncbench.{name}" for name in _MODULES)]
)


class Forked:
    """`patches` maps dotted names to the values that they have in the new process."""

    def __init__(self, *command, patches=None):
        self._folder = Path(tempfile.mkdtemp(prefix=".output", dir=Path.cwd()))
        arguments = (list(map(str, command)), dict(os.environ), patches or {}, self._folder)
        self._process = _CONTEXT.Process(target=_main, args=arguments, daemon=True)
        self._process.start()

    @property
    def has_ended(self):
        return not self._process.is_alive()

    @property
    def json(self):
        return json.loads((self._folder / "1").read_bytes())

    @property
    def err(self):
        return (self._folder / "2").read_text(encoding="utf-8")

    def send_signal(self, number):
        os.kill(self._process.pid, number)

    def kill(self):
        self._process.kill()
        self.wait()

    def wait(self, timeout_s=200):
        self._process.join(timeout_s)
        assert self.has_ended, f"the run does not end:\n{self.err}"
        return self._process.exitcode


def _main(command, environment, patches, folder):
    from asyncbench.cli import execute

    os.environ.clear()
    os.environ.update(environment)
    for name, value in patches.items():
        mock.patch(name, value).start()
    for descriptor in (1, 2):
        os.dup2(os.open(folder / str(descriptor), os.O_WRONLY | os.O_CREAT), descriptor)
    sys.exit(execute(command))
