"""Every option, once. The flags, the Python keywords and a study file's keys are all these fields."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field

from asyncbench.config.option_types import (
    Column,
    Columns,
    Day,
    Dollars,
    Location,
    Names,
    Range,
    as_assignments,
    as_codes,
    as_list,
    as_words,
    distinct_attributes,
    distinct_codes,
    known_levels,
    share_or_count,
    truths_ascending,
)
from asyncbench.config.validation import Options
from asyncbench.core.errors import SetupError
from asyncbench.core.levels import LevelKind

Parser = Literal["robust", "paper"]


class RaterOptions(Options):
    sd_column: Columns = []
    """The standard deviation of people's ratings of each image. For a rubric, give one for each attribute."""
    raters_column: Columns = []
    """How many people rated each image. With --sd-column, scores stand beside what one person reaches."""


class TableOptions(Options):
    image_column: Columns | None = None
    """The table's column of images (default: image). Repeatable. With --pair: images that are shown beside both."""
    truth_column: Column | None = None
    """The column of human ratings or right answers (default: score, or answer). 'user*' fits a column a rater."""
    truths: Annotated[list[Location], BeforeValidator(as_list)] = []
    """Take the truths from this table, or from every table in this folder, joined to the items by image. Repeatable."""
    rater_id_column: Column | None = None
    """In a table with a row for each rating: who gave it (default: rater)."""
    consensus: Literal["mean", "p910"] = "mean"
    """How raters' scores become one: their mean, or ITU-T P.910's model of each rater's bias and inconsistency."""
    options_column: Column | None = None
    """The column that holds a question's list of options (default: options, choices or candidates)."""
    answers_from: Literal[0, 1] | None = None
    """Whether answers that are options' positions count from 0 or from 1, where the file leaves that open."""
    subset_column: str | None = None
    """The column whose values are scored apart."""
    cluster_column: str | None = None
    """The column that groups rows which are not independent."""
    scale: Range | None = None
    """LOW HIGH: the scale that the model is asked to rate on."""
    truth_scale: Annotated[tuple[float, float], AfterValidator(truths_ascending)] | None = None
    """LOW HIGH: the scale of the truths, where the table leaves that open."""
    lower_is_better: bool | None = None
    """The truths fall as the quality rises, as DMOS does. Write --lower-is-better=false to say that they rise."""
    winner_codes: Annotated[tuple[str, str], BeforeValidator(as_codes), AfterValidator(distinct_codes)] | None = None
    """A B: how a column of winners writes the first and the second image, such as 0 1."""
    decimal: Literal[".", ","] | None = None
    """The table's decimal mark, where its numbers leave that open."""
    sheet: str | None = None
    """The sheet of a workbook that has several."""
    no_header: bool = False
    """The table's first row is data. Name each column by its position, from 1."""
    seed: int = Field(default=0, ge=0)
    """Decides the sample, the order of asking, the shots and the starter's images."""


TRUTH_OPTIONS = frozenset(
    {"truths", "truth_column", "truth_scale", "rater_id_column", "consensus", "image_column", "winner_codes"}
    | {"lower_is_better", "answers_from", "decimal", "sheet", "no_header"}
)
"""Those that say how to read the --truths tables."""


class DataOptions(TableOptions):
    data: Location | None = None
    """Where the benchmark's files are: a folder, a file, or hf://datasets/OWNER/NAME (default: its authors')."""
    images: Path | None = None
    """The folder that image paths start from, or a .tar, .tgz or .zip that holds the images."""
    split: Literal["test", "train"] | str | None = None
    """Which split of a benchmark or of a Hub data set to use (default: test; for tune, train)."""
    subset: Names = []
    """Use this subset or domain only. Repeatable."""
    limit: int | None = Field(default=None, ge=1)
    """A seeded sample of this many items a subset. A larger limit holds the smaller."""
    skip_missing: bool = False
    """Leave out the rows whose image is not there."""
    pair: tuple[Column, Column] | None = None
    """COLUMN_A COLUMN_B: ask which of each row's two images is better, in both orders."""
    draw_pairs: int | None = Field(default=None, ge=1, le=1_000_000)
    """Ask about this many pairs a subset, drawn from a table that gives each image a score."""


class PromptOptions(Options):
    attribute: Annotated[Names, AfterValidator(distinct_attributes)] = []
    """NAME or NAME=COLUMN: rate this quality, in our wording, against that column. Repeat it for a rubric."""
    reasons: bool = False
    """Ask for a sentence of reasons before each attribute's score."""
    prompt: str | None = None
    """The text sent with each image. It may use {column}."""
    prompt_file: Path | None = None
    """A file that holds the prompt."""
    system: str | None = Field(default=None, min_length=1)
    """A system prompt."""
    prefill: str | None = Field(default=None, min_length=1)
    """The start of the model's reply, which it continues."""
    rating: Literal["text", "tokens"] = "text"
    """Read the reply's text, or the probabilities of level tokens, as a local model does with --attribute."""
    levels: Annotated[LevelKind, BeforeValidator(as_words), AfterValidator(known_levels)] | None = None
    """The level tokens of a token rating (default: words), or your own words, lowest first: poor,good."""
    shots: int = Field(default=0, ge=0, le=100)
    """Show this many worked examples before each item."""


class LoadOptions(PromptOptions, DataOptions):
    """All that decides which items there are."""

    @property
    def level_kind(self) -> LevelKind | None:
        return (self.levels or "words") if self.rating == "tokens" else None

    @property
    def attributes(self) -> dict[str, str | None]:
        """Each one's name, with the column that it names."""
        parts = (attribute.partition("=") for attribute in self.attribute)
        return {name.strip(): column.strip() or None for name, _, column in parts}

    def for_local_model(self) -> Self:
        """Token probabilities cost a local model nothing, and read its opinion better than its text does."""
        if "rating" in self.model_fields_set or not self.attribute or self.reasons:
            return self
        return self.model_copy(update={"rating": "tokens"})


class LocalOptions(Options):
    max_image_side: int | None = Field(default=None, ge=16)
    """Shrink images to this many pixels on their longer side."""
    processor_option: Annotated[list[str], BeforeValidator(as_assignments)] = []
    """KEY=VALUE for a local model's processor, such as do_image_splitting=false. Repeatable."""
    dtype: Literal["float32", "float16", "bfloat16"] | None = None
    """A local model's precision (default: what suits the device)."""
    trust_remote_code: bool = False
    """Let a local model run the code in its repository."""


class AskingOptions(Options):
    temperature: float | None = Field(default=None, ge=0, le=2)
    """The sampling temperature (default: 0, where the model takes one)."""
    max_tokens: int | None = Field(default=None, ge=1)
    """The cap on each reply, reasoning included (default: by model)."""
    reasoning_effort: str | None = None
    """How hard the model thinks (default: its lowest)."""
    image_detail: str | None = None
    """The resolution that the service looks at, such as low or high."""
    jpeg_quality: int | None = Field(default=None, ge=1, le=100)
    """Send shrunk images and converted JPEGs as JPEGs of this quality (default: as PNGs, which are far larger)."""
    repeats: int = Field(default=1, ge=1, le=1000)
    """Ask this many times, and take the mean or the majority."""
    rotate_options: bool = False
    """Ask each question in every rotation of its options."""


class ModelOptions(Options):
    provider: str | None = None
    """The service; `asyncbench providers` lists them."""
    model: Location | None = None
    """The model's name, a local model's folder, or FILE.py:FUNCTION (default: the provider's)."""
    base_url: Names = []
    """The service's address. Repeat it to spread a run over replicas."""
    scheduler: str | None = None
    """The address of a Dask scheduler whose workers run a local model."""


class PaceOptions(Options):
    concurrency: int | None = Field(default=None, ge=1, le=10_000)
    """The most requests in flight at once (default: by provider)."""
    rpm: float | None = Field(default=None, gt=0)
    """The most requests a minute (default: learnt from the service)."""
    tpm: float | None = Field(default=None, gt=0)
    """The most tokens a minute (default: learnt from the service)."""
    timeout: float | None = Field(default=None, gt=0)
    """Seconds for one attempt, from its start to its last byte (default: by provider)."""
    retries: int = Field(default=5, ge=0)
    """Further attempts for an item that fails for a transient cause."""
    retry_failed: bool = False
    """Ask again about the items that failed for a permanent cause."""
    flex: bool = False
    """Use the service's flex tier, at half price. Replies are slower, and wait for spare capacity."""
    batch: bool = False
    """Use the service's batch jobs, at half price."""
    poll: float = Field(default=60, gt=0)
    """Seconds between looks at a batch job."""


class MoneyOptions(Options):
    budget: Dollars | None = None
    """The most to spend, in USD, over all resumptions."""
    price: tuple[Dollars, Dollars] | None = None
    """INPUT OUTPUT: USD a million tokens (default: the model's list price)."""
    gpu_price: Dollars | None = None
    """USD an hour, for the hardware that serves a local model."""


class ScoringOptions(RaterOptions):
    by: Names = []
    """Break the scores down by this field. Repeatable."""
    parser: Parser = "robust"
    """Read replies by our rules, or by the benchmark authors' own."""
    baselines: Path | None = None
    """A table of other people's figures to show beside yours: model, subset, metric, value and source."""


class RunOptions(ScoringOptions, MoneyOptions, PaceOptions, LocalOptions, AskingOptions, LoadOptions, ModelOptions):
    out: Path | None = None
    """The run's folder (default: under runs/, named so that the same command finds it again)."""
    fresh: bool = False
    """Ask everything again, in a new folder. The same command without it then finds that run."""


class ResumeOptions(ScoringOptions, MoneyOptions, PaceOptions):
    """What may change when a run carries on. All else stays as it was."""

    model: Location | None = None
    """FILE.py:FUNCTION, for a run of a Python function: a run's folder never decides what code is run."""
    base_url: Names = []
    """The service's address, if it has changed. Repeatable."""
    scheduler: str | None = None
    """The Dask scheduler's address, if it has changed."""
    data: Location | None = None
    """Where the benchmark's files are, if they have moved."""
    images: Path | None = None
    """The folder that image paths start from, if it has moved."""
    limit: int | None = Field(default=None, ge=1)
    """A new number of items a subset."""
    repeats: int = Field(default=1, ge=1, le=1000)
    """A new number of repeats."""


class PredictionOptions(TableOptions):
    prediction_column: Names = []
    """A table's column of predictions (default: prediction). Repeatable."""
    reply_column: str | None = None
    """A table's column of raw replies, to be parsed."""


class ReportOptions(Options):
    html: Path | None = None
    """Write a report that works offline to this file."""
    markdown: Path | None = None
    """Write a Markdown table to this file."""
    latex: Path | None = None
    """Write a booktabs table to this file."""
    csv: Path | None = None
    """Write a CSV table to this file."""
    figures: Path | None = None
    """Write each chart to this folder, as PDF and PNG."""
    methods: Path | None = None
    """Write a paragraph for a paper's methods section to this file."""


class SourceOptions(PredictionOptions):
    images: Path | None = None
    """The folder of the images that the HTML report shows, if they have moved."""
    price: tuple[Dollars, Dollars] | None = None
    """INPUT OUTPUT: price a run's usage at this many USD a million tokens."""


class ScoreOptions(ReportOptions, ScoringOptions, SourceOptions):
    pass


class GateOptions(ScoreOptions):
    fail_if_worse: str | None = Field(default=None, min_length=1)
    """NAME: exit with code 4 if this model or group is surely below another by more than --tolerance."""


class CompareOptions(GateOptions):
    metric: str | None = None
    """What ranks the models (default: the benchmark's own)."""
    tolerance: float | None = Field(default=None, ge=0)
    """How far below the best still counts as good enough (default: 0.01 for compare, 0 for rank)."""
    subset: Names = []
    """Compare on this subset or domain only. Repeatable."""


class RankOptions(GateOptions):
    tolerance: float = Field(default=0, ge=0)
    """How far below another --fail-if-worse lets a group be, on the ranking's scale (default: 0)."""
    group_column: Columns = []
    """The column that says what made each image. For pairs, give it twice: image A's, then image B's."""
    subset: Names = []
    """Rank on this subset or attribute only. Repeatable."""
    random_sample: bool = False
    """The images that people rated were chosen at random, though not by `survey`."""


class StudyOptions(ReportOptions):
    """What belongs to a whole study. A flag takes the place of the file's key."""

    budget: Dollars | None = None
    """The most to spend, in USD, over all the models and all resumptions."""
    out: Path | None = None
    """The study's folder (default: under runs/, named after the file)."""
    baselines: Path | None = None
    """A table of other people's figures to show beside yours: model, subset, metric, value and source."""


class ExportOptions(SourceOptions):
    to: Path
    """The file to write: .csv, .xlsx, .jsonl or .parquet. With --keep, .html shows the cut."""
    calibrate: bool = False
    """Add each prediction mapped to the human scale. With several models, that is their blend."""
    keep: Annotated[str | int, BeforeValidator(share_or_count)] | None = None
    """Write only the best rows: a share of the scored ones, such as 10%, or a number."""
    per: Column | None = None
    """With --keep: the best for each value of this column, such as each prompt."""
    parser: Parser = "robust"
    """Read replies by our rules, or by the benchmark authors' own."""


class SurveyOptions(DataOptions):
    html: Path
    """The page to write."""
    attribute: Annotated[Names, AfterValidator(distinct_attributes)] = []
    """What people judge, such as beauty. Repeatable (default: the run's)."""
    prompt: str | None = None
    """Text that people see with each image. It may use {column}."""
    scale: Range | None = None
    """LOW HIGH: the scale that people rate on (default: that of the ratings so far, or 1 5)."""
    group_column: Columns = []
    """Draw the sample within each value of this column, such as each generator. For pairs, give it twice."""
    limit: int | None = Field(default=None, ge=1)
    """The size of the sample, or of each group's (default: 100, or 30 a group)."""
    unrated: bool = False
    """Leave out the items that people have rated already."""
    image_folder: bool = False
    """Put the images in a folder beside the page, and not inside it."""


class StatusOptions(Options):
    since: Day | None = None
    """Total the spending from this day on, in UTC, such as 2026-06-01."""
    until: Day | None = None
    """Total the spending up to and including this day."""


class ShowOptions(Options):
    status: Literal["scored", "unparsed", "refused", "truncated", "failed", "pending"] | None = None
    """Show the items that ended so."""
    worst: int | None = Field(default=None, ge=1)
    """Show this many of the items on which the model is furthest from the truth."""
    parser: Parser = "robust"
    """Read replies by our rules, or by the benchmark authors' own."""


class TuneOptions(LocalOptions, LoadOptions):
    model: Location = "google/siglip-base-patch16-224"
    """An image encoder, on which a scorer is fitted, or a local chat model, which is tuned by LoRA."""
    out: Path
    """The folder for the tuned model and its checkpoints."""
    steps: int | None = Field(default=None, ge=1)
    """Optimiser steps (default: one pass over the data)."""
    loss: Literal["soft", "plain"] = "soft"
    """The soft-label loss on digits, or plain cross-entropy."""
    test_data: Path | None = None
    """A table or folder of test images, none of which may be trained on."""
    batch_size: int = Field(default=8, ge=1)
    """Examples in an optimiser step."""
    learning_rate: float = Field(default=1e-4, gt=0)
    """The peak learning rate."""
    lora_rank: int = Field(default=64, ge=1)
    """The rank, and the alpha, of the LoRA matrices."""


def processor_settings(assignments: list[str]) -> dict[str, Any]:
    """KEY=VALUE pairs as keyword arguments. A value is JSON where it can be, else text."""
    settings = {}
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not key or not equals:
            raise SetupError(f"--processor-option takes KEY=VALUE, not '{assignment}'.")
        try:
            settings[key] = json.loads(value.lower() if value in ("True", "False") else value)
        except ValueError:
            settings[key] = value
    return settings
