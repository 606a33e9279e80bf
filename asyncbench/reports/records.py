"""The scores as rows of plain values, at full precision, for the CSV report."""

from collections.abc import Iterator, Sequence
from typing import Any

from asyncbench.core.results import Scores
from asyncbench.core.standings import Standing
from asyncbench.reports.entries import Entry
from asyncbench.reports.scores import overall_scores

_Record = dict[str, Any]


def score_records(entries: Sequence[Entry], metric: str) -> tuple[list[str], list[list[Any]]]:
    """For a comparison, a row a model. Else a row for the whole, and for each subset, domain and group."""
    records = [
        record
        for entry in entries
        for record in ([_standing(entry, entry.standing, metric)] if entry.standing else _parts(entry))
    ]
    names = list(dict.fromkeys(name for record in records for name in record))
    versions = entries[0].result.versions
    traced = [versions.asyncbench, versions.parser, versions.parser_version]
    header = [*names, "asyncbench_version", "parser", "parser_version"]
    return header, [[*map(record.get, names), *traced] for record in records]


def _standing(entry: Entry, standing: Standing, metric: str) -> _Record:
    record = {"name": standing.name, "metric": metric, **standing.to_dict(), "partial": entry.result.partial}
    for subset, scores in entry.result.subsets.items():
        record |= {f"{subset}/{name}": value for name, value in _figures(scores).items()}
    return record


def _parts(entry: Entry) -> Iterator[_Record]:
    result = entry.result
    levels = [
        ("overall", {"": overall_scores(result)}),
        ("domain", result.domains),
        ("subset", result.subsets),
        *((f"by {field}", groups) for field, groups in result.by.items()),
    ]
    for level, groups in levels:
        for group, scores in groups.items():
            record = {"name": entry.name, "level": level, "group": group, "partial": scores.partial}
            if level == "overall":
                record |= {"cost_usd": result.cost_usd, "unconfirmed_usd": result.unconfirmed_usd}
            yield record | _figures(scores)


def _figures(scores: Scores) -> _Record:
    record = {**scores.counts.to_dict(), "parse_failure_rate": scores.parse_failure_rate}
    if scores.chance is not None:
        record["chance"] = scores.chance
    for metric, estimate in scores.metrics.items():
        record |= {metric: estimate.value, f"{metric}_low": estimate.low, f"{metric}_high": estimate.high}
    return record
