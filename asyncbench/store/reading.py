"""From a journal to its ledger: by its index and its tail where it can, and otherwise line by line."""

from array import array
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from asyncbench.core.progress import tracked
from asyncbench.store.answers import Answers
from asyncbench.store.index import Index, read_index, write_index
from asyncbench.store.journal import last_record_in, parsed
from asyncbench.store.ledger import Ledger, Prices
from asyncbench.store.records import Record

# A line whose number is this far ahead, with none to follow it, has been damaged.
_LONGEST_GAP = 1_000_000


def read_ledger(journal: Path, rescued: Path, prices: Prices) -> Ledger:
    if not rescued.exists() and (ledger := _from_index(journal, prices)):
        return ledger
    ledger, size_bytes = Ledger(prices), journal.stat().st_size if journal.exists() else 0
    numbers = _LineNumbers()
    for file in filter(Path.exists, (journal, rescued)):
        for record in _records(file, ledger.damaged_lines):
            if numbers.is_new(record):
                ledger.apply(record)
            else:
                ledger.doubled_lines += 1
    ledger.next_number, ledger.missing_lines = numbers.extent()
    if not rescued.exists():
        index_ledger(journal, ledger, size_bytes)
    return ledger


def index_ledger(journal: Path, ledger: Ledger, size_bytes: int) -> None:
    """`size_bytes` is how much of the journal the ledger has. A small run is read quickly enough with no index."""
    if ledger.answers.is_packed and _ends_a_line_at(journal, size_bytes):
        index = Index(size_bytes, ledger.answers.to_batches(), ledger.state())
        write_index(journal, (ledger.prices, Answers.types()), index)


def _from_index(journal: Path, prices: Prices) -> Ledger | None:
    """None unless the lines after the index simply follow on."""
    if not (index := read_index(journal, (prices, Answers.types()))):
        return None
    ledger = Ledger.restored(prices, index.state, Answers.from_batches(index.batches))
    with journal.open("rb") as file:
        file.seek(index.size_bytes)
        for line in tracked(file, "Reading the journal"):
            if (record := parsed(line)) and record.number == ledger.next_number:
                ledger.apply(record)
            elif record or line.endswith(b"\n"):
                return None
    return ledger


def _ends_a_line_at(journal: Path, size_bytes: int) -> bool:
    """And has not grown since, as it may under a reader."""
    with journal.open("rb") as file:
        file.seek(size_bytes - 1)
        return file.read(2) == b"\n"


def _records(path: Path, damaged_lines: list[int]) -> Iterator[Record]:
    """Those that can be read. A torn last line is no damage: it may still be being written."""
    with path.open("rb") as file:
        for number, line in enumerate(tracked(file, "Reading the journal"), start=1):
            if record := parsed(line):
                yield record
            elif line.endswith(b"\n") and line.strip():
                damaged_lines.append(number)
                if record := last_record_in(line):
                    yield record


class _LineNumbers:
    """They show lines that are doubled or missing."""

    def __init__(self) -> None:
        self._numbers, self._times = array("q"), array("d")
        self._seen: set[tuple[int, float]] = set()

    def is_new(self, record: Record) -> bool:
        """Two copies of a run that went on apart use the same numbers at other times, and both were billed."""
        if (number := record.number) is None or not 0 <= number < 2**62:
            return True
        if self._seen or (self._numbers and number <= self._numbers[-1]):  # Lines that rise need no look-up.
            self._seen = self._seen or set(zip(self._numbers, self._times, strict=True))
            if (number, record.at) in self._seen:
                return False
            self._seen.add((number, record.at))
        self._numbers.append(number)
        self._times.append(record.at)
        return True

    def extent(self) -> tuple[int, int]:
        """The next line's number, and how many before it are missing."""
        numbers = np.unique(self._numbers)
        gaps = np.diff(numbers, prepend=-1)
        sound = numbers[(gaps < _LONGEST_GAP) | (np.append(gaps[1:], 0) == 1)]
        end = int(sound.max(initial=-1)) + 1
        return end, end - int(numbers.searchsorted(end))
