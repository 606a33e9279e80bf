"""One of several lettered options. With --rotate-options, each rotation is a variant."""

from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from statistics import fmean

import numpy as np

from asyncbench.config.options import LoadOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Item
from asyncbench.core.run_data import Answer, Outcome, Verdict
from asyncbench.tables import Table, cell_text, is_blank
from asyncbench.tasks import parsing
from asyncbench.tasks.base import (
    REMEMBERED_REPLIES,
    Question,
    Task,
    TaskRows,
    make_outcome,
    parts_of,
    values_by_variant,
)
from asyncbench.tasks.item_scores import ItemScores, column
from asyncbench.tasks.option_columns import letter_column, row_options
from asyncbench.tasks.option_markers import find_options, rotated_letters, rotated_prompt, with_options, without_padding
from asyncbench.tasks.truths import truth_column
from asyncbench.tasks.wording import Template, Wording, without_image_marker


class Lettered(Task):
    """What choices and pairs share: the answer is a letter, whose meaning differs between variants."""

    def chance(self, item: Item) -> float | None:
        return 1 / len(letters) if (letters := self.letters(item, 0)) else None

    def chosen(self, item: Item, answers: Sequence[Answer], verdicts: Sequence[Verdict]) -> dict[int, str | None]:
        """For each variant, the majority's letter as the data has it. None where the votes are level."""
        votes: dict[int, Counter[str]] = {}
        for answer, verdict in zip(answers, verdicts, strict=True):
            own = votes.setdefault(answer.variant, Counter())
            if verdict.value is not None:
                own[str(verdict.value)] += 1
        chosen: dict[int, str | None] = {}
        for variant, own in votes.items():
            top = own.most_common(2)
            letter = top[0][0] if top and (len(top) == 1 or top[0][1] > top[1][1]) else None
            chosen[variant] = self.letters(item, variant).get(letter, letter) if letter and variant else letter
        return chosen

    def measure_variants(self, table: ItemScores, outcomes: list[Outcome], *, mean: str, every: str) -> None:
        """The share of an item's variants that were right, and whether all were."""
        correct = column([outcome.correct for outcome in outcomes])
        unread = column([_unread_share(outcome) for outcome in outcomes])
        table.columns[mean], table.columns[every] = correct, np.floor(correct)
        table.limit(mean, correct, correct + unread)
        table.limit(every, np.floor(correct), np.floor((correct + unread).round(9)))


class Choice(Lettered):
    name = "choice"
    metric = "accuracy"
    truth_name = "answer"

    @classmethod
    def suits(cls, table: Table, options: LoadOptions) -> bool:
        return not options.attributes and table.find("question") is not None

    @classmethod
    def pose(cls, table: Table, options: LoadOptions, wording: Wording) -> TaskRows:
        asked, hint = table.require("question", ""), table.find("hint")
        if options.scale or options.truth_scale:
            raise SetupError(
                f"{table.path} has the column {asked!r}, so it is multiple choice, and has no scale. "
                "Leave out --scale and --truth-scale; or, to have it rated, rename that column to 'prompt'."
            )
        questions = list(map(cache(without_image_marker), table.texts(asked)))
        if "" in questions:
            raise SetupError(f"{table.place(questions.index(''), asked)} is empty. Fill it in, or delete the row.")
        found = row_options(table, questions, options)
        choices = [choice for choice in found if choice]
        if len(choices) < len(found):
            raise SetupError(
                f"{table.place(found.index(None), asked)}: no options were found. Write them into the question "
                "('A. Low', 'B. High') or into columns named A, B, C..., or name their list with --options-column."
            )
        truth = truth_column(table, options, cls.truth_name)
        truths = letter_column(table, truth, choices, "Give a letter, or an option's text.", options)
        template_of = cache(lambda text: wording.question(text, asked, table, truth))
        texts: Sequence[str | None] = wording.row_prompts(table, must_ask=False) or [None] * len(questions)
        inside, unpadded, shared = cache(find_options), cache(without_padding), cache(str)
        prompts = []
        for text, row, question, choice in zip(texts, table.rows, questions, choices, strict=True):
            template = template_of(text)
            whole = unpadded(question) if inside(question) == choice else with_options(question, choice)
            if hint and hint not in template.columns and not is_blank(tip := cell_text(row[hint])):
                whole = wording.shipped("hint", hint=tip, question=whole)
            prompts.append(shared(template.fill(row | {asked: whole})))
        return TaskRows(
            rows=(
                {"prompt": prompt, "prefill": options.prefill, "options": choice, "truth": letter}
                for prompt, choice, letter in zip(prompts, choices, truths, strict=True)
            ),
            truth_column=truth,
            sent_columns=Template.columns_of(map(template_of, set(texts))),
        )

    def variants(self, item: Item) -> int:
        return len(item.options) if self.asking.rotate_options and item.options else 1

    def variant_name(self, item: Item, variant: int) -> str:
        return f"rotation{variant}" if variant else ""

    def letters(self, item: Item, variant: int) -> dict[str, str]:
        return rotated_letters(item.options or {}, variant)

    def question(self, item: Item, variant: int) -> Question:
        return Question(parts_of(rotated_prompt(item, variant), len(item.images)), item.prefill)

    def ideal_answer(self, item: Item, variant: int) -> str:
        return next(shown for shown, own in self.letters(item, variant).items() if own == item.truth)

    def read(self, item: Item, answer: Answer) -> Verdict:
        options = item.options or {}
        if answer.variant:
            options = {shown: options[own] for shown, own in self.letters(item, answer.variant).items()}
        robust = _parsed(answer.text, tuple(options.items()), answer.finish == "length", item.prompt)
        if self.parser == "robust":
            return robust
        return self.as_the_paper_would(robust, parsing.paper_choice(answer.text, options))

    def conclude(self, item: Item, answers: Sequence[Answer], verdicts: tuple[Verdict, ...]) -> Outcome:
        chosen = self.chosen(item, answers, verdicts)
        correct = None if item.truth is None else sum(letter == item.truth for letter in chosen.values()) / len(chosen)
        deciding = [verdict for answer, verdict in zip(answers, verdicts, strict=True) if not answer.variant]
        return make_outcome(item, answers, verdicts, chosen.get(0), correct=correct, deciding=deciding or None)

    def measure(self, table: ItemScores, outcomes: list[Outcome], *, repeats: int) -> None:
        scored = np.array([outcome.status == "scored" for outcome in outcomes])
        # Plain accuracy takes the options in the data's own order, as a run without rotation does.
        right = column([None if each.correct is None else each.prediction == each.item.truth for each in outcomes])
        table.columns["accuracy"] = right
        table.columns["accuracy_parsed"] = np.where(scored, right, np.nan)
        for name in ("accuracy", "accuracy_parsed"):
            table.limit(name, right, right + ~scored)
        if self.asking.rotate_options:
            self.measure_variants(table, outcomes, mean="accuracy_mean_rotation", every="accuracy_all_rotations")


@lru_cache(maxsize=REMEMBERED_REPLIES)
def _parsed(text: str, shown: tuple[tuple[str, str], ...], truncated: bool, prompt: str) -> Verdict:
    return parsing.parse_choice(text, dict(shown), truncated=truncated, prompt=prompt)


def _unread_share(outcome: Outcome) -> float | None:
    variants = values_by_variant(outcome).values()
    return fmean(not values for values in variants) if variants else None
