"""Reads the answer to a multiple-choice question."""

from collections.abc import Iterator

from asyncbench.core.items import Options
from asyncbench.core.run_data import Verdict
from asyncbench.tasks.parsing.claims import FIRM, Claim, Rule, is_meant, settle
from asyncbench.tasks.parsing.cleaning import pattern, plain_text
from asyncbench.tasks.parsing.cues import COLON, announced
from asyncbench.tasks.parsing.letters import DENIAL, LINE_LETTER, MARKED_LETTER, answer_at
from asyncbench.tasks.parsing.option_text import asserted_option, option_words, starts_with_option
from asyncbench.tasks.parsing.subjects import LEVEL, PART, About, about, about_word

_NOUN = r"(?:option|choice|letter|response|solution|statement)(?:[ _]letter)?"
_NOUNS = (
    r"answer(?:[ _](?:letter|choice|option))?|closest|antwort|respuesta|réponse"
    rf"|(?:correct|right|best|closest|appropriate|likely|accurate|suitable|selected|final|my)[ _]{_NOUN}"
    rf"|(?:^|(?<=\")){_NOUN}(?={COLON})|答案|正确的?选项|正确的|符合题意的|回答(?=[\]:は])|解答(?=[\]:])|正解|答え|정답"
)
_POINTER = pattern(r" (?:correspond(?:s|ing) to|matches|is|be|closest to):?(?= (?:answer|option|choice) |\s\([a-z]\))")
_ENDS_ON_LETTER = pattern(r"(?i:\b(?:is|be|it's|so|therefore|thus)[:,]?\s|[为是])(?=[(\"]?[A-Z][)\".]{0,2}\s?\Z)")
_ENDORSEMENT = pattern(
    r"(?P<letter>[A-Z])(?<![\w'].)(?P<others>\)?(?:, | and | or |、|和)\(?[A-Z])?\)?(?: \([^()\n]{1,60}\))?"
    r"(?: (?:is|are|fits) (?:the )?(?:correct|right answer|best|answer|most \w{1,12} (?:answer|option|choice))"
    r"|(?:选?项)?是?正确)"
)
_NONE_FITS = pattern(
    r"(?:none of|not (?:among|one of|in)) the (?:\w{1,12} ){0,2}(?:options|choices|answers|above)|选项[都均]不|没有正确"
)
_SENTENCE_END = pattern(r"[\n。]| (?<=[.!?] )")
_CONCLUSION = pattern(r"(?i)(?:therefore|thus|so|hence|in conclusion)\b|因此|所以|故|综上|したがって")
_LATER_YES_OR_NO = pattern(r"[.!]\s(?<=[a-z]{2}..)(?=(?:yes|no)[,.!])")
_IS = "is|are|was|has|have|looks|seems|appears|can"
# What is called high or good: "the ratio is high", "it has high contrast".
_GRADED = pattern(rf"(?:^|, )([^,]*?)(?::| (?:{_IS})) [^,]*?{LEVEL}(?:[ -](?!due|because|since|and)(\w+))?")
_TWO_CLAUSES = pattern(r"\b(?:and|while|whereas) (?:the|its|there)\b|;")


def parse_choice(reply: str, options: Options, *, truncated: bool = False, prompt: str = "") -> Verdict:
    """The letter that a reply chooses. `options` maps each letter to its text.

    `truncated` says that the token cap cut the reply, so that its end may not be the answer's.
    `prompt` shows whether "The contrast is high" is the answer "High" or a remark.
    """
    if not truncated and (bare := reply.strip().removesuffix(".")) in options:
        return Verdict(value=bare, rule="bare")
    text = plain_text(reply, truncated=truncated)
    lower = text.lower()
    claims = announced(lower, _NOUNS, lambda at, rule: answer_at(text, at, rule, options), prompt, unknown=Rule.IMPLIED)
    # Where a reply was cut, its last line may be the first of a list that weighs the options.
    claims += [] if truncated else _last_line(text, options)
    claims += filter(None, (answer_at(text, at.end(), Rule.DOUBT, options) for at in _LATER_YES_OR_NO.finditer(lower)))
    # "A, B and C lie on a circle" opens a working, if an answer follows.
    claims = [claim for claim in claims if claim.value or claim.rule is not Rule.OPENING] or claims
    if not any(claim.rule in FIRM for claim in claims):
        if not truncated and _NONE_FITS.search(lower):
            return Verdict(reason="not_an_option")
        seen = {claim.start for claim in claims}
        pointed = [claim for claim in _pointed_at(text, lower, options) if claim.start not in seen]
        claims += pointed or _in_sentences(text, options, prompt)
    return settle(lower, claims, truncated=truncated)


def _last_line(text: str, options: Options) -> Iterator[Claim]:
    earlier, _, last = text.rstrip().rpartition("\n")
    if not earlier or not (own := LINE_LETTER.match(last)):
        return
    # After a list of the options, only a letter by itself is an answer; after bare letters, not even that.
    above = earlier.rpartition("\n")[2]
    rivals = LINE_LETTER.findall(earlier if len(last) > 4 else above if len(above) <= 4 else "")
    claim = answer_at(text, len(earlier) + 1, Rule.OPENING, options)
    if claim and own[1] in options and set(rivals) <= {own[1]}:
        yield claim._replace(rule=Rule.STATED)


def _pointed_at(text: str, lower: str, options: Options) -> Iterator[Claim]:
    """Letters that prose singles out: "which is option B", "B is correct", "The noise is (B) Medium"."""
    for cue in (*_POINTER.finditer(lower), *_ENDS_ON_LETTER.finditer(text, max(0, len(text) - 30))):
        if (claim := answer_at(text, cue.end(), Rule.IMPLIED, options)) and is_meant(lower, cue.end()):
            yield claim
    for match in _ENDORSEMENT.finditer(text):
        if match["letter"] in options and is_meant(lower, match.start()):
            value, reason = (None, "conflict") if match["others"] else (match["letter"], None)
            yield Claim(match.start(), Rule.IMPLIED, value, reason)
    marks = [mark for mark in MARKED_LETTER.finditer(text) if mark[1] in options]
    for mark in marks[-1:] if len({mark[1] for mark in marks}) == 1 else ():
        # "The area (A)" and "at point B." name no option.
        after = text[mark.end() : mark.end() + 400]
        if starts_with_option(after, options[mark[1]]) and is_meant(lower, mark.start()) and not DENIAL.match(after):
            yield Claim(mark.start(), Rule.IMPLIED, mark[1])


def _in_sentences(text: str, options: Options, prompt: str) -> Iterator[Claim]:
    """An option's text, in the concluding sentence, or else in the first or the last."""
    prose = "\n".join(line for line in text.split("\n") if not LINE_LETTER.match(line))
    sentences = [sentence for sentence in _SENTENCE_END.split(prose) if sentence.strip(" .")]
    conclusions = [sentence for sentence in sentences if _CONCLUSION.match(sentence)]
    is_qualified = any(sentence.startswith(("However", "But ")) for sentence in sentences)
    for sentence in conclusions[-1:] or ([] if is_qualified else sentences[:1]) + sentences[-1:]:
        if sentence.endswith(("?", ":")) or not (letter := asserted_option(sentence, options)):
            continue
        # A word such as "high" can be said of anything, so the sentence must be about what was asked.
        is_short = len(option_words(options[letter]).split()) <= 2
        unasked = {part for part in PART.findall(sentence.lower()) if about_word(part, prompt) is About.OTHER}
        if prompt and (graded := _GRADED.search(sentence[:400].lower())):
            unasked |= {named for named in graded.groups("") if about(named, prompt) <= About.UNKNOWN}
        is_remark = _TWO_CLAUSES.search(sentence) or (unasked and (prompt or len(sentences) + len(unasked) > 2))
        yield Claim(len(text), Rule.STRAY if is_short and is_remark else Rule.IMPLIED, letter)
