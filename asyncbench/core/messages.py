"""What passes between the runner and an adapter."""

from dataclasses import dataclass
from typing import Any, Final, Literal, Protocol

from asyncbench.core.images import Image

Finish = Literal["stop", "length", "refusal"]
Tier = Literal["standard", "flex", "batch", "priority"]
"""The way in which a service takes a request, which decides its price."""


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["system", "user", "assistant"]
    parts: tuple[str | Image, ...]

    @property
    def text(self) -> str:
        return "".join(part for part in self.parts if isinstance(part, str))

    @property
    def images(self) -> list[Image]:
        return [part for part in self.parts if not isinstance(part, str)]


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    """All that the model sees, and never the truth."""

    messages: tuple[Message, ...]
    """The shots, as questions and answers, and then the question."""
    system: str | None = None
    prefill: str | None = None
    """The start of the reply, which the model continues."""
    levels: tuple[str, ...] = ()
    """For an answer by tokens: the words whose probabilities are wanted."""
    schema: dict[str, Any] | None = None
    """The JSON object that the prompt asks for. A service that can enforce it is told to."""

    @property
    def images(self) -> list[Image]:
        return [image for message in self.messages for image in message.images]


@dataclass(frozen=True, slots=True, kw_only=True)
class Usage:
    """Cached tokens are counted inside the input, and reasoning tokens inside the output."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """What a service says that it allows, a minute."""

    requests: float | None = None
    tokens: float | None = None
    output_tokens: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    text: str
    """What the model wrote, after any prefill."""
    reasoning: str = ""
    """Its thinking, where the service gives that apart."""
    value: float | None = None
    """A function's number, which is a rating as it is, on any scale."""
    finish: Finish = "stop"
    model: str | None = None
    usage: Usage | None = None
    reported_cost_usd: float | None = None
    tier: Tier | None = None
    """Where the service names it."""
    token_probs: dict[str, float] | None = None
    """Candidates for the reply's first token, as the model spells them, with their probabilities."""
    limits: Limits | None = None


FailureKind = Literal["passing", "lasting", "quota", "setup"]
"""Sorted by what the runner does next: retry; record it and go on; stop for now; stop for a fix."""
# The journal has these spellings.
TRANSIENT: Final = "passing"
PERMANENT: Final = "lasting"


@dataclass(frozen=True, slots=True, kw_only=True)
class Failure:
    kind: FailureKind
    cause: str
    """A short code, such as `rate_limit` or `bad_image`."""
    message: str
    maybe_billed: bool = False
    retry_after_s: float | None = None
    limits: Limits | None = None


class Adapter(Protocol):
    """Makes one attempt. Retries, pace, money and the timeout belong to the runner."""

    concurrency: int
    """How many requests suit it at once, unless the user says. Known once it is open."""

    async def open(self) -> dict[str, str]:
        """Get ready, or raise SetupError. Returns facts for the manifest, such as the model's `revision`.

        It buys nothing. A server that can't be reached gives no facts and no error: a fact that is missing is unknown.
        """

    async def ask(self, request: Request) -> Reply | Failure: ...

    async def close(self) -> None: ...
