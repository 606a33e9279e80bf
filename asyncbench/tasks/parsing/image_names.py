"""Turns every way of naming a pair's images into one sign: ① or ②, ⊜ for a tie, and ⑫ for both together."""

import re

from asyncbench.tasks.parsing.cleaning import pattern

_IMAGE = r"(?:image|picture|photo(?:graph)?|option|version|img|model)"
_SIDE = r"(?:left|right)(?:[ -]hand)?"
_PLACE = rf"(?:first|1st|former|second|2nd|latter|{_SIDE})"
_VERB = (
    r"(?:is|was|has|looks|seems|appears|feels|shows|would|wins|beats|equals|matches|fits|suits"
    r"|because|since|over|than|and|or|nor|vs)\b"
)
_ENDS_NAME = rf"(?= ?(?:[^\w '-]|$)|'(?!s)| [-–—]| {_VERB})"
_NAME = pattern(
    r"(?i)\b(?=[tiopvmfslrab12])"  # The first letters of the names, for speed.
    rf"(?:(?:the )?(?:(?:{_IMAGE}|one) on the ({_SIDE})|(?<!\ba )({_PLACE}) (?:{_IMAGE}|one))\b"
    rf"|{_IMAGE}[ _-]?(?:#?([12])(?!\w|\.\d)|\(([ab])\)|(?-i:([AB]))\b|([ab]|one|two){_ENDS_NAME})"
    rf"|the ({_PLACE}){_ENDS_NAME}|(?<=image: )([12])(?=\.?$| \(|[,.] [a-z])"
    rf"|(?:^|(?<=[:\"'<>={{\[(])|(?<=[:<>=] ))({_PLACE}|[ab])(?=[.!]?$| [<>=]|[\"'<>=}}\])]| is\b)"
    # Before any other word, a capital A is the article.
    rf"|(?<!['-])(?-i:(B|A{_ENDS_NAME}))(?![\w-]|'[a-rt-z]|\.[a-z]\.))"
)
_CHINESE_NAME = pattern(r"(?:图片?|画像)([AB12ab])|第([一二12])[张幅个](?:图片?)?|([左右])[边图]")
_FIRST = ("a", "1", "one", "first", "former", "left", "一", "左")
_RESTATED = pattern(r"([①②])(?: ?\(\1\)|,? \1(?=[,.]|$))|[(\[\"']([①②])[)\]\"'](?![\]:])")
_TOGETHER = pattern(
    r"([①②])(?: ?(?P<relation>>{1,3}|<{1,3}|={1,2}|[≈~≻≺≫≪]|[<>!]=|[≥≤≠]) ?"
    r"|,? \(?(?:and|n?or|vs\.?) (?:maybe |perhaps )?| ?[/&和或] ?|(?:,? |\n)(?=[①②][.!]?\s?\Z))(?!\1)([①②])"
)


def with_signs(text: str) -> str:
    """In lower case. A relation becomes its outcome, so that no rule can read half of one: "A < B" is ②."""
    text = _NAME.sub(_sign, _CHINESE_NAME.sub(_sign, text)).lower()
    return _TOGETHER.sub(_outcome, _RESTATED.sub(lambda match: match[1] or match[2], text))


def _sign(name: re.Match[str]) -> str:
    return "①" if name[name.lastindex or 0].lower().startswith(_FIRST) else "②"


def _outcome(match: re.Match[str]) -> str:
    first, relation, second = match.groups()
    if not relation and first == "②" and match.string.startswith(" is", match.end()):
        return match[0]  # "…is worse than B and A is dull."
    if relation in ("=", "==", "≈", "~"):
        return "⊜"
    if not relation or relation[-1] in "=≥≤≠":
        return "⑫"
    return first if relation[0] in ">≻≫" else second
