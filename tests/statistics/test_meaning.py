"""What a table's truths mean: their direction, their scale, their codes, and rows that repeat an item."""

import asyncio

import numpy as np
import pytest
from PIL import ImageStat

import asyncbench
from tests.harness import arguments, read_table, write_photos, write_table
from tests.statistics.made_up import codes

SIDES = ["a", "b"]


def light(request):
    return ImageStat.Stat(request.images[-1]).mean[0] / 2.55


@pytest.fixture
def dmos(home):
    """A table whose truths fall as the images get brighter."""
    rows = read_table(write_photos(home, 24))
    by = ["dark", "bright"]
    table = [row | {"score": 100 - float(row["score"]), "by": by[float(row["score"]) > 50]} for row in rows]
    return write_table(home / "dmos.csv", table)


def run(table, **options):
    return asyncio.run(asyncbench.run(table, **{"model": light, "scale": (0, 100), "progress": False} | options))


def test_lower_is_better_can_be_said_before_or_after_a_run_is_bought(dmos, cli):
    plain = run(dmos)
    later = cli("score", plain.run, "--lower-is-better", "--json").json["overall"]
    again = run(dmos, lower_is_better=True)
    assert (plain.overall["srcc"].value < -0.99, "below_chance" in codes(plain)) == (True, True)
    assert (again.run, again.requests, "below_chance" in codes(again)) == (plain.run, 24, False)
    assert (later["srcc"]["value"] > 0.99, later["mae"]["value"] < 2) == (True, True)
    assert later == again.to_dict()["overall"] == cli("score", again.run, "--json").json["overall"]
    assert cli("score", again.run, "--lower-is-better=false", "--json").json["overall"] == plain.to_dict()["overall"]


def test_a_direction_that_one_run_was_given_holds_for_a_baseline(dmos):
    told = run(dmos, lower_is_better=True)
    baseline = [{"image": row["image"], "prediction": -float(row["score"])} for row in read_table(dmos)]
    assert [model.value > 0.99 for model in asyncbench.compare(told, baseline).models] == [True, True]


def test_drawn_pairs_are_won_by_the_lower_truth(dmos):
    def brighter(request):
        first, second = (ImageStat.Stat(image).mean[0] for image in request.images)
        return "AB"[first < second]

    asking = {"model": brighter, "scale": None, "attribute": "light", "draw_pairs": 12}
    plain = run(dmos, **asking)
    assert plain.overall["accuracy"].value == 0
    assert asyncbench.score(plain.run, lower_is_better=True).overall["accuracy"].value == 1
    told = run(dmos, **asking, lower_is_better=True)
    assert (told.overall["accuracy"].value, told.requests) == (1, plain.requests)


def test_a_shot_shows_a_low_truth_as_a_high_rating(dmos, server, cli):
    def shown(*more):
        assert cli("run", *arguments(dmos, server, "--shots", 1, "--limit", 2, *more, out=f"run{len(more)}")).code == 0
        said = cli("show", f"run{len(more)}", "--json").json["items"][0]["replies"][0]["request"]
        return next(float(each["text"]) for each in said if each["role"] == "assistant")

    assert shown() + shown("--lower-is-better") == 100


def test_a_flag_about_the_truths_is_never_ignored(dmos, cli, home):
    assert "--lower-is-better" in cli("score", dmos, "--truth-scale", 100, 0).err
    with pytest.raises(asyncbench.SetupError, match="these truths are choices"):
        asyncbench.score([{"winner": "A", "prediction": "B"}], lower_is_better=True)
    with pytest.raises(asyncbench.SetupError, match="--winner-codes is for pairs"):
        run(dmos, winner_codes=(0, 1))


@pytest.mark.parametrize(
    ("truths", "scale", "known"),
    [
        ((1, 5), (1, 10), False),
        ((1.2, 6.8), (0, 10), False),
        ((1, 5), (0, 5), False),
        ((2, 20), (0, 100), False),
        ((0.1, 0.9), (-1, 1), False),
        ((1.5, 9.5), (1, 10), True),
        ((1.5, 4.2), (1, 5), True),
        ((12, 80), (0, 100), True),
    ],
)
def test_errors_need_a_truth_scale_that_is_beyond_doubt(truths, scale, known):
    rows = [{"score": truth, "prediction": truth} for truth in np.linspace(*truths, 10).tolist()]
    found = asyncbench.score(rows, scale=scale)
    assert ("mae" in found.overall, "truth_scale_unknown" in codes(found)) == (known, not known)
    assert asyncbench.score(rows, scale=scale, truth_scale=scale).overall["mae"].value == 0


def votes(names, spell):
    """Each group beats every later one 3 times in 4. `spell` is given the two names and the winner's side."""
    pairs = [(a, b) for a in names for b in names if a != b]
    sides = [(a, b, int((names.index(a) > names.index(b)) != upset)) for a, b in pairs for upset in (0, 0, 0, 1)]
    return [{"a": a, "b": b, "winner": spell((a, b), side)} for a, b, side in sides]


def wins(rows, **options):
    return [(group.name, group.wins) for group in asyncbench.rank(rows, group_column=SIDES, **options).groups]


@pytest.mark.parametrize(
    "names", ["ABCD", "DCBA", ["tie", "left", "1", "x"], ["B", "tie", "left", "A"], ["ant", "bee", "cat", "dog"]]
)
@pytest.mark.parametrize("spell", [lambda both, side: both[side], lambda both, side: "AB"[side]])
def test_the_data_shows_whether_winners_are_names_or_sides(names, spell):
    assert wins(votes(list(names), spell)) == list(zip(names, (18, 14, 10, 6), strict=True))


@pytest.mark.parametrize("names", ["BA", "21", ["right", "left"]])
def test_winners_that_could_be_names_or_sides_are_asked_about(names):
    rows = votes(list(names), lambda both, side: both[side])
    with pytest.raises(asyncbench.SetupError, match=r"--winner-codes '\{a\}' '\{b\}'"):
        wins(rows)
    assert wins(rows, winner_codes=("{a}", "{b}")) == [(names[0], 6), (names[1], 2)]


@pytest.mark.parametrize(
    ("words", "flagged"),
    [
        (("model_a", "model_b", "tie (bothbad)"), False),
        (("leftvote", "rightvote", "bothbad_vote"), False),
        (("First", "SECOND", "Equal"), False),
        (("Image A", "image b", "tie"), False),
        (("0", "1", "tie"), True),
        (("1", "-1", "draw"), True),
        (("true", "false", "tie"), True),
    ],
)
def test_winners_are_read_from_words_or_from_named_codes(words, flagged, cli, home):
    rows = [*votes(["p", "q"], lambda both, side: words[side]), {"a": "p", "b": "q", "winner": words[2]}]
    command = ("rank", write_table(home / "votes.csv", rows), "--group-column", "a", "--group-column", "b", "--json")
    if flagged:
        assert "--winner-codes" in cli(*command).err
    found = cli(*command, *(["--winner-codes", *words[:2]] if flagged else [])).json
    assert [(group["name"], group["wins"]) for group in found["groups"]] == [("p", 6.5), ("q", 2.5)]


def test_a_winners_name_may_be_in_another_case():
    assert wins(votes(["ant", "bee"], lambda both, side: both[side].title())) == [("ant", 6), ("bee", 2)]


def test_codes_are_not_scored_as_ratings():
    rows = [{"winner": truth, "prediction": said} for truth, said in ((0, 0), (1, 1.0), (1, 0), (0, 0))]
    with pytest.raises(asyncbench.SetupError, match="--winner-codes"):
        asyncbench.score(rows)
    assert asyncbench.score(rows, winner_codes=(0, 1)).overall["accuracy"].value == 0.75
    with pytest.raises(asyncbench.SetupError, match="'2' names no winner"):
        asyncbench.score([*rows, {"winner": 2, "prediction": 0}], winner_codes=(0, 1))


def test_a_run_of_pairs_takes_codes(photos):
    first, second = sorted(read_table(photos)[:2], key=lambda row: float(row["score"]))
    rows = [{"x": first["image"], "y": second["image"], "label": True}]

    def brighter(request):
        return "BA"[light(request) < ImageStat.Stat(request.images[0]).mean[0] / 2.55]

    asking = {"pair": ("x", "y"), "truth_column": "label", "attribute": "light", "scale": None}
    assert run(rows, model=brighter, **asking, winner_codes=(False, True)).overall["accuracy"].value == 1


def test_a_row_for_each_rater_is_one_item_and_is_exported_as_it_came(home):
    rows = [
        {"rater": rater, "image": f"{image}.png", "score": image + lean, "prediction": 10 * image}
        for rater, lean in enumerate((-3, 0, 3))
        for image in range(12)
    ]
    found = asyncbench.score(rows)
    assert (found.counts.items, found.overall["srcc"].value) == (12, pytest.approx(1))
    assert asyncbench.export(rows, "out.csv", calibrate=True).rows == 36
    exported = [(row["rater"], row["image"], float(row["calibrated"])) for row in read_table("out.csv")]
    assert exported == [(str(row["rater"]), row["image"], pytest.approx(row["prediction"] / 10, abs=1)) for row in rows]


def test_a_pairs_truth_is_its_voters_majority():
    votes = {"1": "AAB", "2": "BBA", "3": "AB"}
    rows = [
        {"image_a": f"{n}a", "image_b": f"{n}b", "winner": vote, "prediction": own[0]}
        for n, own in votes.items()
        for vote in own
    ]
    accuracy = asyncbench.score(rows).overall["accuracy"]
    assert (accuracy.value, accuracy.n) == (1, 2)


def test_images_of_one_name_in_two_groups_stay_apart():
    rows = [{"image": f"{n}.png", "by": by, "prediction": n + 5 * (by == "x")} for n in range(9) for by in "xy"]
    assert [(g.name, g.value) for g in asyncbench.rank(rows, group_column="by").groups] == [("x", 9), ("y", 4)]
