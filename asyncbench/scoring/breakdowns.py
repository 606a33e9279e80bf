"""Splitting the items by the values of a field."""

from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np

from asyncbench.core.columns import codes_of
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Benchmark, Item
from asyncbench.tasks.item_scores import ItemScores

MOST_VALUES = 200
_BLANK = "(blank)"


def breakdown_fields(benchmark: Benchmark, items: Sequence[Item], by: Sequence[str]) -> list[str]:
    """The benchmark's own fields and those asked for, as the data spells them. Worth calling before a run."""
    if not by and not benchmark.breakdowns:
        return []
    known = dict.fromkeys(name for item in items for name in item.fields)
    known |= dict.fromkeys(("subset", "domain", "cluster"))
    folded = {name.strip().casefold(): name for name in reversed(known)}
    fields = [name for name in benchmark.breakdowns if name in known]
    for asked in by:
        name = asked if asked in known else folded.get(asked.strip().casefold())
        if name is None:
            near = get_close_matches(asked, known, n=1)
            hint = f" Did you mean '{near[0]}'?" if near else ""
            raise SetupError(f"--by: there is no field '{asked}'.{hint} The fields are: {', '.join(known)}.")
        fields.append(name)
    return list(dict.fromkeys(fields))


def split(tables: list[ItemScores], items: Sequence[Item], field: str) -> tuple[dict[str, list[ItemScores]], int]:
    """The parts of the tables for each of a field's commonest values, and how many values it has."""
    domains = {table.name: table.subset.domain for table in tables}
    codes, labels = codes_of(_label(item, domains[item.subset], field) for item in items)
    sizes = np.bincount(codes)
    commonest = sorted(range(len(labels)), key=lambda code: (-sizes[code], labels[code]))[:MOST_VALUES]
    owns = [(table, codes[table.rows]) for table in tables]
    parts = {
        labels[code]: [table.take(places) for table, own in owns if len(places := np.flatnonzero(own == code))]
        for code in sorted(commonest, key=lambda code: _numbers_first(labels[code]))
    }
    return parts, len(labels)


def _label(item: Item, domain: str | None, field: str) -> str:
    if field in item.fields:
        value = item.fields[field]
    else:
        value = {"subset": item.subset, "domain": domain, "cluster": item.cluster}.get(field)
    return _BLANK if value is None else str(value).strip() or _BLANK


def _numbers_first(label: str) -> tuple[bool, float, str]:
    number = label.removeprefix("-").replace(".", "", 1).isdecimal()
    return not number, float(label) if number else 0, label
