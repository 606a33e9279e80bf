"""What a model is trained on, and the check that no test image is among it."""

import hashlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import orjson

from asyncbench.config.options import LoadOptions, TableOptions, TuneOptions
from asyncbench.core.errors import ImageError, SetupError
from asyncbench.core.images import ImageRef
from asyncbench.core.items import Item, Notice
from asyncbench.core.levels import level_values
from asyncbench.core.messages import Message, Request
from asyncbench.datasets import ideal_answer, load_dataset
from asyncbench.datasets.columns import open_table
from asyncbench.datasets.image_files import ImageFinder, likeliest_root, names_and_paths
from asyncbench.images.encoding import ImagePolicy, decode, prepare
from asyncbench.images.store import ImageStore


@dataclass(frozen=True, slots=True, kw_only=True)
class Example:
    request: Callable[[], Request]
    """Makes the request as a run would send it. It is called at each use, so that images need not stay in memory."""
    answer: str
    """What the model should write, after any prefill."""


@dataclass(frozen=True, slots=True, kw_only=True)
class TrainingSet:
    examples: list[Example]
    digest: str
    """Of the pixels, prompts and answers, so that it holds when the files move."""
    notices: list[Notice]


def load_training_set(benchmark: str, options: TuneOptions) -> TrainingSet:
    if benchmark.startswith("unipercept-") and not Path(benchmark).exists():
        raise SetupError(f"{benchmark} is all test data. Tune on cogip, or on a table of your own.")
    if benchmark == "cogip" and options.split is None:
        options = options.model_copy(update={"split": "train"})
    dataset = load_dataset(benchmark, options)
    notices = [notice for notice in dataset.benchmark.notices if notice.code != "token_protocol"]
    items = [item for item in dataset.items if item.truth is not None]
    if not items:
        raise SetupError(f"{benchmark} has no truths to learn from. Name their column with --truth-column.")
    if blank := len(dataset.items) - len(items):
        notices.append(Notice(code="no_truth", message=f"{blank:,} rows have no truth, and are left out."))

    policy = ImagePolicy(max_side=options.max_image_side)

    def answer(item: Item) -> str:
        return ideal_answer(item, dataset.benchmark, options.level_kind)

    def question(item: Item) -> Message:
        return Message("user", (prepare((dataset.image_root / item.image).read_bytes(), policy), item.prompt))

    def request(item: Item) -> Request:
        shots = [shot for shot in dataset.shots if shot.subset == item.subset]
        turns = [turn for shot in shots for turn in (question(shot), Message("assistant", (answer(shot),)))]
        levels = level_values(options.level_kind, item.scale) if options.level_kind and item.scale else ()
        return Request(messages=(*turns, question(item)), levels=tuple(levels))

    examples = [Example(request=partial(request, item), answer=answer(item)) for item in items]
    seen = [*items, *dataset.shots]
    pixels = _pixel_hashes(dataset.image_root / item.image for item in seen)
    tests = _test_images(options.test_data, options) if options.test_data else []
    tests += _cogip_test_images(options) if benchmark == "cogip" else []
    if not tests:
        message = "No test images were found to check the training images against. Name them with --test-data."
        notices.append(Notice(code="no_test_data", message=message))
    _refuse_overlap(pixels, _pixel_hashes(tests))
    content = orjson.dumps([(pixels[dataset.image_root / item.image], item.prompt, answer(item)) for item in seen])
    return TrainingSet(examples=examples, digest=hashlib.sha256(content).hexdigest()[:12], notices=notices)


def _refuse_overlap(training: dict[Path, str], test: dict[Path, str]) -> None:
    twins = {pixels: path for path, pixels in test.items()}
    if shared := [f"\n  {path} is {twins[pixels]}" for path, pixels in training.items() if pixels in twins]:
        raise SetupError(
            f"The test data holds {len(shared):,} of the training images, so a score after tuning would "
            f"mean little. Take them out of the training data:{''.join(shared[:10])}"
        )


def _test_images(test_data: Path, options: TuneOptions) -> list[Path]:
    if test_data.is_dir():
        dataset = load_dataset(str(test_data), LoadOptions(prompt="Never asked.", scale=(0, 1)))
        return [dataset.image_root / item.image for item in dataset.items]
    table = open_table(test_data, TableOptions(image_column=options.image_column))
    cells = table.texts(table.require(options.image_column or "image", "Name it as in the training table."))
    _, paths, _ = names_and_paths(cells, (options.images or test_data.parent).resolve())
    root = likeliest_root(filter(None, [options.images, test_data.parent]), paths) or test_data.parent
    finder = ImageFinder(root)
    found = {path: finder.fits(path) for path in paths}
    missing = [path for path, fits in found.items() if not fits]
    if missing and not options.skip_missing:
        raise SetupError(
            f"{test_data}: there is no image {missing[0]!r} in {root}, so it can't be kept out of the "
            "training. Correct its name, or leave such rows out with --skip-missing."
        )
    return [root / fit for fits in found.values() for fit in fits]


def _cogip_test_images(options: TuneOptions) -> list[Path]:
    data = options.data
    if data and options.split != "test" and Path(data).is_file():
        data = str(Path(data).parent)
    try:
        test = load_dataset("cogip", LoadOptions(data=data, images=options.images, split="test", skip_missing=True))
    except SetupError:  # The user has the training split alone, and is told that nothing was checked.
        return []
    return [test.image_root / item.image for item in test.items]


def _pixel_hashes(paths: Iterable[Path]) -> dict[Path, str]:
    """Pixels, not bytes, so that a copy in another format or with other metadata is still the same image."""
    distinct = list(dict.fromkeys(paths))
    with ThreadPoolExecutor(4) as pool:
        return dict(zip(distinct, pool.map(_pixel_hash, distinct), strict=True))


def _pixel_hash(path: Path) -> str:
    try:
        picture = decode(ImageStore("").read(ImageRef(str(path))))
    except ImageError as error:
        raise SetupError(f"{path}: {error}. Replace the image, or take its row out.") from error
    return f"{picture.size}{hashlib.sha256(picture.tobytes()).hexdigest()}"
