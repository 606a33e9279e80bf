"""Tables in memory go in, and results come out as tables."""

import asyncio
import inspect
import subprocess
import sys
from pathlib import Path

import pandas
import pyarrow
import pytest
from PIL import Image

import asyncbench
from tests import keywords
from tests.harness import PROMPT, read_table, write_photos
from tests.server import rate_brightness


def as_dataset(rows):
    import datasets

    return datasets.Dataset.from_list(rows).cast_column("image", datasets.Image())


@pytest.fixture
def rows(home):
    return [row | {"score": float(row["score"])} for row in read_table(write_photos(home, 12))]


@pytest.fixture
def run(server):
    def call(data, **options):
        given = {"provider": "openai", "base_url": server.url(), "prompt": PROMPT, "progress": False} | options
        return asyncio.run(asyncbench.run(data, **given))

    return call


@pytest.mark.parametrize(
    ("table_of", "cell_of"),
    [
        (list, Path),
        (list, Image.open),
        (pandas.DataFrame, str),
        (pandas.DataFrame, Image.open),
        (pandas.DataFrame, lambda name: Path(name).read_bytes()),
        (pyarrow.Table.from_pylist, lambda name: Path(name).read_bytes()),
        (as_dataset, lambda name: {"bytes": Path(name).read_bytes(), "path": None}),
    ],
)
def test_a_table_in_memory_is_run_and_resumed(server, run, rows, table_of, cell_of):
    server.answer = lambda asked: rate_brightness(asked, 0)
    for count in (8, 12):
        result = run(table_of([row | {"image": cell_of(row["image"])} for row in rows[:count]]))
    assert (len(server.bought), result.overall["srcc"].value) == (12, pytest.approx(1, abs=0.01))
    frame = result.to_pandas()
    assert list(frame.columns) == ["image", "score", "set", "prediction", "status", "reply", "cost_usd"]
    assert list(frame["score"]) == [row["score"] for row in rows]
    assert sum(file.stat().st_size for file in Path(result.run).glob("items.jsonl")) < 6000


def test_other_images_in_memory_are_another_run(server, run):
    results = [run([{"image": Image.new("L", (8, 8), grey + n), "score": n} for n in range(4)]) for grey in (10, 200)]
    assert (len({result.run for result in results}), len(server.bought)) == (2, 8)
    assert results[0].subsets["all"].spread.max < results[1].subsets["all"].spread.min


def test_a_result_stands_for_its_run(run, rows):
    pictures = [row | {"image": Image.open(row["image"]).rotate(180)} for row in rows]
    result, other = run(pictures), run(pictures, model="gpt-6.1-terra")
    assert asyncbench.score(result, html="r.html").overall == asyncbench.status(result).overall == result.overall
    assert "data:image/" in Path("r.html").read_text(encoding="utf-8")
    assert asyncbench.export(result, "out.parquet").rows == len(asyncbench.show(result).items) == 12
    assert asyncio.run(asyncbench.resume(result, progress=False)).complete
    comparison = asyncbench.compare([result, other.run])
    assert sorted(comparison.to_pandas()["name"]) == ["gpt-6-luna", "gpt-6.1-terra"]


def test_a_table_of_predictions_is_compared_with_a_run_of_several_subsets(run, rows):
    result = run("photos.csv", subset_column="set")
    baseline = pandas.DataFrame([{"image": row["image"], "prediction": -row["score"]} for row in rows])
    comparison = asyncbench.compare(result, baseline)
    assert [model.value for model in comparison.models] == [result.overall["srcc"].value, pytest.approx(-1)]
    assert comparison.pairs[0].items == 12


def test_a_frame_of_predictions_is_scored(rows):
    frame = pandas.DataFrame(rows).assign(prediction=lambda each: each["score"] ** 2)
    assert asyncbench.score(frame).overall["srcc"].value == pytest.approx(1)


def test_results_show_as_tables_and_text_stays_text(server, run, rows):
    server.answer = lambda asked: f"<script>x</script> Score: {rate_brightness(asked)}"
    result = run([row | {"set": f"<b>{row['set']}</b>"} for row in rows], subset_column="set")
    for shown in (result, asyncbench.show(result)):
        page = shown._repr_html_()
        assert "<b>" not in page and "<script>" not in page
    assert "<table" in result._repr_html_()
    assert len(repr(result).splitlines()) < 40


@pytest.mark.parametrize("progress", [True, False])
def test_progress_can_be_turned_off(run, rows, capfd, progress):
    run(rows, progress=progress)
    assert any(capfd.readouterr()) is progress


@pytest.mark.parametrize("data", [[], 3, {"image": ["a.jpg"]}, [1, 2]])
def test_what_is_no_table_is_refused(run, data):
    with pytest.raises(asyncbench.SetupError):
        run(data)


def test_the_keywords_are_current_and_spelled_out():
    assert keywords.FILE.read_text(encoding="utf-8") == keywords.source(), "Run `make docs`."
    assert {"attribute", "budget", "system"} <= inspect.signature(asyncbench.run).parameters.keys()


def test_a_type_checker_finds_a_wrong_keyword(tmp_path):
    script = tmp_path / "mine.py"
    calls = ['plan([{"image": "a.jpg"}], model=len, scale=(0, 10))', "plan(budgt=1)", 'plan(budget="one")']
    script.write_text("import asyncbench\n" + "".join(f"asyncbench.{call}\n" for call in calls), encoding="utf-8")
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\nfollow_imports = skip\nno_site_packages = True\nignore_missing_imports = True\n"
        "[mypy-asyncbench,asyncbench.api.*]\nfollow_imports = silent\n",
        encoding="utf-8",
    )
    command = [sys.executable, "-m", "mypy", "--config-file", tmp_path / "mypy.ini", "--cache-dir", tmp_path, script]
    said = subprocess.run(command, cwd=keywords.FILE.parents[2], capture_output=True, encoding="utf-8").stdout
    assert [line.split(":")[1] for line in said.splitlines() if ": error:" in line] == ["3", "4"], said


def test_a_price_applies_to_results_inside_a_list(run, rows):
    result = run(rows)
    asyncbench.export([result], "free.csv", price=(0, 0))
    assert result.cost_usd > 0
    assert {float(row["cost_usd"]) for row in read_table(Path("free.csv"))} == {0}
