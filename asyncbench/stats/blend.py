"""Ratings put on the truths' scale, and how well that does on rows that the fit has not seen.

Several models' ratings are first made one by ridge regression. A monotone broken line then bends that to the truths.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import isotonic_regression
from scipy.stats import ks_2samp, rankdata

from asyncbench.stats import jackknife
from asyncbench.stats.correlation import pearson, spearman
from asyncbench.stats.groups import Interval
from asyncbench.stats.jackknife import ALPHA, Clusters, Floats, Ints, critical_t

_FOLDS = 10
_MOST_KNOTS = 12
_PENALTIES = np.geomspace(1e-4, 10, 21)
"""For each row, beside ratings of variance 1."""
_IMPUTATION_PENALTY = 0.1
_LEAST_TILT = 1e-6
_MATERIAL_GAP = 0.2

_Flags = NDArray[np.bool_]


@dataclass(frozen=True, slots=True, kw_only=True)
class Agreement:
    """With truths that the fit did not see. A correlation is None where either side is constant."""

    srcc: float | None
    plcc: float | None
    mae: float
    rmse: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Blend:
    values: Floats
    """For each row, on the truths' scale, from a fit that did not see its truth. NaN where no model rated it."""
    weights: Floats
    """For each model, what one standard deviation of its ratings adds."""
    n: int
    """The rows that it was fitted on."""
    extrapolated: int
    """The rows without a truth whose ratings lie beyond those that it was fitted on."""
    representative: bool
    """Whether the rows with a truth are like the rest, so that the agreement holds for those too."""
    agreement: Agreement
    best_model: int
    """The column that agrees best by itself."""
    best_agreement: Agreement
    """Of the best model alone, chosen anew in each fold so that the choice doesn't flatter it."""
    baseline_mae: float
    """Of always giving the truths' mean."""
    gain: Interval
    """The blend's SRCC less the best model's."""

    @property
    def helps(self) -> bool:
        """Whether the blend is surely better than the best model alone, and than chance."""
        return (self.gain.low or 0) > 0 and (self.agreement.srcc or 0) * math.sqrt(self.n) > 2


def fewest(models: int) -> tuple[int, int]:
    """The rows with a truth, and the clusters among them, that a fit needs."""
    return (10, 2) if models == 1 else (20, 3)


def fit_blend(
    ratings: Floats,
    truths: Floats,
    clusters: ArrayLike | None = None,
    *,
    seed: int = 0,
    scale: tuple[float, float] = (-math.inf, math.inf),
) -> Blend | None:
    """`ratings` has a column for each model. It and `truths` are NaN where a row has none.

    The truths rise with the quality, and lie on `scale`. A cluster is never split between folds. None where too few
    rows or clusters have both a truth and a rating.
    """
    labelled = np.isfinite(truths)
    known = _usable_ratings(np.isfinite(ratings), labelled, np.random.default_rng(abs(seed)))
    has_rating = np.asarray(known.any(1))
    rows = np.flatnonzero(has_rating & labelled)
    labels, cluster = np.unique(rows if clusters is None else np.asarray(clusters)[rows], return_inverse=True)
    if np.less((len(rows), len(labels)), fewest(ratings.shape[1])).any():
        return None
    # Neither step looks at a truth, so they may use all the rows.
    standard = _standardised(np.where(known, ratings, np.nan))
    filled = _imputed(standard, known)
    x, alone, y = filled[rows], standard[rows], truths[rows]
    # The clusters are dealt out by their ratings, so that their names and their order don't change the folds.
    places = np.argsort(np.argsort(np.bincount(cluster, alone.sum(1)).round(9), kind="stable"))
    folds = np.random.default_rng(abs(seed)).permutation(len(labels))[places][cluster] % _FOLDS

    def mapped(scores: Floats, seen: Ints) -> Floats:
        return _broken_line(scores[rows[seen]], y[seen], (scores.min(), scores.max()), scale)(scores)

    blended, single, baseline = np.empty((3, len(rows)))
    for fold in np.unique(folds):
        held, seen = folds == fold, np.flatnonzero(folds != fold)
        blended[held] = mapped(filled @ _weights(x[seen], y[seen], folds[seen]), seen)[rows[held]]
        single[held] = mapped(standard[:, _best_model(alone[seen], y[seen])], seen)[rows[held]]
        baseline[held] = y[seen].mean()
    if not np.ptp(x, axis=0).any():  # The folds' means differ by chance, which must not pass for a correlation.
        blended[:] = single[:] = baseline[:] = y.mean()
    weights, together = _weights(x, y, folds), Clusters(cluster)
    scores = filled @ weights
    values = np.where(has_rating, mapped(scores, np.arange(len(rows))), np.nan)
    values[rows] = blended
    others = scores[has_rating & ~labelled]
    return Blend(
        values=values,
        weights=weights,
        n=len(rows),
        extrapolated=int(((others < scores[rows].min()) | (others > scores[rows].max())).sum()),
        representative=_are_alike(scores[rows], others, len(labels)),
        agreement=_agreement(blended, y, together),
        best_model=_best_model(alone, y),
        best_agreement=_agreement(single, y, together),
        baseline_mae=float(np.abs(baseline - y).mean()),
        gain=_gain(blended, single, y, together),
    )


def _usable_ratings(known: _Flags, labelled: _Flags, random: np.random.Generator) -> _Flags:
    """Each labelled row keeps only the models that a random unlabelled one has, so the fit meets what it will label."""
    # A model that rated next to none of the labelled rows can't be weighed.
    counts = known[labelled].sum(0)
    known = known.copy()
    known[:, counts < min(fewest(1)[0], counts.max())] = False
    if len(others := known[~labelled & known.any(1)]):
        kept = known[labelled] & others[random.integers(len(others), size=labelled.sum())]
        known[labelled] = np.where(kept.any(1, keepdims=True), kept, known[labelled])
    return known


def _are_alike(sample: Floats, others: Floats, clusters: int) -> bool:
    """Unless their distributions differ by much, and beyond doubt (Kolmogorov and Smirnov, at 0.1%)."""
    if not len(others):
        return True
    gap = ks_2samp(sample, others, method="asymp").statistic
    return bool(gap <= max(_MATERIAL_GAP, 1.95 * math.sqrt(1 / clusters + 1 / len(others))))


def _standardised(ratings: Floats) -> Floats:
    """Missing ratings, and those of a model that always says the same, are 0."""
    standard = np.zeros(ratings.shape)
    for model, column in enumerate(ratings.T):
        known = np.isfinite(column)
        if known.any() and np.ptp(column[known]):
            standard[known, model] = (column[known] - column[known].mean()) / column[known].std()
    return standard


def _imputed(standard: Floats, known: ArrayLike) -> Floats:
    """A missing rating becomes what the row's other ratings lead one to expect."""
    filled, covariance = standard.copy(), standard.T @ standard / len(standard)
    patterns, pattern_of_row, sizes = np.unique(np.asarray(known), axis=0, return_inverse=True, return_counts=True)
    for has, rows in zip(patterns, np.split(np.argsort(pattern_of_row.ravel()), sizes.cumsum()[:-1]), strict=True):
        among_known = covariance[np.ix_(has, has)] + _IMPUTATION_PENALTY * np.eye(has.sum())
        slopes = np.linalg.solve(among_known, covariance[np.ix_(has, ~has)])
        filled[np.ix_(rows, ~has)] = standard[np.ix_(rows, has)] @ slopes
    return filled


def _ridge(x: Floats, y: Floats, penalties: Floats) -> tuple[Floats, Floats]:
    """A column of weights and an intercept for each penalty, all from one decomposition."""
    centred = x - x.mean(0)
    spreads, axes = np.linalg.eigh(centred.T @ centred)
    weights = axes @ ((axes.T @ (centred.T @ y))[:, None] / (spreads[:, None] + len(y) * penalties))
    return weights, y.mean() - x.mean(0) @ weights


def _weights(x: Floats, y: Floats, folds: Ints) -> Floats:
    """With the penalty that best predicts each fold from the others."""
    if x.shape[1] == 1:
        return np.ones(1)
    losses = np.zeros(len(_PENALTIES))
    for fold in np.unique(folds):
        held = folds == fold
        weights, intercepts = _ridge(x[~held], y[~held], _PENALTIES)
        losses += np.square(x[held] @ weights + intercepts - y[held, None]).sum(0)
    return _ridge(x, y, _PENALTIES[[losses.argmin()]])[0][:, 0]


def _broken_line(
    x: Floats, y: Floats, ends: tuple[float, float], scale: tuple[float, float]
) -> Callable[[Floats], Floats]:
    """Strictly monotone out to the `ends` of the ratings, straight for a few truths, and freer as there are more.

    Isotonic regression on the rows themselves would give steps, which follow the noise and tie the ratings.
    """
    if not (np.ptp(x) and np.ptp(y)):
        return lambda ratings: np.full(len(ratings), y.mean())
    correlation = float(np.corrcoef(x, y)[0, 1])
    # Among truths from a narrow range, a good model's line may fall by chance. That must not turn its order round.
    rising = correlation > -2.5 / math.sqrt(len(x) + 4)
    slope = (max(correlation, _LEAST_TILT) if rising else correlation) * y.std() / x.std()
    count = min(max(round(len(x) ** (1 / 3)) - 1, 2), _MOST_KNOTS)
    knots = np.unique(np.quantile(x, np.linspace(0, 1, count), method="nearest"))
    basis = np.column_stack([np.interp(x, knots, unit) for unit in np.eye(len(knots))])
    heights = np.linalg.solve(basis.T @ basis, basis.T @ y)
    heights = isotonic_regression(heights, weights=basis.sum(axis=0), increasing=rising).x.clip(y.min(), y.max())
    # A slight tilt, inside the truths' range, leaves no stretch level and no knot at an end of the scale.
    tilt = np.linspace(y.min(), y.max(), len(knots) + 2)[1:-1]
    heights += _LEAST_TILT * ((tilt if rising else tilt[::-1]) - heights)
    outer = np.clip(heights[[0, -1]] + slope * (ends - knots[[0, -1]]), *scale)
    return lambda ratings: np.interp(ratings, [ends[0], *knots, ends[1]], [outer[0], *heights, outer[1]])


def _best_model(x: Floats, y: Floats) -> int:
    """By the size of its SRCC, since a model whose scale is reversed can be turned round."""
    ranks = _standardised(rankdata(np.column_stack([y, x]), axis=0))
    return int(np.abs(ranks[:, 0] @ ranks[:, 1:]).argmax())


def _agreement(predicted: Floats, y: Floats, clusters: Clusters) -> Agreement:
    varied = np.ptp(predicted) and np.ptp(y)
    return Agreement(
        srcc=spearman(predicted, y, clusters).value if varied else None,
        plcc=pearson(predicted, y, clusters).value if varied else None,
        mae=float(np.abs(predicted - y).mean()),
        rmse=math.sqrt(np.square(predicted - y).mean()),
    )


def _gain(blended: Floats, single: Floats, y: Floats, clusters: Clusters) -> Interval:
    if not (np.ptp(blended) and np.ptp(single) and np.ptp(y)):
        return Interval(None)
    gain = jackknife.blend(spearman(blended, y, clusters), spearman(single, y, clusters), (1, -1))
    reach = critical_t(gain.freedom, ALPHA) * math.sqrt(gain.variance)
    return Interval(gain.value, gain.value - reach, gain.value + reach)
