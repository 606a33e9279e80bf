"""Pairs drawn from a table that gives each image a score."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from hashlib import blake2b
from itertools import count, islice

from asyncbench.config.options import LoadOptions
from asyncbench.core.errors import SetupError
from asyncbench.datasets.columns import row_subsets
from asyncbench.tables import Table, table_of_records
from asyncbench.tasks.truths import rating_truths, truth_column


def drawn_pairs(table: Table, options: LoadOptions) -> tuple[Table, LoadOptions, str | None]:
    """A table of pairs, whose columns end in _a and _b, the options that pose it, and the column that chose winners.

    Both images come from one subset, and from one cluster where the user names them, such as a shared prompt.
    """
    image = table.require((options.image_column or ["image"])[0], "Name the column of images with --image-column.")
    attribute = next(iter(options.attributes), None)
    truth = truth_column(table, options, "score", attribute)
    truths, names = rating_truths(table, truth, options), table.texts(image)
    letters = "BA" if options.lower_is_better else "AB"
    shared = [
        table.require(name, "Correct its flag.") for name in (options.subset_column, options.cluster_column) if name
    ]
    clusters = table.texts(shared[-1]) if options.cluster_column else [""] * len(names)
    groups: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, subset in enumerate(row_subsets(table, options.subset_column)):
        groups[subset][clusters[row]].append(row)
    drawn: list[tuple[int, int]] = []
    for own in groups.values():
        pairs = _pairs(list(own.values()), names, options.seed)
        drawn += islice((pair for pair in pairs if len({names[row] for row in pair}) == 2), options.draw_pairs)
    if not drawn:
        raise SetupError(f"{table.path} has no two images of one subset and cluster to draw a pair from.")

    def record(a: int, b: int) -> dict[str, object]:
        cells: dict[str, object] = {name: table.rows[a][name] for name in shared}
        for name in (name for name in table.columns if name not in shared):
            cells |= {f"{name}_a": table.rows[a][name], f"{name}_b": table.rows[b][name]}
        first, second = truths[a], truths[b]
        if truth is None:
            return cells
        winner = None if first is None or second is None else "tie" if first == second else letters[first < second]
        return cells | {"winner": winner}

    paired = table_of_records(table.path, ((table.row_numbers[a], record(a, b)) for a, b in drawn))
    changes = {"pair": (f"{image}_a", f"{image}_b"), "attribute": list(options.attributes), "truth_column": None}
    return replace(paired, memory=table.memory), options.model_copy(update=changes | {"truth_scale": None}), truth


def _pairs(groups: list[list[int]], names: list[str], seed: int) -> Iterator[tuple[int, int]]:
    """In rounds, so that the images are used about equally. A larger draw holds the smaller."""
    seen: set[frozenset[int]] = set()
    left = sum(len(rows) * (len(rows) - 1) // 2 for rows in groups)
    for round_ in count():

        def rank(row: int, round_: int = round_) -> bytes:
            return blake2b(f"pairs:{seed}:{round_}:{names[row]}".encode(), digest_size=8).digest()

        # Rows with one name would always sit side by side, so a few pairs may never come up.
        if len(seen) == left or round_ > 20 * max(map(len, groups)):
            return
        shuffled = (sorted(rows, key=rank) for rows in groups)
        pairs = [pair for rows in shuffled for pair in zip(rows[::2], rows[1::2], strict=False)]
        for pair in sorted(pairs, key=lambda pair: rank(pair[1])[::-1]):
            if frozenset(pair) not in seen:
                seen.add(frozenset(pair))
                yield pair
