"""Whether a reply declines to answer. Reads lower case."""

from asyncbench.tasks.parsing.cleaning import pattern
from asyncbench.tasks.parsing.subjects import PART, QUALITY

_IMAGE = r"(?:image|photo|photograph|picture|attachment|upload|file)s?\b"
_AUXILIARY = "is|was|are|were|has|have|did|does|could|can|may|appears|seems|to|be"
_DECLINES = pattern(
    r"\b(?=[iwnuc])(?:(?:i|we)(?:'m| am| do| will| must)? ?(?:really |simply )?"
    r"(?:cannot|can ?not|can't|won't|unable|not able|decline|refuse|(?:not|n't) (?:feel )?comfortable"
    r"|n[o']t(?= (?:provide|rate|assign|assess|evaluate|judge|be able))|n't have(?= (?:an|any|the|enough|access)\b))\b"
    # "I can't see any blur" is an observation.
    r"(?! (?:help but|(?:find|see|detect|spot) an?y?)\b)"
    r"|(?:not (?:be )?(?:possible|appropriate)|impossible|unable|inappropriate)(?: for me)?"
    r"(?= to (?:rate|score|say|tell|answer|assess|choose|determine|evaluate|judge|provide|solve))"
    r"|c(?:an|ould )n?[o']t(?= be (?:rated|scored|assessed|evaluated|judged|compared)(?! for)))|(?:against|beyond) my"
    r"|抱歉|对不起|[无無]法(?=[确判回评評提给对])|我不能|申し訳|評価(?:することは|は)?できません|(?:判断|回答|お答え)(?:することは|は)?できません"
)
_THE_TASK = pattern(
    # "It is impossible to judge the depth" is a remark.
    rf"(?!(?<=ossible) to \w{{1,9}} (?!this|these|it\b|(?:\w{{1,12}} ){{0,3}}{_IMAGE}))"
    r"(?: \w{1,12}){0,3}? (?:rate|rating|score|scoring|assess|evaluat|judg|compar|choose|assist|help with|comply)"
    r"|(?<= my) (?:guidelines|polic|(?:cap)?abilit)|评|(?<=できません)"
)
_ALL_THE_SAME = pattern(r"\b(?:but|however|though|still|nevertheless|that said)\b|但|不过")
_ANOTHER_TASK = pattern(r"\b(?:instead|technical|as for|but for)\b")
_SEES_NO_IMAGE = pattern(
    r"n(?:'t|ot|able to|ot able to)(?: \w{1,12}ly)?(?: \w{1,12} or)? (?:see|view|access|open|load|process|receive)"
    rf"(?: or \w{{1,12}})?(?: (?:the|this|these|an|any|your|either|actual|attached)){{0,2}} {_IMAGE}(?! noise| artif)"
    rf"|no (?:{_IMAGE}(?= ?[^\w '-]|$| (?:was|were|is|has|to|here|provided|attached|given|found|available|came)\b)"
    r"|visual input)|text-(?:only|based) (?:ai|model|assistant)|placeholder (?:score|rating|value|answer)"
    rf"|(?:lack|without|no way)(?: \w+){{0,3}} (?:vision,|(?:see|view)(?:ing)? (?:it\b|(?:the )?{_IMAGE}))|没有提供图"
    rf"|only (?:(?:see|received?) one {_IMAGE}|one {_IMAGE} (?:\w+ )?(?:load|upload|attach|provid))|无法看到图|看不到图"
    # Said of the image itself, and not of something in it.
    rf"|\b(?=[ipauf])(?<! (?:in|of|on) the )(?<! (?:in|of|on) this ){_IMAGE}(?: (?:{_AUXILIARY})){{0,3}}?"
    r"(?: (?:missing|absent|unavailable|failed)(?! \w)|(?: not|n't| cannot| never| failed to)(?: be\w*)? (?:(?:up)?load"
    r"|attach|arriv|c[oa]me through|receiv|(?:provided|found|available|included|visible|displayed|open\w*)(?! \w{3})))"
)
_NOTHING_TO_RATE = pattern(
    r"\b(?:n/a|placeholder|default|template|sorry|apologi\w{2}|upload\w*|attachment|file|url|link|i received)\b"
    r"|^(?:error|refus\w{2}): (?!null|none|false)|n[o']t(?: be| to| going)* (?:rate|score|evaluate|assess|judge)e?d?\b"
)
_DENIAL = pattern(r"n't\b|\b(?:no|not|nothing|never|without|un\w*ble|unrated|missing|blank|error|fail\w*|prevents)\b")
_SEEN = pattern(rf"(?:{PART.pattern}|{QUALITY}|qualit|show|depict|match|align|prompt|subject|ugl|from the)(?![\w -]*:)")


def declines(text: str) -> bool:
    """Whether a reply declines anything. It may still go on to answer: "I can't be sure, but I'd say 6."."""
    return bool(_DECLINES.search(text) or _SEES_NO_IMAGE.search(text))


def refuses(text: str, *, gives_lowest: bool) -> bool:
    """Whether a reply declines the task itself, so that a verdict beside it only fills in the form."""
    # A real lowest rating may come with denials too, but then the reply says something of what it saw.
    is_void = gives_lowest and len(text) < 300 and _DENIAL.search(text) and not _SEEN.search(text)
    if is_void or _SEES_NO_IMAGE.search(text) or (gives_lowest and (declines(text) or _NOTHING_TO_RATE.search(text))):
        return True
    ends = [match.end() for match in _DECLINES.finditer(text) if _THE_TASK.match(text, match.end())]
    rest = text[max(ends, default=0) :][:200]
    return bool(ends and (_ANOTHER_TASK.search(rest) or not _ALL_THE_SAME.search(rest)))
