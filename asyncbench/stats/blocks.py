"""Groups' means as they would be if every group had the same mix of blocks, such as prompts or subsets.

They are the least-squares means of `value = group's mean + block's effect`. Where the mixes are the same already,
those are the plain means. Groups that no block joins, even through others, keep the level of their own rows.
"""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array, hstack
from scipy.sparse.csgraph import connected_components

from asyncbench.stats.groups import GroupEstimates
from asyncbench.stats.jackknife import Floats, Ints

_FEWEST_SHARED = 5


@dataclass(frozen=True, slots=True)
class Layout:
    """What each row belongs to, as numbers from 0."""

    group_count: int
    groups: Ints
    clusters: Ints
    """Rows of one cluster, such as a prompt, move together."""
    subsets: Ints

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.groups, minlength=self.group_count)

    @property
    def cells(self) -> Ints:
        """For each row, one number for its subset and its group."""
        return self.subsets * self.group_count + self.groups

    def take(self, chosen: NDArray[np.bool_]) -> "Layout":
        return Layout(self.group_count, *(getattr(self, each.name)[chosen] for each in fields(self)[1:]))

    def sums(self, values: Floats | NDArray[np.bool_]) -> Floats:
        """For each group."""
        return np.bincount(self.groups, values, minlength=self.group_count).astype(float)

    def cross(self, labels: Ints, weights: Floats | NDArray[np.bool_] | float = 1.0) -> csr_array:
        """Labels by groups: the sums of the rows' weights."""
        return _sums(labels, self.groups, weights, self.group_count)


class BlockMeans:
    """`observed` marks the rows that were measured, and so decide how far the intervals can be trusted."""

    def __init__(self, layout: Layout, observed: NDArray[np.bool_]) -> None:
        self._layout = layout
        self._sizes = sizes = layout.sizes
        cells = _renumbered(layout.clusters * (layout.subsets.max(initial=0) + 1) + layout.subsets)
        paired = _are_shared(layout.cross(cells))
        self._blocks = cells if paired else _renumbered(layout.subsets)

        counts = layout.cross(self._blocks)
        self._block_sizes = np.maximum(counts.sum(1), 1)
        self._mixes = diags_array(1 / self._block_sizes) @ counts
        overlap = (counts.T @ self._mixes).toarray()
        joined = connected_components(csr_array(overlap), directed=False)[1]
        # Blocks fix only the differences. Each set of joined groups is also held to the mean of its own rows.
        self._level = (joined[:, None] == joined) * (sizes / np.maximum(np.bincount(joined, sizes), 1)[joined])[:, None]
        self._inverse = np.linalg.inv(np.diag(np.maximum(sizes, 1)) - overlap + self._level * sizes)

        seen = layout.cross(layout.clusters, observed)
        shares = seen @ diags_array(1 / np.maximum(seen.sum(0), 1))
        # Kish's effective number of clusters.
        concentration = shares.power(2).sum(0)
        varied = (concentration > 0) & (concentration < 1 - 1e-9)
        self.freedom: Floats = np.where(varied, np.maximum(1 / np.where(varied, concentration, 1) - 1, 1), 0)
        # A cluster pulls the mean towards itself, which hides part of its deviation (Bell and McCaffrey 2002).
        self._stretch = 1 / np.sqrt(1 - (shares @ diags_array(1.0 * varied)).max(axis=1).toarray().ravel())
        self.shared_freedom: Floats | float = np.inf
        if paired:
            shared = (seen.sign().T @ layout.cross(layout.clusters).sign()).toarray()
            self.shared_freedom = np.maximum(np.minimum(shared, shared.T) - 1, 0)

    def means(self, values: Floats) -> Floats:
        """NaN for a group with no rows."""
        sums = self._layout.sums
        means = self._inverse @ (sums(self._within_blocks(values)) + self._level @ sums(values))
        return np.where(self._sizes > 0, means, np.nan)

    def covariance(self, values: Floats) -> Floats:
        """Of the means: the sandwich, with a term for each cluster."""
        layout = self._layout
        deviations = values - self.means(values)[layout.groups]
        residuals = self._within_blocks(deviations)
        by_block = _sums(layout.clusters, self._blocks, residuals, len(self._block_sizes))
        terms = hstack([layout.cross(layout.clusters, residuals), by_block, layout.cross(layout.clusters, deviations)])
        terms = diags_array(self._stretch) @ terms.tocsr()
        effects = np.vstack([self._inverse.T, -self._mixes @ self._inverse.T, (self._inverse @ self._level).T])
        return np.asarray(effects.T @ ((terms.T @ terms) @ effects))

    def estimates(self, values: Floats) -> GroupEstimates:
        return GroupEstimates(
            values=self.means(values),
            covariance=self.covariance(values),
            freedom=self.freedom,
            shared_freedom=self.shared_freedom,
        )

    def _within_blocks(self, values: Floats) -> Floats:
        return values - (np.bincount(self._blocks, values, minlength=1) / self._block_sizes)[self._blocks]


def _are_shared(counts: csr_array) -> bool:
    """Whether the groups share their clusters by design, and don't just have a few in common by accident."""
    shared = counts.sign().sum(1) > 1
    return bool(shared.sum() >= _FEWEST_SHARED or (2 * (shared @ counts) > counts.sum(0)).sum() > 1)


def _renumbered(labels: Ints) -> Ints:
    return np.unique(labels, return_inverse=True)[1]


def _sums(rows: Ints, columns: Ints, weights: Floats | NDArray[np.bool_] | float, width: int) -> csr_array:
    shape = rows.max(initial=0) + 1, width
    return csr_array((weights * np.ones(len(rows)), (rows, columns)), shape=shape)
