"""Ratings from the probabilities of a reply's first token."""

from asyncbench.core.evidence import Answer, Verdict
from asyncbench.core.items import Scale
from asyncbench.core.levels import LevelKind, level_values

MIN_LEVEL_MASS = 0.1
"""Below this the model was about to say something else, and the levels' shares are noise."""

_WORD_START_MARKS = " \t\n▁Ġ"


def level_mass(answer: Answer, kind: LevelKind, scale: Scale) -> float | None:
    """How much probability fell on the levels. None where the answer has no probabilities."""
    if answer.token_probs is None:
        return None
    return min(1.0, sum(probability for _, probability in _levels(answer.token_probs, kind, scale)))


def token_rating(answer: Answer, kind: LevelKind, scale: Scale) -> Verdict:
    if answer.token_probs is None:
        return Verdict(reason="no_probabilities")
    levels = _levels(answer.token_probs, kind, scale)
    mass = sum(probability for _, probability in levels)
    if mass < MIN_LEVEL_MASS:
        return Verdict(reason="low_level_mass")
    expected = sum(value * probability for value, probability in levels) / mass
    # Rounding can carry the mean just past an end.
    return Verdict(value=float(min(max(expected, scale[0]), scale[1])), rule="expected_level")


def _levels(token_probs: dict[str, float], kind: LevelKind, scale: Scale) -> list[tuple[float, float]]:
    values = level_values(kind, scale)
    return [
        (values[level], probability)
        for token, probability in token_probs.items()
        if (level := token.strip(_WORD_START_MARKS).lower()) in values and probability > 0
    ]
