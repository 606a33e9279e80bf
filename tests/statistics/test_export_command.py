"""Exporting several models at once, and blending them."""

import asyncio

import numpy as np
import pytest

import asyncbench
from tests.harness import PRICED, arguments, read_table, write_photos, write_table
from tests.running.test_studies import write_study
from tests.server import rate_brightness
from tests.statistics.made_up import codes


def judges(noises, rows=400, rated=200):
    random = np.random.default_rng(0)
    return [
        {"true": truth, "score": truth if row < rated else None}
        | {f"m{place}": 50 + 10 * random.normal(truth, noise) for place, noise in enumerate(noises)}
        for row, truth in enumerate(random.normal(size=rows))
    ]


def test_a_files_columns_are_blended_and_label_the_rows_without_a_truth(cli, home):
    table = write_table(home / "judges.csv", judges([1.5] * 6))
    flags = [part for place in range(6) for part in ("--prediction-column", f"m{place}")]
    said = cli("export", table, *flags, "--calibrate", "--to", "out.csv", "--json").json
    found, rows = said["calibration"]["all"], read_table("out.csv")
    assert (list(rows[0]), found["helps"], said["warnings"]) == ([*read_table(table)[0], "calibrated"], True, [])
    blend, true = np.array([(row["calibrated"], row["true"]) for row in rows[200:]], dtype=float).T
    assert found["cross_validated_plcc"] == pytest.approx(np.corrcoef(blend, true)[0, 1], abs=0.06)
    assert found["cross_validated_srcc"] > found["best_model"]["cross_validated_srcc"] + 0.15
    assert "Blending helps" in cli("export", table, *flags, "--calibrate", "--to", "out.csv").out
    assert "holds what is being scored" in cli("export", table, *flags, "--to", table).err


def test_a_blend_that_adds_nothing_says_so(home):
    said = asyncbench.export(judges([9, 0.2, 9]), "out.csv", prediction_column=["m0", "m1", "m2"], calibrate=True)
    assert (said.calibration["all"].best_model.name, codes(said)) == ("m1", {"blend_does_not_help"})
    assert "m1 alone" in repr(said)


def test_a_study_is_exported_whole_and_its_blend_costs_what_its_models_do(cli, server, photos):
    server.answer = lambda asked: rate_brightness(asked, error=30)
    study = cli("study", write_study(server), "--json").json
    costs = {model["name"]: model["cost_per_1000_usd"] for model in study["models"]}
    found = cli("export", "study", "--calibrate", "--to", "out.csv", "--json").json["calibration"]["all"]
    assert found["cost_per_1000_usd"] == pytest.approx(sum(costs.values()))
    assert found["best_model"]["cost_per_1000_usd"] == costs[found["best_model"]["name"]]
    cli("export", "study/b", "--to", "b.csv")
    for row, alone in zip(read_table("out.csv"), read_table("b.csv"), strict=True):
        assert [row[f"{name}_b"] for name in ("prediction", "status", "reply", "cost_usd")] == list(alone.values())[3:]


def test_runs_on_different_rows_and_a_baseline_share_one_table(cli, server, photos):
    for name, limit in (("few", 25), ("all", 40)):
        cli("run", *arguments(photos, server, "--limit", limit, *PRICED, out=name))
    baseline = [{"image": row["image"], "prediction": row["score"]} for row in read_table(photos)]
    asyncbench.export(["few", "all", baseline], "out.csv", calibrate=True)
    rows = read_table("out.csv")
    assert (len(rows), sum(bool(row["status_few"]) for row in rows)) == (40, 25)
    assert all(row["calibrated"] and float(row["prediction_prediction"]) == float(row["score"]) for row in rows)
    other = [row | {"score": 1} for row in baseline]
    with pytest.raises(asyncbench.SetupError, match="different data"):
        asyncbench.export(["all", other], "out.csv")


def test_rubrics_are_blended_attribute_by_attribute(home):
    photos = write_photos(home, 24)

    def run(name, model):
        return asyncio.run(asyncbench.run(photos, model=model, attribute=["x=score", "y=score"], out=name))

    runs = [
        run("p", lambda request: {"x": request.images[0].getpixel((20, 20))[0] / 2.55, "y": 5}),
        run("q", lambda request: {"y": request.images[0].getpixel((20, 20))[0] / 2.55, "x": 5}),
    ]
    said = asyncbench.export(runs, "out.csv", calibrate=True)
    assert [own.best_model.name for own in said.calibration.values()] == ["p", "q"]
    for row in read_table("out.csv"):
        assert (row["prediction_y_p"], float(row["calibrated_y"])) == ("5.0", pytest.approx(float(row["score"]), abs=2))


def test_two_tables_in_memory_are_told_apart(home):
    said = asyncbench.export([judges([1]), judges([1])], "out.csv", prediction_column="m0", calibrate=True)
    assert list(said.calibration["all"].weights) == ["table: m0", "table 2: m0"]
