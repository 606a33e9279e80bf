"""What a function returns is stored as it is, and a number counts only where a rating was asked for."""

import asyncio
import math
from decimal import Decimal

import numpy as np
import pytest

import asyncbench
from tests.harness import write_photos


@pytest.fixture(autouse=True)
def few(home):
    write_photos(home, 3)


def stored(returned, **options):
    """The run as it is read back from its folder."""
    asyncio.run(asyncbench.run("photos.csv", model=lambda _: returned, progress=False, out="run", **options))
    return asyncbench.score("run")


@pytest.mark.parametrize("number", [-1234.5, 1e-12, 0, 7, np.float32(250.5), np.array([3.25]), Decimal("1e9")])
def test_a_number_is_stored_whatever_the_scale(number):
    result = stored(number, prompt="Rate it from 1 to 5.")
    assert [item.prediction for item in asyncbench.show("run").items] == [np.ravel(number)[0]] * 3
    assert (result.cost_usd, "usage_missing" in {warning.code for warning in result.warnings}) == (0, False)


@pytest.mark.parametrize("odd", [math.nan, math.inf, -math.inf, None])
def test_a_number_that_is_none_is_unreadable(odd):
    assert stored(odd, prompt="Rate it from 1 to 5.").counts.unparsed == 3


@pytest.mark.parametrize("odd", [True, np.True_, [1], np.array([1.0, 2.0]), 10**400, 1j])
def test_what_is_no_number_fails_its_item(odd):
    assert stored(odd).counts.failed == 3


@pytest.mark.parametrize("options", [{"attribute": "glow", "draw_pairs": 2}, {"attribute": ["glow", "depth"]}])
def test_a_number_is_no_winner_and_no_rubric(options):
    counts = stored(0.5, **options).counts
    assert (counts.scored, counts.failed, counts.unparsed > 0) == (0, 0, True)
