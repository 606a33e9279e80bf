"""The rows of a JSON file: a list of objects, objects one after another, or an object keyed by the images' names."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

from pydantic_core import from_json

from asyncbench.core.errors import SetupError
from asyncbench.tables.table import MAX_WHOLE_BYTES, check_size, folded, names_a_picture, quoted

_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")


def parsed(text: str, place: str) -> Any:
    try:
        return from_json(text)  # Unlike orjson, it reads the NaN that Python's json module writes.
    except ValueError as error:
        raise _invalid(text, place, error) from None


def json_rows(path: Path, file: TextIO, expected: Collection[str]) -> Iterable[tuple[int, Any]]:
    """Each with its number. Either suffix is given to any layout, so the content decides."""
    lines = (line.strip() for line in file if line.strip())
    first, second = next(lines, ""), next(lines, "")
    file.seek(0)
    if not first or (first.startswith("{") and first.endswith("}") and second.startswith("{")):
        return ((n, row) for n, line in enumerate(file, 1) for row in _values(line, f"{path}, row {n}"))
    text = file.read(MAX_WHOLE_BYTES + 1)
    check_size(path, size_bytes=len(text), whole=True)
    values = _values(text, str(path))
    if len(values) == 1 and isinstance(values[0], dict):
        return enumerate(_rows_of_object(path, values[0], text, expected), 1)
    if len(values) > 1 and all(isinstance(value, list) and not any(map(_is_object, value)) for value in values):
        return enumerate(values, 1)
    return enumerate((row for value in values for row in (value if isinstance(value, list) else [value])), 1)


def _values(text: str, place: str) -> list[Any]:
    """A script that appends its results to a file leaves them one after another."""
    try:
        return [from_json(text)]
    except ValueError:
        pass
    values, end, decoder = [], 0, json.JSONDecoder()
    try:
        while (between := _BETWEEN_VALUES.match(text, end)) and (start := between.end()) < len(text):
            end = decoder.raw_decode(text, start)[1]
            values.append(from_json(text[start:end]))
    except (RecursionError, ValueError) as error:
        raise _invalid(text, place, error) from None
    return values


def _rows_of_object(path: Path, document: dict[str, Any], text: str, expected: Collection[str]) -> Iterable[Any]:
    parts = document.values()
    has_columns = not {folded(name) for name in expected}.isdisjoint(map(folded, document))
    is_keyed = any(map(names_a_picture, document))
    lists = [part for part in parts if isinstance(part, list) and part]
    if len(lists) == 1 and _is_object(lists[0][0]) and not is_keyed and path.suffix.lower() == ".json":
        return lists[0]
    is_keyed |= all(map(_is_object, parts)) or all(part is None or type(part) in (int, float) for part in parts)
    if is_keyed and not has_columns:
        return _keyed_rows(path, document, text)
    # In a .json file, these may be whole columns. In JSON Lines, a line is a row whatever it holds.
    if path.suffix.lower() == ".json" and all(isinstance(part, list | dict) for part in parts):
        raise SetupError(f"{path} must be a list with an object for each row (pandas: orient='records').")
    return [document]


def _keyed_rows(path: Path, document: dict[str, Any], text: str) -> Iterator[dict[str, Any]]:
    keys = json.loads(text, object_pairs_hook=lambda pairs: [key for key, _ in pairs])
    if len(keys) > len(document):  # All but the last would be lost without a word.
        raise SetupError(f"{path} has the key {quoted(Counter(keys).most_common(1)[0][0])} twice. Keep one of them.")
    rows = [
        (key, row if _is_object(row) else {"score": row})
        for key, part in document.items()
        for row in (part if isinstance(part, list) and part and all(map(_is_object, part)) else [part])
    ]
    names = {folded(name) for name in {name for _, row in rows for name in row}}
    return ({"key" if "image" in names else "image": key} | row for key, row in rows)


def _is_object(value: Any) -> bool:
    return isinstance(value, dict)


def _invalid(text: str, place: str, error: Exception) -> SetupError:
    return SetupError(f"{place} is not valid JSON: {error}. It starts {quoted(text.lstrip(), 30)}.")
