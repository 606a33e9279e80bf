"""Anthropic's Messages protocol."""

from typing import Any

import anthropic

from asyncbench.adapters.http import Connection, base64_json, count, stated
from asyncbench.adapters.sdk import SdkAdapter
from asyncbench.core.messages import Finish, Image, Reply, Request, Usage

_FINISHES: dict[str | None, Finish] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
}


class AnthropicAdapter(SdkAdapter):
    path = "/v1/messages"
    status_error = anthropic.APIStatusError

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        # Given no key, the SDK would send ANTHROPIC_API_KEY to whichever server this is.
        self.client = anthropic.AsyncAnthropic(api_key=self.endpoint.key or "none", **self.client_options())

    def body(self, request: Request) -> dict[str, Any]:
        messages: list[dict[str, Any]] = []
        for shot in request.shots:
            messages.append(_question(shot.prompt, shot.image))
            messages.append({"role": "assistant", "content": [{"type": "text", "text": shot.answer}]})
        if messages:  # Anthropic caches only up to a mark.
            messages[-1]["content"][0]["cache_control"] = {"type": "ephemeral"}
        return self.connection.provider.extra_body | stated(
            model=self.spec.model,
            max_tokens=self.spec.max_tokens,
            messages=[*messages, _question(request.prompt, request.image)],
            temperature=self.spec.temperature,
            output_config=self.spec.reasoning_effort and {"effort": self.spec.reasoning_effort},
        )

    def read(self, body: dict[str, Any]) -> Reply:
        return Reply(
            text="".join(block["text"] for block in body["content"] if block["type"] == "text"),
            finish=_FINISHES.get(body.get("stop_reason"), "stop"),
            model=body.get("model"),
            usage=_usage(body["usage"]) if body.get("usage") else None,
        )


def _question(prompt: str, image: Image) -> dict[str, Any]:
    source = {"type": "base64", "media_type": image.media_type, "data": base64_json(image)}
    return {
        "role": "user",
        "content": [{"type": "image", "source": source}, {"type": "text", "text": prompt}],
    }


def _usage(usage: dict[str, Any]) -> Usage:
    read, written = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
    return Usage(
        input_tokens=count(usage, "input_tokens") + read + written,  # Anthropic counts the cache apart.
        output_tokens=count(usage, "output_tokens"),
        cache_read_tokens=read,
        cache_write_tokens=written,
        reasoning_tokens=count(usage.get("output_tokens_details"), "thinking_tokens"),
    )
