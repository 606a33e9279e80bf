"""Each group's mean on people's scale, from a model's ratings of all rows and people's of a random few.

This is prediction-powered inference (Angelopoulos et al. 2023), with one slope that all the groups share:

    mean of the truths + slope * (mean prediction of all rows - mean prediction of the rated rows)

The model's bias for a group cancels in the bracket, so a poor model can only fail to narrow the interval.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from asyncbench.stats.groups import GroupEstimates, difference_variance
from asyncbench.stats.jackknife import ALPHA, Floats, Ints, critical_t

FEWEST_TRUTHS = 5
"""A group with fewer has no corrected value."""


@dataclass(frozen=True, slots=True, kw_only=True)
class GroupMeans:
    estimates: GroupEstimates
    items: Ints
    """For each group, the rows that its value rests on."""
    rated: Ints
    """For each group, the rows that have a truth."""
    model_means: Floats
    """The model's own means, on its own scale. NaN for a group with no prediction."""
    corrected: bool
    """False where no row has a truth, and the estimates are the model's own means."""
    slope: float | None = None
    narrowing: float | None = None
    """The share by which the intervals are narrower than the truths alone would give. It may be below 0."""
    more_ratings: int | None = None
    """About how many more truths would give an even chance of deciding the top place, if the gaps are as they
    seem. 0 where it is decided, and None where even rating every row would not be enough."""


@dataclass(frozen=True, slots=True)
class _Means:
    """Each group's mean of some rows, and how far each cluster moves it."""

    values: Floats
    counts: Ints
    deviations: Floats
    """Each row's value less its group's mean, or 0 where it has none."""
    shifts: csr_array
    """Clusters by groups, scaled so that their products add up to the covariance."""
    freedom: Floats


def group_means(
    predictions: Floats, truths: Floats, groups: ArrayLike, clusters: ArrayLike | None = None
) -> GroupMeans:
    """`predictions` and `truths` are NaN where a row has none. Rows of one cluster, such as a prompt, move together.

    Within each group, the rows that have a truth must be a random sample.
    """
    labels, group = np.unique(np.asarray(groups, dtype=str), return_inverse=True)
    cluster = np.arange(len(group)) if clusters is None else np.unique(np.asarray(clusters), return_inverse=True)[1]
    names = tuple(labels.tolist())

    def means(values: Floats) -> _Means:
        return _means(values, group, cluster, len(names))

    own, alone = means(predictions), means(truths)
    if not alone.counts.any():
        plain = GroupEstimates(names=names, values=own.values, covariance=_products(own.shifts), freedom=own.freedom)
        return GroupMeans(
            estimates=plain, items=own.counts, rated=alone.counts, model_means=own.values, corrected=False
        )

    # A row that the model failed on stays in, at its group's mean. To drop it would bias the group by its failures.
    centred = means(own.deviations)
    sampled = means(np.where(np.isfinite(truths), own.deviations, np.nan))
    slope, slope_variance = _pooled_slope(sampled, alone, cluster)
    errors = means(truths - slope * own.deviations)
    gaps = np.nan_to_num(sampled.values)
    covariance = _products(errors.shifts + slope * centred.shifts) + slope_variance * np.outer(gaps, gaps)
    covariance += np.diag(_unseen_variance(errors, is_sample=alone.counts < centred.counts))
    usable = alone.counts >= FEWEST_TRUTHS
    estimates = GroupEstimates(
        names=names, values=np.where(usable, errors.values, np.nan), covariance=covariance, freedom=alone.freedom
    )
    return GroupMeans(
        estimates=estimates,
        items=centred.counts,
        rated=alone.counts,
        model_means=own.values,
        corrected=True,
        slope=slope,
        narrowing=_narrowing(covariance, _products(alone.shifts), usable & (alone.freedom > 0)),
        more_ratings=_more_ratings(estimates, _products(errors.shifts), alone.counts, centred.counts),
    )


def _means(values: Floats, group: Ints, cluster: Ints, group_count: int) -> _Means:
    known = np.isfinite(values)
    counts = np.bincount(group[known], minlength=group_count)
    sums = np.bincount(group[known], values[known], minlength=group_count)
    means = np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)
    deviations = np.where(known, values - means[group], 0)
    cells, cell, sizes = np.unique(cluster[known] * group_count + group[known], return_inverse=True, return_counts=True)
    cell_cluster, cell_group = np.divmod(cells, group_count)
    shares = sizes / counts[cell_group]
    # A cluster pulls the mean towards itself, which hides part of its deviation (Bell and McCaffrey 2002).
    shifts = np.bincount(cell, deviations[known]) / counts[cell_group] / np.sqrt(np.where(shares < 1, 1 - shares, 1))
    # Kish's effective number of clusters.
    concentration = np.bincount(cell_group, shares**2, minlength=group_count)
    varied = (concentration > 0) & (concentration < 1)
    return _Means(
        means,
        counts,
        deviations,
        csr_array((shifts, (cell_cluster, cell_group)), shape=(cluster.max(initial=0) + 1, group_count)),
        np.where(varied, np.maximum(1 / np.where(varied, concentration, 1) - 1, 1), 0),
    )


def _products(shifts: csr_array) -> Floats:
    return np.asarray((shifts.T @ shifts).toarray(), dtype=float)


def _pooled_slope(predictions: _Means, truths: _Means, cluster: Ints) -> tuple[float, float]:
    """The slope within groups, shrunk to 0 as far as it may be chance, and its variance."""
    x, y = predictions.deviations, truths.deviations
    spreads = np.bincount(cluster, x * x)
    spread, others = spreads.sum(), spreads.sum() - spreads
    if others.min() <= 1e-9 * spread or spread <= 1e-20 * np.nansum(predictions.values**2):
        return 0.0, 0.0
    slope = float(x @ y / spread)
    # How the slope moves without each cluster.
    variance = float(np.square(np.bincount(cluster, x * (y - slope * x)) / others).sum())
    if slope**2 <= variance:
        return 0.0, 0.0
    return slope - variance / slope, variance


def _unseen_variance(errors: _Means, is_sample: NDArray[np.bool_]) -> Floats:
    """A few ratings may happen to be all alike. Such a group borrows the spread of the others."""
    pooled = errors.deviations @ errors.deviations / max(np.maximum(errors.counts - 1, 0).sum(), 1)
    expected = pooled / np.maximum(errors.counts, 1)
    return np.where(is_sample & (_products(errors.shifts).diagonal() <= 1e-12 * expected), expected, 0)


def _narrowing(corrected: Floats, alone: Floats, usable: NDArray[np.bool_]) -> float | None:
    usable = usable & (alone.diagonal() > 0)
    if not usable.any():
        return None
    return float(1 - np.sqrt(corrected.diagonal()[usable]).sum() / np.sqrt(alone.diagonal()[usable]).sum())


def _more_ratings(estimates: GroupEstimates, reducible: Floats, rated: Ints, items: Ints) -> int | None:
    """`reducible` is the part of the covariance that falls in proportion as more rows are rated."""
    order = estimates.order
    wanted = np.maximum(rated, FEWEST_TRUTHS)
    for rival in order[1:]:
        pair = [order[0], rival]
        if (estimates.difference(*pair).low or 0) > 0:
            continue
        gap, clusters = estimates.values[order[0]] - estimates.values[rival], estimates.freedom[pair].min() + 1
        falling = difference_variance(reducible, *pair)
        fixed = difference_variance(estimates.covariance, *pair) - falling
        most = float((items[pair] / rated[pair]).min())
        for factor in np.geomspace(1, most, 100)[1:]:
            variance = max(fixed + falling / factor, 0)
            if clusters > 1 and gap > critical_t(clusters * factor - 1, ALPHA) * math.sqrt(variance):
                break
        else:
            return None
        wanted[pair] = np.maximum(wanted[pair], [math.ceil(count * factor - 1e-9) for count in rated[pair]])
    return int((wanted - rated).sum()) if (wanted <= items).all() else None
