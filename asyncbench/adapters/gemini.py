"""Gemini's generateContent protocol."""

from typing import Any

from asyncbench.adapters.clients import Connection
from asyncbench.adapters.http import HttpAdapter
from asyncbench.adapters.wire import Base64, answer_probs, count, stated
from asyncbench.config.prices import tier_named
from asyncbench.core.images import Image
from asyncbench.core.messages import TRANSIENT, Failure, FailureKind, Finish, Reply, Request, Usage

_BLOCKS = (
    "SAFETY",
    "IMAGE_SAFETY",
    "PROHIBITED_CONTENT",
    "IMAGE_PROHIBITED_CONTENT",
    "RECITATION",
    "BLOCKLIST",
    "SPII",
    "LANGUAGE",
    "ESCALATION",
    "MODEL_ARMOR",
)
_ROLES = {"user": "user", "assistant": "model"}
# Any other reason, such as OTHER or MALFORMED_RESPONSE, leaves a reply that may not be whole.
_FINISHES: dict[str | None, Finish] = {
    **dict.fromkeys((None, "STOP"), "stop"),
    **dict.fromkeys(("MAX_TOKENS", "CONTINUATION"), "length"),
    **dict.fromkeys(_BLOCKS, "refusal"),
}


class GeminiAdapter(HttpAdapter):
    version = "/v1beta"

    def __init__(self, connection: Connection) -> None:
        self.model_path = f"/v1beta/models/{connection.spec.model.removeprefix('models/')}"
        self.path = f"{self.model_path}:generateContent"
        super().__init__(connection)

    def write(self, request: Request) -> dict[str, Any]:
        spec = self.spec
        contents = [{"role": _ROLES[m.role], "parts": list(map(_part, m.parts))} for m in request.messages]
        config = stated(
            maxOutputTokens=spec.max_tokens,
            temperature=spec.temperature,
            thinkingConfig=self.effort and {"thinkingLevel": self.effort.upper()},
            mediaResolution=spec.image_detail and f"MEDIA_RESOLUTION_{spec.image_detail.upper()}",
            responseMimeType=request.schema and "application/json",
            responseJsonSchema=request.schema,
            responseLogprobs=True if request.levels else None,
            logprobs=self.abilities.top_logprobs if request.levels else None,
        )
        return stated(
            systemInstruction=request.system and {"parts": [_part(request.system)]},
            contents=contents,
            generationConfig=config,
        )

    def read(self, body: dict[str, Any]) -> Reply | Failure:
        model, billing = body.get("modelVersion"), body.get("usageMetadata") or {}
        usage, tier = _usage(billing), tier_named(billing.get("trafficType") or billing.get("serviceTier"))
        if reason := body.get("promptFeedback", {}).get("blockReason"):
            return Reply(
                text=f"The prompt was blocked: {reason}", finish="refusal", model=model, usage=usage, tier=tier
            )
        candidate = body["candidates"][0]
        if (reason := candidate.get("finishReason")) not in _FINISHES:
            kind: FailureKind = "setup" if reason == "PUP_LIMITED_DISABLED" else TRANSIENT  # The account is disabled.
            message = f"the reply broke off: {reason} {candidate.get('finishMessage', '')}"
            return Failure(kind=kind, cause="broken_reply", message=message, maybe_billed=True)
        parts = (candidate.get("content") or {}).get("parts") or []
        text = "".join(part.get("text", "") for part in parts if not part.get("thought"))
        return Reply(
            text=text,
            reasoning="".join(part.get("text", "") for part in parts if part.get("thought")),
            finish=_FINISHES[reason],
            model=model,
            usage=usage,
            tier=tier,
            token_probs=answer_probs(_tokens(candidate.get("logprobsResult", {})), text, ""),
        )


def _tokens(logprobs: dict[str, Any]) -> list[dict[str, Any]]:
    """In OpenAI's shape. A logprob of 0 is left out of Google's JSON."""
    tops = [step["candidates"] for step in logprobs.get("topCandidates", [])]
    return [
        {
            "token": chosen["token"],
            "top_logprobs": [{"token": c["token"], "logprob": c.get("logProbability", 0)} for c in top],
        }
        for chosen, top in zip(logprobs.get("chosenCandidates") or [top[0] for top in tops], tops, strict=False)
    ]


def _part(part: str | Image) -> dict[str, Any]:
    if isinstance(part, str):
        return {"text": part}
    return {"inline_data": {"mime_type": part.media_type, "data": Base64(part)}}


def _usage(usage: dict[str, Any]) -> Usage | None:
    if "promptTokenCount" not in usage:
        return None
    thoughts = count(usage, "thoughtsTokenCount")
    return Usage(
        input_tokens=count(usage, "promptTokenCount"),
        output_tokens=count(usage, "candidatesTokenCount") + thoughts,  # Gemini counts thoughts apart.
        cache_read_tokens=count(usage, "cachedContentTokenCount"),
        reasoning_tokens=thoughts,
    )
