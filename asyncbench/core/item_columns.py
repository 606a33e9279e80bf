"""A data set, whose items are held as columns."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

import orjson

from asyncbench.core.columns import Columns
from asyncbench.core.images import ImageRef
from asyncbench.core.items import Benchmark, Item, first_key

_TEXTS = ("key", "subset", "cluster", "part_of", "task", "prompt")


class Items(Columns[Item]):
    # What few items have, or all have alike, shares the last column as JSON.
    TYPES: ClassVar[dict[str, str]] = dict.fromkeys((*_TEXTS, "file"), "large_string") | {
        "rating": "float64",
        "fields": "large_binary",
        "rest": "large_binary",
    }

    def with_keys(self, keys: Collection[str]) -> "Items":
        return self.where(key in keys for key in self.column("key"))

    def repeated_keys(self) -> set[str]:
        """The first key of each request that several rows send."""
        return {first_key(key) for key in self.column("key") if "//" in key}

    def _to_columns(self, rows: list[Item]) -> Mapping[str, list[Any]]:
        files = [item.images[0].name if len(item.images) == 1 and item.images[0].is_file else None for item in rows]
        return {name: [getattr(item, name) for item in rows] for name in _TEXTS} | {
            "file": files,
            "rating": [item.truth if isinstance(item.truth, float) else None for item in rows],
            "fields": [_json(item.fields) for item in rows],
            "rest": list(map(_rest_of, rows, files)),
        }

    def _to_rows(self, *columns: list[Any]) -> list[Item]:
        items = []
        for key, subset, cluster, part_of, task, prompt, file, rating, fields, rest in zip(*columns, strict=True):
            images, prefill, scale, options, truth, truths, rows, image_hash = _read_rest(rest)
            items.append(
                Item(
                    key=key,
                    images=images if file is None else (ImageRef(file),),
                    task=task,
                    prompt=prompt,
                    prefill=prefill,
                    subset=subset,
                    scale=scale,
                    options=options,
                    truth=truth if rating is None else rating,
                    truths=truths,
                    part_of=part_of,
                    cluster=cluster,
                    fields=orjson.loads(fields),
                    rows=rows,
                    image_hash=image_hash,
                )
            )
        return items


@dataclass(frozen=True, slots=True, kw_only=True)
class Dataset:
    benchmark: Benchmark
    items: Items
    """In the input's order."""
    image_root: Path
    shots: list[Item] = field(default_factory=list)
    """Worked examples. An item is shown those of its own subset."""
    rows: Items
    """The items, among the rows that `--limit` did not draw."""
    memory: object = None
    """Keeps alive the images that are in no file."""


def refs_of(stored: list[dict[str, Any]]) -> tuple[ImageRef, ...]:
    """From their JSON."""
    return tuple(map(_ref_of, stored))


def _ref_of(stored: dict[str, Any]) -> ImageRef:
    tuples: dict[str, Any] = {key: tuple(value) for key, value in stored.items() if isinstance(value, list)}
    return ImageRef(**stored | tuples)


def _rest_of(item: Item, file: str | None) -> bytes:
    images, truth = item.images if file is None else (), None if isinstance(item.truth, float) else item.truth
    return _json((images, item.prefill, item.scale, item.options, truth, item.truths, item.rows, item.image_hash))


@lru_cache(maxsize=256)
def _read_rest(rest: bytes) -> tuple[Any, ...]:
    images, prefill, scale, options, truth, truths, rows, image_hash = orjson.loads(rest)
    rows = rows and tuple(map(tuple, rows))
    return refs_of(images), prefill, scale and tuple(scale), options, truth, truths, rows, image_hash


def _json(value: object) -> bytes:
    return bytes(memoryview(orjson.dumps(value)))  # orjson's own result holds a kilobyte or more.
