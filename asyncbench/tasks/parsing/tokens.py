"""Answers from the probabilities of a reply's first token."""

import math
from functools import lru_cache

from asyncbench.core.items import Scale
from asyncbench.core.levels import LevelKind, level_values, longer_levels
from asyncbench.core.run_data import Answer, Verdict

# Below these the model was about to say something else, and the levels' shares are noise.
_MIN_MASS = 0.1
# After a prefill many words would fit, and a small model's sound ratings have a mass of about 0.001.
_MIN_MASS_AFTER_PREFILL = 1e-5
_EVASIONS = frozenset(("not", "hard", "difficult", "impossible", "unknown", "unclear", "unable", "cannot", "sorry"))
_MAX_AMBIGUOUS_SHARE = 0.1
_AROUND_A_WORD = " \t\n▁Ġ*`\"'()[].,"
# A token that is one of these is far likelier to be that word than the start of a level.
_COMMON_WORDS = frozenset(
    """a i am an as at be by do go he hi if in is it me my no of oh on or so to up us we all and any are but can
    for had has her his how its may new not now one our out per the too two use was who you here that there this
    """.split()  # noqa: SIM905
)
_CODES = tuple(level_values("unipercept", (0, 100)))


def level_mass(answer: Answer, kind: LevelKind, scale: Scale) -> float | None:
    """How much probability fell on the levels. None where the answer has no probabilities."""
    if answer.token_probs is None:
        return None
    return min(1.0, sum(_shares(answer.token_probs, tuple(level_values(kind, scale)))[0].values()))


def token_rating(answer: Answer, kind: LevelKind, scale: Scale, *, prefilled: bool = False) -> Verdict:
    """The levels' mean, weighted by probability."""
    values = level_values(kind, scale)
    shares = _usable_shares(answer, tuple(values), prefilled)
    if isinstance(shares, Verdict):
        return shares
    expected = sum(values[level] * share for level, share in shares.items()) / sum(shares.values())
    # Rounding can carry the mean just past an end.
    return Verdict(value=float(min(max(expected, scale[0]), scale[1])), rule="expected_level")


def token_pair(answer: Answer, *, prefilled: bool = False) -> Verdict:
    """The likelier of "A" and "B"."""
    shares = _usable_shares(answer, ("A", "B"), prefilled)
    if isinstance(shares, Verdict):
        return shares
    if math.isclose(shares["A"], shares["B"]):
        return Verdict(value="tie", rule="equal_letters")
    return Verdict(value="A" if shares["A"] > shares["B"] else "B", rule="likelier_letter")


def _usable_shares(answer: Answer, levels: tuple[str, ...], prefilled: bool) -> dict[str, float] | Verdict:
    if answer.token_probs is None:
        return Verdict(reason="no_probabilities")
    shares, ambiguous = _shares(answer.token_probs, levels)
    mass = sum(shares.values())
    # To leave out "very" would take "very bad" and "very good" off the scale.
    if ambiguous > _MAX_AMBIGUOUS_SHARE * (mass + ambiguous):
        return Verdict(reason="ambiguous_level")
    # As in "The beauty of this picture is not something that I can judge".
    evasion = sum(p for token, p in answer.token_probs.items() if token.strip(_AROUND_A_WORD).lower() in _EVASIONS)
    floor = _MIN_MASS_AFTER_PREFILL if prefilled and evasion < 0.5 else _MIN_MASS
    return shares if mass >= floor else Verdict(reason="low_level_mass")


def _shares(token_probs: dict[str, float], levels: tuple[str, ...]) -> tuple[dict[str, float], float]:
    """Each level's probability, from the tokens that begin only it, and that of the words that begin several."""
    shares, ambiguous = dict.fromkeys(levels, 0.0), 0.0
    listed = {level for token in token_probs for level in _fitting_levels(token, levels)}
    for token, probability in token_probs.items():
        fitting = _fitting_levels(token, levels)
        word = token.strip(_AROUND_A_WORD)
        # "1" may be the start of "10", unless "10" is a candidate of its own.
        if len(fitting) > 1 or (fitting and not listed.issuperset(longer_levels(fitting[0], levels))):
            ambiguous += probability
        elif fitting:
            rest = fitting[0].strip()[len(word) :]
            # Where " bad" is one token, " b" is the start of some other word.
            if not (len(word) == 1 and rest and token + rest.lower() in token_probs):
                shares[fitting[0]] += probability
    return shares, ambiguous


@lru_cache(maxsize=16_384)
def _fitting_levels(token: str, levels: tuple[str, ...]) -> tuple[str, ...]:
    if levels == _CODES:
        # The model was trained on these very tokens. Their other spellings mean nothing to it.
        return (token,) if token in levels else ()
    written = token.strip(_AROUND_A_WORD)
    word = written.casefold()
    spelt = {level: level.strip().casefold() for level in levels}
    if exact := [level for level in levels if spelt[level] == word]:
        # A small "a" is the article, and to count "b" without it would favour B.
        return tuple(level for level in exact if len(word) > 1 or written in (level.strip(), word.upper()))
    if by_first_word := [level for level in levels if spelt[level].startswith(f"{word} ")]:
        return tuple(by_first_word)
    begun = [level for level in levels if word and spelt[level].startswith(word)]
    return tuple(begun) if len(begun) == 1 and word not in _COMMON_WORDS else ()
