"""Loading a benchmark by its name or its path, and which options each kind takes."""

from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from asyncbench.config.benchmarks import benchmark_files, find_definition
from asyncbench.config.options import TRUTH_OPTIONS, LoadOptions, TableOptions
from asyncbench.config.validation import flag
from asyncbench.core.errors import SetupError
from asyncbench.core.item_columns import Dataset
from asyncbench.core.items import Item, Notice
from asyncbench.core.run_data import Asking
from asyncbench.datasets import cogip, defined, distortions, own_table, starter, unipercept
from asyncbench.datasets.archives import image_folder, relocated
from asyncbench.datasets.hub import is_hub_layout
from asyncbench.datasets.published import with_published
from asyncbench.datasets.repository import is_hub_address, local_repository
from asyncbench.datasets.selection import select
from asyncbench.datasets.shards import find_shards, load_shards
from asyncbench.datasets.source import Source
from asyncbench.tables import Table
from asyncbench.tasks.prompt_builder import PromptBuilder
from asyncbench.tasks.wording import Wording

_TABLE_OPTIONS = frozenset(TableOptions.model_fields) - {"seed"}
_OWN_OPTIONS = _TABLE_OPTIONS | {"images", "skip_missing", "attribute", "reasons", "pair", "draw_pairs"}
_PARTICULAR_OPTIONS = _OWN_OPTIONS | {"data", "split"}
_FILE_OPTIONS = frozenset({"data", "images", "skip_missing"})
# The shipped benchmarks that take more than their files can say.
_READERS = {
    "starter": starter.load,
    "cogip": cogip.load,
    "unipercept-vqa": unipercept.load_questions,
    "distortions": distortions.load,
}
_READERS_OPTIONS = {starter.load: frozenset[str](), distortions.load: frozenset({"data", "attribute", "scale"})}
_TOKEN_NOTICE = Notice(
    code="token_protocol",
    message="Ratings are read from the probabilities of level tokens, "
    "so the scores don't compare with published ones that were read from text.",
)


def catalogue() -> list[dict[str, Any]]:
    return [
        each.model_dump(include={"title", "description", "citation", "licence"})
        | {"name": each.name, "subsets": list(each.parts()), "data": each.whereabouts}
        for each in filter(None, map(find_definition, benchmark_files()))
    ]


def load_dataset(
    benchmark: str | Table,
    options: LoadOptions,
    *,
    wording: Wording | None = None,
    shots: list[Item] | None = None,
    revision: str | None = None,
) -> Dataset:
    """`benchmark` is a name, a file, a table, an address or a folder. The keywords are what a run has stored."""
    if options.levels is not None and options.rating != "tokens":
        raise SetupError("--levels is for token ratings. Add --rating tokens, or leave it out.")
    dataset = select(load_source(benchmark, wording or Wording(options), revision), options, shots or [])
    builder = PromptBuilder(dataset.benchmark, asking_of(options, dataset.shots))
    for shot in dataset.shots:  # One that has no answer to show is refused now, not at the first request.
        if shot.subset in dataset.benchmark.subsets or shot.truths:
            builder.ideal_reply(shot, 0)
    if options.level_kind is None:
        return dataset
    if not any(builder.question(item, 0).levels for item in dataset.items):
        raise SetupError("--rating tokens is for ratings, and these items are all questions. Leave it out.")
    notices = (*dataset.benchmark.notices, _TOKEN_NOTICE)
    return replace(dataset, benchmark=replace(dataset.benchmark, notices=notices))


def asking_of(options: LoadOptions, shots: list[Item]) -> Asking:
    return Asking(levels=options.level_kind, reasons=options.reasons, system=options.system, shots=tuple(shots))


def load_source(benchmark: str | Table, wording: Wording, revision: str | None = None) -> Source:
    """Every row, whether or not its image is there. --images is unpacked if it is an archive."""
    if (given := wording.options.images) is None:
        return _source(benchmark, wording, revision)
    folder = image_folder(given.as_posix())
    source = _source(
        benchmark, replace(wording, options=wording.options.model_copy(update={"images": folder})), revision
    )
    if given.is_dir() or source.benchmark.name != "table":
        return source
    moved = relocated((ref.name for item in source.items for ref in item.images), local_repository(folder).names)

    def found(item: Item) -> Item:
        return replace(item, images=tuple(replace(ref, name=moved.get(ref.name, ref.name)) for ref in item.images))

    return replace(source, items=list(map(found, source.items))) if moved else source


def _source(benchmark: str | Table, wording: Wording, revision: str | None) -> Source:
    options = wording.options
    if isinstance(benchmark, Table):
        _refuse_other_options(options, _OWN_OPTIONS - {"sheet", "no_header"}, "a table in memory")
        return own_table.load_table(benchmark, wording, (options.images or Path()).resolve())
    if definition := find_definition(benchmark):
        reader = _READERS.get(definition.name, defined.load) if definition.is_shipped else defined.load
        takes = _FILE_OPTIONS | ({"split"} if definition.split else set())
        if not definition.is_shipped and all(part.lower_is_better is None for part in definition.parts().values()):
            takes |= {"lower_is_better"}
            definition = definition.model_copy(update={"lower_is_better": options.lower_is_better})
        _refuse_other_options(options, _READERS_OPTIONS.get(reader, takes), definition.name)
        return with_published(reader(definition, wording, revision), definition, options)
    path = Path(benchmark).expanduser()
    if benchmark and find_shards(path):
        _refuse_other_options(options, _OWN_OPTIONS - {"images", "pair", "sheet", "no_header"}, "an archive of images")
        return load_shards(path, wording)
    if is_hub_address(benchmark) or (benchmark and is_hub_layout(path)):
        _refuse_other_options(options, _OWN_OPTIONS | {"split"}, "a data set in the Hub's layout")
        return own_table.load_hub(benchmark, wording, revision)
    if benchmark and path.is_dir():
        takes = frozenset({"scale", "skip_missing", "attribute", "reasons", "draw_pairs", "cluster_column"})
        _refuse_other_options(options, takes, "a folder of images")
        return own_table.load_folder(path, wording)
    if not path.is_file():
        near = get_close_matches(benchmark.lower()[:100], benchmark_files(), n=1)
        raise SetupError(
            f"{benchmark!r} is neither a benchmark nor a file"
            + (f" (did you mean {near[0]!r}?)" if near else "")
            + f". Name a table, a folder of images, hf://datasets/OWNER/NAME, or one of {', '.join(benchmark_files())}."
        )
    if path.name.lower().endswith((".tar.gz", ".tgz")):
        raise SetupError(f"{path} is compressed, so it can't be read in place. Make a plain tar of it with gunzip.")
    _refuse_other_options(options, _OWN_OPTIONS, "your own table")
    return own_table.load_file(path, wording)


def _refuse_other_options(options: LoadOptions, takes: frozenset[str], what: str) -> None:
    takes |= TRUTH_OPTIONS if options.truths else set()
    values = options.model_dump(include=set(_PARTICULAR_OPTIONS - takes), exclude_defaults=True)
    if given := [flag(name) for name in sorted(values) if values[name]]:
        raise SetupError(f"{' and '.join(given)} can't be used with {what}. Leave that out.")
