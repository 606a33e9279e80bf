"""OpenAI's two protocols. Chat Completions is also what compatible servers speak."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from asyncbench.adapters.clients import Connection, header_names_in
from asyncbench.adapters.http import HttpAdapter
from asyncbench.adapters.wire import Base64, answer_probs, count, has_long_system, stated
from asyncbench.config.prices import tier_named
from asyncbench.core.images import Image
from asyncbench.core.messages import TRANSIENT, Failure, Finish, Reply, Request, Usage

if TYPE_CHECKING:
    import openai

_HEADER_VARIABLES = ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_CUSTOM_HEADERS")
"""OpenAI's SDK makes headers of these. They are meant for OpenAI alone."""
_XAI_TICKS_PER_USD = 10**10
_CONTINUE = {"continue_final_message": True, "add_generation_prompt": False}
_EXPLICIT = {"mode": "explicit"}
_BREAKPOINT = {"prompt_cache_breakpoint": _EXPLICIT}
_FINISHES: dict[str | None, Finish] = {
    "length": "length",
    "max_output_tokens": "length",
    "model_length": "length",
    "content_filter": "refusal",
}


class OpenAIAdapter(HttpAdapter, ABC):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._is_openais_own = connection.provider.name == "openai" and connection.provider.sdk
        if self._is_openais_own and any(map(os.environ.get, _HEADER_VARIABLES)):
            self.client.adopt_headers(self.sdk.default_headers)

    @cached_property
    def sdk(self) -> "openai.AsyncOpenAI":
        import openai

        custom = header_names_in("OPENAI_CUSTOM_HEADERS")
        withheld = () if self._is_openais_own else ("OpenAI-Organization", "OpenAI-Project", *custom)
        headers: dict[str, Any] = dict.fromkeys(withheld, openai.omit)
        return openai.AsyncOpenAI(default_headers=headers, **self.client.sdk_options())

    @abstractmethod
    def _part(self, part: str | Image) -> dict[str, Any]: ...

    def _messages(self, request: Request) -> list[dict[str, Any]]:
        messages: list[dict[str, Any]] = [
            {"role": m.role, "content": list(map(self._part, m.parts)) if m.role == "user" else m.text}
            for m in request.messages
        ]
        system: Any = request.system
        if self.abilities.explicit_cache:
            # The mark ends what every request shares. Responses takes none on an answer, so it goes on the question.
            if shots := [message for message in messages[:-1] if message["role"] == "user"]:
                shots[-1]["content"][-1] |= _BREAKPOINT
            if has_long_system(request):
                system = [self._part(system) | _BREAKPOINT]
        if system:
            messages.insert(0, {"role": "system", "content": system})
        if request.prefill:
            messages.append({"role": "assistant", "content": request.prefill})
        return messages

    def _common(self, request: Request) -> dict[str, Any]:
        return stated(
            model=self.model_in_body,
            temperature=self.spec.temperature,
            top_logprobs=self.abilities.top_logprobs if request.levels else None,
            prompt_cache_options=_EXPLICIT if self.abilities.explicit_cache else None,
        )


class ChatAdapter(OpenAIAdapter):
    path = "/chat/completions"

    def write(self, request: Request) -> dict[str, Any]:
        spec, abilities = self.spec, self.abilities
        return self._common(request) | stated(
            messages=self._messages(request),
            reasoning_effort=self.effort,
            response_format=request.schema and {"type": "json_schema", "json_schema": _format(request.schema)},
            logprobs=True if request.levels else None,
            **{abilities.cap_parameter: spec.max_tokens},
            **(_CONTINUE if request.prefill and abilities.prefill == "continue_final_message" else {}),
        )

    def _part(self, part: str | Image) -> dict[str, Any]:
        if isinstance(part, str):
            return {"type": "text", "text": part}
        return {"type": "image_url", "image_url": stated(url=_data_url(part), detail=self.spec.image_detail)}

    def read(self, body: dict[str, Any]) -> Reply | Failure:
        choice = body["choices"][0]
        if choice.get("finish_reason") in ("error", "abort"):
            message = f"the reply broke off: {choice.get('error') or choice['finish_reason']}"
            return Failure(kind=TRANSIENT, cause="broken_reply", message=message, maybe_billed=True)
        said, usage = choice["message"], body.get("usage") or {}
        text = said.get("content") or said.get("refusal") or ""
        reasoning = said.get("reasoning_content") or said.get("reasoning")
        if isinstance(text, list):  # Mistral's shape.
            reasoning = reasoning or _text_in(inner for part in text for inner in part.get("thinking", ()))
            text = _text_in(text)
        reasoning = reasoning if isinstance(reasoning, str) else ""
        return Reply(
            text=text,
            reasoning=reasoning,
            finish="refusal" if said.get("refusal") else _FINISHES.get(choice.get("finish_reason"), "stop"),
            model=body.get("model"),
            usage=_usage(usage, "prompt_tokens", "completion_tokens"),
            reported_cost_usd=_cost_usd(usage),
            tier=tier_named(body.get("service_tier")),
            token_probs=answer_probs((choice.get("logprobs") or {}).get("content"), text, reasoning),
        )


class ResponsesAdapter(OpenAIAdapter):
    path = "/responses"

    def write(self, request: Request) -> dict[str, Any]:
        return self._common(request) | stated(
            input=self._messages(request),
            max_output_tokens=self.spec.max_tokens,
            reasoning=self.effort and {"effort": self.effort},
            text=request.schema and {"format": {"type": "json_schema", **_format(request.schema)}},
            include=["message.output_text.logprobs"] if request.levels else None,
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
        thoughts = [output for output in body["output"] if output["type"] == "reasoning"]
        text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
        return Reply(
            text=text,
            reasoning="\n".join(part["text"] for t in thoughts for part in t.get("content") or t.get("summary") or ()),
            finish=finish,
            model=body.get("model"),
            usage=usage,
            reported_cost_usd=_cost_usd(body.get("usage") or {}),
            tier=tier_named(body.get("service_tier")),
            token_probs=answer_probs(tokens, text, ""),
        )


def _format(schema: dict[str, Any]) -> dict[str, Any]:
    return {"name": "answer", "strict": True, "schema": _closed(schema)}


def _closed(schema: dict[str, Any]) -> dict[str, Any]:
    """Strict mode takes only objects that require all their fields, and allow no others."""
    if "properties" not in schema:
        return schema
    properties = {name: _closed(inner) for name, inner in schema["properties"].items()}
    return schema | {"properties": properties, "required": list(properties), "additionalProperties": False}


def _data_url(image: Image) -> Base64:
    return Base64(image, f"data:{image.media_type};base64,")


def _text_in(parts: Iterable[dict[str, Any]]) -> str:
    return "".join(part["text"] for part in parts if part["type"] == "text")


def _cost_usd(usage: dict[str, Any]) -> float | None:
    ticks = usage.get("cost_in_usd_ticks")
    costs: list[Any] = [ticks / _XAI_TICKS_PER_USD if isinstance(ticks, int) else usage.get("cost")]
    if usage.get("is_byok"):  # With the user's own upstream key, `cost` is only OpenRouter's fee.
        costs.append((usage.get("cost_details") or {}).get("upstream_inference_cost"))
    return sum(costs) if all(isinstance(cost, int | float) and 0 <= cost < math.inf for cost in costs) else None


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
