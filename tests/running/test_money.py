"""By the server's own books, the bill never passes the budget."""

import asyncio
from collections import Counter

import pytest
from aiohttp import web

from tests.forking import Forked
from tests.harness import PRICED, arguments, records, write_photos
from tests.running.test_studies import write_study
from tests.server import Said


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("many"), 260, size=(640, 480))


def printed_command(finished):
    return finished.json["resume_command"].split()[1:]


def charging(server, cost_usd):
    """A gateway that reports `cost_usd(n)` for its nth reply, whatever its tokens. Returns its bill."""
    bill = []

    async def answer(asked):
        bill.append(cost := cost_usd(len(bill)))
        await asyncio.sleep(0.05)
        usage = {"prompt_tokens": asked.input_tokens, "completion_tokens": 3, "cost": cost}
        return web.json_response({"choices": [{"message": {"content": "50"}}], "usage": usage})

    server.answer = answer
    return bill


@pytest.mark.parametrize("provider", ["openai", "anthropic", "gemini", "vllm"])
def test_most_of_a_budget_is_spent_and_no_more(cli, server, many, provider):
    budget = 0.15 if provider == "gemini" else 0.09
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


@pytest.mark.parametrize("batch", [(), ("--batch", "--poll", 0.01)])
def test_a_dearer_model_than_was_asked_for_is_priced_and_reserved_as_itself(cli, server, photos, batch):
    import genai_prices

    server.answer, server.delay_s = (lambda _: Said("50", model="gpt-4o", output_tokens=300)), 0.02
    command = ("run", *arguments(photos, server, "--budget", 0.02, "--concurrency", 64, *batch, "--json"))
    if batch:  # Its first wave goes before any reply has come.
        cli(*command, "--limit", 1)
    result = cli(*command).json
    usage = genai_prices.Usage(input_tokens=server.bought[0].input_tokens, output_tokens=300)
    each_usd = float(genai_prices.calc_price(usage, "gpt-4o", provider_id="openai").total_price) / (2 if batch else 1)
    assert result["cost_usd"] == pytest.approx(len(server.bought) * each_usd)
    assert 0.02 - 1.1 * each_usd < result["cost_usd"] <= 0.02


def test_the_budget_holds_when_the_service_ignores_the_cap(cli, server, photos):
    server.answer, server.delay_s = (lambda _: Said("50", output_tokens=600)), 0.02
    more = ("--budget", 0.02, "--max-tokens", 16, "--concurrency", 64, *PRICED, "--json")
    assert "over_budget" not in cli("run", *arguments(photos, server, *more)).warnings
    assert 0.017 < server.bill_usd <= 0.02


def test_after_a_jump_in_cost_only_the_requests_in_flight_pass_the_budget(cli, server, photos):
    bill = charging(server, lambda number: 0.00003 if number < 10 else 0.01)
    more = ("--budget", 0.02, "--concurrency", 4, *PRICED, "--json")
    result = cli("run", *arguments(photos, server, *more, provider="openrouter"))
    assert 12 <= len(bill) <= 14
    assert (result.json["stopped"]["code"], result.json["cost_usd"]) == ("budget", pytest.approx(sum(bill)))
    assert f"passed by ${sum(bill) - 0.02:.4g}" in result.warnings["over_budget"]
    bought = len(bill)
    again = cli("resume", "run", "--json")
    assert (again.code, len(bill), "over_budget" in again.warnings) == (3, bought, True)
    finished = cli(*printed_command(again), "--json")
    assert (finished.code, len(bill), "over_budget" in finished.warnings) == (0, 40, False)


@pytest.mark.parametrize("cost", [0, -1])
def test_a_reported_cost_that_cannot_be_true_gives_way_to_the_price(cli, server, photos, cost):
    charging(server, lambda _: cost)
    result = cli("run", *arguments(photos, server, "--limit", 2, *PRICED, "--json", provider="openrouter")).json
    assert result["cost_usd"] == pytest.approx(sum(asked.input_tokens + 3 * 5 for asked in server.asked) / 1e6)


@pytest.mark.parametrize(
    ("budget", "output_tokens", "more"),
    [(0, 512, ()), (0.0028, 3, ()), (0.02, 512, ()), (0.01, 512, ("--batch", "--poll", 0.01))],
)
def test_the_command_printed_at_the_budget_finishes_the_run(cli, server, photos, budget, output_tokens, more):
    server.answer = lambda _: Said("50", output_tokens=output_tokens)
    command = printed_command(cli("run", *arguments(photos, server, "--budget", budget, *PRICED, *more, "--json")))
    assert f"asyncbench {' '.join(command)}" in cli("status", "run").out
    assert (cli(*command).code, len(server.bought)) == (0, 40)
    assert float(command[-1]) < (2.5 * server.bill_usd + 0.005 if budget else 0.2)


@pytest.mark.parametrize(("budget", "source"), [(0, "study"), (0.01, "study"), (0.01, "study/a")])
def test_the_command_printed_at_a_studys_budget_finishes_every_run(cli, server, photos, budget, source):
    cli("study", write_study(server, {"a": "openai", "c": "gemini"}, top=f"budget = {budget}"))
    assert (cli(*printed_command(cli("status", source, "--json"))).code, len(server.bought)) == (0, 80)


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
        process, enough = Forked(*command), len(server.asked) + 3
        server.wait_for(lambda: len(server.asked) >= enough or process.has_ended)  # noqa: B023
        process.kill()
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


@pytest.mark.parametrize("tokens", [None, (0, 0), (0, 3), (20, 0)])
def test_a_reply_with_no_credible_usage_keeps_its_reservation(cli, server, photos, tokens):
    usage = tokens and {"prompt_tokens": tokens[0], "completion_tokens": tokens[1]}
    server.answer = lambda _: web.json_response({"choices": [{"message": {"content": "5"}}], "usage": usage})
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
