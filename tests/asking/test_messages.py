"""System prompts, prefills, several images and attributes reach the model, and `show` says what did."""

from pathlib import Path

import pytest

from tests.asking.common import HOSTED, LIVE_AND_BATCH, at, level
from tests.harness import PRICED, PROMPT, arguments, read_table, write_photos, write_table
from tests.server import Said, error, rate_brightness


@pytest.fixture
def few(home):
    return write_photos(home, 6)


@pytest.fixture
def references(few):
    rows = read_table(few)
    return write_table(few.with_name("references.csv"), [row | {"reference": rows[0]["image"]} for row in rows[1:]])


@pytest.mark.parametrize("how", LIVE_AND_BATCH)
@pytest.mark.parametrize(("provider", "model"), HOSTED)
def test_a_system_prompt_arrives(cli, server, few, provider, model, how):
    cli("run", *arguments(few, server, "--model", model, "--system", "Be strict.", *how, provider=provider))
    assert [(asked.system, asked.batch) for asked in server.bought] == [("Be strict.", bool(how))] * 6


@pytest.mark.parametrize("how", LIVE_AND_BATCH)
def test_a_prefill_arrives_and_the_reply_continues_it(cli, server, few, how):
    server.answer = lambda asked: f" {rate_brightness(asked, 0)}"
    more = ("--model", "claude-haiku-4-5", "--prefill", "On a scale from 0 to 100:", "--json", *how)
    result = cli("run", *arguments(few, server, *more, provider="anthropic")).json
    assert {asked.prefill for asked in server.bought} == {"On a scale from 0 to 100:"}
    assert result["overall"]["srcc"]["value"] == pytest.approx(1)


def test_a_prefill_that_ends_in_a_number_is_read_with_the_reply(cli, server, few):
    server.answer = lambda _: "75"
    asking = ("--prompt", "Rate it from 0 to 1.", "--prefill", "0.", "--out", "run")
    cli("run", few, *at(server, "vllm", "m"), *asking)
    assert {item["prediction"] for item in cli("show", "run", "--json").json["items"]} == {0.75}


@pytest.mark.parametrize("reply", ["", ".", ", I think"])
def test_a_prefills_own_number_is_not_the_rating(cli, server, few, reply):
    server.answer = lambda _: reply
    asking = ("--prompt", "Rate it from 0 to 1.", "--prefill", "0.", "--out", "run")
    cli("run", few, *at(server, "vllm", "m"), *asking)
    assert {item["prediction"] for item in cli("show", "run", "--json").json["items"]} == {None}


def test_a_prefill_is_refused_where_the_service_cannot_continue(cli, server, few):
    refused = cli("run", *arguments(few, server, "--prefill", "It is"))
    assert (refused.code, server.asked) == (2, [])
    assert "--prefill" in refused.err


@pytest.mark.parametrize("flag", ["--system", "--prefill"])
def test_another_system_prompt_or_prefill_is_another_run(cli, server, few, flag):
    for text in ("One", "Two", "One"):
        cli("run", *arguments(few, server, "--model", "m", flag, text, provider="vllm", out=None))
    assert (len(server.bought), len(list(Path("runs").iterdir()))) == (12, 2)


@pytest.mark.parametrize(("provider", "model"), HOSTED)
def test_each_image_goes_where_the_prompt_puts_it(cli, server, references, provider, model):
    prompt = "Original: {reference} Copy: {image} Rate the copy from 0 to 100."
    columns = ("--image-column", "image", "--image-column", "reference")
    assert cli("run", references, *at(server, provider, model), *columns, "--prompt", prompt).code == 0
    assert {asked.text for asked in server.bought} == {"Original: <image> Copy: <image> Rate the copy from 0 to 100."}
    assert {asked.images[0] for asked in server.bought} == {Path("images/0000.jpg").read_bytes()}
    assert len({asked.images[1] for asked in server.bought}) == 5


def test_images_with_no_place_come_in_the_order_given(cli, server, references):
    cli("run", *arguments(references, server, "--image-column", "image", "--image-column", "reference"))
    assert {asked.images[1] for asked in server.bought} == {Path("images/0000.jpg").read_bytes()}


def test_a_plan_counts_every_image_and_the_system_prompt(cli, server, references):
    more = ("--image-column", "image", "--image-column", "reference", "--system", "Be strict. " * 100, *PRICED)
    plan = cli("plan", *arguments(references, server, *more, "--json", provider="gemini")).json
    cli("run", *arguments(references, server, *more, provider="gemini"))
    assert plan["input_tokens"] == pytest.approx(sum(asked.input_tokens for asked in server.bought), rel=0.1)
    assert plan["cost_usd"]["at_most"] >= server.bill_usd


def test_a_changed_second_image_is_asked_about_again(cli, server, references):
    command = arguments(references, server, "--image-column", "image", "--image-column", "reference")
    cli("run", *command)
    Path("images/0000.jpg").write_bytes(Path("images/0001.jpg").read_bytes())
    cli("run", *command)
    assert len(server.bought) == 10


@pytest.mark.parametrize("command", ["plan", "run"])
def test_a_column_of_paths_is_sent_as_text_only_where_that_is_meant(cli, server, references, command):
    refused = cli(command, references, *at(server), "--prompt", "Compare with {reference}, from 0 to 100.")
    assert (refused.code, server.asked) == (2, [])
    assert "--image-column" in refused.err and "{reference.name}" in refused.err
    assert cli("run", references, *at(server), "--prompt", "Compare with {reference.name}, from 0 to 100.").code == 0
    assert all(asked.prompt.startswith("Compare with images/") for asked in server.bought)


@pytest.mark.parametrize(
    ("provider", "model", "flags", "way", "prefill"),
    [
        ("vllm", "m", ("--rating", "tokens"), "prefilled tokens", "The glow of this picture is"),
        ("openai", "gpt-6-luna", ("--rating", "tokens"), "tokens", None),
        ("openai", "gpt-6-luna", (), "text", None),
    ],
)
def test_an_attribute_is_asked_in_the_best_way_allowed(cli, server, few, provider, model, flags, way, prefill):
    def answer(asked):
        share = level(asked.image) / 100
        mass = 0.01 if asked.prefill else 0.9  # After a prefill, most of the probability goes to other words.
        probabilities = {" good": mass * share, " poor": mass * (1 - share)}
        return Said("good", logprobs=probabilities) if flags else rate_brightness(asked, 0)

    server.answer = answer
    result = cli("run", few, *at(server, provider, model), "--attribute", "glow=score", *flags, "--json").json
    assert (result["settings"]["asked_by"], {asked.prefill for asked in server.bought}) == (way, {prefill})
    assert (result["counts"]["scored"], result["overall"]["srcc"]["value"]) == (6, pytest.approx(1, abs=0.02))
    assert "glow" in server.bought[0].prompt


def test_the_users_own_level_words_are_read(cli, server, few):
    server.answer = lambda _: Said("dull", logprobs={"dull": 0.6, "vivid": 0.2})
    cli("run", few, *at(server), "--attribute", "colour", "--rating", "tokens", "--levels", "dull,vivid", "--out", "r")
    assert "dull, vivid" in server.bought[0].prompt
    assert cli("show", "r", "0001", "--json").json["items"][0]["prediction"] == pytest.approx(25)


def test_replies_with_no_number_bring_the_command_that_would_do_better(cli, server, photos):
    server.answer = lambda _: "It is a lovely picture."
    warnings = cli("run", photos, *at(server, "vllm", "m"), "--attribute", "beauty", "--json").warnings
    assert any("--rating tokens" in message for message in warnings.values()), warnings


def test_a_stored_run_keeps_its_wording_when_ours_changes(cli, server, few, monkeypatch, home):
    command = ("run", few, *at(server), "--attribute", "glow")
    cli(*command, "--limit", 3)
    (home / "rating.txt").write_text("Score its {aspect}, {low} to {high}.", encoding="utf-8")
    monkeypatch.setattr("asyncbench.tasks.wording.PROMPTS", home)
    cli(*command)
    assert (len(server.bought), len({asked.prompt for asked in server.bought})) == (6, 1)
    cli(*command, "--out", "new")
    assert server.bought[-1].prompt == "Score its glow, 0 to 100."


def test_a_plan_prints_one_whole_request(cli, server, few):
    more = ("--model", "m", "--system", "Be strict.", "--prefill", "I give it", "--shots", 1)
    planned = cli("plan", *arguments(few, server, *more, "--json", provider="vllm")).json
    assert [said["role"] for said in planned["request"]] == ["system", "user", "assistant", "user", "prefill"]
    printed = cli("plan", *arguments(few, server, *more, provider="vllm")).out
    assert all(words in printed for words in ("Be strict.", PROMPT, "[image: images/", "I give it"))


@pytest.mark.parametrize(("limit", "printed"), [(5, True), (6, False)])
def test_a_small_run_prints_its_replies(cli, server, few, limit, printed):
    server.answer = lambda asked: f"Quite murky. Score: {rate_brightness(asked)}"
    assert ("Quite murky" in cli("run", *arguments(few, server, "--limit", limit)).out) is printed


def test_show_finds_items_by_name_by_status_and_by_error(cli, server, home):
    photos = write_photos(home, 12)
    darkest = min(read_table(photos), key=lambda row: float(row["score"]))["image"]
    odd = {darkest: "100", "images/0003.jpg": "\x1b[2J[bold]Hmm", "images/0004.jpg": error(400, "bad image")}
    by_bytes = {Path(name).read_bytes(): said for name, said in odd.items()}
    server.answer = lambda asked: by_bytes[asked.image] if asked.image in by_bytes else rate_brightness(asked, 0)
    cli("run", *arguments(photos, server))

    def shown(*choice):
        return cli("show", "run", *choice, "--json").json["items"]

    (worst,) = shown("--worst", 1)
    assert (worst["images"], worst["prediction"], worst["replies"][0]["rule"] is None) == ([darkest], 100, False)
    assert PROMPT in worst["replies"][0]["request"][0]["text"]
    assert shown("--status", "unparsed") == shown("0003") != []
    assert "bad image" in shown("--status", "failed")[0]["error"]
    printed = cli("show", "run", "0003").out
    assert "[bold]Hmm" in printed and "\x1b" not in printed
    assert cli("show", "run", "nothing-like-it").code == 2


@pytest.mark.parametrize("levels", ["1,2,3,4,5,6,7,8,9,10", "Poor,poorer,good"])
def test_levels_that_one_token_cannot_tell_apart_are_refused(cli, server, few, levels):
    refused = cli("run", few, *at(server, "vllm", "m"), "--attribute", "glow", "--rating", "tokens", "--levels", levels)
    assert (refused.code, server.asked, "--levels" in refused.err) == (2, [], True)
