"""Rewrites a reply so that ratings are plain numerals, and its talk of scales, lists and sums is gone."""

import re

from asyncbench.core.items import Scale
from asyncbench.tasks.parsing.cleaning import pattern
from asyncbench.tasks.parsing.subjects import LEVEL

NUMBER = r"(?<![\w.])[-+]?(?:\d{1,12}+(?:\.\d{1,20}+)?+|\.\d{1,20}+)(?!\d|\.\d)"

_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {
    **{word: value for value, word in enumerate(f"{_SMALL} sixteen seventeen eighteen nineteen".split())},
    **{word: 20 + 10 * place for place, word in enumerate(_TENS.split())},
    "hundred": 100,
}
_DIGIT_WORD = "|".join(_SMALL.split()[:10])
_SPELLED = pattern(
    # "This one" and "a tough one" are no numbers.
    r"\b(?=[zotfsenhm])(?:(?!one\b)|(?<![a-z] )|(?<=\b(?:is|of|be|as|at|it) )|(?<=\ba )"
    r"|(?=one (?:out|star|point|to|hundred)))"
    rf"(?P<minus>(?:minus|negative) )?(?:one )?(?P<whole>{'|'.join(_WORDS)})(?:[ -](?P<unit>{_DIGIT_WORD}))?"
    rf"(?: point(?P<decimals>(?: (?:{_DIGIT_WORD})){{1,6}})|(?P<half> and a half))?\b"
    r"(?= ?(?:[^\w '-]|$)|[ -](?:out of|stars?|points?|on a|or|to|percent)\b|(?<=ten) (?:is|being) )"
)
_CHINESE_DIGITS = "零一二三四五六七八九"
_CHINESE = pattern(rf"([{_CHINESE_DIGITS}十][{_CHINESE_DIGITS}十]{{0,2}})(?<![百点].)(?=[分点](?:[。,!\n]|$))")
_RUN_TOGETHER = pattern(r"[A-Z](?:(?<=\d.)(?=[a-z]{3})|(?<=[a-z][SR])(?=core|ating))")
_COMMA = pattern(r"(\d(?<![\d.,]\d)\d{0,2}),(\d{1,3})(?!\d|[.,]\d)")
# Each pattern starts with a character that is rare in prose, which makes it several times quicker.
_SPELLINGS = [
    (pattern(r"(\d)(?<=[a-z]{3}\d)(?=\.\d)"), r" \1"),
    (pattern(r"[分点](?<=\d.) ?[(,]满分[为是]?(\d{1,3})分?\)?"), r"/\1"),
    (pattern(r" and a half\b(?<=\d and a half)"), ".5"),
    # Only a minus sign is left touching the front of a number.
    (pattern(r"(?:minus |–(?<![\w.]–))(?=\.?\d)"), "-"),
    (pattern(r"negative ?[-–] ?(?=\.?\d)"), "negative -"),
    (pattern(r"[-–—](?<=[a-z].)(?=\d)"), " - "),
]

_LIST_MARKER = pattern(r"\n(?:- )?\(?(\d{1,2})(?:[.、](?!\d)|\)) ?(?=\S)")
_END = rf"{NUMBER}(?: ?\([a-z ]{{1,30}}\))?"
_SPAN = pattern(
    rf"(?=[-+(\[\d])(?P<bracket>[(\[] ?)?(?=(?P<low>{NUMBER})){_END} ?(?:to|and|[-–—~到至]|から|(?(bracket),|(?!))) ?"
    rf"(?=(?P<high>{NUMBER})){_END}(?P<scale>(?:[ -]point| rating)? scale)?"
    r"(?(bracket)(?:(?:, ?['\"]?[a-z ]{1,20}['\"]?)? ?(?P<closed>[)\]]))?)"
)
_BEFORE_SPAN = pattern(
    r"(?:\b(?P<scale>scale|range(?=:))(?: of| from| ranging from| between| is|:)? |\b(?:from|between) "
    rf"|{LEVEL} ?|(?P<score>\d|score|rating) ?)\Z"
)
_TOP = pattern(
    r"(?=[\doms])(?:(\d{1,3})(?:[ -](?:point|star) (?:rating )?scale|(?:点満点|分制|段階|점 ?만점)[中で에]?"
    r"| (?:being|is|as|=) (?:the )?(?:best|highest|maximum|perfect)\b|(?<=\b[01]) (?:is|=) excellent)"
    r"|out of (?<!\d out of )(?<!\d \(out of )(\d{1,3})(?=[,:)])|out[ _]of: (\d{1,3})"
    r"|max(?:imum)?(?:[ _]possible)?(?:[ _](?:score|rating)(?: is| of|:)?|:) (\d{1,3})\b"
    r"|scale(?: of|:) (\d{1,3})(?![\d:]| ?=| (?!is|this|it|i\b)[a-z]))"
)
# What the points of a scale stand for: "1 = poor, 5 = excellent".
_LEGEND = pattern(
    r"(\d(?<![\w.].)\d{0,2}(?:\.\d)?)( ?[=:] ?| [-–] | (?:is|being|means) )[a-z][a-z ]{1,30}?"
    rf"(?:(?:[,;] |,? and |\n(?:- )?)({NUMBER})\2[a-z][a-z ]{{1,30}}?)+(?![a-z ])"
)
_SMALLER_TOPS = {1: r"normali[sz]ed|\bunit\b", 5: r"[★⭐]|likert|\bmos\b", 10: r"/10\b"}
_NO_RATING = pattern(
    # What a point of the scale stands for, and numbers that count or order.
    rf"(?=[wsc(\d满本该题])(?:w(?:here|ith) {NUMBER} (?:is|as|=)[^,.;\n)]{{0,80}}|step \d\b"
    rf"|(?:0\n)?1\n2\n3(?:\n\d{{1,3}}$)*+|confidence(?:[ _]score)?: ?{NUMBER}(?:%|/\d{{1,3}})?"
    # The working of a sum, up to its result.
    r"|(?<![\d.(])\(?\d[\d. 分)]{0,12}(?:\+|- )[\d. 分+*×/()-]{1,80}="
    # Full marks. In Chinese marking each part has its own, so they don't show another scale.
    rf"|(?:满分|[本该]题的?总分|题目的?总分)[为是:]? ?{NUMBER}分?|{NUMBER}分(?:满分|中)"
    r"|(?<=总分\])\d{1,3}分(?=,(?:学生)?(?:总?得|获得)))"
)


def plain_numerals(text: str, scale: Scale) -> tuple[str, bool]:
    """In lower case. Also says whether the reply states another scale than the one that was asked."""
    text = _RUN_TOGETHER.sub(r" \g<0>", f"\n{text}").lower()
    text = _CHINESE.sub(_chinese_number, _SPELLED.sub(_spelled_number, text))
    text = _COMMA.sub(lambda match: _comma_number(match, scale), text)
    for spelling, plain in _SPELLINGS:
        text = spelling.sub(plain, text)
    marked = {int(number) for number in _LIST_MARKER.findall(text)}
    listed = {number for number in marked if number == 1 or {number - 1, number + 1} & marked}
    text = _LIST_MARKER.sub(lambda match: "\n• " if int(match[1]) in listed else match[0], text)[1:]
    text, is_other_scale = _without_scales(text, scale)
    return re.sub(r"  +", " ", _NO_RATING.sub("", text)), is_other_scale


def hints_at_smaller_scale(text: str, value: float, scale: Scale) -> bool:
    """Out of 100, any 10 beside a rating of 7 is such a hint, whatever the language."""
    is_hinted = any(value <= top < scale[1] and re.search(hint, text) for top, hint in _SMALLER_TOPS.items())
    return is_hinted or any(value < int(top) < scale[1] / 2 for top in re.findall(r"(?<![\w.])(?:5|10)\b", text))


def _without_scales(text: str, scale: Scale) -> tuple[str, bool]:
    stated: list[bool] = []

    def drop_span(span: re.Match[str]) -> str:
        low, high = float(span["low"]), float(span["high"])
        if high == scale[1] and (low == scale[0] or {low, scale[0]} == {0, 1}):
            return ""
        before = _BEFORE_SPAN.search(span.string, max(0, span.start() - 24), span.start())
        # "Beauty (1-10): 7" and "7 (1-10)" state a scale, but "high (7-8): 7" and "steps (1-3)" don't.
        is_beside_score = before["score"] if before else span.string.startswith(":", span.end())
        is_marked = (span["closed"] and is_beside_score) or span[0].count("(") > 1  # As in "1 (poor) to 5 (good)".
        is_usual = is_marked and low in (0, 1, -high) and "," not in span[0]
        if low < high and (span["scale"] or (before and before["scale"]) or is_usual):
            stated.append(False)
            return ""
        return "" if span["closed"] else span[0]

    text = _SPAN.sub(drop_span, text)
    stated += [float(top[top.lastindex or 0]) == scale[1] for top in _TOP.finditer(text)]
    # A legend may stop short of the top, but not at the middle.
    stated += [sum(scale) / 2 < max(map(float, key.group(1, 3))) <= scale[1] for key in _LEGEND.finditer(text)]
    return _TOP.sub("", _LEGEND.sub("", text)).replace("()", ""), not all(stated)


def _spelled_number(match: re.Match[str]) -> str:
    whole, unit = _WORDS[match["whole"]], _WORDS.get(match["unit"], 0)
    if match["unit"] and whole < 20:
        return match[0]
    decimals = "".join(str(_WORDS[word]) for word in (match["decimals"] or "").split())
    return f"{'-' if match['minus'] else ''}{whole + unit}.{'5' if match['half'] else decimals}".rstrip(".")


def _chinese_number(match: re.Match[str]) -> str:
    tens, ten, units = match[1].rpartition("十")
    if len(units) > 1 or len(tens) > 1:
        return match[0]
    return str(10 * max(1, _CHINESE_DIGITS.find(tens)) * bool(ten) + _CHINESE_DIGITS.find(units or "零"))


def _comma_number(match: re.Match[str], scale: Scale) -> str:
    whole, rest = match.groups()
    groups_thousands = len(rest) == 3 and whole != "0" and (scale[1] > 10 or rest == "000")
    return whole + rest if groups_thousands else f"{whole}.{rest}"
