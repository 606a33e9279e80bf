"""OpenAI's batches: upload a file, then create a job that carries our name."""

from collections.abc import AsyncGenerator, AsyncIterator
from pathlib import Path
from typing import Any

import httpx2
import orjson

from asyncbench.adapters.batches.api import EXPIRED, BatchApi, BatchJob, Line
from asyncbench.adapters.sdk import SdkAdapter
from asyncbench.core.messages import TRANSIENT, Failure, Request


class OpenAIBatches(BatchApi):
    max_requests = 50_000
    max_bytes = 200_000_000
    adapter: SdkAdapter

    def line(self, request_id: str, request: Request) -> dict[str, Any]:
        return {
            "custom_id": request_id,
            "method": "POST",
            "url": self._url,
            "body": self.adapter.body(request),
        }

    async def upload(self, spool: Path) -> str:
        with spool.open("rb") as file:
            call = self.adapter.client.post(
                "/files",
                body={"purpose": "batch"},
                files=[("file", (spool.name, file))],
                options={"headers": {"Content-Type": "multipart/form-data"}},
                cast_to=httpx2.Response,
            )
            return str((await self.succeeded(self.adapter.response_of(call))).json()["id"])

    async def create(self, name: str, spool: Path, upload: str | None) -> str:
        body = {
            "input_file_id": upload,
            "endpoint": self._url,
            "completion_window": "24h",
            "metadata": {"asyncbench": name},
        }
        return str((await self.send("/batches", orjson.dumps(body)))["id"])

    async def candidates(self, name: str, requests: int, since: float) -> AsyncIterator[str]:
        async for batch in self.pages("/batches", "after"):
            if (batch.get("metadata") or {}).get("asyncbench") == name:
                yield batch["id"]
                return

    async def look(self, job_id: str) -> BatchJob:
        batch = await self.fetch(f"/batches/{job_id}")
        status = batch["status"]
        failure = EXPIRED if status in ("expired", "cancelled") else None
        if status == "failed":
            errors = (batch.get("errors") or {}).get("data") or [{"message": "the batch job failed"}]
            failure = self.adapter.error(400, {}, errors[0])
            if errors[0].get("code") == "token_limit_exceeded":
                failure = Failure(kind=TRANSIENT, cause="queue_full", message=failure.message)
        return BatchJob(id=job_id, ended=status == "completed" or failure is not None, failure=failure, body=batch)

    async def results(self, job: BatchJob) -> AsyncGenerator[Line]:
        for file_id in filter(None, (job.body.get("output_file_id"), job.body.get("error_file_id"))):
            async for line in self.download(f"/files/{file_id}/content"):
                if response := line.get("response"):
                    yield (
                        line["custom_id"],
                        self.adapter.outcome(response["status_code"], {}, response["body"]),
                    )
                elif line["error"].get("code") in ("batch_expired", "batch_cancelled"):
                    yield line["custom_id"], EXPIRED
                else:
                    yield line["custom_id"], self.adapter.error(500, {}, line["error"])

    @property
    def _url(self) -> str:
        return f"/v1{self.adapter.path}"
