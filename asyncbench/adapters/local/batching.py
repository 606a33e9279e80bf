"""The queue in which requests wait, and are gathered into batches of similar length."""

import math
import threading
import time
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field

from asyncbench.core.messages import TRANSIENT, Failure, Reply, Request

CLOSED = Failure(kind=TRANSIENT, cause="stopped", message="The model was unloaded before it replied.")
_LULL_S = 0.02
"""A batch that is not full leaves once no request has come for this long."""
_PIXELS_A_PLACE = 4_000_000


@dataclass(frozen=True, slots=True, eq=False)
class Job:
    request: Request
    outcome: Future[Reply | Failure] = field(default_factory=Future)

    def finish(self, outcome: Reply | Failure) -> None:
        with suppress(InvalidStateError):  # Its caller has given up waiting.
            self.outcome.set_result(outcome)


class BatchQueue:
    def __init__(self, batch_size: int) -> None:
        self.batch_size = batch_size
        self._most_pixels = batch_size * _PIXELS_A_PLACE
        self._waiting: list[Job] = []
        self._changed = threading.Condition()
        self._last_arrival_s = 0.0
        self._closed = False

    def put(self, request: Request) -> Future[Reply | Failure]:
        job = Job(request)
        with self._changed:
            if self._closed:
                job.finish(CLOSED)
            else:
                self._waiting.append(job)
                self._last_arrival_s = time.monotonic()
                self._changed.notify()
        return job.outcome

    def take(self) -> list[Job]:
        """The oldest job, so that none starves, with those most like it. Empty once the queue is closed."""
        with self._changed:
            while not self._closed:
                self._waiting = [job for job in self._waiting if not job.outcome.cancelled()]
                wait_s = self._last_arrival_s + _LULL_S - time.monotonic()
                if len(self._waiting) >= self.batch_size or (self._waiting and wait_s <= 0):
                    return self._gather()
                self._changed.wait(wait_s if self._waiting else None)
            return []

    def _gather(self) -> list[Job]:
        oldest = self._waiting[0].request
        alike = [job for job in self._waiting if _form(job.request) == _form(oldest)]
        batch = sorted(alike, key=lambda job: _unlikeness(job.request, oldest))[: self.batch_size]
        while len(batch) > 1 and _padded_pixels(batch) > self._most_pixels:
            batch.pop()
        self._waiting = [job for job in self._waiting if job not in batch]
        self._changed.notify()
        return batch

    def halve(self, too_large: list[Job]) -> None:
        """Memory grows with pixels, so batches of smaller images may stay as they are."""
        with self._changed:
            self._most_pixels = min(self._most_pixels, _padded_pixels(too_large) // 2)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for job in self._waiting:
                job.finish(CLOSED)
            self._waiting = []
            self._changed.notify_all()


def _padded_pixels(batch: list[Job]) -> int:
    return len(batch) * max(1 + sum(image.width * image.height for image in job.request.images) for job in batch)


def _form(request: Request) -> tuple[tuple[str, ...], bool]:
    return request.levels, bool((request.prefill or "").strip(" "))


def _unlikeness(one: Request, other: Request) -> float:
    # Only the processor knows a length in tokens, and asking it costs as much as preparing the request.
    return sum(abs(math.log(a / b)) for a, b in zip(_extents(one), _extents(other), strict=True))


def _extents(request: Request) -> tuple[int, int, int]:
    characters, images = sum(len(message.text) for message in request.messages), request.images
    return characters + 1, sum(image.width for image in images) + 1, sum(image.height for image in images) + 1
