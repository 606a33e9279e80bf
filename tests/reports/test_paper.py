"""--figures and --methods."""

import re
import shutil
import subprocess
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import matplotlib
import PIL.Image
import pytest

from asyncbench.core.results import Human
from asyncbench.reports import drawing
from asyncbench.reports.charts import charts_of
from asyncbench.reports.entries import Entry, Report
from asyncbench.scoring.summary import summarise
from tests.asking.common import at
from tests.harness import PROMPT, arguments, write_table
from tests.reports.samples import NAME, asked, rated, replying, report
from tests.server import Said, rate_brightness


def charts(run_data, **subset_changes):
    result = summarise(run_data)
    subsets = {name: scores.model_copy(update=subset_changes) for name, scores in result.subsets.items()}
    with drawing.house_style():
        return charts_of(Report([Entry(run_data, result.model_copy(update={"subsets": subsets}), None, "robust")]))


def test_each_chart_is_a_pdf_and_a_png_that_fit_a_column(tmp_path):
    models = [rated("../a/b", noise=0.3, cost_usd=0.02, subsets=("all",)), rated("a b", subsets=("all",))]
    folder = report("figures", tmp_path / "figures", *models)
    names = ["ranking", "score-against-cost", "answers-a-b", "answers-a-b_4"]
    assert re.findall("^(.*?): ", (folder / "captions.txt").read_text(encoding="utf-8"), re.MULTILINE) == names
    assert len(list(tmp_path.rglob("*.*"))) == 2 * len(names) + 1
    for name in names:
        pdf = (folder / f"{name}.pdf").read_bytes()
        inches = float(re.search(rb"/MediaBox \[ ?0 0 ([\d.]+)", pdf)[1]) / 72
        assert inches <= 3.31 and b"/Type3" not in pdf
        with PIL.Image.open(folder / f"{name}.png") as picture:
            assert picture.width / inches >= 300


def test_the_users_matplotlib_settings_are_neither_used_nor_changed(tmp_path):
    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path"}):
        text = report("html", tmp_path / "r.html", rated("m", subsets=("all",))).read_text(encoding="utf-8")
        assert matplotlib.rcParams["text.usetex"]
    assert ">Truth</text>" in text


def test_a_character_that_no_font_has_is_reported(cli, home):
    rows = [{"score": n, "a": n % 5, "b\U00013000": n % 7} for n in range(9)]
    columns = ("--prediction-column", "a", "--prediction-column", "b\U00013000")
    finished = cli("compare", write_table(home / "t.csv", rows), *columns, "--figures", "figures", "--json")
    assert "missing_glyphs" in finished.warnings


def test_one_rater_and_the_ceiling_are_drawn_beside_the_score():
    first = charts(rated("m", subsets=("all",)), human=Human(one_rater=0.57, ceiling=0.99))[0]
    (axes,) = first.drawing.figure.axes
    assert {line.get_marker(): line.get_xdata()[0] for line in axes.lines}.items() >= {"D": 0.57, "|": 0.99}.items()
    assert "lower bound on one person's PLCC" in first.caption


def test_items_with_no_truth_give_a_histogram_whose_bars_hold_them_all():
    run_data = rated("m", subsets=("all",))
    (chart,) = charts(replace(run_data, items=[replace(item, truth=None) for item in run_data.items]))
    assert [len(mark.keys) for mark in chart.drawing.marks] == [
        b.get_height() for b in chart.drawing.figure.axes[0].patches
    ]
    assert sum(len(mark.keys) for mark in chart.drawing.marks) == 60


def test_the_frontier_holds_what_nothing_as_cheap_beats():
    points = [(1, 0.5), (1, 0.6), (2, 0.55), (3, 0.9), (4, 0.9)]
    assert drawing.frontier(points, lowest_wins=False) == [(1, 0.6), (3, 0.9)]
    assert drawing.frontier(points, lowest_wins=True) == [(1, 0.5)]


def test_the_methods_come_from_the_runs_records(cli, server, photos):
    def answer(request):
        text = "No idea." if len(server.asked) == 1 else rate_brightness(request)
        return Said(text, model="luna-2026-06-01")

    server.answer = answer
    flags = ("--model", "gpt-6-luna", "--limit", 10, "--concurrency", 1, "--max-tokens", 32, "--system", "Be fair.")
    days = {datetime.now(UTC).date()}
    cli("run", *arguments(photos, server, *flags))
    days.add(datetime.now(UTC).date())
    assert cli("score", "run", "--methods", "methods.txt").code == 0
    text = Path("methods.txt").read_text(encoding="utf-8")
    assert any(str(day) in text for day in days)
    for fact in (
        "10 items of photos",
        "column “score”",
        "gpt-6-luna (provider openai, answered by luna-2026-06-01)",
        "at most 32 output tokens",
        "system prompt was “Be fair.”",
        PROMPT,
        "could not read 1 of 10 answers (10.0%",
        "is left out of the scores",
        "Fisher's z scale, with the variance from a jackknife that leaves out one item",
    ):
        assert fact in text


def test_the_methods_say_that_pairs_were_drawn_and_which_column_chose_their_winners(cli, server, photos):
    server.answer = lambda request: "A"
    cli("run", photos, *at(server), "--attribute", "light", "--draw-pairs", 4, "--seed", 3, "--out", "run")
    cli("score", "run", "--methods", "methods.txt")
    text = Path("methods.txt").read_text(encoding="utf-8")
    assert "from the column “score”. Each item is a pair drawn at random (seed 3)" in text


def test_the_methods_name_the_revision_and_what_differs_between_models(tmp_path):
    first, second = (replace(asked(name), settings={"temperature": place}) for place, name in enumerate("ab"))
    first, second = (replace(e, benchmark=replace(e.benchmark, revision="4cd8574")) for e in (first, second))
    text = report("methods", tmp_path / "m.txt", first, replying(second, ["?"])).read_text(encoding="utf-8")
    for fact in ("(revision 4cd8574)", "For b, the settings were temperature 1.", "counts as wrong", "Bonferroni"):
        assert fact in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_the_methods_compile_as_latex_whatever_the_names(tmp_path):
    report("methods", tmp_path / "m.tex", rated(NAME))
    paper = r"\documentclass{article}\begin{document}\input{m}\end{document}"
    (tmp_path / "paper.tex").write_text(paper, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "-interaction=nonstopmode", "paper.tex"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0
