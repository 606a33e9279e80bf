"""Which published figures can stand beside a model's own: those on the same rows, by a metric that it has too."""

from collections import Counter
from collections.abc import Sequence

from asyncbench.core.evidence import Evidence
from asyncbench.core.items import Published


def published_for(evidences: Sequence[Evidence], metrics: Sequence[str]) -> list[Published]:
    """A figure that names no subset is of the whole benchmark, or of a group in one of its breakdowns."""
    figures = dict.fromkeys(figure for each in evidences for figure in each.benchmark.published)
    if not figures:
        return []
    subsets = evidences[0].benchmark.subsets.keys()
    whole = set.intersection(*map(_whole_subsets, evidences))
    return [figure for figure in figures if figure.metric in metrics and (figure.subset in whole or whole >= subsets)]


def _whole_subsets(evidence: Evidence) -> set[str]:
    """Those whose every row has been asked about."""
    asked, present = Counter[str](), Counter[str]()
    for item, answers in evidence.answered():
        present[item.subset] += 1
        asked[item.subset] += bool(answers) or item.key in evidence.failures
    unlimited = Counter[str]() if evidence.options.get("limit") else present
    subsets = evidence.benchmark.subsets.items()
    return {name for name, about in subsets if 0 < asked[name] == (about.rows or unlimited[name])}
