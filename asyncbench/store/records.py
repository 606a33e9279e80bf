"""The journal's lines. docs/run-format.md describes them, and every later release must read them."""

import time
from dataclasses import dataclass, field
from typing import Literal

from asyncbench.core.messages import FailureKind, Finish, Limits, Usage

Slot = tuple[str, int, int]
"""An item's key, a repeat and a rotation: one reply is wanted for each."""


@dataclass(kw_only=True)
class RequestHashes:
    """What the model was shown. A reply counts for as long as the item would show the same."""

    prompt_hash: str
    image_hash: str
    image_stamp: int | None = None
    shrunk: bool = False
    """By the service, going by its documented rule."""
    animated: bool = False
    """Only the first frame was sent."""


@dataclass(kw_only=True)
class _Record:
    type: str
    at: float = field(default_factory=lambda: round(time.time(), 3))
    number: int | None = None
    """Counts the journal's lines from 0, so that one that is missing or doubled shows. Older lines have none."""


@dataclass(kw_only=True)
class _SlotRecord(_Record):
    item: str
    repeat: int = 0
    rotation: int = 0

    @property
    def slot(self) -> Slot:
        return self.item, self.repeat, self.rotation


@dataclass(kw_only=True)
class BatchLine:
    batch: str
    request_id: str
    seen: RequestHashes


@dataclass(kw_only=True)
class Attempt(_SlotRecord):
    """Written before sending, with the worst case. It is held until a reply or a failure follows."""

    type: Literal["attempt"] = "attempt"
    input_tokens: int
    output_tokens: int
    reserved_usd: float | None
    extra_usd: float = 0
    """Held as well, where the service has been seen to bill more than the worst case."""
    line: BatchLine | None = None


@dataclass(kw_only=True)
class Replied(_SlotRecord):
    type: Literal["reply"] = "reply"
    text: str
    reasoning: str = ""
    value: float | None = None
    finish: Finish
    model: str | None
    seen: RequestHashes
    usage: Usage | None
    cost_usd: float | None
    cost_reported: bool = False
    token_probs: dict[str, float] | None = None
    usable: bool = True
    """False where it was paid for but is no answer: a control request's, or one that lacks its probabilities."""
    batch: bool = False
    tier_share: float = 1
    """What a live reply's tier costs, as a multiple of the standard price. `cost_usd` includes it."""
    latency_s: float | None = None
    busy_s: float = 0
    """This reply's share of the wall clock, which is what rented hardware costs."""


@dataclass(kw_only=True)
class Failed(_SlotRecord):
    type: Literal["failure"] = "failure"
    kind: FailureKind
    cause: str
    message: str
    maybe_billed: bool = False
    gave_up_on: str | None = None
    """The prompt's hash, where no further attempt follows."""


@dataclass(kw_only=True)
class BatchStep(_Record):
    type: Literal["batch"] = "batch"
    name: str
    step: Literal["creating", "created", "closed"]
    requests: int = 0
    job: str | None = None


@dataclass(kw_only=True)
class Started(_Record):
    type: Literal["start"] = "start"
    version: str
    budget_usd: float | None = None


@dataclass(kw_only=True)
class Stopped(_Record):
    type: Literal["stop"] = "stop"
    code: str | None = None
    message: str = ""
    limits: Limits | None = None
    """As the service last stated them, for `plan`."""
    finishing_budget_usd: float | None = None
    """Where the budget was reached: one that should see the run, or its study, to the end."""
    over_budget_usd: float = 0
    """How far the service took the bill past the budget, by billing more than was reserved."""


Record = Attempt | Replied | Failed | BatchStep | Started | Stopped
