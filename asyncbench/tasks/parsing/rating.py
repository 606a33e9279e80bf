"""Reads a rating."""

import re
from collections.abc import Iterator
from functools import partial

from asyncbench.core.evidence import Verdict
from asyncbench.core.items import Scale
from asyncbench.tasks.parsing.claims import Claim, Rank, Rule, is_meant, settle
from asyncbench.tasks.parsing.cleaning import pattern, plain_text
from asyncbench.tasks.parsing.numerals import NUMBER, with_plain_numerals, without_distractions
from asyncbench.tasks.parsing.rating_rules import FIELD, LAST_LINE, OPENING, PART_SCORE, rules
from asyncbench.tasks.parsing.subjects import is_asked, scored_subject

_BARE = pattern(r" ?(-?\d{1,12}(?:\.\d{1,20})?)\.?\n?")
UNFINISHED = pattern(r"[.,]?| ?(?:[-–/(]|out of|out o|out|ou|or|o|to|t)? ?(?:an? ?)?")
_NUMBER_LINES = pattern(rf"^({NUMBER})\.?\n({NUMBER})\.?$")
_FIELD_LINE = pattern(rf"^(?!.{{0,20}}confidence)[^\n:]{{1,90}}: ?\"?{NUMBER}(?:/\d{{1,3}})?\"?[,.]?$")
_RANGE_START = pattern(r"\d(?: (?:or|to|and) (?:an? )?|[-–~])\Z")
_SIGN_WORD = pattern(r"\b(negative|positive|neutral)\W{1,6}\Z|(?<![^ \n])[-–] \Z")
_OTHER_SUBJECT = Rule("other_subject", Rank.ASIDE)


def parse_rating(reply: str, scale: Scale, *, truncated: bool = False, prompt: str = "") -> Verdict:
    """The rating that a reply gives on `scale`, a pair of its lowest and highest value.

    `truncated` says that the token cap cut the reply, so that its end may not be the answer's.
    `prompt`, or just the name of what was asked, shows whether "Sharpness: 9" is the rating or a part's score.
    """
    if not truncated and (bare := _BARE.fullmatch(reply)):
        value = float(bare[1]) + 0.0  # Adding zero drops the sign of -0.0.
        if scale[0] <= value <= scale[1]:
            return Verdict(value=value, rule="bare")
    plain = plain_text(reply, truncated=truncated)
    text, names_other_scale = without_distractions(with_plain_numerals(plain, scale), scale)
    claims = _claims(text, scale, prompt) if re.search(r"\d", text) else ()
    verdict = settle(text if text.strip() else plain, claims, is_cut=partial(_is_cut, text) if truncated else None)
    if names_other_scale and verdict.reason in (None, "off_scale", "no_answer"):
        return Verdict(reason="other_scale")
    return verdict


def _claims(text: str, scale: Scale, prompt: str) -> Iterator[Claim]:
    # Where parts are scored line by line, none of them is implied to be the whole.
    scores_parts = len(set(_FIELD_LINE.findall(text))) > 1
    has_firm_claim = False
    for rule, form in rules():
        if has_firm_claim and rule.rank > Rank.STATED:
            return
        is_implied = rule.rank == Rank.IMPLIED
        for match in form.finditer(text):
            start, end = match.start("number"), match.end()
            if (is_implied or rule in (OPENING, LAST_LINE)) and _is_in_column(text, start):
                continue
            if rule.name not in ("tagged", "boxed") and not is_meant(text, start):
                continue
            subject = [] if rule.rank == Rank.FINAL else scored_subject(text, start)
            if not is_asked(subject, prompt):
                yield Claim(start, end, _OTHER_SUBJECT, None, "conflict" if scores_parts else "no_answer")
            elif subject or rule is not FIELD:
                reason = "conflict" if is_implied and scores_parts else _fault(match, scale)
                has_firm_claim |= rule.rank <= Rank.STATED
                yield Claim(start, end, rule, None if reason else float(match["number"]) + 0.0, reason)


def _is_in_column(text: str, start: int) -> bool:
    """Whether a number stands above or below another, as where a model counts through the scale."""
    window = max(0, start - 30)
    line_above = max(window, text.rfind("\n", window, max(0, start - 1)) + 1)
    pairs = (_NUMBER_LINES.match(text, line) for line in (line_above, start))
    return any(pair and pair[1] != pair[2] for pair in pairs)


def _fault(match: re.Match[str], scale: Scale) -> str | None:
    low, high = scale
    value, start = float(match["number"]), match.start("number")
    if match["hedge"] or _RANGE_START.search(match.string, max(0, start - 10), start):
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


def _is_cut(text: str, claim: Claim) -> bool:
    return claim.rule is PART_SCORE or UNFINISHED.fullmatch(text, claim.end) is not None
