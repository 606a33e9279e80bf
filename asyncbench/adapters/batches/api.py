"""What a batch service must do, and the calls that all three make alike."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Iterator
from contextlib import contextmanager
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
_CHUNK_BYTES = 1 << 20
_CALL_TIMEOUT_S = 3600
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

    def __init__(self, adapter: HttpAdapter) -> None:
        self.adapter = adapter
        self.client = adapter.client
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

    async def succeeded(self, call: Awaitable[httpx2.Response]) -> httpx2.Response:
        async with asyncio.timeout(_CALL_TIMEOUT_S):
            key = self.adapter.endpoint.key.value
            response = await call
            if not response.is_success:
                body = decoded(await response.aread())
                failure = self.adapter.error(response.status_code, response.headers, body)
                raise BatchError(await self.adapter.after_renewing(failure, key))
        return response

    async def fetch(self, path: str, **params: str) -> Any:
        async with asyncio.timeout(_STALL_S):
            return decoded(await (await self.succeeded(self.client.get(path, params))).aread())

    async def send(self, path: str, content: Any, headers: dict[str, str] | None = None) -> Any:
        return decoded((await self.succeeded(self.client.post(path, content, headers))).content)

    async def pages(self, path: str, cursor_name: str) -> AsyncIterator[dict[str, Any]]:
        """The entries of a listing in OpenAI's and Anthropic's shape, newest first."""
        cursor: dict[str, str] = {}
        while True:
            page = await self.fetch(path, limit="100", **cursor)
            for entry in page["data"]:
                yield entry
            if not page.get("has_more"):
                return
            cursor = {cursor_name: page["data"][-1]["id"]}

    async def download(self, path: str, **params: str) -> AsyncIterator[dict[str, Any]]:
        """The objects of a JSONL file. Only a newline ends one: a reply may hold U+2028."""
        response = await self.succeeded(self.client.get(path, params))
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


async def streamed(spool: Path, opening: bytes = b"", closing: bytes = b"") -> AsyncIterator[bytes]:
    yield opening
    async with aiofiles.open(spool, "rb") as file:
        while chunk := await file.read(_CHUNK_BYTES):
            # Between brackets, lines become the members of a JSON array.
            yield chunk.replace(b"\n", b",") if opening else chunk
    yield closing


def length_of(spool: Path, *wrapping: bytes) -> dict[str, str]:
    return {"Content-Length": str(spool.stat().st_size + sum(map(len, wrapping)))}
