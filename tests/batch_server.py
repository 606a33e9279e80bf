"""The batch endpoints of the loopback server, for OpenAI, Anthropic and Gemini."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime

from aiohttp import web


@dataclass
class Job:
    id: str
    service: str
    name: str | None
    size: int
    results: list = field(default_factory=list)
    looks: int = 0
    failure: dict | None = None
    from_file: bool = False
    created: str = field(default_factory=lambda: datetime.now(UTC).isoformat())


class BatchRoutes:
    """`hook(step, moment)` is awaited before and after each step. A response that it returns is sent instead."""

    def __init__(self, server, asked_type):
        self.jobs = {}
        self.files = {}
        self.looks_to_end = 1
        self.most_queued = None
        self.expires = lambda asked: False
        self.hook = None
        self._server = server
        self._asked_type = asked_type

    def add_to(self, router):
        for method, path, step, handler in (
            ("POST", "/v1/files", "upload", self._openai_upload),
            ("POST", "/v1/batches", "create", self._openai_create),
            ("GET", "/v1/batches", "list", self._listing("openai", self._openai_job, "after")),
            ("GET", "/v1/batches/{id}", "poll", self._polling(self._openai_job)),
            ("GET", "/v1/files/{id}/content", "download", self._download),
            ("POST", "/v1/messages/batches", "create", self._anthropic_create),
            ("GET", "/v1/messages/batches", "list", self._listing("anthropic", self._anthropic_job, "after_id")),
            ("GET", "/v1/messages/batches/{id}", "poll", self._polling(self._anthropic_job)),
            ("GET", "/v1/messages/batches/{id}/results", "download", self._download),
            ("POST", "/upload/v1beta/files", "upload", self._gemini_upload),
            ("POST", "/v1beta/models/{model:[^:]+}:batchGenerateContent", "create", self._gemini_create),
            ("GET", "/v1beta/batches", "list", self._gemini_list),
            ("GET", "/v1beta/batches/{id}", "poll", self._polling(self._gemini_job)),
            ("GET", "/download/v1beta/files/{id:[^:]+}:download", "download", self._download),
        ):
            router.add_route(method, path, self._hooked(step, handler))
            if path.startswith(("/v1/files", "/v1/batches")):  # Azure's.
                router.add_route(method, f"/openai{path}", self._hooked(step, handler))

    def _hooked(self, step, handler):
        async def handle(request):
            if self.hook and (instead := await self.hook(step, "before", request, None)) is not None:
                return instead
            response = await handler(request)
            if self.hook and (instead := await self.hook(step, "after", request, response)) is not None:
                return instead
            return response

        return handle

    async def _buy(self, service, name, lines, protocol, write_line, model=None):
        job = Job(f"job{len(self.jobs)}", service, name, len(lines))
        self.jobs[job.id] = job
        assert len({request_id for request_id, _ in lines}) == len(lines)
        if self.most_queued and len(lines) > self.most_queued:
            job.failure = {"code": "token_limit_exceeded", "message": "Enqueued token limit reached"}
            return job
        for request_id, body in reversed(lines):  # Results come in any order.
            asked = self._asked_type(protocol, body, batch=True, model=model or body["model"])
            reply = None if self.expires(asked) else await self._server.respond(asked)
            job.results.append(write_line(request_id, reply))
        return job

    def _ended(self, job):
        return job.looks >= self.looks_to_end

    def _queued(self):
        return sum(job.size for job in self.jobs.values() if not self._ended(job))

    def _polling(self, describe):
        async def poll(request):
            job = self.jobs[request.match_info["id"]]
            job.looks += 1
            return web.json_response(describe(job))

        return poll

    def _listing(self, service, describe, cursor_name):
        async def listing(request):
            ids = [job.id for job in reversed(self.jobs.values()) if job.service == service]
            rest = ids[ids.index(request.query[cursor_name]) + 1 :] if cursor_name in request.query else ids
            return web.json_response({"data": [describe(self.jobs[i]) for i in rest[:2]], "has_more": len(rest) > 2})

        return listing

    async def _download(self, request):
        lines = self.jobs[request.match_info["id"]].results
        return web.Response(body="".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines).encode())

    def _keep(self, content):
        self.files[name := f"file{len(self.files)}"] = [json.loads(line) for line in content.splitlines()]
        return name

    async def _openai_upload(self, request):
        form = await request.post()
        assert form["purpose"] == "batch"
        return web.json_response({"id": self._keep(form["file"].file.read())})

    async def _openai_create(self, request):
        def write_line(request_id, reply):
            if reply is None:
                return {"custom_id": request_id, "response": None, "error": {"code": "batch_expired"}}
            status, body = (200, reply) if isinstance(reply, dict) else (reply.status, json.loads(reply.body))
            return {"custom_id": request_id, "response": {"status_code": status, "body": body}, "error": None}

        body = await request.json()
        lines = [(line["custom_id"], line["body"]) for line in self.files[body["input_file_id"]]]
        protocol = {"/v1/chat/completions": "chat", "/v1/responses": "responses"}[body["endpoint"]]
        return web.json_response(
            self._openai_job(await self._buy("openai", body["metadata"], lines, protocol, write_line))
        )

    def _openai_job(self, job):
        status = "in_progress" if not self._ended(job) else "failed" if job.failure else "completed"
        return {
            "id": job.id,
            "status": status,
            "metadata": job.name,
            "output_file_id": job.id if status == "completed" else None,
            "errors": job.failure and {"data": [job.failure]},
        }

    async def _anthropic_create(self, request):
        def write_line(request_id, reply):
            if isinstance(reply, web.Response):
                kind = "invalid_request_error" if reply.status == 400 else "api_error"
                error = {"type": "error", "error": json.loads(reply.body)["error"] | {"type": kind}}
                return {"custom_id": request_id, "result": {"type": "errored", "error": error}}
            result = {"type": "succeeded", "message": reply} if reply else {"type": "expired"}
            return {"custom_id": request_id, "result": result}

        lines = [(line["custom_id"], line["params"]) for line in (await request.json())["requests"]]
        return web.json_response(
            self._anthropic_job(await self._buy("anthropic", None, lines, "anthropic", write_line))
        )

    def _anthropic_job(self, job):
        ended = self._ended(job)
        return {
            "id": job.id,
            "processing_status": "ended" if ended else "in_progress",
            "request_counts": {"processing": 0 if ended else job.size, "succeeded": job.size if ended else 0},
            "created_at": job.created,
        }

    async def _gemini_upload(self, request):
        if request.headers["X-Goog-Upload-Command"] == "start":
            return web.Response(headers={"x-goog-upload-url": f"{self._server.address}{request.path}?upload_id=1"})
        assert request.query["upload_id"] == "1"
        return web.json_response({"file": {"name": self._keep(await request.read())}})

    async def _gemini_create(self, request):
        def write_line(request_id, reply):
            label = {"key": request_id} if from_file else {"metadata": {"key": request_id}}
            if isinstance(reply, dict):
                return label | {"response": reply}
            code = 4 if reply is None else 3 if reply.status == 400 else 13
            return label | {"error": {"code": code, "message": "late" if reply is None else reply.text}}

        batch = (await request.json())["batch"]
        if from_file := "fileName" in (source := batch["inputConfig"]):
            lines = [(line["key"], line["request"]) for line in self.files[source["fileName"]]]
        else:
            lines = [(line["metadata"]["key"], line["request"]) for line in source["requests"]["requests"]]
        if self.most_queued and len(lines) + self._queued() > self.most_queued:
            error = {"code": 429, "message": "You exceeded your current quota", "status": "RESOURCE_EXHAUSTED"}
            return web.json_response({"error": error}, status=429)
        job = await self._buy("gemini", batch["displayName"], lines, "gemini", write_line, request.match_info["model"])
        job.from_file = from_file
        return web.json_response(self._gemini_job(job))

    async def _gemini_list(self, _):
        jobs = [self._gemini_job(job) for job in self.jobs.values() if job.service == "gemini"]
        return web.json_response({"operations": jobs} if jobs else {})

    def _gemini_job(self, job):
        state = "BATCH_STATE_SUCCEEDED" if self._ended(job) else "BATCH_STATE_RUNNING"
        operation = {"name": f"batches/{job.id}", "metadata": {"displayName": job.name, "state": state}}
        if self._ended(job) and job.from_file:
            operation["response"] = {"responsesFile": f"files/{job.id}"}
        elif self._ended(job):
            operation["response"] = {"inlinedResponses": {"inlinedResponses": job.results}}
        return operation
