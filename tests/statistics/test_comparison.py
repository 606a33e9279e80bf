from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from asyncbench.core.errors import SetupError
from asyncbench.core.items import Subset
from asyncbench.core.run_data import Answer
from asyncbench.scoring.summary import summarise
from asyncbench.studies.comparison import compare
from tests.statistics.made_up import codes, joined, marked, noisy, ratings


def models(count, *noises, **keywords):
    truths, *columns = noisy(0, count, *noises)
    return [ratings(truths, column, name=name, **keywords) for name, column in zip("abcdef", columns, strict=False)]


def test_models_are_ranked_and_grouped():
    comparison = compare(models(500, 30, 10, 3, 10))
    groups = {standing.name: standing.group for standing in comparison.models}
    assert groups == {"c": "a", "b": "b", "d": "b", "a": "c"}
    assert (comparison.best, comparison.models[0].name, comparison.decided) == ("c", "c", True)
    assert len(comparison.pairs) == 6
    assert not comparison.warnings


def test_one_model_alone_has_the_score_that_it_has_in_its_own_result():
    parts = [ratings(*noisy(n, 50, 9), subset=s, about=Subset(domain=s[0])) for n, s in enumerate(["x1", "x2", "y"])]
    comparison, own = compare([joined(*parts)]), summarise(joined(*parts)).overall["srcc"]
    (standing,) = comparison.models
    assert (standing.value, standing.low, standing.high) == pytest.approx((own.value, own.low, own.high))
    assert (comparison.best, comparison.pairs) == ("model", [])


def test_a_pair_rests_on_the_items_that_both_scored_in_whatever_order():
    truths, a, b = noisy(0, 100, 5, 20)
    first = ratings(truths, [None] * 20 + list(a[20:]), name="a")
    second = ratings(truths, [*b[:90], *["No idea."] * 10], name="b")
    comparison = compare([first, replace(second, items=second.items[::-1])])
    shared = [stats.spearmanr(x[20:90], truths[20:90])[0] for x in (a, b)]
    assert (comparison.pairs[0].items, comparison.pairs[0].difference) == (
        70,
        pytest.approx(shared[0] - shared[1]),
    )
    assert "different_items" in codes(comparison)
    assert not comparison.complete


def test_a_model_is_not_best_for_having_seen_only_the_easy_items():
    right = [row < 200 or row % 4 == 0 for row in range(400)]
    easy_only = marked([row % 10 > 0 for row in range(200)], name="easy only")
    assert compare([easy_only, marked(right, name="all")]).best == "all"


def test_pairing_sees_a_gap_that_the_models_own_intervals_hide():
    truths, a = noisy(0, 300, 10)
    comparison = compare([ratings(truths, a, name="a"), ratings(truths, 0.9 * a + 0.1 * truths, name="b")])
    assert comparison.models[0].low < comparison.models[1].value
    assert comparison.pairs[0].low > 0


def test_more_models_and_repeated_looks_widen_a_pair():
    def width(runs_data):
        pair = next(pair for pair in compare(runs_data).pairs if {pair.a, pair.b} == {"a", "b"})
        return pair.high - pair.low

    five = models(2000, 10, 10, 10, 10, 10)
    assert width(five) / width(five[:2]) == pytest.approx(stats.norm.isf(0.0025) / 1.96, rel=0.01)
    assert width([replace(each, sequential=True) for each in five]) > 1.2 * width(five)


def test_clusters_that_one_run_knows_of_hold_for_the_pair():
    truths, a, b = (column.repeat(5) for column in noisy(0, 40, 5, 10))
    told = [ratings(truths, x, name=n, clusters=np.arange(40).repeat(5)) for n, x in (("a", a), ("b", b))]
    assert compare([ratings(truths, a, name="a"), told[1]]).pairs == compare(told).pairs


def test_a_lower_error_ranks_first():
    comparison = compare(models(300, 10, 3, about=Subset(truth_scale=(0, 100))), metric="MAE")
    assert (comparison.best, comparison.decided) == ("b", True)
    assert comparison.pairs[0].high < 0


def priced(run_data, cost_usd):
    answers = {key: [replace(own[0], cost_usd=cost_usd, latency_s=2)] for key, own in run_data.answers.items()}
    return replace(run_data, answers=answers)


@pytest.mark.parametrize(("count", "cheapest"), [(3000, "b"), (20, None)])
def test_the_cheapest_must_be_shown_to_be_good_enough(count, cheapest):
    runs_data = map(priced, models(count, 5, 5.1, 15), [0.01, 0.001, 0.0001])
    comparison = compare(list(runs_data), tolerance=0.02)
    assert comparison.cheapest == cheapest
    assert [(s.cost_per_1000_usd, s.latency_s) for s in comparison.models if s.name == "b"] == [(pytest.approx(1), 2)]


def test_an_unknown_cost_is_not_the_lowest():
    a, b = models(3000, 5, 5)
    comparison = compare([priced(a, 0.01), b], tolerance=0.05)
    assert comparison.cheapest == "a"
    assert "unknown_cost" in codes(comparison)


@pytest.mark.parametrize(("count", "decided"), [(30, False), (1000, True)])
def test_the_same_answers_show_a_tie_only_on_enough_items(count, decided):
    comparison = compare([marked([row % 3 for row in range(count)], name=name) for name in "ab"])
    assert (comparison.decided, comparison.tied) == (decided, ["b"] if decided else [])


def test_a_model_without_a_score_comes_last():
    (good,) = models(100, 5)
    flat = replace(good, name="flat", answers={key: [Answer(text="50")] for key in good.answers})
    comparison = compare([flat, good])
    assert [(standing.name, standing.group) for standing in comparison.models] == [("a", "a"), ("flat", "")]
    assert comparison.pairs[0].difference is None
    assert {"undefined_metric", "constant_answer"} <= codes(comparison)
    assert (compare([flat]).best, compare([flat]).decided) == (None, False)


def test_runs_on_different_data_are_refused():
    a = ratings([1, 2, 3], [1, 2, 3], name="a")
    with pytest.raises(SetupError, match=r"'all/2' has the truth 3\.0 in one and 4\.0"):
        compare([a, ratings([1, 2, 4], [1, 2, 3], name="b")])
    with pytest.raises(SetupError, match="share no item"):
        compare([a, ratings([1, 2, 3], [1, 2, 3], name="b", subset="other")])
    with pytest.raises(SetupError, match="cogip ran cogip, starter ran starter"):
        compare([replace(a, name=n, benchmark=replace(a.benchmark, name=n)) for n in ("cogip", "starter")])


def test_a_metric_that_cannot_rank_is_refused():
    with pytest.raises(SetupError, match=r"no overall 'accuracy'.*srcc, plcc"):
        compare(models(10, 5, 5), metric="accuracy")
    about = Subset(truth_scale=(0, 100))
    with pytest.raises(SetupError, match="different scales"):
        compare([ratings([1], [1], name=str(top), scale=(0, top), about=about) for top in (10, 100)], metric="mae")


def test_differences_in_asking_are_pointed_out():
    a, b = (
        replace(each, settings={"model": each.name, "device": each.name, "temperature": 0}) for each in models(50, 5, 5)
    )
    assert "different_settings" not in codes(compare([a, b]))
    (warning,) = compare([a, replace(b, settings={"model": "b", "temperature": 0.7})]).warnings
    assert "temperature (0 for a; 0.7 for b)" in warning.message
    reworded = replace(b, items=[replace(item, prompt="Be strict.") for item in b.items])
    assert "different_settings" in codes(compare([a, reworded]))
