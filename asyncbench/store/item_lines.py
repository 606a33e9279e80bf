"""The lines of items.jsonl. What is usual is left out, so lines of every format read alike."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from typing import Any

import orjson

from asyncbench.core.images import ImageRef
from asyncbench.core.item_columns import refs_of
from asyncbench.core.items import Item

_PLAIN_FIELDS = [field.name for field in fields(Item) if field.name not in ("images", "task", "prompt")]


def lines_of(items: Sequence[Item]) -> Iterator[bytes]:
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


def items_of(lines: Iterable[bytes]) -> Iterator[Item]:
    prompt, count, number = "", None, 0
    for number, line in enumerate(lines, 1):  # noqa: B007 (it is read below)
        row = orjson.loads(line)
        prompt = row.setdefault("prompt", prompt)
        count = count or row.pop("of", None)
        yield item_of(row)
    if not number or count not in (None, number):
        raise ValueError("lines are missing")


def item_of(row: dict[str, Any]) -> Item:
    name, scale, rows = row.pop("image", None), row.pop("scale", None), row.pop("rows", None)
    row["images"] = refs_of(row["images"]) if name is None else (ImageRef(name),)
    row.setdefault("task", _usual_task(row))
    return Item(scale=scale and tuple(scale), rows=rows and tuple(map(tuple, rows)), **row)


def _usual_task(row: dict[str, Any]) -> str:
    return "choice" if row.get("options") else "rating"
