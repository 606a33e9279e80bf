"""Whether a command carries on a stored run, and which.

It does if the two have the same settings and the same data. A setting that the user leaves to us is taken from the
stored run. The data is the same if it has the same path, or has the run's images and doesn't contradict its truths.
"""

import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path

from asyncbench.core.columns import hashes_of, is_among
from asyncbench.core.errors import SetupError
from asyncbench.core.item_columns import Dataset
from asyncbench.core.items import Item
from asyncbench.core.ordering import spread_order
from asyncbench.images.store import ImageStore
from asyncbench.runner.command import Command
from asyncbench.runner.image_changes import current_hash
from asyncbench.runner.loading import load_data
from asyncbench.store.folder import RUNS, RunFolder, runs_in
from asyncbench.store.manifest import Manifest

CHOSEN_BY_US = ("temperature", "max_tokens", "reasoning_effort", "prefilled", "defaults")
_IMAGES_SAMPLED = 20


def in_possible_folders(command: Command) -> Iterator[Command]:
    """The command in each stored run that it may mean, the likeliest first, and then in a free folder."""
    if command.options.out:
        yield command
        return
    stem = f"{source_slug(command.source)}-{slug(Path(command.spec.model).name)}"
    if command.options.fresh:
        name = f"{stem}-{command.spec.digest}"
        number = 1 + max((_number(path) for path in RUNS.glob(f"{name}*")), default=0)
        yield replace(command, folder=RunFolder(RUNS / (name + f"-{number}" * (number > 1))))
        return
    alike = [
        (replace(same, folder=folder), earlier)
        for folder, earlier in _readable(runs_in(RUNS))
        if (same := with_settings_of(earlier, command)).spec == earlier.spec
    ]
    named = [(same, earlier) for same, earlier in alike if same.folder.path.name.startswith(f"{stem}-")]
    named.sort(key=lambda pair: -_number(pair[0].folder.path))
    named.sort(key=lambda pair: (pair[1].source != command.source, pair[0].spec != command.spec))
    dataset = cache(lambda: load_data(command, None)[0])
    for same, earlier in named:
        if _has_same_path(same, earlier) or has_same_data(same, dataset(), earlier):
            yield same
    for same, earlier in alike:
        if command.source and command.provider.is_served and not _has_truths(earlier):
            _refuse_buying_again(same, dataset(), earlier)
    taken = {same.folder.path for same, _ in named}
    paths = (RUNS / (f"{stem}-{command.spec.digest}" + f"-{number}" * (number > 1)) for number in count(1))
    yield replace(command, folder=RunFolder(next(path for path in paths if path not in taken)))


def with_settings_of(earlier: Manifest, command: Command) -> Command:
    """With a stored run's settings in the place of our present defaults, if it then has the same settings."""
    ours = [name for name in CHOSEN_BY_US if getattr(command.options, name, None) is earlier.options.get(name) is None]
    adopted = command.spec.model_copy(update={name: getattr(earlier.spec, name) for name in ours})
    return replace(command, spec=adopted) if adopted == earlier.spec else command


def has_same_data(command: Command, dataset: Dataset, earlier: Manifest) -> bool:
    """The table may have been moved, copied or edited since."""
    if _has_same_path(command, earlier):
        return True
    answers, images = command.folder.read_ledger(earlier).answers, ImageStore(dataset.image_root)
    sample = answers.asked(dataset.rows)[:_IMAGES_SAMPLED]
    alike = sum(
        current_hash(item, images) in {reply.image_hash for reply in own} for item, own in answers.about(sample)
    )
    if answers and alike * 2 <= len(sample):
        return False
    if not (earlier.source and Path(earlier.source).exists()):
        return True

    def facts(item: Item) -> object:
        return (item.key, item.truth, str(item.truths)) if has_truths else item.key

    # Both files are there, so this one must hold the other's rows: else they would replace each other.
    has_truths = _has_truths(earlier)
    with suppress(SetupError):
        stored = command.folder.read_items(earlier)
        return bool(is_among(hashes_of(map(facts, stored)), hashes_of(map(facts, dataset.rows))).all())
    return False


def lookalike_notes(command: Command) -> Iterator[str]:
    if command.options.fresh:
        return
    for other, manifest in _readable(runs_in(command.folder.path.parent)):
        same_data = Path(manifest.source).name == Path(command.source).name
        if same_data and manifest.spec.model == command.spec.model and other != command.folder:
            elsewhere = f"its table is {manifest.source}" if manifest.source != command.source else ""
            usual = "the function answered otherwise there" if command.function else "only its folder differs"
            changes = "; ".join(command.spec.changes_from(manifest.spec)) or elsewhere or usual
            yield f"This is a new run, though much like {other.path}: {changes}."


def how_to_add_truths(command: Command) -> str:
    words = ["asyncbench", "score", str(command.folder.path), "--truths", command.source or "TABLE"]
    if command.options.truth_column:
        words += ["--truth-column", command.options.truth_column]
    return f"To score its replies against this table's truths, with nothing bought again: {shlex.join(words)}"


def slug(name: str) -> str:
    return re.sub(r"[^\w.]+", "-", name).strip("-.").lower()[:60] or "model"


def source_slug(source: str) -> str:
    return slug(Path(source).stem.partition("@")[0] if source.startswith("hf:") else Path(source).stem or "frame")


def _refuse_buying_again(command: Command, dataset: Dataset, earlier: Manifest) -> None:
    """Where images were labelled first, and this table holds people's ratings of some of them."""
    if not any(subset.truth_column for subset in dataset.benchmark.subsets.values()):
        return
    sample, images = spread_order(dataset.items, 0)[:_IMAGES_SAMPLED], ImageStore(dataset.image_root)
    hashes = {current_hash(item, images) for item in sample}
    if not hashes.difference(command.folder.read_ledger(earlier).answers.column("image_hash")):
        raise SetupError(
            f"{command.folder.path} has asked this of these images already. To ask again, give --fresh. "
            + how_to_add_truths(command)
        )


def _number(folder: Path) -> int:
    """Folders that would have one name are numbered from the second on."""
    found = re.search(r"-[0-9a-f]{6}-(\d{1,5})$", folder.name)
    return int(found[1]) if found else 1


def _has_same_path(command: Command, earlier: Manifest) -> bool:
    if command.source == "distortions" and earlier.options.get("data") != command.options.data:
        return False  # Other photographs make another benchmark.
    return bool(command.source) and earlier.source == command.source


def _has_truths(manifest: Manifest) -> bool:
    """Format 1 did not name the truths' column."""
    benchmark = manifest.benchmark
    named = any(subset.truth_column for subset in benchmark.subsets.values())
    return named or benchmark.name != "table" or bool(manifest.format_1_contexts)


def _readable(folders: Iterable[RunFolder]) -> Iterator[tuple[RunFolder, Manifest]]:
    for folder in folders:
        with suppress(SetupError):
            yield folder, folder.read_manifest()
