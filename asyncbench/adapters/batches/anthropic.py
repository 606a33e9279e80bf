"""Anthropic's batches. A job has no name: only the ids in its results prove whose it is."""

from collections.abc import AsyncGenerator, AsyncIterator
from datetime import datetime
from pathlib import Path
from typing import Any

from asyncbench.adapters.batches.api import EXPIRED, BatchApi, BatchJob, Line, length_of, streamed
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

    def line(self, request_id: str, request: Request) -> dict[str, Any]:
        return {"custom_id": request_id, "params": self.adapter.body(request)}

    async def _create(self, name: str, spool: Path, upload: str | None) -> str:
        wrapping = b'{"requests":[', b"]}"
        return str((await self.send(_PATH, streamed(spool, *wrapping), length_of(spool, *wrapping)))["id"])

    async def candidates(self, name: str, requests: int, since: float) -> AsyncIterator[str]:
        async for batch in self.pages(_PATH, "after_id"):
            recent = datetime.fromisoformat(batch["created_at"]).timestamp() > since - _CLOCK_ERROR_S
            running = batch["processing_status"] != "ended"
            if (recent or running) and sum(batch["request_counts"].values()) == requests:
                yield batch["id"]

    async def look(self, job_id: str) -> BatchJob:
        batch = await self.fetch(f"{_PATH}/{job_id}")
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
