"""A paper's main table: models by benchmarks, with published figures below them."""

from collections.abc import Iterator
from typing import Any

from asyncbench.core.standings import Comparison, MainTable, Overall, Standing
from asyncbench.reports import latex
from asyncbench.reports.blocks import Block, Cell, Line, Row, Table, fact, warning_lines
from asyncbench.reports.formatting import UNDEFINED, counted, credit, dollars, interval, metric_name, number, percent
from asyncbench.reports.published import QUOTED, WHOLE, cited, domains_of, quoted_figures
from asyncbench.reports.scores import state_lines
from asyncbench.reports.watching import gate_lines

_MOST_QUOTED = 20
"""So that the table fits a page."""
_RANK = "Mean rank: over the benchmarks, where 1 is the best."


def describe_main_table(table: MainTable) -> list[Block]:
    columns = table.benchmarks.values()

    def cell(comparison: Comparison, model: Standing | None) -> Cell:
        if model is None:
            return Cell(UNDEFINED)
        mark = "* " if _is_best(comparison, model) else "= " if model.name in comparison.contenders else ""
        return Cell(mark + number(model.value), interval(model))

    scores, unread = [], []
    for model in table.overall:
        own = _standings(table, model)
        scores.append(Row(model.name, [*map(cell, columns, own), _rank(model), dollars(model.cost_usd)], strong=True))
        unread.append(Row(model.name, [percent(each.parse_failure_rate if each else None) for each in own]))
    quoted, sources = _quoted(table)
    scores += (Row(label, [*("" if v is None else number(v) for v in own), "", ""]) for label, own in quoted.items())
    header = ["Model", *(f"{name} ({metric_name(each.metric)})" for name, each in table.benchmarks.items())]
    notes = [f"Brackets hold 95% intervals. * The best of ours. = Not shown to be worse. {_RANK}", *sources]
    title = "Unread: the share of answered items that have no readable answer"
    winner = f"{table.best} is" if table.best else "No one model is"
    return [
        Line(f"{counted(len(table.overall), 'model')} on {counted(len(columns), 'benchmark')}", "heading"),
        *gate_lines(table.gate),
        Line(f"{winner} shown to be the best on every benchmark, or within {table.tolerance:g} of it.", "verdict"),
        *(
            fact(f"{'Best' if each.decided else 'Leading'} on {name}", each.best or "none")
            for name, each in table.benchmarks.items()
        ),
        fact("Cost", dollars(table.cost_usd)),
        Table(header=[*header, "Mean rank", "Cost"], rows=scores, notes=notes),
        Table(title=title, header=["Model", *table.benchmarks], rows=unread),
        *warning_lines(table.warnings),
        *state_lines(table),
        Line("; ".join(filter(None, [table.study, credit(table.versions)])), "note"),
    ]


def main_table_latex(table: MainTable) -> str:
    """A model has two lines: its scores, and under each the interval and the unread share."""
    columns, body = list(table.benchmarks.values()), []
    for model in table.overall:
        own = _standings(table, model)
        rank, cost = map(latex.escaped, (_rank(model), dollars(model.cost_usd)))
        body.append(latex.row([latex.escaped(model.name), *map(_latex_score, columns, own), rank, cost]))
        body.append(latex.row(["", *map(_latex_doubts, columns, own), "", ""]))
    quoted, sources = _quoted(table)
    body += [r"\midrule"] if quoted else []
    for label, values in quoted.items():
        figures = (latex.figure(value, each.metric) for value, each in zip(values, columns, strict=True))
        body.append(latex.row([rf"\textit{{{latex.escaped(label)}}}", *figures, "", ""]))
    titles = [each._evidences[0].benchmark.title for each in columns]
    names = titles if len(set(titles)) == len(titles) and max(map(len, titles)) <= 25 else list(table.benchmarks)
    head = [
        latex.row(["Model", *map(latex.escaped, names), "Mean", "Cost"]),
        latex.row(["", *(latex.escaped(latex.legend(each.metric)) for each in columns), "rank", ""]),
    ]
    notes = [
        "Bold: the best of ours. Underlined: not shown to be worse. Under a score is its 95% interval, and then the "
        f"share of items with no readable answer, if there are any. {_RANK}",
        *sources,
        f"Scored by {credit(table.versions)}.",
    ]
    alignment = "c" * len(columns) + "cr"
    return latex.framed("Results on each benchmark.", alignment, head, body, list(map(latex.escaped, notes)))


def main_table_records(table: MainTable) -> tuple[list[str], Iterator[list[Any]]]:
    """A row for each model on each benchmark."""
    overall = {model.name: model.mean_rank for model in table.overall}
    rows = (
        [name, each.metric, *model.to_dict().values(), overall[model.name]]
        for name, each in table.benchmarks.items()
        for model in each.models
    )
    return ["benchmark", "metric", *Standing.model_fields, "mean_rank"], rows


def _standings(table: MainTable, model: Overall) -> list[Standing | None]:
    return [next((s for s in each.models if s.name == model.name), None) for each in table.benchmarks.values()]


def _is_best(comparison: Comparison, model: Standing) -> bool:
    return any(other.name == comparison.best and other.value == model.value for other in comparison.models)


def _rank(model: Overall) -> str:
    return UNDEFINED if model.mean_rank is None else f"{model.mean_rank:.2f}"


def _quoted(table: MainTable) -> tuple[dict[str, list[float | None]], list[str]]:
    """Each quoted model's figure for each whole benchmark, and the notes on them."""
    columns, places = [], dict[str, int]()
    for each in table.benchmarks.values():
        key, figures = (WHOLE, each.metric), quoted_figures(each.published, domains_of(each))
        columns.append(column := {model: own[key] for model, own in figures.items() if key in own})
        for place, model in enumerate(sorted(column, key=column.__getitem__, reverse=True)):
            places[model] = min(place, places.get(model, place))
    shown = set(sorted(places, key=places.__getitem__)[:_MOST_QUOTED])
    labels, sources = cited([f for each in table.benchmarks.values() for f in each.published if f.model in shown])
    notes = [f"{QUOTED} Where a source gives only subsets, we took their mean.", *sources] if shown else []
    if len(places) > len(shown):
        notes.append(f"These are the best on each benchmark. The JSON has {len(places) - len(shown):,} more.")
    return {labels[model]: [column.get(model) for column in columns] for model in places if model in shown}, notes


def _latex_score(comparison: Comparison, model: Standing | None) -> str:
    if model is None:
        return "--"
    figure = latex.figure(model.value, comparison.metric)
    style = "textbf" if _is_best(comparison, model) else "underline" if model.name in comparison.contenders else None
    evidence = next(each for each in comparison._evidences if each.name == model.name)
    marks = {
        r"\ast": len(domains_of(comparison)) < len(evidence.benchmark.subsets),
        r"\ddagger": model.stopped_early,
        r"\circ": not model.stopped_early and any(item.key not in evidence.answers for item in evidence.items),
    }
    return (rf"\{style}{{{figure}}}" if style else figure) + latex.marks(marks)


def _latex_doubts(comparison: Comparison, model: Standing | None) -> str:
    if model is None:
        return ""
    low, high = (latex.figure(end, comparison.metric) for end in (model.low, model.high))
    unread = f" {latex.escaped(percent(model.parse_failure_rate))}" if model.parse_failure_rate else ""
    return rf"{{\scriptsize[{low}, {high}]{unread}}}"
