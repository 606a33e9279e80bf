import io
import re
import subprocess
import sys
from dataclasses import replace

import pytest
from rich.console import Console

from asyncbench.config.options import ShowOptions
from asyncbench.core.exported import Calibration, Exported
from asyncbench.core.items import Notice
from asyncbench.core.results import (
    BatchPlan,
    CostRange,
    Counts,
    Estimate,
    Plan,
    Result,
    RunList,
    RunStatus,
    ScoredColumns,
    Scores,
    Spread,
    Tuned,
    Versions,
)
from asyncbench.core.run_data import Answer, Asking
from asyncbench.core.standings import Comparison, Pair, Standing
from asyncbench.reports.terminal import show
from asyncbench.scoring.inspection import shown as inspected
from tests.harness import arguments
from tests.reports.samples import asked, rated, replying

COMMAND = "asyncbench resume runs/" + "a-very-long-folder-name/" * 5 + "june --budget 12.5"
HOSTILE = "[bold red]x[/]:smile:\x1b]0;title\x07\x1b[2J"
COUNTS = Counts(items=1204, scored=1100, unparsed=61, refused=12, truncated=13, failed=14, pending=4)


def printed(result, *, width=80, terminal=False):
    console = Console(file=io.StringIO(), width=width, force_terminal=terminal, color_system=None)
    show(result, console)
    return console.file.getvalue()


def scores(**changes):
    metrics = {
        "srcc": Estimate(value=-0.121, low=-0.372, high=0.143, n=1100, worst=-0.204, best=0.015),
        "plcc": Estimate(value=0.526, low=0.377, high=0.648, n=1100),
        "mse": Estimate(value=1234.5, low=1111.1, high=1999.9, n=1100),
    }
    return Scores(**{"counts": COUNTS, "parse_failure_rate": 0.0725, "metrics": metrics} | changes)


def result(**changes):
    values = {
        "run": "runs/june",
        "name": "small",
        "benchmark": "cogip",
        "complete": True,
        "counts": COUNTS,
        "parse_failure_rate": 0.0725,
        "requests": 1186,
        "cost_usd": 0.1234,
        "unconfirmed_usd": 0.0,
        "metric": "srcc",
        "overall": {"srcc": Estimate(value=0.411, low=0.332, high=0.493)},
        "subsets": {"Emotional_Valence": scores(), "Aesthetics": scores()},
        "versions": Versions(),
    }
    return Result(**values | changes)


def comparison(*names, **changes):
    models = [
        Standing(
            name=name,
            run=name,
            value=0.9 - place / 10,
            low=0.1,
            high=0.95,
            items=500,
            requests=500,
            cost_usd=None if place else 1.5,
            cost_per_1000_usd=None if place else 3.0,
            stopped_early=True,
            dropped=place > 0,
        )
        for place, name in enumerate(names)
    ]
    pairs = [Pair(a=names[0], b=b, difference=0.1, low=0.021, high=0.179, items=480) for b in names[1:]]
    values = {"metric": "srcc", "best": names[0], "decided": True, "tolerance": 0.01, "method": "jackknife"}
    return Comparison(**values | changes, models=models, pairs=pairs, versions=Versions())


@pytest.mark.parametrize("terminal", [False, True])
@pytest.mark.parametrize("width", [20, 50, 80, 200])
def test_no_figure_or_command_is_cut_at_any_width(width, terminal):
    stopped = Notice(code="budget", message="The budget is spent.")
    subsets = {"a_subset_with_a_long_name_" * 4: scores(), "b": scores()}
    shown = result(subsets=subsets, complete=False, stopped=stopped, resume_command=COMMAND)
    text = printed(shown, width=width, terminal=terminal)
    for whole in ("-0.121 [-0.372, 0.143]", "0.526 [0.377, 0.648]", "1234.5 [1111.1, 1999.9]", "1,100/1,204"):
        assert text.count(whole) >= 2
    assert COMMAND in text
    assert "…" not in text


def test_a_result_fits_eighty_columns_and_holds_every_fact():
    warnings = [Notice(code="truncated", message="Raise --max-tokens. " * 9)]
    text = printed(result(warnings=warnings, unconfirmed_usd=0.02, budget_usd=5), terminal=True)
    assert max(map(len, text.splitlines())) <= 80
    flat = " ".join(text.split())
    for fact in (
        "1,204 items: 1,100 scored (61 unparsed, 12 refused, 13 truncated, 14 failed, 4 pending)",
        "Parse-failure rate: 7.2%",
        "Aesthetics -0.204 -0.121 0.015",
        "0.411 [0.332, 0.493]",
        "$0.1234 (1,186 requests; unconfirmed: up to $0.0200",
        "Warning (truncated): Raise --max-tokens.",
        f"asyncbench {Versions().asyncbench}, parser robust version {Versions().parser_version}",
    ):
        assert fact in flat


def test_unknown_is_never_shown_as_zero_nor_little_as_none():
    assert "Cost: unknown (1,186 requests; unconfirmed: unknown" in printed(result(cost_usd=None, unconfirmed_usd=None))
    text = printed(result(cost_usd=0.00002, parse_failure_rate=0.0001, overall={"srcc": Estimate()}))
    assert "Cost: <$0.0001" in text
    assert re.search(r"Overall +1,100/1,204 +<0.1% +n/a", text)


def test_domains_follow_their_sets_and_partial_means_are_marked():
    subsets = {"AVA": scores(domain="IAA"), "SPAQ": scores(domain="IQA"), "TAD": scores(domain="IAA")}
    domains = {"IAA": scores(), "IQA": scores(partial=True)}
    text = printed(result(subsets=subsets, domains=domains, partial=True), width=200)
    labels = re.findall(r"^(\S.*?) +1,100/", text, re.MULTILINE)
    assert labels == ["AVA", "TAD", "IAA mean", "SPAQ", "IQA mean (partial)", "Overall (partial)"]


def test_questions_show_chance_in_subsets_and_breakdowns():
    asked = scores(metrics={"accuracy": Estimate(value=0.6, low=0.5, high=0.7)}, chance=1 / 3)
    text = printed(result(metric="accuracy", overall={}, subsets={"all": asked}, by={"kind": {"Why": asked}}))
    assert re.search(r"all .*0.600 \[0.500, 0.700\] +0.333", text)
    assert re.search(r"By kind\n.*\n.*\nWhy .* 0.333", text)


def test_a_pairs_headline_has_its_own_chance_and_says_what_it_leaves_out():
    both = {"accuracy_both_orders": Estimate(value=0.4, n=1099), "accuracy": Estimate(value=0.6, n=1099)}
    shown = result(metric="accuracy_both_orders", overall=both, subsets={"all": scores(metrics=both, chance=0.5)})
    assert re.search(r"0.400 +0.250 +0.600 +0.500", printed(shown, width=120))
    assert "on 1,099 pairs; unread answers count as wrong; people's ties are left out" in printed(shown)


@pytest.mark.parametrize(("mass", "said"), [(0.001, True), (0.9, False)])
def test_the_level_tokens_share_is_mentioned_only_with_what_to_do_about_it(mass, said):
    metrics = scores().metrics | {"level_mass": Estimate(value=mass)}
    text = printed(result(overall=metrics, subsets={"all": scores(metrics=metrics)}))
    assert (bool(re.search("tokens 0.1% of its probability.*--prefill", text)), "Level mass" in text) == (said, False)


def test_a_labelling_run_shows_the_spread_and_no_metric():
    spread = Spread(mean=61.5, sd=9.25, min=5, median=60, max=95)
    labelled = scores(metrics={"srcc": Estimate()}, without_truth=COUNTS.items, spread=spread)
    text = printed(result(subsets={"all": labelled}, overall={}))
    assert re.search(r"61.50 +9.250 +5.000 +60.00 +95.00", text)
    assert "SRCC" not in text


def test_a_comparison_gives_the_verdict_and_marks_only_the_models_that_were_dropped():
    text = printed(comparison("large", "small", cheapest="large"), width=120)
    assert re.search(r"large +0.900 .*\nsmall \(dropped\) +0.800 ", text)
    assert re.search(r"small +unknown +unknown +500", text)
    assert re.search(r"large *\n  vs small +0.100 \[0.021, 0.179\] +480 +yes", text)
    assert "Decided before the items ran out: large" in text
    assert "Not decided" in printed(comparison("large", "small", decided=False))


def test_a_plan_names_a_budget_that_is_enough_for_one_wave():
    batch = BatchPlan(cost_usd=CostRange(expected=1, at_most=2), waves=3, one_wave_budget_usd=2.004)
    cost = CostRange(expected=2, at_most=4.008)
    plan = Plan(name="m", run="r", requests=9, input_tokens=5, output_tokens_at_most=7, cost_usd=cost, batch=batch)
    assert "in 3 waves; a budget of $2.01 makes it one wave" in printed(plan)


def every_kind_of_result(name):
    notice = Notice(code="c", message=name)
    plan = Plan(
        name=name,
        run=name,
        requests=1,
        input_tokens=1,
        output_tokens_at_most=1,
        cost_usd=CostRange(expected=None, at_most=None),
        warnings=[notice],
    )
    status = RunStatus(
        run=name,
        name=name,
        benchmark=name,
        items=2,
        answered=1,
        failed=0,
        complete=False,
        running=False,
        cost_usd=None,
        unconfirmed_usd=None,
        stopped=notice,
        resume_command=name,
    )
    calibration = Calibration(n=9, cross_validated_mae=1, cross_validated_rmse=1, baseline_mae=2)
    one = result(name=name, subsets={name: scores()}, by={name: {name: scores()}}, warnings=[notice])
    return [
        one,
        ScoredColumns(columns={name: one, "other": result()}),
        comparison(name, "other", warnings=[notice]),
        plan,
        plan.model_copy(update={"models": [plan]}),
        RunList(runs=[status]),
        Exported(file=name, rows=1, calibration={name: calibration}),
        Tuned(model=name, base_model=name, examples=1, steps=2, losses=[2.0, 1.0]),
    ]


@pytest.mark.parametrize("shown", every_kind_of_result(HOSTILE), ids=lambda shown: type(shown).__name__)
def test_names_never_become_markup_or_escapes(shown):
    text = printed(shown, width=200, terminal=True)
    assert r"[bold red]x[/]:smile:\x1b]0;title\x07\x1b[2J" in text
    assert not re.search("[\x1b\x07]", text)


def test_reading_a_run_imports_nothing_that_only_asking_needs():
    code = "import sys; from asyncbench import score; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"asyncio", "PIL", "aiohttp"} & set(loaded.split())


def test_printing_imports_nothing_heavy():
    code = "import sys, asyncbench.reports.terminal; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "scipy", "matplotlib", "pyarrow", "jinja2", "xlsxwriter"} & set(loaded.split())


def test_the_score_comes_first_and_the_way_of_asking_is_named():
    lines = printed(result(settings={"asked_by": "prefilled tokens"})).splitlines()
    assert lines[0] == "small on cogip: SRCC 0.411 [0.332, 0.493]"
    assert "Asked by: prefilled tokens" in lines
    assert printed(result(complete=False, partial=True)).splitlines()[0].endswith("(partial) so far")
    assert printed(comparison("large", "small")).splitlines()[1].startswith("Decided before the items ran out: large")


def test_only_what_calls_for_action_is_a_warning():
    codes = ("scale_from_prompt", "token_protocol", "failed_items")
    shown = result(warnings=[Notice(code=code, message=f"About {place}.") for place, code in enumerate(codes)])
    assert re.findall(r".*About \d\.", printed(shown)) == ["About 1.", "Warning (failed_items): About 2."]
    assert [warning["code"] for warning in shown.to_dict()["warnings"]] == list(codes)


def test_status_lists_the_newest_run_first_with_its_date(cli, server, photos):
    for name in ("b", "c", "a"):
        cli("run", *arguments(photos, server, "--limit", 1, out=f"runs/{name}"))
    text = cli("status").out
    assert re.findall(r"^runs.(\w)$", text, re.MULTILINE) == ["a", "c", "b"]
    assert len(re.findall(r"complete, \d{4}-\d\d-\d\d \d\d:\d\d", text)) == 3


def test_help_puts_the_common_flags_first(cli):
    assert re.findall(r"│ (--[\w-]+)", cli("run", "--help").out)[:3] == ["--provider", "--model", "--attribute"]


def test_show_says_what_a_rotated_letter_means():
    run_data = replace(asked("m", count=1), asking=Asking(rotate_options=True))
    run_data.items[0] = replace(run_data.items[0], prompt="Which?\nA. Low\nB. Medium\nC. High")
    run_data.answers["0.png"] = [Answer(text=letter, variant=place) for place, letter in enumerate("ACB")]
    read = re.findall(r"Read as (.*) \(rule", printed(inspected(run_data, None, ShowOptions())))
    assert read == ["A", "C (the data's A)", "B (the data's A)"]
    assert "Scored: A (right in 3 of 3 rotations). Truth: A." in printed(inspected(run_data, None, ShowOptions()))


@pytest.mark.parametrize("count", [6, 60])
def test_the_worst_ratings_say_whether_they_are_too_high_or_too_low_whatever_the_truths_scale(count):
    run_data = replying(rated("m", noise=0, count=count, subsets=("all",)), ["0", "0", "10"])
    items = [replace(item, truth=10 * item.truth) for item in run_data.items]
    worst = inspected(replace(run_data, items=items), None, ShowOptions(worst=count))
    words = {item.key: item.miss.split(" by ")[0] for item in worst.items}
    assert (words["0.png"], words["2.png"], set(words.values())) == ("too low", "too high", {"too low", "too high"})
    text = printed(worst)
    assert re.search(r"Scored: 10 \(too high by \d.\d SD\). Truth: 43.6.", text) and "standard deviations" in text
