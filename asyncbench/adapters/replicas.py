"""Several servers of one model, as one adapter."""

import asyncio
from dataclasses import dataclass

from asyncbench.adapters.http import HttpAdapter
from asyncbench.core.clock import Clock
from asyncbench.core.errors import SetupError
from asyncbench.core.messages import TRANSIENT, Failure, Reply, Request
from asyncbench.core.text import printable

_REST_S = 2.0


@dataclass(slots=True)
class _Replica:
    adapter: HttpAdapter
    in_flight: int = 0
    last_used: float = 0
    resting_until: float | None = None
    """Set from a failure until the next reply."""

    def is_free(self, now: float) -> bool:
        """One that has failed is tried with a single request, after its rest."""
        return self.resting_until is None or (now >= self.resting_until and not self.in_flight)


class Replicas:
    """Each request goes to the server with the fewest in flight, so a faster one is given more."""

    def __init__(self, adapters: list[HttpAdapter], clock: Clock) -> None:
        self._replicas = [_Replica(adapter) for adapter in adapters]
        self._clock = clock
        self._first_answer: tuple[_Replica, str] | None = None
        self.concurrency = sum(adapter.concurrency for adapter in adapters)

    async def open(self) -> dict[str, str]:
        adapters = [replica.adapter for replica in self._replicas]
        listings = await asyncio.gather(*(adapter.served_models() for adapter in adapters))
        served = {a.endpoint.shown: models for a, models in zip(adapters, listings, strict=True) if models}
        wanted = {adapters[0].spec.model}
        if len({frozenset(models & wanted or models) for models in served.values()}) > 1:
            listed = "; ".join(f"{address} has {', '.join(sorted(models))}" for address, models in served.items())
            raise SetupError(printable(f"The replicas serve different models: {listed}. Leave out the odd one."))
        facts = await asyncio.gather(*(adapter.open() for adapter in adapters))
        return next(filter(None, facts), {})

    async def close(self) -> None:
        for replica in self._replicas:
            await replica.adapter.close()

    async def ask(self, request: Request) -> Reply | Failure:
        untried = list(self._replicas)
        while True:
            now = self._clock.now()
            replica = min(untried, key=lambda r: (not r.is_free(now), r.in_flight, r.last_used))
            untried.remove(replica)
            outcome = await self._ask(replica, request)
            if isinstance(outcome, Reply):
                return self._if_same_model(replica, outcome)
            # A request that never left is still this attempt's to send.
            if outcome.cause != "unreachable" or not untried:
                return outcome

    async def _ask(self, replica: _Replica, request: Request) -> Reply | Failure:
        replica.in_flight += 1
        replica.last_used = self._clock.now()
        healthy = False  # Stays so if the runner's timeout cancels the attempt.
        try:
            outcome = await replica.adapter.ask(request)
            healthy = isinstance(outcome, Reply) or outcome.kind != TRANSIENT
            return outcome
        finally:
            replica.in_flight -= 1
            replica.resting_until = None if healthy else self._clock.now() + _REST_S

    def _if_same_model(self, replica: _Replica, reply: Reply) -> Reply | Failure:
        if reply.model is None:
            return reply
        first, model = self._first_answer = self._first_answer or (replica, reply.model)
        if first is replica or model == reply.model:
            return reply
        message = (
            f"the replicas answer as different models: {first.adapter.endpoint.host} as {model}, "
            f"and {replica.adapter.endpoint.host} as {reply.model}"
        )
        return Failure(kind="setup", cause="different_models", message=message, maybe_billed=True)
