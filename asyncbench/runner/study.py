"""Several runs, asked about the same items in the same order, under one budget."""

import asyncio
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from asyncbench.config.options import Parser
from asyncbench.core.columns import Places
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Item
from asyncbench.datasets.published import read_baselines
from asyncbench.datasets.rated_runs import with_peoples_ratings
from asyncbench.runner.budget import Budget
from asyncbench.runner.command import Command
from asyncbench.runner.context import INTERRUPTED, TERMINATED
from asyncbench.runner.opening import open_run
from asyncbench.runner.runner import Runner
from asyncbench.runner.study_file import Study
from asyncbench.store.manifest import StudyManifest
from asyncbench.store.run import Run
from asyncbench.studies.comparison import compare
from asyncbench.studies.racing import Round, next_round

_ENDS_THE_STUDY = ("budget", INTERRUPTED.code, TERMINATED.code)
# The longest that a round waits for a model that gives no reply at all. It catches up if it recovers.
_PATIENCE_S = 10


def open_study(study: Study) -> list[tuple[Command, Run]]:
    if study.reports.baselines:
        read_baselines(study.reports.baselines, study.manifest.benchmarks)
    commands = study.commands
    if names := study.manifest.benchmarks:
        commands = [replace(each, label=f"{each.name} on {name}") for each, name in zip(commands, names, strict=True)]
    opened = [open_run(command) for command in commands]
    for runs in study.manifest.by_benchmark([run for _, run in opened]).values():
        _share_items(runs, study.manifest)
    return opened


def _share_items(runs: list[Run], manifest: StudyManifest) -> None:
    # Rows that one model is shown as shots are asked of none.
    common = set.intersection(*(set(run.items.column("key")) for run in runs))
    if not common:
        raise SetupError(
            "The models have no item in common. A row is known by the cells that are sent with it, so their prompts "
            "must use the same {columns}; and --shots must leave some rows to ask."
        )
    racing, metric = manifest.until_decided, manifest.metric
    for run in runs:
        items = run.items.with_keys(common)
        if racing:
            items = items.where(map(_has_a_truth, items))  # The others can't decide anything.
            run.update(sequential=True)
        run.items = items
    # Data that can't be ranked as asked is better found now than in the morning.
    (next_round if racing else compare)(
        [with_peoples_ratings(run.run_data()).in_memory() for run in runs], metric=metric
    )


def _has_a_truth(item: Item) -> bool:
    return any(truth is not None for truth in (item.truth, *(item.truths or {}).values()))


class Conductor:
    """Each model goes at its own pace, in steps that go only as far as the budget can take them all.

    Over several benchmarks, a short budget so buys as many items of each, which makes their intervals alike.
    """

    def __init__(self, runners: list[Runner], budget: Budget, manifest: StudyManifest, parser: Parser) -> None:
        self._runners = runners
        self._rivals = manifest.by_benchmark(runners).values()
        self._budget = budget
        self._manifest = manifest
        self._parser = parser
        # The items that each model is to be asked about, and how many of them its finished steps have covered.
        self._wanted: dict[Runner, Places] = {}
        self._covered: dict[Runner, int] = {}
        self._steps: dict[Runner, asyncio.Task[None]] = {}

    def is_decided(self) -> bool:
        return self._manifest.until_decided and all(self._next_round(rivals).decided for rivals in self._rivals)

    async def conduct(self) -> None:
        racing = self._manifest.until_decided
        for runner in self._runners:
            self._want(runner, self._to_ask_again(runner) if racing else runner.order)
        try:
            while True:
                if not self._is_over():
                    if racing and all(self._may_sit_out(runner) for runner in self._with_work_left()):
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

    def _want(self, runner: Runner, places: Places) -> None:
        self._wanted[runner], self._covered[runner] = places, 0

    def _to_ask_again(self, runner: Runner) -> Places:
        failed = {key for key, _, _ in runner.run.ledger.failures}
        has_failed = np.array([key in failed for key in runner.run.items.column("key")], bool)
        order = runner.order
        return order.compress(has_failed[order])

    def _with_work_left(self) -> list[Runner]:
        return [each for each in self._runners if not each.stopped and self._covered[each] < len(self._wanted[each])]

    def _may_sit_out(self, runner: Runner) -> bool:
        return runner in self._steps and runner.silent_s >= _PATIENCE_S

    def _plan_round(self) -> None:
        for rivals in self._rivals:
            round_ = self._next_round(rivals)
            for runner in rivals:
                if runner.run.manifest.name in round_.names:
                    self._want(runner, runner.order[: round_.size])

    def _next_round(self, rivals: list[Runner]) -> Round:
        """A model that has stopped, or is still at an earlier round, sits out so that the others can go on."""
        runs_data = [
            with_peoples_ratings(each.run.run_data()).in_memory()
            for each in rivals
            if not each.stopped and each not in self._steps
        ]
        manifest = self._manifest
        return next_round(runs_data, metric=manifest.metric, tolerance=manifest.tolerance, parser=self._parser)

    def _is_over(self) -> bool:
        return any(runner.stopped and runner.stopped.code in _ENDS_THE_STUDY for runner in self._runners)

    def _start_steps(self) -> None:
        active = self._with_work_left()
        if idle := [runner for runner in active if runner not in self._steps]:
            end = self._affordable_end(active)
            for runner in idle:
                if end > self._covered[runner]:
                    self._steps[runner] = asyncio.create_task(self._step(runner, end))

    async def _step(self, runner: Runner, end: int) -> None:
        await runner.ask(self._wanted[runner][self._covered[runner] : end])
        self._covered[runner] = end

    async def _await_a_step(self) -> None:
        """Or until every model that is still at work has been silent for long enough to sit out."""
        patience_s = _PATIENCE_S - min(runner.silent_s for runner in self._steps)
        timeout_s = patience_s if self._manifest.until_decided and patience_s > 0 else None
        await asyncio.wait(self._steps.values(), timeout=timeout_s, return_when=asyncio.FIRST_COMPLETED)
        for runner in [runner for runner, step in self._steps.items() if step.done()]:
            self._steps.pop(runner).result()

    def _affordable_end(self, active: list[Runner]) -> int:
        """With no step under way it is at least one item further, so that a run finds the budget's end and stops."""
        start, length = min(self._covered[each] for each in active), max(len(self._wanted[each]) for each in active)
        if self._budget.limit_usd is None:
            return length
        # A live request is guessed at what it will cost, but even the last must first reserve its worst case.
        worst_cases = [each.run.ledger.largest_reservation_usd for each in active if not each.command.options.batch]
        room_usd = self._budget.room_usd - max(worst_cases, default=0)
        guesses = (runner.guesses_usd(self._wanted[runner][start:]) for runner in active)
        for place, costs_usd in enumerate(zip_longest(*guesses, fillvalue=0.0), start):
            room_usd -= sum(costs_usd)
            if room_usd < 0:
                return place if self._steps else max(place, start + 1)
        return length
