"""Reads what stands at a place where a choice is expected: a letter, or else an option's text."""

import re

from asyncbench.core.items import Options
from asyncbench.tasks.parsing.claims import FIRM, Claim, Rule
from asyncbench.tasks.parsing.cleaning import pattern
from asyncbench.tasks.parsing.option_text import asserted_option, named_options, starts_with_option
from asyncbench.tasks.parsing.refusals import declines

MARKED_LETTER = pattern(r"(?:(?<![\w)/])\(|\b[Oo]ption |选项|(?<![^\n: ])(?=.(?:\)|[.:] |选项)))([A-Z])\b[.):]?")
LINE_LETTER = pattern(r"^(?:- )?(?:Option )?\(?([A-Z])(?:[.):]|$)")
DENIAL = pattern(
    r"(?i)\?|[^\n.,]{0,2}? is(?: not\b|n't)"
    r"|\.?[^\n.,。]{0,40}?(?:\bis (?:incorrect|wrong|not (?:correct|right|the answer))|错误|不正确)"
)

_PADDING = pattern(
    r"(?i)[\s:\"'{]{0,8}+(?:- (?=\(?[a-z]\b))?+"
    r"(?:(?:the )?(?:option|choice|letter|answer|选项|选|選択肢)(?![a-z]{2}):? ?|\\boxed\{)?+"
)
_LETTER = pattern(
    r"[(\[<\"'{]{0,3}+(?:(?P<upper>[A-Z])(?![\w=^+]|'[a-z]|-\w|\.[A-Za-z]\.| [=+]| [<>] )"
    r"|(?P<lower>[a-z])(?=[)\]}\"']| ?<|\.?$|[.:] ))(?P<closer>[)\]>\"'}]{0,3}+)"
)
_PHRASE = pattern(r"[.):]?(?:[^\n<。.{}\"]|\.(?=\w)|\{[^{}\n]{0,60}\}){0,400}+")
_STARTS_PROSE = pattern(r" (?![A-Z]\b|(?:because|since|as|and|or|for|in|with|which|based|The|This|Explanation)\b)\w")
_CJK = pattern(r"[\u3040-\u9fff]")
_JOINT = pattern(
    r"(?i)(?:(?P<explicit>,? \(?(?:and|or|&) |[/、&] ?| ?[和或与及と] ?)|[,.:]? ?)"
    r"(?:maybe |perhaps |possibly |option |选项)?"
)
_STARTS_CLAUSE = pattern(r" (?!(?:and|or|are|because)\b)[a-z]|[点项选]")
_RUN_OF_LETTERS = pattern(r"[(\[]?([A-Z]{2,6})\b")
_YES_OR_NO = pattern(r"(?i)(?:yes|no|true|false)(?=[,.!;]| [-–—]|$)")
# "Yes, I can help" and "Yes, I see the image" answer another question, as "No, I can't tell" does.
_ABOUT_ITSELF = pattern(r"\w+\W+(?:.{0,9}help\b|i\b(?!.{0,9}(?:see|think|believe|say)\b(?! \w+ (?:image|photo)[.,])))")
_REASONS = pattern(r",? (?:because|since|as|which)\b")
_LOOK_AHEAD = 400


def answer_at(text: str, position: int, rule: Rule, options: Options) -> Claim | None:
    start = _end_of(_PADDING, text, position)
    opens_entry = position == 0 and text.find("\n") > 4 and LINE_LETTER.match(text)
    if _starts_list(text, start, options) or (opens_entry and LINE_LETTER.findall(text)[:2] == list(options)[:2]):
        return None
    end = _end_of(_PHRASE, text, start)
    named = named_options(text[start:end], options)
    claim = _letter_at(text, start, rule, options)
    # "A square" is an option's text, though it starts with a letter.
    if claim and not (named and text.startswith(" ", start + 1)):
        return claim
    if not named and (word := _YES_OR_NO.match(text, start)):
        if declines(text[start:end].lower()) or _ABOUT_ITSELF.match(text[start : end + 1].lower()):
            return None
        named, end = named_options(word[0], options), word.end()
    if not named and (reasons := _REASONS.search(text[start:end])):
        end = start + reasons.start()
        named = named_options(text[start:end], options)
    if len(named) == 1:
        return _claim(text, start, end, Rule.STATED if rule is Rule.OPENING else rule, named[0])
    is_several = named or ((run := _RUN_OF_LETTERS.match(text, start)) and set(run[1]) <= set(options))
    return _claim(text, start, end, rule, None) if is_several else None


def _letter_at(text: str, start: int, rule: Rule, options: Options) -> Claim | None:
    if not (match := _LETTER.match(text, start)):
        return None
    written, end = match["upper"] or match["lower"], match.end()
    letter = written if written in options else written.swapcase()
    phrase = text[end : _end_of(_PHRASE, text, end)]
    if letter in options and starts_with_option(text[end : end + _LOOK_AHEAD], options[letter]):
        # As in "(A) Low or (B) High".
        mark = MARKED_LETTER.search(text, end, end + len(phrase) + 2)
        said = re.sub(r",? (?:or|and) $", "", text[end : mark.start()]) if mark and mark[1] in options else ""
        is_torn = bool(mark and mark[1] != letter) and letter in named_options(said, options)
    elif _is_no_answer(match, phrase, rule):
        return None
    elif letter not in options:
        return _claim(text, start, end, rule, None, "not_an_option") if rule in FIRM else None
    else:
        named = _named_after_a_letter(phrase, options)
        is_torn = bool(named and letter not in named) or _is_joined_to_another(text, end, letter, options)
    if rule is Rule.OPENING and DENIAL.match(phrase) and not DENIAL.search(options[letter][:100]):
        return None
    return _claim(text, start, end, rule, None if is_torn else letter)


def _named_after_a_letter(phrase: str, options: Options) -> list[str]:
    """As in "A: High", "A: No, it is blurred" and "A. The noise is high". A reason may be about something else."""
    said = _REASONS.split(phrase.lstrip(".): "))[0]
    word = _YES_OR_NO.match(said)
    named = named_options(phrase, options) or named_options(word[0] if word else said, options)
    return named or list(filter(None, [asserted_option(said, options)]))


def _claim(text: str, start: int, end: int, rule: Rule, letter: str | None, reason: str = "conflict") -> Claim:
    # In a reply that was cut, a bare B may be the start of "Blurry".
    rest = text[end : end + 6].strip(" ,")
    is_open = rest in ("or", "and") or (not rest and text[end - 1] not in ")]}")
    return Claim(start, rule, letter, None if letter else reason, is_open)


def _is_no_answer(letter: re.Match[str], phrase: str, rule: Rule) -> bool:
    """Whether a letter is a word, the subject of a sentence, or a question."""
    if rule is not Rule.OPENING:
        return phrase.startswith("?") or (letter[0] in ("A", "I") and _STARTS_PROSE.match(phrase) is not None)
    is_in_prose = not letter["closer"] and (_CJK.match(phrase) or _STARTS_PROSE.match(phrase))
    return phrase.startswith(("?", " is ")) or bool(is_in_prose)


def _starts_list(text: str, start: int, options: Options) -> bool:
    """Whether a line that opens with a letter is followed by one that opens with a later letter."""
    line_end = text.find("\n", start, start + _LOOK_AHEAD)
    own, following = LINE_LETTER.match(text, start), LINE_LETTER.match(text, line_end + 1)
    return bool(line_end > 0 and own and following and following[1] in options and following[1] > own[1])


def _is_joined_to_another(text: str, end: int, letter: str, options: Options) -> bool:
    """As in "A or B", but not "B, A is too dark"."""
    joint = _JOINT.match(text, end)
    second = joint and _LETTER.match(text, joint.end())
    if not (joint and second) or second["upper"] not in options or second["upper"] == letter:
        return False
    return bool(joint["explicit"]) or not _STARTS_CLAUSE.match(text, second.end())


def _end_of(optional: re.Pattern[str], text: str, position: int) -> int:
    match = optional.match(text, position)
    return match.end() if match else position
