"""What can make a comparison's order the wrong way round, however narrow its intervals are."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from asyncbench.core.items import Notice
from asyncbench.scoring.caveats import listed
from asyncbench.scoring.metrics import kind_of, metrics_of, statistic_of
from asyncbench.stats.jackknife import interval
from asyncbench.studies.candidates import Candidate
from asyncbench.tasks.item_scores import ItemScores

_FALSE_ALARM_RATE = 0.01


class _Agreement(NamedTuple):
    """How far a model is above chance."""

    value: float
    low: float
    high: float


def obstacles(candidates: Sequence[Candidate]) -> Iterator[Notice]:
    """While there is one, nothing is decided, and a study drops no model."""
    if opposed := _opposed(candidates):
        yield Notice(
            code="direction_unknown",
            message=f"The answers of {listed(opposed)} run against the truths, so nothing is decided. If a lower truth "
            "is the better, give --lower-is-better. If a higher one is, give --lower-is-better=false. In a study's "
            "or a benchmark's file, the key is lower_is_better.",
        )
    subsets = {each.name: {item.subset for item in each.run_data.items} for each in candidates if each.statistic}
    if lacking := [name for name, own in subsets.items() if own != set().union(*subsets.values())]:
        yield Notice(
            code="missing_subsets",
            message=f"{listed(lacking)} did not get every subset, and a model may be strong in one and weak in "
            "another, so nothing is decided. Run the rest, or give the --subset that every model has.",
        )
    if changed := _seen_differently(candidates):
        yield Notice(
            code="different_images",
            message=f"The models were shown different pictures under {len(changed):,} names, such as "
            f"{min(changed)!r}, so nothing is decided. Resume the runs, so that all see the present ones.",
        )


def _seen_differently(candidates: Sequence[Candidate]) -> set[str]:
    first_seen: dict[str, str] = {}
    answered = (outcome for each in candidates for outcome in each.outcomes if outcome.answers)
    return {
        outcome.item.image
        for outcome in answered
        if (seen := outcome.answers[0].image_hash) and first_seen.setdefault(outcome.item.key, seen) != seen
    }


def _opposed(candidates: Sequence[Candidate]) -> list[str]:
    """The models that may well be the best if the truths are turned round.

    One that runs against the truths is just a poor model, if another surely agrees with them more strongly than that.
    """
    if any(each.run_data.benchmark.is_shipped for each in candidates):
        return []
    alpha = _FALSE_ALARM_RATE / max(sum(len(each.tables) for each in candidates), 1)
    subsets: dict[str, dict[str, _Agreement]] = defaultdict(dict)
    values = defaultdict(list)
    for candidate in candidates:
        for table in candidate.tables.values():
            if table.subset.lower_is_better is None and (found := _agreement(table, alpha)):
                subsets[table.name][candidate.name] = found
                values[candidate.name].append(found.value)
    opposed = {
        name
        for models in subsets.values()
        for name, own in models.items()
        if own.high < 0 and all(other.low < -own.value for other in models.values())
    }
    # Two models can be told apart before either is shown to run against the truths.
    means = {name: fmean(own) for name, own in values.items()}
    return sorted(opposed | {name for name, mean in means.items() if mean + max(means.values()) < 0})


def _agreement(table: ItemScores, alpha: float) -> _Agreement | None:
    metric, chance = ("accuracy", 0.5) if table.subset.drawn else ("srcc", 0)
    statistic = statistic_of(table, metric) if metric in metrics_of(table) else None
    bounds = interval(statistic, kind_of(metric), alpha=alpha) if statistic else None
    return _Agreement(*(figure - chance for figure in (statistic.value, *bounds))) if statistic and bounds else None
