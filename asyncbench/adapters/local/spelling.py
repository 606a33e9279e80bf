"""The ways in which a tokenizer can write a level, and the level's probability from those of its tokens."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import torch

from asyncbench.core.levels import level_values

Tokens = tuple[int, ...]
Spellings = Mapping[str, frozenset[Tokens]]
"""For each level, the starts of a reply that name it."""

_MARKUP = " \t\r\n*_`#>\"'“‘([<"
_MOST_MARKUP_TOKENS = 4


def is_exact(levels: Sequence[str]) -> bool:
    """UniPercept's codes are token ids. Their other spellings are ordinary words, such as " an" and "Do"."""
    return tuple(levels) == tuple(level_values("unipercept", (0, 100)))


def continuing_tokens(tokenizer: Any, text: str) -> Tokens:
    """The tokens of a text that follows another. At the start of a text, SentencePiece adds a space of its own."""
    before = "a" if text[:1].isspace() else "\n"  # Neither merges with what follows it.
    start, whole = (tokenizer.encode(each, add_special_tokens=False) for each in (before, before + text))
    return tuple(whole[len(start) :])


def continuing_text(tokenizer: Any, tokens: Sequence[int]) -> str:
    """The inverse: a space at the start is kept."""
    before = tokenizer.encode("a", add_special_tokens=False)
    return str(tokenizer.decode([*before, *tokens])).removeprefix(tokenizer.decode(before))


class Speller:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self.spellings = lru_cache(maxsize=64)(self._spellings)

    def is_markup(self, token: int, levels: Sequence[str]) -> bool:
        text = continuing_text(self._tokenizer, [token])
        starts_a_level = text.strip() and any(level.startswith(text.strip()) for level in levels)
        return not text.strip(_MARKUP) and not starts_a_level

    def _spellings(self, levels: tuple[str, ...]) -> Spellings:
        return {
            level: frozenset(self._telling_start(form, level, levels) for form in self._forms(level, levels))
            for level in levels
        }

    def _forms(self, level: str, levels: Sequence[str]) -> set[str]:
        if is_exact(levels):
            return {level}
        # "a" is a word, where "A" names an image or an option.
        if len(level) == 1 or sum(other.lower() == level.lower() for other in levels) > 1:
            return {level, " " + level}
        cases = (level, level.lower(), level.capitalize(), level.title())
        usual = {space + case for space in ("", " ") for case in cases}
        # Capitals are rare, and the first token of "BAD" is most often the start of some other word.
        capitals = (level.upper(), " " + level.upper())
        return usual | {form for form in capitals if len(continuing_tokens(self._tokenizer, form)) == 1}

    def _telling_start(self, form: str, level: str, levels: Sequence[str]) -> Tokens:
        """The fewest of its tokens that fit no other level."""
        tokens = continuing_tokens(self._tokenizer, form)
        for length in range(1, len(tokens)):
            start = continuing_text(self._tokenizer, tokens[:length]).lstrip().lower()
            # A token may end inside a character, which then decodes as U+FFFD and fits no level.
            if [other for other in levels if other.lower().startswith(start)] == [level]:
                return tokens[:length]
        return tokens


class LevelSearch:
    """One reply's levels. It names the starts of the reply whose next token must be predicted, until it knows all."""

    def __init__(self, speller: Speller, levels: tuple[str, ...]) -> None:
        self._speller = speller
        self._levels = levels
        self._next_token: dict[Tokens, torch.Tensor] = {}
        self._markup: Tokens = ()

    def wanted(self) -> Tokens | None:
        """The longest first, since a pass over it also predicts what follows each of its own starts."""
        starts = {self._markup, *(path[:-1] for paths in self._paths().values() for path in paths)}
        return max(sorted(starts - self._next_token.keys()), key=len, default=None)

    def learn(self, written: Tokens, probabilities: torch.Tensor) -> None:
        """Row n of `probabilities` predicts the token after the first n of `written`."""
        self._next_token |= {written[:length]: probabilities[length] for length in range(len(written) + 1)}
        while self._markup in self._next_token and len(self._markup) < _MOST_MARKUP_TOKENS:
            if not self._speller.is_markup(self.likeliest()[-1], self._levels):
                break
            self._markup = self.likeliest()

    def likeliest(self) -> Tokens:
        """What the model would write, up to its first token that is not markup."""
        return (*self._markup, int(self._next_token[self._markup].argmax()))

    def probabilities(self) -> dict[str, float]:
        level_of = {path: level for level, paths in self._paths().items() for path in paths}
        totals = dict.fromkeys(self._levels, 0.0)
        for path, level in sorted(level_of.items()):
            probability = math.prod(float(self._next_token[path[:n]][token]) for n, token in enumerate(path))
            totals[level] += probability
            # A reply that goes on from "1" to "10" is not a "1".
            if outer := next((path[:n] for n in range(len(path) - 1, 0, -1) if path[:n] in level_of), None):
                totals[level_of[outer]] -= probability
        return {level: max(0.0, total) for level, total in totals.items()}

    def _paths(self) -> dict[str, set[Tokens]]:
        leads = [self._markup[:length] for length in range(len(self._markup) + 1)]
        spellings = self._speller.spellings(self._levels)
        return {level: {lead + tokens for lead in leads for tokens in spellings[level]} for level in self._levels}
