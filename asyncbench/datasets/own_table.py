"""The user's own rows: a table, a data set on the Hub, a frame in memory, or a plain folder of images."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

from asyncbench.core.errors import SetupError
from asyncbench.core.images import ImageRef
from asyncbench.core.items import Benchmark, Item, Notice
from asyncbench.datasets import columns, hub
from asyncbench.datasets.drawn_pairs import drawn_pairs
from asyncbench.datasets.image_files import list_pictures
from asyncbench.datasets.source import Source
from asyncbench.tables import Table, cell_text, names_a_picture, table_of_records
from asyncbench.tasks.base import Posed
from asyncbench.tasks.script import TASKS
from asyncbench.tasks.wording import Wording

_OURS = ("attribute", "low", "high")


def load_file(path: Path, wording: Wording) -> Source:
    options = wording.options
    table = columns.open_table(path, options, "prompt", *(options.pair or ()))
    return load_table(table, wording, (options.images or path.parent).resolve())


def load_hub(location: str, wording: Wording, revision: str | None) -> Source:
    options = wording.options
    data = hub.open_data_set(location, revision)
    table = hub.read_split(
        data, options.split, expected=columns.expected_columns(options), header=not options.no_header
    )
    source = load_table(table, wording, options.images.resolve() if options.images else data.root)
    title = f"{Path(data.hub_name or data.root).name}/{data.inner}".strip("/")
    return replace(source, benchmark=replace(source.benchmark, title=title, revision=data.commit), repository=data)


def load_folder(folder: Path, wording: Wording) -> Source:
    root = folder.resolve()
    paths, notices = list_pictures(root)
    source = load_table(table_of_records(root, enumerate(({"image": path} for path in paths), 1)), wording, root)
    return replace(source, benchmark=replace(source.benchmark, notices=(*source.benchmark.notices, *notices)))


def load_table(table: Table, wording: Wording, root: Path) -> Source:
    options = wording.options
    if options.pair and (options.image_column or options.draw_pairs):
        raise SetupError("--pair names the two columns of images. Leave out --image-column and --draw-pairs.")
    table, options, drawn_by = drawn_pairs(table, options) if options.draw_pairs else (table, options, None)
    named = options.pair or options.image_column or ["image"]
    held = " ".join(f"--image-column {shlex.quote(column)}" for column in columns.columns_with_images(table)[:10])
    remedy = "Correct --pair." if options.pair else f"Name the column of images with {held or '--image-column'}."
    image_columns = tuple(table.require(name, remedy) for name in named)
    images = columns.row_images(table, image_columns, root)
    task = next(task for task in TASKS if task.suits(table, options))
    posed = task.pose(table, options, replace(wording, options=options, image_columns=image_columns))
    if options.pair and (odd := [row for row, refs in enumerate(images.refs) if len(refs) != 2]):
        raise SetupError(f"{table.place(odd[0], image_columns[1])}: a pair needs one image in each of its columns.")
    sent = [column for column in posed.sent_columns if column not in image_columns]
    subsets = columns.row_subsets(table, options.subset_column)
    # Pairs link up into one cluster, so their task allows for the images that they share in another way.
    linked = not options.pair or options.cluster_column
    clusters = columns.row_clusters(table, options.cluster_column, images) if linked else [None] * len(subsets)
    keys = columns.row_keys(table, images.names, options, also=sent)
    rows = zip(keys, images.refs, subsets, clusters, columns.row_fields(table, images), posed.rows, strict=True)
    items = [
        Item(key=key, images=refs, task=task.name, subset=subset, cluster=cluster, fields=fields, **asked)
        for key, refs, subset, cluster, fields, asked in rows
    ]
    about = replace(posed.subset, truth_column=drawn_by or posed.truth_column, drawn=bool(drawn_by))
    benchmark = Benchmark(
        name="table",
        title=table.path.stem,
        metric=task.metric,
        subsets=posed.parts or dict.fromkeys(subsets, about),
        columns=table.columns,
        notices=(
            *posed.notices,
            *images.notices,
            *_doubts(table, posed, wording.own, sent, task.truth_name, len(named)),
        ),
    )
    return Source(
        benchmark=benchmark,
        items=items,
        image_root=root,
        place=lambda index: table.place(index, image_columns[0]),
        memory=table.memory,
    )


def _doubts(
    table: Table, posed: Posed, prompt: str, sent: list[str], truth_name: str, image_columns: int
) -> list[Notice]:
    doubts = []
    if posed.truth_column is None and len(table.columns) > image_columns:
        message = (
            f"{table.path.name} has no column {truth_name!r}, so its rows are labelled but not scored. "
            "If it has truths, name their column with --truth-column."
        )
        doubts.append(Notice(code="no_truth_column", message=message))
    for column in sent:
        cells = [row[column] for row in table.rows[:20] if row[column]]
        if cells and all(names_a_picture(cell_text(cell)) or isinstance(cell, ImageRef) for cell in cells):
            message = (
                f"The prompt's {{{column}}} is sent as text, though the column names images. To show them to the "
                f"model, give an --image-column for each column of images, {column} among them."
            )
            doubts.append(Notice(code="image_sent_as_text", message=message))
    if absent := [name for name in re.findall(r"\{(\w+)\}", prompt) if name not in _OURS and not table.find(name)]:
        message = (
            f"{table.path.name} has no column {absent[0]!r}, so the prompt's {{{absent[0]}}} is sent as it stands."
        )
        doubts.append(Notice(code="missing_column", message=message))
    return doubts
