"""From outcomes to a table of numbers for each subset. Each task adds its own columns."""

import math
from collections import Counter

import numpy as np

from asyncbench.core.evidence import Evidence, Outcome
from asyncbench.core.items import Subset
from asyncbench.stats.jackknife import Ints
from asyncbench.tasks.base import values_by_variant
from asyncbench.tasks.item_scores import ItemScores, column
from asyncbench.tasks.script import Script


def tabulate(evidence: Evidence, outcomes: list[Outcome]) -> list[ItemScores]:
    """In the benchmark's order of subsets."""
    script = Script(evidence.benchmark, evidence.asking)
    rows_of: dict[str, list[int]] = {name: [] for name in evidence.benchmark.subsets}
    for row, outcome in enumerate(outcomes):
        rows_of.setdefault(outcome.item.subset, []).append(row)
    clusters = clusters_of(evidence, outcomes)
    tables = []
    for name, rows in rows_of.items():
        if not rows:
            continue
        own = [outcomes[row] for row in rows]
        subset = evidence.benchmark.subsets.get(name, Subset())
        scale = next((outcome.item.scale for outcome in own if outcome.item.scale), subset.truth_scale)
        table = ItemScores(name=name, subset=subset, scale=scale, rows=np.array(rows), clusters=clusters[rows])
        for task in script.tasks_of(outcome.item for outcome in own):
            task.measure(table, own, repeats=evidence.repeats)
        if evidence.repeats > 1:
            table.columns["self_agreement"] = column([_agreement(outcome) for outcome in own])
        tables.append(table)
    return tables


def clusters_of(evidence: Evidence, outcomes: list[Outcome]) -> Ints:
    """A label for each outcome, or two where it is about a pair of images."""
    script = Script(evidence.benchmark, evidence.asking)
    labels: dict[str, int] = {}
    if outcomes and script.task(outcomes[0].item).ends(outcomes[0].item):
        ends = (script.task(outcome.item).ends(outcome.item) for outcome in outcomes)
        return np.array([[labels.setdefault(end, len(labels)) for end in both] for both in ends])
    clusters = np.arange(len(outcomes))
    for row, outcome in enumerate(outcomes):
        if outcome.item.cluster is not None:
            clusters[row] = labels.setdefault(outcome.item.cluster, row)
    return clusters


def _agreement(outcome: Outcome) -> float | None:
    """The chance that two readable replies to the same request say the same."""
    variants = values_by_variant(outcome).values()
    pairs = sum(math.comb(len(values), 2) for values in variants)
    alike = sum(math.comb(count, 2) for values in variants for count in Counter(values).values())
    return alike / pairs if pairs else None
