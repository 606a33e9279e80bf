"""From each item's replies to what became of it."""

from asyncbench.config.options import Parser
from asyncbench.core.evidence import Evidence, Outcome
from asyncbench.tasks.script import Script


def judge(evidence: Evidence, *, parser: Parser = "robust") -> list[Outcome]:
    """An outcome for each item, in order."""
    script = Script(evidence.benchmark, evidence.asking, parser=parser)
    return [
        script.task(item).outcome(item, answers)
        if (answers := evidence.answers.get(item.key))
        else Outcome(item=item, status="failed" if item.key in evidence.failures else "pending")
        for item in evidence.items
    ]
