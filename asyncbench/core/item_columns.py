"""A data set, whose items are held as columns."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

import orjson

from asyncbench.core.columns import TEXT, Column, Columns, as_json
from asyncbench.core.images import ImageRef
from asyncbench.core.items import Benchmark, Item, first_key


def refs_of(stored: list[dict[str, Any]]) -> tuple[ImageRef, ...]:
    """From their JSON."""
    return tuple(map(_ref_of, stored))


def _ref_of(stored: dict[str, Any]) -> ImageRef:
    tuples: dict[str, Any] = {key: tuple(value) for key, value in stored.items() if isinstance(value, list)}
    return ImageRef(**stored | tuples)


def _images_text(images: tuple[ImageRef, ...]) -> str:
    """One file, which is the usual case, is a slash and its name. Anything else is a JSON list."""
    return "/" + images[0].name if len(images) == 1 and images[0].is_file else orjson.dumps(images).decode()


def _images_of(text: str) -> tuple[ImageRef, ...]:
    return (ImageRef(text[1:]),) if text[0] == "/" else refs_of(orjson.loads(text))


class Items(Columns[Item]):
    ROW = Item
    COLUMNS: ClassVar[dict[str, Column]] = {
        **dict.fromkeys(("key", "task", "prompt", "prefill", "subset", "part_of", "cluster", "image_hash"), TEXT),
        **dict.fromkeys(("options", "truth", "truths", "fields"), as_json()),
        "images": Column("large_string", _images_text, _images_of),
        "scale": as_json(lru_cache(lambda text: tuple(orjson.loads(text)))),
        "rows": as_json(lambda text: tuple(map(tuple, orjson.loads(text)))),
        "question_hash": Column("uint64"),
    }

    def with_keys(self, keys: Collection[str]) -> "Items":
        return self.where(key in keys for key in self.column("key"))

    def repeated_keys(self) -> set[str]:
        """The first key of each request that several rows send."""
        return {first_key(key) for key in self.column("key") if "//" in key}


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
