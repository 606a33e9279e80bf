import asyncio

import numpy as np
import pytest

import asyncbench
from asyncbench.stats.raters import human_agreement
from tests.harness import arguments, read_table, write_table

SPREAD = ("--sd-column", "sd", "--raters-column", "n")


def test_the_yardsticks_are_what_a_new_rater_and_the_truth_reach():
    random = np.random.default_rng(0)
    truths = random.normal(size=20_000)
    ratings = truths[:, None] + 1.5 * random.normal(size=(len(truths), 6))
    newcomer, panel = ratings[:, 0], ratings[:, 1:]
    means = panel.mean(1)
    found = human_agreement(means, panel.std(1, ddof=1), np.full(len(truths), 5))
    assert found == pytest.approx([np.corrcoef(newcomer, truths)[0, 1], np.corrcoef(truths, means)[0, 1]], abs=0.015)


@pytest.mark.parametrize(
    ("means", "sd", "raters"),
    [([], 1, 9), ([1, 5], 1, 9), ([3, 3, 3], 0, 9), ([3, 3.1, 3], 2, 4), ([1, 3, 5], np.nan, 9), ([1, 3, 5], 0, 1)],
)
def test_there_is_no_yardstick_without_spread_to_measure(means, sd, raters):
    assert human_agreement(np.array(means), np.full(len(means), sd), np.full(len(means), raters)) == (None, None)


@pytest.mark.parametrize(("name", "expected"), [("beauty", (0.57, 0.99)), ("arousal", (0.46, 0.98))])
def test_oasis_has_its_known_yardsticks(cli, reference_data, name, expected):
    columns = ("--truth-column", name, "--sd-column", f"{name}_sd", "--raters-column", f"{name}_raters")
    found = cli("score", reference_data / "oasis/spread.csv", "--prediction-column", "beauty", *columns, "--json")
    assert tuple(found.json["subsets"]["all"]["human"].values()) == pytest.approx(expected, abs=0.005)


def with_spread(photos, **more):
    return write_table(photos, [row | {"sd": 20, "n": 10} | more for row in read_table(photos)])


def test_a_run_remembers_its_yardstick_and_a_comparison_shows_it(cli, server, photos):
    run = cli("run", *arguments(with_spread(photos), server, *SPREAD), "--json")
    human = run.json["subsets"]["all"]["human"]
    assert 0.7 < human["one_rater"] < 0.85 < 0.95 < human["ceiling"] < 1
    assert cli("score", "run", "--json").json["subsets"]["all"]["human"] == human
    assert f"{human['one_rater']:.3f}" in cli("status", "run").out
    baseline = write_table(
        photos.with_name("b.csv"), [{k: r[k] for k in ("image", "score")} for r in read_table(photos)]
    )
    compared = ("compare", "run", baseline, "--prediction-column", "score")
    assert cli(*compared, "--json").json["subsets"]["all"]["human"] == human
    assert f"{human['one_rater']:.3f}" in cli(*compared).out


def test_each_attribute_of_a_rubric_has_its_own_yardstick(photos):
    rows = read_table(with_spread(photos, small=1))
    asked = {"model": lambda request: '{"x": 1, "y": 2}', "attribute": ["x=score", "y=score"], "progress": False}
    run = asyncio.run(asyncbench.run(rows, **asked))
    x, y = asyncbench.score(run, sd_column=["sd", "small"], raters_column="n").subsets.values()
    assert x.human.one_rater < 0.85 < 0.99 < y.human.one_rater
    with pytest.raises(asyncbench.SetupError, match="in the order x, y"):
        asyncbench.score(run, sd_column="sd", raters_column="n")


@pytest.mark.parametrize(
    ("flags", "cells", "cause"),
    [
        (SPREAD[:2], {}, "go together"),
        ((*SPREAD[:3], "count"), {}, "no column 'count'"),
        (SPREAD, {"sd": "wide"}, "column 'sd': 'wide' is not a number"),
        (SPREAD, {"n": -1}, "is negative"),
    ],
)
def test_a_bad_spread_is_refused_before_anything_is_bought(cli, server, photos, flags, cells, cause):
    refused = cli("run", *arguments(with_spread(photos, **cells), server, *flags))
    assert (refused.code, cause in refused.err, server.asked) == (2, True, [])
