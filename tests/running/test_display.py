"""Progress, on a terminal and off one."""

import io
import re
import threading
import time

import pytest
from rich.console import Console

from asyncbench.cli.commands import app
from asyncbench.core.progress import Progress
from asyncbench.reports.progress import ProgressDisplay
from tests.harness import arguments, run_fast, spawn


def shown(*, terminal):
    console = Console(file=io.StringIO(), force_terminal=terminal, force_interactive=terminal, width=100)
    progress = Progress(name="[red]m\x1b[2J", total=200, cost_usd=0.25, budget_usd=5)
    with ProgressDisplay(console) as display:
        display.follow(progress)
        progress.done, progress.failed, progress.waiting = 50, 3, "Waiting 8 s after HTTP 503: [/busy]"
    return console.file.getvalue()


@pytest.mark.parametrize("terminal", [True, False])
def test_it_shows_progress_rate_time_spending_failures_and_the_wait(terminal):
    text = shown(terminal=terminal)
    assert re.search(r"50/200, [\d,.]+/s, 0:\d\d:\d\d left, \$0.2500 of \$5, 3 failed", text)
    assert "Waiting 8 s after HTTP 503: [/busy]" in text
    assert "[red]m\\x1b[2J" in text
    assert ("\x1b" in text) == terminal


@pytest.mark.parametrize("terminal", [True, False])
def test_a_frozen_terminal_does_not_hold_up_the_run(server, photos, terminal):
    thawed = threading.Event()

    class Frozen(io.StringIO):
        def write(self, text):
            assert thawed.wait(100)
            return super().write(text)

    console = Console(file=Frozen(), force_terminal=terminal, force_interactive=terminal)
    with ProgressDisplay(console) as display:
        assert run_fast(photos, server, display=display).complete
        thawed.set()
    assert "40 requests to go" in console.file.getvalue()


def test_a_quiet_display_shows_nothing(server, photos, capfd):
    with ProgressDisplay(quiet=True) as display:
        run_fast(photos, server, display=display, limit=2)
    assert capfd.readouterr() == ("", "")


def test_in_a_notebook_progress_is_one_line_that_is_written_over(capsys, monkeypatch):
    monkeypatch.setattr("asyncbench.reports.progress._NOTEBOOK_INTERVAL_S", 0.005)
    progress, out = Progress(name="m", total=200), ""
    with ProgressDisplay(Console(force_jupyter=True)) as display:
        display.say("Asking m.")
        display.follow(progress)
        while out.count("\r") < 5:
            progress.done += 1
            time.sleep(0.005)
            out += capsys.readouterr().out
    assert (out + capsys.readouterr().out).count("\n") == 2


def test_a_closed_standard_error_does_not_end_a_run(server, photos):
    process = spawn("run", *arguments(photos, server, "--json", provider="vllm"))
    process.stderr.close()
    assert '"scored": 40' in process.stdout.read()
    process.stdout.close()
    process.wait()


@pytest.mark.parametrize("no_color", ["", "1"])
def test_no_color_is_honoured(cli, server, photos, monkeypatch, no_color):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", no_color)
    finished = cli("run", *arguments(photos, server, "--limit", 3))
    assert bool(re.search(r"\x1b\[(\d+;)*[39]\d[;m]", finished.out + finished.err)) != bool(no_color)


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_shell_completion_is_made(shell):
    assert "asyncbench" in app.generate_completion(shell=shell)
