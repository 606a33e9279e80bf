"""Ranking the things that made the images, such as generators, by a judge's ratings or votes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asyncbench.config.options import Parser
from asyncbench.core.errors import SetupError
from asyncbench.core.evidence import Evidence, Outcome
from asyncbench.core.items import Notice
from asyncbench.core.results import Versions
from asyncbench.core.standings import Group, Pair, Ranking
from asyncbench.scoring.breakdowns import MOST_VALUES
from asyncbench.scoring.caveats import ENOUGH, failure_warnings, listed
from asyncbench.scoring.fields import fields_of, require_moderate
from asyncbench.scoring.outcomes import judge
from asyncbench.scoring.reply_checks import reply_warnings
from asyncbench.scoring.tabulation import clusters_of
from asyncbench.stats.bradley_terry import Finding, NeverLost, NeverMet, strengths
from asyncbench.stats.groups import GroupEstimates, letters
from asyncbench.stats.jackknife import Floats, Ints
from asyncbench.stats.ppi import FEWEST_TRUTHS, group_means
from asyncbench.tables.table import folded
from asyncbench.tasks.item_scores import column
from asyncbench.tasks.winners import TIE

_MOST_GROUPS = 200
_VOTES = {"A": 1.0, "B": 0.0, TIE: 0.5}
_INTERVALS = "with Student's intervals that allow for any clusters, each 95% by itself"
_SAID_ELSEWHERE = ("no_truth_column", "truth_scale_unknown")


@dataclass(frozen=True, slots=True)
class _Rows:
    groups: NDArray[np.str_]
    """A column for each side."""
    judged: Floats
    """The judge's rating, or its vote as the first side's share. NaN where there is none."""
    truths: Floats
    clusters: Ints
    places: Ints
    """In the list of items."""

    @property
    def are_peoples(self) -> bool:
        """Whether the judge's answers are the truths themselves."""
        return bool(np.isfinite(self.truths).any()) and np.array_equal(self.judged, self.truths, equal_nan=True)

    def take(self, chosen: NDArray[np.bool_]) -> "_Rows":
        return _Rows(*(getattr(self, each.name)[chosen] for each in fields(self)))

    def split(self, labels: Sequence[str]) -> dict[str, "_Rows"]:
        """`labels` has one for each item."""
        own = np.array(labels)[self.places]
        return {label: self.take(own == label) for label in dict.fromkeys(own.tolist())}


@dataclass(frozen=True, slots=True, kw_only=True)
class _Fit:
    estimates: GroupEstimates
    figures: dict[str, NDArray[Any]]
    """By the name of a field of `Group`."""
    about: dict[str, Any]
    """By the name of a field of `Ranking`."""
    warnings: list[Notice]
    unbeaten: list[str] = field(default_factory=list)


def rank(evidence: Evidence, columns: Sequence[str], *, by: Sequence[str] = (), parser: Parser = "robust") -> Ranking:
    """One of the items' fields names the group of a rated image, and two name those of a pair."""
    _check_kind(evidence, columns)
    table, outcomes = fields_of(evidence), judge(evidence, parser=parser)
    columns = [table.require(name, "Correct --group-column.") for name in columns]
    groups = np.array([[" ".join(text.split()) for text in table.texts(name)] for name in columns]).T
    named = (groups != "").all(1)
    if not 2 <= (count := len(np.unique(groups[named]))) <= _MOST_GROUPS:
        raise SetupError(
            f"A ranking takes 2 to {_MOST_GROUPS} groups, and there are {count:,} in {' and '.join(columns)}. "
            "Give --group-column the column that says what made each image."
        )
    every = _Rows(
        groups,
        column([_VOTES.get(str(each.prediction), each.prediction) for each in outcomes]),
        column([_VOTES.get(str(each.item.truth), each.item.truth) for each in outcomes]),
        clusters_of(evidence, outcomes),
        np.arange(len(outcomes)),
    )
    require_moderate(every.judged, every.truths)
    about = {"run": evidence.source, "name": evidence.name, "columns": columns, "versions": Versions(parser=parser)}
    rows = every.take(named)
    parts = rows.split([item.subset for item in evidence.items])
    rows = _mean_of_attributes(list(parts.values())) if evidence.items[0].part_of else rows
    whole = _ranking(rows, about)
    rankings = {name: _ranking(own, about) for name, own in parts.items() if len(parts) > 1}
    breakdowns = {}
    for name in (table.require(name, "Correct --by.") for name in by):
        if len(set(labels := [text or "(blank)" for text in table.texts(name)])) > MOST_VALUES:
            raise SetupError(f"--by {name} has over {MOST_VALUES} values. Group them in a column of their own.")
        breakdowns[name] = {label: _ranking(own, about) for label, own in rows.split(labels).items()}
    warnings = [*whole.warnings, *_data_warnings(evidence, outcomes, named), *_spelling_warnings(whole.groups)]
    if not rows.are_peoples:
        warnings += reply_warnings(evidence, outcomes)
    codes = {notice.code for notice in warnings}
    for name, part in rankings.items():
        warnings += (replace(n, message=f"In {name}: {n.message}") for n in part.warnings if n.code not in codes)
    return whole.model_copy(update={"subsets": rankings, "by": breakdowns, "warnings": warnings})


def _check_kind(evidence: Evidence, columns: Sequence[str]) -> None:
    tasks = {item.task for item in evidence.items}
    if "choice" in tasks:
        raise SetupError(f"A ranking is made from ratings or pairs, and {evidence.source} has questions.")
    if "pair" in tasks and len(columns) != 2:
        raise SetupError("These are pairs. Give --group-column twice: the group of image A, then that of image B.")
    if "pair" not in tasks and len(columns) != 1:
        raise SetupError("These are ratings. Give one --group-column: the column that says what made each image.")
    scales = {(item.scale, evidence.benchmark.subsets[item.subset].truth_scale) for item in evidence.items}
    if len(scales) > 1 and not evidence.items[0].part_of:
        raise SetupError("The subsets are rated on different scales. Choose one with --subset.")


def _mean_of_attributes(parts: list[_Rows]) -> _Rows:
    """A row that lacks one attribute has no mean: that of the others would be of something else."""
    judged, truths = np.mean([(part.judged, part.truths) for part in parts], axis=0)
    return replace(parts[0], judged=judged, truths=truths)


def _ranking(rows: _Rows, about: dict[str, Any]) -> Ranking:
    fit = _from_votes(rows) if rows.groups.shape[1] == 2 else _from_ratings(rows)
    estimates, names, valued = fit.estimates, fit.estimates.names, fit.estimates.order
    pairs = []
    for a, b in combinations(valued, 2):
        difference, low, high = estimates.difference(a, b)
        items = int(fit.figures["items"][[a, b]].min())
        pairs.append(Pair(a=names[a], b=names[b], difference=difference, low=low, high=high, items=items))
    apart = {(pair.a, pair.b) for pair in pairs if pair.apart}
    shared = letters([names[place] for place in valued], apart)
    order = dict.fromkeys([*map(names.index, fit.unbeaten), *valued, *range(len(names))])
    groups = [
        Group(
            name=names[place],
            **estimates.interval(place)._asdict(),
            letters=shared.get(names[place], ""),
            **{name: own[place].item() for name, own in fit.figures.items() if np.isfinite(own[place])},
        )
        for place in order
    ]
    # Where the first two are level, only the alphabet has put one of them first.
    leads = len(fit.unbeaten) == 1 if fit.unbeaten else bool(pairs and pairs[0].difference)
    best = groups[0].name if leads else None
    warnings = fit.warnings
    if few := [names[place] for place in valued if estimates.freedom[place] < FEWEST_TRUTHS - 1]:
        message = (
            f"The values of {listed(few)} rest on fewer than {FEWEST_TRUTHS} independent items or clusters, "
            "so their intervals are rough or missing. Add items from other clusters."
        )
        warnings = [*warnings, Notice(code="few_clusters", message=message)]
    return Ranking(
        best=best,
        decided=estimates.decided,
        tied=[group.name for group in groups[1:] if best and (best, group.name) not in apart],
        groups=groups,
        pairs=pairs,
        warnings=warnings,
        **about | fit.about,
    )


def _from_ratings(rows: _Rows) -> _Fit:
    # People's ratings can't stand in for a model's: they would seem to foretell themselves, and narrow the intervals.
    judged = np.full(len(rows.judged), np.nan) if rows.are_peoples else rows.judged
    found = group_means(judged, rows.truths, rows.groups[:, 0], rows.clusters)
    figures: dict[str, NDArray[Any]] = {"items": found.items, "rated": found.rated, "model_mean": found.model_means}
    if not found.corrected:
        message = (
            "No human rating has checked this ranking. A model may favour some groups, and more images only make "
            f"it surer. Have people rate about {ENOUGH} random images of each group, and give their --truth-column."
        )
        return _Fit(
            estimates=found.estimates,
            figures=figures,
            about={"measure": "model_mean", "method": f"the model's means, {_INTERVALS}"},
            warnings=[Notice(code="judge_unchecked", message=message)],
        )
    counts = zip(found.estimates.names, found.rated, strict=True)
    few = [f"{name} ({count})" for name, count in counts if count < FEWEST_TRUTHS]
    message = f"A corrected value needs {FEWEST_TRUTHS} human ratings or more. Rate more images of: {listed(few)}."
    way = "people's means" if rows.are_peoples else "prediction-powered inference (one slope)"
    about = {
        "measure": "human_mean",
        "method": f"{way}, {_INTERVALS}",
        "narrowing": found.narrowing if (found.rated < found.items).any() and np.isfinite(judged).any() else None,
        "more_ratings": found.more_ratings,
    }
    warnings = [Notice(code="few_ratings", message=message)] if few else []
    return _Fit(estimates=found.estimates, figures=figures, about=about, warnings=warnings)


def _from_votes(rows: _Rows) -> _Fit:
    independent = rows.clusters.ndim == 1 and len(np.unique(rows.clusters)) == len(rows.clusters)
    found = strengths(rows.groups[:, 0], rows.groups[:, 1], rows.judged, None if independent else rows.clusters)
    return _Fit(
        estimates=found.estimates,
        figures={"items": found.votes, "wins": found.wins},
        about={"measure": "strength", "method": f"Bradley-Terry by maximum likelihood, {_INTERVALS}"},
        warnings=[*map(_finding_warning, found.findings), *_judge_warnings(rows)],
        unbeaten=[name for finding in found.findings if isinstance(finding, NeverLost) for name in finding.groups],
    )


def _finding_warning(finding: Finding) -> Notice:
    if isinstance(finding, NeverMet):
        sets = listed(f"({listed(groups)})" for groups in finding.sets)
        message = f"No vote joins these sets of groups, so none has a strength: {sets}. Add pairs across them."
        return Notice(code="never_met", message=message)
    verb, side = ("lost", "above") if isinstance(finding, NeverLost) else ("won", "below")
    return Notice(
        code=f"never_{verb}",
        message=f"{listed(finding.groups)} never {verb} against the rest, so the votes don't say how far {side} "
        "them that is. Only groups that both beat and lose to each other have strengths. Add more pairs.",
    )


def _judge_warnings(rows: _Rows) -> Iterator[Notice]:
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


def _data_warnings(evidence: Evidence, outcomes: list[Outcome], named: NDArray[np.bool_]) -> Iterator[Notice]:
    yield from (notice for notice in evidence.benchmark.notices if notice.code not in _SAID_ELSEWHERE)
    yield from (*evidence.notices, *failure_warnings(evidence))
    if unjudged := sum(outcome.prediction is None for outcome in outcomes):
        yield Notice(
            code="unjudged_items",
            message=f"The judge has no answer for {unjudged:,} of {len(outcomes):,} items: unread, failed or not yet "
            "asked. If those are a group's best or worst, the judge's figures for it are biased.",
        )
    if not named.all():
        message = f"{(~named).sum():,} of {len(named):,} items name no group, and are left out. Fill in their cells."
        yield Notice(code="no_group", message=message)


def _spelling_warnings(groups: list[Group]) -> Iterator[Notice]:
    """They are not merged, since 'v1-1' and 'v11' may be two generators."""
    pairs = combinations(sorted(group.name for group in groups), 2)
    if alike := [f"'{a}' and '{b}'" for a, b in pairs if folded(a).rstrip(".") == folded(b).rstrip(".")]:
        message = f"These are ranked as separate groups: {listed(alike)}. If two are one group, spell them alike."
        yield Notice(code="similar_groups", message=message)
