"""What every benchmark's reader gives, and what the readers have in common."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path

from asyncbench.core.columns import repeated_hashes
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Benchmark, Item, Subset
from asyncbench.core.values import Values
from asyncbench.datasets.repository import Repository
from asyncbench.tables import folded


@dataclass(frozen=True, slots=True, kw_only=True)
class Source:
    """A benchmark's rows, before their images are looked for and a sample is drawn."""

    benchmark: Benchmark
    items: Sequence[Item]
    image_root: Path
    examples: list[Item] = field(default_factory=list)
    """Rows that shots may come from, and that are no items."""
    place: Callable[[int], str] | None = None
    """Where the file names the image of the item at an index."""
    memory: object = None
    most_in_subset: int | None = None
    """Rows beyond this many are no part of the command, like those that `--limit` doesn't draw."""
    cluster_size: int | None = None
    """Set where `--limit` draws whole clusters, each of which has this many rows in a subset."""
    repository: Repository | None = None
    """Where it is on the Hub, image files are downloaded once the items are chosen."""


def chosen_subsets(subsets: dict[str, Subset], wanted: Sequence[str]) -> list[str]:
    chosen: set[str] = set()
    for name in wanted:
        fits = [s for s, about in subsets.items() if folded(name) in (folded(s), folded(about.domain or s))]
        if not fits:
            names = dict.fromkeys([*subsets, *(about.domain for about in subsets.values() if about.domain)])
            raise SetupError(f"There is no subset {name!r}. Give --subset one of: {', '.join(list(names)[:40])}.")
        chosen.update([name] if name in subsets else fits)
    return [subset for subset in subsets if subset in chosen or not wanted]


def item_key(image_name: str, asked: Sequence[str]) -> str:
    """`asked` is what the row itself adds to the request, such as its question."""
    if not asked:
        return image_name
    words = "\0".join(" ".join(text.split()) for text in asked)
    return f"{image_name}#{blake2b(words.encode(), digest_size=5).hexdigest()}"


def numbered_repeats(keys: Iterable[str]) -> Sequence[str]:
    """The second row with a key is KEY//2. A path is normalised first, so none holds a double slash of its own."""
    keys, counts = Values(keys), Counter[str]()
    repeated = repeated_hashes(keys)

    def numbered(key: str) -> str:
        counts[key] += 1
        return key if counts[key] == 1 else f"{key}//{counts[key]}"

    return Values(numbered(key) if hash(key) in repeated else key for key in keys) if repeated else keys


def clusters_by_image(names: Sequence[str]) -> Sequence[str | None]:
    repeated = repeated_hashes(names)
    return Values(name if hash(name) in repeated else None for name in names) if repeated else [None] * len(names)
