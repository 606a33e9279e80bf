"""From each item's replies to what became of it."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from statistics import fmean

from asyncbench.config.options import Parser
from asyncbench.core.evidence import Answer, Evidence, Outcome, Status, Verdict
from asyncbench.core.items import Item, Options, Scale, rotated_letters, rotated_options
from asyncbench.core.messages import Finish
from asyncbench.tasks.parsing import paper_choice, paper_rating, parse_choice, parse_rating, token_rating

_REMEMBERED_REPLIES = 16_384
_STATUS_BY_REASON: dict[str | None, Status] = {"refusal": "refused", "truncated": "truncated"}

_Reader = Callable[[Item, Answer], Verdict]


def judge(evidence: Evidence, *, parser: Parser = "robust") -> list[Outcome]:
    """An outcome for each item, in order."""
    read = _reader(evidence, parser)
    outcomes = []
    for item in evidence.items:
        if answers := evidence.answers.get(item.key):
            outcomes.append(_outcome(item, answers, tuple(read(item, answer) for answer in answers)))
        else:
            outcomes.append(Outcome(item=item, status="failed" if item.key in evidence.failures else "pending"))
    return outcomes


def _reader(evidence: Evidence, parser: Parser) -> _Reader:
    # Most replies are the same few strings, which can share one verdict.
    @lru_cache(maxsize=_REMEMBERED_REPLIES)
    def read_text(text: str, finish: Finish, scale: Scale | None, shown: tuple[tuple[str, str], ...]) -> Verdict:
        options, truncated = dict(shown), finish == "length"
        robust = (
            parse_rating(text, scale, truncated=truncated)
            if scale
            else parse_choice(text, options, truncated=truncated)
        )
        if parser == "robust":
            return robust
        paper = paper_rating(text, evidence.benchmark.name) if scale else paper_choice(text, options)
        # The authors' rules don't say why a reply is unreadable, and the counts must.
        return robust if paper.reason and robust.reason in _STATUS_BY_REASON else paper

    def read(item: Item, answer: Answer) -> Verdict:
        if answer.value is not None:
            return Verdict(value=answer.value, rule="given")
        if answer.finish == "refusal":
            return Verdict(reason="refusal")
        if item.options:
            shown = rotated_options(item.options, answer.variant) if answer.variant else item.options
            return read_text(answer.text, answer.finish, None, tuple(shown.items()))
        if item.scale is None:
            return Verdict(reason="empty")
        if evidence.levels:
            return token_rating(answer, evidence.levels, item.scale)
        return read_text(answer.text, answer.finish, item.scale, ())

    return read


def _outcome(item: Item, answers: list[Answer], verdicts: tuple[Verdict, ...]) -> Outcome:
    prediction: float | str | None
    correct = None
    deciding: Sequence[Verdict] = verdicts
    if item.options or isinstance(item.truth, str) or isinstance(verdicts[0].value, str):
        by_rotation: dict[int, list[Verdict]] = {}
        for answer, verdict in zip(answers, verdicts, strict=True):
            by_rotation.setdefault(answer.variant, []).append(verdict)
        chosen = {
            rotation: _own_letter(_majority(group), item.options, rotation) for rotation, group in by_rotation.items()
        }
        prediction, deciding = chosen.get(0), by_rotation.get(0, verdicts)
        if item.truth is not None:
            correct = sum(letter == item.truth for letter in chosen.values()) / len(chosen)
    else:
        ratings = [float(verdict.value) for verdict in verdicts if verdict.value is not None]
        prediction = (ratings[0] if len(set(ratings)) == 1 else fmean(ratings)) if ratings else None
    reason = _commonest_reason(deciding) if prediction is None else None
    status: Status = _STATUS_BY_REASON.get(reason, "unparsed") if reason else "scored"
    return Outcome(item=item, status=status, prediction=prediction, verdicts=verdicts, correct=correct, reason=reason)


def _majority(verdicts: list[Verdict]) -> float | str | None:
    """None for a tie: to break it would be a guess."""
    if len(verdicts) == 1:
        return verdicts[0].value
    votes = Counter(verdict.value for verdict in verdicts if verdict.value is not None).most_common(2)
    return votes[0][0] if votes and (len(votes) == 1 or votes[0][1] > votes[1][1]) else None


def _own_letter(shown: float | str | None, options: Options | None, rotation: int) -> float | str | None:
    if rotation and options and isinstance(shown, str):
        return rotated_letters(options, rotation).get(shown)
    return shown


def _commonest_reason(verdicts: Sequence[Verdict]) -> str | None:
    if any(verdict.value is not None for verdict in verdicts):
        return "conflict"
    return Counter(verdict.reason for verdict in verdicts).most_common(1)[0][0]
