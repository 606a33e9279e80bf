"""A run against a service that misbehaves in every way, on a machine that does too."""

import asyncio
import json
import random
import signal
import time
from collections import Counter
from pathlib import Path

from aiohttp import web

from tests.forking import Forked
from tests.harness import PRICED, arguments
from tests.server import PRICE, Said, error, rate_brightness

FAULTS = ("429", "500", "503", "reset", "hang", "garbage", "dearer", "no usage")
FAULT_SHARE = 0.16
MISHAPS = ("kill", "hang-up", "suspension", "images away")
ALWAYS_FAILING = 6
TIMEOUT_S = 2
DEARER_TOKENS = 3000


class Service:
    """Decides each request's fate from the seed, and counts what it delivers."""

    def __init__(self, server, seed, always_failing):
        self.faults = Counter()
        self.replies = self.answering = 0
        self._server, self._seed, self._always_failing = server, seed, always_failing
        self._tries = Counter()

    async def __call__(self, asked):
        if asked.image in self._always_failing:
            return error(500)
        self._tries[asked.key] += 1
        rng = random.Random(f"{self._seed} {asked.key} {self._tries[asked.key]}")
        fault = rng.choice(FAULTS) if rng.random() < FAULT_SHARE else None
        self.faults[fault] += 1
        if fault in ("429", "500", "503"):
            return error(int(fault), headers={"retry-after-ms": "50"} if fault == "429" else None)
        if fault in ("reset", "hang", "garbage"):
            self._server.charge(asked)  # The work was done, and the answer lost.
            if fault == "hang":
                await asyncio.sleep(600)
            elif fault == "reset":
                asked.transport.abort()
            return web.Response(text='{"choices": [{"mess')
        self.answering += 1
        await asyncio.sleep(rng.uniform(0, 0.05))
        self.answering -= 1
        self.replies += 1
        if fault == "no usage":
            self._server.charge(asked)
            return web.json_response({"choices": [{"message": {"content": rate_brightness(asked)}}]})
        return Said(rate_brightness(asked), output_tokens=DEARER_TOKENS if fault == "dearer" else 3)


def journal():
    lines = Path("chaos/journal.jsonl").read_bytes().splitlines(keepends=True)
    return [json.loads(line) for line in lines if line.endswith(b"\n")]


def befall(process, mishap):
    if mishap == "kill":
        process.kill()
    elif mishap == "hang-up":
        process.send_signal(signal.SIGHUP)
        process.wait()
    elif mishap == "suspension":
        process.send_signal(signal.SIGSTOP)
        time.sleep(TIMEOUT_S + 0.5)
        process.send_signal(signal.SIGCONT)
    else:
        Path("images").rename("away")
        time.sleep(1)
        Path("away").rename("images")


def unreported_excess_usd(service, records):
    """What the promise leaves out: the dearer replies whose cost had not come when the last request was sent."""
    last_sent = max(place for place, record in enumerate(records) if record["type"] == "attempt")
    reported = sum((record.get("usage") or {}).get("output_tokens") == DEARER_TOKENS for record in records[:last_sent])
    return (service.faults["dearer"] - reported) * DEARER_TOKENS * PRICE[1] / 1e6


def run_through_chaos(server, table, *, items, mishaps, seed):
    """Checks the promises after every sitting, and returns what was met."""

    def start(out, *more):
        return Forked("run", *arguments(table, server, "--timeout", TIMEOUT_S, *PRICED, "--json", *more, out=out))

    rng, met = random.Random(seed), Counter()
    always_failing = {path.read_bytes() for path in rng.sample(sorted(Path("images").iterdir()), ALWAYS_FAILING)}
    service = server.answer = Service(server, seed, always_failing)
    kinds = rng.sample(MISHAPS * mishaps, len(MISHAPS) * mishaps)
    coming = list(zip(sorted(rng.sample(range(1, items * 8 // 10), len(kinds))), kinds, strict=True))
    budget_usd, lost_to_kills = rng.uniform(0.5, 1.5) * items / 1000, 0
    for _ in range(len(kinds) + 20):
        process, before, mishap = start("chaos", "--budget", budget_usd, "--retries", 2), len(server.asked), None
        while coming and not process.has_ended:
            due = coming[0][0]
            server.wait_for(lambda: process.has_ended or (len(server.asked) > before and service.replies >= due))  # noqa: B023
            if not process.has_ended:
                met[mishap := coming.pop(0)[1]] += 1
                befall(process, mishap)
        code = process.wait()
        if mishap == "kill":
            time.sleep(0.2)  # Its last requests may still be on their way.
        server.wait_for(lambda: not service.answering)
        records = journal()
        assert server.bill_usd <= budget_usd + unreported_excess_usd(service, records)
        kinds_now = Counter(record["type"] for record in records[_last_start(records) :])
        lost = service.replies - sum(record["type"] == "reply" for record in records) - lost_to_kills
        if mishap == "kill":
            closed = kinds_now["reply"] + sum(map(_closes_an_attempt, records[_last_start(records) :]))
            assert lost <= kinds_now["attempt"] - closed, "a kill lost a reply that was not in flight"
            lost_to_kills += lost
            continue
        assert lost == 0, f"a reply was lost:\n{process.err}"
        if mishap == "hang-up":
            assert code == 128 + signal.SIGHUP
        elif stop := process.json["stopped"]:
            assert stop["code"] == "budget", stop
            met["budget"] += 1
            budget_usd = float(process.json["resume_command"].split("--budget")[1])
        elif process.json["counts"]["failed"] == ALWAYS_FAILING:
            break
    else:
        raise AssertionError("resuming never finishes the run")

    chaotic, bill_usd = process.json, server.bill_usd
    answered = Counter(record["item"] for record in records if record["type"] == "reply" and record["usable"])
    assert list(answered.values()) == [1] * (items - ALWAYS_FAILING)
    assert chaotic["cost_usd"] < bill_usd
    assert bill_usd <= chaotic["cost_usd"] + chaotic["unconfirmed_usd"] + unreported_excess_usd(service, records)
    server.answer = lambda asked: error(400, "bad image") if asked.image in always_failing else rate_brightness(asked)
    clean = start("clean")
    assert (clean.wait(), clean.json["subsets"]) == (0, chaotic["subsets"])
    del service.faults[None]
    return met + service.faults


def _last_start(records):
    return max(place for place, record in enumerate(records) if record["type"] == "start")


def _closes_an_attempt(record):
    return record["type"] == "failure" and not record["gave_up_on"]
