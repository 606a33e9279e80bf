"""What is said about a study that asks each model in several wordings."""

from asyncbench.core.standings import Comparison, Wordings
from asyncbench.reports.blocks import Block, Line, Row, Table
from asyncbench.reports.formatting import estimated, metric_name, number


def describe_wordings(comparison: Comparison) -> list[Block]:
    if (wordings := comparison.wordings) is None:
        return []
    metric = metric_name(comparison.metric)
    prompts = list(dict.fromkeys(prompt for own in wordings.values.values() for prompt in own))
    rows = [
        Row(model, [estimated(own[name]) if name in own else "" for name in prompts])
        for model, own in wordings.values.items()
    ]
    blocks: list[Block] = [Table(title=f"{metric} by model and prompt", header=["Model", *prompts], rows=rows)]
    if shares := wordings.shares:
        text = (
            f"Of the variance among these scores, {shares['wording']:.0%} is due to the wording, {shares['model']:.0%} "
            f"to the model, and {shares['interaction']:.0%} to how a wording suits a model, or to chance."
        )
        blocks.append(Line(text))
    if wordings.same_order is not None:
        blocks.append(Line(_order(wordings)))
    if comparison.best:
        text = f"The score of {comparison.best} is flattered by its having been chosen as the best."
        if wordings.held_out is not None:
            text += (
                f" Chosen on some items and scored on the others, the best has {metric} {number(wordings.held_out)}."
            )
        blocks.append(Line(text))
    return blocks


def _order(wordings: Wordings) -> str:
    if wordings.reversals:
        pairs = "; ".join(f"{a} and {b}" for a, b in wordings.reversals)
        return f"The models' ranking does not survive the wording. These change places beyond chance: {pairs}."
    if wordings.same_order:
        return "The models' ranking is the same under every wording."
    return "The models' ranking changes with the wording, but by no more than chance could explain."
