"""Ratings put on the truths' scale, and how well that does on rows that the fit has not seen.

Several models' ratings are first made one by ridge regression. A monotone broken line then bends that to the truths.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression
from scipy.stats import rankdata

from asyncbench.stats import jackknife
from asyncbench.stats.correlation import pearson, spearman
from asyncbench.stats.groups import Interval
from asyncbench.stats.jackknife import ALPHA, Clusters, Floats, Ints, critical_t

_FOLDS = 10
_MOST_KNOTS = 12
_PENALTIES = np.geomspace(1e-4, 10, 21)
"""For each row, beside ratings of variance 1."""
_IMPUTATION_PENALTY = 0.1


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
    """For each row, on the truths' scale and within their range. NaN where no model rated it."""
    weights: Floats
    """For each model, what one standard deviation of its ratings adds."""
    n: int
    """The rows that it was fitted on."""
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
        """Whether the blend is surely better than the best model alone."""
        return (self.gain.low or 0) > 0 and (self.agreement.srcc or 0) > 0


def fewest(models: int) -> tuple[int, int]:
    """The rows with a truth, and the clusters among them, that a fit needs."""
    return (10, 2) if models == 1 else (20, 3)


def fit_blend(ratings: Floats, truths: Floats, clusters: ArrayLike | None = None, *, seed: int = 0) -> Blend | None:
    """`ratings` has a column for each model. It and `truths` are NaN where a row has none.

    A cluster is never split between folds. None where too few rows or clusters have both a truth and a rating.
    """
    has_rating = np.isfinite(ratings).any(1)
    rows = np.flatnonzero(has_rating & np.isfinite(truths))
    labels, cluster = np.unique(rows if clusters is None else np.asarray(clusters)[rows], return_inverse=True)
    if np.less((len(rows), len(labels)), fewest(ratings.shape[1])).any():
        return None
    folds = np.random.default_rng(abs(seed)).permutation(len(labels))[cluster] % _FOLDS
    # Neither step looks at a truth, so they may use all the rows.
    standard = _standardised(ratings)
    filled = _imputed(standard, np.isfinite(ratings))
    x, alone, y = filled[rows], standard[rows], truths[rows]

    blended, single, baseline = np.empty((3, len(rows)))
    for fold in np.unique(folds):
        held, seen = folds == fold, folds != fold
        weights, best = _weights(x[seen], y[seen], folds[seen]), _best_model(alone[seen], y[seen])
        blended[held] = _broken_line(x[seen] @ weights, y[seen])(x[held] @ weights)
        single[held] = _broken_line(alone[seen, best], y[seen])(alone[held, best])
        baseline[held] = y[seen].mean()
    if not np.ptp(x, axis=0).any():  # The folds' means differ by chance, which must not pass for a correlation.
        blended[:] = single[:] = baseline[:] = y.mean()
    weights, together = _weights(x, y, folds), Clusters(cluster)
    return Blend(
        values=np.where(has_rating, _broken_line(x @ weights, y)(filled @ weights), np.nan),
        weights=weights,
        n=len(rows),
        agreement=_agreement(blended, y, together),
        best_model=_best_model(alone, y),
        best_agreement=_agreement(single, y, together),
        baseline_mae=float(np.abs(baseline - y).mean()),
        gain=_gain(blended, single, y, together),
    )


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


def _broken_line(x: Floats, y: Floats) -> Callable[[Floats], Floats]:
    """Monotone, straight for a few truths, and freer as there are more.

    Isotonic regression on the rows themselves would give steps, which follow the noise and tie the ratings.
    """
    count = min(max(round(len(x) ** (1 / 3)) - 1, 2), _MOST_KNOTS)
    knots = np.unique(np.quantile(x, np.linspace(0, 1, count), method="nearest"))
    basis = np.column_stack([np.interp(x, knots, unit) for unit in np.eye(len(knots))])
    heights = np.linalg.solve(basis.T @ basis, basis.T @ y)
    rising = bool((x - x.mean()) @ y >= 0)
    heights = isotonic_regression(heights, weights=basis.sum(axis=0), increasing=rising).x.clip(y.min(), y.max())
    return lambda ratings: np.interp(ratings, knots, heights)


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
