"""The forms in which replies give a rating, plainest first. They read text in lower case."""

import re
from functools import cache

from asyncbench.tasks.parsing.claims import CORRECTION, Rank, Rule
from asyncbench.tasks.parsing.cleaning import pattern
from asyncbench.tasks.parsing.numerals import NUMBER

UNIT = r"(?:[分点]| points?\b| stars?\b)?+"
DENOMINATOR = r"\]{0,2} ?\(?(?:/|out of(?: a possible| a maximum of| an?)?|of|von|sur|de) ?"
ALTERNATIVE = (
    r"(?: ?(?:->|[-–—~→到至或 ]|to|and|から|,? ?\(?(?:or|(?:or )?(?:maybe|perhaps|even)))"
    r"| for [a-z ]{1,40}(?:,|,? and))(?: an?)? ?"
)
_VALUE = (
    rf"(?P<number>{NUMBER})(?P<unit>{UNIT})"
    rf"(?:{DENOMINATOR}(?P<top>{NUMBER}){UNIT}|(?P<percent> ?%| percent\b))?+"
    rf"(?P<hedge>{ALTERNATIVE}{NUMBER}(?:/\d{{1,3}})?|, ?{NUMBER}(?=[,\]]|$)"
    r"|\+| or (?:higher|lower|more|less|above|below))?+"
    # Not the start of 4k, 7:05, 3-point, a sum or a count.
    r"(?![a-z²³^°×*/=]|[:,]\d|-[a-z]| ?[+×*] ?\d|[个個つ年月日件人张枚条种次倍円])"
)
# "3 people" and "2 of them" are told from ratings by the word that follows.
_IN_PROSE = (
    r"(?= ?(?:[^\w ]|$)| (?:on|for|as|because|due|since|based|given|considering|which|with|in|and|but|so"
    r"|overall|here|to|at|from|according|seems|feels|would|is|rating|score|reflect\w*|indicating)\b)"
)
_ENDS_LINE = r"[\])\"'}|.。! ]{0,4}$"
_ENDS_PHRASE = rf"(?={_ENDS_LINE}|\)?[.,;:] | [-–—(]|[。,])"

NOUN = (
    r"(?:(?<![a-z])(?:scores?|ratings?|grade|judge?ment|verdict|answer|result|evaluation|assessment"
    r"|prediction|bewertung|puntuación)(?![a-z])|[得评評打总]分|分数|[评評][价価级点]|スコア|点数|得点|採点|점수)"
)
_QUALITY = (
    r"\b(?:quality|aesthetics?|appeal|beauty|valence|arousal|funniness|memorability|richness|sharpness"
    r"|alignment)\b"
)
LEVEL = r"\b(?:very )?(?:low|medium|high|negative|neutral|positive|bad|poor|fair|moderate|good|excellent)"
ROUGHLY = (
    r"(?:(?:an?|about|around|approximately|roughly|between|probably|maybe|likely|solid|strong|perfect) "
    r"|[~≈] ?){0,3}"
)
_OPENERS = r"[\s\"'\[({<:=]{0,8}+"
_COLON = rf"(?: ?\([^()\n]{{0,40}}\))?[\"']? ?(?:[:=\]|>]|[-–—] |\n){_OPENERS}(?:[-•] )?{ROUGHLY}"
_WORDS = r"(?:[^\n.!?;:\d]|\d(?=[a-z])){0,90}?"
_IS = rf"\b(?:is|be|of|as|at){_OPENERS}{ROUGHLY}"
_IS_CJK = rf"(?:应该|应|可以)?(?:约?为|是|は|を)?{_OPENERS}"
_AFTER_LABEL = (
    rf"{_COLON}(?:{LEVEL}[ ,(-]{{1,3}}?)?{_VALUE}"
    rf"(?:{_IN_PROSE}|(?= (?:the|this|it|i|analysis|explanation|reason\w*|{LEVEL})\b))"
)
# "The phone is an iPhone 6.1" is a sentence, not a label and its rating.
_ENDS_ON_VERSION = r"\D{0,200}\b(?:is|are|shows?|has|runs) [a-z ]{1,40} \d{1,3}\.\d\b"

_I = r"\b(?:i|we)(?:'d|'ll|'m|\b)(?: (?!(?:can)?not )[a-z]{1,12}){0,3}? "
_I_RATE = (
    rf"{_I}(?:(?:say|estimate|put|go with)(?: it's| it is| (?:it|this) at| this is| it)? {ROUGHLY}"
    r"|(?:rate|score|give|giving|grade|assign|award)d?\b"
    rf"(?:{_WORDS}(?:[:.]\s)?|(?:[^\n.!?\"]|\"[^\"\n]{{0,300}}\"){{0,90}}? (?:as|an?|score of) ))"
    r"[\"'\[]{0,2}"
)

PART_SCORE = Rule("part_score", Rank.STATED)
OPENING = Rule("opening", Rank.LABELLED)
LAST_LINE = Rule("last_line", Rank.LABELLED)
FIELD = Rule("field", Rank.IMPLIED)

_FORMS = {
    Rule("tagged", Rank.FINAL): [rf"<(?:answer|score|rating)>[^<\d]{{0,40}}?{_VALUE}"],
    Rule("boxed", Rank.FINAL): [rf"(?:\\boxed ?\{{|\[\[|\[result\])[^\d{{}}\]]{{0,20}}?{_VALUE}"],
    Rule("final", Rank.FINAL): [
        rf"\b(?:final|overall|total|revised|adjusted|updated|corrected)(?:[ _-][a-z]{{1,15}}){{0,2}}?[ _-]?{NOUN}"
        rf"(?:{_COLON}|{_WORDS}{_IS}){_VALUE}{_IN_PROSE}",
        rf"\boverall(?: {_QUALITY})?{_COLON}{_VALUE}{_IN_PROSE}",
        rf"(?:总分\]:?\s?[^\n\d(]{{0,15}}?|(?:总计?得?分|(?:最终|最終|综合|総合|总体|整体)的?{NOUN})\]?{_IS_CJK})"
        rf"{_VALUE}",
    ],
    Rule("labelled", Rank.LABELLED, disputes=True): [
        rf"(?:(?<![a-z] )|(?:{_QUALITY}|\b(?:my|the|a|image|predicted|numerical)) ){NOUN}{_AFTER_LABEL}"
    ],
    OPENING: [rf"\A[\s\"'\[(]{{0,4}}{_VALUE}(?:{_ENDS_PHRASE}|(?= (?:because|since|as|the|this|on a)\b))"],
    LAST_LINE: [rf"\n[\"'\[(]?{_VALUE}(?={_ENDS_LINE}\s?\Z)"],
    Rule("level_and_score", Rank.LABELLED): [
        rf"(?:^|[,:;>→\"'(-]) ?{LEVEL}[\s\"',:;=|(\[→>.–—-]{{1,6}}?{_VALUE}{_ENDS_PHRASE}",
        rf"{LEVEL}[ ,:]{{1,2}}(?=-?\d\.\d){_VALUE}(?={_ENDS_LINE})",
    ],
    Rule("concluded", Rank.LABELLED): [rf"\boverall\b[^\n.\d]{{0,40}}?{_I_RATE}{_VALUE}{_IN_PROSE}"],
    Rule("stated", Rank.STATED, disputes=True): [
        rf"{_I_RATE}{_VALUE}{_IN_PROSE}",
        rf"\b(?:the|my) {NOUN} (?:would |should )?{_IS}{_VALUE}{_IN_PROSE}",
        rf"我[^\n。,\d]{{0,20}}?[给打][^\n。,\d]{{0,15}}?{_VALUE}",
    ],
    PART_SCORE: [rf"(?<=[a-z] ){NOUN}{_AFTER_LABEL}"],
    Rule("corrected", Rank.STATED): [
        rf"{CORRECTION}[ ,:.]{{1,4}}(?:it's |it is |make (?:it|that) |to )?{ROUGHLY}{_VALUE}(?={_ENDS_LINE})"
    ],
    Rule("described", Rank.MENTIONED): [
        rf"(?:{NOUN}|\b(?:rated?|scored|graded)\b)(?:{_WORDS}{_IS}|{_IS_CJK}{ROUGHLY}){_VALUE}{_IN_PROSE}",
        r"\b(?:rates?|give|deserves?|merits?|earns?|gets?|receives?|warrants?)(?: it| this| the \w{1,12})? "
        rf"{ROUGHLY}{_VALUE}{_IN_PROSE}",
        rf"\ban? {ROUGHLY}{_VALUE}(?= rating| score)",
    ],
    Rule("fraction", Rank.IMPLIED): [
        rf"(?<![/\d])(?={NUMBER} ?(?:/ ?|out of )(?:5|10|100)\b){_VALUE}{_IN_PROSE}",
        rf"\ban? (?={NUMBER}/10){_VALUE}",
    ],
    Rule("attribute", Rank.IMPLIED): [
        rf"(?:{_QUALITY}(?:{_COLON}|{_WORDS}\b(?:is|be|of) {ROUGHLY})|\b(?:is|it's) an? {ROUGHLY})"
        rf"{_VALUE}(?={_ENDS_LINE}|[.,] |,$| on )"
    ],
    FIELD: [rf"(?<=[^\W\d]){_COLON}{_VALUE}{_ENDS_PHRASE}"],
    Rule("own_line", Rank.IMPLIED): [rf"\n{_VALUE}(?={_ENDS_LINE})"],
    Rule("only_number", Rank.IMPLIED): [
        rf"\A(?:(?!{_ENDS_ON_VERSION})\D{{0,200}}?(?<!/)(?<!\bis )(?=[-+]?\d{{1,3}}\.\d)"
        rf"|\D{{0,60}}?(?:[:,!=(|–—-] ?|{LEVEL} )"
        rf"|\W{{0,40}}?{ROUGHLY}|(?:it's|(?:it|this|the image) is) {ROUGHLY})"
        rf"{_VALUE}(?= ?(?:{LEVEL})?\W{{0,9}}\Z)"
    ],
}


@cache
def rules() -> list[tuple[Rule, re.Pattern[str]]]:
    """Each match has the groups `number`, `unit`, `top`, `percent` and `hedge`.

    Compiled on first use, because that is slow and a run of bare numbers never needs them.
    """
    return [(rule, pattern(form)) for rule, forms in _FORMS.items() for form in forms]
