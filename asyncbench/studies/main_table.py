"""Models over several benchmarks. Their metrics can't be averaged, so their ranks are."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from statistics import fmean

from asyncbench.core.errors import SetupError
from asyncbench.core.evidence import Evidence
from asyncbench.core.items import Notice
from asyncbench.core.standings import Comparison, MainTable, Overall, Standing
from asyncbench.scoring.caveats import listed
from asyncbench.studies.comparability import require_same_data, with_tables_aligned


def by_benchmark(evidences: Sequence[Evidence]) -> dict[str, list[Evidence]]:
    """By name. Evidences that make no table of models by benchmarks stay in one group, under the empty name."""
    together = {"": list(evidences)}
    models = {each.name for each in evidences}
    # One model on two of the user's own tables is more likely a mistake.
    if len(models) == len(evidences) or (len(models) == 1 and any(e.benchmark.name == "table" for e in evidences)):
        return together
    groups: dict[str, list[Evidence]] = defaultdict(list)
    for evidence in sorted(evidences, key=lambda each: (each.benchmark.name == "table", not each.settings)):
        name = evidence.benchmark.name
        if name == "table":
            title = evidence.benchmark.title
            new = evidence.origin or evidence.source if title in groups else title
            fits = (key for key, (first, *_) in groups.items() if _is_same_data(first, evidence))
            name = next(fits, new if evidence.settings or not groups else next(iter(groups)))
        groups[name].append(evidence)
    return groups if len(groups) > 1 else together


def _is_same_data(first: Evidence, second: Evidence) -> bool:
    if first.origin and first.origin == second.origin and first.settings.get("split") == second.settings.get("split"):
        return True
    with suppress(SetupError):
        require_same_data(with_tables_aligned([first, second]))
        return True
    return False


def main_table(comparisons: Mapping[str, Comparison]) -> MainTable:
    standings: dict[str, list[Standing]] = defaultdict(list)
    for comparison in comparisons.values():
        for model in comparison.models:
            standings[model.name].append(model)
    ranked = {name: each for name, each in comparisons.items() if each.best}
    scored = Counter(model.name for each in ranked.values() for model in each.models if model.value is not None)
    everywhere = {name for name, count in scored.items() if count == len(ranked)}
    ranks = [_ranks([model for model in each.models if model.name in everywhere]) for each in ranked.values()]
    overall = [
        Overall(
            name=name,
            mean_rank=fmean(each[name] for each in ranks) if name in everywhere else None,
            cost_usd=_total(model.cost_usd for model in own),
        )
        for name, own in standings.items()
    ]
    warnings = []
    if unranked := [name for name in comparisons if name not in ranked]:
        message = f"The mean rank leaves out {listed(unranked)}, on which no model could be named the best."
        warnings.append(Notice(code="partial_rank", message=message))
    if ranked and (lacking := [name for name in standings if name not in everywhere]):
        message = f"The mean rank leaves out {listed(lacking)}, for want of a score on every benchmark."
        warnings.append(Notice(code="partial_rank", message=message))
    for name, comparison in comparisons.items():
        warnings += (Notice(code=each.code, message=f"{name}: {each.message}") for each in comparison.warnings)
    first = next(iter(comparisons.values()))
    wins_all = all(each.decided and each.best == first.best for each in comparisons.values())
    return MainTable(
        metric="mean_rank",
        best=first.best if wins_all else None,
        decided=wins_all,
        tolerance=first.tolerance,
        method="the mean of a model's ranks, each benchmark counting alike",
        models=[],
        pairs=[],
        benchmarks=dict(comparisons),
        overall=sorted(overall, key=lambda model: model.mean_rank or len(overall) + 1),
        cost_usd=_total(model.cost_usd for model in overall),
        warnings=warnings,
        versions=first.versions,
        complete=all(each.complete for each in comparisons.values()),
    )


def _ranks(best_first: list[Standing]) -> dict[str, float]:
    """Equal scores share the mean of their places."""
    places = list(enumerate(best_first, 1))
    return {model.name: fmean(place for place, other in places if other.value == model.value) for model in best_first}


def _total(costs_usd: Iterable[float | None]) -> float | None:
    costs = list(costs_usd)
    return None if None in costs else sum(filter(None, costs))
