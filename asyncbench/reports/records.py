"""The scores as rows of plain values, at full precision, for the CSV report."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from asyncbench.core.results import Scores, Versions
from asyncbench.core.standings import MainTable, Standing
from asyncbench.reports.entries import Entry, Report
from asyncbench.reports.ranking import ranking_parts
from asyncbench.reports.saving import write_csv
from asyncbench.reports.scores import overall_scores

_Record = dict[str, Any]


def write_records(path: Path, records: Sequence[_Record], versions: Versions) -> None:
    names = list(dict.fromkeys(name for record in records for name in record))
    header = [*names, "asyncbench_version", "parser", "parser_version"]
    write_csv(path, header, ([*map(record.get, names), *versions.to_dict().values()] for record in records))


def report_records(report: Report) -> list[_Record]:
    """A row for each model that was compared. Else one for the whole, and for each subset, domain and group."""
    if report.ranking:
        return [
            {"level": level, "part": label, "measure": part.measure, **group.to_dict()}
            for level, parts in ({"overall": {"": report.ranking}} | ranking_parts(report.ranking)).items()
            for label, part in parts.items()
            for group in part.groups
        ]
    return [
        record
        for entry in report.entries
        for record in ([_standing(entry, entry.standing, report.metric)] if entry.standing else _parts(entry))
    ]


def main_table_records(table: MainTable) -> list[_Record]:
    ranks = {model.name: model.mean_rank for model in table.overall}
    return [
        {"benchmark": name, "metric": each.metric, **model.to_dict(), "mean_rank": ranks[model.name]}
        for name, each in table.benchmarks.items()
        for model in each.models
    ]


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
