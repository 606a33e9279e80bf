"""Models over several benchmarks. Their metrics can't be averaged, so their ranks are."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import permutations
from statistics import fmean

from asyncbench.core.errors import SetupError
from asyncbench.core.items import Notice
from asyncbench.core.run_data import RunData, total_usd
from asyncbench.core.standings import Comparison, MainTable, Overall, Standing
from asyncbench.scoring.caveats import listed
from asyncbench.scoring.metrics import LOWER_IS_BETTER
from asyncbench.studies.comparability import require_same_data, with_tables_aligned


def by_benchmark(runs_data: Sequence[RunData]) -> dict[str, list[RunData]]:
    """By name and split. Those that make no table of models by benchmarks stay in one group, under the empty name."""
    together = {"": list(runs_data)}
    models = {each.name for each in runs_data}
    # One model on two of the user's own tables is more likely a mistake.
    if len(models) == len(runs_data) or (len(models) == 1 and any(e.benchmark.name == "table" for e in runs_data)):
        return together
    groups: dict[str, list[RunData]] = defaultdict(list)
    for run_data in sorted(runs_data, key=lambda each: (each.benchmark.name == "table", not each.settings)):
        name = "-".join(filter(None, (run_data.benchmark.name, run_data.settings.get("split"))))
        if run_data.benchmark.name == "table":
            title = run_data.benchmark.title
            new = run_data.origin or run_data.source if title in groups else title
            fits = (key for key, (first, *_) in groups.items() if _is_same_data(first, run_data))
            name = next(fits, new if run_data.settings or not groups else next(iter(groups)))
        groups[name].append(run_data)
    return groups if len(groups) > 1 else together


def _is_same_data(first: RunData, second: RunData) -> bool:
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
    flaws = {name: flaw for name, each in comparisons.items() if (flaw := _why_unranked(each, standings))}
    ranks = {name: _ranks(each) for name, each in comparisons.items() if name not in flaws}
    overall = [
        Overall(
            name=name,
            mean_rank=fmean(each[name] for each in ranks.values()) if ranks else None,
            cost_usd=total_usd(model.cost_usd for model in own),
        )
        for name, own in standings.items()
    ]
    warnings = []
    if flaws:
        reasons = "; ".join(f"{name}, as {flaw}" for name, flaw in flaws.items())
        warnings.append(Notice(code="partial_rank", message=f"The mean rank leaves out {reasons}."))
    for name, comparison in comparisons.items():
        warnings += (Notice(code=each.code, message=f"{name}: {each.message}") for each in comparison.warnings)
    first = next(iter(comparisons.values()))
    wins_all = all(
        each.decided and each.best == first.best and len(each.models) == len(standings) for each in comparisons.values()
    )
    return MainTable(
        metric="mean_rank",
        best=first.best if wins_all else None,
        decided=wins_all,
        tolerance=first.tolerance,
        method="the mean of a model's ranks, each benchmark counting alike",
        models=[],
        pairs=[],
        benchmarks=dict(comparisons),
        overall=sorted(overall, key=lambda model: model.mean_rank or 0),
        ranked=list(ranks),
        cost_usd=total_usd(model.cost_usd for model in overall),
        warnings=warnings,
        versions=first.versions,
        complete=all(each.complete for each in comparisons.values()),
    )


def _why_unranked(comparison: Comparison, everyone: Iterable[str]) -> str | None:
    models = {model.name: model for model in comparison.models}
    if absent := [name for name in everyone if name not in models]:
        return f"it was not run with {listed(absent)}"
    if comparison.best is None:
        return "no model could be named the best"
    if doubtful := [name for name in (comparison.best, *comparison.contenders) if models[name].doubt]:
        return f"the score of {listed(doubtful)} is in doubt"
    return None


def _ranks(comparison: Comparison) -> dict[str, float]:
    """From the middle place, a model moves half a place for each rival that it is shown to be above or below."""
    models, sign = comparison.models, -1 if comparison.metric in LOWER_IS_BETTER else 1
    wins = [(p.a, p.b) if sign * (p.difference or 0) > 0 else (p.b, p.a) for p in comparison.pairs if p.apart]
    wins += ((a.name, b.name) for a, b in permutations(models, 2) if a.value is not None and b.value is None)
    doubtful = {model.name for model in models if model.doubt}
    ranks = {model.name: (len(models) + 1) / 2 for model in models}
    for winner, loser in wins:
        if winner not in doubtful:
            ranks[winner] -= 0.5
            ranks[loser] += 0.5
    return ranks
