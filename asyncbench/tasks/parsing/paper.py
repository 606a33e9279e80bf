"""The benchmark authors' own rules, with their faults, so that a figure can stand beside a published one."""

import math
from typing import Literal

from asyncbench.core.items import Options
from asyncbench.core.run_data import Verdict
from asyncbench.tasks.parsing.cleaning import pattern

_DECIMAL = pattern(r"[+-]?(?<!\d)\d*+\.\d++(?:[Ee][+-]?\d++)?")
_NUMBER = pattern(r"\d++(?:\.\d++)?")


def paper_rating(reply: str, rule: Literal["first_decimal", "first_number"]) -> Verdict:
    """The value is taken even where it is off the scale."""
    match = (_NUMBER if rule == "first_number" else _DECIMAL).search(reply)
    if match and math.isfinite(value := float(match[0])):
        return Verdict(value=value, rule=rule)
    return Verdict(reason="no_answer" if reply.strip() else "empty")


def paper_choice(reply: str, options: Options) -> Verdict:
    first = reply.lstrip()[:1].upper()
    if first in options:
        return Verdict(value=first, rule="first_character")
    return Verdict(reason="no_answer" if first else "empty")
