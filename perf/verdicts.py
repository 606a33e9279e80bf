"""How often `rank` decides wrongly where the groups' rows differ in kind: `python -m perf.verdicts [TRIALS]`.

Three generators get 120 prompts in two subsets. People rate 30 images of each, and the judge flatters the runner-up.
With ASYNCBENCH_REFERENCE_DATA set, it also hand-picks ratings among AGIQA-3K's three best generators, for real judges.
"""

import csv
import os
import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import asyncbench
from perf.replays import reference_data

PROMPTS, RATED = 120, 30
MEANS = {"x": 0.5, "y": 0.0, "z": -0.5}
FLATTERY = {"x": 0.0, "y": 0.3, "z": 0.0}


class Design(NamedTuple):
    keeps: Callable[[str, np.ndarray, np.ndarray], np.ndarray] = lambda name, ease, easy_subset: np.ones(PROMPTS)
    """The chance that a group has an image for each prompt."""
    hand_picked: str = ""
    """The groups whose ratings favour y: they come from its best third, and from x's worst."""
    declared: bool = False
    """Whether `rank` is told that the sample is random."""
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
    "the same, declared random": Design(judge_noise=3, declared=True),
    "y lacks the hard prompts": Design(_only_easy),
    "the same, all rated": Design(_only_easy, rated=PROMPTS),
    "y has mostly the easy subset": Design(_other_mixes, clustered=False),
    "the same, paired by prompt": Design(_other_mixes),
    "y's ratings are from its best third": Design(hand_picked="y"),
    "the same, a middling judge": Design(hand_picked="y", judge_noise=1.8),
    "the same, a weak judge": Design(hand_picked="y", judge_noise=3),
    "the same, no shared prompts": Design(hand_picked="y", judge_noise=3, clustered=False),
    "x's are from its worst, a weak judge": Design(hand_picked="x", judge_noise=3),
    "both are picked, a middling judge": Design(hand_picked="xy", judge_noise=1.8),
    "the same, a useless judge": Design(hand_picked="xy", judge_noise=100, clustered=False),
}
LEADER, RUNNER_UP = "midjourney_normal", "xl2.2_normal"
PICKED_ON_AGIQA = {
    "the runner-up's best third": {RUNNER_UP: 1 / 3},
    "the leader's worst third": {LEADER: -1 / 3},
    "the leader's worst tenth": {LEADER: -0.1},
    "a tenth of each": {LEADER: -0.1, RUNNER_UP: 0.1},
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
        pool = np.argsort(truths if name == "x" else -truths)[: len(truths) // (3 if name in design.hand_picked else 1)]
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
        found = asyncbench.rank(table(design, random), **options, random_sample=design.declared)
        held = [p.low is None or p.low <= MEANS[p.a] - MEANS[p.b] <= p.high for p in found.pairs]
        suspected = any(notice.code in ("ratings_not_random", "sample_unchecked") for notice in found.warnings)
        decided = found.best if found.decided else None
        outcomes.append((decided == "x", decided in ("y", "z"), suspected, np.mean(held)))
    return Outcome(*np.mean(outcomes, axis=0))


def measure_on_agiqa(picked: dict[str, float], trials: int) -> float:
    """The share of wrong winners. `picked` gives a generator's rated images: its best share, or below 0 its worst."""
    with (reference_data() / "agiqa" / "judges.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    judges, random, wrong = list(rows[0])[4:], np.random.default_rng(1), 0
    for trial in range(trials):
        table = []
        for name in (LEADER, RUNNER_UP, "sd1.5_normal"):
            own, share = [row for row in rows if row["generator"] == name], picked.get(name, 1)
            seen = [float(row["score"]) + random.normal(0, 0.3) for row in own]  # Whoever picks has a taste too.
            pool = np.argsort(-share * np.array(seen))[: max(RATED, int(abs(share) * len(own)))]
            rated = random.permutation(pool)[:RATED]
            table += (
                row | {"prediction": row[judges[trial % len(judges)]], "score": row["score"] if place in rated else ""}
                for place, row in enumerate(own)
            )
        found = asyncbench.rank(table, group_column="generator", cluster_column="prompt_id")
        wrong += found.decided and found.best != LEADER
    return wrong / trials


def main(trials: int = 400) -> None:
    print(f"{'design':40}{'right':>8}{'wrong':>8}{'sample in doubt':>20}{'coverage':>10}")
    missed = False
    for name, design in DESIGNS.items():
        right, wrong, suspected, coverage = measure(design, trials)
        print(
            f"{name:40}{right:8.1%}{wrong:8.1%}{suspected:20.1%}{'' if design.hand_picked else f'{coverage:.1%}':>10}"
        )
        missed |= wrong > 0.05 or not (design.hand_picked or 0.93 <= coverage <= 0.97)
    for name, picked in PICKED_ON_AGIQA.items() if "ASYNCBENCH_REFERENCE_DATA" in os.environ else ():
        wrong = measure_on_agiqa(picked, trials)
        print(f"{'AGIQA: ' + name:48}{wrong:8.1%}")
        missed |= wrong > 0.05
    if missed:
        raise SystemExit("A target was missed: at most 5% wrong, and a coverage of 93% to 97%.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
