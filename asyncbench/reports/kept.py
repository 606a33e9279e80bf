"""A page of the rows that `export --keep` keeps, and of those that just miss the cut."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from asyncbench.config.options import Parser
from asyncbench.core.exported import Exported
from asyncbench.core.items import Notice
from asyncbench.core.run_data import Outcome, RunData, total_usd
from asyncbench.reports.blocks import Line, fact
from asyncbench.reports.entries import Entry, Report
from asyncbench.reports.formatting import counted, credit, dollars
from asyncbench.reports.page import to_html
from asyncbench.reports.summaries import describe_export
from asyncbench.scoring.summary import summarise
from asyncbench.stats.jackknife import Floats

_KEPT, _MISSED = "kept", "just under the cut"
_MOST_A_SIDE = 200


def kept_page(
    runs_data: Sequence[RunData], rows: Iterable[Sequence[Outcome]], past_cut: Floats, of: Exported, parser: Parser
) -> tuple[str, list[Notice]]:
    """`past_cut` has each row's place, counted from the first that is not kept."""
    order = np.argsort(past_cut, kind="stable")[: np.isfinite(past_cut).sum()]
    shown = min(of.rows, _MOST_A_SIDE)
    kept, missed = order[np.linspace(0, of.rows - 1, shown).round().astype(int)], order[of.rows :][:shown]
    sides = dict.fromkeys(missed.tolist(), _MISSED) | dict.fromkeys(kept.tolist(), _KEPT)
    places = {part.item.key: place for place, row in enumerate(rows) if place in sides for part in row}
    labels = {key: sides[place] for key, place in places.items()}
    entries = []
    for run_data in runs_data:
        # Rows that were chosen by their ratings are no sample to judge those ratings on, so the truths are left out.
        own = [(replace(item, truth=None), answers) for item, answers in run_data.answered() if item.key in labels]
        own.sort(key=lambda pair: past_cut[places[pair[0].key]])
        few = replace(run_data, items=[i for i, _ in own], answers={i.key: a for i, a in own if a}, judged={})
        entries.append(Entry(few, summarise(few, parser=parser), None, parser))
    models, title = ", ".join(entry.name for entry in entries), runs_data[0].benchmark.title
    cost_usd = total_usd(run_data.cost_usd for run_data in runs_data)
    blocks = [
        Line(f"{counted(of.rows, 'row')} kept from {title}, by {models}", "heading"),
        fact("Shown", f"{shown} kept, and {len(missed)} {_MISSED}", "from the best to the cut" * (shown < of.rows)),
        *([] if cost_usd is None else [fact("Cost", dollars(cost_usd), "of rating every row")]),
        *describe_export(of)[1:],
        Line(credit(entries[0].result.versions), "note"),
    ]
    return to_html(Report(entries, labels=labels), blocks, [], Path(of.file))
