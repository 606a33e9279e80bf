"""Reading a column that says which image of each pair won."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from asyncbench.core.errors import SetupError
from asyncbench.tables import Table, as_integer, folded, is_blank, quoted

TIE = "tie"
_USUAL_CODES = (("0", "1"), ("1", "2"), ("-1", "1"), ("false", "true"))
"""Each is used both ways round, so only the user can say which image a code means."""

_NOUN = "(?:model|image|img|picture|response|option|candidate|output)?"
_WINS = "(?:vote|image|wins?|isbetter|better)?"
_WORDS = {
    "A": re.compile(f"{_NOUN}(?:a|left|first){_WINS}|a>+b"),
    "B": re.compile(f"{_NOUN}(?:b|right|second){_WINS}|b>+a"),
    TIE: re.compile(r"(?:tied?|draw|equal|same|neither|nopreference|(?:tie\()?both(?:bad|good)?\)?)(?:vote)?|=|a=b"),
}

_Reading = list[str | None]
"""For each row: `A`, `B`, `tie`, or None where the cell is blank or can't be read in this way."""


@lru_cache(maxsize=1024)
def winner_word(text: str) -> str | None:
    """`A`, `B` or `tie`, for a word such as `left`, `model_b` or `tie (bothbad)`."""
    return next((winner for winner, words in _WORDS.items() if words.fullmatch(folded(text))), None)


def usual_codes(cells: Iterable[str]) -> list[tuple[str, str]]:
    """The common codes for two sides, such as 0 and 1, that these cells could be written in."""
    used = {_code(text) for text in set(cells) if not is_blank(text) and winner_word(text) != TIE}
    return [codes for codes in _USUAL_CODES if used and used <= set(codes)]


def winner_column(table: Table, name: str, sides: Sequence[str], codes: tuple[str, str] | None) -> _Reading:
    """A cell gives a side, or it names the winner by repeating the row's cell in one of the two `sides` columns.

    Groups may be called `A` or `left`, so the whole column is read in each way, and the readings that fit must agree.
    """
    cells = table.texts(name)
    filled = [row for row, text in enumerate(cells) if not is_blank(text)]
    rivals = list(zip(*map(table.texts, sides), strict=True)) if sides else [("", "")] * len(cells)
    placeholders = tuple(f"{{{side}}}" for side in sides)
    if codes == placeholders:
        readings = [_by_names(cells, rivals, _words(cells, ()))]
    elif codes and set(map(_code, codes)) & set(map(_code, set(cells))):
        readings = [_by_codes(cells, codes)]
    else:  # One column may be in codes and another in words, as in an exported file.
        words = _words(cells, sides)
        readings = [list(map(words.get, cells)), _by_names(cells, rivals, words)]
        if all(readings[-1][row] for row in filled):
            if len({cells[row] for row in filled if cells[row] in rivals[row]}) > 2:  # There are only two sides.
                return readings[-1]
            readings += (_by_codes(cells, usual) for usual in usual_codes(cells))  # Groups may be called 1 and 2.

    stops = [next((row for row in filled if not reading[row]), len(cells)) for reading in readings]
    if (row := max(stops)) < len(cells):
        raise SetupError(
            f"{table.place(row, name)}: {quoted(cells[row])} names no winner. Write A, B or tie, or give the codes "
            "of the first and the second image, as in: --winner-codes 0 1"
        )
    reading, *others = (reading for reading, stop in zip(readings, stops, strict=True) if stop == len(cells))
    if any(other != reading for other in others):
        raise SetupError(
            f"{table.path}: the column {quoted(name)} could hold the winners' names or their sides. For sides, give "
            "the codes of the first and the second, as in: --winner-codes A B. For names, give: --winner-codes "
            + " ".join(map(repr, placeholders))
        )
    return reading


def _code(text: str) -> str:
    return as_integer(text.strip()).casefold()


def _words(cells: list[str], sides: Sequence[str]) -> dict[str, str]:
    """The cells that are a word for a side or a tie, or the heading of one of the `sides`."""
    headings = {folded(side): winner for side, winner in zip(sides, "AB", strict=False)}
    return {text: word for text in set(cells) if (word := headings.get(folded(text)) or winner_word(text))}


def _by_codes(cells: list[str], codes: tuple[str, str]) -> _Reading:
    sides = dict(zip(map(_code, codes), "AB", strict=True))
    meanings = {text: sides.get(_code(text), TIE if winner_word(text) == TIE else None) for text in set(cells)}
    return list(map(meanings.get, cells))


def _by_names(cells: list[str], rivals: Sequence[tuple[str, ...]], words: dict[str, str]) -> _Reading:
    """Names may be mixed with words for the sides, unless some group is named like one of those."""
    names = {folded(name) for name in set().union(*rivals)}
    spare = {text: word for text, word in words.items() if folded(text) not in names}
    if len(spare) < len(words):
        spare = {text: word for text, word in spare.items() if word == TIE}
    return [_named(text, *both) or spare.get(text) for text, both in zip(cells, rivals, strict=True)]


def _named(text: str, first: str, second: str) -> str | None:
    """The exact spelling comes first, since 'v1-1' and 'v11' may be two groups."""
    if text not in (first, second):
        text, first, second = map(folded, (text, first, second))
    return None if not text else TIE if text == first == second else {first: "A", second: "B"}.get(text)
