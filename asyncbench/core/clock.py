"""Time, passed in, so that a test can wait out ten minutes in a moment."""

import asyncio
import math
import time


class Clock:
    def now(self) -> float:
        return time.monotonic()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def wait(self, event: asyncio.Event, timeout_s: float = math.inf) -> None:
        """Until the event is next set, which the end of the time does too. The caller then looks again."""

        async def ring() -> None:
            await self.sleep(timeout_s)
            event.set()

        event.clear()
        alarm = asyncio.create_task(ring())
        try:
            await event.wait()
        finally:
            alarm.cancel()
