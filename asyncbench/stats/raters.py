"""People's own ratings: their consensus, each rater's bias and inconsistency, and how well they agree."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from asyncbench.stats.correlation import spearman_value
from asyncbench.stats.jackknife import Floats, Ints

_FEWEST_IMAGES = 3
_BEYOND_CHANCE = 2.5
"""In standard errors."""


@dataclass(frozen=True, slots=True)
class Ratings:
    """A score for each item and rater that have one. Both are numbered from 0."""

    items: Ints
    raters: Ints
    scores: Floats
    ranges: Floats
    """How far apart the rater's scores of the item are. NaN where there is only one."""

    @classmethod
    def of(cls, items: Ints, raters: Ints, scores: Floats) -> "Ratings":
        """Someone who rated an item several times counts once, with their mean."""
        width = raters.max() + 1
        cells, cell, counts = np.unique(items * width + raters, return_inverse=True, return_counts=True)
        ordered, starts = scores[np.lexsort((scores, cell))], np.cumsum(counts) - counts
        ranges = np.where(counts > 1, ordered[starts + counts - 1] - ordered[starts], np.nan)
        return cls(cells // width, cells % width, _means(cell, scores), ranges)

    def means(self) -> Floats:
        return _means(self.items, self.scores)

    def means_of_others(self) -> Floats:
        """For each score, the mean of the other raters' scores of its item. NaN where there are none."""
        others = np.bincount(self.items)[self.items] - 1
        sums = np.bincount(self.items, self.scores)[self.items] - self.scores
        return np.where(others > 0, sums / np.maximum(others, 1), np.nan)


class SubjectModel(NamedTuple):
    quality: Floats
    """By item."""
    bias: Floats
    """By rater, as is `inconsistency`. Both are NaN for one who shares no item with another."""
    inconsistency: Floats


def p910(ratings: Ratings) -> SubjectModel:
    """ITU-T P.910's model: a score is the item's quality, plus the rater's bias, plus noise of the rater's own size.

    It is fitted by alternating projection, on the items that have two raters or more. With few raters or few items,
    the fit can take one rater for flawless and copy their scores. That rater is given the average weight instead.
    """
    shared = np.bincount(ratings.items)[ratings.items] > 1
    count = int(ratings.raters.max()) + 1
    if not shared.any():
        return SubjectModel(ratings.means(), np.full(count, np.nan), np.full(count, np.nan))
    raters, scores = ratings.raters[shared], ratings.scores[shared]
    numbers, items = np.unique(ratings.items[shared], return_inverse=True)
    quality = _means(items, scores)
    bias = _means(raters, scores - quality[items], count)
    flawless = np.zeros(count, bool)
    for _ in range(1000):
        squares = (scores - quality[items] - bias[raters]) ** 2
        variances = _means(raters, squares, count)
        flawless |= variances < squares.mean() / 400
        weights = 1 / (np.where(flawless, squares.mean(), variances) + 1e-8)[raters]
        before, quality = quality, np.bincount(items, weights * (scores - bias[raters])) / np.bincount(items, weights)
        bias = _means(raters, scores - quality[items], count)
        if np.linalg.norm(quality - before) < 1e-8:
            break
    centre = np.nanmean(bias)
    every = _means(ratings.items, ratings.scores - np.nan_to_num(bias - centre)[ratings.raters])
    every[numbers] = quality + centre
    return SubjectModel(every, bias - centre, np.sqrt(variances))


def rank_correlation(x: Floats, y: Floats) -> float | None:
    if len(x) < _FEWEST_IMAGES or not np.ptp(x) or not np.ptp(y):
        return None
    return spearman_value(x, y)


def seems_random(correlation: float, items: int, typical: float) -> bool:
    """Whether a rater's agreement with the others could be chance, and is clearly below that of the typical rater."""
    own, usual = np.arctanh(np.clip([correlation, typical], -0.95, 0.95)) * math.sqrt(max(items - 3, 0))
    return bool(own < _BEYOND_CHANCE < usual - own and correlation < typical / 2)


def ceiling(ratings: Ratings, bias: Floats) -> float | None:
    """The correlation that a perfect model would reach with these raters' means."""
    scores = ratings.scores - np.nan_to_num(bias)[ratings.raters]
    means, counts = _means(ratings.items, scores), np.bincount(ratings.items).astype(float)
    squares = np.bincount(ratings.items, (scores - means[ratings.items]) ** 2)
    return human_agreement(means, np.sqrt(squares / np.maximum(counts - 1, 1)), counts)[1]


def human_agreement(means: Floats, sds: Floats, raters: Floats) -> tuple[float | None, float | None]:
    """A lower bound on one person's correlation with people's consensus, and a perfect model's with these `means`.

    It is a lower bound because a rater who is steadily strict or kind widens the spread, yet correlates no worse.
    For each image, `sds` is the standard deviation of its ratings and `raters` their number. Images that lack a
    figure or have a single rater are left out. Both are None where the means vary no more than chance makes them.
    """
    known = np.isfinite(means) & np.isfinite(sds) & np.isfinite(raters) & (sds >= 0) & (raters > 1)
    means, sds, raters = means[known], sds[known], raters[known]
    if len(means) < _FEWEST_IMAGES or np.ptp(means) == 0:
        return None, None
    observed = float(means.var(ddof=1))
    # Part of the means' variance is only the luck of who rated each image.
    true = observed - float((sds**2 / raters).mean())
    if true <= 0:
        return None, None
    return math.sqrt(true / (true + float((sds**2).mean()))), math.sqrt(true / observed)


def _means(groups: Ints, values: Floats, count: int = 0) -> Floats:
    """NaN for a group with no values."""
    sizes = np.bincount(groups, minlength=count)
    return np.where(sizes > 0, np.bincount(groups, values, count) / np.maximum(sizes, 1), np.nan)
