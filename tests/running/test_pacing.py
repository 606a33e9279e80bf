"""The pacer against simulated services, on simulated time."""

import heapq
import random

import pytest

from asyncbench.core.messages import Limits
from asyncbench.runner.pacing import Pacer
from tests.limiter import Limiter


def simulate(admits, *, items=1000, concurrency=32, latency_s=0.3, retry_after_s=1, stated=None, seed=0):
    """Requests a second, and the share refused."""
    rng, pacer = random.Random(seed), Pacer(rpm=None, tpm=None, concurrency=concurrency)
    if stated:
        pacer.learn(stated)
    start = now = 100 + rng.random()
    flying, accepted, sent = [], 0, 0
    while accepted < items:
        delay_s = pacer.delay_s(now) if len(flying) < concurrency else float("inf")
        if flying and flying[0][0] <= now + delay_s:
            landed, sent_at, admitted = heapq.heappop(flying)
            now = max(now, landed)
            if admitted:
                continue
            pacer.refused(sent_at, now, told_to_wait=retry_after_s is not None)
            pacer.pause(now + (retry_after_s or 0))
        elif delay_s:
            now += delay_s + 0.001
        else:
            pacer.sent(now, 100, 1)
            admitted = admits(now + rng.uniform(0, 0.005))
            heapq.heappush(flying, (now + (latency_s if admitted else 0.01), now, admitted))
            accepted, sent, now = accepted + admitted, sent + 1, now + 0.001
    return items / (now - start), 1 - items / sent


KINDS = pytest.mark.parametrize("kind", ["fixed", "sliding", "bucket"])


@KINDS
@pytest.mark.parametrize("stated", [Limits(requests=1200), Limits(tokens=120_000)])
def test_a_stated_limit_is_held_just_under(kind, stated):
    rate, refused = simulate(Limiter(kind, 20).admits, stated=stated)
    assert (rate >= 19, refused) == (True, 0)


@KINDS
@pytest.mark.parametrize("retry_after_s", [1, None])
@pytest.mark.parametrize("latency_s", [0.02, 0.3, 1])
def test_an_unstated_limit_is_found(kind, retry_after_s, latency_s):
    for seed in range(5):
        rate, refused = simulate(Limiter(kind, 20).admits, retry_after_s=retry_after_s, latency_s=latency_s, seed=seed)
        assert rate >= 17
        assert refused < 0.05


def test_a_limit_that_rises_is_followed():
    low, high = Limiter("fixed", 20), Limiter("fixed", 80)
    rate, _ = simulate(lambda now: (low if now < 130 else high).admits(now), items=20_000)
    assert rate > 50


def test_stray_refusals_do_not_slow_a_run_to_a_crawl():
    rng = random.Random(0)
    rate, _ = simulate(lambda _: rng.random() > 0.03, items=5000, retry_after_s=None)
    assert rate > 80
