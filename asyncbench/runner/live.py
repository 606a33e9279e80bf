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
from asyncbench.runner.supervisor import Supervisor
from asyncbench.runner.timeouts import Timeouts
from asyncbench.store.run import Job


class LiveAsker:
    def __init__(self, supervisor: Supervisor, adapter: Adapter, maker: RequestMaker) -> None:
        concurrency = supervisor.command.options.concurrency or adapter.concurrency
        self._supervisor = supervisor
        self._adapter = adapter
        self._maker = maker
        self.admission = Admission(supervisor, concurrency)
        self._timeouts = Timeouts(supervisor.command.timeout_s)
        self._places = asyncio.Semaphore(concurrency)
        self._tasks: set[asyncio.Task[None]] = set()
        self._sending: set[asyncio.Task[Any] | None] = set()
        self._crash: BaseException | None = None

    async def ask(self, jobs: Iterable[Job]) -> None:
        """Returns when every job is settled or, after a halt, when the replies in flight have landed."""
        self._loader = Loader(self._maker)
        timing = asyncio.create_task(self._timeouts.run())
        self._start(self._feed(jobs))
        try:
            with self._supervisor.halt.calling(self._cancel_the_waiting):
                while self._tasks:
                    await asyncio.wait(self._tasks)
        finally:
            self._loader.close()
            for task in (timing, *self._tasks):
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
        supervisor = self._supervisor

        def backoff_s(_: object = None) -> float:
            return 0 if supervisor.halt.reason else supervisor.health.backoff_s(job) * supervisor.rng.uniform(0.25, 1)

        async def attempt() -> bool:
            if supervisor.halt.reason:
                return False
            await self._places.acquire()
            supervisor.progress.retries += 1
            return await self._attempt(job)

        await supervisor.clock.sleep(backoff_s())
        await AsyncRetrying(retry=retry_if_result(bool), wait=backoff_s, sleep=supervisor.clock.sleep)(attempt)

    async def _attempt(self, job: Job) -> bool:
        """Whether to try again. It frees the caller's place, so a job holds no place and no image between attempts."""
        try:
            again = await self._ask(job)
            if control := self._supervisor.control():
                await self._ask(control, is_control=True)
        finally:
            self._places.release()
        for other in again:
            if other.slot != job.slot:
                self._start(self._retry(other))
        return any(other.slot == job.slot for other in again)

    async def _ask(self, job: Job, *, is_control: bool = False) -> list[Job]:
        """Returns the jobs to ask again."""
        supervisor = self._supervisor
        if (
            supervisor.health.outage and not is_control
        ):  # It may be the images that are away, so reading them waits too.
            await self.admission.wait()
        began = supervisor.clock.now()
        prepared = await self._loader.load(job)
        if isinstance(prepared, Failure):
            if is_control:
                supervisor.health.control_ended(prepared, began)
            elif prepared.kind == TRANSIENT:
                return supervisor.failed(job, prepared, sent_at=began)
            else:
                supervisor.give_up(job, prepared)
            return []
        try:
            if not is_control:
                await self.admission.wait(prepared)
            if (sent_at := self.admission.enter(job, prepared)) is None:
                return []
            outcome = await self._send(prepared)
        finally:
            self._loader.release(prepared)
        settle = supervisor.settle_control if is_control else supervisor.settle
        again = settle(job, prepared.seen, outcome, sent_at=sent_at)
        self.admission.learn(prepared, outcome, sent_at)
        return again or []

    async def _send(self, prepared: Prepared) -> Reply | Failure:
        task, timeout = asyncio.current_task(), asyncio.timeout(None)
        self._sending.add(task)
        try:
            async with timeout:
                self._timeouts.start(timeout)
                return await self._adapter.ask(prepared.request)
        except TimeoutError:
            message = f"no reply in {self._supervisor.command.timeout_s:g} s"
            return Failure(kind=TRANSIENT, cause="timeout", message=message, maybe_billed=True)
        finally:
            self._timeouts.stop(timeout)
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
            self._supervisor.halt.set(Notice(code="crash", message=f"An internal error: {type(error).__name__}."))

    def _cancel_the_waiting(self, _: Notice) -> None:
        for task in self._tasks - self._sending - {asyncio.current_task()}:
            task.cancel()
