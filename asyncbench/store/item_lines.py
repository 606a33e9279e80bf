"""The lines of items.jsonl. What is usual is left out, so lines of every format read alike."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import fields
from functools import lru_cache
from typing import Any

import orjson

from asyncbench.core.images import ImageRef
from asyncbench.core.items import Item, Scale

_PLAIN_FIELDS = [field.name for field in fields(Item) if field.name not in ("images", "task", "prompt")]


def lines_of(items: list[Item]) -> Iterator[bytes]:
    prompt = None
    for place, item in enumerate(items):
        row = {name: value for name in _PLAIN_FIELDS if (value := getattr(item, name)) is not None}
        if len(item.images) == 1 and (ref := item.images[0]).is_file:
            row["image"] = ref.name
        else:
            row["images"] = item.images
        if item.task != _usual_task(row):
            row["task"] = item.task
        if item.prompt != prompt:
            row["prompt"] = prompt = item.prompt
        if not place:
            row["of"] = len(items)  # So that a file that was cut short is noticed.
        yield orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE)


def items_of(lines: Iterable[bytes]) -> list[Item]:
    items, prompt, count = [], "", None
    for line in lines:
        row = orjson.loads(line)
        prompt = row.setdefault("prompt", prompt)
        count = count or row.pop("of", None)
        items.append(item_of(row))
    if not items or count not in (None, len(items)):
        raise ValueError("lines are missing")
    return items


def item_of(row: dict[str, Any]) -> Item:
    """Equal values share one object, since a run may hold a million items. `**` is slow, so it takes the rare keys."""
    key, name, cells, scale = row.pop("key"), row.pop("image", None), row.pop("fields", {}), row.pop("scale", None)
    if name is None:
        images = tuple(ImageRef(**ref | {"cell": ref["cell"] and tuple(ref["cell"])}) for ref in row.pop("images"))
    else:
        images = (ImageRef(name := key if name == key else name),)
        for column, cell in cells.items():
            if cell == name:
                cells[column] = name
    return Item(
        key=key,
        images=images,
        task=row.pop("task", None) or _usual_task(row),
        prompt=row.pop("prompt", ""),
        subset=sys.intern(row.pop("subset", "all")),
        scale=scale and _shared_scale(*scale),
        truth=row.pop("truth", None),
        fields=cells,
        **row,
    )


@lru_cache(typed=True)
def _shared_scale(low: float, high: float) -> Scale:
    return low, high


def _usual_task(row: dict[str, Any]) -> str:
    return "choice" if row.get("options") else "rating"
