"""The flex and priority tiers, judged by the server's own books."""

import pytest

from tests.harness import PRICED, FastClock, arguments, run_fast
from tests.running.wire import give_vertex_a_key, write_provider
from tests.server import PRICE, Server, error

SHARES = {"default": 1, "flex": 0.5, "priority": 2, "fast": 2}
MODELS = {"openai": "gpt-6-luna", "azure": "gpt-6-luna", "gemini": "gemini-3.5-flash-lite"}
MODELS["vertex"] = MODELS["gemini"]


def tier_asked_for(asked):
    in_body = asked.body.get("service_tier") or asked.body.get("serviceTier")
    return in_body or asked.headers.get("x-vertex-ai-llm-shared-request-type")


class TieredServer(Server):
    """Serves and bills the tier that is asked for, or else the account's, unless one is forced."""

    account_tier, forced_tier = "default", None

    def tier_of(self, asked):
        return self.forced_tier or tier_asked_for(asked) or self.account_tier

    def charge(self, asked, output_tokens=3):
        before = self.bill_usd
        super().charge(asked, output_tokens)
        self.bill_usd = before + (self.bill_usd - before) * SHARES[self.tier_of(asked)]

    async def respond(self, asked):
        body, tier = await super().respond(asked), self.tier_of(asked)
        if not isinstance(body, dict):
            return body
        if "/projects/" in asked.path:
            body["usageMetadata"]["trafficType"] = "ON_DEMAND" + f"_{tier.upper()}" * (tier != "default")
        elif asked.protocol == "gemini":
            body["usageMetadata"]["serviceTier"] = tier.replace("default", "standard")
        return body | {"service_tier": tier}


@pytest.fixture
def server(home):
    give_vertex_a_key()
    with TieredServer() as running:
        yield running


@pytest.mark.parametrize(("provider", "model"), [("openai", "gpt-6-luna"), ("openai", "gpt-5.5-pro"), ("azure", "x")])
def test_an_account_that_is_set_to_priority_is_asked_for_the_standard_price(server, photos, provider, model):
    server.account_tier = "priority"
    result = run_fast(photos, server, provider=provider, model=model, limit=3, price=PRICE)
    assert {server.tier_of(asked) for asked in server.bought} == {"default"}
    assert result.cost_usd == pytest.approx(server.bill_usd)


@pytest.mark.parametrize("tier", ["priority", "fast"])
def test_priority_that_was_not_asked_for_is_counted_and_stays_in_the_budget(server, photos, tier):
    server.forced_tier = tier
    result = run_fast(photos, server, model="gpt-5.4", price=PRICE, max_tokens=3, budget=0.002)
    assert result.stopped.code == "budget"
    assert 0.001 < server.bill_usd <= 0.002
    assert result.cost_usd == pytest.approx(server.bill_usd)


def test_priority_with_no_published_price_is_counted_at_the_dearest(server, photos):
    server.forced_tier = "priority"
    result = run_fast(photos, server, model="unlisted", price=PRICE, limit=2)
    assert result.cost_usd == pytest.approx(server.bill_usd / 2 * 2.5)


def test_priority_that_a_provider_file_asks_for_is_planned_and_reserved(cli, server, photos):
    common = arguments(photos, server, "--model", "gpt-5.4", "--max-tokens", 3, "--limit", 1, "--json", *PRICED)
    standard_usd = cli("plan", *common).json["cost_usd"]["at_most"]
    write_provider(
        "openai",
        "protocol = 'openai-chat'\nmodels_like = 'openai'\nkey_required = false\nextra_body.service_tier = 'priority'",
    )
    assert cli("plan", *common).json["cost_usd"]["at_most"] == pytest.approx(2 * standard_usd)
    assert (cli("run", *common, "--budget", 1.5 * standard_usd).code, server.asked) == (3, [])
    assert cli("run", *common, "--budget", 1).json["cost_usd"] == pytest.approx(server.bill_usd)
    assert tier_asked_for(server.asked[0]) == "priority"


@pytest.mark.parametrize("provider", MODELS)
def test_flex_is_asked_for_and_costs_half(cli, server, photos, provider):
    result = cli("run", *arguments(photos, server, "--flex", "--limit", 4, "--json", *PRICED, provider=provider)).json
    assert [tier_asked_for(asked) for asked in server.bought] == ["flex"] * 4
    assert result["cost_usd"] == pytest.approx(server.bill_usd)
    assert cli("score", "run", "--json", "--price", 2, 10).json["cost_usd"] == pytest.approx(2 * server.bill_usd)


def test_flex_on_azure_has_no_surcharge_for_a_data_zone(server, photos):
    result = run_fast(photos, server, provider="azure", model="gpt-6.1-terra", limit=2, flex=True)
    assert result.cost_usd == pytest.approx(server.bill_usd)  # That model is listed at the server's price.


def test_a_tier_named_flex_is_no_cheaper_where_the_service_has_no_such_offer(server, photos):
    server.forced_tier = "flex"
    result = run_fast(photos, server, provider="openai-compatible", model="m", price=PRICE, limit=2)
    assert result.cost_usd == pytest.approx(2 * server.bill_usd)


@pytest.mark.parametrize(
    ("provider", "status", "message"),
    [("openai", 429, "Resource Unavailable"), ("azure", 408, "Request timed out"), ("gemini", 503, "No capacity")],
)
@pytest.mark.parametrize("full_for", [lambda count: count <= 30, lambda count: count % 4], ids=["at first", "mostly"])
def test_flex_waits_for_capacity_and_uses_up_no_retries(server, photos, provider, status, message, full_for):
    server.answer = lambda _: error(status, message) if full_for(len(server.asked)) else "50"
    result = run_fast(
        photos, server, provider=provider, flex=True, retries=0, limit=6, price=PRICE, clock=FastClock(5000)
    )
    assert (result.complete, len(server.bought), result.unconfirmed_usd) == (True, 6, 0)
    assert {tier_asked_for(asked) for asked in server.asked} == {"flex"}


def test_a_flex_tier_that_stays_full_stops_the_run_after_hours(server, photos):
    server.answer = lambda _: error(429, "Resource Unavailable")
    result = run_fast(photos, server, flex=True, clock=FastClock(100_000))
    assert (result.stopped.code, result.counts.failed, server.bought) == ("outage", 0, [])
    assert "No reply for 6:" in result.stopped.message
    assert "without --flex" in result.stopped.message


@pytest.mark.parametrize("provider", MODELS)
def test_a_service_that_passes_over_flex_is_paid_in_full_only_once(cli, server, photos, provider):
    server.forced_tier = "default"
    stopped = cli("run", *arguments(photos, server, "--flex", provider=provider))
    assert (stopped.code, len(server.bought)) == (2, 1)
    assert "--flex" in stopped.err


def test_a_run_changes_tier_with_nothing_bought_twice(cli, server, photos):
    for limit, more in ((2, ["--flex"]), (4, [])):
        assert cli("run", *arguments(photos, server, "--limit", limit, *more)).code == 0
    assert cli("resume", "run", "--limit", 6, "--flex").code == 0
    assert cli("resume", "run", "--limit", 8).code == 0
    assert list(map(tier_asked_for, server.bought)) == ["flex"] * 2 + ["default"] * 2 + ["flex"] * 4


@pytest.mark.parametrize(
    ("provider", "more"),
    [
        ("anthropic", []),
        ("openai", ["--model", "gpt-4o"]),
        ("vertex", ["--model", "claude-haiku-4-5"]),
        ("openai", ["--batch"]),
    ],
)
def test_flex_is_refused_where_there_is_none(cli, server, photos, provider, more):
    refused = cli("run", *arguments(photos, server, "--flex", *more, provider=provider))
    assert (refused.code, server.asked) == (2, [])
    assert "--flex" in refused.err


def test_plan_sets_the_prices_side_by_side(cli, server, photos):
    plan = cli("plan", *arguments(photos, server, "--flex", "--json", *PRICED)).json
    live, flex, batch = (plan[way]["cost_usd"]["expected"] for way in ("live", "flex", "batch"))
    assert [flex, batch, plan["cost_usd"]["expected"]] == pytest.approx([live / 2] * 3)
    shown = cli("plan", *arguments(photos, server)).out
    assert all(way in shown for way in ("Asked live: $", "With --flex: $", "With --batch: $"))
    assert cli("plan", *arguments(photos, server, "--json", provider="anthropic")).json["flex"] is None
