"""A failure is retried, recorded against its item, or stops the run. It is never an answer."""

import asyncio
import errno
import os
import threading
import time
from collections import Counter
from itertools import count
from pathlib import Path

import pytest
from aiohttp import web

from asyncbench import SetupError
from tests.harness import PRICED, FastClock, Transcript, arguments, records, run_fast, write_photos
from tests.running.test_studies import skilled, write_study
from tests.server import PRICE, Said, error, rate_brightness


def unlucky(asked):
    return int(asked.key, 16) % 10 < 3


def test_items_that_keep_failing_are_counted_in_no_metric_and_tried_again(cli, server, photos):
    server.answer = lambda asked: error(500, "Score: 50") if unlucky(asked) else rate_brightness(asked)
    failing = cli("run", *arguments(photos, server, "--retries", 1, "--json"))
    attempts = Counter(asked.key for asked in server.asked if unlucky(asked))
    assert (failing.code, failing.json["complete"]) == (3, False)
    assert failing.json["counts"]["failed"] == len(attempts) > 5
    assert failing.json["overall"]["srcc"]["n"] == 40 - len(attempts)
    assert "failed_items" in failing.warnings

    server.asked.clear()
    assert cli("resume", "run", "--retries", 0).code == 3
    assert Counter(asked.key for asked in server.asked) == dict.fromkeys(attempts, 1)
    server.answer = rate_brightness
    assert cli("resume", "run", "--json").json["counts"]["scored"] == len(server.bought) == 40


def test_retries_means_what_it_says(server, photos):
    poison = Path("images/0007.jpg").read_bytes()
    server.answer = lambda asked: error(500) if asked.image == poison else "50"
    assert run_fast(photos, server, retries=3).counts.failed == 1
    assert sum(asked.image == poison for asked in server.asked) == 4


def test_an_item_that_can_never_succeed_does_not_keep_the_run_incomplete(cli, server, photos):
    Path("images/0001.jpg").write_bytes(b"not an image")
    rejected = Path("images/0002.jpg").read_bytes()
    server.answer = lambda asked: error(400, code="invalid_image") if asked.image == rejected else "50"
    first = cli("run", *arguments(photos, server, "--json"))
    assert (first.code, first.json["counts"]["failed"], len(server.asked)) == (0, 2, 39)
    assert "--retry-failed" in first.warnings["failed_items"]
    assert (cli("resume", "run").code, len(server.asked)) == (0, 39)
    server.answer = rate_brightness
    assert cli("resume", "run", "--retry-failed", "--json").json["counts"]["failed"] == 1
    assert len(server.asked) == 40


def test_no_credit_stops_the_run_resumably(cli, server, photos):
    server.answer = lambda _: "50" if len(server.asked) <= 10 else error(429, type="insufficient_quota")
    stopped = cli("run", *arguments(photos, server, "--concurrency", 2, "--json"))
    assert (stopped.code, stopped.json["stopped"]["code"]) == (3, "no_credit")
    assert (stopped.json["counts"]["pending"], stopped.json["resume_command"]) == (30, "asyncbench resume run")
    assert len(server.asked) <= 12
    assert "out of credit" in Path("run/run.log").read_text(encoding="utf-8")
    server.answer = rate_brightness
    assert (cli("resume", "run").code, len(server.bought)) == (0, 40)


def test_a_streak_of_rejections_stops_the_run_and_is_not_blamed_on_the_items(cli, server, home):
    table = write_photos(home, 80)
    server.answer = lambda _: error(400, "Something new is wrong")
    stopped = cli("run", *arguments(table, server, "--concurrency", 4, "--json"))
    assert (stopped.code, stopped.json["stopped"]["code"]) == (3, "streak")
    assert len(server.asked) < 30
    server.answer = rate_brightness
    assert cli("resume", "run", "--json").json["counts"]["scored"] == 80


def test_a_short_run_of_nothing_but_rejections_is_not_complete(cli, server, photos):
    server.answer = lambda _: error(400, "Something new is wrong")
    assert cli("run", *arguments(photos, server, "--limit", 5)).code == 3


def test_a_content_filter_is_a_refusal(cli, server, photos):
    server.answer = lambda asked: error(400, code="content_filter") if unlucky(asked) else "50"
    result = cli("run", *arguments(photos, server, "--json"))
    assert (result.code, result.json["counts"]["refused"]) == (0, sum(map(unlucky, server.asked)))


@pytest.mark.parametrize("concurrency", [1, 16])
def test_a_ten_minute_outage_uses_up_neither_retries_nor_budget(server, photos, concurrency):
    clock, display, began, probes = FastClock(), Transcript(), [], []

    def down_for_ten_minutes(asked):
        if len(server.bought) >= 10 and not began:
            began.append(clock.now())
        if not began or (elapsed_s := clock.now() - began[0]) > 600:
            return rate_brightness(asked)
        if elapsed_s > 200:
            probes.append(server.in_flight)
        return error(503, "Down for repairs")

    server.answer = down_for_ten_minutes
    result = run_fast(
        photos, server, clock=clock, display=display, concurrency=concurrency, retries=0, price=PRICE, budget=1
    )
    assert (result.counts.scored, result.unconfirmed_usd) == (40, 0)
    assert result.cost_usd == pytest.approx(server.bill_usd)
    assert set(probes) == {1}
    assert len(probes) <= 41
    assert any("Down for repairs" in line and "Waiting" in line for line in display.said)


def test_a_server_that_goes_away_is_waited_for(server, photos):
    def restart():
        server.wait_for(lambda: len(server.asked) >= 10)
        server.stop()
        time.sleep(1)
        server.start()

    server.delay_s = 0.02
    restarting = threading.Thread(target=restart)
    restarting.start()
    result = run_fast(photos, server, concurrency=2, retries=1)
    restarting.join()
    assert result.counts.scored == 40
    unreachable = [record for record in records("run", "failure") if record["cause"] == "unreachable"]
    assert unreachable
    assert not any(record["maybe_billed"] for record in unreachable)


def test_an_address_that_never_answers_is_a_wrong_set_up(server, photos):
    server.stop()
    with pytest.raises(SetupError, match="Check --base-url"):
        run_fast(photos, server)


def test_garbage_from_the_start_is_not_paid_for_to_the_end(server, home):
    server.answer = lambda _: web.Response(text="<html>Please log in</html>")
    result = run_fast(write_photos(home, 200), server, concurrency=4)
    assert (result.stopped.code, result.counts.scored) == ("outage", 0)
    assert len(server.asked) < 20


def test_the_timeout_runs_to_the_last_byte_and_keeps_the_reservation(cli, server, photos):
    async def trickle(asked):
        if len(server.asked) > 1:
            return "50"
        asked.transport.write(b"HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n")
        while not asked.transport.is_closing():
            asked.transport.write(b" ")
            await asyncio.sleep(0.05)
        return web.Response()

    server.answer = trickle
    result = cli("run", *arguments(photos, server, "--limit", 1, "--timeout", 1, *PRICED, "--json")).json
    assert [record["cause"] for record in records("run", "failure")] == ["timeout"]
    assert result["counts"]["scored"] == 1
    assert result["unconfirmed_usd"] == pytest.approx(records("run", "attempt")[0]["reserved_usd"])


def test_concurrency_means_what_it_says(cli, server, photos):
    full = asyncio.Event()

    async def wait_for_company(_):
        if server.in_flight == 7:
            full.set()
        await full.wait()
        return "50"

    server.answer, server.delay_s = wait_for_company, 0.02
    cli("run", *arguments(photos, server, "--concurrency", 7))
    assert server.most_in_flight == 7


def test_one_retry_after_pauses_every_worker(cli, server, photos):
    server.delay_s = 0.05
    server.answer = lambda _: error(429, headers={"Retry-After": "1"}) if len(server.asked) == 6 else "50"
    assert cli("run", *arguments(photos, server, "--concurrency", 4, "--retries", 0)).code == 0
    refused_at = server.asked[5].at
    assert sum(refused_at < asked.at < refused_at + 1 for asked in server.asked) <= 3  # Those already on their way.


@pytest.mark.parametrize(
    ("flags", "headers"),
    [
        (["--rpm", 1200], {}),
        (["--tpm", 1200 * 512], {}),
        ([], {"x-ratelimit-limit-requests": "1200"}),
        ([], {"x-ratelimit-limit-tokens": str(1200 * 512)}),
    ],
)
def test_limits_space_the_requests(cli, server, photos, flags, headers):
    server.headers = headers
    cli("run", *arguments(photos, server, "--limit", 12, *flags))
    sent = [record["at"] for record in records("run", "attempt")]
    assert sent[-1] - sent[1] >= 10 * 0.05 - 0.02


def test_giving_up_is_not_counted_as_a_retry(cli, server, photos):
    server.answer = lambda _: error(500) if len(server.asked) == 3 else "50"
    assert "1 failed, 0 retried" in cli("run", *arguments(photos, server, "--retries", 0)).err


@pytest.mark.parametrize("answered_before", [False, True])
def test_last_items_that_always_fail_are_not_taken_for_an_outage(server, photos, answered_before):
    good = set()

    def fail_all_but_the_first_35(asked):
        if len(good) < 35:
            good.add(asked.key)
        return rate_brightness(asked) if asked.key in good else error(500)

    server.answer = fail_all_but_the_first_35
    if answered_before:
        run_fast(photos, server, limit=35)
    result = run_fast(photos, server, concurrency=1, retries=1, price=PRICE)
    assert (result.stopped, result.counts.scored, result.counts.failed) == (None, 35, 5)
    assert (len(server.bought), result.cost_usd) == (36, pytest.approx(server.bill_usd))
    again = run_fast(photos, server, retries=0)
    assert (again.stopped, again.counts.failed, len(server.bought)) == (None, 5, 36)


@pytest.mark.parametrize("retries", [0, 5])
def test_images_that_are_away_for_a_while_fail_no_item(server, photos, retries):
    clock, display = FastClock(), Transcript()

    def take_them_away(asked):
        if len(server.asked) == 10:
            Path("images").rename("away")
        return rate_brightness(asked)

    def bring_them_back(message):
        if "can't be read" in message and "Waiting 4 s" in message:
            Path("away").rename("images")

    server.answer, display.say = take_them_away, bring_them_back
    result = run_fast(photos, server, clock=clock, display=display, concurrency=4, retries=retries)
    assert (result.counts.scored, len({asked.key for asked in server.bought})) == (40, 40)


def test_running_out_of_file_handles_fails_no_item(server, photos, monkeypatch):
    reads = count()

    def open_unless_none_are_left(path, *args, **kwargs):
        if 10 <= next(reads) < 18:
            raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
        return Path(path).open(*args, **kwargs)

    display = Transcript()
    display.follow = lambda _: monkeypatch.setattr(
        "asyncbench.images.store.open", open_unless_none_are_left, raising=False
    )
    assert run_fast(photos, server, concurrency=4, display=display).counts.scored == 40
    assert next(reads) >= 48


def test_images_that_are_gone_for_good_fail_and_the_run_ends(server, photos):
    def delete_the_unasked(asked):
        if len(server.asked) == 30:
            asked_about = {each.image for each in server.asked}
            for path in [path for path in Path("images").iterdir() if path.read_bytes() not in asked_about]:
                path.unlink()
        return "50"

    server.answer = delete_the_unasked
    result = run_fast(photos, server, concurrency=1, retries=1)
    assert (result.stopped, result.counts.scored, result.counts.failed) == (None, 30, 10)


def test_the_progress_line_gives_the_latest_cause_of_a_retry(cli, server, photos):
    server.answer = lambda _: error(500, "The disk is on fire") if len(server.asked) == 3 else "50"
    assert "1 retried (latest: HTTP 500: The disk is on fire)" in cli("run", *arguments(photos, server)).err


def test_reasoning_is_stored_and_is_no_empty_reply(cli, server, home):
    message = {"content": "", "reasoning_content": "72"}
    server.answer = lambda _: web.json_response({"choices": [{"message": message, "finish_reason": "stop"}]})
    cli("run", *arguments(write_photos(home, 60), server, "--concurrency", 2, provider="vllm"))
    result = cli("score", "run", "--json")
    assert (len(server.asked), result.json["counts"]["scored"], "answer_in_reasoning" in result.warnings) == (
        60,
        60,
        True,
    )


def test_reasoning_that_is_no_bare_answer_is_kept_and_the_servers_setting_named(cli, server, photos):
    server.answer = lambda _: Said("", reasoning="It may be 40, or 72.")
    cli("run", *arguments(photos, server, "--limit", 3, provider="vllm"))
    result = cli("score", "run", "--json")
    assert (result.json["counts"]["unparsed"], len(server.bought)) == (3, 3)
    assert "--reasoning-parser" in result.warnings["answer_in_reasoning"]
    assert "It may be 40, or 72." in cli("show", "run").out


@pytest.mark.parametrize("recorded", [True, False])
def test_a_finished_run_is_refused_once_its_server_has_another_model(cli, server, photos, recorded):
    server.models, server.answer = ["june.gguf"] * recorded, lambda _: Said("50", model="june.gguf")
    command = ("run", *arguments(photos, server, "--limit", 2, provider="llamacpp"))
    assert cli(*command).code == 0
    server.models = ["june.gguf"]
    assert cli(*command).code == 0
    server.models = ["july.gguf"]
    refused = cli(*command)
    assert (refused.code, "was june.gguf, now july.gguf" in refused.err) == (2, True)
    server.stop()
    assert (cli(*command).code, len(server.asked)) == (0, 2)


def test_a_decided_study_is_refused_once_its_server_has_another_model(cli, server, photos):
    server.models, server.answer = ["june.gguf"], skilled
    study = write_study(server, {"a": "llamacpp", "c": "vllm"}, top="until_decided = true")
    assert cli("study", study, "--json").json["decided"]
    server.models = ["july.gguf"]
    assert "was june.gguf, now july.gguf" in cli("study", study).err
