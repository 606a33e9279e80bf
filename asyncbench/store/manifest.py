"""What a run is, and how to carry it on. It never holds a key."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from asyncbench.config.spec import RunSpec
from asyncbench.core.items import Benchmark, Item

FORMAT = 1


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    format: int = FORMAT
    id: str = Field(pattern=r"^\w+$")
    name: str
    spec: RunSpec
    source: str
    """The benchmark's name, or the table's path."""
    options: dict[str, Any]
    """Those that were given, by their flags' names."""
    addresses: list[str] = []
    benchmark: Benchmark
    image_root: str
    shots: list[Item] = []
    facts: dict[str, str] = {}
    """A local model's revision, device and precision."""
    sequential: bool = False
    """Whether a study has chosen how much to ask by looking at the replies."""


class StudyManifest(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    format: int = FORMAT
    runs: list[str]
    """The folders of the models that the study now has. Others beside them still count for the budget."""
    budget: float | None
    until_decided: bool
    tolerance: float
    metric: str | None
