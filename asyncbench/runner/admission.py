"""The door that each live attempt goes through: budget, outage and pace, in one queue."""

import asyncio
import math
from datetime import timedelta

from asyncbench.core.items import Notice
from asyncbench.core.messages import PERMANENT, TRANSIENT, Failure, Reply
from asyncbench.runner.context import SETUP
from asyncbench.runner.outage import Outage, Trial
from asyncbench.runner.pacing import Pacer, token_draw
from asyncbench.runner.recorder import Recorder
from asyncbench.runner.requests import Prepared
from asyncbench.store.records import Attempt

_POLL_S = 0.02
_HEAD_START_S = 1.0
_LONGEST_RETRY_AFTER_S = 3600


class Admission:
    def __init__(self, recorder: Recorder, concurrency: int) -> None:
        setup = recorder.setup
        self.outage = Outage()
        self._recorder = recorder
        self._clock = recorder.context.clock
        self.pacer = Pacer(rpm=setup.options.rpm, tpm=setup.options.tpm, concurrency=concurrency)
        self._queue = asyncio.Lock()
        self._is_holding = False
        self._in_flight = 0
        self._cause = ""
        # The first request goes alone, to learn the limits. Where its reply may also show that our token
        # bounds are too low, or that the server drops probabilities, nothing follows until it has come.
        must_hear_first = recorder.budget.limit_usd is not None or setup.spec.levels
        self._head_start_s = math.inf if must_hear_first else _HEAD_START_S if setup.provider.prices else 0
        self._alone_until: float | None = None
        self._input_ratio = 1.0
        self._output_tokens = 0.0

    async def enter(self, trial: Trial, prepared: Prepared) -> float | None:
        """Wait, reserve, and return the time of sending. None if the run has stopped instead."""
        recorder = self._recorder
        attempt = recorder.quote(trial.job, prepared)
        # A lock admits one task a turn of the loop, so a queue that every attempt had to join would never clear.
        if self._is_holding or self._wait_s(attempt):
            async with self._queue:
                self._is_holding = True
                try:
                    while wait_s := self._wait_s(attempt := recorder.quote(trial.job, prepared)):
                        await self._clock.sleep(wait_s)
                finally:
                    self._is_holding = False
        if recorder.halt.reason:
            return None
        recorder.write(attempt)
        return self._depart(trial, prepared, self._clock.now())

    def leave(self) -> None:
        self._in_flight -= 1
        self._recorder.budget.in_flight -= 1

    def heard(self, trial: Trial, prepared: Prepared, outcome: Reply | Failure, sent_at: float) -> list[Trial]:
        """Learn from an outcome. Returns the trials that an outage has cleared of blame."""
        if outcome.limits:
            self.pacer.learn(outcome.limits)
        if isinstance(outcome, Failure) and outcome.kind == TRANSIENT:
            return self._failed(trial, outcome, sent_at)
        if isinstance(outcome, Reply) or outcome.kind == PERMANENT:
            if self.outage.began is not None and self._clock.now() - self.outage.began > 2:
                self._recorder.say("The service answers again.")
            self.outage.answered(sent_at)
        if isinstance(outcome, Reply) and outcome.usage and outcome.usage.input_tokens:
            weight = 1 if self._alone_until != -math.inf else 0.1
            self._input_ratio += weight * (outcome.usage.input_tokens / prepared.tokens.expected - self._input_ratio)
            self._output_tokens += weight * (outcome.usage.output_tokens - self._output_tokens)
            self._recorder.learn_tokens(prepared, outcome)
        if isinstance(outcome, Reply):
            self._alone_until = -math.inf
        return []

    def _wait_s(self, attempt: Attempt) -> float:
        """How long until it is worth looking again. 0 if the attempt may go, or the run has stopped."""
        recorder = self._recorder
        if recorder.halt.reason:
            return 0
        if delay_s := self._delay_s(self._clock.now()):
            return min(delay_s, 1)
        needed_usd = (attempt.reserved_usd or 0) + recorder.setup.overrun_usd
        if needed_usd > recorder.budget.room_usd:
            if recorder.budget.in_flight:
                return _POLL_S
            recorder.halt.set(recorder.budget.reached(needed_usd))
        return 0

    def _depart(self, trial: Trial, prepared: Prepared, now: float) -> float | None:
        recorder = self._recorder
        if reason := recorder.halt.reason:  # The reservation may not have reached the journal.
            recorder.fail(trial.job.slot, Failure(kind=TRANSIENT, cause="not_sent", message=reason.message))
            return None
        if self._alone_until is None:
            self._alone_until = now + self._head_start_s
        self._in_flight += 1
        recorder.budget.in_flight += 1
        self.pacer.sent(now, self._draw(prepared), self._output_tokens)
        return now

    def _draw(self, prepared: Prepared) -> float:
        setup, input_tokens = self._recorder.setup, prepared.tokens.expected * self._input_ratio
        return token_draw(setup.provider.token_limit_counts, input_tokens, self._output_tokens, setup.spec.max_tokens)

    def _delay_s(self, now: float) -> float:
        held_s = max(0, self.outage.probe_at - now, self.pacer.paused_until - now)
        self._recorder.progress.waiting = f"Waiting {math.ceil(held_s)} s after {self._cause}" if held_s else ""
        alone = self.outage.began is not None or now < (self._alone_until or -math.inf)
        return max(held_s, self.pacer.delay_s(now), _POLL_S if alone and self._in_flight else 0)

    def _failed(self, trial: Trial, failure: Failure, sent_at: float) -> list[Trial]:
        recorder, now = self._recorder, self._clock.now()
        self._cause = failure.message
        if failure.cause == "rate_limit":
            self.pacer.refused(sent_at, now, told_to_wait=failure.retry_after_s is not None)
        if wait_s := failure.retry_after_s:
            if wait_s > _LONGEST_RETRY_AFTER_S:
                message = f"The service asks for a wait of {wait_s / 3600:.3g} hours ({failure.message}). Resume then."
                recorder.halt.set(Notice(code="long_wait", message=message))
            elif wait_s >= 2 and now >= self.pacer.paused_until:
                recorder.say(f"Waiting {wait_s:.0f} s, as the service asks ({failure.message}).")
            self.pacer.pause(now + wait_s)
        probe_at = self.outage.probe_at
        cleared = self.outage.failed(trial, failure, sent_at, now)
        if (began := self.outage.began) is not None and self.outage.is_hopeless(failure, now):
            recorder.halt.set(self._gave_up_waiting(failure, now - began))
        elif self.outage.probe_at != probe_at and (failure.cause != "rate_limit" or began != now):
            report = recorder.say if now - (began or 0) < 60 else recorder.setup.run.folder.log
            report(f"The service is failing ({failure.message}). Waiting {self.outage.probe_at - now:.0f} s.")
        return cleared

    def _gave_up_waiting(self, failure: Failure, waited_s: float) -> Notice:
        message = f"No reply for {timedelta(seconds=round(waited_s))} ({failure.message})."
        if failure.cause == "unreachable" and not self._recorder.ledger.replies:
            return Notice(code=SETUP, message=f"{message} Check --base-url, and that the server is running.")
        remedy = "Resume with a longer --timeout." if failure.cause == "timeout" else "Resume when the service is back."
        return Notice(code="outage", message=f"{message} {remedy}")
