"""`rank` takes a run for each checkpoint, and `--fail-if-worse` fails a job only for a drop that is beyond doubt."""

import asyncio
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import asyncbench
from perf import gate as simulation
from tests.asking.common import level
from tests.harness import arguments, read_table, write_photos, write_table
from tests.server import Said, error, noise


@pytest.fixture
def judge(cli, server):
    """Prompts differ far more than checkpoints do, so only pairing shows that `worse` is worse."""
    for name, drop in (("base", 0), ("same", 0), ("worse", 8)):
        Path("out", name).mkdir(parents=True)
        for prompt in range(12):
            grey = 30 + 17 * prompt - drop + (prompt * len(name) + ord(name[0])) % 5
            Image.new("RGB", (32, 32), (grey,) * 3).save(f"out/{name}/p{prompt}.png")
    server.answer = lambda asked: f"{level(asked.image):.1f}"
    return lambda name, *more: cli("run", *arguments(f"out/{name}", server, *more, out=f"runs/of-{name}"))


def test_runs_are_groups_and_their_images_are_paired_by_name(cli, judge):
    for name in ("base", "same", "worse", ""):
        judge(name)
    runs = "runs/of-base", "runs/of-same", "runs/of-worse"
    failed = cli("rank", *runs, "--fail-if-worse", "worse", "--json", "--markdown", "comment.md", "--html", "page.html")
    assert (failed.code, failed.json["groups"][-1]["name"], "missing_images" in failed.warnings) == (4, "worse", False)
    assert "The gate failed: worse is below" in Path("comment.md").read_text(encoding="utf-8")
    for flags in ((), ("--group-column", "folder", "--cluster-column", "name")):
        assert cli("rank", "runs/of-", *flags, "--json").json["pairs"] == failed.json["pairs"]
    assert cli("rank", *runs, "--fail-if-worse", "worse", "--tolerance", 5).code == 0
    passed = cli("rank", *runs, "--fail-if-worse", "same")
    assert (passed.code, "would show a drop of" in " ".join(passed.out.split())) == (0, True)
    assert cli("rank", *runs, "--fail-if-worse", "nobody").code == 2


@pytest.mark.parametrize("change", ["model", "system", "version"])
def test_runs_of_another_judge_or_wording_are_refused(cli, server, judge, change):
    judge("base")
    if change == "version":
        server.answer = lambda _: Said("50", model="newer")
    judge("same", *([] if change == "version" else [f"--{change}", "gpt-6.1-terra"]))
    refused = cli("rank", "runs/of-base", "runs/of-same")
    assert (refused.code, change in refused.err) == (2, True)


def test_tables_are_paired_by_their_prompts_and_never_overwritten(cli):
    for name, drop in (("old", 0), ("new", 1)):
        rows = [
            {
                "image": f"{name}{n}.png",
                "caption": f"scene {n}",
                "prediction": 9 * n - drop + len(name) * n % 2 * drop / 4,
            }
            for n in range(9)
        ]
        write_table(Path(f"{name}.csv"), rows)
    assert cli("rank", "old.csv", "new.csv", "--fail-if-worse", "new").code == 4
    assert (cli("rank", "old.csv", "new.csv", "--csv", "new.csv").code, len(read_table("new.csv"))) == (2, 9)


@pytest.mark.parametrize("trouble", ["none", "incomplete", "unread"])
def test_the_gate_never_passes_on_a_run_that_lacks_its_answers(cli, server, judge, photos, trouble):
    judge("base")
    cli("run", *arguments(photos, server, out="before"))
    sound = server.answer

    def answer(asked):
        if trouble == "incomplete" and len(server.asked) % 12 == 0:
            return error(500)
        return "Nice." if trouble == "unread" and len(server.asked) % 3 else sound(asked)

    server.answer, flags = answer, ("--retries", 0, "--concurrency", 1)
    judge("same", *flags)
    cli("run", *arguments(photos, server, *flags, out="after"))
    ranked = cli("rank", "runs/of-base", "runs/of-same", "--fail-if-worse", "same")
    compared = cli("compare", "before", "after", "--fail-if-worse", "./after")
    assert ranked.code == compared.code == (0 if trouble == "none" else 3)


def test_the_gate_knows_which_way_is_worse_and_needs_truths(cli):
    random = np.random.default_rng(0)
    truths, errors = random.uniform(20, 80, 60), random.normal(size=(2, 60))
    rows = [
        {"score": t, "good": t + a, "poor": t + 9 * b, "by": "good" if t < 50 else "poor"}
        for t, a, b in zip(truths, *errors, strict=True)
    ]
    write_table(Path("rated.csv"), rows)
    models = "compare", "rated.csv", "--prediction-column", "good", "--prediction-column", "poor"
    groups = "rank", "rated.csv", "--prediction-column", "score", "--group-column", "by", "--lower-is-better"
    for command in (models, (*models, "--metric", "mae", "--scale", 0, 100, "--truth-scale", 0, 100), groups):
        assert [cli(*command, "--fail-if-worse", name).code for name in ("good", "poor")] == [0, 4]
    write_table(Path("rated.csv"), [row | {"score": ""} for row in rows])
    assert cli(*models, "--fail-if-worse", "good").code == 3


def test_over_several_benchmarks_a_drop_on_one_fails_the_gate(cli, server, photos):
    write_photos(Path("more"), 60, size=(32, 32), suffix="png", name="more.csv")
    for table in ("photos.csv", "more/more.csv"):
        for model in ("old", "new"):
            scatter = 30 * (model == "new" and "more" in table)
            server.answer = lambda asked, by=scatter: f"{30 + 0.3 * level(asked.image) + by * noise(asked):.1f}"
            cli("run", *arguments(table, server, "--model", model, out=f"runs/{model}-{Path(table).stem}"))
    runs = sorted(Path("runs").iterdir())
    failed = cli("compare", *runs, "--fail-if-worse", "new", "--json")
    assert (failed.code, failed.json["gate"]["verdict"].split(":")[0]) == (4, "more")
    assert cli("compare", *runs, "--fail-if-worse", "old").code == 0


def ranked(old, new, column="prompt_id"):
    groups = {"old": old, "new": new}
    rows = [{"by": by, column: n, "prediction": each} for by, own in groups.items() for n, each in enumerate(own)]
    return asyncbench.rank(rows, group_column="by", fail_if_worse="new").gate


RATINGS = np.random.default_rng(0).uniform(40, 90, 40).tolist()


@pytest.mark.parametrize(
    ("old", "new", "column", "said"),
    [
        (RATINGS, RATINGS[:10], "prompt_id", "30 of the 40 prompts"),
        (RATINGS, RATINGS[:10], "unpaired", "only 10 items"),
        (RATINGS, [None] * 6 + [round(each) for each in RATINGS[6:]], "prompt_id", "6 of the 40 items"),
        ([90, 80], [20, 70], "unpaired", "a pass takes 5"),
        ([50] * 40, [50] * 40, "prompt_id", "constant_answer"),
    ],
)
def test_a_group_never_passes_where_a_drop_could_hide(old, new, column, said):
    gate = ranked(old, new, column)
    assert (gate.status, said in gate.verdict) == ("undecided", True)


@pytest.mark.parametrize(("items", "unread", "status"), [(40, 0, "passed"), (40, 9, "undecided"), (6, 0, "undecided")])
def test_a_model_never_passes_where_a_drop_could_hide(items, unread, status):
    rows = [
        {"score": truth, "old": truth + n % 7, "new": None if n < unread else truth + n % 7}
        for n, truth in enumerate(RATINGS[:items])
    ]
    assert asyncbench.compare(rows, prediction_column=["old", "new"], fail_if_worse="new").gate.status == status


def test_a_table_is_paired_by_its_prompts_and_rounding_is_no_drop():
    statuses = [ranked(RATINGS, [each - drop for each in RATINGS]).status for drop in (1, 1e-13)]
    assert statuses == ["failed", "passed"]


def test_the_gate_notices_images_that_were_overwritten_or_cannot_be_paired(cli, judge):
    def gated():
        ended = cli("rank", "runs/of-base", "runs/of-same", "--fail-if-worse", "same", "--json")
        return ended.code, {"images_overwritten", "nothing_paired"} & set(ended.warnings)

    judge("base")
    judge("same")
    Path("out/same/p0.png").write_bytes(Path("out/same/p0.png").read_bytes())
    assert gated() == (0, set())
    shutil.copy("out/worse/p0.png", "out/same/p0.png")
    assert gated() == (3, {"images_overwritten"})
    shutil.rmtree("runs/of-same")
    for file in list(Path("out/same").iterdir()):
        file.rename(file.with_stem(f"new_{file.stem}"))
    judge("same")
    assert gated() == (3, {"nothing_paired"})


def test_the_status_of_a_project_counts_its_runs_folder(cli, server, judge):
    judge("base")
    cli("run", *arguments("out/same", server, out="today"))
    assert len(cli("status", ".", "--since", "2020-01-01", "--json").json["runs"]) == 2


def test_the_drop_that_the_gate_says_it_can_show_is_shown():
    false_alarms, caught, _ = simulation.measure(simulation.DESIGNS["rank, 10 prompts"], trials=20)
    assert (false_alarms <= 0.1, caught >= 0.8) == (True, True)


def test_peoples_means_played_back_give_peoples_order(cli, reference_data):
    rows = read_table(reference_data / "avt/means.csv")
    shutil.copytree(reference_data / "avt/images", "images")
    appeal = {Image.open(row["image"]).convert("RGB").tobytes(): float(row["appeal"]) for row in rows}
    run = asyncio.run(asyncbench.run("images", model=lambda request: appeal[request.images[0].tobytes()]))
    names = {row["generator"] for row in rows}
    means = {name: np.mean([float(row["appeal"]) for row in rows if row["generator"] == name]) for name in names}
    ranked = cli("rank", run.run, "--group-column", "folder", "--fail-if-worse", "glide", "--json")
    assert [group["name"] for group in ranked.json["groups"]] == sorted(means, key=means.get, reverse=True)
    best = cli("rank", run.run, "--fail-if-worse", ranked.json["best"], "--json")
    assert (ranked.code, best.code, "nothing to pair" in best.json["gate"]["verdict"]) == (4, 3, True)
