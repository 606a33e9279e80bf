"""Each group's mean on people's scale, from a model's ratings of all rows and people's of a random few.

This is prediction-powered inference (Angelopoulos et al. 2023), with one slope that all the groups share:

    mean of the truths + slope * (mean prediction of all rows - mean prediction of the rated rows)

The model's bias for a group cancels in the bracket, so a poor model can only fail to narrow the interval. Written as a
mean over all the rows, it can be freed of the prompts' and the subsets' effects like any other mean.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from asyncbench.stats.blocks import BlockMeans, Layout
from asyncbench.stats.groups import GroupEstimates, difference_variances
from asyncbench.stats.jackknife import ALPHA, Floats, Ints, critical_t
from asyncbench.stats.sampling import FEWEST_TRUTHS, Sample, hand_picked, stratified

_DIRECTION_ALPHA = 0.01


@dataclass(frozen=True, slots=True, kw_only=True)
class GroupMeans:
    estimates: GroupEstimates
    items: Ints
    """For each group, the rows that its value rests on."""
    rated: Ints
    """For each group, the rows that have a truth. With none at all, the estimates are the model's own means."""
    model_means: Floats
    """The model's plain means, on its own scale. NaN for a group with no prediction."""
    narrowing: float | None = None
    """The share by which the intervals are narrower than the truths alone would give. It may be below 0."""
    wanted: Ints | None = None
    """For each group, about how many more truths would give an even chance of deciding the top place, if the gaps are
    as they seem. None where even rating every row would not be enough."""
    hand_picked: Sequence[int] = ()
    """The groups whose rated rows are surely unlike their others."""
    opposed: bool = False
    """Whether the predictions fall as the truths rise, beyond doubt."""

    @property
    def more_ratings(self) -> int | None:
        return None if self.wanted is None else int(self.wanted.sum())


def model_means(predictions: Floats, layout: Layout) -> GroupMeans:
    """By the model alone."""
    model = Sample(predictions, layout)
    estimates = BlockMeans(layout.take(model.known), model.known[model.known]).estimates(predictions[model.known])
    return GroupMeans(estimates=estimates, items=model.counts, rated=0 * model.counts, model_means=model.means)


def group_means(predictions: Floats, truths: Floats, layout: Layout) -> GroupMeans:
    """`predictions` and `truths` are NaN where a row has none."""
    if not (known := np.isfinite(truths)).any():
        return model_means(predictions, layout)
    strata = stratified(layout, known)
    model, people = Sample(predictions, strata), Sample(truths, strata)

    # A row that the model failed on stays in, at its group's mean. To drop it would bias the group by its failures.
    sampled = Sample(np.where(known, model.deviations, np.nan), strata)
    raw_slope, slope_variance = fitted_slope(sampled.deviations, people.deviations, layout.clusters, predictions)
    # It is shrunk to 0 as far as it may be chance.
    slope = raw_slope - slope_variance / raw_slope if raw_slope**2 > slope_variance else 0.0
    errors = Sample(truths - slope * model.deviations, strata)

    items, rated = layout.sizes, layout.take(known).sizes
    rows = (rated >= FEWEST_TRUTHS)[layout.groups]
    fit = BlockMeans(layout.take(rows), known[rows])
    estimates = fit.estimates((errors.filled + slope * model.deviations)[rows])
    gaps = np.nan_to_num(fit.means((sampled.filled - model.deviations)[rows]))
    unseen = _unseen_variance(Sample(np.where(known, errors.deviations, np.nan), layout), is_sample=rated < items)
    covariance = estimates.covariance + np.diag(unseen) + bool(slope) * slope_variance * np.outer(gaps, gaps)
    estimates = replace(estimates, covariance=covariance)

    freedom = np.minimum(Sample(estimates.freedom[layout.groups], strata).means, people.counts - 1)
    is_picked = hand_picked(model, people, strata, freedom)[strata.groups]
    return GroupMeans(
        estimates=estimates,
        items=items,
        rated=rated,
        model_means=Sample(predictions, layout).means,
        narrowing=_narrowing(estimates, fit.covariance(people.filled[rows])),
        wanted=_more_ratings(estimates, fit.covariance(errors.filled[rows]), rated, items),
        hand_picked=np.unique(layout.groups[is_picked & rows]).tolist(),
        opposed=_is_opposed(predictions, truths, layout.clusters, raw_slope, slope_variance),
    )


def fitted_slope(x: Floats, y: Floats, clusters: Ints, whole_x: Floats) -> tuple[float, float]:
    """Of deviations `y` on deviations `x`, with its variance. `whole_x` tells how much of `x` may be rounding."""
    spreads = np.bincount(clusters, x * x)
    spread, others = spreads.sum(), spreads.sum() - spreads
    if others.min() <= 1e-9 * spread or spread <= 1e-24 * np.nansum(whole_x**2):
        return 0.0, 0.0
    slope = float(x @ y / spread)
    # How the slope moves without each cluster.
    return slope, float(np.square(np.bincount(clusters, x * (y - slope * x)) / others).sum())


def _is_opposed(predictions: Floats, truths: Floats, clusters: Ints, slope: float, variance: float) -> bool:
    """By the `slope` within the groups. A model may favour the worst group, so all the rows decide only after that."""
    both = np.isfinite(predictions + truths)
    if (freedom := len(np.unique(clusters[both])) - 1) < 1:
        return False
    t = critical_t(freedom, _DIRECTION_ALPHA)
    if slope**2 <= t**2 * variance:
        x, y = (values[both] - values[both].mean() for values in (predictions, truths))
        slope, variance = fitted_slope(x, y, clusters[both], predictions)
    return slope < -t * math.sqrt(variance)


def _unseen_variance(errors: Sample, is_sample: NDArray[np.bool_]) -> Floats:
    """A few ratings may happen to be all alike. Such a group borrows the spread of the others."""
    pooled = errors.deviations @ errors.deviations / max(np.maximum(errors.counts - 1, 0).sum(), 1)
    return np.where(is_sample & (errors.variances <= 1e-12 * pooled), pooled / np.maximum(errors.counts, 1), 0)


def _narrowing(estimates: GroupEstimates, alone: Floats) -> float | None:
    usable = np.isfinite(estimates.values) & (estimates.freedom > 0) & (alone.diagonal() > 0)
    if not usable.any():
        return None
    return float(1 - np.sqrt(estimates.covariance.diagonal()[usable]).sum() / np.sqrt(alone.diagonal()[usable]).sum())


def _more_ratings(estimates: GroupEstimates, reducible: Floats, rated: Ints, items: Ints) -> Ints | None:
    """`reducible` is the part of the covariance that falls in proportion as more rows are rated."""
    top, *rivals = estimates.order or [0]
    wanted = np.maximum(rated, FEWEST_TRUTHS)
    falling = difference_variances(reducible)[top]
    fixed = difference_variances(estimates.covariance)[top] - falling
    for rival in (rival for rival in rivals if not estimates.above[top, rival]):
        pair = [top, rival]
        gap, clusters = estimates.values[top] - estimates.values[rival], estimates.freedom[pair].min() + 1
        most = float((items[pair] / rated[pair]).min())
        for factor in np.geomspace(1, most, 100)[1:]:
            variance = max(fixed[rival] + falling[rival] / factor, 0)
            if clusters > 1 and gap > critical_t(clusters * factor - 1, ALPHA) * math.sqrt(variance):
                break
        else:
            return None
        wanted[pair] = np.maximum(wanted[pair], [math.ceil(count * factor - 1e-9) for count in rated[pair]])
    return wanted - rated if (wanted <= items).all() else None
