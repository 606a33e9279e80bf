import asyncio
import csv
import json
import random
import re
import shutil
from pathlib import Path

import PIL.Image
import pytest
from distributed import Scheduler, Worker
from scipy.stats import spearmanr

import asyncbench
from asyncbench.adapters.local.encoder import Encoder
from tests.local.asking import count_calls
from tests.local.tiny import build_tiny_encoder, tinted

SCORER = ("--provider", "transformers", "--model", "scorer")


def write_table(name, rows):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def rated(seeds):
    rows = []
    for seed in seeds:
        picture, red, blue = tinted(seed)
        picture.save(f"{seed}.png")
        rows.append({"image": f"{seed}.png", "red": 1 + 6 * red, "blue": 1000 * blue})
    return rows


def exported(run, column="prediction"):
    asyncbench.export(run, "out.jsonl")
    return [json.loads(line)[column] for line in Path("out.jsonl").read_text("utf-8").splitlines()]


def srcc(result):
    return result["subsets"]["all"]["metrics"]["srcc"]["value"]


@pytest.fixture
def tune(cli, tiny_encoder, monkeypatch, home):
    monkeypatch.setenv("XDG_CACHE_HOME", str(home / ".cache"))
    write_table("train.csv", rated(range(60)))
    write_table("test.csv", rated(range(100, 130)))
    return lambda *flags, out="scorer": cli("tune", *flags, "--model", tiny_encoder, "--out", out)


def test_a_scorer_learns_ratings_and_gives_them_on_their_scale_with_no_prompt(tune, cli):
    tuned = tune("train.csv", "--attribute", "red", "--json").json
    assert tuned["cross_validated_srcc"] > 0.85 and tuned["taught_by"] is None
    assert list(tuned["attributes"]["red"]["curve"]) == ["14", "27", "54"]
    assert {path.suffix for path in Path("scorer").glob("[!.]*")} == {".json", ".safetensors"}

    result = cli("run", "test.csv", *SCORER, "--truth-scale", 1, 7, "--json").json
    metrics = result["subsets"]["all"]["metrics"]
    assert metrics["srcc"]["value"] > 0.85 and metrics["mae"]["value"] < 0.7
    assert cli("resume", result["run"]).code == 0
    cli("score", result["run"], "--methods", "methods.txt")
    assert re.findall("no prompt|prompt was|temperature", Path("methods.txt").read_text("utf-8")) == ["no prompt"]

    pictures = [tinted(seed)[0] for seed in range(100, 130)]
    assert asyncbench.load_scorer("scorer")(pictures) == pytest.approx(exported(result["run"]), abs=1e-3)


def test_a_rubric_is_one_request_and_any_of_its_attributes_can_be_asked_alone(tune, cli):
    tune("train.csv", "--attribute", "red", "--attribute", "blue")
    both = cli("run", "test.csv", *SCORER, "--json").json
    assert (both["requests"], list(both["subsets"])) == (30, ["red", "blue"])
    for subset in both["subsets"].values():
        assert subset["counts"]["scored"] == 30 and subset["metrics"]["srcc"]["value"] > 0.85
    blue = cli("run", "test.csv", *SCORER, "--attribute", "blue", "--json").json
    assert srcc(blue) == pytest.approx(both["subsets"]["blue"]["metrics"]["srcc"]["value"])
    assert "taught red, blue" in cli("run", "test.csv", *SCORER, "--attribute", "green").err
    with pytest.raises(asyncbench.SetupError, match="Say which"):
        asyncbench.load_scorer("scorer")([])


def test_where_lower_is_better_the_scores_still_rise_with_the_quality(tune):
    tune("train.csv", "--truth-column", "red", "--lower-is-better")
    pictures, reds, _ = zip(*map(tinted, range(100, 130)), strict=True)
    assert spearmanr(asyncbench.load_scorer("scorer")(pictures), reds).statistic < -0.85


def test_images_better_than_any_it_was_taught_are_not_tied(tune):
    write_table("dull.csv", [row for row in rated(range(60)) if row["red"] < 4])
    tune("dull.csv", "--attribute", "red")
    scores = asyncbench.load_scorer("scorer")(
        [PIL.Image.new("RGB", (9, 9), (red, 128, 128)) for red in (170, 200, 230)]
    )
    assert scores[0] < scores[1] < scores[2] < 4


@pytest.mark.parametrize("kept_together_as", ["copies", "clusters"])
def test_labels_that_can_only_be_learnt_by_heart_show_no_agreement(tune, cli, kept_together_as):
    rows = []
    for seed in range(40):
        picture, score = tinted(seed)[0], random.Random(f"score {seed}").random()
        for copy in range(3):
            if kept_together_as == "copies":
                picture.resize((120 + 40 * copy, 90 + 30 * copy)).save(f"{seed}-{copy}.jpg", quality=95 - 10 * copy)
            else:
                picture.point(lambda value, copy=copy: value + 5 * copy).save(f"{seed}-{copy}.jpg", quality=95)
            rows.append({"image": f"{seed}-{copy}.jpg", "theme": seed, "score": score})
    write_table("noise.csv", rows)
    flags = ["--cluster-column", "theme"] * (kept_together_as == "clusters")
    tuned = tune("noise.csv", *flags, "--json").json
    assert tuned["groups"] == 40 and tuned["cross_validated_srcc"] < 0.35
    # Nor does a run on the very images that it was taught, which a blend or a comparison would then believe.
    result = cli("run", "noise.csv", *SCORER, "--json").json
    assert srcc(result) == pytest.approx(tuned["cross_validated_srcc"], abs=0.01)


def test_mirrored_and_cropped_copies_are_held_out_together(tune):
    rows = []
    for seed in range(20):
        picture, score = tinted(seed)[0].resize((400, 300)), random.Random(f"score {seed}").random()
        copies = picture, picture.transpose(PIL.Image.Transpose.FLIP_LEFT_RIGHT), picture.crop((20, 20, 380, 280))
        for number, copy in enumerate(copies):
            copy.save(f"{seed}-{number}.jpg")
            rows.append({"image": f"{seed}-{number}.jpg", "score": score})
    write_table("noise.csv", rows)
    tuned = tune("noise.csv", "--json").json
    assert tuned["groups"] == 20 and tuned["cross_validated_srcc"] < 0.35


def test_taught_by_a_run_it_tells_agreement_with_the_judge_from_agreement_with_people(tune):
    def sees_blue(request):
        return request.images[0].resize((1, 1), PIL.Image.Resampling.BOX).getpixel((0, 0))[2]

    run = asyncio.run(asyncbench.run("train.csv", model=sees_blue, truth_column="red")).run
    assert "Agreement with that judge is not agreement with people" in " ".join(tune(run).out.split())
    tuned = tune(run, "--json").json
    learnt = tuned["attributes"]["score"]
    assert tuned["taught_by"] == "sees_blue" and tuned["cross_validated_srcc"] > 0.9
    assert abs(learnt["people"]["value"]) < 0.3 and learnt["judge_with_people"]["n"] == 60
    assert "is for a table" in tune(run, "--limit", 20, out="other").err


@pytest.mark.parametrize("pairs", [30, 200], ids=["apart", "chained"])
def test_it_learns_from_pairs_and_judges_them(tune, cli, pairs):
    def write_pairs(name, rows, count):
        draw = random.Random(0)
        drawn = [rows[2 * n : 2 * n + 2] if count == 30 else draw.sample(rows, 2) for n in range(count)]
        winners = ["A" if a["red"] > b["red"] else "B" for a, b in drawn]
        write_table(
            name, [{"a": a["image"], "b": b["image"], "winner": w} for (a, b), w in zip(drawn, winners, strict=True)]
        )

    write_pairs("pairs.csv", rated(range(60)), pairs)
    write_pairs("new.csv", rated(range(100, 130)), 40)
    tuned = tune("pairs.csv", "--pair", "a", "b", "--json").json
    assert tuned["cross_validated_srcc"] is None and tuned["attributes"]["score"]["accuracy"]["value"] > 0.7
    assert tuned["groups"] == (30 if pairs == 30 else 60)
    judged = cli("run", "new.csv", *SCORER, "--pair", "a", "b", "--json").json["subsets"]["all"]
    assert judged["metrics"]["accuracy_both_orders"]["value"] > 0.7
    assert srcc(cli("run", "test.csv", *SCORER, "--truth-column", "red", "--json").json) > 0.7


def test_each_image_is_encoded_once_whatever_is_fitted_to_it(tune, monkeypatch):
    tune("train.csv", "--attribute", "red")
    loads = count_calls(monkeypatch, Encoder, "__init__")
    assert tune("train.csv", "--attribute", "blue", out="blue").code == 0 and not loads
    next(Path(".cache").rglob("*.npz")).write_bytes(b"PK")
    assert tune("train.csv", "--attribute", "red", out="again").code == 0 and len(loads) == 1


def test_a_study_compares_it_with_a_judge_and_export_blends_them(tune, cli):
    tune("train.csv", "--attribute", "red")
    Path("judge.py").write_text("def rate(request):\n    return request.images[0].getpixel((9, 9))[0] / 3\n", "utf-8")
    Path("study.toml").write_text(
        'benchmark = "train.csv"\nattribute = "red"\nout = "study"\n'
        '[[models]]\nprovider = "transformers"\nmodel = "scorer"\n'
        '[[models]]\nprovider = "python"\nmodel = "judge.py:rate"\n',
        "utf-8",
    )
    assert cli("study", "study.toml").code == 0
    blend = cli("export", "study", "--calibrate", "--to", "blend.csv", "--json").json["calibration"]["all"]
    assert len(blend["weights"]) == 2 and blend["cross_validated_srcc"] > 0.85


def test_two_dask_workers_give_the_same_scores(tune):
    tune("train.csv", "--attribute", "red")
    scorer, loopback = {"provider": "transformers", "model": "scorer"}, {"host": "127.0.0.1", "dashboard_address": None}

    async def on_a_cluster():
        async with (
            Scheduler(port=0, **loopback) as scheduler,
            Worker(scheduler.address, nthreads=1, memory_limit=0, **loopback) as one,
            Worker(scheduler.address, nthreads=1, memory_limit=0, **loopback) as other,
        ):
            result = await asyncbench.run("test.csv", scheduler=scheduler.address, out="two", **scorer)
            assert min(one.state.executed_count, other.state.executed_count) > 1
            return result

    here = exported(asyncio.run(asyncbench.run("test.csv", **scorer)))
    assert exported(asyncio.run(on_a_cluster())) == pytest.approx(here, abs=1e-3)


@pytest.mark.parametrize("family", ["ViT", "CLIP", "Siglip", "ResNet"])
def test_other_families_of_encoder_serve(tune, family):
    encoder = build_tiny_encoder(Path("encoder"), family)
    assert asyncbench.tune("train.csv", attribute="red", model=encoder, out="scorer").cross_validated_srcc > 0.7
    pictures = [tinted(seed)[0] for seed in range(100, 104)]
    assert asyncbench.load_scorer("scorer")(pictures) == asyncbench.load_scorer("scorer")(pictures)


def test_a_scorer_refuses_an_encoder_that_has_changed(tune, tiny_encoder):
    shutil.copytree(tiny_encoder, "encoder")
    asyncbench.tune("train.csv", attribute="red", model="encoder", out="scorer")
    build_tiny_encoder(Path("encoder"), "ViT")
    with pytest.raises(asyncbench.SetupError, match="has changed"):
        asyncbench.load_scorer("scorer")


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ([], "--truth-column"),
        (["--attribute", "red", "--limit", 5], "needs 10 labels"),
        (["--attribute", "red", "--steps", 5], "--steps is for a chat model"),
        (["--attribute", "red", "--test-data", "train.csv"], "The test data holds 60"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_its_cause(tune, flags, said):
    finished = tune("train.csv", *flags)
    assert finished.code == 2 and said in " ".join(finished.err.split())


def test_on_oasis_100_ratings_teach_arousal_for_other_themes(reference_data, home):
    with (reference_data / "oasis/ratings.csv").open(encoding="utf-8") as file:
        rows = [row | {"theme": re.sub(r" \d+\.jpg", "", row["image"])} for row in csv.DictReader(file)]
    rows.sort(key=lambda row: random.Random(row["theme"]).random())
    write_table("train.csv", rows[:100])
    unseen = [row for row in rows[100:] if row["theme"] != rows[99]["theme"]]
    options = {"attribute": "arousal", "cluster_column": "theme", "images": reference_data / "oasis"}
    asyncbench.tune("train.csv", model="facebook/dinov2-small", out="scorer", **options)
    assert srcc(asyncio.run(asyncbench.run(unseen, provider="transformers", model="scorer", **options))) >= 0.6
