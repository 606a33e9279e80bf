"""Choosing items to look at, and saying what was sent and what came back for each."""

from collections import Counter, defaultdict
from math import tanh

import numpy as np

from asyncbench.config.options import ShowOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Subset
from asyncbench.core.results import Shown, ShownItem, ShownReply
from asyncbench.core.run_data import Answer, Outcome, RunData
from asyncbench.scoring.outcomes import score_items
from asyncbench.tasks.prompt_builder import PromptBuilder

_MOST_SHOWN = 20
_LIKELIEST_TOKENS = 8


def shown(run_data: RunData, wanted: str | None, options: ShowOptions, *, most: int | None = _MOST_SHOWN) -> Shown:
    """`wanted` is a key, or part of an image's name."""
    outcomes = everything = score_items(run_data, parser=options.parser)
    if wanted is not None:
        text = wanted.replace("\\", "/").casefold()
        exact = [each for each in outcomes if wanted in (each.item.key, each.item.part_of)]
        outcomes = exact or [each for each in outcomes if text in each.item.image.casefold()]
        if not outcomes:
            raise SetupError(
                f"{run_data.source} has no item {wanted!r}. One of its keys is {everything[0].item.key!r}."
            )
    if options.status:
        outcomes = [each for each in outcomes if each.status == options.status]
    if options.worst:
        misses = misses_of(run_data, everything)
        if not misses:
            raise SetupError("--worst needs items that have both a truth and a readable reply, and there are none.")
        outcomes = sorted((each for each in outcomes if misses.get(each.item.key)), key=lambda o: -misses[o.item.key])
        outcomes, most = outcomes[: options.worst], None
    builder = PromptBuilder(run_data.benchmark, run_data.asking)
    items = [_shown_item(builder, run_data, outcome) for outcome in outcomes[:most]]
    return Shown(run=run_data.source, items=items, more=len(outcomes) - len(items))


def misses_of(run_data: RunData, outcomes: list[Outcome]) -> dict[str, float]:
    """From 0 to 1."""
    misses = {each.item.key: 1 - each.correct for each in outcomes if each.correct is not None}
    return misses | {key: tanh(abs(excess) / 4) for key, excess in excesses_of(run_data, outcomes).items()}


def excesses_of(run_data: RunData, outcomes: list[Outcome]) -> dict[str, float]:
    """Each rating less its truth, as standard scores within their subset, since the two may be on different scales."""
    excesses: dict[str, float] = {}
    subsets: dict[str, list[Outcome]] = defaultdict(list)
    for each in outcomes:
        if isinstance(each.prediction, float) and isinstance(each.item.truth, float):
            subsets[each.item.subset].append(each)
    for name, rated in subsets.items():
        both = np.array([(each.prediction, each.item.truth) for each in rated])
        both[:, 1] *= run_data.benchmark.subsets.get(name, Subset()).sign
        scores = (both - both.mean(axis=0)) / np.maximum(both.std(axis=0), 1e-12)
        excesses |= zip((each.item.key for each in rated), (scores[:, 0] - scores[:, 1]).tolist(), strict=True)
    return excesses


def likeliest_tokens(answer: Answer) -> dict[str, float]:
    return dict(Counter(answer.token_probs).most_common(_LIKELIEST_TOKENS)) if answer.token_probs else {}


def _shown_item(builder: PromptBuilder, run_data: RunData, outcome: Outcome) -> ShownItem:
    item, failure = outcome.item, run_data.failures.get(outcome.item.key)
    replies = [
        ShownReply(
            repeat=answer.repeat,
            variant=builder.task(item).variant_name(item, answer.variant),
            request=builder.transcript(item, answer.variant),
            text=answer.text,
            reasoning=answer.reasoning or None,
            finish=answer.finish,
            token_probs=likeliest_tokens(answer) or None,
            value=verdict.value,
            letter_in_data=builder.task(item).letters(item, answer.variant).get(str(verdict.value))
            if answer.variant
            else None,
            rule=verdict.rule,
            reason=verdict.reason,
        )
        for answer, verdict in zip(outcome.answers, outcome.verdicts, strict=True)
    ]
    return ShownItem(
        key=item.key,
        images=[ref.name for ref in item.images],
        subset=item.subset,
        status=outcome.status,
        prediction=outcome.prediction,
        truth=item.truth,
        error=f"{failure.cause}: {failure.message}" if failure else None,
        replies=replies or [ShownReply(repeat=0, variant="", request=builder.transcript(item, 0), text=None)],
    )
