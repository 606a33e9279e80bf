"""Mapping a model's ratings, or a blend of several models', onto the human scale."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from asyncbench.core.errors import SetupError
from asyncbench.core.exported import BestModel, Calibration
from asyncbench.core.items import Item, Notice
from asyncbench.core.results import Estimate
from asyncbench.core.run_data import Outcome, RunData, total_usd
from asyncbench.scoring.caveats import listed
from asyncbench.scoring.fields import require_moderate
from asyncbench.scoring.summary import cost_per_1000_usd
from asyncbench.stats.blend import Agreement, Blend, fewest, fit_blend
from asyncbench.stats.groups import coded
from asyncbench.tasks.item_scores import column


class Calibrated(NamedTuple):
    values: dict[str, float]
    """By item key."""
    subsets: dict[str, Calibration]
    warnings: list[Notice]


def calibrate(runs_data: Sequence[RunData], judged: Sequence[list[Outcome]]) -> Calibrated:
    """Each subset has its own fit. One with too few truths has none, and it is an error if that is true of all."""
    rated: dict[str, dict[str, Item]] = defaultdict(dict)
    for item in (
        item for run_data in runs_data for item in run_data.items if item.task not in ("choice", "pair", "vote")
    ):
        if item.truth is not None or item.key not in rated[item.subset]:
            rated[item.subset][item.key] = item
    if not rated:
        raise SetupError("--calibrate maps ratings onto the human scale, and these are questions. Leave it out.")
    predictions = [{outcome.item.key: outcome.prediction for outcome in outcomes} for outcomes in judged]
    values: dict[str, float] = {}
    subsets, shortfalls = {}, {}
    for subset, items in rated.items():
        ratings = np.column_stack([column([own.get(key) for key in items]) for own in predictions])
        truths = column([item.truth for item in items.values()])
        require_moderate(ratings, truths)
        clusters = coded([item.cluster or key for key, item in items.items()])[1]
        about = next(each.benchmark.subsets[subset] for each in runs_data if subset in each.benchmark.subsets)
        low, high = sorted(about.sign * end for end in about.truth_scale or (-math.inf, math.inf))
        if blend := fit_blend(ratings, about.sign * truths, clusters, seed=runs_data[0].seed, scale=(low, high)):
            values |= compress(zip(items, (about.sign * blend.values).tolist(), strict=True), np.isfinite(blend.values))
            own = ([each for each in outcomes if each.item.subset == subset] for outcomes in judged)
            subsets[subset] = _calibration(blend, runs_data, list(map(cost_per_1000_usd, runs_data, own)))
        else:
            known = clusters[np.isfinite(truths) & np.isfinite(ratings).any(1)]
            apart = len(set(known))
            shortfalls[subset] = f"{subset} has {len(known)}" + (f" in {apart}" if apart < len(known) else "")
    if not subsets:
        rows, fewest_clusters = fewest(len(runs_data))
        raise SetupError(
            f"--calibrate needs at least {rows} rows of a subset, in {fewest_clusters} clusters or more, with both a "
            f"truth and a readable rating: {listed(shortfalls.values())}. Add truths, or leave it out."
        )
    return Calibrated(values, subsets, list(_warnings(subsets, list(shortfalls))))


def _calibration(blend: Blend, runs_data: Sequence[RunData], costs: list[float | None]) -> Calibration:
    total = total_usd(costs)
    found = Calibration(n=blend.n, extrapolated=blend.extrapolated, cost_per_1000_usd=total)
    if not blend.representative:
        return found
    found = found.model_copy(update={"baseline_mae": blend.baseline_mae} | _figures(blend.agreement, total))
    if len(runs_data) == 1:
        return found
    names, best = [run_data.name for run_data in runs_data], blend.best_model
    of_blend = {
        "best_model": BestModel(name=names[best], **_figures(blend.best_agreement, costs[best])),
        "gain": Estimate(**blend.gain._asdict(), n=blend.n),
        "helps": blend.helps,
        "weights": dict(zip(names, blend.weights.tolist(), strict=True)),
    }
    return found.model_copy(update=of_blend)


def _figures(agreement: Agreement, cost: float | None) -> dict[str, Any]:
    figures = {f"cross_validated_{name}": getattr(agreement, name) for name in ("srcc", "plcc", "mae", "rmse")}
    return figures | {"cost_per_1000_usd": cost}


def _warnings(subsets: dict[str, Calibration], lacking: list[str]) -> Iterator[Notice]:
    if lacking:
        message = f"Too few rows have both a truth and a rating, so nothing is calibrated in: {listed(lacking)}."
        yield Notice(code="not_calibrated", message=message)
    if unlike := [name for name, own in subsets.items() if own.baseline_mae is None]:
        yield Notice(
            code="ratings_not_random",
            message=f"The rows that people rated are unlike the rest in: {listed(unlike)}. The calibrated column keeps "
            "the model's order, but its accuracy is unknown. Have people rate a random sample.",
        )
    if idle := [f"{name} ({own.best_model.name})" for name, own in subsets.items() if own.best_model and not own.helps]:
        yield Notice(
            code="blend_does_not_help",
            message=f"The blend is not shown to be better than the best single model in: {listed(idle)}. "
            "Use that model alone, which costs less, or add truths to tell them apart.",
        )
