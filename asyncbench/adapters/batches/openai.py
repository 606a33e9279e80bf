"""OpenAI's batches: upload a file, then create a job that carries our name."""

from collections.abc import AsyncGenerator, AsyncIterator
from pathlib import Path
from typing import Any

import openai

from asyncbench.adapters.batches.api import EXPIRED, UPLOAD_TIMEOUT_S, BatchApi, BatchJob, Line, entries
from asyncbench.adapters.openai import OpenAIAdapter
from asyncbench.core.messages import Request


class OpenAIBatches(BatchApi):
    max_requests = 50_000
    max_bytes = 200_000_000
    status_errors = (
        *BatchApi.status_errors,
        openai.APIStatusError,
    )
    adapter: OpenAIAdapter

    def line(self, request_id: str, request: Request) -> dict[str, Any]:
        return {
            "custom_id": request_id,
            "method": "POST",
            "url": self._url,
            "body": self.adapter.body(request),
        }

    async def upload(self, spool: Path) -> str:
        async with self.calling(UPLOAD_TIMEOUT_S):
            with spool.open("rb") as file:
                uploaded = await self.adapter.sdk.files.create(file=(spool.name, file), purpose="batch")
        return str(uploaded.to_dict(warnings=False)["id"])

    async def _create(self, name: str, spool: Path, upload: str | None) -> str:
        async with self.calling():
            batch = await self.adapter.sdk.batches.create(
                input_file_id=str(upload), endpoint=self._url, completion_window="24h", metadata={"asyncbench": name}
            )
        return str(batch.to_dict(warnings=False)["id"])

    async def candidates(self, name: str, requests: int, since: float) -> AsyncIterator[str]:
        async with self.calling():
            batches = entries(self.adapter.sdk.batches.list, "after")
            named = (batch["id"] async for batch in batches if (batch.get("metadata") or {}).get("asyncbench") == name)
            ours = await anext(named, None)
        if ours:
            yield ours

    async def look(self, job_id: str) -> BatchJob:
        async with self.calling():
            batch: dict[str, Any] = (await self.adapter.sdk.batches.retrieve(job_id)).to_dict(warnings=False)
        status = batch["status"]
        failure = EXPIRED if status in ("expired", "cancelled") else None
        if status == "failed":
            errors = (batch.get("errors") or {}).get("data") or [{"message": "the batch job failed"}]
            failure = self.adapter.error(400, {}, errors[0])
        return BatchJob(id=job_id, ended=status == "completed" or failure is not None, failure=failure, body=batch)

    async def results(self, job: BatchJob) -> AsyncGenerator[Line]:
        for file_id in filter(None, (job.body.get("output_file_id"), job.body.get("error_file_id"))):
            async for line in self.download(f"/files/{file_id}/content"):
                response, error = line.get("response") or {}, line.get("error") or {}
                if error.get("code") in ("batch_expired", "batch_cancelled"):
                    yield line["custom_id"], EXPIRED
                else:  # A request that the service itself failed to run has no status, or the status 0.
                    body = response.get("body") or error
                    yield line["custom_id"], self.adapter.outcome(response.get("status_code") or 500, {}, body)

    @property
    def _url(self) -> Any:
        return f"/v1{self.adapter.path}"
