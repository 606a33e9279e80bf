"""Models made ready to be set against each other."""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from asyncbench.config.options import Parser
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Item, Scale
from asyncbench.core.ordering import spread_order
from asyncbench.core.run_data import Outcome, RunData
from asyncbench.scoring.metrics import (
    POOLED,
    counted,
    kind_of,
    metrics_of,
    over_domains,
    shared_metrics,
    statistic_of,
    unit_of,
)
from asyncbench.scoring.outcomes import score_items
from asyncbench.scoring.tabulation import tabulate
from asyncbench.stats.jackknife import Ints, Statistic, average
from asyncbench.tasks.item_scores import ItemScores, joined

FIRST_LOOK = 64
_FIRST_LOOK_A_SUBSET = 16
_GROWTH = 1.5


@dataclass(frozen=True, slots=True, kw_only=True)
class Candidate:
    run_data: RunData
    outcomes: list[Outcome]
    """Of the items that were asked."""
    statistic: Statistic | None
    """On all of those."""
    scores: dict[str, Statistic | None]
    """The same, by subset."""
    looks: list[int]
    """The numbers of items at which it may be judged. Empty unless the run is sequential."""
    depth: int
    """The last of those that it has completed, or 0."""
    tables: dict[str, ItemScores]
    """What it is paired on: the rows that count for the metric, up to its last look."""
    item_ids: Ints
    """For each outcome, a number that means the same item in every candidate."""

    @property
    def name(self) -> str:
        return self.run_data.name

    @property
    def items(self) -> int:
        """How many its score rests on."""
        return self.statistic.n if self.statistic else 0


def look_sizes(items: Sequence[Item]) -> list[int]:
    size = max(FIRST_LOOK, _FIRST_LOOK_A_SUBSET * len({item.subset for item in items}))
    sizes = []
    # Each look widens every bound, so none is spent just short of the end.
    while size * math.sqrt(_GROWTH) < len(items):
        sizes.append(size)
        size = math.ceil(size * _GROWTH)
    return [*sizes, len(items)]


def looks_within(run_data: RunData, subsets: Container[str]) -> tuple[int, ...]:
    counts = list(accumulate(item.subset in subsets for item in spread_order(run_data.items, run_data.seed)))
    return tuple(counts[size - 1] for size in run_data.looks or look_sizes(run_data.items))


def column_of(metric: str) -> str:
    return "accuracy" if metric == POOLED else metric


def candidates_of(runs_data: Sequence[RunData], metric: str, parser: Parser) -> list[Candidate]:
    ids: dict[str, int] = {}
    orders: dict[tuple[int, frozenset[str]], list[str]] = {}
    candidates = []
    for run_data in runs_data:
        items = {item.key: item for item in run_data.items}
        asked = run_data.answers.keys() | run_data.failures.keys()
        order, looks, depth = list(items), [], 0
        if run_data.sequential:
            draw = run_data.seed, frozenset(items)
            if draw not in orders:
                orders[draw] = [item.key for item in spread_order(run_data.items, run_data.seed)]
            order, looks = orders[draw], list(run_data.looks) or look_sizes(run_data.items)
            unbroken = next((place for place, key in enumerate(order) if key not in asked), len(order))
            depth = max((size for size in looks if size <= unbroken), default=0)
        outcomes = score_items(replace(run_data, items=[items[key] for key in order if key in asked]), parser=parser)
        column = column_of(metric)
        tables = [table for table in tabulate(run_data, outcomes) if column in metrics_of(table)]
        if metric == POOLED and tables:
            tables = [replace(joined(tables), name=POOLED)]
        scores = {table.name: statistic_of(table, column) for table in tables}
        paired = [
            table.take(np.flatnonzero(counted(table, column) & (table.rows < (depth or len(outcomes)))))
            for table in tables
        ]
        candidates.append(
            Candidate(
                run_data=run_data,
                outcomes=outcomes,
                statistic=over_domains(zip(tables, scores.values(), strict=True), average),
                scores=scores,
                looks=looks,
                depth=depth,
                tables={table.name: table for table in paired},
                item_ids=np.array([ids.setdefault(each.item.key, len(ids)) for each in outcomes], dtype=np.intp),
            )
        )
    return candidates


def chosen_metric(runs_data: Sequence[RunData], asked: str | None) -> str:
    """The metric that ranks the models, checked before any reply is needed."""
    metric = asked.strip().lower() if asked else runs_data[0].benchmark.metric
    units: dict[Scale | None, str] = {}
    for run_data in runs_data:
        kinds = {(item.subset, item.task): item for item in run_data.items}
        blank = tabulate(run_data, [Outcome(item=item, status="pending") for item in kinds.values()])
        offered = shared_metrics(blank)
        if "accuracy" in offered:
            offered[POOLED] = offered["accuracy"]
        if metric not in offered:
            raise SetupError(
                f"{run_data.name} has no overall '{metric}' to be ranked by. "
                f"Choose --metric from: {', '.join(offered)}."
            )
        if kind_of(metric) == "error":
            units[unit_of(offered[metric][0], metric)] = run_data.name
    if len(units) > 1:
        raise SetupError(
            f"'{metric}' is on different scales for {' and '.join(units.values())}. "
            "Choose a correlation as --metric, such as srcc."
        )
    return metric
