"""The CSV, Markdown and LaTeX reports."""

import csv
import html
import re
import shutil
import subprocess
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from asyncbench.core.errors import SetupError
from asyncbench.core.results import Versions
from asyncbench.scoring.summary import summarise
from asyncbench.tasks.rating import Rating
from tests.reports.samples import asked, rated, replying, report

HOSTILE = r'[x](y) *a* _b_ `c` <script>|&amp; $1$ #~^ 50% {\input{/x}} a--b "q"'
SETS = {"AVA": "IAA", "TAD66K": "IAA", "SPAQ": "IQA", "KADID": "IQA", "ISTA-10K": "ISTA"}


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def latex(tmp_path, *runs_data):
    return report("latex", tmp_path / "table.tex", *runs_data).read_text(encoding="utf-8")


def compiled(tmp_path, packages):
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("pdflatex or pdftotext is not installed")
    preamble = rf"\documentclass{{article}}\usepackage{{{packages}}}"
    paper = preamble + r"\begin{document}\input{table}\end{document}"
    (tmp_path / "paper.tex").write_text(paper, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", errors="replace")
    assert log.returncode == 0, log.stdout
    page = subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], cwd=tmp_path, encoding="utf-8")
    return page, log.stdout


@pytest.mark.parametrize("kind", ["csv", "markdown", "latex", "html"])
@pytest.mark.parametrize("models", [1, 2])
def test_every_report_names_the_versions_even_with_no_readable_reply(tmp_path, kind, models):
    runs_data = [replying(rated(name, count=4), ["Hmm."] * 4) for name in "ab"[:models]]
    text = report(kind, tmp_path / "new" / "report", *runs_data).read_text(encoding="utf-8")
    versions = Versions()
    assert re.search(rf"{versions.asyncbench},( parser )?robust(,| version ){versions.parser_version}", text)
    assert not re.search(r"\b(nan|None)\b", text)


@pytest.mark.parametrize("kind", ["csv", "markdown", "latex", "html"])
def test_a_model_that_never_answered_still_has_its_row(tmp_path, kind):
    silent = replace(rated("silent", subsets=("all",)), answers={}, cost_usd=None)
    path = report(kind, tmp_path / "report", silent, rated("other", subsets=("all",)))
    text = path.read_text(encoding="utf-8")
    assert "silent" in text[text.index("other") :]


@pytest.mark.parametrize("place", ["folder", "file/report.md"])
def test_an_unwritable_path_is_a_setup_error(tmp_path, place):
    (tmp_path / "folder").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(SetupError, match="Cannot write"):
        report("markdown", tmp_path / place, rated("m"))


def test_a_report_never_replaces_the_table_that_it_is_about(tmp_path):
    with pytest.raises(SetupError, match="Give another name"):
        report("csv", tmp_path / "mine.csv", replace(rated("m"), source=str(tmp_path / "mine.csv")))


def test_one_runs_csv_has_every_subset_at_full_precision(tmp_path):
    run_data = rated("=m")
    rows = read_csv(report("csv", tmp_path / "r.csv", run_data))
    assert [(row["name"], row["group"]) for row in rows] == [("'=m", ""), ("'=m", "sharp"), ("'=m", "bright")]
    estimate = summarise(run_data).subsets["sharp"].metrics["krcc"]
    assert (float(rows[1]["krcc"]), float(rows[1]["krcc_low"])) == (estimate.value, estimate.low)


def test_a_comparisons_csv_gives_each_model_its_own_scores_best_first(tmp_path):
    weak, strong = rated("weak", noise=4), rated("strong", noise=0.5)
    rows = read_csv(report("csv", tmp_path / "r.csv", weak, strong))
    expected = [summarise(run_data).subsets["sharp"].metrics["srcc"].value for run_data in (strong, weak)]
    assert [float(row["sharp/srcc"]) for row in rows] == expected


@pytest.mark.parametrize("name", [HOSTILE, "1. first", "- item", "a\n\n# b"])
def test_markdown_shows_names_as_text(tmp_path, name):
    run_data = replying(rated(name, subsets=(name, "b")), ["Hmm."] * 30)
    text = report("markdown", tmp_path / "r.md", run_data, rated("other", subsets=(name, "b"))).read_text("utf-8")
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)
    tags = {"h2", "h3", "p", "strong", "blockquote", "table", "thead", "tbody", "tr", "th", "td"}
    assert set(re.findall(r"<(\w+)", page)) <= tags
    cells = [html.unescape(cell) for cell in re.findall(r"<td[^>]*>(.*?)</td>", page)]
    assert name.replace("\n", " ") in cells


def test_latex_for_cogip_has_errors_and_spearman_under_each_subset(tmp_path):
    good = rated("good", benchmark="cogip", noise=0.5)
    poor = replying(rated("poor", benchmark="cogip", noise=3), ["Hmm."] * 6)
    cogip = replace(good.benchmark, paper_metrics=("mse", "mae", "srcc"))
    text = latex(tmp_path, replace(poor, benchmark=cogip), replace(good, benchmark=cogip))
    assert r"\multicolumn{3}{c}{sharp} & \multicolumn{3}{c}{bright}" in text
    assert "Model & MSE & MAE & SRCC & MSE & MAE & SRCC & Overall & Unread" in text
    metrics = summarise(good).subsets["sharp"].metrics
    assert "good & " + " & ".join(rf"\textbf{{{metrics[m].value:.3f}}}" for m in ("mse", "mae", "srcc")) in text
    [poor_row] = re.findall(r"\npoor .*", text)
    assert r"\dagger" in poor_row
    assert poor_row.endswith(r"& 10.0\% \\")
    assert "MAE and MSE are on 0 to 10." in text
    assert "of the items had no readable answer" in text


def test_latex_for_unipercept_ratings_groups_sets_by_domain(tmp_path):
    run_data = rated("m", benchmark="unipercept-vr", subsets=SETS)
    run_data = replace(run_data, items=[item for item in run_data.items if item.subset != "KADID"])
    text = latex(tmp_path, run_data)
    assert r"\multicolumn{3}{c}{IAA} & \multicolumn{2}{c}{IQA}" in text
    assert "Model & AVA & TAD66K & Avg. & SPAQ & Avg. & ISTA-10K & Overall" in text
    metrics = summarise(run_data).subsets["SPAQ"].metrics
    pair = f"{metrics['srcc'].value:.3f}/{metrics['plcc'].value:.3f}"
    assert rf"{pair} & {pair}\rlap{{$^{{\ast}}$}}" in text


def test_latex_for_questions_goes_by_template_and_category_with_chance(tmp_path):
    text = latex(tmp_path, asked("m", skill=1))
    assert "Model & How & Why & Overall" in text
    assert "Model & Topic 0 & Topic 1" in text
    assert "m & 100.0 & 100.0 & 100.0" in text
    assert r"Chance & 33.3 & 33.3 &  &  \\" in text


@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_latex_compiles_whatever_the_names(tmp_path, packages):
    names = [HOSTILE, "*star", "通义千问-VL Модель 😀", "Café Łódź ąð\x1b\n\n"]
    subsets = (HOSTILE, "美学", "a_b")
    runs_data = [rated(name, benchmark="cogip", subsets=subsets) for name in names]
    benchmark = replace(runs_data[0].benchmark, title=" ".join(names))
    latex(tmp_path, *(replace(run_data, benchmark=benchmark) for run_data in runs_data))
    page, log = compiled(tmp_path, packages)
    if "graphicx" in packages:
        assert "Overfull" not in log
        for shown in ("<script>|&amp;", r"50% {\input{/x}}", "a--b", "*star", "[U+901A U+4E49"):
            assert shown in page


def test_a_comparison_and_its_reports_read_each_reply_once(tmp_path, monkeypatch):
    read, original = [], Rating.read
    monkeypatch.setattr(Rating, "read", lambda *arguments: read.append(1) or original(*arguments))
    report("methods", tmp_path / "methods.txt", rated("a"), rated("b"))
    assert len(read) == 120
