"""People as the yardstick, where each rater's own scores are known."""

import re
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean, median

import numpy as np

from asyncbench.core.columns import codes_of
from asyncbench.core.items import Notice, PeoplesAnswers
from asyncbench.core.results import Panel, Rater
from asyncbench.scoring.caveats import listed
from asyncbench.stats.jackknife import Floats
from asyncbench.stats.raters import Ratings, ceiling, p910, rank_correlation, seems_random


def numbered(scores: Sequence[PeoplesAnswers]) -> tuple[Ratings, list[str]]:
    """Each item's scores as arrays, and the raters' names by their numbers."""
    cells = [(item, rater, score) for item, own in enumerate(scores) for rater, score in own]
    items, raters, values = zip(*cells, strict=True)
    numbers, names = codes_of(raters)
    return Ratings.of(np.array(items), numbers, np.array(values)), names


def panel(scores: Sequence[PeoplesAnswers], predictions: Floats | None) -> Panel | None:
    """`predictions` run the same way as the scores. A rater and the model are set side by side on the same items."""
    if not any(len({rater for rater, score in own if isinstance(score, float)}) > 1 for own in scores):
        return None
    ratings, names = numbered(scores)
    model, others = p910(ratings), ratings.means_of_others()
    judged = others if predictions is None else predictions[ratings.items]
    usable = np.isfinite(others + judged)
    by_rater = np.split(np.argsort(ratings.raters, kind="stable"), np.cumsum(np.bincount(ratings.raters))[:-1])
    compared = [own[usable[own]] for own in by_rater]
    srccs = [rank_correlation(ratings.scores[own], others[own]) for own in compared]
    known = [srcc for srcc in srccs if srcc is not None]
    typical = median(known or [0])
    raters = []
    for number, (name, own, both, srcc) in enumerate(zip(names, by_rater, compared, srccs, strict=True)):
        ranges = ratings.ranges[own][np.isfinite(ratings.ranges[own])]
        figures = {"bias": model.bias[number], "inconsistency": model.inconsistency[number]}
        rater = Rater(
            name=name,
            items=len(own),
            srcc=srcc,
            model_srcc=None if predictions is None else rank_correlation(judged[both], others[both]),
            repeat_difference=fmean(ranges) if len(ranges) else None,
            seems_random=seems_random(srcc or 0, len(both), typical),
            **{key: value if np.isfinite(value) else None for key, value in figures.items()},
        )
        raters.append(rater)
    raters.sort(key=lambda rater: re.sub(r"\d+", lambda digits: digits[0].zfill(20), rater.name))  # user2 before user10
    return Panel(one_rater=fmean(known) if known else None, ceiling=ceiling(ratings, model.bias), raters=raters)


def rater_warnings(attributes: Iterable[Sequence[PeoplesAnswers]]) -> Iterator[Notice]:
    panels = filter(None, (panel(scores, None) for scores in attributes))
    if names := dict.fromkeys(rater.name for each in panels for rater in each.raters if rater.seems_random):
        yield Notice(
            code="random_rater",
            message=f"These raters seem to answer at random, or with the scale reversed: {listed(names)}. Their scores "
            "still count. --consensus p910 gives them little weight; to leave them out, remove their scores.",
        )
