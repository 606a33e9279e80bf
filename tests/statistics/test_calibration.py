import numpy as np
import pytest

from asyncbench.core.errors import SetupError
from asyncbench.scoring.outcomes import score_items
from asyncbench.studies.calibration import calibrate
from tests.statistics.made_up import joined, marked, noisy, ratings


def calibrated(run_data):
    values, errors, _ = calibrate([run_data], [score_items(run_data)])
    return [values.get(item.key) for item in run_data.items], errors


def test_rows_without_a_truth_are_put_on_the_human_scale_of_their_subset():
    replies = [*range(0, 101, 10), 25, "Hard to say."]
    rising = ratings([*np.linspace(1, 5, 11), None, None], replies)
    falling = ratings([*np.linspace(1, 0, 11), None, None], replies, subset="falling")
    values, errors = calibrated(joined(rising, falling))
    assert (values[11], values[12], values[24]) == (pytest.approx(2), None, pytest.approx(0.75))
    assert errors["all"].n == 11


def test_a_bent_scale_is_followed_without_changing_the_order():
    random = np.random.default_rng(0)
    x = np.linspace(0, 100, 600)
    truths = 1 + 4 * (x / 100) ** 4 + random.normal(0, 0.2, 600)
    values, errors = calibrated(ratings([*truths, *[None] * 600], [*x, *x]))
    assert (np.diff(values[600:]) > 0).all()
    assert errors["all"].cross_validated_rmse == pytest.approx(0.2, abs=0.02)
    assert errors["all"].baseline_mae > 0.8


def test_the_error_of_a_useless_model_is_no_better_than_the_baseline():
    found = [calibrated(ratings(noisy(seed, 40)[0], noisy(seed + 99, 40)[0]))[1]["all"] for seed in range(20)]
    assert sum(each.cross_validated_mae for each in found) > sum(each.baseline_mae for each in found)


def test_copies_in_a_cluster_do_not_flatter_the_error():
    x, y = noisy(0, 12)[0].repeat(50), noisy(1, 12)[0].repeat(50)
    apart = calibrated(ratings(y, x))[1]["all"]
    together = calibrated(ratings(y, x, clusters=np.arange(12).repeat(50)))[1]["all"]
    assert apart.cross_validated_mae < apart.baseline_mae
    assert together.cross_validated_mae > together.baseline_mae


def test_a_constant_model_is_given_the_mean():
    assert calibrated(ratings(range(11), [50] * 11))[0] == [5] * 11
    assert calibrated(ratings(range(11), [50] * 11))[1]["all"].cross_validated_srcc is None


def test_a_subset_with_too_few_truths_is_left_blank():
    values, errors = calibrated(joined(ratings(*noisy(0, 20, 5)), ratings([1, 2], [1, 2], subset="small")))
    assert (list(errors), values[20:]) == (["all"], [None, None])


@pytest.mark.parametrize(
    ("run_data", "cause"),
    [
        (ratings([1, 2, None], [1, 2, 3]), "all has 2"),
        (ratings(range(20), range(20), clusters="x" * 20), "20 in 1"),
        (ratings(range(20), ["Hard to say."] * 20), "all has 0"),
        (marked([1] * 20), "these are questions"),
    ],
)
def test_what_cannot_be_calibrated_is_refused(run_data, cause):
    with pytest.raises(SetupError, match=cause):
        calibrated(run_data)
