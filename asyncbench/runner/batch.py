"""Asking through batch jobs. Each step is on the disk before the next, so that no job is bought twice."""

import asyncio
import math
import secrets
import tempfile
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import aclosing
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TypeVar

import aiofiles

from asyncbench.adapters.batches.api import BatchApi, BatchError, BatchJob
from asyncbench.adapters.wire import encoded
from asyncbench.core.items import Item, Notice
from asyncbench.core.messages import PERMANENT, TRANSIENT, Failure, Reply
from asyncbench.runner.context import stop_for
from asyncbench.runner.requests import Prepared, RequestMaker
from asyncbench.runner.supervisor import Supervisor
from asyncbench.runner.trial import LARGEST_BATCH_WITHOUT_TRIAL
from asyncbench.store.records import Attempt, BatchLine, BatchStep, Slot
from asyncbench.store.run import Job

_T = TypeVar("_T")
_NOT_SENT = Failure(kind=TRANSIENT, cause="not_sent", message="the batch job was never created")
_NO_LINE = Failure(
    kind=TRANSIENT, cause="no_result", message="the batch's results lack this request", maybe_billed=True
)
# How long a job that was being created may take to show in the service's list.
_LEAST_GRACE_S = 10
_PATIENCE_S = 6 * 3600
_FIRST_PATIENCE_S = 24
_MOST_IMAGE_WAITS = 5


class BatchAsker:
    def __init__(self, supervisor: Supervisor, api: BatchApi, maker: RequestMaker) -> None:
        self._supervisor = supervisor
        self._api = api
        self._maker = maker
        self._run, self._ledger = supervisor.run, supervisor.ledger
        self._clock = supervisor.clock
        self._options = supervisor.command.options
        self._queue: deque[Job] = deque()
        self._later: Iterator[Job] = iter(())
        self._to_ask_again: list[Slot] = []
        self._max_requests = api.max_requests
        self._one_at_a_time = False
        self._needed_usd = 0.0
        self._failed_submissions = self._image_waits = 0
        self._ever_answered = False
        self._strangers: set[str] = set()
        self._lost_since: dict[str, float] = {}

    async def ask(self, jobs: Iterable[Job]) -> None:
        """Collect the jobs that are out, and submit these. Any step may be cut short, so a halt just cancels."""
        task = asyncio.create_task(self._work(jobs))
        with self._supervisor.halt.calling(lambda _: task.cancel()):
            try:
                await task
            except asyncio.CancelledError:
                if not self._supervisor.halt.reason:
                    raise
            except BatchError as error:
                self._supervisor.halt.set(self._stop_for(error.failure))
            except OSError as error:
                message = f"A batch's temporary file can't be written ({error.strerror}). Make room, then resume."
                self._supervisor.halt.set(Notice(code="disk_full", message=message))
        self._supervisor.progress.waiting = ""

    async def _work(self, jobs: Iterable[Job]) -> None:
        supervisor, ledger = self._supervisor, self._ledger
        for name in {line.batch for line in ledger.in_batches.values()} - ledger.batches.keys():
            # With a damaged journal, the record of its creation may be what was lost.
            if ledger.damaged_lines or ledger.missing_lines:
                supervisor.recorder.write(BatchStep(name=name, step="creating", requests=len(self._lines(name))))
            else:
                self._abandon(name)
        out = ledger.in_batches
        self._to_ask_again.clear()  # They are among `jobs`.
        self._later = (job for job in jobs if job.slot not in out)
        while True:
            while self._may_submit() and await self._submit():
                pass
            if ledger.batches:
                await self._await_a_job()
            elif supervisor.doubt:
                supervisor.halt.set(supervisor.doubt)
                return
            elif not self._has_jobs() or not self._options.batch:
                return
            elif self._needed_usd > supervisor.budget.room_usd:
                if not supervisor.budget.in_flight:
                    supervisor.halt.set(supervisor.budget.reached(self._needed_usd))
                await self._clock.wait(supervisor.budget.landed)

    def _may_submit(self) -> bool:
        must_wait = self._ledger.batches and (self._one_at_a_time or self._trial_room < math.inf)
        return self._has_jobs() and not must_wait and not self._supervisor.doubt

    def _has_jobs(self) -> bool:
        """Whether the queue has any, once it is filled. A job that is to be asked again goes first."""
        if slots := set(self._to_ask_again):
            items = self._run.items.with_keys({key for key, _, _ in slots})
            self._queue.extendleft(job for job in self._run.jobs(items) if job.slot in slots)
            self._to_ask_again.clear()
        if not self._queue:
            self._queue.extend(islice(self._later, 1))
        return bool(self._queue)

    @property
    def _trial_room(self) -> float:
        """A small run is sent whole, as a trial job would save little and could double the wait."""
        supervisor = self._supervisor
        return supervisor.trial.room if supervisor.progress.total > LARGEST_BATCH_WITHOUT_TRIAL else math.inf

    async def _await_a_job(self) -> None:
        supervisor, jobs_out = self._supervisor, len(self._ledger.batches)
        supervisor.budget.depart()
        try:
            while True:
                for step in list(self._ledger.batches.values()):
                    await self._patiently(self._advance, step)
                if len(self._ledger.batches) < jobs_out:
                    break
                supervisor.progress.waiting = (
                    f"Waiting for batch jobs ({jobs_out}). You can stop now, and resume later."
                )
                await self._clock.sleep(self._options.poll)
        finally:
            supervisor.budget.land()
        if self._failed_submissions > self._options.retries and not self._ledger.batches:
            raise BatchError(_NOT_SENT)

    async def _submit(self) -> bool:
        """Whether anything more could be submitted now."""
        if not self._options.batch or self._needed_usd > self._supervisor.budget.room_usd:
            return False
        supervisor, name = self._supervisor, f"ab{secrets.token_hex(6)}"
        with tempfile.TemporaryDirectory() as scratch:
            spool = Path(scratch) / f"{name}.jsonl"
            try:
                if not (requests := await self._spool(name, spool)):
                    return False
                upload = await self._patiently(self._api.upload, spool)
            except BaseException:
                self._abandon(name)
                raise
            step = BatchStep(name=name, step="creating", requests=requests)
            supervisor.recorder.write(step)
            await supervisor.recorder.sync()
            await asyncio.sleep(0)  # A full disk has cancelled us by now.
            return await self._create(step, spool, upload)

    async def _spool(self, name: str, spool: Path) -> int:
        """Reserve and write requests until the budget or one of the service's limits is reached."""
        supervisor, requests, size_bytes = self._supervisor, 0, 0
        async with aiofiles.open(spool, "wb") as file:
            while self._has_jobs() and requests < min(self._max_requests, self._trial_room):
                job = self._queue[0]
                prepared = await self._prepare(job)
                if isinstance(prepared, Failure):
                    supervisor.give_up(self._queue.popleft(), prepared)
                    continue
                line = BatchLine(batch=name, request_id=f"{name}-{requests}", seen=prepared.seen)
                text = (b"\n" if requests else b"") + encoded(self._api.line(line.request_id, prepared.request))
                self._needed_usd = supervisor.recorder.needed_usd(prepared, batch=True)
                is_full = requests and size_bytes + len(text) > self._api.max_bytes
                if is_full or not supervisor.recorder.reserve(job, prepared, line, room_usd=supervisor.budget.room_usd):
                    break
                self._queue.popleft()
                requests, size_bytes, self._needed_usd = requests + 1, size_bytes + len(text), 0
                await file.write(text)
        return requests

    async def _prepare(self, job: Job) -> Prepared | Failure:
        """An image that can't be read is waited for, unless the wait for the one before it came to nothing."""
        while True:
            prepared = await asyncio.to_thread(self._maker.make, job)
            if isinstance(prepared, Prepared) or prepared.kind != TRANSIENT:
                self._image_waits = 0
                return prepared
            if self._image_waits == _MOST_IMAGE_WAITS:
                return prepared
            await self._clock.sleep(2**self._image_waits)
            self._image_waits += 1

    async def _create(self, step: BatchStep, spool: Path, upload: str | None) -> bool:
        """Never retried: where the outcome is unknown, the job is looked for instead."""
        try:
            with self._api.translated():
                job_id = await self._api.create(step.name, spool, upload)
        except BatchError as error:
            failure = error.failure
            if failure.kind == TRANSIENT and failure.cause not in ("unreachable", "rate_limit"):
                self._failed_submissions += 1
                self._supervisor.say(f"Creating a batch job gave no clear answer ({failure.message}). Looking for it.")
                return False
            self._abandon(step.name)
            if failure.kind != TRANSIENT:
                raise
            self._failed_submissions += 1
            if self._failed_submissions > self._options.retries and not self._ledger.batches:
                raise
            await self._clock.sleep(max(self._options.poll, failure.retry_after_s or 0))
            return not self._ledger.batches
        self._created(step, job_id)
        return True

    def _created(self, step: BatchStep, job_id: str) -> None:
        self._supervisor.recorder.write(BatchStep(name=step.name, step="created", requests=step.requests, job=job_id))
        self._failed_submissions = 0
        self._supervisor.say(f"Submitted {step.requests:,} requests as batch job {job_id}.")

    async def _advance(self, step: BatchStep) -> None:
        if step.job is None:
            await self._find(step)
        elif (job := await self._api.look(step.job)).ended:
            await self._collect(step, job)

    async def _find(self, step: BatchStep) -> None:
        """Adopt the job that a crash or an error left unrecorded, or else be sure that there is none."""
        known = self._strangers | {other.job for other in self._ledger.batches.values()}
        undecided = False
        for job_id in [found async for found in self._api.candidates(step.name, step.requests, step.at)]:
            is_ours = False if job_id in known else self._api.names_its_jobs or await self._owns(step, job_id)
            if is_ours:
                self._created(step, job_id)
                return
            undecided |= is_ours is None
        now = self._clock.now()
        waited_s = max(now - self._lost_since.setdefault(step.name, now), time.time() - step.at - 3600)
        if not undecided and waited_s >= max(_LEAST_GRACE_S, min(2 * self._options.poll, 300)):
            self._abandon(step.name)

    async def _owns(self, step: BatchStep, job_id: str) -> bool | None:
        """None until the job has ended and shows its requests' ids."""
        job = await self._api.look(job_id)
        if not job.ended:
            return None
        async with aclosing(self._api.results(job)) as results:
            async for request_id, _ in results:
                if request_id.startswith(f"{step.name}-"):
                    return True
                break
        self._strangers.add(job_id)
        return False

    async def _collect(self, step: BatchStep, job: BatchJob) -> None:
        lines = self._lines(step.name)  # Those that an earlier download settled are no longer among them.
        items = {item.key: item for item in self._run.items.with_keys({attempt.item for attempt in lines.values()})}
        async for request_id, outcome in self._api.results(job):
            if attempt := lines.pop(request_id, None):
                self._settle(attempt, items, outcome)
        if job.failure and job.failure.cause == "queue_full" and step.requests > 1:
            alone = len(self._ledger.batches) == 1
            self._max_requests = step.requests // 2 if alone else self._max_requests
            self._one_at_a_time = True
            self._abandon(step.name)
            return
        if job.failure and job.failure.kind != TRANSIENT:
            self._abandon(step.name)
            raise BatchError(job.failure)
        for attempt in lines.values():
            self._settle(attempt, items, job.failure or _NO_LINE)
        self._supervisor.recorder.write(BatchStep(name=step.name, step="closed", job=job.id))

    def _settle(self, attempt: Attempt, items: dict[str, Item], outcome: Reply | Failure) -> None:
        """The row may have left the data since it was asked. Its reply is kept all the same."""
        assert attempt.line
        job = Job(items.get(attempt.item) or Item(key=attempt.item), attempt.repeat, attempt.rotation)
        for again in self._supervisor.settle(job, attempt.line.seen, outcome, sent_at=None):
            self._supervisor.progress.retries += 1
            self._to_ask_again.append(again.slot)

    def _abandon(self, name: str) -> None:
        """Give back the reservations of a job that the service doesn't have, or never ran."""
        for attempt in self._lines(name).values():
            self._supervisor.recorder.fail(attempt.slot, _NOT_SENT)
            self._to_ask_again.append(attempt.slot)
        if name in self._ledger.batches:
            self._supervisor.recorder.write(BatchStep(name=name, step="closed"))

    def _lines(self, name: str) -> dict[str, Attempt]:
        attempts = self._ledger.open.values()
        return {a.line.request_id: a for a in attempts if a.line and a.line.batch == name}

    async def _patiently(self, call: Callable[..., Awaitable[_T]], argument: object) -> _T:
        """For calls that buy nothing, and so can be repeated until the service is back."""
        began = self._clock.now()
        while True:
            try:
                with self._api.translated():
                    result = await call(argument)
            except BatchError as error:
                patience_s = _PATIENCE_S if self._ever_answered else _FIRST_PATIENCE_S
                if error.failure.kind != TRANSIENT or self._clock.now() - began > patience_s:
                    raise
                self._supervisor.progress.waiting = f"Waiting after {error.failure.message}"
                await self._clock.sleep(max(min(self._options.poll, 10), error.failure.retry_after_s or 0))
            else:
                self._ever_answered = True
                return result

    def _stop_for(self, failure: Failure) -> Notice:
        kind = "setup" if failure.kind == PERMANENT else failure.kind
        outage = Notice(code="outage", message=f"Batch jobs are not working ({failure.message}). Resume later.")
        return stop_for(replace(failure, kind=kind), self._supervisor.command.provider.key_variables) or outage
