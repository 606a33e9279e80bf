"""Whether a reply declines to answer. Reads lower case."""

from asyncbench.tasks.parsing.cleaning import pattern

_IMAGE = r"(?:image|photo|photograph|picture|attachment)s?\b"
_DECLINES = pattern(
    r"\b(?=[iwnuc])(?:(?:i|we)(?:'m| am| do| will| must)? ?(?:really |simply )?"
    r"(?:cannot|can ?not|can't|won't|unable|not able|decline|refuse|(?:not|n't) (?:feel )?comfortable"
    r"|not(?= (?:provide|rate|assign|assess|evaluate|judge|be able))|n't have(?= (?:an|any|the|enough|access)\b))\b"
    # "I can't see any blur" is an observation.
    r"(?! (?:help but|(?:find|see|detect|spot) an?y?)\b)"
    r"|(?:not (?:be )?(?:possible|appropriate)|impossible|unable|inappropriate)(?: for me)?"
    r"(?= to (?:rate|score|say|tell|answer|assess|choose|determine|evaluate|judge|provide|solve))"
    r"|(?:cannot|can't)(?= be (?:rated|scored|assessed|evaluated|judged|compared)(?! for)))"
    r"|抱歉|对不起|[无無]法(?=[确判回评評提给对])|我不能|申し訳|評価(?:することは|は)?できません|(?:判断|回答|お答え)(?:することは|は)?できません"
)
_THE_TASK = pattern(
    # "It is impossible to judge the depth" is a remark.
    rf"(?!(?<=ossible) to \w{{1,9}} (?!this|these|it\b|(?:\w{{1,12}} ){{0,3}}{_IMAGE}))"
    r"(?: \w{1,12}){0,3}? (?:rate|rating|score|scoring|assess|evaluat|judg|compar|choose|assist|help with|comply)"
    r"|评|(?<=できません)"
)
_ALL_THE_SAME = pattern(r"\b(?:but|however|though|instead|still|nevertheless|that said)\b|但|不过")
_SEES_NO_IMAGE = pattern(
    r"n(?:'t|ot|able to|ot able to)(?: \w{1,12}ly)?(?: \w{1,12} or)? (?:see|view|access|open|load|process|receive)"
    rf"(?: or \w{{1,12}})?(?: (?:the|this|these|an|any|your|either|actual|attached)){{0,2}} {_IMAGE}(?! noise| artif)"
    rf"|no {_IMAGE}(?= ?[^\w '-]|$| (?:was|were|is|has|to|here|provided|attached|given|found|available)\b)"
    r"|image (?:is missing(?! \w)|(?:failed to|did not|didn't|could not be|cannot be) load"
    r"|(?:was |is )?not (?:provided|attached|available|visible to me|visible\.))"
    r"|placeholder (?:score|rating|value|answer)|无法看到图|看不到图|没有提供图"
)
_NOTHING_TO_RATE = pattern(
    r"\b(?:n/a|not applicable|unrat\w{2,5}|placeholder|sorry|apologi\w{2})\b|^(?:error|refus\w{2}): (?!null|none|false)"
    r"|(?:not|n't|going to) (?:rate|score|evaluate|assess|judge)\b"
)


def declines(text: str) -> bool:
    """Whether a reply declines anything. It may still go on to answer: "I can't be sure, but I'd say 6."."""
    return bool(_DECLINES.search(text) or _SEES_NO_IMAGE.search(text))


def refuses(text: str, *, gives_lowest: bool) -> bool:
    """Whether a reply declines the task itself, so that a verdict beside it only fills in the form."""
    if _SEES_NO_IMAGE.search(text) or (gives_lowest and (_DECLINES.search(text) or _NOTHING_TO_RATE.search(text))):
        return True
    ends = [match.end() for match in _DECLINES.finditer(text) if _THE_TASK.match(text, match.end())]
    return bool(ends) and not _ALL_THE_SAME.search(text, ends[-1], ends[-1] + 200)
