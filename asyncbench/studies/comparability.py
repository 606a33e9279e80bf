"""Whether models were given the same data, and asked in the same way."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from asyncbench.config.spec import RunSpec
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Item, Notice
from asyncbench.core.run_data import RunData
from asyncbench.scoring.caveats import listed

_ADVICE = "Give runs on the same data."
_ASKING = [name for name in RunSpec.model_fields if name not in ("provider", "model", "benchmark", "code")]


def require_same_data(runs_data: Sequence[RunData]) -> None:
    # A table of predictions may be about any benchmark's items.
    benchmarks = {each.benchmark.name: each.name for each in runs_data if each.benchmark.name != "table"}
    if len(benchmarks) > 1:
        ran = ", ".join(f"{name} ran {benchmark}" for benchmark, name in benchmarks.items())
        raise SetupError(f"These runs are on different data: {ran}. {_ADVICE}")
    keys = [(run_data, {item.key for item in run_data.items}) for run_data in runs_data]
    for (first, ours), (second, theirs) in combinations(keys, 2):
        if ours.isdisjoint(theirs):
            raise SetupError(
                f"{first.name} and {second.name} are on different data: they share no item (one has "
                f"'{min(ours, default='')}', the other '{min(theirs, default='')}'). {_ADVICE}"
            )
    seen: dict[str, tuple[str, Item]] = {}
    for run_data in runs_data:
        for item in run_data.items:
            if item.truth is None:
                continue
            name, earlier = seen.setdefault(item.key, (run_data.name, item))
            if earlier is not item and (change := _change(earlier, item)):
                raise SetupError(
                    f"{name} and {run_data.name} are on different data: '{item.key}' has {change}. {_ADVICE} "
                    "If the data was corrected, run the older command again to update its run."
                )


def with_tables_aligned(runs_data: list[RunData]) -> list[RunData]:
    """A table of baseline predictions takes the subsets, the clusters and any truths that it lacks from a run."""
    run = next((run_data for run_data in runs_data if run_data.settings), None)
    return [each if each.settings or run is None else _aligned(each, run) for each in runs_data]


def _aligned(table: RunData, run: RunData) -> RunData:
    if list(table.benchmark.subsets) != ["all"]:
        return table
    names = Counter(item.image for item in run.items)
    known = {item.image: item for item in run.items if names[item.image] == 1} | {item.key: item for item in run.items}
    twins = {item.key: twin for item in table.items if (twin := known.get(item.key) or known.get(item.image))}
    if len({twin.key for twin in twins.values()}) < max(len(twins), 1):
        return table  # It is about other items, and is refused for that.
    own = table.benchmark.subsets["all"]
    subsets = {name: replace(own, domain=subset.domain) for name, subset in run.benchmark.subsets.items()}
    # A row that the run lacks has no subset to be scored in, unless there is only one.
    others = [item for item in table.items if item.key not in twins] if list(subsets) == ["all"] else []
    items = [
        replace(
            item,
            key=twin.key,
            subset=twin.subset,
            cluster=item.cluster or twin.cluster,
            truth=twin.truth if item.truth is None else item.truth,
        )
        for item in table.items
        if (twin := twins.get(item.key))
    ]
    keys = {key: twin.key for key, twin in twins.items()}
    notices = tuple(notice for notice in table.benchmark.notices if notice.code != "no_truth_column")
    return replace(
        table,
        benchmark=replace(table.benchmark, metric=run.benchmark.metric, subsets=subsets, notices=notices),
        items=items + others,
        answers={keys.get(key, key): answers for key, answers in table.answers.items()},
        failures={keys.get(key, key): failure for key, failure in table.failures.items()},
    )


def _change(first: Item, second: Item) -> str | None:
    a, b = first.truth, second.truth
    # A table may have been saved with fewer digits.
    if a != b and not (isinstance(a, float) and isinstance(b, float) and math.isclose(a, b, rel_tol=1e-6)):
        return f"the truth {a} in one and {b} in the other"
    if first.subset != second.subset:
        return f"the subset {first.subset} in one and {second.subset} in the other"
    if first.options and second.options and first.options != second.options:
        return "other options in each"
    return None


def difference_warnings(runs_data: Sequence[RunData]) -> Iterator[Notice]:
    runs = {run_data.name: asking_of(run_data) for run_data in runs_data if run_data.settings}
    differences = []
    for setting in [*_ASKING, "repeats"]:
        users: dict[str, list[str]] = {}
        for name, settings in runs.items():
            value = settings[setting]
            users.setdefault("not set" if value is None else _shown(value), []).append(name)
        if len(users) > 1:
            each = "; ".join(f"{_shortened(value)} for {listed(names)}" for value, names in users.items())
            differences.append(f"{setting} ({each})")
    prompts: dict[str, str] = {}
    reworded = any(
        prompts.setdefault(item.key, item.prompt) != item.prompt
        for run_data in runs_data
        if run_data.settings
        for item in run_data.items
    )
    if reworded and not any(difference.startswith("prompt ") for difference in differences):
        differences.append("the wording of the prompts")
    if differences:
        yield Notice(
            code="different_settings",
            message=f"The models were asked differently: {', '.join(differences)}. "
            "A gap between them may come from that, and not from the models.",
        )


def asking_of(run_data: RunData) -> dict[str, Any]:
    settings = {name: run_data.settings.get(name) for name in _ASKING}
    return settings | {
        "repeats": run_data.repeats,
        "rotate_options": run_data.asking.rotate_options,
        "levels": run_data.asking.levels,
    }


def _shown(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else repr(value)


def _shortened(text: str) -> str:
    return text if len(text) <= 60 else f"{text[:35]}…{text[-20:]}"
