"""How well a model and a few human ratings rank AGIQA-3K's generators: `python -m perf.ranking [DRAWS]`.

Each draw keeps 30 truths a generator. The true values are people's means over all the rows.
"""

import csv
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from asyncbench.stats.ppi import group_means
from perf.replays import reference_data

KEPT = 30


class Outcome(NamedTuple):
    coverage: float
    width: float
    """As a share of the width of Student's interval on the kept ratings alone."""
    right_first: float
    right_uncorrected: bool


def measure(folder: Path, draws: int) -> dict[str, Outcome]:
    with (folder / "agiqa" / "judges.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    columns = {key: np.array([row[key] for row in rows]) for key in rows[0] if key != "image"}
    groups, prompts, truths = columns.pop("generator"), columns.pop("prompt_id"), columns.pop("score").astype(float)
    members = [np.flatnonzero(groups == name) for name in np.unique(groups)]
    true_means = np.array([truths[own].mean() for own in members])
    random = np.random.default_rng(0)

    def draw(predictions: np.ndarray) -> tuple[float, ...]:
        kept = np.array([random.choice(own, KEPT, replace=False) for own in members])
        known = np.full(len(truths), np.nan)
        known[kept] = truths[kept]
        found = group_means(predictions, known, groups, prompts)
        _, low, high = np.array([found.estimates.interval(group) for group in range(len(members))]).T
        alone = 2 * stdtrit(KEPT - 1, 0.975) * truths[kept].std(1, ddof=1) / KEPT**0.5
        covered = (low <= true_means) & (true_means <= high)
        is_first = [found.estimates.order[0], found.model_means.argmax()] == true_means.argmax()
        return covered.mean(), (high - low).mean(), alone.mean(), *is_first

    outcomes = {}
    for model, column in columns.items():
        predictions = column.astype(float)
        coverage, width, alone, first, uncorrected = np.mean([draw(predictions) for _ in range(draws)], axis=0)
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
