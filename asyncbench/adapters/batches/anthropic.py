"""Anthropic's batches. A job has no name: only the ids in its results prove whose it is."""

from collections.abc import AsyncGenerator, AsyncIterator
from datetime import datetime
from pathlib import Path
from typing import Any

import anthropic

from asyncbench.adapters.anthropic import AnthropicAdapter
from asyncbench.adapters.batches.api import (
    EXPIRED,
    UPLOAD_TIMEOUT_S,
    BatchApi,
    BatchJob,
    Line,
    entries,
    length_of,
    streamed,
)
from asyncbench.adapters.clients import JSON
from asyncbench.core.messages import Request

_PATH = "/v1/messages/batches"
# A clock set to the wrong zone is off by less than this.
_CLOCK_ERROR_S = 26 * 3600
# A failed line has a type in place of a status.
_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
}


class AnthropicBatches(BatchApi):
    max_requests = 100_000
    max_bytes = 255_000_000
    names_its_jobs = False
    status_errors = (
        *BatchApi.status_errors,
        anthropic.APIStatusError,
    )
    adapter: AnthropicAdapter

    def line(self, request_id: str, request: Request) -> dict[str, Any]:
        return {"custom_id": request_id, "params": self.adapter.body(request)}

    async def _create(self, name: str, spool: Path, upload: str | None) -> str:
        # The SDK's own method would hold the whole job in memory, several times over.
        wrapping = b'{"requests":[', b"]}"
        async with self.calling(UPLOAD_TIMEOUT_S):
            headers = JSON | length_of(spool, *wrapping)
            response = await self.http.post(_PATH, content=streamed(spool, *wrapping), headers=headers)
            return str(response.raise_for_status().json()["id"])

    async def candidates(self, name: str, requests: int, since: float) -> AsyncIterator[str]:
        async with self.calling():
            batches = [batch async for batch in entries(self.adapter.sdk.messages.batches.list, "after_id")]
        for batch in batches:
            recent = datetime.fromisoformat(batch["created_at"]).timestamp() > since - _CLOCK_ERROR_S
            running = batch["processing_status"] != "ended"
            if (recent or running) and sum(batch["request_counts"].values()) == requests:
                yield batch["id"]

    async def look(self, job_id: str) -> BatchJob:
        async with self.calling():
            batch = (await self.adapter.sdk.messages.batches.retrieve(job_id)).to_dict(warnings=False)
        return BatchJob(id=job_id, ended=batch["processing_status"] == "ended", body=batch)

    async def results(self, job: BatchJob) -> AsyncGenerator[Line]:
        # Not the job's `results_url`: the key goes only to the address that it was given for.
        async for line in self.download(f"{_PATH}/{job.id}/results"):
            result = line["result"]
            if result["type"] == "succeeded":
                yield line["custom_id"], self.adapter.outcome(200, {}, result["message"])
            elif result["type"] == "errored":
                status = _STATUSES.get(result["error"].get("error", result["error"]).get("type"), 500)
                yield line["custom_id"], self.adapter.outcome(status, {}, result["error"])
            else:
                yield line["custom_id"], EXPIRED
