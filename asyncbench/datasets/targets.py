"""The reply that a perfect model would give: what a shot shows, and what tuning aims at."""

from asyncbench.core.errors import SetupError
from asyncbench.core.items import Benchmark, Item
from asyncbench.core.levels import LevelKind, level_values
from asyncbench.datasets.source import rescaled
from asyncbench.datasets.unipercept import RATING_SETS


def ideal_answer(item: Item, benchmark: Benchmark, levels: LevelKind | None = None) -> str:
    if item.truth is None:
        raise SetupError(f"{item.image} has no truth, so it can't serve as an example.")
    if isinstance(item.truth, str) or item.scale is None:
        return str(item.truth)
    subset = benchmark.subsets[item.subset]
    truth_scale = subset.truth_scale
    if benchmark.name == "unipercept-vr":
        truth_scale = RATING_SETS[item.subset].nominal_scale
    if truth_scale is None:
        raise SetupError(
            "An example shows its truth on the scale of the replies, and the truths seem to be on another. "
            "Give theirs with --truth-scale LOW HIGH."
        )
    low, high = item.scale
    value = min(high, max(low, round(rescaled(item.truth, truth_scale, item.scale), 6))) + 0.0
    if levels:
        values = level_values(levels, item.scale)
        return min(values, key=lambda token: abs(values[token] - value))
    if subset.bands:
        label = next(band.label for band in reversed(subset.bands) if band.start <= value)
        return f"{label} {value:.3f}"
    decimals = 0 if high - low >= 50 else 2 if high - low > 1 else 3
    return f"{round(value, decimals) + 0.0:.15g}"
