"""Correlations, each with its value without every cluster, in about one pass and not one a cluster.

Neither `x` nor `y` may be constant. Ranks and counts are 32-bit, and arrays are reused, so that millions of rows fit.
"""

import math

import numpy as np
from numpy.typing import NDArray

from asyncbench.stats.jackknife import Clusters, Floats, Statistic, blend, jackknife

# Clusters times rows, up to which a sample is ranked again without each cluster.
_MOST_RERANKED = 10_000
_MOST_LEVELS_FITTED = 50_000

_Counts = NDArray[np.int32]
_Flags = NDArray[np.bool_]


def pearson(x: Floats, y: Floats, clusters: Clusters) -> Statistic:
    return jackknife(*_pearson(standardised(x), standardised(y), clusters), clusters)


def spearman(x: Floats, y: Floats, clusters: Clusters) -> Statistic:
    u, v = _ranks(x), _ranks(y)
    value, left_out = _pearson(u, v, clusters)
    if len(clusters.labels) * len(x) <= _MOST_RERANKED:
        a, b = _ranks_without(u, clusters), _ranks_without(v, clusters)
        return jackknife(value, _ratio((a * b).sum(1), (a * a).sum(1), (b * b).sum(1)), clusters)
    # Leaving a row out also moves the other rows' ranks. This is the effect of that, to first order.
    for own, other in ((u, v), (v, u)):
        squares, norms = _dot(own, own), math.sqrt(_dot(u, u) * _dot(v, v))
        moved = clusters.sums(_signed_sums(own, other / norms - value / squares * own))
        left_out += moved * len(x) / clusters.rows_without
    return jackknife(value, left_out, clusters)


def rating_score(x: Floats, y: Floats, clusters: Clusters) -> Statistic:
    return blend(spearman(x, y, clusters), pearson(x, y, clusters), (0.5, 0.5))


def kendall(x: Floats, y: Floats, clusters: Clusters) -> Statistic:
    """Tau-b."""
    overall = [clusters.sums(counts) for counts in _pair_counts(x, y)]
    left_out = [sums.sum() - 2 * sums for sums in overall]
    if len(clusters.labels) < len(x):
        for sums, within in zip(left_out, _pair_counts(x, y, clusters), strict=True):
            sums += clusters.sums(within)
    xy, xx, yy = (float(sums.sum()) for sums in overall)
    return jackknife(xy / math.sqrt(xx * yy), _ratio(*left_out), clusters)


def pearson_after_logistic(x: Floats, y: Floats, clusters: Clusters) -> Statistic:
    # The fit maximises the correlation, so refitting without a cluster changes nothing to first order.
    return jackknife(*_pearson(standardised(_fit_logistic(x, y)), standardised(y), clusters), clusters)


def pearson_value(x: Floats, y: Floats) -> float:
    return _cosine(standardised(x), standardised(y))


def spearman_value(x: Floats, y: Floats) -> float:
    return _cosine(_ranks(x), _ranks(y))


def rating_score_value(x: Floats, y: Floats) -> float:
    return (spearman_value(x, y) + pearson_value(x, y)) / 2


def kendall_value(x: Floats, y: Floats) -> float:
    xy, xx, yy = (float(counts.sum(dtype=np.int64)) for counts in _pair_counts(x, y))
    return xy / math.sqrt(xx * yy)


def standardised(values: Floats) -> Floats:
    scaled: Floats = values / np.abs(values).max()
    scaled -= scaled.mean()
    scaled /= math.sqrt(scaled @ scaled / len(scaled))
    return scaled


def _dot(x: Floats | _Counts, y: Floats | _Counts) -> float:
    return float(np.einsum("i,i", x, y, dtype=np.float64))


def _cosine(x: Floats | _Counts, y: Floats | _Counts) -> float:
    return float(np.clip(_dot(x, y) / math.sqrt(_dot(x, x) * _dot(y, y)), -1, 1))


def _pearson(x: Floats | _Counts, y: Floats | _Counts, clusters: Clusters) -> tuple[float, Floats]:
    """Of centred values."""

    def covariances(a: Floats | _Counts, b: Floats | _Counts) -> Floats:
        products = clusters.means_without(np.multiply(a, b, dtype=np.float64))
        unit = math.sqrt(_dot(a, a) * _dot(b, b)) / len(a)
        return (products - clusters.means_without(a) * clusters.means_without(b)) / unit

    return _cosine(x, y), _ratio(covariances(x, y), covariances(x, x), covariances(y, y))


def _ratio(xy: Floats, xx: Floats, yy: Floats) -> Floats:
    """Where what is left is constant, it shows no correlation."""
    varied = np.minimum(xx, yy) > 1e-10
    return np.where(varied, xy / np.sqrt(np.where(varied, xx * yy, 1)), 0)


def _starts(values: Floats | _Counts) -> _Flags:
    """Where each run of equal values starts."""
    return np.append(True, values[1:] != values[:-1])


def _sorted(values: Floats | _Counts) -> tuple[_Counts, _Flags]:
    """The rows in the order of their values, and where each run of ties starts."""
    rows = values.argsort().astype(np.int32)
    return rows, _starts(values[rows])


def _in_place_of(rows: _Counts, values: _Counts) -> _Counts:
    """Puts the values of sorted rows back in the rows' own order."""
    unsorted = np.empty_like(values)
    unsorted[rows] = values
    return unsorted


def _codes(values: Floats) -> _Counts:
    """0 for the smallest value, 1 for the next, and so on."""
    rows, starts = _sorted(values)
    return _in_place_of(rows, starts.cumsum(dtype=np.int32) - 1)


def _ranks(values: Floats) -> _Counts:
    """For each row, the number of rows below it less that of those above."""
    rows, starts = _sorted(values)
    return _in_place_of(rows, _before(starts) - _after(starts))


def _signed_sums(ranks: _Counts, weights: Floats) -> Floats:
    """For each row, the weight of the rows below it less that of those above."""
    places = (ranks + len(ranks)) // 2  # Distinct ranks differ by 2 or more.
    tied = np.bincount(places, weights)
    tied = 2 * tied.cumsum() - tied - tied.sum()
    sums: Floats = tied[places]
    return sums


def _ranks_without(ranks: _Counts, clusters: Clusters) -> Floats:
    """For each cluster, the centred ranks of all the other rows, and 0 for its own."""
    others = (clusters.of_row != np.arange(len(clusters.labels))[:, None]).astype(np.float64)
    order = ranks.argsort()
    weight_up_to = np.column_stack([np.zeros(len(others)), others[:, order].cumsum(axis=1)])
    below, not_above = (weight_up_to[:, ranks[order].searchsorted(ranks, side)] for side in ("left", "right"))
    centred: Floats = others * (below + not_above - weight_up_to[:, -1:])
    return centred


def _before(starts: _Flags, counted: _Flags | None = None) -> _Counts:
    """For each row, how many rows, or `counted` rows, come before its run."""
    counts = np.arange(len(starts), dtype=np.int32) if counted is None else counted.cumsum(dtype=np.int32) - counted
    counts *= starts
    return np.maximum.accumulate(counts, out=counts)


def _after(starts: _Flags, counted: _Flags | None = None) -> _Counts:
    return _before(np.append(True, starts[:0:-1]), None if counted is None else counted[::-1])[::-1]


def _run_sizes(starts: _Flags) -> _Counts:
    return len(starts) - _before(starts) - _after(starts)


def _leads(ties: _Flags, blocks: _Flags, counted: _Flags) -> _Counts:
    """For each row, the `counted` rows of its block that come before its ties, less those that come after."""
    return _before(ties, counted) - _before(blocks, counted) - _after(ties, counted) + _after(blocks, counted)


def _pair_counts(x: Floats, y: Floats, clusters: Clusters | None = None) -> list[_Counts]:
    """For each row, among its cluster or all: concordant less discordant rows, and rows that differ in each value."""
    a, b = sorted((_codes(x), _codes(y)), key=np.max)  # The work grows with the bits of the first.
    groups = clusters.of_row.astype(np.int32) if clusters else np.zeros(len(a), np.int32)
    rows = (groups.astype(np.int64) * len(b) + b).argsort().astype(np.int32)
    for values in (groups, a, b):
        values[:] = values[rows]
    same_b = _in_place_of(rows, _run_sizes(_starts(groups) | _starts(b)))
    # As in a radix sort, rows are parted by each bit of a, from the highest. A block stays in the order of b,
    # and each pair of rows meets once: in the block that is parted between them.
    concordance = np.zeros_like(rows)
    for bit in reversed(range(int(a.max()).bit_length())):
        blocks, upper = _starts(groups) | _starts(a >> (bit + 1)), (a >> bit & 1).astype(bool)
        ties = blocks | _starts(b)
        concordance += _leads(ties, blocks, ~upper) * upper
        concordance -= _leads(ties, blocks, upper) * ~upper
        for values in (rows, groups, a, b, concordance):
            values[:] = np.append(values.compress(~upper), values.compress(upper))
    same_a = _in_place_of(rows, _run_sizes(_starts(groups) | _starts(a)))
    del a, b, groups
    sizes = clusters.sizes.astype(np.int32)[clusters.of_row] if clusters else len(rows)
    return [_in_place_of(rows, concordance), sizes - same_a, sizes - same_b]


def _fit_logistic(x: Floats, y: Floats) -> Floats:
    """The least-squares fit of a four-parameter logistic curve, by Levenberg and Marquardt's method.

    scipy.optimize would do, but importing it takes longer than scoring a usual run.
    """
    codes = _codes(x)
    codes //= codes.max() // _MOST_LEVELS_FITTED + 1  # Close neighbours are fitted as one.
    x, counts = standardised(x), np.bincount(codes)
    levels, weights = np.bincount(codes, x) / counts, np.sqrt(counts)
    target = np.bincount(codes, standardised(y)) / weights

    def fit(shape: Floats) -> tuple[Floats, Floats, float]:
        # Given the curve's slope and shift, its floor and height follow from a linear fit.
        curve = np.tanh(shape[0] * levels + shape[1])
        basis = np.column_stack([weights, weights * curve])
        floor, height = np.linalg.lstsq(basis, target, rcond=None)[0]
        bend = weights * height * (1 - curve**2)
        jacobian = np.column_stack([bend * levels, bend, basis])
        errors = target - weights * (floor + height * curve)
        return jacobian, errors, float(errors @ errors)

    shape, damping = np.array([0.5, 0.0]), 1e-3
    jacobian, errors, loss = fit(shape)
    for _ in range(100):
        normal = jacobian.T @ jacobian + damping * len(x) * np.diag([1, 1, 1e-9, 1e-9])
        trial = shape + np.linalg.lstsq(normal, jacobian.T @ errors, rcond=None)[0][:2]
        fitted = fit(trial)
        gain = loss - fitted[2]
        if gain > 0:
            shape, (jacobian, errors, loss) = trial, fitted
        if abs(gain) < 1e-10 * len(x):
            break
        damping *= 0.2 if gain > 0 else 10
    curve: Floats = np.tanh(shape[0] * x + shape[1])
    return curve if np.tanh(shape[0] * levels + shape[1]) @ (weights * target) >= 0 else -curve
