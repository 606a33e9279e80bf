"""Warnings about what the scores rest on. Those about the replies themselves are in reply_checks.py."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from asyncbench.core.items import Notice
from asyncbench.core.messages import PERMANENT
from asyncbench.core.results import Scores
from asyncbench.core.run_data import Outcome, RunData
from asyncbench.scoring.metrics import counted, metrics_of
from asyncbench.tasks.item_scores import ItemScores

ENOUGH = 30
"""Items or clusters, for an interval to be trusted."""


def listed(names: Iterable[str], most: int = 8) -> str:
    every = list(names)
    return ", ".join(every[:most]) + (f" and {len(every) - most:,} more" if len(every) > most else "")


def sample_warnings(tables: Iterable[ItemScores]) -> Iterator[Notice]:
    items, units = {}, {}
    for table in tables:
        used = counted(table, metrics_of(table)[0])
        if used.any() or np.isfinite(table.columns.get("truth", [])).any():
            items[table.name] = int(used.sum())
            units[table.name] = (
                np.count_nonzero(np.bincount(table.clusters[used])) if table.clusters.ndim == 1 else items[table.name]
            )
    if few := [f"{name} ({count})" for name, count in items.items() if count < ENOUGH]:
        yield Notice(
            code="few_items",
            message=f"Fewer than {ENOUGH} items are scored in: {listed(few)}. "
            "Scores and intervals are rough; use more items before you rely on them.",
        )
    if few := [f"{name} ({units[name]})" for name in items if units[name] < min(ENOUGH, items[name])]:
        yield Notice(
            code="few_clusters",
            message=f"The items come from fewer than {ENOUGH} clusters in: {listed(few)}. Intervals may be "
            "too narrow; more clusters would help, and more items from the same ones would not.",
        )


def lone_candidates(outcomes: Iterable[Outcome]) -> float:
    """The share of the replies with probabilities that have only one candidate, where that is most of them. Else 0."""
    alone = [len(answer.token_probs) == 1 for outcome in outcomes for answer in outcome.answers if answer.token_probs]
    return share if alone and (share := sum(alone) / len(alone)) > 0.5 else 0


def candidate_warnings(outcomes: Iterable[Outcome]) -> Iterator[Notice]:
    if share := lone_candidates(outcomes):
        yield Notice(
            code="one_candidate",
            message=f"The service gave only one candidate token for {share:.0%} of the replies. Those are the model's "
            "top choice, and not token ratings, which weigh several levels. Use --rating text, or another model.",
        )


def failure_warnings(run_data: RunData) -> Iterator[Notice]:
    if run_data.failures:
        causes = Counter(failure.cause for failure in run_data.failures.values())
        key, example = min(run_data.failures.items())
        permanent = any(failure.kind == PERMANENT for failure in run_data.failures.values())
        yield Notice(
            code="failed_items",
            message=f"No reply came for {len(run_data.failures):,} of the items, which are in no metric: "
            f"{listed(f'{cause} ({count:,})' for cause, count in causes.most_common())}. "
            f"For {key}: {example.message.rstrip('.')}. "
            f"To ask again, resume the run{' with --retry-failed' if permanent else ''}.",
        )


def gap_warnings(run_data: RunData, subsets: dict[str, Scores]) -> Iterator[Notice]:
    without_truth = sum(scores.without_truth for scores in subsets.values())
    if without_truth and without_truth == len(run_data.items):
        yield Notice(
            code="no_truth",
            message="No item has a truth, so there are counts and the spread of the answers, but no scores. "
            "If the table has human ratings, name them with --truth-column.",
        )
    elif without_truth:
        yield Notice(
            code="missing_truths",
            message=f"There is no truth for {without_truth:,} of the {len(run_data.items):,} items. "
            "They are counted, and left out of the metrics that need one.",
        )
    undefined = [
        f"{name} ({', '.join(nulls)})"
        for name, scores in subsets.items()
        if scores.without_truth < scores.counts.items
        and (nulls := [metric for metric, estimate in scores.metrics.items() if estimate.low is None])
    ]
    if undefined:
        yield Notice(
            code="undefined_metric",
            message=f"A value or its interval is undefined in: {listed(undefined, 4)}. A value needs "
            "readable replies; a correlation, ratings and truths that vary; an interval, several items "
            "from two clusters or more. Check the counts and the spread of the answers.",
        )


def partial_warning(lacking: list[str]) -> Notice:
    return Notice(
        code="partial_mean",
        message=f"The overall score lacks {listed(lacking)}. Set it only beside scores over the same subsets.",
    )
