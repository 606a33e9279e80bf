"""CogIP-Bench (Chen et al. 2025), from any of its three layouts."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from asyncbench.config.options import LoadOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Band, Benchmark, Item, Notice, Scale, Subset
from asyncbench.datasets.data_files import data_path, json_files
from asyncbench.datasets.image_files import likeliest_root, normalised
from asyncbench.datasets.prompting import aspect_prompt, own_prompt, without_image_marker
from asyncbench.datasets.source import Source, chosen_subsets, numbered_repeats, rescaled, scale_text
from asyncbench.tables import Table, cell_text, folded, number_column, read_json, read_table, table_of_records

TITLE = "CogIP-Bench"
ORIGIN = (
    "The prompts and scores are in github.com/Follen-cry/MLLM_Cognition_Alignment, and the authors "
    "publish the images on the Hugging Face Hub (probably as hf://datasets/foolen/CogIP-Bench)."
)


def _five_bands(*starts: float) -> tuple[Band, ...]:
    labels = ("very low", "low", "medium", "high", "very high")
    return tuple(Band(label=label, start=start) for label, start in zip(labels, starts, strict=True))


_SCALES: dict[str, Scale] = {
    "Aesthetics": (0.0, 10.0),
    "Funniness": (0.0, 10.0),
    "Emotional_Valence": (-3.0, 3.0),
    "Memorability": (0.0, 1.0),
}
_BANDS = {
    "Aesthetics": _five_bands(0, 3.5, 5, 6.5, 8),
    "Funniness": _five_bands(0, 3.5, 5, 6.5, 8),
    "Emotional_Valence": (
        Band(label="negative", start=-3),
        Band(label="neutral", start=-0.5),
        Band(label="positive", start=0.5),
    ),
    "Memorability": _five_bands(0, 0.35, 0.5, 0.65, 0.8),
}
SUBSETS = {
    name: Subset(truth_scale=scale, bands=_BANDS[name], whole_truths=name == "Emotional_Valence")
    for name, scale in _SCALES.items()
}
_HUB_SCALE = (1.0, 10.0)
_TRAINING_FILES = ("metadata_train.jsonl", "original_cognition.json", "cognition_training.json")


def load(options: LoadOptions) -> Source:
    data = data_path(options.data, title=TITLE, origin=ORIGIN)
    files = _split_files(data, options.split)
    if not files:
        raise SetupError(
            f"{data} has no files of CogIP-Bench's {options.split or 'test'} split. Those of test are "
            "metadata_test.jsonl or <Subset>_messages.json; those of train (--split train) are "
            f"{' or '.join(_TRAINING_FILES)}. {ORIGIN}"
        )
    chosen = chosen_subsets(SUBSETS, options.subset)
    items = _items(files, chosen, options)
    truth_scales = _truth_scales(items)
    absent = ", ".join(name for name in chosen if name not in truth_scales)
    if not items or (absent and options.subset):
        raise SetupError(f"{data} has no rows of {absent}. {ORIGIN}")
    notices = [Notice(code="missing_sets", message=f"{data} has no rows of {absent}.")] if absent else []
    if mapped := ", ".join(name for name, scale in truth_scales.items() if scale != _SCALES[name]):
        message = (
            f"The truths of {mapped} lie on 1 to 10, not on the scale that the prompts ask for. Replies are "
            "read on the prompts' scale, and the two are mapped linearly, which changes no correlation."
        )
        notices.append(Notice(code="truths_on_1_to_10", message=message))

    bases = [options.images.resolve()] if options.images else [data, *files[0].parents[:3]]
    candidates = [folder for base in bases for folder in (base, base / "images")]
    root = likeliest_root(candidates, [item.image for item in items])
    benchmark = Benchmark(
        name="cogip",
        title=TITLE,
        metric="srcc",
        subsets={
            name: replace(about, truth_scale=truth_scales.get(name, about.truth_scale))
            for name, about in SUBSETS.items()
        },
        columns=("image", "subset", "score"),
        notices=tuple(notices),
    )
    return Source(
        benchmark=benchmark,
        items=items,
        image_root=root or next(base for base in (*bases, data) if base.is_dir()),
        examples=_examples(data, files, truth_scales, options) if options.shots else [],
    )


def _split_files(data: Path, split: str | None) -> list[Path]:
    if not data.is_dir():
        name = data.name.lower()
        is_training = name in _TRAINING_FILES or "train" in name
        is_test = not is_training and ("test" in name or name.endswith("_messages.json"))
        return [] if {"test": is_training, "train": is_test}.get(split or "") else [data]
    files = json_files(data)
    if split == "train":
        return [files[name] for name in _TRAINING_FILES if name in files][:1]
    if "metadata_test.jsonl" in files:
        return [files["metadata_test.jsonl"]]
    return [files[name] for subset in SUBSETS if (name := f"{subset.lower()}_messages.json") in files]


def _examples(data: Path, used: list[Path], truth_scales: dict[str, Scale], options: LoadOptions) -> list[Item]:
    """The training rows, with their truths on the scale that the test rows have."""
    files = _split_files(data if data.is_dir() else data.parent, "train")
    if files == used:
        return []
    rows = _items(files, list(truth_scales), options)
    scales = _truth_scales(rows)
    return [
        replace(row, truth=rescaled(row.truth, scales[row.subset], truth_scales[row.subset]))
        for row in rows
        if isinstance(row.truth, float)
    ]


def _items(files: list[Path], chosen: list[str], options: LoadOptions) -> list[Item]:
    own = own_prompt(options)
    prompts = {
        name: aspect_prompt(name.replace("_", " ").lower(), _SCALES[name], options, own)
        for name in chosen
        if own or options.level_kind
    }
    rows = [row for path in files for row in _rows(_table(path)) if row[0] in chosen]
    # Ids and file names repeat across subsets.
    names = [f"{subset}/{image.rpartition('/')[2]}" for subset, image, _, _ in rows]
    return [
        Item(
            key=key,
            image=image,
            prompt=prompts.get(subset, prompt),
            subset=subset,
            scale=_SCALES[subset],
            truth=truth,
            fields={"image": name, "subset": subset, "score": truth},
        )
        for key, name, (subset, image, prompt, truth) in zip(numbered_repeats(names), names, rows, strict=True)
    ]


def _rows(table: Table) -> Iterator[tuple[str, str, str, float | None]]:
    image_column, prompt_column, score_column = (
        table.require(name, "Is it one of CogIP-Bench's files?") for name in ("image", "prompt", "score")
    )
    truths = number_column(table, score_column, decimal=".", remedy="Download the file again.")
    by_fold = {folded(name): name for name in SUBSETS}
    prompts = map(cache(without_image_marker), table.texts(prompt_column))
    for index, (typed, prompt) in enumerate(zip(table.texts(image_column), prompts, strict=True)):
        image = normalised(typed).removeprefix("images/")
        subset = by_fold.get(folded(image.rpartition("/")[0].rpartition("/")[2]))
        if subset is None:
            raise SetupError(
                f"{table.place(index, image_column)}: the folder of {typed!r} names no subset. "
                f"It must be one of {', '.join(SUBSETS)}."
            )
        if not prompt:
            raise SetupError(f"{table.place(index, prompt_column)} is empty. Download the file again.")
        yield subset, image, prompt, truths[index]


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
    for name in dict.fromkeys(item.subset for item in items):
        truths = [item.truth for item in items if item.subset == name and isinstance(item.truth, float)]
        fits = [s for s in (_SCALES[name], _HUB_SCALE) if all(s[0] <= truth <= s[1] for truth in truths)]
        if not fits:
            raise SetupError(
                f"The truths of {name} run from {scale_text((min(truths), max(truths)))}, which is neither "
                f"{scale_text(_SCALES[name])} nor 1 to 10. Check --data."
            )
        scales[name] = fits[0]
    return scales
