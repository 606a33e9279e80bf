"""Asking live: a task a job, so many in flight, each retried for as long as the health monitor says."""

import asyncio
from collections.abc import Coroutine, Iterable
from typing import Any

from tenacity import AsyncRetrying, retry_if_result

from asyncbench.core.items import Notice
from asyncbench.core.messages import TRANSIENT, Adapter, Failure, Reply
from asyncbench.runner.admission import Admission
from asyncbench.runner.image_loader import Loader
from asyncbench.runner.requests import Prepared, RequestMaker
from asyncbench.runner.sitting import Sitting
from asyncbench.store.stored import Job


class LiveAsker:
    def __init__(self, sitting: Sitting, adapter: Adapter, maker: RequestMaker) -> None:
        concurrency = sitting.setup.options.concurrency or adapter.concurrency
        self._sitting = sitting
        self._adapter = adapter
        self._maker = maker
        self.admission = Admission(sitting, concurrency)
        self._places = asyncio.Semaphore(concurrency)
        self._tasks: set[asyncio.Task[None]] = set()
        self._sending: set[asyncio.Task[Any] | None] = set()
        self._crash: BaseException | None = None

    async def ask(self, jobs: Iterable[Job]) -> None:
        """Returns when every job is settled or, after a halt, when the replies in flight have landed."""
        self._loader = Loader(self._maker)
        self._start(self._feed(jobs))
        try:
            with self._sitting.halt.calling(self._cancel_the_waiting):
                while self._tasks:
                    await asyncio.wait(self._tasks)
        finally:
            self._loader.close()
            for task in self._tasks:
                task.cancel()
        if self._crash:
            raise self._crash

    async def _feed(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            await self._places.acquire()
            self._start(self._see_through(job))

    async def _see_through(self, job: Job) -> None:
        if await self._attempt(job):  # Setting up tenacity costs a tenth of a request's CPU, so it waits for a failure.
            await self._retry(job)

    async def _retry(self, job: Job) -> None:
        sitting = self._sitting

        def backoff_s(_: object = None) -> float:
            return 0 if sitting.halt.reason else sitting.health.backoff_s(job) * sitting.rng.uniform(0.25, 1)

        async def attempt() -> bool:
            if sitting.halt.reason:
                return False
            await self._places.acquire()
            sitting.progress.retries += 1
            return await self._attempt(job)

        await sitting.clock.sleep(backoff_s())
        await AsyncRetrying(retry=retry_if_result(bool), wait=backoff_s, sleep=sitting.clock.sleep)(attempt)

    async def _attempt(self, job: Job) -> bool:
        """Whether to try again. It frees the caller's place, so a job holds no place and no image between attempts."""
        try:
            prepared = await self._loader.load(job)
            if isinstance(prepared, Failure):
                self._sitting.give_up(job, prepared)
                return False
            again = await self._ask(job, prepared)
        finally:
            self._places.release()
        for other in again:
            if other.slot != job.slot:
                self._start(self._retry(other))
        return any(other.slot == job.slot for other in again)

    async def _ask(self, job: Job, prepared: Prepared) -> list[Job]:
        try:
            sent_at = await self.admission.enter(job, prepared)
            if sent_at is None:
                return []
            outcome = await self._send(prepared)
        finally:
            self._loader.release(prepared)
        again = self._sitting.settle(job, prepared.seen, outcome, sent_at=sent_at)
        self.admission.learn(prepared, outcome, sent_at)
        return again

    async def _send(self, prepared: Prepared) -> Reply | Failure:
        task, timeout_s = asyncio.current_task(), self._sitting.setup.timeout_s
        self._sending.add(task)
        try:
            async with asyncio.timeout(timeout_s):
                return await self._adapter.ask(prepared.request)
        except TimeoutError:
            return Failure(kind=TRANSIENT, cause="timeout", message=f"no reply in {timeout_s:g} s", maybe_billed=True)
        finally:
            self._sending.discard(task)
            self.admission.leave()

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        # A TaskGroup would cancel the other tasks here, and lose the replies that they have paid for.
        if not task.cancelled() and (error := task.exception()):
            self._crash = self._crash or error
            self._sitting.halt.set(Notice(code="crash", message=f"An internal error: {type(error).__name__}."))

    def _cancel_the_waiting(self, _: Notice) -> None:
        for task in self._tasks - self._sending - {asyncio.current_task()}:
            task.cancel()
