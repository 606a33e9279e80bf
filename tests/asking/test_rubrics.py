"""Several attributes in one request."""

import json
from pathlib import Path

import pytest

from tests.asking.common import HOSTED, LIVE_AND_BATCH, at, level
from tests.harness import PRICED, read_table, write_photos, write_table
from tests.server import Said

ATTRIBUTES = ("--attribute", "light=score", "--attribute", "gloom", "--attribute", "charm")


def write_rubric(home, count):
    rows = read_table(write_photos(home, count, size=(16, 16)))
    return write_table(home / "rubric.csv", [row | {"gloom": 100 - float(row["score"])} for row in rows])


def scores(asked):
    return {"light": round(level(asked.image)), "gloom": round(100 - level(asked.image)), "charm": 50}


@pytest.fixture
def table(home, server):
    server.answer = lambda asked: json.dumps(scores(asked))
    return write_rubric(home, 12)


@pytest.mark.parametrize("how", LIVE_AND_BATCH)
@pytest.mark.parametrize(("provider", "model"), HOSTED)
def test_three_attributes_of_100_images_take_100_requests(cli, server, home, provider, model, how):
    server.answer = lambda asked: json.dumps(scores(asked))
    result = cli("run", write_rubric(home, 100), *at(server, provider, model), *ATTRIBUTES, *how, "--json").json
    assert [asked.batch for asked in server.asked] == [bool(how)] * 100
    assert server.asked[0].schema["required"] == list(result["subsets"]) == ["light", "gloom", "charm"]
    assert [subset["counts"]["scored"] for subset in result["subsets"].values()] == [100] * 3
    assert min(result["subsets"][name]["metrics"]["srcc"]["value"] for name in ("light", "gloom")) > 0.9


def test_a_missing_or_wild_attribute_is_unreadable_alone(cli, server, table):
    server.answer = lambda asked: f"```json\n{json.dumps({'Light': scores(asked)['light'], 'gloom': 250})}\n```"
    subsets = cli("run", table, *at(server), *ATTRIBUTES, "--json").json["subsets"]
    assert [subset["counts"]["scored"] for subset in subsets.values()] == [12, 0, 0]


def test_export_gives_a_row_an_image_with_each_score_and_reason(cli, server, table):
    server.answer = lambda asked: json.dumps({n: {"reason": f"Its {n}.", "score": s} for n, s in scores(asked).items()})
    cli("run", table, *at(server), *ATTRIBUTES, "--reasons", *PRICED, "--out", "run")
    assert cli("export", "run", "--to", "out.csv").code == 0
    rows = read_table("out.csv")
    assert [(row["prediction_charm"], row["reason_gloom"]) for row in rows] == [("50.0", "Its gloom.")] * 12
    assert sum(float(row["cost_usd"]) for row in rows) == pytest.approx(server.bill_usd, rel=0.01)


def test_one_score_for_all_attributes_is_warned_of(cli, server, home):
    table = write_rubric(home, 30)
    server.answer = lambda asked: json.dumps(dict.fromkeys(scores(asked), scores(asked)["light"]))
    assert "same_for_all_attributes" in cli("run", table, *at(server), *ATTRIBUTES, "--json").warnings
    server.answer = lambda asked: json.dumps(scores(asked))
    assert "same_for_all_attributes" not in cli("run", table, *at(server), *ATTRIBUTES, "--out", "b", "--json").warnings


def test_by_tokens_each_attribute_is_a_request(cli, server, table):
    def answer(asked):
        share = scores(asked)[asked.prefill.split()[1]] / 100
        return Said("good", logprobs={"good": share, "poor": 1 - share})

    server.answer = answer
    result = cli("run", table, *at(server, "vllm", "m"), *ATTRIBUTES, "--rating", "tokens", "--json").json
    assert len(server.bought) == 36
    assert min(result["subsets"][name]["metrics"]["srcc"]["value"] for name in ("light", "gloom")) > 0.9


def test_a_rubric_is_planned_stopped_by_its_budget_resumed_and_repeated(cli, server, table):
    repeated = ("--repeats", 2, "--temperature", 0)
    command = (table, *at(server), *ATTRIBUTES, *PRICED, *repeated, "--max-tokens", 30, "--out", "run", "--json")
    assert cli("plan", *command).json["requests"] == 24
    stopped = cli("run", *command, "--budget", 0.001).json
    assert (stopped["complete"], 0 < server.bill_usd <= 0.001) == (False, True)
    resumed = cli("resume", "run", "--budget", 1, "--json").json
    assert (resumed["complete"], resumed["counts"]["scored"], len(server.bought)) == (True, 36, 24)


def test_a_shot_shows_the_whole_object(cli, server, table):
    cli("run", table, *at(server), *ATTRIBUTES[:4], "--shots", 1, "--truth-scale", 0, 100)
    ((_, (shown,)),) = [message for message in server.bought[0].messages if message[0] == "assistant"]
    assert (list(json.loads(shown)), sum(json.loads(shown).values())) == (["light", "gloom"], pytest.approx(100, abs=1))


def test_rubrics_are_compared_shown_and_reported(cli, server, table):
    for model in ("gpt-6-luna", "gpt-6.1-terra"):
        cli("run", table, *at(server, "openai", model), *ATTRIBUTES, "--out", model)
    compared = cli("compare", "gpt-6-luna", "gpt-6.1-terra", "--html", "r.html", "--latex", "r.tex", "--json").json
    assert compared["pairs"][0]["difference"] == 0
    assert "gloom" in Path("r.tex").read_text(encoding="utf-8")
    shown = cli("show", "gpt-6-luna", "0003", "--json").json["items"]
    assert [item["subset"] for item in shown] == ["light", "gloom", "charm"]


def test_the_range_of_truths_off_the_scale_covers_every_such_attribute(cli, server, table):
    rows = [row | {"gloom": 1 + n % 3, "charm": 4 + n % 4} for n, row in enumerate(read_table(table))]
    ran = cli("run", write_table(table, rows), *at(server), *ATTRIBUTES)
    assert ran.out.count("The truths run from") == 1
    assert "The truths run from 1 to 7," in ran.out
