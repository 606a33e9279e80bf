"""The user's own table, or a plain folder of images."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from asyncbench.config.options import LoadOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Benchmark, Item, Notice, Options, Scale, Subset
from asyncbench.datasets import columns
from asyncbench.datasets.image_files import IMAGE_SUFFIXES, names_and_paths
from asyncbench.datasets.prompting import (
    Template,
    own_prompt,
    question_template,
    stated_scale,
    token_prompt,
    without_image_marker,
)
from asyncbench.datasets.source import Source, item_key, numbered_repeats, scale_text
from asyncbench.tables import MAX_ROWS, Table, cell_text, table_of_records
from asyncbench.tasks.option_markers import find_options, with_options


@dataclass(frozen=True, slots=True, kw_only=True)
class _Asking:
    """What each row is asked."""

    prompts: list[str]
    filled: list[str]
    """The columns that --prompt uses."""
    truths: Sequence[float | str | None]
    options: Sequence[Options | None]
    scale: Scale | None = None
    truth_scale: Scale | None = None
    notices: list[Notice] = field(default_factory=list)


def load_file(path: Path, options: LoadOptions) -> Source:
    table = columns.open_table(path, options, "prompt")
    return load_table(table, options, (options.images or path.parent).resolve())


def load_folder(folder: Path, options: LoadOptions) -> Source:
    root = folder.resolve()
    paths: list[str] = []
    for parent, folders, files in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        prefix = f"{Path(parent).relative_to(root).as_posix()}/".removeprefix("./")
        paths += (prefix + name for name in files if name.lower().endswith(IMAGE_SUFFIXES) and name[0] != ".")
        if len(paths) > MAX_ROWS:
            raise SetupError(f"{folder} has more than {MAX_ROWS:,} images, which is the limit. Split it.")
    if not paths:
        raise SetupError(f"{folder} holds no images. Name a folder of images, or a table's file.")
    if garbled := next((path for path in paths if path.encode(errors="replace").decode() != path), None):
        raise SetupError(f"The name of {garbled!a} in {folder} is not valid text. Rename the file.")
    records = ({"image": path} for path in sorted(paths))
    return load_table(table_of_records(root, enumerate(records, 1)), options, root)


def load_table(table: Table, options: LoadOptions, root: Path) -> Source:
    image_column = table.require(options.image_column or "image", "Name the images' with --image-column.")
    question_column = table.find("question")
    truth_column = columns.truth_column(table, options, questions=question_column is not None)
    if question_column is None:
        asking = _ratings(table, truth_column, options)
    else:
        asking = _questions(table, question_column, truth_column, options)
    names, paths, notices = names_and_paths(table.texts(image_column), root)
    subsets = columns.row_subsets(table, options.subset_column)
    clusters = columns.row_clusters(table, options.cluster_column, names)
    keys = row_keys(table, names, also=[column for column in asking.filled if column != image_column])
    items = [
        Item(
            key=keys[index],
            image=paths[index],
            prompt=asking.prompts[index],
            subset=subsets[index],
            scale=asking.scale,
            options=asking.options[index],
            truth=asking.truths[index],
            cluster=clusters[index],
            fields=row,
        )
        for index, row in enumerate(table.rows)
    ]
    if truth_column is None and len(table.columns) > 1:
        message = (
            f"{table.path.name} has no column {'answer' if question_column else 'score'!r}, so its rows are "
            "labelled but not scored. If it has truths, name their column with --truth-column."
        )
        notices.append(Notice(code="no_truth_column", message=message))
    benchmark = Benchmark(
        name="table",
        title=table.path.stem,
        metric="accuracy" if question_column else "srcc",
        subsets=dict.fromkeys(subsets, Subset(truth_scale=asking.truth_scale)),
        columns=table.columns,
        notices=(*asking.notices, *notices),
    )
    return Source(
        benchmark=benchmark,
        items=items,
        image_root=root,
        place=lambda index: table.place(index, image_column),
    )


def row_keys(table: Table, image_names: list[str], *, also: Sequence[str] = ()) -> list[str]:
    """A row is known by its image and by the cells that are sent with it."""
    sent = [column for name in ("question", "prompt") if (column := table.find(name))]
    if table.find("question"):
        sent += columns.option_columns(table).values()
    sent += [column for column in also if column not in sent]
    if not sent:
        return numbered_repeats(image_names)
    return numbered_repeats(
        item_key(name, [text for column in sent if (text := cell_text(row[column]))])
        for name, row in zip(image_names, table.rows, strict=True)
    )


def _row_prompts(table: Table, options: LoadOptions) -> list[str] | None:
    if (own := own_prompt(options)) is not None:
        return [without_image_marker(own)] * len(table.rows)
    if (column := table.find("prompt")) is None:
        return None
    prompts = list(map(cache(without_image_marker), table.texts(column)))
    if "" in prompts:
        raise SetupError(f"{table.place(prompts.index(''), column)} is empty. Fill it in, or give --prompt.")
    return prompts


def _ratings(table: Table, truth_column: str | None, options: LoadOptions) -> _Asking:
    truths = columns.rating_truths(table, truth_column, options)
    texts = _row_prompts(table, options)
    if texts is None:
        raise SetupError(
            f"{table.path} needs a prompt that says what to rate, such as: "
            '--prompt "Rate the beauty of this photo from 0 to 100. Reply with the number alone." '
            "A --prompt-file or a column 'prompt' does too. Multiple choice needs a column 'question'."
        )
    templates = {text: Template(text, table.columns, truth_column=truth_column) for text in dict.fromkeys(texts)}
    scale, notices = _reply_scale({stated_scale(text) for text in templates}, options)
    truth_scale = options.truth_scale
    if truth_scale is None:
        truth_scale, doubts = columns.shared_scale(truths, scale)
        notices += doubts
    levels = options.level_kind
    final = cache(lambda text: token_prompt(text, levels, scale) if levels else text)
    return _Asking(
        prompts=[final(templates[text].fill(row)) for text, row in zip(texts, table.rows, strict=True)],
        filled=sorted({column for template in templates.values() for column in template.columns}),
        truths=truths,
        options=[None] * len(texts),
        scale=scale,
        truth_scale=truth_scale,
        notices=notices,
    )


def _reply_scale(stated: set[Scale | None], options: LoadOptions) -> tuple[Scale, list[Notice]]:
    only = next(iter(stated)) if len(stated) == 1 else None
    if options.scale is None:
        if only is None:
            raise SetupError(
                "The scale is unknown, as the prompt does not state just one range. "
                "Give the lowest and the highest rating, as in: --scale 0 100"
            )
        message = f"Replies are read on the prompt's scale, {scale_text(only)}. --scale sets another."
        return only, [Notice(code="scale_from_prompt", message=message)]
    if only is None or only == options.scale or options.level_kind:
        return options.scale, []
    message = f"The prompt says {scale_text(only)}, but replies are read on {scale_text(options.scale)}."
    return options.scale, [Notice(code="scale_differs_from_prompt", message=message)]


def _questions(table: Table, column: str, truth_column: str | None, options: LoadOptions) -> _Asking:
    if options.scale or options.truth_scale:
        raise SetupError(
            f"{table.path} has the column {column!r}, so it is multiple choice, and has no scale. "
            "Leave out --scale and --truth-scale; or, to have it rated, rename that column to 'prompt'."
        )
    questions = list(map(cache(without_image_marker), table.texts(column)))
    if "" in questions:
        raise SetupError(f"{table.place(questions.index(''), column)} is empty. Fill it in, or delete the row.")
    found = columns.row_options(table, questions)
    choices = [choice for choice in found if choice]
    if len(choices) < len(found):
        raise SetupError(
            f"{table.place(found.index(None), column)}: no options were found. Write them into the question "
            "('A. Low', 'B. High'), or into columns named A, B, C..."
        )
    template_of = cache(lambda text: question_template(text, column, table.columns, truth_column))
    texts: Sequence[str | None] = _row_prompts(table, options) or [None] * len(questions)
    inside, shared = cache(find_options), cache(str)
    prompts = []
    for text, row, question, choice in zip(texts, table.rows, questions, choices, strict=True):
        whole = question if inside(question) == choice else with_options(question, choice)
        prompts.append(shared(template_of(text).fill(row | {column: whole})))
    return _Asking(
        prompts=prompts,
        filled=sorted({name for text in set(texts) for name in template_of(text).columns}),
        truths=columns.letter_column(table, truth_column, choices, "Give a letter, or an option's text."),
        options=choices,
    )
