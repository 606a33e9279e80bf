"""Rewrites a reply so that ratings are plain numerals, and the numbers that are no ratings are gone."""

import re

from asyncbench.core.items import Scale
from asyncbench.tasks.parsing.cleaning import pattern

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
    r"\b(?:(?!one\b)|(?<![a-z] )|(?<=\b(?:is|of|be|as|at|it) )|(?<=\ba )"
    r"|(?=one (?:out|star|point|to|hundred)))"
    rf"(?P<minus>(?:minus|negative) )?(?:one )?(?P<whole>{'|'.join(_WORDS)})(?:[ -](?P<unit>{_DIGIT_WORD}))?"
    rf"(?: point(?P<decimals>(?: (?:{_DIGIT_WORD})){{1,6}})|(?P<half> and a half))?\b"
    r"(?= ?(?:[^\w '-]|$)| (?:out of|stars?|points?|on a|or|to|percent)\b)"
)
_CHINESE_DIGITS = "零一二三四五六七八九"
_CHINESE = pattern(
    rf"(?<![一二三四五六七八九十百点])(?=[{_CHINESE_DIGITS}十])([二三四五六七八九]?十)?([{_CHINESE_DIGITS}])?"
    r"(?=[分点](?:[。,!\n]|$))"
)
_COMMA = pattern(r"(?<![\d.,])(\d{1,3}),(\d{1,3})(?!\d|[.,]\d)")
_LIST_MARKER = pattern(r"^(?:- )?\(?(\d{1,2})(?:[.、](?!\d)|\)) ?(?=\S)")
_END_OF_SPAN = rf"({NUMBER})(?: ?\([a-z ]{{1,30}}\))?"
_SPAN = rf"{_END_OF_SPAN} ?(?:to|and|[-–—~到至]|から) ?{_END_OF_SPAN}"
_SCALE = pattern(
    rf"(?P<before>\b(?:scale|range)(?: of| from| ranging from| between|:)? \(?|\b(?:from|between) )?"
    rf"{_SPAN}(?P<after>(?: point| rating)? scale)?"
)
_TOP = pattern(
    r"\b(\d{1,3})[ -](?:point|star) scale|(?<![\d.])(\d{1,3})(?:点満点|分制|段階)[中で]?"
    r"|(?<!\d )(?<!\d)\(out of (\d{1,3})\)"
    r"|(?:^|(?<=\. )|(?<=score )|(?<=rating ))out of (\d{1,3})(?=[,:])"
)
_DISTRACTIONS = [
    pattern(source)
    for source in (
        # A band, as a prompt lists them: (3.5, 5.0] or [0.35, 0.5, 'low'] or (6.5-8.0).
        rf"[(\[] ?{NUMBER} ?(?:[,–-]|to) ?{NUMBER}(?:, ?['\"]?[a-z ]{{1,20}}['\"]?)? ?[)\]]",
        # What a point of the scale stands for.
        rf"\b(?:where|with) {NUMBER} (?:is|as|=)[^,.;\n)]{{0,80}}",
        rf"{NUMBER} (?:being|means|represents|denotes)\b",
        # The working of a sum, up to its result.
        r"(?<![\d.(])\(?\d[\d. 分)]{0,12}(?:\+|- )[\d. 分+*×/()-]{1,80}=",
        r"\bstep \d\b",
        # Full marks. In Chinese marking each part has its own, so they don't show another scale.
        r"\b(?:max|maximum|minimum|highest|lowest)(?: possible)?[ _](?:score|rating)"
        rf"(?: is| of|\"?:)? {NUMBER}",
        rf"(?:满分|[本该道]题的?总分|题目的?总分)[为是:]? ?{NUMBER}分?|{NUMBER}分(?:满分|中)",
        r"(?<=总分\])[: ]{0,2}\d{1,3}分(?=,(?:学生)?(?:总?得|获得))",
        # Fields that count something.
        rf"\b(?:number of [a-z ]{{1,20}}|count|age|price|confidence)\"?: ?{NUMBER}(?: ?(?:/|out of) ?\d{{1,3}})?",
        # A prompt's example of the format.
        rf"\b(?:for example|e\.g\.)[,:]? \"?(?:[a-z]{{1,12}}: )?\[\[{NUMBER}\]\]",
        # The work that is being judged: a variable's value, or its author's answer.
        rf"(?<![\w'/])[a-z] ?= ?{NUMBER}",
        rf"(?:'s|\b(?:reference|its|their)) final answer(?: is| of| was|:):? (?:\\boxed\{{)?{NUMBER}",
    )
]


def with_plain_numerals(text: str, scale: Scale) -> str:
    """In lower case. Only a minus sign is left touching the front of a number."""
    text = re.sub(r"(?<=\d)(?=[A-Z][a-z]{3})", "\n", text)
    text = re.sub(r"(?<=[a-z])(?=Score|Rating)|(?<=[a-z]{3})(?=\d\.\d)", " ", text).lower()
    text = re.sub(r"(?<=\d)[分点] ?[(,]满分[为是]?(\d{1,3})分?\)?", r"/\1", text)
    text = _SPELLED.sub(_spelled_number, text)
    text = re.sub(r"(?<![\w.])(\d{1,3}) and a half\b", r"\1.5", text)
    text = _CHINESE.sub(_chinese_number, text)
    text = _COMMA.sub(lambda match: _comma_number(match, scale), text)
    text = re.sub(r"(?<![\w.])(?:–|minus )(?=\.?\d)", "-", text)
    text = re.sub(r"\bnegative ?[-–] ?(?=\.?\d)", "negative -", text)
    return re.sub(r"(?<=[a-z])[-–—](?=\d)", " - ", text)


def without_distractions(text: str, scale: Scale) -> tuple[str, bool]:
    """Drops list markers, bands and restated scales. Also says whether one was another scale."""
    low, high = scale
    tops: set[float] = set()

    def drop_scale(match: re.Match[str]) -> str:
        start, top = float(match[2]), float(match[3])
        if top == high and (start == low or {start, low} == {0, 1}):
            return ""
        if (match["after"] or "scale" in (match["before"] or "")) and start < top:
            tops.add(top if top != high else start)
            return ""
        return match[0]

    def drop_top(match: re.Match[str]) -> str:
        tops.add(float(match[match.lastindex or 0]))
        return ""

    marked = {int(number) for number in _LIST_MARKER.findall(text)}
    listed = {number for number in marked if number == 1 or {number - 1, number + 1} & marked}
    text = _LIST_MARKER.sub(lambda match: "• " if int(match[1]) in listed else match[0], text)
    text = _TOP.sub(drop_top, _SCALE.sub(drop_scale, text))
    for distraction in _DISTRACTIONS:
        text = distraction.sub("", text)
    return re.sub(r"  +", " ", re.sub(r"\(\)|\[\]", "", text)), bool(tops - {high})


def _spelled_number(match: re.Match[str]) -> str:
    whole, unit = _WORDS[match["whole"]], _WORDS.get(match["unit"], 0)
    if match["unit"] and whole < 20:
        return match[0]
    decimals = "".join(str(_WORDS[word]) for word in (match["decimals"] or "").split())
    return f"{'-' if match['minus'] else ''}{whole + unit}.{'5' if match['half'] else decimals}".rstrip(".")


def _chinese_number(match: re.Match[str]) -> str:
    tens = max(1, _CHINESE_DIGITS.find(match[1][0])) if match[1] else 0
    return str(10 * tens + _CHINESE_DIGITS.find(match[2] or "零"))


def _comma_number(match: re.Match[str], scale: Scale) -> str:
    whole, rest = match.groups()
    groups_thousands = len(rest) == 3 and whole != "0" and (scale[1] > 10 or rest == "000")
    return whole + rest if groups_thousands else f"{whole}.{rest}"
