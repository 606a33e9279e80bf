"""Reads which of two images a reply chooses."""

import re
from collections.abc import Iterator
from functools import cache, partial

from asyncbench.core.evidence import Verdict
from asyncbench.tasks.parsing.claims import CORRECTION, Claim, Rank, Rule, is_meant, settle
from asyncbench.tasks.parsing.cleaning import pattern, plain_text
from asyncbench.tasks.parsing.subjects import is_asked, subject_words

# The rules read a text in lower case, in which every way of naming an image has become one of these signs.
_LETTERS = {"①": "A", "②": "B"}
_BOTH = "⑫"
_IMAGE = r"(?:image|picture|photo(?:graph)?|option|version|img)"
_VERB = r"(?:is|was|has|looks|seems|appears|feels|shows|would|wins|beats|because|since|over|than|and|or|nor|vs)\b"
_ENDS_NAME = rf"(?= ?(?:[^\w '-]|$)|'(?!s)| [-–—]| {_VERB})"


@cache
def _naming(letter: str, digit: str, word: str, ordinals: str, side: str, chinese: str) -> re.Pattern[str]:
    # Before any other word, a capital A is the article.
    alone = rf"(?-i:{letter.upper()})(?![\w-]|'[a-z]|\.[a-z]\.)" + (_ENDS_NAME if letter == "a" else "")
    place = rf"(?:{ordinals}|{side}(?:[ -]hand)?)"
    return pattern(
        rf"(?i)\b(?:the )?(?:(?:{_IMAGE}|one) on the {side}|(?<!\ba ){place} (?:{_IMAGE}|one))\b(?: \({letter}\))?"
        rf"|\b{_IMAGE}[ _]?(?:#?{digit}(?!\w|\.\d)|\({letter}\)|(?-i:{letter.upper()})\b)"
        rf"|\b{_IMAGE}[ _]?(?:{letter}|{word}){_ENDS_NAME}|(?<=image: ){digit}(?=\.?$)"
        rf"|\bthe {place}{_ENDS_NAME}|(?:^|(?<=[:\"'>{{\[(])|(?<=: ))(?:{place}|{letter})(?=[.!]?$|[\"'<}}\])]| is\b)"
        rf"|(?:图片?|画像)[{letter}{digit}]|第[{chinese[0]}{digit}][张幅个](?:图片?)?|{chinese[1]}[边图]"
        rf"|(?<![\w'-]){alone}"
    )


_NAMES = {
    "①": ("a", "1", "one", "first|1st|former", "left", "一左"),
    "②": ("b", "2", "two", "second|2nd|latter", "right", "二右"),
}
_RESTATED = pattern(r"([①②])(?: ?\(\1\)|,? \1(?=[,.]|$))|[(\[\"']([①②])[)\]\"'](?![\]:])")
_JOINED = pattern(r"(?:①(?:,? \(?(?:and|n?or|vs\.?) (?:maybe |perhaps )?| ?[/&和或] ?)②|② ?(?:and|n?or|/) ?①(?! is))")

_TIE_WORD = r"(?:a )?(?:tie|tied|draw|toss-up|equal|same|neither|both|none)\b"
_ANSWER = rf"[\s\"'(\[:]{{0,4}}(?:(?P<image>[①②{_BOTH}])(?!'s| ?[a-z])|(?P<tie>{_TIE_WORD})(?! [a-z]))"
_CHOSEN = rf"[\s:]{{1,2}}(?P<image>[①②{_BOTH}])(?!'s| (?:is|has|for|in|if)\b)"
_BEFORE_REASONS = r"[\s\"'(\[]{0,4}(?P<image>[①②])(?=,? (?:because|since|as)\b)"
_NOUN = r"(?:answer|choice|verdict|winner|preference|decision|pick)"
_LABEL = rf"(?:{_NOUN}|(?:^|\")(?:better|best|preferred|selected|chosen)(?:[ _](?:{_IMAGE}|one))?)[\"']?(?: ?[:=]|\n)"
_FORMS = {
    Rule("tagged", Rank.FINAL): [rf"<(?:answer|choice|winner)>{_ANSWER}"],
    Rule("boxed", Rank.FINAL): [rf"(?:\\boxed ?\{{|\[\[){_ANSWER}"],
    Rule("final", Rank.FINAL): [rf"\b(?:final|overall)[ _]{_NOUN}(?: is|[\"']? ?[:=]|\n){_ANSWER}"],
    Rule("labelled", Rank.LABELLED, disputes=True): [
        rf"(?:{_LABEL}|答案[是为:]){_ANSWER}",
        rf"{_LABEL}{_BEFORE_REASONS}",
    ],
    Rule("stated", Rank.STATED, disputes=True): [
        rf"\b{_NOUN} (?:is|would be){_ANSWER}",
        rf"\b{_NOUN} (?:is|would be){_BEFORE_REASONS}",
        rf"\bi(?:'d|'ll| would| will)?(?: have to)? "
        rf"(?:choose|select|pick|prefer|favou?r|go with|vote for|say){_CHOSEN}",
        r"(?<![a-z] )(?P<image>[①②]) (?:wins|beats [①②])(?! (?:on|in|for|at)\b)",
        r"^(?P<image>[①②]) ?> ?[①②](?=[.!]?$)",
        r"(?P<image>[①②])更[好美佳](?![的地])",
        r"\b(?:it's|it is|this is|call it) (?P<tie>a (?:tie|draw|toss-up))",
    ],
    Rule("corrected", Rank.STATED): [rf"{CORRECTION}[ ,:.]{{1,4}}(?:it's |it is )?(?P<image>[①②])(?=[.!]?$)"],
    Rule("last_line", Rank.STATED, disputes=True): [r"(?<![①②:])\n(?P<image>[①②])(?=[.!]?\s?\Z)"],
    Rule("described", Rank.MENTIONED): [
        r"(?:\A|\. )(?:it's|it is|definitely|probably|clearly|(?:so|therefore|overall),?) "
        r"(?P<image>[①②])(?=[.!]?\s?\Z)",
        rf"\A(?P<image>{_BOTH}|①,? ?②|①\n②|ab)(?=[.!]?\s?\Z)",
    ],
    Rule("tied", Rank.ASIDE): [
        rf"\A(?P<tie>{_TIE_WORD})(?=[.,!]|$)",
        r"\b(?:equally|identical|indistinguishable|no (?:clear )?(?:winner|preference))|一样",
        r"\b(?:(?:are|look) (?:about )?(?:equal|tied|the same)|as \w{1,20} as [①②])",
        rf"\bneither (?:{_IMAGE} |one |{_BOTH} )?is\b",
    ],
}

_OPENING = Rule("opening", Rank.LABELLED)
_OPENS = pattern(r"\A[(\[\"']?([①②])(?=[)\]\"']?(?:$|[.!。](?: |$)|\) | [-–—(]|,? (?:because|since|as|it)\b))")
# In a reply that was cut, this may head a description whose second half is lost.
_HEADS_FIRST = pattern(rf"(?i)(?:{_IMAGE} \w{{1,3}}|(?:first|left) {_IMAGE})(?:\n| [-–—(])")
_HEADS_ENTRY = pattern(r"(?:^(?:- )?|[.;] )([①②])(?:[:)]| [-–—(]|\.?\n(?!\Z)|\. )")

_COMPARED = Rule("compared", Rank.STATED, disputes=True)
_CONCLUDED = Rule("concluded", Rank.LABELLED, disputes=True)
_UP = ("better", "best", "superior", "preferable", "preferred", "winner", "nicer", "prettier")
_DOWN = ("worse", "worst", "inferior", "loser", "uglier")
_MORE, _LESS = ("more", "most", "higher", "highest", "greater"), ("less", "least", "lower", "lowest", "poorer")
_DEGREE = rf"(?P<degree>{'|'.join(_UP + _DOWN + _MORE + _LESS)}|[a-z]{{3,12}}er)\b"
_ADVERBS = r"(?:(?!hardly|scarcely|equally)(?:[a-z]{2,12}ly|much|far|a bit|a lot|overall|still|the|an?|of) ){0,3}"
_COMPARISONS = [
    pattern(
        r"(?:\b(?P<part>[a-z]{1,20}) (?:of|in|on) )?(?P<image>[①②])(?:'s (?P<own>[a-z ]{1,30}?))?"
        rf" (?:is|was|has|shows|feels|would be|(?:looks|seems|appears)(?: to (?:be|have))?|rates|scores) {_ADVERBS}"
        rf"{_DEGREE}(?P<what>[a-z①② -]{{0,80}}?)"
        r"(?= ?(?:[^a-z①② -]|$)| - | (?:because|since|as|due|thanks|with|but|and|while|whereas|to me|here)\b)"
    ),
    pattern(
        rf"\b(?:the|an?) (?:(?:{_IMAGE}|one) (?:with|that is|that looks) )?{_DEGREE}"
        rf"(?P<what>[a-z -]{{0,40}}?) is{_CHOSEN}"
    ),
]
_SUMS_UP = pattern(r"\b(?:overall|on balance|in conclusion|all in all|therefore)\b[^.\n;]{0,30}\Z")
_LIMITED = pattern(r"\b(?:in terms of|for|regarding|as for) ([a-z ]{1,30}), \Z|^(?:- )?([a-z ]{1,30}): \Z")
_UNFINISHED = pattern(r"[ ,]{0,2}(?:or|and|but)? ?")


def parse_pair(reply: str, *, truncated: bool = False, prompt: str = "") -> Verdict:
    """The image that a reply chooses: "A" for the one shown first, or "B".

    `truncated` says that the token cap cut the reply, so that its end may not be the answer's.
    `prompt`, or just the name of what was asked, shows whether "B is sharper" is a choice or a remark.
    """
    if not truncated and (bare := reply.strip().removesuffix(".")) in ("A", "B"):
        return Verdict(value=bare, rule="bare")
    plain = plain_text(reply, truncated=truncated)
    text = _with_signs(plain)
    claims = [*_cued(text, truncated), *_compared(text, prompt)]
    if not (truncated and _HEADS_FIRST.match(plain)):
        claims += _opening(text)
    return settle(text, claims, is_cut=partial(_is_cut, text) if truncated else None)


@cache
def _rules() -> list[tuple[Rule, re.Pattern[str]]]:
    """Compiled on first use, because that is slow and most runs never need them."""
    return [(rule, pattern(form)) for rule, forms in _FORMS.items() for form in forms]


def _with_signs(text: str) -> str:
    for sign, names in _NAMES.items():
        text = _naming(*names).sub(sign, text)
    return _JOINED.sub(_BOTH, _RESTATED.sub(lambda match: match[1] or match[2], text.lower()))


def _opening(text: str) -> Iterator[Claim]:
    if not (opens := _OPENS.match(text)) or text.strip(".\n") in ("①\n②", "②\n①"):
        return
    # A reply that describes the images in turn also opens with one, and then only the other is left to describe.
    later = set(_HEADS_ENTRY.findall(text, opens.end()))
    if not later or opens[1] in later:
        yield Claim(*opens.span(1), _OPENING, _LETTERS[opens[1]])


def _cued(text: str, truncated: bool) -> Iterator[Claim]:
    for rule, form in _rules():
        if truncated and rule.name == "last_line":
            continue
        for match in form.finditer(text):
            image = match.groupdict().get("image")
            start = match.start("image") if image else match.start()
            if rule.name in ("tagged", "boxed") or is_meant(text, start):
                reason = None if image in _LETTERS else "conflict" if image else "tie"
                yield Claim(start, match.end(), rule, _LETTERS.get(image or ""), reason)


def _compared(text: str, prompt: str) -> Iterator[Claim]:
    """Reads "B is better" and "A is less beautiful", but not "A is better lit", which is about a part."""
    for match in (match for form in _COMPARISONS for match in form.finditer(text)):
        start, degree, said = match.start("image"), match["degree"], match.groupdict()
        lead = text[max(0, match.start() - 60) : match.start()]
        limit = _LIMITED.search(lead)
        about = [said.get("part"), said.get("own"), match["what"], *(limit.groups() if limit else ())]
        subject = subject_words(re.sub(r"\bthan\b|[①②-]", " ", " ".join(filter(None, about))))
        if degree not in _UP + _DOWN + _MORE + _LESS:
            subject.append(degree.removesuffix("er").removesuffix("i"))
        is_vague = degree in _MORE + _LESS and not subject and not re.search("scor|rat", match[0])
        is_question = text.startswith("?", match.end())
        if match["image"] == _BOTH or is_vague or is_question or not is_asked(subject, prompt):
            continue
        if is_meant(text, start) and is_meant(text, match.start("degree")):
            is_first = (match["image"] == "①") != (degree in _DOWN + _LESS)
            rule = _CONCLUDED if "overall" in match[0] or _SUMS_UP.search(lead) else _COMPARED
            yield Claim(start, match.end(), rule, "A" if is_first else "B")


def _is_cut(text: str, claim: Claim) -> bool:
    """A bare A may be the start of "A tie", and "B is better" of "B is better lit"."""
    return _UNFINISHED.fullmatch(text, claim.end) is not None
