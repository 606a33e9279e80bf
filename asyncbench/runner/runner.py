"""What drives a run from a start to a stop. The caller holds its lock, and the stack that closes it."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, nullcontext, suppress
from functools import cached_property
from importlib.metadata import version

import numpy as np

from asyncbench.adapters import batch_api
from asyncbench.core.columns import Places
from asyncbench.core.errors import ImageError, SetupError, WriteError
from asyncbench.core.items import Notice
from asyncbench.core.ordering import spread_places
from asyncbench.runner.budget import Budget, check_price
from asyncbench.runner.command import Command
from asyncbench.runner.connection import make_adapter
from asyncbench.runner.context import INTERRUPTED, Context
from asyncbench.runner.identity import lookalike_notes
from asyncbench.runner.image_changes import check_images_are_there
from asyncbench.runner.live import LiveAsker
from asyncbench.runner.requests import RequestMaker
from asyncbench.runner.supervisor import Supervisor
from asyncbench.store.folder import StudyFolder
from asyncbench.store.journal import Journal
from asyncbench.store.manifest import StudyManifest
from asyncbench.store.reading import index_ledger
from asyncbench.store.records import Started, Stopped
from asyncbench.store.run import Backlog, Job, Run

_SYNC_INTERVAL_S = 0.5
_DAY_S = 24 * 3600
_SAID_BEFORE_ASKING = ("missing", "skipped", "files_skipped")


class Runner:
    """`connect` checks and `begin` writes, so that a study can check all its runs before it changes any."""

    def __init__(self, command: Command, run: Run, budget: Budget, context: Context, stack: AsyncExitStack) -> None:
        self.command = command
        self.run = run
        self._budget = budget
        self._context = context
        self._stack = stack
        self._maker: RequestMaker | None = None
        self._supervisor: Supervisor | None = None
        self._notes = [] if run.folder.exists() else list(lookalike_notes(command))

    @property
    def order(self) -> Places:
        """The places of the run's items, in the order in which they are asked."""
        items, options = self.run.items, self.command.options
        # A disk reads shards far faster in their own order. A sample lies scattered, and a study needs a fair one.
        is_in_shards = all(ref.is_in_archive for item in items[:1] for ref in item.images)
        if is_in_shards and not (options.limit or self.run.folder.study):
            return np.arange(len(items))
        return spread_places(items, options.seed)

    @property
    def stopped(self) -> Notice | None:
        return self._supervisor.halt.reason if self._supervisor else None

    @property
    def silent_s(self) -> float:
        """How long it has been asking with no reply. Silence is to be expected of a batch, or the flex tier."""
        if self._supervisor is None or self.command.options.batch or self.command.options.flex:
            return 0
        return self._context.clock.now() - self._supervisor.heard_at

    async def connect(self, *, to_ask: bool = True) -> None:
        """A run with nothing left to ask needs no key, no images and no SDK."""
        command, run = self.command, self.run
        if to_ask and (run.ledger.has_batches_out or self._backlog.requests):
            self._check_budget()
            self._adapter, addresses = make_adapter(command, self._context.clock, self._notes.append)
            self._stack.push_async_callback(self._adapter.close)
            if not (command.reads_data or run.ledger.has_batches_out):  # Collecting a batch needs no images.
                check_images_are_there(run, run.items.where(self._backlog.is_unfinished))
            facts = await self._adapter.open()
            self._check_revision(facts.get("revision"))
            run.update(facts=facts, addresses=addresses)
            self._maker = RequestMaker(run, command.abilities)
        elif self._server_chooses_the_model and (revision := await self._served_model()):
            self._check_revision(revision)

    def begin(self) -> None:
        run = self.run
        run.save()
        if self._maker is None:
            self._say_when_it_was_bought()
            return
        journal = run.folder.open_journal(run.manifest)
        study = run.folder.study
        self._stack.callback(self._close, journal, study, study.read_manifest() if study else None)
        supervisor = self._supervisor = Supervisor(self.command, run, journal, self._budget, self._context)
        self._live = LiveAsker(supervisor, self._adapter, self._maker)
        supervisor.recorder.write(Started(version=version("asyncbench"), budget_usd=self._budget.limit_usd))
        self._stack.callback(self._record_stop, supervisor)
        self._stack.callback(asyncio.create_task(_keep_synced(supervisor)).cancel)
        self._stack.enter_context(self._context.halt.calling(supervisor.halt.set))
        self._announce(supervisor)

    async def ask(self, places: Places) -> None:
        """Ask whatever the items at these places lack. If cancelled, it lets the replies in flight land first."""
        if self._supervisor is None or self._maker is None or self.stopped:
            return
        self._supervisor.heard_at = self._context.clock.now()
        work = asyncio.create_task(self._ask(self._supervisor, self._maker, places))
        try:
            await asyncio.shield(work)
        except asyncio.CancelledError:
            self._supervisor.halt.set(INTERRUPTED)
            await work
            raise

    def guesses_usd(self, places: Places) -> Iterator[float]:
        """What each of these items will take from the budget, erring high."""
        return (sum(map(self._guess_usd, jobs)) for jobs in self._jobs_by_item(places))

    @cached_property
    def _backlog(self) -> Backlog:
        return self.run.backlog(retry_failed=self.command.options.retry_failed)

    def _jobs(self, places: Places) -> Iterator[Job]:
        return (job for jobs in self._jobs_by_item(places[self._backlog.is_unfinished[places]]) for job in jobs)

    def _jobs_by_item(self, places: Places) -> Iterator[list[Job]]:
        """Less those that were given up on since the start, which a study's next round must not ask again."""
        given_up = self._supervisor.given_up if self._supervisor else ()
        items = self.run.items.take(places)
        for _, _, jobs in self.run.jobs_by_item(items, retry_failed=self.command.options.retry_failed):
            yield [job for job in jobs if job.slot not in given_up] if given_up else jobs

    def _check_budget(self) -> None:
        if self._budget.limit_usd is not None:
            check_price(self.command, self.run)
        elif self.run.ledger.had_budget:
            raise SetupError(f"{self.run.folder.path} had a budget, which is no longer on record. Give --budget again.")

    def _guess_usd(self, job: Job) -> float:
        ledger, batch = self.run.ledger, self.command.options.batch
        if ledger.replies and ledger.cost_usd is not None and not ledger.replies_without_usage and not batch:
            return 1.5 * ledger.cost_usd / ledger.replies
        assert self._maker
        try:
            tokens = self._maker.estimate(job).tokens
        except ImageError:
            return 0
        worst_usd = self.command.at_most_usd(tokens.at_most, batch=batch) or self.command.overrun_usd
        return ledger.reservation_usd(worst_usd, batch=batch)

    @property
    def _server_chooses_the_model(self) -> bool:
        return self.command.provider.names_its_model or self.command.spec.model == "default"

    async def _served_model(self) -> str | None:
        """None where the server can't be asked, which is no fault in a finished run."""
        with suppress(SetupError):
            adapter, _ = make_adapter(self.command, self._context.clock, self._notes.append)
            self._stack.push_async_callback(adapter.close)
            return (await adapter.open()).get("revision")
        return None

    def _check_revision(self, now: str | None) -> None:
        run, revision = self.run, self.run.manifest.facts.get("revision")
        before = {revision} if revision else set()
        if now and not before and self._server_chooses_the_model:
            # Some servers only echo the name that they were asked for, which says nothing.
            before = run.ledger.models.keys() - {self.command.spec.model}
        if not before or now in before or not run.ledger.replies:
            return
        was = " and ".join(sorted(before))
        if now is None and self._server_chooses_the_model:
            change = f"its replies are from {was}, and the server doesn't say which model it has. Is it running? Load"
        else:
            change = f"the model's revision was {was}, now {now}. Restore"
        raise SetupError(f"Cannot resume {run.folder.path}: {change} it, or start a new run with --out.")

    def _close(self, journal: Journal, study: StudyFolder | None, study_manifest: StudyManifest | None) -> None:
        """What took the journal away may have taken the whole folder, and a journal alone can't be resumed."""
        was_displaced = journal.is_displaced()
        journal.close()
        self.run.update(journal_lines=self.run.ledger.next_number)
        self.run.items_are_saved = not was_displaced
        with nullcontext() if was_displaced else suppress(WriteError):
            self.run.save()
        if not (was_displaced or journal.error):
            index_ledger(journal.path, self.run.ledger, journal.size_bytes)
        if was_displaced and study and study_manifest:
            study.write_manifest(study_manifest)

    async def _ask(self, supervisor: Supervisor, maker: RequestMaker, places: Places) -> None:
        batch = self.command.options.batch
        if batch or self.run.ledger.has_batches_out:
            from asyncbench.adapters.http import HttpAdapter
            from asyncbench.runner.batch import BatchAsker

            if not isinstance(self._adapter, HttpAdapter):
                raise SetupError("This run has batch jobs out. Collect them with a single --base-url.")
            await BatchAsker(supervisor, batch_api(self._adapter), maker).ask(self._jobs(places) if batch else [])
        if not batch:
            await self._live.ask(self._jobs(places))
        supervisor.health.finish()

    def _announce(self, supervisor: Supervisor) -> None:
        run, progress, backlog = self.run, supervisor.progress, self._backlog
        progress.total, progress.done = backlog.all_requests, backlog.all_requests - backlog.requests
        progress.cost_usd = run.ledger.cost_usd if run.ledger.replies else None
        for note in self._notes:
            supervisor.say(note)
        if backlog.stale_items:
            what = "The function, or the prompt" if self.command.function else "The prompt"
            supervisor.say(
                f"{what} or the image of {backlog.stale_items:,} answered items has changed, or a shot or extra_body "
                "has, so they will be asked again."
            )
        for notice in run.manifest.benchmark.notices:
            if notice.code.startswith(_SAID_BEFORE_ASKING):
                supervisor.say(f"Warning ({notice.code}): {notice.message}")
        where = f" at {', '.join(run.manifest.addresses)}" if run.manifest.addresses else ""
        left = f"{backlog.requests:,} requests to go"
        supervisor.say(f"Asking {self.command.spec.model}{where}: {left}. The run is in {run.folder.path}")
        self._context.display.follow(progress)

    def _say_when_it_was_bought(self) -> None:
        if period := self.run.ledger.period:
            days = " to ".join(dict.fromkeys(time.strftime("%Y-%m-%d", time.gmtime(at)) for at in period))
            message = f"Nothing was asked. The replies and the cost of {self.run.manifest.name} are from {days}."
            self._context.display.say(message)
            if time.time() - period[1] > _DAY_S:
                self.run.notices.append(Notice(code="bought_earlier", message=message))

    def _record_stop(self, supervisor: Supervisor) -> None:
        reason, limits = self.stopped, self._live.admission.pacer.limits
        supervisor.recorder.write(
            Stopped(
                code=reason.code if reason else None,
                message=reason.message if reason else "",
                limits=limits,
                finishing_budget_usd=self._budget.finishing_usd(),
                over_budget_usd=round(max(0, min(-self._budget.room_usd, supervisor.ledger.overrun_usd)), 10),
            )
        )
        self.run.folder.log(reason.message if reason else "Stopped with nothing more to send.")


async def _keep_synced(supervisor: Supervisor) -> None:
    while True:
        await asyncio.sleep(_SYNC_INTERVAL_S)
        await supervisor.recorder.sync()
