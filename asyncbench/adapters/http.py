"""What the HTTP protocols share: the connection pool, one attempt, and the sorting of its outcome."""

import asyncio
import json
import math
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, cast

import aiohttp
import httpx2
import orjson
import pybase64
from httpx_aiohttp.httpx2 import Httpx2AiohttpClient

from asyncbench.adapters.failures import sort_error
from asyncbench.adapters.limits import limits_in_headers
from asyncbench.config.abilities import Abilities
from asyncbench.config.endpoints import Endpoint
from asyncbench.config.providers import Provider, merged
from asyncbench.config.spec import RunSpec
from asyncbench.core.errors import SetupError
from asyncbench.core.images import Image
from asyncbench.core.messages import PERMANENT, TRANSIENT, Failure, Message, Reply, Request, Usage
from asyncbench.core.text import printable

MAX_RESPONSE_BYTES = 4_000_000
_LONGEST_MESSAGE = 600
_LISTING_TIMEOUT_S = 5.0
# What reading a body of the wrong shape raises.
MALFORMED = (LookupError, TypeError, AttributeError, ValueError, ArithmeticError)


@dataclass(frozen=True, kw_only=True)
class Connection:
    provider: Provider
    abilities: Abilities
    spec: RunSpec
    endpoint: Endpoint
    timeout_s: float


class HttpAdapter(ABC):
    """A protocol says how a request is written, how it is sent, and how a reply is read."""

    path: str

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.spec = connection.spec
        self.endpoint = connection.endpoint
        self.concurrency = connection.provider.concurrency
        # The runner times the whole attempt. A shorter limit on connecting tells what was never sent.
        self.timeout = httpx2.Timeout(None, connect=min(30, 0.9 * connection.timeout_s))
        # httpx's own pool slows as it grows, and aiohttp's doesn't. A redirect would take the key elsewhere.
        self.http = Httpx2AiohttpClient(
            timeout=self.timeout,
            limits=httpx2.Limits(max_connections=None),
            follow_redirects=False,
            auth=self.endpoint.login,
            headers={"Accept-Encoding": "identity"},
            event_hooks={"response": [_cap_size]},
        )

    @abstractmethod
    def write(self, request: Request) -> dict[str, Any]: ...

    @abstractmethod
    def read(self, body: dict[str, Any]) -> Reply: ...

    @abstractmethod
    async def post(self, path: str, content: Any, headers: Mapping[str, str] | None = None) -> httpx2.Response:
        """The response, whatever its status."""

    @abstractmethod
    async def get(self, path: str, params: Mapping[str, str] | None = None) -> httpx2.Response:
        """The response, whatever its status, with its body still to be read."""

    async def open(self) -> dict[str, str]:
        self.body(Request(messages=(Message("user", ("",)),)))  # Most clashes with extra_body show in any request.
        if not (self.connection.provider.names_its_model or self.spec.model == "default"):
            return {}
        served = await self.served_models()
        served = served & {self.spec.model} or served
        return {"revision": self._name(served.pop())} if len(served) == 1 else {}

    async def served_models(self) -> set[str]:
        """Empty where the server is down or has no listing."""
        with suppress(Exception):
            async with asyncio.timeout(_LISTING_TIMEOUT_S):
                response = await self.get("/models")
                return {str(model["id"]) for model in decoded(await response.aread())["data"]}
        return set()

    def body(self, request: Request) -> dict[str, Any]:
        """The request in this protocol, with what the provider's file adds."""
        abilities = self.connection.abilities
        # A schema binds the reply from its first character, so it can't follow a prefill.
        if request.schema and (request.prefill or not abilities.structured_output):
            request = replace(request, schema=None)
        own = self.write(request)
        if not abilities.extra_body:
            return own
        if clash := next(_clashes(own, abilities.extra_body), None):
            raise SetupError(
                f"extra_body in {self.connection.provider.name}.toml sets {clash}, which asyncbench sets itself. "
                "Take it out of the file."
            )
        return merged(own, abilities.extra_body)

    async def close(self) -> None:
        await self.http.aclose()

    async def ask(self, request: Request) -> Reply | Failure:
        try:
            content = orjson.dumps(self.body(request))
        except SetupError as error:
            return Failure(kind="setup", cause="bad_parameter", message=str(error))
        try:
            response = await self.post(self.path, content)
        except Exception as error:  # Each SDK, httpx and aiohttp have trees of their own.
            return self.transport_failure(error)
        # A response and its stream refer to each other, which would keep the image in memory until a collection.
        response.stream = _NOTHING
        return self.outcome(response.status_code, response.headers, decoded(response.content))

    def outcome(self, status: int, headers: Mapping[str, str], body: Any) -> Reply | Failure:
        """Live responses and batch lines are both read here."""
        if status != 200 or (isinstance(body, dict) and body.get("error")):
            failure = self.error(status, headers, body)
            if failure.cause != "content_filter":
                return failure
            return Reply(text=failure.message, finish="refusal", usage=Usage(input_tokens=0, output_tokens=0))
        try:
            reply = self.read(body)
            return replace(
                reply,
                text=self._storable(reply.text),
                model=reply.model and self._name(reply.model),
                limits=limits_in_headers(headers),
            )
        except MALFORMED:
            message = self._message(f"the response is not a reply: {body}")
            return Failure(kind=TRANSIENT, cause="garbage", message=message, maybe_billed=True)

    def error(self, status: int, headers: Mapping[str, str], body: Any) -> Failure:
        failure = sort_error(status, headers, body)
        return replace(failure, message=self._message(failure.message))

    def transport_failure(self, error: BaseException) -> Failure:
        chain = [error]
        while chain[-1].__cause__:
            chain.append(chain[-1].__cause__)
        if any(isinstance(link, _OversizedError) for link in chain):
            message = f"the response is over {MAX_RESPONSE_BYTES // 10**6} MB"
            return Failure(kind=PERMANENT, cause="oversized_reply", message=message, maybe_billed=True)
        message = self._message(f"{self.endpoint.shown}: {str(chain[-1]) or chain[0]}")
        if any(isinstance(link, (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)) for link in chain):
            return Failure(kind=TRANSIENT, cause="unreachable", message=f"no connection to {message}")
        return Failure(kind=TRANSIENT, cause="connection_lost", message=message, maybe_billed=True)

    def _storable(self, text: str) -> str:
        # JSON can spell half of a surrogate pair, which UTF-8 can't hold.
        return self.endpoint.masked(text.encode(errors="replace").decode())

    def _name(self, text: str) -> str:
        return printable(self._storable(text))[:200]

    def _message(self, text: str) -> str:
        return printable(" ".join(self._storable(text)[:_LONGEST_MESSAGE].split()))


def decoded(content: bytes | str) -> Any:
    """JSON where it is, else text."""
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return content if isinstance(content, str) else content.decode(errors="replace")


def base64_json(image: Image, prefix: str = "") -> orjson.Fragment:
    """A ready JSON string: base64 needs no escaping, so orjson is spared a scan of it."""
    return orjson.Fragment(b"".join((b'"', prefix.encode(), pybase64.b64encode(image.data), b'"')))


def stated(**parameters: Any) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if value is not None}


def _clashes(own: dict[str, Any], extra: dict[str, Any]) -> Iterator[str]:
    for name in filter(own.__contains__, extra):
        if isinstance(own[name], dict) and isinstance(extra[name], dict):
            yield from (f"{name}.{inner}" for inner in _clashes(own[name], extra[name]))
        elif own[name] != extra[name]:
            yield name


def count(source: Mapping[str, Any] | None, name: str) -> int:
    """A token count. One that is missing is 0."""
    tokens = int((source or {}).get(name) or 0)
    if not 0 <= tokens < 2**40:
        raise ValueError(name)
    return tokens


def first_token_probs(tokens: Iterable[dict[str, Any]]) -> dict[str, float]:
    """From OpenAI's shape of logprobs. Leading white space is no part of the answer."""
    first = next((token for token in tokens if token["token"].strip()), None)
    probs: dict[str, float] = {}
    for candidate in first["top_logprobs"] or [first] if first else []:
        spelling = candidate["token"].encode(errors="replace").decode()
        probs[spelling] = probs.get(spelling, 0) + math.exp(min(0, candidate["logprob"]))
    return probs


class _OversizedError(Exception):
    pass


class _CappedStream(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size_bytes = 0
        async for chunk in self._stream:
            size_bytes += len(chunk)
            if size_bytes > MAX_RESPONSE_BYTES:
                raise _OversizedError
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


_NOTHING = httpx2.ByteStream(b"")


async def _cap_size(response: httpx2.Response) -> None:
    if response.request.method == "POST":  # A batch's results come by GET, and may be large.
        response.stream = _CappedStream(cast(httpx2.AsyncByteStream, response.stream))
