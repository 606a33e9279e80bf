"""One HTML file that needs no network: the answer, the charts and the tables, and a script that reaches every item."""

import base64
import json
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from markupsafe import Markup

from asyncbench.core.items import Notice
from asyncbench.core.standings import MainTable
from asyncbench.reports.blocks import Block, Row, Table, warning_lines
from asyncbench.reports.charts import MOST_SUBSETS, Chart
from asyncbench.reports.drawing import colour
from asyncbench.reports.entries import Entry, Report
from asyncbench.reports.explorer import Explorer
from asyncbench.reports.methods import what_was_asked
from asyncbench.reports.scores import result_facts, score_tables, state_lines
from asyncbench.reports.templating import environment, script_of

BUDGET_BYTES = 10_000_000
"""Small enough to mail. Text is never cut to meet it. Pictures get what is left."""
_LEAST_FOR_PICTURES_BYTES = 3_000_000
_FOR_TABLES_BYTES = 500_000

_SCRIPTS = ("elements.js", "item.js", "list.js", "charts.js", "start.js")


def to_html(report: Report, blocks: list[Block], charts: Sequence[Chart], path: Path) -> tuple[str, list[Notice]]:
    """The page, to be saved at `path`, and what it could not show. Call it inside `house_style`."""
    explorer, folder = Explorer(report), path.expanduser().absolute().parent
    models = [(entry.name, colour(place)) for place, entry in enumerate(report.entries)]
    marks = [
        {"title": chart.title, "model": chart.model, "marks": explorer.numbered(chart.drawing.placed_marks())}
        for chart in charts
    ]
    groups = [group.name for group in report.ranking.groups] if report.ranking else sorted({*report.labels.values()})
    data = _packed(explorer.data(folder) | {"models": models, "charts": marks, "groups": groups})
    drawn = _drawn(charts)
    room = BUDGET_BYTES - _FOR_TABLES_BYTES - len(data) - sum(len(svg) for _, _, svg in drawn)
    copies = explorer.pictures.copies(explorer.pictures_by_interest(), max(room, _LEAST_FOR_PICTURES_BYTES))
    notices = explorer.pictures.notices()
    compared = report.results if report.comparison or report.ranking else {}
    return environment().get_template("page.html").render(
        report=report,
        blocks=[*blocks[:-1], *warning_lines(notices), blocks[-1]],
        asked=" ".join(what_was_asked(report)),
        unfinished=state_lines(report.comparison or report.entries[0].result),
        charts=drawn,
        most_subsets=MOST_SUBSETS,
        details={name: [*result_facts(result), *score_tables(result)] for name, result in compared.items()},
        settings=_settings_table(report.entries),
        data=Markup(data),
        copies={number: Markup(text) for number, text in copies.items()},
        **script_of(*_SCRIPTS),
    ), notices


def main_table_html(table: MainTable, blocks: list[Block], parts: Mapping[str, tuple[list[Block], list[Chart]]]) -> str:
    """`parts` has each benchmark's own blocks and charts."""
    drawn = {name: (own, _drawn(charts, salt=name)) for name, (own, charts) in parts.items()}
    page = environment().get_template("page.html")
    return page.render(blocks=blocks, unfinished=state_lines(table), benchmarks=drawn, charts=[], report=None)


def _drawn(charts: Sequence[Chart], salt: str = "") -> list[tuple[int, Chart, Markup]]:
    return [(number, chart, chart.drawing.svg(f"{salt}{number}")) for number, chart in enumerate(charts)]


def _packed(data: dict[str, Any]) -> str:
    """In base64, nothing that a model wrote can end the element that holds it."""
    return base64.b64encode(zlib.compress(json.dumps(data, separators=(",", ":")).encode(), 5)).decode()


def _settings_table(entries: Sequence[Entry]) -> Table:
    settings = [{"source": entry.result.run, **entry.result.settings} for entry in entries]
    rows = []
    for name in dict.fromkeys(name for own in settings for name in own):
        values = [_setting(own.get(name)) for own in settings]
        each = (f"{entry.name}: {value or 'not set'}" for entry, value in zip(entries, values, strict=True))
        rows.append(Row(name, ["\n".join(each) if len(set(values)) > 1 else values[0]]))
    return Table(header=["Setting", "Value"], rows=[row for row in rows if any(row.cells)])


def _setting(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{name}={each}" for name, each in value.items()]
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return "" if value is None or value is False else "yes" if value is True else str(value)
