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
# The longest that a round waits for a model that gives no reply at all. It catches up if it recovers.
_PATIENCE_S = 10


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
            run.items = list(filter(_has_a_truth, run.items))  # The others can't decide anything.
            run.manifest = run.manifest.model_copy(update={"sequential": True})
    # Data that can't be ranked as asked is better found now than in the morning.
    (next_round if racing else compare)([setup.run.evidence() for setup in setups], metric=metric)
    return setups


def _has_a_truth(item: Item) -> bool:
    return any(truth is not None for truth in (item.truth, *(item.truths or {}).values()))


class Conductor:
    """Each model goes at its own pace, in steps that go only as far as the budget can take them all."""

    def __init__(self, sessions: list[Session], budget: Budget, manifest: StudyManifest, parser: Parser) -> None:
        self._sessions = sessions
        self._budget = budget
        self._manifest = manifest
        self._parser = parser
        self._orders = {s: spread_order(s.run.items, s.setup.options.seed) for s in sessions}
        # The items that each model is to be asked about, and how many of them its finished steps have covered.
        self._wanted: dict[Session, list[Item]] = {}
        self._covered: dict[Session, int] = {}
        self._steps: dict[Session, asyncio.Task[None]] = {}

    def is_decided(self) -> bool:
        return self._manifest.until_decided and self._next_round().decided

    async def conduct(self) -> None:
        racing = self._manifest.until_decided
        for session in self._sessions:
            self._want(session, self._to_ask_again(session) if racing else self._orders[session])
        try:
            while True:
                if not self._is_over():
                    if racing and all(self._may_sit_out(session) for session in self._with_work_left()):
                        self._plan_round()
                    self._start_steps()
                if not self._steps:
                    return
                await self._await_a_step()
        except asyncio.CancelledError:
            for step in self._steps.values():
                step.cancel()
            raise
        finally:  # No model's error may cut off another's replies in flight.
            await asyncio.gather(*self._steps.values(), return_exceptions=True)

    def _want(self, session: Session, items: list[Item]) -> None:
        self._wanted[session], self._covered[session] = items, 0

    def _to_ask_again(self, session: Session) -> list[Item]:
        failed = {key for key, _, _ in session.run.ledger.failures}
        return [item for item in self._orders[session] if item.key in failed]

    def _with_work_left(self) -> list[Session]:
        return [s for s in self._sessions if not s.stopped and self._covered[s] < len(self._wanted[s])]

    def _may_sit_out(self, session: Session) -> bool:
        return session in self._steps and session.silent_s >= _PATIENCE_S

    def _plan_round(self) -> None:
        round_ = self._next_round()
        for session in self._sessions:
            if session.run.manifest.name in round_.names:
                self._want(session, self._orders[session][: round_.size])

    def _next_round(self) -> Round:
        """A model that has stopped, or is still at an earlier round, sits out so that the others can go on."""
        evidences = [s.run.evidence() for s in self._sessions if not s.stopped and s not in self._steps]
        manifest = self._manifest
        return next_round(evidences, metric=manifest.metric, tolerance=manifest.tolerance, parser=self._parser)

    def _is_over(self) -> bool:
        return any(session.stopped and session.stopped.code in _ENDS_THE_STUDY for session in self._sessions)

    def _start_steps(self) -> None:
        active = self._with_work_left()
        if idle := [session for session in active if session not in self._steps]:
            end = self._affordable_end(active)
            for session in idle:
                if end > self._covered[session]:
                    self._steps[session] = asyncio.create_task(self._step(session, end))

    async def _step(self, session: Session, end: int) -> None:
        await session.ask(self._wanted[session][self._covered[session] : end])
        self._covered[session] = end

    async def _await_a_step(self) -> None:
        """Or until every model that is still at work has been silent for long enough to sit out."""
        patience_s = _PATIENCE_S - min(session.silent_s for session in self._steps)
        timeout_s = patience_s if self._manifest.until_decided and patience_s > 0 else None
        await asyncio.wait(self._steps.values(), timeout=timeout_s, return_when=asyncio.FIRST_COMPLETED)
        for session in [session for session, step in self._steps.items() if step.done()]:
            self._steps.pop(session).result()

    def _affordable_end(self, active: list[Session]) -> int:
        """With no step under way it is at least one item further, so that a run finds the budget's end and stops."""
        start, length = min(self._covered[s] for s in active), max(len(self._wanted[s]) for s in active)
        if self._budget.limit_usd is None:
            return length
        room_usd = self._budget.room_usd
        for place in range(start, length):
            for session in active:
                room_usd -= sum(map(session.guess_usd, session.jobs(self._wanted[session][place : place + 1])))
            if room_usd < 0:
                return place if self._steps else max(place, start + 1)
        return length
