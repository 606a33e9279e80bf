import numpy as np
import pytest

from asyncbench.stats.raters import human_agreement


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
def test_oasis_has_its_known_yardsticks(reference_data, name, expected):
    table = np.genfromtxt(reference_data / "oasis/spread.csv", delimiter=",", names=True)
    found = human_agreement(table[name], table[f"{name}_sd"], table[f"{name}_raters"])
    assert found == pytest.approx(expected, abs=0.005)
