"""From a benchmark's rows to a run's items: subsets, images that are there, shots and the sample."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from hashlib import blake2b
from itertools import chain, islice, zip_longest

import numpy as np
from numpy.typing import NDArray

from asyncbench.config.options import LoadOptions, TuneOptions
from asyncbench.core.columns import codes_of
from asyncbench.core.errors import SetupError
from asyncbench.core.images import ImageRef
from asyncbench.core.item_columns import Dataset, Items
from asyncbench.core.items import Item, Notice
from asyncbench.core.progress import tracked
from asyncbench.core.run_data import Asking
from asyncbench.datasets.image_files import ImageFinder
from asyncbench.datasets.ratings import has_ratings, with_ratings
from asyncbench.datasets.source import Source, chosen_subsets
from asyncbench.tables import quoted
from asyncbench.tasks.prompt_builder import PromptBuilder
from asyncbench.tasks.repeated_rows import merged_items, repeated_rows


def select(source: Source, options: LoadOptions, stored_shots: list[Item]) -> Dataset:
    finder = ImageFinder(source.image_root, source.repository)
    items, notices = _with_images(source, finder, options)
    if source.benchmark.name == "table":  # A built-in benchmark is scored by its published rows.
        items = merged_items(items, repeated_rows(items))
    # Shots that a run has shown must stay as they were, so a source that has truths keeps them until it is scored.
    has_own_shots = options.shots and any(item.has_truth for item in items)
    is_wanted = options.truths or isinstance(options, TuneOptions)
    if is_wanted and not has_own_shots and has_ratings(source.benchmark, options):
        rated = with_ratings(list(items), source.benchmark, source.image_root, options)
        items, source = Items(rated.items), replace(source, benchmark=rated.benchmark)
    shots = _shots(items, source, stored_shots, finder, options)
    if shots:
        shown = set(map(_pictures, shots))
        kept = items.where(_pictures(item) not in shown for item in items)
        if not kept:
            raise SetupError(f"--shots {options.shots} leaves no row to ask about. Give fewer.")
        if len(kept) < len(items):
            message = f"{len(items) - len(kept):,} rows are set aside, as their images are shown as examples."
            notices.append(Notice(code="rows_set_aside", message=message))
        items = kept
    rows, items = items, items.where(_chosen(items, source, options))
    finder.download(ref.name for item in chain(items, shots) for ref in item.images)
    return Dataset(
        benchmark=replace(source.benchmark, notices=(*source.benchmark.notices, *notices)),
        items=items,
        image_root=source.image_root,
        shots=shots,
        rows=rows,
        memory=source.memory,
    )


def _chosen(items: Items, source: Source, options: LoadOptions) -> NDArray[np.bool_]:
    """Of the first rows of each subset, a seeded sample."""
    if source.most_in_subset is None and options.limit is None:
        return np.ones(len(items), bool)
    subsets, names = codes_of(items.column("subset"))
    keys = items.column("cluster" if source.cluster_size else "key")
    limit = options.limit and options.limit * (source.cluster_size or 1)
    ranks = np.fromiter((seeded_rank("sample", options.seed, key) for key in keys), np.uint64)
    chosen = np.zeros(len(items), bool)
    for rows in np.split(subsets.argsort(kind="stable"), np.bincount(subsets).cumsum())[: len(names)]:
        first = rows[: source.most_in_subset]
        chosen[first[ranks[first].argsort()[:limit]]] = True
    return chosen


def _pictures(item: Item) -> frozenset[str]:
    return frozenset(ref.hash or ref.name for ref in item.images)


def _is_astray(rows: Items, finder: ImageFinder) -> NDArray[np.bool_]:
    """For each row, whether it names a file that is not there under just that name."""
    owners = array("q")

    def paths() -> Iterator[str]:
        for place, refs in enumerate(tracked(rows.column("images"), "Looking for the images", len(rows))):
            for ref in refs:
                if ref.is_file:
                    owners.append(place)
                    yield ref.name

    is_there = finder.has_each(paths())
    return np.bincount(np.asarray(owners)[~is_there], minlength=len(rows)) > 0


def _found(item: Item, finder: ImageFinder) -> Item | tuple[str, list[str]]:
    """The item with its files' real names; or the first name that fits no one file, with those that it fits."""
    for place, ref in enumerate(item.images):
        if ref.is_file and (fits := finder.fits(ref.name)) != [ref.name]:
            if len(fits) != 1:
                return ref.name, fits
            item = replace(item, images=(*item.images[:place], ImageRef(fits[0]), *item.images[place + 1 :]))
    return item


def _with_images(source: Source, finder: ImageFinder, options: LoadOptions) -> tuple[Items, list[Notice]]:
    subsets = set(chosen_subsets(source.benchmark.subsets, options.subset))
    place = source.place or (lambda index: source.items[index].subset)
    rows = Items.of(source.items)
    kept = np.fromiter((not options.subset or subset in subsets for subset in rows.column("subset")), bool)
    renamed, missing, astray = {}, [], np.flatnonzero(kept)[_is_astray(rows.where(kept), finder)]
    for index, item in zip(astray.tolist(), rows.take(astray), strict=True):
        if isinstance(found := _found(item, finder), Item):
            renamed[index] = found
        elif found[1]:
            listed = " and ".join(map(repr, sorted(found[1])))
            raise SetupError(f"{place(index)}: {found[0]!r} fits {listed}. Write the file's whole name.")
        else:
            kept[index] = False
            missing.append((index, found[0]))
    items = rows.replacing(renamed).where(kept)
    if renamed:
        _refuse_two_spellings(rows.where(kept), items)
    if not missing:
        return items, []

    index, first = missing[0]
    counted = f"{len(missing):,} of {len(missing) + len(items):,} rows"
    if items and options.skip_missing:
        message = f"{counted} are left out, as their images are not there. The first is {quoted(first, 200)}."
        return items, [Notice(code="skipped_rows", message=message)]
    problem = f"there is no image {quoted(first, 200)} in {finder.root}. {finder.hint(first)}"
    raise SetupError(
        f"{place(index)}: {problem if first else 'the cell is empty. '}"
        f"{counted} have no image. Correct the names, or give their folder with --images"
        + (", or leave those rows out with --skip-missing." if items else ".")
    )


def _refuse_two_spellings(typed: Items, found: Items) -> None:
    """Where ids differ only in letter case, a file that is missing would pass for another."""
    spellings: dict[str, str] = {}
    for own, real in zip(*(chain.from_iterable(rows.column("images")) for rows in (typed, found)), strict=True):
        if (first := spellings.setdefault(real.name, own.name)) != own.name:
            raise SetupError(
                f"{quoted(first, 200)} and {quoted(own.name, 200)} both lead to the file "
                f"{quoted(real.name, 200)}. If they are two images, add the other. If not, spell them alike."
            )


def _shots(items: Items, source: Source, stored: list[Item], finder: ImageFinder, options: LoadOptions) -> list[Item]:
    """A run keeps its stored shots. Only a subset that has none yet is given some."""
    if not options.shots and not stored:
        return []
    examples = [found for row in source.examples if isinstance(found := _found(row, finder), Item)]
    images = {row.key: row.images for row in chain(examples, items.with_keys({shot.key for shot in stored}))}
    shots = [replace(shot, images=images.get(shot.key, shot.images)) for shot in stored]
    if lost := next((shot.image for shot in shots if not isinstance(_found(shot, finder), Item)), None):
        raise SetupError(f"The run shows {lost!r} as an example, but it is not in {finder.root}. Put it back.")
    served, builder = {shot.subset for shot in shots}, PromptBuilder(source.benchmark, Asking())
    sizes = Counter(subset for subset in items.column("subset") if options.shots and subset not in served)
    spare, own = (_examples_by_subset(rows, builder) if sizes else {} for rows in (examples, items))
    for subset, size in sizes.items():
        if len(pool := spare[subset]) < options.shots:
            pool = own[subset]
            if len(pool) < options.shots or size == options.shots:
                raise SetupError(
                    f"--shots {options.shots} needs that many rows with a truth, and one more to ask about. "
                    f"The subset {subset!r} has {size} rows, {len(pool)} with a truth. Give fewer shots."
                )
        shots += _spread(pool, options.shots, lambda item: seeded_rank("shots", options.seed, item.key))
    return shots


def _spread(pool: list[Item], count: int, rank: Callable[[Item], int]) -> list[Item]:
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


def seeded_rank(purpose: str, seed: int, key: str) -> int:
    """By its key alone, so that no other row changes an item's place in the draw."""
    return int.from_bytes(blake2b(f"{purpose}:{seed}:{key}".encode(), digest_size=8).digest())


def _examples_by_subset(items: Iterable[Item], builder: PromptBuilder) -> dict[str, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        if builder.task(item).can_be_example(item):
            groups[item.subset].append(item)
    return groups
