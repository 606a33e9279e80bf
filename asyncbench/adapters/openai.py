"""OpenAI's two protocols. Chat Completions is also what compatible servers speak."""

import math
from abc import ABC, abstractmethod
from typing import Any

import openai

from asyncbench.adapters.http import Connection, base64_json, count, first_token_probs, stated
from asyncbench.adapters.sdk import SdkAdapter
from asyncbench.core.images import Image
from asyncbench.core.messages import Finish, Reply, Request, Usage

_CONTINUE = {"continue_final_message": True, "add_generation_prompt": False}
_FINISHES: dict[str | None, Finish] = {
    "length": "length",
    "max_output_tokens": "length",
    "content_filter": "refusal",
}


class _OpenAIAdapter(SdkAdapter, ABC):
    status_error = openai.APIStatusError

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        provider, key = connection.provider, self.endpoint.key
        headers: dict[str, Any] = {provider.key_header: key} if provider.key_header and key else {}
        if provider.name != "openai":  # The SDK takes these from OpenAI's variables.
            headers |= {"OpenAI-Organization": openai.omit, "OpenAI-Project": openai.omit}
        # Given no key, the SDK would send OPENAI_API_KEY to whichever server this is.
        self.client = openai.AsyncOpenAI(api_key=key or "none", default_headers=headers, **self.client_options())

    @abstractmethod
    def _part(self, part: str | Image) -> dict[str, Any]: ...

    def _messages(self, request: Request) -> list[dict[str, Any]]:
        turns = [
            ("system", request.system),
            *((m.role, list(map(self._part, m.parts)) if m.role == "user" else m.text) for m in request.messages),
            ("assistant", request.prefill),
        ]
        return [{"role": role, "content": content} for role, content in turns if content]


class ChatAdapter(_OpenAIAdapter):
    path = "/chat/completions"

    def write(self, request: Request) -> dict[str, Any]:
        spec, abilities = self.spec, self.connection.abilities
        return stated(
            model=spec.model,
            messages=self._messages(request),
            temperature=spec.temperature,
            reasoning_effort=spec.reasoning_effort,
            response_format=request.schema and {"type": "json_schema", "json_schema": _format(request.schema)},
            logprobs=True if request.levels else None,
            top_logprobs=abilities.top_logprobs if request.levels else None,
            **{abilities.cap_parameter: spec.max_tokens},
            **(_CONTINUE if request.prefill and abilities.prefill == "continue_final_message" else {}),
        )

    def _part(self, part: str | Image) -> dict[str, Any]:
        if isinstance(part, str):
            return {"type": "text", "text": part}
        return {"type": "image_url", "image_url": stated(url=_data_url(part), detail=self.spec.image_detail)}

    def read(self, body: dict[str, Any]) -> Reply:
        choice = body["choices"][0]
        if choice.get("finish_reason") == "error":
            raise ValueError("the backend failed partway")
        message, usage = choice["message"], body.get("usage") or {}
        text = message.get("content") or message.get("refusal") or ""
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part["type"] == "text")
        tokens = (choice.get("logprobs") or {}).get("content")
        cost = usage.get("cost")
        return Reply(
            text=text,
            finish="refusal" if message.get("refusal") else _FINISHES.get(choice.get("finish_reason"), "stop"),
            model=body.get("model"),
            usage=_usage(usage, "prompt_tokens", "completion_tokens"),
            reported_cost_usd=cost if isinstance(cost, int | float) and 0 <= cost < math.inf else None,
            token_probs=first_token_probs(tokens) if tokens else None,
        )


class ResponsesAdapter(_OpenAIAdapter):
    path = "/responses"

    def write(self, request: Request) -> dict[str, Any]:
        spec = self.spec
        return stated(
            model=spec.model,
            input=self._messages(request),
            max_output_tokens=spec.max_tokens,
            temperature=spec.temperature,
            reasoning=spec.reasoning_effort and {"effort": spec.reasoning_effort},
            text=request.schema and {"format": {"type": "json_schema", **_format(request.schema)}},
            include=["message.output_text.logprobs"] if request.levels else None,
            top_logprobs=self.connection.abilities.top_logprobs if request.levels else None,
            store=False,
        )

    def _part(self, part: str | Image) -> dict[str, Any]:
        if isinstance(part, str):
            return {"type": "input_text", "text": part}
        return {"type": "input_image", "image_url": _data_url(part), "detail": self.spec.image_detail or "auto"}

    def read(self, body: dict[str, Any]) -> Reply:
        parts = [part for output in body["output"] if output["type"] == "message" for part in output["content"]]
        usage = _usage(body.get("usage") or {}, "input_tokens", "output_tokens")
        finish = _FINISHES.get((body.get("incomplete_details") or {}).get("reason"), "stop")
        if any(part["type"] == "refusal" for part in parts):
            finish = "refusal"
        elif usage and usage.output_tokens == self.spec.max_tokens:
            finish = "length"  # Local servers call a reply that the cap cut off `completed`.
        tokens = [token for part in parts for token in part.get("logprobs") or []]
        return Reply(
            text="".join(part.get("text") or part.get("refusal") or "" for part in parts),
            finish=finish,
            model=body.get("model"),
            usage=usage,
            token_probs=first_token_probs(tokens) if tokens else None,
        )


def _format(schema: dict[str, Any]) -> dict[str, Any]:
    return {"name": "answer", "strict": True, "schema": _closed(schema)}


def _closed(schema: dict[str, Any]) -> dict[str, Any]:
    """Strict mode takes only objects that require all their fields, and allow no others."""
    if "properties" not in schema:
        return schema
    properties = {name: _closed(inner) for name, inner in schema["properties"].items()}
    return schema | {"properties": properties, "required": list(properties), "additionalProperties": False}


def _data_url(image: Image) -> Any:
    return base64_json(image, f"data:{image.media_type};base64,")


def _usage(usage: dict[str, Any], input_name: str, output_name: str) -> Usage | None:
    if usage.get(input_name) is None:
        return None
    input_tokens, output_tokens = count(usage, input_name), count(usage, output_name)
    reasoning = count(usage.get(f"{output_name}_details"), "reasoning_tokens") or count(usage, "reasoning_tokens")
    # Some servers count reasoning outside the output. The total shows it, or else its size does.
    outside = max(0, count(usage, "total_tokens") - input_tokens - output_tokens)
    if not outside and reasoning > output_tokens:
        outside = reasoning
    return Usage(
        input_tokens=input_tokens,
        output_tokens=output_tokens + outside,
        cache_read_tokens=count(usage.get(f"{input_name}_details"), "cached_tokens"),
        cache_write_tokens=count(usage.get(f"{input_name}_details"), "cache_write_tokens"),
        reasoning_tokens=reasoning or outside,
    )
