"""No money is spent on replies that are known to be worth nothing."""

import shlex
from pathlib import Path

import pytest

from tests.harness import PRICED, arguments, write_photos
from tests.running.test_studies import write_study
from tests.server import Said, error, rate_brightness


@pytest.mark.parametrize(
    ("said", "remedy"),
    [
        (Said("What a lovely picture!"), "lovely picture"),
        (Said("Let me think about", finish="length"), "--max-tokens"),
        (Said("", finish="length", output_tokens=512), "--max-tokens"),
        (Said("I'm sorry, but I can't rate images."), "can't rate images"),
    ],
)
@pytest.mark.parametrize("more", [["--concurrency", 200], ["--batch", "--poll", 0.01]])
def test_a_run_whose_first_replies_are_unreadable_stops_until_it_is_resumed(cli, server, home, said, remedy, more):
    server.answer = lambda _: said
    stopped = cli("run", *arguments(write_photos(home, 120), server, *more, "--json"))
    assert (stopped.code, stopped.json["stopped"]["code"]) == (3, "unreadable")
    assert remedy in stopped.json["stopped"]["message"]
    assert len(server.bought) <= 50
    server.answer = rate_brightness
    assert (cli("resume", "run").code, len(server.bought)) == (0, 120)


def test_a_model_that_is_read_a_third_of_the_time_is_asked_to_the_end(cli, server, home):
    server.answer = lambda _: "Nice." if len(server.asked) % 3 else "50"
    assert (cli("run", *arguments(write_photos(home, 90), server)).code, len(server.bought)) == (0, 90)


def test_unreadable_replies_count_across_resumptions(cli, server, home):
    server.answer, table = lambda _: "Nice.", write_photos(home, 120)
    cli("run", *arguments(table, server, "--limit", 30))
    assert cli("run", *arguments(table, server, "--json")).json["stopped"]["code"] == "unreadable"
    assert len(server.bought) <= 50


@pytest.mark.parametrize("between_commands", [False, True])
def test_a_change_of_model_stops_the_run_until_it_is_resumed(cli, server, photos, between_commands):
    server.answer = lambda _: Said("50", model="june" if len(server.asked) <= 20 else "july")
    if between_commands:
        cli("run", *arguments(photos, server, "--limit", 20))
    stopped = cli("run", *arguments(photos, server, "--concurrency", 1, "--json"))
    assert (stopped.code, stopped.json["stopped"]["code"], len(server.bought)) == (3, "model_changed", 21)
    resumed = cli("resume", "run", "--json")
    assert (resumed.code, len(server.bought)) == (0, 40)
    assert "june (20), july (20)" in resumed.warnings["model_changed"]


def test_copies_of_one_answer_are_bought_only_at_a_temperature_that_the_user_set(cli, server, photos):
    command = ("run", *arguments(photos, server, "--limit", 2, provider="vllm"))
    refused = cli(*command, "--repeats", 3)
    assert (refused.code, "--temperature" in refused.err, server.asked) == (2, True, [])
    cli(*command)
    assert (cli("resume", "run", "--repeats", 3).code, len(server.bought)) == (2, 2)
    assert (cli(*command, "--repeats", 3, "--temperature", 0).code, len(server.bought)) == (0, 6)


@pytest.mark.parametrize(("metric", "racing"), [("mae", "false"), ("mse", "true")])
def test_a_metric_that_suits_only_some_wordings_is_refused_before_the_first_request(
    cli, server, photos, metric, racing
):
    Path("study.toml").write_text(
        f'benchmark = "photos.csv"\nmetric = "{metric}"\nuntil_decided = {racing}\n'
        '[prompts]\nfine = "Rate its brightness from 0 to 100."\ncoarse = "Rate its brightness from 1 to 5."\n'
        f'[[models]]\nprovider = "openai"\nbase_url = "{server.url()}"\n',
        encoding="utf-8",
    )
    refused = cli("study", "study.toml")
    assert (refused.code, metric in refused.err.lower(), server.asked) == (2, True, [])


@pytest.mark.parametrize("cause", ["rejected", "damaged", "exception"])
def test_a_run_in_which_every_item_fails_is_not_a_success(cli, server, home, cause):
    table = write_photos(home, 3)
    command = arguments(table, server)
    server.answer = lambda _: error(400, code="invalid_image")
    if cause == "damaged":
        for image in Path("images").iterdir():
            image.write_bytes(b"not an image")
    if cause == "exception":
        Path("judge.py").write_text("def rate(request):\n    raise KeyError\n", encoding="utf-8")
        command = [table, "--provider", "python", "--model", "judge.py:rate", "--out", "run"]
    for _ in range(2):
        assert cli("run", *command).code == 3
    assert not cli("status", ".", "--json").json["runs"][0]["complete"]


def test_a_study_in_which_every_image_is_damaged_is_not_a_success(cli, server, photos):
    for image in Path("images").iterdir():
        image.write_bytes(b"not an image")
    failed = cli("study", write_study(server, {"a": "openai", "c": "vllm"}), "--json")
    assert (failed.code, failed.json["resume_command"].endswith("--retry-failed")) == (3, True)


def test_a_suggested_command_keeps_the_budget_the_limit_and_the_address(cli, server, photos):
    server.answer = lambda _: "Very bright."
    flags = ("--budget", 0.5, "--limit", 12, "--seed", 3, *PRICED, "--json")
    warnings = cli("run", *arguments(photos, server, *flags, provider="vllm")).warnings
    (suggested,) = (text.partition(": asyncbench ")[2] for text in warnings.values() if "--rating tokens" in text)
    server.answer = lambda _: Said("good", logprobs={"good": 0.7, "poor": 0.3})
    again = cli(*shlex.split(suggested), "--json").json
    assert (again["budget_usd"], again["counts"]["scored"]) == (0.5, 12)
    assert {asked.image for asked in server.bought[:12]} == {asked.image for asked in server.bought[12:]}


@pytest.mark.parametrize(
    ("flag", "target"),
    [
        ("--markdown", "other/journal.jsonl"),
        ("--csv", "other/manifest.json"),
        ("--html", "images/0003.jpg"),
        ("--latex", "others.csv"),
        ("--methods", "link.txt"),
    ],
)
def test_a_report_never_replaces_replies_images_or_data(cli, server, photos, flag, target):
    for out in ("run", "other"):
        cli("run", *arguments(photos, server, "--limit", 3, out=out))
    Path("others.csv").write_text("image,score\na.jpg,1\n", encoding="utf-8")
    Path("link.txt").symlink_to("other/journal.jsonl")
    before = Path(target).read_bytes()
    assert (cli("score", "run", flag, target).code, Path(target).read_bytes()) == (2, before)


def test_an_export_never_replaces_another_runs_journal(cli, server, photos):
    for out in ("run", "other"):
        cli("run", *arguments(photos, server, "--limit", 3, out=out))
    assert cli("export", "run", "--to", "other/journal.jsonl").code == 2
    assert cli("score", "other", "--json").json["counts"]["scored"] == 3


@pytest.mark.parametrize(("prompt", "remedy"), [("prompt.txt", "--prompt-file"), ("Rate it from 1 to 10.", "--scale")])
def test_a_prompt_that_cannot_give_the_scale_is_not_sent(cli, server, photos, prompt, remedy):
    refused = cli(
        "run", photos, "--provider", "openai", "--base-url", server.url(), "--prompt", prompt, "--scale", 0, 100
    )
    assert (refused.code, remedy in refused.err, server.asked) == (2, True, [])


def test_only_resume_overrules_a_stop_for_unreadable_replies(cli, server, home):
    server.answer, table = lambda _: "Nice.", write_photos(home, 120)
    for _ in range(3):
        assert cli("run", *arguments(table, server)).code == 3
    assert len(server.bought) <= 50


def test_an_export_never_replaces_another_runs_table(cli, server, photos):
    other = write_photos(photos.parent, 3, name="other.csv")
    cli("run", *arguments(photos, server, "--limit", 3))
    cli("run", *arguments(other, server, out="other"))
    assert cli("export", "run", "--to", other).code == 2
