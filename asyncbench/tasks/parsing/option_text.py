"""Finds an option by its text, however the reply spells and punctuates it."""

import re
from functools import lru_cache

from asyncbench.core.items import Options
from asyncbench.tasks.parsing.cleaning import pattern, plain_text

_DEGREES = pattern(r"\^ ?\{?\\circ\}?|\bdegrees?\b|度")
_THOUSANDS = pattern(r"(?<=\d)(?:,|\{,\})(?=\d{3}\b)")
_TOKEN = pattern(r"(?:(?<![\w)])-)?\d++(?:\.\d++)?|[a-zà-ÿ]++|[+*/=<>%]|(?<=[\d ])-(?= ?\d)|[^\x00-\x7f。、…–—]")
_SYMBOLS = str.maketrans({"√": " sqrt ", "π": " pi ", "²": " 2", "³": " 3", "×": "*"})
_QUANTITY = pattern(r" (-?\d\S*+)((?: (?!sqrt|pi)[^\d\s+*/=<>-]++(?: [23])?){0,2}) ")
_NEGATION = pattern(
    r" (?:not|no|t|never|neither|nor|cannot|without|lacks?|except|unlike|than|or|but|however|although|whether"
    r"|too|less|far|hardly|[不没无非错]|な い|せ ん) "
)
_TOO_COMMON = (" yes ", " no ", " none ", " true ", " false ", " both ", " one ", " other ")
_FOUND = "@"
_FORMULA = pattern(rf"(?:[\d+*/-]|sqrt) {_FOUND}|{_FOUND} (?:[\d+*/=-]|sqrt|pi )")
# One word, such as "high", turns up by chance, so it must be what the sentence says of something.
_PREDICATE = pattern(
    rf"{_FOUND} (?:$|is |are )|^ {_FOUND} \w++ $"
    rf"| (?:is|are|was|be|has|have|as|appears|looks|seems)(?: an?| the| quite| \w{{1,12}}ly)? {_FOUND}"
)
_RESULT = pattern(r" (?:is|are|be|equals|to|of|about|approximately|approx|=|为|是|于)( -?\d\S*+(?: \S++){0,3} )$")


def words(text: str) -> str:
    """The words, numbers and operators of a text, each between spaces."""
    text = _THOUSANDS.sub("", _DEGREES.sub("°", text.lower())).translate(_SYMBOLS)
    tokens = [token.rstrip("0").rstrip(".") if "." in token else token for token in _TOKEN.findall(text)]
    if len(tokens) > 1 and tokens[0] in ("a", "an", "the"):
        del tokens[0]
    return f" {' '.join(tokens)} "


@lru_cache(maxsize=1024)
def option_words(option: str) -> str:
    return words(plain_text(option))


def named_options(text: str, options: Options) -> list[str]:
    """The options that a text is, in whole. A number may leave out or add the unit."""
    said = words(text)
    exact = [letter for letter, option in options.items() if said.strip() and option_words(option) == said]
    return exact or [letter for letter, option in options.items() if _is_same_quantity(said, option_words(option))]


def _is_same_quantity(said: str, option: str) -> bool:
    one, other = _QUANTITY.fullmatch(said), _QUANTITY.fullmatch(option)
    return bool(one and other and one[1] == other[1] and (one[2] == other[2] or not (one[2] and other[2])))


def starts_with_option(text: str, option: str) -> bool:
    own = option_words(option)
    return bool(own.strip()) and words(text.partition("\n")[0]).startswith(own)


def asserted_option(sentence: str, options: Options) -> str | None:
    """The one option that a sentence holds, if nothing else in it denies or weighs it."""
    said = words(sentence)
    # Numbers fill any working, so one counts only as the result that the sentence ends on.
    result = _RESULT.search(said, max(0, len(said) - 80))
    found = []
    # Longest first, so that "very low" is not also "low". What is found leaves a _FOUND behind.
    for letter in sorted(options, key=lambda letter: -len(option_words(options[letter]))):
        own = option_words(options[letter])
        if result and _is_same_quantity(result[1], own):
            found.append(letter)
        elif len(own) > 3 and own not in _TOO_COMMON and own in said and not _QUANTITY.fullmatch(own):
            found.append(letter)
            said = said.replace(own, f" {_FOUND} ")
    if len(found) != 1 or _NEGATION.search(said):
        return None
    own = option_words(options[found[0]])
    is_in_formula = re.search(r"\d", own) and _FORMULA.search(said)
    is_in_passing = own.strip().isalpha() and not _PREDICATE.search(said)
    has_twin = sum(option_words(option) == own for option in options.values()) > 1
    return None if is_in_formula or is_in_passing or has_twin else found[0]
