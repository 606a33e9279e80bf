"""A loopback stand-in for the hosted services. It speaks their protocols, and keeps its own books."""

import asyncio
import base64
import hashlib
import inspect
import io
import json
import math
import re
import threading
import time
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from aiohttp import web
from PIL import Image, ImageStat

from tests.batch_server import BatchRoutes

PRICE = (1.0, 5.0)
"""USD a million tokens, in and out."""
IMAGE_PLACE = "<image>"
_VERTEX = "/v1/projects/{project}/locations/{location}"


class Picture(NamedTuple):
    media_type: str
    data: bytes


@dataclass
class Asked:
    """One request, live or in a batch, whatever its protocol."""

    protocol: str
    body: dict
    headers: dict = field(default_factory=dict)
    path: str = ""
    at: float = field(default_factory=time.monotonic)
    batch: bool = False
    model: str = ""
    transport: object = None

    @cached_property
    def messages(self):
        """(role, parts) for each, the system prompt included. A part is text or a Picture."""
        body = self.body
        if self.protocol == "ollama":  # It joins the messages of one role that follow each other.
            runs = groupby(body["messages"], lambda message: message["role"])
            return [(role, [part for message in run for part in _ollama_parts(message)]) for role, run in runs]
        system = body.get("system") or body.get("systemInstruction", {}).get("parts")
        listed = body.get("messages") or body.get("input") or body["contents"]
        found = [("system", system)] if system else []
        found += [(m["role"].replace("model", "assistant"), m.get("content") or m["parts"]) for m in listed]
        return [(role, [parts] if isinstance(parts, str) else list(map(_part, parts))) for role, parts in found]

    @property
    def system(self):
        role, parts = self.messages[0]
        return _text(parts) if role == "system" else None

    @property
    def prefill(self):
        role, parts = self.messages[-1]
        return _text(parts) if role == "assistant" else None

    @property
    def schema(self):
        body = self.body
        return (
            body.get("response_format", {}).get("json_schema", {}).get("schema")
            or (body.get("text") or body.get("output_config", {})).get("format", {}).get("schema")
            or body.get("generationConfig", {}).get("responseJsonSchema")
            or body.get("format")
        )

    @property
    def images(self):
        """The bytes of every image, in order. Those of the shots come first."""
        return [picture.data for _, parts in self.messages for picture in _pictures(parts)]

    @property
    def question(self):
        """The parts of the user's last message."""
        return next(parts for role, parts in reversed(self.messages) if role == "user")

    @property
    def text(self):
        """The question, with `<image>` where each image stands."""
        return _text(self.question, IMAGE_PLACE)

    @property
    def prompt(self):
        """The question's words alone."""
        return _text(self.question)

    @property
    def image(self):
        """The question's first."""
        return _pictures(self.question)[0].data

    @property
    def turns(self):
        """(text, media type, bytes of the first image) for each of the user's messages."""
        return [(_text(parts), *_pictures(parts)[0]) for role, parts in self.messages if role == "user"]

    @cached_property
    def key(self):
        images = b"".join(picture.data for picture in _pictures(self.question))
        return hashlib.sha256(images + self.prompt.encode()).hexdigest()

    @cached_property
    def input_tokens(self):
        return sum(self.tokens_in(parts) for role, parts in self.messages if role != "assistant")

    def tokens_in(self, parts):
        """By the rules that the services document."""
        total = len(_text(parts)) // 4 + 7
        for picture in _pictures(parts):
            width, height = Image.open(io.BytesIO(picture.data)).size
            if self.protocol == "gemini":
                total += 1120
            elif self.protocol == "anthropic":
                total += math.ceil(width / 28) * math.ceil(height / 28)
            else:
                total += math.ceil(math.ceil(width / 32) * math.ceil(height / 32) * 1.2)
        return total


@dataclass
class Said:
    text: str
    finish: str = "stop"
    output_tokens: int = 3
    logprobs: dict | None = None
    model: str | None = None
    reasoning: str = ""
    markup: tuple = ()
    """The tokens that `text` begins with, before the one that `logprobs` is about."""


def _part(part):
    if "text" in part:
        return part["text"]
    if source := part.get("source") or part.get("inline_data"):
        return Picture(source.get("media_type") or source["mime_type"], base64.b64decode(source["data"]))
    url = part["image_url"]["url"] if isinstance(part["image_url"], dict) else part["image_url"]
    head, _, data = url.partition(";base64,")
    return Picture(head.removeprefix("data:"), base64.b64decode(data))


def _ollama_parts(message):
    images = [base64.b64decode(data) for data in message.get("images", [])]
    pictures = [Picture(Image.open(io.BytesIO(data)).get_format_mimetype(), data) for data in images]
    return [*pictures, *filter(None, [message.get("content")])]


def _text(parts, image_place=""):
    return "".join(part if isinstance(part, str) else image_place for part in parts)


def _pictures(parts):
    return [part for part in parts if isinstance(part, Picture)]


def brightness(asked):
    return ImageStat.Stat(Image.open(io.BytesIO(asked.image)).convert("L")).mean[0] / 255


def noise(asked):
    """From -1 to 1, and the same whenever this model is asked this."""
    return hashlib.sha256(f"{asked.model}{asked.key}".encode()).digest()[0] / 127.5 - 1


def rate_brightness(asked, error=10):
    """A model that rates an image's brightness from 0 to 100, roughly, and answers questions at random."""
    if letters := re.findall(r"^([A-D])\. ", asked.prompt, re.MULTILINE):
        return letters[int(asked.key, 16) % len(letters)]
    return str(min(100, max(0, round(100 * brightness(asked) + error * noise(asked)))))


def error(status, message="failed", headers=None, **fields):
    return web.json_response({"error": {"message": message, **fields}}, status=status, headers=headers)


class Server:
    """`answer` decides each request's fate: some text, a `Said`, or a whole response. It may be async."""

    def __init__(self, port=0, tls=None):
        self.answer = rate_brightness
        self.delay_s = 0
        self.headers = {}
        self.models = None
        self.asked = []
        self.bought = []
        self.bill_usd = 0.0
        self.in_flight = self.most_in_flight = 0
        self.port = port
        self.tls = tls
        self.batches = BatchRoutes(self, Asked)
        self._loop = None

    @property
    def address(self):
        return f"{'https' if self.tls else 'http'}://127.0.0.1:{self.port}"

    def url(self, provider="openai"):
        if provider == "vertex":
            return f"{self.address}/v1/projects/lab/locations/global"
        return (
            self.address
            if provider in ("anthropic", "gemini", "azure", "azure-entra", "bedrock")
            else f"{self.address}/v1"
        )

    def start(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result()
        return self

    def stop(self):
        if self._loop:
            asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
            self._loop = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def wait_for(self, condition, timeout_s=120):
        deadline = time.monotonic() + timeout_s
        while not condition():
            assert time.monotonic() < deadline, "the server never saw what the test waits for"
            time.sleep(0.005)

    def charge(self, asked, output_tokens=3):
        self.bought.append(asked)
        cost_usd = (asked.input_tokens * PRICE[0] + output_tokens * PRICE[1]) / 1e6
        self.bill_usd += cost_usd / 2 if asked.batch else cost_usd

    async def respond(self, asked):
        """The reply's body, billed, or the response that `answer` chose in its place."""
        self.asked.append(asked)
        said = self.answer(asked)
        if inspect.isawaitable(said):
            said = await said
        if isinstance(said, web.StreamResponse):
            return said
        said = Said(said) if isinstance(said, str) else said
        self.charge(asked, said.output_tokens)
        return _BODIES[asked.protocol](asked, said)

    async def _listen(self):
        app = web.Application(client_max_size=2**30)
        for path, protocol in (
            ("/{prefix:(openai/)?}v1/chat/completions", "chat"),
            ("/{prefix:(openai/)?}v1/responses", "responses"),
            ("/{prefix:(anthropic/)?}v1/messages", "anthropic"),
            ("/api/chat", "ollama"),
            ("/gateway/{secret}/v1/chat/completions", "chat"),
            (_VERTEX + "/publishers/google/models/{model:[^:]+}:generateContent", "gemini"),
            (_VERTEX + "/publishers/anthropic/models/{model:[^:]+}:rawPredict", "anthropic"),
            (_VERTEX + "/endpoints/openapi/chat/completions", "chat"),
            ("/v1beta/models/{model:[^:]+}:generateContent", "gemini"),
        ):
            app.router.add_post(path, self._handler(protocol))
        app.router.add_get("/v1/models", self._list_models)
        self.batches.add_to(app.router)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.01)
        await self._runner.setup()
        site = web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=2048, reuse_address=True, ssl_context=self.tls)
        await site.start()
        self.port = self._runner.addresses[0][1]

    async def _close(self):
        await self._runner.cleanup()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    async def _list_models(self, _):
        return web.json_response({"data": [{"id": name} for name in self.models]}) if self.models else error(404)

    def _handler(self, protocol):
        async def handle(request):
            try:
                body = json.loads(await request.read())
            except ConnectionError:
                return error(400)
            model = request.match_info.get("model") or body["model"]
            headers = {name.lower(): value for name, value in request.headers.items()}
            asked = Asked(protocol, body, headers, request.path_qs, model=model, transport=request.transport)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
            try:
                reply = await self.respond(asked)
                if isinstance(reply, web.StreamResponse):
                    return reply
                await asyncio.sleep(self.delay_s)
                return web.json_response(reply, headers=self.headers)
            finally:
                self.in_flight -= 1

        return handle


def _logprobs(said):
    if not said.logprobs:
        return None
    steps = [*((token, {token: 1}) for token in said.markup), (said.text[len("".join(said.markup)) :], said.logprobs)]
    return [
        {"token": token, "logprob": 0, "top_logprobs": [{"token": t, "logprob": math.log(p)} for t, p in top.items()]}
        for token, top in steps
    ]


def _chat(asked, said):
    message = {"role": "assistant", "content": said.text, "reasoning_content": said.reasoning or None}
    choice = {"message": message, "finish_reason": said.finish}
    if said.logprobs:
        choice["logprobs"] = {"content": _logprobs(said)}
    usage = {"prompt_tokens": asked.input_tokens, "completion_tokens": said.output_tokens}
    return {"model": said.model or asked.model, "choices": [choice], "usage": usage}


def _responses(asked, said):
    output = [{"type": "message", "content": [{"type": "output_text", "text": said.text, "logprobs": _logprobs(said)}]}]
    if said.reasoning:
        output.insert(0, {"type": "reasoning", "summary": [{"type": "summary_text", "text": said.reasoning}]})
    usage = {"input_tokens": asked.input_tokens, "output_tokens": said.output_tokens}
    return {"model": said.model or asked.model, "status": "completed", "error": None, "output": output, "usage": usage}


def _anthropic(asked, said):
    thinking = [{"type": "thinking", "thinking": said.reasoning}] if said.reasoning else []
    return {
        "model": said.model or asked.model,
        "content": [*thinking, {"type": "text", "text": said.text}],
        "stop_reason": {"stop": "end_turn", "length": "max_tokens"}.get(said.finish, said.finish),
        "usage": {"input_tokens": asked.input_tokens, "output_tokens": said.output_tokens},
    }


def _gemini(asked, said):
    thinking = [{"text": said.reasoning, "thought": True}] if said.reasoning else []
    finish = {"stop": "STOP", "length": "MAX_TOKENS"}.get(said.finish, said.finish)
    candidate = {"content": {"parts": [*thinking, {"text": said.text}]}, "finishReason": finish}
    if steps := _logprobs(said):
        tops = [[{"token": c["token"], "logProbability": c["logprob"]} for c in s["top_logprobs"]] for s in steps]
        candidate["logprobsResult"] = {
            "chosenCandidates": [{"token": step["token"]} for step in steps],
            "topCandidates": [{"candidates": top} for top in tops],
        }
    return {
        "modelVersion": said.model or asked.model,
        "candidates": [candidate],
        "usageMetadata": {"promptTokenCount": asked.input_tokens, "candidatesTokenCount": said.output_tokens},
    }


def _ollama(asked, said):
    return {
        "model": said.model or asked.model,
        "message": {"role": "assistant", "content": said.text, "thinking": said.reasoning},
        "done": True,
        "done_reason": said.finish,
        "logprobs": _logprobs(said),
        "prompt_eval_count": asked.input_tokens,
        "eval_count": said.output_tokens,
    }


_BODIES = {"chat": _chat, "responses": _responses, "anthropic": _anthropic, "gemini": _gemini, "ollama": _ollama}
