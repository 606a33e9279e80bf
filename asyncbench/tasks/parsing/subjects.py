"""Tells what was asked about from the other things that a reply may score or compare. Reads lower case."""

import re
from enum import IntEnum
from functools import lru_cache

from asyncbench.tasks.parsing.cleaning import pattern


class About(IntEnum):
    """What a phrase names. Only known words rank above UNKNOWN, so a new kind of remark is not taken for a verdict."""

    OTHER = 0  # the lighting, the reference
    UNKNOWN = 1  # the sky
    SIMILAR = 2  # the quality, which any prompt may be asking for in other words
    ASKED = 3  # the sharpness, where the prompt asks how sharp it is
    WHOLE = 4  # it, this photo, the score


LEVEL = r"\b(?:very )?(?:low|medium|high|negative|neutral|positive|bad|poor|fair|moderate|good|excellent)"
QUALITY = (
    r"(?:quality|a?esthetic(?:s|ally)?|appeal(?:ing)?|beaut(?:y|iful)|pleasing|attractive(?:ness)?|valence|arousal"
    r"|funn(?:y|iness|ier)|humou?r|memorab(?:le|ility)|richness|alignment)"
)
_SIMILAR = re.compile(
    rf"{QUALITY}|(?:visual|technical|perceptual|emotional)(?:ly)?|perceived|emotion|structure|texture"
    r"|(?:anti-)?artifacts?|caption|prompt|description|success"
)
_RATED_THING = re.compile(
    r"(?:image|photo|photograph|picture|shot|scene|portrait|painting|illustration|drawing|art|artwork|render|rendering"
    r"|landscape|snapshot|collage|work|piece|output|answer|response|solution|translation|sentence|question|problem|one)s?"
)
# Words that name no subject: they point at the image, or at the act of answering.
_EMPTY = re.compile(
    rf"{LEVEL}|{_RATED_THING.pattern}|the|an?|my|our|your|its?|it's|this|that|these|which|i|we|and|of|for|to|so|then|two"
    r"|overall|final|total|general|global|revised|adjusted|updated|corrected|(?:predict|estimat|suggest|assign)\w*"
    r"|numeric(?:al)?|number|integer|value|level|amount|degree|label|scale|points?|stars?|marks?|mos|reply|result|reasons?|guess"
    r"|conclusion|verdict|judge?ment|evaluation|assessment|decision|winner|preference|pick|choice|option|letter"
    r"|(?:\w+-)*(?:rated?|score[sd]?|ratings?|grade)|(?:image|photo|picture)'s|ai|given|provided|generated"
    r"|analysis|explanation|reasoning|feedback|comments?|summary|opinion|rough|there|visible"
    r"|correct|right|best|better|closest|most|likely|appropriate|accurate|suitable|reasonable|selected|chosen|preferred"
    r"|looking|very|highly|sure|ok(?:ay)?|hmm|well|edit|correction|actually|therefore|thus|think|somewhere|great|nice|lovely|decent|solid"
    r"|note|nota|voto|punkte|punteggio|puntaje|puntuación|calificación|pontuação|bewertung|ocena|оценка|skor|puan|điểm"
)
PART = pattern(
    r"\b(?:light(?:ing)?|colou?rs?|composition|sharpness|focus|exposure|contrast|noise|blur|brightness|saturation"
    r"|clarity|resolution|details?|framing|background|foreground|confidence)\b"
)
ANOTHER = pattern(
    r"\b(?:reference|baseline|base|initial|starting|previous|original|typical|ideal|other|another|example|maximum"
    r"|minimum|least|runner-up|second[- ]best|student's final|their|(?:most|many|such) \w{1,12}s)\b"
)
_WORD = re.compile(r"[^\W_]++(?:['-][^\W_]++)*+")
_QUALIFIER = pattern(r"(?:^| )(?:in|from|with|on|as|at|based|than|among|here|considering|^given)\b.*|[(,].*")
_OWNER = pattern(r" (?:of|for|to) ")
# Where a prompt lists what to weigh or to leave out, it names parts.
_CRITERIA = pattern(
    r"\b(?:consider|based on|ignor|disregard|such as|including|regardless|into account|attention to|focus(?:ing)? on"
    r"|factors|aspects|criteria)[^.?!\n]*+(?:\n ?[-*•\d][^\n]*+)*+"
)
_LIMIT = pattern(r"(?:\bin terms of|(?:^|[.;] )(?:as )?for|\bregarding) ([a-z ]{1,30}), [^\n.,;]{0,60}\Z")


@lru_cache(maxsize=4096)
def about(phrase: str, prompt: str) -> About:
    """So "the quality of the sky" is about the sky, and "this photo of the sky" about the whole."""
    found = About.WHOLE
    for owned in _OWNER.split(_QUALIFIER.sub("", phrase.replace("_", " "))):
        words = _WORD.findall(owned)
        if ANOTHER.search(owned):
            return About.OTHER
        is_whole = words and (words[0] == "this" or (_RATED_THING.fullmatch(words[-1]) and words[0] != "a"))
        if is_whole and not PART.search(owned):
            break
        found = min([found, *(about_word(word, prompt) for word in words)])
    return found


def about_word(word: str, prompt: str) -> About:
    if _EMPTY.fullmatch(word):
        return About.WHOLE
    if word in ("average", "mean") or stem(word) in question(prompt):
        return About.ASKED
    return About.SIMILAR if _SIMILAR.fullmatch(word) else About.OTHER if PART.fullmatch(word) else About.UNKNOWN


def about_context(text: str, position: int, prompt: str) -> About:
    """What the sentence that leads up to here is limited to, as by "In terms of colour, …"."""
    limit = _LIMIT.search(text, max(0, position - 110), position)
    return about(limit[1], prompt) if limit else About.WHOLE


@lru_cache(maxsize=256)
def question(prompt: str) -> str:
    """The words of a prompt that say what it asks, each after a space."""
    words = " " + re.sub(r"[\W_]+", " ", _CRITERIA.sub("", prompt.lower()))
    return f"{words} beauty beautiful aesthetic" if " beaut" in words or " aesthetic" in words else words


def stem(word: str) -> str:
    """Enough to join "sharpness" and "sharper" to "sharp". Chinese and Japanese have no space before a word."""
    start = word[: max(4, len(word) - 4)]
    return f" {start.replace('-', ' ')}" if word.isascii() else start
