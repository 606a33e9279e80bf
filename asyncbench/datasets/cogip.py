"""CogIP-Bench (Chen et al. 2025), from the Hub's Parquet files or any of its three layouts in JSON."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from asyncbench.config.benchmarks import Definition
from asyncbench.core.errors import SetupError
from asyncbench.core.images import ImageRef
from asyncbench.core.items import Item, Notice, Scale, rescaled, scale_text
from asyncbench.datasets.columns import row_images
from asyncbench.datasets.defined import benchmark_of, open_data
from asyncbench.datasets.image_files import likeliest_root, normalised
from asyncbench.datasets.repository import Repository, local_repository
from asyncbench.datasets.source import Source, chosen_subsets, clusters_by_image, numbered_repeats
from asyncbench.datasets.splits import refuse_missing_shards, split_named_in
from asyncbench.tables import Table, cell_text, folded, number_column, quoted, read_json, read_table, table_of_records
from asyncbench.tasks.wording import Wording, without_image_marker

_STEMS = {
    "esthetic": "Aesthetics",
    "fun": "Funniness",
    "humo": "Funniness",
    "valence": "Emotional_Valence",
    "emotion": "Emotional_Valence",
    "memor": "Memorability",
}
_SUBSETS = list(dict.fromkeys(_STEMS.values()))
_HUB_SCALE = (1.0, 10.0)
_TRAINING_FILES = ("metadata_train.jsonl", "original_cognition.json", "cognition_training.json")


def load(definition: Definition, wording: Wording, revision: str | None) -> Source:
    options, origin, benchmark = wording.options, definition.whereabouts, benchmark_of(definition, "srcc")
    definition.chosen_split(options.split)
    data = open_data(definition, options, revision)
    files = _split_files(data, options.split, as_files=bool(options.images))
    if not files:
        raise SetupError(
            f"{data.title} has no files of CogIP-Bench's {options.split or 'test'} split. Those of test are "
            "test-*.parquet, metadata_test.jsonl or <Subset>_messages.json; those of train (--split train) are "
            f"train-*.parquet, {' or '.join(_TRAINING_FILES)}. {origin}"
        )
    scales = {name: part.scale for name, part in definition.subsets.items() if part.scale}
    chosen = {name: scales[name] for name in chosen_subsets(benchmark.subsets, options.subset)}
    items = _items(files, chosen, wording, data.root)
    truth_scales = _truth_scales(items)
    absent = ", ".join(name for name in chosen if name not in truth_scales)
    if not items or (absent and options.subset):
        raise SetupError(f"{data.title} has no rows of {absent}. {origin}")
    notices = [Notice(code="missing_sets", message=f"{data.title} has no rows of {absent}.")] if absent else []
    if mapped := ", ".join(name for name, scale in truth_scales.items() if scale != scales[name]):
        message = (
            f"The truths of {mapped} lie on 1 to 10, not on the scale that the prompts ask for. Replies are "
            "read on the prompts' scale, and the two are mapped linearly, which changes no correlation."
        )
        notices.append(Notice(code="truths_on_1_to_10", message=message))

    as_files, root = items[0].images[0].is_file, data.root
    if as_files:
        bases = [options.images.resolve()] if options.images else [data.root, *files[0].parents[:3]]
        candidates = (folder for base in bases for folder in (base, base / "images"))
        root = likeliest_root(candidates, [item.image for item in items], data) or bases[0]
    subsets = {
        name: replace(about, truth_scale=truth_scales.get(name, scales[name]))
        for name, about in benchmark.subsets.items()
    }
    columns = ("image", "subset", "score")
    benchmark = replace(benchmark, subsets=subsets, columns=columns, notices=tuple(notices), revision=data.commit)
    training: list[Path] = []  # Without the training split, the shots are taken from the test rows.
    if options.shots:
        whole = local_repository(data.root) if data.is_one_file and not data.commit else replace(data, inner="")
        training = _split_files(whole, "train", as_files=as_files)
    return Source(
        benchmark=benchmark,
        items=items,
        image_root=root,
        examples=[] if training == files else _examples(training, chosen, truth_scales, wording, root),
        repository=data,
    )


def _split_files(data: Repository, split: str | None, *, as_files: bool) -> list[Path]:
    """Downloaded. Only the Parquet files hold the images, so they come first, unless the images are given as files."""
    if data.is_one_file:
        name = Path(data.inner).name.lower()
        its_split = "train" if name in _TRAINING_FILES else "test" if "_messages." in name else split_named_in(name)
        names = [] if split and its_split not in ("", split) else [data.inner]
    else:
        parquet = [] if as_files else [name for name in data.inside() if name.endswith(".parquet")]
        names = [name for name in parquet if split_named_in(name) == (split or "test")]
        refuse_missing_shards(data, names)
    if names or data.is_one_file:
        data.fetch([*names, *(name.replace("_messages.", "_scores.") for name in names)])
        return [data.root / name for name in names]
    for name in _TRAINING_FILES if split == "train" else ["metadata_test.jsonl"]:
        if found := data.find(name):
            return [found[name]]
    pairs = [] if split == "train" else [f"{name}_{part}.json" for name in _SUBSETS for part in ("messages", "scores")]
    return [path for name, path in data.find(*pairs).items() if name.endswith("_messages.json")]


def _examples(
    files: list[Path], chosen: dict[str, Scale], truth_scales: dict[str, Scale], wording: Wording, home: Path
) -> list[Item]:
    """The training rows, with their truths on the scale that the test rows have."""
    rows = _items(files, {name: chosen[name] for name in truth_scales}, wording, home)
    scales = _truth_scales(rows)
    return [
        # A training row has the same id as some test row.
        replace(
            row,
            key=row.key if row.images[0].is_file else f"train/{row.key}",
            truth=rescaled(row.truth, scales[row.subset], truth_scales[row.subset]),
        )
        for row in rows
        if isinstance(row.truth, float)
    ]


def _items(files: list[Path], chosen: dict[str, Scale], wording: Wording, home: Path) -> list[Item]:
    options = wording.options
    reworded = {
        name: wording.benchmark_rating(name.replace("_", " ").lower(), chosen[name])
        for name in chosen
        if wording.own or options.level_kind
    }
    rows = [row for path in files for row in _rows(_table(path), home) if row[0] in chosen]
    # Ids and file names repeat across subsets.
    names = [f"{subset}/{image.name.rpartition('/')[2]}" for subset, image, _, _ in rows]
    clusters = clusters_by_image([image.hash or str(place) for place, (_, image, _, _) in enumerate(rows)])
    items = []
    for key, name, cluster, row in zip(numbered_repeats(names), names, clusters, rows, strict=True):
        subset, image, its_prompt, truth = row
        prompt, prefill = reworded.get(subset, (its_prompt, options.prefill))
        items.append(
            Item(
                key=key,
                images=(image,),
                prompt=prompt,
                prefill=prefill,
                subset=subset,
                scale=chosen[subset],
                truth=truth,
                cluster=cluster,
                fields={"image": name, "subset": subset, "score": truth},
            )
        )
    return items


def _rows(table: Table, home: Path) -> Iterator[tuple[str, ImageRef, str, float | None]]:
    image_column, prompt_column, score_column = (
        table.require(name, "Is it one of CogIP-Bench's files?") for name in ("image", "prompt", "score")
    )
    truths = number_column(table, score_column, decimal=".", remedy="Download the file again.")
    dimension_column, id_column = table.find("dimension"), table.find("id")
    prompts = map(cache(without_image_marker), table.texts(prompt_column))
    images = row_images(table, [image_column], home).refs
    for index, (row, (image, *_), prompt) in enumerate(zip(table.rows, images, prompts, strict=True)):
        typed = cell_text(row[image_column])
        path = normalised(typed).removeprefix("images/")
        dimension = cell_text(row[dimension_column]) if dimension_column else path.rpartition("/")[0].rpartition("/")[2]
        subset = next((name for stem, name in _STEMS.items() if stem in folded(dimension)), None)
        if subset is None:
            what = quoted(dimension) if dimension_column else f"the folder of {quoted(typed)}"
            raise SetupError(
                f"{table.place(index, dimension_column or image_column)}: {what} names no subset. "
                f"It must be one of {', '.join(_SUBSETS)}."
            )
        if not prompt:
            raise SetupError(f"{table.place(index, prompt_column)} is empty. Download the file again.")
        if not image.is_file:
            path = f"{subset}/{cell_text(row[id_column])}.jpg" if id_column else f"{subset}/{image.name}"
        yield subset, replace(image, name=path), prompt, truths[index]


def _table(path: Path) -> Table:
    """Any layout, in the Hub's columns."""
    try:
        if path.name.lower().endswith("_messages.json"):
            scores = read_json(path.with_name(path.name[: -len("messages.json")] + "scores.json"))
            pairs = zip(read_json(path), scores, strict=True)
            return table_of_records(path, enumerate((_from_messages(*pair) for pair in pairs), 1))
        table = read_table(path, expected=("image", "prompt", "score"))
        if "conversations" in table.columns:
            return table_of_records(path, zip(table.row_numbers, map(_from_conversation, table.rows), strict=True))
    except (AttributeError, LookupError, TypeError, ValueError):
        raise SetupError(
            f"{path} is not laid out as CogIP-Bench's files are, with one image, one prompt and one score "
            "for every row. Download it again."
        ) from None
    return table


def _from_messages(messages: Any, answer: Any) -> dict[str, Any]:
    parts = {part["type"].strip(): part for part in messages[-1]["content"]}
    return {"image": parts["image"]["image"], "prompt": parts["text"]["text"], "score": _less_label(answer)}


def _from_conversation(row: dict[str, Any]) -> dict[str, Any]:
    turns = {turn["from"].strip(): turn["value"] for turn in row["conversations"]}
    (image,) = row["image"] if isinstance(row["image"], list) else [row["image"]]
    return {"image": image, "prompt": turns["human"], "score": _less_label(turns["gpt"])}


def _less_label(answer: Any) -> str:
    return "".join(cell_text(answer).split()[-1:])


def _truth_scales(items: list[Item]) -> dict[str, Scale]:
    """For each subset that has rows: the prompts' scale, or the 1 to 10 that the Hub's card speaks of."""
    scales = {}
    for name, scale in {item.subset: item.scale for item in items if item.scale}.items():
        truths = [item.truth for item in items if item.subset == name and isinstance(item.truth, float)]
        fits = [s for s in (scale, _HUB_SCALE) if all(s[0] <= truth <= s[1] for truth in truths)]
        if not fits:
            raise SetupError(
                f"The truths of {name} run from {scale_text((min(truths), max(truths)))}, which is neither "
                f"{scale_text(scale)} nor 1 to 10. Check --data."
            )
        scales[name] = fits[0]
    return scales
