"""Whether ratings fall as a photograph is distorted. Only its own versions are compared, so content can't help."""

from dataclasses import replace

import numpy as np

from asyncbench.core.results import Estimate, Level, Sensitivity
from asyncbench.stats.jackknife import Clusters, Floats, Ints, Statistic, critical_t, interval, mean
from asyncbench.tasks.item_scores import ItemScores

ORDER = "order_accuracy"


def order_accuracy(table: ItemScores) -> Statistic | None:
    photographs, ratings = _by_level(table)
    milder, stronger = np.triu_indices(ratings.shape[1], 1)
    statistic = _share_lower(ratings[:, stronger], ratings[:, milder], photographs)
    return statistic and replace(statistic, n=int(np.isfinite(ratings).sum()))


def with_unseen_photographs(statistic: Statistic, bounds: tuple[float, float], alpha: float) -> tuple[float, float]:
    """However well a few photographs agree, some share of all others could be ordered wholly wrongly, or rightly."""
    t = critical_t(statistic.freedom, alpha)
    unseen = t**2 / (len(statistic.labels) + t**2)
    lowest = statistic.value * (1 - unseen)
    return min(bounds[0], lowest), max(bounds[1], lowest + unseen)


def sensitivity(table: ItemScores) -> Sensitivity:
    photographs, ratings = _by_level(table)
    levels = []
    for level, (strength, own) in enumerate(zip(table.subset.levels, ratings.T, strict=True)):
        share = _share_lower(own[:, None], ratings[:, :1], photographs) if level else None
        low, high = (interval(share, "share") if share else None) or (None, None)
        lower = Estimate(value=share.value, low=low, high=high, n=share.n) if share else Estimate()
        rating = np.nanmean(own) if np.isfinite(own).any() else None
        levels.append(Level(level=level, strength=strength, mean=rating, rated_lower=lower))
    # Each level is tested only if all the stronger ones are noticed, so the tests together err no more than one.
    first = 1 + max(each.level for each in levels if (each.rated_lower.low or 0) <= 0.5)
    if first < len(levels):
        verdict = f"first notices level {first} of {len(levels) - 1} ({levels[first].strength})"
    elif (high := levels[-1].rated_lower.high) is not None and high < 0.5:
        verdict = "rates the strongest level above the original"
    else:
        verdict = "is not shown to mark down even the strongest level"
    noticed = first if first < len(levels) else None
    return Sensitivity(levels=levels, first_noticed=noticed, verdict=f"{table.name}: the judge {verdict}.")


def _by_level(table: ItemScores) -> tuple[Ints, Floats]:
    """The photographs, and a row of ratings for each."""
    photographs, rows = np.unique(table.clusters, return_inverse=True)
    ratings = np.full((len(photographs), len(table.subset.levels)), np.nan)
    ratings[rows, table.columns["level"].astype(int)] = table.columns["prediction"]
    return photographs, ratings


def _share_lower(ratings: Floats, than: Floats, photographs: Ints) -> Statistic | None:
    """A tie counts as half."""
    shares = (np.sign(than - ratings) + 1) / 2
    rows, columns = np.nonzero(np.isfinite(shares))
    return mean(shares[rows, columns], Clusters(photographs[rows])) if len(rows) else None
