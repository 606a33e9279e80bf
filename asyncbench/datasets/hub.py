"""A split of a data set on the Hugging Face Hub, or of a folder that is laid out like one, as a table."""

import posixpath
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from asyncbench.core.errors import SetupError
from asyncbench.datasets.image_files import normalised, packed_hint
from asyncbench.datasets.repository import Repository, is_hub_address, local_repository, open_repository
from asyncbench.datasets.splits import (
    METADATA_FILES,
    SHARD,
    Splits,
    chosen_split,
    configurations_of_card,
    configurations_of_names,
    is_metadata,
    refuse_missing_shards,
)
from asyncbench.tables import Table, names_a_picture, read_table, read_text, table_of_records

_CARD = "README.md"
_FILE_NAME_COLUMN = re.compile(r"(?:(.+)_)?file_name(s?)")


def open_data_set(location: str, revision: str | None = None) -> Repository:
    """`location` is an address or a folder. After it may come a configuration's name, a folder or a file."""
    path = Path(location).expanduser()
    if not is_hub_address(location) and path.name in _configurations_in(path.parent):
        return local_repository(path.parent, path.name)
    return open_repository(location, revision=revision, remedy="Give a data set's folder, or hf://datasets/OWNER/NAME.")


def read_split(
    data: Repository, split: str | None = None, *, expected: Collection[str] = ("image",), header: bool = True
) -> Table:
    """Its shards, downloaded and joined. The paths of the pictures that its cells name start at the root."""
    names = _names_of_split(data, split)
    pictures = frozenset(filter(names_a_picture, names))
    files = [name for name in names if name not in pictures]
    data.fetch(files)
    tables = (read_table(data.root / name, expected=[*expected, "file_name"], header=header) for name in files)
    shards = [_with_paths_from_root(table, data, pictures) for table in tables]
    return _joined(shards, data.root) if shards else _table_of_folders(data.root, names)


def is_hub_layout(folder: Path) -> bool:
    """False for a plain folder of pictures, even with some table lying in it."""
    if not folder.is_dir():
        return not folder.exists() and folder.name in _configurations_in(folder.parent)
    near = [path for pattern in ("*", "*/*", "*/*/*") for path in _visible(folder, f"{pattern}.parquet")]
    if any(SHARD.fullmatch(path.name) for path in near) or _configurations_in(folder):
        return True
    metadata = (p for above in ("", "*/", "*/*/") for name in METADATA_FILES for p in _visible(folder, above + name))
    if any(map(_names_files, metadata)):
        return True
    return bool(near) and not any(map(names_a_picture, local_repository(folder).names))


def _visible(folder: Path, pattern: str) -> list[Path]:
    return [path for path in folder.glob(pattern) if not any(p[0] == "." for p in path.relative_to(folder).parts)]


def _names_files(metadata: Path) -> bool:
    """Parquet has its columns' names at the end."""
    with metadata.open("rb") as file:
        start = file.read(2**16)
        file.seek(max(0, metadata.stat().st_size - 2**16))
        return b"file_name" in start + file.read()


def _configurations_in(folder: Path) -> dict[str, Splits]:
    card = folder / _CARD
    has_configs = card.is_file() and b"\nconfigs:" in card.read_bytes()
    return configurations_of_card(read_text(card), local_repository(folder).names) if has_configs else {}


def _names_of_split(data: Repository, split: str | None) -> list[str]:
    if data.is_one_file:
        if split:
            raise SetupError(f"{data.title} is one file, which has no splits. Leave out --split.")
        return [data.inner]
    splits = _splits(data)
    names = splits[chosen_split(splits, split, data.title)]
    refuse_missing_shards(data, names)
    return names + _metadata_above(names, data.names)


def _splits(data: Repository) -> Splits:
    inner, title, found = data.inner, data.title, {}
    if _CARD in data.names:
        data.fetch([_CARD])
        found = configurations_of_card(read_text(data.root / _CARD), data.names)
    if inner in found:
        return found[inner]
    declared = list(found)
    if inner or not found:
        found = configurations_of_names(data.inside())
    if not found:
        others = f"Its configurations are: {', '.join(declared[:40])}." if declared else ""
        remedy = packed_hint(data.inside()) or "Check the name. "
        raise SetupError(f"{title} holds no Parquet, CSV or JSON table, and no pictures. {remedy}{others}".rstrip())
    if len(found) > 1 and (inner or "default") not in found:
        names = [name.removeprefix(f"{inner}/") for name in sorted(found)]
        raise SetupError(
            f"{title} has several configurations: {', '.join(names[:40])}. "
            f"Add one to the end of its address or path, as in: .../{title.rpartition('/')[2]}/{names[0]}"
        )
    return found.get(inner or "default") or next(iter(found.values()))


def _metadata_above(names: list[str], all_names: frozenset[str]) -> list[str]:
    """The metadata file of each picture is the nearest one above it."""
    found = set()
    for folder in {posixpath.dirname(name) for name in names if names_a_picture(name)}:
        while not (near := all_names.intersection(posixpath.join(folder, file) for file in METADATA_FILES)) and folder:
            folder = posixpath.dirname(folder)
        found.update(sorted(near)[:1])
    return sorted(found.difference(names))


def _with_paths_from_root(table: Table, data: Repository, pictures: frozenset[str]) -> Table:
    """A metadata file's `file_name` becomes `image`. It may list the pictures of other splits too."""
    name = table.path.relative_to(data.root).as_posix()
    folder, known = posixpath.dirname(name), data.names

    def from_root(cell: Any) -> Any:
        if isinstance(cell, list):
            return [from_root(part) for part in cell]
        if not isinstance(cell, str) or not names_a_picture(cell):
            return cell
        paths = normalised(posixpath.join(folder, cell)), normalised(cell)
        return next((path for path in paths if path in known), cell)

    def renamed(column: str) -> str:
        match = _FILE_NAME_COLUMN.fullmatch(column) if is_metadata(name) else None
        new_name = (match[1] or f"image{match[2]}") if match else column
        return column if new_name in table.columns else new_name

    columns = tuple(map(renamed, table.columns))
    rows = [dict(zip(columns, map(from_root, row.values()), strict=True)) for row in table.rows]
    elsewhere = known - pictures if pictures else frozenset()
    kept = [i for i, row in enumerate(rows) if not (isinstance(row.get("image"), str) and row["image"] in elsewhere)]
    return replace(
        table, columns=columns, rows=[rows[i] for i in kept], row_numbers=[table.row_numbers[i] for i in kept]
    )


def _joined(tables: list[Table], root: Path) -> Table:
    first = tables[0]
    if other := next((table for table in tables if set(table.columns) != set(first.columns)), None):
        raise SetupError(f"{first.path} and {other.path.name} have different columns. Name the one file to use.")
    if not any(table.rows for table in tables):
        raise SetupError(f"{first.path} has no rows of this split. Give another --split.")
    if len(tables) == 1:
        return first
    records = (record for table in tables for record in zip(table.row_numbers, table.rows, strict=True))
    joined = table_of_records(root, records)
    return replace(joined, semicolons=first.semicolons, row_files=[table.path for table in tables for _ in table.rows])


def _table_of_folders(root: Path, names: list[str]) -> Table:
    """Pictures with no metadata are labelled by their folders, where those differ."""
    labels = [posixpath.basename(posixpath.dirname(name)) for name in names]
    labelled = len(set(labels)) > 1
    records = (
        {"image": name, "label": label} if labelled else {"image": name}
        for name, label in zip(names, labels, strict=True)
    )
    return table_of_records(root, enumerate(records, 1))
