"""Which charts a report has. Each caption is made beside its drawing, and from the same data."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from asyncbench.core.items import Subset
from asyncbench.core.results import Panel, Scores
from asyncbench.core.run_data import Outcome
from asyncbench.core.standings import Comparison, Ranking
from asyncbench.reports import drawing
from asyncbench.reports.comparison import standing_label
from asyncbench.reports.drawing import ONE_PERSON, Bar, Drawing, colour
from asyncbench.reports.entries import Entry, Report
from asyncbench.reports.formatting import counted, metric_name, number
from asyncbench.reports.ranking import MEASURES
from asyncbench.reports.scores import UNROTATED, marked, parts
from asyncbench.scoring.inspection import CHANGED
from asyncbench.scoring.metrics import LOWER_IS_BETTER, kind_of
from asyncbench.scoring.orders import ORDER

MOST_SUBSETS = 12
_MOST_BARS = 30
_INTERVALS = "Bars are 95% intervals."
_YARDSTICKS = {
    ONE_PERSON: " The diamond is a lower bound on one person's PLCC.",
    "Ceiling": " The ceiling is the PLCC of a perfect model.",
}


@dataclass(frozen=True, slots=True)
class Chart:
    title: str
    caption: str
    drawing: Drawing
    model: str = ""
    subset: str = ""
    """With `model`: set for a panel, which shows one model's answers on one subset."""
    key: str = ""
    """What the caption needs as well, where the chart stands by itself."""


def charts_of(report: Report) -> list[Chart]:
    """Call it inside `house_style`."""
    if report.ranking and report.ranking.measure == "strength":  # Which side won says nothing of the groups.
        return leading_charts(report)
    if not report.truths and (drift := _drift(report)):  # Two histograms would hide it.
        return [drift]
    panels = (_panels(entry, report.metric, colour(place)) for place, entry in enumerate(report.entries))
    return [*leading_charts(report), *(panel for own in panels for panel in own)]


def leading_charts(report: Report) -> list[Chart]:
    if report.ranking:
        leading = [_groups(report.ranking)]
    elif report.comparison:
        leading = [_models(report, report.comparison), _costs(report.comparison), _drift(report)]
    elif len(report.entries) > 1:
        leading = [_columns(report)]
    else:
        leading = [_subsets(report.entries[0]), _raters(report.entries[0])]
    return list(filter(None, leading))


def _intervals(title: str, bars: Sequence[Bar], label: str) -> Chart | None:
    shown = bars[:_MOST_BARS]
    if all(bar.score.value is None for bar in shown):
        return None
    caption = _INTERVALS * any(bar.score.low is not None for bar in shown)
    caption += "".join(text for name, text in _YARDSTICKS.items() if any(name in bar.yardsticks for bar in shown))
    caption += f" These are the first {len(shown)} of {len(bars):,}." * (len(shown) < len(bars))
    return Chart(title, caption.strip(), drawing.intervals(shown, label))


def _yardsticks(subsets: Iterable[Scores], metric: str) -> dict[str, float]:
    """For a score that is the mean over these subsets. People's agreement is a correlation, and suits no other."""
    if metric == ORDER:
        return {"Chance": 0.5}
    rated = [scores for scores in subsets if metric in scores.metrics]
    # Raters are measured against fewer people than the model is here, so they have a chart of their own.
    has_raters = any(isinstance(scores.human, Panel) for scores in rated)
    if kind_of(metric) != "correlation" or metric == "krcc" or not rated or has_raters:
        return {}
    found = {}
    for name, field in ((ONE_PERSON, "one_rater"), ("Ceiling", "ceiling")):
        domains: dict[str | None, list[Any]] = defaultdict(list)
        for scores in rated:
            domains[scores.domain].append(getattr(scores.human, field, None))
        if not any(None in values for values in domains.values()):
            found[name] = fmean(map(fmean, domains.values()))
    return found


def _raters(entry: Entry) -> Chart | None:
    points = {
        f"{subset} {rater.name}": (rater.srcc, rater.model_srcc)
        for subset, scores in entry.result.subsets.items()
        for rater in (scores.human.raters if isinstance(scores.human, Panel) else ())
        if rater.srcc is not None and rater.model_srcc is not None
    }
    caption = "Each dot is a rater. Above the dashed line, the model agrees with the other raters better than they do."
    return _against_each_other("Among the raters", caption, points, "A rater's SRCC", "The model's SRCC")


def _drift(report: Report) -> Chart | None:
    if (pair := report.drift) is None:
        return None
    ratings = {
        entry.name: {each.item.key: each.prediction for each in entry.outcomes if isinstance(each.prediction, float)}
        for entry in report.entries
    }
    points = {key: (value, ratings[pair.b][key]) for key, value in ratings[pair.a].items() if key in ratings[pair.b]}
    caption = f"Each dot is an item. Above the dashed line, {pair.b} rates it higher than {pair.a}."
    return _against_each_other("Ratings of the two", caption, points, pair.a, pair.b)


def _against_each_other(
    title: str, caption: str, points: dict[str, tuple[float, float]], across: str, up: str
) -> Chart | None:
    if not points:
        return None
    ends = min(map(min, points.values())), max(map(max, points.values()))
    return Chart(title, caption, Drawing(drawing.scatter(points, colour(0), across, up, agreement=(ends, ends)).figure))


def _models(report: Report, comparison: Comparison) -> Chart | None:
    metric, results = comparison.metric, report.results
    bars = [
        Bar(
            f"{n + 1}. {standing_label(m)}",
            m,
            colour(n),
            yardsticks=_yardsticks(results[m.name].subsets.values(), metric),
        )
        for n, m in enumerate(comparison.models)
    ]
    return _intervals("Ranking", bars, metric_name(metric))


def _columns(report: Report) -> Chart | None:
    bars = [
        Bar(
            name,
            result.overall[report.metric],
            colour(place),
            yardsticks=_yardsticks(result.subsets.values(), report.metric),
        )
        for place, (name, result) in enumerate(report.results.items())
        if report.metric in result.overall
    ]
    return _intervals("Scores", bars, metric_name(report.metric))


def _subsets(entry: Entry) -> Chart | None:
    result, metric = entry.result, entry.result.metric
    bars = [
        Bar(
            marked(entry.name if name == "all" else name, scores),
            scores.metrics[metric],
            colour(-1 if is_mean else 0),
            "" if is_mean else name,
            _yardsticks([scores], metric),
        )
        for name, scores, is_mean in parts(result)
        if metric in scores.metrics
    ]
    return _intervals("Scores", bars, metric_name(metric)) if bars[1:] or any(bar.yardsticks for bar in bars) else None


def _groups(ranking: Ranking) -> Chart | None:
    contenders = {ranking.best, *ranking.tied}
    bars = [
        Bar(f"{place + 1}. {group.name}", group, colour(0 if group.name in contenders else -1), group.name)
        for place, group in enumerate(ranking.groups)
    ]
    return _intervals("Ranking", bars, MEASURES[ranking.measure])


def _costs(comparison: Comparison) -> Chart | None:
    priced = {
        place: (model.cost_per_1000_usd, model.value, model)
        for place, model in enumerate(comparison.models)
        if model.cost_per_1000_usd is not None and model.value is not None
    }
    if len({cost for cost, _, _ in priced.values()}) < 2:
        return None
    lowest_wins = comparison.metric in LOWER_IS_BETTER
    caption = "Models bear their numbers in the ranking."
    if len(drawing.frontier([point[:2] for point in priced.values()], lowest_wins=lowest_wins)) > 1:
        caption += " The dashed line joins those that nothing cheaper beats."
    if left_out := len(comparison.models) - len(priced):
        caption += f" Left out, for want of a price or a score: {counted(left_out, 'model')}."
    key = "; ".join(f"{place + 1}: {model.name}" for place, (_, _, model) in priced.items())
    drawn = drawing.score_against_cost(priced, metric_name(comparison.metric), lowest_wins=lowest_wins)
    return Chart("Score against cost", caption, drawn, key=key)


def _panels(entry: Entry, metric: str, ink: str) -> Iterator[Chart]:
    answered: dict[str, list[Outcome]] = defaultdict(list)
    for outcome in entry.outcomes:
        answered[outcome.item.subset] += [outcome] * bool(outcome.verdicts)
    for subset in list(entry.result.subsets)[:MOST_SUBSETS]:
        if panel := _panel(entry, subset, answered[subset], metric, ink):
            title = ", ".join([entry.name, *[subset] * (subset != "all")])
            yield Chart(title, *panel, model=entry.name, subset=subset)


def _panel(entry: Entry, subset: str, answered: list[Outcome], metric: str, ink: str) -> tuple[str, Drawing] | None:
    """The answers' own type chooses the chart: numbers are scattered, and anything else is counted."""
    scores, about = entry.result.subsets[subset], entry.run_data.benchmark.subsets.get(subset, Subset())
    # An unreadable answer counts as wrong, so it has a row.
    pairs = {
        o.item.key: (str(o.item.truth), str(entry.answer(o) or "unread")) for o in answered if o.correct is not None
    }
    if pairs:
        same = sum(truth == answer for truth, answer in pairs.values())
        when = UNROTATED * ("accuracy_all_rotations" in scores.metrics)
        caption = f"The answer is the truth for {same:,} of {counted(len(pairs), 'item')}{when}."
        changed = any(answer == CHANGED for _, answer in pairs.values())
        caption += f" Changed: the answer {CHANGED}." * changed
        if (options := answered[0].item.options) and all(each.item.options == options for each in answered):
            caption += "".join(f" {letter}: {text.rstrip('.')}." for letter, text in options.items())
        return caption, drawing.confusion(pairs, ink)
    points = {
        each.item.key: (each.item.truth, each.prediction)
        for each in answered
        if isinstance(each.item.truth, int | float) and isinstance(each.prediction, int | float)
    }
    if points:
        metric = metric if metric in scores.metrics else "srcc"
        value = f"{metric_name(metric)} {number(scores.metrics[metric].value)} on " if metric in scores.metrics else ""
        line = (about.worst_to_best(about.truth_scale), scores.scale) if about.truth_scale and scores.scale else None
        caption = f"{value}{counted(len(points), 'item')}.{' The dashed line is exact agreement.' * bool(line)}"
        caption += " A good judge's ratings fall to the right." * bool(about.lower_is_better)
        across = "Distortion (0 is the original)" if about.levels else "Truth"
        return caption, drawing.scatter(points, ink, across, "Model", agreement=line)
    if answers := {each.item.key: entry.answer(each) for each in answered if each.prediction is not None}:
        return f"The answers for {counted(len(answers), 'item')}.", drawing.histogram(answers, ink)
    return None
