"""The one way into the journal, for live and batch work alike: reserve, settle, or give up."""

import math
from dataclasses import replace

from asyncbench.config.prices import Rates, list_rates
from asyncbench.core.items import Notice
from asyncbench.core.messages import TRANSIENT, Failure, Reply
from asyncbench.core.progress import Progress
from asyncbench.runner.budget import Budget
from asyncbench.runner.context import SETUP, Context, Halt, stop_for
from asyncbench.runner.health import HealthMonitor
from asyncbench.runner.requests import Prepared
from asyncbench.runner.setup import Setup
from asyncbench.store.journal import Journal
from asyncbench.store.records import Attempt, BatchLine, Failed, Record, Replied, Seen, Slot
from asyncbench.store.stored import Job

_LEARNT_MARGIN = 1.1


class Recorder:
    def __init__(self, setup: Setup, journal: Journal, budget: Budget, context: Context) -> None:
        self.setup = setup
        self.ledger = setup.run.ledger
        self.journal = journal
        self.budget = budget
        self.context = context
        self.halt = Halt()
        self.progress = Progress(name=setup.run.manifest.name, budget_usd=budget.limit_usd)
        self.health = HealthMonitor(setup.run, self.say, self.halt)
        self.given_up: set[Slot] = set()
        self._last_reply_at = -math.inf
        # How far the service has been seen to count above our estimate.
        self._token_ratio = 1.0

    def say(self, message: str) -> None:
        self.setup.run.folder.log(message)
        self.context.display.say(message)

    def write(self, record: Record) -> None:
        self.journal.append(record)
        self.ledger.apply(record)
        self.check_disk()

    def check_disk(self) -> None:
        if error := self.journal.error:
            message = f"The journal can't be written ({error.strerror}). Free some space, then resume."
            self.halt.set(Notice(code="disk_full", message=message))

    def quote(self, job: Job, prepared: Prepared, line: BatchLine | None = None) -> Attempt:
        """The attempt's record, with its worst case. Writing it makes the reservation."""
        tokens = prepared.tokens
        input_tokens = max(tokens.at_most, math.ceil(tokens.expected * self._token_ratio * _LEARNT_MARGIN))
        # Live attempts settle at once, so a wider margin costs them nothing. A batch's would add waves.
        if line is None or self.ledger.has_passed_a_reservation:
            input_tokens = max(input_tokens, self.ledger.most_input_tokens)
        return Attempt(
            item=job.item.key,
            repeat=job.repeat,
            rotation=job.variant,
            input_tokens=input_tokens,
            output_tokens=self.setup.spec.max_tokens,
            reserved_usd=self.setup.at_most_usd(input_tokens, batch=line is not None),
            line=line,
        )

    def learn_tokens(self, prepared: Prepared, reply: Reply) -> None:
        if reply.usage and reply.usage.input_tokens > prepared.tokens.at_most:
            self._token_ratio = max(self._token_ratio, reply.usage.input_tokens / prepared.tokens.expected)

    def settle(self, job: Job, seen: Seen, reply: Reply, *, latency_s: float | None) -> None:
        """A reply with no latency is a batch's."""
        now, batch = self.context.clock.now(), latency_s is None
        wants_probs = self.setup.run.wants_probabilities(job) and reply.finish != "refusal"
        record = Replied(
            item=job.item.key,
            repeat=job.repeat,
            rotation=job.variant,
            text=reply.text,
            finish=reply.finish,
            model=reply.model,
            seen=seen,
            usage=reply.usage,
            cost_usd=self._cost_usd(reply, batch=batch),
            cost_reported=reply.reported_cost_usd is not None,
            token_probs=reply.token_probs,
            usable=not (wants_probs and reply.token_probs is None and reply.text.strip()),
            batch=batch,
            latency_s=None if latency_s is None else round(latency_s, 4),
            busy_s=round(min(now - self._last_reply_at, latency_s or 0), 6),
        )
        self._last_reply_at = now
        self.write(record)
        self.progress.done += record.usable
        self.progress.cost_usd = self.ledger.cost_usd
        if not record.usable:
            message = "The server answered without token probabilities. Use --rating text, or a server that gives them."
            self.halt.set(Notice(code=SETUP, message=message))
        self.health.replied(job, record)

    def fail(self, slot: Slot, failure: Failure, *, gave_up_on: str | None = None) -> None:
        """Close an attempt. Its reservation is given back, unless it may have been billed."""
        item, repeat, rotation = slot
        self.write(
            Failed(
                item=item,
                repeat=repeat,
                rotation=rotation,
                kind=failure.kind,
                cause=failure.cause,
                message=failure.message,
                maybe_billed=failure.maybe_billed,
                gave_up_on=gave_up_on,
            )
        )
        if failure.kind in ("quota", "setup"):
            self.halt.set(stop_for(failure, self.setup.provider.key_variables))

    def give_up(self, job: Job, failure: Failure) -> None:
        # An attempt that a kill left open stays held, whatever became of the item since.
        failure = replace(failure, maybe_billed=job.slot in self.ledger.open)
        self.fail(job.slot, failure, gave_up_on=self.setup.run.fingerprint(job))
        self.setup.run.folder.log(f"No reply for {job.item.key!r}: {failure.message}")
        self.given_up.add(job.slot)
        self.progress.failed += 1

    def rejected(self, job: Job, failure: Failure) -> None:
        """The service will never take this request, unless it turns out to reject all of them alike."""
        self.give_up(job, failure)
        self.blame_the_run(self.health.rejected(job, failure))

    def blame_the_run(self, streak: list[tuple[Job, Failure]]) -> None:
        for job, failure in streak:
            self.fail(job.slot, replace(failure, kind=TRANSIENT), gave_up_on=self.setup.run.fingerprint(job))

    def _cost_usd(self, reply: Reply, *, batch: bool) -> float | None:
        if reply.reported_cost_usd is not None or reply.usage is None:
            return reply.reported_cost_usd
        tokens = reply.usage.input_tokens
        # A deployment's name says nothing of its price, but the model that answers does.
        rates: Rates | None = self.setup.rates(tokens)
        if rates is None and reply.model:
            rates = list_rates(self.setup.provider.prices, reply.model, tokens)
        if rates is None:
            return None if tokens else 0.0
        return rates.cost_usd(reply.usage, batch=batch)
