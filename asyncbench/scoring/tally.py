"""What a result keeps of the outcomes as they go by, beyond their scores."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from zlib import crc32

import numpy as np

from asyncbench.core.columns import batched
from asyncbench.core.run_data import Outcome, RunData
from asyncbench.stats.jackknife import Ints
from asyncbench.tasks.prompt_builder import PromptBuilder

MOST_CHECKED = 10_000
"""The checks for worthless replies look at about this many outcomes."""


class Kind(NamedTuple):
    """Outcomes are of few kinds, so each is kept as its kind's number."""

    status: str
    letter: str | None
    has_truth: bool
    chance: float | None


class Tally:
    def __init__(self, run_data: RunData) -> None:
        self.rules: Counter[str] = Counter()
        self.reasons: Counter[str] = Counter()
        self.sample: list[Outcome] = []
        self._sampled_below = 2**32 * MOST_CHECKED / max(1, len(run_data.items))
        self._builder = PromptBuilder(run_data.benchmark, run_data.asking)
        self._kinds: dict[tuple[str, str | None, bool, float | None], int] = {}
        self._numbers = array("i")

    def counting(self, outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
        kinds = self._kinds
        for batch in batched(outcomes):
            for outcome in batch:
                item, prediction = outcome.item, outcome.prediction
                chance = None if outcome.correct is None else self._builder.task(item).chance(item)
                kind = (
                    outcome.status,
                    prediction if isinstance(prediction, str) else None,
                    item.truth is not None,
                    chance,
                )
                self._numbers.append(kinds.setdefault(kind, len(kinds)))
                if crc32((item.part_of or item.key).encode()) < self._sampled_below:
                    self.sample.append(outcome)
            self.rules.update([verdict.rule for each in batch for verdict in each.verdicts if verdict.rule])
            self.reasons.update([verdict.reason for each in batch for verdict in each.verdicts if verdict.reason])
            yield from batch

    def kinds(self, rows: Ints | slice = slice(None)) -> Counter[Kind]:
        """How many of each kind are among the outcomes at these places."""
        sizes = np.bincount(np.asarray(self._numbers)[rows], minlength=len(self._kinds)).tolist()
        return +Counter({Kind(*kind): size for kind, size in zip(self._kinds, sizes, strict=True)})


def statuses_of(kinds: Counter[Kind]) -> Counter[str]:
    statuses: Counter[str] = Counter()
    for kind, size in kinds.items():
        statuses[kind.status] += size
    return statuses
