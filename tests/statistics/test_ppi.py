import numpy as np
import pytest
from scipy import stats

from asyncbench.stats import ppi
from asyncbench.stats.blocks import Layout

pytestmark = pytest.mark.filterwarnings("error")
BIASES = np.array([3, 0, -3])


def world(random, means=(0, 0.3, 0.6), *, prompts=100, rated=20, noise=0.5, shared=0.0, images=1):
    """Three generators on the same prompts. The model favours the worst, and has a scale of its own."""
    groups = np.repeat([0, 1, 2], prompts * images)
    clusters = np.tile(np.repeat(np.arange(prompts), images), 3)
    truths = np.array(means)[groups] + shared * random.normal(size=prompts)[clusters] + random.normal(size=len(groups))
    predictions = 50 + 10 * (truths + BIASES[groups] + noise * random.normal(size=len(groups)))
    return predictions, np.where(clusters < rated, truths, np.nan), groups, clusters


def group_means(predictions, truths, groups, clusters=None):
    groups = np.unique(groups, return_inverse=True)[1]
    clusters = np.arange(len(groups)) if clusters is None else clusters
    return ppi.group_means(predictions, truths, Layout(groups.max() + 1, groups, clusters, 0 * groups))


def holds(interval, value):
    return interval.low <= value <= interval.high


@pytest.mark.parametrize(
    "design", [{}, {"noise": 50, "rated": 5}, {"rated": 6}, {"shared": 2, "images": 3, "rated": 10, "noise": 2}]
)
def test_intervals_cover_the_means_and_their_differences(design):
    random = np.random.default_rng(0)
    found = [group_means(*world(random, **design)).estimates for _ in range(200)]
    assert 0.92 <= np.mean([holds(each.interval(g), 0.3 * g) for each in found for g in range(3)]) <= 0.985
    assert np.mean([holds(each.difference(2, 0), 0.6) for each in found]) >= 0.92


def test_a_few_truths_overturn_a_biased_model_and_it_narrows_their_intervals():
    predictions, truths, groups, _ = world(np.random.default_rng(1), (0, 1, 2), prompts=500)
    found = group_means(predictions, truths, groups)
    assert (found.model_means.argmax(), found.estimates.order) == (0, [2, 1, 0])
    assert (found.estimates.decided, found.more_ratings) == (True, 0)
    assert 0.4 < found.narrowing < 0.65
    reversed_scale = group_means(-predictions / 1e6, truths, groups)
    assert reversed_scale.estimates.values == pytest.approx(found.estimates.values)


@pytest.mark.parametrize("case", ["no truths", "all rated", "constant model", "no predictions"])
def test_with_nothing_to_correct_the_intervals_are_students(case):
    values, nothing = np.random.default_rng(2).normal(size=12), np.full(12, np.nan)
    predictions, truths = {
        "no truths": (values, nothing),
        "all rated": (values**3, values),
        "constant model": (np.full(12, 0.1), values),
        "no predictions": (nothing, values),
    }[case]
    found = group_means(predictions, truths, ["x"] * 12)
    assert found.rated.any() == (case != "no truths")
    assert found.estimates.interval(0)[1:] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_groups_that_share_prompts_have_paired_differences():
    predictions, truths, groups, clusters = world(np.random.default_rng(3), prompts=20, rated=0, shared=3)
    difference = group_means(predictions, truths, groups, clusters).estimates.difference(0, 1)
    paired = stats.ttest_rel(predictions[groups == 0], predictions[groups == 1])
    assert difference[1:] == pytest.approx(paired.confidence_interval())


def test_a_group_with_too_few_truths_has_no_value_and_leaves_the_top_open():
    predictions, truths, groups, clusters = world(np.random.default_rng(4), (0, 5, 10))
    truths[(groups == 0) & (clusters >= 2)] = np.nan
    found = group_means(predictions, truths, groups)
    assert found.estimates.interval(0) == found.estimates.difference(2, 0) == (None, None, None)
    assert (found.estimates.order, found.estimates.decided, found.more_ratings) == ([2, 1], False, 3)
    assert found.rated.tolist() == [2, 20, 20]


def test_rows_that_the_model_failed_on_still_count():
    predictions, truths, groups, _ = world(np.random.default_rng(5), (0, 0, 0), prompts=3000, rated=500)
    predictions[(groups == 1) & (predictions < 50)] = np.nan
    assert holds(group_means(predictions, truths, groups).estimates.interval(1), 0)


def test_truths_that_happen_to_be_alike_do_not_give_a_sure_value():
    truths = np.array([4, 4, 4, 4, 4, np.nan, 1, 2, 3, 4, 5, np.nan])
    _, low, high = group_means(np.ones(12), truths, np.repeat(["a", "b"], 6)).estimates.interval(0)
    assert high - low > 1


def test_the_ratings_said_to_be_needed_decide_the_top_about_half_the_time():
    random = np.random.default_rng(6)

    def needed_for(gap):
        predictions, truths, groups, _ = world(random, (-9, 0, 0), prompts=1000, rated=30, noise=2)
        seen = group_means(predictions, truths, groups).estimates.difference(2, 1).value
        return group_means(predictions, truths + (gap - seen) * (groups == 2), groups).more_ratings

    needed = sum(needed_for(0.25) for _ in range(10)) // 10
    again = (world(random, (-9, 0, 0.25), prompts=1000, rated=30 + needed // 2, noise=2)[:3] for _ in range(100))
    assert 0.35 < np.mean([group_means(*each).estimates.decided for each in again]) < 0.7
    assert needed_for(0.001) is None
