"""All that the scorer needs, whether it comes from a run or from a table of predictions."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from asyncbench.core.items import Benchmark, Item, Notice, PeoplesAnswers
from asyncbench.core.levels import LevelKind
from asyncbench.core.messages import Failure, Finish
from asyncbench.core.rows import row_dataclass


@row_dataclass
class Answer:
    """A stored reply that counts for an item."""

    text: str = ""
    finish: Finish = "stop"
    repeat: int = 0
    variant: int = 0
    """Which way of putting the item it answers, such as a rotation of the options."""
    reasoning: str = ""
    """Kept only where the text is empty, as a server may have put the answer there."""
    token_probs: dict[str, float] | None = None
    value: float | str | None = None
    """A function's number, or a table's prediction. It is taken as it is, on any scale, and `text` is not read."""
    cost_usd: float | None = None
    latency_s: float | None = None
    image_hash: str = ""
    """Of the images that the model was shown, where that is known."""


class StreamedAnswers(Mapping[str, Sequence[Answer]]):
    """Those of a large run. Scoring reads them in the order of `items`, and only a look-up by key holds them all."""

    def __init__(self, items: Sequence[Item], stream: Callable[[], Iterator[Sequence[Answer]]]) -> None:
        self.of_items = items
        self.stream = stream

    def __getitem__(self, key: str) -> Sequence[Answer]:
        return self._by_key[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_key)

    def __len__(self) -> int:
        return len(self._by_key)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self._by_key,)

    @cached_property
    def _by_key(self) -> dict[str, Sequence[Answer]]:
        return {item.key: own for item, own in zip(self.of_items, self.stream(), strict=True) if own}


@dataclass(frozen=True, slots=True, kw_only=True)
class Asking:
    """How a run puts its items to the model."""

    levels: LevelKind | None = None
    """Set where answers are read from token probabilities."""
    rotate_options: bool = False
    reasons: bool = False
    system: str | None = None
    shots: tuple[Item, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class RunData:
    name: str
    """What a comparison calls the model."""
    source: str
    """The run's folder, or the table's path."""
    merged_from: tuple[str, ...] = ()
    """The sources of several that stand side by side in this one."""
    origin: str = ""
    """What a run was made of: a benchmark's name, or the path of its table."""
    options: dict[str, Any] = field(default_factory=dict)
    """Those that a run was given, with secrets masked."""
    benchmark: Benchmark
    items: Sequence[Item]
    answers: Mapping[str, Sequence[Answer]]
    """By item key, in order of repeat and variant. Only items that have all their replies."""
    failures: dict[str, Failure] = field(default_factory=dict)
    """By item key, for items that are not in `answers`. An item in neither is pending."""
    repeats: int = 1
    asking: Asking = Asking()
    settings: dict[str, Any] = field(default_factory=dict)
    """The provider, the model and the asking settings, by their flags' names, as they were sent."""
    seed: int = 0
    requests: int = 0
    """Replies bought, those that no longer count included."""
    answered_by: dict[str, int] = field(default_factory=dict)
    """The models that the service named in those replies, each with their number."""
    period: tuple[float, float] | None = None
    """When the first and the last of them came, in Unix time."""
    cost_usd: float | None = None
    unconfirmed_usd: float | None = 0.0
    notices: tuple[Notice, ...] = ()
    image_root: Path | None = None
    memory: object = None
    """Keeps alive the images that are in no file."""
    sequential: bool = False
    """How much was asked depended on the replies, so comparisons must allow for repeated looks."""
    judged: dict[str, dict[str, "Outcome"]] = field(default_factory=dict, compare=False, repr=False)
    """What `score_items` has found so far, by way of reading and by key. Copies share it, so a reply is parsed once."""
    looks: tuple[int, ...] = ()
    """Where it is cut down to some subsets: how many of its items each of those looks held."""
    human: dict[str, tuple[float | None, float | None]] = field(default_factory=dict)
    """By subset: the correlation that one person reaches, and the ceiling."""
    ratings: Mapping[str, PeoplesAnswers] = field(default_factory=dict)
    """By item key, where the truths were made from raters' own answers, or joined from other tables."""

    @property
    def is_streamed(self) -> bool:
        return isinstance(self.answers, StreamedAnswers) and self.answers.of_items is self.items

    def answered(self) -> Iterator[tuple[Item, Sequence[Answer]]]:
        """Each item, with its answers or none."""
        if isinstance(self.answers, StreamedAnswers) and self.is_streamed:
            return zip(self.items, self.answers.stream(), strict=True)
        return ((item, self.answers.get(item.key, ())) for item in self.items)

    def in_memory(self) -> Self:
        """For work that goes through the items many times."""
        if not self.is_streamed:
            return self
        rows = list(self.answered())
        return replace(self, items=[item for item, _ in rows], answers={item.key: own for item, own in rows if own})


@dataclass(frozen=True, slots=True, kw_only=True)
class Verdict:
    """A value and the rule that found it, or the reason that there is none."""

    value: float | str | None = None
    rule: str | None = None
    reason: str | None = None


Status = Literal["scored", "unparsed", "refused", "truncated", "failed", "pending"]


@row_dataclass
class Outcome:
    """What became of one item. It is `scored` exactly when it has a prediction."""

    item: Item
    status: Status
    prediction: float | str | None = None
    """The mean of the readable ratings, or the majority's letter in variant 0. None where the votes are level."""
    answers: Sequence[Answer] = ()
    verdicts: tuple[Verdict, ...] = ()
    """One for each of the item's answers. A letter is the one that was shown."""
    correct: float | None = None
    """For an answered question with a truth: the share of its variants that were answered rightly."""
    reason: str | None = None
    """Why an item that has replies has no prediction: their commonest reason, or `conflict` for a tie."""


def total_usd(costs_usd: Iterable[float | None]) -> float | None:
    """It is unknown if any of them is."""
    costs = list(costs_usd)
    return None if None in costs else sum(filter(None, costs), 0.0)
