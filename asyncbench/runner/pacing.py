"""When the next request may go. It only computes: the time is passed in, and the runner does the waiting."""

import math
from bisect import bisect_left
from dataclasses import dataclass

from asyncbench.core.messages import Limits

# Just under a stated limit, so that jitter on the way doesn't put one request too many in a window.
_SHARE = 0.98
# A timer that fires this late is made up for. Any more would be a burst.
_SLACK_S = 0.01
_LONGEST_WINDOW_S = 60


class Pacer:
    """Spreads requests evenly under the user's limits, the service's stated ones, and those found by refusal."""

    def __init__(self, *, rpm: float | None, tpm: float | None, concurrency: int) -> None:
        self._given = Limits(requests=rpm, tokens=tpm)
        self.limits = self._given
        self.paused_until = -math.inf
        self._finder = _LimitFinder(burst=min(3, concurrency))
        self._last_slot = -math.inf
        self._last_draw = (0.0, 0.0)

    def delay_s(self, now: float) -> float:
        if now < self.paused_until:
            return self.paused_until - now
        self._finder.review(now)
        return max(0, self._last_slot + self._interval_s(now) - now)

    def sent(self, now: float, tokens: float, output_tokens: float) -> None:
        self._last_slot = max(self._last_slot + self._interval_s(now), now - _SLACK_S)
        self._last_draw = tokens, output_tokens
        self._finder.sent(now)

    def learn(self, stated: Limits) -> None:
        self.limits = Limits(
            requests=_lowest(self._given.requests, stated.requests or self.limits.requests),
            tokens=_lowest(self._given.tokens, stated.tokens or self.limits.tokens),
            output_tokens=stated.output_tokens or self.limits.output_tokens,
        )

    def refused(self, sent_at: float, now: float, *, told_to_wait: bool) -> None:
        if self._finder.refused(sent_at, self._interval_s(now)) and not told_to_wait:
            self.pause(now + 1)

    def pause(self, until: float) -> None:
        self.paused_until = max(self.paused_until, until)

    def _interval_s(self, now: float) -> float:
        limits, (tokens, output_tokens) = self.limits, self._last_draw
        minutes = max(
            1 / (limits.requests or math.inf),
            tokens / (limits.tokens or math.inf),
            output_tokens / (limits.output_tokens or math.inf),
        )
        return max(60 * minutes / _SHARE, 1 / self._finder.rate(now))


@dataclass(slots=True)
class _Episode:
    """Refusals with no request accepted between them."""

    began: float
    last: float
    rate_before: float
    reviewed: bool = False


class _LimitFinder:
    """The rate that a service allows without saying: what it accepted just before it refused.

    The rate then stays a little below that, and creeps up on a cubic, as TCP's does, to find a limit that has risen.
    """

    def __init__(self, *, burst: int) -> None:
        self._burst = burst
        self._sent: list[float] = []
        self._refused: list[float] = []
        self._episode: _Episode | None = None
        self._rate = math.inf
        self._floor = 0.0
        self._since = 0.0
        self._patience_s = 1.0

    def rate(self, now: float) -> float:
        return (
            self._rate * (1 + 0.05 * ((now - self._since) / self._patience_s) ** 3)
            if self._rate < math.inf
            else math.inf
        )

    def sent(self, now: float) -> None:
        self._sent.append(now)
        if now - self._sent[0] > 4 * _LONGEST_WINDOW_S:
            for times in (self._sent, self._refused):
                del times[: bisect_left(times, now - 3 * _LONGEST_WINDOW_S)]

    def refused(self, sent_at: float, interval_s: float) -> bool:
        """Whether the refusal looks like our pace's doing. A stray one among accepted requests does not."""
        self._refused.insert(bisect_left(self._refused, sent_at), sent_at)
        latest = self._refused[-self._burst :]
        in_a_row = len(latest) == self._burst and self._accepted(latest[0], latest[-1]) <= 1
        at_full_pace = interval_s * (1 + self._accepted(sent_at - 1, sent_at)) >= 0.5
        if not at_full_pace and not in_a_row:
            return False
        episode = self._episode
        if episode and (not episode.reviewed or sent_at < self._since or not self._accepted(self._since, sent_at)):
            episode.last, episode.reviewed = max(episode.last, sent_at), False
        else:
            self._episode = _Episode(
                began=sent_at, last=sent_at, rate_before=1 / interval_s if interval_s else math.inf
            )
        return True

    def review(self, now: float) -> None:
        """Called once the pause is over, when the refusals of the requests then in flight have come too."""
        episode = self._episode
        if episode is None or episode.reviewed:
            return
        episode.reviewed = True
        # The longer the service made us wait, the longer the window that it counts over.
        window_s = min(max(1, now - episode.began), _LONGEST_WINDOW_S)
        allowed = self._accepted(episode.began - window_s, episode.last) / window_s
        if not allowed:
            self._since = now
            return
        was_paced = episode.rate_before < math.inf
        # Refusals that go on at under half of a rate that was accepted are not about pace.
        self._floor = max(0.4 * allowed, self._floor * 0.99) if window_s < 5 else 0
        # A rate that is refused before it has begun to creep up was well over the limit.
        share = 0.9 if episode.rate_before < 1.005 * self._rate < math.inf else 0.95
        self._rate = max(share * min(allowed, episode.rate_before), self._floor)
        # A burst shows the size of the service's bucket more than its rate, so that figure is soon tested.
        self._since, self._patience_s = now, min(300, (20 if was_paced else 2) * window_s)

    def _accepted(self, start: float, end: float) -> int:
        sent, refused = (bisect_left(times, end) - bisect_left(times, start) for times in (self._sent, self._refused))
        return max(0, sent - refused)


def token_draw(counts: str, input_tokens: float, output_tokens: float, cap: int) -> float:
    """What a service counts against its token limit, by its `token_limit_counts`."""
    used = input_tokens + output_tokens
    return {"used": used, "input": input_tokens, "larger": max(used, cap), "both": input_tokens + cap}[counts]


def _lowest(*limits: float | None) -> float | None:
    return min(filter(None, limits), default=None)
