"""What `compare`, `study` and `rank` return. `--json` prints these, key for key."""

from typing import Literal

from asyncbench.core.items import Notice, Published
from asyncbench.core.printable import Printable, Tabular
from asyncbench.core.results import Estimate, Human, Panel, Versions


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
    """A study did not need to ask it about every item."""
    dropped: bool = False
    """The study ruled it out, and went on without it."""
    doubt: str | None = None
    """Why its score may flatter it, so that it can't be declared better than a rival."""
    shortfall: float | None = None
    """The most that it may be worse than any other model that may be the best."""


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


class Moved(Printable):
    """An item, with each run's answer."""

    key: str
    a: float | str | None
    b: float | str | None


class Noise(Printable):
    """How far apart two replies about one item are, on average. For choices, that is the chance that they differ."""

    between: float
    """One from each run."""
    within: float
    """Two repeats of one run."""
    excess: Estimate
    """`between` less `within`."""


class Agreement(Printable):
    """Between two runs' answers, on the items that both answered."""

    a: str
    b: str
    items: int
    changed: float | None = None
    """The share of the answers that differ."""
    srcc: float | None = None
    shift: float | None = None
    """The mean of `a`'s ratings less `b`'s."""
    low: float | None = None
    high: float | None = None
    served: dict[str, list[str]] = {}
    """For each of the two, the models that the service named."""
    dates: dict[str, str] = {}
    """For each of the two, the day in UTC of its last reply."""
    verdict: str | None = None
    """This and the rest are for two runs of one model, or the only two where neither has a score."""
    noise: Noise | None = None
    moved: list[Moved] = []
    """The items that moved most, furthest first."""


class Gate(Printable):
    """From `--fail-if-worse`."""

    name: str
    status: Literal["passed", "failed", "undecided"]
    tolerance: float
    detectable_drop: float | None
    """The smallest drop that these items would show at least four times in five."""
    verdict: str


class SubsetComparison(Printable):
    pairs: list[Pair]
    """Their intervals hold jointly over all the pairs of all the subsets."""
    human: Panel | Human | None = None
    """With raters' own scores, `model_srcc` is the best model's."""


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

    title: str = ""
    """The benchmark's full name, or the name of the user's table."""
    attributes: list[str] = []
    """What every model was asked to judge, where --attribute said so."""
    truth_columns: list[str] = []
    items: int = 0
    """How many there are to ask about."""
    metric: str
    best: str | None
    decided: bool
    tolerance: float
    contenders: list[str] = []
    """The other models that are not shown to be worse."""
    tied: list[str] = []
    """The contenders, once the comparison is decided."""
    cheapest: str | None = None
    """The cheapest model that is shown to be within the tolerance of the best."""
    cost_usd: float | None = None
    method: str
    models: list[Standing]
    pairs: list[Pair]
    subsets: dict[str, SubsetComparison] = {}
    wordings: Wordings | None = None
    agreement: list[Agreement] = []
    gate: Gate | None = None
    published: list[Published] = []
    """Other people's figures for the same rows, by the same metric."""
    warnings: list[Notice] = []
    versions: Versions
    study: str | None = None
    complete: bool = True
    stopped: Notice | None = None
    resume_command: str | None = None
    survey_command: str | None = None
    """It would collect the ratings that the verdict lacks."""

    @property
    def winner(self) -> str | None:
        """The best, if that is decided and it had a rival."""
        return self.best if self.decided and len(self.models) > 1 else None


class Overall(Printable):
    name: str
    mean_rank: float | None
    """Over the benchmarks in `ranked`. None if there are none."""
    cost_usd: float | None


class MainTable(Comparison):
    """A comparison over several benchmarks. It has a `best` only if one model is decided to be that on each."""

    benchmarks: dict[str, Comparison]
    overall: list[Overall]
    """Best first."""
    ranked: list[str] = []
    """The benchmarks that every model ran, and whose leaders' scores are not in doubt."""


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
    rated_mean: float | None = None
    """The plain mean of people's ratings of those."""
    more_ratings: int | None = None
    """Its part of the ranking's `more_ratings`."""
    model_mean: float | None = None
    """Uncorrected, on the model's scale."""
    wins: float | None = None
    """A tie counts as half."""


class Ranking(Tabular):
    """From `rank`, best group first."""

    run: str
    name: str
    """The judge: a model, or a table's column."""
    title: str = ""
    cost_usd: float | None = None
    cluster_column: str | None = None
    clusters: int = 0
    """How many values that column has."""
    columns: list[str]
    """The fields that name an item's group, or the groups of a pair's two sides."""
    measure: Literal["human_mean", "model_mean", "strength"]
    method: str
    best: str | None
    decided: bool
    tied: list[str] = []
    """The groups that are not shown to be below the best."""
    judges_best: str | None = None
    """Where people's ratings correct the judge's: the group that the judge alone would put first."""
    groups: list[Group]
    pairs: list[Pair]
    wins: dict[str, dict[str, float]] = {}
    """For votes: how often each group beat each that it met. A tie counts as half."""
    narrowing: float | None = None
    """The share by which the model made the intervals narrower than people's ratings alone would."""
    more_ratings: int | None = None
    """About how many more would decide the top place. None where rating every row would not."""
    survey_command: str | None = None
    """It would collect the ratings that the verdict lacks."""
    gate: Gate | None = None
    subsets: dict[str, "Ranking"] = {}
    """Where there are several subsets or attributes, each one's own ranking."""
    by: dict[str, dict[str, "Ranking"]] = {}
    warnings: list[Notice] = []
    versions: Versions
