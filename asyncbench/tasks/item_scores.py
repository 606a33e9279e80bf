"""One subset's outcomes as columns of numbers. NaN marks a cell that has no value."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from asyncbench.core.items import Scale, Subset
from asyncbench.stats.jackknife import Floats, Ints

UNREADABLE = ("unparsed", "refused", "truncated")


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
    limits: dict[str, Floats] = field(default_factory=dict)
    """For a column: the lowest and highest that each cell could hold, had every reply been readable."""

    def take(self, places: Ints) -> "ItemScores":
        return replace(
            self,
            rows=self.rows[places],
            clusters=self.clusters[places],
            columns={name: column[places] for name, column in self.columns.items()},
            limits={name: limits[:, places] for name, limits in self.limits.items()},
        )


def joined(tables: Sequence[ItemScores]) -> ItemScores:
    """One table with the rows of several, under the first one's name."""
    if len(tables) == 1:
        return tables[0]

    def cells(table: ItemScores, name: str) -> Floats:
        return table.columns[name] if name in table.columns else blank(len(table.rows))

    def limits(table: ItemScores, name: str) -> Floats:
        return table.limits[name] if name in table.limits else np.array([cells(table, name)] * 2)

    def whole(name: str) -> Floats:
        pieces = [cells(table, name) for table in tables]
        return blank(sum(map(len, pieces))) if all(np.isnan(each).all() for each in pieces) else np.concatenate(pieces)

    names = dict.fromkeys(name for table in tables for name in table.columns)
    limited = {name for table in tables for name in table.limits}
    return replace(
        tables[0],
        rows=np.concatenate([table.rows for table in tables]),
        clusters=np.concatenate([table.clusters for table in tables]),
        columns={name: whole(name) for name in names},
        limits={name: np.concatenate([limits(table, name) for table in tables], axis=1) for name in limited},
    )


def blank(rows: int) -> Floats:
    """It takes no memory, and a large run seldom has truths."""
    return np.broadcast_to(np.nan, rows)


def column(values: Sequence[float | str | None]) -> Floats:
    return np.array([None if isinstance(value, str) else value for value in values], dtype=np.float64)
