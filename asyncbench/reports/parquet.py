"""An export as Parquet. Images that a table held are written back, as the `datasets` library stores them."""

from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import orjson
import pyarrow
import pyarrow.parquet

from asyncbench.core.errors import ImageError
from asyncbench.core.images import ImageRef
from asyncbench.core.items import Notice
from asyncbench.images.store import ImageStore
from asyncbench.reports.saving import as_text

_ROWS_IN_GROUP = 20_000
_ROWS_WITH_IMAGES_IN_GROUP = 100
_IMAGE = pyarrow.struct({"bytes": pyarrow.binary(), "path": pyarrow.string()})


def write_parquet(
    path: Path,
    header: Sequence[str],
    rows: Iterable[Sequence[Any]],
    refs: Sequence[Sequence[ImageRef]],
    images: ImageStore,
) -> list[Notice]:
    """`rows` is passed over twice. `refs` has each row's images, whose cells hold their names."""
    kinds: list[set[type]] = [set() for _ in header]
    held: dict[int, Any] = {}
    for row, own in zip(rows, refs, strict=True):
        for seen, cell in zip(kinds, row, strict=True):
            seen.add(_kind(cell))
        for ref in own:
            if not ref.is_file and (place := _place_of(ref.name, row)) is not None:
                held[place] = pyarrow.list_(_IMAGE) if isinstance(row[place], list) else _IMAGE
    types = [held.get(place) or _parquet_type(seen) for place, seen in enumerate(kinds)]
    features = {
        header[place]: {"_type": "Image"} if kind == _IMAGE else [{"_type": "Image"}] for place, kind in held.items()
    }
    metadata = {"huggingface": orjson.dumps({"info": {"features": features}})} if held else None
    schema = pyarrow.schema(zip(header, types, strict=True), metadata=metadata)
    lost: list[str] = []

    def column(place: int, group: list[tuple[Sequence[Any], Sequence[ImageRef]]]) -> list[Any]:
        if place in held:
            return [with_bytes(row[place], own) for row, own in group]
        cells = [row[place] for row, _ in group]
        return [None if cell is None else as_text(cell) for cell in cells] if types[place] == "string" else cells

    def with_bytes(cell: Any, own: Sequence[ImageRef]) -> Any:
        if cell is None:
            return None
        if isinstance(cell, list):
            return [with_bytes(part, own) for part in cell]
        ref = next((ref for ref in own if not ref.is_file and ref.name == cell), None)
        try:
            return {"bytes": images.read(ref) if ref else None, "path": as_text(cell)}
        except ImageError as error:
            lost.append(f"{cell}: {error}")
            return {"bytes": None, "path": cell}

    pending = zip(rows, refs, strict=True)
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        while group := list(islice(pending, _ROWS_WITH_IMAGES_IN_GROUP if held else _ROWS_IN_GROUP)):
            arrays = [column(place, group) for place in range(len(header))]
            writer.write_table(pyarrow.table(arrays, schema=schema))
    message = (
        f"{len(lost):,} images could not be read, so only their names were written. The first is {''.join(lost[:1])}."
    )
    return [Notice(code="missing_images", message=message)] if lost else []


def _place_of(name: str, row: Sequence[Any]) -> int | None:
    """The first column that has an image's name."""
    found = (place for place, cell in enumerate(row) if (name in cell if isinstance(cell, list) else cell == name))
    return next(found, None)


def _kind(value: Any) -> type:
    # Past 2**53 a whole number does not survive among floats.
    return str if isinstance(value, int) and abs(value) > 2**53 else type(value)


def _parquet_type(kinds: set[type]) -> str:
    """A column has one type, so a mixed one is text."""
    kinds = kinds - {type(None)}
    if kinds == {bool}:
        return "bool"
    if kinds == {int}:
        return "int64"
    return "float64" if kinds <= {int, float} else "string"
