"""What a model accepts, and how it counts an image."""

import math
from typing import Any, Literal

from pydantic import Field

from asyncbench.config.options import Options

Protocol = Literal["openai-chat", "openai-responses", "anthropic", "gemini", "transformers", "python"]


class ImageRule(Options):
    """Tokens for an image: a base, and so many a patch, after the service has shrunk it to its limits."""

    base_tokens: int = Field(default=0, ge=0)
    patch_px: int = Field(default=28, ge=1)
    tokens_per_patch: float = Field(default=0, ge=0)
    max_side: int | None = Field(default=None, ge=1)
    max_short_side: int | None = Field(default=None, ge=1)
    max_patches: int | None = Field(default=None, ge=1)

    def tokens(self, width: int, height: int) -> int:
        ratio = self._ratio(width, height)
        patches = self._patches(round(width * ratio), round(height * ratio))
        return self.base_tokens + math.ceil(min(patches, self.max_patches or patches) * self.tokens_per_patch)

    def shrinks(self, width: int, height: int) -> bool:
        too_many = self.max_patches is not None and self._patches(width, height) > self.max_patches
        return too_many or self._ratio(width, height) < 1

    @property
    def is_fixed(self) -> bool:
        """Whether every image is resampled to one size that the service doesn't state."""
        return not self.tokens_per_patch and not self.max_side

    def _ratio(self, width: int, height: int) -> float:
        long, short = max(width, height), min(width, height)
        return min(1, (self.max_side or long) / long, (self.max_short_side or short) / short)

    def _patches(self, width: int, height: int) -> int:
        return math.ceil(max(width, 1) / self.patch_px) * math.ceil(max(height, 1) / self.patch_px)


class Abilities(Options):
    protocol: Protocol | None = None
    """Where it differs from the service's."""
    temperature: Literal["yes", "no", "without_reasoning", "on_request"] = "yes"
    efforts: list[str] | None = None
    """Lowest first. None: unknown, so an effort is sent only on request."""
    max_tokens: int = Field(default=1024, ge=1)
    """The default cap, where no reasoning effort is sent."""
    cap_parameter: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    top_logprobs: int = Field(default=20, ge=0)
    prefill: Literal["no", "plain", "continue_final_message"] = "no"
    """How it is told to continue a reply: by a last message of its own, or by that with vLLM's flag."""
    structured_output: bool = False
    """Whether it can be held to a JSON schema. If not, the prompt alone asks."""
    extra_body: dict[str, Any] = {}
    """Merged into the provider's."""
    image_formats: tuple[Literal["jpeg", "png", "webp", "gif"], ...] = ("jpeg", "png", "webp", "gif")
    max_image_side: int | None = None
    max_image_bytes: int | None = None
    images: dict[str, ImageRule] = {}
    """By --image-detail, with `default` for none. Empty where the rule is unknown."""
