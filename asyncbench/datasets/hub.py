"""A split of a data set on the Hugging Face Hub, or of a folder that is laid out like one, as a table."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from asyncbench.core.errors import SetupError
from asyncbench.datasets.image_files import normalised
from asyncbench.datasets.repository import Repository, hub_repository, is_hub_address, local_repository
from asyncbench.datasets.splits import (
    METADATA_FILES,
    SHARD,
    Splits,
    chosen_split,
    configurations_of_card,
    configurations_of_names,
    is_metadata,
    matching,
)
from asyncbench.tables import Table, names_a_picture, read_table, read_text, table_of_records

__all__ = ["HubData", "is_hub_address", "is_hub_layout", "locate", "read_split"]

_CARD = "README.md"
_FILE_NAME_COLUMN = re.compile(r"(?:(.+)_)?file_name(s?)")


@dataclass(frozen=True, slots=True, kw_only=True)
class HubData:
    repository: Repository
    title: str
    split: str | None
    """None where files were asked for by name."""
    names: tuple[str, ...]
    """Of the split's files, from the root. Its tables are downloaded, and its pictures not yet."""

    @property
    def root(self) -> Path:
        return self.repository.root

    @property
    def revision(self) -> str | None:
        """The commit, where it is on the Hub."""
        return self.repository.commit

    @property
    def files(self) -> list[Path]:
        """Its tables."""
        return [self.root / name for name in self.names if not names_a_picture(name)]

    def fetch(self, paths: Iterable[str]) -> None:
        """Download more files, named from the root. Any that the data set lacks are passed over."""
        self.repository.fetch(paths)


def locate(
    location: str,
    *,
    split: str | None = None,
    revision: str | None = None,
    patterns: Sequence[str] = (),
    flag: str | None = None,
) -> HubData:
    """`location` is an address or a folder. After it may come a configuration's name, a folder or a file.

    `patterns`, such as "**/*.parquet", choose the files in place of the card. With no `split` they give all that they
    match; and where they match nothing, there are no files. `flag` is the one that gave the location.
    """
    repository, inner = (
        hub_repository(location, revision=revision, flag=flag) if is_hub_address(location) else _local(location)
    )
    title = "/".join(filter(None, (repository.hub_name or str(repository.root), inner)))
    inside = [name for name in repository.names if not inner or name == inner or name.startswith(f"{inner}/")]
    if patterns:
        inside = matching(inside, patterns)
    if inner in inside and split and not patterns:
        raise SetupError(f"{title} is one file, which has no splits. Leave out --split.")
    if inner in inside or (patterns and not (split and inside)):
        split, names = None, inside
    else:
        splits = _splits(repository, inner, inside, title, by_card=not patterns)
        names = splits[split := chosen_split(splits, split, title)]
        names += _metadata_above(names, repository.names)
        _refuse_missing_shards(repository, names)
    repository.fetch(name for name in names if not names_a_picture(name))
    short_title = (repository.hub_name or repository.root.name).rpartition("/")[2]
    return HubData(repository=repository, title=f"{short_title}/{inner}".strip("/"), split=split, names=tuple(names))


def read_split(data: HubData, *, expected: Collection[str] = ("image",), header: bool = True) -> Table:
    """Its shards, joined. The pictures that its cells name are downloaded, and their paths start at the root."""
    pictures = frozenset(filter(names_a_picture, data.names))
    tables = [
        _with_paths_from_root(read_table(path, expected=[*expected, "file_name"], header=header), data, pictures)
        for path in data.files
    ]
    table = _joined(tables, data) if tables else _table_of_folders(data)
    cells = (cell for row in table.rows for cell in row.values())
    parts = (part for cell in cells for part in (cell if isinstance(cell, list) else [cell]))
    data.fetch(part for part in parts if isinstance(part, str) and names_a_picture(part))
    return table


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


def _local(location: str) -> tuple[Repository, str]:
    path = Path(location).expanduser()
    if path.is_file():
        return Repository(root=path.parent.resolve(), names=frozenset([path.name])), path.name
    if path.name in _configurations_in(path.parent):
        return local_repository(path.parent), path.name
    if not path.is_dir():
        raise SetupError(f"{location} is not there. Give a data set's folder, or hf://datasets/OWNER/NAME.")
    return local_repository(path), ""


def _splits(repository: Repository, inner: str, inside: list[str], title: str, *, by_card: bool) -> Splits:
    found = {}
    if by_card and _CARD in repository.names:
        repository.fetch([_CARD])
        found = configurations_of_card(read_text(repository.root / _CARD), repository.names)
    if inner in found:
        return found[inner]
    declared = list(found)
    if inner or not found:
        found = configurations_of_names(inside)
    if not found:
        others = f" Its configurations are: {', '.join(declared[:40])}." if declared else ""
        raise SetupError(f"{title} holds no Parquet, CSV or JSON table, and no pictures. Check the name.{others}")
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


def _refuse_missing_shards(repository: Repository, names: list[str]) -> None:
    def sets(files: Iterable[str]) -> list[tuple[str, int]]:
        return [(shard["stem"], int(shard["count"])) for file in files if (shard := SHARD.fullmatch(file))]

    present = Counter(sets(repository.names))
    for stem, count in sets(names):
        if present[stem, count] < count:
            raise SetupError(
                f"{repository.root / stem} has {present[stem, count]} of its {count} shards. "
                "Download the others, or name one shard's file to use that alone."
            )


def _with_paths_from_root(table: Table, data: HubData, pictures: frozenset[str]) -> Table:
    """A metadata file's `file_name` becomes `image`. It may list the pictures of other splits too."""
    name = table.path.relative_to(data.root).as_posix()
    folder, known = posixpath.dirname(name), data.repository.names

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


def _joined(tables: list[Table], data: HubData) -> Table:
    first = tables[0]
    if other := next((table for table in tables if set(table.columns) != set(first.columns)), None):
        raise SetupError(f"{first.path} and {other.path.name} have different columns. Name the one file to use.")
    if not any(table.rows for table in tables):
        raise SetupError(f"{first.path} has no rows of the {data.split} split. Give another --split.")
    if len(tables) == 1:
        return first
    records = (record for table in tables for record in zip(table.row_numbers, table.rows, strict=True))
    joined = table_of_records(data.root, records)
    return replace(joined, semicolons=first.semicolons, row_files=[table.path for table in tables for _ in table.rows])


def _table_of_folders(data: HubData) -> Table:
    """Pictures with no metadata are labelled by their folders, where those differ."""
    if not data.names:
        raise SetupError(f"{data.root} has none of the files that were looked for. Check the path.")
    labels = [posixpath.basename(posixpath.dirname(name)) for name in data.names]
    labelled = len(set(labels)) > 1
    records = (
        {"image": name, "label": label} if labelled else {"image": name}
        for name, label in zip(data.names, labels, strict=True)
    )
    return table_of_records(data.root, enumerate(records, 1))
