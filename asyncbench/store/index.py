"""A cache of a large JSONL file's columns. It counts only while the file begins with the bytes that it came from."""

import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import orjson
import xxhash

from asyncbench.core.files import replaced
from asyncbench.core.spool import BatchSpool, Kept

# Raise it whenever the same lines would give other columns or sums.
_VERSION = 2
_READ_BYTES = 1 << 20


class Index(NamedTuple):
    size_bytes: int
    """How much of the file it covers."""
    batches: list[Kept]
    state: Any = None
    """Whatever else was made of those lines, as JSON values."""


def read_index(file: Path, made_with: object) -> Index | None:
    """None if it is missing, damaged, out of date, or was `made_with` something else."""
    try:
        with zipfile.ZipFile(file.with_suffix(".index")) as archive:
            about = orjson.loads(archive.read("about.json"))
            if about["hash"] != _hash(file, about["size_bytes"], made_with):
                return None
            spool = BatchSpool()
            batches = [spool.keep(archive.read(f"{number}.arrows")) for number in range(about["batches"])]
            return Index(about["size_bytes"], batches, about["state"])
    except Exception:  # Damage can make zipfile raise nearly anything, and the file itself can always be read.
        return None


def write_index(file: Path, made_with: object, index: Index) -> None:
    """A folder that can't be written just goes without."""
    with suppress(OSError), replaced(file.with_suffix(".index")) as draft, zipfile.ZipFile(draft, "w") as archive:
        about = index._asdict() | {"batches": len(index.batches), "hash": _hash(file, index.size_bytes, made_with)}
        archive.writestr("about.json", orjson.dumps(about))
        for number, batch in enumerate(index.batches):
            archive.writestr(f"{number}.arrows", batch())


def _hash(file: Path, size_bytes: int, made_with: object) -> str:
    hasher = xxhash.xxh3_128(orjson.dumps([_VERSION, made_with], default=list))
    with file.open("rb", buffering=0) as source:
        while piece := source.read(min(_READ_BYTES, size_bytes - source.tell())):
            hasher.update(piece)
    return hasher.hexdigest()
