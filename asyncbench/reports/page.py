"""One HTML file that needs no network: the answer, the charts and the tables, and a script that reaches every item."""

import base64
import hashlib
import json
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import orjson
from markupsafe import Markup

from asyncbench.core.items import Notice
from asyncbench.reports import comparison, drawing, formatting, overview, published, ranking, scores, subsets, wordings
from asyncbench.reports.blocks import Row, Table, warning_lines
from asyncbench.reports.charts import MOST_SUBSETS, Chart
from asyncbench.reports.entries import Entry, Report
from asyncbench.reports.explorer import Explorer
from asyncbench.reports.templating import TEMPLATES, environment

BUDGET_BYTES = 10_000_000
"""Small enough to mail. Text is never cut to meet it. Pictures get what is left."""
_LEAST_FOR_PICTURES_BYTES = 3_000_000
_FOR_TABLES_BYTES = 500_000

_SCRIPTS = ("elements.js", "item.js", "list.js", "charts.js", "start.js")


def to_html(report: Report, charts: Sequence[Chart], folder: Path) -> tuple[str, list[Notice]]:
    """The page, to be saved in `folder`, and what it could not show. Call it inside `house_style`."""
    explorer = Explorer(report)
    models = [(entry.name, drawing.colour(place)) for place, entry in enumerate(report.entries)]
    marks = [
        (chart.title, [(x, y, [explorer.numbers[key] for key in keys]) for x, y, keys in chart.drawing.placed_marks()])
        for chart in charts
    ]
    groups = [group.name for group in report.ranking.groups] if report.ranking else []
    data = _packed(explorer.data(folder) | {"models": models, "charts": marks, "groups": groups})
    drawn = [(number, chart, chart.drawing.svg(str(number))) for number, chart in enumerate(charts)]
    room = BUDGET_BYTES - _FOR_TABLES_BYTES - len(data) - sum(len(svg) for _, _, svg in drawn)
    copies = explorer.pictures.copies(explorer.pictures_by_interest(), max(room, _LEAST_FOR_PICTURES_BYTES))
    notices = explorer.pictures.notices()

    subject = report.ranking or report.comparison
    warnings = subject.warnings if subject else scores.named_warnings(report.results)
    script = "\n".join((TEMPLATES / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    modules = (comparison, drawing, formatting, overview, published, ranking, scores, subsets, wordings)
    page = environment().get_template("page.html")
    return page.render(
        {module.__name__.rpartition(".")[2]: module for module in modules},
        report=report,
        notices=warning_lines([*notices, *warnings]),
        charts=drawn,
        most_subsets=MOST_SUBSETS,
        settings=_settings_table(report.entries),
        data=Markup(data),
        copies={number: Markup(text) for number, text in copies.items()},
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    ), notices


def _packed(data: dict[str, Any]) -> str:
    """In base64, nothing that a model wrote can end the element that holds it."""
    try:
        text = orjson.dumps(data)
    except orjson.JSONEncodeError:  # A file's name that is not Unicode.
        text = json.dumps(data).encode()
    return base64.b64encode(zlib.compress(text, 5)).decode()


def _settings_table(entries: Sequence[Entry]) -> Table:
    settings = [{"source": entry.result.run, **entry.result.settings} for entry in entries]
    rows, differ = [], False
    for name in dict.fromkeys(name for own in settings for name in own):
        values = ["not set" if _is_unset(own.get(name)) else str(own[name]) for own in settings]
        if len(set(values)) > 1:
            differ = True
            each = (f"{place}. {value}" for place, value in enumerate(values, start=1))
            rows.append(Row(name, ["\n".join(each)]))
        elif values[0] != "not set":
            rows.append(Row(name, values[:1]))
    notes = ["Where the models differ, they are listed in their order above."] if differ else []
    return Table(header=["Setting", "Value"], rows=rows, notes=notes)


def _is_unset(value: Any) -> bool:
    return value is False or value in (None, {}, [])
