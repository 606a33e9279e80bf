import math

import numpy as np
import pytest

from asyncbench.stats.bradley_terry import NeverLost, NeverMet, NeverWon, strengths

pytestmark = pytest.mark.filterwarnings("error")
TRUE = np.array([-0.6, -0.2, 0.2, 0.6])


def fit(votes):
    """From "a>b a=c a?b"."""
    first, signs, second = zip(*votes.split(), strict=True)
    a, b = (np.array(["abcde".index(name) for name in side]) for side in (first, second))
    return strengths(a, b, np.array([{">": 1, "=": 0.5, "?": np.nan}[sign] for sign in signs]))


def simulate(random, sharing):
    """Votes, in which each voter has tastes of their own or each image is better or worse than its group."""
    a = random.integers(4, size=400)
    b = (a + random.integers(1, 4, size=400)) % 4
    chances = 1 / (1 + np.exp(TRUE[b] - TRUE[a]))
    tastes, (own, other) = random.choice([-0.11, 0.11], (12, 4)), random.integers(12, size=(2, 400))
    if sharing == "voters":
        return a, b, 1.0 * (random.random(400) < chances + tastes[own, a] - tastes[own, b]), own
    if sharing == "images":
        chances += tastes[own, a] - tastes[other, b]
        return a, b, 1.0 * (random.random(400) < chances), np.column_stack([own * 4 + a, other * 4 + b])
    return a, b, 1.0 * (random.random(400) < chances), None


@pytest.mark.parametrize("sharing", [None, "voters", "images"])
def test_intervals_cover_strengths_and_differences(sharing):
    random = np.random.default_rng(0)
    held = []
    for _ in range(200):
        found = strengths(*simulate(random, sharing)).estimates
        intervals = [*map(found.interval, range(4)), found.difference(3, 0), found.difference(2, 1)]
        held += [low <= true <= high for (_, low, high), true in zip(intervals, [*TRUE, 1.2, 0.4], strict=True)]
    assert 0.93 <= np.mean(held) <= 0.985


def test_a_tie_is_half_a_win_and_other_rows_are_left_out():
    found = fit("a>b a>b a=b b=a a>a b?a")
    assert found.estimates.values == pytest.approx([math.log(3) / 2, -math.log(3) / 2])
    assert (found.wins.tolist(), found.votes.tolist(), found.findings) == ([3, 1], [4, 4], ())


def test_lopsided_votes_are_fitted():
    found = fit("a>b " * 5000 + "b>a c>b " + "b>c " * 5000).estimates
    assert found.values == pytest.approx([math.log(5000), 0, -math.log(5000)], abs=1e-6)
    assert found.decided


@pytest.mark.parametrize(
    ("votes", "findings", "with_values"),
    [
        ("a>b b>a c=d", (NeverMet(((0, 1), (2, 3))),), ""),
        ("a=b a?c", (NeverMet(((0, 1), (2,))),), ""),
        ("a>b b>c c>b", (NeverLost((0,)),), "bc"),
        ("a=b b>c", (NeverWon((2,)),), "ab"),
        ("a>b b>c", (NeverLost((0,)), NeverWon((2,))), ""),
        ("a=b b>c c>d d>e e>c", (NeverLost((0, 1)),), "cde"),
    ],
)
def test_says_why_a_group_has_no_strength(votes, findings, with_values):
    found = fit(votes)
    assert (found.findings, found.estimates.decided) == (findings, False)
    assert sorted("abcde"[group] for group in found.estimates.order) == list(with_values)


def test_one_cluster_gives_no_interval():
    assert strengths(np.full(4, 0), np.full(4, 1), np.array([1.0, 0, 1, 0]), ["x"] * 4).estimates.interval(0) == (
        0,
        None,
        None,
    )
