"""The seeded order in which items are asked."""

from collections import defaultdict
from collections.abc import Sequence
from hashlib import blake2b

import numpy as np

from asyncbench.core.columns import Places, codes_of
from asyncbench.core.item_columns import Items
from asyncbench.core.items import Item


def spread_order(rows: Sequence[Item], seed: int) -> Items:
    items = Items.of(rows)
    return items.take(spread_places(items, seed))


def spread_places(items: Items, seed: int) -> Places:
    """Order items so that every prefix is a fair sample. The order of the input plays no part.

    Subsets take turns, since each weighs the same in a score whatever its size.
    """
    subsets, names = codes_of(items.column("subset"))
    keys = zip(items.column("part_of"), items.column("key"), strict=True)
    draws = np.fromiter((seeded_draw(seed, whole or key) for whole, key in keys), float)
    clusters = defaultdict(list)
    for row, cluster in enumerate(items.column("cluster")):
        if cluster is not None:
            clusters[subsets[row], cluster].append(row)
    # Each cluster's items are spaced evenly from a random start, so every item is as likely to come early.
    for (_, cluster), own in clusters.items():
        if len(own) > 1:
            start = seeded_draw(seed, f"cluster {cluster}")
            draws[sorted(own, key=draws.__getitem__)] = (np.arange(len(own)) + start) / len(own)
    subset_draws = np.array([seeded_draw(seed, name) for name in names])[subsets]
    queued = np.lexsort((draws, subset_draws))
    subset_draws.sort()
    turns = np.arange(len(queued)) - subset_draws.searchsorted(subset_draws)
    return queued[turns.argsort(kind="stable")]


def seeded_draw(seed: int, name: str) -> float:
    """Uniform on 0 to 1, and the same in every version of Python."""
    return int.from_bytes(blake2b(f"{seed} {name}".encode(), digest_size=8).digest()) / 2**64
