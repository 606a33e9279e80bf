"""Reads several attributes' scores from one reply, whether it is JSON, lines or a table."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from asyncbench.core.evidence import Verdict
from asyncbench.core.items import Scale
from asyncbench.tasks.parsing.cleaning import answer_text, declines, pattern, without_markup
from asyncbench.tasks.parsing.loose_json import JsonObject, split_json
from asyncbench.tasks.parsing.numerals import NUMBER
from asyncbench.tasks.parsing.rating import UNFINISHED, parse_rating
from asyncbench.tasks.parsing.rating_rules import ALTERNATIVE, DENOMINATOR, LEVEL, ROUGHLY, UNIT

_SCORE_WORD = "score|rating|value|grade|points"
_REASON_WORD = "reason(?:s|ing)?|explanations?|justifications?|rationales?|comments?|analysis|description|why"
_KEY = re.compile(rf"(?P<name>.*?)(?:(?P<score>(?:final)?(?:{_SCORE_WORD}))|(?P<reason>{_REASON_WORD}))?")
_NAMING_KEY = re.compile(r"(?:attribute|criterion|criteria|aspect|dimension|category|metric|quality|label)?(?:name)?")
_TOP_KEY = re.compile(r"max(?:imum)?(?:score)?|outof")
_NO_SCORES_KEY = re.compile(r"confidence|weight|example|^m(?:ax|in)")

_AMOUNT = rf"{NUMBER}(?:,\d{{1,3}})?+{UNIT}(?:{DENOMINATOR}{NUMBER}{UNIT}| ?%)?+"
# Only a number that is a phrase by itself: "3 dogs play" begins a reason.
_SCORE = (
    rf"[\"'\[(]{{0,2}}(?:{LEVEL}[ ,(-]{{1,3}}?)?{ROUGHLY}(?P<score>{_AMOUNT}(?:{ALTERNATIVE}{_AMOUNT})?)"
    r"(?!,? \(?(?:or|maybe|perhaps) \d)"
    r"(?=[\])\"'}]{0,2} ?(?:$|[.,;:!](?!\d)|[|<(。]|[-–—](?: |$))| (?:because|since|as|for|overall|(?-i:[A-Z][a-z]))\b"
    r"| \w{1,30} ?[:=])"
)
_LEADING_SCORE = pattern(rf"(?i){_SCORE}")
_LATER_SCORE = pattern(
    rf"(?i)(?:(?:^(?:[-•] )?|(?<=[.!,;|] )|(?<= [-–—] )|\(|<)(?:{_SCORE_WORD})(?: ?[:=>]\s?|\n)"
    r"|(?:^|\| ?)(?=[^\n|a-z]{1,20}(?:\||$))"
    rf"|(?:(?<=[.!] )|(?<= [-–—] )|\()(?={NUMBER} ?/ ?\d{{1,3}}\)?\.?$)){_SCORE}"
)
# A line that starts on something else: another label, or what is left of a Markdown heading.
_OTHER_TOPIC = pattern(
    rf"(?i)\n(?:[-•] |\d{{1,2}}[.)] )?+(?!(?:{_SCORE_WORD}|{_REASON_WORD})\b)"
    r"(?:[a-z][a-z _]{0,30}(?::|$)|\|)|</(?!score|reason)"
)
_REASON_LABEL = pattern(rf"(?i)(?:^|(?<=[ (]))(?:[-•] )?(?:{_REASON_WORD}) ?:|</?\w{{1,20}}>")
_SCALE_NOTE = r"\((?:[-+]?\d ?(?:[-–]|to) ?\+?|out of |/)(\d{1,3})\)"
_STATED_TOP = pattern(rf"(?i){_SCALE_NOTE} ?[:|]|\bscale (?:of|from) -?\d to (\d{{1,3}})\b")
_TABLE_RULE = pattern(r"^[-:| ]{3,}+\n")


class _Entry(NamedTuple):
    """Something that a reply says of an attribute: a score as it was written, or a reason."""

    name: str
    score: str = ""
    reason: str = ""
    is_open: bool = False
    """Nothing after the score shows that it is whole."""
    top: str = ""
    """The highest score, where the reply states it apart."""


def parse_rubric(reply: str, names: Sequence[str], scale: Scale, *, truncated: bool = False) -> dict[str, Verdict]:
    """Each attribute's rating on `scale`. One that can't be read leaves the others standing.

    `truncated` says that the token cap cut the reply, so that its last number may be only the start of one.
    """
    text = answer_text(reply, truncated=truncated)
    found: dict[str, list[Verdict]] = defaultdict(list)
    for rule, entry in _entries(text, names):
        if entry.score:
            is_cut = truncated and entry.is_open
            found[entry.name].append(Verdict(reason="truncated") if is_cut else _verdict(entry, scale, rule))
    return {
        name: _agreed(found[key]) if (key := _key(name)) in found else _missing(text, bool(found), truncated)
        for name in names
    }


def rubric_reasons(reply: str, names: Sequence[str]) -> dict[str, str]:
    """The reason that a reply gives for each attribute that has one."""
    entries = _entries(answer_text(reply, truncated=False), names)
    reasons = {entry.name: entry.reason for _, entry in entries if entry.reason}
    return {name: reasons[_key(name)] for name in names if _key(name) in reasons}


def _verdict(entry: _Entry, scale: Scale, rule: str) -> Verdict:
    if entry.top and float(entry.top) != scale[1]:
        return Verdict(reason="other_scale")
    verdict = parse_rating(entry.score, scale)
    return verdict if verdict.reason else Verdict(value=verdict.value, rule=rule)


def _agreed(verdicts: list[Verdict]) -> Verdict:
    if len({(verdict.value, verdict.reason) for verdict in verdicts}) == 1:
        return verdicts[-1]
    return Verdict(reason="truncated" if any(verdict.reason == "truncated" for verdict in verdicts) else "conflict")


def _missing(text: str, has_others: bool, truncated: bool) -> Verdict:
    if truncated or has_others:
        return Verdict(reason="truncated" if truncated else "no_answer")
    plain = without_markup(text)
    return Verdict(reason="refusal" if declines(plain) else "no_answer" if plain.strip() else "empty")


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _entries(text: str, names: Sequence[str]) -> Iterator[tuple[str, _Entry]]:
    """Each with the name of the rule that found it."""
    objects, around = split_json(text)
    keys = set(map(_key, names))
    if around.strip() and names:
        prose = _TABLE_RULE.sub("", without_markup(around))
        top = next((match[1] or match[2] for match in _STATED_TOP.finditer(prose)), "")
        yield from (("line", entry._replace(top=top)) for entry in _in_lines(prose, names))
        yield from (("table", entry._replace(top=top)) for entry in _in_columns(prose, keys))
    for each in objects:
        yield from (("json", entry) for entry in _in_object(each, keys))


def _split_key(written: str, keys: set[str]) -> tuple[str, str | None]:
    """The name in a key such as "Beauty score", and whether the rest says `score` or `reason`."""
    key = _key(written[:200])
    match = None if key in keys else _KEY.fullmatch(key)
    return (match["name"], match.lastgroup if match.lastgroup != "name" else None) if match else (key, None)


def _in_object(found: JsonObject, keys: set[str]) -> Iterator[_Entry]:
    holder, holds = _split_key(found.key, keys)
    if holder not in keys and _NO_SCORES_KEY.search(holder):
        return
    members = [(*_split_key(member.key, keys), member) for member in found.members]
    named = {_key(member.value) for name, kind, member in members if not kind and _NAMING_KEY.fullmatch(name)} & keys
    subject = named.pop() if len(named) == 1 else holder
    tops = (member.value for member in found.members if _TOP_KEY.fullmatch(_key(member.key)) and not member.is_open)
    top = next((value for value in tops if value.isdecimal()), "")
    # Inside an attribute, other attributes' names are its parts, unless it only lends its name to the whole rubric.
    holds_parts = subject in keys and all(name != subject for name, _, _ in members)
    for name, kind, member in members:
        if (name or subject) not in keys or (holds_parts and name):
            continue
        is_reason = kind == "reason" or (holds == "reason" and not kind)
        score = None if is_reason else _LEADING_SCORE.match(without_markup(member.value[:200]))
        if score:
            is_open = member.is_open and UNFINISHED.fullmatch(score.string, score.end()) is not None
            yield _Entry(name or subject, score["score"], _tidy(score.string[score.end() :]), is_open, top)
        elif kind != "score" and (is_reason or " " in member.value):
            yield _Entry(name or subject, reason=member.value.strip())


def _in_lines(text: str, names: Sequence[str]) -> Iterator[_Entry]:
    headings = list(_heading(names).finditer(text))
    ends = [heading.start() for heading in headings[1:]] + [len(text)]
    for heading, end in zip(headings, ends, strict=False):
        start, name = heading.end(), _key(heading["name"])
        if other := _OTHER_TOPIC.search(text, start, end):
            end = other.start()
        # In a table's row, every cell that holds a number alone may be the score.
        is_row = text.startswith("|", start)
        leading = None if is_row or heading["reason"] else _LEADING_SCORE.match(text, start, end)
        scores = [leading] if leading else list(_LATER_SCORE.finditer(text, start, end))
        for score in scores:
            # A dash before a number may be its sign, which the scale decides.
            dash = "- " if leading and heading["dash"] else ""
            yield _Entry(name, dash + score["score"], is_open=UNFINISHED.fullmatch(text, score.end()) is not None)
        edges = [start, *(edge for score in scores for edge in score.span()), end]
        pieces = (_tidy(text[first:last]) for first, last in zip(edges[::2], edges[1::2], strict=True))
        yield _Entry(name, reason=" ".join(filter(None, pieces)))


def _heading(names: Sequence[str]) -> re.Pattern[str]:
    """An attribute's name where it introduces what is said of it, and doesn't merely come up in a sentence."""
    loose = [r"[\W_]{0,3}".join(re.findall(r"[^\W_]+", name)) or "(?!)" for name in names]
    spellings = [*loose, *map(re.escape, names)]
    return re.compile(
        r"(?:(?P<line>^(?:[-•+] |\d{1,2}[.)] ?|\| ?(?:\d{1,2} ?\| ?)?|[^\w\s]{1,2} )?|<|(?<=<answer>))"
        r"|(?<=[\d)%\"'][,;] )|(?<=\d[,; ])|(?<=[.!|] )|(?<=scores: )|(?<=ratings: )|(?<=answer: ))"
        rf"[\"'\[]?(?P<name>{'|'.join(sorted(spellings, key=len, reverse=True))})"
        rf"(?:[ _](?:{_SCORE_WORD}|(?P<reason>{_REASON_WORD})))?[\"'\]]?(?: ?{_SCALE_NOTE})?"
        r"(?: ?[:=] ?|(?(line)(?: ?(?:->|[>→]) ?| ?(?P<dash>[-–—]) | ?(?=\|)| (?=\(?-?\d)|$)|(?!)))",
        re.IGNORECASE | re.MULTILINE,
    )


def _in_columns(text: str, keys: set[str]) -> Iterator[_Entry]:
    """A table that has a column for each attribute."""
    header: list[str] = []
    for line in text.splitlines(keepends=True):
        cells = [cell.strip() for cell in line.strip("| \n").split("|")]
        named = [_split_key(cell, keys) for cell in cells] if "|" in line else []
        if sum(name in keys for name, _ in named) > 1 or len(cells) == 1:
            header = [name if kind != "reason" else "" for name, kind in named]
            continue
        for place, (name, cell) in enumerate(zip(header, cells, strict=False), 1):
            if name in keys and (score := _LEADING_SCORE.match(cell)):
                is_open = place == len(cells) and not line.rstrip(" ").endswith(("|", "\n"))
                yield _Entry(name, score["score"], is_open=is_open)


def _tidy(reason: str) -> str:
    """Without the label and the punctuation that joined it to its score."""
    words = " ".join(_REASON_LABEL.sub(" ", reason).split()).lstrip(" .,;:|)]}\"'-–—").rstrip(" ,;|(-–—•")
    return words[1:-1] if words.startswith("(") and words.endswith(")") else words
