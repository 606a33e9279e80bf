"""What is said about a comparison of models."""

from collections.abc import Container, Mapping

from asyncbench.core.results import Result, Scores
from asyncbench.core.standings import Comparison, Standing
from asyncbench.reports.blocks import MOST_ROWS, Block, Cell, Line, Row, Table, fact, omitted, warning_lines
from asyncbench.reports.formatting import counted, credit, dollars, duration, estimated, metric_name, number, percent
from asyncbench.reports.published import comparison_table
from asyncbench.reports.scores import EXPLAINED, LEGEND, marked, parts, state_lines, truth_fact
from asyncbench.reports.subsets import differences_table, people_tables, subset_differences_table, survey_lines
from asyncbench.reports.watching import describe_drift, gate_lines
from asyncbench.reports.wordings import describe_wordings

_DROPPED = "Dropped: the study ruled this model out and stopped asking it, so its score rests on fewer items."
_IN_DOUBT = "In doubt: its score may flatter it, so it rules no rival out."


def describe_comparison(comparison: Comparison, *, most_pairs: int = 15) -> list[Block]:
    is_drift = bool(comparison.agreement) and all(each.verdict for each in comparison.agreement)
    title = f"{counted(len(comparison.models), 'run' if is_drift else 'model')} on {titled(comparison)}"
    watched = [*gate_lines(comparison.gate), *describe_drift(comparison)]
    ending = [
        *warning_lines(comparison.warnings),
        *survey_lines(comparison.survey_command),
        *state_lines(comparison),
        Line("; ".join(filter(None, [comparison.study, credit(comparison.versions)])), "note"),
    ]
    if comparison.agreement and all(model.value is None for model in comparison.models):
        unranked = Line("No model has a score to rank by.", "note" if is_drift else "verdict")
        prices = filter(None, [price_table(comparison)])
        return [Line(title, "heading"), *watched, unranked, *_basis(comparison), *prices, *ending]
    return [
        Line(f"{title}, by {metric_name(comparison.metric)}", "heading"),
        *watched,
        *verdict_lines(comparison),
        *_basis(comparison),
        ranking_table(comparison),
        *filter(None, [comparison_table(comparison), price_table(comparison)]),
        *people_tables(comparison.subsets, model="Best model"),
        *filter(None, [differences_table(comparison, most_pairs), subset_differences_table(comparison)]),
        *describe_wordings(comparison),
        *ending,
    ]


def titled(comparison: Comparison) -> str:
    return comparison.title + f" ({', '.join(comparison.attributes)})" * bool(comparison.attributes)


def verdict_lines(comparison: Comparison) -> list[Line]:
    best, tolerance = next((m for m in comparison.models if m.name == comparison.best), None), comparison.tolerance
    if best is None:
        scored = any(model.value is not None for model in comparison.models)
        return [Line("No model can be named as the best." if scored else "No model has a score to rank by.", "verdict")]
    if comparison.decided:
        early = " before the items ran out" * best.stopped_early
        verdict = f"Decided{early}: {best.name} is the best, or within {tolerance:g} of it."
    else:
        verdict = f"Not decided: {best.name} leads, but {_why_undecided(comparison, best)}."
    first, others = ("Best", "Tied with it") if comparison.decided else ("Leading", "Not ruled out")
    return [
        Line(verdict, "verdict"),
        fact(first, best.name, f"{metric_name(comparison.metric)} {estimated(best)}"),
        fact(others, ", ".join(comparison.contenders) or "none"),
        *_cheapest(comparison),
    ]


def _why_undecided(comparison: Comparison, best: Standing) -> str:
    if best.doubt:
        return f"its score is in doubt, because {best.doubt}"
    if best.shortfall is None or best.shortfall < comparison.tolerance:
        return "there are too few answers to set it against every rival"
    why = f"another may be better by up to {number(best.shortfall)}, and the tolerance is {comparison.tolerance:g}"
    return why + ". It would take more items with truths to decide" * comparison.complete


def _cheapest(comparison: Comparison) -> list[Line]:
    """With the cheapest of those that were passed over, and why it was."""
    models = {model.name: model for model in comparison.models}
    names = (name for name in models if name in (comparison.best, *comparison.contenders, comparison.cheapest))
    prices = {name: price for name in names if (price := models[name].cost_per_1000_usd) is not None}
    if not prices:
        return []
    label, name = f"Cheapest within {comparison.tolerance:g} of the best", comparison.cheapest
    if name is None and not comparison.decided:
        return [fact(label, "not known", "until the comparison is decided")]
    details = [f"{dollars(prices[name])} for 1,000 items"] if name in prices else []
    if (least := models[min(prices, key=prices.__getitem__)]).cost_per_1000_usd != prices.get(name or ""):
        why = f"may be up to {number(least.shortfall)} worse" if least.shortfall else "is not shown to be that close"
        why = "its score is in doubt" if least.doubt else why
        details.append(f"{least.name} costs {dollars(prices[least.name])} for 1,000, but {why}")
    return [fact(label, name or "not known", *details)]


def _basis(comparison: Comparison) -> list[Line]:
    """What the verdict rests on, and what it cost."""
    requests, facts = sum(model.requests for model in comparison.models), []
    if comparison.truth_columns or any(model.items for model in comparison.models):
        facts.append(truth_fact(comparison, f"on {scored_items(comparison)}"))
    return facts + [fact("Cost", dollars(comparison.cost_usd), counted(requests, "request"))] * bool(requests)


def scored_items(comparison: Comparison) -> str:
    counts = [model.items for model in comparison.models]
    scored = f"{min(counts):,} to " * (min(counts) < max(counts)) + f"{max(counts):,}"
    return f"{scored} of {counted(comparison.items, 'item')}"


def standing_label(model: Standing) -> str:
    return model.name + (" (dropped)" if model.dropped else " (in doubt)" if is_in_doubt(model) else "")


def is_in_doubt(model: Standing) -> bool:
    return bool(model.doubt) and model.value is not None


def ranking_table(comparison: Comparison) -> Table:
    rows = [
        Row(
            standing_label(model),
            [estimated(model), model.group, f"{model.items:,}", percent(model.parse_failure_rate)],
            strong=model.name == comparison.best,
        )
        for model in comparison.models
    ]
    notes = [LEGEND, "Models that share a letter can't be told apart."]
    notes += filter(None, [EXPLAINED.get(comparison.metric)])
    notes += [_DROPPED] * any(model.dropped for model in comparison.models)
    notes += [_IN_DOUBT] * any(is_in_doubt(model) and not model.dropped for model in comparison.models)
    header = ["Model", metric_name(comparison.metric), "Letters", "Items", "Unread"]
    return Table(header=header, rows=rows, notes=notes)


def price_table(comparison: Comparison) -> Table | None:
    """None for tables of predictions made elsewhere, which have no bill."""
    if not any(model.requests or model.cost_usd is not None for model in comparison.models):
        return None
    rows = []
    for model in comparison.models:
        costs = dollars(model.cost_per_1000_usd), dollars(model.cost_usd)
        cells = [*costs, f"{model.requests:,}", duration(model.latency_s)]
        rows.append(Row(model.name, cells, strong=model.name == comparison.cheapest))
    header = ["Model", "Per 1,000", "Cost", "Requests", "Latency"]
    return Table(header=header, rows=rows, notes=["Per 1,000: the cost of that many items. Latency: the median."])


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
    unrated = all(each.without_truth == each.counts.items for own in groups.values() for each in own.values())

    def cell(scores: Scores | None) -> Cell:
        if scores and unrated:
            return Cell(number(scores.spread.mean))
        if scores is None or (estimate := scores.metrics.get(metric)) is None:
            return Cell(number(None))
        return Cell(marked(number(estimate.value), scores), estimated(estimate).aside)

    labels = list(dict.fromkeys(n for own in groups.values() for n, s in own.items() if unrated or metric in s.metrics))
    rows = [Row(n, [cell(own.get(n)) for own in groups.values()], n in strong) for n in labels[:MOST_ROWS]]
    title = f"{'Mean rating' if unrated else metric_name(metric)} by {field}"
    notes = omitted(len(labels), where="the output of score --json")
    return Table(title=title, header=["", *groups], rows=rows, notes=notes)
