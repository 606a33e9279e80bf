"""Other people's figures: those beside a benchmark's file, and those that the user brings."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import fields, replace
from pathlib import Path

from asyncbench.config.benchmarks import Definition
from asyncbench.config.options import LoadOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Notice, Published
from asyncbench.datasets.source import Source
from asyncbench.scoring.metrics import kind_of
from asyncbench.tables import folded, number_column, read_table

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
    return list(by_cell(figures, path).values())


def read_baselines(path: Path, benchmarks: Collection[str] = ()) -> list[Published]:
    figures, names = read_published(path), dict.fromkeys(benchmarks)
    if len(names) > 1 and any(folded(figure.subset) == "all" for figure in figures):
        raise SetupError(f"{path}: 'all' could be any of {', '.join(names)}. Write the benchmark's name there.")
    return figures


def by_cell(figures: Iterable[Published], path: Path) -> dict[tuple[str, str, str], Published]:
    """By model, subset and metric, for which a table has room for one value."""
    cells: dict[tuple[str, str, str], Published] = {}
    for figure in figures:
        first = cells.setdefault((figure.model, folded(figure.subset), figure.metric), figure)
        if first.value != figure.value:
            raise SetupError(
                f"{path} gives {figure.model} both {first.value:g} and {figure.value:g} as its {figure.metric} on "
                f"{figure.subset!r}. Remove one, or give the two models different names."
            )
    return cells


def with_published(source: Source, definition: Definition, options: LoadOptions) -> Source:
    """With the number of rows that each subset should have, and the figures that are known to be on those rows."""
    stem = "-".join(filter(None, (definition.name, definition.chosen_split(options.split))))
    path = definition.path.parent / "published" / f"{stem}.csv"
    figures = read_published(path) if path.is_file() else []
    counts = Counter(item.subset for item in source.items if item.has_truth)
    stated = {name: part.rows for name, part in definition.parts(options.split).items()}
    doubts, unread = {}, set()
    for name, rows in stated.items():
        found = counts[name] if definition.subsets else counts.total()
        if not found:
            unread |= set() if rows else {name}  # Nothing tells how many rows it has.
        elif rows not in (None, found):
            what = name if definition.subsets else definition.title
            doubts[name] = f"{what} has {found:,} rows with a truth in this data, and {rows:,} as published"
        elif figures and definition.data and options.data not in (None, definition.data):
            doubts[name] = f"--data may hold other truths than {definition.data}"
        elif figures and not (rows or definition.is_shipped):
            doubts[name] = f"{definition.path} does not say how many `rows` its figures rest on"
    notices = (
        Notice(code="different_rows", message=f"{doubt}, so its scores are not set beside published ones.")
        for doubt in dict.fromkeys(doubts.values())
    )
    alike = stated.keys() - doubts.keys() - unread
    benchmark = replace(
        source.benchmark,
        subsets={
            name: replace(about, rows=stated.get(name) or counts[name] or definition.rows)
            for name, about in source.benchmark.subsets.items()
        },
        published=tuple(each for each in figures if alike == stated.keys() or each.subset in alike),
        notices=(*source.benchmark.notices, *notices),
    )
    return replace(source, benchmark=benchmark)
