"""Estimates for several groups, which may be correlated, and the differences between them."""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass
from string import ascii_letters
from typing import NamedTuple

import numpy as np

from asyncbench.stats.jackknife import ALPHA, Floats, critical_t


class Interval(NamedTuple):
    """An estimate with its confidence interval, as far as there is data for them."""

    value: float | None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class GroupEstimates:
    names: tuple[str, ...]
    """Sorted. The arrays follow this order, and the methods take places in it."""
    values: Floats
    """NaN for a group that has no estimate."""
    covariance: Floats
    freedom: Floats
    """Each group's degrees of freedom: 0 where there is too little for an interval."""

    @property
    def order(self) -> list[int]:
        """The groups that have a value, highest first."""
        return [int(group) for group in np.argsort(-self.values, kind="stable") if np.isfinite(self.values[group])]

    @property
    def decided(self) -> bool:
        """Whether the highest group is surely above every other one. A group with no value leaves that open."""
        order = self.order
        if len(order) < max(len(self.names), 2):
            return False
        return all((self.difference(order[0], rival).low or 0) > 0 for rival in order[1:])

    def interval(self, group: int, *, alpha: float = ALPHA) -> Interval:
        return _student(self.values[group], self.covariance[group, group], self.freedom[group], alpha)

    def difference(self, first: int, second: int, *, alpha: float = ALPHA) -> Interval:
        """The first less the second. It is paired as far as they share clusters."""
        # The smaller freedom is right for paired groups, and errs on the wide side for independent ones.
        freedom = min(self.freedom[first], self.freedom[second])
        variance = difference_variance(self.covariance, first, second)
        return _student(self.values[first] - self.values[second], variance, freedom, alpha)


def difference_variance(covariance: Floats, first: int, second: int) -> float:
    return float(covariance[first, first] + covariance[second, second] - 2 * covariance[first, second])


def letters(names: Sequence[str], apart: Container[tuple[str, str]]) -> dict[str, str]:
    """Letters such that two names share one just where they are not `apart`, in either order."""

    def alike(a: str, b: str) -> bool:
        return (a, b) not in apart and (b, a) not in apart

    groups: list[set[str]] = []
    for place, name in enumerate(names):
        for other in [*names[place + 1 :], name]:
            if alike(name, other) and not any({name, other} <= group for group in groups):
                members = {name, other}
                for candidate in names:
                    if all(alike(candidate, member) for member in members):
                        members.add(candidate)
                groups.append(members)
    marks = [ascii_letters[place] if place < len(ascii_letters) else chr(0x100 + place) for place in range(len(groups))]
    return {name: "".join(mark for mark, group in zip(marks, groups, strict=True) if name in group) for name in names}


def _student(value: float, variance: float, freedom: float, alpha: float) -> Interval:
    if math.isnan(value):
        return Interval(None)
    if not freedom:
        return Interval(float(value))
    reach = critical_t(freedom, alpha) * math.sqrt(max(variance, 0))
    return Interval(float(value), float(value - reach), float(value + reach))
