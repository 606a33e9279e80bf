"""A batch job is found again after any crash, and never bought twice."""

import asyncio
import threading
from collections import Counter
from pathlib import Path

import pytest
from aiohttp import web

from asyncbench import SetupError
from asyncbench.adapters.batches.openai import OpenAIBatches
from tests.batch_server import Job
from tests.forking import Forked
from tests.harness import PRICED, FastClock, Transcript, arguments, run_fast, write_photos
from tests.server import PRICE, Said, error, rate_brightness

PROVIDERS = ["openai", "anthropic", "gemini"]
BATCH = ("--batch", "--poll", 0.01)
INLINE_LIMIT = "asyncbench.adapters.batches.gemini._MAX_INLINE_BYTES"


def bought_once(server, count=40):
    return list(Counter(asked.key for asked in server.bought).values()) == [1] * count


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_batch_gives_the_live_scores_at_half_the_price(cli, server, photos, provider):
    server.batches.looks_to_end = 3
    server.answer = lambda asked: f"\u2028{rate_brightness(asked)}"
    batch = cli("run", *arguments(photos, server, *BATCH, "--json", provider=provider)).json
    assert all(asked.batch for asked in server.asked)
    live = cli("run", *arguments(photos, server, "--json", provider=provider, out="live")).json
    assert (batch["subsets"], batch["unconfirmed_usd"]) == (live["subsets"], 0)
    assert batch["cost_usd"] == pytest.approx(live["cost_usd"] / 2)


def steps_and_moments():
    """Gemini's small jobs have no upload or download, so it is made to use files. Anthropic never uploads."""
    for provider in PROVIDERS:
        for step in ("upload", "create", "poll", "download")[provider == "anthropic" :]:
            yield from ((provider, step, moment) for moment in ("before", "during", "after"))


@pytest.mark.parametrize(("provider", "step", "moment"), list(steps_and_moments()))
def test_a_kill_at_any_step_ends_with_each_item_bought_once(server, home, monkeypatch, provider, step, moment):
    photos = write_photos(home, 6)
    monkeypatch.setattr(INLINE_LIMIT, 0)
    killed = threading.Event()

    async def kill(at_step, at_moment, request, response):
        """Before the service acts; after it acts, with half of its answer sent; or with all of it sent."""
        if killed.is_set() or (at_step, at_moment) != (step, "before" if moment == "before" else "after"):
            return None
        if response is not None:
            body = response.body or b""
            request.transport.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body))
            request.transport.write(body[: len(body) // 2] if moment == "during" else body)
            await asyncio.sleep(0.1 if moment == "during" else 0.002)
        await asyncio.to_thread(process.kill)
        killed.set()
        return web.Response(status=500)

    server.batches.hook = kill
    process = Forked("run", *arguments(photos, server, *BATCH, *PRICED, provider=provider), patches={INLINE_LIMIT: 0})
    assert killed.wait(120)
    result = run_fast(photos, server, provider=provider, batch=True)
    assert (result.counts.scored, result.unconfirmed_usd) == (6, 0)
    assert bought_once(server, 6)
    assert result.cost_usd == pytest.approx(server.bill_usd)


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("moment", ["before", "after"])
def test_an_error_on_creation_leads_to_a_search_not_a_second_purchase(server, photos, provider, moment):
    errors = [error(500)]

    async def fail_once(step, at_moment, *_):
        return errors.pop() if errors and (step, at_moment) == ("create", moment) else None

    server.batches.hook = fail_once
    assert run_fast(photos, server, provider=provider, batch=True, poll=1).complete
    assert bought_once(server)


def test_a_strangers_job_of_the_same_size_is_not_taken_for_ours(server, photos):
    async def lose_the_answer_among_strangers(step, moment, *_):
        if (step, moment) != ("create", "after"):
            return None
        for number in range(3):
            lines = [{"custom_id": str(line), "result": {"type": "expired"}} for line in range(40)]
            server.batches.jobs[f"other{number}"] = Job(f"other{number}", "anthropic", None, 40, lines)
        return error(500)

    server.batches.hook, server.batches.looks_to_end = lose_the_answer_among_strangers, 20
    assert run_fast(photos, server, provider="anthropic", batch=True, poll=1).counts.scored == 40
    assert bought_once(server)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_expired_and_errored_lines_go_round_again(cli, server, photos, home, provider):
    bad = (home / "images/0000.jpg").read_bytes()

    def answer(asked):
        if asked.image == bad:
            return error(400, "Could not process image")
        return error(500) if len(server.batches.jobs) == 1 and int(asked.key, 16) % 4 == 1 else "50"

    server.answer = answer
    server.batches.expires = lambda asked: len(server.batches.jobs) == 1 and int(asked.key, 16) % 4 == 2
    result = cli("run", *arguments(photos, server, *BATCH, "--json", provider=provider))
    assert (result.code, result.json["counts"]["failed"], len(server.batches.jobs)) == (0, 1, 2)
    assert bought_once(server, 39)


def test_later_waves_reserve_what_the_service_was_seen_to_count(cli, server, photos):
    def count_more(asked):
        asked.input_tokens = 20_000
        return "50"

    server.answer = count_more
    command = arguments(photos, server, *BATCH, *PRICED, "--budget", 0.15)
    assert (cli("run", *command, "--limit", 1).code, cli("run", *command).code) == (0, 3)
    assert 0.13 < server.bill_usd <= 0.15


def test_a_budget_is_reserved_in_the_waves_that_plan_foretells(cli, server, photos):
    server.answer = lambda _: Said("50", output_tokens=8)
    command = arguments(photos, server, *BATCH, *PRICED, "--json")
    plan = cli("plan", *command, "--budget", 0.015).json["batch"]
    assert cli("plan", *command, "--budget", plan["one_wave_budget_usd"]).json["batch"]["waves"] == 1
    assert cli("run", *command, "--budget", 0.015).code == 0
    assert len(server.batches.jobs) == plan["waves"] > 3


def test_a_batch_stops_at_its_budget(cli, server, photos):
    server.answer = lambda _: Said("50", output_tokens=512)
    stopped = cli("run", *arguments(photos, server, *BATCH, *PRICED, "--budget", 0.02, "--json"))
    assert (stopped.code, stopped.json["stopped"]["code"]) == (3, "budget")
    assert 0.018 < server.bill_usd <= 0.02


@pytest.mark.parametrize(("limit", "value"), [("max_requests", 15), ("max_bytes", 25_000)])
def test_jobs_are_split_by_the_services_limits(cli, server, photos, monkeypatch, limit, value):
    monkeypatch.setattr(OpenAIBatches, limit, value)
    assert cli("run", *arguments(photos, server, *BATCH)).code == 0
    assert len(server.batches.jobs) >= 3
    assert bought_once(server)


def test_a_full_queue_leads_to_smaller_jobs(cli, server, photos):
    server.batches.most_queued = 12
    assert cli("run", *arguments(photos, server, *BATCH, "--retries", 0)).code == 0
    assert bought_once(server)


def test_jobs_that_are_out_are_collected_even_without_the_flag(cli, server, photos):
    async def refuse_to_tell(step, *_):
        return error(401) if step == "poll" else None

    server.batches.hook = refuse_to_tell
    with pytest.raises(SetupError):
        run_fast(photos, server, batch=True, limit=25, price=PRICE)
    waiting = cli("status", "run", "--json").json
    assert waiting["unconfirmed_usd"] > server.bill_usd > 0
    server.batches.hook = None
    assert cli("run", *arguments(photos, server)).code == 0
    assert Counter(asked.batch for asked in server.bought) == {True: 25, False: 15}


def test_images_that_are_away_for_a_moment_are_waited_for(server, photos):
    class AwayUntilTheThirdWait(FastClock):
        waits = 0

        async def sleep(self, seconds):
            self.waits += 1
            if self.waits == 3:
                Path("away").rename("images")
            await super().sleep(seconds)

    display = Transcript()
    display.follow = lambda _: Path("images").rename("away")
    assert run_fast(photos, server, batch=True, clock=AwayUntilTheThirdWait(), display=display).counts.scored == 40
