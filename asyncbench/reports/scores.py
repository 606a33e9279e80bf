"""What is said about one run's scores."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from asyncbench.core.items import Notice, scale_text
from asyncbench.core.results import Estimate, Panel, Result, ScoredColumns, Scores
from asyncbench.core.standings import Comparison
from asyncbench.core.text import said_once
from asyncbench.reports.blocks import MOST_ROWS, Block, Cell, Line, Row, Table, fact, omitted, warning_lines
from asyncbench.reports.formatting import counted, credit, dollars, estimated, metric_name, number, percent
from asyncbench.reports.published import published_table
from asyncbench.reports.subsets import people_tables
from asyncbench.reports.watching import describe_distortions

_MINOR_METRICS = {"krcc", "plcc_logistic", "rating_score", "level_mass"}
"""Left to the JSON and the CSV, unless one of them ranks the models."""
_GUESSES = {"accuracy": 1, "accuracy_both_orders": 2}
"""How many guesses must all be right to score by chance."""

_PARTIAL = "Partial: a mean over fewer sets than the benchmark has, not to be set beside a published one."
EXPLAINED = {
    "srcc": "SRCC is the rank correlation with the truth: 1 is the same order, and 0 is no relation.",
    "order_accuracy": "Order accuracy: the share of pairs of one photograph's versions that are rated in the right "
    "order. Chance is 0.5. The truth is the level of distortion, where 0 is the original.",
    "consistency": "Accuracy counts each order of a pair. Consistency: the same image won in both orders.",
    "accuracy_all_rotations": "Accuracy, and the chance beside it, count only the options in the data's order. "
    "A guesser is very seldom right in all rotations.",
}
UNROTATED = " with the options in the data's order"
LEGEND = "Brackets hold 95% intervals. Unread: the parse-failure rate, or share of items with no readable answer."


class Part(NamedTuple):
    name: str
    scores: Scores
    is_mean: bool


def describe_result(result: Result) -> list[Block]:
    asked = ", ".join(result.settings.get("attributes") or ())
    title = (result.title or result.benchmark) + f" ({asked})" * bool(asked)
    return [
        Line(f"{result.name} on {title}{_headline(result)}", "heading"),
        *score_tables(result),
        *people_tables(result.subsets),
        *describe_distortions(result),
        *(breakdown_table(field, groups, result.metric) for field, groups in result.by.items()),
        *filter(None, [published_table({result.name: result})]),
        *result_facts(result),
        *_level_notes(result),
        *warning_lines(result.warnings),
        *state_lines(result),
        Line(f"{result.run}; {credit(result.versions)}", "note"),
    ]


def _headline(result: Result) -> str:
    score = result.overall.get(result.metric)
    if score is None or score.value is None:
        return ""
    figure = f": {metric_name(result.metric)} {estimated(score)}"
    figure += UNROTATED * (result.metric == "accuracy" and "accuracy_all_rotations" in result.overall)
    return figure + " (partial)" * result.partial + " so far" * (not result.complete)


def describe_columns(scored: ScoredColumns) -> list[Block]:
    results = scored.columns
    first = next(iter(results.values()))
    return [
        Line(f"{counted(len(results), 'column')} of {first.run}", "heading"),
        *([truth_fact(first)] if first.truth_columns else []),
        columns_table(results),
        *people_tables(first.subsets, model=None),
        *(
            breakdown_table(f"{field}, for {name}", groups, result.metric)
            for name, result in results.items()
            for field, groups in result.by.items()
        ),
        *warning_lines(named_warnings(results)),
        Line(credit(first.versions), "note"),
    ]


def columns_table(results: Mapping[str, Result]) -> Table:
    metrics, rows = _shown_metrics(next(iter(results.values()))), []
    for name, result in results.items():
        subsets = {f"  {subset}": scores for subset, scores in result.subsets.items() if len(result.subsets) > 1}
        rows += [
            Row(name, _score_cells(overall_scores(result), metrics), bool(subsets)),
            *_score_rows(subsets, metrics),
        ]
    return Table(header=["Column", *_score_header(metrics)], rows=rows, notes=[LEGEND])


def named_warnings(results: Mapping[str, Result]) -> list[Notice]:
    """Each warning once, with the models that it is about, unless it is about them all."""
    said = said_once({name: result.warnings for name, result in results.items()})
    return [replace(n, message=f"{', '.join(names)}: {n.message}") if names else n for n, names in said.items()]


def result_facts(result: Result) -> list[Line]:
    counts, way = result.counts, result.settings.get("asked_by")
    noun = "pair" if result.metric == "accuracy_both_orders" else "item"
    others = (f"{count:,} {status}" for status, count in counts if count and status not in ("items", "scored"))
    facts = [fact(counted(counts.items, noun), f"{counts.scored:,} scored", ", ".join(others)), _unread(result)]
    if (score := result.overall.get(result.metric)) and score.n:
        lacking = counts.failed + counts.pending + sum(scores.without_truth for scores in result.subsets.values())
        photographs = [each.rated_lower.n for found in result.distortions.values() for each in found.levels]
        details = [
            f"on {counted(score.n, noun)}"
            + (f" from {counted(max(photographs), 'photograph')}" if photographs else ""),
            "unread answers count as wrong"
            * (result.metric.startswith("accuracy") and bool(result.parse_failure_rate)),
            "people's ties are left out" * (noun == "pair" and score.n < counts.items - lacking),
        ]
        facts.append(truth_fact(result, *details))
    if result.requests or result.settings:
        facts.append(_spending(result))
    is_prompted = not (result.settings.get("code") or result.settings.get("scorer"))
    return facts + ([fact("Asked by", way)] if way and is_prompted else [])


def truth_fact(result: Result | Comparison, *details: str) -> Line:
    columns, humans = result.truth_columns, [part.human for part in result.subsets.values()]
    if raters := {rater.name for human in humans if isinstance(human, Panel) for rater in human.raters}:
        truths = f"the consensus of {counted(len(raters), 'rater')}"
    elif columns:
        truths = f"the {'columns' if columns[1:] else 'column'} {', '.join(columns)}"
    else:
        truths = "the level of distortion" if result.metric == "order_accuracy" else "the benchmark's truths"
    return fact("Measured against", truths, *details)


def _level_notes(result: Result) -> list[Line]:
    if (mass := result.overall.get("level_mass", Estimate()).value) is None or mass >= 0.5:
        return []
    text = (
        f"The model gave the level tokens {percent(mass)} of its probability, so it meant to say something else. "
        "Its ratings may still rank well. If they don't, try another --prefill or other --levels."
    )
    return [Line(text, "note")]


def unreadable_answers(result: Result) -> tuple[int, int]:
    """How many, and of how many. An item may have several, and is scored if any of them can be read."""
    unreadable = sum(result.unreadable.values())
    return unreadable, unreadable + sum(result.rules.values())


def _unread(result: Result) -> Line:
    counts, (unreadable, answers) = result.counts, unreadable_answers(result)
    answered = counts.items - counts.failed - counts.pending
    details = [f"{answered - counts.scored:,} of {counted(answered, 'answered item')}"]
    if unreadable and answers > answered:
        details.append(f"{unreadable:,} of their {answers:,} single answers")
    return fact("Parse-failure rate", percent(result.parse_failure_rate), ", and ".join(details))


def _spending(result: Result) -> Line:
    details = [counted(result.requests, "request") * bool(result.requests)]
    if result.unconfirmed_usd is None:
        details.append("unconfirmed: unknown")
    elif result.unconfirmed_usd:
        details.append(f"unconfirmed: up to {dollars(result.unconfirmed_usd)}, for attempts that got no reply")
    if result.budget_usd is not None:
        details.append(f"budget: {dollars(result.budget_usd)}")
    return fact("Cost", dollars(result.cost_usd), *details)


def state_lines(result: Result | Comparison) -> list[Line]:
    if isinstance(result, Result) and result.running:
        return [Line("Still running: these are the scores so far.", "verdict")]
    lines = []
    if result.stopped:
        lines.append(Line(f"Stopped ({result.stopped.code}): {result.stopped.message}", "warning"))
    elif not result.complete:
        lines.append(Line("Incomplete: these are the scores so far.", "warning"))
    if result.resume_command:
        lines += [Line("To continue:"), Line(result.resume_command, "command")]
    return lines


def overall_scores(result: Result) -> Scores:
    return Scores(
        counts=result.counts,
        parse_failure_rate=result.parse_failure_rate,
        metrics=result.overall,
        partial=result.partial,
    )


def parts(result: Result, *, overall: bool = True) -> list[Part]:
    """Each subset, each domain after its subsets, then the whole."""
    found: list[Part] = []
    for domain in dict.fromkeys(scores.domain for scores in result.subsets.values()):
        members = {name: scores for name, scores in result.subsets.items() if scores.domain == domain}
        found += [Part(name, scores, False) for name, scores in members.items()]
        if domain in result.domains and (len(members) > 1 or result.domains[domain].partial):
            found.append(Part(f"{domain} mean", result.domains[domain], True))
    if overall and (len(found) > 1 or result.partial):
        found.append(Part("Overall", overall_scores(result), True))
    return found


def score_tables(result: Result) -> list[Table]:
    """The scores and how far unread replies could move them; for rows with no truth, the answers' spread."""
    metrics = _shown_metrics(result)
    of_questions = [metric for metric in metrics if metric.startswith("accuracy")]
    of_ratings = [metric for metric in metrics if metric not in of_questions]
    families = [of_ratings, of_questions] if "srcc" in metrics and of_questions else [metrics]
    without_truth = sum(scores.without_truth for scores in result.subsets.values())
    tables = []
    if metrics:
        tables = [_score_table(result, family) for family in families]
        notes = [*tables[-1].notes, LEGEND]
        if without_truth:
            notes.append(f"In no metric, for want of a truth: {counted(without_truth, 'item')}.")
        notes += [text for metric, text in EXPLAINED.items() if metric in metrics]
        tables[-1:] = [replace(tables[-1], notes=notes), _reach(result)]
    if without_truth or not metrics:
        tables.append(_spread_table("Subset", result.subsets, title="What the model answered"))
    return [table for table in tables if table.rows]


def _score_table(result: Result, metrics: list[str]) -> Table:
    shown = [part for part in parts(result) if part.scores.metrics.keys() & set(metrics)]
    subsets = [part for part in shown if not part.is_mean]
    # Where ratings and questions are mixed, the run's counts are not this table's.
    mixed = len(subsets) < len(result.subsets)
    if mixed and len(subsets) == 1:
        shown = subsets
    notes = scale_notes(result) if "mae" in metrics else []
    if any(scores.partial for _, scores, _ in shown):
        notes.append(_PARTIAL)
    rows = []
    for name, scores, is_mean in shown:
        cells = _score_cells(scores, metrics)
        rows.append(Row(marked(name, scores), ["", "", *cells[2:]] if mixed and is_mean else cells, is_mean))
    return Table(header=["Subset", *_score_header(metrics)], rows=rows, notes=notes)


def breakdown_table(field: str, groups: Mapping[str, Scores], metric: str) -> Table:
    shown = dict(list(groups.items())[:MOST_ROWS])
    notes = omitted(len(groups))
    if not any(_rests_on_items(scores, metric) for scores in groups.values()):
        return _spread_table("", shown, title=f"By {field}", notes=notes)
    return Table(
        title=f"By {field}",
        header=["", *_score_header([metric])],
        rows=_score_rows(shown, [metric]),
        notes=notes,
    )


def _rests_on_items(scores: Scores, metric: str) -> bool:
    return metric in scores.metrics and scores.without_truth < scores.counts.items


def _shown_metrics(result: Result) -> list[str]:
    subsets = result.subsets.values()
    found = [m for scores in subsets for m in scores.metrics if _rests_on_items(scores, m)]
    if not found:
        return []
    shown = [m for m in (*found, *result.overall) if m not in _MINOR_METRICS]
    return list(dict.fromkeys([result.metric, *shown]))


def marked(name: str, scores: Scores) -> str:
    return f"{name} (partial)" if scores.partial else name


def _score_header(metrics: list[str]) -> list[str]:
    header = ["Scored", "Unread"]
    for metric in metrics:
        header += [metric_name(metric), "Chance"] if metric in _GUESSES else [metric_name(metric)]
    return header


def _score_cells(scores: Scores, metrics: list[str]) -> list[Cell | str]:
    cells: list[Cell | str] = [*_coverage(scores)]
    for metric in metrics:
        estimate = scores.metrics.get(metric)
        cells.append(estimated(estimate) if estimate else "")
        if metric in _GUESSES:
            cells.append("" if scores.chance is None else number(scores.chance ** _GUESSES[metric]))
    return cells


def _score_rows(groups: Mapping[str, Scores], metrics: list[str]) -> list[Row]:
    return [Row(marked(name, scores), _score_cells(scores, metrics)) for name, scores in groups.items()]


def _coverage(scores: Scores) -> list[str]:
    return [f"{scores.counts.scored:,}/{scores.counts.items:,}", percent(scores.parse_failure_rate)]


def scale_notes(result: Result) -> list[str]:
    notes = []
    for metric, what in (("mae", "MAE and MSE are on"), ("mae_truth_scale", "The truth's scale is")):
        names: dict[str, list[str]] = {}
        for name, scores in result.subsets.items():
            if metric in scores.metrics and (scale := scores.scale if metric == "mae" else scores.truth_scale):
                names.setdefault(scale_text(scale), []).append(name)
        if len(names) == 1:
            notes.append(f"{what} {next(iter(names))}.")
        elif names:
            each = [f"{scale} for {', '.join(subsets)}" for scale, subsets in names.items()]
            notes.append(f"{what} {'; '.join(each)}.")
    return notes


def _reach(result: Result) -> Table:
    rows = [
        Row(name, [number(estimate.worst), number(estimate.value), number(estimate.best)], is_mean)
        for name, scores, is_mean in parts(result)
        if (estimate := scores.metrics.get(result.metric)) and estimate.worst is not None
    ]
    title = "How far the unread replies could move the score"
    return Table(title=title, header=["Subset", "At worst", "As scored", "At best"], rows=rows)


def _spread_table(heading: str, groups: Mapping[str, Scores], *, title: str, notes: list[str] | None = None) -> Table:
    letters = sorted({letter for scores in groups.values() for letter in scores.spread.choices})
    rows = []
    for name, scores in groups.items():
        spread = scores.spread
        ratings = (spread.mean, spread.sd, spread.min, spread.median, spread.max)
        cells = ["" if spread.mean is None else number(value) for value in ratings]
        cells += [f"{spread.choices.get(letter, 0):,}" for letter in letters]
        rows.append(Row(name, [*_coverage(scores), *cells]))
    header = [heading, "Scored", "Unread", "Mean", "SD", "Min", "Median", "Max", *letters]
    return Table(title=title, header=header, rows=rows, notes=notes or ())
