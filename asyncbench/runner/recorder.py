"""The one way into the journal, for live and batch work alike: reserve, settle, or give up."""

import asyncio
import math
from dataclasses import replace

from asyncbench.config.prices import list_rates, tier_share
from asyncbench.core.items import Notice
from asyncbench.core.messages import TRANSIENT, Failure, Reply, Tier
from asyncbench.runner.command import Command
from asyncbench.runner.context import SETUP, Halt
from asyncbench.runner.requests import Prepared
from asyncbench.store.journal import Journal
from asyncbench.store.records import Attempt, BatchLine, Failed, Record, Replied, RequestHashes, Slot
from asyncbench.store.run import Job, Run

_DISPLACED = Notice(
    code="journal_replaced",
    message="The run's journal was deleted or replaced while it ran. The run is written back with the replies that it "
    "bought. Keep sync tools away from its folder, then resume.",
)
_NOT_FLEX = Notice(
    code=SETUP,
    message="The service answered at its full price, though --flex was asked for. Check that this model and "
    "deployment have a flex tier, or run the command again without --flex.",
)


class Recorder:
    """It halts the run when the journal can't take a record, or the service passes over --flex."""

    def __init__(self, command: Command, run: Run, journal: Journal, halt: Halt) -> None:
        self._command = command
        self._run, self._ledger = run, run.ledger
        self._journal = journal
        self._halt = halt
        self._last_reply_at = -math.inf
        self._least_share = max(1, tier_share(command.live_tier, command.spec.model))

    def write(self, record: Record) -> None:
        record.number = self._ledger.next_number
        self._journal.append(record)
        self._ledger.apply(record)
        self._check_journal()

    async def sync(self) -> None:
        if self._journal.is_displaced():
            self._halt.set(_DISPLACED)
        await asyncio.to_thread(self._journal.sync)
        self._check_journal()

    def needed_usd(self, prepared: Prepared, *, batch: bool = False) -> float:
        """The room that the budget must have for this request."""
        worst_usd = self._command.at_most_usd(prepared.tokens.at_most, batch=batch) or 0
        return self._reservation_usd(worst_usd, batch=batch) + self._command.overrun_usd

    def reserve(self, job: Job, prepared: Prepared, line: BatchLine | None = None, *, room_usd: float) -> bool:
        """Whether the request may be sent: the run has not stopped, the reservation fits, and the journal has it."""
        batch = line is not None
        worst_usd = self._command.at_most_usd(prepared.tokens.at_most, batch=batch)
        reservation_usd = self._reservation_usd(worst_usd or 0, batch=batch)
        if self._halt.reason or reservation_usd > room_usd:
            return False
        self.write(
            Attempt(
                item=job.item.key,
                repeat=job.repeat,
                rotation=job.variant,
                input_tokens=prepared.tokens.at_most,
                output_tokens=self._command.spec.max_tokens,
                reserved_usd=worst_usd,
                extra_usd=0 if worst_usd is None else reservation_usd - worst_usd,
                line=line,
            )
        )
        if self._journal.error:
            self.fail(job.slot, Failure(kind=TRANSIENT, cause="not_sent", message="the journal can't be written"))
        return not self._journal.error

    def settle(
        self,
        job: Job,
        seen: RequestHashes,
        reply: Reply,
        *,
        sent_at: float | None,
        now: float,
        is_control: bool = False,
    ) -> Replied:
        """A reply with no `sent_at` is a batch's."""
        batch = sent_at is None
        tier: Tier = "batch" if batch else reply.tier or "standard"
        if tier == "flex" and "flex" not in self._command.provider.tiers:  # Groq's, for one, is no cheaper.
            tier = "standard"
        share = tier_share(tier, reply.model or self._command.spec.model)
        lacks_probs = reply.token_probs is None and reply.finish != "refusal" and reply.text.strip()
        record = Replied(
            item=job.item.key,
            repeat=job.repeat,
            rotation=job.variant,
            text=reply.text,
            reasoning=reply.reasoning,
            value=reply.value if self._run.builder.task(job.item).answers_are_numbers else None,
            finish=reply.finish,
            model=reply.model,
            seen=seen,
            usage=reply.usage,
            cost_usd=self._cost_usd(reply, tier, share),
            cost_reported=bool(reply.reported_cost_usd),
            token_probs=reply.token_probs,
            usable=not is_control and not (lacks_probs and self._run.wants_probabilities(job)),
            batch=batch,
            tier_share=1 if batch else share,
            latency_s=None if sent_at is None else round(now - sent_at, 4),
            busy_s=0 if sent_at is None else round(now - max(self._last_reply_at, sent_at), 6),
        )
        self._last_reply_at = now
        self.write(record)
        if self._command.options.flex and reply.tier and share >= 1:
            self._halt.set(_NOT_FLEX)
        return record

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

    def give_up(self, job: Job, failure: Failure) -> None:
        # An attempt that a kill left open stays held, whatever became of the item since.
        failure = replace(failure, maybe_billed=job.slot in self._ledger.open)
        self.fail(job.slot, failure, gave_up_on=self._run.fingerprint(job))

    def _check_journal(self) -> None:
        if error := self._journal.error:
            message = f"The journal can't be written ({error.strerror}). Free some space, then resume."
            self._halt.set(Notice(code="disk_full", message=message))

    def _reservation_usd(self, worst_usd: float, *, batch: bool) -> float:
        return max(self._ledger.reservation_usd(worst_usd, batch=batch), worst_usd * self._least_share)

    def _cost_usd(self, reply: Reply, tier: Tier, share: float) -> float | None:
        # Gateways report 0 for a model whose price they lack, so a price that we know comes before a 0.
        if reply.reported_cost_usd or reply.usage is None:
            return reply.reported_cost_usd
        tokens = reply.usage.input_tokens
        # A gateway or a deployment may answer with another model than was named, and bills for that one.
        prices = None if self._command.options.price else self._command.provider.prices
        rates = (reply.model and list_rates(prices, reply.model, tokens, tier)) or self._command.rates(tokens, tier)
        if rates is None:
            return reply.reported_cost_usd if tokens else 0.0
        return share * rates.cost_usd(reply.usage)
