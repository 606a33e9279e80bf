"""Reads a rating. Every number that could be one is a claim, so that none is passed over unseen."""

import re
from collections.abc import Iterator
from functools import partial

from asyncbench.core.items import Scale
from asyncbench.core.run_data import Verdict
from asyncbench.tasks.parsing.claims import Claim, Rule, clause_before, end_of_working, is_meant, settle
from asyncbench.tasks.parsing.cleaning import pattern, plain_text
from asyncbench.tasks.parsing.cues import COLON, announced
from asyncbench.tasks.parsing.numerals import NUMBER, hints_at_smaller_scale, plain_numerals
from asyncbench.tasks.parsing.subjects import LEVEL, QUALITY, About, about, about_context

_BARE = pattern(r" ?(-?\d{1,12}(?:\.\d{1,20})?)\.?\n?")
_NOUN = (
    r"(?:scores?|ratings?|grade|judge?ment|verdict|answer|result(?! is)|evaluation|assessment|prediction|bewertung"
    r"|puntuación|[得评評打总]分|分数|[评評][价価级点]|スコア|点数|得点|採点|점수)"
)
_LABELS = rf"{_NOUN}|(?:overall(?: [a-z]{{1,15}}){{0,2}}?|total)(?={COLON})"

_ROUGHLY = r"(?:(?:an?|about|around|approximately|roughly|between|probably|maybe|likely|solid|strong|perfect) |~){0,3}"
_UNIT = r"(?:[分点]| points?\b| stars?\b)?+"
_OUT_OF = r"\]{0,2} ?\(?(?:/|out of(?: a possible| a maximum of| an?)?|of|von|sur|de) ?"
_OR = r"(?: ?(?:->|[-–—~→到至或 ]|to|and|から|,? ?\(?(?:or ?|maybe|perhaps|even){1,2})| for [a-z ]{1,40}(?:,| and))"
# A value is read whole: with its unit, what it is out of, and any second number that makes it a range.
_VALUE = (
    rf"(?P<number>{NUMBER})(?P<unit>{_UNIT})(?:{_OUT_OF}(?P<top>{NUMBER}){_UNIT}|(?P<percent> ?%| percent\b))?+"
    rf"(?P<hedge>(?! [-–—] \d++ (?!out|point|star)[a-z]){_OR}(?: an?)? ?{NUMBER}{_UNIT}(?:{_OUT_OF}{NUMBER}| ?%)?"
    rf"|, ?{NUMBER}(?=[,\]]|$)|\+| or (?:higher|lower|more|less|above|below))?+"
    # Not the start of 4k, 7:05, 3-point, a sum or a count.
    r"(?![a-z²³^°×*/=]|[:,]\d|-[a-z]| ?[+×*] ?\d|[个個つ年月日件人张枚条种次倍円])"
)
# "3 people" and "2 of them" are told from ratings by the word that follows.
_IN_PROSE = (
    r"(?= ?(?:[^\w ]|$)| (?:on|for|as|because|due|since|based|given|considering|which|with|in|and|but|so|overall|here"
    r"|to|at|from|according|seems|feels|would|is|rating|score|reflect\w*|indicating"
    rf"|the|this|it|i|analysis|explanation|reason\w*|{LEVEL})\b)"
)
_ANY_VALUE = pattern(rf"(?=[-+.\d])(?<!/)(?<!\d:)(?<!out of ){_VALUE}(?:{_IN_PROSE}|(?(top)(?<=/10)|(?!)))")
_AFTER_CUE = pattern(
    rf"[\s\"'\[({{<:=]{{0,8}}+(?:- )?(?:(?<=分\])[^\x00-\x7f]{{0,9}},?[^\x00-\x7f]{{0,9}})?{_ROUGHLY}"
    rf"(?:{LEVEL}[ ,(-]{{1,3}}?)?{_VALUE}{_IN_PROSE}"
)
_IN_TAG = pattern(rf"[^<\d{{}}\]]{{0,40}}?{_VALUE}")
_ENDS_PHRASE = pattern(r"(?P<line>[\])\"'}|.。! ]{0,4}$)|\)?[.,;:] | [-–—(]|[。,]")
_AT_START = pattern(rf"[\s\"'\[(]{{0,4}}{_VALUE}(?={_ENDS_PHRASE.pattern}| (?:because|since|as|the|this|on a)\b)")
_UNFINISHED = pattern(r"[.,]?| ?(?:[-–/(]|out of|out o|out|ou|or|o|to|t)? ?(?:an? ?)?")
_SIGN_WORD = pattern(r"\b(negative|positive|neutral)\W{1,6}\Z|(?<![^ \n])[-–] \Z")
_GIVEN_FOR = pattern(
    r" (?:for|to) (?!its )((?:the )?[a-z]{1,20}+(?!-)|an? [a-z ]{1,30}?)(?= ?[^\w ]|$| and)"
    r"| (?:is|would be|would) (?!(?:be |an? |the |my ){0,2}(?:appropriate|fair|reasonable|warranted|justified|score))"
)

# These read the words that lead up to a number.
_HEDGES = pattern(rf"(?<![a-z])(?P<level>{LEVEL}[\s\"',:;=|(\[→>.–—-]{{1,6}})?{_ROUGHLY}[\"'\[]{{0,2}}\Z")
_JOINT = pattern(r"(?: ?\([^()\n]{0,40}\))?[\"']? ?(?P<sign>[:=|(\n]|[-–—](?= ))[\s\"'\[(]{0,4}\Z")
_FIELD_START = pattern(r"[\n.,;:!?{(\[|>•。]")
_I_RATE = pattern(
    r"\b(?:i|we)(?:'d|'ll|'m)?(?: [a-z]{1,12}){0,3}? (?:rate|score|give|giving|grade|assign|award|put|place|say"
    r"|estimate)d?\b(?P<object>(?:(?! (?:because|since|but|while|has|are)\b)[^\n.!?;:]){0,120}?)"
    r"(?P<kind> (?:an?|is)\b[^\n.!?;:]{0,60})?(?:[:.]\s)?\Z|我[^\n。,]{0,20}?[给打][^\n。,]{0,15}\Z"
)
_KIND_OF_SCORE = pattern(r"\b([a-z]{1,20}) (?:score|rating) of \Z")
_VERB = pattern(
    r"\b(?:is|are|be|would|could|might|can|should|has|have|seems|runs|shows|(?:get|earn|deserve|merit|receive|rate)s?"
    r"|scores|warrants|comes|lands|(?:mak|earn|giv|result|lead|leav|contribut|warrant|deserv|justify|merit|yield)ing)\b"
)
_RATES = pattern(
    rf"(?<![a-z])(?:(?:{_NOUN}|{QUALITY}|rated?|scored|graded)(?![a-z])(?:[^\n]{{0,90}}\b(?:is|be|of|as|at))?"
    r"|(?:rate|give|deserve|merit|earn|get|receive|warrant)s?(?: it| this)?|it's|(?:it|this|image) (?:is|would be))"
    r"[ 为是はを约应该可以]{0,5}\Z"
)


def parse_rating(reply: str, scale: Scale, *, truncated: bool = False, prompt: str = "") -> Verdict:
    """The rating that a reply gives on `scale`, a pair of its lowest and highest value.

    `truncated` says that the token cap cut the reply, so that its end may not be the answer's.
    `prompt`, or just the name of what was asked, shows whether "Sharpness: 9" is the rating or a part's score.
    """
    if not truncated and (bare := _BARE.fullmatch(reply)) and scale[0] <= float(bare[1]) <= scale[1]:
        return Verdict(value=float(bare[1]) + 0.0, rule="bare")  # Adding zero drops the sign of -0.0.
    plain = plain_text(reply, truncated=truncated)
    text, names_other_scale = plain_numerals(plain, scale)
    claims = announced(text, _LABELS, partial(_value_at, text, scale, prompt), prompt, unknown=None)
    claims += _in_prose(text, claims, scale, prompt)
    verdict = settle(text if text.strip() else plain, claims, truncated=truncated, lowest=scale[0])
    is_smaller = isinstance(verdict.value, float) and hints_at_smaller_scale(text, verdict.value, scale)
    if is_smaller or (names_other_scale and verdict.reason in (None, "off_scale", "no_answer")):
        return Verdict(reason="other_scale")
    return verdict


def _value_at(text: str, scale: Scale, prompt: str, position: int, rule: Rule) -> Claim | None:
    form = _IN_TAG if rule is Rule.TAGGED else _AT_START if rule is Rule.OPENING else _AFTER_CUE
    match = form.match(text, position)
    return _claim(match, rule, scale) if match and not _is_for_another(match, prompt) else None


def _in_prose(text: str, announced: list[Claim], scale: Scale, prompt: str) -> Iterator[Claim]:
    seen, previous = {claim.start for claim in announced}, 0
    for match in _ANY_VALUE.finditer(text, end_of_working(announced)):
        before, previous = text[max(previous, match.start() - 300) : match.start()], match.end()
        if match.start() in seen:
            continue
        is_aside = not is_meant(text, match.start()) or about_context(text, match.start(), prompt) <= About.UNKNOWN
        rule = Rule.STRAY if is_aside or _is_for_another(match, prompt) else _rule(before, match, prompt)
        if before == " (" and (match["top"] or match["percent"]) and not _claim(match, rule, scale).reason:
            rule = Rule.DOUBT  # In "4 (80/100)", the brackets give the rating again, on the scale that was asked.
        if (claim := _claim(match, rule, scale)).reason != "off_scale" or rule is not Rule.STRAY:
            yield claim


def _rule(before: str, value: re.Match[str], prompt: str) -> Rule:
    """How the words before a number give it as the rating, if they do."""
    before = re.sub(r"(?<=[a-z] )\"[^\"\n]{0,300}\"", "", before)[-160:]
    hedges = _HEDGES.search(before, max(0, len(before) - 40))
    lead, level = (before[: hedges.start()], hedges["level"]) if hedges else (before, None)
    if (kind := _KIND_OF_SCORE.search(lead)) and about(kind[1], prompt) is About.OTHER:
        return Rule.STRAY
    if rates := _I_RATE.search(lead):
        # With no object, "a …" is either the kind of score or the thing that gets it.
        if about(rates["object"] or ("" if kind else rates["kind"] or ""), prompt) <= About.UNKNOWN:
            return Rule.STRAY
        return Rule.CONCLUDED if "overall" in lead.rpartition(". ")[2] else Rule.STATED
    ending = _ENDS_PHRASE.match(value.string, value.end())
    joint = _JOINT.search(lead, max(0, len(lead) - 50)) if ending else None
    clause = _FIELD_START.split(lead[: joint.start()])[-1] if joint else clause_before(lead, len(lead), 160)
    named, *predicate = _VERB.split(clause.strip(" -•"))
    subject = about(named, prompt)
    if ending and ending["line"] is not None and (subject is not About.OTHER or predicate):
        # CogIP asks for a description, a level and a score with decimals: "Visual pun: medium 6.512".
        is_described = "." in value["number"] and (level or not (predicate or joint))
        if is_described or (joint and joint["sign"] == "\n"):
            return Rule.IMPLIED if is_described and not level else Rule.STATED
    is_field = joint and (joint["sign"] == ":" or not (predicate or joint["sign"] == "\n"))
    if is_field and named and subject > About.UNKNOWN:
        return Rule.STATED if subject is About.ASKED else Rule.IMPLIED
    after = value.string[value.end() : value.end() + 20]
    is_rating = (
        value["top"] in ("5", "10", "100")
        or _RATES.search(clause)
        or re.search(r"\bis an? ", before[len(lead) - 3 :])
        or after.startswith((" rating", " score"))
        or (not named and not predicate and (ending if level else re.match(rf"\W*\Z| {LEVEL}", after)))
        or value["unit"] == "点"
    )
    is_whole = subject > About.UNKNOWN or not (joint or clause.isascii())
    return (Rule.STATED if level else Rule.IMPLIED) if is_rating and is_whole else Rule.STRAY


def _is_for_another(value: re.Match[str], prompt: str) -> bool:
    """As in "9 for lighting", "90 to a masterpiece" and "90 is rare"."""
    after = None if value["hedge"] else _GIVEN_FOR.match(value.string, value.end())
    return after is not None and (after[1] is None or about(after[1], prompt) <= About.UNKNOWN)


def _claim(match: re.Match[str], rule: Rule, scale: Scale) -> Claim:
    value, start = float(match["number"]) + 0.0, match.start("number")
    reason, is_open = _fault(match, value, scale), bool(_UNFINISHED.fullmatch(match.string, match.end()))
    return Claim(start, rule, None if reason else value, reason, is_open)


def _fault(match: re.Match[str], value: float, scale: Scale) -> str | None:
    (low, high), start = scale, match.start("number")
    if match["hedge"]:
        return "conflict"
    top = match["top"] or (100 if match["percent"] else 5 if "star" in match["unit"] else high)
    if float(top) != high:
        return "other_scale"
    if not low <= value <= high:
        return "off_scale"
    if low < 0 and (sign := _SIGN_WORD.search(match.string, max(0, start - 16), start)):
        # A dash that stands apart may be a bullet or a minus, unless a label before it says which.
        agrees = {"negative": value <= 0, "positive": value >= 0, "neutral": True, None: value <= 0}
        return None if agrees[sign[1]] else "conflict"
    return None
