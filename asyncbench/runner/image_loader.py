"""Reading images for live requests, without stalling the event loop or filling the memory."""

import asyncio
import os
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor

from asyncbench.core.messages import Failure
from asyncbench.runner.requests import Prepared, RequestMaker
from asyncbench.store.run import Job

# An image in flight is in memory about four times over: as read, as base64, and in the socket's buffer.
MAX_IMAGE_BYTES_IN_FLIGHT = 120_000_000
# A 12-megapixel image's pixels. A load counts for this much until its size is known.
_LOADING_BYTES = 48_000_000
_THREADS = min(4, os.cpu_count() or 1)
_SLOW_READ_S = 0.003
# On a busy machine, one or two reads in a row are often slow only because the process had to wait for a core.
_SLOW_READS_IN_A_ROW = 4
_SLOW_DISK_SHARE = 0.05


class Loader:
    """Handing a small file to a thread costs more CPU than reading it, so threads get only the slow work."""

    def __init__(self, maker: RequestMaker) -> None:
        self._maker = maker
        self._released = asyncio.Event()
        self._threads = ThreadPoolExecutor(_THREADS)
        self._queued = asyncio.Semaphore(2 * _THREADS)
        self._bytes_in_flight = 0
        self._disk_is_slow_until = 0.0
        self._last_reads_s = deque([0.0], maxlen=_SLOW_READS_IN_A_ROW)

    async def load(self, job: Job) -> Prepared | Failure:
        """A request counts as in flight until it is released."""
        prepared = self._on_the_loop(job) or await self._on_a_thread(job)
        if isinstance(prepared, Prepared):
            self._bytes_in_flight += prepared.size_bytes
        return prepared

    def release(self, prepared: Prepared) -> None:
        self._bytes_in_flight -= prepared.size_bytes
        self._released.set()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _on_the_loop(self, job: Job) -> Prepared | Failure | None:
        began = time.perf_counter()
        if began < self._disk_is_slow_until or self._bytes_in_flight > MAX_IMAGE_BYTES_IN_FLIGHT:
            return None
        try:
            return self._maker.try_to_make(job)
        finally:
            read_s = time.perf_counter() - began
            self._last_reads_s.append(read_s)
            if min(self._last_reads_s) > _SLOW_READ_S:
                self._disk_is_slow_until = began + read_s / _SLOW_DISK_SHARE

    async def _on_a_thread(self, job: Job) -> Prepared | Failure:
        async with self._queued:
            while self._bytes_in_flight > MAX_IMAGE_BYTES_IN_FLIGHT:
                self._released.clear()
                await self._released.wait()
            self._bytes_in_flight += _LOADING_BYTES
            try:
                return await asyncio.get_running_loop().run_in_executor(self._threads, self._maker.make, job)
            finally:
                self._bytes_in_flight -= _LOADING_BYTES
                self._released.set()
