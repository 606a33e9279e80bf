"""The columns that every kind of question has: its images, its subsets and its clusters."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from operator import itemgetter
from pathlib import Path
from typing import Any

from asyncbench.config.options import TableOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.images import ImageRef
from asyncbench.core.items import Notice
from asyncbench.datasets.image_files import names_and_paths
from asyncbench.datasets.source import clusters_by_image, item_key, numbered_repeats
from asyncbench.tables import Table, cell_text, holds_image, quoted, read_table
from asyncbench.tasks.option_columns import option_columns, plain


@dataclass(frozen=True, slots=True)
class RowImages:
    refs: list[tuple[ImageRef, ...]]
    names: list[str]
    """For each row, a name that holds when the files move."""
    notices: list[Notice]


def expected_columns(options: TableOptions, *more: str) -> list[str]:
    truths = [options.truth_column] if options.truth_column else ["score", "answer"]
    return [*(options.image_column or ["image"]), "question", *more, *truths]


def open_table(path: Path, options: TableOptions, *more_columns: str) -> Table:
    expected = expected_columns(options, *more_columns)
    return read_table(path, expected=expected, sheet=options.sheet, header=not options.no_header)


def columns_with_images(table: Table) -> list[str]:
    """Judged by the first rows."""
    return [name for name in table.columns if any(holds_image(row[name]) for row in table.rows[:100])]


def row_images(table: Table, columns: Sequence[str], root: Path) -> RowImages:
    """A cell holds a path or an image, or a list of them. Of several columns, a row may leave the last ones empty."""
    counts = [1] * len(table.rows)
    cells = [row[columns[0]] for row in table.rows] if columns else [""] * len(table.rows)
    if len(columns) > 1 or list in map(type, cells):
        by_row = [_image_cells(row, columns) for row in table.rows]
        counts, cells = list(map(len, by_row)), [cell for own in by_row for cell in own]
    names, paths, notices = names_and_paths(["" if isinstance(c, ImageRef) else cell_text(c) for c in cells], root)
    held = {(cell.name, cell.hash) for cell in cells if isinstance(cell, ImageRef)}
    namesakes = Counter(name for name, _ in held)
    from_root = cache(lambda file: file and Path(os.path.relpath(file, root)).as_posix())
    refs = []
    for place, cell in enumerate(cells):
        if isinstance(cell, ImageRef):
            names[place] = cell.name if namesakes[cell.name] == 1 else f"{cell.name} ({(cell.hash or '')[:8]})"
            refs.append(replace(cell, name=names[place], table=from_root(cell.table)))
        else:
            refs.append(ImageRef(paths[place]))
    if len(cells) == len(counts):
        return RowImages([(ref,) for ref in refs], names, notices)
    each_ref, each_name = iter(refs), iter(names)
    return RowImages(
        [tuple(next(each_ref) for _ in range(count)) for count in counts],
        [" + ".join(next(each_name) for _ in range(count)) for count in counts],
        notices,
    )


def _image_cells(row: dict[str, Any], columns: Sequence[str]) -> list[Any]:
    cells = [part for name in columns for part in (row[name] if isinstance(row[name], list) else [row[name]])]
    while cells and not cell_text(cells[-1]):
        cells.pop()
    return cells or [""]


def row_fields(table: Table, images: RowImages) -> list[dict[str, Any]]:
    """The rows as a run's files can hold them, with each image's name in its place."""
    held = [name for name in table.columns if {ImageRef, list} & set(map(type, map(itemgetter(name), table.rows)))]

    def named(cell: Any, refs: tuple[ImageRef, ...]) -> Any:
        if isinstance(cell, list):
            return [named(part, refs) for part in cell]
        if isinstance(cell, ImageRef):
            return next(
                (ref.name for ref in refs if ref.hash == cell.hash and ref.name.startswith(cell.name)), cell.name
            )
        return cell

    rows = zip(table.rows, images.refs, strict=True)
    return [row | {name: named(row[name], refs) for name in held} for row, refs in rows] if held else table.rows


def row_keys(table: Table, image_names: list[str], options: TableOptions, *, also: Sequence[str] = ()) -> list[str]:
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


def row_clusters(table: Table, name: str | None, images: RowImages) -> Sequence[str | None]:
    """By the user's column, or else the rows that are joined by a picture that they share."""
    if name is not None:
        texts = table.texts(table.require(name, "Correct --cluster-column."))
        return [text or image for text, image in zip(texts, images.names, strict=True)]
    if set(map(len, images.refs)) <= {1}:
        return clusters_by_image([ref.hash or name for (ref,), name in zip(images.refs, images.names, strict=True)])
    pictures = [[ref.hash or ref.name for ref in refs] for refs in images.refs]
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
