"""How well `until_decided` chooses, and for how much: `python -m perf.racing [SEEDS]`."""

import sys
from dataclasses import replace
from statistics import median

import numpy as np

from asyncbench.core.ordering import spread_order
from asyncbench.core.run_data import RunData
from asyncbench.core.standings import Comparison
from asyncbench.studies.comparison import compare
from asyncbench.studies.racing import next_round
from perf.replays import q_bench, runs_data

TOLERANCE = 0.01


def race(models: list[RunData], seed: int) -> tuple[Comparison, float, bool]:
    """A study's loop. Gives its comparison, its share of the requests, and whether it dropped a model."""
    order = spread_order(models[0].items, seed)
    bought = [replace(model, answers={}, seed=seed, sequential=True) for model in models]
    dropped = False
    while (step := next_round(bought, tolerance=TOLERANCE)).names:
        dropped |= len(step.names) < len(models)
        for model, own in zip(models, bought, strict=True):
            if model.name in step.names:
                own.answers.update({item.key: model.answers[item.key] for item in order[: step.size]})
    comparison = compare(bought, tolerance=TOLERANCE)
    assert comparison.decided == step.decided
    return comparison, sum(len(own.answers) for own in bought) / (len(order) * len(models)), dropped


def replay(name: str, seeds: int) -> None:
    models = runs_data(*q_bench(name))
    true = {standing.name: standing.value for standing in compare(models).models}
    comparisons, shares, _ = zip(*(race(models, seed) for seed in range(seeds)), strict=True)
    right = sum(true[each.best] >= max(true.values()) - TOLERANCE for each in comparisons)
    print(
        f"{name}: the best or one within {TOLERANCE} in {right} of {seeds}; "
        f"decided in {sum(each.decided for each in comparisons)}; "
        f"requests: median {median(shares):.1%}, {min(shares):.1%} to {max(shares):.1%}",
        flush=True,
    )


def equals(
    count: int, trials: int, *, cluster_size: int = 1, questions: bool = False, studies: int | None = None
) -> None:
    """Models that are equally good by construction, on 1,200 new items each trial."""
    random = np.random.default_rng([count, cluster_size, questions])
    clusters = np.arange(1200) // cluster_size

    def draw() -> np.ndarray:
        return 0.3**0.5 * random.normal(size=len(clusters))[clusters] + 0.7**0.5 * random.normal(size=len(clusters))

    studies = studies or trials
    in_study = at_once = 0
    for seed in range(trials):
        truths = draw()
        replies = {f"model {number}": truths + draw() for number in range(count)}
        if questions:
            truths = np.full(len(truths), "A")
            replies = {name: np.where(values < 0.8, "A", "B") for name, values in replies.items()}
        models = runs_data(truths, replies, clusters)
        if seed < studies:
            comparison, _, dropped = race(models, seed)
            in_study += dropped or _tells_apart(comparison)
        at_once += _tells_apart(compare(models))
    print(
        f"{count} equal models, {'questions' if questions else 'ratings'}, {clusters[-1] + 1} clusters: "
        f"called different in {in_study / studies:.1%} of {studies} studies, and {at_once / trials:.1%} of "
        f"{trials} plain comparisons",
        flush=True,
    )


def _tells_apart(comparison: Comparison) -> bool:
    return any(pair.low > 0 or pair.high < 0 for pair in comparison.pairs)


def main(seeds: int = 40) -> None:
    replay("koniq", seeds)
    replay("kadid", seeds)
    equals(2, 5 * seeds)
    equals(4, 5 * seeds)
    equals(4, 5 * seeds, cluster_size=20)
    equals(4, 5 * seeds, cluster_size=75)
    equals(4, 5 * seeds, cluster_size=20, questions=True)
    equals(12, 10 * seeds, studies=2 * seeds)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
