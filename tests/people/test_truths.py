"""People's ratings, in the layouts that studies store them in, joined to runs and tables."""

from pathlib import Path

import pytest

from asyncbench.config.options import TuneOptions
from asyncbench.tuning.lessons import lessons_of, read_source
from tests.harness import arguments, read_table, write_table

SCORES = {"ann": [1, 2, 4, 5, None], "bob": [2, 1, 5, 4, 3], "007": [1, 3, None, 5, 4]}
MEANS = [4 / 3, 2, 4.5, 14 / 3, 3.5]
IMAGES = [f"images/{number:04}.jpg" for number in range(5)]
LONG = [
    {"rater": rater, "image": image, "score": score}
    for rater, scores in SCORES.items()
    for image, score in zip(IMAGES, scores, strict=True)
    if score
]
WIDE = [{"image": image} | {f"by {rater}": SCORES[rater][n] for rater in SCORES} for n, image in enumerate(IMAGES)]


@pytest.fixture
def judged(home):
    return write_table(home / "judged.csv", [{"image": image, "prediction": n} for n, image in enumerate(IMAGES)])


@pytest.fixture
def exported(cli):
    def call(*words, column="consensus"):
        finished = cli("export", *words, "--to", "out.csv")
        assert finished.code == 0, finished.err
        return [row[column] for row in read_table("out.csv")]

    return call


def save(name, rows):
    Path(name).parent.mkdir(exist_ok=True)
    return write_table(Path(name), rows)


def a_file_each():
    for rater in SCORES:
        rows = [{"image": row["image"], "score": row["score"]} for row in LONG if row["rater"] == rater]
        save(f"each/{rater}.csv", rows)
    return ("--truths", "each")


LAYOUTS = {
    "a row each": lambda: ("--truths", save("long.csv", LONG)),
    "a named column": lambda: (
        *("--truths", save("long.csv", [{"who": r["rater"], "image": r["image"], "liking": r["score"]} for r in LONG])),
        *("--rater-id-column", "who", "--truth-column", "liking"),
    ),
    "a column each": lambda: ("--truths", save("wide.csv", WIDE), "--truth-column", "by *"),
    "a file each": a_file_each,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_truths_and_raters(cli, judged, exported, layout):
    flags = LAYOUTS[layout]()
    assert list(map(float, exported(judged, *flags))) == pytest.approx(MEANS)
    assert exported(judged, *flags, column="raters") == ["3", "3", "2", "3", "2"]
    raters = cli("score", judged, *flags, "--json").json["subsets"]["all"]["human"]["raters"]
    assert {rater["name"].removeprefix("by "): rater["items"] for rater in raters} == {"ann": 4, "bob": 5, "007": 4}


@pytest.mark.parametrize(("rows", "flags"), [(LONG, ()), (WIDE, ("--truth-column", "by *"))])
def test_a_table_of_raters_scores_is_run_as_it_is(cli, server, photos, exported, rows, flags):
    run = cli("run", *arguments(save("rated.csv", rows), server, *flags), "--json").json
    assert (len(server.bought), len(run["subsets"]["all"]["human"]["raters"])) == (5, 3)
    assert dict(zip(exported("run", column="image"), map(float, exported("run")), strict=True)) == pytest.approx(
        dict(zip(IMAGES, MEANS, strict=True))
    )
    assert exported("run", "--consensus", "p910") != exported("run")


def test_ratings_that_come_later_join_a_folders_run_and_nothing_is_bought(cli, server, photos):
    for name in ("a", "b"):
        cli("run", *arguments("images", server, out=name))
    bought, truths = len(server.bought), ("--truths", photos)
    assert cli("score", "a", *truths, "--json").json["overall"]["srcc"]["value"] > 0.9
    assert [model["items"] for model in cli("compare", "a", "b", *truths, "--json").json["models"]] == [40, 40]
    assert cli("export", "a", *truths, "--calibrate", "--to", "out.csv", "--json").json["calibration"]["all"]["n"] == 40
    assert cli("run", *arguments("images", server, *truths, out="a"), "--json").json["overall"]["srcc"]["n"] == 40
    photos.unlink()
    kept = cli("score", "a", "--json")
    assert (kept.json["overall"]["srcc"]["n"], "stored_truths" in kept.warnings) == (40, True)
    assert len(server.bought) == bought


def test_each_attribute_of_a_rubric_takes_its_own_column(cli, server, photos, exported):
    server.answer = lambda _: '{"x": 1, "y": 2}'
    cli("run", *arguments("images", server, "--attribute", "x", "--attribute", "y"))
    truths = ("--truths", save("t.csv", [{"rater": "ann", "image": "0000.jpg", "y": 5, "x": 2}]))
    assert [exported("run", *truths, column=f"consensus_{name}")[:2] for name in "xy"] == [["2.0", ""], ["5.0", ""]]


def test_votes_on_pairs_are_joined_whichever_way_round_they_list_the_images(cli, server, photos, exported):
    server.answer = lambda _: "A"
    pairs = save("pairs.csv", [{"left": IMAGES[0], "right": IMAGES[1]}, {"left": IMAGES[2], "right": IMAGES[3]}])
    asked = ("--provider", "openai", "--base-url", server.url(), "--attribute", "beauty", "--out", "run")
    cli("run", pairs, "--pair", "left", "right", *asked)
    votes = [("ann", 0, 1, "A"), ("ann", 0, 1, "A"), ("bob", 1, 0, "A"), ("ann", 3, 2, "A")]
    rows = [{"rater": who, "image_a": IMAGES[a], "image_b": IMAGES[b], "winner": won} for who, a, b, won in votes]
    assert exported("run", "--truths", save("votes.csv", rows)) == ["tie", "B"]


def test_an_image_that_was_asked_about_with_two_captions_keeps_them_apart(cli, server, photos, exported):
    table = save("captions.csv", [{"image": IMAGES[0], "caption": caption} for caption in ("a cat", "a dog")])
    asked = ("--provider", "openai", "--base-url", server.url(), "--attribute", "fit", "--prompt", "{caption}")
    cli("run", table, *asked, "--out", "run")
    truths = save("t.csv", [{"image": IMAGES[0], "caption": "a dog", "fit": 4}])
    assert exported("run", "--truths", truths) == ["", "4.0"]
    assert "several texts" in cli("score", "run", "--truths", save("t.csv", [{"image": IMAGES[0], "fit": 4}])).err


def test_someone_who_rated_twice_and_a_file_that_came_twice_count_once(cli, judged, exported):
    save("each/ann.csv", twice := [{"image": IMAGES[0], "score": score} for score in (1, 2)])
    save("each/ann (1).csv", twice)
    save("each/bob.csv", [{"image": IMAGES[0], "score": 4.5}])
    assert exported(judged, "--truths", "each")[0] == "3.0"
    scored = cli("score", judged, "--truths", "each", "--json")
    assert "ann" in scored.warnings["repeated_files"]
    raters = scored.json["subsets"]["all"]["human"]["raters"]
    assert {rater["name"]: rater["repeat_difference"] for rater in raters} == {"ann": 1, "bob": None}


@pytest.mark.parametrize(
    "name", ["0001.jpg", "0001", "IMAGES\\0001.JPG", "../images/0001.jpg", "{home}/images/0001.jpg"]
)
def test_a_row_may_name_its_image_by_any_end_of_its_path(judged, exported, home, name):
    truths = save("t.csv", [{"image": name.format(home=home), "score": 4}])
    assert exported(judged, "--truths", truths) == ["", "4.0", "", "", ""]


def test_rows_that_match_no_item_are_counted_and_shown(cli, judged):
    strays = [{"rater": "ann", "image": name, "score": 3} for name in ("other/0001.jpg", "images/0001.png")]
    warning = cli("score", judged, "--truths", save("t.csv", LONG + strays), "--json").warnings["unmatched_truths"]
    assert ("2 of the 15 rows" in warning, "other/0001.jpg" in warning) == (True, True)
    refused = cli("score", judged, "--truths", save("t.csv", strays))
    assert (refused.code, "No row" in refused.err) == (2, True)


def test_truths_that_are_set_aside_are_pointed_out(cli, home):
    table = save("own.csv", [{"image": image, "prediction": 1, "score": 2} for image in IMAGES])
    assert "4 without" in cli("score", table, "--truths", save("t.csv", LONG[:1]), "--json").warnings["truths_replaced"]


def test_peoples_ratings_alone_rank_the_groups(cli, generated):
    rows = [
        {
            "rater": rater,
            "image": row["image"],
            "beauty": 1 + 3 * (row["generator"] == "plain") + (n + len(rater)) % 3 / 2,
        }
        for n, row in enumerate(read_table(generated))
        for rater in ("ann", "anna")
    ]
    table = save("plain.csv", [{key: row[key] for key in ("image", "generator")} for row in read_table(generated)])
    ranked = cli("rank", table, "--group-column", "generator", "--truths", save("t.csv", rows), "--json").json
    assert (ranked["best"], ranked["decided"], ranked["method"][:14]) == ("plain", True, "people's means")


@pytest.mark.parametrize(
    ("rows", "flags", "cause"),
    [
        (LONG, ("--truths", "nowhere"), "neither a table nor a folder"),
        (LONG, ("--truth-column", "mos"), "no column 'mos'"),
        (LONG, ("--rater-id-column", "who"), "no column 'who'"),
        (LONG[:4], ("--consensus", "p910"), "two raters or more"),
        (WIDE, (), "--truth-column"),
        ([LONG[0] | {"score": "good"}], (), "row 2, column 'score': 'good' is not a number"),
        ([LONG[0] | {"scale": s, "sitting": s, "revision": 1} for s in ("1 to 5", "1 to 7")], (), "different scales"),
    ],
)
def test_truths_that_cant_be_read_for_sure_are_refused(cli, judged, rows, flags, cause):
    refused = cli("score", judged, "--truths", save("t.csv", rows), *flags)
    assert (refused.code, cause in refused.err) == (2, True), refused.err


def test_a_name_that_fits_two_images_is_refused(cli, home):
    table = save("judged.csv", [{"image": f"{folder}/1.jpg", "prediction": 1} for folder in "ab"])
    assert (
        "fits 'a/1.jpg' and 'b/1.jpg'"
        in cli("score", table, "--truths", save("t.csv", [{"image": "1.jpg", "score": 1}])).err
    )


def test_a_scorer_learns_the_joined_ratings_and_not_the_runs_predictions(cli, server, photos):
    cli("run", *arguments("images", server))
    rows = [{"image": row["image"], "score": 1 + n % 5} for n, row in enumerate(read_table(photos)[:12])]
    options = TuneOptions(model="encoder", out="scorer", truths=[save("t.csv", rows)])
    for source in ("run", "images"):
        (lesson,) = lessons_of(read_source(source, options), options)
        assert list(lesson.labels) == [row["score"] for row in rows]


def test_a_studys_truths_start_from_its_file(cli, server, photos):
    text = f'benchmark = "../images"\nattribute = "beauty"\ntruths = ["../{photos.name}"]\nlimit = 8\n'
    for name in "ab":
        text += f'[[models]]\nprovider = "vllm"\nmodel = "{name}"\nbase_url = "{server.url("vllm")}"\n'
    Path("plans").mkdir()
    Path("plans/study.toml").write_text(text, encoding="utf-8")
    assert [model["items"] for model in cli("study", "plans/study.toml", "--json").json["models"]] == [8, 8]
