"""`distortions` tests a judge of quality on the user's own photographs."""

import asyncio
import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import asyncbench
from tests.harness import read_table


def pixels(data):
    return np.asarray(Image.open(io.BytesIO(data)), float)


def sharpness(picture):
    return float(np.abs(np.diff(np.mean(picture, 2))).mean())


def sharp(request):
    return sharpness(request.images[0])


def write_pictures(folder, count, size=(48, 32), contrast=1):
    """Their contrasts differ by more than the mildest distortion does."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number in range(count):
        grain = np.random.default_rng(number).uniform(-1, 1, (size[1], size[0], 3))
        Image.fromarray((128 + grain * contrast * (30 + 10 * number)).astype(np.uint8)).save(f"{folder}/{number}.png")


@pytest.fixture
def run(cli, server):
    write_pictures("photos", 8)
    server.answer = lambda asked: f"{min(sharpness(pixels(asked.image)), 100):.3f}"
    common = "--provider", "openai", "--base-url", server.url(), "--json"
    return lambda *more, data="photos", command="run": cli(command, "distortions", "--data", data, *common, *more)


def test_versions_are_compared_within_each_photograph(run, cli, server):
    planned, result = run(command="plan").json, run("--out", "run").json
    assert planned["requests"] == len(server.bought) == 8 * 17
    assert (result["metric"], list(result["subsets"])) == ("order_accuracy", ["blur", "noise", "jpeg", "resolution"])
    assert result["subsets"]["blur"]["metrics"]["order_accuracy"]["value"] == 1
    assert result["subsets"]["noise"]["metrics"]["order_accuracy"]["value"] < 0.1
    assert [result["distortions"][name]["first_noticed"] for name in ("blur", "noise")] == [1, None]
    assert result["distortions"]["noise"]["verdict"] == "noise: the judge rates the strongest level above the original."
    overall = result["overall"]["order_accuracy"]
    assert overall["high"] - overall["low"] > 0.4  # As wide as that of a subset on which all eight agree.
    assert [each["code"] for each in result["warnings"] if "prefers the distorted" in each["message"]] == [
        "below_chance"
    ]
    assert all(asked.image.startswith(b"\x89PNG") for asked in server.bought)
    assert pixels(Path("photos/0.png").read_bytes()).tobytes() in {pixels(a.image).tobytes() for a in server.bought}

    cli("export", "run", "--to", "rows.csv")
    rows = [row for row in read_table("rows.csv") if (row["distortion"], row["level"]) == ("blur", "2")]
    level = result["distortions"]["blur"]["levels"][2]
    assert (len(rows), level["mean"]) == (8, pytest.approx(np.mean([float(row["prediction"]) for row in rows])))
    files = "--html", "report.html", "--latex", "table.tex", "--methods", "methods.txt", "--csv", "scores.csv"
    assert "blur: the judge first notices level 1 of 4" in cli("score", "run", *files).out
    assert "Order accuracy" in Path("table.tex").read_text(encoding="utf-8")


def test_a_tie_counts_half_and_the_first_level_noticed_is_found(home):
    write_pictures("photos", 8)

    def coarse(request):
        return float(sharp(request) > 0.4 * np.mean(request.images[0], 2).std())

    blind, blunt, keen = (
        asyncio.run(asyncbench.run("distortions", data="photos", subset="blur", model=judge))
        for judge in (lambda _: 5, coarse, sharp)
    )
    assert (blind.overall["order_accuracy"].value, blind.distortions["blur"].first_noticed) == (0.5, None)
    assert blunt.distortions["blur"].first_noticed == 3
    comparison = asyncbench.compare(blind, keen)
    assert (comparison.best, comparison.decided, comparison.pairs[0].difference) == (keen.name, True, 0.5)


def test_the_limit_counts_photographs_and_nothing_is_bought_twice(run, server):
    first = run("--limit", 2).json
    assert (first["counts"]["items"], len(server.bought)) == (2 * 20, 2 * 17)
    for file in Path("photos").iterdir():  # As a fresh checkout does.
        file.write_bytes(file.read_bytes())
    assert (run("--limit", 3).json["run"], len(server.bought)) == (first["run"], 3 * 17)
    run("--limit", 3, "--subset", "noise", "--fresh")
    assert {asked.image for asked in server.bought[51:]} < {asked.image for asked in server.bought[:51]}


def test_other_photographs_are_another_run_and_moved_ones_the_same(run, server):
    first = run("--subset", "blur").json["run"]
    shutil.move("photos", "moved")
    assert (run("--subset", "blur", data="moved").json["run"], len(server.bought)) == (first, 40)
    write_pictures("large", 1, (1024, 600))
    assert run("--subset", "blur", data="large").json["run"] != first
    assert pixels(server.bought[-1].image).shape == (300, 512, 3)


def test_a_study_chooses_the_judge(cli, server):
    write_pictures("photos", 20)
    server.answer = lambda asked: f"{min(sharpness(pixels(asked.image)), 100):.3f}" if asked.model == "keen" else "50"
    models = "".join(f'[[models]]\nmodel = "{name}"\n' for name in ("blind", "keen"))
    keys = 'benchmark = "distortions"\ndata = "photos"\nsubset = "blur"\nuntil_decided = true\nprovider = "openai"\n'
    Path("study.toml").write_text(f'{keys}base_url = "{server.url()}"\n{models}', encoding="utf-8")
    found = cli("study", "study.toml", "--json").json
    assert (found["best"], found["decided"]) == ("keen", True)


@pytest.mark.parametrize(("flags", "data", "said"), [((), "nowhere", "--data"), (("--shots", 1), "photos", "--shots")])
def test_what_it_cannot_do_is_refused(run, server, flags, data, said):
    refused = run(*flags, data=data)
    assert (refused.code, said in refused.err, server.asked) == (2, True, [])
