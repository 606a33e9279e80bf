"""Text from users, models and services, made safe to print, and said only once."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import TypeVar

_Remark = TypeVar("_Remark", bound=Hashable)

# Control characters other than the tab and the newline, and the marks that reorder what follows them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out each character that a terminal would act on."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def said_once(remarks: Mapping[str, Iterable[_Remark]]) -> dict[_Remark, list[str]]:
    """Each remark, with the names that it is about, or with none if it is about them all."""
    about = defaultdict(list)
    for name, own in remarks.items():
        for remark in dict.fromkeys(own):
            about[remark].append(name)
    return {remark: names if len(names) < len(remarks) else [] for remark, names in about.items()}
