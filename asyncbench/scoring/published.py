"""Which published figures can stand beside a model's own: those on the same rows, by a metric that it has too."""

from collections import Counter
from collections.abc import Sequence

from asyncbench.core.items import Published
from asyncbench.core.run_data import RunData


def published_for(runs_data: Sequence[RunData], metrics: Sequence[str]) -> list[Published]:
    """A figure that names no subset is of the whole benchmark, or of a group in one of its breakdowns."""
    # A table of predictions has none of its own, and two splits of a benchmark have different ones.
    runs = [each.benchmark.published for each in runs_data if each.settings] or [runs_data[0].benchmark.published]
    figures = [figure for figure in runs[0] if all(figure in own for own in runs[1:])]
    if not figures:
        return []
    subsets = runs_data[0].benchmark.subsets.keys()
    whole = {name for name, _ in set.intersection(*map(_whole_subsets, runs_data))}
    return [figure for figure in figures if figure.metric in metrics and (figure.subset in whole or whole >= subsets)]


def _whole_subsets(run_data: RunData) -> set[tuple[str, int]]:
    """Those whose every row has a truth and has been asked about, each with its size."""
    asked, present = Counter[str](), Counter[str]()
    for item, answers in run_data.answered():
        present[item.subset] += item.has_truth
        asked[item.subset] += item.has_truth and (bool(answers) or item.key in run_data.failures)
    unlimited = Counter[str]() if run_data.options.get("limit") else present
    subsets = run_data.benchmark.subsets.items()
    return {(name, asked[name]) for name, about in subsets if 0 < asked[name] == (about.rows or unlimited[name])}
