"""What is said about a comparison of models."""

from collections.abc import Container, Mapping
from itertools import groupby

from asyncbench.core.results import Result, Scores
from asyncbench.core.standings import Comparison, Standing
from asyncbench.reports.blocks import Block, Cell, Line, Row, Table, warning_lines
from asyncbench.reports.formatting import (
    UNDEFINED,
    credit,
    dollars,
    duration,
    interval,
    metric_name,
    number,
    percent,
)
from asyncbench.reports.published import comparison_table
from asyncbench.reports.scores import LEGEND, MOST_GROUPS, marked, omitted, parts, state_lines
from asyncbench.reports.subsets import people_tables, subset_differences_table, survey_lines
from asyncbench.reports.wordings import describe_wordings

_STOPPED_EARLY = "Stopped early: the study stopped asking this model, so its score rests on fewer items."
_MOST_PAIRS = 15


def describe_comparison(comparison: Comparison) -> list[Block]:
    return [
        Line(f"Ranking by {metric_name(comparison.metric)}", "heading"),
        *verdict_lines(comparison),
        ranking_table(comparison),
        *filter(
            None, [comparison_table(comparison), price_table(comparison), pairs_table(comparison, most=_MOST_PAIRS)]
        ),
        *people_tables(comparison.subsets, model="Best model"),
        *filter(None, [subset_differences_table(comparison)]),
        *describe_wordings(comparison),
        *warning_lines(comparison.warnings),
        *survey_lines(comparison.survey_command),
        *state_lines(comparison),
        Line("; ".join(filter(None, [comparison.study, credit(comparison.versions)])), "note"),
    ]


def verdict_lines(comparison: Comparison) -> list[Line]:
    best, tolerance = comparison.best, f"{comparison.tolerance:g}"
    if best is None:
        scored = any(model.value is not None for model in comparison.models)
        return [Line("No model can be named as the best." if scored else "No model has a score to rank by.", "verdict")]
    if comparison.decided:
        sentences = [f"Decided: {best} is the best, or within {tolerance} of it."]
    else:
        sentences = [f"Not decided: {best} leads, but another model may be better by more than {tolerance}."]
    if tied := rivals(comparison):
        sentences.append(f"Tied with it: {', '.join(tied)}.")
    if comparison.cheapest:
        sentences.append(f"Cheapest shown to be within {tolerance} of the best: {comparison.cheapest}.")
    return [Line(sentence, "verdict") for sentence in sentences]


def rivals(comparison: Comparison) -> list[str]:
    """The models that are tied with the best: within the tolerance once that is decided, and else not told apart."""
    if comparison.decided or comparison.best is None:
        return [name for name in comparison.tied if name != comparison.best]
    letters = {model.name: set(model.group) for model in comparison.models}
    return [name for name, own in letters.items() if own & letters[comparison.best] and name != comparison.best]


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


def pairs_table(comparison: Comparison, *, most: int | None = None) -> Table | None:
    """Past `most` pairs, only those with the leader."""
    pairs, notes = comparison.pairs, [f"Method: {comparison.method}"]
    if most is not None and len(pairs) > most:
        pairs = [pair for pair in pairs if comparison.best in (pair.a, pair.b)]
        notes.append(f"These are the leader's pairs. The JSON and the HTML hold all {len(comparison.pairs):,}.")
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
