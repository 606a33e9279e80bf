"""A paper's main table in LaTeX."""

from collections.abc import Mapping

from asyncbench.core.standings import Comparison, MainTable, Standing
from asyncbench.reports.entries import Report
from asyncbench.reports.formatting import credit, dollars, percent
from asyncbench.reports.latex import escaped, figure, framed, gaps, legend, marks, row
from asyncbench.reports.main_table import is_in_the_running, quoted_rows, rank_note, rank_text, standings_of


def main_table_latex(table: MainTable, reports: Mapping[str, Report]) -> str:
    """A model has two lines: its scores, and under each the interval and the unread share."""
    columns, body = list(table.benchmarks.values()), []
    for model in table.overall:
        own = standings_of(table, model)
        rank, cost = map(escaped, (rank_text(model), dollars(model.cost_usd)))
        body.append(row([escaped(model.name), *map(_score, reports.values(), own), rank, cost]))
        body.append(row(["", *map(_doubts, columns, own), "", ""]))
    quoted, sources = quoted_rows(table)
    body += [r"\midrule"] if quoted else []
    for label, values in quoted.items():
        figures = (figure(value, each.metric) for value, each in zip(values, columns, strict=True))
        body.append(row([rf"\textit{{{escaped(label)}}}", *figures, "", ""]))
    titles = [each.title for each in columns]
    names = titles if len(set(titles)) == len(titles) and max(map(len, titles)) <= 25 else list(table.benchmarks)
    head = [
        row(["Model", *map(escaped, names), "Mean", "Cost"]),
        row(["", *(escaped(legend(each.metric)) for each in columns), "rank", ""]),
    ]
    notes = [
        "Bold: decided to be the best of ours. Underlined: not shown to be worse. Under a score is its 95% interval, "
        "and then the share of items with no readable answer, if there are any.",
        rank_note(table, dict(zip(table.benchmarks, names, strict=True))),
        *sources,
        f"Scored by {credit(table.versions)}.",
    ]
    return framed("Results on each benchmark.", "c" * len(columns) + "cr", head, body, list(map(escaped, notes)))


def _score(report: Report, model: Standing | None) -> str:
    if model is None or (comparison := report.comparison) is None:
        return "--"
    text, entry = figure(model.value, report.metric), next(e for e in report.entries if e.name == model.name)
    if is_in_the_running(comparison, model):
        text = rf"\{'textbf' if model.name == comparison.winner else 'underline'}{{{text}}}"
    return text + marks({r"\ast": entry.result.partial} | gaps(entry, report))


def _doubts(comparison: Comparison, model: Standing | None) -> str:
    if model is None:
        return ""
    low, high = (figure(end, comparison.metric) for end in (model.low, model.high))
    unread = f" {escaped(percent(model.parse_failure_rate))}" if model.parse_failure_rate else ""
    return rf"{{\scriptsize[{low}, {high}]{unread}}}"
