"""Timeouts that run only while the process does."""

import asyncio
import time
from itertools import takewhile

_TICK_S = 0.1
_LONGEST_TICK_S = 0.5


class Timeouts:
    """After a suspension, a timer of the event loop would fire before the replies that came meanwhile were read.

    So time is added up tick by tick, and a tick that took far too long counts as an ordinary one.
    """

    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._due: dict[asyncio.Timeout, float] = {}
        self._awake_s, self._ticked_at = 0.0, time.monotonic()

    def start(self, timeout: asyncio.Timeout) -> None:
        self._due[timeout] = self._now_s() + self._timeout_s

    def stop(self, timeout: asyncio.Timeout) -> None:
        self._due.pop(timeout, None)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_TICK_S)
            self._awake_s, self._ticked_at = self._now_s(), time.monotonic()
            for timeout in list(takewhile(lambda each: self._due[each] <= self._awake_s, self._due)):
                del self._due[timeout]
                timeout.reschedule(0)

    def _now_s(self) -> float:
        elapsed_s = time.monotonic() - self._ticked_at
        return self._awake_s + (elapsed_s if elapsed_s < _LONGEST_TICK_S else _TICK_S)
