"""Images in a text file. One pass swaps each for a short token, so that the parsers see a small table."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from asyncbench.core.images import ImageRef
from asyncbench.tables.image_cells import BASE64_START, from_base64, reference
from asyncbench.tables.numbers import as_integer
from asyncbench.tables.table import Table, cell_text, check_size, folded, holds_image

_QUOTES = b"\"'"
_DELIMITERS = b"\t\n\r,;| " + _QUOTES
_START = re.compile(rb"[%b](?:%b)" % (_DELIMITERS, BASE64_START.encode()))
_WINDOW_BYTES = 2**14
_LONGEST_START_BYTES = 100
_FIRST_IMAGE_WITHIN_BYTES = 10_000_000
_MARK = "\U0010fffd"  # For private use, so no table has it.
_TOKEN = re.compile(rf"{_MARK}\w+\.\w+")
_AROUND_TOKENS = re.compile(r"""[\s\[\],b'"]*""")


class Base64Runs:
    """A reference's `cell` is the offset and the length of its text, in bytes."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._runs = list(_find_runs(path))
        self._by_token = {_MARK + ref.name: ref for _, _, ref in reversed(self._runs)}

    def open(self) -> io.TextIOWrapper:
        """The file's text, with tokens for its images."""
        if not self._runs:
            return self._path.open(encoding="utf-8-sig", newline="")
        small = io.BytesIO()
        with self._path.open("rb") as file:
            for start, end, ref in self._runs:
                small.write(file.read(start - file.tell()) + (_MARK + ref.name).encode())
                file.seek(end)
            small.write(file.read())
        small.seek(0)
        return io.TextIOWrapper(small, encoding="utf-8-sig", newline="")

    def resolve(self, cell: Any) -> Any:
        """The cell, with references for its tokens. Amid other text, an image leaves just its name."""
        if not self._runs:
            return cell
        if isinstance(cell, list):
            return [self.resolve(part) for part in cell]
        if isinstance(cell, dict):
            return {key: self.resolve(part) for key, part in cell.items()}
        if not isinstance(cell, str) or _MARK not in cell:
            return cell
        images = [self._by_token.get(token) for token in _TOKEN.findall(cell)]
        if images and all(images) and _AROUND_TOKENS.fullmatch(_TOKEN.sub("", cell)):
            return images if "[" in cell or len(images) > 1 else images[0]
        return cell.replace(_MARK, "")

    def resolve_table(self, table: Table) -> Table:
        if not self._runs:
            return table
        columns = tuple(column.replace(_MARK, "") for column in table.columns)
        rows = [dict(zip(columns, map(self.resolve, row.values()), strict=True)) for row in table.rows]
        return replace(table, columns=columns, rows=rows)


def share_by_index(table: Table) -> None:
    """VLMEvalKit stores an image once. The other rows that show it hold the `index` of the row that has it."""
    index = next((column for column in table.columns if folded(column) == "index"), None)
    if index is None:
        return
    for column in table.columns:
        images = {as_integer(cell_text(row[index])): row[column] for row in table.rows if holds_image(row[column])}
        images.pop("", None)
        for row in table.rows if images else ():
            if not holds_image(row[column]):
                row[column] = images.get(as_integer(cell_text(row[column])), row[column])


def _find_runs(path: Path) -> Iterator[tuple[int, int, ImageRef]]:
    table = str(path.parent.resolve() / path.name)
    size_bytes = path.stat().st_size
    image_bytes = 0
    with path.open("rb") as file:
        window = b"\n" + file.read(_WINDOW_BYTES)  # As if a line ended just before the file.
        position = -1
        while True:
            if match := _START.search(window):
                start = position + match.start() + 1
                text = _read_run(path, file, start, match[0])
                position = start + len(text)
                if data := from_base64(text):
                    image_bytes += len(text)
                    yield start, position, reference(data, table, (start, len(text)))
            elif len(window) < _WINDOW_BYTES:
                break
            else:
                position += len(window) - _LONGEST_START_BYTES
            all_text = not image_bytes and position > _FIRST_IMAGE_WITHIN_BYTES
            check_size(path, size_bytes=size_bytes if all_text else position - image_bytes)
            file.seek(position)
            window = file.read(_WINDOW_BYTES)
    check_size(path, size_bytes=size_bytes - image_bytes)


def _read_run(path: Path, file: BinaryIO, start: int, opening: bytes) -> bytes:
    """`opening` is the delimiter before the run, and its first bytes. Within quotes, it may be broken into lines."""
    endings = _QUOTES if opening[0] in _QUOTES else _DELIMITERS
    parts = [opening[1:]]
    file.seek(start + len(parts[0]))
    while chunk := file.read(4 * _WINDOW_BYTES):
        # Many times faster than a regular expression.
        if ends := [end for end in map(chunk.find, endings) if end >= 0]:
            run = b"".join([*parts, chunk[: min(ends)]])
            return run.removesuffix(b"\\")  # Of an escaped quote.
        parts.append(chunk)
        check_size(path, size_bytes=file.tell() - start, whole=True)
    return b"".join(parts)
