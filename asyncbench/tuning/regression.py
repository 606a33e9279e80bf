"""Ridge regression from images' features to ratings or to the winners of pairs, with its cross-validation."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from asyncbench.stats.jackknife import Floats, Ints

FOLDS = 10
_PENALTIES = np.geomspace(1e-2, 1e3, 16)
"""Beside features whose squares add up to 1."""


@dataclass(frozen=True, slots=True)
class Fit:
    weights: Floats
    """A row for each fold, fitted without its images, and a last one fitted on them all."""
    scores: Floats
    """Each image's, by the weights that never saw it."""
    labels: int
    """How many each fold learnt from, on average."""


def linked_groups(count: int, links: Ints) -> Ints:
    """A group for each image, which holds all that it is linked to. `links` has a row for each two images."""
    graph = coo_array((np.ones(len(links)), (links[:, 0], links[:, 1])), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.intp)


def even_folds(groups: Ints, seed: int) -> Ints:
    """Each image's fold. The largest groups are placed first, each in the fold that holds least."""
    sizes = np.bincount(groups)
    fold_of_group, held = np.empty_like(sizes), np.zeros(FOLDS)
    for group in np.lexsort((np.random.default_rng(seed).random(len(sizes)), -sizes)):
        fold_of_group[group] = fold = held.argmin()
        held[fold] += sizes[group]
    return fold_of_group[groups]


def of_rows(values: Floats, rows: Ints) -> Floats:
    """A row is one image, which has its own value, or a pair, which has the first's lead."""
    return values[rows[:, 0]] - values[rows[:, 1]] if rows.shape[1] == 2 else values[rows[:, 0]]


def fit(features: Floats, rows: Ints, labels: Floats, folds: Ints, usable: Ints) -> Fit:
    """It learns from the `usable` rows, and is tested on all.

    The features are centred, and a score is a distance from the labels' mean. The folds' own means are left out of it,
    since they run against the rows held out, which would make a weak scorer seem worse than chance.
    """
    x, is_rating = of_rows(features, rows), rows.shape[1] == 1
    learnt = [usable[(folds[rows[usable]] != fold).all(1)] for fold in range(folds.max() + 1)]
    paths = np.stack([_ridge(x[seen], labels[seen], centred=is_rating) for seen in [*learnt, usable]])
    scores = np.empty((len(features), len(_PENALTIES)))
    for fold in range(len(learnt)):
        scores[folds == fold] = features[folds == fold] @ paths[fold]
    errors = np.square(of_rows(scores, rows) - (labels - is_rating * labels.mean())[:, None])
    # A fold's penalty is chosen on the other folds' rows, so that the choice doesn't flatter it.
    best = np.array([errors[seen].sum(0).argmin() for seen in [*learnt, usable]])
    return Fit(
        weights=paths[np.arange(len(paths)), :, best],
        scores=scores[np.arange(len(scores)), best[folds]],
        labels=round(sum(map(len, learnt)) / len(learnt)),
    )


def _ridge(x: Floats, y: Floats, *, centred: bool) -> Floats:
    """A column of weights for each penalty, from one decomposition of the smaller of the two Gram matrices."""
    if centred and len(x):
        x, y = x - x.mean(0), y - y.mean()
    wide = len(x) < x.shape[1]
    spreads, axes = np.linalg.eigh(x @ x.T if wide else x.T @ x)
    solved: Floats = axes @ ((axes.T @ (y if wide else x.T @ y))[:, None] / (spreads[:, None] + _PENALTIES))
    return x.T @ solved if wide else solved
