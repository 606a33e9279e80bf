"""A benchmark that is an archive of images, or a folder of such shards."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

from asyncbench.core.errors import SetupError
from asyncbench.core.items import Notice
from asyncbench.datasets.image_files import files_under
from asyncbench.datasets.own_table import load_table
from asyncbench.datasets.source import Source
from asyncbench.datasets.splits import METADATA_FILES
from asyncbench.tables import table_of_records
from asyncbench.tables.archives import ARCHIVE_SUFFIXES, samples
from asyncbench.tasks.wording import Wording

_COMPRESSED = (".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst", ".7z", ".rar")


def find_shards(path: Path) -> list[Path]:
    """There are none where a folder has images or tables of its own, apart from the Parquet beside each shard."""
    pictures, others = files_under(path)
    files = [path] if path.is_file() else [path / name for name in others]
    shards = sorted(file for file in files if file.suffix.lower() in ARCHIVE_SUFFIXES)
    tables = {file.with_suffix("") for file in files if file.suffix == ".parquet" or file.name in METADATA_FILES}
    if not shards or tables - {shard.with_suffix("") for shard in shards}:
        return []
    if pictures:
        # An archive that was unpacked where it lies holds no more images than the folder does.
        packed = (row for shard in shards for row in samples(shard, path, []))
        if any(islice(packed, len(pictures), None)):
            raise SetupError(
                f"{path} has both archives of images, such as {shards[0].name}, and loose ones, such as "
                f"{min(pictures)}. Move one kind out of it."
            )
        return []
    if compressed := [file for file in files if file.name.lower().endswith(_COMPRESSED)]:
        raise SetupError(f"{min(compressed)} can't be read where it lies. Make it a plain .tar, or move it out.")
    return shards


def load_shards(path: Path, wording: Wording) -> Source:
    path = path.parent.resolve() / path.name if path.is_file() else path.resolve()
    root = path.parent if path.is_file() else path
    damaged: list[Path] = []
    rows = (row for shard in find_shards(path) for row in samples(shard, root, damaged))
    table = table_of_records(path, enumerate(rows, 1))
    names = ", ".join(shard.relative_to(root).as_posix() for shard in damaged)
    if not table.rows:
        cause = f"These are cut short, damaged, or compressed by gzip or the like: {names}." if damaged else ""
        raise SetupError(f"No image can be read from {path}. {cause}".strip())
    source = load_table(table, wording, root)
    message = f"These archives are cut short or damaged, and only their whole samples are read: {names}."
    notices = [Notice(code="damaged_shard", message=message)] if damaged else []
    return replace(source, benchmark=replace(source.benchmark, notices=(*source.benchmark.notices, *notices)))
