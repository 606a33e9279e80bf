"""Groups' values from ratings or from votes, with whatever keeps them from being trusted."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asyncbench.core.items import Notice
from asyncbench.scoring.caveats import ENOUGH, listed
from asyncbench.stats.blocks import Layout
from asyncbench.stats.bradley_terry import Finding, NeverLost, NeverMet, strengths
from asyncbench.stats.groups import GroupEstimates
from asyncbench.stats.jackknife import Floats, Ints
from asyncbench.stats.ppi import GroupMeans, group_means, model_means
from asyncbench.stats.sampling import FEWEST_TRUTHS
from asyncbench.stats.sensitivity import only_if_random

_INTERVALS = "with Student's intervals that allow for any clusters, each 95% by itself"
_MIXES = "over one mix of clusters and subsets"


@dataclass(frozen=True, slots=True)
class Rows:
    groups: Ints
    """A column for each side."""
    judged: Floats
    """The judge's rating, or its vote as the first side's share. NaN where there is none."""
    truths: Floats
    clusters: Ints
    subsets: Ints
    places: Ints
    """In the list of items."""
    draws: Ints
    """The order in which a random sample takes the rows."""

    @property
    def are_peoples(self) -> bool:
        """Whether the judge's answers are the truths themselves."""
        return bool(np.isfinite(self.truths).any()) and np.array_equal(self.judged, self.truths, equal_nan=True)

    def take(self, chosen: NDArray[np.bool_]) -> "Rows":
        return Rows(*(getattr(self, each.name)[chosen] for each in fields(self)))


@dataclass(frozen=True, slots=True, kw_only=True)
class Fit:
    names: list[str]
    estimates: GroupEstimates
    """Higher is better."""
    sign: int = 1
    """An estimate times this is on the user's own scale."""
    standing: Floats
    """What orders the groups. One may have a place without an estimate."""
    support: Ints
    """How many ratings or votes each group's place rests on."""
    figures: dict[str, NDArray[Any]]
    """By the name of a field of `Group`."""
    about: dict[str, Any]
    """By the name of a field of `Ranking`."""
    warnings: list[Notice]
    doubts: list[Notice] = field(default_factory=list)
    """Warnings under which the order may be the wrong one, so that no group is named as the best."""
    only_if_random: NDArray[np.bool_] | None = None
    """For each two groups: whether the first's lead could come from how the rated rows were chosen."""


def fit_groups(rows: Rows, names: list[str], lower_is_better: bool | None) -> Fit:
    """Only the groups that are in these rows are fitted."""
    present, groups = np.unique(rows.groups, return_inverse=True)
    rows, names = replace(rows, groups=groups.reshape(rows.groups.shape)), [names[group] for group in present]
    return _from_votes(rows, names) if rows.groups.shape[1] == 2 else _from_ratings(rows, names, lower_is_better)


def _from_ratings(rows: Rows, names: list[str], lower_is_better: bool | None) -> Fit:
    # People's ratings can't stand in for a model's: they would seem to foretell themselves, and narrow the intervals.
    judged = np.full(len(rows.judged), np.nan) if rows.are_peoples else rows.judged
    sign = -1 if lower_is_better else 1
    layout = Layout(len(names), rows.groups[:, 0], rows.clusters, rows.subsets)
    found = group_means(judged, sign * rows.truths, layout)
    unchecked = Notice(
        code="judge_unchecked",
        message="No human rating has checked this ranking. A model may favour some groups, and more images only make "
        f"it surer. Have people rate about {ENOUGH} random images of each group, and join their ratings with --truths.",
    )
    fit = Fit(
        names=names,
        estimates=found.estimates,
        standing=found.estimates.values,
        support=found.items,
        figures={"items": found.items, "rated": found.rated, "model_mean": found.model_means},
        about={"measure": "model_mean", "method": f"the model's means {_MIXES}, {_INTERVALS}"},
        warnings=[unchecked],
    )
    if not found.rated.any():
        return replace(fit, doubts=list(_gap_doubts(found, judged, rows.groups[:, 0], names)))
    few = [f"{name} ({count})" for name, count in zip(names, found.rated, strict=True) if count < FEWEST_TRUTHS]
    message = f"A corrected value needs {FEWEST_TRUTHS} human ratings or more. Rate more images of: {listed(few)}."
    way = "people's means" if rows.are_peoples else "prediction-powered inference (one slope)"
    alone = model_means(judged, layout).estimates.order if np.isfinite(judged).any() else []
    about = {
        "measure": "human_mean",
        "method": f"{way} {_MIXES}, {_INTERVALS}",
        "narrowing": found.narrowing if (found.rated < found.items).any() and np.isfinite(judged).any() else None,
        "more_ratings": found.more_ratings,
        "judges_best": names[alone[0]] if alone else None,
    }
    rated = rows.take(np.isfinite(rows.truths))
    sums, counts = (np.bincount(rated.groups[:, 0], weights, len(names)) for weights in (rated.truths, None))
    agreeing = -judged if found.opposed else judged
    wanted = {} if found.wanted is None else {"more_ratings": found.wanted}
    return replace(
        fit,
        sign=sign,
        support=found.rated,
        figures=fit.figures | {"rated_mean": sums / np.where(counts, counts, np.nan)} | wanted,
        about=about,
        warnings=[Notice(code="few_ratings", message=message)] * bool(few),
        doubts=list(_rating_doubts(found, names, lower_is_better)),
        only_if_random=only_if_random(found.estimates, agreeing, sign * rows.truths, layout, rows.draws),
    )


def _gap_doubts(found: GroupMeans, judged: Floats, groups: Ints, names: list[str]) -> Iterator[Notice]:
    """A judge may refuse just the worst images, so a winner that lacks more ratings than a rival must not need that."""
    if not found.estimates.decided:
        return
    values, top = found.estimates.values, found.estimates.order[0]
    lacking = 1 - found.items / np.bincount(groups)
    if ((lacking[top] - lacking) * (values[top] - np.nanmin(judged)) > values[top] - values).any():
        yield Notice(
            code="leader_unjudged",
            message=f"The judge has no rating for {lacking[top]:.0%} of the images of {names[top]}, which would lose "
            "its lead if those are its worst. No group is named as the best until more of them are rated.",
        )


def _rating_doubts(found: GroupMeans, names: list[str], lower_is_better: bool | None) -> Iterator[Notice]:
    if found.opposed and lower_is_better is None:
        yield Notice(
            code="direction_unknown",
            message="The judge's ratings fall as the truths rise, so no group is named as the best. If a lower truth "
            "is the better, give --lower-is-better. If a higher one is, give --lower-is-better=false.",
        )
    if picked := [names[group] for group in found.hand_picked]:
        yield Notice(
            code="ratings_not_random",
            message=f"The images that people rated are unlike the rest in {listed(picked)}, so its value may be "
            "far off, and no group is named as the best. Have people rate a random sample, and use only that.",
        )


def _from_votes(rows: Rows, names: list[str]) -> Fit:
    independent = rows.clusters.ndim == 1 and len(np.unique(rows.clusters)) == len(rows.clusters)
    found = strengths(rows.groups[:, 0], rows.groups[:, 1], rows.judged, None if independent else rows.clusters)
    return Fit(
        names=names,
        estimates=found.estimates,
        standing=found.standing,
        support=found.votes,
        figures={"items": found.votes, "wins": found.wins},
        about={
            "measure": "strength",
            "method": f"Bradley-Terry by maximum likelihood, {_INTERVALS}",
            "wins": _wins(rows.take(np.isfinite(rows.judged)), names),
        },
        warnings=[*(_finding_warning(finding, names) for finding in found.findings), *_judge_warnings(rows)],
        doubts=list(_vote_doubts(rows, found.estimates, names)),
    )


def _wins(votes: Rows, names: list[str]) -> dict[str, dict[str, float]]:
    wins = np.zeros((len(names), len(names)))
    np.add.at(wins, tuple(votes.groups.T), votes.judged)
    np.add.at(wins, tuple(votes.groups.T[::-1]), 1 - votes.judged)
    return {
        name: {names[rival]: wins[group, rival] for rival in np.flatnonzero(wins[group] + wins[:, group])}
        for group, name in enumerate(names)
    }


def _vote_doubts(rows: Rows, estimates: GroupEstimates, names: list[str]) -> Iterator[Notice]:
    """More pairs only make a judge surer of its own taste, so people's votes must not point to another group."""
    if rows.are_peoples or not estimates.decided:
        return
    people, top = strengths(rows.groups[:, 0], rows.groups[:, 1], rows.truths), estimates.order[0]
    ahead = (people.standing > people.standing[top] + 1e-9) & (people.votes >= FEWEST_TRUTHS)
    if ahead.any():
        yield Notice(
            code="judge_contradicted",
            message=f"The judge puts {names[top]} first, but people's votes put "
            f"{listed(names[group] for group in np.flatnonzero(ahead))} above it, so no group is named as the best. "
            "Rank the table of people's votes, or have them vote on more pairs.",
        )


def _finding_warning(finding: Finding, names: list[str]) -> Notice:
    if isinstance(finding, NeverMet):
        sets = listed(f"({listed(names[group] for group in groups)})" for groups in finding.sets)
        message = f"No vote joins these sets of groups, so none has a strength: {sets}. Add pairs across them."
        return Notice(code="never_met", message=message)
    verb, side = ("lost", "above") if isinstance(finding, NeverLost) else ("won", "below")
    return Notice(
        code=f"never_{verb}",
        message=f"{listed(names[group] for group in finding.groups)} never {verb} against the rest, so the votes "
        f"don't say how far {side} them that is. Only groups that both beat and lose to each other have strengths. "
        "Add more pairs.",
    )


def _judge_warnings(rows: Rows) -> Iterator[Notice]:
    """Unlike ratings, votes are not corrected by people's."""
    checked = np.isfinite(rows.judged) & np.isfinite(rows.truths)
    if not checked.any():
        yield Notice(
            code="judge_unchecked",
            message="No human vote has checked this ranking, and a model may favour some groups. Put people's "
            "choices for some pairs in a column 'winner'. If these votes are people's, give them as --truth-column.",
        )
    elif not rows.are_peoples:
        alike = int((rows.judged == rows.truths).sum())
        yield Notice(
            code="judge_uncorrected",
            message=f"The strengths are the judge's own, and it voted as people did on {alike:,} of {checked.sum():,} "
            "pairs. For people's strengths, rank the table of their votes.",
        )
