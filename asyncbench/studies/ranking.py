"""Ranking the things that made the images, such as generators, by a judge's ratings or votes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asyncbench.config.options import Parser
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Notice
from asyncbench.core.results import Versions
from asyncbench.core.run_data import Outcome, RunData
from asyncbench.core.standings import Group, Pair, Ranking
from asyncbench.scoring.breakdowns import MOST_VALUES
from asyncbench.scoring.caveats import failure_warnings, listed
from asyncbench.scoring.fields import fields_of, require_moderate
from asyncbench.scoring.outcomes import score_items
from asyncbench.scoring.reply_checks import reply_warnings
from asyncbench.scoring.tabulation import clusters_of
from asyncbench.stats.groups import Interval, coded, letters
from asyncbench.stats.sampling import FEWEST_TRUTHS
from asyncbench.studies.group_fits import Fit, Rows, fit_groups
from asyncbench.tables.table import folded
from asyncbench.tasks.item_scores import column
from asyncbench.tasks.scales import counts_down
from asyncbench.tasks.winners import TIE

_MOST_GROUPS = 200
_MOST_GROUPS_IN_PAIRS = 30
"""With more, a subset's or a value's ranking gives only the pairs of its first group."""
_FEWEST_TO_LEAD = 10
_VOTES = {"A": 1.0, "B": 0.0, TIE: 0.5}
_SAID_ELSEWHERE = ("no_truth_column", "truth_scale_unknown")


def rank(
    run_data: RunData,
    columns: Sequence[str],
    draws: Sequence[int],
    *,
    by: Sequence[str] = (),
    parser: Parser = "robust",
) -> Ranking:
    """One of the items' fields names the group of a rated image, and two name those of a pair.

    `draws` has each item's place in a random order. The rated items are known to be a random sample if they come first.
    """
    _check_kind(run_data, columns)
    table, outcomes = fields_of(run_data), score_items(run_data, parser=parser)
    columns = [table.require(name, "Correct --group-column.") for name in columns]
    names, codes = coded([" ".join(text.split()) for name in columns for text in table.texts(name)])
    groups = codes.reshape(len(columns), -1).T
    named = np.asarray(np.array([bool(name) for name in names])[groups].all(1))
    if not 2 <= (count := len(np.unique(groups[named]))) <= _MOST_GROUPS:
        raise SetupError(
            f"A ranking takes 2 to {_MOST_GROUPS} groups, and there are {count:,} in {' and '.join(columns)}. "
            "Give --group-column the column that says what made each image."
        )
    subsets = [item.subset for item in run_data.items]
    rows = Rows(
        groups,
        column([_VOTES.get(str(each.prediction), each.prediction) for each in outcomes]),
        column([_VOTES.get(str(each.item.truth), each.item.truth) for each in outcomes]),
        clusters_of(run_data, outcomes),
        coded(subsets)[1],
        np.arange(len(outcomes)),
        np.array(draws, np.uint64),
    ).take(named)
    require_moderate(rows.judged, rows.truths)
    about = {"run": run_data.source, "name": run_data.name, "columns": columns, "versions": Versions(parser=parser)}
    ranking = partial(_ranking, names=names, lower_is_better=_direction(run_data), about=about)
    part_ranking = partial(ranking, every_pair=count <= _MOST_GROUPS_IN_PAIRS)

    parts = _split(rows, subsets)
    rankings = {name: part_ranking(own) for name, own in parts.items() if len(parts) > 1}
    rows = _mean_of_attributes(list(parts.values())) if run_data.items[0].part_of else rows
    # One attribute or subset may run the other way than the rest. With a few ratings, one will seem to by chance.
    enough = min(_FEWEST_TO_LEAD, np.isfinite(rows.truths).sum() / 4)
    opposed = [
        replace(notice, message=f"In {name}: {notice.message}")
        for name, part in rankings.items()
        for notice in part.warnings
        if notice.code == "direction_unknown" and sum(group.rated or 0 for group in part.groups) >= enough
    ]
    if np.isnan(rows.truths).all() and run_data.items[0].scale and counts_down(run_data.items[0].prompt):
        message = (
            "The prompt makes the lowest rating the best, and groups are ranked from the highest, so none is named as "
            "the best. Ask on a scale that rises with quality, or read the order from the bottom."
        )
        opposed.append(Notice(code="direction_unknown", message=message))
    whole = ranking(rows, doubts=opposed)
    breakdowns = {}
    for name in (table.require(name, "Correct --by.") for name in by):
        if len(set(labels := [text or "(blank)" for text in table.texts(name)])) > MOST_VALUES:
            raise SetupError(f"--by {name} has over {MOST_VALUES} values. Group them in a column of their own.")
        breakdowns[name] = {label: part_ranking(own, doubts=opposed) for label, own in _split(rows, labels).items()}
    warnings = [*whole.warnings, *_data_warnings(run_data, outcomes, named), *_spelling_warnings(whole.groups)]
    if run_data.options.get("cluster_column") == "name" and len(columns) == 1:
        warnings += _pairing_warnings(rows, names)
    if not rows.are_peoples:
        warnings += reply_warnings(run_data, outcomes)
    # A subset's few ratings may leave its own winner open, which says nothing of the whole.
    said = {"sample_unchecked", *(notice.code for notice in warnings)}
    for name, part in rankings.items():
        warnings += (replace(n, message=f"In {name}: {n.message}") for n in part.warnings if n.code not in said)
    clusters = len({item.cluster for item in run_data.items} - {None})
    source = {"title": run_data.benchmark.title, "cost_usd": run_data.cost_usd, "clusters": clusters}
    return whole.model_copy(update=source | {"subsets": rankings, "by": breakdowns, "warnings": warnings})


def _check_kind(run_data: RunData, columns: Sequence[str]) -> None:
    tasks = {item.task for item in run_data.items}
    if "choice" in tasks:
        raise SetupError(f"A ranking is made from ratings or pairs, and {run_data.source} has questions.")
    if "pair" in tasks and len(columns) != 2:
        raise SetupError("These are pairs. Give --group-column twice: the group of image A, then that of image B.")
    if "pair" not in tasks and len(columns) != 1:
        raise SetupError("These are ratings. Give one --group-column: the column that says what made each image.")
    scales = {(item.scale, run_data.benchmark.subsets[item.subset].truth_scale) for item in run_data.items}
    if len(scales) > 1 and not run_data.items[0].part_of:
        raise SetupError("The subsets are rated on different scales. Choose one with --subset.")


def _direction(run_data: RunData) -> bool | None:
    """Whether a lower truth is the better, if that is known."""
    subset = run_data.benchmark.subsets[run_data.items[0].subset]
    if subset.lower_is_better and not (run_data.settings or subset.truth_column):
        raise SetupError("--lower-is-better is about the truths, and there are none. Name them with --truth-column.")
    return bool(subset.lower_is_better) if run_data.benchmark.is_shipped else subset.lower_is_better


def _split(rows: Rows, labels: Sequence[str]) -> dict[str, Rows]:
    """`labels` has one for each item."""
    own = [labels[place] for place in rows.places]
    names, codes = coded(own)
    parts = {name: rows.take(codes == code) for code, name in enumerate(names)}
    return {name: parts[name] for name in dict.fromkeys(own)}


def _mean_of_attributes(parts: list[Rows]) -> Rows:
    """Truths may be on any scales, so each attribute's are weighted by the inverse of their standard deviation.

    A row that lacks one attribute has no mean: that of the others would be of something else.
    """
    truths = np.array([part.truths for part in parts])
    rated = truths[:, np.isfinite(truths).all(0)]
    weights = np.ones(len(parts))
    if rated.size and (varied := np.ptp(rated, axis=1) > 0).any():
        weights = varied / np.where(varied, rated.std(1), 1)
    judged = np.mean([part.judged for part in parts], axis=0)
    draws = np.max([part.draws for part in parts], axis=0)
    return replace(parts[0], judged=judged, draws=draws, truths=np.average(truths, axis=0, weights=weights))


def _ranking(
    rows: Rows,
    *,
    names: list[str],
    lower_is_better: bool | None,
    about: dict[str, Any],
    doubts: Sequence[Notice] = (),
    every_pair: bool = True,
) -> Ranking:
    fit = fit_groups(rows, names, lower_is_better)
    estimates, doubts = fit.estimates, [*(fit.doubts or doubts), *_subset_doubts(rows, names)]
    order = [int(group) for group in np.argsort(-fit.standing, kind="stable")]
    best = _leader(fit, order)
    warnings = [
        *doubts,
        *fit.warnings,
        *_evidence_warnings(fit, order[: order.index(best)] if best is not None else []),
    ]
    about = about | fit.about
    if doubts:
        best, about = None, about | {"more_ratings": None}
    order.sort(key=lambda group: group != best)
    rivals, above = [] if best is None else order[1:], estimates.above
    if fit.only_if_random is not None and (unbeaten := [fit.names[g] for g in rivals if fit.only_if_random[best, g]]):
        warnings.insert(0, _sample_warning(fit.names[order[0]], unbeaten))
        above = above & ~fit.only_if_random
    valued = [group for group in order if np.isfinite(estimates.values[group])]
    marks = dict(zip(valued, letters(above[np.ix_(valued, valued)]), strict=True))
    groups = [
        Group(
            name=fit.names[group],
            **_signed(estimates.interval(group), fit.sign)._asdict(),
            letters=marks.get(group, ""),
            **{name: own[group].item() for name, own in fit.figures.items() if np.isfinite(own[group])},
        )
        for group in order
    ]
    pairs = combinations(valued, 2) if every_pair else ((valued[0], rival) for rival in valued[1:])
    tied = [fit.names[group] for group in rivals if not above[best, group]]
    return Ranking(
        best=None if best is None else fit.names[best],
        decided=best is not None and not tied,
        tied=tied,
        groups=groups,
        pairs=[_pair(fit, a, b) for a, b in pairs],
        warnings=warnings,
        **about,
    )


def _leader(fit: Fit, order: list[int]) -> int | None:
    """The first in `order`, but a group that rests on next to nothing leads only if it is shown to."""
    placed = [group for group in order if np.isfinite(fit.standing[group])]
    if len(placed) < 2:
        return None
    enough = min(_FEWEST_TO_LEAD, fit.support[placed].max() / 4)
    first = next(group for group in placed if fit.support[group] >= enough)
    shown = (g for g in placed if fit.support[g] >= FEWEST_TRUTHS and fit.estimates.above[g, first])
    leader = next(shown, first)
    # Where two are level, only the alphabet has put one of them first.
    spread = np.abs(fit.standing[placed]).max()
    level = [
        g for g in placed if fit.support[g] >= enough and abs(fit.standing[g] - fit.standing[leader]) <= 1e-12 * spread
    ]
    return None if set(level) - {leader} else leader


def _pair(fit: Fit, a: int, b: int) -> Pair:
    difference, low, high = _signed(fit.estimates.difference(a, b), fit.sign)
    items = int(min(fit.figures["items"][a], fit.figures["items"][b]))
    return Pair(a=fit.names[a], b=fit.names[b], difference=difference, low=low, high=high, items=items)


def _signed(interval: Interval, sign: int) -> Interval:
    value, low, high = (None if figure is None else sign * figure + 0.0 for figure in interval)
    return Interval(value, low, high) if sign > 0 else Interval(value, high, low)


def _sample_warning(leader: str, rivals: list[str]) -> Notice:
    return Notice(
        code="sample_unchecked",
        message=f"{leader} is above {listed(rivals)} only if the images that people rated are a random sample. They "
        "are not the whole of a survey's sample, and the judge can't rule out that they were picked. If they are "
        "random, as where a survey's raters only stopped early, give --random-sample. If not, have a survey rated, "
        "and give --truths its files and no others.",
    )


def _subset_doubts(rows: Rows, names: list[str]) -> Iterator[Notice]:
    """A group may be strong in one subset and weak in another, so its other rows can't stand in for a missing one."""
    answered = rows.take(np.isfinite(rows.judged) | np.isfinite(rows.truths))
    counts = np.zeros((len(names), rows.subsets.max() + 1))
    np.add.at(counts, (answered.groups, answered.subsets[:, None]), 1)
    # A group with next to nothing is kept from leading in any case.
    counts[counts.sum(1) < min(_FEWEST_TO_LEAD, counts.sum(1).max() / 4)] = 0
    if lacking := [names[g] for g in np.flatnonzero(counts.any(1) & (counts[:, counts.any(0)] == 0).any(1))]:
        yield Notice(
            code="missing_subsets",
            message=f"Some subsets have no answers for {listed(lacking)}, so no group is named as the best overall. "
            "Go by each subset's ranking, or give the --subset that every group has.",
        )


def _evidence_warnings(fit: Fit, passed_over: list[int]) -> Iterator[Notice]:
    names, estimates = fit.names, fit.estimates
    if passed_over:
        counts = listed(f"{names[group]} ({fit.support[group]})" for group in passed_over)
        message = f"These may be better than the first group, but have too few ratings or votes to lead: {counts}."
        yield Notice(code="too_few_to_lead", message=message)
    if few := [names[group] for group in estimates.order if estimates.freedom[group] < FEWEST_TRUTHS - 1]:
        yield Notice(
            code="few_clusters",
            message=f"The values of {listed(few)} rest on fewer than {FEWEST_TRUTHS} independent items or clusters, "
            "so their intervals are rough or missing. Add items from other clusters.",
        )
    sound = [group for group in estimates.order if estimates.freedom[group]]
    if apart := [names[rival] for rival in sound[1:] if np.isnan(estimates.margins[sound[0], rival])]:
        yield Notice(
            code="few_shared_clusters",
            message=f"{names[sound[0]]} shares too few clusters, such as prompts, with {listed(apart)} to be told "
            "apart from them. Give the groups the same prompts, or leave out --cluster-column.",
        )


def _data_warnings(run_data: RunData, outcomes: list[Outcome], named: NDArray[np.bool_]) -> Iterator[Notice]:
    yield from (notice for notice in run_data.benchmark.notices if notice.code not in _SAID_ELSEWHERE)
    yield from (*run_data.notices, *failure_warnings(run_data))
    if unjudged := sum(outcome.prediction is None for outcome in outcomes):
        yield Notice(
            code="unjudged_items",
            message=f"The judge has no answer for {unjudged:,} of {len(outcomes):,} items: unread, failed or not yet "
            "asked. If those are a group's best or worst, the judge's figures for it are biased.",
        )
    if not named.all():
        message = f"{(~named).sum():,} of {len(named):,} items name no group, and are left out. Fill in their cells."
        yield Notice(code="no_group", message=message)


def _pairing_warnings(rows: Rows, names: list[str]) -> Iterator[Notice]:
    clusters, groups = np.unique([rows.clusters, rows.groups[:, 0]], axis=1)
    shared = np.bincount(clusters)[clusters] > 1
    if alone := [names[group] for group in np.setdiff1d(groups, groups[shared])]:
        yield Notice(
            code="nothing_paired",
            message=f"No image of {listed(alone)} is named like one of another group, so none was paired, and only a "
            "large difference can show. Name each image after its prompt, or give --cluster-column.",
        )


def _spelling_warnings(groups: list[Group]) -> Iterator[Notice]:
    """They are not merged, since 'v1-1' and 'v11' may be two generators."""
    spellings = defaultdict(list)
    for name in sorted(group.name for group in groups):
        spellings[folded(name).rstrip(".")].append(f"'{name}'")
    if alike := [" and ".join(names) for names in spellings.values() if len(names) > 1]:
        message = f"These are ranked as separate groups: {listed(alike)}. If two are one group, spell them alike."
        yield Notice(code="similar_groups", message=message)
