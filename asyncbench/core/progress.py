"""What a run tells whoever is watching."""

from dataclasses import dataclass
from typing import Protocol


@dataclass(slots=True, kw_only=True)
class Progress:
    """Counts of requests. The run keeps them current, and a display reads them when it draws."""

    name: str
    total: int = 0
    done: int = 0
    failed: int = 0
    retries: int = 0
    retry_cause: str = ""
    """The latest failure that was worth another attempt."""
    cost_usd: float | None = None
    budget_usd: float | None = None
    waiting: str = ""
    """What holds the run up, if anything does."""


class Display(Protocol):
    def follow(self, progress: Progress) -> None: ...

    def say(self, message: str) -> None: ...
