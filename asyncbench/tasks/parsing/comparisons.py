"""Reads the sentences that compare a pair's images, in a text whose names for them have become signs."""

import re
from collections.abc import Iterator
from functools import lru_cache

from asyncbench.tasks.parsing.claims import Claim, Rule, is_meant
from asyncbench.tasks.parsing.cleaning import pattern
from asyncbench.tasks.parsing.subjects import QUALITY, About, about_context, about_word, question, stem

_GOOD = ("better", "best", "superior", "preferable", "preferred", "prefer", "favour", "favor", "nicer", "prettier")
_BAD = ("worse", "worst", "inferior", "loser", "uglier", "poorer", "weaker")
_MORE, _LESS = ("more", "most", "higher", "highest", "greater"), ("less", "least", "lower", "lowest", "fewer")
_WINS = ("wins", "beats", "outperforms", "winner", "choice", "pick", "更好", "更美", "更佳")
_DEGREES = _GOOD + _BAD + _MORE + _LESS + _WINS
_DEGREE = rf"(?P<degree>{'|'.join(_DEGREES)}|[a-z]{{3,12}}er)(?![a-z的地])"
_ADVERBS = r"(?:(?!hardly|scarcely|equally)(?:\w+ly|much|far|a bit|a lot|overall|still|even|the|my|an?|of) ){0,3}"
_WHAT = (
    r"(?P<what>[a-z①② -]{0,80}?)"
    r"(?= ?(?:[^a-z①② ?-]|$)| - | (?:because|since|as|due|thanks|with|but|and|while|whereas|to me|here)\b)"
)
_IS = r"(?:is|was|has|shows|feels|would be|stands out as|(?:looks|seems|appears)(?: to (?:be|have))?|rates|scores)"
_FITS = "matches|fits|suits|follows|captures|reflects|aligns|adheres"
_FORMS = [
    # After 比 stands what is surpassed.
    rf"(?<![比较])(?<!比起)(?P<sign>[①②])(?P<own>'s [a-z ]{{1,30}}?)?"
    rf"(?: (?:{_IS}|(?:{_FITS})(?P<fitted>[a-z ]{{1,25}}?)) {_ADVERBS}"
    rf"|(?<=i (?:find|like) .) | ?(?=wins|beats|outperforms|better (?:{_FITS})|更)|比[①②]){_DEGREE}{_WHAT}",
    rf"\b(?:the (?:\w{{3,7}} (?:with|that is|that looks) )?|an? |i(?:'d| would)? ){_DEGREE}"
    r"(?:(?P<what>[a-z -]{0,40}?) is:?|(?<=prefer|favour)|(?<=favor))"
    r" (?P<sign>[①②])(?!'s| (?:is|has|for|in|on|if)\b)",
    # With no sign, it is a tie.
    rf"\b(?:(?:both(?: images)?|they|the two|the (?:two )?(?:image|photo|picture)s) (?:are|look|seem) {_ADVERBS}"
    r"(?:about )?(?:equally|equal|tied|the same|identical|indistinguishable)|neither (?:\S+ )?is (?:better|more)"
    r"|(?:(?<! is )|(?<=it is ))(?:(?:essential|basical|effective|virtual|practical)ly a (?:tie|draw|toss-up)"
    rf"|too close to call)){_WHAT}",
    r"(?:⑫ (?:tie|are (?:equally|equal|tied|the same))|[①②] (?:is as(?= \w{1,20} as)|equals|is equal to|ties with))"
    rf"{_WHAT}(?: as [①②])?",
]
_FILLER = pattern(rf"\b(?:than|over|in|compared|closely|terms|with|{_FITS})\b|'s|[①②-]")
_PART_OF = pattern(r"\b([a-z]{1,20}) (?:of|in|on) \Z|^(?:- )?([a-z ]{1,30}): \Z")
_SUMS_UP = pattern(r"\b(?:overall|on balance|in conclusion|all in all|verdict:|conclusion:|answer:)[^.\n;]{0,30}\n?\Z")
_BUT_BEFORE = pattern(r"\b(?:while|although|though|however,) \Z")
_BUT_AFTER = pattern(r"[^.\n]{0,120}?(?:\b(?:but|despite|although)\b|\. however)")
_MERIT = pattern(rf"\b(?:better|best|prefer|good|match|align|pleasant|sharp|realis|natural|(?!arousal){QUALITY})")
_FLAW = pattern(rf"\b(?:nois|blur|grain|artifact|distort|ugl|bad|{'|'.join(_BAD + _LESS)})")
UNFINISHED = pattern(r"[ ,]{0,2}(?:or|and|but|[=<>]{1,2} ?\w{0,7})? ?")


def compared(text: str, since: int, prompt: str) -> Iterator[Claim]:
    """Reads "B is better" and "A is less beautiful", but not "A is better lit", which is about a part."""
    for match in (match for form in _FORMS for match in pattern(form).finditer(text, since)):
        said, (start, end) = match.groupdict(""), match.span()
        lead, degree = text[max(0, start - 50) : start], said.get("degree", "")
        named = [said.get(name, "") for name in ("own", "fitted", "what")]
        named += [*next(iter(_PART_OF.findall(lead)), ()), *re.findall("visually|technically", match[0])]
        words = _FILLER.sub(" ", " ".join(named)).split()
        words += [re.sub("i?er$", "", degree)] if degree and degree not in _DEGREES else []
        subject = min([about_context(text, start, prompt), *(about_word(word, prompt) for word in words)])
        is_asserted = is_meant(text, start) and is_meant(text, match.start("degree" if degree else 0))
        if subject <= About.UNKNOWN or not is_asserted:
            continue
        is_open = bool(UNFINISHED.fullmatch(text, end))
        is_conceded = _BUT_BEFORE.search(lead) or _BUT_AFTER.match(text, end)
        if not degree:
            # "Both are equally good" is no tie if the reply goes on to tell them apart.
            is_last = not is_conceded and max(text.find("①", end), text.find("②", end)) < 0
            if is_last and (subject is About.ASKED or asks_merit(prompt)):
                yield Claim(start, Rule.IMPLIED, "tie", is_open=is_open)
        elif (wins := _wins(match, words, subject, prompt)) is not None:
            sums_up = ("overall" in match[0] or _SUMS_UP.search(lead)) and (subject > About.SIMILAR or not prompt)
            is_aside = subject is About.SIMILAR and is_conceded
            rule = Rule.STRAY if is_aside else Rule.CONCLUDED if sums_up else Rule.STATED
            yield Claim(start, rule, "A" if (said["sign"] == "①") == wins else "B", is_open=is_open)


def _wins(match: re.Match[str], words: list[str], subject: About, prompt: str) -> bool | None:
    """Whether the image that a comparison names is the one that was asked for. None if it doesn't say."""
    asked, degree = question(prompt), match["degree"]
    if degree in _WINS:
        return True
    if subject is About.ASKED and degree not in _GOOD + _BAD:
        stems = "|".join(re.escape(stem(word)) for word in words)
        return (degree in _LESS) == bool(re.search(rf" (?:{'|'.join(_LESS + _BAD)})(?: \w+){{0,2}}(?:{stems})", asked))
    is_of_nothing = subject is About.WHOLE and not re.search("scor|rat", match[0])
    if degree in _MORE + _LESS and (is_of_nothing or _FLAW.search(" ".join(words))):
        return None
    if asks_merit(prompt):
        return degree not in _BAD + _LESS
    # Better and worse say nothing of noise or brightness, unless they are the question's own words.
    return True if degree in _BAD and f" {degree} " in asked and " better " not in asked else None


@lru_cache(maxsize=256)
def asks_merit(prompt: str) -> bool:
    """Whether the image that is asked for is the better one."""
    asked = question(" ".join(re.findall(r"(?i)\bwhich\b[^.?\n]*", prompt)) or prompt)
    return not prompt or bool(_MERIT.search(asked) and not _FLAW.search(asked))
