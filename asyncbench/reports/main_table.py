"""A paper's main table: models by benchmarks, with published figures below them."""

from collections.abc import Mapping

from asyncbench.core.standings import Comparison, MainTable, Overall, Standing
from asyncbench.reports.blocks import Block, Cell, Line, Row, Table, fact, warning_lines
from asyncbench.reports.comparison import is_in_doubt, scored_items
from asyncbench.reports.formatting import UNDEFINED, counted, credit, dollars, interval, metric_name, number, percent
from asyncbench.reports.published import QUOTED, WHOLE, cited, domains_of, is_sample, quoted_figures
from asyncbench.reports.scores import state_lines
from asyncbench.reports.watching import gate_lines

_MOST_QUOTED = 20
"""So that the table fits a page."""


def describe_main_table(table: MainTable) -> list[Block]:
    columns = table.benchmarks.values()

    def cell(comparison: Comparison, model: Standing | None) -> Cell:
        if model is None:
            return Cell(UNDEFINED)
        mark = "*" if model.name == comparison.winner else "†" * is_in_the_running(comparison, model)
        return Cell(f"{mark}{'?' * is_in_doubt(model)} {number(model.value)}".strip(), interval(model))

    scores, unread = [], []
    for model in table.overall:
        own = standings_of(table, model)
        scores.append(
            Row(model.name, [*map(cell, columns, own), rank_text(model), dollars(model.cost_usd)], strong=True)
        )
        unread.append(Row(model.name, [percent(each.parse_failure_rate if each else None) for each in own]))
    quoted, sources = quoted_rows(table)
    scores += (Row(label, [*("" if v is None else number(v) for v in own), "", ""]) for label, own in quoted.items())
    header = ["Model", *(f"{name} ({metric_name(each.metric)})" for name, each in table.benchmarks.items())]
    marks = f"* Decided to be the best{' of ours' * bool(quoted)}. † Not ruled out as the best."
    if any(is_in_doubt(model) for each in columns for model in each.models):
        marks += " ? In doubt: the score may flatter the model."
    notes = [f"Brackets hold 95% intervals. {marks}", rank_note(table, {n: n for n in table.benchmarks}), *sources]
    title = "Unread: the share of answered items that have no readable answer"
    winner = f"{table.best} is" if table.best else "No one model is"
    return [
        Line(f"{counted(len(table.overall), 'model')} on {counted(len(columns), 'benchmark')}", "heading"),
        *gate_lines(table.gate),
        Line(f"{winner} shown to be the best on every benchmark, or within {table.tolerance:g} of it.", "verdict"),
        *(_leader(name, each) for name, each in table.benchmarks.items()),
        fact("Cost", dollars(table.cost_usd)),
        Table(header=[*header, "Mean rank", "Cost"], rows=scores, notes=notes),
        Table(title=title, header=["Model", *table.benchmarks], rows=unread),
        *warning_lines(table.warnings),
        *state_lines(table),
        Line("; ".join(filter(None, [table.study, credit(table.versions)])), "note"),
    ]


def _leader(name: str, comparison: Comparison) -> Line:
    sample = ", which are a sample" * any(is_sample(each, comparison) for each in comparison._runs_data)
    label = f"{'Best' if comparison.winner else 'Leading'} on {name}"
    return fact(label, comparison.best or "none", ", ".join(comparison.attributes), scored_items(comparison) + sample)


def standings_of(table: MainTable, model: Overall) -> list[Standing | None]:
    return [next((s for s in each.models if s.name == model.name), None) for each in table.benchmarks.values()]


def is_in_the_running(comparison: Comparison, model: Standing) -> bool:
    return len(comparison.models) > 1 and model.name in (comparison.best, *comparison.contenders)


def rank_note(table: MainTable, titles: Mapping[str, str]) -> str:
    if not table.ranked:
        return "There is no mean rank, as each benchmark lacks a model or has a verdict in doubt."
    over = "only " + ", ".join(titles[name] for name in table.ranked)
    over = "the benchmarks" if len(table.ranked) == len(titles) else over
    return (
        f"Mean rank: over {over}, where 1 is the best. Models that can't be told apart share their places, and a "
        "model whose score is in doubt is not placed above any."
    )


def rank_text(model: Overall) -> str:
    return UNDEFINED if model.mean_rank is None else f"{model.mean_rank:.2f}"


def quoted_rows(table: MainTable) -> tuple[dict[str, list[float | None]], list[str]]:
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
