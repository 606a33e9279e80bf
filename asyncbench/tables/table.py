"""A table in memory, whatever its format was."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from asyncbench.core.errors import SetupError

MAX_ROWS = 1_000_000
MAX_BYTES = 1_000_000_000

_FILLER = re.compile(r"[\s_\-\ufeff\u200b]+")


@dataclass(frozen=True, slots=True, kw_only=True)
class Table:
    path: Path
    columns: tuple[str, ...]
    rows: list[dict[str, Any]]
    """Each has every column, with JSON values."""
    row_numbers: Sequence[int]
    """As the user's editor counts them."""
    repeated: frozenset[str] = frozenset()
    """Names that head several columns."""
    semicolons: bool = False

    def find(self, name: str) -> str | None:
        """The column of this name, give or take letter case and spaces."""
        fits = [name] if name in self.columns else [c for c in self.columns if folded(c) == folded(name)]
        if len(fits) > 1 or self.repeated.intersection(fits):
            raise SetupError(f"{self.path} has several columns named {name!r}. Rename all but one.")
        return fits[0] if fits else None

    def require(self, name: str, remedy: str) -> str:
        if (column := self.find(name)) is not None:
            return column
        near = get_close_matches(name, self.columns, n=1)
        hint = f" (did you mean {near[0]!r}?)" if near else ""
        listed = ", ".join(repr(column[:40]) for column in self.columns[:30])
        raise SetupError(f"{self.path} has no column {name!r}{hint}. Its columns are {listed}. {remedy}")

    def texts(self, column: str) -> list[str]:
        return [cell_text(row[column]) for row in self.rows]

    def place(self, index: int, column: str) -> str:
        return f"{self.path}, row {self.row_numbers[index]}, column {column!r}"


def folded(name: str) -> str:
    """What is left of a name when the ways of typing it are set aside."""
    return _FILLER.sub("", unicodedata.normalize("NFKC", name)).casefold()


def cell_text(cell: Any) -> str:
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell.strip())
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else str(cell)


def json_value(cell: Any) -> Any:
    """The cell as a run's files can hold it."""
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        return cell if math.isfinite(cell) else None if math.isnan(cell) else str(cell)
    if isinstance(cell, int):
        return cell if abs(cell) < 2**63 else str(cell)
    if isinstance(cell, list | tuple):
        return [json_value(part) for part in cell]
    if isinstance(cell, dict):
        return {str(key): json_value(part) for key, part in cell.items()}
    return f"<{len(cell)} bytes>" if isinstance(cell, bytes) else str(cell)


def check_size(path: Path, *, rows: int = 0, size_bytes: int = 0) -> None:
    if rows > MAX_ROWS:
        raise SetupError(f"{path} has more than {MAX_ROWS:,} rows, which is the limit. Split it.")
    if size_bytes > MAX_BYTES:
        raise SetupError(f"{path} holds more than {MAX_BYTES // 10**6:,} MB, which is the limit. Split it.")
