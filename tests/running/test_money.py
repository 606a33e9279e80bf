"""By the server's own books, the bill never passes the budget."""

import asyncio
from collections import Counter

import pytest
from aiohttp import web

from tests.harness import PRICED, arguments, records, spawn, write_photos
from tests.server import Said


@pytest.fixture
def many(home):
    return write_photos(home, 400, size=(640, 480))


@pytest.mark.parametrize("provider", ["openai", "anthropic", "gemini", "vllm"])
def test_most_of_a_budget_is_spent_and_no_more(cli, server, many, provider):
    budget = 0.35 if provider == "gemini" else 0.13
    more = ("--budget", budget, "--concurrency", 64, *PRICED, "--json")
    stopped = cli("run", *arguments(many, server, *more, provider=provider))
    assert (stopped.code, stopped.json["stopped"]["code"]) == (3, "budget")
    assert 0.9 * budget <= server.bill_usd <= budget
    assert stopped.json["cost_usd"] == pytest.approx(server.bill_usd)


def test_the_budget_holds_when_every_reply_fills_its_cap(cli, server, photos):
    server.answer, server.delay_s = (lambda _: Said("50", output_tokens=512)), 0.05
    cli("run", *arguments(photos, server, "--budget", 0.05, "--concurrency", 64, *PRICED))
    assert 0.045 < server.bill_usd <= 0.05


def test_the_budget_holds_when_the_service_counts_far_more_than_its_rule(cli, server, photos):
    def count_more(asked):
        asked.input_tokens = 20_000
        return "50"

    server.answer, server.delay_s = count_more, 0.05
    cli("run", *arguments(photos, server, "--budget", 0.25, "--concurrency", 64, *PRICED))
    cli("resume", "run")
    assert 0.2 < server.bill_usd <= 0.25


def test_the_budget_holds_across_kills_and_timeouts(cli, server, photos):
    async def bill_and_hang_on_every_third(asked):
        if len(server.asked) % 3:
            return Said("50", output_tokens=512)
        server.charge(asked, 512)
        return await asyncio.sleep(600)

    server.answer = bill_and_hang_on_every_third
    command = (
        "run",
        *arguments(photos, server, "--budget", 0.12, "--concurrency", 64, "--timeout", 1, *PRICED, "--json"),
    )
    for _ in range(2):
        process, enough = spawn(*command), len(server.asked) + 3
        server.wait_for(lambda: len(server.asked) >= enough or process.poll() is not None)  # noqa: B023
        process.kill()
        process.communicate()
    result = cli(*command).json
    assert result["stopped"]["code"] == "budget"
    assert result["cost_usd"] < server.bill_usd <= result["cost_usd"] + result["unconfirmed_usd"] <= 0.12


def test_a_budget_outlives_its_flag_and_a_larger_one_carries_on(cli, server, photos):
    assert cli("run", *arguments(photos, server, "--budget", 0.0032, *PRICED)).code == 3
    bought = len(server.bought)
    assert (cli("run", *arguments(photos, server)).code, cli("resume", "run").code) == (3, 3)
    assert 0 < bought == len(server.bought) < 40
    assert (cli("resume", "run", "--budget", 1).code, len(server.bought)) == (0, 40)


def test_a_run_stopped_early_is_spread_over_its_subsets(cli, server, photos):
    stopped = cli("run", *arguments(photos, server, "--budget", 0.0032, *PRICED, "--subset-column", "set", "--json"))
    a, b = (subset["counts"]["scored"] for subset in stopped.json["subsets"].values())
    assert 2 < a + b < 40
    assert abs(a - b) <= 1


def test_a_budget_with_no_known_price_is_refused_and_not_kept(cli, server, photos):
    cli("run", *arguments(photos, server, "--limit", 2, provider="vllm"))
    refused = cli("run", *arguments(photos, server, "--budget", 1, provider="vllm"))
    assert (refused.code, len(server.asked)) == (2, 2)
    assert "--price" in refused.err
    assert cli("run", *arguments(photos, server, provider="vllm")).code == 0


def test_an_unknown_price_is_null_and_can_be_given_later(cli, server, photos):
    assert cli("run", *arguments(photos, server, "--json", provider="vllm")).json["cost_usd"] is None
    assert cli("score", "run", *PRICED, "--json").json["cost_usd"] == pytest.approx(server.bill_usd)


def test_the_list_price_is_that_of_genai_prices(cli, server, photos):
    import genai_prices

    usage = {"prompt_tokens": 300_000, "completion_tokens": 70, "prompt_tokens_details": {"cached_tokens": 9000}}
    server.answer = lambda _: web.json_response({"choices": [{"message": {"content": "5"}}], "usage": usage})
    counts = genai_prices.Usage(input_tokens=300_000, output_tokens=70, cache_read_tokens=9000)
    expected = genai_prices.calc_price(counts, "gpt-6-luna", provider_id="openai").total_price
    assert cli("run", *arguments(photos, server, "--limit", 1, "--json")).json["cost_usd"] == pytest.approx(
        float(expected)
    )


def test_a_reply_with_no_usage_keeps_its_reservation(cli, server, photos):
    server.answer = lambda _: web.json_response({"choices": [{"message": {"content": "5"}}]})
    result = cli("run", *arguments(photos, server, "--budget", 0.03, *PRICED, "--json"))
    assert (result.code, result.json["cost_usd"]) == (3, None)
    assert 0.025 < result.json["unconfirmed_usd"] <= 0.03
    assert "usage_missing" in result.warnings


def test_a_gpu_price_charges_for_the_wall_clock_once(cli, server, photos):
    server.delay_s = 0.2
    result = cli("run", *arguments(photos, server, "--gpu-price", 3600, "--concurrency", 20, "--json", provider="vllm"))
    wall_s = records("run", "reply")[-1]["at"] - records("run", "attempt")[0]["at"]
    assert 0.4 <= result.json["cost_usd"] <= wall_s + 0.01


@pytest.mark.parametrize("provider", ["openai", "anthropic", "gemini"])
@pytest.mark.parametrize("shots", [0, 2])
def test_plan_needs_no_key_and_bounds_the_bill(cli, server, home, monkeypatch, provider, shots):
    command = arguments(
        write_photos(home, 12, size=(800, 600)),
        server,
        "--shots",
        shots,
        "--max-tokens",
        64,
        *PRICED,
        "--json",
        provider=provider,
    )
    with monkeypatch.context() as keyless:
        keyless.delenv(f"{provider.upper()}_API_KEY")
        plan = cli("plan", *command).json
    assert (server.asked, (home / "run").exists()) == ([], False)
    server.answer = lambda _: Said("50", output_tokens=64)
    cli("run", *command)
    assert plan["requests"] == len(server.asked) == 12 - shots
    assert plan["input_tokens"] == pytest.approx(sum(asked.input_tokens for asked in server.asked), rel=0.02)
    assert plan["cost_usd"]["expected"] < server.bill_usd <= plan["cost_usd"]["at_most"]
    assert plan["batch"]["cost_usd"]["at_most"] == pytest.approx(plan["cost_usd"]["at_most"] / 2)


@pytest.mark.parametrize(
    ("provider", "more", "tokens"),
    [
        ("openai", [], 14_100),
        ("openai", ["--model", "gpt-5.6-sol", "--image-detail", "high"], 3000),
        ("openai", ["--model", "gpt-4o"], 765),
        ("anthropic", [], 4784),
        ("anthropic", ["--model", "claude-haiku-4-5"], 1568),
        ("gemini", [], 1120),
        ("gemini", ["--image-detail", "low"], 280),
    ],
)
def test_plan_follows_the_documented_rules_for_a_12_megapixel_photograph(cli, server, home, provider, more, tokens):
    plan = cli("plan", *arguments(write_photos(home, 1, size=(4000, 3000)), server, *more, "--json", provider=provider))
    assert plan.json["input_tokens"] == pytest.approx(tokens + 19, rel=0.01)
    assert ("images_shrunk" in plan.warnings) == (tokens not in (14_100, 1120))


def test_plan_prices_the_rest_at_the_limits_that_were_learnt(cli, server, photos, home):
    server.headers = {"x-ratelimit-limit-requests": "6000"}
    cli("run", *arguments(photos, server, "--limit", 10))
    unasked = Counter(path.read_bytes() for path in (home / "images").iterdir()) - Counter(
        a.image for a in server.asked
    )
    next(path for path in (home / "images").iterdir() if path.read_bytes() in unasked).write_bytes(b"damaged")
    plan = cli("plan", *arguments(photos, server, "--json"))
    assert (plan.json["requests"], plan.json["answered"], plan.json["time_s"]) == (29, 10, pytest.approx(0.29))
    assert "unusable_images" in plan.warnings
