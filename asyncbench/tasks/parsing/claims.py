"""A claim is a place where a reply seems to give its verdict. This module makes one verdict of a reply's claims.

Claims must agree, and a reply whose claims don't is unread. So a number or a name that is mistaken for a claim can cost
a reply its value, but can't change it. There are two exceptions: a marked verdict replaces the working before it, and
a correction replaces what it takes back.
"""

from collections.abc import Iterable
from enum import StrEnum, auto
from typing import NamedTuple

from asyncbench.core.run_data import Verdict
from asyncbench.tasks.parsing.cleaning import pattern
from asyncbench.tasks.parsing.refusals import declines, refuses


class Rule(StrEnum):
    """How a claim is made."""

    TAGGED = auto()  # <answer>7</answer>, \boxed{7}, [[7]]
    FINAL = auto()  # Final score: 7
    LABELLED = auto()  # Score: 7
    OPENING = auto()  # 7. The light is soft.
    CONCLUDED = auto()  # Overall, I would rate it 7.
    STATED = auto()  # I would rate it 7.
    IMPLIED = auto()  # It deserves a 7.
    # These two are never the verdict, and only put one in doubt.
    DOUBT = auto()  # Hmm, but 8 fits better.
    STRAY = auto()  # The sky is a 9.


class Claim(NamedTuple):
    start: int
    rule: Rule
    value: float | str | None
    reason: str | None = None
    """Why there is no value."""
    is_open: bool = False
    """Nothing after the value shows that it is whole, which matters in a reply that was cut."""


_MARKED = {Rule.TAGGED: 2, Rule.FINAL: 2, Rule.LABELLED: 1, Rule.OPENING: 1, Rule.CONCLUDED: 1}
FIRM = frozenset((*_MARKED, Rule.STATED))

CORRECTION = (
    # "Actually" takes something back only at the start of a clause.
    r"(?=[waseocnimur更等不訂])(?:\b(?:(?:(?<![^\n.!?,;(—-])|(?<=[.!?,;—-] )|(?<=but )|(?<=oh )|(?<=no ))"
    r"(?:wait|actually|sorry|oops|correction|edit(?=:)|no(?=,)|i meant?|make that|scratch that)\b"
    r"|(?:up)?on (?:\w+ ){0,2}(?:second thoughts?|reflection|inspection|review|look)|reconsider\w{0,5}"
    r"|i was wrong|my mistake|i made a mistake|(?:change|revise|correct) (?:my|that|it)\b)"
    r"|更正|等等,|不对,|訂正)"
)
_CORRECTION = pattern(CORRECTION)
_WITHDRAWAL = pattern(
    r"\W(?:wait,? no|no,? (?:wait|sorry)|scratch that|i was wrong|i take (?:that|it) back"
    r"|(?:wait|no|actually),? that(?:'s| is) (?:wrong|incorrect|not (?:right|correct)))\b"
)
_CLAUSE_BREAK = pattern(r"[.!?;,]\s|[\n。,]|\b(?:but|so|and|therefore|thus|hence)\b")
_UNMEANT = pattern(
    r"n't\b|\b(?:not|never|cannot|if|unless|whether|suppose|than|instead of|(?:would|could) have|example|such as"
    r"|prevent\w*|preclud\w*|short of|deduct\w*|subtract\w*|start\w* (?:from|at|with)|to (?:get|reach|earn|achieve)"
    r"|incorrect|wrong|rule out|eliminate|exclude|doubt(?<!no doubt)(?:ful)?|once you|initially|average \w+ is)\b"
    # "It is fair to say" asserts, but "hard to say", "tempted to say" and any that we don't know may not.
    r"|\b(?!(?:ha(?:ve|d)|were|going|like|tend|me|us|inclined|decided?|fair|safe|reasonable|appropriate|possible) )"
    r"[a-z]++ to (?:say|claim|argue|tell|think|call|give|rate)(?= \w| \Z)|\b(?:unlikely|unclear|disagree)\b"
    r"|\b(?!think|believ|sa[yi]|conclu|find|feel|clear|evident|show|suggest|mean|indicat|see|appear)\w+ that \Z"
    r"|如果|假设|不[能是应选]|扣"
    # What someone else says.
    r"|\b(?:says|claims|claimed|nobody|(?:many|some|others|people|one|you) (?:would|might|may|could))\b"
    # A bound or a change.
    r"|\b(?:by|below|above|under|over|at least|at most|up to)(?: an?)? \Z"
)
_WOULD = pattern(r"\b(?:would|could|might)\b|'d\b")
# "If I had to choose" and "if pressed" lead to a real answer.
_IF = r"(?:if(?! (?:i|we|you|forced|pressed|asked)\b)|had (?:it|the)|without|with (?:better|more|fewer|less))\b"
_CONDITION_BEFORE = pattern(rf"(?:^|[.!?;] |\b(?:but|however,) ){_IF}[^\n.!?;,]{{1,100}},[^\n.!?;,]{{1,60}}\Z")
_CONDITION_AFTER = pattern(rf"[^\n.!?;,]{{1,15}} {_IF}")


def clause_before(text: str, position: int, length: int = 60) -> str:
    return str(_CLAUSE_BREAK.split(text[max(0, position - length) : position])[-1])


def is_meant(text: str, position: int) -> bool:
    """Whether the clause that leads up to here asserts what follows, and doesn't deny or suppose it."""
    clause = clause_before(text, position)
    if text.endswith(("e.g. ", "e.g., "), 0, position) or _UNMEANT.search(clause):
        return False
    return not _WOULD.search(clause) or not (
        _CONDITION_BEFORE.search(text, max(0, position - 180), position) or _CONDITION_AFTER.match(text, position)
    )


def end_of_working(claims: Iterable[Claim]) -> int:
    """Where the verdict is marked, if it is. The prose before that needn't be read."""
    return best.start if (best := _best_marked(claims)) else 0


def _best_marked(claims: Iterable[Claim]) -> Claim | None:
    marked = (claim for claim in claims if claim.rule in _MARKED)
    return min(marked, key=lambda claim: (-_MARKED[claim.rule], claim.start), default=None)


def settle(text: str, found: Iterable[Claim], *, truncated: bool, lowest: float | None = None) -> Verdict:
    """`text` is in lower case. `lowest` is the scale's low end, which models give when they have nothing to rate."""
    claims = sorted(found, key=lambda claim: claim.start)
    firm = [claim for claim in claims if claim.rule in FIRM]
    if truncated and (not firm or firm[-1].is_open):
        return Verdict(reason="truncated")
    if not firm and declines(text):
        return Verdict(reason="refusal")
    if len({(claim.value, claim.reason) for claim in firm}) > 1:
        since = max((match.start() for match in _CORRECTION.finditer(text, firm[0].start, firm[-1].start)), default=0)
        claims = [claim for claim in claims if claim.start >= since]
    verdict = _agreed(text, claims)
    if verdict.rule and refuses(text, gives_lowest=verdict.value == lowest):
        return Verdict(reason="refusal")
    return Verdict(reason="truncated") if truncated and verdict.reason == "conflict" else verdict


def _agreed(text: str, claims: list[Claim]) -> Verdict:
    firm = [claim for claim in claims if claim.rule in FIRM]
    if best := _best_marked(claims):
        rivals = [c for c in claims if c.start >= best.start and (c.rule in FIRM or c.rule is Rule.DOUBT)]
    elif firm:
        best, rivals = firm[0], [claim for claim in claims if claim.rule is not Rule.STRAY]
    else:
        best, rivals = next((claim for claim in claims if claim.rule is Rule.IMPLIED), None), [*claims]
    # Whatever soon follows a correction may be what it corrects to.
    rivals += [c for c in claims if best and _CORRECTION.search(text, max(best.start, c.start - 80), c.start)]
    if len({(claim.value, claim.reason) for claim in rivals}) > 1:
        return Verdict(reason="conflict")
    if best is None:
        return Verdict(reason="no_answer" if text.strip() else "empty")
    if _WITHDRAWAL.search(text, (firm[-1] if firm else best).start):
        return Verdict(reason="conflict")
    return Verdict(reason=best.reason) if best.reason else Verdict(value=best.value, rule=best.rule.value)
