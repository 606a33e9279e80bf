"""What a journal adds up to. A live run and a later reader apply the same records to the same code."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple, Self

import orjson

from asyncbench.config.prices import BATCH_SHARE, Rates
from asyncbench.store.answers import Answers, StoredAnswer
from asyncbench.store.journal import parsed
from asyncbench.store.records import Attempt, BatchLine, BatchStep, Failed, Record, Replied, Slot, Started, Stopped

_LEARNT_MARGIN = 1.1
DAY_S = 86_400


class Prices(NamedTuple):
    """Those that the user gives."""

    tokens: tuple[float, float] | None = None
    hour: float | None = None


@dataclass(slots=True)
class Day:
    spent_usd: float = 0
    held_usd: float = 0
    unpriced_replies: int = 0
    unpriced_held: int = 0


def unconfirmed_usd(days: Collection[Day], missing_usd: float) -> float | None:
    held_usd = sum(day.held_usd for day in days) + missing_usd
    return None if any(day.unpriced_held for day in days) else max(0.0, round(held_usd, 10))


class Ledger:
    def __init__(self, prices: Prices) -> None:
        self.prices = prices
        self._rates = Rates.per_million(prices.tokens) if prices.tokens else None
        self.answers = Answers()
        self.failures: dict[Slot, Failed] = {}
        self.open: dict[Slot, Attempt] = {}
        self.batches: dict[str, BatchStep] = {}
        self.models: Counter[str] = Counter()
        self.period: tuple[float, float] | None = None
        self.days: defaultdict[float, Day] = defaultdict(Day)
        """By the number of whole days from 1970, in UTC."""
        self.last_event: Started | Stopped | None = None
        self.damaged_lines: list[int] = []
        self.missing_lines = self.doubled_lines = self.stray_replies = self.next_number = 0
        self.had_budget = False
        self.largest_reservation_usd = self.dearest_reply_usd = self.overrun_usd = 0.0
        self.replies = self.replies_without_usage = self.output_tokens = 0
        # From replies that cost more than their worst case: by how many times, and the dearest at the live price.
        self._markup = self._dearest_overrun_usd = 0.0
        self._tier_share = 1.0

    @classmethod
    def restored(cls, prices: Prices, state: dict[str, Any], answers: Answers) -> Self:
        ledger = cls(prices)
        for record in filter(None, (parsed(line.encode()) for line in state["records"])):
            ledger.apply(record)
        vars(ledger).update({name: state["sums"][name] for name in ledger._sums()})
        ledger.answers, ledger.models, ledger.damaged_lines = answers, Counter(state["models"]), state["damaged_lines"]
        ledger.period = state["period"] and tuple(state["period"])
        ledger.days = defaultdict(Day, {number: Day(*day) for number, day in state["days"]})
        return ledger

    def state(self) -> dict[str, Any]:
        """All but the answers, as JSON values."""
        records = [*self.failures.values(), *self.open.values(), *self.batches.values(), self.last_event]
        return {
            "records": [orjson.dumps(record).decode() for record in records if record],
            "sums": self._sums(),
            "models": self.models,
            "period": self.period,
            "days": [(number, astuple(day)) for number, day in self.days.items()],
            "damaged_lines": self.damaged_lines,
        }

    def apply(self, record: Record) -> None:
        if record.number is not None:
            self.next_number = record.number + 1
        match record:
            case Attempt():
                self.open[slot := record.slot] = record  # One that it replaces was cut off, and stays held.
                self.failures.pop(slot, None)
                self._hold(record, 1)
            case Replied():
                self._reply(record)
            case Failed():
                self._close(record.slot, keep_held=record.maybe_billed)
                if record.gave_up_on:
                    self.failures[record.slot] = record
            case BatchStep(step="closed"):
                self.batches.pop(record.name, None)
            case BatchStep():
                self.batches[record.name] = record
            case Started():
                self.last_event, self.had_budget = record, self.had_budget or record.budget_usd is not None
            case Stopped():
                self.last_event, self.had_budget = record, self.had_budget or record.code == "budget"

    @property
    def cost_usd(self) -> float | None:
        unknown = self._lacks_a_price or 0 < self.replies == self.replies_without_usage
        return None if unknown else round(sum(day.spent_usd for day in self.days.values()), 10)

    @property
    def unconfirmed_usd(self) -> float | None:
        return unconfirmed_usd(self.days.values(), self.missing_usd)

    @property
    def committed_usd(self) -> float:
        """What the budget must cover."""
        return sum(day.spent_usd + day.held_usd for day in self.days.values()) + self.missing_usd

    @property
    def missing_usd(self) -> float:
        """Each line that is gone may have been the only trace of a request."""
        return self.missing_lines * max(self.largest_reservation_usd, self.dearest_reply_usd)

    @property
    def is_priced(self) -> bool:
        return not self._lacks_a_price and self.unconfirmed_usd is not None

    @property
    def has_batches_out(self) -> bool:
        return bool(self.batches or self.in_batches)

    @property
    def in_batches(self) -> dict[Slot, BatchLine]:
        """The open attempts that are lines of a batch job."""
        return {slot: attempt.line for slot, attempt in self.open.items() if attempt.line}

    def reservation_usd(self, worst_usd: float, *, batch: bool) -> float:
        """What to hold for a request: its worst case, or more once the service has been seen to bill more."""
        learnt_usd = max(self._markup * worst_usd, self._dearest_overrun_usd * (BATCH_SHARE if batch else 1))
        return max(worst_usd * (1 if batch else self._tier_share), _LEARNT_MARGIN * learnt_usd)

    def expect_lines(self, count: int) -> None:
        """Those of the first `count` that have not been applied are missing."""
        self.missing_lines += max(0, count - self.next_number)
        self.next_number = max(self.next_number, count)

    @property
    def _lacks_a_price(self) -> bool:
        """Whether some reply has its usage, and still no cost."""
        return sum(day.unpriced_replies for day in self.days.values()) > self.replies_without_usage

    def _sums(self) -> dict[str, float]:
        return {name: value for name, value in vars(self).items() if isinstance(value, int | float)}

    def _learn(self, attempt: Attempt, cost_usd: float) -> None:
        worst_usd = self._worst_usd(attempt)
        if worst_usd is not None and cost_usd > 1.001 * worst_usd:
            self.overrun_usd += max(0, cost_usd - worst_usd - attempt.extra_usd)
            self._markup = max(self._markup, cost_usd / worst_usd if worst_usd else 0)
            self._dearest_overrun_usd = max(self._dearest_overrun_usd, cost_usd / (BATCH_SHARE if attempt.line else 1))

    def _reply(self, record: Replied) -> None:
        slot, cost_usd = record.slot, self._cost_usd(record)
        self._tier_share = max(self._tier_share, record.tier_share)
        if (attempt := self.open.get(slot)) is None:
            self.stray_replies += record.number is None and self.largest_reservation_usd > 0
        elif cost_usd and self.prices.hour is None:
            self._learn(attempt, cost_usd)
        # With no usage to settle on, the worst case stands.
        unsettled = cost_usd is None and record.usage is None
        self._close(slot, keep_held=unsettled)
        self.failures.pop(slot, None)
        self.replies += 1
        self.period = self.period[0] if self.period else record.at, record.at
        self.replies_without_usage += unsettled
        day = self.days[record.at // DAY_S]
        day.unpriced_replies += cost_usd is None
        if cost_usd:
            day.spent_usd += cost_usd
            self.dearest_reply_usd = max(self.dearest_reply_usd, cost_usd)
        if record.usage:
            self.output_tokens += record.usage.output_tokens
        if record.model:
            self.models[record.model] += 1
        if not record.usable:
            return
        answer = StoredAnswer(
            item=record.item,
            text=record.text,
            reasoning="" if record.text.strip() else record.reasoning,
            value=record.value,
            finish=record.finish,
            repeat=record.repeat,
            variant=record.rotation,
            token_probs=record.token_probs,
            cost_usd=cost_usd,
            latency_s=record.latency_s,
            prompt_hash=record.seen.prompt_hash,
            image_hash=record.seen.image_hash,
            image_stamp=record.seen.image_stamp,
            shrunk=record.seen.shrunk,
            animated=record.seen.animated,
        )
        self.answers.append(answer)

    def _cost_usd(self, record: Replied) -> float | None:
        """A price that the user gives holds for all the replies, so that a wrong one can be corrected."""
        if self.prices.hour is not None:
            return record.busy_s * self.prices.hour / 3600
        if self._rates and record.usage and not record.cost_reported:
            return self._rates.cost_usd(record.usage) * (BATCH_SHARE if record.batch else record.tier_share)
        return record.cost_usd

    def _close(self, slot: Slot, *, keep_held: bool) -> None:
        if (attempt := self.open.pop(slot, None)) and not keep_held:
            self._hold(attempt, -1)

    def _hold(self, attempt: Attempt, sign: int) -> None:
        day = self.days[attempt.at // DAY_S]
        if (usd := self._worst_usd(attempt)) is None:
            day.unpriced_held += sign
            return
        usd += attempt.extra_usd
        day.held_usd += sign * usd
        self.largest_reservation_usd = max(self.largest_reservation_usd, usd)

    def _worst_usd(self, attempt: Attempt) -> float | None:
        if self.prices.hour is not None:
            return 0
        if self._rates:
            worst_usd = self._rates.at_most_usd(attempt.input_tokens, attempt.output_tokens)
            return worst_usd * (BATCH_SHARE if attempt.line else 1)
        return attempt.reserved_usd
