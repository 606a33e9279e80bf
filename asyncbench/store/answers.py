"""A journal's replies, as columns that can be joined to items."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from asyncbench.core.columns import TEXT, Column, Columns, Places, as_json, hashes_of
from asyncbench.core.item_columns import Items
from asyncbench.core.items import Item, first_key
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

    def about(self, items: Items) -> Iterator[tuple[Item, list[StoredAnswer]]]:
        """Each item, with all that was ever said about it or a repeat of its row, oldest first."""
        if not self:
            return ((item, []) for item in items)
        counts, places = self.joined_to(items)
        answers = iter(self.take(places))
        return zip(items, (list(islice(answers, count)) for count in counts.data), strict=True)

    def asked(self, items: Items) -> Items:
        """Those that have a reply, whether or not it counts."""
        return items.where(self.joined_to(items)[0])

    def joined_to(self, items: Items) -> tuple[Places, Places]:
        """How many answers each item has, and the places of all those."""
        order, own = _sorted_hashes(self.column("item"))
        asking, wanted = _sorted_hashes(items.column("key"))  # A search for sorted values is far quicker.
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
