"""Outcomes as columns of numbers, a table for each subset. NaN marks a cell that has no value."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from statistics import fmean

import numpy as np

from asyncbench.core.evidence import Evidence, Outcome
from asyncbench.core.items import Item, Scale, Subset
from asyncbench.stats.jackknife import Floats, Ints
from asyncbench.tasks.parsing import level_mass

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
    """Labels that hold across the tables of one model."""
    columns: dict[str, Floats] = field(default_factory=dict)
    """Ratings have `prediction` and `truth`. Any other is named for the metric that is its mean."""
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


def is_question(item: Item) -> bool:
    return bool(item.options) or isinstance(item.truth, str)


def tabulate(evidence: Evidence, outcomes: list[Outcome]) -> list[ItemScores]:
    """In the benchmark's order of subsets."""
    rows_of: dict[str, list[int]] = {name: [] for name in evidence.benchmark.subsets}
    first_rows: dict[str, int] = {}
    clusters = np.arange(len(outcomes))
    for row, outcome in enumerate(outcomes):
        rows_of.setdefault(outcome.item.subset, []).append(row)
        if outcome.item.cluster is not None:
            clusters[row] = first_rows.setdefault(outcome.item.cluster, row)
    tables = []
    for name, rows in rows_of.items():
        if not rows:
            continue
        own = [outcomes[row] for row in rows]
        subset = evidence.benchmark.subsets.get(name, Subset())
        scale = next((outcome.item.scale for outcome in own if outcome.item.scale), subset.truth_scale)
        table = ItemScores(name=name, subset=subset, scale=scale, rows=np.array(rows), clusters=clusters[rows])
        asked = any(is_question(outcome.item) or isinstance(outcome.prediction, str) for outcome in own)
        rated = not asked or any(isinstance(outcome.item.truth, int | float) for outcome in own)
        if rated:
            _add_ratings(table, own)
        if asked:
            _add_questions(table, own, evidence)
        if evidence.repeats > 1:
            table.columns["self_agreement"] = _column([_agreement(outcome, evidence) for outcome in own])
        if evidence.repeats > 1 and rated:
            table.columns["repeat_sd"] = _column([_repeat_sd(outcome) for outcome in own])
        if evidence.levels and rated:
            table.columns["level_mass"] = _column([_level_mass(outcome.item, evidence) for outcome in own])
        tables.append(table)
    return tables


def _column(values: list[float | str | None]) -> Floats:
    return np.array([None if isinstance(value, str) else value for value in values], dtype=np.float64)


def _add_ratings(table: ItemScores, outcomes: list[Outcome]) -> None:
    prediction = _column([outcome.prediction for outcome in outcomes])
    truth = _column([outcome.item.truth for outcome in outcomes])
    unread = np.array([outcome.status in UNREADABLE for outcome in outcomes]) & ~np.isnan(truth)

    def add(name: str, column: Floats, lowest: Floats | float, highest: Floats | float) -> None:
        table.columns[name] = column
        if unread.any():
            table.limits[name] = np.array([np.where(unread, end, column) for end in (lowest, highest)])

    given = prediction[~np.isnan(prediction)]
    low, high = table.scale or ((given.min(), given.max()) if len(given) else (math.nan, math.nan))
    add("prediction", prediction, low, high)
    table.columns["truth"] = truth
    if truth_scale := table.subset.truth_scale:
        stretch = (high - low) / (truth_scale[1] - truth_scale[0])
        if truth_scale != table.scale:
            truth = low + (truth - truth_scale[0]) * stretch
        errors = np.abs([prediction - truth, np.clip(truth, low, high) - truth, truth - low, high - truth])
        units = {"": 1.0} if truth_scale == table.scale else {"": 1.0, "_truth_scale": stretch}
        for suffix, unit in units.items():
            for name, power in (("mae", 1), ("mse", 2)):
                error, least, *to_ends = (errors / unit) ** power
                add(name + suffix, error, least, np.maximum(*to_ends))
    if table.subset.bands:
        right = _bands(prediction, table.subset) == _bands(truth, table.subset)
        add("label_accuracy", np.where(np.isnan(prediction + truth), np.nan, right), 0, 1)


def _bands(scores: Floats, subset: Subset) -> Ints:
    """A score on an edge has the higher label, also where a change of scale has left it a hair below."""
    scores = np.round(scores, 0 if subset.whole_truths else 9)
    return np.searchsorted([band.start for band in subset.bands[1:]], scores, side="right")


def _add_questions(table: ItemScores, outcomes: list[Outcome], evidence: Evidence) -> None:
    correct = _column([outcome.correct for outcome in outcomes])
    scored = np.array([outcome.status == "scored" for outcome in outcomes])
    # Plain accuracy takes the options in the data's own order, as a run without rotation does.
    right = np.where(np.isnan(correct), np.nan, [each.prediction == each.item.truth for each in outcomes])
    table.columns["accuracy"] = right
    table.columns["accuracy_parsed"] = np.where(scored, right, np.nan)
    table.limits["accuracy"] = table.limits["accuracy_parsed"] = np.array([right, right + ~scored])
    if evidence.rotate_options:
        unread = _column([_unread_rotations(outcome, evidence) for outcome in outcomes])
        limits = np.array([correct, correct + unread])
        table.columns["accuracy_mean_rotation"] = correct
        table.limits["accuracy_mean_rotation"] = limits
        table.columns["accuracy_all_rotations"] = np.floor(correct)
        table.limits["accuracy_all_rotations"] = np.floor(limits.round(9))


def _values_by_rotation(outcome: Outcome, evidence: Evidence) -> dict[int, list[float | str]]:
    values: dict[int, list[float | str]] = defaultdict(list)
    for answer, verdict in zip(evidence.answers.get(outcome.item.key, ()), outcome.verdicts, strict=True):
        values[answer.variant] += [] if verdict.value is None else [verdict.value]
    return values


def _unread_rotations(outcome: Outcome, evidence: Evidence) -> float | None:
    rotations = _values_by_rotation(outcome, evidence).values()
    return fmean(not values for values in rotations) if rotations else None


def _agreement(outcome: Outcome, evidence: Evidence) -> float | None:
    """The chance that two readable replies to the same request say the same."""
    rotations = _values_by_rotation(outcome, evidence).values()
    pairs = sum(math.comb(len(values), 2) for values in rotations)
    alike = sum(math.comb(count, 2) for values in rotations for count in Counter(values).values())
    return alike / pairs if pairs else None


def _repeat_sd(outcome: Outcome) -> float | None:
    ratings = [verdict.value for verdict in outcome.verdicts if isinstance(verdict.value, int | float)]
    if len(ratings) < 2:
        return None
    centre = fmean(ratings)
    return math.sqrt(sum((rating - centre) ** 2 for rating in ratings) / (len(ratings) - 1))


def _level_mass(item: Item, evidence: Evidence) -> float | None:
    if not (evidence.levels and item.scale):
        return None
    answers = evidence.answers.get(item.key, ())
    masses = [level_mass(answer, evidence.levels, item.scale) for answer in answers]
    known = [mass for mass in masses if mass is not None]
    return fmean(known) if known else None
