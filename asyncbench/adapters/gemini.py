"""Gemini's generateContent protocol."""

from collections.abc import Mapping
from typing import Any

import httpx2

from asyncbench.adapters.http import Connection, HttpAdapter, base64_json, count, first_token_probs, stated
from asyncbench.core.messages import Finish, Image, Reply, Request, Usage

_BLOCKS = (
    "SAFETY",
    "IMAGE_SAFETY",
    "PROHIBITED_CONTENT",
    "IMAGE_PROHIBITED_CONTENT",
    "RECITATION",
    "BLOCKLIST",
    "SPII",
)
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

    def body(self, request: Request) -> dict[str, Any]:
        spec = self.spec
        contents: list[dict[str, Any]] = []
        for shot in request.shots:
            contents += [
                _question(shot.prompt, shot.image),
                {"role": "model", "parts": [{"text": shot.answer}]},
            ]
        config = stated(
            maxOutputTokens=spec.max_tokens,
            temperature=spec.temperature,
            thinkingConfig=spec.reasoning_effort and {"thinkingLevel": spec.reasoning_effort.upper()},
            mediaResolution=spec.image_detail and f"MEDIA_RESOLUTION_{spec.image_detail.upper()}",
            responseLogprobs=True if request.levels else None,
            logprobs=self.connection.abilities.top_logprobs if request.levels else None,
        )
        contents.append(_question(request.prompt, request.image))
        return self.connection.provider.extra_body | {"contents": contents, "generationConfig": config}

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


def _question(prompt: str, image: Image) -> dict[str, Any]:
    source = {"mime_type": image.media_type, "data": base64_json(image)}
    return {"role": "user", "parts": [{"inline_data": source}, {"text": prompt}]}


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
