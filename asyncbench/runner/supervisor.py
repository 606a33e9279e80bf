"""What follows from each attempt, live or in a batch: it is recorded, and then retried, given up, or stops the run."""

from asyncbench.core.item_columns import Items
from asyncbench.core.items import Item, Notice
from asyncbench.core.messages import TRANSIENT, Failure, Reply
from asyncbench.core.progress import Progress
from asyncbench.runner.budget import Budget
from asyncbench.runner.command import Command
from asyncbench.runner.context import SETUP, Context, Halt, stop_for
from asyncbench.runner.health import HealthMonitor
from asyncbench.runner.recorder import Recorder
from asyncbench.runner.trial import TRIAL_REPLIES, UNREADABLE, Trial
from asyncbench.scoring.outcomes import score_items
from asyncbench.scoring.reply_checks import reply_warnings
from asyncbench.store.journal import Journal
from asyncbench.store.records import RequestHashes, Slot, Stopped
from asyncbench.store.run import Job, Run
from asyncbench.tasks.prompt_builder import PromptBuilder

_EARLY_ITEMS = 36


class Supervisor:
    def __init__(self, command: Command, run: Run, journal: Journal, budget: Budget, context: Context) -> None:
        self.command, self.run, self.ledger, self.budget = command, run, run.ledger, budget
        self.clock, self.rng, self._display = context.clock, context.rng, context.display
        self.halt = Halt()
        self.recorder = Recorder(command, run, journal, self.halt)
        self.progress = Progress(name=command.label or run.manifest.name, budget_usd=budget.limit_usd)
        self.health = HealthMonitor(
            retries=command.options.retries,
            at_fault={item for item, _, _ in self.ledger.failures},
            has_replies=self.ledger.replies > 0,
            give_up=self.give_up,
            say=self.say,
            stop=self.halt.set,
            in_study=run.folder.study is not None,
        )
        budget.asking[self.ledger] = self.progress
        self.given_up: set[Slot] = set()
        self.heard_at = self.clock.now()
        self._last_answered: Job | None = None
        self._first_items: dict[str, Item] = {}
        self.trial = self._trial_so_far()
        self.doubt: Notice | None = None
        """A reason to buy no more. A batch run first collects the jobs that are out."""

    def say(self, message: str) -> None:
        self.run.folder.log(message)
        self._display.say(message)

    def settle(self, job: Job, seen: RequestHashes, outcome: Reply | Failure, *, sent_at: float | None) -> list[Job]:
        """Record an attempt's outcome, and return the jobs to ask again. A batch's line has no `sent_at`."""
        now = self.clock.now()
        if isinstance(outcome, Failure):
            return self.failed(job, outcome, sent_at=sent_at) if self._record_failure(job, outcome) else []
        self.heard_at, self._last_answered = now, job
        record = self.recorder.settle(job, seen, outcome, sent_at=sent_at, now=now)
        if not record.usable:
            message = "The server answered without token probabilities. Use --rating text, or a server that gives them."
            self.halt.set(Notice(code=SETUP, message=message))
        self.health.replied(job, outcome, sent_at=now if sent_at is None else sent_at, now=now)
        self.progress.done += record.usable
        self.progress.cost_usd = self.ledger.cost_usd
        if record.usable:
            self._check_reply(job, record.model, is_live=sent_at is not None)
        self._warn_early(job.item)
        return []

    def failed(self, job: Job, failure: Failure, *, sent_at: float | None) -> list[Job]:
        if failure.kind == TRANSIENT:
            self.progress.retry_cause = failure.message
        return self.health.failed(job, failure, sent_at=sent_at, now=self.clock.now())

    def control(self) -> Job | None:
        """A job that has been answered, if the health monitor wants one sent again now."""
        if not ((outage := self.health.outage) and outage.wants_control):
            return None
        outage.wants_control, run = False, self.run
        if self._last_answered is None:
            for item, replies in run.answers.about(run.answers.asked(run.items)[:1]):
                self._last_answered = Job(item, replies[0].repeat, replies[0].variant)
        return self._last_answered

    def settle_control(self, job: Job, seen: RequestHashes, outcome: Reply | Failure, *, sent_at: float) -> None:
        """It is paid for like any request, but its item keeps the answer that it had."""
        if isinstance(outcome, Reply):
            self.recorder.settle(job, seen, outcome, sent_at=sent_at, now=self.clock.now(), is_control=True)
        else:
            self._record_failure(job, outcome)
        self.health.control_ended(outcome, self.clock.now())

    def give_up(self, job: Job, failure: Failure) -> None:
        self.recorder.give_up(job, failure)
        self.run.folder.log(f"No reply for {job.item.key!r}: {failure.message}")
        self.given_up.add(job.slot)
        self.progress.failed += 1

    def _record_failure(self, job: Job, failure: Failure) -> bool:
        """Whether it is one that a run can go on after."""
        self.recorder.fail(job.slot, failure)
        if stop := stop_for(failure, self.command.provider.key_variables):
            self.halt.set(stop)
        return stop is None

    def _trial_so_far(self) -> Trial:
        command, run, event = self.command, self.run, self.ledger.last_event
        is_paid = command.provider.is_served or command.options.gpu_price
        has_failed = isinstance(event, Stopped) and event.code == UNREADABLE
        waived = not is_paid or (command.is_resumption if has_failed else self.ledger.replies > 2 * TRIAL_REPLIES)
        builder = PromptBuilder(run.manifest.benchmark, run.manifest.asking, parser=command.options.parser)
        trial = Trial(builder, str(run.folder.path), waived=waived)
        for job, answer in () if waived or not self.ledger.replies else run.answered_jobs(run.items):
            trial.hear(job.item, answer)
        return trial

    def _check_reply(self, job: Job, model: str | None, *, is_live: bool) -> None:
        doubt = None if self.trial.is_over else self.trial.hear(job.item, self.ledger.answers[-1])
        if model and len(models := self.ledger.models) > 1 and models[model] == 1:
            doubt = Notice(
                code="model_changed",
                message=f"The service now answers as {model}, where it was {next(iter(models))}. Name a dated snapshot "
                "in --model, or resume to mix the two in one score.",
            )
        if doubt and self.progress.done + self.progress.failed < self.progress.total:
            self.doubt = self.doubt or doubt
            if is_live:
                self.halt.set(doubt)

    def _warn_early(self, item: Item) -> None:
        if len(self._first_items) < _EARLY_ITEMS:
            self._first_items[item.key] = item
            if len(self._first_items) == _EARLY_ITEMS:
                run_data = self.run.run_data(Items(self._first_items.values()))
                for warning in reply_warnings(run_data, score_items(run_data)):
                    self.say(f"Early warning ({warning.code}) for {self.progress.name}: {warning.message}")
