"""A journal's replies, as columns that can be joined to items."""

from collections.abc import Iterable, Iterator
from itertools import islice, repeat
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from asyncbench.core.columns import TEXT, Column, Columns, Places, as_json, hashes_of
from asyncbench.core.items import first_key
from asyncbench.core.rows import row_dataclass
from asyncbench.core.run_data import Answer


@row_dataclass
class StoredAnswer(Answer):
    item: str = ""
    prompt_hash: str = ""
    image_stamp: int | None = None
    shrunk: bool = False
    animated: bool = False


class Answers(Columns[StoredAnswer]):
    ROW = StoredAnswer
    COLUMNS: ClassVar[dict[str, Column]] = {
        **dict.fromkeys(("item", "text", "reasoning", "finish", "prompt_hash", "image_hash"), TEXT),
        **dict.fromkeys(("repeat", "variant"), Column("int64")),
        **dict.fromkeys(("value", "cost_usd", "latency_s"), Column("float64")),
        **dict.fromkeys(("shrunk", "animated"), Column("bool")),
        "image_stamp": Column("int64"),
        "token_probs": as_json(),
    }

    def about(self, keys: Iterable[str]) -> Iterator[list[StoredAnswer]]:
        """For each key, the answers that its item or a repeat of its row has been given, oldest first."""
        counts, places = self.joined_to(keys)
        return map(list, map(islice, repeat(iter(self.take(places))), counts.data))

    def count_about(self, keys: Iterable[str]) -> Places:
        return self.joined_to(keys)[0]

    def joined_to(self, keys: Iterable[str]) -> tuple[Places, Places]:
        """How many answers each key has, and the places of all those."""
        order, own = _sorted_hashes(self.column("item"))
        asking, wanted = _sorted_hashes(keys)  # A search for sorted values is several times quicker.
        counts, ends = np.empty_like(asking), np.empty_like(asking)
        ends[asking] = own.searchsorted(wanted, side="right")
        counts[asking] = ends[asking] - own.searchsorted(wanted)
        del own, wanted, asking
        return counts, order[np.repeat(ends - counts.cumsum(), counts) + np.arange(counts.sum())]


def _sorted_hashes(keys: Iterable[str]) -> tuple[Places, NDArray[np.int64]]:
    """The order that sorts them, and the sorted hashes."""
    hashes = hashes_of(map(first_key, keys))
    order = hashes.argsort(kind="stable")
    return order, hashes[order]
