"""What passes between the runner and an adapter."""

from dataclasses import dataclass
from typing import Final, Literal, Protocol

Finish = Literal["stop", "length", "refusal"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Image:
    """Bytes that are ready to send: upright, and in a format that the service takes."""

    data: bytes
    media_type: str
    width: int
    height: int
    source_hash: str
    """Of the file on disk, before any conversion."""
    resized: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Shot:
    prompt: str
    image: Image
    answer: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    """All that the model sees, and never the truth."""

    prompt: str
    image: Image
    shots: tuple[Shot, ...] = ()
    levels: tuple[str, ...] = ()
    """For a token rating: the tokens whose probabilities are wanted."""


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
    finish: Finish = "stop"
    model: str | None = None
    usage: Usage | None = None
    reported_cost_usd: float | None = None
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
        """Get ready, or raise SetupError. Returns facts for the manifest, such as the model's `revision`."""

    async def ask(self, request: Request) -> Reply | Failure: ...

    async def close(self) -> None: ...
