"""Reads the answer to a multiple-choice question."""

from collections.abc import Iterator
from functools import partial

from asyncbench.core.evidence import Verdict
from asyncbench.core.items import Options
from asyncbench.tasks.parsing.claims import CORRECTION, Claim, Rank, Rule, is_meant, settle
from asyncbench.tasks.parsing.cleaning import pattern, plain_text
from asyncbench.tasks.parsing.letters import (
    DENIAL,
    LAST_LINE,
    LINE_LETTER,
    MARKED_LETTER,
    OPENING,
    answer_at,
    letter_at,
    marked_letter,
)
from asyncbench.tasks.parsing.option_text import asserted_option, starts_with_option

_NOUN = r"(?:answer|option|choice|letter|response|solution|statement|antwort|respuesta|réponse)"
_IS = (
    r" (?:is|(?:would|should|must|will|seems to|appears to) be)\b"
    r"(?:,? (?:therefore|thus|then|most likely|likely|probably|clearly|actually),?)?"
)
_COLON = r"[\"']? ?(?:[:=\]]|[-–—] |\n)"

# Each ends at a place where the answer should follow.
_CUE_FORMS = {
    Rule("tagged", Rank.FINAL): [r"<(?:answer|choice)>|</?答案>|^(?=[a-z]\s?</answer>)"],
    Rule("boxed", Rank.FINAL): [r"\\(?:boxed|fbox) ?\{|\[\["],
    Rule("final", Rank.FINAL): [rf"\bfinal[ _]{_NOUN}(?:{_IS}|{_COLON})|最终答案[为是]?"],
    Rule("labelled", Rank.LABELLED, disputes=True): [
        rf"(?:(?<![a-z])answer|(?:^|\"|(?:correct|best|selected)[ _]){_NOUN}(?:[ _]letter)?){_COLON}",
        r"(?:答案|回答|解答|正解|答え|정답)[\]:]",
    ],
    Rule("stated", Rank.STATED, disputes=True): [
        rf"\b(?:answer|closest|(?:correct|right|best|closest|appropriate|likely|accurate|suitable|my) {_NOUN}"
        rf"(?: letter)?)(?: (?:to|for|that|here|among|from|of|in|based)\b[^\n.:]{{0,80}}?)??{_IS}",
        r"\bi(?:'d|'ll| would| will)? (?:choose|select|pick|go with|say)\b",
        r"(?:答案|正确的?选项|正确的|符合题意的)(?:应该?)?[是为选]|(?:^|故|所以|因此|应该?|本题|我),?选择?(?!项)",
        r"(?:正解|答え|回答)は、?",
    ],
    Rule("corrected", Rank.STATED): [
        rf"{CORRECTION}[ ,:.]{{1,4}}(?:it's |it is |it should be |to )?(?=\(?[a-z]\)?[.!]?$)"
    ],
    Rule("described", Rank.MENTIONED): [
        r"\b(?:correspond(?:s|ing) to|matches|which is|closest to)(?= (?:answer|option|choice) |\s\([a-z]\))",
        r"\b(?:is|be|it's|so|therefore|thus)[:,]?(?=\s(?:option )?[(\"]?(?-i:[A-Z])[)\".]{0,2}\s?\Z)",
    ],
}
_CUES = [(rule, pattern(f"(?i){form}")) for rule, forms in _CUE_FORMS.items() for form in forms]
_ENDORSED = Rule("endorsed", Rank.MENTIONED)
_ONLY_LETTER = Rule("only_letter", Rank.MENTIONED)
_IN_SENTENCE = Rule("option_in_sentence", Rank.IMPLIED, disputes=True)

_ENDORSEMENT = pattern(
    r"(?P<others>\b[A-Z]\)?(?:, | and | or |、|和))?(?<![\w'])\(?(?P<letter>[A-Z])\)?(?: \([^()\n]{1,60}\))?"
    r"(?: (?:is|are) (?:the )?(?:correct|right answer|best|answer|most \w{1,12} (?:answer|option|choice))"
    r"|(?:选?项)?是?正确)"
)
_NONE_FITS = pattern(
    r"(?i)\b(?:none of|not (?:among|one of|in)) the (?:\w{1,12} ){0,2}(?:options|choices|answers|above)"
    r"|选项[都均]不|没有正确"
)
_SENTENCE_END = pattern(r"(?<=[.!?]) |\n|。")
_CONCLUSION = pattern(r"(?i)(?:therefore|thus|so|hence|in conclusion)\b|因此|所以|故|综上|したがって")


def parse_choice(reply: str, options: Options, *, truncated: bool = False) -> Verdict:
    """The letter that a reply chooses. `options` maps each letter to its text.

    `truncated` says that the token cap cut the reply, so that its end may not be the answer's.
    """
    if not truncated and (bare := reply.strip().removesuffix(".")) in options:
        return Verdict(value=bare, rule="bare")
    text = plain_text(reply, truncated=truncated)
    claims = list(_cued(text, options))
    # Where a reply was cut, its last line may be the first of a list that weighs the options.
    if not truncated:
        claims += _last_line(text, options)
    # "A, B and C lie on a circle" opens a working, if an answer follows.
    claims += [claim for claim in _opening(text, options) if claim.value or not claims]
    if not any(claim.rule.rank <= Rank.STATED for claim in claims):
        if not truncated and _NONE_FITS.search(text):
            return Verdict(reason="not_an_option")
        claims += [*_endorsed(text, options), *_only_letter(text, options), *_in_sentences(text, options)]
    return settle(text, claims, is_cut=partial(_is_cut, text) if truncated else None)


def _cued(text: str, options: Options) -> Iterator[Claim]:
    for rule, cue in _CUES:
        for match in cue.finditer(text):
            claim = answer_at(text, match.end(), rule, options)
            if claim and (rule.name in ("tagged", "boxed") or is_meant(text, match.end())):
                yield claim


def _opening(text: str, options: Options) -> Iterator[Claim]:
    first, _, rest = text.partition("\n")
    letters = list(options)
    # A reply that weighs the options in turn also opens with one.
    weighs_each = len(first) > 4 and LINE_LETTER.findall(text)[:2] == letters[:2] and LINE_LETTER.match(first)
    if not (rest and weighs_each) and (claim := answer_at(text, 0, OPENING, options)):
        yield claim


def _last_line(text: str, options: Options) -> Iterator[Claim]:
    earlier, _, last = text.rstrip().rpartition("\n")
    if not earlier or not (own := LINE_LETTER.match(last)):
        return
    # After a list of the options, only a letter by itself is an answer; after bare letters, not even that.
    above = earlier.rpartition("\n")[2]
    rivals = LINE_LETTER.findall(earlier if len(last) > 4 else above if len(above) <= 4 else "")
    claim = letter_at(text, len(earlier) + 1, LAST_LINE, options)
    if claim and own[1] in options and set(rivals) <= {own[1]}:
        yield claim


def _endorsed(text: str, options: Options) -> Iterator[Claim]:
    for match in _ENDORSEMENT.finditer(text):
        if match["letter"] in options and is_meant(text, match.start()):
            value, reason = (None, "conflict") if match["others"] else (match["letter"], None)
            yield Claim(*match.span(), _ENDORSED, value, reason)


def _only_letter(text: str, options: Options) -> Iterator[Claim]:
    marks = [match for match in MARKED_LETTER.finditer(text) if marked_letter(match) in options]
    if len({marked_letter(match) for match in marks}) != 1:
        return
    mark, letter = marks[-1], marked_letter(marks[-1])
    before, after = text[max(0, mark.start() - 100) : mark.start()], text[mark.end() : mark.end() + 400]
    # "The area (A)" and "at point B." name no option.
    is_option = (
        starts_with_option(after, options[letter])
        or asserted_option(_SENTENCE_END.split(before)[-1], options) == letter
        or (not mark[3] and before.endswith((" is ", " be ", " is: ", "为", "是")))
    )
    if is_option and is_meant(text, mark.start()) and not DENIAL.match(after):
        yield Claim(*mark.span(), _ONLY_LETTER, letter)


def _in_sentences(text: str, options: Options) -> Iterator[Claim]:
    prose = "\n".join(line for line in text.split("\n") if not LINE_LETTER.match(line))
    sentences = [sentence for sentence in _SENTENCE_END.split(prose) if sentence.strip(" .")]
    conclusions = [sentence for sentence in sentences if _CONCLUSION.match(sentence)]
    is_qualified = any(sentence.startswith(("However", "But ")) for sentence in sentences)
    for sentence in conclusions[-1:] or ([] if is_qualified else sentences[:1]) + sentences[-1:]:
        if not sentence.endswith(("?", ":")) and (letter := asserted_option(sentence, options)):
            yield Claim(len(text), len(text), _IN_SENTENCE, letter)


def _is_cut(text: str, claim: Claim) -> bool:
    """A bare B may be the start of "Blurry"."""
    rest = text[claim.end : claim.end + 6].strip(" ,")
    return rest in ("or", "and") or (not rest and text[claim.end - 1] not in ")]}")
