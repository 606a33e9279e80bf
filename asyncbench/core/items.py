"""What a benchmark is made of."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Scale = tuple[float, float]
Options = dict[str, str]


@dataclass(frozen=True, slots=True, kw_only=True)
class Notice:
    """Something that the user should know, under a code that scripts can rely on."""

    code: str
    message: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Item:
    """One image, to be rated (`scale`) or asked about (`options`)."""

    key: str
    """Unique, and the same after rows are added or reordered, or the folder moves."""
    image: str
    """A path with forward slashes, from the dataset's image root."""
    prompt: str = ""
    """The whole text that the model sees."""
    subset: str = "all"
    scale: Scale | None = None
    options: Options | None = None
    truth: float | str | None = None
    cluster: str | None = None
    """Items that share one are not independent."""
    fields: dict[str, Any] = field(default_factory=dict)
    """The input's own columns, as JSON values."""
    image_hash: str | None = None
    """Set where the file was seen to differ from one that a stored reply was about."""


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
    bands: tuple[Band, ...] = ()
    """Ascending, on the reply's scale."""
    whole_truths: bool = False
    """A prediction is rounded before it is given a label."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Benchmark:
    name: str
    """`starter`, `cogip`, `unipercept-vr`, `unipercept-vqa` or `table`."""
    title: str
    metric: str
    """What ranks models, unless the user chooses."""
    subsets: dict[str, Subset]
    """All that the benchmark has, so that a mean over fewer can be marked as partial."""
    columns: tuple[str, ...] = ()
    """The order of the items' fields."""
    breakdowns: tuple[str, ...] = ()
    """Fields that scores are always broken down by."""
    notices: tuple[Notice, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Dataset:
    benchmark: Benchmark
    items: list[Item]
    """In the input's order."""
    image_root: Path
    shots: list[Item] = field(default_factory=list)
    """Worked examples. An item is shown those of its own subset."""


def rotated_letters(options: Options, rotation: int) -> dict[str, str]:
    """For each letter shown in a rotation, the letter that its option has in the data."""
    letters = list(options)
    return {letter: letters[(place + rotation) % len(letters)] for place, letter in enumerate(letters)}


def rotated_options(options: Options, rotation: int) -> Options:
    return {shown: options[own] for shown, own in rotated_letters(options, rotation).items()}


def rotation_count(item: Item, *, rotate: bool) -> int:
    return len(item.options) if rotate and item.options else 1
