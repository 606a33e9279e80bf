"""Several models, the same items, one budget."""

from collections import Counter
from pathlib import Path

import pytest

from tests.harness import PROMPT, spawn, write_photos
from tests.server import Said, brightness, error, rate_brightness

THREE = {"a": "openai", "b": "anthropic", "c": "gemini"}


def write_study(server, models=THREE, top="", each=""):
    text = f'benchmark = "photos.csv"\nprompt = "{PROMPT}"\nprice = [1, 5]\nmax_tokens = 64\nout = "study"\n{top}\n'
    for name, provider in models.items():
        text += f'[[models]]\nprovider = "{provider}"\nmodel = "{name}"\nbase_url = "{server.url(provider)}"\n{each}\n'
    Path("study.toml").write_text(text, encoding="utf-8")
    return "study.toml"


def skilled(asked):
    return rate_brightness(asked, error={"a": 3, "b": 60, "c": 90, "d": 75}[asked.model])


def images_by_model(server):
    return {model: {a.image for a in server.bought if a.model == model} for model in {a.model for a in server.bought}}


def test_a_study_ranks_its_models_and_an_added_one_buys_only_its_own(cli, server, photos):
    server.answer = skilled
    first = cli("study", write_study(server), "--json")
    assert (first.code, first.json["best"], len(first.json["pairs"]), len(server.asked)) == (0, "a", 3, 120)
    assert cli("compare", "study", "--json").json == cli("resume", "study", "--json").json == first.json
    assert cli("score", "study/b", "--json").json["counts"]["scored"] == 40
    assert cli("plan", write_study(server, THREE | {"d": "vllm"}), "--json").json["requests"] == 40
    assert len(cli("study", "study.toml", "--json").json["models"]) == 4
    assert Counter(asked.model for asked in server.asked[120:]) == {"d": 40}


def test_a_killed_study_stays_within_its_budget_on_the_same_items(cli, server, home):
    write_photos(home, 150)
    server.delay_s = 0.01
    process = spawn("study", write_study(server, top="budget = 0.12\nconcurrency = 4"))
    server.wait_for(lambda: len(server.asked) > 60)
    process.kill()
    process.communicate()
    stopped = cli("study", "study.toml", "--json")
    assert (stopped.code, stopped.json["stopped"]["code"]) == (3, "budget")
    assert 0.1 < server.bill_usd <= 0.12
    asked_about = images_by_model(server).values()
    assert len(set.union(*asked_about) - set.intersection(*asked_about)) <= 1

    assert cli("resume", "study/c").code == 3
    assert "study's budget" in cli("resume", "study/c", "--budget", 5).err
    assert server.bill_usd <= 0.12
    assert cli("resume", "study", "--budget", 5).code == 0


def test_a_dear_model_gets_as_many_items_of_a_short_budget_as_a_cheap_one(cli, server, home):
    write_photos(home, 150)
    study = Path(write_study(server, top="budget = 0.3"))
    dear = 'model = "a"\nprice = [10, 50]\nmax_tokens = 2000'
    study.write_text(study.read_text("utf-8").replace('model = "a"', dear), "utf-8")
    assert cli("study", study).code == 3
    sizes = [len(images) for images in images_by_model(server).values()]
    assert 10 < max(sizes) <= min(sizes) + 1


def test_a_model_that_left_the_file_still_counts_against_the_budget(cli, server, photos):
    cli("study", write_study(server, {"c": "gemini"}, top="budget = 0.05"))
    assert cli("study", write_study(server, {"d": "gemini"})).code == 3
    assert server.bill_usd <= 0.05


@pytest.mark.parametrize("top", ["", "until_decided = true"])
def test_one_providers_failure_does_not_stop_the_others(cli, server, photos, top):
    server.answer = lambda asked: error(402) if asked.model == "b" else skilled(asked)
    result = cli("study", write_study(server, top=top), "--json")
    assert (result.code, result.json["stopped"]["code"]) == (3, "no_credit")
    assert set(images_by_model(server)) == {"a", "c"}
    server.answer = skilled
    assert cli("resume", "study").code == 0


def test_until_decided_stops_paying_for_clear_losers(cli, server, home):
    write_photos(home, 500)
    server.answer = skilled
    result = cli("study", write_study(server, top="until_decided = true"), "--json")
    assert (result.code, result.json["best"], result.json["decided"]) == (0, "a", True)
    assert all(model["stopped_early"] for model in result.json["models"])
    assert (asked := len(server.asked)) < 500
    later = cli("compare", "study/a", "study/b", "study/c", "--json").json
    assert later["pairs"] == result.json["pairs"]
    assert (cli("study", "study.toml").code, len(server.asked)) == (0, asked)


def test_when_the_data_runs_out_it_is_undecided_and_exits_0(cli, server, photos):
    server.answer = lambda asked: rate_brightness(asked, error=50)
    result = cli("study", write_study(server, top="until_decided = true"), "--json")
    assert (result.code, result.json["decided"], len(server.asked)) == (0, False, 120)


def test_a_study_runs_in_batches_under_one_budget(cli, server, photos):
    server.answer = lambda _: Said("50", output_tokens=64)
    stopped = cli("study", write_study(server, top="batch = true\npoll = 0.01\nbudget = 0.02"))
    assert stopped.code == 3
    assert 0.018 < server.bill_usd <= 0.02
    sizes = [len(images) for images in images_by_model(server).values()]
    assert max(sizes) - min(sizes) <= 1


def test_token_ratings_and_shots_can_differ_between_models(cli, server, photos):
    server.answer = lambda a: Said("50", logprobs={"good": brightness(a), "bad": 1 - brightness(a)})
    write_study(server, {"a": "vllm"}, each='rating = "tokens"')
    with Path("study.toml").open("a", encoding="utf-8") as file:
        file.write(f'[[models]]\nname = "Two shots"\nprovider = "openai"\nbase_url = "{server.url()}"\nshots = 2\n')
    result = cli("study", "study.toml", "--json")
    assert (result.code, result.json["best"], len(server.asked)) == (0, "a", 76)


@pytest.mark.parametrize(
    ("top", "each", "named"),
    [
        ("temprature = 1", "", "did you mean 'temperature'"),
        ("", "limit = 3", "'limit' is the same for all"),
        ("", "budget = 3", "'budget' is the same for all"),
        ("", 'name = "same"', "two models are called 'same'"),
        ('metric = "accuracy"', "", "accuracy"),
        ("budget = $5", "", "not valid TOML"),
        ("temperature = 0", "", "--temperature"),
    ],
)
def test_a_wrong_study_file_is_refused_before_any_request(cli, server, photos, top, each, named):
    refused = cli("study", write_study(server, top=top, each=each))
    assert (refused.code, server.asked) == (2, [])
    assert named in refused.err


def test_one_missing_key_is_found_before_any_request(cli, server, photos, monkeypatch):
    monkeypatch.delenv("GEMINI_API_KEY")
    assert (cli("study", write_study(server)).code, server.asked, Path("study").exists()) == (2, [], False)


def test_the_plan_shares_the_budget_among_the_models_batches(cli, server, photos):
    server.answer = lambda _: Said("50", output_tokens=8)
    two, batch = {"a": "openai", "b": "anthropic"}, "batch = true\npoll = 0.01\n"
    plans = cli("plan", write_study(server, two, top=batch + "budget = 0.001"), "--json").json
    codes = [warning["code"] for plan in (plans, *plans["models"]) for warning in plan["warnings"]]
    enough = plans["models"][0]["batch"]["one_wave_budget_usd"]
    assert (codes.count("over_budget"), enough) == (1, pytest.approx(plans["cost_usd"]["at_most"], abs=2e-6))
    short = cli("plan", write_study(server, two, top=f"{batch}budget = {0.9 * enough}"), "--json").json
    assert [plan["batch"]["waves"] for plan in short["models"]] == [2, 2]
    assert cli("study", write_study(server, two, top=f"{batch}budget = {enough}")).code == 0
    assert len(server.batches.jobs) == 2


def test_prompts_that_use_different_columns_are_refused_with_the_cause(cli, server, photos):
    file = Path(write_study(server))
    file.write_text(file.read_text(encoding="utf-8") + 'prompt = "Rate this {set} from 0 to 100."', encoding="utf-8")
    refused = cli("study", file)
    assert (refused.code, server.asked, "the same {columns}" in refused.err) == (2, [], True)
