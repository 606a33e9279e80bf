"""What is said about a comparison of models."""

from collections.abc import Container, Mapping
from itertools import groupby

from asyncbench.core.results import Result, Scores
from asyncbench.core.standings import Comparison, Standing
from asyncbench.reports.blocks import Block, Cell, Line, Row, Table, fact, warning_lines
from asyncbench.reports.formatting import (
    UNDEFINED,
    counted,
    credit,
    dollars,
    duration,
    interval,
    metric_name,
    number,
    percent,
    with_interval,
)
from asyncbench.reports.published import comparison_table
from asyncbench.reports.scores import EXPLAINED, LEGEND, MOST_GROUPS, marked, omitted, parts, state_lines, truth_fact
from asyncbench.reports.subsets import people_tables, subset_differences_table, survey_lines
from asyncbench.reports.watching import describe_drift, gate_lines
from asyncbench.reports.wordings import describe_wordings

_STOPPED_EARLY = "Stopped early: the study stopped asking this model, so its score rests on fewer items."


def describe_comparison(comparison: Comparison, *, most_pairs: int = 15) -> list[Block]:
    models = counted(len(comparison.models), "model")
    watched = [*gate_lines(comparison.gate), *describe_drift(comparison)]
    ending = [
        *warning_lines(comparison.warnings),
        *survey_lines(comparison.survey_command),
        *state_lines(comparison),
        Line("; ".join(filter(None, [comparison.study, credit(comparison.versions)])), "note"),
    ]
    if comparison.agreement and all(model.value is None for model in comparison.models):
        heading, prices = Line(f"{models} on {comparison.title}", "heading"), price_table(comparison)
        return [heading, *watched, *verdict_lines(comparison), *filter(None, [prices]), *ending]
    return [
        Line(f"{models} on {comparison.title}, by {metric_name(comparison.metric)}", "heading"),
        *watched,
        *verdict_lines(comparison),
        *_basis(comparison),
        ranking_table(comparison),
        *filter(
            None, [comparison_table(comparison), price_table(comparison), pairs_table(comparison, most=most_pairs)]
        ),
        *people_tables(comparison.subsets, model="Best model"),
        *filter(None, [subset_differences_table(comparison)]),
        *describe_wordings(comparison),
        *ending,
    ]


def verdict_lines(comparison: Comparison) -> list[Line]:
    best, tolerance = next((m for m in comparison.models if m.name == comparison.best), None), comparison.tolerance
    if best is None:
        scored = any(model.value is not None for model in comparison.models)
        return [Line("No model can be named as the best." if scored else "No model has a score to rank by.", "verdict")]
    if comparison.decided:
        verdict = f"Decided: {best.name} is the best, or within {tolerance:g} of it."
        first, others = "Best", "Tied with it"
    else:
        verdict = f"Not decided: {best.name} leads, but another model may be better by more than {tolerance:g}."
        first, others = "Leading", "Not ruled out"
    return [
        Line(verdict, "verdict"),
        fact(first, best.name, f"{metric_name(comparison.metric)} {with_interval(best)}"),
        fact(others, ", ".join(comparison.contenders) or "none"),
        *_cheapest(comparison),
    ]


def _cheapest(comparison: Comparison) -> list[Line]:
    """With the cheapest of those that were passed over, and why it was."""
    prices = {
        model.name: model.cost_per_1000_usd
        for model in comparison.models
        if model.name in (comparison.best, *comparison.contenders) and model.cost_per_1000_usd is not None
    }
    if not prices:
        return []
    name, least = comparison.cheapest, min(prices, key=prices.__getitem__)
    price = next((model.cost_per_1000_usd for model in comparison.models if model.name == name), None)
    details = [] if price is None else [f"{dollars(price)} for 1,000 items"]
    if price is None or prices[least] < price:
        details.append(f"{least} costs {dollars(prices[least])} for 1,000, but is not shown to be that close")
    return [fact(f"Cheapest within {comparison.tolerance:g} of the best", name or "none yet", *details)]


def _basis(comparison: Comparison) -> list[Line]:
    """What the verdict rests on, and what it cost."""
    counts, requests = [m.items for m in comparison.models], sum(m.requests for m in comparison.models)
    scored = f"{min(counts):,} to " * (min(counts) < max(counts)) + f"{max(counts):,}"
    return [
        *[truth_fact(comparison, f"on {scored} of {counted(comparison.items, 'item')}")]
        * bool(comparison.truth_columns or any(counts)),
        *[fact("Cost", dollars(comparison.cost_usd), counted(requests, "request"))] * bool(requests),
    ]


def standing_label(model: Standing) -> str:
    return f"{model.name} (stopped early)" if model.stopped_early else model.name


def ranking_table(comparison: Comparison) -> Table:
    rows = [
        Row(
            standing_label(model),
            [
                Cell(number(model.value), interval(model)),
                model.group,
                f"{model.items:,}",
                percent(model.parse_failure_rate),
            ],
            strong=model.name == comparison.best,
        )
        for model in comparison.models
    ]
    notes = [LEGEND, "Models that share a group's letter can't be told apart."]
    notes += filter(None, [EXPLAINED.get(comparison.metric)])
    if any(model.stopped_early for model in comparison.models):
        notes.append(_STOPPED_EARLY)
    header = ["Model", metric_name(comparison.metric), "Group", "Items", "Unread"]
    return Table(header=header, rows=rows, notes=notes)


def price_table(comparison: Comparison) -> Table | None:
    """None for tables of predictions made elsewhere, which have no bill."""
    if not any(model.requests or model.cost_usd is not None for model in comparison.models):
        return None
    rows = [
        Row(
            model.name,
            [
                dollars(model.cost_per_1000_usd),
                dollars(model.cost_usd),
                f"{model.requests:,}",
                duration(model.latency_s),
            ],
            strong=model.name == comparison.cheapest,
        )
        for model in comparison.models
    ]
    header = ["Model", "Per 1,000", "Cost", "Requests", "Latency"]
    return Table(header=header, rows=rows, notes=["Per 1,000: the cost of that many items. Latency: the median."])


def pairs_table(comparison: Comparison, *, most: int) -> Table | None:
    """Past `most` pairs, only those with the leader."""
    pairs, notes = comparison.pairs, [f"Method: {comparison.method}"]
    if len(pairs) > most:
        pairs = [pair for pair in pairs if comparison.best in (pair.a, pair.b)]
        notes.append(f"These are the leader's pairs. The JSON holds all {len(comparison.pairs):,}.")
    rows = []
    for name, own in groupby(pairs, key=lambda pair: pair.a):
        rows.append(Row(name, ["", "", ""], strong=True))
        for pair in own:
            difference = Cell(number(pair.difference), interval(pair))
            rows.append(Row(f"  vs {pair.b}", [difference, f"{pair.items:,}", "yes" if pair.apart else "no"]))
    title = "Differences, on the items that both have scored"
    header = ["Model", "Difference", "Items", "Apart"]
    return Table(title=title, header=header, rows=rows, notes=notes) if rows else None


def subset_table(results: Mapping[str, Result], metric: str) -> Table | None:
    """Every model's score on each subset, where there are several."""
    found = {name: parts(result, overall=False) for name, result in results.items()}
    if all(len(own) < 2 for own in found.values()):
        return None
    groups = {name: {part.name: part.scores for part in own} for name, own in found.items()}
    means = {part.name for own in found.values() for part in own if part.is_mean}
    return _matrix("subset", groups, metric, strong=means)


def breakdown_tables(results: Mapping[str, Result], metric: str) -> list[Table]:
    fields = dict.fromkeys(field for result in results.values() for field in result.by)
    return [_matrix(field, {n: r.by.get(field, {}) for n, r in results.items()}, metric) for field in fields]


def _matrix(
    field: str, groups: Mapping[str, Mapping[str, Scores]], metric: str, *, strong: Container[str] = ()
) -> Table:
    """A column a model."""
    metric = metric.removesuffix("_pooled")
    if all(each.without_truth == each.counts.items for own in groups.values() for each in own.values()):
        labels = list(dict.fromkeys(label for own in groups.values() for label in own))
        means = ([number(own[n].spread.mean) if n in own else "" for own in groups.values()] for n in labels)
        rows = list(map(Row, labels[:MOST_GROUPS], means))
        return Table(title=f"Mean rating by {field}", header=["", *groups], rows=rows, notes=omitted(len(labels)))

    def cell(scores: Scores | None) -> Cell:
        if scores is None or (estimate := scores.metrics.get(metric)) is None:
            return Cell(UNDEFINED)
        return Cell(marked(number(estimate.value), scores), interval(estimate))

    labels = list(dict.fromkeys(n for own in groups.values() for n, s in own.items() if metric in s.metrics))
    rows = [
        Row(label, [cell(own.get(label)) for own in groups.values()], label in strong) for label in labels[:MOST_GROUPS]
    ]
    title = f"{metric_name(metric)} by {field}"
    return Table(title=title, header=["", *groups], rows=rows, notes=omitted(len(labels)))
