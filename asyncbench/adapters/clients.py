"""Sending to an endpoint, with one connection pool and one key."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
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
JSON = {"Content-Type": "application/json"}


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


def header_names_in(variable: str) -> list[str]:
    """An SDK sends a variable's `Name: value` lines to any server, though they may hold a secret."""
    return [line.partition(":")[0].strip() for line in os.environ.get(variable, "").splitlines()]


class Client:
    """It follows no redirect, which would take the key elsewhere."""

    def __init__(self, connection: Connection, path: str, version: str) -> None:
        """`path` is where live requests go. Where the paths begin with a `version`, the address may end with it."""
        self._provider, self._endpoint = connection.provider, connection.endpoint
        self.base_url = self._endpoint.base_url.removesuffix(version)
        path = connection.abilities.path.format(path=path, model=quote(connection.spec.model, "@"))
        self._live_url = URL(self.base_url + path).with_query(self._endpoint.query)
        self._live_headers = JSON | connection.tier.headers
        self._headers = {"Accept-Encoding": "identity", "User-Agent": "asyncbench"}
        self._connect_timeout_s = min(30, 0.9 * connection.timeout_s)
        self._session = open_session(self.base_url, self._connect_timeout_s)

    async def ask(self, content: bytes) -> tuple[int, Mapping[str, str], bytes]:
        """Post a live request. It goes straight to the pool, since httpx and an SDK would double its CPU."""
        headers = self._live_headers | self._signed_headers()
        async with self._session.post(self._live_url, data=content, headers=headers, allow_redirects=False) as response:
            body = bytearray()
            while chunk := await response.content.readany():
                body += chunk
                if len(body) > MAX_RESPONSE_BYTES:
                    raise OversizedError
            return response.status, response.headers, bytes(body)

    @cached_property
    def http(self) -> httpx2.AsyncClient:
        """For everything but live requests."""
        return httpx2.AsyncClient(
            base_url=self.base_url,
            transport=AiohttpTransport(client=self._session, trust_env=False),
            trust_env=False,
            timeout=httpx2.Timeout(None, connect=self._connect_timeout_s),
            follow_redirects=False,
            event_hooks={"request": [self._sign]},
        )

    def sdk_options(self) -> dict[str, Any]:
        """What makes OpenAI's or Anthropic's client send through this one."""
        return {
            "api_key": "none",  # Given none, it would find its vendor's key and send it to whichever server this is.
            "base_url": self.base_url,
            "http_client": self.http,
            "timeout": self.http.timeout,
            "max_retries": 0,  # It would retry what can never pass, and create a batch twice.
        }

    def adopt_headers(self, sdk_headers: Mapping[str, object]) -> None:
        """An SDK knows its API's version, and the project to bill. The rest only describe the SDK and the body."""
        skipped = ("x-stainless", "authorization", "accept", "content-type")
        for name, value in sdk_headers.items():
            if isinstance(value, str) and not name.lower().startswith(skipped):
                self._headers[name] = value

    async def close(self) -> None:
        await self._session.close()

    async def _sign(self, request: httpx2.Request) -> None:
        request.headers.update(self._signed_headers())
        request.url = request.url.copy_merge_params(self._endpoint.query)

    def _signed_headers(self) -> dict[str, str]:
        """Made for each request, since the key may have been renewed."""
        provider, headers = self._provider, self._headers.copy()
        if key := self._endpoint.key.value:
            headers |= {"x-goog-api-key": key} if provider.protocol == "gemini" else {"Authorization": f"Bearer {key}"}
            if provider.key_header:
                headers[provider.key_header] = key
        if login := self._endpoint.login:
            headers["Authorization"] = f"Basic {login}"
        return headers
