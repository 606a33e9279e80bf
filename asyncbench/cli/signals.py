"""Running a command that sends requests: its event loop, its display and its signals."""

import asyncio
import os
import signal
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from asyncbench.cli.output import exit_code
from asyncbench.core.results import Result
from asyncbench.core.standings import Comparison
from asyncbench.reports.progress import ProgressDisplay
from asyncbench.runner.context import HUNG_UP, INTERRUPTED, TERMINATED, Context

_Result = TypeVar("_Result", bound=Result | Comparison)
_REASONS = {signal.SIGINT: INTERRUPTED, signal.SIGTERM: TERMINATED}
if sys.platform != "win32":
    _REASONS[signal.SIGHUP] = HUNG_UP
_SHOW_CURSOR = b"\x1b[?25h\n"


def drive(command: Callable[[Context], Awaitable[_Result]], show: Callable[[_Result], None]) -> int:
    received: list[int] = []
    results: list[_Result] = []  # asyncio takes the repr of what a task returns, which would draw all its tables.

    async def carry_out() -> None:
        with ProgressDisplay() as display:
            context = Context(display=display)
            with _stopping_on_signals(context, received):
                results.append(await command(context))

    _allow_many_connections()
    asyncio.run(carry_out())
    (result,) = results
    if not received:
        show(result)
        return exit_code(result)
    with suppress(OSError):  # The terminal may be gone.
        show(result)
    return 128 + received[0]


@contextmanager
def _stopping_on_signals(context: Context, received: list[int]) -> Iterator[None]:
    loop = asyncio.get_running_loop()

    def stop(number: signal.Signals) -> None:
        context.display.say("Stopping once the replies in flight have landed. Press Ctrl-C again to leave at once.")
        context.halt.set(_REASONS[number])

    def handle(number: int, _: object) -> None:
        # A closing terminal and its shell each send a hang-up, and neither is a plea to hurry.
        if not context.halt.listeners or (received and _REASONS[signal.Signals(number)] is not HUNG_UP):
            # Each record is already with the operating system, and a model's thread can't be interrupted.
            with suppress(OSError):
                os.write(2, _SHOW_CURSOR if os.isatty(2) else b"")
            os._exit(128 + number)
        received.append(number)
        loop.call_soon_threadsafe(stop, signal.Signals(number))

    # Under nohup, a hang-up must go on being ignored.
    ignored = [n for n, reason in _REASONS.items() if reason is HUNG_UP and signal.getsignal(n) == signal.SIG_IGN]
    earlier = {number: signal.signal(number, handle) for number in _REASONS if number not in ignored}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _allow_many_connections() -> None:
    """macOS starts a process with 256 open files, which is fewer than --concurrency may need."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 10_240)), hard))
