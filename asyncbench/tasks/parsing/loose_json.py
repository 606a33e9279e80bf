"""Finds JSON objects in a reply as models write them: among prose, loosely quoted, or cut short."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace

# A formula's braces, as in \frac{4:3}{2}, hold no key.
_START = re.compile(
    r"\{(?<![a-z]\{)(?=\s{0,99}+(?://[^\n]{0,200}+\s{0,99}+)?[\"'“\\]{0,2}(?<!\{\\)[^\W\d][^:：\n{}]{0,80}+[:：])"
)
_NAMING_KEY = re.compile(r"(?i)(?:attribute|criterion|criteria|aspect|dimension|category|metric)?_?(?:name)?")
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


@dataclass(slots=True)
class Member:
    owner: str
    """The key that holds its object, or the name that the object gives itself."""
    key: str
    value: str
    """A list's values are joined by "and"."""
    is_open: bool
    """The text ends inside the value."""


def split_json(text: str) -> list[str | Member]:
    """The text around the objects, and their strings and numbers, nested ones included, in order."""
    pieces: list[str | Member] = []
    position = 0
    while start := _START.search(text, position):
        pieces.append(text[position : start.start()])
        objects, position = _read_object(text, start.start())
        for members in objects:
            name = next((member.value for member in members if _NAMING_KEY.fullmatch(member.key)), None)
            pieces += [replace(member, owner=name or member.owner) for member in members]
    return [*pieces, text[position:]]


def _read_object(text: str, start: int) -> tuple[list[list[Member]], int]:
    """The members of each object, and where the outermost one ends."""
    objects: list[list[Member]] = []
    # For each open bracket: the members that its values join, their owner, and the key before it.
    stack: list[tuple[list[Member], str, str]] = []
    key, awaits_value = "", False
    for token in _TOKEN.finditer(text, start):
        if token["opens"] == "{":
            objects.append([])
            stack.append((objects[-1], key, key))
        elif token["opens"]:
            stack.append((*stack[-1][:2], key))
        elif token["closes"]:
            key = stack.pop()[2]
            if not stack:
                return objects, token.end()
        elif token["string"] or token["bare"]:
            value, is_closed = _unquoted(token["string"]) if token["string"] else (token["bare"].strip(), False)
            members, owner, _ = stack[-1]
            is_open = token.end() == len(text) and not is_closed
            if token["colon"]:
                key = value
            elif awaits_value:
                members.append(Member(owner, key, value, is_open))
            # The second number of "7,5" or [60, 70] has no key of its own, and puts the first in doubt.
            elif members and (value[:1].isdigit() or len(value) == 1):
                members[-1].value += f" and {value}"
            awaits_value = bool(token["colon"])
    return objects, len(text)


def _unquoted(string: str) -> tuple[str, bool]:
    is_closed = len(string) > 1 and string[-1] == string[0].replace("“", "”")
    inside = string[1 : -1 if is_closed else None]
    with suppress(ValueError):
        return json.loads(f'"{inside}"', strict=False), is_closed
    return inside.replace("\\'", "'"), is_closed
