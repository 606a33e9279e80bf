"""What an engine is built from. It travels to a cluster's workers, so it needs no torch."""

from dataclasses import dataclass, field
from typing import Any

from asyncbench.core.errors import require_extra


@dataclass(frozen=True, slots=True, kw_only=True)
class EngineSettings:
    model: str
    max_tokens: int
    temperature: float | None = None
    dtype: str | None = None
    processor_option: dict[str, Any] = field(default_factory=dict)
    trust_remote_code: bool = False
    attributes: tuple[str, ...] = ()
    """What a scorer rates. It reads no prompt."""


def require_torch(purpose: str, *, extra: str = "local") -> None:
    require_extra(extra, "torch", "transformers", "accelerate", "peft", purpose=purpose)
