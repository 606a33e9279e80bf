"""Is the item at fault, or the service? It only decides: the time is passed in, and the askers do the waiting.

A failure proves nothing alone, so its job is a suspect until the evidence comes. A reply to a request that was sent
later shows that the service works, and so blames the item. A streak of failures blames the service,
until a probe or a control succeeds. A control is a request that is known to work, sent once more.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import NamedTuple

from asyncbench.core.items import Notice
from asyncbench.core.messages import PERMANENT, TRANSIENT, Failure, Reply
from asyncbench.runner.context import SETUP
from asyncbench.store.records import Slot
from asyncbench.store.run import Job

_FAILURES_IN_A_ROW = 5
_REJECTIONS_IN_A_ROW = 25
_EMPTY_REPLIES_IN_A_ROW = 50
# These are no fault of the item, so each has an allowance apart from --retries. A flex tier may be full for hours.
_ALLOWANCES = {"rate_limit": 20, "no_capacity": 1000, "unreachable": math.inf}
_BUSY = ("overloaded", "rate_limit", "no_capacity")
_LONGEST_BACKOFF_S = 30
_LONGEST_PROBE_WAIT_S = 10
_LONGEST_BILLED_PROBE_WAIT_S = 300
_MOST_BILLED_PROBES = 20
_MOST_HANGS_IN_A_STUDY = 3
_REMEDIES = {
    "timeout": "Resume with a longer --timeout.",
    "image_missing": "Resume when the images are back.",
    "no_capacity": "The flex tier is full. Resume later, or run the command without --flex to pay the full price.",
}
_EMPTY = {
    "length": "used the whole cap before answering. Start a new run with a larger --max-tokens",
    "refusal": "were refusals. Change the prompt or the model",
    "stop": "were empty. Check the server and the model",
}


class _Suspect(NamedTuple):
    job: Job
    failure: Failure
    failed_at: float
    is_final: bool
    """It was rejected, or has used its retries."""


@dataclass(slots=True)
class Outage:
    """While it lasts, requests go one at a time as probes, and use none of their retries."""

    began: float
    probe_at: float
    probes: int = 0
    billed_probes: int = 0
    wants_control: bool = False


@dataclass(kw_only=True)
class HealthMonitor:
    retries: int
    at_fault: set[str]
    """Items that are known to fail, and so say nothing new about the service."""
    has_replies: bool
    give_up: Callable[[Job, Failure], None]
    say: Callable[[str], None]
    stop: Callable[[Notice], None]
    in_study: bool = False
    """Then other models share its budget and await its end, so one that hangs is soon given up."""
    outage: Outage | None = None

    def __post_init__(self) -> None:
        self._has_answered = self._rejects_all = False
        self._suspects: dict[Slot, _Suspect] = {}
        self._failures: defaultdict[Slot, Counter[str]] = defaultdict(Counter)
        # The items in each streak: of transient failures, of rejections by their cause, and of empty replies.
        self._failing: set[str] = set()
        self._rejected: defaultdict[str, set[str]] = defaultdict(set)
        self._empty: set[str] = set()

    def replied(self, job: Job, reply: Reply, *, sent_at: float, now: float) -> None:
        if self._suspects:
            self._suspects.pop(job.slot, None)
            # A reply to a request that was already on its way says nothing of the time since.
            judged = [suspect for suspect in self._suspects.values() if suspect.failed_at <= sent_at]
            # An outage that has ended explains the failures in it.
            self._blame([suspect for suspect in judged if suspect.is_final] if self.outage else judged)
            for suspect in judged:
                self._suspects.pop(suspect.job.slot, None)
        self.has_replies = True
        self._rejected.clear()
        self._answered(now)
        said = reply.text.strip() or reply.token_probs or (reply.finish == "stop" and reply.reasoning.strip())
        if said and reply.finish != "refusal":
            self._empty.clear()
            return
        self._empty.add(job.item.key)
        if len(self._empty) >= _EMPTY_REPLIES_IN_A_ROW:
            self._stop_for_streak(f"The replies about {len(self._empty)} items in a row {_EMPTY[reply.finish]}.")

    def failed(self, job: Job, failure: Failure, *, sent_at: float | None, now: float) -> list[Job]:
        """Returns the jobs to ask again. A line of a batch has no `sent_at`, and is no sign of an outage."""
        if failure.kind == PERMANENT:
            self._answered(now)
            self._suspect(_Suspect(job, failure, now, is_final=True), self._rejected[failure.cause])
            if len(self._rejected[failure.cause]) >= _REJECTIONS_IN_A_ROW:
                self._stop_for_rejections(failure)
            return []
        is_final = not self.outage and self._uses_last_retry(job.slot, failure)
        self._suspect(_Suspect(job, failure, now, is_final), set() if sent_at is None else self._failing)
        again = [] if is_final else [job]
        if self.outage:
            if sent_at is not None and sent_at >= self.outage.probe_at:
                self._probe_failed(self.outage, failure, now)
        elif failure.cause == "unreachable" or len(self._failing) >= _FAILURES_IN_A_ROW:
            self.outage = Outage(began=now, probe_at=now + 1)
            again += self._acquit()
        return again

    def control_ended(self, outcome: Reply | Failure, now: float) -> None:
        if isinstance(outcome, Reply):
            self.say("A request that worked before still works, so the fault is in the items that fail.")
            self.outage = None
            self._answered(now)
            self._blame(list(self._suspects.values()))
        elif self.outage:
            self.outage.billed_probes += outcome.maybe_billed
            self._stop_if_hopeless(self.outage, outcome, now)

    def backoff_s(self, job: Job) -> float:
        """The longest wait before its next attempt. In an outage, the wait is for its turn to probe."""
        doublings = self._failures[job.slot].total() - self._failures[job.slot]["unreachable"] - 1
        return 0 if self.outage else min(2.0 ** min(doublings, 10), _LONGEST_BACKOFF_S)

    def finish(self) -> None:
        """No more evidence will come. A run that is too short for a streak may still have had only rejections."""
        unexplained = [suspect.failure for suspect in self._suspects.values() if suspect.failure.cause == "rejected"]
        if unexplained and len(self._rejected["rejected"]) > 1 and not self.has_replies:
            self._stop_for_rejections(unexplained[-1])
        self._blame(list(self._suspects.values()))

    def _uses_last_retry(self, slot: Slot, failure: Failure) -> bool:
        counted_as = failure.cause if failure.cause in _ALLOWANCES else "retry"
        self._failures[slot][counted_as] += 1
        return self._failures[slot][counted_as] > _ALLOWANCES.get(counted_as, self.retries)

    def _suspect(self, suspect: _Suspect, streak: set[str]) -> None:
        self._suspects[suspect.job.slot] = suspect
        if suspect.job.item.key in self.at_fault:
            self._blame([suspect])
        else:
            streak.add(suspect.job.item.key)

    def _blame(self, suspects: list[_Suspect]) -> None:
        for suspect in suspects:
            del self._suspects[suspect.job.slot]
            self.at_fault.add(suspect.job.item.key)
            if suspect.is_final:
                failure = replace(suspect.failure, kind=TRANSIENT) if self._rejects_all else suspect.failure
                self.give_up(suspect.job, failure)

    def _acquit(self) -> list[Job]:
        """An outage's first casualties get their retries back. Returns those that had none left."""
        casualties = [suspect for suspect in self._suspects.values() if suspect.failure.kind == TRANSIENT]
        for suspect in casualties:
            slot = suspect.job.slot
            self._failures.pop(slot, None)
            self._suspects[slot] = suspect._replace(is_final=False)
        return [suspect.job for suspect in casualties if suspect.is_final]

    def _answered(self, now: float) -> None:
        if self.outage and self.outage.probes:
            self.say(f"Requests work again, after {timedelta(seconds=round(now - self.outage.began))}.")
        self.outage, self._has_answered = None, True
        self._failing.clear()

    def _probe_failed(self, outage: Outage, failure: Failure, now: float) -> None:
        outage.probes += 1
        outage.billed_probes += failure.maybe_billed
        longest_s = _LONGEST_BILLED_PROBE_WAIT_S if failure.maybe_billed else _LONGEST_PROBE_WAIT_S
        outage.probe_at = now + min(2 ** min(outage.probes, 10), longest_s)
        if outage.probes.bit_count() == 1:  # Ever more seldom.
            self.say(f"Requests are failing ({failure.message}). Waiting {outage.probe_at - now:.0f} s.")
            may_be_the_items = failure.cause not in _ALLOWANCES and failure.retry_after_s is None
            outage.wants_control = self.has_replies and may_be_the_items
        if not outage.wants_control:
            self._stop_if_hopeless(outage, failure, now)

    def _stop_if_hopeless(self, outage: Outage, failure: Failure, now: float) -> None:
        most_billed = _MOST_HANGS_IN_A_STUDY if self.in_study and failure.cause == "timeout" else _MOST_BILLED_PROBES
        if now - outage.began <= self._patience_s(failure) and outage.billed_probes < most_billed:
            return
        message = f"No reply for {timedelta(seconds=round(now - outage.began))} ({failure.message})."
        if failure.cause == "unreachable" and not self.has_replies:
            self.stop(Notice(code=SETUP, message=f"{message} Check --base-url, and that the server is running."))
        else:
            remedy = _REMEDIES.get(failure.cause, "Resume when the service is back.")
            self.stop(Notice(code="outage", message=f"{message} {remedy}"))

    def _patience_s(self, failure: Failure) -> float:
        says_it_is_busy = failure.cause in _BUSY
        # Before any answer, the address may be wrong, and the user is probably still watching.
        if not self._has_answered and failure.cause != "no_capacity":
            return 900 if says_it_is_busy else 24
        if failure.cause == "image_missing":
            return 300
        return 6 * 3600 if says_it_is_busy or failure.cause == "unreachable" else 3600

    def _stop_for_rejections(self, failure: Failure) -> None:
        self._rejects_all, items = True, len(self._rejected[failure.cause])
        self._stop_for_streak(f"The service rejected {items} requests in a row in the same way ({failure.message}).")

    def _stop_for_streak(self, message: str) -> None:
        self.stop(Notice(code="streak", message=f"{message} Resuming carries on regardless."))
