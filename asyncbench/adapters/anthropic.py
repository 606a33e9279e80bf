"""Anthropic's Messages protocol."""

from typing import Any

import anthropic

from asyncbench.adapters.clients import Connection, header_names_in
from asyncbench.adapters.http import HttpAdapter
from asyncbench.adapters.wire import Base64, count, has_long_system, stated
from asyncbench.core.images import Image
from asyncbench.core.messages import Finish, Reply, Request, Usage

_FINISHES: dict[str | None, Finish] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
}
_CACHED = {"cache_control": {"type": "ephemeral"}}


class AnthropicAdapter(HttpAdapter):
    path = "/v1/messages"
    trimmed_from_prefill = None

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        withheld = () if connection.provider.name == "anthropic" else header_names_in("ANTHROPIC_CUSTOM_HEADERS")
        headers: dict[str, Any] = dict.fromkeys(withheld, anthropic.omit)
        self.sdk = anthropic.AsyncAnthropic(default_headers=headers, **self.client.sdk_options())
        self.client.adopt_headers(self.sdk.default_headers)

    def write(self, request: Request) -> dict[str, Any]:
        messages: list[dict[str, Any]] = [
            {"role": m.role, "content": list(map(_part, m.parts))} for m in request.messages
        ]
        if len(messages) > 1:  # Anthropic caches only up to a mark.
            messages[-2]["content"][-1] |= _CACHED
        if request.prefill:
            messages.append({"role": "assistant", "content": request.prefill})
        # A `minimum` or `maximum` is a 400, so the SDK moves them into the field's description.
        form = request.schema and {"type": "json_schema", "schema": anthropic.transform_schema(request.schema)}
        return stated(
            model=self.model_in_body,
            max_tokens=self.spec.max_tokens,
            system=[_part(request.system or "") | _CACHED] if has_long_system(request) else request.system,
            messages=messages,
            temperature=self.spec.temperature,
            output_config=stated(effort=self.effort, format=form) or None,
        )

    def read(self, body: dict[str, Any]) -> Reply:
        return Reply(
            text="".join(block["text"] for block in body["content"] if block["type"] == "text"),
            reasoning="".join(block["thinking"] for block in body["content"] if block["type"] == "thinking"),
            finish=_FINISHES.get(body.get("stop_reason"), "stop"),
            model=body.get("model"),
            usage=_usage(body["usage"]) if body.get("usage") else None,
        )


def _part(part: str | Image) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image", "source": {"type": "base64", "media_type": part.media_type, "data": Base64(part)}}


def _usage(usage: dict[str, Any]) -> Usage:
    read, written = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
    return Usage(
        input_tokens=count(usage, "input_tokens") + read + written,  # Anthropic counts the cache apart.
        output_tokens=count(usage, "output_tokens"),
        cache_read_tokens=read,
        cache_write_tokens=written,
        reasoning_tokens=count(usage.get("output_tokens_details"), "thinking_tokens"),
    )
