"""A column that is known for a sample of each group's rows, and whether that sample looks random."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from asyncbench.stats.blocks import Layout
from asyncbench.stats.groups import GroupEstimates
from asyncbench.stats.jackknife import ALPHA, Floats, Ints, critical_t

_FALSE_ALARM_RATE = 0.001
_MATERIAL_GAP = 0.2
"""In standard deviations. Among very many rated rows, a far smaller gap would be beyond chance."""
_NARROW = 0.5
"""The best third of normal values has about this share of their standard deviation."""
_MOST_GAIN = 1.7
"""The mean of the best share p of normal values lies about this many standard deviations, times 1 - p, above all."""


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


class Picking(NamedTuple):
    sure: Sequence[int] = ()
    """The groups whose rated rows differ from the rest beyond doubt, so that their values can't be trusted."""
    suspected: Sequence[int] = ()
    """Those where that is less sure, but would be enough to undo the winner's lead."""
    unbeaten: Sequence[int] = ()
    """The rivals that the winner would then not be above."""


def hand_picked(estimates: GroupEstimates, model: Sample, people: Sample, layout: Layout, slope: float) -> Picking:
    """`slope` is the one by which the model's ratings corrected the `estimates`."""
    guesses = _guessed_ratings(model, people, layout)
    by_model, by_guesses = (_Gaps(signal, people, layout, estimates) for signal in (model.deviations, guesses))
    alpha = _FALSE_ALARM_RATE / layout.group_count
    picked = by_model.are_material(alpha) | by_guesses.are_material(alpha)
    if picked.any() or not estimates.decided:
        return Picking(sure=np.flatnonzero(picked).tolist())

    top, *rivals = estimates.order
    biases, most_bias = np.zeros(layout.group_count), np.inf
    if by_guesses.shown:
        uncorrected = (1 - slope * by_model.shown) / by_guesses.shown
        # Only one direction can have made the winner: its best rows, or any rival's worst.
        top_margin, rival_margins = by_guesses.margins(2 * ALPHA)[top], by_guesses.margins(ALPHA / len(rivals))
        biases = np.where(by_guesses.values < -rival_margins, by_guesses.values * uncorrected, 0)
        biases[top] = by_guesses.values[top] * uncorrected if by_guesses.values[top] > top_margin else 0
        most_bias = (by_guesses.values[top] + top_margin) * uncorrected
    # A group's best rows are much alike. A leader whose ratings are must lead by more than picking may have hidden.
    usual_spread = np.sqrt(np.median(people.variances[rivals]))
    if np.sqrt(people.variances[top]) < _NARROW * usual_spread:
        most_gain = _MOST_GAIN * usual_spread * (1 - people.counts[top] / layout.sizes[top])
        biases[top] = max(biases[top], min(most_bias, most_gain))
    values = estimates.values - biases
    unbeaten = [rival for rival in rivals if values[top] - values[rival] <= estimates.margins[top, rival]]
    return Picking(suspected=np.flatnonzero(biases).tolist(), unbeaten=unbeaten) if unbeaten else Picking()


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


class _Gaps:
    """For each group, a signal's mean over the rated rows less its mean over all. A signal is known for every row."""

    def __init__(self, signal: Floats, people: Sample, layout: Layout, estimates: GroupEstimates) -> None:
        every = Sample(signal, layout)
        sample = Sample(np.where(people.known, every.deviations, np.nan), layout)
        sizes, counts = np.maximum(every.counts, 1), np.maximum(sample.counts, 1)
        by_rows = every.variances * (1 / counts - 1 / sizes)
        shifts = sample.deviations / counts[layout.groups] - every.deviations / sizes[layout.groups]
        by_clusters = layout.cross(layout.clusters, shifts).power(2).sum(0)
        self._errors = np.sqrt(np.maximum(by_rows, by_clusters))
        self._spreads, self._freedom = np.sqrt(every.variances), estimates.freedom
        self.values = np.where(np.isfinite(estimates.values), np.nan_to_num(sample.means), 0)
        self.shown = float(signal @ people.deviations / (people.deviations @ people.deviations or 1))
        """Had the rows been picked by their quality, the signal would show only this share of their gap."""

    def margins(self, alpha: float) -> Floats:
        """How far a random sample's gap may lie from 0."""
        t = np.array([critical_t(max(freedom, 1), alpha) for freedom in self._freedom])
        margins: Floats = np.maximum(t * self._errors, 1e-9 * self._spreads)
        return margins

    def are_material(self, alpha: float) -> NDArray[np.bool_]:
        return np.abs(self.values) > np.maximum(self.margins(alpha), _MATERIAL_GAP * self._spreads)
