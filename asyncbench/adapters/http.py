"""What the HTTP protocols share: one attempt, and the sorting of its outcome."""

import asyncio
import re
import ssl
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from asyncbench.adapters.clients import MAX_RESPONSE_BYTES, Client, Connection, OversizedError
from asyncbench.adapters.failures import sort_error
from asyncbench.adapters.limits import limits_in_headers
from asyncbench.adapters.network import CA_VARIABLES, NEVER_SENT
from asyncbench.adapters.wire import decoded, encoded
from asyncbench.config.providers import merged
from asyncbench.core.errors import SetupError
from asyncbench.core.messages import PERMANENT, TRANSIENT, Failure, Message, Reply, Request, Usage
from asyncbench.core.text import printable

_LONGEST_MESSAGE = 600
_LISTING_TIMEOUT_S = 5.0
_MOST_KEYS_TRIED = 3
_LOGIN = re.compile(r"(?<=://)[^/\s]+@")
# What reading a body of the wrong shape raises.
_MALFORMED = (LookupError, TypeError, AttributeError, ValueError, ArithmeticError)


class HttpAdapter(ABC):
    """A protocol says where a request goes, how it is written, and how a reply is read."""

    path: str
    models_path = "/models"
    version = ""
    """What the paths begin with, and so the address may end with."""
    trimmed_from_prefill: str | None = " "
    """The characters that a prefill may not end with. None stands for all whitespace."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.spec = connection.spec
        self.abilities = abilities = connection.abilities
        self.endpoint = connection.endpoint
        self.concurrency = connection.provider.concurrency
        switch = abilities.reasoning_off if self.spec.reasoning_effort in (None, "none") else {}
        self.effort = None if switch else self.spec.reasoning_effort
        self.model_in_body = None if "{model}" in abilities.path else self.spec.model
        self._extras = merged(self.spec.defaults.sampling | switch, abilities.extra_body)
        self._has_schemas = abilities.structured_output and not self.spec.defaults.withholds_schema
        self.client = Client(connection, self.path, self.version)

    @abstractmethod
    def write(self, request: Request) -> dict[str, Any]: ...

    @abstractmethod
    def read(self, body: dict[str, Any]) -> Reply | Failure: ...

    async def open(self) -> dict[str, str]:
        self.body(Request(messages=(Message("user", ("",)),)))  # Most clashes with extra_body show in any request.
        await self.endpoint.key.renewed(None)
        if not (self.connection.provider.names_its_model or self.spec.model == "default"):
            return {}
        served = await self.served_models()
        served = served & {self.spec.model} or served
        return {"revision": self._name(served.pop())} if len(served) == 1 else {}

    async def close(self) -> None:
        await self.client.close()

    async def served_models(self) -> set[str]:
        """Empty where the server is down or has no listing."""
        with suppress(Exception):
            async with asyncio.timeout(_LISTING_TIMEOUT_S):
                response = await self.client.http.get(self.models_path)
                return {str(model["id"]) for model in response.json()["data"]}
        return set()

    def body(self, request: Request) -> dict[str, Any]:
        """The request in this protocol, with what the provider's file adds."""
        if request.prefill:
            # A schema binds the reply from its first character, so it can't follow a prefill.
            request = replace(request, prefill=self._prefill(request), schema=None)
        elif request.schema and not self._has_schemas:
            request = replace(request, schema=None)
        own = self.write(request)
        if own.keys().isdisjoint(self._extras):
            return own | self._extras
        if clash := next(_clashes(own, self._extras), None):
            raise SetupError(
                f"extra_body in {self.connection.provider.name}.toml sets {clash}, which asyncbench sets itself. "
                "Take it out of the file."
            )
        return merged(own, self._extras)

    async def ask(self, request: Request) -> Reply | Failure:
        try:
            content = encoded(self._live_body(request))
        except SetupError as error:
            return Failure(kind="setup", cause="bad_parameter", message=str(error))
        for tries in range(1, _MOST_KEYS_TRIED + 1):  # A refused key buys nothing, so this is still one attempt.
            key = self.endpoint.key.value
            try:
                status, headers, body = await self.client.ask(content)
            except Exception as error:  # aiohttp, its proxies and ssl have trees of their own.
                return self.transport_failure(error)
            outcome = self.outcome(status, headers, decoded(body))
            if isinstance(outcome, Reply):
                echoed = self._prefill(request) if self.abilities.prefill == "echoed" else None
                return replace(outcome, text=outcome.text.removeprefix(echoed)) if echoed else outcome
            if tries == _MOST_KEYS_TRIED or (outcome := await self.after_renewing(outcome, key)).cause != "old_key":
                break
        return outcome

    async def after_renewing(self, failure: Failure, sent_key: str | None) -> Failure:
        """A refusal of the key is transient if the key's command now gives another."""
        key = self.endpoint.key
        try:
            if failure.cause == "bad_key" and await key.renewed(sent_key):
                return replace(failure, kind=TRANSIENT, cause="old_key")
        except SetupError as error:
            message = self._message(f"{failure.message}. {error}")
            if key.command_has_worked:  # Its own network may be down for a moment.
                return Failure(kind=TRANSIENT, cause="key_command", message=message)
            return replace(failure, message=message)
        return failure

    def outcome(self, status: int, headers: Mapping[str, str], body: Any) -> Reply | Failure:
        """Live responses and batch lines are both read here."""
        if self.connection.provider.request_limit_is_daily:
            headers = {name.lower(): value for name, value in headers.items()} | {"x-ratelimit-limit-requests": ""}
        if status != 200 or (isinstance(body, dict) and body.get("error")):
            failure = self.error(status, headers, body)
            if failure.cause != "content_filter":
                return failure
            return Reply(text=failure.message, finish="refusal", usage=Usage(input_tokens=0, output_tokens=0))
        try:
            read = self.read(body)
            if isinstance(read, Failure):
                return replace(read, message=self._message(read.message))
            is_counted = _is_counted(read)
            return replace(
                read,
                text=self._storable(read.text),
                reasoning=read.reasoning and self._storable(read.reasoning),
                model=read.model and self._name(read.model),
                usage=read.usage if is_counted else None,
                reported_cost_usd=read.reported_cost_usd if is_counted else read.reported_cost_usd or None,
                limits=limits_in_headers(headers),
            )
        except _MALFORMED:
            message = self._message(f"the response is not a reply: {body}")
            return Failure(kind=TRANSIENT, cause="garbage", message=message, maybe_billed=True)

    def error(self, status: int, headers: Mapping[str, str], body: Any) -> Failure:
        failure = sort_error(status, headers, body, flex=self.connection.flex)
        return replace(failure, message=self._message(failure.message))

    def transport_failure(self, error: BaseException) -> Failure:
        chain = [error]
        while chain[-1].__cause__:
            chain.append(chain[-1].__cause__)
        if any(isinstance(link, OversizedError) for link in chain):
            message = f"the response is over {MAX_RESPONSE_BYTES // 10**6} MB"
            return Failure(kind=PERMANENT, cause="oversized_reply", message=message, maybe_billed=True)
        reason = _LOGIN.sub("", str(chain[-1]) or str(chain[0]))  # A proxy's errors quote its address.
        if isinstance(chain[-1], ssl.SSLCertVerificationError):
            message = (
                f"The certificate of {self.endpoint.host} is not trusted: {chain[-1].verify_message}. If your "
                f"organisation has its own authority, name its PEM file in one of {', '.join(CA_VARIABLES)}."
            )
            return Failure(kind="setup", cause="bad_certificate", message=self._message(message))
        message = self._message(f"{self.endpoint.host}: {reason}")
        if any(isinstance(link, NEVER_SENT) for link in chain):
            return Failure(kind=TRANSIENT, cause="unreachable", message=f"no connection to {message}")
        return Failure(kind=TRANSIENT, cause="connection_lost", message=message, maybe_billed=True)

    def _live_body(self, request: Request) -> dict[str, Any]:
        """A tier that the user's extra_body names stands, unless --flex asks for another."""
        own, tier = self.body(request), self.connection.tier.body
        return own | tier if self.connection.flex else tier | own

    def _prefill(self, request: Request) -> str:
        """A tokeniser joins a space to the next word, so a model continues badly after one."""
        return (request.prefill or "").rstrip(self.trimmed_from_prefill if self.spec.defaults.trims_prefill else "")

    def _storable(self, text: str) -> str:
        # JSON can spell half of a surrogate pair, which UTF-8 can't hold.
        return self.endpoint.masked(text.encode(errors="replace").decode())

    def _name(self, text: str) -> str:
        return printable(self._storable(text))[:200]

    def _message(self, text: str) -> str:
        text = self.endpoint.masked_error(self._storable(text))
        return printable(" ".join(text[:_LONGEST_MESSAGE].split()))


def _is_counted(reply: Reply) -> bool:
    """Some gateways report zeros in place of a usage that they don't know."""
    usage = reply.usage
    wrote = reply.finish != "refusal" and bool(reply.text.strip())
    return usage is not None and usage.input_tokens > 0 and (usage.output_tokens > 0 or not wrote)


def _clashes(own: dict[str, Any], extra: dict[str, Any]) -> Iterator[str]:
    for name in filter(own.__contains__, extra):
        if isinstance(own[name], dict) and isinstance(extra[name], dict):
            yield from (f"{name}.{inner}" for inner in _clashes(own[name], extra[name]))
        elif own[name] != extra[name]:
            yield name
