"""Correlations, each with its value without every cluster, in about one pass and not one a cluster.

Neither `x` nor `y` may be constant.
"""

import math

import numpy as np

from asyncbench.stats.jackknife import Clusters, Floats, Ints, Statistic, blend, jackknife

# Clusters times rows, up to which a sample is ranked again without each cluster.
_MOST_RERANKED = 10_000


def pearson(x: Floats, y: Floats, clusters: Clusters) -> Statistic:
    return jackknife(*_pearson(standardised(x), standardised(y), clusters), clusters)


def spearman(x: Floats, y: Floats, clusters: Clusters) -> Statistic:
    x_codes, y_codes = _codes(x), _codes(y)
    u, v = _signed_sums(x_codes), _signed_sums(y_codes)
    value, left_out = _pearson(standardised(u), standardised(v), clusters)
    if len(clusters.labels) * len(x) <= _MOST_RERANKED:
        u, v = _ranks_without(x_codes, clusters), _ranks_without(y_codes, clusters)
        return jackknife(value, _ratio((u * v).sum(1), (u * u).sum(1), (v * v).sum(1)), clusters)
    # Leaving a row out also moves the other rows' ranks. This is the effect of that, to first order.
    uu, vv = u @ u, v @ v
    moved = (_signed_sums(x_codes, v) + _signed_sums(y_codes, u)) / math.sqrt(uu * vv)
    moved -= value * (_signed_sums(x_codes, u) / uu + _signed_sums(y_codes, v) / vv)
    return jackknife(value, left_out + clusters.sums(moved) * len(x) / clusters.rows_without, clusters)


def rating_score(x: Floats, y: Floats, clusters: Clusters) -> Statistic:
    return blend(spearman(x, y, clusters), pearson(x, y, clusters), (0.5, 0.5))


def kendall(x: Floats, y: Floats, clusters: Clusters) -> Statistic:
    """Tau-b."""
    codes = sorted((_codes(x), _codes(y)), key=np.max)
    overall = _pair_counts(codes[0], codes[1], np.zeros_like(clusters.of_row))
    if len(clusters.labels) < len(x):
        within = _pair_counts(codes[0], codes[1], clusters.of_row)
    else:
        within = [np.zeros(len(x))] * 3
    xy, xx, yy = (float(counts.sum()) for counts in overall)
    left_out = [counts.sum() - clusters.sums(2 * counts - own) for counts, own in zip(overall, within, strict=True)]
    return jackknife(xy / math.sqrt(xx * yy), _ratio(*left_out), clusters)


def pearson_after_logistic(x: Floats, y: Floats, clusters: Clusters) -> Statistic:
    # The fit maximises the correlation, so refitting without a cluster changes nothing to first order.
    return pearson(_fit_logistic(standardised(x), standardised(y)), y, clusters)


def centred_ranks(values: Floats) -> Floats:
    return _signed_sums(_codes(values))


def standardised(values: Floats) -> Floats:
    scaled = values / np.abs(values).max()
    centred = scaled - scaled.mean()
    return np.asarray(centred / centred.std())


def _pearson(x: Floats, y: Floats, clusters: Clusters) -> tuple[float, Floats]:
    mean_x, mean_y = clusters.means_without(x), clusters.means_without(y)
    left_out = _ratio(
        clusters.means_without(x * y) - mean_x * mean_y,
        clusters.means_without(x * x) - mean_x**2,
        clusters.means_without(y * y) - mean_y**2,
    )
    return float(np.clip(x @ y / math.sqrt((x @ x) * (y @ y)), -1, 1)), left_out


def _ratio(xy: Floats, xx: Floats, yy: Floats) -> Floats:
    """Where what is left is constant, it shows no correlation."""
    varied = np.minimum(xx, yy) > 1e-10
    return np.where(varied, xy / np.sqrt(np.where(varied, xx * yy, 1)), 0)


def _codes(values: Floats | Ints) -> Ints:
    """0 for the smallest value, 1 for the next, and so on."""
    return np.unique(values, return_inverse=True)[1]


def _signed_sums(codes: Ints, weights: Floats | None = None) -> Floats:
    """For each row, the weight of the rows below it less that of those above: by default, a centred rank."""
    tied = np.bincount(codes, weights).astype(np.float64)
    sums: Floats = 2 * np.cumsum(tied) - tied - tied.sum()
    return sums[codes]


def _ranks_without(codes: Ints, clusters: Clusters) -> Floats:
    """For each cluster, the centred ranks of all the other rows, and 0 for its own."""
    others = (clusters.of_row != np.arange(len(clusters.labels))[:, None]).astype(np.float64)
    return np.array([kept * _signed_sums(codes, kept) for kept in others])


def _runs(values: Ints) -> Ints:
    """Codes for values whose equals already lie together."""
    return np.cumsum(np.diff(values, prepend=values[0]) != 0)


def _pair_counts(x: Ints, y: Ints, groups: Ints) -> list[Floats]:
    """For each row, among its group: concordant less discordant rows, rows of another x, and of another y."""
    bits, y_values = int(x.max()).bit_length(), int(y.max()) + 1
    rows = np.argsort(groups * y_values + y)
    keys, y = (groups << bits | x)[rows], y[rows]

    def alike(values: Ints) -> Floats:
        runs, counts = _runs(values), np.empty(len(rows))
        counts[rows] = np.bincount(runs)[runs]
        return counts

    sizes, same_y = alike(keys >> bits), alike((keys >> bits) * y_values + y)
    # As in a radix sort, rows are parted by each bit of x, from the highest. A block stays in the order of y,
    # and each pair of rows meets once: in the block that is parted between them.
    concordance = np.zeros(len(x))
    for bit in reversed(range(bits)):
        blocks, upper = _runs(keys >> (bit + 1)), (keys >> bit & 1).astype(bool)
        ties, weights = _runs(blocks * y_values + y), upper.astype(np.float64)
        among_all = _signed_sums(ties) - _signed_sums(blocks)
        among_upper = _signed_sums(ties, weights) - _signed_sums(blocks, weights)
        concordance += np.where(upper, among_all - among_upper, -among_upper)
        parted = np.argsort(upper, kind="stable")
        rows, keys, y, concordance = rows[parted], keys[parted], y[parted], concordance[parted]
    concordance[rows] = concordance.copy()
    return [concordance, sizes - alike(keys), sizes - same_y]


def _fit_logistic(x: Floats, y: Floats) -> Floats:
    """The least-squares fit of a four-parameter logistic curve, by Levenberg and Marquardt's method.

    scipy.optimize would do, but importing it takes longer than scoring a usual run.
    """
    levels, codes, counts = np.unique(x, return_inverse=True, return_counts=True)
    weights = np.sqrt(counts)
    target = np.bincount(codes, y) / weights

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
    return curve if curve @ y >= 0 else -curve
