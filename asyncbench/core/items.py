"""What a benchmark is made of."""

from dataclasses import dataclass, field
from typing import Any, Literal

import orjson
from xxhash import xxh3_64_intdigest

from asyncbench.core.images import ImageRef
from asyncbench.core.rows import row_dataclass

Scale = tuple[float, float]
Options = dict[str, str]
PeoplesAnswers = list[tuple[str, float | str]]
"""Each answer that people gave about one item, after its rater's name. The name is empty where it is unknown."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Notice:
    """Something that the user should know, under a code that scripts can rely on."""

    code: str
    message: str


@row_dataclass
class Item:
    """One row of a benchmark: its images, what is asked about them, and what people said."""

    key: str
    """Unique, and the same after rows are added or reordered, or the folder moves."""
    images: tuple[ImageRef, ...] = ()
    task: str = "rating"
    """The name of its kind of question."""
    prompt: str = ""
    """The whole text that the model sees. Where there are several images, `<image 2>` marks the second's place."""
    prefill: str | None = None
    subset: str = "all"
    scale: Scale | None = None
    options: Options | None = None
    truth: float | str | None = None
    truths: dict[str, float | None] | None = None
    """By attribute, where several are asked for."""
    part_of: str | None = None
    """The key of the row, where this item is one attribute of it."""
    cluster: str | None = None
    """Items that share one are not independent."""
    fields: dict[str, Any] = field(default_factory=dict)
    """The input's own columns, as JSON values. An image that a cell holds stands there by its name."""
    rows: tuple[tuple[int, dict[str, Any]], ...] | None = None
    """Where some of the input's rows repeat an item: the place and the columns of each row that this one stands for."""
    image_hash: str | None = None
    """Set where the images were seen to differ from those that a stored reply was about, and for a shot."""

    @property
    def image(self) -> str:
        """What people call its image, or its images."""
        return self.images[0].name if len(self.images) == 1 else " + ".join(ref.name for ref in self.images)

    @property
    def question(self) -> tuple[Any, ...]:
        """All that its requests depend on, apart from its images' bytes."""
        options, attributes = self.options and tuple(self.options.values()), self.truths and tuple(self.truths)
        return self.task, self.prompt, self.prefill, self.subset, self.scale, len(self.images), options, attributes

    @property
    def question_hash(self) -> int:
        return xxh3_64_intdigest(orjson.dumps(self.question))

    @property
    def has_truth(self) -> bool:
        return None not in self.truths.values() if self.truths else self.truth is not None


@dataclass(frozen=True, slots=True, kw_only=True)
class Band:
    """A label for the scores from `start` up to the next band's."""

    label: str
    start: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Subset:
    domain: str | None = None
    truth_scale: Scale | None = None
    """None where truth and reply can't be subtracted. Else it maps linearly onto the reply's scale."""
    nominal_scale: Scale | None = None
    """With no `truth_scale`, this puts a truth on the reply's scale for a shot or for tuning. No metric uses it."""
    bands: tuple[Band, ...] = ()
    """Ascending, on the reply's scale."""
    whole_truths: bool = False
    """A prediction is rounded before it is given a label."""
    truth_column: str | None = None
    """The user's column that holds its truths."""
    drawn: bool = False
    """Its items are pairs of the user's rows, and the better value in that column wins."""
    lower_is_better: bool | None = None
    """Whether its truths fall as the quality rises. None where the user hasn't said, and they are taken to rise."""
    rows: int | None = None
    """How many a named benchmark has, before any are left out."""
    levels: tuple[str, ...] = ()
    """Set where each cluster is one photograph at these strengths of a distortion. The field `level` says which."""

    @property
    def sign(self) -> int:
        """A truth times this rises with the quality."""
        return -1 if self.lower_is_better else 1

    def worst_to_best(self, scale: Scale) -> Scale:
        return (scale[1], scale[0]) if self.lower_is_better else scale


@dataclass(frozen=True, slots=True, kw_only=True)
class Published:
    """A figure that someone else measured."""

    model: str
    subset: str
    """A subset, a value of a breakdown, or `all`."""
    metric: str
    value: float
    source: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Benchmark:
    name: str
    """That of its TOML file, or `table`."""
    title: str
    citation: str = ""
    protocol: str = ""
    """How we follow its authors, and where we differ."""
    published: tuple[Published, ...] = ()
    metric: str
    """What ranks models, unless the user chooses."""
    subsets: dict[str, Subset]
    """All that the benchmark has, so that a mean over fewer can be marked as partial."""
    columns: tuple[str, ...] = ()
    """The order of the items' fields."""
    breakdowns: tuple[str, ...] = ()
    """Fields that scores are always broken down by."""
    notices: tuple[Notice, ...] = ()
    paper_rule: Literal["first_decimal", "first_number"] = "first_decimal"
    """How `--parser paper` reads a rating."""
    paper_metrics: tuple[str, ...] = ("srcc", "plcc")
    """What its authors' tables give for a subset of ratings."""
    revision: str | None = None
    """The commit of the Hub repository that it came from."""
    is_users_file: bool = False

    @property
    def is_shipped(self) -> bool:
        """Then its truths are known to rise with the quality, unless a subset says otherwise."""
        return self.name != "table" and not self.is_users_file


def first_key(key: str) -> str:
    """Rows that send the same request are keyed KEY, KEY//2 and so on. This is KEY for them all."""
    if "//" not in key:
        return key
    first, _, number = key.rpartition("//")
    return first if number.isdigit() else key


def rescaled(value: float, source: Scale, target: Scale) -> float:
    if source == target:
        return value
    return target[0] + (value - source[0]) * (target[1] - target[0]) / (source[1] - source[0])


def scale_text(scale: Scale) -> str:
    return f"{scale[0]:g} to {scale[1]:g}"
