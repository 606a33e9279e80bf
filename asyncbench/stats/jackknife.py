"""Values that carry their uncertainty, by the cluster jackknife, and the intervals made from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from statistics import NormalDist
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Kind = Literal["correlation", "share", "error"]

ALPHA = 0.05
_ROUNDING = 1e-12


class Clusters:
    """Which rows belong together. A row that stands alone is a cluster of one."""

    def __init__(self, labels: Ints) -> None:
        self.labels, self.sizes = np.unique(labels, return_counts=True)
        self.of_row = self.labels.searchsorted(labels)
        self.rows = len(labels)
        self.rows_without = np.maximum(self.rows - self.sizes, 1)

    def sums(self, values: NDArray[np.number]) -> Floats:
        return np.bincount(self.of_row, values).astype(np.float64, copy=False)

    def means_without(self, values: NDArray[np.number]) -> Floats:
        """For each cluster, the mean of all the other rows."""
        means: Floats = (values.sum(dtype=np.float64) - self.sums(values)) / self.rows_without
        return means


@dataclass(frozen=True, slots=True, kw_only=True)
class Statistic:
    value: float
    n: int
    labels: Ints
    """The clusters that it rests on."""
    shifts: Floats
    """How the value moves without each cluster, scaled so that the squares add up to its variance."""
    freedom: float
    """Degrees of freedom: 0 where there is too little for an interval."""

    @property
    def variance(self) -> float:
        return float(self.shifts @ self.shifts)


def jackknife(value: float, left_out: Floats, clusters: Clusters) -> Statistic:
    """`left_out` holds the value without each cluster in turn."""
    count = len(left_out)
    # Kish's effective number: a few large clusters among many small ones are still few.
    effective = clusters.rows**2 / float(clusters.sizes @ clusters.sizes)
    return Statistic(
        value=value,
        n=clusters.rows,
        labels=clusters.labels,
        shifts=(left_out - left_out.mean()) * math.sqrt((count - 1) / count),
        freedom=max(effective - 1, 1) if count > 1 else 0,
    )


def mean(values: Floats, clusters: Clusters) -> Statistic:
    return jackknife(float(values.mean()), clusters.means_without(values), clusters)


def dyadic_mean(values: Floats, ends: Ints) -> Statistic:
    """The mean of rows that each join two things, such as a pair of images. Rows that share one are not independent.

    The variance is that of Aronow, Samii and Assenova (2015), and never less than independent rows would have.
    """
    errors = (values - values.mean()) / len(values)
    nodes = Clusters(ends.ravel())
    sums = nodes.sums(np.repeat(errors, 2))
    # The nodes' squares count each row's own twice.
    squares, own = float(sums @ sums), float(errors @ errors)
    effective = min(nodes.rows**2 / float(nodes.sizes @ nodes.sizes), len(values))
    variance = max(squares - own, own) * effective / max(effective - 3, 1)
    if squares <= _ROUNDING * own:  # The errors cancel at every node.
        sums, squares = np.ones(len(sums)), len(sums)
    return Statistic(
        value=float(values.mean()),
        n=len(values),
        labels=nodes.labels,
        shifts=sums * math.sqrt(variance / squares),
        freedom=max(effective - 1, 1) if len(values) > 1 else 0,
    )


def blend(first: Statistic, second: Statistic, weights: tuple[float, float]) -> Statistic:
    """A weighted sum of two statistics of the same rows."""
    return replace(
        first,
        value=weights[0] * first.value + weights[1] * second.value,
        shifts=weights[0] * first.shifts + weights[1] * second.shifts,
    )


def average(parts: Sequence[Statistic]) -> Statistic:
    """The plain mean of statistics of different rows. A cluster that several share moves them together."""
    if len(parts) == 1:
        return parts[0]
    clusters = Clusters(np.concatenate([part.labels for part in parts]))
    return Statistic(
        value=sum(part.value for part in parts) / len(parts),
        n=sum(part.n for part in parts),
        labels=clusters.labels,
        shifts=clusters.sums(np.concatenate([part.shifts for part in parts])) / len(parts),
        freedom=min(_pooled_freedom(parts), len(clusters.labels) - 1),
    )


def _pooled_freedom(parts: Sequence[Statistic]) -> float:
    """Welch and Satterthwaite's."""
    if not all(part.freedom for part in parts):
        return 0
    total = sum(part.variance for part in parts)
    if not 0 < total < math.inf:
        return sum(part.freedom for part in parts)
    return 1 / sum((part.variance / total) ** 2 / part.freedom for part in parts)


def interval(statistic: Statistic, kind: Kind, *, alpha: float = ALPHA) -> tuple[float, float] | None:
    """Student's interval, on a scale where the kind of statistic is close to normal."""
    value, error = statistic.value, math.sqrt(statistic.variance)
    if not statistic.freedom or not math.isfinite(error):
        return None
    t = critical_t(statistic.freedom, alpha)
    # Where all clusters agree, the data shows no variance. This share of them could still be different.
    unseen = t**2 / (len(statistic.labels) + t**2)
    if kind == "error":
        factor = math.exp(min(t * error / value, 20)) if value else 1
        low, high = value / factor, value * factor
    elif kind == "share":
        spread = value * (1 - value)
        if min(error, spread) > _ROUNDING:
            unseen = t**2 / (spread / error**2 + t**2)
        # Wilson's interval, on the number of independent items that would give this variance.
        centre = value + unseen * (0.5 - value)
        reach = math.sqrt(unseen * (1 - unseen) * max(spread, 0) + unseen**2 / 4)
        low, high = max(centre - reach, 0), min(centre + reach, 1)
    elif min(error, 1 - abs(value)) > _ROUNDING:
        centre, reach = math.atanh(value), t * error / (1 - value**2)
        low, high = math.tanh(centre - reach), math.tanh(centre + reach)
    else:
        low, high = max(value - unseen, -1), min(value + unseen, 1)
    return min(low, value), max(high, value)


@lru_cache(maxsize=1024)
def critical_t(freedom: float, alpha: float) -> float:
    """Student's t that leaves `alpha` in the two tails."""
    if freedom < 30 or alpha < 0.001:
        from scipy.special import stdtrit

        return -float(stdtrit(freedom, alpha / 2))
    # Abramowitz and Stegun 26.7.5. Importing scipy would take longer than scoring a usual run.
    z = NormalDist().inv_cdf(1 - alpha / 2)
    return (
        z
        + (z**3 + z) / (4 * freedom)
        + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
        + (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / (384 * freedom**3)
    )
