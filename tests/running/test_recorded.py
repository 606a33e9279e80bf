"""Responses recorded from the real services, replayed through the real clients."""

import json

import pytest
from aiohttp import web

from asyncbench.adapters import batch_api
from asyncbench.core.messages import Limits, Reply
from tests.running.wire import ask, through_the_client

# For a reply: its finish, and its input and output tokens. For a failure: its kind and its cause.
EXPECTED = {
    "anthropic-200-retry-after": ("stop", 14, 65),
    "anthropic-400-bad-image": ("lasting", "bad_image"),
    "anthropic-400-credit-balance": ("quota", "no_credit"),
    "anthropic-401-bad-key": ("setup", "bad_key"),
    "anthropic-429-rate-limit": ("passing", "rate_limit"),
    "anthropic-529-overloaded": ("passing", "overloaded"),
    "anthropic-cache": ("stop", 1532, 33),
    "anthropic-image": ("stop", 43, 132),
    "anthropic-max-tokens": ("length", 45, 100),
    "anthropic-thinking": ("stop", 13, 44),
    "azure-400-content-filter": ("refusal", 0, 0),
    "azure-429": ("passing", "rate_limit"),
    "azure-responses-headers": ("stop", 12, 5),
    "gemini-400-bad-key": ("setup", "bad_key"),
    "gemini-429-per-day": ("quota", "daily_quota"),
    "gemini-429-per-minute": ("passing", "rate_limit"),
    "gemini-503-overloaded": ("passing", "overloaded"),
    "gemini-compat-400-array": ("setup", "bad_parameter"),
    "gemini-compat-usage": ("stop", 66, 34),
    "gemini-image-thinking": ("stop", 267, 420),
    "gemini-logprobs": ("stop", 6, 24),
    "gemini-max-tokens-empty": ("length", 15, 2),
    "gemini-prompt-blocked": ("refusal",),
    "gemini-safety": ("refusal", 14, 0),
    "ollama-reasoning-schema": ("stop", 136, 15),
    "openai-400-bad-image": ("lasting", "bad_image"),
    "openai-400-max-tokens": ("setup", "bad_parameter"),
    "openai-401-bad-key": ("setup", "bad_key"),
    "openai-404-model": ("setup", "bad_model"),
    "openai-429-insufficient-quota": ("quota", "no_credit"),
    "openai-429-rate-limit": ("passing", "rate_limit"),
    "openai-429-request-too-large": ("lasting", "too_large"),
    "openai-chat-cache-write": ("stop", 4020, 4),
    "openai-chat-image": ("stop", 1119, 10),
    "openai-chat-length-empty": ("length", 321, 300),
    "openai-chat-logprobs": ("stop", 15, 8),
    "openai-chat-ratelimit-headers": ("stop", 146, 3),
    "openai-chat-refusal": ("refusal", 79, 12),
    "openai-responses-image-reasoning": ("stop", 38, 729),
    "openai-responses-incomplete": ("length", 38, 64),
    "openrouter-200-error": ("passing", "overloaded"),
    "openrouter-402-credits": ("quota", "no_credit"),
    "openrouter-429-upstream": ("passing", "rate_limit"),
    "openrouter-image-cost": ("stop", 43, 152),
    "vllm-400-image-limit": ("setup", "too_many_images"),
}
DETAILS = {
    "anthropic-image": ("limits", Limits(requests=10_000, tokens=10_000_000, output_tokens=2_000_000)),
    "anthropic-thinking": ("text", "2 + 2 = 4"),
    "azure-429": ("retry_after_s", 1),
    "azure-responses-headers": ("limits", Limits(requests=50, tokens=50_000)),
    "gemini-429-per-minute": ("limits", Limits(tokens=1_000_000)),
    "gemini-logprobs": ("token_probs", pytest.approx({"Hello": 1, '"': 0}, abs=1e-4)),
    "ollama-reasoning-schema": ("text", '{ "city": "Paris", "country": "France" }'),
    "openai-429-rate-limit": ("retry_after_s", 26.604),
    "openai-chat-logprobs": ("token_probs", pytest.approx({"2": 1, "\\(": 0}, abs=1e-4)),
    "openai-chat-ratelimit-headers": ("limits", Limits(requests=30_000, tokens=150_000_000)),
    "openrouter-image-cost": ("reported_cost_usd", 0.000803),
}
# Synthetic: written from the services' documentation, since no recording was found.
DOCUMENTED = [
    (429, {"error": {"type": "insufficient_quota", "code": "project_spend_limit_exceeded"}}, ("quota", "no_credit")),
    (429, {"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}, ("quota", "no_credit")),
    (400, {"error": {"details": {"error_code": "organization_on_hold"}}}, ("quota", "no_credit")),
    (429, {"error": {"message": "Quota exceeded for metric: requests, limit: 0"}}, ("quota", "daily_quota")),
    (429, {"error": {"message": "Your project has exceeded its monthly spending cap."}}, ("quota", "no_credit")),
    (429, {"error": {"message": "Your prepayment credits are depleted."}}, ("quota", "no_credit")),
    (400, {"code": "invalid-argument", "error": "Incorrect API key provided"}, ("setup", "bad_key")),
    (402, {"error": {"metadata": {"limit_source": "openrouter_in_flight_budget"}}}, ("passing", "rate_limit")),
    (403, {"error": {"message": "Your input was flagged"}}, ("refusal", 0, 0)),
    (403, {"error": {"message": "Key limit exceeded"}}, ("quota", "no_credit")),
    (500, {"error": {"message": "no image input; you may need the mmproj"}}, ("setup", "no_vision")),
    (400, {"error": {"code": "context_length_exceeded", "message": "lower max_tokens"}}, ("lasting", "too_large")),
    (400, {"error": {"code": "invalid_value", "message": "The data is no valid image"}}, ("lasting", "bad_image")),
    (422, {"detail": "Unexpected fields"}, ("setup", "bad_parameter")),
    (413, "Entity too big", ("lasting", "too_large")),
    (400, {"error": {"message": "The image needs 30,276 patches, over the limit of 30,000"}}, ("lasting", "bad_image")),
    (200, {"error": "busy"}, ("passing", "server_error")),
    (
        200,
        {
            "choices": [{"message": {"content": "5"}}],
            "usage": {
                "prompt_tokens": 9,
                "completion_tokens": 2,
                "completion_tokens_details": {"reasoning_tokens": 70},
            },
        },
        ("stop", 9, 72),
    ),
]


def sorted_as(outcome):
    if not isinstance(outcome, Reply):
        return outcome.kind, outcome.cause
    usage = outcome.usage
    return (outcome.finish, usage.input_tokens, usage.output_tokens) if usage else (outcome.finish,)


def recording(reference_data, name):
    return json.loads((reference_data / f"recorded/{name}.json").read_text(encoding="utf-8"))


def test_every_recording_has_an_expectation(reference_data):
    assert {p.stem for p in (reference_data / "recorded").glob("*.json") if "batch" not in p.stem} == set(EXPECTED)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_recorded_response_is_sorted_rightly(server, reference_data, name):
    recorded = recording(reference_data, name)
    body = json.dumps(recorded["body"])
    server.answer = lambda _: web.Response(text=body, status=recorded["status"], headers=recorded["headers"])
    provider = "openai-compatible" if "compat" in name or "ollama" in name else name.partition("-")[0]
    outcome = ask(server, provider, model="gpt-5.5-pro" if "responses" in name else "m")
    assert sorted_as(outcome) == EXPECTED[name]
    assert len(server.asked) == 1  # The SDK's own retries are off.
    if name in DETAILS:
        assert getattr(outcome, DETAILS[name][0]) == DETAILS[name][1]


@pytest.mark.parametrize(("status", "body", "expected"), DOCUMENTED)
def test_a_documented_response_is_sorted_rightly(server, status, body, expected):
    server.answer = lambda _: web.json_response(body, status=status)
    assert sorted_as(ask(server, "openai")) == expected


@pytest.mark.parametrize(
    ("provider", "job_id", "polled", "downloaded"),
    [
        ("openai", "b", "openai-batch-completed", "openai-batch-output"),
        ("anthropic", "b", "anthropic-batch-ended", "anthropic-batch-results"),
        ("gemini", "batches/b", "gemini-batch-succeeded", None),
    ],
)
def test_recorded_batches_are_read(server, reference_data, provider, job_id, polled, downloaded):
    async def replay(step, *_):
        body = recording(reference_data, polled if step == "poll" else downloaded)["body"]
        return web.json_response(body) if step == "poll" else web.Response(text=body)

    async def collect(adapter):
        api = batch_api(adapter)
        job = await api.look(job_id)
        assert job.ended
        return {request_id: reply.text async for request_id, reply in api.results(job)}

    server.batches.hook = replay
    model = "gpt-5.5-pro" if provider == "openai" else "m"
    assert through_the_client(server, provider, collect, model) == {"0": "4", "1": "Jupiter"}
