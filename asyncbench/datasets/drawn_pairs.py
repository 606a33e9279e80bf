"""Pairs drawn from a table that gives each image a score."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from hashlib import blake2b
from itertools import chain, islice
from math import comb
from statistics import fmean
from typing import Any

from asyncbench.config.options import LoadOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.images import ImageRef
from asyncbench.core.items import Item
from asyncbench.datasets.columns import row_subsets
from asyncbench.tables import Table, cell_text, table_of_records
from asyncbench.tasks.truths import rating_truths, truth_column
from asyncbench.tasks.wording import Wording

_Pair = tuple[int, int]


def drawn_pairs(table: Table, wording: Wording) -> tuple[Table, LoadOptions, str | None]:
    """A table of pairs, whose columns end in _a and _b, the options that pose it, and the column that chose winners.

    Both images come from one subset, and from one cluster where the user names them, such as a shared prompt.
    """
    options, table = wording.options, replace(table, rows=list(table.rows))
    image = table.require((options.image_column or ["image"])[0], "Name the column of images with --image-column.")
    attribute = next(iter(options.attributes), None)
    truth = truth_column(table, options, "score", attribute)
    cells = [row[image] for row in table.rows]
    truths, names = rating_truths(table, truth, options), _names(cells)
    letters = "BA" if options.lower_is_better else "AB"
    shared = [
        table.require(name, "Correct its flag.") for name in (options.subset_column, options.cluster_column) if name
    ]
    cluster_column = shared[-1] if options.cluster_column else ""
    clusters = table.texts(cluster_column) if cluster_column else [""] * len(names)
    # Each rater may have a row, so an image's first row stands for them all.
    firsts: dict[tuple[str, str, str], int] = {}
    groups: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    ratings = defaultdict(list)
    for row, subset in enumerate(row_subsets(table, options.subset_column)):
        if (first := firsts.setdefault((subset, clusters[row], _identity(cells[row])), row)) == row:
            groups[subset][clusters[row]].append(row)
        if (rating := truths[row]) is not None:
            ratings[first].append(rating)
    drawn: list[_Pair] = []
    for subset, own in groups.items():
        earlier = (item for item in wording.drawn if item.subset == subset)
        kept = [pair for item in earlier if (pair := _rows_of(item, image, cluster_column, firsts))]
        # A new row changes the draw, so a run's own pairs come first, unless it is given another seed.
        ahead = kept if wording.drawn_seed == options.seed else []
        fresh = _distinct(chain(ahead, _pairs(list(own.values()), names, options.seed)))
        drawn += _distinct(chain(islice(fresh, options.draw_pairs), kept))
    if not drawn:
        raise SetupError(f"{table.path} has no two images of one subset and cluster to draw a pair from.")

    def record(a: int, b: int) -> dict[str, object]:
        both: dict[str, object] = {name: table.rows[a][name] for name in shared}
        for name in (name for name in table.columns if name not in shared):
            both |= {f"{name}_a": table.rows[a][name], f"{name}_b": table.rows[b][name]}
        first, second = (fmean(ratings[row]) if ratings[row] else None for row in (a, b))
        if truth is None:
            return both
        winner = None if first is None or second is None else "tie" if first == second else letters[first < second]
        return both | {"winner": winner}

    paired = table_of_records(table.path, ((table.row_numbers[a], record(a, b)) for a, b in drawn))
    changes = {"pair": (f"{image}_a", f"{image}_b"), "attribute": list(options.attributes), "truth_column": None}
    return replace(paired, memory=table.memory), options.model_copy(update=changes | {"truth_scale": None}), truth


def _identity(cell: Any) -> str:
    return cell.hash or cell.name if isinstance(cell, ImageRef) else cell_text(cell)


def _names(cells: list[Any]) -> list[str]:
    """The draw goes by these. Images inside a table may share a name."""
    namesakes = Counter({_identity(cell): cell_text(cell) for cell in cells}.values())
    return [cell_text(cell) if namesakes[cell_text(cell)] == 1 else _identity(cell) for cell in cells]


def _rows_of(item: Item, image: str, cluster_column: str, firsts: dict[tuple[str, str, str], int]) -> _Pair | None:
    """None if either of the pair's images has left the table."""
    cluster = cell_text(item.fields.get(cluster_column))
    cells = (ref.hash or item.fields.get(f"{image}_{side}") for ref, side in zip(item.images, "ab", strict=False))
    a, b = (firsts.get((item.subset, cluster, cell_text(cell))) for cell in cells)
    return None if a is None or b is None else (a, b)


def _distinct(pairs: Iterable[_Pair]) -> Iterator[_Pair]:
    seen = set()
    for pair in pairs:
        if frozenset(pair) not in seen:
            seen.add(frozenset(pair))
            yield pair


def _pairs(groups: list[list[int]], names: list[str], seed: int) -> Iterator[_Pair]:
    """In rounds, so that the images are used about equally. A larger draw holds the smaller."""

    def pairs_of(round_: int) -> list[_Pair]:
        def rank(row: int) -> bytes:
            return blake2b(f"pairs:{seed}:{round_}:{names[row]}".encode(), digest_size=8).digest()

        shuffled = (sorted(rows, key=rank) for rows in groups)
        pairs = (pair for rows in shuffled for pair in zip(rows[::2], rows[1::2], strict=False))
        return sorted(pairs, key=lambda pair: rank(pair[1])[::-1])

    rounds = map(pairs_of, range(20 * max(map(len, groups)) + 1))
    return islice(_distinct(chain.from_iterable(rounds)), sum(comb(len(rows), 2) for rows in groups))
