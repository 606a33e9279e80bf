"""One subset's outcomes as columns of numbers. NaN marks a cell that has no value."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from asyncbench.core.items import Scale, Subset
from asyncbench.stats.jackknife import Floats, Ints

UNREADABLE = ("unparsed", "refused", "truncated")


class Limits(NamedTuple):
    """The cells of a column that unreadable replies leave open."""

    places: Ints
    lowest: Floats
    highest: Floats


@dataclass(frozen=True, slots=True, kw_only=True)
class ItemScores:
    name: str
    subset: Subset
    scale: Scale | None
    """The reply's."""
    rows: Ints
    """Places in the list of outcomes."""
    clusters: Ints
    """Labels that hold across the tables of one model. A row has two where it is a pair of images."""
    columns: dict[str, Floats] = field(default_factory=dict)
    """Ratings have `prediction`, and `truth`, turned to rise with the quality. Any other is a metric's summands."""
    limits: dict[str, Limits] = field(default_factory=dict)
    """By column."""

    def limit(self, name: str, lowest: Floats, highest: Floats) -> None:
        """Notes what each cell of a column could hold, had every reply been readable."""
        if len(places := np.flatnonzero(lowest < highest)):
            self.limits[name] = Limits(places, lowest[places], highest[places])

    def take(self, places: Ints) -> "ItemScores":
        columns = {name: column[places] for name, column in self.columns.items()}
        taken = replace(self, rows=self.rows[places], clusters=self.clusters[places], columns=columns, limits={})
        for name, own in self.limits.items():
            at = own.places.searchsorted(places).clip(max=len(own.places) - 1)
            taken.limit(name, np.where(own.places[at] == places, own.lowest[at], np.nan), own.highest[at])
        return taken


class GrowingScores:
    """Joins tables as they come, under the first one's name, so that they needn't be held as well as the whole."""

    def __init__(self, first: ItemScores) -> None:
        self._first = first
        self._rows, self._clusters = array("i"), array("i")
        self._columns: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self._limits: dict[str, list[Limits]] = defaultdict(list)

    def add(self, table: ItemScores) -> None:
        for name, cells in table.columns.items():
            if (own := self._columns[name]) or not np.isnan(cells).all():
                self._padded(own).frombytes(cells.tobytes())
        for name, limits in table.limits.items():
            self._limits[name].append(limits._replace(places=limits.places + len(self._rows)))
        self._rows.frombytes(table.rows.astype(np.int32).tobytes())
        self._clusters.frombytes(table.clusters.astype(np.int32).tobytes())

    def whole(self) -> ItemScores:
        size = len(self._rows)
        return replace(
            self._first,
            rows=np.asarray(self._rows),
            clusters=np.asarray(self._clusters).reshape(size, *self._first.clusters.shape[1:]),
            columns={
                name: np.asarray(self._padded(own)) if own else blank(size) for name, own in self._columns.items()
            },
            limits={name: Limits(*map(np.concatenate, zip(*own, strict=True))) for name, own in self._limits.items()},
        )

    def _padded(self, cells: "array[float]") -> "array[float]":
        cells.extend(array("d", [np.nan]) * (len(self._rows) - len(cells)))
        return cells


def joined(tables: Sequence[ItemScores]) -> ItemScores:
    """One table with the rows of several, under the first one's name."""
    growing = GrowingScores(tables[0])
    for table in tables:
        growing.add(table)
    return growing.whole()


def blank(rows: int) -> Floats:
    """It takes no memory, and a large run seldom has truths."""
    return np.broadcast_to(np.nan, rows)


def column(values: Sequence[float | str | None]) -> Floats:
    return np.array([None if isinstance(value, str) else value for value in values], dtype=np.float64)
