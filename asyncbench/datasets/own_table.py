"""The user's own rows: a table, a data set on the Hub, a frame in memory, or a plain folder of images."""

import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path

from asyncbench.core.errors import SetupError
from asyncbench.core.item_columns import Items
from asyncbench.core.items import Notice
from asyncbench.core.progress import tracked
from asyncbench.datasets import columns, hub
from asyncbench.datasets.drawn_pairs import drawn_pairs
from asyncbench.datasets.image_files import list_pictures
from asyncbench.datasets.source import Source
from asyncbench.tables import Table, table_of_records
from asyncbench.tasks.base import TaskRows
from asyncbench.tasks.prompt_builder import TASKS
from asyncbench.tasks.truths import check_truth_flags
from asyncbench.tasks.wording import Wording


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
    source = load_table(table_of_records(root, enumerate((_row_of(root, path) for path in paths), 1)), wording, root)
    own = (notice for notice in source.benchmark.notices if notice.code != "no_truth_column")
    return replace(source, benchmark=replace(source.benchmark, notices=(*own, *notices)))


def _row_of(root: Path, path: str) -> dict[str, str]:
    folder, _, file = path.rpartition("/")
    return {"image": path, "folder": folder or root.name, "name": file.rpartition(".")[0]}


def load_table(table: Table, wording: Wording, root: Path, *, task_name: str | None = None) -> Source:
    options = wording.options
    if options.pair and options.draw_pairs:
        raise SetupError("--pair names the two columns of images. Leave out --draw-pairs.")
    table, options, drawn_by = drawn_pairs(table, wording) if options.draw_pairs else (table, options, None)
    named = [*(options.pair or ()), *(options.image_column or ())] or ["image"]
    held = " ".join(f"--image-column {shlex.quote(column)}" for column in columns.columns_with_images(table)[:10])
    remedy = "Correct --pair." if options.pair else f"Name the column of images with {held or '--image-column'}."
    if named == ["image"] and not held and not table.find("image"):
        columns.refuse_urls(table, table.columns)
    image_columns = tuple(table.require(name, remedy) for name in named)
    images = columns.row_images(table, image_columns, root)
    if any(str(row[0]).lower().startswith("http") for row in images.places[:1]):  # Not found here under its name.
        columns.refuse_urls(table, image_columns)
    task = next(task for task in TASKS if (task.name == task_name if task_name else task.suits(table, options)))
    wording = replace(wording, options=options, image_columns=image_columns)
    posed = task.pose(table, options, wording)
    wording.check_placeholders(table)
    if options.pair and (odd := [row for row, refs in enumerate(images.refs) if len(refs) < 2]):
        raise SetupError(f"{table.place(odd[0], image_columns[1])}: a pair needs one image in each of its columns.")
    posed = replace(posed, sent_columns=[column for column in posed.sent_columns if column not in image_columns])
    if drawn_by:
        about = replace(posed.subset, drawn=True, lower_is_better=options.lower_is_better)
        posed = replace(posed, truth_column=drawn_by, subset=about)
    notices = (*posed.notices, *images.notices, *_truthless(table, posed, task.truth_name, len(named)))
    benchmark, rows = columns.row_items(table, images, task, replace(posed, notices=notices), options)
    items = Items(tracked(rows, "Wording the requests"))
    check_truth_flags(items[:1], [posed.subset], options)
    return Source(
        benchmark=benchmark,
        items=items,
        image_root=root,
        place=partial(replace(table, rows=()).place, column=image_columns[0]),
        memory=table.memory,
        most_in_subset=options.draw_pairs,
    )


def _truthless(table: Table, posed: TaskRows, truth_name: str, image_columns: int) -> list[Notice]:
    if posed.truth_column is not None or len(table.columns) <= image_columns:
        return []
    message = (
        f"{table.path.name} has no column {truth_name!r}, so its rows are labelled but not scored. "
        "If it has truths, name their column with --truth-column."
    )
    return [Notice(code="no_truth_column", message=message)]
