"""A column that is known for a sample of each group's rows, and whether that sample looks random."""

import numpy as np
from numpy.typing import NDArray

from asyncbench.stats.blocks import Layout
from asyncbench.stats.groups import GroupEstimates
from asyncbench.stats.jackknife import ALPHA, Floats, critical_t

_FALSE_ALARM_RATE = 0.001
_MATERIAL_GAP = 0.2
"""In standard deviations. Among very many rated rows, a far smaller gap would be beyond chance."""


class Sample:
    """`values` are NaN outside the sample."""

    def __init__(self, values: Floats, layout: Layout) -> None:
        self.known = np.isfinite(values)
        self.counts = layout.sums(self.known).astype(np.intp)
        divisors = np.maximum(self.counts, 1)
        self.means = np.where(self.counts > 0, layout.sums(np.nan_to_num(values)) / divisors, np.nan)
        centres = self.means[layout.groups]
        # The mean of equal values can differ from them in its last bit.
        self.deviations = np.where(np.abs(values - centres) > 1e-12 * np.abs(centres), values - centres, 0)
        self.variances = layout.sums(self.deviations**2) / np.maximum(self.counts - 1, 1)
        self.filled = centres + (layout.sizes / divisors)[layout.groups] * self.deviations
        """A value for every row that is right on average, if the sample is random."""


def hand_picked(
    estimates: GroupEstimates, model: Sample, people: Sample, layout: Layout, slope: float
) -> tuple[list[int], list[int]]:
    """The groups whose rated rows differ from the rest beyond doubt; and those where that may have made the winner.

    `slope` is the one by which the model's ratings corrected the `estimates`.
    """

    def gaps_in(signal: Floats, alpha: float, least: float = 0) -> Floats:
        """The rated rows' mean less that of all, or 0 where that may be chance."""
        gaps, errors, spreads = _rated_less_all(signal, people.known, layout)
        t = np.array([critical_t(max(freedom, 1), alpha) for freedom in estimates.freedom])
        beyond = np.abs(gaps) > np.maximum(t * errors, (least + 1e-9) * spreads)
        return np.where(beyond & np.isfinite(estimates.values), gaps, 0)

    # With no model to tell, people's ratings of the other groups show how easy each prompt and subset is.
    eases = [np.bincount(own, people.deviations).astype(float)[own] for own in (layout.clusters, layout.subsets)]
    signals = [model.deviations] if model.known.any() else eases
    alpha = _FALSE_ALARM_RATE / layout.group_count
    picked = np.flatnonzero(np.any([gaps_in(signal, alpha, _MATERIAL_GAP) for signal in signals], axis=0)).tolist()
    if picked or not (slope and estimates.decided):
        return picked, []
    # Had the rows been picked by their quality, the model would show only this share of their gap.
    shown = (model.deviations @ people.deviations) / (people.deviations @ people.deviations)
    biases = gaps_in(model.deviations, ALPHA) * (1 / shown - slope)
    top, values = estimates.order[0], estimates.values - biases
    is_top = np.arange(len(values)) == top
    if (is_top | (values[top] - values > estimates.margins[top])).all():
        return [], []
    return [], np.flatnonzero(np.where(is_top, biases > 0, biases < 0)).tolist()


def _rated_less_all(signal: Floats, rated: NDArray[np.bool_], layout: Layout) -> tuple[Floats, Floats, Floats]:
    """For each group: that gap in the signal's mean, its standard error under random choice, and the signal's SD."""
    every = Sample(signal, layout)
    sample = Sample(np.where(rated, every.deviations, np.nan), layout)
    sizes, counts = np.maximum(every.counts, 1), np.maximum(sample.counts, 1)
    by_rows = every.variances * (1 / counts - 1 / sizes)
    shifts = sample.deviations / counts[layout.groups] - every.deviations / sizes[layout.groups]
    by_clusters = layout.cross(layout.clusters, shifts).power(2).sum(0)
    return np.nan_to_num(sample.means), np.sqrt(np.maximum(by_rows, by_clusters)), np.sqrt(every.variances)
