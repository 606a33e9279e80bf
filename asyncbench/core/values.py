"""A long list of any Python values, such as the rows of a user's table, of which few are in memory at a time."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TypeVar, overload

from asyncbench.core.spool import BatchSpool, Kept

_PLAIN_ROWS = 32_768
"""So many stay as they are, which spares a small table all pickling."""
_CHUNK_ROWS = 1024

_Row = TypeVar("_Row")


class Values(Sequence[_Row]):
    """Rows can be added, and never changed. Their pickles never leave the process."""

    def __init__(self, rows: Iterable[_Row] = ()) -> None:
        self._spool = BatchSpool(in_memory_first=False)  # Loading a table holds about ten of these at once.
        self._chunks: list[Kept] = []
        self._tail: list[_Row] = []
        self._last_read: tuple[int, list[_Row]] = (-1, [])
        remaining = iter(rows)
        while more := list(islice(remaining, _CHUNK_ROWS)):
            self._tail += more
            self._pack()

    def append(self, row: _Row) -> None:
        self._tail.append(row)
        if len(self._tail) % _CHUNK_ROWS == 0:
            self._pack()

    def __len__(self) -> int:
        return len(self._chunks) * _CHUNK_ROWS + len(self._tail)

    def __iter__(self) -> Iterator[_Row]:
        return chain(chain.from_iterable(map(self._chunk, range(len(self._chunks)))), self._tail)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    __hash__ = None  # type: ignore[assignment]

    @overload
    def __getitem__(self, index: int) -> _Row: ...

    @overload
    def __getitem__(self, index: slice) -> list[_Row]: ...

    def __getitem__(self, index: int | slice) -> _Row | list[_Row]:
        if isinstance(index, slice):
            return [self[place] for place in range(len(self))[index]]
        place = range(len(self))[index]
        chunk, row = divmod(place, _CHUNK_ROWS)
        if chunk >= len(self._chunks):
            return self._tail[place - len(self._chunks) * _CHUNK_ROWS]
        return self._chunk(chunk)[row]

    def _chunk(self, number: int) -> list[_Row]:
        """The last is remembered, so passes that go side by side unpickle it once."""
        if (last := self._last_read)[0] != number:
            last = self._last_read = number, pickle.loads(self._chunks[number]())
        return last[1]

    def _pack(self) -> None:
        while len(self._tail) >= (_CHUNK_ROWS if self._chunks else _PLAIN_ROWS):
            self._chunks.append(self._spool.keep(pickle.dumps(self._tail[:_CHUNK_ROWS])))
            del self._tail[:_CHUNK_ROWS]
