"""What a kind of question must say about itself: how it is posed, asked, read and measured."""

import re
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

from asyncbench.config.options import LoadOptions, Parser
from asyncbench.core.items import Benchmark, Item, Notice, Subset
from asyncbench.core.run_data import Answer, Asking, Outcome, Status, Verdict
from asyncbench.tables import Table
from asyncbench.tasks import parsing
from asyncbench.tasks.item_scores import ItemScores
from asyncbench.tasks.wording import Wording

REMEMBERED_REPLIES = 16_384
"""Most replies are the same few strings, which can share one verdict."""

_IMAGE_MARKER = re.compile(r"<image (\d{1,3})>")
_MORE_DIGITS = re.compile(r"[.,]?[0-9]")
_STATUS_BY_REASON: dict[str | None, Status] = {"refusal": "refused", "truncated": "truncated"}


class Question(NamedTuple):
    """One request, short of its images' bytes, its shots and its system prompt."""

    parts: tuple[str | int, ...]
    """Text, or an image by its place in the item."""
    prefill: str | None = None
    levels: tuple[str, ...] = ()
    schema: str | None = None
    """As JSON text, so that a question can be hashed."""


@dataclass(frozen=True, slots=True, kw_only=True)
class TaskRows:
    """What a task makes of a table."""

    rows: Iterable[dict[str, Any]]
    """For each row, the fields of its Item that are the task's: the prompt, the truth, and so on."""
    truth_column: str | None
    sent_columns: Sequence[str] = ()
    """Those whose cells go into the prompt, and so tell two rows about one image apart."""
    subset: Subset = field(default_factory=Subset)
    """What holds for each of the table's subsets."""
    parts: dict[str, Subset] = field(default_factory=dict)
    """The subsets of the result, where the task scores each row in parts."""
    notices: Sequence[Notice] = ()


class Task(ABC):
    """A question may depend on its item's prompt, prefill, scale, options and attributes, and on nothing else of it."""

    name: ClassVar[str]
    metric: ClassVar[str]
    """What ranks models, unless the user chooses."""
    truth_name: ClassVar[str]
    """The column that holds the truth, unless the user names another."""
    answers_are_numbers: ClassVar[bool] = False
    """Whether a number that a Python function returns is the answer as it stands. Otherwise its text is read."""

    def __init__(self, benchmark: Benchmark, asking: Asking, parser: Parser) -> None:
        self.benchmark = benchmark
        self.asking = asking
        self.parser = parser

    @classmethod
    @abstractmethod
    def suits(cls, table: Table, options: LoadOptions) -> bool: ...

    @classmethod
    @abstractmethod
    def pose(cls, table: Table, options: LoadOptions, wording: Wording) -> TaskRows: ...

    def variants(self, item: Item) -> int:
        """In how many ways the item is put, such as the rotations of its options."""
        return 1

    def variant_name(self, item: Item, variant: int) -> str:
        """Empty for the item as the data has it."""
        return ""

    def question(self, item: Item, variant: int) -> Question:
        return Question(parts_of(item.prompt, len(item.images)), item.prefill)

    def shot_variant(self, variant: int) -> int:
        """How the shots are put before an item in this variant."""
        return 0

    def can_be_example(self, item: Item) -> bool:
        return item.has_truth

    def ideal_answer(self, item: Item, variant: int) -> str:
        """What a shot shows, and what tuning aims at."""
        return str(item.truth)

    def parts(self, item: Item, answers: Sequence[Answer]) -> list[tuple[Item, list[Answer]]]:
        """Where an item is scored as several: each, with the answers that bear on it."""
        return []

    @abstractmethod
    def read(self, item: Item, answer: Answer) -> Verdict:
        """What the reply says, in the terms of the variant that it answers."""

    @abstractmethod
    def conclude(self, item: Item, answers: Sequence[Answer], verdicts: tuple[Verdict, ...]) -> Outcome:
        """What all of an item's verdicts come to. `make_outcome` builds the outcome."""

    @abstractmethod
    def measure(self, table: ItemScores, outcomes: list[Outcome], *, repeats: int) -> None:
        """Add the columns that the task's metrics are made from."""

    def chance(self, item: Item) -> float | None:
        """The accuracy of guessing."""
        return None

    def letters(self, item: Item, variant: int) -> dict[str, str]:
        """For each letter that a variant offers, the letter that this answer has in the data."""
        return {}

    def ends(self, item: Item) -> tuple[str, ...]:
        """The two things that an item compares, where others that share either are not independent of it."""
        return ()

    def export_columns(self) -> dict[str, Callable[[Outcome], Any]]:
        """Beyond the prediction, the status, the replies and the cost."""
        return {}

    def outcome(self, item: Item, answers: Sequence[Answer]) -> Outcome:
        return self.conclude(item, answers, tuple([self.verdict(item, answer) for answer in answers]))

    def verdict(self, item: Item, answer: Answer) -> Verdict:
        if answer.value is not None:
            return Verdict(value=answer.value, rule="given")
        if answer.finish == "refusal":
            return Verdict(reason="refusal")
        if answer.reasoning and answer.finish == "stop" and not answer.text.strip() and not answer.token_probs:
            is_bare = parsing.bare_answer(answer.reasoning)
            read = self.read(item, replace(answer, text=answer.reasoning)) if is_bare else None
            return replace(read, rule="in_reasoning") if read and read.rule else Verdict(reason="only_reasoning")
        if not item.prefill:
            return self.read(item, answer)
        # The prefill's own words are ours, so they are read only where the reply needs them.
        joined = replace(answer, text=item.prefill + answer.text)
        if item.prefill.rstrip(".,")[-1:].isdigit() and _MORE_DIGITS.match(answer.text):
            return self.read(item, joined)
        alone = self.read(item, answer)
        if alone.rule or self.read(item, Answer(text=item.prefill, variant=answer.variant)).rule:
            return alone
        return whole if (whole := self.read(item, joined)).rule else alone

    def as_the_paper_would(self, robust: Verdict, paper: Verdict) -> Verdict:
        """The authors' rules don't say why a reply is unreadable, and the counts must."""
        return robust if paper.reason and robust.reason in _STATUS_BY_REASON else paper


@lru_cache(maxsize=256)
def parts_of(prompt: str, images: int) -> tuple[str | int, ...]:
    """Each image at its marker. Those with none come first, in order."""
    placed: list[str | int] = []
    start = 0
    for marker in _IMAGE_MARKER.finditer(prompt) if images > 1 else ():
        if 0 <= (place := int(marker[1]) - 1) < images and place not in placed:
            placed += [prompt[start : marker.start()], place]
            start = marker.end()
    parts = (*(place for place in range(images) if place not in placed), *placed, prompt[start:])
    return tuple(part for part in parts if isinstance(part, int) or part.strip())


def make_outcome(
    item: Item,
    answers: Sequence[Answer],
    verdicts: tuple[Verdict, ...],
    prediction: float | str | None,
    *,
    correct: float | None = None,
    deciding: Sequence[Verdict] | None = None,
) -> Outcome:
    """With no prediction, the `deciding` verdicts (by default, all) say why."""
    reason = None
    if prediction is None:
        deciding = verdicts if deciding is None else deciding
        conflict = any(verdict.value is not None for verdict in deciding)
        reason = "conflict" if conflict else Counter(verdict.reason for verdict in deciding).most_common(1)[0][0]
    status: Status = _STATUS_BY_REASON.get(reason, "unparsed") if reason else "scored"
    return Outcome(
        item=item,
        status=status,
        prediction=prediction,
        answers=answers,
        verdicts=verdicts,
        correct=correct,
        reason=reason,
    )


def values_by_variant(outcome: Outcome) -> dict[int, list[float | str]]:
    """The readable ones."""
    values: dict[int, list[float | str]] = defaultdict(list)
    for answer, verdict in zip(outcome.answers, outcome.verdicts, strict=True):
        values[answer.variant] += [] if verdict.value is None else [verdict.value]
    return values
