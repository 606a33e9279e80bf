"""Tables that a Python program holds: a DataFrame, a `datasets.Dataset`, an Arrow table or a list of dicts."""

import io
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from asyncbench.core.errors import SetupError
from asyncbench.tables.base64_runs import share_by_index
from asyncbench.tables.image_cells import with_references
from asyncbench.tables.parquet import BATCH_ROWS, stored_features, values_of
from asyncbench.tables.spool import Spool
from asyncbench.tables.table import Table, check_size, table_of_records

_NAME = Path("table")
_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")
_TIFF_MODES = ("CMYK", "F", "I", "I;16B", "I;16L")


def is_frame(value: object) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and isinstance(value[0], Mapping)
    return _is(value, "pandas", "DataFrame") or _is(value, "datasets", "Dataset") or _is(value, "pyarrow", "Table")


def table_of_frame(frame: Any) -> Table:
    """Rows count from 0, as in Python. The images can be read for as long as the table's `memory` is held."""
    check_size(_NAME, rows=len(frame))
    spool = Spool()
    try:
        records = (with_references(_plain(record), spool.keep) for record in _records(frame))
        table = table_of_records(_NAME, enumerate(records))
    except OSError as error:
        raise SetupError(f"The table's images can't be read, or can't be kept in a temporary file: {error}.") from None
    if not table.rows:
        raise SetupError("The table has no rows. It needs a row an item.")
    share_by_index(table)
    return replace(table, memory=spool)


def _is(value: object, module: str, name: str) -> bool:
    """Whoever has such a value has imported its library, so we need not."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _records(frame: Any) -> Iterator[Any]:
    if _is(frame, "pandas", "DataFrame"):
        if not frame.columns.is_unique:
            name = frame.columns[frame.columns.duplicated()][0]
            raise SetupError(f"The table has several columns named {name!r}. Rename all but one.")
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        yield from (frame.reset_index(levels) if levels else frame).to_dict("records")
    elif _is(frame, "datasets", "Dataset"):
        # As Arrow, its images are their own bytes, and not decoded.
        yield from _arrow_records(frame.with_format("arrow").iter(BATCH_ROWS), frame.features.to_dict())
    elif _is(frame, "pyarrow", "Table"):
        yield from _arrow_records(frame.to_batches(BATCH_ROWS), stored_features(frame.schema))
    else:
        yield from frame


def _arrow_records(batches: Any, features: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for batch in batches:
        columns = {name: values_of(batch.column(name), features.get(name)) for name in batch.column_names}
        yield from (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))


def _plain(cell: Any) -> Any:
    """The cell in Python's own types, with bytes for a picture."""
    if cell is None or type(cell) in (str, int, float, bytes):
        return cell
    if isinstance(cell, Mapping):
        return {str(key): _plain(part) for key, part in cell.items()}
    if isinstance(cell, list | tuple):
        return [_plain(part) for part in cell]
    if isinstance(cell, bytearray | memoryview):
        return bytes(cell)
    if _is(cell, "PIL.Image", "Image"):
        return _own_file(cell) or _encoded(cell)
    if _is(cell, "numpy", "ndarray") and cell.ndim > 1 and cell.size > 1000:
        return f"<array of shape {cell.shape}>"
    if _is(cell, "numpy", "ndarray") or _is(cell, "numpy", "generic"):
        values = cell.tolist()
        return _plain(values) if isinstance(values, list) else values
    return None if type(cell).__name__ in ("NAType", "NaTType") else cell


def _own_file(picture: Any) -> bytes | None:
    """The file that it was opened from, if that has the very same pixels. A picture can be changed in place."""
    import PIL.Image

    def look(image: Any) -> tuple[Any, ...]:
        pixels = image.mode, image.size, image.tobytes(), image.getpalette()
        return *pixels, *map(image.info.get, ("transparency", "icc_profile", "exif"))

    with suppress(AttributeError, OSError, TypeError):
        path = Path(picture.filename)
        data = path.read_bytes()
        with PIL.Image.open(io.BytesIO(data)) as saved:
            if look(saved) == look(picture):
                return data
    return None


def _encoded(picture: Any) -> bytes:
    """Without loss, and with what a viewer needs to show it."""
    buffer = io.BytesIO()
    notes = {name: picture.info[name] for name in ("exif", "icc_profile") if picture.info.get(name)}
    if picture.mode in _TIFF_MODES:
        picture.save(buffer, "TIFF", **notes)
    else:
        if picture.mode not in _PNG_MODES:
            picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
        picture.save(buffer, "PNG", compress_level=1, **notes)
    return buffer.getvalue()
