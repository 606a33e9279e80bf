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


def column(values: Sequence[float | str | None]) -> Floats:
    return np.array([None if isinstance(value, str) else value for value in values], dtype=np.float64)
