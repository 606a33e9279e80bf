"""A column that is known for a sample of each group's rows, and whether that sample looks random."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from asyncbench.stats.blocks import Layout
from asyncbench.stats.jackknife import Floats, Ints, critical_t

FEWEST_TRUTHS = 5
"""A group with fewer has no corrected value."""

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


def stratified(layout: Layout, rated: NDArray[np.bool_]) -> Layout:
    """With each subset of a group as a group of its own, since a survey rates as many of a small subset as of a large.

    A group stays whole if one of its subsets has too few ratings to stand for itself.
    """
    cells = layout.cells
    is_thin = np.bincount(cells, rated) < np.minimum(FEWEST_TRUTHS, np.bincount(cells))
    stays_whole = layout.sums(is_thin[cells]) > 0
    found, strata = np.unique(np.where(stays_whole[layout.groups], layout.groups, cells), return_inverse=True)
    return replace(layout, group_count=len(found), groups=strata)


def hand_picked(model: Sample, people: Sample, layout: Layout, freedom: Floats) -> NDArray[np.bool_]:
    """For each group, whether its rated rows differ from the rest beyond doubt, so that its value can't be trusted."""
    signals = model.deviations, 1.0 * model.known, _guessed_ratings(model, people, layout)
    return np.asarray(np.any([_differs(signal, people, layout, freedom) for signal in signals], axis=0))


def _guessed_ratings(model: Sample, people: Sample, layout: Layout) -> Floats:
    """Each row's rating, from all that is known of the unrated rows too. It is 0 where that foretells nothing.

    A weak judge sees little by itself, but the other groups' rows show how easy each prompt and subset is.
    """
    clues = np.column_stack(
        [
            model.deviations,
            _in_other_groups(model, layout.clusters, layout),
            _in_other_groups(people, layout.clusters, layout),
            _in_other_groups(people, layout.subsets, layout),
        ]
    )
    rated = np.column_stack([Sample(np.where(people.known, clue, np.nan), layout).deviations for clue in clues.T])
    weights, _, rank, _ = np.linalg.lstsq(rated, people.deviations)
    by_chance = rank / max(np.maximum(people.counts - 1, 0).sum(), 1) * np.square(people.deviations).sum()
    guesses: Floats = clues @ weights
    return guesses if np.square(rated @ weights).sum() > by_chance else np.zeros_like(guesses)


def _in_other_groups(sample: Sample, blocks: Ints, layout: Layout) -> Floats:
    """For each row, the mean deviation of the other groups' rows in its block, or 0 where they have none."""
    cells = np.unique(blocks * layout.group_count + layout.groups, return_inverse=True)[1]
    sums, counts = (
        np.bincount(blocks, values)[blocks] - np.bincount(cells, values)[cells]
        for values in (sample.deviations, sample.known)
    )
    means: Floats = sums / np.maximum(counts, 1)
    return means


def _differs(signal: Floats, people: Sample, layout: Layout, freedom: Floats) -> NDArray[np.bool_]:
    """For each group, whether a signal that is known for every row has another mean over the rated rows."""
    every = Sample(signal, layout)
    sample = Sample(np.where(people.known, every.deviations, np.nan), layout)
    sizes, counts = np.maximum(every.counts, 1), np.maximum(sample.counts, 1)
    by_rows = every.variances * (1 / counts - 1 / sizes)
    shifts = sample.deviations / counts[layout.groups] - every.deviations / sizes[layout.groups]
    by_clusters = layout.cross(layout.clusters, shifts).power(2).sum(0)
    t = np.array([critical_t(max(each, 1), _FALSE_ALARM_RATE / layout.group_count) for each in freedom])
    margins = t * np.sqrt(np.maximum(by_rows, by_clusters))
    return np.asarray(np.abs(sample.means) > np.maximum(margins, _MATERIAL_GAP * np.sqrt(every.variances)))
