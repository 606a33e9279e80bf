"""A request's input tokens, before it is sent."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from asyncbench.config.abilities import Abilities, ImageRule
from asyncbench.config.spec import RunSpec

_CHARACTERS_A_TOKEN = 4
_TURN_TOKENS = 8
_TURN_TOKENS_AT_MOST = 48
_IMAGE_MARGIN = 1.2
# With no documented rule: Qwen-VL's patches, and at worst the 13 tiles that InternVL makes of any image.
_USUAL_RULE = ImageRule(patch_px=28, tokens_per_patch=1, max_patches=16384)
_UNDOCUMENTED_AT_MOST = 3400

Size = tuple[int, int]


class InputTokens(NamedTuple):
    expected: int
    at_most: int


class TokenCounter:
    def __init__(self, spec: RunSpec, abilities: Abilities) -> None:
        rule = abilities.images.get(spec.image_detail or "default")
        self.is_documented = rule is not None
        self._rule = rule or _USUAL_RULE
        self._resamples_all = bool(spec.image_detail) and self._rule.is_fixed

    def count(self, texts: Iterable[str], sizes: Iterable[Size]) -> InputTokens:
        expected = at_most = 0
        for text in texts:
            expected += len(text) // _CHARACTERS_A_TOKEN + _TURN_TOKENS
            at_most += len(text.encode()) + _TURN_TOKENS_AT_MOST  # No token is shorter than a byte.
        for size in sizes:
            expected += (tokens := self._rule.tokens(*size))
            at_most += max(math.ceil(tokens * _IMAGE_MARGIN), 0 if self.is_documented else _UNDOCUMENTED_AT_MOST)
        return InputTokens(expected, at_most)

    def shrinks(self, width: int, height: int) -> bool:
        return self._resamples_all or (self.is_documented and self._rule.shrinks(width, height))
