"""What a run is, and how to carry it on. It never holds a key."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from asyncbench.config.spec import RunSpec
from asyncbench.core.items import Benchmark, Item
from asyncbench.core.run_data import Asking

FORMAT = 2

_Each = TypeVar("_Each")


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    format: int = FORMAT
    id: str = Field(pattern=r"^\w+$")
    name: str
    spec: RunSpec
    source: str
    """The benchmark's name, or the table's path or address. Empty for a table in memory."""
    source_stamp: str | None = None
    """The size and time of the table's file when it was read."""
    options: dict[str, Any]
    """Those that were given, by their flags' names."""
    addresses: list[str] = []
    benchmark: Benchmark
    image_root: str
    shots: list[Item] = []
    wording: dict[str, str] = {}
    """The shipped prompts that it uses, as they were when it began."""
    extras: str = ""
    """A hash of what the provider's file adds to each request."""
    restart: str = ""
    """Set anew when a function is found to answer otherwise, so that its earlier answers no longer count."""
    format_1_contexts: list[str] = []
    """The contexts in which replies that format 1 stored still count."""
    facts: dict[str, str] = {}
    """A local model's revision, device and precision."""
    journal_lines: int = 0
    """How many the journal had when the run last stopped, so that the loss of its end shows."""
    sequential: bool = False
    """Whether a study has chosen how much to ask by looking at the replies."""

    @property
    def history(self) -> dict[str, Any]:
        """What a later command takes over, and can't work out from its arguments."""
        return self.model_dump(
            include={"id", "facts", "addresses", "journal_lines", "sequential", "restart", "format_1_contexts"}
        )

    @property
    def table_has_changed(self) -> bool:
        """Whether the user's table is there, and has been saved since it was read."""
        has_the_truths = self.benchmark.name == "table" and not self.options.get("truths")
        return has_the_truths and stamp_of(self.source) not in (None, self.source_stamp)

    @property
    def asking(self) -> Asking:
        spec, shots = self.spec, tuple(self.shots)
        return Asking(
            levels=spec.levels,
            rotate_options=spec.rotate_options,
            reasons=spec.reasons,
            system=spec.system,
            shots=shots,
        )


def stamp_of(source: str) -> str | None:
    """It changes when a table's file does. None where the source is no file."""
    with suppress(OSError):
        if (path := Path(source)).is_absolute() and path.is_file():
            return f"{path.stat().st_size} {path.stat().st_mtime_ns}"
    return None


class StudyManifest(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    format: int = FORMAT
    runs: list[str]
    """The folders of the models that the study now has. Others beside them still count for the budget."""
    budget: float | None
    until_decided: bool
    tolerance: float
    metric: str | None
    prompts: list[str] = []
    """The names of its wordings. With any, each run is named MODEL/PROMPT."""
    benchmarks: list[str] = []
    """Where it lists its benchmarks: the name of each run's."""

    def by_benchmark(self, of_runs: Sequence[_Each]) -> dict[str, list[_Each]]:
        """`of_runs` has something for each run, in order. With one `benchmark`, they are all under the empty name."""
        groups = defaultdict(list)
        for name, each in zip(self.benchmarks or [""] * len(of_runs), of_runs, strict=True):
            groups[name].append(each)
        return groups
