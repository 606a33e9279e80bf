"""The page's first screen: the answer to the question that was asked, and whether it is final."""

from pathlib import Path
from typing import NamedTuple

from asyncbench.core.results import Estimate, Result
from asyncbench.core.standings import Comparison, Group, Ranking, Standing
from asyncbench.reports import comparison as compared
from asyncbench.reports import ranking as ranked
from asyncbench.reports.blocks import Line
from asyncbench.reports.entries import Report
from asyncbench.reports.formatting import counted, dollars, interval, metric_name, number, percent
from asyncbench.reports.scores import state_lines, unreadable_answers
from asyncbench.scoring.caveats import listed
from asyncbench.store.folder import RunFolder
from asyncbench.store.run import Run, resume_command

_UNBROKEN_SPACE = "\N{NO-BREAK SPACE}"


class Tile(NamedTuple):
    label: str
    value: str
    detail: str = ""


def title(report: Report) -> str:
    entries = report.entries
    if report.ranking:
        return f"Ranking of {' and '.join(report.ranking.columns)} in {entries[0].evidence.benchmark.title}"
    subject = entries[0].name if len(entries) == 1 else counted(len(entries), "model")
    return f"{subject} on {entries[0].evidence.benchmark.title}"


def tiles(report: Report) -> list[Tile]:
    if report.ranking:
        own = _of_ranking(report.ranking)
    elif report.comparison:
        own = _of_comparison(report.comparison)
    else:
        own = _of_result(report.entries[0].result) if len(report.entries) == 1 else []
    return [*own, _truths(report)] if report.truths or not report.ranking else own


def verdicts(report: Report) -> list[Line]:
    """What the tiles leave unsaid."""
    if report.ranking:
        return ranked.verdict_lines(report.ranking)
    return compared.verdict_lines(report.comparison)[:1] if report.comparison else []


def unfinished(report: Report) -> list[Line]:
    """Why the figures are not final, and the commands that would make them so."""
    if report.comparison and (report.comparison.study or report.comparison.complete):
        return state_lines(report.comparison)
    lines = []
    for entry in report.entries:
        result, folder = entry.result, RunFolder(Path(entry.evidence.source))
        if not (result.complete or result.running or result.resume_command) and folder.exists():
            run, running = Run.read(folder), folder.is_running()
            state = {"running": running, "stopped": run.stopped(running=running)}
            result = result.model_copy(update=state | {"resume_command": resume_command(folder.path, [run])})
        if own := state_lines(result):
            lines += [Line(entry.name, "heading"), *own] if len(report.entries) > 1 else own
    return lines


def _figure(name: str, score: Estimate | Standing | Group) -> str:
    return f"{name} {number(score.value)} {interval(score).replace(' ', _UNBROKEN_SPACE)}".strip()


def _of_result(result: Result) -> list[Tile]:
    unread, answers = unreadable_answers(result)
    tiles = [
        Tile("Scored", f"{result.counts.scored:,}", f"of {counted(result.counts.items, 'item')}"),
        Tile(
            "Unreadable", percent(unread / answers if answers else None), f"{unread:,} of {counted(answers, 'answer')}"
        ),
    ]
    if result.requests:
        tiles.append(Tile("Cost", dollars(result.cost_usd), f"for {counted(result.requests, 'request')}"))
    if (score := result.overall.get(result.metric)) and score.value is not None:
        label = metric_name(result.metric) + ", partial" * result.partial
        tiles.insert(0, Tile(label, number(score.value), f"95% interval {interval(score)}" * (score.low is not None)))
    return tiles


def _of_comparison(comparison: Comparison) -> list[Tile]:
    if comparison.best is None:
        return []
    best = next(model for model in comparison.models if model.name == comparison.best)
    tied = compared.rivals(comparison)
    prices = {
        model.name: model.cost_per_1000_usd
        for model in comparison.models
        if model.name in (best.name, *tied) and model.cost_per_1000_usd is not None
    }
    name = comparison.cheapest if comparison.decided else min(prices, key=prices.__getitem__, default=None)
    cheapest = Tile("Cheapest of those", "Unknown", "no price is known")
    if name:
        price = next(model.cost_per_1000_usd for model in comparison.models if model.name == name)
        doubt = "" if name in (best.name, comparison.cheapest) else "; not yet shown to be as good"
        cheapest = Tile(cheapest.label, name, f"{dollars(price)} for 1,000 items{doubt}")
    return [
        Tile("Best" if comparison.decided else "Leading", best.name, _figure(metric_name(comparison.metric), best)),
        Tile("Tied with it", listed(tied, 3) or "None", "not shown to be worse" * bool(tied)),
        cheapest,
    ]


def _of_ranking(ranking: Ranking) -> list[Tile]:
    judge = Tile("Judge", ranking.name, counted(len(ranking.groups), "group") + " ranked")
    if ranking.best is None:
        return [judge]
    best = next(group for group in ranking.groups if group.name == ranking.best)
    tied = [name for name in ranking.tied if name != best.name]
    return [
        Tile("Best" if ranking.decided else "Leading", best.name, _figure(ranked.MEASURES[ranking.measure], best)),
        Tile("Tied with it", listed(tied, 3) or "None", "not shown to be below it" * bool(tied)),
        judge,
    ]


def _truths(report: Report) -> Tile:
    label, benchmark, columns = "Measured against", report.entries[0].evidence.benchmark, report.truth_columns
    if not report.truths:
        return Tile(label, "Nothing", "no item has a truth")
    where = ("column" if len(columns) == 1 else "columns") if columns else "its own truths"
    return Tile(label, listed(columns, 3) or benchmark.title, f"{where}, on {counted(report.truths, 'item')}")
