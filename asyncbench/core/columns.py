"""Long sequences, held as compressed Arrow columns. A row is an object only while it is in use."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from itertools import chain, islice
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple, Self, TypeVar, overload

import numpy as np
import orjson
from numpy.typing import NDArray

from asyncbench.core.spool import BatchSpool, Kept

BATCH_ROWS = 8192
# Fewer rows stay a plain list. Importing Arrow would take as much memory as they do, and more time than it saves.
_FEWEST_BATCHES = 4
# So few objects at a time stay in the processor's cache, and are gone before the garbage collector looks.
_ROWS_IN_USE = 1024
# Rows in another order than the stored one are unpacked a window at a time.
_WINDOW_BYTES = 6_000_000
_MOST_WINDOWS = 64

_Row = TypeVar("_Row")
Places = NDArray[np.intp]


class Column(NamedTuple):
    """How one attribute is stored. None is stored as it is, without calling either function."""

    arrow_type: str
    write: Callable[[Any], Any] | None = None
    read: Callable[[Any], Any] | None = None


TEXT = Column("large_string")


class Columns(Sequence[_Row]):
    """Rows of one dataclass, with a column for each attribute. Rows can be added, and never changed."""

    ROW: ClassVar[Any]
    COLUMNS: ClassVar[dict[str, Column]]
    """The dataclass's fields, and any property of it that is worth storing."""

    def __init__(self, rows: Iterable[_Row] = ()) -> None:
        self._spool = BatchSpool()
        self._batches: list[Kept] = []
        self._batch_rows = BATCH_ROWS
        self._packed_rows = 0
        self._tail: list[_Row] = []
        self._places: Places | None = None
        self._last_read: tuple[int, list[_Row]] = (-1, [])
        for more in batched(rows):
            self._tail += more
            self._pack()

    @classmethod
    def types(cls) -> dict[str, str]:
        return {name: column.arrow_type for name, column in cls.COLUMNS.items()}

    @classmethod
    def of(cls, rows: Sequence[_Row]) -> Self:
        """Rows that are objects already stay so."""
        if isinstance(rows, cls):
            return rows
        held = cls()
        held._tail = list(rows)
        return held

    @classmethod
    def from_batches(cls, batches: list[Kept]) -> Self:
        held = cls()
        held._batches, held._tail = batches[:-1], held._rows_of(_unpacked(batches[-1]))
        held._batch_rows = len(_unpacked(batches[0])) if held._batches else BATCH_ROWS
        held._packed_rows = len(held._batches) * held._batch_rows
        return held

    def to_batches(self) -> list[Kept]:
        """As Arrow IPC streams."""
        whole = self if self._places is None else type(self)(self)
        return [*whole._batches, BatchSpool().keep(whole._packed(whole._tail))]

    @property
    def is_packed(self) -> bool:
        return bool(self._batches)

    def append(self, row: _Row) -> None:
        self._tail.append(row)
        self._pack()

    def take(self, places: Places | Sequence[int]) -> Self:
        """These rows, in this order. Nothing is unpacked until they are read."""
        places, taken = np.asarray(places, dtype=np.intp), copy(self)
        taken._last_read = (-1, [])
        if not self._batches:
            taken._tail = [self._tail[place] for place in places.tolist()]
        elif self._places is None:
            taken._batches, taken._tail, taken._places = self.to_batches(), [], places
        else:
            taken._places = self._places[places]
        return taken

    def where(self, kept: Iterable[object]) -> Self:
        """The rows for which `kept` gives a true value."""
        mask = np.fromiter(map(bool, kept), bool, len(self))
        return self if mask.all() else self.take(np.flatnonzero(mask))

    def replacing(self, changed: Mapping[int, _Row]) -> Self:
        return type(self)(changed.get(place, row) for place, row in enumerate(self)) if changed else self

    def column(self, name: str) -> Iterator[Any]:
        """One attribute of each row, which is far quicker than the rows."""
        packed = chain.from_iterable(self._values(piece, name) for piece in self._pieces([name]))
        return chain(packed, map(attrgetter(name), self._tail))

    def __len__(self) -> int:
        return self._packed_rows + len(self._tail) if self._places is None else len(self._places)

    def __iter__(self) -> Iterator[_Row]:
        return chain(chain.from_iterable(map(self._rows_of, self._pieces(list(self.COLUMNS)))), self._tail)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    __hash__ = None  # type: ignore[assignment]

    @overload
    def __getitem__(self, index: int) -> _Row: ...

    @overload
    def __getitem__(self, index: slice) -> Self: ...

    def __getitem__(self, index: int | slice) -> _Row | Self:
        """To read many rows out of order, use `take`."""
        if isinstance(index, slice):
            return self.take(np.arange(*index.indices(len(self))))
        place = range(len(self))[index] if self._places is None else int(self._places[index])
        batch, row = divmod(place, self._batch_rows)
        if batch >= len(self._batches):
            return self._tail[place - self._packed_rows]
        if self._last_read[0] != batch:
            self._last_read = batch, self._rows_of(_unpacked(self._batches[batch]))
        return self._last_read[1][row]

    def _pack(self) -> None:
        size = self._batch_rows
        while len(self._tail) >= (size if self._batches else _FEWEST_BATCHES * size):
            self._batches.append(self._spool.keep(self._packed(self._tail[:size])))
            self._packed_rows, self._tail = self._packed_rows + size, self._tail[size:]

    def _packed(self, rows: list[_Row]) -> bytes:
        import pyarrow

        cells = {name: _mapped(own.write, list(map(attrgetter(name), rows))) for name, own in self.COLUMNS.items()}
        return _compressed(pyarrow.RecordBatch.from_pydict(cells, pyarrow.schema(self.types())))

    def _rows_of(self, piece: Any) -> list[_Row]:
        return list(map(self.ROW, *(self._values(piece, name) for name in self.ROW.__match_args__)))

    def _values(self, piece: Any, name: str) -> list[Any]:
        cells = piece.column(name)
        if cells.null_count == len(cells):
            return [None] * len(cells)
        return _mapped(self.COLUMNS[name].read, cells.to_pylist())

    def _pieces(self, names: list[str]) -> Iterator[Any]:
        """The packed rows in order, as small Arrow tables of these columns."""
        fields = [list(self.COLUMNS).index(name) for name in names]
        if self._places is None:
            windows: Iterator[Any] = (_unpacked(batch, fields) for batch in self._batches.copy())
        else:
            windows = self._windows(self._places, fields)
        return (window.slice(at, _ROWS_IN_USE) for window in windows for at in range(0, len(window), _ROWS_IN_USE))

    def _windows(self, places: Places, fields: list[int]) -> Iterator[Any]:
        """One pass over the batches deals the rows out to their windows, which are then put in order one by one."""
        import pyarrow

        row_bytes = _unpacked(self._batches[0], fields).nbytes / self._batch_rows
        size = max(int(_WINDOW_BYTES / (1 + row_bytes)), len(places) // _MOST_WINDOWS, 1)
        dealt: list[list[tuple[Places, Kept]]] = [[] for _ in range(0, len(places), size)]
        spool = BatchSpool()
        for turns in np.split(places.argsort().astype(np.int32), range(size, len(places), size)) if dealt else ():
            turns.sort()
            rows = self._gathered(places[turns], fields)
            for window, first, count in zip(
                *np.unique(turns // size, return_index=True, return_counts=True), strict=True
            ):
                dealt[window].append((turns[first : first + count], spool.keep(_compressed(rows.slice(first, count)))))
        while dealt:
            turns_of, packed = zip(*dealt.pop(0), strict=True)
            yield pyarrow.Table.from_batches(map(_unpacked, packed)).take(np.concatenate(turns_of).argsort())

    def _gathered(self, places: Places, fields: list[int]) -> Any:
        import pyarrow

        order = places.argsort()
        batches, firsts = np.unique(places[order] // self._batch_rows, return_index=True)
        rows = zip(batches, np.split(places[order] % self._batch_rows, firsts[1:]), strict=True)
        parts = pyarrow.Table.from_batches(_unpacked(self._batches[batch], fields).take(own) for batch, own in rows)
        return parts.take(order.argsort()).combine_chunks()


def as_json(read: Callable[[bytes], Any] = orjson.loads) -> Column:
    # orjson's own result holds a kilobyte or more.
    return Column("large_binary", lambda value: orjson.dumps(value).decode(), read)


def batched(rows: Iterable[_Row]) -> Iterator[list[_Row]]:
    remaining = iter(rows)
    return iter(lambda: list(islice(remaining, _ROWS_IN_USE)), [])


def hashes_of(texts: Iterable[object]) -> NDArray[np.int64]:
    """Eight bytes for each, by which to join and count. They hold only within this process."""
    return np.fromiter(map(hash, texts), np.int64)


def is_among(hashes: NDArray[np.int64], others: NDArray[np.int64]) -> NDArray[np.bool_]:
    """As `np.isin`, with a fraction of its memory."""
    others = np.sort(others)
    return (
        others.take(others.searchsorted(hashes), mode="clip") == hashes if len(others) else np.zeros(len(hashes), bool)
    )


def repeated_hashes(texts: Iterable[object]) -> set[int]:
    """The `hash` of each that comes more than once."""
    hashes = np.sort(hashes_of(texts))
    return set(hashes[1:][hashes[1:] == hashes[:-1]].tolist())


def codes_of(values: Iterable[_Row]) -> tuple[Places, list[_Row]]:
    """For each value, its place among the distinct ones; and those, in order of appearance."""
    distinct: dict[_Row, int] = {}
    return np.fromiter((distinct.setdefault(value, len(distinct)) for value in values), np.intp), list(distinct)


def _mapped(function: Callable[[Any], Any] | None, values: list[Any]) -> list[Any]:
    return values if function is None else [None if value is None else function(value) for value in values]


def _compressed(rows: Any) -> bytes:
    import pyarrow

    sink, options = pyarrow.BufferOutputStream(), pyarrow.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pyarrow.ipc.new_stream(sink, rows.schema, options=options) as writer:
        writer.write(rows)
    return bytes(sink.getvalue())


def _unpacked(batch: Kept, fields: list[int] | None = None) -> Any:
    import pyarrow

    options = pyarrow.ipc.IpcReadOptions(use_threads=False, included_fields=fields)
    return pyarrow.ipc.open_stream(batch(), options=options).read_next_batch()
