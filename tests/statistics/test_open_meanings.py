"""Where a table or a run could mean two things, the right one is found, or nothing is decided."""

import random
from pathlib import Path

import pytest

from tests.asking.common import level
from tests.harness import arguments, read_table, write_photos, write_table


def generated(rng):
    return [
        {"image": f"{number}.jpg", "generator": generator, "score": (truth := rng.random()), "prediction": truth**2}
        for generator in "xyz"
        for number in range(20)
    ]


def test_images_that_only_share_a_name_are_not_averaged(cli, home):
    result = cli("score", write_table(home / "t.csv", generated(random.Random(0))), "--json").json
    assert (result["counts"]["items"], result["overall"]["srcc"]["value"]) == (60, pytest.approx(1))


def test_raters_rows_are_known_by_any_column_of_file_names(cli, home):
    rows = [{"file": f"{n}.png", "score": n + bias, "prediction": n} for bias in (-9, 0, 9) for n in range(8)]
    result = cli("score", write_table(home / "t.csv", rows), "--json").json
    assert (result["counts"]["items"], result["overall"]["srcc"]["value"]) == (8, pytest.approx(1))


@pytest.mark.parametrize(("odd", "code"), [([-1, -1, -1], 2), ([999, 999, 1.02], 2), ([1.01, 1.02, -0.01], 0)])
def test_a_code_for_failure_is_not_taken_for_a_rating(cli, home, odd, code):
    rows = [{"score": number, "prediction": value} for number, value in enumerate([0.1, 0.5, 0.7, *odd])]
    assert cli("score", write_table(home / "t.csv", rows), "--scale", 0, 1).code == code


@pytest.mark.parametrize(
    ("ratings", "codes"),
    [
        (range(0, 100, 5), [-99]),
        (range(0, 100, 5), [999, 998]),
        ([1, 2, 3, 4, 5] * 3, [9]),
        ([1.5, 2.25, 3, 4.5] * 3, [-1]),
        ([1, 2, 3, 4, 5], [99] * 20),
        ([0, 1, 1, 0], [-999]),
    ],
)
@pytest.mark.parametrize(
    ("column", "other", "flag"), [("score", "prediction", "--truth-scale"), ("prediction", "score", "--scale")]
)
def test_a_code_for_a_missing_value_stops_the_command_until_the_scale_is_stated(
    cli, home, ratings, codes, column, other, flag
):
    rows = [{column: value, other: number} for number, value in enumerate([*ratings, *codes])]
    refused = cli("score", table := write_table(home / "t.csv", rows))
    place = f"row {len(ratings) + 2 + codes.index(min(codes))}, column '{column}': the ratings include {min(codes)},"
    assert (refused.code, place in refused.err, f"with {flag} LOW HIGH" in refused.err) == (2, True, True)
    stated = cli("score", table, "--scale", -999, 999, "--truth-scale", -999, 999, "--json")
    assert stated.json["overall"]["srcc"]["n"] == len(rows)


@pytest.mark.parametrize(
    "truths",
    [
        [*range(20), 4312],
        [number / 10 for number in range(-10, 11)] + [-4.7],
        [*range(1, 11), 2, 85, 91, 99],
        [*range(40, 100, 5), 0],
        [-1, 0, 1, 2, 3] * 3,
        [1, 2, 9],
    ],
)
def test_an_outlier_that_looks_like_no_code_is_a_truth(cli, home, truths):
    table = write_table(home / "t.csv", [{"score": truth, "prediction": truth} for truth in truths])
    assert cli("score", table, "--json").json["overall"]["srcc"]["n"] == len(truths)


@pytest.mark.parametrize("flags", [(), ("--attribute", "score", "--attribute", "size"), ("--draw-pairs", 5)])
def test_a_code_among_the_truths_is_found_before_anything_is_bought(cli, server, home, flags):
    first, *rows = read_table(write_photos(home, 12))
    refused = cli("run", *arguments(write_table(home / "coded.csv", [first | {"score": -99}, *rows]), server, *flags))
    assert (refused.code, "row 2, column 'score': the ratings include -99" in refused.err) == (2, True)
    assert not server.bought


def test_runs_that_saw_different_pictures_have_no_winner_until_they_are_resumed(cli, server, photos):
    server.answer = lambda asked: str(level(asked.image)) if asked.model == "good" else str(int(asked.key, 16) % 100)
    cli("run", *arguments(photos, server, "--model", "good", out="good"))
    Path("images/0001.jpg").write_bytes(Path("images/0002.jpg").read_bytes())
    cli("run", *arguments(photos, server, "--model", "poor", out="poor"))
    mixed = cli("compare", "good", "poor", "--json")
    assert (mixed.json["best"], "0001.jpg" in mixed.warnings["different_images"]) == (None, True)
    cli("resume", "good")
    assert cli("compare", "good", "poor", "--json").json["best"] == "good"


@pytest.mark.parametrize(
    ("prompt", "best"),
    [
        ("Rate it from 1 (best) to 5 (worst).", None),
        ("Rate it from 1 to 5. Lower is better.", None),
        ("Rate it from 1 (worst) to 5 (best).", "light"),
    ],
)
def test_a_scale_that_counts_down_crowns_no_group(cli, server, home, prompt, best):
    rows = read_table(write_photos(home, 12))
    groups = [{"image": row["image"], "group": "light" if float(row["score"]) > 50 else "dark"} for row in rows]
    server.answer = lambda asked: str(1 + level(asked.image) / 25)
    model = ("--provider", "openai", "--base-url", server.url(), "--prompt", prompt, "--out", "run")
    cli("run", write_table(home / "groups.csv", groups), *model)
    assert cli("rank", "run", "--group-column", "group", "--json").json["best"] == best
