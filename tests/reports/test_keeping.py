import asyncio
import random
from pathlib import Path

import numpy as np
import pytest

import asyncbench
from tests.harness import read_table, write_photos, write_table


def kept(rows, **options):
    exported = asyncbench.export(rows, "kept.csv", **options)
    return [int(row["id"]) for row in read_table(Path("kept.csv"))], exported


def numbered(predictions, **columns):
    return [
        {"id": n, "prediction": prediction} | {name: cells[n] for name, cells in columns.items()}
        for n, prediction in enumerate(predictions)
    ]


def brightness(request):
    return request.images[0].getpixel((60, 40))[0]


@pytest.mark.parametrize(("keep", "expected"), [("50%", [0, 4]), (1, [4]), ("30%", [0, 4]), (99, [0, 2, 3, 4])])
def test_the_best_are_kept_in_their_order_and_never_an_unscored_row(home, keep, expected):
    ids, exported = kept(numbered([7, None, -1, 3, 9]), keep=keep)
    assert (ids, exported.rows, exported.kept.scored, exported.kept.unscored) == (expected, len(expected), 4, 1)


def test_per_keeps_the_best_of_each_value(cli):
    write_table(Path("all.csv"), numbered([1, 2, 8, 9, 3, ""], prompt=["cat", "cat", "dog", "dog", "dog", "eel"]))
    assert cli("export", "all.csv", "--keep", 1, "--per", "prompt", "--to", "kept.csv").code == 0
    assert [row["id"] for row in read_table(Path("kept.csv"))] == ["1", "3"]


def test_ties_at_the_cut_are_counted_and_broken_by_the_seed_and_not_by_the_order(home):
    rows = numbered([9] + [5] * 20 + [1], image=[f"{n}.jpg" for n in range(22)])
    ids, exported = kept(rows, keep=6)
    assert ids[0] == 0 and (exported.kept.tied, exported.kept.tied_kept) == (20, 5)
    assert exported.kept.cut == 5 and "The last that was kept has 5." in repr(exported)
    assert sorted(kept(rows[::-1], keep=6)[0]) == ids != kept(rows, keep=6, seed=1)[0]
    assert kept(rows, keep=21)[1].kept.tied == 0


@pytest.mark.parametrize("calibrate", [False, True])
def test_the_best_and_their_gain_follow_the_truths_direction(home, calibrate):
    rows = numbered(range(40), score=[100 - 2 * n if n % 2 else None for n in range(40)])
    ids, exported = kept(rows, keep="25%", lower_is_better=True, calibrate=calibrate)
    assert ids == list(range(30, 40)) and exported.kept.by == ("calibrated" if calibrate else "prediction")
    assert (exported.kept.gain["all"].value, exported.kept.gain["all"].n) == (pytest.approx(40), 20)
    assert exported.kept.cut == pytest.approx(40 if calibrate else 30, abs=1)


@pytest.mark.parametrize("noise", [0, 10])
@pytest.mark.parametrize("options", [{}, {"calibrate": True}, {"lower_is_better": False}])
def test_nothing_is_kept_by_ratings_that_run_against_the_truths(home, options, noise):
    rows = numbered(range(40), score=[100 - n + noise * (n % 3) for n in range(40)])
    with pytest.raises(asyncbench.SetupError, match="--lower-is-better"):
        kept(rows, keep=4, **options)
    assert not Path("kept.csv").exists()
    assert max(kept(rows, keep=4, lower_is_better=False, calibrate=True)[0]) < 12


def test_a_second_judges_export_is_not_scored_as_the_first(home):
    def darkness(request):
        return -brightness(request)

    first = asyncio.run(asyncbench.run(write_photos(home, 20), model=brightness, attribute="brightness=score"))
    asyncbench.export(first, "best.parquet", keep=12)
    second = asyncio.run(asyncbench.run("best.parquet", model=darkness, attribute="brightness=score"))
    asyncbench.export(second, "both.csv")
    with pytest.raises(asyncbench.SetupError, match="--prediction-column asyncbench_prediction"):
        asyncbench.score("both.csv")
    named = asyncbench.score("both.csv", prediction_column="asyncbench_prediction")
    assert named.overall["srcc"].value == second.overall["srcc"].value < 0


def test_the_gains_interval_holds_the_gain_of_all_the_rows(home):
    draw, held = np.random.default_rng(0), 0
    for _ in range(30):
        predictions = draw.normal(size=300)
        truths = predictions + draw.normal(size=300)
        rated = [truth if n < 60 else None for n, truth in enumerate(truths.tolist())]
        ids, exported = kept(numbered(predictions.tolist(), score=rated), keep="25%")
        gain = exported.kept.gain["all"]
        held += gain.low < truths[ids].mean() - np.delete(truths, ids).mean() < gain.high
        assert gain.high - gain.low < 2.5
    assert held >= 27


def test_a_rubrics_attributes_weigh_alike(home):
    photos = read_table(write_photos(home, 3))
    said = iter([{"wide": 0, "narrow": 50}, {"wide": 100, "narrow": 50}, {"wide": 80, "narrow": 52}])
    answers = {}

    def rate(request):
        level = brightness(request)
        return answers[level] if level in answers else answers.setdefault(level, next(said))

    run = asyncio.run(asyncbench.run(photos, model=rate, attribute=["wide", "narrow"]))
    asyncbench.export(run, "kept.csv", keep=1)
    assert [float(row["prediction_narrow"]) for row in read_table(Path("kept.csv"))] == [52]


def test_its_parquet_can_be_run_again_from_anywhere(home):
    photos = [row | {"image": f"./{row['image']}"} for row in read_table(write_photos(home, 20))]
    random.Random(0).shuffle(photos)
    first = asyncio.run(asyncbench.run(write_table(Path("all.csv"), photos), model=brightness))
    Path("elsewhere").mkdir()
    asyncbench.export(first, "elsewhere/kept.parquet", keep=5, seed=3)
    second = asyncio.run(asyncbench.run("elsewhere/kept.parquet", model=brightness)).to_pandas()
    assert sorted(second["asyncbench_prediction"]) == sorted(first.to_pandas()["prediction"])[-5:]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--keep", "0.1"], "10%"),
        (["--keep", "120%"], "10%"),
        (["--keep", "0"], "10%"),
        (["--per", "id"], "--keep"),
        (["--keep", "1", "--per", "promt"], "no column 'promt'"),
        (["--keep", "1", "--prediction-column", "prediction", "--prediction-column", "id"], "--calibrate"),
    ],
)
def test_what_has_no_best_is_refused(cli, flags, said):
    write_table(Path("all.csv"), numbered([1, 2, 3]))
    finished = cli("export", "all.csv", *flags, "--to", "kept.csv")
    assert finished.code == 2 and said in " ".join(finished.err.split()) and not Path("kept.csv").exists()


def test_a_bare_fraction_is_refused_in_plain_words(home):
    with pytest.raises(asyncbench.SetupError, match="--keep: give a share such as 10%"):
        kept(numbered([1, 2, 3]), keep=0.1)


@pytest.mark.parametrize("is_run", [False, True])
def test_the_rows_of_an_images_raters_count_as_one(home, is_run):
    photos = read_table(write_photos(home, 8))
    rows = [
        {"id": n, "image": photo["image"], "rater": rater, "score": n + rater} | ({} if is_run else {"prediction": n})
        for rater in range(3)
        for n, photo in enumerate(photos)
    ]
    table = write_table(Path("raters.csv"), rows)
    ids, exported = kept(asyncio.run(asyncbench.run(table, model=brightness)) if is_run else table, keep=4)
    assert ids == sorted(set(ids)) * 3 and (len(ids), exported.kept.scored, exported.kept.gain["all"].n) == (12, 8, 8)


def test_an_image_that_has_changed_is_not_kept_under_its_old_score(home):
    run = asyncio.run(asyncbench.run(write_photos(home, 3), model=brightness))
    worst, middle, best = map(Path, run.to_pandas().sort_values("prediction")["image"])
    worst.write_bytes(middle.read_bytes())
    assert asyncbench.export(run, "kept.csv", keep=1).rows == 1
    best.write_bytes(middle.read_bytes())
    with pytest.raises(asyncbench.SetupError, match=f"{best.name} has changed"):
        asyncbench.export(run, "kept.parquet", keep=1)
    best.unlink()
    assert asyncbench.export(run, "kept.csv", keep=1).rows == 1
