"""How two runs' answers differ from each other. It needs no truths."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from heapq import nlargest
from itertools import combinations, product
from statistics import fmean

import numpy as np

from asyncbench.core.items import Notice
from asyncbench.core.results import Estimate
from asyncbench.core.run_data import Outcome, RunData
from asyncbench.core.standings import Agreement, Moved, Noise
from asyncbench.scoring.caveats import listed
from asyncbench.scoring.tabulation import clusters_of
from asyncbench.stats.correlation import spearman
from asyncbench.stats.jackknife import ALPHA, Clusters, Floats, Ints, critical_t, dyadic_mean, mean
from asyncbench.studies.candidates import Candidate
from asyncbench.tasks.base import values_by_variant
from asyncbench.tasks.item_scores import column

_MOST_MOVED = 12

_Value = float | str | None


def agreements(candidates: Sequence[Candidate], *, reworded: bool) -> list[Agreement]:
    """Two runs are told of in words if they are of one model and wording, or if there is nothing else to tell."""
    is_all = len(candidates) == 2 and not any(each.statistic for each in candidates)
    return [
        _agreement(a, b, is_told=is_all or (_is_one_model(a.run_data, b.run_data) and not reworded))
        for a, b in combinations(candidates, 2)
    ]


def version_warnings(runs_data: Sequence[RunData]) -> Iterator[Notice]:
    for a, b in combinations(runs_data, 2):
        if _is_one_model(a, b) and a.answered_by and b.answered_by and a.answered_by.keys() != b.answered_by.keys():
            yield Notice(
                code="model_changed",
                message=f"{a.name} and {b.name} both asked for {a.settings['model']}, but the service answered as "
                f"{listed(a.answered_by)} in the first and as {listed(b.answered_by)} in the second.",
            )


def _is_one_model(a: RunData, b: RunData) -> bool:
    return bool(a.settings) and all(a.settings.get(key) == b.settings.get(key) for key in ("provider", "model"))


def _agreement(a: Candidate, b: Candidate, *, is_told: bool) -> Agreement:
    theirs = {each.item.key: each for each in b.outcomes if each.prediction is not None}
    both = [
        (each, theirs[each.item.key]) for each in a.outcomes if each.prediction is not None and each.item.key in theirs
    ]
    served = {each.name: list(each.run_data.answered_by) for each in (a, b)}
    ends = {each.name: each.run_data.period[1] for each in (a, b) if each.run_data.period}
    dates = {name: f"{datetime.fromtimestamp(end, UTC):%Y-%m-%d}" for name, end in ends.items()}
    if not both:
        return Agreement(a=a.name, b=b.name, items=0, served=served, dates=dates)
    sides = [[pair[side] for pair in both] for side in (0, 1)]
    # If only one of the two was told of clusters, they hold for both.
    clusters = min(map(clusters_of, (a.run_data, b.run_data), sides), key=lambda labels: len(np.unique(labels)))
    x, y = (column([each.prediction for each in side]) for side in sides)
    rated = np.isfinite(x + y)
    varies = rated.any() and np.ptp(x[rated]) > 0 and np.ptp(y[rated]) > 0
    # Ratings on two scales can be correlated, but not subtracted.
    is_alike = all(p.item.scale == q.item.scale or None in (p.item.scale, q.item.scale) for p, q in both)
    shift = _mean(x - y, clusters) if is_alike else Estimate()
    gaps = [_gap(p.prediction, q.prediction) for p, q in both]
    found = Agreement(
        a=a.name,
        b=b.name,
        items=len(both),
        changed=np.count_nonzero(gaps) / len(both),
        srcc=spearman(x[rated], y[rated], Clusters(np.arange(rated.sum()))).value if varies else None,
        shift=shift.value,
        low=shift.low,
        high=shift.high,
        served=served,
        dates=dates,
    )
    if not is_told or not is_alike:
        return found
    furthest = nlargest(_MOST_MOVED, np.flatnonzero(gaps), key=gaps.__getitem__)
    moved = [Moved(key=p.item.key, a=p.prediction, b=q.prediction) for p, q in map(both.__getitem__, furthest)]
    noise = _noise(both, clusters) if max(a.run_data.repeats, b.run_data.repeats) > 1 else None
    return found.model_copy(update={"moved": moved, "noise": noise, "verdict": _verdict(found, noise)})


def _gap(a: _Value, b: _Value) -> float:
    """Between ratings, their distance, less any rounding error. Between choices, 1 if they differ."""
    if isinstance(a, int | float) and isinstance(b, int | float):
        return 0.0 if math.isclose(a, b) else abs(a - b)
    return float(a != b)


def _noise(both: list[tuple[Outcome, Outcome]], clusters: Ints) -> Noise | None:
    """If nothing has changed, a reply is as far from one of its own run as from one of the other, on average."""

    def gaps(outcomes: tuple[Outcome, Outcome]) -> tuple[float, float]:
        ours, theirs = (Counter(values_by_variant(each)[0]) for each in outcomes)
        within = [_total_gap(own, own) / math.perm(own.total(), 2) for own in (ours, theirs) if own.total() > 1]
        if not (within and ours and theirs):
            return math.nan, math.nan
        return _total_gap(ours, theirs) / (ours.total() * theirs.total()), fmean(within)

    between, within = np.array(list(map(gaps, both))).T
    if (excess := _mean(between - within, clusters)).value is None:
        return None
    return Noise(between=np.nanmean(between), within=np.nanmean(within), excess=excess)


def _total_gap(ours: Counter[float | str], theirs: Counter[float | str]) -> float:
    return sum(_gap(a, b) * ours[a] * theirs[b] for a, b in product(ours, theirs))


def _mean(values: Floats, clusters: Ints) -> Estimate:
    if not (known := np.isfinite(values)).any():
        return Estimate()
    values, clusters = values[known], clusters[known]
    found = dyadic_mean(values, clusters) if clusters.ndim == 2 else mean(values, Clusters(clusters))
    if not found.freedom or not math.isfinite(found.variance):
        return Estimate(value=found.value, n=found.n)
    margin = critical_t(found.freedom, ALPHA) * math.sqrt(found.variance)
    return Estimate(value=found.value, low=found.value - margin, high=found.value + margin, n=found.n)


def _verdict(found: Agreement, noise: Noise | None) -> str:
    if not found.changed:
        return f"{found.a} and {found.b} gave the same answer for each of the {found.items:,} items that both answered."
    text = f"{round(found.changed * found.items):,} of {found.items:,} answers differ between {found.a} and {found.b}."
    if found.shift is not None and found.low is not None and found.high is not None:
        moved = f"{found.b} rates {abs(found.shift):.3g} {'lower' if found.shift > 0 else 'higher'} on average."
        text += " The mean rating is not shown to have moved." if found.low <= 0 <= found.high else f" {moved}"
    if noise:
        doubt = "" if (noise.excess.low or 0) > 0 else "not shown to be "
        text += f" The change is {doubt}more than the model's own noise."
    return text
