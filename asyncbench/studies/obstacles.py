"""What can make a comparison's order the wrong way round, however narrow its intervals are."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from asyncbench.core.items import Notice
from asyncbench.scoring.caveats import listed
from asyncbench.scoring.metrics import kind_of, metrics_of, statistic_of
from asyncbench.stats.jackknife import interval
from asyncbench.studies.candidates import Candidate
from asyncbench.tasks.item_scores import ItemScores

_FALSE_ALARM_RATE = 0.01


def obstacles(candidates: Sequence[Candidate]) -> Iterator[Notice]:
    """While there is one, nothing is decided, and a study drops no model."""
    if opposed := _opposed(candidates):
        yield Notice(
            code="direction_unknown",
            message=f"The answers of {listed(opposed)} run against the truths, so nothing is decided. If a lower truth "
            "is the better, give --lower-is-better. If a higher one is, give --lower-is-better=false. In a study's "
            "file, the key is lower_is_better.",
        )
    subsets = {each.name: {item.subset for item in each.evidence.items} for each in candidates if each.statistic}
    if lacking := [name for name, own in subsets.items() if own != set().union(*subsets.values())]:
        yield Notice(
            code="missing_subsets",
            message=f"{listed(lacking)} did not get every subset, and a model may be strong in one and weak in "
            "another, so nothing is decided. Run the rest, or give the --subset that every model has.",
        )


def _opposed(candidates: Sequence[Candidate]) -> list[str]:
    """The models that surely run against some subset's truths, or would agree best if the truths were turned round."""
    if any(each.evidence.benchmark.name != "table" for each in candidates):
        return []
    alpha = _FALSE_ALARM_RATE / max(sum(len(each.tables) for each in candidates), 1)
    opposed, means = set(), {}
    for candidate in candidates:
        unstated = (table for table in candidate.tables.values() if table.subset.lower_is_better is None)
        if found := [agreement for table in unstated if (agreement := _agreement(table, alpha))]:
            means[candidate.name] = fmean(value for value, _ in found)
            opposed |= {candidate.name for _, highest in found if highest < 0}
    # Two models can be told apart before either is shown to run against the truths.
    return sorted(opposed | {name for name, mean in means.items() if mean + max(means.values()) < 0})


def _agreement(table: ItemScores, alpha: float) -> tuple[float, float] | None:
    """How far the model is above chance, and the most that this could be."""
    metric, chance = ("accuracy", 0.5) if table.subset.drawn else ("srcc", 0)
    statistic = statistic_of(table, metric) if metric in metrics_of(table) else None
    bounds = interval(statistic, kind_of(metric), alpha=alpha) if statistic else None
    return (statistic.value - chance, bounds[1] - chance) if statistic and bounds else None
