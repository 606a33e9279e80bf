"""From each item's replies to what became of it."""

from asyncbench.config.options import Parser
from asyncbench.core.evidence import Evidence, Outcome
from asyncbench.tasks.script import Script


def judge(evidence: Evidence, *, parser: Parser = "robust") -> list[Outcome]:
    """An outcome for each item, in order."""
    script = Script(evidence.benchmark, evidence.asking, parser=parser)
    known = evidence.judged.setdefault(f"{parser} {evidence.benchmark.paper_rule} {evidence.asking}", {})
    outcomes = []
    for item in evidence.items:
        if not (answers := evidence.answers.get(item.key)):
            outcomes.append(Outcome(item=item, status="failed" if item.key in evidence.failures else "pending"))
            continue
        outcome = known.get(item.key)
        # A copy of the evidence may have another item, or other answers, under the same key.
        if outcome is None or outcome.item is not item or outcome.answers is not answers:
            outcome = known[item.key] = script.task(item).outcome(item, answers)
        outcomes.append(outcome)
    return outcomes
