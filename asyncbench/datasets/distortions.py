"""A benchmark made from the user's own photographs. The truth is how strongly each version was distorted."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from asyncbench.config.benchmarks import Definition
from asyncbench.core.errors import SetupError
from asyncbench.core.images import ImageRef
from asyncbench.core.item_columns import Items
from asyncbench.core.items import Item, Subset
from asyncbench.datasets.defined import benchmark_of
from asyncbench.datasets.own_table import load_folder
from asyncbench.datasets.source import Source
from asyncbench.tasks.wording import Wording

# What a strength means, and the strengths from barely visible to severe.
_STRENGTHS: dict[str, tuple[str, tuple[float, ...]]] = {
    "blur": ("SD {:g} px", (0.5, 1, 2, 5)),
    "noise": ("SD {:g} of 255", (3, 8, 20, 50)),
    "jpeg": ("quality {:g}", (50, 25, 12, 4)),
    "resolution": ("shrunk {:g} times", (1.5, 2.5, 4, 8)),
}
_VERSIONS = 5


def load(definition: Definition, wording: Wording, revision: str | None) -> Source:
    options = wording.options
    if not options.data or not Path(options.data).is_dir():
        raise SetupError("distortions is made from your own photographs. Give their folder with --data.")
    if options.shots or options.attribute[1:]:
        raise SetupError("distortions asks for one rating, with no examples. Give no --shots, and one --attribute.")
    if not (options.attribute or wording.own):
        wording = replace(wording, options=options.model_copy(update={"attribute": definition.attribute}))
    photographs = load_folder(Path(options.data), wording)
    subsets = {
        kind: Subset(lower_is_better=True, levels=("original", *map(meaning.format, strengths)))
        for kind, (meaning, strengths) in _STRENGTHS.items()
    }
    return Source(
        benchmark=replace(
            benchmark_of(definition, "order_accuracy"),
            subsets=subsets,
            columns=("image", "photograph", "distortion", "level"),
            notices=photographs.benchmark.notices,
        ),
        items=Items(version for item in photographs.items for version in _versions(item, options.seed)),
        image_root=photographs.image_root,
        cluster_size=_VERSIONS,
    )


def _versions(photograph: Item, seed: int) -> Iterator[Item]:
    file = photograph.image
    for number, (kind, (_, strengths)) in enumerate(_STRENGTHS.items(), 1):
        for level, strength in enumerate((0, *strengths)):
            if level:
                own_seed = seed if kind == "noise" else 0
                key = name = f"{file} ({kind} {strength:g}{f', seed {own_seed}' * bool(own_seed)})"
                image = ImageRef(name, table=file, distortion=(kind, strength, own_seed))
            else:  # Every subset has the original, keyed as a repeated row so that it is asked once.
                key, image = file + f"//{number}" * (number > 1), ImageRef(file, table=file, distortion=("", 0, 0))
            fields = {"image": image.name, "photograph": file, "distortion": kind, "level": level}
            yield replace(
                photograph, key=key, images=(image,), subset=kind, truth=float(level), cluster=file, fields=fields
            )
