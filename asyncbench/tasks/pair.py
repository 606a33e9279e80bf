"""Which of two images is better. Models lean to one position, so the two orders are variants."""

import re
from collections.abc import Sequence
from itertools import count
from statistics import fmean
from typing import Any

from asyncbench.config.options import LoadOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Item
from asyncbench.core.run_data import Answer, Outcome, Verdict
from asyncbench.tables import Table
from asyncbench.tasks import parsing
from asyncbench.tasks.base import Question, TaskRows, make_outcome, parts_of
from asyncbench.tasks.choice import Lettered
from asyncbench.tasks.item_scores import ItemScores, column
from asyncbench.tasks.winners import TIE, winner_column
from asyncbench.tasks.wording import Template, Wording

_ORDERS = ({"A": "A", "B": "B"}, {"A": "B", "B": "A"})


class Pair(Lettered):
    """The prediction is the image that wins in both orders, or else a tie, whether or not a reply states one."""

    name = "pair"
    metric = "accuracy_both_orders"
    truth_name = "winner"

    @classmethod
    def suits(cls, table: Table, options: LoadOptions) -> bool:
        return options.pair is not None

    @classmethod
    def pose(cls, table: Table, options: LoadOptions, wording: Wording) -> TaskRows:
        if len(options.attributes) > 1 or options.reasons or options.scale or options.truth_scale or options.levels:
            raise SetupError("A pair is judged on one --attribute, and has no --reasons, --levels or scale.")
        attribute, named = next(iter(options.attributes.items()), (None, None))
        named = named or options.truth_column
        truth = table.require(named, "Name the winners' column.") if named else table.find(cls.truth_name)
        own = [wording.own] * len(table.rows) if attribute else wording.row_prompts(table)
        if own is None and not wording.optional:
            raise SetupError("Say what the pairs are judged on, such as: --attribute beauty. A --prompt does too.")
        own = own or [""] * len(table.rows)
        templates = {text: wording.pair(text, attribute, table, truth) for text in dict.fromkeys(own)}
        winners = (
            winner_column(table, truth, wording.image_columns[:2], options.winner_codes) if truth else [None] * len(own)
        )
        prompts = (
            _with_every_image(templates[text].fill(row), [row[name] for name in wording.image_columns])
            for text, row in zip(own, table.rows, strict=True)
        )
        return TaskRows(
            rows=(
                {"prompt": prompt, "prefill": options.prefill, "truth": winner}
                for prompt, winner in zip(prompts, winners, strict=True)
            ),
            truth_column=truth,
            sent_columns=Template.columns_of(templates.values()),
        )

    def variants(self, item: Item) -> int:
        return 2

    def variant_name(self, item: Item, variant: int) -> str:
        return "swapped" if variant else ""

    def letters(self, item: Item, variant: int) -> dict[str, str]:
        return _ORDERS[variant]

    def ends(self, item: Item) -> tuple[str, ...]:
        return () if item.cluster or len(item.images) != 2 else tuple(ref.hash or ref.name for ref in item.images)

    def question(self, item: Item, variant: int) -> Question:
        if len(item.images) > 2:
            parts = parts_of(_swapped(item.prompt) if variant else item.prompt, len(item.images))
        else:
            parts = tuple(part if isinstance(part, str) else part ^ variant for part in parts_of(item.prompt, 2))
        return Question(parts, item.prefill, ("A", "B") if self.asking.levels else ())

    def can_be_example(self, item: Item) -> bool:
        return item.truth in ("A", "B")

    def ideal_answer(self, item: Item, variant: int) -> str:
        return _ORDERS[variant][str(item.truth)]

    def read(self, item: Item, answer: Answer) -> Verdict:
        if self.asking.levels:
            return parsing.token_pair(answer, prefilled=bool(item.prefill))
        return parsing.parse_pair(answer.text, truncated=answer.finish == "length", prompt=item.prompt)

    def conclude(self, item: Item, answers: Sequence[Answer], verdicts: tuple[Verdict, ...]) -> Outcome:
        chosen = self.chosen(item, answers, verdicts)
        winners = set(chosen.values())
        prediction = None if None in winners else chosen[0] if len(winners) == 1 else TIE
        # A tie is half right, like a pair that is right in one order and wrong in the other.
        credits = [0.5 if letter == TIE else letter == item.truth for letter in chosen.values()]
        correct = fmean(credits) if self.can_be_example(item) else None
        deciding = [verdict for answer, verdict in zip(answers, verdicts, strict=True) if not chosen[answer.variant]]
        return make_outcome(item, answers, verdicts, prediction, correct=correct, deciding=deciding)

    def measure(self, table: ItemScores, outcomes: list[Outcome], *, repeats: int) -> None:
        self.measure_variants(table, outcomes, mean="accuracy", every=self.metric)
        if any(len(each.answers) == 1 for each in outcomes):  # A table gives a winner, and not what each order said.
            return
        table.columns["consistency"] = column([each.prediction and self.orders_agree(each) for each in outcomes])
        firsts = ([v.value == "A" for v in each.verdicts if v.value in ("A", "B")] for each in outcomes)
        table.columns["first_share"] = column([fmean(first) if first else None for first in firsts])

    def orders_agree(self, outcome: Outcome) -> bool:
        if outcome.prediction != TIE or len(outcome.answers) == 1:
            return True
        return set(self.chosen(outcome.item, outcome.answers, outcome.verdicts).values()) == {TIE}


def _with_every_image(prompt: str, cells: list[Any]) -> str:
    """A side may be several images, and others, such as the one that was edited, may be shown with the pair.

    The marker of each column becomes a line with the markers of its images. Text from the data may place the other
    images itself, as <image_0> does.
    """
    sizes = [len(cell) if isinstance(cell, list) else bool(cell) for cell in cells]
    if sizes == [1, 1]:
        return prompt
    if not (all(sizes[:2]) and "<image 1>" in prompt and "<image 2>" in prompt):
        raise SetupError("Every pair needs an image in each of its columns, and the prompt must place both or neither.")
    numbers = count(1)
    markers = [[f"<image {next(numbers)}>" for _ in range(size)] for size in sizes]
    lines = {f"<image {place}>": "".join(own) for place, own in enumerate(markers, 1)}
    prompt = re.sub(r"(<image \d+>)\n?", lambda marker: lines.get(marker[1], "") + "\n", prompt)
    unplaced = (marker for own in markers[2:] for marker in own if marker not in prompt)
    return re.sub(r"<image_\d+>", lambda _: next(unplaced, ""), prompt)


def _swapped(prompt: str) -> str:
    first = re.findall(r"<image 1>(?:<image \d+>)*", prompt)[0]
    second = re.findall(rf"<image {first.count('<') + 1}>(?:<image \d+>)*", prompt)[0]
    return str(second.join(part.replace(second, first) for part in prompt.split(first)))
