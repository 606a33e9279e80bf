"""Which leads could have come from how the rated rows were chosen, where they are not known to be a random sample."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from asyncbench.stats.blocks import BlockMeans, Layout
from asyncbench.stats.groups import GroupEstimates
from asyncbench.stats.jackknife import Floats, Ints, critical_t
from asyncbench.stats.ppi import fitted_slope
from asyncbench.stats.sampling import Sample, stratified

_FOLLOWING_ALPHA = 0.01


def only_if_random(
    estimates: GroupEstimates, predictions: Floats, truths: Floats, layout: Layout, draws: Ints
) -> NDArray[np.bool_]:
    """For each two groups: whether the first is surely the higher, but only if the rated rows are a random sample.

    A lead needs no such trust if it holds whatever the rows that were passed over are like, or if the judge's ratings
    of them bear it out. `draws` is a random order of the rows, and `predictions` rise with the truths.
    """

    def most_bias(shares: Floats | NDArray[np.bool_]) -> Floats:
        """Were that share of the first group's rows as low as any truth, and of the second's as high."""
        share, values = layout.sums(shares) / layout.sizes, estimates.values
        return np.add.outer(share * (values - np.nanmin(truths)), share * (np.nanmax(truths) - values))

    passed_over = _passed_over(np.isfinite(truths), draws, layout)
    in_doubt = estimates.above & (estimates.leads - most_bias(passed_over) <= estimates.margins)
    if not in_doubt.any():
        return in_doubt
    judged, slope = _as_judged(predictions, truths, layout, np.isfinite(estimates.values)[layout.groups])
    unseen = np.isnan(predictions) & np.isnan(truths) & (passed_over > 0)
    borne_out = judged.leads > slope * most_bias(unseen) + judged.margins
    is_checked = _follows_people(predictions, truths, layout) | (layout.sums(passed_over) == 0)
    return np.asarray(in_doubt & ~(borne_out & np.outer(is_checked, is_checked) & (slope > 0)))


def _passed_over(rated: NDArray[np.bool_], draws: Ints, layout: Layout) -> Floats:
    """For each row, the share of its group and subset that may have been left unrated by choice.

    That is the share of unrated rows up to the last rated one in the order of `draws`: none, in a survey's sample.
    """
    cells = layout.cells
    lasts = np.zeros((layout.subsets.max() + 1, layout.group_count), draws.dtype)
    np.maximum.at(lasts.reshape(-1), cells[rated], draws[rated])
    # A small subset may have none by chance, so it goes by its group's last.
    is_offered = draws <= np.where(np.bincount(cells, rated)[cells] > 0, lasts.flat[cells], lasts.max(0)[layout.groups])
    shares = np.bincount(cells, is_offered & ~rated) / np.maximum(np.bincount(cells, is_offered), 1)
    return np.asarray(shares[cells])


def _follows_people(predictions: Floats, truths: Floats, layout: Layout) -> NDArray[np.bool_]:
    """For each group, whether the two surely rise together. A judge may see one group's faults and not another's."""
    both = np.isfinite(predictions + truths)
    x, y = (Sample(np.where(both, values, np.nan), layout).deviations for values in (predictions, truths))
    freedom = np.maximum(layout.sums(both) - 2, 1)
    t = np.array([critical_t(each, _FOLLOWING_ALPHA) for each in freedom])
    least_correlation = t / np.sqrt(t**2 + freedom)
    return np.asarray(layout.sums(x * y) > least_correlation * np.sqrt(layout.sums(x * x) * layout.sums(y * y)))


def _as_judged(
    predictions: Floats, truths: Floats, layout: Layout, rows: NDArray[np.bool_]
) -> tuple[GroupEstimates, float]:
    """People's means times the slope of the predictions on the truths, and that slope.

    Picking rows by their quality doesn't change how the judge rates a given quality, so this inverse regression holds
    for picked rows too. The slope's own error counts, as in Fieller's test, so a weak judge tells no groups apart.
    """
    strata = stratified(layout, np.isfinite(truths))
    judged, people = Sample(predictions, strata).deviations, Sample(truths, strata)
    sampled = Sample(np.where(people.known, judged, np.nan), strata)
    slope, variance = fitted_slope(people.deviations, sampled.deviations, layout.clusters, truths)
    fit = BlockMeans(layout.take(rows), people.known[rows])
    estimates = fit.estimates((judged - Sample(judged - slope * truths, strata).filled)[rows])
    means = np.nan_to_num(fit.means(people.filled[rows]))
    return replace(estimates, covariance=estimates.covariance + variance * np.outer(means, means)), slope
