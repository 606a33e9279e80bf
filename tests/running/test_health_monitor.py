"""Whose fault a failure is, on simulated time."""

from types import SimpleNamespace

import pytest

from asyncbench.core.messages import PERMANENT, TRANSIENT, Failure, Reply
from asyncbench.runner.health import HealthMonitor

JOBS = [SimpleNamespace(item=SimpleNamespace(key=str(n)), slot=(str(n), 0, 0)) for n in range(60)]
GOOD = Reply(text="50")


def failure(cause="server_error", kind=TRANSIENT, **more):
    return Failure(kind=kind, cause=cause, message=cause, **more)


class Monitor(HealthMonitor):
    def __init__(self, retries=0, **more):
        self.given_up, self.said, self.stops = {}, [], []
        super().__init__(
            **{"at_fault": set(), "has_replies": False} | more,
            retries=retries,
            give_up=lambda job, why: self.given_up.update({int(job.item.key): why.kind}),
            say=self.said.append,
            stop=self.stops.append,
        )

    def fail(self, numbers, at, why=None):
        again = [self.failed(JOBS[n], why or failure(), sent_at=at, now=at) for n in numbers]
        return sorted(int(job.item.key) for jobs in again for job in jobs)

    def reply(self, number, at, reply=GOOD):
        self.replied(JOBS[number], reply, sent_at=at, now=at)

    def probe_until_it_stops(self, why):
        self.fail(range(5), 0, why)
        while not self.stops:
            self.fail([0], now := self.outage.probe_at, why)
            if self.outage.wants_control:
                self.outage.wants_control = False
                self.control_ended(why, now)
        return now


def test_only_a_request_that_was_sent_later_blames_an_item():
    health = Monitor()
    health.fail([0], at=1)
    health.fail([1], at=3)
    health.replied(JOBS[9], GOOD, sent_at=2, now=4)
    assert health.given_up == {0: TRANSIENT}
    assert health.fail(range(2, 7), at=5) == [1, 2, 3, 4, 5, 6]
    assert health.given_up == {0: TRANSIENT}


def test_an_outage_uses_no_retries():
    health = Monitor(retries=1)
    for at in range(100):
        assert health.fail(range(5), at) == [0, 1, 2, 3, 4]
    health.reply(0, at=100)
    assert (health.outage, health.fail([1], at=101), health.fail([1], at=102)) == (None, [1], [])


def test_items_that_failed_in_an_earlier_sitting_are_no_sign_of_an_outage():
    health = Monitor(at_fault=set(map(str, range(9))))
    assert (health.fail(range(9), at=0), health.outage, len(health.given_up)) == ([], None, 9)


@pytest.mark.parametrize(
    ("cause", "has_answered", "patience_s", "code"),
    [
        ("overloaded", True, 6 * 3600, "outage"),
        ("unreachable", True, 6 * 3600, "outage"),
        ("server_error", True, 3600, "outage"),
        ("rate_limit", False, 900, "outage"),
        ("unreachable", False, 24, "setup"),
    ],
)
def test_the_wait_for_a_service_ends(cause, has_answered, patience_s, code):
    health = Monitor(retries=5)
    if has_answered:
        health.reply(9, at=0)
    assert patience_s < health.probe_until_it_stops(failure(cause)) <= patience_s + 10
    assert (health.stops[0].code, health.given_up) == (code, {})
    assert len(health.said) < 15


def test_probes_that_may_be_billed_are_few():
    health = Monitor()
    health.reply(9, at=0)
    health.probe_until_it_stops(failure("timeout", maybe_billed=True))
    assert health.outage.probes <= 20


@pytest.mark.parametrize(("rejections", "kind", "stops"), [(24, PERMANENT, []), (25, TRANSIENT, ["streak"])])
def test_rejections_are_the_items_fault_unless_they_make_a_streak(rejections, kind, stops):
    health = Monitor(has_replies=True)
    health.fail(range(rejections), 0, failure("bad_image", PERMANENT))
    health.finish()
    assert (health.given_up, [stop.code for stop in health.stops]) == (dict.fromkeys(range(rejections), kind), stops)


def test_a_control_tells_failing_items_from_an_outage():
    health = Monitor(has_replies=True)
    health.fail(range(5), at=0)
    assert not health.outage.wants_control
    health.fail([0], at=1)
    assert health.outage.wants_control
    health.control_ended(failure(), now=1)
    assert health.fail([1], at=3) == [1]
    health.control_ended(GOOD, now=3)
    assert (health.fail(range(5), at=4), health.outage, len(health.given_up)) == ([], None, 5)


@pytest.mark.parametrize("why", [failure("rate_limit"), failure("unreachable"), failure(retry_after_s=1)])
def test_no_control_is_bought_where_the_fault_is_plainly_the_services(why):
    health = Monitor(has_replies=True)
    health.fail(range(5), 0, why)
    health.fail([0], 1, why)
    assert (health.outage.probes, health.outage.wants_control) == (1, False)


def test_the_casualties_of_one_outage_are_not_blamed_for_the_next():
    health = Monitor()
    health.fail(range(6), at=0)
    health.reply(5, at=1)
    health.fail(range(5), at=2)
    assert (health.outage.began, health.given_up) == (2, {})
