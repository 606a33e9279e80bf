"""How well a blend of Q-Bench's 15 models does, and whether it knows that: `python -m perf.blending [DRAWS]`.

Each draw keeps 200 truths. The blend is then scored on the other rows, beside its own cross-validated estimate.
"""

import sys
from typing import NamedTuple

import numpy as np
from scipy.stats import spearmanr

from asyncbench.stats.blend import fit_blend
from perf.replays import q_bench

KEPT = 200
TARGETS = {"koniq": 0.66, "kadid": 0.70}
MOST_ERROR = 0.04


class Outcome(NamedTuple):
    """Means over the draws."""

    srcc: float
    estimate: float
    single_srcc: float
    single_estimate: float
    helps: float


def measure(name: str, draws: int = 10) -> Outcome:
    truths, models, _ = q_bench(name)
    ratings = np.column_stack(list(models.values()))
    random = np.random.default_rng(0)
    outcomes = []
    for draw in range(draws):
        hidden = random.permutation(len(truths)) >= KEPT
        blend = fit_blend(ratings, np.where(hidden, np.nan, truths), seed=draw)
        srcc, single = (spearmanr(x[hidden], truths[hidden])[0] for x in (blend.values, ratings[:, blend.best_model]))
        outcomes.append((srcc, blend.agreement.srcc, single, blend.best_agreement.srcc, blend.helps))
    return Outcome(*np.mean(outcomes, axis=0))


def main(draws: int = 10) -> None:
    outcomes = {name: measure(name, draws) for name in TARGETS}
    for name, found in outcomes.items():
        print(
            f"{name}: blend {found.srcc:.3f} (target {TARGETS[name]:.2f}), estimated {found.estimate:.3f}; "
            f"best model {found.single_srcc:.3f}, estimated {found.single_estimate:.3f}; "
            f"said to help in {found.helps:.0%} of draws"
        )
    if any(each.srcc < TARGETS[name] or abs(each.estimate - each.srcc) > MOST_ERROR for name, each in outcomes.items()):
        raise SystemExit("A target was missed.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
