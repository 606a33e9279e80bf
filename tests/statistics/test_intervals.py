import numpy as np
import pytest
from scipy import optimize, stats

from asyncbench.scoring.summary import summarise
from asyncbench.stats import correlation
from asyncbench.stats.jackknife import Clusters, critical_t, jackknife
from perf.coverage import pair_coverage
from tests.statistics.made_up import codes, joined, marked, noisy, ratings


@pytest.mark.parametrize("cluster_count", [16, 240])
@pytest.mark.parametrize(
    ("ours", "scipys", "within"),
    [
        (correlation.pearson, stats.pearsonr, 1e-9),
        (correlation.kendall, stats.kendalltau, 1e-9),
        (correlation.spearman, stats.spearmanr, 0.05),
    ],
)
def test_the_fast_jackknife_matches_leaving_each_cluster_out(ours, scipys, within, cluster_count):
    y, x = noisy(0, 240, 10)
    x, y, labels = (x / 8).round(), y.round(), np.arange(240) % cluster_count
    clusters = Clusters(labels)
    left_out = np.array([scipys(x[labels != c], y[labels != c])[0] for c in range(cluster_count)])
    slow, fast = jackknife(0, left_out, clusters), ours(x, y, clusters)
    assert np.linalg.norm(fast.shifts - slow.shifts) < within * np.linalg.norm(slow.shifts)


@pytest.mark.parametrize("freedom", [1, 7.5, 29, 30, 200, 1e5])
@pytest.mark.parametrize("alpha", [0.05, 0.001, 1e-5])
def test_critical_values_are_students(freedom, alpha):
    assert critical_t(freedom, alpha) == pytest.approx(stats.t.isf(alpha / 2, freedom), rel=3e-4)


@pytest.mark.parametrize("bend", [np.tanh, np.exp, np.negative, lambda x: np.tanh(4 * x - 3)])
def test_the_logistic_fit_is_that_of_curve_fit(bend):
    random = np.random.default_rng(0)
    x = random.normal(size=400)
    y = bend(x) + random.normal(0, 0.3, 400)

    def curve(x, top, bottom, centre, width):
        return bottom + (top - bottom) / (1 + np.exp(-(x - centre) / abs(width)))

    fitted, _ = optimize.curve_fit(curve, x, y, p0=[y.max(), y.min(), x.mean(), x.std()], maxfev=100_000)
    ours = summarise(ratings(y, x)).overall["plcc_logistic"].value
    assert ours == pytest.approx(stats.pearsonr(curve(x, *fitted), y)[0], abs=1e-5)


def test_the_interval_for_normal_data_is_close_to_fishers():
    truths, predictions = noisy(0, 2000, 10)
    plcc = summarise(ratings(truths, predictions)).overall["plcc"]
    assert (plcc.low, plcc.high) == pytest.approx(stats.pearsonr(truths, predictions).confidence_interval(), abs=0.002)


@pytest.mark.parametrize("right", [0, 3, 100, 200])
def test_the_interval_for_accuracy_is_close_to_wilsons(right):
    accuracy = summarise(marked([row < right for row in range(200)])).overall["accuracy"]
    wilson = stats.binomtest(right, 200).proportion_ci(method="wilson")
    assert (accuracy.low, accuracy.high) == pytest.approx(wilson, abs=0.001)


def test_a_perfect_ranking_of_a_few_items_is_not_certain():
    srcc = summarise(ratings(range(6), range(6))).overall["srcc"]
    assert (srcc.value, srcc.high) == (1, 1)
    assert srcc.low < 0.6


def test_one_swap_among_ten_leaves_a_correlation_beyond_doubt():
    srcc = summarise(ratings(range(10), [0, 1, 2, 3, 5, 4, 6, 7, 8, 9])).overall["srcc"]
    assert srcc.low == pytest.approx(0.6, abs=0.05)


def test_copies_inside_a_cluster_do_not_narrow_an_interval():
    truths, predictions = noisy(0, 25, 10)
    once = summarise(ratings(truths, predictions))
    copied = summarise(ratings(truths.repeat(8), predictions.repeat(8), clusters=np.arange(25).repeat(8)))
    for metric in ("srcc", "plcc", "krcc"):
        assert copied.overall[metric].low == pytest.approx(once.overall[metric].low)
    assert "few_clusters" in codes(copied) - codes(once)
    assert "few_items" in codes(once) - codes(copied)


def test_a_mean_over_subsets_is_narrower_only_if_their_clusters_differ():
    truths, predictions = noisy(0, 100, 10)

    def width(*cluster_names):
        parts = [
            ratings(truths, predictions, subset=str(place), clusters=[f"{name}{row}" for row in range(100)])
            for place, name in enumerate(cluster_names)
        ]
        srcc = summarise(joined(*parts)).overall["srcc"]
        return srcc.high - srcc.low

    assert width("a", "a") == pytest.approx(width("a"))
    assert width("a", "b") == pytest.approx(width("a") / 2**0.5, rel=0.02)


def test_one_cluster_gives_a_value_and_no_interval():
    result = summarise(ratings(*noisy(0, 50, 10), clusters="x" * 50))
    assert result.overall["srcc"].value > 0.5
    assert result.overall["srcc"].low is None
    assert {"few_clusters", "undefined_metric"} <= codes(result)


def test_pairs_that_share_images_are_covered():
    ours, as_if_independent = pair_coverage(40, 400, 400, np.random.default_rng(1))
    assert as_if_independent < 0.75 < 0.92 < ours < 0.99
