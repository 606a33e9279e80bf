"""Ratings are pooled only where it is sure who gave them, on what scale, and which way that runs."""

from pathlib import Path

import pytest

from tests.harness import arguments, read_table, write_table

IMAGES = [f"images/{number:04}.jpg" for number in range(20)]
RISING = [1 + number // 4 for number in range(20)]
FALLING = RISING[::-1]
MEANS = [1.1 + number / 6 for number in range(20)]
SURVEY = {"rater": "Ann", "scale": "1 to 5", "sitting": "s1", "revision": 9}


def save(name, scores, images=IMAGES, **cells):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    rows = [{"image": image, "score": score} | cells for image, score in zip(images, scores, strict=False)]
    return "--truths", write_table(Path(name), rows)


@pytest.fixture
def score(cli, home):
    rows = [{"image": image, "prediction": n} for image, n in zip(IMAGES, RISING, strict=True)]
    return lambda *flags: cli("score", write_table(home / "judged.csv", rows), *flags, "--json")


def raters_in(scored):
    return {rater["name"]: rater["items"] for rater in scored.json["subsets"]["all"]["human"]["raters"]}


def assert_refused(finished, *causes):
    assert (finished.code, [cause for cause in causes if cause not in finished.err]) == (2, []), finished.err


@pytest.mark.parametrize("source", [("dmos.toml",), ("photos.csv", "--attribute", "quality", "--lower-is-better")])
def test_other_truths_dont_take_the_direction_of_a_runs_own(cli, server, photos, source):
    text = 'title = "D"\ndata = "photos.csv"\nattribute = "quality"\nlower_is_better = true\n'
    Path("dmos.toml").write_text(text, encoding="utf-8")
    cli("run", *source, "--provider", "openai", "--base-url", server.url(), "--out", "run")
    cli("survey", "run", "--html", "rate.html", "--limit", 2)
    assert "from 0, the lowest that you can imagine" in " ".join(Path("rate.html").read_text(encoding="utf-8").split())

    def srcc(*flags):
        return cli("score", "run", *flags, "--json").json["overall"]["srcc"]["value"]

    images = [row["image"] for row in sorted(read_table(photos), key=lambda row: float(row["score"]))][::2]
    mos, dmos = save("mos.csv", RISING, images), save("dmos.csv", FALLING, images)
    assert_refused(cli("score", "run", *mos), "--lower-is-better=false")
    assert (right := srcc(*mos, "--lower-is-better=false")) > 0.9
    assert srcc(*dmos, "--lower-is-better") == pytest.approx(right)
    assert srcc(*save("ann.csv", RISING, images, **SURVEY)) == pytest.approx(right)


def test_a_survey_is_turned_round_to_join_truths_that_fall(score):
    both = *save("dmos.csv", FALLING[:10]), *save("ann.csv", RISING[10:], IMAGES[10:], **SURVEY)
    assert score(*both, "--lower-is-better").json["overall"]["srcc"]["value"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("means", "cells", "others"), [(MEANS, {}, {}), (RISING, {}, SURVEY), (RISING, {"consensus": 3}, {})]
)
def test_means_and_exports_are_not_raters(score, means, cells, others):
    save("all/means.csv", means, **cells)
    save("all/ann.csv", FALLING[:5], **others)
    assert_refused(score("--truths", "all"), "means.csv seems to hold means")


def test_means_join_ratings_of_other_images(score):
    save("new/ann.csv", RISING[10:], IMAGES[10:])
    save("new/bob.csv", RISING[10:], IMAGES[10:])
    scored = score("--truths", "new", *save("new/means.csv", MEANS[:10]))
    assert (raters_in(scored), scored.json["overall"]["srcc"]["n"]) == ({"ann": 10, "bob": 10}, 20)


def test_one_name_is_one_person_unless_two_files_disagree(score):
    save("all/a.csv", RISING[:10], **SURVEY)
    save("all/b.csv", RISING[8:], IMAGES[8:], **SURVEY | {"rater": "ANN", "sitting": "s2"})
    save("all/c.csv", RISING, rater="Bob")
    assert raters_in(score("--truths", "all")) == {"Ann": 20, "Bob": 20}
    save("all/b.csv", FALLING, **SURVEY | {"sitting": "s2"})
    assert_refused(score("--truths", "all"), "a.csv", "b.csv", "'Ann'")


def test_files_of_one_name_in_two_folders_are_two_raters_and_no_subfolder_is_passed_over(score):
    save("labs/a/p0.csv", RISING)
    save("labs/b/p0.csv", FALLING[:12])
    save("labs/.old/p0.csv", FALLING)
    assert raters_in(score("--truths", "labs")) == {"a/p0": 20, "b/p0": 12}
    save("labs/a/late/p1.csv", RISING[:11])
    assert_refused(score("--truths", "labs/a"), "late holds tables too")
    assert raters_in(score("--truths", "labs/a", "--truths", "labs/a/late")) == {"p0": 20, "late/p1": 11}


@pytest.mark.parametrize(
    ("usual", "odd", "cause"),
    [
        (RISING, [-99, *RISING[1:]], "include -99"),
        (RISING, [9, *RISING[1:]], "include 9"),
        ([20 * n for n in RISING], [-99, 50], "include -99"),
        (RISING, [25 * (n - 1) for n in RISING], "'eve' go up to 100"),
        ([20 * n for n in RISING], RISING, "'eve' go up to 5"),
    ],
)
def test_ratings_off_the_others_scale_are_refused_until_the_scale_is_stated(score, usual, odd, cause):
    files = *save("ann.csv", usual), *save("bob.csv", usual), *save("eve.csv", odd)
    assert_refused(score(*files), cause, "--truth-scale")
    assert len(raters_in(score(*files, "--scale", 1, 5, "--truth-scale", -99, 100))) == 3


@pytest.mark.parametrize("harsh", [[1] * 20, [1, *range(12, 31)]])
def test_a_harsh_rater_is_on_the_scale(score, harsh):
    usual = RISING if max(harsh) < 5 else range(80, 100)
    assert len(raters_in(score(*save("ann.csv", usual), *save("bob.csv", usual), *save("eve.csv", harsh)))) == 3


def test_a_code_among_a_tables_own_ratings_is_found_before_anything_is_bought(cli, server, photos):
    _, table = save("rated.csv", [-99, *RISING[1:]], rater="ann")
    assert_refused(cli("run", *arguments(table, server)), "include -99")
    assert not server.bought


@pytest.mark.parametrize(
    ("raters", "other"), [(("r1", "r2"), "rating sd"), (("r_ann", "r_bob"), "r_mean"), (("r1", "r2"), "rt")]
)
def test_a_pattern_that_fits_more_than_raters_is_refused(score, raters, other):
    truths = save("wide.csv", RISING, **dict.fromkeys((*raters, other), 3))
    assert_refused(score(*truths, "--truth-column", "r*"), f"fits '{other}'")


def test_paths_from_another_machine_fit_unless_two_fit_one_image(score):
    moved = ["C:\\exp\\" + image.replace("/", "\\") for image in IMAGES]
    srcc = score(*save("t.csv", RISING, moved)).json["overall"]["srcc"]
    assert (srcc["n"], srcc["value"]) == (20, pytest.approx(1))
    assert_refused(score(*save("t.csv", RISING, [f"D:/other/{IMAGES[0]}", *moved])), "both fit")
