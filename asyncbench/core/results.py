"""What the commands return about single runs. `--json` prints these, key for key."""

from importlib.metadata import version
from typing import Any

from pydantic import Field

from asyncbench.core.items import Notice, Published, Scale
from asyncbench.core.printable import Printable, Tabular

PARSER_VERSION = 4
"""Raised with any change that makes some reply read differently."""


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
    """From means and their spread: a lower bound on one person's correlation, and a perfect model's."""

    one_rater: float | None
    ceiling: float | None


class Rater(Printable):
    name: str
    items: int
    srcc: float | None
    """With the mean of the other raters, as is `model_srcc`, on the same items."""
    model_srcc: float | None
    bias: float | None
    inconsistency: float | None
    repeat_difference: float | None
    """How far apart their ratings of one item are on average, where they rated some twice."""
    seems_random: bool


class Panel(Human):
    """From raters' own scores. `one_rater` is the mean of their `srcc`."""

    raters: list[Rater]


class Level(Printable):
    level: int
    strength: str
    mean: float | None
    """The judge's mean rating."""
    rated_lower: Estimate
    """The share of the photographs that it rated lower than their originals, a tie counting as half."""


class Sensitivity(Printable):
    """How a judge's ratings follow one distortion."""

    levels: list[Level]
    first_noticed: int | None
    """From this level on, `rated_lower` is surely above a half."""
    verdict: str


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
    human: Panel | Human | None = None
    """For a subset, given raters' own scores, or `--sd-column` and `--raters-column`."""


class Result(Tabular):
    """From `run`, `resume`, `score` and `status RUN`."""

    run: str
    name: str
    benchmark: str
    title: str = ""
    """The benchmark's full name, or the name of the user's table."""
    truth_columns: list[str] = []
    """Empty for a built-in benchmark, whose truths are its own."""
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
    distortions: dict[str, Sensitivity] = {}
    published: list[Published] = []
    """Other people's figures for the same rows."""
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
    miss: str | None
    """In words, such as "too high by 1.5 SD"."""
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


class TierPlan(Printable):
    cost_usd: CostRange


class BatchPlan(TierPlan):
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
    """As the command would ask. The next three are for each way of asking that the service has."""
    live: TierPlan | None = None
    flex: TierPlan | None = None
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


class Spent(Printable):
    """By all the runs that are listed, from one day to another in UTC."""

    since: str | None = None
    until: str | None = None
    total_usd: float = 0
    """For the replies whose cost is known."""
    by_model: dict[str, float | None] = {}
    by_date: dict[str, float] = {}
    unpriced_replies: int = 0
    unconfirmed_usd: float | None = 0
    """What attempts that got no reply may have cost as well."""


class RunList(Tabular):
    """From `status` with no run, newest first."""

    runs: list[RunStatus]
    spent: Spent = Spent()
    warnings: list[Notice] = []


class Learnt(Printable):
    """How well a scorer agrees with one attribute's labels, by cross-validation."""

    labels: int
    srcc: Estimate | None
    accuracy: Estimate | None
    """For pairs, in the place of the SRCC. The figures below are of the same kind."""
    curve: dict[int, float | None]
    """By the number of labels that it learnt from."""
    people: Estimate
    """Where a run taught it: its agreement with the truths that the run has."""
    judge_with_people: Estimate
    """That run's own, on the same items."""


class Tuned(Tabular):
    model: str
    """The folder to pass as `--model`."""
    base_model: str
    examples: int
    steps: int = 0
    losses: list[float] = []
    attributes: dict[str, Learnt] = {}
    """This and the rest are for a scorer."""
    cross_validated_srcc: float | None = None
    """The attributes' mean."""
    groups: int | None = None
    """How many sets of images were held out whole: clusters, and copies of one image."""
    taught_by: str | None = None
    """The judge, where the labels are a run's predictions."""
