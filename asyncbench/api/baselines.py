"""The figures of --baselines, each joined to the benchmark that it is about."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from asyncbench.core.errors import SetupError
from asyncbench.core.items import Notice, Published
from asyncbench.core.run_data import RunData
from asyncbench.scoring.caveats import listed
from asyncbench.scoring.published import published_for
from asyncbench.tables import cell_text, folded


def with_baselines(groups: Mapping[str, Sequence[RunData]], path: Path | None) -> dict[str, list[RunData]]:
    """`groups` has each benchmark's runs by its name. The first's are warned of figures that are left out."""
    joined = {name: list(runs_data) for name, runs_data in groups.items()}
    if path is None:
        return joined
    from asyncbench.datasets.published import read_baselines

    figures, shown = read_baselines(path, groups), set()
    titles = Counter(first.benchmark.title for first, *_ in groups.values())
    for name, runs_data in groups.items():
        labels = _labels(name, runs_data[0], by_title=titles[runs_data[0].benchmark.title] == 1)
        own = {f: replace(f, subset=labels[folded(f.subset)]) for f in figures if folded(f.subset) in labels}
        joined[name] = [_with_figures(run_data, own.values(), path) for run_data in runs_data]
        fitting = published_for(joined[name], [f.metric for f in own if _has_metric(runs_data[0], f.metric)])
        shown |= {figure for figure, placed in own.items() if placed in fitting}
    if left_out := [f"{figure.model} ({figure.subset}, {figure.metric})" for figure in figures if figure not in shown]:
        message = (
            f"{path} has figures that are not shown: {listed(left_out)}. A figure needs a subset and a metric that "
            "these runs have, with all its rows asked about, so no --limit."
        )
        notice, first = Notice(code="baselines_left_out", message=message), next(iter(joined))
        joined[first] = [replace(each, notices=(*each.notices, notice)) for each in joined[first]]
    return joined


def _labels(name: str, run_data: RunData, *, by_title: bool) -> dict[str, str]:
    """What a figure's subset may be, folded, and what that stands for."""
    benchmark = run_data.benchmark
    parts = {cell_text(item.fields.get(field)) for field in benchmark.breakdowns for item in run_data.items}
    parts |= {*benchmark.subsets, *(subset.domain or "" for subset in benchmark.subsets.values())}
    wholes = (name or benchmark.name, benchmark.title if by_title else "all", "all")
    return dict.fromkeys(map(folded, wholes), "all") | {folded(part): part for part in parts}


def _with_figures(run_data: RunData, figures: Iterable[Published], path: Path) -> RunData:
    """The user's come first, and take the place of the benchmark's own for the same cell."""
    from asyncbench.datasets.published import by_cell

    own = by_cell(figures, path)
    cells = own | by_cell(run_data.benchmark.published, path) | own
    return replace(run_data, benchmark=replace(run_data.benchmark, published=tuple(cells.values())))


def _has_metric(run_data: RunData, metric: str) -> bool:
    from asyncbench.studies.candidates import chosen_metric

    try:
        return bool(chosen_metric([run_data], metric))
    except SetupError:
        return False
