"""How well a blend of Q-Bench's 15 models does, and whether it knows that: `python -m perf.blending [DRAWS]`.

Each draw keeps 200 truths, and gives the table to `export --calibrate`. The file that it writes is then scored on the
other rows, beside the command's own cross-validated estimate.
"""

import csv
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from scipy.stats import spearmanr

import asyncbench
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


def measure(name: str, draws: int = 10, *, most_rows: int | None = None) -> Outcome:
    truths, models, _ = q_bench(name)
    random = np.random.default_rng(0)
    outcomes = []
    for _ in range(draws):
        rows = random.permutation(len(truths))[:most_rows]
        table = [{model: float(ratings[row]) for model, ratings in models.items()} for row in rows]
        for record, row in zip(table, rows[:KEPT], strict=False):
            record["score"] = float(truths[row])
        with TemporaryDirectory() as folder:
            file = Path(folder) / "blend.csv"
            said = asyncbench.export(table, file, prediction_column=list(models), calibrate=True).calibration["all"]
            with file.open(encoding="utf-8-sig") as lines:
                blend = np.array([float(record["calibrated"]) for record in csv.DictReader(lines)])
        hidden, best = rows[KEPT:], said.best_model
        srcc, single = (spearmanr(x, truths[hidden])[0] for x in (blend[KEPT:], models[best.name][hidden]))
        outcomes.append((srcc, said.cross_validated_srcc, single, best.cross_validated_srcc, said.helps))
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
