"""Ranking what made the images, through the command and the Python function."""

import asyncio
from pathlib import Path

import numpy as np
import pytest
from PIL import ImageStat
from scipy.stats import ttest_1samp

import asyncbench
from perf import ranking
from tests.harness import read_table, write_photos, write_table
from tests.statistics.made_up import codes

pytestmark = pytest.mark.filterwarnings("error")
SIDES = ("--group-column", "a", "--group-column", "b")


def rated(kept=20, prompts=100, seed=0):
    """People prefer z to y to x, and the model flatters x."""
    random = np.random.default_rng(seed)
    rows = []
    for prompt, ease in enumerate(random.normal(size=prompts)):
        for name, mean, bias in (("x", 2, 30), ("y", 3, 0), ("z", 4, 0)):
            truth = mean + ease + random.normal(0, 0.3)
            prediction = 10 * truth + bias + random.normal(0, 2)
            rows.append({"by": name, "of": prompt, "prediction": prediction, "score": truth if prompt < kept else None})
    return rows


def votes(*results):
    """Each is two groups, a winner, and how often."""
    return [{"a": a, "b": b, "winner": winner} for a, b, winner, count in results for _ in range(count)]


def names(found):
    return [group.name for group in found.groups]


def test_a_few_human_ratings_undo_the_models_favour(cli, home):
    table = write_table(home / "rated.csv", rated())
    found = cli("rank", table, "--group-column", "by", "--cluster-column", "of", "--json").json
    assert (found["best"], found["decided"], found["measure"], found["warnings"]) == ("z", True, "human_mean", [])
    for group, mean in zip(found["groups"], (4, 3, 2), strict=True):
        assert (group["low"] < mean < group["high"], group["items"], group["rated"]) == (True, 100, 20)
    said = cli("rank", table, "--group-column", "by").out
    assert "random sample" in said
    assert "% narrower than people's ratings alone" in said


def test_without_human_ratings_the_ranking_is_the_models_own_and_warns():
    found = asyncbench.rank(rated(kept=0), group_column="by")
    assert (found.best, found.measure, codes(found)) == ("x", "model_mean", {"judge_unchecked"})
    assert list(found.to_pandas()["name"]) == ["x", "z", "y"]
    assert "judge_unchecked" in repr(found)
    assert "<table>" in found._repr_html_()


def test_shared_prompts_pair_the_differences():
    alone, paired = (asyncbench.rank(rated(), group_column="by", cluster_column=of).pairs[0] for of in (None, "of"))
    assert paired.high - paired.low < 0.7 * (alone.high - alone.low)


def test_a_group_with_too_few_ratings_has_no_value_and_leaves_the_top_open():
    rows = [row | {"score": None} if row["by"] == "x" and row["of"] > 2 else row for row in rated()]
    found = asyncbench.rank(rows, group_column="by")
    assert (names(found), found.groups[2].value, found.decided, found.tied) == (["z", "y", "x"], None, False, ["x"])
    assert (codes(found), found.more_ratings) == ({"few_ratings"}, 2)
    assert "at least 2 more human ratings" in repr(found)


def test_peoples_ratings_alone_give_students_interval():
    rows = [{"by": row["by"], "score": row["score"]} for row in rated()]
    found, scores = asyncbench.rank(rows, group_column="by"), [row["score"] for row in rows[2:60:3]]
    assert (found.groups[0].low, found.groups[0].high) == pytest.approx(ttest_1samp(scores, 0).confidence_interval())
    assert (found.narrowing, "model" in repr(found).lower()) == (None, False)


def test_rows_without_a_group_or_an_answer_are_owned_up_to():
    rows = rated()
    rows[0]["by"] = rows[1]["prediction"] = None
    assert codes(asyncbench.rank(rows, group_column="by")) == {"no_group", "unjudged_items"}


@pytest.mark.parametrize("misspelt", [str.swapcase, "{}.".format, lambda name: chr(ord(name[0]) + 0xFEE0) + name[1:]])
def test_a_group_that_is_spelt_in_two_ways_is_pointed_out(misspelt):
    rows = rated()
    name = rows[0]["by"]
    for row in rows[:150]:
        row["by"] = misspelt(name) if row["by"] == name else row["by"]
    found = asyncbench.rank(rows, group_column="by")
    [message] = [notice.message for notice in found.warnings if notice.code == "similar_groups"]
    assert (len(found.groups), f"'{name}'" in message, f"'{misspelt(name)}'" in message) == (4, True, True)


def test_a_line_break_in_a_groups_name_is_a_space():
    spaced = [row | {"by": f"{row['by']} large"} for row in rated()]
    broken = [row | {"by": row["by"].replace(" ", "\n")} for row in spaced[:100]] + spaced[100:]
    assert asyncbench.rank(broken, group_column="by").groups == asyncbench.rank(spaced, group_column="by").groups


def test_each_subset_is_ranked_too():
    rows = [row | {"set": "even" if row["of"] % 2 == 0 else "odd"} for row in rated()]
    found = asyncbench.rank(rows, group_column="by", subset_column="set")
    alone = asyncbench.rank(rows, group_column="by", subset_column="set", subset="odd")
    assert (found.groups[0].items, found.subsets["odd"].groups, alone.subsets) == (100, alone.groups, {})
    by = asyncbench.rank(rows, group_column="by", by="set")
    assert (by.by["set"]["odd"].groups, "By set" in repr(by)) == (alone.groups, True)


def test_what_is_wrong_with_one_values_ranking_is_said_under_its_table():
    rows = [
        {"by": by, "kind": "rare" if row < 2 else "usual", "prediction": by + row / 9}
        for by in (1, 2)
        for row in range(30)
    ]
    found = asyncbench.rank(rows, group_column="by", by="kind")
    (few,) = (warning for warning in found.by["kind"]["rare"].warnings if warning.code == "few_clusters")
    assert f"In rare: {few.message}" in " ".join(repr(found).split())
    assert "In usual" not in repr(found)


def test_a_rubric_is_ranked_by_each_attribute_and_by_their_mean(home):
    rows = read_table(write_photos(home, 20))
    table = [row | {"light": row["score"], "by": "xy"[float(row["score"]) > 50]} for row in rows]

    def judge(request):
        light = ImageStat.Stat(request.images[0]).mean[0] / 2.55
        return f'{{"light": {light:.1f}, "gloom": {(100 - light) / 2:.1f}}}'

    run = asyncio.run(asyncbench.run(table, model=judge, attribute=["light", "gloom"], progress=False))
    found = asyncbench.rank(run, group_column="by")
    light, gloom = found.subsets.values()
    assert (light.best, light.measure, gloom.best, gloom.measure) == ("y", "human_mean", "x", "model_mean")
    assert found.groups[0].value == pytest.approx((light.groups[0].model_mean + gloom.groups[1].value) / 2)


def test_a_tie_is_half_a_win_and_a_winner_may_be_named(cli, home):
    table = write_table(home / "votes.csv", votes(("p", "q", "p", 20), ("q", "p", "tie", 20), ("p", "q", "", 1)))
    found = cli("rank", table, *SIDES, "--json")
    assert [(g["name"], g["wins"], g["items"]) for g in found.json["groups"]] == [("p", 30, 40), ("q", 10, 40)]
    assert (found.json["pairs"][0]["difference"], set(found.warnings)) == (pytest.approx(np.log(3)), {"unjudged_items"})


def test_a_group_that_never_lost_is_first_without_a_strength():
    rows = votes(("p", "q", "A", 9), ("q", "p", "A", 3), ("top", "p", "A", 6), ("low", "q", "B", 6))
    found = asyncbench.rank(rows, group_column=["a", "b"])
    assert (names(found), found.best, found.decided) == (["top", "p", "q", "low"], "top", False)
    assert (found.groups[0].value, codes(found)) == (None, {"never_lost", "never_won"})


def test_groups_that_never_met_are_not_ranked():
    rows = votes(("p", "q", "A", 5), ("p", "q", "B", 5), ("r", "s", "tie", 5))
    found = asyncbench.rank(rows, group_column=["a", "b"])
    assert (found.best, found.pairs, codes(found)) == (None, [], {"never_met"})
    assert "(p, q), (r, s)" in repr(found)


def test_a_models_pairs_are_ranked_and_one_that_always_says_a_ranks_nothing(cli, home):
    rows = read_table(write_photos(home, 30))
    table = [row | {"by": "xy"[float(row["score"]) + 40 * (place % 2) > 70]} for place, row in enumerate(rows)]

    def brighter(request):
        first, second = (ImageStat.Stat(image).mean[0] for image in request.images)
        return "A" if first > second else "B"

    def ranked(model):
        run = asyncio.run(asyncbench.run(table, model=model, attribute="light", draw_pairs=80, progress=False))
        return run, asyncbench.rank(run, group_column=["by_a", "by_b"])

    run, found = ranked(brighter)
    assert (found.best, found.measure, "judge_unchecked" in codes(found)) == ("y", "strength", False)
    asyncbench.export(run, "pairs.csv")
    assert asyncbench.rank("pairs.csv", group_column=["by_a", "by_b"]).groups == found.groups
    assert asyncbench.score("pairs.csv").overall["accuracy"] == run.overall["accuracy"]
    _, biased = ranked(lambda request: "A")
    assert (biased.best, codes(biased) >= {"position_bias", "judge_uncorrected"}) == (None, True)


def test_a_column_of_winners_that_holds_other_letters_is_of_questions():
    rows = [{"winner": letter, "prediction": "C"} for letter in "ABC"]
    assert asyncbench.score(rows, truth_column="winner").metric == "accuracy"


def test_simulated_votes_are_covered():
    random = np.random.default_rng(0)
    true, hits = np.array([0.8, 0.2, -0.3, -0.7]), []
    for _ in range(100):
        a, b = random.integers(4, size=(2, 200))
        wins = random.random(200) < 1 / (1 + np.exp(true[b] - true[a]))
        rows = [{"a": a, "b": b, "winner": "BA"[won]} for a, b, won in np.array([a, b, wins]).T.tolist()]
        hits += [g.low <= true[int(g.name)] <= g.high for g in asyncbench.rank(rows, group_column=["a", "b"]).groups]
    assert 0.92 <= np.mean(hits) <= 0.98


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (rated(), {}, "--group-column generator"),
        (rated(), {"group_column": "bye"}, "did you mean 'by'"),
        (rated(), {"group_column": "prediction"}, "2 to 200 groups, and there are 300 in prediction"),
        (rated(), {"group_column": "by", "prediction_column": ["prediction", "of"]}, "one judge"),
        (rated(), {"group_column": ["by", "of"]}, "names no winner"),
        ([row | {"prediction": 1e300} for row in rated()], {"group_column": "by"}, "too large"),
        (votes(("p", "q", "A", 3)), {"group_column": "a"}, "Give --group-column twice"),
        ([{"answer": "A", "prediction": "B", "by": "x"}], {"group_column": "by"}, "has questions"),
    ],
)
def test_what_cannot_be_ranked_is_refused(rows, options, cause):
    with pytest.raises(asyncbench.SetupError, match=cause):
        asyncbench.rank(rows, **options)


def test_a_ranking_has_report_files(cli, home):
    table = write_table(home / "rated.csv", rated())
    files = ("--csv", "r.csv", "--markdown", "r.md", "--latex", "r.tex", "--html", "r.html")
    found = cli("rank", table, "--group-column", "by", *files, "--json")
    assert ([row["name"] for row in read_table("r.csv")], found.warnings) == (["z", "y", "x"], {})
    for name in ("r.md", "r.tex", "r.html"):
        assert f"{found.json['groups'][0]['value']:.3f}" in (home / name).read_text(encoding="utf-8")


def test_real_judges_and_30_truths_rank_the_generators(reference_data):
    coverage, width, right_first, _ = np.mean(list(ranking.measure(reference_data, draws=1).values()), axis=0)
    assert (coverage >= 0.92, width <= 1, right_first >= 0.95) == (True, True, True)


def test_a_real_judge_alone_puts_the_wrong_generator_first_and_is_warned_of(cli, reference_data):
    rows = [row | {"score": ""} for row in read_table(reference_data / "agiqa/judges.csv")]
    table = write_table(Path("judges.csv"), rows)
    found = cli("rank", table, "--group-column", "generator", "--prediction-column", "idefics", "--json")
    assert (found.json["best"], set(found.warnings)) == ("xl2.2_normal", {"judge_unchecked"})


def test_real_votes_give_the_known_strengths(cli, reference_data):
    found = cli("rank", reference_data / "votes/tone_mapping.csv", *SIDES, "--prediction-column", "winner", "--json")
    values = [group["value"] for group in found.json["groups"]]
    assert (found.json["best"], found.warnings) == ("irawan05", {})
    assert values == pytest.approx([1.187, 0.678, 0.425, 0.046, -0.118, -0.628, -1.590], abs=0.002)
