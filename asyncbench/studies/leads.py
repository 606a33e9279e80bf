"""Who is ahead of whom. `compare` and a study's rounds both read this, so they cannot disagree."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from asyncbench.config.options import Parser
from asyncbench.core.run_data import RunData
from asyncbench.scoring.caveats import ENOUGH
from asyncbench.scoring.metrics import LOWER_IS_BETTER, kind_of, over_domains, statistic_of
from asyncbench.scoring.summary import is_complete
from asyncbench.stats.jackknife import ALPHA, Statistic, average, blend, critical_t
from asyncbench.studies.candidates import FIRST_LOOK, Candidate, candidates_of, chosen_metric, column_of
from asyncbench.studies.obstacles import obstacles
from asyncbench.tasks.item_scores import UNREADABLE, ItemScores

MOST_UNREADABLE = 0.05
_FIELD_STEP = 4


@dataclass(frozen=True, slots=True, kw_only=True)
class Lead:
    """How much better one model is than another, on the items that both have scored."""

    items: int
    size: float | None = None
    margin: float | None = None

    def is_above(self, bound: float) -> bool:
        return self.size is not None and self.margin is not None and self.size - self.margin > bound


class _Gap(NamedTuple):
    """Between two models, in one subset."""

    table: ItemScores
    difference: Statistic | None
    larger: float
    """Of their two values."""


class PairedComparison:
    @np.errstate(over="ignore", invalid="ignore")
    def __init__(self, runs_data: Sequence[RunData], *, metric: str | None, tolerance: float, parser: Parser) -> None:
        self.metric = chosen_metric(runs_data, metric)
        self.sign = -1 if self.metric in LOWER_IS_BETTER else 1
        self.tolerance = tolerance
        self.candidates = candidates = candidates_of(runs_data, self.metric, parser)
        self.sequential = any(run_data.sequential for run_data in runs_data)
        self.looks = max(1, *(len(candidate.looks) for candidate in candidates))
        # Rounded up, so that adding a model seldom widens the bounds and brings a beaten one back.
        field = math.ceil(len(candidates) / _FIELD_STEP) * _FIELD_STEP if self.sequential else len(candidates)
        self.pair_count = max(math.comb(field, 2), 1)

        self.leads: dict[tuple[str, str], Lead] = {}
        self.subset_leads: dict[str, dict[tuple[str, str], Lead]] = {n: {} for c in candidates for n in c.tables}
        for first, second in combinations(candidates, 2):
            gaps = [self._gap(*tables) for tables in _shared_rows(first, second)]
            self.leads |= self._both_ways(first, second, gaps, self.pair_count)
            for gap in gaps:
                family = self.pair_count * len(self.subset_leads)
                self.subset_leads[gap.table.name] |= self._both_ways(first, second, [gap], family)
        self._fewest_items = min(ENOUGH, max(each.items for each in candidates) / 2)
        self.obstacles = list(obstacles([each for each in candidates if each.items >= self._fewest_items]))
        self.doubts = {each.name: doubt for each in candidates if (doubt := self._doubt(each))}
        # Pairs are judged at different looks, so by rare chance everyone is beaten by someone.
        self.still_in = [candidate for candidate in candidates if not self._is_out(candidate)] or candidates
        scored = [candidate for candidate in self.still_in if candidate.statistic]
        # One that stopped far short of a rival that it has not beaten, as by hanging, can't lead on its few replies.
        most = max((candidate.items for candidate in scored), default=0)
        scored = [candidate for candidate in scored if 2 * candidate.items >= most]
        self.leader = min(scored, key=lambda each: (-self._wins(each, scored), self.rank(each)), default=None)
        self.decided = self.leader is not None and self.is_good_enough(self.leader)

    def rank(self, candidate: Candidate) -> tuple[float, str]:
        return -self.sign * candidate.statistic.value if candidate.statistic else math.inf, candidate.name

    def is_good_enough(self, candidate: Candidate) -> bool:
        """Whether it is shown to be within the tolerance of every model that may be the best."""
        if self.obstacles or candidate.statistic is None or _awaits_first_look(candidate):
            return False
        return all(
            candidate.name not in self.doubts and self.leads[candidate.name, rival.name].is_above(-self.tolerance)
            for rival in self.still_in
            if rival is not candidate
        )

    def shortfall(self, candidate: Candidate) -> float | None:
        """The most that it may be worse than another model that may be the best."""
        leads = [self.leads[candidate.name, rival.name] for rival in self.still_in if rival is not candidate]
        bounds = [lead.margin - lead.size for lead in leads if lead.margin is not None and lead.size is not None]
        return max(0, *bounds) if bounds and len(bounds) == len(leads) else None

    def _wins(self, candidate: Candidate, field: list[Candidate]) -> int:
        """Paired wins, which unlike the models' own values are fair where they saw different items."""
        rivals = [rival for rival in field if rival is not candidate]
        return sum((self.leads[candidate.name, rival.name].size or 0) > 0 for rival in rivals)

    def _is_out(self, candidate: Candidate) -> bool:
        rivals = [each for each in self.candidates if each is not candidate and each.name not in self.doubts]
        if candidate.statistic:
            return not self.obstacles and any(self.leads[rival.name, candidate.name].is_above(0) for rival in rivals)
        # A constant or unreadable model has no score to be beaten, and must not keep a study paying.
        # One whose service failed has not had its chance.
        tries = sum(bool(each.verdicts) and each.item.truth is not None for each in candidate.outcomes)
        had_its_chance = tries >= FIRST_LOOK or is_complete(candidate.run_data)
        return had_its_chance and any(rival.statistic for rival in rivals)

    def _doubt(self, candidate: Candidate) -> str | None:
        """Why its score may flatter it."""
        replied = [outcome.status in UNREADABLE for outcome in candidate.outcomes if outcome.verdicts]
        if sum(replied) > MOST_UNREADABLE * len(replied):
            return f"{sum(replied) / len(replied):.1%} of its replies are unreadable"
        if candidate.items < self._fewest_items:
            return f"its score rests on only {candidate.items} items"
        for name, score in candidate.scores.items():
            if score is None and any(rival.scores.get(name) for rival in self.candidates):
                return f"it has no {self.metric} for the subset {name}"
        return None

    def _gap(self, ours: ItemScores, theirs: ItemScores) -> _Gap:
        column = column_of(self.metric)
        if (a := statistic_of(ours, column)) and (b := statistic_of(theirs, column)):
            return _Gap(ours, blend(a, b, (self.sign, -self.sign)), max(a.value, b.value))
        return _Gap(ours, None, 0)

    def _both_ways(
        self, first: Candidate, second: Candidate, gaps: list[_Gap], family: int
    ) -> dict[tuple[str, str], Lead]:
        lead = self._lead(gaps, family)
        if _awaits_first_look(first) or _awaits_first_look(second):
            lead = replace(lead, margin=None)
        back = replace(lead, size=lead.size and -lead.size)
        return {(first.name, second.name): lead, (second.name, first.name): back}

    def _lead(self, gaps: list[_Gap], family: int) -> Lead:
        """Its margin holds jointly over a `family` of so many leads."""
        difference = over_domains(((gap.table, gap.difference) for gap in gaps), average)
        if difference is None:
            return Lead(items=sum(len(gap.table.rows) for gap in gaps))
        lead = Lead(items=difference.n, size=difference.value)
        if not difference.freedom:
            return lead
        t = critical_t(difference.freedom, ALPHA / (family * self.looks))
        largest = max(gap.larger for gap in gaps)
        # Models that agree on a few items show no variance, and are not thereby shown to be alike. A share
        # gets the margin of the score test; any other metric, about what one more item could do to it.
        least = {"share": t**2, "correlation": 1, "error": largest}[kind_of(self.metric)] / difference.n
        margin = math.hypot(t * math.sqrt(difference.variance), least)
        return replace(lead, margin=margin if math.isfinite(margin) else None)


def _awaits_first_look(candidate: Candidate) -> bool:
    return candidate.run_data.sequential and not candidate.depth


def _shared_rows(first: Candidate, second: Candidate) -> list[tuple[ItemScores, ItemScores]]:
    """Each subset's two tables, row for row, under the same clusters."""
    pairs = []
    for name, ours in first.tables.items():
        if theirs := second.tables.get(name):
            _, here, there = np.intersect1d(
                first.item_ids[ours.rows],
                second.item_ids[theirs.rows],
                assume_unique=True,
                return_indices=True,
            )
            pairs.append((ours.take(here), theirs.take(there)))
    # If only one of the two was told of clusters, they hold for both.
    side = min((0, 1), key=lambda side: sum(len(np.unique(pair[side].clusters)) for pair in pairs))
    return [
        (replace(pair[0], clusters=pair[side].clusters), replace(pair[1], clusters=pair[side].clusters))
        for pair in pairs
    ]
