"""The tokens that stand for ratings under `--rating tokens`."""

from functools import cache
from string import ascii_lowercase
from typing import Literal

from asyncbench.core.items import Scale

LevelKind = Literal["words", "digits", "unipercept"] | str
"""One of our sets of levels, or the user's own words with commas between them, lowest first."""

_TOKENS: dict[str, tuple[str, ...]] = {
    "words": ("bad", "poor", "fair", "good", "excellent"),
    "digits": tuple("123456789"),
    "unipercept": tuple(
        first + second
        for first, count in (("a", 26), ("c", 25), ("d", 25), ("e", 25))
        for second in ascii_lowercase[:count]
    ),
}


@cache
def level_values(kind: LevelKind, scale: Scale) -> dict[str, float]:
    """Each level's token, lowest first, with its place on the scale."""
    low, high = scale
    tokens = _TOKENS.get(kind) or tuple(word.strip() for word in kind.split(","))
    if kind == "digits" and low >= 0 and low + 2 <= high <= 9 and low % 1 == high % 1 == 0:
        tokens = tuple(str(digit) for digit in range(int(low), int(high) + 1))
    return {token: low + (high - low) * place / (len(tokens) - 1) for place, token in enumerate(tokens)}


@cache
def longer_levels(level: str, levels: tuple[str, ...]) -> tuple[str, ...]:
    """The other levels that this one begins, as "1" begins "10". A reply's first token can't tell them apart."""
    return tuple(other for other in levels if other != level and other.casefold().startswith(level.casefold()))
