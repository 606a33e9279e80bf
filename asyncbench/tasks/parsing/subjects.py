"""Tells what was asked about from the other things that a reply may score or compare. Reads lower case."""

import re
from collections.abc import Iterable
from functools import lru_cache

from asyncbench.tasks.parsing.cleaning import pattern
from asyncbench.tasks.parsing.rating_rules import LEVEL, NOUN, ROUGHLY

_WORD = re.compile(r"[^\W\d_]++(?:['-][^\W\d_]++)*+")
# Words that name no subject: they point at the image, or at the act of rating it.
_EMPTY = re.compile(
    r"the|an?|my|our|your|its|this|and|of|for|in|on|to|terms|one|two|images?|photo(?:graph)?|picture|overall|final"
    r"|total|average|mean|general|global|revised|adjusted|updated|corrected|(?:predict|estimat|suggest|assign)\w*"
    r"|numeric(?:al)?|number|integer|value|level|label|scale|points?|stars?|marks?|mos|output|response|reply"
    r"|conclusion|rated?|scored|scores?|ratings?|choice|option|looking|very|sure|ok(?:ay)?|hmm|well|edit|correction|actually"
    r"|(?:image|photo|picture)'s|shot|guess|great|nice|lovely|decent|solid|stunning|terrible"
    r"|note|nota|voto|punkte|punteggio|puntaje|calificación|pontuação|ocena|оценка|skor|puan|điểm"
)
# What any prompt about an image may be asking for, in other words.
_GENERAL = re.compile(
    r"quality|(?:a?esthetic|visual|technical|perceptual|emotional)(?:s|ly|ally)?|perceived|appeal(?:ing)?|beaut(?:y|iful)"
    r"|pleasing|attractive(?:ness)?|valence|arousal|emotion|funn(?:y|iness)|humou?r|memorab(?:le|ility)"
    r"|structure|texture|richness|alignment"
)
_RATING_WORD = pattern(rf"(?:{NOUN}|{LEVEL})\Z")
# Where a prompt lists what to weigh or to leave out, it names parts.
_CRITERIA = pattern(
    r"\b(?:consider|based on|ignor|disregard|such as|including|regardless|into account|attention to|focus(?:ing)? on"
    r"|factors|aspects|criteria)[^.?!\n]*+(?:\n ?[-*•\d][^\n]*+)*+"
)
_FIELD = re.compile(
    r"(?:^|[\n.,;!?{(\[|>•。]|- ) ?[\"']?(?P<label>[^\W\d][\w '&/-]{0,50}?)(?: ?\([^()\n]{0,40}\))?[\"']?"
    rf"(?: ?(?:[:=|]|[-–—] )[\s\"'\[(]{{0,4}}| \(|(?<=score)\n|(?<=rating)\n)(?:{LEVEL}[ ,(-]{{1,3}})?{ROUGHLY}\Z"
)
_IS_SENTENCE = pattern(r"\b(?:i|we|it|is|be|here|that|would|say|give|gets|so|therefore|thus|based|given|considering)\b")
_PART = (
    r"(?P<label>light(?:ing)?|colou?rs?|composition|sharpness|focus|exposure|contrast|noise|blur|brightness|saturation"
    r"|clarity|details?|framing|background|foreground)"
)
_PART_IN_PROSE = [
    pattern(rf"\b{_PART} (?:(?:score|rating) (?:of|is)|(?:of|in) (?:the|this) (?:image|photo) is) {ROUGHLY}\Z"),
    pattern(rf"\b(?:rate|score|give|grade) (?:the|its) {_PART} (?:as |at )?{ROUGHLY}(?:(?:score|rating) of )?\Z"),
    pattern(
        rf"(?:^|[.,;] )(?:the |its )?{_PART}(?: score| rating)?"
        rf"(?: is| gets| scores| earns| deserves)? {ROUGHLY}(?:(?:score|rating) of )?\Z"
    ),
]
_ENDS_ON_LABEL = pattern(r"\b(?:low|medium|high|negative|neutral|positive)[ ,]{1,2}\Z")
_DECIMAL = pattern(r"-?\d\.\d")
_LOOK_BACK = 120


def subject_words(phrase: str) -> list[str]:
    """The words of a phrase that say what it is about."""
    return [word for word in _WORD.findall(phrase) if not (_EMPTY.fullmatch(word) or _RATING_WORD.search(word))]


def scored_subject(text: str, position: int) -> list[str]:
    """What the number that starts here is given for: `people` in "people: 3", and nothing in "score: 3"."""
    lead = text[max(0, position - _LOOK_BACK) : position]
    # "Visual pun: medium 6.5" is a description, then the label and score that CogIP asks for.
    if _ENDS_ON_LABEL.search(lead) and _DECIMAL.match(text, position):
        return []
    field = _FIELD.search(lead)
    if field and not _IS_SENTENCE.search(field["label"]):
        return subject_words(field["label"])
    return [match["label"] for form in _PART_IN_PROSE if (match := form.search(lead))]


def is_asked(words: Iterable[str], prompt: str) -> bool:
    """Whether each word is one for the image as a whole, or a form of one that the prompt asks about."""
    question = _question(prompt)
    return all(_GENERAL.fullmatch(word) or _stem(word) in question for word in words)


@lru_cache(maxsize=256)
def _question(prompt: str) -> str:
    return " " + re.sub(r"[\W_]+", " ", _CRITERIA.sub("", prompt.lower()))


def _stem(word: str) -> str:
    """Enough to join "sharpness" and "sharper" to "sharp". Chinese and Japanese have no space before a word."""
    return f" {word[: max(4, len(word) - 4)].replace('-', ' ')}" if word.isascii() else word[: max(4, len(word) - 4)]
