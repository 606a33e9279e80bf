"""The scale that a prompt asks the model to rate on."""

import re
from collections.abc import Collection

from asyncbench.core.errors import SetupError
from asyncbench.core.items import Notice, Scale, scale_text

ATTRIBUTE_SCALE = (0.0, 100.0)

_NUMBER = r"[-−+]?\d{1,9}(?:\.\d{1,9})?"
_GLOSS = r"\s?(?:\([^()]{0,80}\))?\s?"
_RANGE = re.compile(
    rf"(?i)(?<![\w.])(?P<between>between\s)?(?P<low>{_NUMBER}){_GLOSS}"
    rf"(?(between)(?:and|to|[-–—])|(?:to|-to-|through|[-–—]))\s?(?P<high>{_NUMBER})(?!\.?\d)"
)
# What stands before or after a range that counts something else.
_AGE_BEFORE = re.compile(r"(?i)\b(?:aged?|ages)(?: (?:of|from|group|range))?:? \(?$")
_UNIT_AFTER = re.compile(
    r"(?i)[\s-]?(?:short |brief )?(?:word|sentence|line|paragraph|reason|decimal|digit|second|minute|month|year|yr"
    r"|people|person|subject|object|face|pixel|px|mm|cm|met(?:er|re))s?\b"
)
_SCALE_BEFORE = re.compile(r"(?i)\b(?:scale|scores?|ratings?|rate it|number|integer|value)(?: of| from)?:? \(?$")
_SCALE_WITHOUT_RANGE = re.compile(r"(?i)\bpoint scale|\blikert\b|\bout of (?:\d+|five|ten)\b|\b(?:\d+|five) stars\b")
_LOW_IS_BEST = re.compile(
    r"(?i)(?<![\d.])[01] ?(?:\(|[=:]|is|being|means|for) ?(?:the )?(?:best|excellent|perfect|very good)\b"
    r"|\blower(?: \w+)? (?:is|are|means?) better"
)


def stated_ranges(prompt: str) -> set[Scale]:
    """The ranges in a prompt that could be its scale, or bands of it. "Aged 18-25" is neither."""
    ranges: set[Scale] = set()
    for match in _RANGE.finditer(prompt):
        low, high = (float(match[end].replace("−", "-")) for end in ("low", "high"))
        before, after = prompt[max(0, match.start() - 30) : match.start()], prompt[match.end() : match.end() + 30]
        if _AGE_BEFORE.search(before) or _UNIT_AFTER.match(after):
            continue
        is_named = _SCALE_BEFORE.search(before) or after.lower().startswith(" scale")
        is_band = any(start <= high and low <= end + 1 for start, end in ranges)
        if min(low, high) <= 1 or is_named or is_band:
            ranges.add((low, high))
    return ranges


def stated_scale(prompt: str) -> Scale | None:
    """The scale that a prompt states, if it states just one."""
    ranges = stated_ranges(prompt)
    return scale if len(ranges) == 1 and (scale := ranges.pop())[0] < scale[1] else None


def mentions_a_scale(prompt: str) -> bool:
    return bool(stated_ranges(prompt) or _SCALE_WITHOUT_RANGE.search(prompt))


def reply_scale(prompts: Collection[str], given: Scale | None, *, needed: bool) -> tuple[Scale | None, list[Notice]]:
    """The scale that the user gives, or else the one that all the prompts state."""
    stated = set(map(stated_scale, prompts))
    only = stated.pop() if len(stated) == 1 else None
    if only is None and given is None and needed:
        raise SetupError(
            "The scale is unknown, as the prompt does not state just one range. "
            "Give the lowest and the highest rating, as in: --scale 0 100"
        )
    if only is None or only == given:
        return given, []
    if given is None:
        message = f"Replies are read on the prompt's scale, {scale_text(only)}. --scale sets another."
        return only, [Notice(code="scale_from_prompt", message=message)]
    if not needed or all(re.search(rf"(?<![\d.]){given[1]:g}(?!\.?\d)", prompt) for prompt in prompts):
        return given, []  # No number is read, or the prompt names this top too, as in "out of 10".
    raise SetupError(f"The prompt says {scale_text(only)}, and --scale {scale_text(given)}. Correct one or the other.")


def counts_down(prompt: str) -> bool:
    """Whether it says that the lowest rating is the best."""
    return bool(_LOW_IS_BEST.search(prompt))
