"""What every benchmark's reader gives, and what the readers have in common."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path

from asyncbench.core.errors import SetupError
from asyncbench.core.items import Benchmark, Item, Subset
from asyncbench.datasets.repository import Repository
from asyncbench.tables import folded


@dataclass(frozen=True, slots=True, kw_only=True)
class Source:
    """A benchmark's rows, before their images are looked for and a sample is drawn."""

    benchmark: Benchmark
    items: list[Item]
    image_root: Path
    examples: list[Item] = field(default_factory=list)
    """Rows that shots may come from, and that are no items."""
    place: Callable[[int], str] | None = None
    """Where the file names the image of the item at an index."""
    memory: object = None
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


def numbered_repeats(keys: Iterable[str]) -> list[str]:
    # A path is normalised before it becomes a key, so none holds a double slash of its own.
    seen: dict[str, int] = {}
    distinct = []
    for key in keys:
        seen[key] = count = seen.get(key, 0) + 1
        distinct.append(key if count == 1 else f"{key}//{count}")
    return distinct


def clusters_by_image(names: list[str]) -> Sequence[str | None]:
    return names if len(set(names)) < len(names) else [None] * len(names)
