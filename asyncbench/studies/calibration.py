"""Mapping a model's ratings onto the human scale."""

import math
from collections import defaultdict

import numpy as np

from asyncbench.core.errors import SetupError
from asyncbench.core.evidence import Outcome
from asyncbench.core.items import Item
from asyncbench.core.ordering import spread_order
from asyncbench.core.results import Calibration
from asyncbench.scoring.caveats import listed
from asyncbench.stats.jackknife import Floats, Ints

_FEWEST_TRUTHS = 10
_FOLDS = 10
_MOST_KNOTS = 12


def calibrate(outcomes: list[Outcome], *, seed: int) -> tuple[list[float | None], dict[str, Calibration]]:
    """A calibrated rating for each outcome, and each subset's error.

    A subset with too few truths has neither, and it is an error if that is true of all.
    """
    rated: dict[str, list[int]] = defaultdict(list)
    for row, outcome in enumerate(outcomes):
        if isinstance(outcome.prediction, int | float):
            rated[outcome.item.subset].append(row)
    if outcomes and all(outcome.item.task in ("choice", "pair") for outcome in outcomes):
        raise SetupError("--calibrate maps ratings onto the human scale, and these are questions. Leave it out.")
    calibrated: list[float | None] = [None] * len(outcomes)
    errors = {}
    shortfalls = []
    for subset, rows in rated.items():
        known = [outcomes[row] for row in rows if outcomes[row].item.truth is not None]
        folds = _folds([outcome.item for outcome in known], seed)
        if len(known) < _FEWEST_TRUTHS or not folds.any():
            shortfalls.append(f"{subset} has {len(known)}{'' if len(known) < _FEWEST_TRUTHS else ' in one cluster'}")
            continue
        x, y = np.array([(outcome.prediction, outcome.item.truth) for outcome in known], dtype=float).T
        errors[subset] = _cross_validate(x, y, folds)
        predictions = np.array([outcomes[row].prediction for row in rows], dtype=float)
        for row, value in zip(rows, np.interp(predictions, *_fit(x, y)).tolist(), strict=True):
            calibrated[row] = value
    if not errors:
        raise SetupError(
            f"--calibrate needs at least {_FEWEST_TRUTHS} rows of a subset, from two clusters or more, "
            f"with both a truth and a readable rating: {listed(shortfalls) or 'there are none'}. "
            "Add truths, or leave it out."
        )
    return calibrated, errors


def _folds(items: list[Item], seed: int) -> Ints:
    """A cluster is never split, so that no row is predicted from its own siblings."""
    turns: dict[str, int] = {}
    for item in spread_order(items, seed):
        turns.setdefault(item.cluster or item.key, len(turns))
    return np.array([turns[item.cluster or item.key] % _FOLDS for item in items], dtype=np.intp)


def _cross_validate(x: Floats, y: Floats, folds: Ints) -> Calibration:
    errors, baseline = np.empty(len(x)), np.empty(len(x))
    for fold in range(folds.max() + 1):
        held = folds == fold
        errors[held] = np.interp(x[held], *_fit(x[~held], y[~held])) - y[held]
        baseline[held] = y[~held].mean() - y[held]
    return Calibration(
        n=len(x),
        cross_validated_mae=np.abs(errors).mean(),
        cross_validated_rmse=math.sqrt(np.square(errors).mean()),
        baseline_mae=np.abs(baseline).mean(),
    )


def _fit(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The knots of a monotone broken line: straight for a few truths, and freer as there are more.

    Isotonic regression on the rows themselves would give steps, which follow the noise and tie the ratings.
    """
    from scipy.optimize import isotonic_regression

    count = min(max(round(len(x) ** (1 / 3)) - 1, 2), _MOST_KNOTS)
    knots = np.unique(np.quantile(x, np.linspace(0, 1, count), method="nearest"))
    if len(knots) == 1:
        return knots, np.array([y.mean()])
    basis = np.column_stack([np.interp(x, knots, unit) for unit in np.eye(len(knots))])
    heights = np.linalg.solve(basis.T @ basis, basis.T @ y)
    rising = np.cov(x, y)[0, 1] >= 0
    heights = isotonic_regression(heights, weights=basis.sum(axis=0), increasing=rising).x
    return knots, np.clip(heights, y.min(), y.max())
