"""From a benchmark's rows to a run's items: subsets, images that are there, shots and the sample."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from hashlib import blake2b
from heapq import nsmallest
from itertools import chain, islice, zip_longest

from asyncbench.config.options import LoadOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Dataset, Item, Notice
from asyncbench.datasets.image_files import ImageFinder
from asyncbench.datasets.source import Source, chosen_subsets


def select(source: Source, options: LoadOptions, stored_shots: list[Item]) -> Dataset:
    finder = ImageFinder(source.image_root)
    items, notices = _with_images(source, finder, options)
    shots = _shots(items, source.examples, stored_shots, finder, options)
    if shots:
        shown = {shot.image for shot in shots}
        kept = [item for item in items if item.image not in shown]
        if not kept:
            raise SetupError(f"--shots {options.shots} leaves no row to ask about. Give fewer.")
        if len(kept) < len(items):
            message = f"{len(items) - len(kept):,} rows are set aside, as their images are shown as examples."
            notices.append(Notice(code="rows_set_aside", message=message))
        items = kept
    if options.limit is not None:
        rank = _seeded_rank("sample", options.seed)
        groups = _by_subset(items).values()
        sample = {item.key for group in groups for item in nsmallest(options.limit, group, key=rank)}
        items = [item for item in items if item.key in sample]
    benchmark = replace(source.benchmark, notices=(*source.benchmark.notices, *notices))
    return Dataset(benchmark=benchmark, items=items, image_root=source.image_root, shots=shots)


def _with_images(source: Source, finder: ImageFinder, options: LoadOptions) -> tuple[list[Item], list[Notice]]:
    subsets = set(chosen_subsets(source.benchmark.subsets, options.subset))
    place = source.place or (lambda index: source.items[index].subset)
    items, missing = [], []
    for index, item in enumerate(source.items):
        if item.subset not in subsets:
            continue
        fits = finder.fits(item.image)
        if len(fits) > 1:
            listed = " and ".join(map(repr, sorted(fits)))
            raise SetupError(f"{place(index)}: {item.image!r} fits {listed}. Write the file's whole name.")
        if fits:
            items.append(item if fits[0] == item.image else replace(item, image=fits[0]))
        else:
            missing.append(index)
    if not missing:
        return items, []

    first = source.items[missing[0]].image
    counted = f"{len(missing):,} of {len(missing) + len(items):,} rows"
    if items and options.skip_missing:
        message = f"{counted} are left out, as their images are not there. The first is {first[:200]!r}."
        return items, [Notice(code="skipped_rows", message=message)]
    nearest = ", ".join(map(repr, finder.nearest(first)))
    raise SetupError(
        f"{place(missing[0])}: there is no image {first[:200]!r} in {finder.root}. "
        + (f"The nearest files are {nearest}. " if nearest else "")
        + f"{counted} have no image. Correct the names, or give their folder with --images"
        + (", or leave those rows out with --skip-missing." if items else ".")
    )


def _shots(
    items: list[Item], examples: list[Item], stored: list[Item], finder: ImageFinder, options: LoadOptions
) -> list[Item]:
    """A run keeps its stored shots. Only a subset that has none yet is given some."""
    if not options.shots and not stored:
        return []
    examples = [replace(row, image=fits[0]) for row in examples if len(fits := finder.fits(row.image)) == 1]
    images = {row.key: row.image for row in chain(examples, items)}
    shots = [replace(shot, image=images.get(shot.key, shot.image)) for shot in stored]
    if lost := next((shot.image for shot in shots if not finder.fits(shot.image)), None):
        raise SetupError(f"The run shows {lost!r} as an example, but it is not in {finder.root}. Put it back.")
    spare, served = _by_subset(examples), {shot.subset for shot in shots}
    for subset, rows in _by_subset(items).items():
        if subset in served or not options.shots:
            continue
        pool = [row for row in spare[subset] if row.truth is not None]
        if len(pool) < options.shots:
            pool = [row for row in rows if row.truth is not None]
            if len(pool) < options.shots or len(rows) == options.shots:
                raise SetupError(
                    f"--shots {options.shots} needs that many rows with a truth, and one more to ask about. "
                    f"The subset {subset!r} has {len(rows)} rows, {len(pool)} with a truth. Give fewer shots."
                )
        shots += _spread(pool, options.shots, _seeded_rank("shots", options.seed))
    return shots


def _spread(pool: list[Item], count: int, rank: Callable[[Item], bytes]) -> list[Item]:
    """Draw in turn from equal stretches of the truths' range, or from each right letter."""
    ratings = [row.truth for row in pool if isinstance(row.truth, float)]
    low, high = min(ratings, default=0), max(ratings, default=0)
    strata: dict[object, list[Item]] = defaultdict(list)
    for row in sorted(pool, key=rank):
        if isinstance(row.truth, float) and high > low:
            strata[min(count - 1, int((row.truth - low) / (high - low) * count))].append(row)
        else:
            strata[row.truth].append(row)
    in_turn = filter(None, chain.from_iterable(zip_longest(*strata.values())))
    # In the order of their ranks, so that the examples show no trend for a model to continue.
    return sorted(islice(in_turn, count), key=rank)


def _seeded_rank(purpose: str, seed: int) -> Callable[[Item], bytes]:
    """By its key alone, so that no other row changes an item's place in the draw."""
    return lambda item: blake2b(f"{purpose}:{seed}:{item.key}".encode(), digest_size=8).digest()


def _by_subset(items: Iterable[Item]) -> defaultdict[str, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[item.subset].append(item)
    return groups
