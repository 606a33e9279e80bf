"""How well a model and a few human ratings rank AGIQA-3K's generators: `python -m perf.ranking [DRAWS]`.

Each draw keeps 30 truths a generator, and gives the table to `rank`. The true values are people's means over all rows.
"""

import csv
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

import asyncbench
from perf.replays import reference_data

KEPT = 30


class Outcome(NamedTuple):
    coverage: float
    width: float
    """As a share of the width of Student's interval on the kept ratings alone."""
    right_first: float
    right_uncorrected: bool


def measure(folder: Path, draws: int, models: Sequence[str] = ()) -> dict[str, Outcome]:
    with (folder / "agiqa" / "judges.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    groups, truths = np.array([row["generator"] for row in rows]), np.array([float(row["score"]) for row in rows])
    members = {name: np.flatnonzero(groups == name) for name in sorted(set(groups))}
    true_means = {name: truths[own].mean() for name, own in members.items()}
    best = max(true_means, key=true_means.get)
    random = np.random.default_rng(0)

    def draw(model: str) -> tuple[float, ...]:
        kept = np.array([random.choice(own, KEPT, replace=False) for own in members.values()])
        table = [{"by": row["generator"], "of": row["prompt_id"], "prediction": float(row[model])} for row in rows]
        for place in kept.flat:
            table[place]["score"] = truths[place]
        ranking = asyncbench.rank(table, group_column="by", cluster_column="of")
        return (
            np.mean([group.low <= true_means[group.name] <= group.high for group in ranking.groups]),
            np.mean([group.high - group.low for group in ranking.groups]),
            np.mean(2 * stdtrit(KEPT - 1, 0.975) * truths[kept].std(1, ddof=1) / KEPT**0.5),
            ranking.best == best,
            max(ranking.groups, key=lambda group: group.model_mean).name == best,
        )

    outcomes = {}
    for model in models or list(rows[0])[4:]:
        coverage, width, alone, first, uncorrected = np.mean([draw(model) for _ in range(draws)], axis=0)
        outcomes[model] = Outcome(coverage, width / alone, first, bool(uncorrected))
    return outcomes


def main(draws: int = 200) -> None:
    outcomes = measure(reference_data(), draws)
    print(f"{'model':24}{'coverage':>10}{'width':>8}{'right first':>13}  first without truths")
    for model, (coverage, width, first, uncorrected) in outcomes.items():
        print(f"{model:24}{coverage:10.1%}{width:8.3f}{first:13.1%}  {'right' if uncorrected else 'wrong'}")
    print(f"{'target':24}{'>= 92%':>10}{'<= 1':>8}{'>= 95%':>13}")
    if not all(each.coverage >= 0.92 and each.width <= 1 and each.right_first >= 0.95 for each in outcomes.values()):
        raise SystemExit("A target was missed.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
