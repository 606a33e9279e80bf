"""Gemini's batches: small ones inline, large ones as a file."""

from collections.abc import AsyncGenerator, AsyncIterator
from pathlib import Path
from typing import Any

import httpx2
import orjson

from asyncbench.adapters.batches.api import EXPIRED, UPLOAD_TIMEOUT_S, BatchApi, BatchJob, Line, length_of, streamed
from asyncbench.adapters.gemini import GeminiAdapter
from asyncbench.adapters.wire import decoded
from asyncbench.core.messages import Request

_MAX_INLINE_BYTES = 19_000_000
# A failed line has a gRPC code in place of a status.
_STATUSES = {3: 400, 5: 404, 7: 403, 8: 429, 9: 400, 16: 401}


class GeminiBatches(BatchApi):
    max_requests = 50_000  # No limit is published, so this is the lowest of the other services'.
    max_bytes = 1_000_000_000
    full_queue_causes = ("rate_limit",)  # A job over the limit on queued tokens gets a plain 429.
    adapter: GeminiAdapter

    def line(self, request_id: str, request: Request) -> dict[str, Any]:
        return {"key": request_id, "request": self.adapter.body(request)}

    async def upload(self, spool: Path) -> str | None:
        size_bytes = spool.stat().st_size
        if size_bytes < _MAX_INLINE_BYTES:
            return None
        start = {
            "X-Goog-Upload-Protocol": "resumable",
            "X-Goog-Upload-Command": "start",
            "X-Goog-Upload-Header-Content-Length": str(size_bytes),
            "X-Goog-Upload-Header-Content-Type": "application/jsonl",
        }
        started = await self._post("/upload/v1beta/files", json={"file": {"displayName": spool.name}}, headers=start)
        # Only the path is taken: the key goes only to the address that it was given for.
        path = httpx2.URL(started.headers["x-goog-upload-url"]).raw_path.decode()
        finish = {"X-Goog-Upload-Command": "upload, finalize", "X-Goog-Upload-Offset": "0"}
        target = self.http.base_url.join(path)
        finished = await self._post(target, content=streamed(spool), headers=finish | length_of(spool))
        return str(finished.json()["file"]["name"])

    async def _create(self, name: str, spool: Path, upload: str | None) -> str:
        source: dict[str, Any] = {"fileName": upload}
        if upload is None:
            lines = map(orjson.loads, spool.read_bytes().split(b"\n"))
            inline = [{"request": line["request"], "metadata": {"key": line["key"]}} for line in lines]
            source = {"requests": {"requests": inline}}
        body = {"batch": {"displayName": name, "inputConfig": source}}
        return str((await self._post(f"{self.adapter.model_path}:batchGenerateContent", json=body)).json()["name"])

    async def candidates(self, name: str, requests: int, since: float) -> AsyncIterator[str]:
        cursor: dict[str, str] = {}
        while True:
            page = await self._get("/v1beta/batches", pageSize="100", **cursor)
            for operation in page.get("operations", []):
                if operation["metadata"].get("displayName") == name:
                    yield operation["name"]
                    return
            if not page.get("nextPageToken"):
                return
            cursor = {"pageToken": page["nextPageToken"]}

    async def look(self, job_id: str) -> BatchJob:
        operation = await self._get(f"/v1beta/{job_id}")
        state = operation["metadata"]["state"].rpartition("_")[2]
        failure = EXPIRED if state in ("EXPIRED", "CANCELLED") else None
        if state == "FAILED":
            error = operation.get("error") or {"message": "the batch job failed"}
            failure = self.adapter.error(_STATUSES.get(error.get("code", 0), 500), {}, error)
        output = operation.get("response") or operation["metadata"].get("output") or {}
        return BatchJob(id=job_id, ended=state == "SUCCEEDED" or failure is not None, failure=failure, body=output)

    async def results(self, job: BatchJob) -> AsyncGenerator[Line]:
        for line in job.body.get("inlinedResponses", {}).get("inlinedResponses", []):
            yield self._read(next(iter(line["metadata"].values())), line)
        if file := job.body.get("responsesFile"):
            async for line in self.download(f"/download/v1beta/{file}:download?alt=media"):
                yield self._read(line["key"], line)

    async def _get(self, path: str, **params: str) -> Any:
        async with self.calling():
            return decoded((await self.http.get(path, params=params)).raise_for_status().content)

    async def _post(self, url: httpx2.URL | str, **options: Any) -> httpx2.Response:
        async with self.calling(UPLOAD_TIMEOUT_S):
            return (await self.http.post(url, **options)).raise_for_status()

    def _read(self, request_id: str, line: dict[str, Any]) -> Line:
        if "response" in line:
            return request_id, self.adapter.outcome(200, {}, line["response"])
        error = line.get("error") or line["status"]
        return request_id, self.adapter.outcome(_STATUSES.get(error.get("code"), 500), {}, error)
