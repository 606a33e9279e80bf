"""A benchmark's TOML file: the options that its tables would be run with, and the facts about them."""

import re
from pathlib import Path
from typing import Literal

from platformdirs import user_config_path
from pydantic import Field

from asyncbench.config.option_types import Column, Names, Range
from asyncbench.config.options import TableOptions
from asyncbench.config.providers import read_toml
from asyncbench.config.resources import BENCHMARKS
from asyncbench.config.validation import Options, validated
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Band, Subset


class DerivedColumn(Options):
    source: str | None = Field(default=None, alias="from")
    """By default, the column of its own name."""
    pattern: re.Pattern[str] | None = None
    """Keep only the first part of a cell that fits."""
    names: dict[str, str] = {}
    """What the codes in it stand for."""


class Part(TableOptions):
    """What a benchmark says of one table. A subset's keys, and then a split's, replace those at the file's top."""

    file: str | None = None
    """Found by its name. Without one, the table is a split of a data set in the Hub's layout."""
    config: str = ""
    split: str | None = None
    images: str | None = None
    """A folder or an archive, or ARCHIVE/FOLDER, where the images are not with the table."""
    images_from: str = ""
    """Where the user gets images that we can't fetch."""
    rows: int | None = None
    """How many the published figures rest on."""
    skip_rows: int = Field(default=0, ge=0)
    keep: dict[str, str] = {}
    """Only the rows that have these cells."""
    columns: dict[str, DerivedColumn] = {}
    task: Literal["rating", "choice", "rubric", "pair", "vote"] | None = None
    """By default the columns decide. A `vote` has GenAI-Bench's four verdicts."""
    pair: tuple[Column, Column] | None = None
    attribute: Names = []
    prompt: str | None = None
    domain: str | None = None
    """The group of subsets that this one is averaged in."""
    nominal_scale: Range | None = None
    """The truths' scale, where it serves only for shots."""
    bands: dict[str, float] = {}
    """Each label, with the score at which it starts."""
    whole_truths: bool = False

    @property
    def subset(self) -> Subset:
        return Subset(
            domain=self.domain,
            truth_scale=self.truth_scale,
            nominal_scale=self.nominal_scale,
            bands=tuple(Band(label=label, start=start) for label, start in self.bands.items()),
            whole_truths=self.whole_truths,
            lower_is_better=self.lower_is_better,
        )


class Definition(Part):
    path: Path
    title: str
    description: str = ""
    citation: str = ""
    licence: str = ""
    protocol: str = ""
    """For a paper's methods: how we follow the authors, and where we differ."""
    data: str | None = None
    origin: str = ""
    """What to tell a user who lacks the data."""
    metric: str | None = None
    breakdowns: Names = []
    reply_tokens: int = Field(default=0, ge=0)
    """What its replies need beyond the usual cap, where the prompt asks for reasons."""
    paper_rule: Literal["first_decimal", "first_number"] = "first_decimal"
    paper_metrics: tuple[str, ...] = ("srcc", "plcc")
    subsets: dict[str, Part] = {}
    splits: dict[str, Part] = {}

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def is_shipped(self) -> bool:
        return self.path.parent == BENCHMARKS

    @property
    def whereabouts(self) -> str:
        fetched = f"With no --data, it is read from {self.data}." if self.data else ""
        return f"{fetched} {self.origin}".strip()

    def chosen_split(self, split: str | None) -> str | None:
        """None for the usual one."""
        if split is None or split == self.split:
            return None
        if split not in self.splits:
            known = " or ".join(f"--split {name}" for name in (self.split, *self.splits) if name)
            raise SetupError(f"{self.title} has no split {split!r}. Give {known or 'no --split'}.")
        return split

    def parts(self, split: str | None = None) -> dict[str, Part]:
        """By subset."""
        other = self.chosen_split(split)
        of_split = {"split": other} | _stated(self.splits[other]) if other else {}
        subsets = self.subsets or {"all": Part()}
        return {name: self.model_copy(update=_stated(own) | of_split) for name, own in subsets.items()}


def _stated(part: Part) -> dict[str, object]:
    return {key: getattr(part, key) for key in part.model_fields_set}


def user_folder() -> Path:
    return user_config_path("asyncbench", appauthor=False) / "benchmarks"


def benchmark_files() -> dict[str, Path]:
    """A user's file takes the place of a shipped one of the same name."""
    return {path.stem: path for folder in (BENCHMARKS, user_folder()) for path in sorted(folder.glob("*.toml"))}


def is_study_file(path: Path) -> bool:
    return path.suffix.lower() == ".toml" and "title" not in read_toml(path)


def find_definition(benchmark: str) -> Definition | None:
    """By its name or its path. None for anything else, such as a table."""
    path = benchmark_files().get(benchmark) or Path(benchmark).expanduser().absolute()
    if path.suffix.lower() != ".toml":
        return None
    if "models" in (values := read_toml(path)):
        raise SetupError(f"{path} names models, so it is a study. Run it with: asyncbench study {benchmark}")
    definition = validated(Definition, values | {"path": path}, file=path)
    if definition.subsets and any(part.subset_column or part.attribute[1:] for part in definition.parts().values()):
        raise SetupError(f"{path}: a subset_column or a rubric makes subsets of its own. Leave out [subsets].")
    return definition
