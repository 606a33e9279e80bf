"""An arena's four verdicts on a pair: either image, both good, or both bad. It is asked in one order."""

import re
from collections.abc import Sequence
from dataclasses import replace

from asyncbench.config.options import LoadOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Item
from asyncbench.core.run_data import Answer, Outcome, Verdict
from asyncbench.tables import Table, folded
from asyncbench.tasks import parsing
from asyncbench.tasks.base import TaskRows, make_outcome
from asyncbench.tasks.item_scores import ItemScores
from asyncbench.tasks.pair import Pair
from asyncbench.tasks.parsing.thinking import without_thinking
from asyncbench.tasks.winners import TIE
from asyncbench.tasks.wording import Wording

_GOOD, _BAD = "both_good", "both_bad"
_VERDICTS = {"A>B": "A", "B>A": "B", "A=B=Good": _GOOD, "A=B=Bad": _BAD, "A=B": TIE}
_WRITTEN = re.compile(r"\[\[(A>{1,2}B|B>{1,2}A|A=B(?:=Good|=Bad)?)\]\]")


class Vote(Pair):
    name = "vote"
    metric = "accuracy"

    @classmethod
    def suits(cls, table: Table, options: LoadOptions) -> bool:
        return False  # Only a benchmark's file asks for it.

    @classmethod
    def pose(cls, table: Table, options: LoadOptions, wording: Wording) -> TaskRows:
        if options.level_kind or not _WRITTEN.search(wording.own):
            verdicts = ", ".join(f"[[{verdict}]]" for verdict in list(_VERDICTS)[:4])
            raise SetupError(f"These pairs are judged in text, by a prompt that asks for one of {verdicts}.")
        posed = super().pose(table, options, wording)
        cells = table.texts(posed.truth_column) if posed.truth_column else [""] * len(table.rows)
        ties = (_BAD if "bad" in folded(cell) else _GOOD for cell in cells)
        rows = (row | {"truth": tie} if row["truth"] == TIE else row for row, tie in zip(posed.rows, ties, strict=True))
        return replace(posed, rows=rows)

    def variants(self, item: Item) -> int:
        return 1

    def chance(self, item: Item) -> float | None:
        return 1 / 4

    def can_be_example(self, item: Item) -> bool:
        return item.has_truth

    def ideal_answer(self, item: Item, variant: int) -> str:
        return next(f"[[{written}]]" for written, verdict in _VERDICTS.items() if verdict == item.truth)

    def read(self, item: Item, answer: Answer) -> Verdict:
        truncated = answer.finish == "length"
        text = re.sub(r"[\s\\*]", "", without_thinking(answer.text, truncated=truncated))
        said = {_VERDICTS[written.replace(">>", ">")] for written in _WRITTEN.findall(text)}
        if len(said) == 1:
            return Verdict(value=said.pop(), rule="boxed")
        if truncated or said:
            return Verdict(reason="truncated" if truncated else "conflict")
        return Verdict(reason=parsing.parse_pair(answer.text).reason or "no_answer")

    def conclude(self, item: Item, answers: Sequence[Answer], verdicts: tuple[Verdict, ...]) -> Outcome:
        """A tie that is called neither good nor bad is right for both."""
        prediction = self.chosen(item, answers, verdicts).get(0)
        right = prediction == item.truth or (prediction == TIE and item.truth in (_GOOD, _BAD))
        return make_outcome(item, answers, verdicts, prediction, correct=float(right) if item.has_truth else None)

    def measure(self, table: ItemScores, outcomes: list[Outcome], *, repeats: int) -> None:
        self.measure_variants(table, outcomes, mean="accuracy", every="accuracy")
