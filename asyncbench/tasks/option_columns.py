"""A question's options and its right answer, in the forms that tables give them."""

import ast
import re
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import takewhile
from string import ascii_uppercase
from typing import Any

from asyncbench.config.options import TableOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Options
from asyncbench.tables import Table, as_integer, cell_text, folded, is_blank, quoted
from asyncbench.tasks.option_markers import find_options

_LETTER = re.compile(r"\(?([A-Za-z])(?:[.):]\s*(.*))?", re.DOTALL)
_NUMBERED = re.compile(r"(option|choice|candidate)(?!s$)s?(\d{1,2}|[a-z])")
_PADDING = ("", "nan", "NA")
_LONGEST_LIST = 20_000


def option_columns(table: Table, options: TableOptions) -> list[str]:
    """A column for each option, or one column of lists."""
    if options.options_column:
        return [table.require(options.options_column, "Correct --options-column.")]
    if len(letters := list(takewhile(table.find, ascii_uppercase))) > 1:
        return [table.find(letter) or letter for letter in letters]
    matches = ((_NUMBERED.fullmatch(folded(name)), name) for name in table.columns)
    numbered = sorted((match[2].zfill(2), name) for match, name in matches if match)
    if len(numbered) > 1:
        return [name for _, name in numbered]
    lists = filter(None, map(table.find, ("options", "choices", "candidates")))
    return [name for name in lists if any(_listed(row[name]) for row in table.rows)][:1]


def row_options(table: Table, questions: list[str], options: TableOptions) -> list[Options | None]:
    """From the columns of options, or else from the question's text. Equal options are one object."""
    columns = option_columns(table, options)
    # Only numbered columns are padded with "N/A". Anywhere else it is an option like any other.
    padding = ("",) if len(columns) < 2 else _PADDING if len(columns[0]) == 1 else (*_PADDING, "N/A")
    pool: dict[tuple[str, ...] | str, Options | None] = {}
    found = []
    for index, (row, question) in enumerate(zip(table.rows, questions, strict=True)):
        texts = _listed(row[columns[0]]) if len(columns) == 1 else [cell_text(row[column]) for column in columns]
        while texts and texts[-1] in padding:
            texts.pop()
        if "" in texts or len(texts) == 1 or len(texts) > len(ascii_uppercase):
            gap = columns[min([*texts, ""].index(""), len(columns) - 1)]
            what = "is empty" if len(columns) > 1 else f"lists {len(texts)} options"
            raise SetupError(f"{table.place(index, gap)} {what}. Give two options or more, up to 26, with no gap.")
        if (given := tuple(texts) or question) not in pool:
            lettered = dict(zip(ascii_uppercase, texts, strict=False))
            pool[given] = (_less_letters(lettered) if len(columns) == 1 else lettered) or find_options(question)
        found.append(pool[given])
    return found


def _listed(cell: Any) -> list[str]:
    """A list, or the text that a CSV file makes of one."""
    if isinstance(cell, str):
        if not cell.lstrip().startswith(("[", "{")) or len(cell) > _LONGEST_LIST:
            return list((find_options(cell[:_LONGEST_LIST]) or {}).values())
        try:
            # numpy writes a list with no commas, and Python would join its strings into one.
            cell = ast.literal_eval(re.sub(r"""(?<=[^\\]['"])\s+(?=['"])""", ", ", cell.strip()))
        except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            return []
    if isinstance(cell, dict):
        cell = cell.get("text") or [cell[key] for key in sorted(cell, key=str)]
    return [cell_text(text) for text in cell] if isinstance(cell, list) else []


def _less_letters(options: Options) -> Options:
    marked = {letter: _LETTER.fullmatch(text) for letter, text in options.items()}
    bare = {letter: match[2] for letter, match in marked.items() if match and match[1] == letter and match[2]}
    return bare if len(bare) == len(options) else options


def letter_of(answer: str, options: Options) -> str | None:
    """The option that an answer names by its letter, its text, or both."""
    if answer in options:
        return answer
    by_text = [letter for letter, text in options.items() if plain(text) == plain(answer)]
    if by_text:
        exact = [letter for letter in by_text if options[letter] == answer] or by_text
        return exact[0] if len(exact) == 1 else None
    if (match := _LETTER.fullmatch(answer)) and (letter := match[1].upper()) in options:
        return letter if not match[2] or plain(match[2]) == plain(options[letter]) else None
    return letter if (letter := plain(answer).upper()) in options else None


def letter_column(
    table: Table, column: str | None, choices: Sequence[Options], remedy: str, options: TableOptions
) -> list[str | None]:
    if column is None:
        return [None] * len(table.rows)
    answers = table.texts(column)
    numerals = list(map(cache(as_integer), answers))
    letters = [
        letter_of(a, choice) or letter_of(n, choice) for a, n, choice in zip(answers, numerals, choices, strict=True)
    ]
    given = [row for row, answer in enumerate(answers) if letters[row] or not is_blank(answer)]
    if given and all(numerals[row].isdecimal() and len(numerals[row]) < 3 for row in given):
        first: int | None = options.answers_from
        # Options may be numbers too, so answers that are mostly their texts are no positions.
        if first is None and 2 * sum(map(bool, letters)) <= len(given):
            first = _first_position(table, column, [(int(numerals[row]), len(choices[row])) for row in given])
        if first is None:
            remedy += " If the answers are positions, give --answers-from 0 or --answers-from 1."
        else:
            for row in given:
                letters[row] = dict(enumerate(choices[row], first)).get(int(numerals[row]))
    if (row := next((row for row in given if letters[row] is None), -1)) >= 0:
        listed = ", ".join(f"{letter} {quoted(text)}" for letter, text in choices[row].items())
        raise SetupError(
            f"{table.place(row, column)}: {quoted(answers[row])} is not one of the options ({listed}). {remedy}"
        )
    return letters


def _first_position(table: Table, column: str, positions: list[tuple[int, int]]) -> int:
    from_zero = any(position == 0 for position, _ in positions)
    if from_zero == any(position == count for position, count in positions):
        raise SetupError(
            f"{table.path}, column {column!r}: the answers are options' positions, and the file leaves open whether "
            "they count from 0 or from 1. Say which, with --answers-from 0 or --answers-from 1."
        )
    return 0 if from_zero else 1


@lru_cache(maxsize=4096)
def plain(text: str) -> str:
    """Unlike a column's name, a value keeps its minus sign."""
    return "-".join(map(folded, text.split("-"))).rstrip(".")
