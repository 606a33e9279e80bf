"""Comparing models subset by subset, and on rubrics and pairs."""

import asyncio

import numpy as np
import pytest
from PIL import ImageStat

import asyncbench
from tests.harness import write_photos, write_table


def specialists(seed=0, noises=((0.3, 2), (2, 0.3), (1, 1)), rows=80):
    """In each subset, the noise of the model p and that of q."""
    random = np.random.default_rng(seed)
    return [
        {"set": f"s{place}", "score": truth, "p": truth + random.normal(0, p), "q": truth + random.normal(0, q)}
        for place, (p, q) in enumerate(noises)
        for truth in random.normal(size=rows)
    ]


def compared(rows, **options):
    return asyncbench.compare(rows, prediction_column=["p", "q"], subset_column="set", **options)


def light(image):
    return ImageStat.Stat(image).mean[0] / 2.55


def test_each_subset_has_its_own_winner_and_can_be_compared_alone(cli, home):
    whole = compared(specialists())
    sign = 1 if whole.best == "p" else -1
    leads = [(sign * pair.difference > 0, pair.apart) for part in whole.subsets.values() for pair in part.pairs]
    assert (leads[:2], leads[2][1]) == ([(True, True), (False, True)], False)
    assert "in each subset" in repr(whole)
    table = write_table(home / "t.csv", specialists())
    columns = ("--prediction-column", "p", "--prediction-column", "q", "--subset-column", "set")
    alone = cli("compare", table, *columns, "--subset", "s1", "--json")
    (pair,), (within,) = alone.json["pairs"], whole.subsets["s1"].pairs
    assert (alone.json["best"], alone.warnings, pair["difference"]) == ("q", {}, pytest.approx(abs(within.difference)))
    assert pair["high"] - pair["low"] < within.high - within.low
    assert "one of: s0, s1, s2" in cli("compare", table, *columns, "--subset", "s9").err


def test_many_subsets_do_not_multiply_the_false_alarms():
    found = [compared(specialists(seed, [(1, 1)] * 12, rows=30)).subsets.values() for seed in range(20)]
    assert sum(any(part.pairs[0].apart for part in parts) for parts in found) <= 3


@pytest.mark.parametrize(
    ("options", "good", "poor", "subsets"),
    [
        (
            {"attribute": ["x=score", "y=score"]},
            lambda request: "x: {0:.1f}\ny: {0:.0f}".format(light(request.images[0])),
            lambda request: "x: {0:.1f}\ny: {0:.0f}".format(light(request.images[0]) % 7),
            ["x", "y"],
        ),
        (
            {"attribute": "light", "draw_pairs": 40},
            lambda request: "AB"[light(request.images[0]) < light(request.images[1])],
            lambda request: "A",
            ["all"],
        ),
    ],
    ids=["rubric", "pairs"],
)
def test_rubrics_and_pairs_are_compared(home, options, good, poor, subsets):
    photos = write_photos(home, 30)
    runs = [
        asyncio.run(asyncbench.run(photos, model=model, out=name, progress=False, **options))
        for name, model in (("poor", poor), ("good", good))
    ]
    found = asyncbench.compare(runs)
    assert (found.best, found.decided, list(found.subsets)) == ("good", True, subsets)
    assert all(part.pairs[0].apart for part in found.subsets.values())
    assert list(asyncbench.compare("good", "poor", subset=subsets[-1]).subsets) == subsets[-1:]
