"""The ways of announcing a verdict that ratings, choices and pairs share. Reads lower case."""

from collections.abc import Callable, Iterator

from asyncbench.tasks.parsing.claims import CORRECTION, Claim, Rule, clause_before, end_of_working, is_meant
from asyncbench.tasks.parsing.cleaning import pattern
from asyncbench.tasks.parsing.subjects import ANOTHER, PART, About, about, about_context

ValueReader = Callable[[int, Rule], Claim | None]
"""Reads the whole value that stands at a position, if one does."""

_TAG = pattern(r"<(?:answer|score|rating|choice|winner|verdict)>|</?答案>|\\(?:boxed|fbox) ?\{|\[\[|\[result\]")
_SUPPOSED = pattern(r"\b(?:if|would (?:get|have|earn)|not|says|e\.g)\b")
_FIRST_PERSON = pattern(
    r"i(?<![a-z]i)(?:'d|'ll|'m| would| will)?(?: (?:have|going) to)? (?:choose|select|pick|go with|say|think|vote for"
    r"|lean to\w*)\b|选(?:(?<=[故应以此题我,\n]选)|(?<=应该选)|(?<=\A选))择?(?!项)"
)
_SECOND_THOUGHT = pattern(
    rf"(?:{CORRECTION}|\bhmm++)(?:, [^\n.:]{{3,40}}: |[ ,:.]{{1,4}}(?:but )?(?:maybe |perhaps )?"
    r"(?:it's |it is |it should be |make (?:it|that) |to )?(?P<alone>(?=(?:an? )?\S{1,7}$))?)"
    r"|leaving |after (?:the )?deductions?, "
)
COLON = r"(?: ?\([^()\n]{0,40}\))?[\"']? ?(?:[:=\]|]|[-–—] |\n)"
_IS = (
    r"(?P<owner> (?:to|for|of|that|here|among|from|in|based)\b[^\n.:]{0,80}?)??"
    r" (?:is|(?:would|should|must|will|could|might|seems to|appears to) be)\b"
    r"(?:,? (?:therefore|thus|then|most likely|likely|probably|clearly|actually),?)?"
    r"|(?:应该?|可以)?(?:约?为|是|は、?)"
)
_PHRASE_START = pattern(r"[\n.,;:!?\"{(\[|>•。、]|- |\b(?=the |my |an? |our |final |overall )")
_FINAL = pattern(r"\b(?:final|overall|total|revised|adjusted|updated|corrected)(?![a-z])|总|最终|最終|综合|総合|整体")
_HEADING = pattern(
    # A list's last entry doesn't head the line below it.
    r"^(?![-•] [a-z ]+\n\Z)(?:[-•] )?([a-z][a-z ]{0,30}?)(?::?\n(?:[-•] )?|( \(| - )|: [^\n:]{0,80})\Z"
)


def announced(text: str, nouns: str, value_at: ValueReader, prompt: str, *, unknown: Rule | None) -> list[Claim]:
    """`nouns` is a pattern of the words for a verdict. `unknown` is the rule for one of an unknown subject."""
    claims = [value_at(0, Rule.OPENING), *_labelled(text, nouns, value_at, prompt, unknown)]
    for tag in _TAG.finditer(text):
        if claim := value_at(tag.end(), Rule.TAGGED):
            clause = clause_before(text, tag.start())
            is_aside = ANOTHER.search(clause) or PART.search(clause) or _SUPPOSED.search(clause)
            claims.append(claim._replace(rule=Rule.IMPLIED) if is_aside else claim)
    since = end_of_working(filter(None, claims))
    for cue in _FIRST_PERSON.finditer(text, since):
        claim = value_at(cue.end(), Rule.STATED)
        if claim and is_meant(text, cue.end()) and about_context(text, cue.end(), prompt) > About.UNKNOWN:
            claims.append(claim)
    for cue in _SECOND_THOUGHT.finditer(text, since):
        claims.append(value_at(cue.end(), Rule.DOUBT if cue["alone"] is None else Rule.STATED))
    return [claim for claim in claims if claim]


def _labelled(text: str, nouns: str, value_at: ValueReader, prompt: str, unknown: Rule | None) -> Iterator[Claim]:
    for cue in pattern(rf"(?<![a-z])(?P<noun>{nouns})(?:(?P<colon>{COLON})|{_IS})").finditer(text):
        claim = value_at(cue.end(), Rule.LABELLED)
        if not claim or not is_meant(text, cue.end() if not cue["colon"] else cue.start()):
            continue
        before = _PHRASE_START.split(text[max(0, cue.start() - 40) : cue.start()])[-1]
        phrase = before + cue["noun"]
        # "Sky answer" names a part, though "the student's answer" is a whole that may be rated.
        subject = min(about(f"{phrase} value{cue['owner'] or ''}", prompt), about_context(text, cue.start(), prompt))
        if not cue["noun"][0].isascii():  # Chinese and Japanese show no edge before a label.
            subject = About.ASKED if before.strip() else About.WHOLE
        heading = _HEADING.search(text, max(0, cue.start() - 120), cue.start()) if cue["colon"] else None
        above = about(heading[1], prompt) if heading else About.WHOLE
        if subject <= About.UNKNOWN:
            rule = unknown if subject is About.UNKNOWN else Rule.STRAY
        elif _FINAL.search(phrase):
            # "Overall quality" may be what was asked in other words, but doesn't replace a score that names it.
            rule = Rule.STATED if subject is About.SIMILAR and prompt else Rule.FINAL
        elif above is About.OTHER or (above is About.UNKNOWN and heading and heading[2] and heading[1].count(" ") < 2):
            rule = Rule.STRAY
        elif (subject is About.SIMILAR and cue["colon"] and prompt) or (above is About.UNKNOWN and not unknown):
            rule = Rule.IMPLIED
        else:
            rule = Rule.LABELLED if cue["colon"] and subject is About.WHOLE and above > About.UNKNOWN else Rule.STATED
        if rule:
            yield claim._replace(rule=rule)
