"""The seeded order in which items are asked."""

from collections import defaultdict
from hashlib import blake2b

from asyncbench.core.items import Item


def spread_order(items: list[Item], seed: int) -> list[Item]:
    """Order items so that every prefix is a fair sample. The order of the input plays no part.

    Subsets take turns, since each weighs the same in a score whatever its size.
    """
    subsets: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        subsets[item.subset].append(item)
    turns: list[int] = []
    queued: list[Item] = []
    for name in sorted(subsets, key=lambda name: _draw(seed, name)):
        turns += range(len(subsets[name]))
        queued += _across_clusters(subsets[name], seed)
    return [queued[row] for row in sorted(range(len(queued)), key=turns.__getitem__)]


def _across_clusters(items: list[Item], seed: int) -> list[Item]:
    """Space each cluster's items evenly from a random start: every item is as likely to come early."""
    places = [_draw(seed, item.part_of or item.key) for item in items]
    clusters: dict[str, list[int]] = defaultdict(list)
    for row, item in enumerate(items):
        if item.cluster is not None:
            clusters[item.cluster].append(row)
    for cluster, rows in clusters.items():
        if len(rows) > 1:
            start = _draw(seed, f"cluster {cluster}")
            for turn, row in enumerate(sorted(rows, key=places.__getitem__)):
                places[row] = (turn + start) / len(rows)
    return [items[row] for row in sorted(range(len(items)), key=places.__getitem__)]


def _draw(seed: int, name: str) -> float:
    """Uniform on 0 to 1, and the same in every version of Python."""
    return int.from_bytes(blake2b(f"{seed} {name}".encode(), digest_size=8).digest()) / 2**64
