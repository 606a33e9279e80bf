"""A run's first replies are a trial: if nearly none can be read, the rest are not bought."""

import math
import shlex

from asyncbench.core.items import Item, Notice
from asyncbench.core.run_data import Answer
from asyncbench.tables import quoted
from asyncbench.tasks.prompt_builder import PromptBuilder

UNREADABLE = "unreadable"
TRIAL_REPLIES = 40
LARGEST_BATCH_WITHOUT_TRIAL = 100
_READABLE_TO_PASS = 5
_REPLIES_SHOWN = 3


class Trial:
    def __init__(self, builder: PromptBuilder, folder: str, *, waived: bool) -> None:
        self._builder = builder
        self._folder = folder
        self.is_over = waived
        self._readable = 0
        self._unread: list[Answer] = []

    @property
    def room(self) -> float:
        """How many requests may be out at once, until more is known."""
        return math.inf if self.is_over else max(1, TRIAL_REPLIES - self._readable - len(self._unread))

    def hear(self, item: Item, answer: Answer) -> Notice | None:
        """Returns the reason to stop, if this reply fails the trial. Refusals are left to the health monitor."""
        if self.is_over or answer.finish == "refusal":
            return None
        if self._can_be_read(item, answer):
            self._readable += 1
        else:
            self._unread.append(answer)
        self.is_over = self._readable >= _READABLE_TO_PASS
        return self._failure() if not self.is_over and self._readable + len(self._unread) >= TRIAL_REPLIES else None

    def _can_be_read(self, item: Item, answer: Answer) -> bool:
        parts = self._builder.task(item).parts(item, [answer]) or [(item, [answer])]
        return any(
            self._builder.task(part).verdict(part, each).value is not None for part, own in parts for each in own
        )

    def _failure(self) -> Notice:
        unread = self._unread
        texts = list(dict.fromkeys(answer.text for answer in unread))[:_REPLIES_SHOWN]
        if 2 * sum(answer.finish == "length" for answer in unread) > len(unread):
            problem, remedy = "were cut short", "Start a new run with a larger --max-tokens"
        else:
            problem, remedy = "can't be read", "Change the prompt or the model"
        return Notice(
            code=UNREADABLE,
            message=f"{len(unread)} of the first {len(unread) + self._readable} replies {problem}, such as "
            f"{', '.join(quoted(text, 100) for text in texts)}. `{shlex.join(['asyncbench', 'show', self._folder])}` "
            f"shows more. {remedy}, or resume to carry on regardless.",
        )
