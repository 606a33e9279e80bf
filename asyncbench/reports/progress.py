"""Progress on standard error: a live display on a terminal, and plain lines elsewhere."""

import threading
import time
from collections import deque
from contextlib import suppress
from datetime import timedelta
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from asyncbench.core.progress import Progress
from asyncbench.core.text import printable

_PLAIN_INTERVAL_S = 10
_RATE_WINDOW_S = 30


class _SturdyConsole(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit, and send standard output to nowhere."""
        self.quiet = True


class ProgressDisplay:
    def __init__(self, console: Console | None = None) -> None:
        self._console = console or _SturdyConsole(stderr=True, highlight=False)
        self._meters: list[_Meter] = []
        self._closed = threading.Event()
        self._live: Live | None = None

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._live = Live(console=self._console, get_renderable=self._render, redirect_stdout=False)
            self._live.start()
        else:
            threading.Thread(target=self._print_lines, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        if self._live:
            with suppress(OSError):
                self._live.stop()
        else:
            self._print_meters()

    def follow(self, progress: Progress) -> None:
        self._meters.append(_Meter(progress))

    def say(self, message: str) -> None:
        with suppress(OSError):  # A closed terminal or a full log file must not end a run.
            self._console.print(Text(printable(message)), soft_wrap=True)

    def _print_lines(self) -> None:
        while not self._closed.wait(_PLAIN_INTERVAL_S):
            self._print_meters()

    def _print_meters(self) -> None:
        for meter in self._meters:
            self.say(" ".join(filter(None, (f"{meter.progress.name}: {meter.figures()}.", meter.progress.waiting))))

    def _render(self) -> RenderableType:
        rows: list[RenderableType] = []
        for meter in self._meters:
            progress = meter.progress
            bar = Table.grid(padding=(0, 1))
            bar.add_row(
                ProgressBar(progress.total, progress.done + progress.failed, width=30),
                Text(printable(progress.name), style="bold"),
            )
            rows += [bar, Text(meter.figures())]
            if progress.waiting:
                rows.append(Text(printable(progress.waiting), style="yellow"))
        return Group(*rows)


class _Meter:
    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self._samples = deque([(time.monotonic(), progress.done)])

    def figures(self) -> str:
        progress, rate = self.progress, self._rate()
        parts = [f"{progress.done:,}/{progress.total:,}"]
        if rate:
            parts.append(f"{rate:,.1f}/s" if rate >= 1 else f"{60 * rate:.1f}/min")
            if (left := progress.total - progress.done - progress.failed) > 0:
                parts.append(f"{timedelta(seconds=round(left / rate))} left")
        if progress.cost_usd is not None:
            budget = "" if progress.budget_usd is None else f" of ${progress.budget_usd:,g}"
            parts.append(f"${progress.cost_usd:,.4f}{budget}")
        return ", ".join([*parts, f"{progress.failed:,} failed", f"{progress.retries:,} retried"])

    def _rate(self) -> float:
        now, done = time.monotonic(), self.progress.done
        self._samples.append((now, done))
        while len(self._samples) > 2 and now - self._samples[1][0] > _RATE_WINDOW_S:
            self._samples.popleft()
        then, done_then = self._samples[0]
        return (done - done_then) / (now - then) if now > then else 0
