"""Gemini's generateContent protocol."""

from collections.abc import Mapping
from typing import Any

import httpx2

from asyncbench.adapters.http import Connection, HttpAdapter, base64_json, count, first_token_probs, stated
from asyncbench.core.images import Image
from asyncbench.core.messages import Finish, Reply, Request, Usage

_BLOCKS = (
    "SAFETY",
    "IMAGE_SAFETY",
    "PROHIBITED_CONTENT",
    "IMAGE_PROHIBITED_CONTENT",
    "RECITATION",
    "BLOCKLIST",
    "SPII",
)
_ROLES = {"user": "user", "assistant": "model"}
_FINISHES: dict[str | None, Finish] = {"MAX_TOKENS": "length", **dict.fromkeys(_BLOCKS, "refusal")}


class GeminiAdapter(HttpAdapter):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self.model_path = f"/v1beta/models/{self.spec.model.removeprefix('models/')}"
        self.path = f"{self.model_path}:generateContent"
        self.http.base_url = httpx2.URL(self.endpoint.base_url.removesuffix("/v1beta"))
        self.http.params = httpx2.QueryParams(self.endpoint.query)
        self.http.headers.update(stated(**{"Content-Type": "application/json", "x-goog-api-key": self.endpoint.key}))
        self._usual = self.http.build_request("POST", self.path)
        del self._usual.headers["Content-Length"]

    async def post(self, path: str, content: Any, headers: Mapping[str, str] | None = None) -> httpx2.Response:
        if path != self.path:
            return await self.http.post(path, content=content, headers=headers)
        usual = self._usual  # Merging the same address and headers each time would add a fifth to the CPU.
        return await self.http.send(
            httpx2.Request("POST", usual.url, headers=usual.headers, content=content, extensions=usual.extensions)
        )

    async def get(self, path: str, params: Mapping[str, str] | None = None) -> httpx2.Response:
        return await self.http.send(self.http.build_request("GET", path, params=params), stream=True)

    def write(self, request: Request) -> dict[str, Any]:
        spec = self.spec
        contents = [{"role": _ROLES[m.role], "parts": list(map(_part, m.parts))} for m in request.messages]
        config = stated(
            maxOutputTokens=spec.max_tokens,
            temperature=spec.temperature,
            thinkingConfig=spec.reasoning_effort and {"thinkingLevel": spec.reasoning_effort.upper()},
            mediaResolution=spec.image_detail and f"MEDIA_RESOLUTION_{spec.image_detail.upper()}",
            responseMimeType=request.schema and "application/json",
            responseJsonSchema=request.schema,
            responseLogprobs=True if request.levels else None,
            logprobs=self.connection.abilities.top_logprobs if request.levels else None,
        )
        return stated(
            systemInstruction=request.system and {"parts": [_part(request.system)]},
            contents=contents,
            generationConfig=config,
        )

    def read(self, body: dict[str, Any]) -> Reply:
        model, usage = body.get("modelVersion"), _usage(body.get("usageMetadata") or {})
        if reason := body.get("promptFeedback", {}).get("blockReason"):
            return Reply(text=f"The prompt was blocked: {reason}", finish="refusal", model=model, usage=usage)
        candidate = body["candidates"][0]
        parts = (candidate.get("content") or {}).get("parts") or []
        tokens = [
            {
                "token": top["candidates"][0]["token"],
                "top_logprobs": [{"token": c["token"], "logprob": c["logProbability"]} for c in top["candidates"]],
            }
            for top in candidate.get("logprobsResult", {}).get("topCandidates", [])
        ]
        return Reply(
            text="".join(part.get("text", "") for part in parts if not part.get("thought")),
            finish=_FINISHES.get(candidate.get("finishReason"), "stop"),
            model=model,
            usage=usage,
            token_probs=first_token_probs(tokens) if tokens else None,
        )


def _part(part: str | Image) -> dict[str, Any]:
    if isinstance(part, str):
        return {"text": part}
    return {"inline_data": {"mime_type": part.media_type, "data": base64_json(part)}}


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
