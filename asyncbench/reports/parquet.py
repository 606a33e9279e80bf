"""An export as Parquet. Images that a table held are written back, as the `datasets` library stores them."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import Any

import orjson
import pyarrow
import pyarrow.parquet

from asyncbench.core.columns import batched
from asyncbench.core.errors import ImageError
from asyncbench.core.images import ImageRef
from asyncbench.core.items import Notice
from asyncbench.images.store import ImageStore
from asyncbench.reports.saving import as_text

_ROWS_IN_GROUP = 20_000
_ROWS_WITH_IMAGES_IN_GROUP = 100
_IMAGE = pyarrow.struct({"bytes": pyarrow.binary(), "path": pyarrow.string()})

_Row = tuple[Sequence[Any], Sequence[ImageRef]]
"""Its cells and its images. The cell of an image holds its name, or its file's path."""


def write_parquet(
    path: Path, header: Sequence[str], rows: Sequence[_Row], images: ImageStore, with_files: bool
) -> list[Notice]:
    held: dict[str, Any] = {}
    kinds = {name: set[type]() for name in header}
    for batch in batched(rows):
        held |= _image_columns(header, batch, with_files)
        for place, name in enumerate(header):
            kinds[name].update(_kind(cells[place]) for cells, _ in batch)
    types = {name: held.get(name) or _parquet_type(kinds[name]) for name in header}
    features = {name: {"_type": "Image"} if kind == _IMAGE else [{"_type": "Image"}] for name, kind in held.items()}
    metadata = {"huggingface": orjson.dumps({"info": {"features": features}})} if held else None
    schema = pyarrow.schema(types, metadata=metadata)
    lost: list[str] = []

    def column(place: int, name: str, group: Sequence[_Row]) -> list[Any]:
        if name in held:
            return [with_bytes(cells[place], refs) for cells, refs in group]
        cells = [cells[place] for cells, _ in group]
        return [None if cell is None else as_text(cell) for cell in cells] if types[name] == "string" else cells

    def with_bytes(cell: Any, own: Sequence[ImageRef]) -> Any:
        if cell is None:
            return None
        if isinstance(cell, list):
            return [with_bytes(part, own) for part in cell]
        ref = next((ref for ref in own if (with_files or not ref.is_file) and _names(cell, ref)), None)
        try:
            return {"bytes": images.read(ref) if ref else None, "path": as_text(cell)}
        except ImageError as error:
            lost.append(f"{cell}: {error}")
            return {"bytes": None, "path": cell}

    size = _ROWS_WITH_IMAGES_IN_GROUP if held else _ROWS_IN_GROUP
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        remaining = iter(rows)
        while group := list(islice(remaining, size)):
            arrays = [column(place, name, group) for place, name in enumerate(header)]
            writer.write_table(pyarrow.table(arrays, schema=schema))
    message = (
        f"{len(lost):,} images could not be read, so only their names were written. The first is {''.join(lost[:1])}."
    )
    return [Notice(code="missing_images", message=message)] if lost else []


def _image_columns(header: Sequence[str], rows: Sequence[_Row], with_files: bool) -> dict[str, Any]:
    """Those whose cells held images, with their types. An image belongs to the first column that has its name."""
    held = {}
    embedded = ((cells, ref) for cells, refs in rows for ref in refs if with_files or not ref.is_file)
    for cells, ref in embedded:
        for name, cell in zip(header, cells, strict=True):
            if any(_names(part, ref) for part in (cell if isinstance(cell, list) else [cell])):
                held[name] = pyarrow.list_(_IMAGE) if isinstance(cell, list) else _IMAGE
                break
    return held


def _names(cell: Any, ref: ImageRef) -> bool:
    """A file's path may have been typed in many ways, even with another folder."""
    if not (ref.is_file and isinstance(cell, str)):
        return bool(cell == ref.name)
    return PureWindowsPath(cell.strip()).name.casefold() == PureWindowsPath(ref.name).name.casefold()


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
