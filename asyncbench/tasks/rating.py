"""A number on a scale, read from the reply's text or from the probabilities of level tokens."""

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from statistics import fmean

import numpy as np

from asyncbench.config.options import LoadOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Item, Scale, Subset, rescaled
from asyncbench.core.levels import level_values
from asyncbench.core.run_data import Answer, Outcome, Verdict
from asyncbench.stats.jackknife import Floats, Ints
from asyncbench.tables import Table
from asyncbench.tasks import parsing
from asyncbench.tasks.base import REMEMBERED_REPLIES, Question, Task, TaskRows, make_outcome, parts_of
from asyncbench.tasks.item_scores import UNREADABLE, ItemScores, column
from asyncbench.tasks.scales import ATTRIBUTE_SCALE, reply_scale
from asyncbench.tasks.truths import rating_truths, truth_column, truth_scale_of
from asyncbench.tasks.wording import Template, Wording


class Rating(Task):
    name = "rating"
    metric = "srcc"
    truth_name = "score"
    answers_are_numbers = True

    @classmethod
    def suits(cls, table: Table, options: LoadOptions) -> bool:
        return True

    @classmethod
    def pose(cls, table: Table, options: LoadOptions, wording: Wording) -> TaskRows:
        attribute = next(iter(options.attributes), None)
        truth = truth_column(table, options, cls.truth_name, attribute)
        truths = rating_truths(table, truth, options)
        scale: Scale | None
        if attribute:
            scale, notices = wording.attribute_scale()
            text, prefill = wording.attribute_rating(attribute, scale)
            texts = [text] * len(table.rows)
        else:
            texts, prefill = _prompts(table, wording), options.prefill
            scale, notices = reply_scale(set(texts), options.scale, needed=not (wording.optional or options.level_kind))
            scale = scale or (ATTRIBUTE_SCALE if options.level_kind else None)
        templates = {text: wording.template(text, table, truth) for text in dict.fromkeys(texts)}
        truth_scale, doubts = truth_scale_of(truths, scale, options)
        final = cache(lambda text: wording.with_levels(text, scale) if scale and not attribute else text)
        return TaskRows(
            rows=(
                {"prompt": final(templates[text].fill(row)), "prefill": prefill, "scale": scale, "truth": value}
                for text, row, value in zip(texts, table.rows, truths, strict=True)
            ),
            truth_column=truth,
            sent_columns=Template.columns_of(templates.values()),
            subset=Subset(truth_scale=truth_scale, lower_is_better=options.lower_is_better),
            notices=[*notices, *doubts],
        )

    def question(self, item: Item, variant: int) -> Question:
        levels = tuple(level_values(self.asking.levels, item.scale)) if self.asking.levels and item.scale else ()
        return Question(parts_of(item.prompt, len(item.images)), item.prefill, levels)

    def ideal_answer(self, item: Item, variant: int) -> str:
        subset = self.benchmark.subsets[item.subset]
        truth_scale = subset.truth_scale or subset.nominal_scale
        if truth_scale is None or item.scale is None or not isinstance(item.truth, int | float):
            raise SetupError(
                "An example shows its truth on the scale of the replies, and the truths may be on another. "
                "Give theirs with --truth-scale LOW HIGH."
            )
        low, high = item.scale
        value = rescaled(item.truth, subset.worst_to_best(truth_scale), item.scale)
        value = min(high, max(low, round(value, 6))) + 0.0
        if self.asking.levels:
            values = level_values(self.asking.levels, item.scale)
            return min(values, key=lambda token: abs(values[token] - value))
        if subset.bands:
            label = next(band.label for band in reversed(subset.bands) if band.start <= value)
            return f"{label} {value:.3f}"
        decimals = 0 if high - low >= 50 else 2 if high - low > 1 else 3
        return f"{round(value, decimals) + 0.0:.15g}"

    def read(self, item: Item, answer: Answer) -> Verdict:
        if item.scale is None:
            return Verdict(reason="no_scale" if answer.text.strip() else "empty")
        if self.asking.levels:
            return parsing.token_rating(answer, self.asking.levels, item.scale, prefilled=bool(item.prefill))
        robust = _parsed(answer.text, item.scale, answer.finish == "length", item.prompt)
        if self.parser == "robust":
            return robust
        return self.as_the_paper_would(robust, parsing.paper_rating(answer.text, self.benchmark.paper_rule))

    def conclude(self, item: Item, answers: Sequence[Answer], verdicts: tuple[Verdict, ...]) -> Outcome:
        ratings = [float(verdict.value) for verdict in verdicts if verdict.value is not None]
        prediction = (ratings[0] if len(set(ratings)) == 1 else fmean(ratings)) if ratings else None
        return make_outcome(item, answers, verdicts, prediction)

    def measure(self, table: ItemScores, outcomes: list[Outcome], *, repeats: int) -> None:
        if table.subset.levels:
            table.columns["prediction"] = column([outcome.prediction for outcome in outcomes])
            table.columns["level"] = column([outcome.item.fields["level"] for outcome in outcomes])
        else:
            _add_agreement(table, outcomes)
        if repeats > 1:
            table.columns["repeat_sd"] = column([_repeat_sd(outcome) for outcome in outcomes])
        if self.asking.levels:
            table.columns["level_mass"] = column([self._level_mass(outcome) for outcome in outcomes])

    def _level_mass(self, outcome: Outcome) -> float | None:
        if not (self.asking.levels and outcome.item.scale):
            return None
        masses = [parsing.level_mass(answer, self.asking.levels, outcome.item.scale) for answer in outcome.answers]
        known = [mass for mass in masses if mass is not None]
        return fmean(known) if known else None


@lru_cache(maxsize=REMEMBERED_REPLIES)
def _parsed(text: str, scale: Scale, truncated: bool, prompt: str) -> Verdict:
    return parsing.parse_rating(text, scale, truncated=truncated, prompt=prompt)


def _prompts(table: Table, wording: Wording) -> list[str]:
    if (texts := wording.row_prompts(table)) is None and not wording.optional:
        raise SetupError(
            f"{table.path} needs a prompt, or a quality to rate, such as: --attribute beauty. For your own words: "
            '--prompt "Rate the beauty of this photo from 0 to 100. Reply with the number alone." '
            "A --prompt-file or a column 'prompt' does too. Multiple choice needs a column 'question'."
        )
    return texts or [""] * len(table.rows)


def _add_agreement(table: ItemScores, outcomes: list[Outcome]) -> None:
    prediction = column([outcome.prediction for outcome in outcomes])
    truth = column([outcome.item.truth for outcome in outcomes])
    unread = np.array([outcome.status in UNREADABLE for outcome in outcomes]) & ~np.isnan(truth)

    def add(name: str, values: Floats, lowest: Floats | float, highest: Floats | float) -> None:
        table.columns[name] = values
        if unread.any():
            table.limit(name, np.where(unread, lowest, np.nan), np.where(unread, highest, np.nan))

    low, high = table.scale or (-math.inf, math.inf)
    add("prediction", prediction, low, high)
    table.columns["truth"] = table.subset.sign * truth
    if truth_scale := table.subset.truth_scale:
        stretch = (high - low) / (truth_scale[1] - truth_scale[0])
        if (ends := table.subset.worst_to_best(truth_scale)) != table.scale:
            truth = low + table.subset.sign * (truth - ends[0]) * stretch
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


def _repeat_sd(outcome: Outcome) -> float | None:
    ratings = [verdict.value for verdict in outcome.verdicts if isinstance(verdict.value, int | float)]
    if len(ratings) < 2:
        return None
    centre = fmean(ratings)
    return math.sqrt(sum((rating - centre) ** 2 for rating in ratings) / (len(ratings) - 1))
