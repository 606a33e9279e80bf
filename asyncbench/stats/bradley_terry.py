"""Groups' strengths from votes between pairs of them, by the Bradley-Terry model.

A group whose strength is higher by d wins with probability 1 / (1 + exp(-d)).
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from asyncbench.stats.groups import GroupEstimates
from asyncbench.stats.jackknife import Floats, Ints

_MOST_STEPS = 200


@dataclass(frozen=True, slots=True)
class NeverMet:
    """No vote joins these sets of groups, directly or through others, so no group has a strength."""

    sets: tuple[tuple[int, ...], ...]


@dataclass(frozen=True, slots=True)
class NeverLost:
    """These groups won every vote against the rest, so the votes don't say how far above they are."""

    groups: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class NeverWon:
    """These groups lost every vote against the rest, so the votes don't say how far below they are."""

    groups: tuple[int, ...]


Finding = NeverMet | NeverLost | NeverWon


@dataclass(frozen=True, slots=True, kw_only=True)
class Strengths:
    estimates: GroupEstimates
    """Natural logarithms with mean 0. Where some groups never lost or never won, only the largest set whose
    members all beat one another, directly or through others, has values: the highest need not be the best."""
    votes: Ints
    wins: Floats
    """For each group, with half for a tie."""
    findings: tuple[Finding, ...]
    """Why some groups have no value. Empty where all have one."""
    standing: Floats
    """What orders the groups: their strengths if all have one. NaN where some never met."""


def strengths(a: Ints, b: Ints, outcomes: Floats, clusters: ArrayLike | None = None) -> Strengths:
    """Groups are numbered from 0. `outcomes` is 1 where `a` won, 0 where `b` did, 0.5 for a tie and NaN for no answer.

    Votes that share a cluster, such as a voter or a prompt, move together. `clusters` may have two columns, such as
    each side's image in order, and votes that share either label then do. Votes within one group are left out.
    """
    count = max(a.max(), b.max()) + 1
    counted = np.isfinite(outcomes) & (a != b)
    beats = np.zeros((count, count))
    np.add.at(beats, (a[counted], b[counted]), outcomes[counted])
    np.add.at(beats, (b[counted], a[counted]), 1 - outcomes[counted])
    findings, members = _comparable(beats)

    values, covariance, freedom = np.full(count, np.nan), np.zeros((count, count)), np.zeros(count)
    if len(members) > 1:
        block = np.ix_(members, members)
        values[members], covariance[block] = _fit(beats[block])
        used = counted & np.isin(a, members) & np.isin(b, members)
        a, b = a[used], b[used]
        freedom[members] = np.bincount(np.concatenate([a, b]), minlength=count)[members] - 1
        if clusters is not None:
            shared = np.asarray(clusters).reshape(len(outcomes), -1)[used]
            surprises = outcomes[used] - _chance(values[a] - values[b])
            covariance, freedom = _clustered(covariance, a, b, surprises, shared)
    standing = values
    if findings and not isinstance(findings[0], NeverMet):
        # One more tie for each group, shared among its rivals, lets an unbroken record count for as much as it shows.
        standing = _fit(beats + (1 - np.eye(count)) / (2 * count - 2))[0]
    return Strengths(
        estimates=GroupEstimates(values=values, covariance=covariance, freedom=freedom),
        votes=np.rint((beats + beats.T).sum(1)).astype(np.intp),
        wins=beats.sum(1),
        findings=findings,
        standing=standing,
    )


def _comparable(beats: Floats) -> tuple[tuple[Finding, ...], Ints]:
    """Strengths are finite only among groups that all beat one another, if only through others (Ford 1957)."""

    def sets(connection: Literal["weak", "strong"]) -> list[Ints]:
        count, labels = connected_components(csr_array(beats), connection=connection)
        return sorted((np.flatnonzero(labels == label) for label in range(count)), key=lambda s: (-len(s), s[0]))

    if len(apart := sets("weak")) > 1:
        return (NeverMet(tuple(tuple(members.tolist()) for members in apart)),), np.arange(0)
    circles = sets("strong")
    findings: list[Finding] = []
    # The largest set needs no finding of its own if it is the one that has strengths.
    for members in circles[1:] if circles and len(circles[0]) > 1 else circles:
        others = np.setdiff1d(np.arange(len(beats)), members)
        won, lost = beats[np.ix_(members, others)].any(), beats[np.ix_(others, members)].any()
        if won != lost:
            findings.append((NeverLost if won else NeverWon)(tuple(members.tolist())))
    return tuple(findings), circles[0] if circles else np.arange(0)


def _chance(lead: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(lead / 2))


def _fit(beats: Floats) -> tuple[Floats, Floats]:
    """The strengths of greatest likelihood, by Newton's method, and their covariance if votes are independent."""
    met, values = beats + beats.T, np.zeros(len(beats))
    for _ in range(_MOST_STEPS):
        chances = _chance(values[:, None] - values)
        weights = met * chances * (1 - chances)
        # Only differences matter. Adding a constant, and taking it off again, inverts among strengths of mean 0.
        covariance = np.linalg.inv(np.diag(weights.sum(1)) - weights + 1 / len(beats)) - 1 / len(beats)
        step = covariance @ (beats - met * chances).sum(1)
        values += step / max(np.abs(step).max(), 1)
        if np.abs(step).max() < 1e-9:
            break
    return values, covariance


def _clustered(independent: Floats, a: Ints, b: Ints, surprises: Floats, shared: ArrayLike) -> tuple[Floats, Floats]:
    """The sandwich covariance, and each group's degrees of freedom. `shared` has one or two labels a vote."""
    codes = np.unique(np.asarray(shared), return_inverse=True)[1].reshape(len(a), -1)
    own, other = codes[:, 0], codes[:, -1]
    has_two = own != other

    def totals(of_first: Ints, of_second: Ints, weights: Floats, sign: int = -1) -> csr_array:
        """Labels by groups: each vote's weight goes to its first group, and with `sign` to its second."""
        places = (np.concatenate([of_first, of_second]), np.concatenate([a, b]))
        return csr_array((np.concatenate([weights, sign * weights]), places), shape=(2 * len(a), len(independent)))

    by_label = totals(own, own, surprises) + totals(other, other, surprises * has_two)
    # Votes that share both labels have been counted twice (Aronow, Samii and Assenova 2015).
    both = np.unique(codes.min(1) * (codes.max() + 1) + codes.max(1), return_inverse=True)[1]
    twice = totals(both, both, surprises * has_two)
    # Kish's effective number of each group's own clusters.
    sizes = totals(own, other, np.ones(len(a)), 1)
    effective = sizes.sum(0) ** 2 / np.maximum(sizes.power(2).sum(0), 1)
    freedom = np.maximum(effective - 1, 1)
    correction = np.sqrt(1 + 1 / freedom)
    scatter = (by_label.T @ by_label - twice.T @ twice).toarray() * np.outer(correction, correction)

    # Few clusters can show too little spread by chance, so in no direction is it let fall below independence.
    scales, axes = np.linalg.eigh(independent)
    root = axes * np.sqrt(np.maximum(scales, 0))
    effects, directions = np.linalg.eigh(root.T @ scatter @ root)
    covariance = (root @ directions * np.maximum(effects, 1)) @ (root @ directions).T
    return covariance, np.where(effective > 1, freedom, 0)
