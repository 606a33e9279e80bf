"""A benchmark that a TOML file defines. Each of its tables is read as a user's own table would be."""

import posixpath
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from asyncbench.config.benchmarks import Definition, DerivedColumn, Part
from asyncbench.config.options import LoadOptions, TableOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.images import ImageRef
from asyncbench.core.items import Benchmark, Item, Notice
from asyncbench.datasets import hub
from asyncbench.datasets.archives import folder_in_archive, image_folder, relocated
from asyncbench.datasets.columns import expected_columns
from asyncbench.datasets.image_files import likeliest_root, normalised, packed_hint
from asyncbench.datasets.own_table import load_table
from asyncbench.datasets.repository import Repository, is_hub_address, local_repository, open_repository
from asyncbench.datasets.source import Source, chosen_subsets
from asyncbench.tables import Table, cell_text, folded, quoted, read_table
from asyncbench.tasks.scales import ATTRIBUTE_SCALE
from asyncbench.tasks.wording import Wording

_AS_OPTIONS = (TableOptions.model_fields.keys() - {"seed"}) | {"pair", "attribute"}
# The file has settled these, and the user can do nothing about them.
_SETTLED = ("truth_scale_unknown", "scale_from_prompt")


class _Missing(SetupError):
    """The user lacks a subset's table or its images."""


def open_data(definition: Definition, options: LoadOptions, revision: str | None) -> Repository:
    location = options.data or (definition.data and _located(definition, definition.data))
    if not location:
        raise SetupError(f"{definition.title} needs its files: give their folder with --data. {definition.origin}")
    return open_repository(location, revision=revision, flag="--data", remedy=definition.whereabouts)


def benchmark_of(definition: Definition, metric: str) -> Benchmark:
    """All that the file says of it, before any data is read."""
    return Benchmark(
        name=definition.name,
        title=definition.title,
        is_users_file=not definition.is_shipped,
        metric=definition.metric or metric,
        subsets={name: part.subset for name, part in definition.parts().items()},
        citation=definition.citation,
        protocol=definition.protocol,
        breakdowns=tuple(definition.breakdowns),
        paper_rule=definition.paper_rule,
        paper_metrics=definition.paper_metrics,
    )


def load(definition: Definition, wording: Wording, revision: str | None) -> Source:
    options, parts = wording.options, definition.parts(wording.options.split)
    data = open_data(definition, options, revision)
    subsets = {name: part.subset for name, part in parts.items()} if definition.subsets else {}
    chosen = chosen_subsets(subsets, options.subset) if subsets else ["all"]
    root = options.images or data.root
    tables = {(parts[name].file, parts[name].config, parts[name].split) for name in chosen}
    alone = len(tables) == 1 or len(data.find(*filter(None, (parts[name].file for name in chosen)))) == 1
    items: list[Item] = []
    missing, notices, metric = {}, list[Notice](), ""
    for name in chosen:
        part = parts[name]
        try:
            table = _prepared(
                _table(part, data, any_name=len(parts) == 1 or (alone and not part.file)), part, definition
            )
            folder, moved = _images(table, name, part, definition, options.images, data, alone=alone)
        except _Missing as error:
            missing[name] = str(error)
            continue
        # A run keeps the items of earlier commands, so the root must not depend on which subsets are chosen.
        root = root if definition.subsets else folder
        source = _posed(table, name, part, definition, wording, root)
        place = partial(_from_root, root, folder, moved)
        items += (_finished(item, part, name if definition.subsets else None, place) for item in source.items)
        subsets |= source.benchmark.subsets
        metric = metric or source.benchmark.metric
        notices += (notice for notice in source.benchmark.notices if notice.code not in _SETTLED)
    notices += _missing_sets(missing, bool(items), options, data, definition)
    blank = dict.fromkeys(column for item in items for column in item.fields)
    items = [replace(item, fields=blank | item.fields) for item in items]
    benchmark = replace(
        benchmark_of(definition, metric),
        subsets=subsets,
        columns=tuple(blank),
        notices=tuple(dict.fromkeys(notices)),
        revision=data.commit,
    )
    return Source(benchmark=benchmark, items=items, image_root=root, repository=data)


def _from_root(root: Path, folder: Path, moved: dict[str, str], path: str) -> str:
    """Absolute, for an image outside the root."""
    return posixpath.join(folder.as_posix(), moved.get(path, path)).removeprefix(f"{root.as_posix()}/")


def _located(definition: Definition, location: str) -> str:
    return location if is_hub_address(location) else str(definition.path.parent / Path(location).expanduser())


def _table(part: Part, data: Repository, *, any_name: bool) -> Table:
    """With `any_name`, a single file that is given as the data is this table, whatever it is called."""
    expected, header = [*expected_columns(part), *(part.pair or ())], not part.no_header
    if not (part.file or data.is_one_file):
        inner = "/".join(filter(None, (data.inner, part.config)))
        return hub.read_split(replace(data, inner=inner), part.split, expected=expected, header=header)
    name = posixpath.basename(data.inner) if data.is_one_file and any_name else part.file or ""
    if (path := data.find(name).get(name)) is None:
        raise _Missing(f"there is no {part.file or part.config}{_hint(part, 'Its images')}")
    return read_table(path, expected=expected, sheet=part.sheet, header=header)


def _prepared(table: Table, part: Part, definition: Definition) -> Table:
    """With the file's rows and derived columns. A table that lacks a column that the file names is refused."""
    remedy = f"So it is not the data that {definition.path} describes. Check --data."
    sources = {name: table.require(column.source or name, remedy) for name, column in part.columns.items()}
    keep = {table.require(name, remedy): cell for name, cell in part.keep.items()}
    kept = [
        (number, row | {name: _derived(row[source], part.columns[name]) for name, source in sources.items()})
        for place, (number, row) in enumerate(zip(table.row_numbers, table.rows, strict=True))
        if place >= part.skip_rows and all(cell_text(row[name]) == cell for name, cell in keep.items())
    ]
    if not kept:
        raise SetupError(f"{table.path} has none of the benchmark's rows. {remedy}")
    if len(kept) < len(table.rows) or sources:
        numbers, rows = map(list, zip(*kept, strict=True))
        table = replace(table, columns=tuple(kept[0][1]), rows=rows, row_numbers=numbers, row_files=())
    named = (*(part.image_column or ()), *(part.pair or ()), part.truth_column, part.cluster_column)
    for name in filter(None, (*named, *definition.breakdowns)):
        table.require(name, remedy)
    return table


def _derived(cell: object, column: DerivedColumn) -> str:
    text = cell_text(cell)
    if column.pattern and (match := column.pattern.search(text)):
        text = match[0]
    return column.names.get(text, text)


def _posed(table: Table, name: str, part: Part, definition: Definition, wording: Wording, root: Path) -> Source:
    """The user's prompt takes the place of the file's."""
    prompt = part.prompt and part.prompt.strip()
    if prompt and definition.is_shipped:  # Stored like our other prompts, so that a change reaches only new runs.
        prompt = wording.texts.setdefault(f"{definition.name}/{name}", prompt)
    is_plain_rating = len(part.attribute) == 1 and not (prompt or part.pair)
    values = {key: getattr(part, key) for key in _AS_OPTIONS}
    values |= {"prompt": None if is_plain_rating else wording.own or prompt, "prompt_file": None}
    options = wording.options.model_copy(update=values)
    source = load_table(table, replace(wording, options=options), root, task_name=part.task)
    items = source.items
    if is_plain_rating and wording.own:
        text, prefill = wording.benchmark_rating(next(iter(options.attributes)), part.scale or ATTRIBUTE_SCALE)
        items = [replace(item, prompt=text, prefill=prefill) for item in items]
    subsets = {
        name if definition.subsets else own: replace(
            part.subset, truth_scale=part.truth_scale if part.nominal_scale else about.truth_scale
        )
        for own, about in source.benchmark.subsets.items()
    }
    return replace(source, benchmark=replace(source.benchmark, subsets=subsets), items=items)


def _images(
    table: Table, name: str, part: Part, definition: Definition, given: Path | None, data: Repository, *, alone: bool
) -> tuple[Path, dict[str, str]]:
    """The folder of a table's image files, and the paths of those that are not where the table says."""
    columns = filter(None, map(table.find, (*(part.pair or ()), *(part.image_column or ["image"]))))
    cells = (row[column] for column in columns for row in table.rows)
    cells = (each for cell in cells for each in (cell if isinstance(cell, list) else [cell]))
    paths = [normalised(cell_text(cell)) for cell in cells if cell and not isinstance(cell, ImageRef)]
    if not paths:
        return data.root, {}
    # Two subsets may each have a 1.jpg, and then only the folder that it is in shows whose it is.
    is_distinct = "/" in paths[0] or not definition.subsets
    homes = [table.path.parent, *([*table.path.parents[1:4], data.root] if is_distinct else [])]
    if given:
        homes = [given / inner / name for inner in ("", part.domain or "", f"benchmark/VR/{part.domain}")]
        if is_distinct or alone:
            homes += [given / folder_in_archive(part.images or ""), given]
    elif part.images and not is_hub_address(part.images):
        homes = []
    if folder := likeliest_root((home / sub for home in homes for sub in ("image", "images", "")), paths, data):
        return folder, {}
    around = local_repository(given) if given else data
    if is_distinct and homes and (moved := relocated(paths, around.names)):
        return around.root, moved
    for depth in () if given or not homes else (1, 2, 3):  # The paths may start in folders above those that we have.
        tails = {path: path.split("/", depth)[-1] for path in paths}
        if folder := likeliest_root([table.path.parent, table.path.parent.parent], list(tails.values()), data):
            return folder, tails
    if not part.images or (given and not definition.subsets):
        home = homes[0] / "image" if not is_distinct else around.root
        packed = f". {packed_hint(around.names)}".rstrip(". ")
        raise _Missing(f"{home} has none of its images, such as {quoted(paths[0], 200)}{packed}{_hint(part, 'They')}")
    try:
        folder = image_folder(_located(definition, part.images))
    except SetupError as error:
        raise _Missing(str(error).rstrip(".") + _hint(part, "Its images")) from None
    return folder, relocated(paths, local_repository(folder).names)


def _hint(part: Part, subject: str) -> str:
    return f". {subject} come from {part.images_from}" if part.images_from else ""


def _finished(item: Item, part: Part, subset: str | None, place: Callable[[str], str]) -> Item:
    """Keys and clusters start with their subset's name. Ratings have the same fields in every benchmark."""
    prefix = f"{subset}/" if subset else ""
    cluster, fields = item.cluster and prefix + item.cluster, item.fields
    if item.task == "rating":
        usual = {"image": prefix + item.image, "subset": subset or item.subset, "score": item.truth, "cluster": cluster}
        fields = usual | {k: v for k, v in fields.items() if k not in (*usual, part.truth_column)}
    elif subset:
        fields = {"subset": subset} | fields
    images = tuple(ImageRef(place(ref.name)) if ref.is_file else ref for ref in item.images)
    return replace(
        item, key=prefix + item.key, images=images, subset=subset or item.subset, cluster=cluster, fields=fields
    )


def _missing_sets(
    missing: dict[str, str], has_others: bool, options: LoadOptions, data: Repository, definition: Definition
) -> list[Notice]:
    """A user who has some of the sets runs those, unless a missing one was asked for by name."""
    if not missing:
        return []
    if not definition.subsets:
        raise SetupError(f"{definition.title} can't be read: {missing['all']}. {definition.whereabouts}")
    listed = f"missing from {options.images or data.title}:" + "".join(f"\n  {s}: {why}." for s, why in missing.items())
    if not has_others or set(map(folded, missing)) & set(map(folded, options.subset)):
        raise SetupError(f"These sets are {listed}\n{definition.whereabouts}")
    return [Notice(code="missing_sets", message=f"These sets are left out, as they are {listed}")]
