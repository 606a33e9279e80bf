"""Progress on standard error: a live display on a terminal, and plain lines elsewhere."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from queue import Empty, SimpleQueue
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from asyncbench.core.progress import Progress
from asyncbench.core.text import printable

_LIVE_INTERVAL_S = 0.25
_NOTEBOOK_INTERVAL_S = 1
_PLAIN_INTERVAL_S = 10
_LONGEST_CAUSE = 160
_RATE_WINDOW_S = 30


class _SturdyConsole(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit, and send standard output to nowhere."""
        self.quiet = True


class ProgressDisplay:
    """One thread does all the writing, so a terminal that is frozen or gone never holds up the run."""

    def __init__(self, console: Console | None = None, *, quiet: bool = False) -> None:
        self._console = console or _SturdyConsole(stderr=True, highlight=False)
        self._quiet = quiet
        self._meters: list[_Meter] = []
        self._messages: SimpleQueue[str | None] = SimpleQueue()
        self._writer = threading.Thread(target=self._write, daemon=True)

    def __enter__(self) -> Self:
        if not self._quiet:
            self._writer.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._quiet:
            self._messages.put(None)
            self._writer.join()

    def follow(self, progress: Progress) -> None:
        self._meters.append(_Meter(progress))

    def say(self, message: str) -> None:
        if not self._quiet:
            self._messages.put(message)

    def _write(self) -> None:
        with suppress(OSError):  # A closed terminal or a full log file must not end a run.
            if self._console.is_jupyter:
                line = _NotebookLine()
                self._serve(line.say, lambda: line.draw(" | ".join(self._lines())), _NOTEBOOK_INTERVAL_S)
                line.end()
            elif self._console.is_interactive:
                with Live(
                    console=self._console,
                    get_renderable=self._render,
                    auto_refresh=False,
                    redirect_stdout=False,
                ) as live:
                    self._serve(self._print, live.refresh, _LIVE_INTERVAL_S)
            else:
                self._serve(self._print, lambda: self._print(*self._lines()), _PLAIN_INTERVAL_S)

    def _serve(self, say: Callable[[str], None], draw: Callable[[], None], interval_s: float) -> None:
        due = time.monotonic() + interval_s
        while True:
            try:
                message = self._messages.get(timeout=max(0, due - time.monotonic()))
            except Empty:
                draw()
                due = time.monotonic() + interval_s
            else:
                if message is None:
                    return draw()
                say(message)

    def _print(self, *lines: str) -> None:
        for line in lines:
            self._console.print(Text(printable(line)), soft_wrap=True)

    def _lines(self) -> list[str]:
        return [f"{m.progress.name}: {m.figures()}. {m.progress.waiting}".strip() for m in self._meters]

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


class _NotebookLine:
    """A line that is written over. Through rich, each update would be one more output of the cell, or need widgets."""

    def __init__(self) -> None:
        self._shown = ""

    def draw(self, text: str) -> None:
        if (text := printable(text)) != self._shown:
            print(f"\r{text:{len(self._shown) or 1}}", end="", flush=True)
            self._shown = text

    def say(self, message: str) -> None:
        self.draw(message)
        self.end()

    def end(self) -> None:
        if self._shown:
            print(flush=True)
        self._shown = ""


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
        cause = f" (latest: {progress.retry_cause[:_LONGEST_CAUSE]})" if progress.retry_cause else ""
        return ", ".join([*parts, f"{progress.failed:,} failed", f"{progress.retries:,} retried{cause}"])

    def _rate(self) -> float:
        now, done = time.monotonic(), self.progress.done
        self._samples.append((now, done))
        while len(self._samples) > 2 and now - self._samples[1][0] > _RATE_WINDOW_S:
            self._samples.popleft()
        then, done_then = self._samples[0]
        return (done - done_then) / (now - then) if now > then else 0
