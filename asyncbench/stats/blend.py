"""Several models' ratings blended into one by ridge regression, and how well that does on rows it has not seen."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata

from asyncbench.stats import jackknife
from asyncbench.stats.correlation import pearson, spearman
from asyncbench.stats.groups import Interval
from asyncbench.stats.jackknife import ALPHA, Clusters, Floats, Ints, critical_t

FEWEST_TRUTHS = 20
FEWEST_CLUSTERS = 3
_FOLDS = 10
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
    """Of a straight line through the best model, chosen anew in each fold so that the choice doesn't flatter it."""
    baseline_mae: float
    """Of always giving the truths' mean."""
    gain: Interval
    """The blend's SRCC less the best model's."""

    @property
    def helps(self) -> bool:
        """Whether the blend is surely better than the best model alone."""
        return (self.gain.low or 0) > 0 and (self.agreement.srcc or 0) > 0


def fit_blend(ratings: Floats, truths: Floats, clusters: ArrayLike | None = None, *, seed: int = 0) -> Blend | None:
    """`ratings` has a column for each model. It and `truths` are NaN where a row has none.

    A cluster is never split between folds. None where too few rows or clusters have both a truth and a rating.
    """
    has_rating = np.isfinite(ratings).any(1)
    rows = np.flatnonzero(has_rating & np.isfinite(truths))
    cluster = np.unique(rows if clusters is None else np.asarray(clusters)[rows], return_inverse=True)[1]
    if len(rows) < FEWEST_TRUTHS or cluster.max() + 1 < FEWEST_CLUSTERS:
        return None
    folds = np.random.default_rng(abs(seed)).permutation(cluster.max() + 1)[cluster] % _FOLDS
    # Neither step looks at a truth, so they may use all the rows.
    standard = _standardised(ratings)
    filled = _imputed(standard, np.isfinite(ratings))
    x, alone, y = filled[rows], standard[rows], truths[rows]

    blended, single, baseline = np.empty((3, len(rows)))
    for fold in np.unique(folds):
        held, seen = folds == fold, folds != fold
        blended[held] = _predict(x[held], *_tuned_ridge(x[seen], y[seen], folds[seen]), y[seen])
        best = [_best_model(alone[seen], y[seen])]
        weights, intercepts = _ridge(alone[seen][:, best], y[seen], _PENALTIES[:1])
        single[held] = _predict(alone[held][:, best], weights[:, 0], intercepts[0], y[seen])
        baseline[held] = y[seen].mean()
    weights, intercept = _tuned_ridge(x, y, folds)
    together = Clusters(cluster)
    return Blend(
        values=np.where(has_rating, _predict(filled, weights, intercept, y), np.nan),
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


def _tuned_ridge(x: Floats, y: Floats, folds: Ints) -> tuple[Floats, float]:
    """With the penalty that best predicts each fold from the others."""
    losses = np.zeros(len(_PENALTIES))
    for fold in np.unique(folds):
        held = folds == fold
        weights, intercepts = _ridge(x[~held], y[~held], _PENALTIES)
        losses += np.square(x[held] @ weights + intercepts - y[held, None]).sum(0)
    weights, intercepts = _ridge(x, y, _PENALTIES[[losses.argmin()]])
    return weights[:, 0], float(intercepts[0])


def _predict(x: Floats, weights: Floats, intercept: float, truths: Floats) -> Floats:
    return np.asarray(np.clip(x @ weights + intercept, truths.min(), truths.max()))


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
