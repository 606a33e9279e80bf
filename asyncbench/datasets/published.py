"""Other people's figures: those beside a benchmark's file, and those that the user brings."""

from collections import Counter
from dataclasses import fields, replace
from pathlib import Path

from asyncbench.config.benchmarks import Definition
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Notice, Published
from asyncbench.datasets.source import Source
from asyncbench.scoring.metrics import kind_of
from asyncbench.tables import number_column, read_table

_COLUMNS = [field.name for field in fields(Published)]


def read_published(path: Path) -> list[Published]:
    table = read_table(path, expected=_COLUMNS)
    model, subset, metric, value, source = (
        table.require(name, f"It needs {', '.join(_COLUMNS)}.") for name in _COLUMNS
    )
    values = number_column(table, value, decimal=None, remedy="Write a number, or leave the cell empty.")
    rows = zip(*map(table.texts, (model, subset, metric, source)), values, strict=True)
    figures = []
    for index, (name, part, measure, origin, number) in enumerate(rows):
        if number is None:
            continue
        if not name or not measure:
            raise SetupError(f"{table.place(index, metric if name else model)} is empty. Fill it in.")
        if abs(number) > 1 and kind_of(measure.lower()) != "error":
            raise SetupError(f"{table.place(index, value)}: {number:g} is above 1. Write 45.6% as 0.456.")
        figures.append(Published(model=name, subset=part or "all", metric=measure.lower(), value=number, source=origin))
    return figures


def with_published(source: Source, definition: Definition, split: str | None) -> Source:
    """With the number of rows that each subset has, and the figures that are known to be on those rows."""
    counts = Counter(item.subset for item in source.items)
    parts, notices, unlike = definition.parts(split), [], set()
    for name, part in parts.items():
        found = counts[name] if definition.subsets else counts.total()
        if found and part.rows not in (None, found):
            message = (
                f"{name if definition.subsets else definition.title} has {found:,} rows in this data, and "
                f"{part.rows:,} as published, so its scores are not set beside published ones."
            )
            notices.append(Notice(code="different_rows", message=message))
            unlike.add(name)
        elif not (found or part.rows):  # It was not read, so nothing tells how many rows it has.
            unlike.add(name)
    stem = "-".join(filter(None, (definition.name, definition.chosen_split(split))))
    path = definition.path.parent / "published" / f"{stem}.csv"
    figures = read_published(path) if path.is_file() else []
    benchmark = replace(
        source.benchmark,
        subsets={
            name: replace(about, rows=counts[name] or parts.get(name, definition).rows)
            for name, about in source.benchmark.subsets.items()
        },
        published=tuple(each for each in figures if not unlike or each.subset in parts.keys() - unlike),
        notices=(*source.benchmark.notices, *notices),
    )
    return replace(source, benchmark=benchmark)
