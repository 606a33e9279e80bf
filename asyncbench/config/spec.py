"""A run's identity: what is asked, of whom, and how."""

import hashlib
from typing import Any

import orjson
from pydantic import BaseModel, ConfigDict

from asyncbench.core.levels import LevelKind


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
    processor_option: dict[str, Any] = {}
    dtype: str | None = None

    @property
    def digest(self) -> str:
        # Defaults are left out, so that a setting added in a later release moves no run's folder.
        stated = orjson.dumps(self.model_dump(exclude_defaults=True), option=orjson.OPT_SORT_KEYS)
        return hashlib.sha256(stated).hexdigest()[:6]

    def changes_from(self, earlier: "RunSpec") -> list[str]:
        before = earlier.model_dump()
        return [
            f"{name} was {_shown(before[name])}, now {_shown(value)}"
            for name, value in self.model_dump().items()
            if value != before[name]
        ]


def _shown(value: Any) -> str:
    if value is None or value == {}:
        return "not set"
    if isinstance(value, float):
        return f"{value:g}"
    text = repr(value)
    return text if len(text) <= 200 else f"{text[:120]}…{text[-70:]}"
