"""What each service charges for, judged by the server's own books."""

import json

import pytest
from aiohttp import web

from asyncbench.config.prices import list_rates
from asyncbench.config.providers import find_provider, provider_files
from asyncbench.core.messages import Message, Request
from tests.harness import PRICED, arguments, records, run_fast, write_photos
from tests.running.wire import ask, grey, through_the_client
from tests.server import PRICE, Said, Server, error

SHOTS = (Message("user", (grey(1, (640, 640)), "?")), Message("assistant", ("1",)))


class CachingServer(Server):
    """Keeps each prompt up to its last mark. Unless told otherwise, OpenAI marks the end of the prompt."""

    def __init__(self):
        super().__init__()
        self.written, self.read = [], []

    def charge(self, asked, output_tokens=3):
        super().charge(asked, output_tokens)
        body = asked.body
        prompt = json.dumps([body.get("system"), body.get("messages") or body["input"]])
        end = max(prompt.rfind("cache_control"), prompt.rfind("prompt_cache_breakpoint"))
        if asked.protocol != "anthropic" and body.get("prompt_cache_options") != {"mode": "explicit"}:
            end = len(prompt)
        if end > 0:
            (self.read if prompt[:end] in self.written else self.written).append(prompt[:end])


@pytest.mark.parametrize(
    ("provider", "model"),
    [
        ("openai", "gpt-6-luna"),
        ("openai", "gpt-6-pro"),
        ("anthropic", "claude-haiku-5-5"),
        ("azure", "gpt-6-luna"),
        ("openrouter", "openai/gpt-6-luna"),
    ],
)
@pytest.mark.parametrize(
    ("system", "shots", "kept"),
    [("Be brief.", (), None), ("Be fair. " * 600, (), "Be fair. " * 600), (None, SHOTS, "iVBOR")],
    ids=["nothing shared", "a long system prompt", "shots"],
)
def test_only_what_every_request_shares_is_written_to_the_cache(home, provider, model, system, shots, kept):
    async def three_images(adapter):
        for level in range(3):
            await adapter.ask(Request(messages=(*shots, Message("user", (grey(level), "?"))), system=system))

    with CachingServer() as server:
        through_the_client(server, provider, three_images, model)
    assert (len(server.bought), len(server.written), len(server.read)) == ((3, 1, 2) if kept else (3, 0, 0))
    assert all(kept in prefix for prefix in server.read)
    assert server.asked[0].system == system


def reply_with(**usage):
    return web.json_response({"choices": [{"message": {"content": "50"}}], "usage": usage})


def test_openrouter_with_ones_own_key_fills_the_budget(cli, server, photos):
    def answer(asked):
        server.charge(asked, 500)
        cost_usd = server.bill_usd / len(server.bought)
        upstream = {"upstream_inference_cost": 0.95 * cost_usd}
        tokens = {"prompt_tokens": asked.input_tokens, "completion_tokens": 500}
        return reply_with(**tokens, cost=0.05 * cost_usd, is_byok=True, cost_details=upstream)

    server.answer = answer
    stopped = cli("run", *arguments(photos, server, "--budget", 0.02, *PRICED, provider="openrouter"))
    assert stopped.code == 3
    assert 0.01 < server.bill_usd <= 0.02


@pytest.mark.parametrize(
    ("usage", "is_known", "cost_usd"),
    [
        ({"prompt_tokens": 0, "completion_tokens": 0, "cost": 0}, False, None),
        ({"prompt_tokens": 0, "completion_tokens": 3, "cost": 0.5}, False, 0.5),
        ({"prompt_tokens": 9, "completion_tokens": 0}, False, None),
        ({"prompt_tokens": 9, "completion_tokens": 3, "cost": 0}, True, 0),
        ({"prompt_tokens": 9, "completion_tokens": 3, "cost": 0.1, "is_byok": True}, True, None),
    ],
)
def test_usage_that_cannot_be_true_is_unknown(server, usage, is_known, cost_usd):
    server.answer = lambda _: reply_with(**usage)
    reply = ask(server, "openrouter")
    assert (reply.usage is not None, reply.reported_cost_usd) == (is_known, cost_usd)


@pytest.mark.parametrize("model", ["gpt-5.4-mini", "gpt-5.2", "gpt-6-luna"])
def test_a_large_image_at_low_detail_is_not_sent_on_a_budget_that_it_would_pass(cli, server, home, model):
    table = write_photos(home, 1, size=(2048, 1536))
    command = ("run", *arguments(table, server, "--model", model, "--image-detail", "low", "--max-tokens", 16, *PRICED))
    assert (cli(*command, "--budget", 0.003).code, server.asked) == (3, [])
    assert cli(*command, "--budget", 0.01).code == 0
    assert 0.003 < server.bill_usd <= 0.01


@pytest.mark.parametrize("said", ["exceeded its monthly spending cap", "prepayment credits are depleted"])
def test_geminis_429_for_money_stops_the_run_and_is_not_retried(cli, server, photos, said):
    server.answer = lambda _: error(429, said)
    stopped = cli("run", *arguments(photos, server, "--concurrency", 1, provider="gemini"))
    assert (stopped.code, len(server.asked)) == (3, 1)
    assert said in stopped.out + stopped.err


def test_a_gemini_reply_that_broke_off_is_asked_again_and_still_counted(server, photos):
    server.answer = lambda _: Said("7", finish="OTHER") if len(server.asked) == 1 else "50"
    result = run_fast(photos, server, provider="gemini", limit=1, price=PRICE)
    assert (len(server.bought), [reply["text"] for reply in records("run", "reply")]) == (2, ["50"])
    assert result.cost_usd < server.bill_usd <= result.cost_usd + result.unconfirmed_usd


@pytest.mark.parametrize(
    ("model", "detail", "size", "tokens"),
    [
        ("gpt-5.4-mini", "low", (2048, 1536), 3687),
        ("gpt-5.4-mini", "default", (4096, 4096), 3000),
        ("gpt-5.2", "low", (2048, 2048), 4916),
        ("gpt-4.1-mini", "low", (2048, 2048), 6636),
        ("gpt-5.5", "auto", (6000, 6000), 12000),
        ("gpt-5.6-sol", "low", (2048, 1024), 154),
        ("gpt-5.1", "default", (1024, 1024), 630),
        ("o4-mini", "default", (1024, 1024), 1762),
        ("gpt-4o-mini", "high", (512, 512), 8500),
        ("gpt-6-luna", "low", (4000, 3000), 7373),
    ],
)
def test_an_image_is_counted_by_its_models_published_rule_or_else_the_largest(home, model, detail, size, tokens):
    assert find_provider("openai").abilities_of(model).images[detail].tokens(*size) == tokens


def test_azure_is_priced_as_its_dearest_data_zone(server, photos):
    result = run_fast(photos, server, provider="azure", model="gpt-6.1-terra", limit=2)  # Listed at the server's price.
    assert result.cost_usd == pytest.approx(1.2 * server.bill_usd)


def test_every_hosted_default_model_has_a_price(home):
    hosted = [provider for provider in map(find_provider, provider_files()) if provider.prices and provider.is_served]
    assert len(hosted) == 13
    assert [p.name for p in hosted if not list_rates(p.prices, p.default_model, 100)] == []


def test_azure_has_batches(server, photos):
    assert run_fast(photos, server, provider="azure", batch=True).complete
    assert [asked.batch for asked in server.bought] == [True] * 40


def test_a_job_too_large_for_geminis_queue_is_halved_until_it_fits(server, photos):
    server.batches.most_queued = 12
    assert run_fast(photos, server, provider="gemini", batch=True).complete
    assert len(server.bought) == 40
    assert len(server.batches.jobs) <= 5  # Jobs that only wait their turn are not halved again.


def test_a_job_that_azure_refuses_at_once_for_its_size_is_halved(server, photos):
    async def fail_fast(step, moment, request, _):
        if (step, moment) == ("create", "before"):
            too_large = len(server.batches.files[(await request.json())["input_file_id"]]) > 25
            return web.json_response({"error": {"code": "token_limit_exceeded"}}, status=400) if too_large else None
        return None

    server.batches.hook = fail_fast
    assert run_fast(photos, server, provider="azure", batch=True).complete
    assert len(server.bought) == 40


def test_a_batch_line_with_the_status_0_is_asked_again(server, photos):
    async def fail_the_first(step, moment, request, _):
        if (step, moment) == ("download", "before") and request.match_info["id"] == "job0":
            server.batches.jobs["job0"].results[0]["response"] = {"status_code": 0, "body": {}}

    server.batches.hook = fail_the_first
    assert run_fast(photos, server, batch=True).complete
    assert [job.size for job in server.batches.jobs.values()] == [40, 1]
