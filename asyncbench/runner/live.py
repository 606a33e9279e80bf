"""Asking live: a task a job, so many in flight, each retried until it has a reply or is given up."""

import asyncio
from collections.abc import Coroutine, Iterable
from typing import Any

from tenacity import AsyncRetrying, retry_if_result

from asyncbench.core.items import Notice
from asyncbench.core.messages import PERMANENT, TRANSIENT, Adapter, Failure, Reply
from asyncbench.runner.admission import Admission
from asyncbench.runner.image_loader import Loader
from asyncbench.runner.outage import Trial
from asyncbench.runner.recorder import Recorder
from asyncbench.runner.requests import Prepared, RequestMaker
from asyncbench.store.stored import Job

_FIRST_BACKOFF_S = 1
_LONGEST_BACKOFF_S = 30


class LiveAsker:
    def __init__(self, recorder: Recorder, adapter: Adapter, maker: RequestMaker) -> None:
        concurrency = recorder.setup.options.concurrency or adapter.concurrency
        self._recorder = recorder
        self._adapter = adapter
        self._maker = maker
        self._clock = recorder.context.clock
        self.admission = Admission(recorder, concurrency)
        self._places = asyncio.Semaphore(concurrency)
        self._tasks: set[asyncio.Task[None]] = set()
        self._sending: set[asyncio.Task[Any] | None] = set()
        self._crash: BaseException | None = None

    async def ask(self, jobs: Iterable[Job]) -> None:
        """Returns when every job is settled or, after a halt, when the replies in flight have landed."""
        self._loader = Loader(self._maker, self._clock)
        self._start(self._feed(jobs))
        try:
            with self._recorder.halt.calling(self._cancel_the_waiting):
                while self._tasks:
                    await asyncio.wait(self._tasks)
        finally:
            self._loader.close()
            for task in self._tasks:
                task.cancel()
        if self._crash:
            raise self._crash

    async def _feed(self, jobs: Iterable[Job]) -> None:
        failed_before = self._recorder.health.failed_before
        for job in jobs:
            await self._places.acquire()
            self._start(self._see_through(Trial(job, job.item.key in failed_before, holds_place=True)))

    async def _see_through(self, trial: Trial) -> None:
        if failure := await self._attempt(trial):  # Setting up tenacity costs a tenth of a request's CPU.
            await self._retry(trial, failure)

    async def _retry(self, trial: Trial, first_failure: Failure) -> None:
        unjudged = [first_failure]

        async def attempt() -> Failure | None:
            if unjudged:
                return unjudged.pop()
            self._recorder.progress.retries += 1
            return await self._attempt(trial)

        def give_up(state: Any) -> None:
            trial.given_up = True
            self._recorder.give_up(trial.job, state.outcome.result())

        await AsyncRetrying(
            retry=retry_if_result(bool),
            stop=lambda _: trial.is_exhausted(self._recorder.setup.options.retries),
            wait=lambda _: self._backoff_s(trial),
            sleep=self._clock.sleep,
            retry_error_callback=give_up,
        )(attempt)

    def _backoff_s(self, trial: Trial) -> float:
        if self._recorder.halt.reason or self.admission.outage.began is not None:
            return 0  # Admission does the waiting.
        doublings = min(trial.failures + trial.rate_limits - 1, 10)
        return min(_FIRST_BACKOFF_S * 2.0**doublings, _LONGEST_BACKOFF_S) * self._recorder.context.rng.uniform(0.25, 1)

    async def _attempt(self, trial: Trial) -> Failure | None:
        """Returns a failure that is worth another attempt. Between attempts, a job holds no place and no image."""
        if self._recorder.halt.reason:
            return None
        if not trial.holds_place:
            await self._places.acquire()
        trial.holds_place = False
        prepared = None
        try:
            prepared = await self._loader.load(trial.job)
            if isinstance(prepared, Failure):
                self._recorder.give_up(trial.job, prepared)
                return None
            sent_at = await self.admission.enter(trial, prepared)
            if sent_at is None:
                return None
            return self._record(trial, prepared, await self._send(prepared), sent_at)
        finally:
            if isinstance(prepared, Prepared):
                self._loader.release(prepared)
            self._places.release()

    async def _send(self, prepared: Prepared) -> Reply | Failure:
        task, timeout_s = asyncio.current_task(), self._recorder.setup.timeout_s
        self._sending.add(task)
        try:
            async with asyncio.timeout(timeout_s):
                return await self._adapter.ask(prepared.request)
        except TimeoutError:
            return Failure(kind=TRANSIENT, cause="timeout", message=f"no reply in {timeout_s:g} s", maybe_billed=True)
        finally:
            self._sending.discard(task)
            self.admission.leave()

    def _record(self, trial: Trial, prepared: Prepared, outcome: Reply | Failure, sent_at: float) -> Failure | None:
        recorder = self._recorder
        if isinstance(outcome, Reply):
            recorder.settle(trial.job, prepared.seen, outcome, latency_s=self._clock.now() - sent_at)
        else:
            recorder.fail(trial.job.slot, outcome)
            if outcome.kind == PERMANENT:
                recorder.rejected(trial.job, outcome)
        for cleared in self.admission.heard(trial, prepared, outcome, sent_at):
            cleared.given_up = False
            recorder.progress.failed -= 1
            self._start(self._see_through(cleared))
        return outcome if isinstance(outcome, Failure) and outcome.kind == TRANSIENT else None

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        # A TaskGroup would cancel the other tasks here, and lose the replies that they have paid for.
        if not task.cancelled() and (error := task.exception()):
            self._crash = self._crash or error
            self._recorder.halt.set(Notice(code="crash", message=f"An internal error: {type(error).__name__}."))

    def _cancel_the_waiting(self, _: Notice) -> None:
        for task in self._tasks - self._sending - {asyncio.current_task()}:
            task.cancel()
