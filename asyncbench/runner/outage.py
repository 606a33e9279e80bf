"""Telling a service that is down from items that fail, and how long to wait for it."""

import math
from dataclasses import dataclass

from asyncbench.core.messages import Failure
from asyncbench.store.stored import Job

_ITEMS_IN_A_ROW = 5
_LONGEST_PROBE_WAIT_S = 10
_LONGEST_BILLED_PROBE_WAIT_S = 300
_MOST_BILLED_PROBES = 20
# A rate limit is no fault of the item, so it has an allowance apart from --retries.
_MOST_RATE_LIMITS = 20


@dataclass(slots=True, eq=False)
class Trial:
    """A job's failures so far."""

    job: Job
    failed_before: bool
    failures: int = 0
    rate_limits: int = 0
    given_up: bool = False
    holds_place: bool = False

    def is_exhausted(self, retries: int) -> bool:
        return self.failures > retries or self.rate_limits > _MOST_RATE_LIMITS


class Outage:
    """It begins when no connection can be made, or several items fail with no reply between them."""

    def __init__(self) -> None:
        self.began: float | None = None
        self.probe_at = -math.inf
        self.ever_answered = False
        self._streak: set[Trial] = set()
        # When each trial failed that may yet prove to be an outage's first casualty.
        self._unexplained: dict[Trial, float] = {}
        self._probes = self._billed_probes = 0

    def answered(self, sent_at: float) -> None:
        # A reply to a request that was already on its way says nothing of the time since.
        for trial in [trial for trial, failed_at in self._unexplained.items() if failed_at <= sent_at]:
            trial.failed_before = True  # The service was up, so the fault may well be the item's.
            del self._unexplained[trial]
        self._streak.clear()
        self.began, self.probe_at, self.ever_answered = None, -math.inf, True
        self._probes = self._billed_probes = 0

    def failed(self, trial: Trial, failure: Failure, sent_at: float, now: float) -> list[Trial]:
        """Count a transient failure. Returns the trials that were given up on, and now deserve another go."""
        if not trial.failed_before:
            self._streak.add(trial)
            self._unexplained.setdefault(trial, now)
        if self.began is not None:
            if sent_at >= self.probe_at:
                self._schedule_probe(failure, now)
            return []
        if failure.cause == "rate_limit":
            trial.rate_limits += 1
        elif failure.cause != "unreachable":
            trial.failures += 1
        if failure.cause != "unreachable" and len({t.job.item.key for t in self._streak}) < _ITEMS_IN_A_ROW:
            return []
        self.began = now
        self._schedule_probe(failure, now)
        for casualty in self._unexplained:
            casualty.failures = casualty.rate_limits = 0
        return [casualty for casualty in self._unexplained if casualty.given_up]

    def is_hopeless(self, failure: Failure, now: float) -> bool:
        if self.began is None:
            return False
        says_it_is_busy = failure.cause in ("overloaded", "rate_limit")
        if self.ever_answered:
            patience_s = 6 * 3600 if says_it_is_busy or failure.cause == "unreachable" else 3600
        else:  # The address may be wrong, and the user is probably still watching.
            patience_s = 900 if says_it_is_busy else 24
        return now - self.began > patience_s or self._billed_probes > _MOST_BILLED_PROBES

    def _schedule_probe(self, failure: Failure, now: float) -> None:
        self._billed_probes += failure.maybe_billed
        longest_s = _LONGEST_BILLED_PROBE_WAIT_S if failure.maybe_billed else _LONGEST_PROBE_WAIT_S
        self.probe_at = now + min(2 ** min(self._probes, 10), longest_s)
        self._probes += 1
