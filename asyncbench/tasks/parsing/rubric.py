"""Reads several attributes' scores from one reply. What it says of each is cut out, and read as a rating."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from asyncbench.core.items import Scale
from asyncbench.core.run_data import Verdict
from asyncbench.tasks.parsing.claims import CORRECTION
from asyncbench.tasks.parsing.cleaning import answer_text, pattern, plain_text, without_markup
from asyncbench.tasks.parsing.loose_json import Member, split_json
from asyncbench.tasks.parsing.numerals import NUMBER, plain_numerals
from asyncbench.tasks.parsing.rating import parse_rating
from asyncbench.tasks.parsing.refusals import declines, refuses

_SCORE = "score|rating|value|grade|points"
_REASON = "reason(?:s|ing)?|explanations?|justifications?|rationales?|comments?|analysis|description|why"
_ROLE = re.compile(rf"(?P<score>(?:final)?(?:{_SCORE})|)|(?P<reason>{_REASON})|(?P<top>max(?:imum)?(?:score)?|outof)")
_NO_SCORES_KEY = re.compile(r"confidence|weight|example|^m(?:ax|in)")
# The start of something else: another label, a numbered item, or what is left of a Markdown heading.
_OTHER_TOPIC = pattern(
    rf"(?i)(?:\n(?:[-•] |(?P<number>\d{{1,2}}[.)] ))?+|[.!] )(?!(?:{_SCORE}|{_REASON})\b)"
    r"(?(number)|(?:overall\b|[a-z][^\n:.!(|]{0,120}:|^[a-z][a-z _]{0,30}$|^\|))|</(?!score|reason)"
)
_NOT_OF_REASON = pattern(
    rf"(?i)(?:^|(?<=[ (]))(?:[-•] )?(?:(?:{_SCORE}):[ -]{{0,3}}(?:{NUMBER}(?:/\d+)?(?! [a-z]))?|(?:{_REASON}) ?:)"
    rf"|</?\w{{1,20}}>|\(?{NUMBER}/\d+\)?\.?$"
)
_REVISION = pattern(rf"(?:(?P<corrects>{CORRECTION})[^\n\d]{{0,60}}|\b(?:is|be|to) )(?P<value>{NUMBER})(?! ?(?!and)\w)")


class _Passage(NamedTuple):
    """Something that a reply says of an attribute."""

    key: str
    rule: str
    text: str
    """What may hold its score."""
    reason: str = ""
    is_open: bool = False
    """The reply ends inside it."""


def parse_rubric(reply: str, names: Sequence[str], scale: Scale, *, truncated: bool = False) -> dict[str, Verdict]:
    """Each attribute's rating on `scale`. One that can't be read leaves the others standing.

    `truncated` says that the token cap cut the reply, so that its last number may be only the start of one.
    """
    text = answer_text(reply, truncated=truncated)
    passages = list(_passages(text, names))
    # What is not said of one attribute, such as a refusal or a scale, holds for all.
    shared = re.sub(r"\n\S.* max\w*: .*", "", plain_text(text).lower())
    for passage in passages:
        shared = shared.replace(passage.reason.lower(), "")
    numerals, is_other_scale = plain_numerals(shared, scale)
    revisions = list(_revisions(numerals, list(map(_key, names))))

    def verdict(name: str) -> Verdict:
        own = [passage for passage in passages if passage.key == _key(name)]
        said = "\n".join([shared, *(passage.reason.lower() for passage in own)])
        read = [(p.rule, parse_rating(p.text, scale, truncated=truncated and p.is_open, prompt=name)) for p in own]
        found = {(each.value, each.reason): rule for rule, each in read if each.reason not in ("empty", "no_answer")}
        if truncated and (not found or (None, "truncated") in found):
            return Verdict(reason="truncated")
        if refuses(said, gives_lowest=(scale[0], None) in found) or (not found and declines(said)):
            return Verdict(reason="refusal")
        if found and (is_other_scale or (None, "other_scale") in found):
            return Verdict(reason="other_scale")
        if len(found) != 1 or any(key == _key(name) and (value, None) not in found for key, value in revisions):
            return Verdict(reason="conflict" if found else "no_answer" if own or said.strip() else "empty")
        (value, reason), rule = found.popitem()
        return Verdict(value=value, rule=None if reason else rule, reason=reason)

    return {name: verdict(name) for name in names}


def rubric_reasons(reply: str, names: Sequence[str]) -> dict[str, str]:
    """The reason that a reply gives for each attribute that has one."""
    reasons = {each.key: each.reason for each in _passages(answer_text(reply, truncated=False), names) if each.reason}
    return {name: reasons[_key(name)] for name in names if _key(name) in reasons}


def _revisions(text: str, keys: list[str]) -> Iterator[tuple[str, float | None]]:
    """The scores that prose gives again, as in "Sharpness should be 55". A correction that names none undoes all."""
    for match in _REVISION.finditer(text):
        sentence = _key(re.split(r"\n|\. ", text[max(0, match.start() - 80) : match.end()])[-1])
        named: list[tuple[str, float | None]] = [(key, float(match["value"])) for key in keys if key in sentence]
        yield from named or ((key, None) for key in keys if match["corrects"])


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name[:200].casefold())


def _passages(text: str, names: Sequence[str]) -> Iterator[_Passage]:
    pieces, keys = split_json(text), set(map(_key, names))
    around = "\n".join(piece for piece in pieces if isinstance(piece, str))
    if around.strip() and names:
        prose = re.sub(r"\n[-:| ]{3,}+(?=\n)", "", without_markup(around))
        yield from _in_lines(prose, names)
        yield from _in_columns(prose, keys)
    yield from _in_json([piece for piece in pieces if isinstance(piece, Member)], keys)


def _in_json(members: list[Member], keys: set[str]) -> Iterator[_Passage]:
    for member in members:
        owner, own = _key(member.owner), _key(member.key)
        # Inside an attribute, other attributes' names are its parts.
        key = owner if owner in keys else max(filter(own.startswith, keys), key=len, default="")
        rest = owner if own == key and re.fullmatch(_REASON, owner) else own.removeprefix(key)
        if not key or not (role := _ROLE.fullmatch(rest)) or (owner != key and _NO_SCORES_KEY.search(owner)):
            continue
        if role["reason"]:
            yield _Passage(key, "json", "", member.value.strip())
        elif role["top"]:
            yield _Passage(key, "json", f"max: {member.value}", is_open=member.is_open)
        else:
            yield _Passage(key, "json", member.value, _reason(f"score: {member.value}"), member.is_open)


def _in_lines(text: str, names: Sequence[str]) -> Iterator[_Passage]:
    headings = list(_heading(names).finditer(text))
    # A score below the last attribute may be the whole image's, unless the others also run to several lines.
    has_blocks = len(headings) == 1
    for heading, following in zip_longest(headings, headings[1:]):
        start, end = heading.end(), following.start() if following else len(text)
        end = other.start() if (other := _OTHER_TOPIC.search(text, start, end)) else end
        line_end = text.find("\n", start + 1, end - 1)
        has_blocks |= bool(following) and line_end > 0
        end = line_end if line_end > 0 and not has_blocks else end
        # A dash before a number may be its sign, and in a table's row any cell may be the score.
        said = f"score: {'- ' if heading['dash'] else ''}{text[start:end]}".replace("|", "\nscore:")
        scored = "" if heading["reason"] else said
        yield _Passage(_key(heading["name"]), "line", scored, _reason(said), end == len(text))


def _heading(names: Sequence[str]) -> re.Pattern[str]:
    """An attribute's name where it introduces what is said of it, and doesn't merely come up in a sentence."""
    loose = [r"[\W_]{0,3}".join(re.findall(r"[^\W_]+", name)) or "(?!)" for name in names]
    spellings = "|".join(sorted([*loose, *map(re.escape, names)], key=len, reverse=True))
    return re.compile(
        r"(?<![a-z])(?:(?P<line>^(?:[-•+] |\d{1,2}[.)] ?|\| ?(?:\d{1,2} ?\| ?)?|[^\w\s]{1,2} )?|<|(?<=<answer>))"
        r"|(?<=[\d)%\"'][,;] )|(?<=\d[,; ])|(?<=[.!|] )|(?<=scores: )|(?<=ratings: )|(?<=answer: ))"
        rf"[\"'\[]?(?:(?:image|photo|overall) )??(?P<name>{spellings})(?:[ _](?:{_SCORE}|(?P<reason>{_REASON})))?"
        r"[\"'\]]?(?: ?\((?:[-+]?\d ?(?:[-–]|to) ?\+?|out of |/)\d{1,3}\))?"
        r"(?: ?[:=] ?|(?(line)(?: ?(?:->|[>→]) ?| ?(?P<dash>[-–—]) | ?(?=\|)| (?=\(?-?\d)|$)|(?!)))",
        re.IGNORECASE | re.MULTILINE,
    )


def _in_columns(text: str, keys: set[str]) -> Iterator[_Passage]:
    """A table that has a column for each attribute."""
    header: list[str] = []
    for line in text.splitlines(keepends=True):
        cells = [cell.strip() for cell in line.strip("| \n").split("|")]
        named = [re.sub(f"(?<=.)(?:{_SCORE})$", "", _key(cell)) for cell in cells] if "|" in line else []
        if sum(name in keys for name in named) > 1 or len(cells) == 1:
            header = named
            continue
        is_open = not line.rstrip(" ").endswith(("|", "\n"))
        for place, (name, cell) in enumerate(zip(header, cells, strict=False), 1):
            yield _Passage(name, "table", cell, is_open=is_open and place == len(cells))


def _reason(said: str) -> str:
    """Without the score, the labels and the punctuation that joined them."""
    words = " ".join(_NOT_OF_REASON.sub(" ", said).split()).lstrip(" .,;:|)]}\"'-–—").rstrip(" ,;|(-–—•")
    return words[1:-1] if words.startswith("(") and words.endswith(")") else words
