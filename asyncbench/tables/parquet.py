"""Parquet, a few rows at a time. An image's `cell` is its column and its row group."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from asyncbench.core.errors import SetupError
from asyncbench.core.images import ImageRef
from asyncbench.tables.image_cells import Keep, reference, with_references
from asyncbench.tables.table import Table, check_size, table_of_records

_BATCH_BYTES = 4_000_000
# A value that repeats is stored once, so a row group's size doesn't show how large its rows are.
BATCH_ROWS = 64


def read_parquet(path: Path) -> Table:
    with _opened(path) as file:
        check_size(path, rows=file.metadata.num_rows)
        return table_of_records(path, enumerate(_records(path, file), 1))


def keep_images(path: Path, column: str, group: int, keep: Keep) -> None:
    with _opened(path) as file:
        if group < file.num_row_groups and column in file.schema_arrow.names:
            for batch in _batches(file, group, [column]):
                with_references(batch.column(0).to_pylist(), keep)


def stored_features(schema: Any) -> dict[str, Any]:
    """What `datasets` noted about the columns of an Arrow schema."""
    try:
        return dict(json.loads(schema.metadata[b"huggingface"])["info"]["features"])
    except (LookupError, TypeError, ValueError):
        return {}


def values_of(column: Any, feature: Any) -> list[Any]:
    """An Arrow column's values, as its author wrote them."""
    if column.type == "float32":  # Widened directly, 0.35 would be 0.3499999940, on the wrong side of an edge.
        column = column.cast("string").cast("float64")
    return list(_with_label_names(column.to_pylist(), feature))


def _with_label_names(cell: Any, feature: Any) -> Any:
    """A class label is stored as its position among the names, or as -1 where it is withheld."""
    if isinstance(feature, list) and feature:
        feature = feature[0]
    if not isinstance(feature, dict):
        return cell
    if isinstance(cell, list):
        return [_with_label_names(part, feature.get("feature", feature)) for part in cell]
    if feature.get("_type") == "ClassLabel" and isinstance(cell, int) and cell < len(names := feature.get("names", ())):
        return names[cell] if cell >= 0 else None
    return cell


def _records(path: Path, file: Any) -> Iterator[dict[str, Any]]:
    table = str(path.parent.resolve() / path.name)
    features = stored_features(file.schema_arrow)
    texts: dict[str, str] = {}  # The repeats of a prompt are one string in memory.
    all_bytes = other_bytes = 0

    def cells(name: str, column: Any, group: int) -> list[Any]:
        nonlocal other_bytes
        images: list[ImageRef] = []

        def keep(data: bytes) -> ImageRef:
            images.append(reference(data, table, (name, group)))
            return images[-1]

        found = with_references(values_of(column, features.get(name)), keep)
        other_bytes += 0 if images else column.nbytes
        return [texts.setdefault(cell, cell) if isinstance(cell, str) else cell for cell in found]

    for group in range(file.num_row_groups):
        for batch in _batches(file, group):
            names = batch.schema.names
            columns = [cells(name, column, group) for name, column in zip(names, batch.columns, strict=True)]
            all_bytes += batch.nbytes
            check_size(path, size_bytes=other_bytes, with_images_bytes=all_bytes)
            yield from (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))


def _batches(file: Any, group: int, columns: list[str] | None = None) -> Any:
    about = file.metadata.row_group(group)
    rows = max(1, min(BATCH_ROWS, _BATCH_BYTES * about.num_rows // max(1, about.total_byte_size)))
    return file.iter_batches(rows, row_groups=[group], columns=columns, use_threads=False)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from pyarrow import ArrowException
    from pyarrow.parquet import ParquetFile

    try:
        # By default, a whole row group is read at once.
        with ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            yield file
    except (ArrowException, OverflowError, ValueError) as error:
        raise SetupError(f"{path} can't be read as Parquet ({error}). Save it again.") from None
