"""Estimates for several groups, which may be correlated, and the differences between them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from string import ascii_letters
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from asyncbench.stats.jackknife import ALPHA, Floats, Ints, critical_t


class Interval(NamedTuple):
    """An estimate with its confidence interval, as far as there is data for them."""

    value: float | None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, kw_only=True)
class GroupEstimates:
    """A group is known by its place in the arrays."""

    values: Floats
    """NaN for a group that has no estimate."""
    covariance: Floats
    freedom: Floats
    """Each group's degrees of freedom: 0 where there is too little for an interval."""
    shared_freedom: Floats | float = math.inf
    """For each two groups: the most that their difference has, where it rests on the clusters that they share."""

    @property
    def order(self) -> list[int]:
        """The groups that have a value, highest first."""
        return [int(group) for group in np.argsort(-self.values, kind="stable") if np.isfinite(self.values[group])]

    @cached_property
    def margins(self) -> Floats:
        """For each two groups: half the width of their difference's interval, or NaN where it has none."""
        # The smaller freedom is right for paired groups, and errs on the wide side for independent ones.
        freedom = np.minimum(np.minimum.outer(self.freedom, self.freedom), self.shared_freedom)
        distinct, places = np.unique(freedom, return_inverse=True)
        t = np.array([critical_t(each, ALPHA) if each > 0 else np.nan for each in distinct])
        return np.asarray(t[places].reshape(freedom.shape) * np.sqrt(difference_variances(self.covariance)))

    @property
    def leads(self) -> Floats:
        """For each two groups: the first's value less the second's."""
        return np.subtract.outer(self.values, self.values)

    @cached_property
    def above(self) -> NDArray[np.bool_]:
        """For each two groups: whether the first is surely the higher."""
        return self.leads > self.margins

    @property
    def decided(self) -> bool:
        """Whether some group is surely above every other one. A group with no value leaves that open."""
        return len(self.values) > 1 and bool((self.above.sum(1) == len(self.values) - 1).any())

    def interval(self, group: int) -> Interval:
        t = critical_t(self.freedom[group], ALPHA) if self.freedom[group] else math.nan
        return _interval(self.values[group], t * math.sqrt(max(self.covariance[group, group], 0)))

    def difference(self, first: int, second: int) -> Interval:
        """The first less the second. It is paired as far as they share clusters."""
        return _interval(self.values[first] - self.values[second], self.margins[first, second])


def difference_variances(covariance: Floats) -> Floats:
    return np.maximum(np.add.outer(covariance.diagonal(), covariance.diagonal()) - 2 * covariance, 0)


def coded(labels: Sequence[str]) -> tuple[list[str], Ints]:
    """The distinct labels in order, and each one's place among them.

    numpy would give every label the room of the longest, and one cell of a user's table can be very long.
    """
    places = {label: place for place, label in enumerate(sorted(set(labels)))}
    return list(places), np.array([places[label] for label in labels], dtype=np.intp)


def letters(apart: NDArray[np.bool_]) -> list[str]:
    """For each group, letters such that two groups share one just where they are not `apart`, in either order."""
    # Sets of groups are the bits of an integer, which keeps this quick for hundreds of groups.
    alike = [int.from_bytes(np.packbits(row, bitorder="little"), "little") for row in ~(apart | apart.T)]
    unlettered, marks = list(alike), [""] * len(alike)
    count = 0
    for group in range(len(alike)):
        while unlettered[group]:
            members = 1 << group | _lowest_bit(unlettered[group] & ~(1 << group))
            candidates = alike[group] & alike[members.bit_length() - 1]
            while joining := _lowest_bit(candidates & ~members):
                members |= joining
                candidates &= alike[joining.bit_length() - 1]
            for member in (member for member in range(len(alike)) if members >> member & 1):
                marks[member] += ascii_letters[count] if count < len(ascii_letters) else chr(0x100 + count)
                unlettered[member] &= ~members
            count += 1
    return marks


def _lowest_bit(bits: int) -> int:
    return bits & -bits


def _interval(value: float, margin: float) -> Interval:
    if math.isnan(value):
        return Interval(None)
    return (
        Interval(float(value)) if math.isnan(margin) else Interval(*map(float, (value, value - margin, value + margin)))
    )
