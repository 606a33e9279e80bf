"""For each kind of result, the page, the terminal, a notebook and Markdown say what the JSON holds."""

import html
import re
from dataclasses import replace

import pytest

import asyncbench
from asyncbench.api.arguments import holding
from asyncbench.config.options import ReportOptions
from asyncbench.reports.files import write_main_table, write_reports
from asyncbench.reports.notebook import as_html, as_text
from asyncbench.scoring.summary import summarise
from asyncbench.studies.comparison import compare
from asyncbench.studies.main_table import main_table
from tests.harness import arguments, write_table
from tests.reports.samples import rated, replying, write_votes


@pytest.fixture
def files(tmp_path):
    return {"html": tmp_path / "report.html", "markdown": tmp_path / "report.md"}


def facts(result, files):
    """The page's tiles, each of which the other forms must have word for word."""
    page = files["html"].read_text(encoding="utf-8").split("<h2>")[0]
    tiles = re.findall(r"<dt>(.*?)</dt><dd><b>(.*?)</b><small>(.*?)</small>", html.unescape(page))
    markdown = files["markdown"].read_text(encoding="utf-8").replace("\\", "")
    for label, value, detail in tiles:
        line = f"{label}: {value}" + f" ({detail})" * bool(detail)
        assert line in as_text(result).splitlines() and line in markdown and line in html.unescape(as_html(result))
    return {label: (value, detail) for label, value, detail in tiles}


def compared(files, *runs_data, tolerance=0.01):
    comparison = compare(runs_data, tolerance=tolerance)
    write_reports(runs_data, list(map(summarise, runs_data)), comparison, ReportOptions(**files), parser="robust")
    return comparison.to_dict(), facts(comparison, files)


def model(name, **options):
    return rated(name, subsets=("all",), **options)


def test_a_cheaper_model_that_is_tied_is_passed_over_with_the_reason(files):
    dear = model("dear", noise=1, cost_usd=1.6e-4)
    cheap = replying(replace(dear, name="cheap", cost_usd=0), ["0", "10"])
    answers = {key: [replace(answer, cost_usd=4.8e-5)] for key, (answer,) in cheap.answers.items()}
    found, shown = compared(files, dear, replace(cheap, answers=answers), model("poor", noise=6), tolerance=0.1)
    assert (found["best"], found["tied"], found["cheapest"]) == ("dear", ["cheap"], "dear")
    assert (shown["Best"][0], shown["Tied with it"][0]) == ("dear", "cheap")
    worse = found["models"][1]["shortfall"]
    assert worse == pytest.approx(found["pairs"][0]["high"]) and worse > 0.1
    reason = f"$0.1600 for 1,000 items; cheap costs $0.0480 for 1,000, but may be up to {worse:.3f} worse"
    assert shown["Cheapest within 0.1 of the best"] == ("dear", reason)


def test_an_undecided_comparison_names_no_tie_and_no_cheapest_and_counts_what_was_answered(files):
    whole, short = model("whole", noise=2), model("short", noise=2, cost_usd=1e-4)
    found, shown = compared(files, whole, replace(short, answers=dict(list(short.answers.items())[:46])))
    assert (found["decided"], found["tied"], found["cheapest"]) == (False, [], None)
    assert (shown["Leading"][0], [shown["Not ruled out"][0]]) == (found["best"], found["contenders"])
    assert shown["Cheapest within 0.01 of the best"] == ("not known", "until the comparison is decided")
    assert (sorted(each["items"] for each in found["models"]), found["items"]) == ([46, 60], 60)
    assert shown["Measured against"][1] == "on 46 to 60 of 60 items"
    assert shown["Cost"] == (f"${found['cost_usd']:.4f}", "120 requests")


def test_a_leader_that_is_far_ahead_but_in_doubt_has_that_as_the_reason():
    found = compare([replying(model("wordy", noise=0.5), ["Hm."] * 9), model("poor", noise=6)])
    assert found.pairs[0].apart and [m.doubt for m in found.models] == ["15.0% of its replies are unreadable", None]
    text = as_text(found)
    assert "Not decided: wordy leads, but its score is in doubt, because 15.0% of" in text
    assert "wordy (in doubt)" in text and "poor costs" not in text


def test_an_undecided_comparison_says_how_much_better_a_rival_may_be():
    found = compare([model("a", noise=2), model("b", noise=2)])
    assert f"another may be better by up to {-found.pairs[0].low:.3f}, and the tolerance is 0.01." in as_text(found)


def test_a_mean_that_is_adjusted_for_prompts_stands_beside_the_plain_one(tmp_path):
    rows = [
        {"maker": maker, "scene": n, "score": n + lead + n % 3 * lead, "prediction": n + lead}
        for maker, lead, scenes in (("all", 1, 20), ("easy", 0, 14))
        for n in range(20 - scenes, 20)
    ]
    text = str(asyncbench.rank(write_table(tmp_path / "made.csv", rows), group_column="maker", cluster_column="scene"))
    assert "People's mean, adjusted" in text and re.search(r"^easy +10\.75 .* 14 +14 +12\.50", text, re.MULTILINE)
    assert "Decided: all is first" in text and "The judge alone" not in text


def test_a_comparison_with_an_unfinished_run_gives_the_command_that_finishes_it(cli, server, photos, files):
    for name, budget in (("whole", 1), ("cut", 0.0001)):
        cli("run", *arguments(photos, server, "--model", name, "--price", 1, 5, "--budget", budget, out=name))
    comparison = asyncbench.compare("whole", "cut", **files)
    assert comparison.stopped.code == "budget" and comparison.resume_command.startswith("asyncbench resume cut")
    for text in (str(comparison), files["html"].read_text(encoding="utf-8")):
        assert comparison.resume_command in text and "Stopped (budget)" in text


def test_a_table_over_several_benchmarks_names_each_ones_leader(files):
    fields = {
        "clear": [model("a", noise=0.2), model("b", noise=5)],
        "close": [model("a", noise=2), model("b", noise=2)],
    }
    table = main_table({name: holding(compare(own), own) for name, own in fields.items()})
    write_main_table(table, ReportOptions(**files), parser="robust")
    shown, close = facts(table, files), table.benchmarks["close"]
    assert (table.best, close.decided) == (None, False)
    assert (shown["Best on clear"][0], shown["Leading on close"][0]) == ("a", close.best)
    assert shown["Best on clear"][1] == "60 of 60 items"
    assert shown["Cost"][0] == f"${table.cost_usd:.4f}"


def test_one_result_has_one_set_of_counts(tmp_path, files):
    rows = [{"image": f"{n}.png", "beauty": n or "", "reply": n % 7 if n < 37 else "Hm."} for n in range(40)]
    table = write_table(tmp_path / "replies.csv", rows)
    result = asyncbench.score(table, truth_column="beauty", reply_column="reply", scale=(0, 10), **files)
    shown = facts(result, files)
    assert (result.counts.items, result.counts.scored, result.overall["srcc"].n) == (40, 37, 36)
    assert shown["40 items"] == ("37 scored", "3 unparsed")
    assert shown["Parse-failure rate"] == ("7.5%", "3 of 40 answered items")
    assert shown["Measured against"] == ("the column beauty", "on 36 items")


def test_a_ranking_says_when_the_judge_and_people_have_different_leaders(tmp_path, files):
    rows = [
        {"maker": maker, "score": people + n % 10 if n < 30 else "", "prediction": judge + n % 10 + n % 3}
        for maker, people, judge in (("liked", 50, 40), ("flashy", 45, 43), ("poor", 10, 10))
        for n in range(60)
    ]
    ranking = asyncbench.rank(write_table(tmp_path / "made.csv", rows), group_column="maker", **files)
    shown = facts(ranking, files)
    assert (ranking.best, ranking.judges_best, ranking.tied) == ("liked", "flashy", [])
    assert [group.rated_mean for group in ranking.groups] == [54.5, 49.5, 14.5]
    assert (shown["Best"][0], shown["Rests on"]) == ("liked", ("180 items", "people rated 90"))
    for text in (str(ranking), files["html"].read_text(encoding="utf-8")):
        assert "The judge alone would put flashy first" in text


def test_votes_give_every_pair_and_a_matrix_of_wins(tmp_path, files):
    options = {"group_column": ["a", "b"], "cluster_column": "scene"}
    ranking = asyncbench.rank(write_votes(tmp_path / "votes.csv"), **options, **files)
    shown, page = facts(ranking, files), files["html"].read_text(encoding="utf-8")
    assert shown["Best" if ranking.decided else "Leading"][0] == ranking.best == "method0"
    assert shown["Tied with it" if ranking.decided else "Not ruled out"][0] == (", ".join(ranking.tied) or "none")
    assert shown["Rests on"] == ("210 votes", "10 values of scene")
    assert (ranking.wins["method0"]["method6"], ranking.wins["method6"]["method0"]) == (8, 2)
    assert len(re.findall(r"  vs method\d", page)) == 21
    assert re.search(r"^7\. method6( +2){6}", str(ranking), re.MULTILINE) and "the same scene" in page


def test_a_breakdown_with_no_truths_gives_each_values_mean_rating(tmp_path, files):
    rows = [{"image": f"{n}.png", "kind": "xy"[n % 2], "m1": n % 2 * 4 + n % 4, "m2": 1 + n} for n in range(8)]
    table = write_table(tmp_path / "labels.csv", rows)
    for columns in (["m1"], ["m1", "m2"]):
        result = asyncbench.score(table, prediction_column=columns, by="kind", **files)
        for text in (str(result), files["markdown"].read_text(encoding="utf-8")):
            assert re.search(r"^\W*y .* 6\.000", text, re.MULTILINE)


def test_a_command_in_a_warning_is_set_as_code():
    page = as_html(summarise(replying(model("<m>"), ["Hm."] * 30)))
    assert "<code>asyncbench show &#39;runs/&lt;m&gt;&#39; --status unparsed</code>" in page
