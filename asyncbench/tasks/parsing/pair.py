"""Reads which of two images a reply chooses, or that it calls a tie."""

import re
from dataclasses import replace
from functools import partial

from asyncbench.core.run_data import Verdict
from asyncbench.tasks.parsing.claims import Claim, Rule, end_of_working, is_meant, settle
from asyncbench.tasks.parsing.cleaning import pattern, plain_text
from asyncbench.tasks.parsing.comparisons import UNFINISHED, asks_merit, compared
from asyncbench.tasks.parsing.cues import COLON, announced
from asyncbench.tasks.parsing.image_names import with_signs

_VALUES = {"①": "A", "②": "B", "⊜": "tie"}
_LABEL = rf"(?:[ _](?:image|picture|photo|one|model|response))?(?={COLON})"
_NOUNS = rf"answer|choice|verdict|winner|decision|pick|judge?ment|答案|(?:overall|conclusion|selected|chosen){_LABEL}"
_NOUNS_OF_MERIT = rf"{_NOUNS}|preference|(?:better|best|preferred){_LABEL}"
_TIE = r"(?:a )?(?:tie|tied|draw|toss-up|equal|same|neither|both(?: are)?(?: equally)?(?: good| bad)?)"
_REASON = r",? (?:because|since|as(?! well))\b"
_VALUE = pattern(
    r"[\s\"'(\[:]{0,4}+(?:(?P<sign>[①②⊜⑫])(?: over [①②]| ?= ?(?:good|bad))?"
    rf"(?={_REASON}|(?!'s| ?[a-z?=>]| ?<(?!/)| \(worse))|{_TIE}(?={_REASON}|(?!,? ?[a-z①②⑫])|, (?!but)[a-z]))"
)
_ENDS_OPENING = pattern(rf"[)\]\"']?(?:$|[.!。](?: |$)|\) | [-–—(]|{_REASON}|, it\b)")
_CLOSED = pattern(r"[^\n<\[\]{}]{1,40}(?:</|\]|\})")
_HEADS_ENTRY = pattern(r"(?:^(?:- )?|[.;] )([①②])(?:[:)]| [-–—(]|\.?\n(?!\Z)|\. )")
_KIND_OF_TIE = pattern(r"(?:⊜ ?=|tie[ ,(_-]{1,2}(?:both)?|(?:^|: )both (?:are )?(?:equally )?) ?(good|bad)\b(?! \w)")

_STATEMENT = pattern(
    r"(?:(?<![①②:]\n)^|(?:it's|it is|definitely|probably|clearly|so|therefore|overall),? )(?=.[.!]?\s?\Z)"
    r"|(?:it's|it is|this is|call it) (?=a (?:tie|draw|toss-up))"
)


def parse_pair(reply: str, *, truncated: bool = False, prompt: str = "") -> Verdict:
    """The image that a reply chooses: "A" for the one shown first, "B", or "tie".

    Where a tie says which kind it is, the verdict's rule is `both_good` or `both_bad`.
    `truncated` says that the token cap cut the reply, so that its end may not be the answer's.
    `prompt`, or just the name of what was asked, shows whether "B is sharper" is a choice or a remark.
    """
    if not truncated and (bare := reply.strip().removesuffix(".")) in ("A", "B"):
        return Verdict(value=bare, rule="bare")
    plain = plain_text(reply, truncated=truncated)
    text = with_signs(plain)
    nouns = _NOUNS_OF_MERIT if asks_merit(prompt) else _NOUNS
    claims = announced(text, nouns, partial(_value_at, text), prompt, unknown=None)
    if truncated and re.match(r"(?i)(?:\w{3,12} \w{1,7})(?:\n| [-–—(])", plain):
        # "Image A" may head a description whose second half is lost.
        claims = [claim for claim in claims if claim.rule is not Rule.OPENING]
    since = end_of_working(claims)
    stated = (_value_at(text, cue.end(), Rule.STATED) for cue in _STATEMENT.finditer(text, since))
    claims += [claim for claim in stated if claim and is_meant(text, claim.start)]
    claims += compared(text, since, prompt)
    verdict = settle(text, claims, truncated=truncated)
    kinds = set(_KIND_OF_TIE.findall(text, max(0, since - 2))) if verdict.value == "tie" else set()
    return replace(verdict, rule=f"both_{kinds.pop()}") if len(kinds) == 1 else verdict


def _value_at(text: str, position: int, rule: Rule) -> Claim | None:
    match = _VALUE.match(text, position)
    if not match:
        # A verdict that is marked but can't be read must not leave the choice to the prose around it.
        is_marked = rule is Rule.TAGGED and _CLOSED.match(text, position)
        return Claim(position, rule, None, "no_answer", is_open=True) if is_marked else None
    if rule is Rule.OPENING:
        # A reply that describes the images in turn also opens with one, and then only the other is left to describe.
        later = set(_HEADS_ENTRY.findall(text, match.end()))
        if not _ENDS_OPENING.match(text, match.end()) or (later and match["sign"] not in later):
            return None
    value, is_open = _VALUES.get(match["sign"] or "⊜"), bool(UNFINISHED.fullmatch(text, match.end()))
    return Claim(position, rule, value, None if value else "conflict", is_open)
