"""A run's identity: what is asked, of whom, and how."""

import hashlib
from typing import Any

import orjson
from pydantic import BaseModel, ConfigDict, Field

from asyncbench.core.levels import LevelKind


class Defaults(BaseModel):
    """What we choose for a new run that no flag sets. A run keeps its own, so that its replies stay alike.

    Each field's default is what runs did before there was such a field.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    sampling: dict[str, float | int] = {}
    """Sent beside the temperature, such as `top_p`."""
    trims_prefill: bool = False
    withholds_schema: bool = False


class RunSpec(BaseModel):
    """The values that are really sent. None means that the setting is left out of the request."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    benchmark: str
    split: str | None = None
    provider: str
    model: str
    prompt: str | None = None
    """The user's own, before its columns are filled in."""
    temperature: float | None = None
    max_tokens: int
    reasoning_effort: str | None = None
    levels: LevelKind | None = None
    rotate_options: bool = False
    shots: int = 0
    image_detail: str | None = None
    max_image_side: int | None = None
    jpeg_quality: int | None = None
    processor_option: dict[str, Any] = {}
    dtype: str | None = None
    system: str | None = None
    prefill: str | None = None
    """The user's own."""
    prefilled: bool = False
    """Whether our wording for a token rating starts the reply for the model."""
    attributes: tuple[str, ...] = ()
    reasons: bool = False
    pair: bool = False
    code: str | None = None
    """A hash of the function that is the model."""
    scorer: bool = False
    """Whether the model is a scorer that `tune` fitted, which reads no prompt."""
    defaults: Defaults = Field(default_factory=Defaults)
    """No part of the hashes, so a release that changes these moves no folder and buys no reply again."""

    @property
    def stated(self) -> bytes:
        # Defaults are left out, so that a setting added in a later release moves no run's folder.
        return orjson.dumps(self.model_dump(exclude_defaults=True, exclude={"defaults"}), option=orjson.OPT_SORT_KEYS)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.stated).hexdigest()[:6]

    @property
    def way_of_asking(self) -> str:
        return "text" if not self.levels else "prefilled tokens" if self.prefilled or self.prefill else "tokens"

    def changes_from(self, earlier: "RunSpec") -> list[str]:
        before = earlier.model_dump()
        return [
            "the function was edited" if name == "code" else f"{name} was {_shown(before[name])}, now {_shown(value)}"
            for name, value in self.model_dump(exclude={"defaults"}).items()
            if value != before[name]
        ]


def _shown(value: Any) -> str:
    if value is None or value in ({}, ()):
        return "not set"
    if isinstance(value, float):
        return f"{value:g}"
    text = repr(value)
    return text if len(text) <= 200 else f"{text[:120]}…{text[-70:]}"
