"""What a run tells whoever is watching."""

import logging
import time
from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass
from typing import Protocol, TypeVar

LOG = logging.getLogger("asyncbench")

_INTERVAL_S = 3
_ROWS_BETWEEN_LOOKS = 64
_Row = TypeVar("_Row")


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


def tracked(rows: Iterable[_Row], doing: str, total: int | None = None) -> Iterator[_Row]:
    """The same rows. A pass that takes more than a few seconds logs how far it is."""
    due = time.monotonic() + _INTERVAL_S
    total = len(rows) if isinstance(rows, Sized) else total
    for count, row in enumerate(rows):
        if not count % _ROWS_BETWEEN_LOOKS and time.monotonic() > due:
            LOG.info("%s: %s", doing, f"{count:,} of {total:,}" if total else f"{count:,}")
            due = time.monotonic() + _INTERVAL_S
        yield row
