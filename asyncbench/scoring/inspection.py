"""Choosing items to look at, and saying what was sent and what came back for each."""

from collections import Counter, defaultdict
from math import tanh
from typing import NamedTuple

import numpy as np

from asyncbench.config.options import ShowOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Subset
from asyncbench.core.results import Shown, ShownItem, ShownReply
from asyncbench.core.run_data import Answer, Outcome, RunData
from asyncbench.scoring.outcomes import score_items
from asyncbench.tasks.pair import Pair
from asyncbench.tasks.prompt_builder import PromptBuilder

_MOST_SHOWN = 20
_LIKELIEST_TOKENS = 8
_NOTABLE_SD = 0.5
_FEWEST = 10
"""Standard scores among fewer ratings mean little."""
CHANGED = "changed with the order"


class Miss(NamedTuple):
    """How far an answer is from its truth."""

    size: float = 0
    """From 0 to 1."""
    in_words: str | None = None
    is_notable: bool = True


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
    misses = misses_of(run_data, everything)
    if options.worst:
        if not misses:
            raise SetupError("--worst needs items that have both a truth and a readable reply, and there are none.")
        missed = (each for each in outcomes if misses.get(each.item.key, Miss()).size)
        outcomes, most = sorted(missed, key=lambda each: -misses[each.item.key].size)[: options.worst], None
    else:
        misses = {key: miss for key, miss in misses.items() if miss.is_notable}
    builder = PromptBuilder(run_data.benchmark, run_data.asking)
    items = [_shown_item(builder, run_data, each, misses.get(each.item.key, Miss())) for each in outcomes[:most]]
    return Shown(run=run_data.source, items=items, more=len(outcomes) - len(items))


def misses_of(run_data: RunData, outcomes: list[Outcome]) -> dict[str, Miss]:
    """Ratings and truths may be on different scales, so they are set against each other as standard scores."""
    builder, misses = PromptBuilder(run_data.benchmark, run_data.asking), {}
    subsets: dict[str, list[Outcome]] = defaultdict(list)
    for each in outcomes:
        if isinstance(each.prediction, float) and isinstance(each.item.truth, float):
            subsets[each.item.subset].append(each)
        elif each.correct is not None:
            rotations = builder.task(each.item).variants(each.item) if each.item.options else 1
            words = f"right in {round(each.correct * rotations)} of {rotations} rotations" if rotations > 1 else None
            misses[each.item.key] = Miss(1 - each.correct, words)
    for name, rated in subsets.items():
        both = np.array([(each.prediction, each.item.truth) for each in rated])
        both[:, 1] *= run_data.benchmark.subsets.get(name, Subset()).sign
        scores = (both - both.mean(axis=0)) / np.maximum(both.std(axis=0), 1e-12)
        for each, excess in zip(rated, (scores[:, 0] - scores[:, 1]).tolist(), strict=True):
            words, sds = f"too {'high' if excess > 0 else 'low'} by {abs(excess):.1f} SD", abs(excess)
            misses[each.item.key] = Miss(tanh(sds / 4), words, sds >= _NOTABLE_SD and len(rated) >= _FEWEST)
    return misses


def answer_of(builder: PromptBuilder, outcome: Outcome) -> float | str | None:
    """A pair whose orders disagree is scored as a tie, but the model never called it one."""
    task = builder.task(outcome.item)
    return CHANGED if isinstance(task, Pair) and not task.orders_agree(outcome) else outcome.prediction


def likeliest_tokens(answer: Answer) -> dict[str, float]:
    return dict(Counter(answer.token_probs).most_common(_LIKELIEST_TOKENS)) if answer.token_probs else {}


def _shown_item(builder: PromptBuilder, run_data: RunData, outcome: Outcome, miss: Miss) -> ShownItem:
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
        miss=CHANGED if answer_of(builder, outcome) == CHANGED else miss.in_words,
        error=f"{failure.cause}: {failure.message}" if failure else None,
        replies=replies or [ShownReply(repeat=0, variant="", request=builder.transcript(item, 0), text=None)],
    )
