"""One HTML file that needs nothing else: no network, no images on disk, and no script to be read."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from asyncbench.config.options import Parser
from asyncbench.core.evidence import Outcome
from asyncbench.core.results import Comparison
from asyncbench.core.text import printable
from asyncbench.reports import charts, formatting, gallery, scores
from asyncbench.reports import comparison as ranking
from asyncbench.reports.blocks import Row, Table, warning_lines
from asyncbench.reports.entries import Entry
from asyncbench.scoring.metrics import LOWER_IS_BETTER
from asyncbench.scoring.outcomes import judge

_TEMPLATES = Path(__file__).parent / "templates"
_MOST_PANELS = 12


@dataclass(frozen=True, slots=True)
class _Panel:
    subset: str
    summary: str
    chart: Markup


@dataclass(frozen=True, slots=True)
class _Model:
    entry: Entry
    panels: list[_Panel]
    cards: list[gallery.Card]


def to_html(entries: Sequence[Entry], comparison: Comparison | None, *, parser: Parser) -> str:
    results = {entry.name: entry.result for entry in entries}
    metric = comparison.metric if comparison else entries[0].result.metric
    with charts.house_style():
        models = []
        for place, entry in enumerate(entries):
            outcomes = judge(entry.evidence, parser=parser)
            cards = gallery.choose_cards(entry, outcomes, models=len(entries))
            models.append(_Model(entry, _panels(entry, outcomes, metric, charts.colour(place)), cards))
        lead = _ranking_charts(comparison) if comparison else {}
        subset_charts = {} if comparison else {entry.name: _subset_chart(entry) for entry in entries}

    script = (_TEMPLATES / "gallery.js").read_text(encoding="utf-8")
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.globals.update(figures=formatting, scores=scores, ranking=ranking, warning_lines=warning_lines)
    return environment.get_template("page.html").render(
        benchmark=entries[0].evidence.benchmark,
        comparison=comparison,
        metric=metric,
        results=results,
        models=models,
        charts=lead,
        subset_charts=subset_charts,
        settings=_settings_table(entries),
        kinds=gallery.KINDS,
        colours=charts.COLOURS,
        thumbnails=gallery.thumbnails(card for model in models for card in model.cards),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _ranking_charts(comparison: Comparison) -> dict[str, Markup | None]:
    name, lower = formatting.metric_name(comparison.metric), comparison.metric in LOWER_IS_BETTER
    bars = [
        charts.Bar(f"{place + 1}. {ranking.standing_label(model)}", model, charts.colour(place))
        for place, model in enumerate(comparison.models)
    ]
    return {
        "ranking": charts.interval_chart(bars, name),
        "cost": charts.cost_chart(comparison.models, name, lower_is_better=lower),
    }


def _subset_chart(entry: Entry) -> Markup | None:
    metric = entry.result.metric
    bars = [
        charts.Bar(scores.marked(name, part), part.metrics[metric], charts.colour(-1 if is_mean else 0))
        for name, part, is_mean in scores.parts(entry.result)
        if metric in part.metrics and part.metrics[metric].value is not None
    ]
    return charts.interval_chart(bars, formatting.metric_name(metric)) if 1 < len(bars) <= 20 else None


def _panels(entry: Entry, outcomes: Sequence[Outcome], metric: str, colour: str) -> list[_Panel]:
    panels = []
    for subset, part in list(entry.result.subsets.items())[:_MOST_PANELS]:
        scored = [o for o in outcomes if o.item.subset == subset and o.status == "scored"]
        pairs: list[Any] = [(o.item.truth, o.prediction) for o in scored if o.item.truth is not None]
        if not scored:
            continue
        summary = formatting.counted(len(pairs or scored), "item")
        if not pairs:
            chart = charts.spread_chart([outcome.prediction for outcome in scored], colour)
        elif isinstance(pairs[0][0], str):
            chart = charts.choice_chart(pairs, colour)
        else:
            truths, ratings = zip(*pairs, strict=True)
            chart = charts.rating_chart(truths, ratings, colour, agreement=gallery.agreement(entry, subset))
        if pairs and metric in part.metrics:
            summary = f"{formatting.metric_name(metric)} {formatting.number(part.metrics[metric].value)}, {summary}"
        panels.append(_Panel(subset, summary, chart))
    return panels


def _settings_table(entries: Sequence[Entry]) -> Table:
    settings = [{"source": entry.result.run, **entry.result.settings} for entry in entries]
    rows, differ = [], False
    for name in dict.fromkeys(name for own in settings for name in own):
        values = ["not set" if own.get(name) in (None, {}, []) else str(own[name]) for own in settings]
        if len(set(values)) > 1:
            differ = True
            each = (f"{place}. {value}" for place, value in enumerate(values, start=1))
            rows.append(Row(name, ["\n".join(each)]))
        elif values[0] != "not set":
            rows.append(Row(name, values[:1]))
    notes = ["Where the models differ, they are listed in their order above."] if differ else []
    return Table(header=["Setting", "Value"], rows=rows, notes=notes)
