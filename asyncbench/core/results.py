"""What the commands return. `--json` prints these, key for key."""

from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr

from asyncbench.core.evidence import Evidence
from asyncbench.core.items import Notice, Scale

if TYPE_CHECKING:
    import pandas

PARSER_VERSION = 2
"""Raised with any change that makes some reply read differently."""


class Printable(BaseModel):
    """Read by attribute, or by key like the JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def __getitem__(self, key: str) -> Any:
        return self.model_dump(mode="json", include={key})[key]


class Tabular(Printable):
    """A whole command's result. It shows itself as tables, and the reports are imported only when it does."""

    _evidences: Sequence[Evidence] = PrivateAttr(default=())
    """What it was scored from, so that it can stand for that in a later call."""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        return str(_notebook().as_text(self))

    def __str__(self) -> str:
        return repr(self)

    def _repr_html_(self) -> str:
        return str(_notebook().as_html(self))

    def to_pandas(self) -> "pandas.DataFrame":
        """A result gives the rows and columns of `export`. A comparison, a ranking or a list gives a row an entry."""
        frame: pandas.DataFrame = _notebook().as_frame(self)
        return frame


def _notebook() -> ModuleType:
    return import_module("asyncbench.reports.notebook")


class Versions(Printable):
    asyncbench: str = Field(default_factory=lambda: version("asyncbench"))
    parser: str = "robust"
    parser_version: int = PARSER_VERSION


class Estimate(Printable):
    """A value and its 95% interval. What is undefined is None."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    n: int = 0
    worst: float | None = None
    """With `best`: how far the unreadable replies could move the value. None where there are none."""
    best: float | None = None


class Counts(Printable):
    items: int = 0
    scored: int = 0
    unparsed: int = 0
    refused: int = 0
    truncated: int = 0
    failed: int = 0
    pending: int = 0


class Spread(Printable):
    """What the model answered, whatever the truth."""

    mean: float | None = None
    sd: float | None = None
    min: float | None = None
    median: float | None = None
    max: float | None = None
    choices: dict[str, int] = {}


class Human(Printable):
    """The correlation that one person would reach with people's consensus, and a perfect model with their means."""

    one_rater: float | None
    ceiling: float | None


class Scores(Printable):
    """For one subset, one domain, or one value of a field."""

    counts: Counts
    parse_failure_rate: float | None
    metrics: dict[str, Estimate]
    spread: Spread = Spread()
    without_truth: int = 0
    chance: float | None = None
    scale: Scale | None = None
    """The scale that `mae` and `mse` are on."""
    truth_scale: Scale | None = None
    """Where it differs: the scale of `mae_truth_scale` and `mse_truth_scale`."""
    domain: str | None = None
    partial: bool = False
    human: Human | None = None
    """For a subset, given `--sd-column` and `--raters-column`."""


class Result(Tabular):
    """From `run`, `resume`, `score` and `status RUN`."""

    run: str
    name: str
    benchmark: str
    title: str = ""
    """The benchmark's full name, or the name of the user's table."""
    complete: bool
    counts: Counts
    parse_failure_rate: float | None
    requests: int
    cost_usd: float | None
    unconfirmed_usd: float | None
    metric: str
    overall: dict[str, Estimate]
    partial: bool = False
    subsets: dict[str, Scores]
    domains: dict[str, Scores] = {}
    by: dict[str, dict[str, Scores]] = {}
    rules: dict[str, int] = {}
    """How many replies each rule read."""
    unreadable: dict[str, int] = {}
    """How many replies went unread, by reason."""
    warnings: list[Notice] = []
    settings: dict[str, Any] = {}
    versions: Versions
    running: bool = False
    stopped: Notice | None = None
    budget_usd: float | None = None
    resume_command: str | None = None


class Standing(Printable):
    name: str
    run: str
    value: float | None
    low: float | None
    high: float | None
    items: int
    """How many items the value rests on."""
    requests: int
    cost_usd: float | None
    cost_per_1000_usd: float | None = None
    latency_s: float | None = None
    """The median."""
    parse_failure_rate: float | None = None
    group: str = ""
    """Models that share a letter can't be told apart."""
    stopped_early: bool = False


class Pair(Printable):
    """`a` less `b`, on the items that both have scored."""

    a: str
    b: str
    difference: float | None
    low: float | None
    high: float | None
    items: int

    @property
    def apart(self) -> bool:
        return self.low is not None and self.high is not None and not self.low <= 0 <= self.high


class SubsetComparison(Printable):
    pairs: list[Pair]
    """Their intervals hold jointly over all the pairs of all the subsets."""
    human: Human | None = None


class Wordings(Printable):
    """A study's models by its prompts. The runs are named MODEL/PROMPT."""

    values: dict[str, dict[str, Estimate]]
    """By model, then by prompt."""
    shares: dict[str, float] = {}
    """How the variance of the values divides among `model`, `wording` and `interaction`."""
    same_order: bool | None = None
    """Whether every prompt puts the models in one order. None with one model."""
    reversals: list[tuple[str, str]] = []
    """Two models of which each is surely the better under some prompt."""
    held_out: float | None = None
    """What the best run scores on items that had no part in choosing it."""


class Comparison(Tabular):
    """From `compare` and `study`, best model first."""

    metric: str
    best: str | None
    decided: bool
    tolerance: float
    tied: list[str] = []
    cheapest: str | None = None
    """The cheapest model that is shown to be within the tolerance of the best."""
    method: str
    models: list[Standing]
    pairs: list[Pair]
    subsets: dict[str, SubsetComparison] = {}
    wordings: Wordings | None = None
    warnings: list[Notice] = []
    versions: Versions
    study: str | None = None
    complete: bool = True
    stopped: Notice | None = None
    resume_command: str | None = None


class Group(Printable):
    """What made some of the images: a generator, a codec, a camera."""

    name: str
    value: float | None
    low: float | None
    high: float | None
    items: int
    """Its rows, or the votes that it took part in."""
    letters: str = ""
    """Groups that share one can't be told apart."""
    rated: int | None = None
    """How many of its rows people rated."""
    model_mean: float | None = None
    """Uncorrected, on the model's scale."""
    wins: float | None = None
    """A tie counts as half."""


class Ranking(Tabular):
    """From `rank`, best group first."""

    run: str
    name: str
    """The judge: a model, or a table's column."""
    columns: list[str]
    """The fields that name an item's group, or the groups of a pair's two sides."""
    measure: Literal["human_mean", "model_mean", "strength"]
    method: str
    best: str | None
    decided: bool
    tied: list[str] = []
    """The groups that are not shown to be below the best."""
    groups: list[Group]
    pairs: list[Pair]
    narrowing: float | None = None
    """The share by which the model made the intervals narrower than people's ratings alone would."""
    more_ratings: int | None = None
    """About how many more would decide the top place. None where rating every row would not."""
    subsets: dict[str, "Ranking"] = {}
    """Where there are several subsets or attributes, each one's own ranking."""
    by: dict[str, dict[str, "Ranking"]] = {}
    warnings: list[Notice] = []
    versions: Versions


class ScoredColumns(Tabular):
    """From `score FILE` with several prediction columns."""

    columns: dict[str, Result]


class Said(Printable):
    """One message of a request. The role `prefill` is the start of the reply, which the model continues."""

    role: str
    text: str


class ShownReply(Printable):
    repeat: int
    variant: str
    request: list[Said]
    text: str | None
    """None where no reply has come."""
    reasoning: str | None = None
    finish: str | None = None
    token_probs: dict[str, float] | None = None
    value: float | str | None = None
    letter_in_data: str | None = None
    """Where the variant shows the options or images in another order: the letter that `value` has in the data."""
    rule: str | None = None
    reason: str | None = None


class ShownItem(Printable):
    key: str
    images: list[str]
    subset: str
    status: str
    prediction: float | str | None
    truth: float | str | None
    error: str | None
    replies: list[ShownReply]


class Shown(Tabular):
    """From `show`."""

    run: str
    items: list[ShownItem]
    more: int = 0
    """How many other items fit."""


class CostRange(Printable):
    expected: float | None
    at_most: float | None


class BatchPlan(Printable):
    cost_usd: CostRange
    waves: int | None
    one_wave_budget_usd: float | None


class Plan(Tabular):
    """From `plan`: what is left to ask."""

    name: str
    run: str
    requests: int
    answered: int = 0
    input_tokens: int
    output_tokens_at_most: int
    cost_usd: CostRange
    batch: BatchPlan | None = None
    time_s: float | None = None
    request: list[Said] = []
    """The first one, whole."""
    models: list["Plan"] = []
    warnings: list[Notice] = []


class RunStatus(Printable):
    run: str
    name: str
    benchmark: str
    items: int
    answered: int
    failed: int
    complete: bool
    running: bool
    cost_usd: float | None
    unconfirmed_usd: float | None
    stopped: Notice | None
    resume_command: str | None
    updated: str | None = None
    """When its last reply came, or else when it was made, in ISO 8601."""


class RunList(Tabular):
    """From `status` with no run, newest first."""

    runs: list[RunStatus]
    warnings: list[Notice] = []


class Tuned(Tabular):
    model: str
    """The folder to pass as `--model`."""
    base_model: str
    examples: int
    steps: int
    losses: list[float]
