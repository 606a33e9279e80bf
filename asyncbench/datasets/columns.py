"""The columns that every kind of question has: its images, its subsets and its clusters."""

import os
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from asyncbench.config.options import TableOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.images import ImageRef
from asyncbench.core.items import Benchmark, Item, Notice
from asyncbench.core.progress import tracked
from asyncbench.core.values import Values
from asyncbench.datasets.image_files import PathFinder, is_absolute, normalised
from asyncbench.datasets.source import clusters_by_image, item_key, numbered_repeats
from asyncbench.tables import Table, cell_text, holds_image, quoted, read_table
from asyncbench.tasks.base import Task, TaskRows
from asyncbench.tasks.option_columns import option_columns, plain
from asyncbench.tasks.pair import Pair

_IMG2DATASET_READS = ("csv", "tsv", "json", "jsonl", "parquet")


@dataclass(frozen=True, slots=True)
class RowImages:
    names: Sequence[str]
    """For each row, a name that holds when the files move."""
    places: Sequence[tuple[str | ImageRef, ...]]
    """For each row, its files' paths and the images that its cells hold."""
    notices: list[Notice]

    @property
    def refs(self) -> Iterator[tuple[ImageRef, ...]]:
        return (tuple([ImageRef(each) if isinstance(each, str) else each for each in row]) for row in self.places)


def expected_columns(options: TableOptions, *more: str) -> list[str]:
    truths = [options.truth_column] if options.truth_column else ["score", "answer"]
    return [*(options.image_column or ["image"]), "question", *more, *truths]


def open_table(path: Path, options: TableOptions, *more_columns: str) -> Table:
    expected = expected_columns(options, *more_columns)
    return read_table(path, expected=expected, sheet=options.sheet, header=not options.no_header)


def columns_with_images(table: Table) -> list[str]:
    """Judged by the first rows."""
    return [name for name in table.columns if any(holds_image(row[name]) for row in table.rows[:100])]


def refuse_urls(table: Table, columns: Sequence[str]) -> None:
    """Fetching from the addresses in a table is left to a tool that is made for it, and that the user runs."""
    for column in columns:
        cells = [cell_text(row[column]).lower() for row in table.rows[:100] if row[column]]
        if cells and all(cell.startswith(("http://", "https://")) for cell in cells):
            kind = table.path.suffix.removeprefix(".").lower()
            name, kind = (str(table.path), kind) if kind in _IMG2DATASET_READS else ("urls.parquet", "parquet")
            raise SetupError(
                f"The column {quoted(column)} holds URLs, and images are not fetched from the web. Download them with "
                f"the command below, and give the folder `shards` in the place of {table.path.name}.\n"
                f"img2dataset --url_list {shlex.quote(name)} --input_format {kind} --url_col {shlex.quote(column)} "
                "--output_format webdataset --output_folder shards --resize_mode keep_ratio"
            )


def row_images(table: Table, columns: Sequence[str], root: Path) -> RowImages:
    """A cell holds a path or an image, or a list of them. Of several columns, a row may leave the last ones empty."""
    rows = Values(_image_cells(row, columns) for row in tracked(table.rows, "Finding the images"))
    unusual = Values(cell for cells in rows for cell in cells if not isinstance(cell, str) or is_absolute(cell))
    if not unusual:  # A path from the root is its own name.
        return RowImages(Values(" + ".join(map(str, cells)) for cells in rows), rows, [])
    finder = PathFinder(Values(cell for cell in unusual if isinstance(cell, str)), root)
    held = {(cell.name, cell.hash) for cell in unusual if isinstance(cell, ImageRef) and cell.hash}
    namesakes = Counter(name for name, _ in held)
    from_root = cache(lambda file: file and Path(os.path.relpath(file, root)).as_posix())

    def name_and_place(cell: str | ImageRef) -> tuple[str, str | ImageRef]:
        if isinstance(cell, str):
            return finder.name_and_path(cell)
        name = cell.name if namesakes[cell.name] <= 1 else f"{cell.name} ({(cell.hash or '')[:8]})"
        return name, replace(cell, name=name, table=from_root(cell.table))

    names: Values[str] = Values()
    places: Values[tuple[str | ImageRef, ...]] = Values()
    for cells in rows:
        own_names, own_places = zip(*map(name_and_place, cells), strict=True)
        names.append(" + ".join(own_names))
        places.append(own_places)
    return RowImages(names, places, finder.notices)


def _image_cells(row: dict[str, Any], columns: Sequence[str]) -> tuple[str | ImageRef, ...]:
    cells = []
    for name in columns:
        for part in row[name] if isinstance(row[name], list) else [row[name]]:
            cells.append(part if isinstance(part, ImageRef) else normalised(cell_text(part)))
    while cells and not cells[-1]:
        cells.pop()
    return tuple(cells) or ("",)


def row_items(
    table: Table, images: RowImages, task: type[Task], posed: TaskRows, options: TableOptions
) -> tuple[Benchmark, Iterator[Item]]:
    """An item for each row, with what the task has made of it."""
    subsets = row_subsets(table, options.subset_column)
    if options.cluster_column:
        texts = table.texts(table.require(options.cluster_column, "Correct --cluster-column."))
        clusters: Iterable[str | None] = (text or name for text, name in zip(texts, images.names, strict=True))
    elif not issubclass(task, Pair):
        clusters = _linked_rows(images)
    elif max(map(len, images.places)) > 2:
        clusters = (cluster or name for cluster, name in zip(_linked_rows(images), images.names, strict=True))
    else:  # These would link up into one cluster, so their task allows for the images that they share in another way.
        clusters = [None] * len(subsets)
    about = replace(posed.subset, truth_column=posed.truth_column)
    benchmark = Benchmark(
        name="table",
        title=table.path.stem,
        metric=task.metric,
        subsets=posed.parts or dict.fromkeys(subsets, about),
        columns=table.columns,
        notices=tuple(posed.notices),
    )
    keys = _row_keys(table, images.names, options, posed.sent_columns)
    rows = zip(keys, images.refs, subsets, clusters, table.rows, posed.rows, strict=True)
    return benchmark, (
        Item(key=key, images=refs, task=task.name, subset=subset, cluster=cluster, fields=_fields(row, refs), **asked)
        for key, refs, subset, cluster, row, asked in rows
    )


def _fields(row: dict[str, Any], refs: tuple[ImageRef, ...]) -> dict[str, Any]:
    """The row as a run's files can hold it, with each image's name in its place."""
    for column, cell in row.items():
        if isinstance(cell, (ImageRef, list)):
            row = row | {column: _named(cell, refs)}
    return row


def _named(cell: Any, refs: tuple[ImageRef, ...]) -> Any:
    if isinstance(cell, list):
        return [_named(part, refs) for part in cell]
    if isinstance(cell, ImageRef):
        return next((ref.name for ref in refs if ref.hash == cell.hash and ref.name.startswith(cell.name)), cell.name)
    return cell


def _row_keys(table: Table, image_names: Sequence[str], options: TableOptions, also: Sequence[str]) -> Sequence[str]:
    """A row is known by its images and by the cells that are sent with them."""
    sent = [column for name in ("question", "prompt") if (column := table.find(name))]
    if table.find("question"):
        sent += option_columns(table, options)
    sent += [column for column in also if column not in sent]
    if not sent:
        return numbered_repeats(image_names)
    return numbered_repeats(
        item_key(name, [text for column in sent if (text := cell_text(row[column]))])
        for name, row in zip(image_names, table.rows, strict=True)
    )


def row_subsets(table: Table, name: str | None) -> list[str]:
    if name is None:
        return ["all"] * len(table.rows)
    column = table.require(name, "Correct --subset-column.")
    subsets = [text or "(empty)" for text in table.texts(column)]
    spellings: dict[str, str] = {}
    for subset in dict.fromkeys(subsets):
        if (first := spellings.setdefault(plain(subset), subset)) != subset:
            raise SetupError(
                f"{table.place(subsets.index(subset), column)}: {quoted(subset)} and {quoted(first)} could be one "
                "subset or two. Spell them alike, or plainly apart."
            )
    return subsets


def _linked_rows(images: RowImages) -> Sequence[str | None]:
    """Each row's cluster: the rows that are joined to it by pictures that they share."""
    if max(map(len, images.places)) <= 1:
        hashes = (row[0].hash if row and isinstance(row[0], ImageRef) else None for row in images.places)
        return clusters_by_image(Values(held or name for held, name in zip(hashes, images.names, strict=True)))
    rows = zip(images.refs, images.names, strict=True)
    pictures = [[ref.hash or ref.name for ref in refs] or [name] for refs, name in rows]
    everywhere = set(pictures[0]).intersection(*pictures)  # One that every row shows is part of the question.
    leaders: dict[str, str] = {}

    def leader(picture: str) -> str:
        while (above := leaders.setdefault(picture, picture)) != picture:
            leaders[picture] = leaders[above]
            picture = above
        return picture

    own = [[picture for picture in row if picture not in everywhere] or row for row in pictures]
    for first, *others in own:
        for other in others:
            leaders[leader(other)] = leader(first)
    return clusters_by_image([leader(row[0]) for row in own])
