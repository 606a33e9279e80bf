"""Choosing the best rows, and estimating how much better people find them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from asyncbench.config.options import ExportOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.exported import Kept
from asyncbench.core.ordering import seeded_draw
from asyncbench.core.results import Estimate
from asyncbench.core.run_data import Outcome, RunData
from asyncbench.scoring.outcomes import outcomes_of
from asyncbench.stats import jackknife
from asyncbench.stats.correlation import spearman
from asyncbench.stats.jackknife import ALPHA, Clusters, Floats, Ints
from asyncbench.tables import Table, cell_text

_DIRECTION_ALPHA = 0.01
_Mask = NDArray[np.bool_]


def require_direction(run_data: RunData, options: ExportOptions) -> None:
    """Where a model's ratings surely run against the truths, its highest may be the worst."""
    if not any(subset.truth_column for subset in run_data.benchmark.subsets.values()):
        return
    rated = defaultdict(list)
    for each in outcomes_of(run_data, parser=options.parser):
        if isinstance(each.prediction, float) and isinstance(each.item.truth, float):
            rated[each.item.subset].append((each.prediction, each.item.truth, hash(each.item.cluster or each.item.key)))
    for name, rows in rated.items():
        subset, (predictions, truths, clusters) = (
            run_data.benchmark.subsets[name],
            map(np.array, zip(*rows, strict=True)),
        )
        if len(rows) < 3 or not (np.ptp(predictions) and np.ptp(truths)):
            continue
        agreement = spearman(predictions, subset.sign * truths, Clusters(clusters))
        bounds = jackknife.interval(agreement, "correlation", alpha=_DIRECTION_ALPHA)
        if not bounds or bounds[1] >= 0:
            continue
        is_known = run_data.benchmark.is_shipped or subset.lower_is_better is not None
        if not (is_known and options.calibrate):
            raise SetupError(
                f"The ratings of {run_data.name} run against the truths, so its highest may be the worst. If a lower "
                "truth is the better, give --lower-is-better. If the model's lowest are the best, give "
                "--lower-is-better=false with --calibrate, which turns them round."
            )


def keep_best(
    run_data: RunData,
    rows: Iterable[Sequence[Outcome]],
    calibrated: Mapping[str, float] | None,
    options: ExportOptions,
) -> tuple[Floats, Kept]:
    """Each row's place after its group's cut: below 0 if it is kept, and NaN if it has no score.

    A row has an outcome for each attribute, and `calibrated` is by their items' keys. The rows of one item, such as
    its raters', count as one and share a place.
    """
    benchmark, first = run_data.benchmark, run_data.items[0]
    names = list(benchmark.subsets) if first.part_of else ["all"]
    columns = Table(path=Path(run_data.source), columns=benchmark.columns, rows=(), row_numbers=())
    column = columns.require(options.per, "Correct --per.") if options.per else None
    keep, seed = str(options.keep), options.seed if "seed" in options.model_fields_set else run_data.seed

    def described(row: Sequence[Outcome]) -> tuple[list[float | None], list[float | None], int, int, float, int]:
        if any(each.item.task not in ("rating", "rubric") for each in row):
            raise SetupError("--keep is for ratings, and this is a run of questions or pairs. Leave it out.")
        item, sign = row[0].item, benchmark.subsets[row[0].item.subset].sign
        values = [each.prediction if calibrated is None else calibrated.get(each.item.key) for each in row]
        key, value = item.part_of or item.key, cell_text(item.fields.get(column)) if column else None
        return (
            _signed(values, 1 if calibrated is None else sign),
            _signed([each.item.truth for each in row], sign),
            # A built-in benchmark's subsets each have a scale of their own.
            hash((value, benchmark.name != "table" and item.subset)),
            hash(item.cluster or key if value is None else value),
            seeded_draw(seed, f"keep {key}"),
            hash((key, value)),
        )

    each = (float, (len(names),))
    kinds = [("values", *each), ("truths", *each), ("group", np.intp), ("cluster", np.intp), ("draw", float)]
    table = np.fromiter(map(described, rows), np.dtype([*kinds, ("item", np.intp)]))
    _, firsts, item_of_row = np.unique(table["item"], return_index=True, return_inverse=True)
    table = table[firsts]
    scored = np.isfinite(table["values"]).all(1)
    if not scored.any():
        raise SetupError(f"No row of {run_data.source} has a score, so there are no best ones to keep.")
    table = table[scored]
    # Each attribute weighs alike, whatever its spread.
    spreads = table["values"].std(0)
    places, tied = _best((table["values"] / np.where(spreads, spreads, 1)).sum(1), table["group"], table["draw"], keep)
    past_cut, best = np.full(len(scored), np.nan), places < 0
    past_cut[scored] = places
    gains = {name: _gain(truths, best, table["cluster"]) for name, truths in zip(names, table["truths"].T, strict=True)}
    cuts = table["values"][places == -1] * (1 if calibrated is None else benchmark.subsets[first.subset].sign)
    return past_cut[item_of_row], Kept(
        by="prediction" if calibrated is None else "calibrated",
        scored=len(table),
        unscored=len(scored) - len(table),
        cut=cuts.item() if cuts.size == 1 else None,
        tied=int(tied.sum()),
        tied_kept=int((tied & best).sum()),
        gain={name: gain for name, gain in gains.items() if gain.n},
    )


def _signed(values: Sequence[float | str | None], sign: int) -> list[float | None]:
    return [None if value is None else sign * float(value) for value in values]


def _best(values: Floats, groups: Ints, draws: Floats, keep: str) -> tuple[Ints, _Mask]:
    """Each row's place after its group's cut, and the rows whose value lies on both sides of that."""
    order = np.lexsort((draws, -values, groups))
    _, starts, group, sizes = np.unique(groups[order], return_index=True, return_inverse=True, return_counts=True)
    if keep.endswith("%"):
        share = Fraction(keep[:-1]) / 100
        counts = np.array([math.ceil(share * size) for size in sizes.tolist()])
    else:
        counts = np.minimum(sizes, min(int(keep), len(values)))
    ranked, cuts = values[order], starts + counts
    is_split = (counts < sizes) & (ranked[cuts - 1] == ranked[cuts % len(ranked)])
    places, tied = np.empty(len(values), np.intp), np.empty(len(values), bool)
    places[order] = np.arange(len(values)) - cuts[group]
    tied[order] = is_split[group] & (ranked == ranked[cuts - 1][group])
    return places, tied


def _gain(truths: Floats, kept: _Mask, clusters: Ints) -> Estimate:
    """The kept rows' mean truth, less that of the rest."""
    known = np.isfinite(truths)
    sides = [(known & kept, 1), (known & ~kept, -1)]
    if not all(rows.any() for rows, _ in sides):
        return Estimate(n=int(known.sum()))
    half = jackknife.average([jackknife.mean(sign * truths[rows], Clusters(clusters[rows])) for rows, sign in sides])
    if not (half.freedom and half.variance):
        return Estimate(value=2 * half.value, n=half.n)
    reach = jackknife.critical_t(half.freedom, ALPHA) * math.sqrt(half.variance)
    return Estimate(value=2 * half.value, low=2 * (half.value - reach), high=2 * (half.value + reach), n=half.n)
