"""A journal's replies, as columns that can be joined to items."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, ClassVar

import numpy as np
import orjson

from asyncbench.core.columns import Columns, Places, hashes_of
from asyncbench.core.items import first_key
from asyncbench.core.rows import row_dataclass
from asyncbench.core.run_data import Answer


@row_dataclass
class StoredAnswer(Answer):
    item: str
    prompt_hash: str
    image_stamp: int | None
    shrunk: bool
    animated: bool


class Answers(Columns[StoredAnswer]):
    TYPES: ClassVar[dict[str, str]] = {
        **dict.fromkeys(("item", "text", "reasoning", "finish", "prompt_hash", "image_hash"), "large_string"),
        **dict.fromkeys(("repeat", "variant", "image_stamp"), "int64"),
        **dict.fromkeys(("value", "cost_usd", "latency_s"), "float64"),
        **dict.fromkeys(("shrunk", "animated"), "bool"),
        "token_probs": "large_string",
    }

    def about(self, keys: Iterable[str]) -> Iterator[list[StoredAnswer]]:
        """For each key, the answers that its item or a repeat of its row has been given, oldest first."""
        counts, places = self._joined_to(keys)
        answers = iter(self.take(places))
        return (list(islice(answers, count)) for count in counts.data)

    def count_about(self, keys: Iterable[str]) -> Places:
        return self._joined_to(keys)[0]

    def _joined_to(self, keys: Iterable[str]) -> tuple[Places, Places]:
        """How many answers each key has, and the places of all those."""
        own, wanted = hashes_of(map(first_key, self.column("item"))), hashes_of(map(first_key, keys))
        order = own.argsort(kind="stable")
        own.sort()
        ends = own.searchsorted(wanted, side="right")
        counts = ends - own.searchsorted(wanted)
        return counts, order[np.repeat(ends - counts.cumsum(), counts) + np.arange(counts.sum())]

    def _to_columns(self, rows: list[StoredAnswer]) -> Mapping[str, list[Any]]:
        columns = {name: [getattr(row, name) for row in rows] for name in self.TYPES}
        return columns | {
            "token_probs": [None if probs is None else orjson.dumps(probs).decode() for probs in columns["token_probs"]]
        }

    def _to_rows(self, *columns: list[Any]) -> list[StoredAnswer]:
        return [
            StoredAnswer(
                item=row[0],
                text=row[1],
                reasoning=row[2],
                finish=row[3],
                prompt_hash=row[4],
                image_hash=row[5],
                repeat=row[6],
                variant=row[7],
                image_stamp=row[8],
                value=row[9],
                cost_usd=row[10],
                latency_s=row[11],
                shrunk=row[12],
                animated=row[13],
                token_probs=row[14] and orjson.loads(row[14]),
            )
            for row in zip(*columns, strict=True)
        ]
