"""A run that is open for asking. The caller holds its lock, and the stack that closes it."""

import asyncio
from contextlib import AsyncExitStack, nullcontext, suppress
from importlib.metadata import version

from asyncbench.adapters import batch_api
from asyncbench.core.errors import ImageError, SetupError, WriteError
from asyncbench.core.items import Item, Notice
from asyncbench.runner.budget import Budget
from asyncbench.runner.connection import make_adapter
from asyncbench.runner.context import INTERRUPTED, Context
from asyncbench.runner.live import LiveAsker
from asyncbench.runner.requests import RequestMaker
from asyncbench.runner.setup import Setup
from asyncbench.runner.sitting import Sitting
from asyncbench.store.folder import StudyFolder
from asyncbench.store.journal import Journal
from asyncbench.store.manifest import StudyManifest
from asyncbench.store.records import Started, Stopped
from asyncbench.store.stored import Job

_SYNC_INTERVAL_S = 0.5


class Session:
    """`connect` checks and `begin` writes, so that a study can check all its runs before it changes any."""

    def __init__(self, setup: Setup, budget: Budget, context: Context, stack: AsyncExitStack) -> None:
        self.setup = setup
        self.run = setup.run
        self._budget = budget
        self._context = context
        self._stack = stack
        self._maker: RequestMaker | None = None
        self._sitting: Sitting | None = None

    @property
    def stopped(self) -> Notice | None:
        return self._sitting.halt.reason if self._sitting else None

    @property
    def silent_s(self) -> float:
        """How long it has been asking with no reply. Silence is to be expected of a batch, or the flex tier."""
        if self._sitting is None or self.setup.options.batch or self.setup.options.flex:
            return 0
        return self._context.clock.now() - self._sitting.heard_at

    def jobs(self, items: list[Item]) -> list[Job]:
        """Less those that were given up on in this sitting, which a study's next round must not ask again."""
        unfinished = (item for item in items if item.key in self.setup.unfinished)
        jobs = self.run.jobs(unfinished, retry_failed=self.setup.options.retry_failed)
        given_up = self._sitting.given_up if self._sitting else ()
        return [job for job in jobs if job.slot not in given_up] if given_up else list(jobs)

    async def connect(self, *, to_ask: bool = True) -> None:
        """A run with nothing left to ask needs no key, no images and no SDK."""
        setup, run = self.setup, self.run
        if to_ask and (run.ledger.has_batches_out or setup.unfinished):
            if self._budget.limit_usd is not None:
                setup.check_price()
            self._adapter, addresses = make_adapter(setup, self._context.clock)
            self._stack.push_async_callback(self._adapter.close)
            setup.check_images()
            facts = await self._adapter.open()
            self._check_revision(facts.get("revision"))
            run.manifest = run.manifest.model_copy(update={"facts": facts, "addresses": addresses})
            self._maker = RequestMaker(run, setup.abilities)
        elif self._server_chooses_the_model and (revision := await self._served_model()):
            self._check_revision(revision)

    def begin(self) -> None:
        run = self.run
        self._write_files(items=self.setup.items_changed)
        if self._maker is None:
            return
        journal = run.folder.open_journal(run.manifest)
        study = run.folder.study
        self._stack.callback(self._close, journal, study, study.read_manifest() if study else None)
        sitting = self._sitting = Sitting(self.setup, journal, self._budget, self._context)
        self._live = LiveAsker(sitting, self._adapter, self._maker)
        sitting.recorder.write(Started(version=version("asyncbench")))
        self._stack.callback(self._record_stop, sitting)
        self._stack.callback(asyncio.create_task(_keep_synced(sitting)).cancel)
        self._stack.enter_context(self._context.halt.calling(sitting.halt.set))
        self._announce(sitting)

    async def ask(self, items: list[Item]) -> None:
        """Ask whatever these items lack. If cancelled, it lets the replies in flight land first."""
        if self._sitting is None or self._maker is None or self.stopped:
            return
        self._sitting.heard_at = self._context.clock.now()
        work = asyncio.create_task(self._ask(self._sitting, self._maker, items))
        try:
            await asyncio.shield(work)
        except asyncio.CancelledError:
            self._sitting.halt.set(INTERRUPTED)
            await work
            raise

    def guess_usd(self, job: Job) -> float:
        """What a request will take from the budget, erring high."""
        ledger, batch = self.run.ledger, self.setup.options.batch
        if ledger.replies and ledger.cost_usd is not None and not ledger.replies_without_usage and not batch:
            return 1.5 * ledger.cost_usd / ledger.replies
        assert self._maker
        try:
            tokens = self._maker.estimate(job).tokens
        except ImageError:
            return 0
        worst_usd = self.setup.at_most_usd(tokens.at_most, batch=batch) or self.setup.overrun_usd
        return ledger.reservation_usd(worst_usd, batch=batch)

    @property
    def _server_chooses_the_model(self) -> bool:
        return self.setup.provider.names_its_model or self.setup.spec.model == "default"

    async def _served_model(self) -> str | None:
        """None where the server can't be asked, which is no fault in a finished run."""
        with suppress(SetupError):
            adapter, _ = make_adapter(self.setup, self._context.clock)
            self._stack.push_async_callback(adapter.close)
            return (await adapter.open()).get("revision")
        return None

    def _check_revision(self, now: str | None) -> None:
        run, revision = self.run, self.run.manifest.facts.get("revision")
        before = {revision} if revision else set()
        if now and not before and self._server_chooses_the_model:
            # Some servers only echo the name that they were asked for, which says nothing.
            before = run.ledger.models.keys() - {self.setup.spec.model}
        if not before or now in before or not run.ledger.replies:
            return
        was = " and ".join(sorted(before))
        if now is None and self._server_chooses_the_model:
            change = f"its replies are from {was}, and the server doesn't say which model it has. Is it running? Load"
        else:
            change = f"the model's revision was {was}, now {now}. Restore"
        raise SetupError(f"Cannot resume {run.folder.path}: {change} it, or start a new run with --out.")

    def _write_files(self, *, items: bool) -> None:
        self.run.folder.write_manifest(self.run.manifest)
        if items:
            self.run.folder.write_items(self.run.items)

    def _close(self, journal: Journal, study: StudyFolder | None, study_manifest: StudyManifest | None) -> None:
        """What took the journal away may have taken the whole folder, and a journal alone can't be resumed."""
        was_displaced = journal.is_displaced()
        journal.close()
        self.run.manifest = self.run.manifest.model_copy(update={"journal_lines": self.run.ledger.next_number})
        with nullcontext() if was_displaced else suppress(WriteError):
            self._write_files(items=was_displaced)
        if was_displaced and study and study_manifest:
            study.write_manifest(study_manifest)

    async def _ask(self, sitting: Sitting, maker: RequestMaker, items: list[Item]) -> None:
        batch = self.setup.options.batch
        if batch or self.run.ledger.has_batches_out:
            from asyncbench.adapters.http import HttpAdapter
            from asyncbench.runner.batch import BatchAsker

            if not isinstance(self._adapter, HttpAdapter):
                raise SetupError("This run has batch jobs out. Collect them with a single --base-url.")
            await BatchAsker(sitting, batch_api(self._adapter), maker).ask(self.jobs(items) if batch else [])
        if not batch:
            await self._live.ask(self.jobs(items))
        sitting.health.finish()

    def _announce(self, sitting: Sitting) -> None:
        run, progress = self.run, sitting.progress
        unfinished = self.setup.unfinished.values()
        left = sum(1 for _ in run.jobs(unfinished, retry_failed=self.setup.options.retry_failed))
        progress.total = run.request_count()
        progress.done = progress.total - left
        progress.cost_usd = run.ledger.cost_usd if run.ledger.replies else None
        for note in self.setup.announcements():
            sitting.say(note)
        where = f" at {', '.join(run.manifest.addresses)}" if run.manifest.addresses else ""
        sitting.say(f"Asking {self.setup.spec.model}{where}: {left:,} requests to go. The run is in {run.folder.path}")
        self._context.display.follow(progress)

    def _record_stop(self, sitting: Sitting) -> None:
        reason, limits = self.stopped, self._live.admission.pacer.limits
        sitting.recorder.write(
            Stopped(
                code=reason.code if reason else None,
                message=reason.message if reason else "",
                limits=limits,
                finishing_budget_usd=self._budget.finishing_usd(),
                over_budget_usd=round(max(0, min(-self._budget.room_usd, sitting.ledger.overrun_usd)), 10),
            )
        )
        self.run.folder.log(reason.message if reason else "Stopped with nothing more to send.")


async def _keep_synced(sitting: Sitting) -> None:
    while True:
        await asyncio.sleep(_SYNC_INTERVAL_S)
        await sitting.recorder.sync()
