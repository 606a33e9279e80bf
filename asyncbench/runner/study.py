"""Several runs, asked about the same items in the same order, under one budget."""

import asyncio

from asyncbench.config.options import Parser
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Item
from asyncbench.core.ordering import spread_order
from asyncbench.runner.budget import Budget
from asyncbench.runner.context import INTERRUPTED, TERMINATED
from asyncbench.runner.session import Session
from asyncbench.runner.setup import Setup, set_up
from asyncbench.runner.study_file import Study
from asyncbench.store.manifest import StudyManifest
from asyncbench.studies.comparison import compare
from asyncbench.studies.racing import Round, next_round

_ENDS_THE_STUDY = ("budget", INTERRUPTED.code, TERMINATED.code)


def set_up_study(study: Study) -> list[Setup]:
    setups = [set_up(proposal) for proposal in study.proposals]
    # Rows that one model is shown as shots are asked of none.
    common = set.intersection(*({item.key for item in setup.run.items} for setup in setups))
    if not common:
        raise SetupError(
            "The models have no item in common. A row is known by the cells that are sent with it, so their prompts "
            "must use the same {columns}; and --shots must leave some rows to ask."
        )
    racing, metric = study.manifest.until_decided, study.manifest.metric
    for run in (setup.run for setup in setups):
        run.items = [item for item in run.items if item.key in common]
        if racing:
            run.items = [item for item in run.items if item.truth is not None]  # The others can't decide anything.
            run.manifest = run.manifest.model_copy(update={"sequential": True})
    # Data that can't be ranked as asked is better found now than in the morning.
    (next_round if racing else compare)([setups[0].run.evidence()], metric=metric)
    return setups


class Conductor:
    def __init__(self, sessions: list[Session], budget: Budget, manifest: StudyManifest, parser: Parser) -> None:
        self._sessions = sessions
        self._budget = budget
        self._manifest = manifest
        self._parser = parser
        self._orders = {s: spread_order(s.run.items, s.setup.options.seed) for s in sessions}

    def is_decided(self) -> bool:
        return self._manifest.until_decided and self._next_round().decided

    async def conduct(self) -> None:
        if not self._manifest.until_decided:
            await self._ask_in_step(self._orders)
            return
        await self._ask_in_step({session: self._to_ask_again(session) for session in self._sessions})
        while not self._is_over() and (round_ := self._next_round()).names:
            chosen = [session for session in self._sessions if session.run.manifest.name in round_.names]
            await self._ask_in_step({session: self._orders[session][: round_.size] for session in chosen})

    def _to_ask_again(self, session: Session) -> list[Item]:
        failed = {key for key, _, _ in session.run.ledger.failures}
        return [item for item in self._orders[session] if item.key in failed]

    def _next_round(self) -> Round:
        """A model whose provider has stopped sits out, so that the others can go on."""
        evidences = [session.run.evidence() for session in self._sessions if not session.stopped]
        manifest = self._manifest
        return next_round(evidences, metric=manifest.metric, tolerance=manifest.tolerance, parser=self._parser)

    def _is_over(self) -> bool:
        return any(session.stopped and session.stopped.code in _ENDS_THE_STUDY for session in self._sessions)

    async def _ask_in_step(self, orders: dict[Session, list[Item]]) -> None:
        """Each model goes at its own pace, but only as far as the budget can take them all."""
        start, length = 0, max(map(len, orders.values()))
        while True:
            active = {session: order for session, order in orders.items() if not session.stopped}
            end = self._affordable_end(active, start, length)
            asks = (session.ask(order[start:end]) for session, order in active.items())
            # No model's error may cut off another's replies in flight.
            for outcome in await asyncio.gather(*asks, return_exceptions=True):
                if outcome:
                    raise outcome
            if (start := end) >= length or self._is_over():
                return

    def _affordable_end(self, orders: dict[Session, list[Item]], start: int, length: int) -> int:
        if self._budget.limit_usd is None:
            return length
        room_usd = self._budget.room_usd
        for place in range(start, length):
            for session, order in orders.items():
                room_usd -= sum(map(session.guess_usd, session.jobs(order[place : place + 1])))
            if room_usd < 0:
                return max(place, start + 1)
        return length
