"""From each item's replies to what became of it."""

from collections.abc import Iterator

from asyncbench.config.options import Parser
from asyncbench.core.run_data import Outcome, RunData
from asyncbench.tasks.prompt_builder import PromptBuilder


def score_items(run_data: RunData, *, parser: Parser = "robust") -> list[Outcome]:
    """An outcome for each item, in order."""
    return list(outcomes_of(run_data, parser=parser))


def outcomes_of(run_data: RunData, *, parser: Parser = "robust") -> Iterator[Outcome]:
    builder, is_streamed = PromptBuilder(run_data.benchmark, run_data.asking, parser=parser), run_data.is_streamed
    known = run_data.judged.setdefault(f"{parser} {run_data.benchmark.paper_rule} {run_data.asking}", {})
    for item, answers in run_data.answered():
        if not answers:
            yield Outcome(item=item, status="failed" if item.key in run_data.failures else "pending")
        elif is_streamed:
            yield builder.task(item).outcome(item, answers)
        else:
            outcome = known.get(item.key)
            # A copy of the run's data may have another item, or other answers, under the same key.
            if outcome is None or outcome.item is not item or outcome.answers is not answers:
                outcome = known[item.key] = builder.task(item).outcome(item, answers)
            yield outcome
