"""What a batch service must do, and the calls that all three make alike."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import aiofiles
import httpx2

from asyncbench.adapters.http import HttpAdapter
from asyncbench.adapters.wire import decoded
from asyncbench.core.errors import AsyncbenchError
from asyncbench.core.messages import TRANSIENT, Failure, Reply, Request

Line = tuple[str, Reply | Failure]
"""A request's id, and what became of it."""

EXPIRED = Failure(kind=TRANSIENT, cause="expired", message="the batch job ended before it came to this request")
UPLOAD_TIMEOUT_S = 3600
_CHUNK_BYTES = 1 << 20
_STALL_S = 300


class BatchError(AsyncbenchError):
    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


@dataclass(frozen=True, kw_only=True)
class BatchJob:
    id: str
    ended: bool
    failure: Failure | None = None
    """Why requests may have no line in the results. They were not billed."""
    body: dict[str, Any]


class BatchApi(ABC):
    max_requests: int
    max_bytes: int
    names_its_jobs = True
    full_queue_causes: tuple[str, ...] = ("queue_full",)
    status_errors: tuple[type[Any], ...] = (httpx2.HTTPStatusError,)
    """What httpx and the service's SDK raise for an error status."""

    def __init__(self, adapter: HttpAdapter) -> None:
        self.adapter = adapter
        self.http = adapter.client.http
        self._largest_queued_bytes = 0

    @abstractmethod
    def line(self, request_id: str, request: Request) -> dict[str, Any]: ...

    async def upload(self, spool: Path) -> str | None:
        """Send the lines ahead, where the service wants that. It buys nothing."""
        return None

    async def create(self, name: str, spool: Path, upload: str | None) -> str:
        """Buy the job, and return its id. If the service's queue has no room for it, the next is half its size."""
        size_bytes = spool.stat().st_size
        try:
            job_id = await self._create(name, spool, upload)
        except BatchError as error:
            if error.failure.cause not in self.full_queue_causes:
                raise
            # A size that the queue has taken before only has to wait its turn.
            self.max_bytes = max(size_bytes // 2, self._largest_queued_bytes)
            raise BatchError(replace(error.failure, cause="rate_limit")) from None
        self._largest_queued_bytes = max(self._largest_queued_bytes, size_bytes)
        return job_id

    @abstractmethod
    async def _create(self, name: str, spool: Path, upload: str | None) -> str: ...

    @abstractmethod
    def candidates(self, name: str, requests: int, since: float) -> AsyncIterator[str]:
        """The jobs that may be the one created under this name, of this size, after this time."""

    @abstractmethod
    async def look(self, job_id: str) -> BatchJob: ...

    @abstractmethod
    def results(self, job: BatchJob) -> AsyncGenerator[Line]: ...

    @contextmanager
    def translated(self) -> Iterator[None]:
        """Whatever goes wrong in a call, or in reading its answer, leaves as a BatchError."""
        try:
            yield
        except BatchError:
            raise
        except Exception as error:
            raise BatchError(self.adapter.transport_failure(error)) from error

    @asynccontextmanager
    async def calling(self, timeout_s: float = _STALL_S) -> AsyncIterator[None]:
        """Bounds the calls inside it, and sorts any error status that they get."""
        key = self.adapter.endpoint.key.value
        async with asyncio.timeout(timeout_s):
            try:
                yield
            except self.status_errors as error:
                response = error.response
                failure = self.adapter.error(response.status_code, response.headers, decoded(await response.aread()))
                raise BatchError(await self.adapter.after_renewing(failure, key)) from None

    async def download(self, path: str) -> AsyncIterator[dict[str, Any]]:
        """The objects of a JSONL file. Only a newline ends one: a reply may hold U+2028."""
        async with self.calling():
            response = await self.http.send(self.http.build_request("GET", path), stream=True)
            response.raise_for_status()
        try:
            rest, chunks = b"", response.aiter_bytes()
            while chunk := await asyncio.wait_for(anext(chunks, b""), _STALL_S):
                *lines, rest = (rest + chunk).split(b"\n")
                for line in filter(bytes.strip, lines):
                    yield decoded(line)
            if rest.strip():
                yield decoded(rest)
        finally:
            await response.aclose()


async def entries(listing: Callable[..., Any], cursor_name: str) -> AsyncIterator[dict[str, Any]]:
    """Of an SDK's listing. Its own loop takes a malformed page for the last one, and a job would be bought again."""
    cursor: dict[str, str] = {}
    while True:
        page = (await listing(limit=100, **cursor)).to_dict(mode="json", warnings=False)
        for entry in page["data"]:
            yield entry
        if not page.get("has_more"):
            return
        cursor = {cursor_name: page["data"][-1]["id"]}


async def streamed(spool: Path, opening: bytes = b"", closing: bytes = b"") -> AsyncIterator[bytes]:
    yield opening
    async with aiofiles.open(spool, "rb") as file:
        while chunk := await file.read(_CHUNK_BYTES):
            # Between brackets, lines become the members of a JSON array.
            yield chunk.replace(b"\n", b",") if opening else chunk
    yield closing


def length_of(spool: Path, *wrapping: bytes) -> dict[str, str]:
    return {"Content-Length": str(spool.stat().st_size + sum(map(len, wrapping)))}
