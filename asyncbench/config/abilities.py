"""What a model accepts, and how it counts an image."""

import math
from typing import Any, Literal

from pydantic import Field, field_validator

from asyncbench.config.validation import Options

Protocol = Literal["openai-chat", "openai-responses", "anthropic", "gemini", "ollama", "transformers", "python"]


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
    path: str = "{path}"
    """What follows the address. `{path}` is the protocol's own, and `{model}` takes the name out of the body."""
    temperature: Literal["yes", "no", "without_reasoning", "on_request"] = "yes"
    efforts: list[str] | None = None
    """Lowest first. None: unknown, so an effort is sent only on request."""
    reasoning_off: dict[str, Any] = {}
    """Fields that are sent in place of the effort `none`, or of no effort."""
    max_tokens: int = Field(default=1024, ge=1)
    """The default cap, where no reasoning effort is sent."""
    cap_parameter: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    top_logprobs: int = Field(default=20, ge=0)
    """How many candidate tokens it returns, or 0 for none."""
    prefill: Literal["no", "plain", "echoed", "continue_final_message"] = "no"
    """How it continues a reply: from a last message of its own, which it may echo, or from that with vLLM's flag."""
    explicit_cache: bool = False
    """Whether it has OpenAI's cache breakpoints. Without them, such a model bills every prompt as a cache write."""
    structured_output: bool | Literal["restricted"] = False
    """Whether it can be held to a JSON schema. If not, or only by an administrator's leave, the prompt alone asks."""
    sampling: dict[str, float | int] = {}
    """Sent with a new run's requests, where the server would otherwise choose these for itself."""
    extra_body: dict[str, Any] = {}
    """Merged into the provider's."""
    image_formats: tuple[Literal["jpeg", "png", "webp", "gif"], ...] = ("jpeg", "png", "webp", "gif")
    max_image_side: int | None = None
    max_image_bytes: int | None = None
    images: dict[str, ImageRule] = {}
    """By --image-detail, with `default` for none. Empty where the rule is unknown."""

    @field_validator("images", mode="before")
    @classmethod
    def _follow_names(cls, images: Any) -> Any:
        """In a file, `auto = "high"` gives one detail the rule of another."""
        if not isinstance(images, dict):
            return images
        return {detail: images.get(rule, rule) if isinstance(rule, str) else rule for detail, rule in images.items()}
