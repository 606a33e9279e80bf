"""The metrics: on one table, and averaged over several."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from asyncbench.core.results import Estimate
from asyncbench.scoring.orders import ORDER, order_accuracy, with_unseen_photographs
from asyncbench.stats import correlation
from asyncbench.stats.jackknife import ALPHA, Clusters, Floats, Kind, Statistic, average, dyadic_mean, interval, mean
from asyncbench.tasks.item_scores import ItemScores

POOLED = "accuracy_pooled"
LOWER_IS_BETTER = ("mae", "mse", "mae_truth_scale", "mse_truth_scale", "repeat_sd")
_CORRELATIONS = {
    "srcc": correlation.spearman,
    "plcc": correlation.pearson,
    "krcc": correlation.kendall,
    "rating_score": correlation.rating_score,
    "plcc_logistic": correlation.pearson_after_logistic,
}
_VALUES = {
    "srcc": correlation.spearman_value,
    "plcc": correlation.pearson_value,
    "krcc": correlation.kendall_value,
    "rating_score": correlation.rating_score_value,
}
_LOGISTIC_PARAMETERS = 4
_FEWEST_FOR_INTERVAL = 4

_Part = TypeVar("_Part")


@dataclass(frozen=True, slots=True)
class Measurement:
    statistic: Statistic
    reach: tuple[float, float] | None = None
    """The lowest and highest that unreadable replies could make it. None where there are none."""


def kind_of(metric: str) -> Kind:
    return "correlation" if metric in _CORRELATIONS else "error" if metric in LOWER_IS_BETTER else "share"


def metrics_of(table: ItemScores) -> list[str]:
    means = [name for name in table.columns if name not in ("prediction", "truth", "level")]
    if "level" in table.columns:
        return [ORDER, *means]
    return [*_CORRELATIONS, *means] if "truth" in table.columns else means


def shared_metrics(tables: Sequence[ItemScores]) -> dict[str, list[ItemScores]]:
    """The metrics that can be averaged over these tables, each with the tables that have it."""
    having: dict[str, list[ItemScores]] = defaultdict(list)
    for table in tables:
        for metric in metrics_of(table):
            having[metric].append(table)
    rated = sum("truth" in table.columns for table in tables)
    return {
        metric: own
        for metric, own in having.items()
        if kind_of(metric) != "error" or (len(own) == rated and len({unit_of(table, metric) for table in own}) == 1)
    }


def unit_of(table: ItemScores, metric: str) -> tuple[float, float] | None:
    """The scale that an error is on."""
    return table.subset.truth_scale if metric.endswith("_truth_scale") else table.scale


def counted(table: ItemScores, metric: str) -> NDArray[np.bool_]:
    """The rows that a metric rests on."""
    if metric in _CORRELATIONS:
        return ~np.isnan(table.columns["prediction"]) & ~np.isnan(table.columns["truth"])
    return ~np.isnan(table.columns["prediction" if metric == ORDER else metric])


def statistic_of(table: ItemScores, metric: str) -> Statistic | None:
    rows = counted(table, metric)
    if not rows.any():
        return None
    if metric == ORDER:
        return order_accuracy(table)
    if table.clusters.ndim == 2:
        return dyadic_mean(table.columns[metric][rows], table.clusters[rows])
    if metric not in _CORRELATIONS:
        statistic = mean(table.columns[metric][rows], Clusters(table.clusters[rows]))
        return statistic if math.isfinite(statistic.value) else None
    x, y = table.columns["prediction"][rows], table.columns["truth"][rows]
    if _constant(x) or _constant(y) or (metric == "plcc_logistic" and len(x) <= _LOGISTIC_PARAMETERS):
        return None
    statistic = _CORRELATIONS[metric](x, y, Clusters(table.clusters[rows]))
    return statistic if len(x) >= _FEWEST_FOR_INTERVAL else replace(statistic, freedom=0)


def _constant(values: Floats) -> bool:
    """Means of equal ratings can differ in their last bit."""
    return math.isclose(values.min(), values.max(), rel_tol=1e-13)


def measure(table: ItemScores, metric: str) -> Measurement | None:
    statistic = statistic_of(table, metric)
    if statistic is None:
        return None
    values = list(filter(math.isfinite, _with_replies_filled_in(table, metric)))
    reach = (min(*values, statistic.value), max(*values, statistic.value)) if values else None
    return Measurement(statistic, reach)


def _with_replies_filled_in(table: ItemScores, metric: str) -> Iterable[float]:
    """What the metric would be, were the unreadable replies as harmful or as helpful as they can be."""
    if metric in table.limits:
        places, *ends = table.limits[metric]
        for end in ends:
            cells = table.columns[metric].copy()
            cells[places] = end
            yield float(cells.mean(where=~np.isnan(cells)))
    elif metric in _VALUES and "prediction" in table.limits:
        places, *ends = table.limits["prediction"]
        x, y, read = table.columns["prediction"], table.columns["truth"], counted(table, metric)
        if table.scale is None:  # The ratings that were given then stand for its ends.
            ends = [end.clip(x[read].min(), x[read].max()) for end in ends]
        fills = list(_extreme_ratings(x[read], y[read], y[places], *ends))
        x, y = np.append(x[read], fills[0]), np.append(y[read], y[places])
        for fill in fills:
            x[-len(fill) :] = fill
            yield _VALUES[metric](x, y)


def _extreme_ratings(x: Floats, y: Floats, truths: Floats, low: Floats, high: Floats) -> Iterable[Floats]:
    """Ratings for `truths` that move the correlation of `x` and `y` far. No formula gives the extremes."""
    slope = correlation.pearson_value(x, y) * y.std() / x.std()
    places = np.sort(y).searchsorted(truths) + np.sort(y).searchsorted(truths, side="right")
    share_below = places / (2 * len(y))
    # Too small to matter to PLCC, it ranks the ratings that are filled in at one value.
    nudge = (high - low) * 1e-9 * (share_below - 0.5)
    yield np.where(share_below < 0.5, high, low) - nudge
    yield np.where(share_below < 0.5, low, high) + nudge
    yield np.interp((places - 1) / 2, np.arange(len(x)), np.sort(x) if slope > 0 else -np.sort(-x))
    if slope:
        yield np.clip(x.mean() + (truths - y.mean()) / slope, low, high)


def over_domains(
    parts: Iterable[tuple[ItemScores, _Part | None]], mean_of: Callable[[list[_Part]], _Part]
) -> _Part | None:
    """The mean of the domains' means; with no domains, that is the mean of the subsets."""
    domains: dict[str | None, list[_Part]] = defaultdict(list)
    for table, part in parts:
        if part is not None:
            domains[table.subset.domain].append(part)
    return mean_of([mean_of(own) for own in domains.values()]) if domains else None


def mean_measurement(parts: list[Measurement]) -> Measurement:
    statistic = average([part.statistic for part in parts])
    if not any(part.reach for part in parts):
        return Measurement(statistic)
    lowest, highest = zip(*(part.reach or (part.statistic.value,) * 2 for part in parts), strict=True)
    return Measurement(statistic, (fmean(lowest), fmean(highest)))


def interval_of(statistic: Statistic, metric: str, alpha: float) -> tuple[float, float] | None:
    bounds = interval(statistic, kind_of(metric), alpha=alpha)
    return with_unseen_photographs(statistic, bounds, alpha) if bounds and metric == ORDER else bounds


def estimate(measurement: Measurement | None, metric: str, *, alpha: float = ALPHA) -> Estimate:
    if measurement is None:
        return Estimate()
    statistic = measurement.statistic
    low, high = interval_of(statistic, metric, alpha) or (None, None)
    worst, best = measurement.reach or (None, None)
    if metric in LOWER_IS_BETTER:
        worst, best = best, worst
    return Estimate(value=statistic.value, low=low, high=high, n=statistic.n, worst=worst, best=best)
