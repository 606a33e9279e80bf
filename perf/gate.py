"""How often `--fail-if-worse` fails: `python -m perf.gate [TRIALS [SEED]]`.

Each trial gates a run in which nothing has changed. It then draws new items, with a true drop of the size that the
first gate said it could show. The tolerance is 0, which makes a false alarm likeliest.
"""

import math
import sys
from collections.abc import Callable
from functools import partial

import numpy as np

import asyncbench
from asyncbench.core.standings import Gate

Design = Callable[[np.random.Generator, float], Gate]
GATED = {"fail_if_worse": "new", "tolerance": 0}


def checkpoints(prompts: int, groups: int, random: np.random.Generator, drop: float, *, uneven: bool = False) -> Gate:
    """A judge's whole-number ratings. An `uneven` drop takes 20 points or more from only some images."""
    ratings = 60 + 10 * random.normal(size=prompts) + 8 * random.normal(size=(groups, prompts))
    jump = max(20, drop)
    ratings[0] -= jump * (random.random(prompts) < drop / jump) if uneven else drop
    names = ["new", *(f"old {number}" for number in range(1, groups))]
    rows = [
        {"by": name, "of": prompt, "prediction": rating}
        for name, own in zip(names, ratings.round().tolist(), strict=True)
        for prompt, rating in enumerate(own)
    ]
    return asyncbench.rank(rows, group_column="by", cluster_column="of", **GATED).gate


def ratings(items: int, own_share: float, random: np.random.Generator, drop: float) -> Gate:
    """An SRCC of 0.7. Of the runs' errors, `own_share` of the variance is not shared, and the drop is more of that."""
    truths, shared, own, other = random.normal(size=(4, items))
    old, new = (1 / (2 * math.sin(math.pi * srcc / 6)) ** 2 - 1 for srcc in (0.7, max(0.7 - drop, 0.001)))
    common = truths + math.sqrt(old * (1 - own_share)) * shared
    columns = truths, common + math.sqrt(old * own_share) * own, common + math.sqrt(new - old + old * own_share) * other
    return _compared(*columns)


def questions(items: int, redrawn: float, random: np.random.Generator, drop: float) -> Gate:
    """An accuracy of 0.75, where the new run draws a share of its answers anew."""
    old, again = random.random((2, items)) < 0.75
    new = np.where(random.random(items) < redrawn, again, old) & (random.random(items) >= drop / 0.75)
    return _compared(*(np.where(right, "A", "B") for right in (np.ones(items, bool), old, new)))


def _compared(*columns: np.ndarray) -> Gate:
    rows = [dict(zip(("truth", "old", "new"), row, strict=True)) for row in np.transpose(columns).tolist()]
    return asyncbench.compare(rows, truth_column="truth", prediction_column=["old", "new"], **GATED).gate


DESIGNS: dict[str, Design] = {
    "rank, 10 prompts": partial(checkpoints, 10, 2),
    "rank, 100 prompts": partial(checkpoints, 100, 2),
    "rank, 30 prompts, 6 groups": partial(checkpoints, 30, 6),
    "rank, 30 prompts, an uneven drop": partial(checkpoints, 30, 2, uneven=True),
    "compare, 40 ratings": partial(ratings, 40, 0.3),
    "compare, 100 ratings, no noise": partial(ratings, 100, 0),
    "compare, 100 questions": partial(questions, 100, 0.3),
    "compare, 100 questions, no noise": partial(questions, 100, 0),
}


def measure(design: Design, trials: int, seed: int = 0) -> tuple[float, float, float]:
    """The share of false alarms, the share of the drops that were caught, and the median of those drops."""
    random = np.random.default_rng(seed)
    unchanged = [design(random, 0) for _ in range(trials)]
    drops = [gate.detectable_drop for gate in unchanged if gate.detectable_drop is not None]
    caught = [design(random, drop).status == "failed" for drop in drops]
    return np.mean([gate.status == "failed" for gate in unchanged]), np.mean(caught), np.median(drops)


def main(trials: int = 300, seed: int = 0) -> None:
    print(f"{'design':36}{'false alarms':>14}{'stated drop':>13}{'caught':>8}")
    missed = False
    for name, design in DESIGNS.items():
        false_alarms, caught, drop = measure(design, trials, seed)
        print(f"{name:36}{false_alarms:14.1%}{drop:13.3g}{caught:8.1%}", flush=True)
        missed |= false_alarms > 0.05 or caught < 0.8
    if missed:
        raise SystemExit("A target was missed: at most 5% false alarms, and at least 80% of the drops caught.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
