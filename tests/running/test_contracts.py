"""What each service is known to require, refuse or assume."""

import json
import math
import sys
from pathlib import Path

import pytest
from aiohttp import web

from asyncbench.config.providers import find_provider
from asyncbench.core.messages import Limits
from tests.harness import KEY, PRICED, arguments, run_fast
from tests.running.wire import ask, copy_provider, give_vertex_a_key, question
from tests.server import Said, error

TOKENS = ("--rating", "tokens", "--levels", "bad,good")
NEUTRAL = {"top_p": 1, "top_k": -1, "min_p": 0, "repetition_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0}


@pytest.fixture(autouse=True)
def keys(home, monkeypatch):
    for name in ("xai", "together", "mistral", "groq", "fireworks", "bedrock"):
        monkeypatch.setenv(find_provider(name).key_variables[0], KEY)


def as_an_earlier_release_stored_it(folder, **spec):
    path = Path(folder, "manifest.json")
    manifest = json.loads(path.read_text(encoding="utf-8"))
    del manifest["spec"]["defaults"]
    manifest["spec"] |= spec
    path.write_text(json.dumps(manifest), encoding="utf-8")


@pytest.mark.parametrize("model", ["gpt-6-luna", "gpt-4o"])
def test_a_token_rating_asks_for_every_candidate(cli, server, photos, model):
    server.answer = lambda _: Said("good", logprobs={"good": 0.7, "bad": 0.3})
    result = cli("run", *arguments(photos, server, "--model", model, "--limit", 3, "--json", *TOKENS))
    assert server.asked[0].body["top_p"] == 1
    assert "one_candidate" not in result.warnings


def test_ratings_that_rest_on_one_candidate_are_not_called_token_ratings(cli, server, photos):
    server.answer = lambda _: Said("good", logprobs={"good": 0.99} | ({} if len(server.asked) % 4 else {"bad": 0.01}))
    result = cli("run", *arguments(photos, server, "--limit", 8, "--json", *TOKENS))
    assert "75%" in result.warnings["one_candidate"]
    assert cli("score", "run", "--methods", "methods.txt").code == 0
    assert "one candidate" in Path("methods.txt").read_text(encoding="utf-8")


@pytest.mark.parametrize("odd", [{"logprob": None}, {}, {"logprob": math.nan}])
def test_a_candidate_with_no_probability_is_left_out(server, odd):
    top = [{"token": "good", "logprob": math.log(0.5)}, {"token": "bad", **odd}]
    choice = {"message": {"content": "good"}, "logprobs": {"content": [{"token": "good", "top_logprobs": top}]}}
    server.answer = lambda _: web.json_response({"choices": [choice]})
    assert ask(server, "vllm").token_probs == {"good": pytest.approx(0.5)}


@pytest.mark.parametrize("provider", ["vllm", "sglang"])
def test_a_models_own_sampling_settings_are_overridden_and_recorded(cli, server, photos, provider):
    result = cli("run", *arguments(photos, server, "--limit", 1, "--json", provider=provider)).json
    assert server.asked[0].body.items() >= NEUTRAL.items()
    assert result["settings"]["sampling"] == NEUTRAL


def test_a_users_sampling_setting_comes_before_ours(cli, server, photos):
    copy_provider("vllm", lambda text: f"extra_body.top_k = 20\n{text}")
    assert cli("run", *arguments(photos, server, "--limit", 1, provider="vllm")).code == 0
    assert server.asked[0].body.items() >= (NEUTRAL | {"top_k": 20}).items()


@pytest.mark.parametrize("out", ["run", None])
def test_a_stored_run_keeps_its_sampling_and_buys_nothing_again(cli, server, photos, out):
    common = arguments(photos, server, "--json", "--prefill", "Score: ", provider="vllm", out=out)
    as_an_earlier_release_stored_it(cli("run", *common, "--limit", 2).json["run"])
    assert cli("run", *common, "--limit", 3).code == 0
    assert len(server.bought) == 3
    assert server.bought[2].body.keys().isdisjoint(NEUTRAL)
    assert server.bought[2].prefill == "Score: "


def test_a_run_that_an_old_default_kept_from_starting_takes_the_new_one(cli, server, photos):
    server.answer = lambda _: error(400, "Thinking level is not supported for this model.")
    common = arguments(photos, server, "--model", "gemma-4-31b-it", "--limit", 1, provider="gemini")
    assert cli("run", *common).code == 2
    as_an_earlier_release_stored_it("run", reasoning_effort="low")
    server.answer = lambda _: "50"
    assert cli("run", *common).code == 0
    assert server.bought[0].body["generationConfig"]["thinkingConfig"] == {"thinkingLevel": "MINIMAL"}


@pytest.mark.parametrize(
    ("provider", "message", "refused", "failed"),
    [
        ("xai", "Content violates usage guidelines.", 1, 0),
        ("xai", "Failed check: SAFETY_CHECK_TYPE_BIO", 1, 0),
        ("together", "Input token count + `max_tokens` parameter must be less than the context length", 0, 1),
    ],
)
def test_a_403_about_one_item_does_not_stop_the_run(server, photos, provider, message, refused, failed):
    server.answer = lambda _: error(403, message) if len(server.asked) == 2 else "50"
    result = run_fast(photos, server, provider=provider, limit=5, concurrency=1)
    assert (result.stopped, len(server.bought)) == (None, 4)
    assert (sum(result.unreadable.values()), result.counts.failed) == (refused, failed)


@pytest.mark.parametrize(
    ("message", "named"),
    [
        ("At most 1 image(s) may be provided in one request.", "--limit-mm-per-prompt"),
        ("Too many images provided. This model supports up to 3 images", "--shots"),
        ("This model only supports one image per message", "--shots"),
        ("logprobs are not supported with image inputs", "refused a setting"),
        ("response_format can't be used when a message has an image", "refused a setting"),
        ("Invalid value for messages[0].content[0].image_url.detail", "refused a setting"),
        ("Constraint vertexai.allowedPartnerModelFeatures is violated", "refused a setting"),
    ],
)
def test_a_refused_setting_is_not_blamed_on_the_image(cli, server, photos, message, named):
    server.answer = lambda _: error(400, message)
    stopped = cli("run", *arguments(photos, server, "--concurrency", 1, provider="vllm"))
    assert (stopped.code, len(server.asked)) == (2, 1)
    assert named in stopped.err
    server.answer = lambda _: "50"
    assert cli("resume", "run", "--json").json["counts"]["failed"] == 0


@pytest.mark.parametrize(
    ("provider", "model", "candidates"),
    [("mistral", "mistral-small-2603", None), ("mistral", "zai-glm-5", 5), ("lmstudio", "m", 10)],
)
def test_no_more_candidates_are_asked_for_than_a_service_gives(cli, server, photos, provider, model, candidates):
    server.answer = lambda _: Said("good", logprobs={"good": 0.7, "bad": 0.3})
    finished = cli("run", *arguments(photos, server, "--model", model, "--limit", 1, *TOKENS, provider=provider))
    sent = [asked.body["top_logprobs"] for asked in server.asked]
    assert (finished.code, sent) == ((0, [candidates]) if candidates else (2, []))


@pytest.mark.parametrize("model", ["google.gemma-4-31b", "us.xai.grok-4.3"])
def test_bedrock_serves_some_open_models_at_another_path(server, model):
    ask(server, "bedrock", model=model)
    assert server.asked[0].path == "/openai/v1/chat/completions"


def test_bedrocks_token_is_made_by_our_own_python(cli, server, photos, home, monkeypatch):
    (home / "aws_bedrock_token_generator.py").write_text("import sys\ndef provide_token(): return sys.executable\n")
    monkeypatch.delenv("AWS_BEARER_TOKEN_BEDROCK")
    monkeypatch.setenv("PYTHONPATH", str(home))
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("HOME", str(home))
    assert cli("run", *arguments(photos, server, "--limit", 1, provider="bedrock")).code == 0
    assert server.asked[0].headers["authorization"] == f"Bearer {sys.executable}"


@pytest.mark.parametrize(
    ("provider", "model", "effort"),
    [
        ("gemini", "gemma-4-26b-a4b-it", "minimal"),
        ("openrouter", "openai/gpt-5.4-mini", "none"),
        ("openrouter", "openai/gpt-5-mini", "minimal"),
        ("openrouter", "openai/gpt-5.4-pro", "low"),
        ("openrouter", "google/gemini-3.5-flash-lite", "minimal"),
    ],
)
def test_a_model_starts_at_its_lowest_effort(cli, server, photos, provider, model, effort):
    result = cli("run", *arguments(photos, server, "--model", model, "--limit", 1, "--json", provider=provider)).json
    assert result["settings"]["reasoning_effort"] == effort


@pytest.mark.parametrize(("allowed", "has_schema"), [('"restricted"', False), ("true", True)])
def test_claude_on_vertex_is_sent_a_schema_only_by_leave(cli, server, photos, allowed, has_schema):
    give_vertex_a_key(lambda text: text.replace('"restricted"', allowed))
    rubric = ["--attribute", "light", "--attribute", "colour", "--model", "claude-haiku-5-5", "--limit", 1]
    cli("run", photos, "--provider", "vertex", "--base-url", server.url("vertex"), *rubric)
    assert bool(server.asked[0].schema) == has_schema


@pytest.mark.parametrize(
    ("provider", "model", "typed", "sent"),
    [
        ("vllm", "m", "Score: ", "Score:"),
        ("llamacpp", "m", "Score:\n", "Score:\n"),
        ("ollama", "m", "Score:  ", "Score:"),
        ("anthropic", "claude-haiku-4-5", "Score: \t\n", "Score:"),
    ],
)
def test_a_prefill_is_sent_without_its_last_spaces(cli, server, photos, provider, model, typed, sent):
    cli("run", *arguments(photos, server, "--model", model, "--prefill", typed, "--limit", 1, provider=provider))
    assert server.asked[0].prefill == sent


@pytest.mark.parametrize(("provider", "requests"), [("groq", None), ("together", 1000)])
def test_a_days_limit_is_not_taken_for_a_minutes(server, provider, requests):
    server.headers = {"X-RateLimit-Limit-Requests": "1000", "X-RateLimit-Limit-Tokens": "8000"}
    assert ask(server, provider, question()).limits == Limits(requests=requests, tokens=8000)


@pytest.mark.parametrize(
    ("usage", "cost_usd"),
    [
        ({"prompt_tokens_details": {"cache_write_tokens": 800}}, (200 + 1.25 * 800 + 5 * 2) / 1e6),
        ({"cost_in_usd_ticks": 25_000_000}, 0.0025),
    ],
    ids=["a cache write's surcharge", "xAI's own figure"],
)
def test_a_reply_costs_what_the_service_charges(cli, server, photos, usage, cost_usd):
    body = {
        "choices": [{"message": {"content": "50"}}],
        "usage": {"prompt_tokens": 1000, "completion_tokens": 2} | usage,
    }
    server.answer = lambda _: web.json_response(body)
    result = cli("run", *arguments(photos, server, "--limit", 1, "--json", *PRICED, provider="xai")).json
    assert result["cost_usd"] == pytest.approx(cost_usd)


def test_a_file_that_windows_holds_open_for_a_moment_is_still_replaced(cli, server, photos, monkeypatch):
    refusals, replace = [PermissionError(13, "Access is denied")] * 2, Path.replace

    def held_open(draft, path):
        if refusals:
            raise refusals.pop()
        return replace(draft, path)

    monkeypatch.setattr(Path, "replace", held_open)
    assert (cli("run", *arguments(photos, server, "--limit", 1)).code, refusals) == (0, [])


def test_vertex_charges_more_only_in_a_region(cli, server, photos):
    def expected_usd(location):
        common = arguments(photos, server, "--json", provider="vertex")
        return cli("plan", *(word.replace("global", location) for word in common)).json["cost_usd"]["expected"]

    assert expected_usd("europe-west4") == pytest.approx(1.1 * expected_usd("global"))
