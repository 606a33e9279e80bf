import csv
import itertools
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from asyncbench.core.errors import SetupError
from asyncbench.core.items import Band, Subset
from asyncbench.core.messages import Failure
from asyncbench.core.run_data import Answer
from asyncbench.scoring.summary import summarise
from tests.statistics.made_up import codes, joined, marked, noisy, questions, ratings

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SAME_SCALE = Subset(truth_scale=(0, 100))
UNREADABLE = "It is a photograph."


def values(metrics):
    return {name: estimate.value for name, estimate in metrics.items()}


@pytest.mark.parametrize("step", [1e-9, 1, 20])
def test_rating_metrics_equal_scipys(step):
    truths, predictions = noisy(0, 300, 12)
    truths, predictions = truths.round(), (predictions / step).round() * step
    metrics = summarise(ratings(truths, predictions, about=SAME_SCALE)).subsets["all"].metrics
    srcc, plcc = stats.spearmanr(predictions, truths)[0], stats.pearsonr(predictions, truths)[0]
    expected = {
        "srcc": srcc,
        "plcc": plcc,
        "krcc": stats.kendalltau(predictions, truths)[0],
        "rating_score": (srcc + plcc) / 2,
        "mae": np.abs(predictions - truths).mean(),
        "mse": np.square(predictions - truths).mean(),
    }
    assert {name: metrics[name].value for name in expected} == pytest.approx(expected, abs=1e-12)
    assert all(metric.low < metric.value < metric.high and metric.n == 300 for metric in metrics.values())


def test_the_published_q_bench_table_is_reproduced(reference_data):
    def read(name):
        with (reference_data / "qbench" / f"{name}.csv").open(encoding="utf-8") as file:
            return list(csv.DictReader(file))

    tables, published = {name: read(name) for name in ("koniq", "kadid")}, read("published")
    assert len(published) == 30
    for paper in published:
        rows = tables[paper["dataset"]]
        run_data = ratings([row["score"] for row in rows], [float(row[paper["model"]]) for row in rows])
        overall = summarise(run_data).overall
        for metric in ("srcc", "plcc"):
            assert overall[metric].value == pytest.approx(float(paper[metric]), abs=0.003), paper


def test_errors_are_given_on_both_scales_and_never_across_scales():
    mapped = ratings([1, 5.5, 10], [0, 0.7, 0.9], scale=(0, 1), about=Subset(truth_scale=(1, 10)), subset="m")
    result = summarise(joined(mapped, ratings([10, 20, 30], [10, 25, 31], about=SAME_SCALE)))
    scores = result.subsets["m"]
    assert (scores.scale, scores.truth_scale) == ((0, 1), (1, 10))
    assert scores.metrics["mae"].value == pytest.approx(0.1)
    assert scores.metrics["mae_truth_scale"].value == pytest.approx(0.9)
    assert scores.metrics["mse_truth_scale"].value == pytest.approx(81 * 0.05 / 3)
    assert not [name for name in result.overall if name.startswith(("mae", "mse"))]


@pytest.mark.parametrize(("about", "mae"), [(SAME_SCALE, 2), (Subset(), None)])
def test_predictions_without_a_scale_have_errors_only_if_the_truths_have_one(about, mae):
    assert values(summarise(ratings([1, 2], [2, 5], scale=None, about=about)).overall).get("mae") == mae


def test_a_score_on_an_edge_has_the_higher_label():
    bands = (Band(label="low", start=0), Band(label="high", start=0.35))
    about = Subset(truth_scale=(1, 10), bands=bands)
    result = summarise(ratings([4.15, 4.15, 2], [0.35, 0.34, 0.1], scale=(0, 1), about=about))
    assert result.overall["label_accuracy"].value == pytest.approx(2 / 3)


def test_a_valence_is_rounded_before_it_is_labelled():
    bands = (
        Band(label="negative", start=-3),
        Band(label="neutral", start=0),
        Band(label="positive", start=1),
    )
    about = Subset(truth_scale=(-3, 3), bands=bands, whole_truths=True)
    result = summarise(ratings([0, 0, 2, -1], [-0.4, 0.4, 0.6, -0.2], scale=(-3, 3), about=about))
    assert result.overall["label_accuracy"].value == 0.75


def test_failed_items_are_counted_and_in_no_metric():
    truths, predictions = noisy(0, 100, 10)
    run_data = ratings(truths, [*predictions[:70], *[None] * 30])

    def failed(kind, rows):
        failure = Failure(kind=kind, cause="server_error", message="503")
        return summarise(replace(run_data, failures={f"all/{row}": failure for row in rows}))

    result = failed("passing", range(70, 100))
    assert (result.counts.scored, result.counts.failed, result.parse_failure_rate) == (70, 30, 0)
    assert result.overall == summarise(ratings(truths[:70], predictions[:70])).overall
    assert "failed_items" in codes(result)
    assert not result.complete
    assert failed("lasting", range(70, 100)).complete
    assert not failed("lasting", range(70, 99)).complete


def test_an_unreadable_answer_is_wrong_and_its_reach_is_shown():
    cut = [Answer(text="", finish="length")]
    result = summarise(questions("AAAAAA", ["A", "A", "B", UNREADABLE, cut, None]))
    accuracy = result.overall["accuracy"]
    assert (accuracy.value, accuracy.worst, accuracy.best, accuracy.n) == (0.4, 0.4, 0.8, 5)
    assert result.overall["accuracy_parsed"].value == pytest.approx(2 / 3)
    assert (result.parse_failure_rate, result.subsets["all"].chance) == (0.4, 0.25)
    assert (sum(result.rules.values()), sum(result.unreadable.values())) == (3, 2)
    assert result.subsets["all"].spread.choices == {"A": 2, "B": 1}


@pytest.mark.parametrize("sign", [1, -1])
def test_no_reading_of_the_unreadable_ratings_passes_worst_or_best(sign):
    truths, predictions = noisy(1, 30, 8)
    read = list(50 + sign * (predictions[2:] - 50))
    reach = summarise(ratings(truths, [UNREADABLE] * 2 + read, about=SAME_SCALE)).overall
    tried = [
        values(summarise(ratings(truths, [*fill, *read], about=SAME_SCALE)).overall)
        for fill in itertools.product([0, 30, 40, 45, 50, 55, 60, 70, 100], repeat=2)
    ]
    for metric in ("srcc", "plcc", "krcc", "mae"):
        found = [each[metric] for each in tried]
        ends = sorted([reach[metric].worst, reach[metric].best])
        assert ends[0] - 0.002 <= min(found) <= ends[0] * (1 + 0.05 * np.sign(ends[0]))
        assert ends[1] + 0.002 >= max(found) >= ends[1] * (1 - 0.05 * np.sign(ends[1]))
    assert reach["mae"].worst > reach["mae"].best


def test_readable_runs_have_no_worst_or_best():
    result = summarise(joined(ratings(*noisy(0, 20, 5)), marked([1, 0, 1], subset="questions")))
    assert {(estimate.worst, estimate.best) for estimate in result.overall.values()} == {(None, None)}
    assert {"srcc", "accuracy"} <= set(result.overall)
    assert not result.partial


@pytest.mark.parametrize(
    ("truths", "replies"),
    [
        (range(40), ["50"] * 40),
        ([5] * 40, range(40)),
        ([5], ["7"]),
        (range(40), [UNREADABLE] * 40),
        (range(40), [None] * 40),
        ([None] * 3, ["1", "2", UNREADABLE]),
    ],
)
def test_what_is_undefined_is_null_with_a_warning(truths, replies):
    result = summarise(ratings(truths, replies, about=SAME_SCALE), by=["subset"])
    printed = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert [printed["overall"]["srcc"][key] for key in ("value", "low", "high")] == [None] * 3
    assert codes(result) & {"undefined_metric", "no_truth"}


def test_small_and_odd_samples_never_raise_or_leave_their_intervals():
    random = np.random.default_rng(0)
    for _ in range(150):
        count = random.integers(1, 9)
        pool = [0.0, 1.0, 1.0, 50.0, 1e-300, -1e300, 1e300, "7", UNREADABLE, None]
        replies = [pool[place] for place in random.integers(len(pool), size=count)]
        clusters = random.integers(4, size=count)
        result = summarise(ratings(random.integers(3, size=count), replies, clusters=clusters, about=SAME_SCALE))
        json.dumps(result.to_dict(), allow_nan=False)
        assert all(e.low is None or e.low <= e.value <= e.high for e in result.overall.values())


def test_rows_without_a_truth_count_in_the_spread_alone():
    result = summarise(ratings([1, 2, 3, None], [10, 20, 30, 100]))
    scores = result.subsets["all"]
    assert (scores.without_truth, scores.metrics["srcc"].n, scores.counts.scored) == (1, 3, 4)
    assert (scores.spread.mean, scores.spread.median, scores.spread.max) == (40, 25, 100)
    assert "missing_truths" in codes(result)


def test_overall_is_the_mean_of_domains_and_is_marked_where_sets_are_missing():
    parts = [
        ratings(*noisy(seed, 50, 5 * seed), subset=name, about=Subset(domain=name[0]))
        for seed, name in enumerate(["a1", "a2", "b1"], start=1)
    ]
    result = summarise(joined(*parts, also={"b2": Subset(domain="b")}))
    a1, a2, b1 = (scores.metrics["srcc"].value for scores in result.subsets.values())
    assert result.domains["a"].metrics["srcc"].value == pytest.approx((a1 + a2) / 2)
    assert result.overall["srcc"].value == pytest.approx(((a1 + a2) / 2 + b1) / 2)
    assert (result.partial, result.domains["a"].partial, result.domains["b"].partial) == (True, False, True)
    assert "partial_mean" in codes(result) - codes(summarise(joined(*parts)))


def test_a_mean_that_leaves_out_a_constant_subset_is_partial():
    result = summarise(joined(ratings(*noisy(0, 40, 5)), ratings(range(40), [5] * 40, subset="flat")))
    assert result.overall["srcc"] == result.subsets["all"].metrics["srcc"]
    assert result.partial


def test_questions_are_also_pooled():
    result = summarise(joined(marked([1] * 30, subset="a"), marked([0] * 10, subset="b")))
    assert (result.overall["accuracy"].value, result.overall["accuracy_pooled"].value) == (0.5, 0.75)


def test_rotations_give_plain_and_all_rotations_accuracy():
    def rotated(letters):
        return [Answer(text=letter, variant=rotation) for rotation, letter in enumerate(letters)]

    replies = [rotated("ADCB"), rotated("AAAA"), rotated(["A", "D", "C", UNREADABLE])]
    overall = summarise(questions("AAA", replies, rotate_options=True)).overall
    assert overall["accuracy"].value == 1
    assert overall["accuracy_mean_rotation"].value == pytest.approx((1 + 0.25 + 0.75) / 3)
    assert overall["accuracy_all_rotations"].value == pytest.approx(1 / 3)
    assert overall["accuracy_all_rotations"].best == pytest.approx(2 / 3)


def test_repeats_show_how_well_a_model_agrees_with_itself():
    replies = [
        [Answer(text=text, repeat=repeat) for repeat, text in enumerate(texts)]
        for texts in (["10", "10", "10"], ["20", "20", "50"], ["70", UNREADABLE, UNREADABLE])
    ]
    overall = summarise(ratings([1, 2, 3], replies, repeats=3)).overall
    assert (overall["self_agreement"].value, overall["self_agreement"].n) == (pytest.approx(2 / 3), 2)
    assert overall["repeat_sd"].value == pytest.approx(np.std([20, 20, 50], ddof=1) / 2)


def test_token_ratings_show_the_probability_that_fell_on_the_levels():
    replies = [[Answer(token_probs={"good": mass, "The": 1 - mass})] for mass in (0.9, 0.7)]
    assert summarise(ratings([1, 2], replies, levels="words")).overall["level_mass"].value == pytest.approx(0.8)


def test_a_breakdown_never_pools_ratings_across_subsets():
    fields = {"Camera": ["old", "new"] * 4}
    small = ratings(range(8), range(8, 0, -1), subset="small", fields=fields)
    large = ratings(range(50, 58), range(58, 50, -1), subset="large", fields=fields)
    by = summarise(joined(small, large), by=["camera"]).by["Camera"]
    assert {label: scores.metrics["srcc"].value for label, scores in by.items()} == pytest.approx(
        {"new": -1, "old": -1}
    )


def test_a_benchmarks_own_breakdowns_pool_its_questions():
    run_data = joined(
        marked([1, 1, 1, 0], subset="a", fields={"template": ["How", "How", "How", None]}),
        marked([0], subset="b", fields={"template": ["How"]}),
    )
    run_data = replace(run_data, benchmark=replace(run_data.benchmark, breakdowns=("template",)))
    by = summarise(run_data).by["template"]
    assert {label: scores.metrics["accuracy"].value for label, scores in by.items()} == {
        "How": 0.75,
        "(blank)": 0,
    }


def test_an_unknown_field_is_refused_with_the_known_ones():
    with pytest.raises(SetupError, match=r"no field 'lens'.*camera, subset, domain, cluster"):
        summarise(ratings([1], [1], fields={"camera": ["old"]}), by=["lens"])


def test_a_field_with_a_value_a_row_is_cut_to_the_commonest():
    result = summarise(ratings(*noisy(0, 1000, 5), fields={"id": [*range(990), *[999] * 10]}), by=["id"])
    assert (len(result.by["id"]), result.by["id"]["999"].counts.items) == (200, 10)
    assert "many_values" in codes(result)


def test_a_usual_run_is_scored_without_importing_most_of_scipy():
    script = (
        "import sys; from tests.statistics.made_up import *;"
        "from asyncbench.scoring.summary import summarise;"
        "summarise(ratings(*noisy(0, 100, 5))); print('scipy.linalg' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def test_merging_a_large_runs_clusters_keeps_its_intervals_though_the_table_is_sorted(monkeypatch):
    truths, predictions = noisy(0, 6000, 12)
    order = np.abs(truths - predictions).argsort()
    run_data = ratings(truths[order], predictions[order], about=SAME_SCALE)
    apart = summarise(run_data).overall
    monkeypatch.setattr("asyncbench.scoring.tabulation._MOST_CLUSTERS", 1000)
    for name, merged in summarise(run_data).overall.items():
        assert (merged.value, merged.n) == (pytest.approx(apart[name].value), 6000)
        assert merged.high - merged.low == pytest.approx(apart[name].high - apart[name].low, rel=0.08)
        assert merged.low != apart[name].low
