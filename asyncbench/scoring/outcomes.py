"""From each item's replies to what became of it."""

from collections.abc import Iterator

from asyncbench.config.options import Parser
from asyncbench.core.evidence import Evidence, Outcome
from asyncbench.tasks.script import Script


def judge(evidence: Evidence, *, parser: Parser = "robust") -> list[Outcome]:
    """An outcome for each item, in order."""
    return list(outcomes_of(evidence, parser=parser))


def outcomes_of(evidence: Evidence, *, parser: Parser = "robust") -> Iterator[Outcome]:
    script, is_streamed = Script(evidence.benchmark, evidence.asking, parser=parser), evidence.is_streamed
    known = evidence.judged.setdefault(f"{parser} {evidence.benchmark.paper_rule} {evidence.asking}", {})
    for item, answers in evidence.answered():
        if not answers:
            yield Outcome(item=item, status="failed" if item.key in evidence.failures else "pending")
        elif is_streamed:
            yield script.task(item).outcome(item, answers)
        else:
            outcome = known.get(item.key)
            # A copy of the evidence may have another item, or other answers, under the same key.
            if outcome is None or outcome.item is not item or outcome.answers is not answers:
                outcome = known[item.key] = script.task(item).outcome(item, answers)
            yield outcome
