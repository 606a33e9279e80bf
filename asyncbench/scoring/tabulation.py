"""From outcomes to a table of numbers for each subset. Each task adds its own columns."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from asyncbench.core.columns import batched
from asyncbench.core.items import Subset
from asyncbench.core.run_data import Outcome, RunData
from asyncbench.stats.jackknife import Ints
from asyncbench.tasks.base import values_by_variant
from asyncbench.tasks.item_scores import GrowingScores, ItemScores, column
from asyncbench.tasks.prompt_builder import PromptBuilder

_MOST_CLUSTERS = 100_000


def tabulate(run_data: RunData, outcomes: Iterable[Outcome]) -> list[ItemScores]:
    """In the benchmark's order of subsets. Only a batch of the outcomes is held at a time."""
    tables: dict[str, GrowingScores] = {}
    labels: dict[str, int] = {}
    start = 0
    for batch in batched(outcomes):
        clusters, rows_of = _clusters(run_data, batch, labels, start), defaultdict(list)
        for row, outcome in enumerate(batch):
            rows_of[outcome.item.subset].append(row)
        for name, rows in rows_of.items():
            piece = _measured(run_data, name, [batch[row] for row in rows], np.array(rows) + start, clusters[rows])
            tables.setdefault(name, GrowingScores(piece)).add(piece)
        start += len(batch)
    return [tables[name].whole() for name in dict.fromkeys([*run_data.benchmark.subsets, *tables]) if name in tables]


def merge_clusters(tables: list[ItemScores]) -> None:
    """Merges a large run's clusters at random. The jackknife then gives the same intervals in far less memory."""
    if (rows := sum(len(table.rows) for table in tables)) > _MOST_CLUSTERS:
        groups = np.random.default_rng(0).integers(_MOST_CLUSTERS, size=rows, dtype=np.int32)
        for table in tables:
            if table.clusters.ndim == 1 and "level" not in table.columns:  # Else a metric reads the labels themselves.
                table.clusters[:] = groups[table.clusters]


def clusters_of(run_data: RunData, outcomes: list[Outcome]) -> Ints:
    """A label for each outcome, or two where it is about a pair of images."""
    return _clusters(run_data, outcomes, {}, 0)


def _measured(run_data: RunData, name: str, outcomes: list[Outcome], rows: Ints, clusters: Ints) -> ItemScores:
    subset = run_data.benchmark.subsets.get(name, Subset())
    scale = next((outcome.item.scale for outcome in outcomes if outcome.item.scale), subset.truth_scale)
    table = ItemScores(name=name, subset=subset, scale=scale, rows=rows, clusters=clusters)
    for task in PromptBuilder(run_data.benchmark, run_data.asking).tasks_of(outcome.item for outcome in outcomes):
        task.measure(table, outcomes, repeats=run_data.repeats)
    if run_data.repeats > 1:
        table.columns["self_agreement"] = column([_agreement(outcome) for outcome in outcomes])
    return table


def _clusters(run_data: RunData, outcomes: list[Outcome], labels: dict[str, int], start: int) -> Ints:
    """`labels` are those given to the `start` outcomes before these."""
    builder = PromptBuilder(run_data.benchmark, run_data.asking)
    if outcomes and builder.task(outcomes[0].item).ends(outcomes[0].item):
        ends = (builder.task(outcome.item).ends(outcome.item) for outcome in outcomes)
        return np.array([[labels.setdefault(end, len(labels)) for end in both] for both in ends])
    clusters = np.arange(start, start + len(outcomes))
    for row, outcome in enumerate(outcomes):
        if outcome.item.cluster is not None:
            clusters[row] = labels.setdefault(outcome.item.cluster, start + row)
    return clusters


def _agreement(outcome: Outcome) -> float | None:
    """The chance that two readable replies to the same request say the same."""
    variants = values_by_variant(outcome).values()
    pairs = sum(math.comb(len(values), 2) for values in variants)
    alike = sum(math.comb(count, 2) for values in variants for count in Counter(values).values())
    return alike / pairs if pairs else None
