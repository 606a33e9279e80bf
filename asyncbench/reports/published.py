"""Other people's figures, set beside ours and marked as quoted."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean

from asyncbench.core.items import Published
from asyncbench.core.results import Result
from asyncbench.core.run_data import RunData
from asyncbench.core.standings import Comparison
from asyncbench.reports.blocks import Row, Table
from asyncbench.reports.formatting import metric_name, number

Figures = dict[str, dict[tuple[str, str], float]]
"""By model, and then by subset and metric."""

WHOLE = "all"
QUOTED = "Quoted figures were not measured here, and their prompts may differ from ours."


def quoted_figures(published: Iterable[Published], domains: Mapping[str, str | None]) -> Figures:
    """`domains` has each subset that was run. Where a model has a figure for each, they are averaged as ours are."""
    figures: Figures = defaultdict(dict)
    for figure in published:
        figures[figure.model][figure.subset, figure.metric] = figure.value
    for own in figures.values():
        for metric in dict.fromkeys(metric for _, metric in own):
            if domains and all((subset, metric) in own for subset in domains):
                groups = ([name for name in domains if domains[name] == each] for each in set(domains.values()))
                own.setdefault((WHOLE, metric), fmean(fmean(own[name, metric] for name in group) for group in groups))
    return figures


def domains_of(comparison: Comparison) -> dict[str, str | None]:
    """Of the subsets that its models were asked about."""
    asked = {item.subset for run_data in comparison._runs_data[:1] for item in run_data.items}
    subsets = (subset for run_data in comparison._runs_data[:1] for subset in run_data.benchmark.subsets.items())
    return {name: about.domain for name, about in subsets if name in asked}


def is_sample(run_data: RunData, comparison: Comparison | None) -> bool:
    """It has fewer items than a rival, or --limit has cut a subset short."""
    sizes = Counter(item.subset for item in run_data.items)
    return run_data.options.get("limit") in sizes.values() or sizes.total() < (comparison.items if comparison else 0)


def cited(published: Sequence[Published]) -> tuple[dict[str, str], list[str]]:
    """Each model's name with the numbers of its sources, and a note for each source."""
    numbers = {source: place for place, source in enumerate(dict.fromkeys(each.source for each in published), 1)}
    own: dict[str, dict[int, None]] = defaultdict(dict)
    for figure in published:
        own[figure.model][numbers[figure.source]] = None
    labels = {model: f"{model} (quoted: {', '.join(map(str, places))})" for model, places in own.items()}
    return labels, [f"Source {place}: {source or 'not given'}." for source, place in numbers.items()]


def published_table(
    results: Mapping[str, Result], figure: Callable[[float, str], str] = lambda value, _: number(value)
) -> Table | None:
    """Only what is on the same rows as all of these results."""
    first = next(iter(results.values()))
    published = [each for each in first.published if all(each in result.published for result in results.values())]
    ours: Figures = {}
    for name, result in results.items():
        groups = [*result.by.values(), result.domains, result.subsets]
        metrics = {label: scores.metrics for group in groups for label, scores in group.items()}
        ours[name] = {
            (label, metric): estimate.value
            for label, estimates in (metrics | {WHOLE: result.overall}).items()
            for metric, estimate in estimates.items()
            if estimate.value is not None
        }
    return _table(ours, published, {name: scores.domain for name, scores in first.subsets.items()}, figure)


def comparison_table(comparison: Comparison) -> Table | None:
    ours = {m.name: {(WHOLE, comparison.metric): m.value} for m in comparison.models if m.value is not None}
    return _table(ours, comparison.published, domains_of(comparison), lambda value, _: number(value))


def _table(
    ours: Figures, published: list[Published], domains: Mapping[str, str | None], figure: Callable[[float, str], str]
) -> Table | None:
    if not published:
        return None
    theirs, (labels, sources) = quoted_figures(published, domains), cited(published)
    columns = sorted(dict.fromkeys(key for own in theirs.values() for key in own), key=lambda key: key[0] != WHOLE)
    if len(domains) == 1:  # That subset is the whole.
        columns = [key for key in columns if key[0] == WHOLE or key[0] not in domains]
    several = len({metric for _, metric in columns}) > 1

    def heading(subset: str, metric: str) -> str:
        if subset == WHOLE:
            return metric_name(metric)
        return f"{subset}, {metric_name(metric)}" if several else subset

    def row(label: str, own: Mapping[tuple[str, str], float], *, strong: bool = False) -> Row:
        return Row(label, [figure(own[key], key[1]) if key in own else "" for key in columns], strong)

    rows = [row(name, own, strong=True) for name, own in ours.items()]
    rows += (row(labels[model], own) for model, own in theirs.items())
    header = ["Model", *(heading(*key) for key in columns)]
    title = f"{'Scores' if several else metric_name(columns[0][1])} beside published figures"
    return Table(title=title, header=header, rows=rows, notes=[QUOTED, *sources])
