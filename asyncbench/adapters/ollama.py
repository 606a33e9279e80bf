"""Ollama's own chat protocol. Its OpenAI route can't be kept from dropping the messages that overflow the context."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from asyncbench.adapters.http import HttpAdapter
from asyncbench.adapters.wire import Base64, answer_probs, count, stated
from asyncbench.core.images import Image
from asyncbench.core.messages import Failure, Reply, Request, Usage

_REMEDIES = {
    "context length": "Start Ollama with a larger OLLAMA_CONTEXT_LENGTH",
    "during cgo execution": (
        "One known cause is llama.cpp in the same conda environment, whose libraries Ollama then loads. "
        "If it is there, give Ollama an environment of its own"
    ),
}


class OllamaAdapter(HttpAdapter):
    path = "/api/chat"
    models_path = "/v1/models"
    version = "/v1"

    def error(self, status: int, headers: Mapping[str, str], body: Any) -> Failure:
        failure = super().error(status, headers, body)
        remedy = next((remedy for said, remedy in _REMEDIES.items() if said in failure.message), None)
        return replace(failure, message=f"{failure.message}. {remedy}") if remedy else failure

    def write(self, request: Request) -> dict[str, Any]:
        # A message has no order among its text and images, so each part is one. Ollama joins them again.
        parts: list[tuple[str, str | Image | None]] = [
            ("system", request.system),
            *((message.role, part) for message in request.messages for part in message.parts),
            ("assistant", request.prefill),
        ]
        return stated(
            model=self.model_in_body,
            messages=[_message(role, part) for role, part in parts if part],
            options=stated(num_predict=self.spec.max_tokens, temperature=self.spec.temperature),
            think=self.effort,
            format=request.schema,
            logprobs=True if request.levels else None,
            top_logprobs=self.abilities.top_logprobs if request.levels else None,
            stream=False,
            truncate=False,
            shift=False,
        )

    def read(self, body: dict[str, Any]) -> Reply:
        if not body["done"]:
            raise ValueError("the model stopped partway")
        text, reasoning = body["message"]["content"], body["message"].get("thinking", "")
        return Reply(
            text=text,
            reasoning=reasoning,
            finish="length" if body.get("done_reason") == "length" else "stop",
            model=body.get("model"),
            usage=Usage(input_tokens=count(body, "prompt_eval_count"), output_tokens=count(body, "eval_count")),
            token_probs=answer_probs(body.get("logprobs"), text, reasoning),
        )


def _message(role: str, part: str | Image) -> dict[str, Any]:
    return {"role": role, "content": part} if isinstance(part, str) else {"role": role, "images": [Base64(part)]}
