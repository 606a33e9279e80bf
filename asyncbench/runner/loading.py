"""A run's data: read from its source, in the wording that the run began with, or as it was stored."""

from contextlib import suppress
from pathlib import Path

from asyncbench.config.options import RunOptions
from asyncbench.config.spec import RunSpec
from asyncbench.core.errors import SetupError
from asyncbench.core.item_columns import Dataset
from asyncbench.datasets.loading import load_dataset
from asyncbench.runner.command import Command
from asyncbench.store.folder import RunFolder
from asyncbench.store.manifest import Manifest
from asyncbench.tasks.wording import Wording


def load_data(command: Command, earlier: Manifest | None) -> tuple[Dataset, dict[str, str]]:
    """The data, and the shipped prompts that word it. A stored run keeps its wording, pairs, shots and revision."""
    options = command.options
    if earlier and not command.reads_data:
        return _stored_data(command, earlier), earlier.wording
    wording = wording_of(options, command.spec, command.folder, earlier)
    pinned = earlier and (earlier.source, earlier.options.get("data")) == (command.source, options.data)
    dataset = load_dataset(
        command.frame or command.source,
        options,
        wording=wording,
        shots=earlier.shots if earlier else None,
        revision=earlier.benchmark.revision if earlier and pinned else None,
    )
    return dataset, wording.texts


def wording_of(options: RunOptions, spec: RunSpec, folder: RunFolder, earlier: Manifest | None) -> Wording:
    drawn = []
    if earlier and options.draw_pairs:
        with suppress(SetupError):
            drawn = [*earlier.shots, *folder.read_items(earlier)]
    return Wording(
        options,
        prefilled=spec.prefilled,
        optional=bool(spec.code or spec.scorer),
        texts=dict(earlier.wording) if earlier else {},
        drawn=drawn,
        drawn_seed=earlier.options.get("seed", 0) if earlier else 0,
    )


def _stored_data(command: Command, earlier: Manifest) -> Dataset:
    images, items = command.options.images, command.folder.read_items(earlier)
    has_moved = images is not None and str(images) != earlier.options.get("images")
    root = images if has_moved and images else Path(earlier.image_root)
    return Dataset(benchmark=earlier.benchmark, items=items, rows=items, image_root=root, shots=earlier.shots)
