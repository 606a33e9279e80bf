"""A run is scored against its table's present truths. No request depends on them, so nothing is bought again."""

from dataclasses import replace

from asyncbench.config.options import RunOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.item_columns import Items
from asyncbench.core.items import Benchmark, Item, Notice
from asyncbench.datasets.loading import load_source
from asyncbench.images.store import ImageStore
from asyncbench.runner.image_changes import current_hash
from asyncbench.runner.loading import wording_of
from asyncbench.store.manifest import stamp_of
from asyncbench.store.run import Run
from asyncbench.tasks.repeated_rows import merged_items, repeated_rows

_ABOUT_TRUTHS = ("truth_scale_unknown", "no_truth_column")


def join_present_truths(run: Run) -> None:
    manifest, stamp = run.manifest, stamp_of(run.manifest.source)
    try:
        benchmark, rows = _present_rows(run)
        changed, corrected, gone = _changes(run, rows)
    except SetupError as error:
        message = f"The run's own copy of the truths is used, since its table can't be read as it was: {error}"
        run.notices.append(Notice(code="stored_truths", message=message))
        return
    run.replace_items(changed)
    run.update(source_stamp=stamp, benchmark=_with_truths_of(benchmark, manifest.benchmark))
    if corrected or gone:
        message = (
            f"{manifest.source} has changed since the run read it. Its present truths are used: {corrected:,} differ"
        )
        lost = f", and {gone:,} items have none, as their rows have gone or their images have changed" if gone else ""
        run.notices.append(Notice(code="truths_changed", message=f"{message}{lost}."))


def _changes(run: Run, rows: Items) -> tuple[dict[int, Item], int, int]:
    """The items that differ, by their places; how many have another truth; and how many the table no longer has."""
    by_key = {row.key: row for row in rows.with_keys(set(run.items.column("key")))}
    images = ImageStore(run.manifest.image_root)
    changed, corrected, gone = {}, 0, 0
    for place, (item, replies) in enumerate(run.answers.about(run.items)):
        row = by_key.get(item.key)
        is_corrected = row is not None and (row.truth, row.truths) != (item.truth, item.truths)
        seen = {reply.image_hash for reply in run.counting(item, replies).values()} if is_corrected else ()
        # A new truth that came with a new image says nothing of the old reply.
        if row is None or (seen and current_hash(item, images) not in (None, *seen)):
            changed[place] = replace(item, truth=None, truths=item.truths and dict.fromkeys(item.truths))
            gone += 1
        elif (joined := _joined(item, row)) != item:
            changed[place] = joined
            corrected += is_corrected
    if 2 * gone > len(run.items):
        raise SetupError("most of the run's rows have gone, or their images have changed.")
    return changed, corrected, gone


def _present_rows(run: Run) -> tuple[Benchmark, Items]:
    manifest = run.manifest
    options = RunOptions.checked(manifest.options | {"prompt": manifest.spec.prompt, "images": manifest.image_root})
    source = load_source(manifest.source, wording_of(options, manifest.spec, run.folder, manifest))
    for name, subset in source.benchmark.subsets.items():
        stored = manifest.benchmark.subsets.get(name)
        if stored and stored.truth_column and not subset.truth_column:
            raise SetupError(f"{manifest.source} has no column {stored.truth_column!r}.")
    return source.benchmark, merged_items(source.items, repeated_rows(source.items))


def _joined(item: Item, row: Item) -> Item:
    return replace(item, truth=row.truth, truths=row.truths, fields=row.fields, rows=row.rows, cluster=row.cluster)


def _with_truths_of(present: Benchmark, stored: Benchmark) -> Benchmark:
    notices = [notice for notice in stored.notices if notice.code not in _ABOUT_TRUTHS]
    notices += (notice for notice in present.notices if notice.code in _ABOUT_TRUTHS)
    subsets = {name: present.subsets.get(name, subset) for name, subset in stored.subsets.items()}
    return replace(stored, subsets=subsets, columns=present.columns, notices=tuple(notices))
