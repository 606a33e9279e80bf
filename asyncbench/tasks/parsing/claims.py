"""What the rules find in a reply, and how their findings become one verdict."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from asyncbench.core.evidence import Verdict
from asyncbench.tasks.parsing.cleaning import declines, pattern


class Rank(IntEnum):
    """How plainly a reply gives something as its answer, plainest first."""

    FINAL = 0
    LABELLED = 1
    STATED = 2
    MENTIONED = 3
    IMPLIED = 4
    ASIDE = 5
    """No answer, but the reason that there is none if nothing else is found."""


@dataclass(frozen=True, slots=True)
class Rule:
    name: str
    rank: Rank
    disputes: bool = False
    """Whether it puts an earlier answer of a plainer rank in doubt."""


class Claim(NamedTuple):
    """A place where a reply seems to answer: with a value, or with the reason that it is no use."""

    start: int
    end: int
    rule: Rule
    value: float | str | None
    reason: str | None = None


CORRECTION = (
    # "Actually" takes something back only at the start of a clause.
    r"(?:(?:(?<![^\n.!?,;(—-])|(?<=[.!?,;—-] )|(?<=but )|(?<=oh )|(?<=no ))"
    r"(?:wait|actually|sorry|oops|correction|edit(?=:)|no(?=,)|i meant?|make that|scratch that)\b"
    r"|\b(?:on second thoughts?|(?:up)?on (?:\w{1,12} )?(?:reflection|inspection|review)|reconsider\w{0,5}"
    r"|i was wrong|my mistake|i made a mistake|(?:change|revise|correct) (?:my|that|it)\b)"
    r"|更正|等等,|不对,|訂正)"
)
_CORRECTION = pattern(f"(?i){CORRECTION}")
_WITHDRAWAL = pattern(
    r"(?i)\b(?:wait,? no|no,? (?:wait|sorry)|scratch that|i was wrong|i take (?:that|it) back"
    r"|(?:wait|no|actually),? that(?:'s| is) (?:wrong|incorrect|not (?:right|correct)))\b"
)
_CLAUSE_BREAK = pattern(r"(?i)[.!?;,]\s|[\n。,]|\b(?:but|so|and|therefore|thus|hence)\b")
_UNMEANT = pattern(
    r"(?i)n't\b|\b(?:not|never|cannot|if|unless|whether|suppose|than|instead of|(?:would|could) have|example"
    r"|such as|prevent\w*|preclud\w*|short of|deduct\w*|subtract\w*|confidence|incorrect|wrong"
    r"|rule out|eliminate|exclude)\b|如果|假设|不[能是应选]|扣"
    r"|\b(?:i doubt|once you|initially thought|(?:initial|least likely) (?:score|rating|answer|option|choice))\b"
    # What someone else says.
    r"|\b(?:says|claims|claimed|(?:many|some|others|people|one|you) (?:would|might|may|could) (?:say|think))\b"
    # A bound or a change.
    r"|\b(?:by|below|above|under|over|at least|at most|up to)(?: an?)? \Z"
)
_WOULD = pattern(r"(?i)\b(?:would|could|might)\b|'d\b")
# "If I had to choose" and "if pressed" lead to a real answer.
_IF = r"(?:if(?! (?:i|we|you|forced|pressed|asked)\b)|had (?:it|the)|with (?:better|more|fewer|less))\b"
_CONDITION_BEFORE = pattern(rf"(?i)(?:^|[.!?;] |\b(?:but|however,) ){_IF}[^\n.!?;,]{{1,100}},[^\n.!?;,]{{1,60}}\Z")
_CONDITION_AFTER = pattern(rf"(?i)[^\n.!?;,]{{1,15}} {_IF}")
_SENTENCE_LENGTH = 180
_CLAUSE_LENGTH = 60


def is_meant(text: str, position: int) -> bool:
    """Whether the clause that leads up to here asserts what follows, and doesn't deny or suppose it."""
    lead = text[max(0, position - _CLAUSE_LENGTH) : position]
    clause = _CLAUSE_BREAK.split(lead)[-1]
    if lead.endswith(("e.g. ", "e.g., ")) or _UNMEANT.search(clause):
        return False
    return not (_WOULD.search(clause) and _has_condition(text, position))


def _has_condition(text: str, position: int) -> bool:
    before = _CONDITION_BEFORE.search(text, max(0, position - _SENTENCE_LENGTH), position)
    return bool(before or _CONDITION_AFTER.match(text, position))


def settle(text: str, found: Iterable[Claim], *, is_cut: Callable[[Claim], bool] | None) -> Verdict:
    """`is_cut` is given for a truncated reply, and says whether a claim may have been meant to go on."""
    # Of the rules that find the same place, the plainest speaks for it.
    by_place = {claim.start: claim for claim in sorted(found, key=lambda claim: claim.rule.rank)[::-1]}
    claims = [by_place[start] for start in sorted(by_place)]
    firm = [claim for claim in claims if claim.rule.rank <= Rank.STATED]
    if is_cut and (not firm or is_cut(firm[-1])):
        return Verdict(reason="truncated")
    if not firm and declines(text):
        return Verdict(reason="refusal")
    if not claims:
        return Verdict(reason="no_answer" if text.strip() else "empty")
    verdict = _agreed(text, firm or claims)
    return Verdict(reason="truncated") if is_cut and verdict.reason == "conflict" else verdict


def _agreed(text: str, claims: list[Claim]) -> Verdict:
    last = claims[-1]
    if _WITHDRAWAL.search(text, last.end):
        return Verdict(reason="conflict")
    if last.rule.rank <= Rank.STATED:
        corrections = _CORRECTION.finditer(text, claims[0].end, last.start)
        since = max((correction.start() for correction in corrections), default=0)
        claims = [claim for claim in claims if claim.start >= since]
    best = min(claims, key=lambda claim: claim.rule.rank)
    for claim in claims:
        is_rival = claim.rule.rank == best.rule.rank or (claim.rule.disputes and claim.start > best.start)
        if is_rival and (claim.value, claim.reason) != (best.value, best.reason):
            return Verdict(reason="conflict")
    return Verdict(reason=best.reason) if best.reason else Verdict(value=best.value, rule=best.rule.name)
