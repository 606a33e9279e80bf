"""Data that invites a wrong verdict gets the right one, or none and the reason."""

import asyncio
import re
import tracemalloc

import numpy as np
import pytest
from scipy.stats import spearmanr, ttest_rel

import asyncbench
from perf import verdicts
from tests.harness import read_table
from tests.statistics.made_up import codes
from tests.statistics.test_rank_command import votes

pytestmark = pytest.mark.filterwarnings("error")
PAIRED = {"group_column": "by", "cluster_column": "of"}


def generated(seed=0, prompts=60, noise=0.3):
    """x beats y by 0.5 on every prompt, and later prompts are harder."""
    random = np.random.default_rng(seed)
    truths = np.array([0.5, 0]) - np.linspace(0, 6, prompts)[:, None] + random.normal(0, noise, (prompts, 2))
    judged = truths + random.normal(0, noise, truths.shape)
    return [
        {"by": "xy"[side], "of": of, "set": of * 2 // prompts, "prediction": judged[of, side], "score": truth}
        for (of, side), truth in np.ndenumerate(truths)
    ]


def without(rows, *columns):
    return [{name: cell for name, cell in row.items() if name not in columns} for row in rows]


@pytest.mark.parametrize("lacking", [(), ("score",), ("prediction",)])
def test_a_group_without_the_hard_prompts_does_not_win_by_that(lacking):
    rows = without([row for row in generated() if row["by"] == "x" or row["of"] < 30], *lacking)
    found = asyncbench.rank(rows, **PAIRED)
    shared = np.array([row["prediction" if "score" in lacking else "score"] for row in rows[:60]])
    paired = ttest_rel(shared[::2], shared[1::2]).confidence_interval()
    assert (found.best, found.decided, (found.pairs[0].low, found.pairs[0].high)) == ("x", True, pytest.approx(paired))


def test_a_judge_that_fails_on_a_groups_hard_prompts_does_not_flatter_it():
    rows = [row | {"prediction": None} if row["by"] == "y" and row["of"] > 30 else row for row in generated()]
    assert asyncbench.rank(without(rows, "score"), **PAIRED).best == "x"


def test_a_group_whose_worst_images_go_unjudged_does_not_win_by_that():
    rows = [row | {"prediction": None} if row["by"] == "y" and row["of"] > 20 else row for row in generated()]
    found = asyncbench.rank(without(rows, "score"), group_column="by")
    assert (found.best, found.groups[0].name, "leader_unjudged" in codes(found)) == (None, "y", True)


def test_a_judges_votes_decide_nothing_against_peoples():
    rows = [row | {"prediction": "A"} for row in votes(("p", "q", "B", 14), ("p", "q", "A", 6), ("p", "q", "", 60))]
    rows += [row | {"prediction": "B"} for row in votes(("p", "q", "", 20))]
    found = asyncbench.rank(rows, group_column=["a", "b"])
    assert (found.best, found.groups[0].name, "judge_contradicted" in codes(found)) == (None, "p", True)
    assert asyncbench.rank(rows[14:], group_column=["a", "b"]).decided


def test_groups_that_share_no_prompt_with_each_other_are_not_told_apart():
    others = [
        row | {"by": row["by"] * 2, "of": row["of"] + 99, "prediction": row["prediction"] + 9} for row in generated()
    ]
    found = asyncbench.rank(without(generated() + others, "score"), **PAIRED)
    assert (found.decided, found.tied, "few_shared_clusters" in codes(found)) == (False, ["x", "y"], True)


def test_a_better_mix_of_subsets_does_not_win():
    rows = [row for row in generated(prompts=400) if row["set"] == (row["by"] == "x") or row["of"] % 3 == 0]
    found = asyncbench.rank(rows, group_column="by", subset_column="set")
    assert (found.best, found.decided) == ("x", True)


@pytest.mark.parametrize("sizes_of_y", [(250, 50), (50, 250)])
def test_a_sample_with_as_many_of_a_small_subset_as_of_a_large_is_neither_picked_nor_biased(sizes_of_y):
    random = np.random.default_rng(0)
    rows = [
        {"by": name, "set": subset, "prediction": truth + random.normal(), "score": truth if place < 30 else None}
        for name, mean, sizes in (("x", 1, (250, 50)), ("y", 0, sizes_of_y))
        for subset, size in enumerate(sizes)
        for place, truth in enumerate(random.normal(mean + 3 * subset, 1, size))
    ]
    found = asyncbench.rank(rows, group_column="by", subset_column="set", random_sample=True)
    assert (found.best, found.decided) == ("x", True)
    assert found.pairs[0].low < 1 < found.pairs[0].high
    assert found.groups[0].low < 1 + 3 * (50 + sizes_of_y[1]) / 600 < found.groups[0].high


def test_a_group_that_lacks_a_subset_leaves_the_whole_open():
    rows = [row for row in generated() if row["by"] == "x" or row["set"] == 0]
    found = asyncbench.rank(rows, **PAIRED, subset_column="set")
    assert (found.best, found.subsets["0"].best, "missing_subsets" in codes(found)) == (None, "x", True)


@pytest.mark.parametrize("name", verdicts.DESIGNS)
def test_simulated_designs_are_seldom_decided_wrongly(name):
    assert verdicts.measure(verdicts.DESIGNS[name], trials=4).wrong == 0


@pytest.mark.parametrize(("group", "part"), [("y", slice(None, 20)), ("x", slice(40, None))])
@pytest.mark.parametrize("lacking", [(), ("prediction",)])
def test_ratings_of_a_groups_best_or_worst_images_decide_nothing(group, part, lacking):
    rows = [
        row | {"score": None} if row["by"] == group and row["of"] not in range(60)[part] else row for row in generated()
    ]
    found = asyncbench.rank(without(rows, *lacking), **PAIRED)
    [message] = [notice.message for notice in found.warnings if notice.code == "ratings_not_random"]
    assert (found.best, found.decided, f"in {group}," in message) == (None, False, True)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("picked", ["y", "x", "xy"])
def test_a_weak_judge_does_not_let_hand_picked_ratings_decide(seed, picked):
    design = verdicts.Design(hand_picked=picked, judge_noise=6)
    found = asyncbench.rank(verdicts.table(design, np.random.default_rng(seed)), **PAIRED, subset_column="set")
    assert not found.decided
    assert found.best is None or "x" in (found.best, *found.tied)


def sampled(judge, unrated=range(1, 10)):
    """x is far better, and people rated the rows whose last digit is not among the `unrated`."""
    random = np.random.default_rng(0)
    truths = random.normal(size=400) + 2 * (np.arange(400) < 200)
    return [
        {"by": "xy"[row // 200], "prediction": judge(truth, random), "score": None if row % 10 in unrated else truth}
        for row, truth in enumerate(truths)
    ]


JUDGES = {
    "good": lambda truth, random: truth + random.normal(0, 0.5),
    "useless": lambda truth, random: random.normal(),
    "absent": lambda truth, random: None,
}


@pytest.mark.parametrize("judge", ["useless", "absent"])
def test_a_sample_that_nothing_checks_decides_only_once_it_is_said_to_be_random(judge):
    rows = sampled(JUDGES[judge])
    rows = without(rows, "prediction") if judge == "absent" else rows
    unsaid = asyncbench.rank(rows, group_column="by", fail_if_worse="y")
    assert (unsaid.best, unsaid.decided, unsaid.tied, unsaid.gate.status) == ("x", False, ["y"], "undecided")
    assert "sample_unchecked" in codes(unsaid) and "--random-sample" in repr(unsaid)
    assert re.search(rf"^ +vs {unsaid.tied[0]} .* if the sample is random$", repr(unsaid), re.MULTILINE)
    assert "more items" not in repr(unsaid)
    said = asyncbench.rank(rows, group_column="by", random_sample=True)
    assert (said.decided, said.pairs, "sample_unchecked" in codes(said)) == (True, unsaid.pairs, False)
    assert [[group.letters for group in each.groups] for each in (unsaid, said)] == [["a", "a"], ["a", "b"]]


@pytest.mark.parametrize(("judge", "unrated"), [("good", range(1, 10)), ("useless", [0])])
def test_a_lead_that_picking_cannot_explain_needs_no_word_about_the_sample(judge, unrated):
    assert asyncbench.rank(sampled(JUDGES[judge], unrated), group_column="by").decided


def test_a_judge_that_is_blind_within_one_group_does_not_vouch_for_it():
    rows = [row | {"prediction": 2} if row["by"] == "x" else row for row in sampled(JUDGES["good"])]
    assert "sample_unchecked" in codes(asyncbench.rank(rows, group_column="by"))


def test_a_sample_that_is_said_to_be_random_may_miss_a_small_subset():
    rows = [row | {"set": place % 10 == 1} for place, row in enumerate(sampled(JUDGES["useless"]))]
    assert asyncbench.rank(rows, group_column="by", subset_column="set", random_sample=True).decided


def test_a_subset_whose_sample_is_unchecked_does_not_unsettle_the_whole():
    rows = [row | {"set": place % 40 == 0} for place, row in enumerate(sampled(JUDGES["good"]))]
    rows += [row | {"set": True, "score": None} for row in rows[::8]]
    found = asyncbench.rank(rows, group_column="by", subset_column="set")
    assert any("sample_unchecked" in codes(part) for part in found.subsets.values())
    assert (found.decided, "sample_unchecked" in codes(found)) == (True, False)
    assert "if the sample is random" in repr(found)


def test_a_few_ratings_of_a_subset_that_run_against_the_judge_do_not_cancel_the_winner():
    odd = [{"by": "xy"[n % 2], "set": "rare", "prediction": -n, "score": n + n % 3 / 9} for n in range(6)]
    rows = [row | {"set": "usual"} for row in sampled(JUDGES["good"], unrated=())] + odd
    found = asyncbench.rank(rows, group_column="by", subset_column="set")
    assert (found.best, "direction_unknown" in codes(found.subsets["rare"])) == ("x", True)
    assert asyncbench.rank(rows[195:205] + odd, group_column="by", subset_column="set").best is None


def test_ratings_of_only_the_images_that_the_judge_answered_are_no_random_sample():
    rows = sampled(JUDGES["useless"], unrated=range(3, 10))
    rows[200:300] = [row | {"prediction": None, "score": None} for row in rows[200:300]]
    assert "ratings_not_random" in codes(asyncbench.rank(rows, group_column="by", random_sample=True))


def test_a_judge_vouches_only_for_the_images_that_it_saw():
    rows = [row | {"prediction": None} if row["score"] is None else row for row in sampled(JUDGES["good"])]
    assert not asyncbench.rank(rows, group_column="by").decided


def test_a_sample_that_is_plainly_picked_decides_nothing_though_it_is_said_to_be_random():
    rows = verdicts.table(verdicts.Design(hand_picked="y"), np.random.default_rng(0))
    assert asyncbench.rank(rows, **PAIRED, random_sample=True).best is None


def test_a_rubrics_attributes_weigh_alike_on_any_scales(photos):
    random = np.random.default_rng(0)
    rows = [row | {"by": row["set"]} for row in read_table(photos)]
    for row in rows:
        first = row["by"] == "a"
        row |= {"beauty": random.normal(3 + 2 * first, 0.4), "sharpness": random.normal(55 - 8 * first, 15)}
    asked = asyncbench.run(rows, model=lambda request: {"beauty": 5, "sharpness": 5}, attribute=["beauty", "sharpness"])
    found = asyncbench.rank(asyncio.run(asked), group_column="by")
    assert (found.best, found.decided, found.subsets["sharpness"].best) == ("a", True, "b")


@pytest.mark.parametrize(
    "more",
    [
        [("new", "bad", "A", 1)],
        [("new", "good", "A", 1)],
        [("new", "good", "A", 2), ("new", "good", "B", 1)],
        [("new", "bad", "A", 12)],
    ],
)
@pytest.mark.parametrize("losses", [2, 0])
def test_a_few_lucky_votes_do_not_make_the_best(more, losses):
    rows = votes(("good", "bad", "A", 198), ("good", "bad", "B", losses), *more)
    found = asyncbench.rank(rows, group_column=["a", "b"])
    assert (found.best, found.groups[0].name, found.decided) == ("good", "good", False)


def test_one_lucky_image_does_not_make_the_best():
    found = asyncbench.rank(without([*generated(), {"by": "new", "of": 0, "prediction": 9}], "score"), **PAIRED)
    assert (found.best, found.tied, "too_few_to_lead" in codes(found)) == ("x", ["new"], True)


def test_rank_asks_for_the_direction_of_truths_that_fall(cli):
    rows = [row | {"score": 50 - row["score"]} for row in generated()]
    unsaid = asyncbench.rank(rows, **PAIRED)
    assert (unsaid.best, unsaid.decided, "--lower-is-better" in repr(unsaid)) == (None, False, True)
    said = asyncbench.rank(rows, **PAIRED, lower_is_better=True)
    mean = np.mean([row["score"] for row in rows[::2]])
    assert (said.best, said.decided, said.groups[0].value, said.warnings) == ("x", True, pytest.approx(mean), [])
    assert said.pairs[0].low < -0.5 < said.pairs[0].high < 0
    assert asyncbench.rank(rows, **PAIRED, lower_is_better=False).best == "y"
    with pytest.raises(asyncbench.SetupError, match="--truth-column"):
        asyncbench.rank(without(rows, "score"), **PAIRED, lower_is_better=True)


def judges(count=300, seed=0, **noises):
    random = np.random.default_rng(seed)
    truths = random.normal(size=count)
    columns = {name: truths + random.normal(0, noise, count) for name, noise in noises.items()}
    return [{"true": truth} | {name: own[row] for name, own in columns.items()} for row, truth in enumerate(truths)]


@pytest.mark.parametrize("metric", ["srcc", "plcc_logistic"])
def test_compare_asks_for_the_direction_of_truths_that_fall(metric):
    rows = [row | {"score": -row["true"]} for row in judges(good=0.3, bad=5)]
    unsaid = asyncbench.compare(rows, prediction_column=["good", "bad"], metric=metric)
    assert (unsaid.best, unsaid.decided, "--lower-is-better" in repr(unsaid)) == (None, False, True)
    said = asyncbench.compare(rows, prediction_column=["good", "bad"], metric=metric, lower_is_better=True)
    assert (said.best, said.decided, said.warnings) == ("good", True, [])


@pytest.mark.parametrize(("noise", "best"), [(0.3, None), (2, "good")])
def test_a_model_that_runs_against_people_is_only_poor_if_another_agrees_more_strongly(noise, best):
    rows = [row | {"back": -row["back"]} for row in judges(good=0.3, back=noise)]
    options = {"prediction_column": ["good", "back"], "truth_column": "true"}
    assert asyncbench.compare(rows, **options).best == best
    assert asyncbench.compare(rows, **options, lower_is_better=False).decided


def test_a_model_that_rated_a_few_rows_is_not_the_best():
    rows = [row | {"lucky": row["true"] if place < 8 else None} for place, row in enumerate(judges(good=1, bad=3))]
    assert asyncbench.compare(rows, prediction_column=["lucky", "good", "bad"], truth_column="true").best == "good"


def calibrated(rows, labelled, **options):
    table = [row | {"score": row["true"] if place in labelled else None} for place, row in enumerate(rows)]
    said = asyncbench.export(table, "out.csv", calibrate=True, **{"prediction_column": "good"} | options)
    return said, np.array([float(row["calibrated"] or "nan") for row in read_table("out.csv")])


@pytest.mark.parametrize("good_rows", [range(200), range(500), range(200, 1000)])
def test_a_blends_figures_are_those_of_the_rows_that_it_labels(home, good_rows):
    rows = judges(1000, good=0.4, weak=2.5)
    rows = [row if place in good_rows else row | {"good": None} for place, row in enumerate(rows)]
    said, values = calibrated(rows, range(200), prediction_column=["good", "weak"])
    true, found = np.array([row["true"] for row in rows]), said.calibration["all"]
    assert found.cross_validated_srcc == pytest.approx(spearmanr(values[200:], true[200:])[0], abs=0.15)
    assert found.cross_validated_mae == pytest.approx(np.abs(values - true)[200:].mean(), abs=0.1)


@pytest.mark.parametrize("labelled", [range(20, 1000, 50), range(900, 1000), [*range(40), *range(960, 1000)]])
@pytest.mark.parametrize("scales", [{}, {"scale": (-9, 9), "truth_scale": (-4, 4)}])
def test_calibration_keeps_the_order_and_claims_nothing_beyond_its_labels(home, labelled, scales):
    rows = sorted(judges(1000, good=0.5), key=lambda row: row["good"])
    said, values = calibrated(rows, labelled, **scales)
    found, spread_out = said.calibration["all"], len(labelled) == 20
    assert (np.diff(np.delete(values, labelled)) > 0).all()
    assert found.extrapolated == min(labelled) + 999 - max(labelled)
    assert (found.cross_validated_mae is not None, codes(said)) == (
        spread_out,
        set() if spread_out else {"ratings_not_random"},
    )
    assert not scales or -4 <= values.min() < values.max() <= 4


@pytest.mark.parametrize("models", [1, 15])
def test_an_exported_column_scores_as_its_cross_validation_did(home, models):
    names = [f"m{place}" for place in range(models)]
    said, _ = calibrated(judges(100, **dict.fromkeys(names, 3)), range(40), prediction_column=names)
    scored = asyncbench.score("out.csv", prediction_column="calibrated").overall["srcc"]
    assert scored.value == pytest.approx(said.calibration["all"].cross_validated_srcc)


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("column", ["by", "of", "set"])
def test_one_long_cell_does_not_multiply_the_memory(home, column):
    rows = generated(prompts=500)
    rows[0][column] = "long " * 4000
    columns = {"cluster_column": "of", "subset_column": "set"}
    asyncbench.rank(rows, group_column="by", **columns)  # So that no import is counted.
    asyncbench.export(rows, "out.csv", calibrate=True, **columns)
    assert peak_bytes(lambda: asyncbench.rank(rows, group_column="by", by="set", **columns)) < 20e6
    assert peak_bytes(lambda: asyncbench.export(rows, "out.csv", calibrate=True, **columns)) < 20e6


def test_many_groups_by_many_values_give_only_the_leaders_pairs():
    rows = [{"by": by, "kind": row % 2, "prediction": by + row / 9} for by in range(40) for row in range(8)]
    found = asyncbench.rank(rows, group_column="by", by="kind")
    assert (len(found.pairs), {pair.a for pair in found.by["kind"]["1"].pairs}) == (780, {"39"})
