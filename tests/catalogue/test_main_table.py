"""Several benchmarks in one study or one comparison."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from asyncbench.config.benchmarks import benchmark_files, user_folder
from tests.catalogue.test_catalogue import OURS
from tests.catalogue.test_published import HEADER
from tests.data.making import write
from tests.harness import read_table, write_photos, write_table
from tests.reports.test_tables import compiled
from tests.server import brightness, noise
from tests.test_docs import ROOT, blocks, commands

STUDY = """out = "study"
provider = "openai"
max_tokens = 16
[[benchmarks]]
benchmark = "ours.toml"
[[benchmarks]]
benchmark = "more/photos.csv"
name = "more"
attribute = "light"
[[models]]
model = "gpt-6-luna"
[[models]]
model = "gpt-6.1-terra"
"""
SHARP, NOISY = "gpt-6-luna", "gpt-6.1-terra"


@pytest.fixture
def study(run, server, photos, home):
    write(home / "ours.toml", OURS)
    write_photos(home / "more", 24, suffix="png")
    server.answer = lambda asked: f"{60 * brightness(asked) + 20 + 19 * noise(asked) * (asked.model == NOISY):.1f}"
    return write(home / "study.toml", STUDY)


def test_a_study_gives_the_table_that_compare_gives_for_runs_made_apart(cli, run, server, study):
    plan = cli("plan", study, "--json").json
    assert (plan["requests"], len({each["name"] for each in plan["models"]})) == (128, 4)
    table = cli("study", study, "--json", "--csv", "main.csv", "--markdown", "main.md").json
    assert [(model["name"], model["mean_rank"]) for model in table["overall"]] == [(SHARP, 1), (NOISY, 2)]
    assert {name: each["models"][0]["items"] for name, each in table["benchmarks"].items()} == {"ours": 40, "more": 24}
    assert table["cost_usd"] == pytest.approx(sum(float(row["cost_usd"]) for row in read_table("main.csv")))
    assert "| Mean rank |" in Path("main.md").read_text(encoding="utf-8")
    assert (cli("resume", "study", "--json").json["overall"], len(server.bought)) == (table["overall"], 128)

    apart = cli("compare", *sorted(path for path in Path("study").iterdir() if path.is_dir()), "--json").json
    assert apart["overall"] == table["overall"]
    assert apart["benchmarks"]["ours"]["pairs"] == table["benchmarks"]["ours"]["pairs"]


def ranks(table):
    return {model["name"]: model["mean_rank"] for model in table["overall"]}


def bold_rows(cli, *runs):
    cli("compare", *runs, "--latex", "main.tex")
    return {line.split()[0] for line in Path("main.tex").read_text(encoding="utf-8").splitlines() if "textbf" in line}


def test_the_mean_rank_is_over_the_benchmarks_that_every_model_ran(cli, study):
    cli("study", study)
    runs = sorted(Path("study").glob("*--*"))[1:]
    finished = cli("compare", *runs, "--json")
    assert (ranks(finished.json), finished.json["ranked"]) == ({SHARP: 1, NOISY: 2}, ["ours"])
    assert f"photos, as it was not run with {SHARP}" in finished.warnings["partial_rank"]
    assert bold_rows(cli, *runs) == {SHARP}
    assert "over only Our photographs" in Path("main.tex").read_text(encoding="utf-8")
    assert cli("compare", *runs, "--fail-if-worse", SHARP).code == 2
    assert [cli("compare", "study", "--fail-if-worse", name).code == 0 for name in (SHARP, NOISY)] == [True, False]


def test_a_file_that_hides_its_direction_has_no_best_until_that_is_given(cli, run, study, photos, home):
    write_table(photos, [row | {"score": 100 - float(row["score"])} for row in read_table(photos)])
    table = cli("study", study, "--json")
    assert (table.json["benchmarks"]["ours"]["best"], table.json["ranked"]) == (None, ["more"])
    assert "direction_unknown" in table.warnings
    runs = sorted(Path("study").glob("ours--*"))
    assert (bold_rows(cli, "study"), bold_rows(cli, *runs)) == ({SHARP}, set())
    assert cli("compare", *runs, "--lower-is-better", "--json").json["best"] == SHARP
    assert "would turn all of ours, more" in cli("compare", "study", "--lower-is-better").err

    told = [run("ours.toml", f"--lower-is-better={lower}", "--out", lower).json for lower in ("true", "false")]
    assert told[0]["overall"]["srcc"]["value"] == pytest.approx(1, abs=0.01)
    assert "runs differ" in cli("compare", "true", "false").err
    write(home / "ours.toml", OURS + "lower_is_better = true")
    assert ranks(cli("compare", "study", "--json").json) == {SHARP: 1, NOISY: 2}


def test_a_score_in_doubt_is_neither_bold_nor_ranked(cli, server, study):
    usual = server.answer
    server.answer = lambda asked: "I can't rate this." if asked.model == SHARP and noise(asked) < -0.3 else usual(asked)
    assert ranks(cli("study", study, "--json").json) == {SHARP: None, NOISY: None}
    assert bold_rows(cli, "study") == bold_rows(cli, *Path("study").glob("ours--*")) == set()


def test_a_sample_is_marked_and_wins_nothing_by_its_luck(cli, run, server, study):
    server.answer = lambda asked: f"{60 * brightness(asked) + 20 + 9 * noise(asked):.1f}"
    cli("study", study)
    runs = [run("ours.toml", "--limit", 20).json["run"], f"study/ours--{NOISY}"]
    assert ranks(cli("compare", *runs, *Path("study").glob("more--*"), "--json").json) == {SHARP: 1.5, NOISY: 1.5}
    for others in ([], Path("study").glob("more--*")):
        assert bold_rows(cli, *runs, *others) == set()
        assert set(re.findall(r"(?m)^(gpt[^ \\]*).*\{\\S\}", Path("main.tex").read_text(encoding="utf-8"))) == {SHARP}


def test_each_split_has_its_own_column_and_its_own_figures(cli, run, study, home):
    write(home / "ours.toml", OURS + 'split = "all"\nsplits.half = { rows = 20, keep = { set = "a" } }')
    write(home / "published/ours.csv", HEADER + "Whole,all,srcc,0.5,x")
    write(home / "published/ours-half.csv", HEADER + "Half,all,srcc,0.6,x")
    whole, half = (run("ours.toml", "--split", split).json["run"] for split in ("all", "half"))
    rival = run("ours.toml", "--model", NOISY).json["run"]
    columns = cli("compare", whole, half, rival, "--json").json["benchmarks"]
    quoted = {name: [figure["model"] for figure in each["published"]] for name, each in columns.items()}
    assert quoted == {"ours": ["Whole"], "ours-half": ["Half"]}
    baselines = write(home / "quoted.csv", HEADER + "Mine,all,srcc,0.7,here")
    assert cli("compare", half, rival, "--baselines", baselines, "--json").json["published"] == []


def test_a_short_budget_is_shared_evenly(cli, study):
    budget = cli("plan", study, "--json").json["cost_usd"]["expected"] / 3
    finished = cli("study", study, "--budget", budget, "--json")
    counts = [model["requests"] for each in finished.json["benchmarks"].values() for model in each["models"]]
    assert (finished.code, finished.json["stopped"]["code"]) == (3, "budget")
    assert finished.json["cost_usd"] <= budget and 0 < max(counts) - 1 <= min(counts) < 24


def test_until_decided_decides_each_benchmark_by_itself(cli, study):
    table = cli("study", write(study, "until_decided = true\n" + STUDY), "--json").json
    assert (table["complete"], {each["best"] for each in table["benchmarks"].values()}) == (True, {SHARP})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('name = "more"', 'name = "ours"', "two benchmarks are called 'ours'"),
        ('name = "more"', "budget = 1", "'budget' is the same for all"),
        ('benchmark = "ours.toml"', "", "needs a `benchmark`"),
        ("max_tokens = 16", 'benchmark = "cogip"', "both `benchmark` and [[benchmarks]]"),
        ("max_tokens = 16", 'baselines = "absent.csv"', "absent.csv"),
    ],
)
def test_a_wrong_study_is_refused_before_anything_is_sent(cli, server, study, old, new, message):
    for command in ("plan", "study"):
        refused = cli(command, write(study, STUDY.replace(old, new)))
        assert (refused.code, server.asked) == (2, [])
        assert message in refused.err


def test_baselines_join_their_benchmark_and_the_rest_are_named(cli, run, study, home):
    write(home / "quoted.csv", HEADER + "Mine,More,SRCC,0.7,here\nTypo,mroe,srcc,0.6,here\nOdd,ours,accuracy,0.5,here")
    finished = cli("study", study, "--baselines", "quoted.csv", "--json")
    mine = {"model": "Mine", "subset": "all", "metric": "srcc", "value": 0.7, "source": "here"}
    assert [each["published"] for each in finished.json["benchmarks"].values()] == [[], [mine]]
    assert re.search("Typo.*Odd", finished.warnings["baselines_left_out"])

    write(home / "quoted.csv", HEADER + "Mine,all,srcc,0.7,here")
    assert "could be any of ours, more" in cli("compare", "study", "--baselines", "quoted.csv").err
    assert cli("score", f"study/more--{SHARP}", "--baselines", "quoted.csv", "--json").json["published"] == [mine]
    limited = run("ours.toml", "--limit", 9, "--baselines", "quoted.csv")
    assert (limited.json["published"], "baselines_left_out" in limited.warnings) == ([], True)
    assert "0.456" in run("ours.toml", "--baselines", write(home / "quoted.csv", HEADER + "Mine,all,srcc,70,")).err


def test_the_guide_gives_a_table_that_fits_a_page(cli, catalogue, server, home, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url())
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.address)
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.address)
    # The stand-ins have few rows, so copies of the shipped files that state that count take their place.
    shutil.copytree(benchmark_files()["qbench"].parent, user_folder())
    for path in user_folder().glob("*.toml"):
        write(path, re.sub(r"(?m)^rows = \d+", "rows = 6", path.read_text(encoding="utf-8")))
    guide = ROOT / "docs/guides/write-a-main-table.md"
    write(home / "paper.toml", blocks(guide, "toml")[0])
    write(home / "quoted.csv", blocks(guide, "csv")[0])
    for command in commands(guide):
        finished = cli(*shlex.split(command)[1:])
        assert finished.code == 0, f"{command}\n{finished.err}"
    assert "four verdicts" in Path("methods.tex").read_text(encoding="utf-8")
    shutil.copy("main.tex", "table.tex")
    page, log = compiled(home, "booktabs,graphicx")
    assert "(1 page" in log and "Overfull" not in log and "too large" not in log
    for text in (page, finished.out, Path("main.html").read_text(encoding="utf-8")):
        assert "gpt4o (quoted" in text and "TIGER-AI-Lab" in text
    assert re.search(r"Our earlier model \(quoted: 1\) +71.2 +– +0.804", page)
