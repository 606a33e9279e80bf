"""The kinds of question, and the whole conversation that an item becomes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

import orjson

from asyncbench.config.options import Parser
from asyncbench.core.images import Image, ImageRef
from asyncbench.core.item_columns import Items
from asyncbench.core.items import Benchmark, Item
from asyncbench.core.messages import Message, Request
from asyncbench.core.results import Said
from asyncbench.core.run_data import Answer, Asking, RunData, StreamedAnswers
from asyncbench.tasks.base import Question, Task
from asyncbench.tasks.choice import Choice
from asyncbench.tasks.pair import Pair
from asyncbench.tasks.rating import Rating
from asyncbench.tasks.rubric import Rubric
from asyncbench.tasks.vote import Vote

TASKS: list[type[Task]] = [Vote, Pair, Rubric, Choice, Rating]
"""A table is posed by the first that suits it."""


class Turn(NamedTuple):
    role: Literal["user", "assistant"]
    parts: tuple[str | ImageRef, ...]


class PromptBuilder:
    """What is said to the model about each item. Asking, tuning, planning and `show` all read from it."""

    def __init__(self, benchmark: Benchmark, asking: Asking, *, parser: Parser = "robust") -> None:
        self.asking = asking
        self._tasks = {kind.name: kind(benchmark, asking, parser) for kind in TASKS}
        self._shot_turns: dict[tuple[str, int], tuple[Turn, ...]] = {}

    def task(self, item: Item) -> Task:
        return self._tasks[item.task]

    def tasks_of(self, items: Iterable[Item]) -> list[Task]:
        used = set(items.column("task") if isinstance(items, Items) else (item.task for item in items))
        return [task for name, task in reversed(self._tasks.items()) if name in used]

    def question(self, item: Item, variant: int) -> Question:
        return self.task(item).question(item, variant)

    def turns(self, item: Item, variant: int) -> tuple[Turn, ...]:
        """The shots of the item's subset, and then its question."""
        return *self._shots(item, variant), _asked(item, self.question(item, variant))

    def request(self, item: Item, variant: int, load: Callable[[ImageRef], Image]) -> Request:
        question = self.question(item, variant)
        messages = [
            Message(role, tuple([part if isinstance(part, str) else load(part) for part in parts]))
            for role, parts in (*self._shots(item, variant), _asked(item, question))
        ]
        return Request(
            messages=tuple(messages),
            system=self.asking.system,
            prefill=question.prefill,
            levels=question.levels,
            schema=orjson.loads(question.schema) if question.schema else None,
        )

    def transcript(self, item: Item, variant: int) -> list[Said]:
        """The whole request for a person to read, with each image's name in its place."""
        said = [Said(role="system", text=self.asking.system)] if self.asking.system else []
        for role, parts in self.turns(item, variant):
            lines = [part.strip("\n") if isinstance(part, str) else f"[image: {part.name}]" for part in parts]
            said.append(Said(role=role, text="\n".join(lines)))
        prefill = self.question(item, variant).prefill
        return [*said, Said(role="prefill", text=prefill)] if prefill else said

    def ideal_reply(self, item: Item, variant: int) -> str:
        """What follows the prefill, in a perfect reply."""
        prefill, answer = self.question(item, variant).prefill, self.task(item).ideal_answer(item, variant)
        if not prefill:
            return answer
        if answer.startswith(prefill):
            return answer.removeprefix(prefill)
        return answer if prefill[-1].isspace() or prefill[-1] in '([{"*' else f" {answer}"

    def _shots(self, item: Item, variant: int) -> tuple[Turn, ...]:
        if not self.asking.shots:
            return ()
        variant = self.task(item).shot_variant(variant)
        if (item.subset, variant) not in self._shot_turns:
            turns: list[Turn] = []
            for shot in self.asking.shots:
                if item.part_of and item.task != shot.task:  # A part that was asked by itself has shots of its kind.
                    shot = next(part for part, _ in self.task(shot).parts(shot, ()) if part.subset == item.subset)
                if item.part_of or shot.subset == item.subset:
                    question = self.question(shot, variant)
                    answer = (question.prefill or "") + self.ideal_reply(shot, variant)
                    turns += [_asked(shot, question), Turn("assistant", (answer,))]
            self._shot_turns[item.subset, variant] = tuple(turns)
        return self._shot_turns[item.subset, variant]


def _asked(item: Item, question: Question) -> Turn:
    return Turn("user", tuple([part if isinstance(part, str) else item.images[part] for part in question.parts]))


def in_parts(run_data: RunData) -> RunData:
    """With each item that is scored as several, such as a rubric's, replaced by its parts."""
    builder = PromptBuilder(run_data.benchmark, run_data.asking)
    if not run_data.items or not builder.task(run_data.items[0]).parts(run_data.items[0], ()):
        return run_data

    def parts() -> Iterator[tuple[Item, list[Answer]]]:
        return (part for item, answers in run_data.answered() for part in builder.task(item).parts(item, answers))

    failures = {
        part.key: run_data.failures[item.key]
        for item in Items.of(run_data.items).with_keys(run_data.failures)
        for part, _ in builder.task(item).parts(item, ())
    }
    items = Items(part for item in run_data.items for part, _ in builder.task(item).parts(item, ()))
    answers = StreamedAnswers(items, lambda: (own for _, own in parts()))
    parted = replace(run_data, items=items, answers=answers, failures=failures)
    return parted if run_data.is_streamed else parted.in_memory()
