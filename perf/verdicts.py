"""How often `rank` decides wrongly where the groups' rows differ in kind: `python -m perf.verdicts [TRIALS]`.

Three generators get 120 prompts in two subsets. People rate 30 images of each, and the judge flatters the runner-up.
"""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import asyncbench

PROMPTS, RATED = 120, 30
MEANS = {"x": 0.5, "y": 0.0, "z": -0.5}
FLATTERY = {"x": 0.0, "y": 0.3, "z": 0.0}


class Design(NamedTuple):
    keeps: Callable[[str, np.ndarray, np.ndarray], np.ndarray] = lambda name, ease, easy_subset: np.ones(PROMPTS)
    """The chance that a group has an image for each prompt."""
    hand_picked: bool = False
    """Whether y's ratings come from its best third."""
    judge_noise: float = 0.8
    rated: int = RATED
    clustered: bool = True
    """Whether the groups share their prompts."""


def _only_easy(name: str, ease: np.ndarray, easy_subset: np.ndarray) -> np.ndarray:
    return 1.0 * ((name != "y") | (ease > np.median(ease)))


def _other_mixes(name: str, ease: np.ndarray, easy_subset: np.ndarray) -> np.ndarray:
    return np.where(easy_subset == (name == "y"), 1, 0.25)


DESIGNS = {
    "random ratings": Design(),
    "random ratings, a weak judge": Design(judge_noise=3),
    "y lacks the hard prompts": Design(_only_easy),
    "the same, all rated": Design(_only_easy, rated=PROMPTS),
    "y has mostly the easy subset": Design(_other_mixes, clustered=False),
    "the same, paired by prompt": Design(_other_mixes),
    "y's ratings are from its best third": Design(hand_picked=True),
    "the same, a middling judge": Design(hand_picked=True, judge_noise=1.8),
    "the same, a weak judge": Design(hand_picked=True, judge_noise=3),
    "the same, no shared prompts": Design(hand_picked=True, judge_noise=3, clustered=False),
}


class Outcome(NamedTuple):
    """Shares of the trials."""

    right: float
    wrong: float
    suspected: float
    coverage: float
    """Of the intervals of the differences."""


def table(design: Design, random: np.random.Generator) -> list[dict]:
    easy_subset = np.arange(PROMPTS) % 2 == 0
    shared, rows = random.normal(size=PROMPTS), []
    for name, mean in MEANS.items():
        ease = 0.7 * (shared if design.clustered else random.normal(size=PROMPTS)) + 1.5 * easy_subset
        prompts = np.flatnonzero(random.random(PROMPTS) < design.keeps(name, ease, easy_subset))
        truths = mean + ease[prompts] + 0.7 * random.normal(size=len(prompts))
        judged = truths + FLATTERY[name] + design.judge_noise * random.normal(size=len(prompts))
        pool = np.argsort(-truths)[: len(truths) // (3 if design.hand_picked and name == "y" else 1)]
        rated = set(random.permutation(pool)[: design.rated].tolist())
        rows += (
            {"by": name, "of": of, "set": of % 2, "prediction": said, "score": truth if row in rated else None}
            for row, (of, said, truth) in enumerate(
                zip(prompts.tolist(), judged.tolist(), truths.tolist(), strict=True)
            )
        )
    return rows


def measure(design: Design, trials: int) -> Outcome:
    random, outcomes = np.random.default_rng(1), []
    for _ in range(trials):
        options = {"group_column": "by", "subset_column": "set", "cluster_column": "of" if design.clustered else None}
        found = asyncbench.rank(table(design, random), **options)
        held = [p.low is None or p.low <= MEANS[p.a] - MEANS[p.b] <= p.high for p in found.pairs]
        suspected = any(notice.code == "ratings_not_random" for notice in found.warnings)
        decided = found.best if found.decided else None
        outcomes.append((decided == "x", decided in ("y", "z"), suspected, np.mean(held)))
    return Outcome(*np.mean(outcomes, axis=0))


def main(trials: int = 400) -> None:
    print(f"{'design':40}{'right':>8}{'wrong':>8}{'called hand-picked':>20}{'coverage':>10}")
    missed = False
    for name, design in DESIGNS.items():
        right, wrong, suspected, coverage = measure(design, trials)
        print(
            f"{name:40}{right:8.1%}{wrong:8.1%}{suspected:20.1%}{'' if design.hand_picked else f'{coverage:.1%}':>10}"
        )
        missed |= wrong > 0.05 or not (design.hand_picked or 0.93 <= coverage <= 0.97)
    if missed:
        raise SystemExit("A target was missed: at most 5% wrong, and a coverage of 93% to 97%.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
