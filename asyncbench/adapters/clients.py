"""Sending bytes to an endpoint, plainly or through a vendor's SDK. Both use one connection pool and one key."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast
from urllib.parse import quote

import httpx2
from httpx_aiohttp.httpx2 import AiohttpTransport
from yarl import URL

from asyncbench.adapters.network import open_session
from asyncbench.config.abilities import Abilities
from asyncbench.config.endpoints import Endpoint
from asyncbench.config.providers import Provider, TierRequest
from asyncbench.config.spec import RunSpec

MAX_RESPONSE_BYTES = 4_000_000
_HEADERS = {"Content-Type": "application/json", "Accept-Encoding": "identity"}
_NOTHING = httpx2.ByteStream(b"")

Response = tuple[int, Mapping[str, str], bytes]
"""The status, the headers and the body."""


class OversizedError(Exception):
    pass


@dataclass(frozen=True, kw_only=True)
class Connection:
    provider: Provider
    abilities: Abilities
    spec: RunSpec
    endpoint: Endpoint
    timeout_s: float
    tier: TierRequest = field(default_factory=TierRequest)
    flex: bool = False


class Client:
    """No method raises for a status, and none follows a redirect, which would take the key elsewhere."""

    def __init__(self, connection: Connection, path: str, *, version: str = "") -> None:
        """`path` is where live requests go. Where the paths begin with a `version`, the address may end with it."""
        self._provider, self._endpoint = connection.provider, connection.endpoint
        self.base_url = self._endpoint.base_url.removesuffix(version)
        self._url = self.base_url + connection.abilities.path.format(path=path, model=quote(connection.spec.model, "@"))
        self._parsed_url = URL(self._url).with_query(self._endpoint.query)
        self._live_headers = _HEADERS | connection.tier.headers
        self._connect_timeout_s = min(30, 0.9 * connection.timeout_s)
        self._session = open_session(self.base_url, self._connect_timeout_s)

    async def ask(self, content: bytes) -> Response:
        """Post a live request. It goes straight to aiohttp, since httpx would nearly double its CPU."""
        headers = self._live_headers | self._credentials()
        async with self._session.post(
            self._parsed_url, data=content, headers=headers, allow_redirects=False
        ) as response:
            body = bytearray()
            while chunk := await response.content.readany():
                body += chunk
                _check_size(len(body))
            return response.status, response.headers, bytes(body)

    async def post(self, path: str, content: Any, headers: Mapping[str, str] | None = None) -> httpx2.Response:
        return await self.http.post(self._address(path), content=content, headers=_HEADERS | dict(headers or {}))

    async def upload(self, path: str, fields: dict[str, str], file: tuple[str, Any]) -> httpx2.Response:
        return await self.http.post(self._address(path), data=fields, files={"file": file})

    async def get(self, path: str, params: Mapping[str, str] | None = None) -> httpx2.Response:
        """The response's body is still to be read."""
        return await self.http.send(self.http.build_request("GET", self._address(path, params)), stream=True)

    async def close(self) -> None:
        await self._session.close()

    @cached_property
    def http(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            # httpx's own pool slows as it grows, and aiohttp's doesn't.
            transport=AiohttpTransport(client=self._session, trust_env=False),
            trust_env=False,
            timeout=httpx2.Timeout(None, connect=self._connect_timeout_s),
            follow_redirects=False,
            headers={"Accept-Encoding": "identity"},
            event_hooks={"request": [self._sign], "response": [_cap_size]},
        )

    def _address(self, path: str, params: Mapping[str, str] | None = None) -> httpx2.URL:
        url = httpx2.URL(path if "://" in path else self.base_url + path)
        return url.copy_merge_params(self._endpoint.query | dict(params or {}))

    async def _sign(self, request: httpx2.Request) -> None:
        for name, value in self._credentials().items():  # `update` would build and walk a second set of headers.
            request.headers[name] = value

    def _credentials(self) -> dict[str, str]:
        """Made for each request, since the key may have been renewed."""
        provider, headers = self._provider, {}
        if key := self._endpoint.key.value:
            headers = {"x-goog-api-key": key} if provider.protocol == "gemini" else {"Authorization": f"Bearer {key}"}
            if provider.key_header:
                headers[provider.key_header] = key
        if login := self._endpoint.login:
            headers["Authorization"] = f"Basic {login}"
        return headers


class SdkClient(Client):
    """OpenAI's and Anthropic's clients have the same raw interface.

    Their typed methods walk every body in Python, which costs three times the CPU of posting bytes.
    """

    def __init__(self, connection: Connection, path: str, make: Callable[..., Any], status_error: type[Any]) -> None:
        super().__init__(connection, path)
        self._status_error = status_error
        self._sdk = make(
            api_key="none",  # Given none, it would find its vendor's key and send it to whichever server this is.
            base_url=self.base_url,
            default_query=self._endpoint.query,
            http_client=self.http,
            timeout=self.http.timeout,
            max_retries=0,  # It would retry what can never pass, and create a batch twice.
        )

    async def ask(self, content: bytes) -> Response:
        response = await self.post(self._url, content)  # Joining a path to the base each time is slow.
        # A response and its stream refer to each other, which would keep the image in memory until a collection.
        response.stream = _NOTHING
        return response.status_code, response.headers, response.content

    async def post(self, path: str, content: Any, headers: Mapping[str, str] | None = None) -> httpx2.Response:
        options = {"headers": headers} if headers else {}
        return await self._response(self._sdk.post(path, content=content, cast_to=httpx2.Response, options=options))

    async def upload(self, path: str, fields: dict[str, str], file: tuple[str, Any]) -> httpx2.Response:
        options = {"headers": {"Content-Type": "multipart/form-data"}}
        return await self._response(
            self._sdk.post(path, body=fields, files=[("file", file)], cast_to=httpx2.Response, options=options)
        )

    async def get(self, path: str, params: Mapping[str, str] | None = None) -> httpx2.Response:
        options = {"params": params or {}}
        return await self._response(self._sdk.get(path, cast_to=httpx2.Response, options=options, stream=True))

    async def _response(self, call: Awaitable[httpx2.Response]) -> httpx2.Response:
        try:
            return await call
        except self._status_error as error:
            response: httpx2.Response = error.response
            return response


def _check_size(size_bytes: int) -> None:
    if size_bytes > MAX_RESPONSE_BYTES:
        raise OversizedError


class _CappedStream(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size_bytes = 0
        async for chunk in self._stream:
            _check_size(size_bytes := size_bytes + len(chunk))
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


async def _cap_size(response: httpx2.Response) -> None:
    if response.request.method == "POST":  # A batch's results come by GET, and may be large.
        response.stream = _CappedStream(cast(httpx2.AsyncByteStream, response.stream))
