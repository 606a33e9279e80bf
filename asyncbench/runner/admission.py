"""The queue in which each live attempt waits for the budget, the pace and the end of an outage."""

import asyncio
import math

from asyncbench.core.messages import Failure, Reply
from asyncbench.runner.pacing import Pacer, token_draw
from asyncbench.runner.requests import Prepared
from asyncbench.runner.supervisor import Supervisor
from asyncbench.store.run import Job

_HEAD_START_S = 1.0


class Admission:
    def __init__(self, supervisor: Supervisor, concurrency: int) -> None:
        command = supervisor.command
        self.pacer = Pacer(rpm=command.options.rpm, tpm=command.options.tpm, concurrency=concurrency)
        self._supervisor = supervisor
        self._clock = supervisor.clock
        self._queue = asyncio.Lock()
        self._is_holding = False
        self._in_flight = 0
        # The first request goes alone, to learn the limits. Where its reply may also show that our reservations
        # are too low, or that the server drops probabilities or the flex tier, nothing follows until it has come.
        must_hear_first = supervisor.budget.limit_usd is not None or command.spec.levels or command.options.flex
        self._head_start_s = math.inf if must_hear_first else _HEAD_START_S if command.provider.prices else 0
        self._alone_until: float | None = None
        self._input_ratio = 1.0
        self._output_tokens = 0.0

    async def wait(self, prepared: Prepared | None = None) -> None:
        """Until the request may enter, or the run has stopped. With no request, the budget is left out of it."""
        # A lock admits one task a turn of the loop, so a queue that every attempt had to join would never clear.
        if self._is_holding or self._wait_s(prepared):
            async with self._queue:
                self._is_holding = True
                try:
                    while wait_s := self._wait_s(prepared):
                        await self._clock.wait(self._supervisor.budget.landed, wait_s)
                finally:
                    self._is_holding = False

    def enter(self, job: Job, prepared: Prepared) -> float | None:
        """Reserve, and return the time of sending. None if the run has stopped, or the budget has no room."""
        supervisor = self._supervisor
        if not supervisor.recorder.reserve(job, prepared, room_usd=supervisor.budget.room_usd):
            return None
        now, command = self._clock.now(), supervisor.command
        if self._alone_until is None:
            self._alone_until = now + self._head_start_s
        self._in_flight += 1
        supervisor.budget.depart()
        input_tokens = prepared.tokens.expected * self._input_ratio
        draw = token_draw(
            command.provider.token_limit_counts, input_tokens, self._output_tokens, command.spec.max_tokens
        )
        self.pacer.sent(now, draw, self._output_tokens)
        return now

    def leave(self) -> None:
        self._in_flight -= 1
        self._supervisor.budget.land()

    def learn(self, prepared: Prepared, outcome: Reply | Failure, sent_at: float) -> None:
        """What an outcome says of the pace."""
        if outcome.limits:
            self.pacer.learn(outcome.limits)
        if isinstance(outcome, Reply):
            if (usage := outcome.usage) and usage.input_tokens:
                weight = 1 if self._alone_until != -math.inf else 0.1
                self._input_ratio += weight * (usage.input_tokens / prepared.tokens.expected - self._input_ratio)
                self._output_tokens += weight * (usage.output_tokens - self._output_tokens)
            self._alone_until = -math.inf
            return
        now = self._clock.now()
        if outcome.cause == "rate_limit":
            self.pacer.refused(sent_at, now, told_to_wait=outcome.retry_after_s is not None)
        if wait_s := outcome.retry_after_s:
            if wait_s >= 2 and now >= self.pacer.paused_until and not self._supervisor.halt.reason:
                self._supervisor.say(f"Waiting {wait_s:.0f} s, as the service asks ({outcome.message}).")
            self.pacer.pause(now + wait_s)

    def _wait_s(self, prepared: Prepared | None) -> float:
        """How long to wait, unless something lands sooner. 0 if the attempt may go, or the run has stopped."""
        supervisor, now = self._supervisor, self._clock.now()
        outage, budget = supervisor.health.outage, supervisor.budget
        if supervisor.halt.reason:
            return 0
        held_s = max(0, outage.probe_at - now if outage else 0, self.pacer.paused_until - now)
        supervisor.progress.waiting = f"Waiting {math.ceil(held_s)} s before the next request." if held_s else ""
        alone_s = (math.inf if outage else (self._alone_until or now) - now) if self._in_flight else 0
        if delay_s := max(held_s, alone_s, self.pacer.delay_s(now)):
            return delay_s
        if self._in_flight >= supervisor.trial.room:
            return math.inf
        if prepared is None or budget.limit_usd is None:
            return 0
        needed_usd, room_usd = supervisor.recorder.needed_usd(prepared), budget.room_usd
        if needed_usd > room_usd and not budget.in_flight:
            supervisor.halt.set(budget.reached(needed_usd))
            return 0
        # A run leaves each other run of its study as much room as it holds, so that its hanging can't starve them.
        left_to_others_usd = (len(budget.asking) - 1) * self._in_flight * needed_usd
        return math.inf if needed_usd + left_to_others_usd > room_usd else 0
