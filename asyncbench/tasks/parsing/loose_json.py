"""Finds JSON objects in a reply as models write them: among prose, loosely quoted, or cut short."""

import json
import re
from dataclasses import dataclass, field
from typing import NamedTuple

_START = re.compile(r"\{(?=\s{0,99}+(?://[^\n]{0,200}+\s{0,99}+)?[^:：\n{}]{1,80}+[:：])")
# A quote ends a string only before punctuation, since models leave the ones inside unescaped.
_AFTER_STRING = r"[ \t]{0,8}+(?:[,:，：}\]\r\n]|//|\Z)"
_STRINGS = "|".join(
    rf"{opening}(?:\\.?|[^\\{closing}]|{closing}(?!{_AFTER_STRING}))*+{closing}?"
    for opening, closing in ('""', "''", "“”")
)
_TOKEN = re.compile(
    r"(?P<opens>[{\[])|(?P<closes>[}\]])|//[^\n]*+"
    rf"|(?:(?P<string>{_STRINGS})|(?P<bare>(?:[^\s,:，：{{}}\[\]/]|/(?!/))(?:[^\n,:，：{{}}\[\]/]|/(?!/))*+))"
    r"(?P<colon>[ \t]*+[:：])?",
    re.DOTALL,
)


class Member(NamedTuple):
    key: str
    value: str
    is_open: bool
    """The text ends inside the value."""


@dataclass(slots=True)
class JsonObject:
    key: str
    """The key that holds it, or holds its list."""
    members: list[Member] = field(default_factory=list)
    """Its strings and numbers. A list gives one member for each, under the same key."""


def split_json(text: str) -> tuple[list[JsonObject], str]:
    """All the objects, nested ones included, and the text around them."""
    objects: list[JsonObject] = []
    around, position = [], 0
    while start := _START.search(text, position):
        around.append(text[position : start.start()])
        position = _read_object(text, start.start(), objects)
    return objects, "\n".join([*around, text[position:]])


def _read_object(text: str, start: int, objects: list[JsonObject]) -> int:
    """Adds to `objects`, and says where the outermost one ends."""
    # For each open bracket: the object that its values belong to, the key before it, and whether it is a list.
    stack: list[tuple[JsonObject, str, bool]] = []
    key, awaits_value = "", False
    for token in _TOKEN.finditer(text, start):
        if token["opens"]:
            is_list = token["opens"] == "["
            if not is_list:
                objects.append(JsonObject(key))
            stack.append((stack[-1][0] if is_list else objects[-1], key, is_list))
            awaits_value = False
        elif token["closes"]:
            key, awaits_value = stack.pop()[1], False
            if not stack:
                return token.end()
        elif token["string"] or token["bare"]:
            value, is_closed = _unquoted(token["string"]) if token["string"] else (token["bare"].strip(), False)
            owner, _, in_list = stack[-1]
            if token["colon"]:
                key = value
            # The second number of "7,5" or "60, 70" has no key of its own, and puts the first in doubt.
            elif awaits_value or in_list or (token["bare"] and value[:1].isdigit()):
                owner.members.append(Member(key, value, token.end() == len(text) and not is_closed))
            awaits_value = bool(token["colon"])
    return len(text)


def _unquoted(string: str) -> tuple[str, bool]:
    is_closed = len(string) > 1 and string[-1] == string[0].replace("“", "”")
    inside = string[1 : -1 if is_closed else None]
    try:
        return json.loads(f'"{inside}"', strict=False), is_closed
    except ValueError:
        return inside.replace("\\'", "'"), is_closed
