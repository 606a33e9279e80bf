"""What a model is trained on, and the check that no test image is among it."""

import hashlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import orjson

from asyncbench.config.benchmarks import find_definition
from asyncbench.config.options import LoadOptions, TableOptions, TuneOptions
from asyncbench.config.settings import suits_our_prefill
from asyncbench.core.errors import ImageError, SetupError
from asyncbench.core.images import ImageRef
from asyncbench.core.items import Item, Notice
from asyncbench.core.messages import Request
from asyncbench.datasets.columns import open_table, row_images
from asyncbench.datasets.hub import is_hub_layout
from asyncbench.datasets.image_files import ImageFinder, likeliest_root
from asyncbench.datasets.loading import asking_of, load_dataset
from asyncbench.datasets.repository import is_hub_address
from asyncbench.datasets.shards import find_shards
from asyncbench.images.encoding import ImagePolicy, decode
from asyncbench.images.store import ImageStore
from asyncbench.tables import quoted
from asyncbench.tasks.prompt_builder import PromptBuilder
from asyncbench.tasks.wording import Wording, own_prompt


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


class _Picture(NamedTuple):
    root: Path
    ref: ImageRef

    def __str__(self) -> str:
        return (
            str(self.root / self.ref.name)
            if self.ref.is_file
            else f"{self.ref.name} in {self.root / (self.ref.table or '')}"
        )


def for_training(benchmark: str, options: TuneOptions) -> TuneOptions:
    """With the training split, where the data has one."""
    definition = find_definition(benchmark)
    if definition and benchmark != "starter" and definition.is_shipped and "train" not in definition.splits:
        raise SetupError(f"{benchmark} is all test data. Tune on cogip or koniq, or on a table of your own.")
    path = Path(benchmark)
    is_on_the_hub = is_hub_address(benchmark) or (is_hub_layout(path) and not find_shards(path))
    has_splits = "train" in definition.splits if definition else is_on_the_hub
    return options.model_copy(update={"split": "train"}) if options.split is None and has_splits else options


def load_training_set(benchmark: str, options: TuneOptions) -> TrainingSet:
    options = options.for_local_model()
    wording = Wording(options, prefilled=suits_our_prefill(options, own_prompt(options)))
    dataset = load_dataset(benchmark, options, wording=wording)
    builder = PromptBuilder(dataset.benchmark, asking_of(options, dataset.shots))
    notices = [notice for notice in dataset.benchmark.notices if notice.code != "token_protocol"]
    items = [item for item in dataset.items if builder.task(item).can_be_example(item)]
    if not items:
        raise SetupError(f"{benchmark} has no truths to learn from. Name their column with --truth-column.")
    if blank := len(dataset.items) - len(items):
        notices.append(Notice(code="no_truth", message=f"{blank:,} rows have no truth, and are left out."))

    load = partial(ImageStore(dataset.image_root).prepare, policy=ImagePolicy(max_side=options.max_image_side))
    examples = [
        Example(request=partial(builder.request, item, variant, load), answer=builder.ideal_reply(item, variant))
        for item in items
        for variant in range(builder.task(item).variants(item))
    ]
    seen = [*items, *dataset.shots]
    pixels = _pixel_hashes(_pictures(dataset.image_root, seen))
    tests = _test_images(options.test_data, options) if options.test_data else []
    tests += _cogip_test_images(options) if benchmark == "cogip" else []
    if not tests:
        message = "No test images were found to check the training images against. Name them with --test-data."
        notices.append(Notice(code="no_test_data", message=message))
    _refuse_overlap(pixels, _pixel_hashes(tests))
    content = [
        (
            "+".join(pixels[picture] for picture in _pictures(dataset.image_root, [item])),
            item.prompt,
            *(builder.ideal_reply(item, variant) for variant in range(builder.task(item).variants(item))),
            *filter(None, (item.prefill, options.system)),
        )
        for item in seen
    ]
    digest = hashlib.sha256(orjson.dumps(content)).hexdigest()[:12]
    return TrainingSet(examples=examples, digest=digest, notices=notices)


def refuse_test_images(root: Path, images: list[ImageRef], test_data: Path, options: TuneOptions) -> None:
    training = [_Picture(root, ref) for ref in images]
    _refuse_overlap(_pixel_hashes(training), _pixel_hashes(_test_images(test_data, options)))


def _pictures(root: Path, items: Iterable[Item]) -> list[_Picture]:
    return [_Picture(root, ref) for item in items for ref in item.images]


def _refuse_overlap(training: dict[_Picture, str], test: dict[_Picture, str]) -> None:
    twins = {pixels: picture for picture, pixels in test.items()}
    if shared := [f"\n  {picture} is {twins[pixels]}" for picture, pixels in training.items() if pixels in twins]:
        raise SetupError(
            f"The test data holds {len(shared):,} of the training images, so a score after tuning would "
            f"mean little. Take them out of the training data:{''.join(shared[:10])}"
        )


def _test_images(test_data: Path, options: TuneOptions) -> list[_Picture]:
    if test_data.is_dir() or find_shards(test_data):
        dataset = load_dataset(str(test_data), LoadOptions(attribute=["anything"]))
        return _pictures(dataset.image_root, dataset.items)
    named = list(options.pair or options.image_column or ["image"])
    table = open_table(test_data, TableOptions(image_column=named, no_header=options.no_header))
    columns = [table.require(name, "Name it as in the training table.") for name in named]
    home = (options.images or test_data.parent).resolve()
    refs = [ref for row in row_images(table, columns, home).refs for ref in row]
    paths = [ref.name for ref in refs if ref.is_file]
    root = likeliest_root(filter(None, [options.images, test_data.parent]), paths) or test_data.parent
    finder = ImageFinder(root)
    found = {path: finder.fits(path) for path in paths}
    missing = [path for path, fits in found.items() if not fits]
    if missing and not options.skip_missing:
        raise SetupError(
            f"{test_data}: there is no image {quoted(missing[0], 200)} in {root}, so it can't be kept out of the "
            "training. Correct its name, or leave such rows out with --skip-missing."
        )
    held = [_Picture(home, ref) for ref in refs if not ref.is_file]
    return held + [_Picture(root, ImageRef(fit)) for fits in found.values() for fit in fits]


def _cogip_test_images(options: TuneOptions) -> list[_Picture]:
    data = options.data
    if data and options.split != "test" and Path(data).is_file():
        data = str(Path(data).parent)
    try:
        test = load_dataset("cogip", LoadOptions(data=data, images=options.images, split="test", skip_missing=True))
    except SetupError:  # The user has the training split alone, and is told that nothing was checked.
        return []
    return _pictures(test.image_root, test.items)


def _pixel_hashes(pictures: list[_Picture]) -> dict[_Picture, str]:
    """Pixels, not bytes, so that a copy in another format or with other metadata is still the same image."""
    distinct, stores = (
        list(dict.fromkeys(pictures)),
        {root: ImageStore(root) for root in {each.root for each in pictures}},
    )

    def pixel_hash(picture: _Picture) -> str:
        try:
            decoded = decode(stores[picture.root].read(picture.ref))
        except ImageError as error:
            raise SetupError(f"{picture}: {error}. Replace the image, or take its row out.") from error
        return f"{decoded.size}{hashlib.sha256(decoded.tobytes()).hexdigest()}"

    with ThreadPoolExecutor(4) as pool:
        return dict(zip(distinct, pool.map(pixel_hash, distinct), strict=True))
