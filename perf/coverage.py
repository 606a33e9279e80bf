"""How often a 95% interval holds the true value: `python -m perf.coverage [TRIALS]`.

Each trial samples clusters from a population, whose own score is the true value.
"""

import sys
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from asyncbench.scoring.metrics import estimate, measure, metrics_of
from asyncbench.scoring.outcomes import score_items
from asyncbench.scoring.tabulation import tabulate
from asyncbench.stats.jackknife import Clusters, dyadic_mean, interval, mean
from asyncbench.tasks.item_scores import ItemScores
from perf.replays import q_bench, runs_data

METRICS = ("srcc", "plcc", "krcc", "rating_score", "plcc_logistic", "mae", "mse", "accuracy")


def tables(*arguments, **keywords) -> list[ItemScores]:
    return [tabulate(each, score_items(each))[0] for each in runs_data(*arguments, **keywords)]


def made_up(random: np.random.Generator, cluster_size: int) -> list[ItemScores]:
    """Ratings, and questions. In clusters, 30% of the variance of the truth and of the error is shared."""
    clusters = np.arange(100_000) // cluster_size

    def draw() -> np.ndarray:
        return 0.3**0.5 * random.normal(size=len(clusters))[clusters] + 0.7**0.5 * random.normal(size=len(clusters))

    truths = 50 + 12 * draw()
    ratings = tables(truths, {"": (truths + 14 * draw()).round()}, clusters, truth_scale=(0, 100))
    return ratings + tables(np.full(len(clusters), "A"), {"": np.where(draw() < 0.6, "A", "B")}, clusters)


def coverage(
    populations: list[ItemScores], count: int, trials: int, random: np.random.Generator, *, again: bool = True
) -> dict[str, list[float]]:
    """For each metric, its coverage in each population. With `again`, a cluster may be drawn twice."""
    shares = defaultdict(list)
    for population in populations:
        truth = {metric: measure(population, metric).statistic.value for metric in metrics_of(population)}
        by_cluster = np.argsort(population.clusters, kind="stable")
        members = by_cluster.reshape(len(set(population.clusters.tolist())), -1)
        held = Counter()
        for _ in range(trials):
            rows = members[random.choice(len(members), count, replace=again)]
            sample = replace(population.take(rows.ravel()), clusters=np.arange(count).repeat(rows.shape[1]))
            for metric in truth.keys() & METRICS:
                found = estimate(measure(sample, metric), metric)
                held[metric] += found.low is not None and found.low <= truth[metric] <= found.high
        for metric, hits in held.items():
            shares[metric].append(hits / trials)
    return shares


def pair_coverage(images: int, pairs: int, trials: int, random: np.random.Generator) -> tuple[float, float]:
    """Of the interval for accuracy on pairs of few images: ours, and one that takes the pairs to be independent.

    A model's view of each image is the truth plus an equal error, so it orders 75% of all pairs rightly.
    """
    every = np.transpose(np.triu_indices(images, 1))
    held = []
    for _ in range(trials):
        truths, errors = random.normal(size=(2, images))
        ends = every[random.choice(len(every), pairs, replace=False)]
        right = 1.0 * (np.diff(truths[ends]) * np.diff((truths + errors)[ends]) > 0).ravel()
        bounds = [
            interval(each, "share") for each in (dyadic_mean(right, ends), mean(right, Clusters(np.arange(pairs))))
        ]
        held.append([low <= 0.75 <= high for low, high in bounds])
    return tuple(np.mean(held, axis=0))


def main(trials: int = 2000) -> None:
    random = np.random.default_rng(0)
    plain, clustered = made_up(random, 1), made_up(random, 10)
    koniq, kadid = tables(*q_bench("koniq")), tables(*q_bench("kadid"))
    each = trials // 5
    cases = [
        ("Made up, 30 items", plain, 30, trials, True),
        ("Made up, 120 items", plain, 120, trials, True),
        ("Made up, 1,000 items", plain, 1000, trials, True),
        ("Made up, 60 clusters of 10", clustered, 60, trials, True),
        ("Made up, 16 clusters of 10", clustered, 16, trials, True),
        ("KonIQ, 200 images", koniq, 200, each, True),
        ("KADID, 16 of the 81 references", kadid, 16, each, False),
        ("KADID, 16 references drawn with replacement", kadid, 16, each, True),
    ]
    print("| Sample |", " | ".join(f"`{metric}`" for metric in METRICS), "|")
    print("|---" * (len(METRICS) + 1) + "|")
    for title, populations, count, repeats, again in cases:
        shares = coverage(populations, count, repeats, random, again=again)
        print(f"| {title} |", " | ".join(_cell(shares[metric]) for metric in METRICS), "|", flush=True)
    print("\n| Images | Pairs | Our interval | As if independent |\n|---|---|---|---|")
    for images, pairs in ((20, 100), (40, 400), (160, 160), (160, 2000)):
        ours, naive = pair_coverage(images, pairs, trials, np.random.default_rng(0))
        print(f"| {images} | {pairs:,} | {100 * ours:.1f} | {100 * naive:.1f} |")


def _cell(shares: list[float]) -> str:
    if not shares:
        return ""
    spread = f" ({100 * min(shares):.0f} to {100 * max(shares):.0f})" if len(shares) > 1 else ""
    return f"{100 * np.mean(shares):.1f}{spread}"


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
