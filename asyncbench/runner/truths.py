"""Truths are joined to a run when it is scored. No request depends on them, so nothing is bought again."""

from dataclasses import replace
from pathlib import Path

from asyncbench.config.options import TRUTH_OPTIONS, LoadOptions, RankOptions, RunOptions, TableOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.evidence import Answer, Evidence
from asyncbench.core.item_columns import Items
from asyncbench.core.items import Benchmark, Item, Notice
from asyncbench.datasets import load_source
from asyncbench.datasets.predictions import PEOPLE
from asyncbench.datasets.ratings import has_ratings, with_ratings
from asyncbench.images.store import ImageStore
from asyncbench.runner.image_changes import current_hash
from asyncbench.runner.loading import stamp_of, wording_of
from asyncbench.store.run import Run
from asyncbench.tasks.repeated_rows import merged_items, repeated_rows

_ABOUT_TRUTHS = ("truth_scale_unknown", "no_truth_column")


def with_peoples_ratings(evidence: Evidence, flags: TableOptions | None = None) -> Evidence:
    """With the truths of --truths or of each rater's own scores: as these flags say, or else as the run was told."""
    given = flags.model_dump(include=set(TRUTH_OPTIONS), exclude_unset=True) if flags else {}
    stored = {name: value for name, value in evidence.options.items() if name in LoadOptions.model_fields}
    if given.get("truths"):  # What the run was told of its own truths says nothing of these.
        stored = {name: value for name, value in stored.items() if name not in TRUTH_OPTIONS - {"image_column"}}
    options = LoadOptions.checked(stored | given)
    if not has_ratings(evidence.benchmark, options):
        return evidence
    evidence = evidence.in_memory()
    try:
        rated = with_ratings(list(evidence.items), evidence.benchmark, evidence.image_root or Path(), options)
    except SetupError as error:
        if given or not stored.get("truths"):
            raise
        message = f"The run's own copy of the truths is used, since its --truths can't be read as they were: {error}"
        return replace(evidence, notices=(*evidence.notices, Notice(code="stored_truths", message=message)))
    joined = replace(evidence, items=rated.items, benchmark=rated.benchmark, ratings=rated.answers)
    joined = replace(joined, options=evidence.options | options.model_dump(mode="json", include=set(TRUTH_OPTIONS)))
    before, after = (each.benchmark.subsets[rated.items[0].subset].truth_column for each in (evidence, joined))
    if evidence.settings or evidence.name != (before or PEOPLE) or not isinstance(flags, RankOptions):
        return joined
    # With no model, people's own ratings stand in the place of its answers.
    answers = {item.key: [Answer(value=item.truth)] for item in rated.items}
    return replace(joined, answers=answers, name=after or PEOPLE)


def join_present_truths(run: Run) -> None:
    """If the run's table is there, and has been saved since the run read it."""
    manifest = run.manifest
    stamp = stamp_of(manifest.source)
    if manifest.benchmark.name != "table" or manifest.options.get("truths") or stamp in (None, manifest.source_stamp):
        return
    try:
        benchmark, rows = _present_rows(run)
    except SetupError as error:
        message = f"The run's own copy of the truths is used, since its table can't be read as it was: {error}"
        run.notices.append(Notice(code="stored_truths", message=message))
        return
    by_key = {row.key: row for row in rows.with_keys(set(run.items.column("key")))}
    images = ImageStore(manifest.image_root)
    changed, corrected, kept = {}, 0, 0
    for place, (item, replies) in enumerate(run.with_replies(run.items)):
        row = by_key.get(item.key)
        is_corrected = row is not None and (row.truth, row.truths) != (item.truth, item.truths)
        seen = {reply.image_hash for reply in run.counting(item, replies).values()}
        # A new truth that came with a new image says nothing of the old reply.
        if row is None or (is_corrected and seen and current_hash(item, images) not in (None, *seen)):
            kept += 1
        elif (joined := _joined(item, row)) != item:
            changed[place] = joined
            corrected += is_corrected
    run.replace_items(changed)
    if corrected or kept:
        message = f"{manifest.source} has changed since the run read it. Its present truths are used, and {corrected:,}"
        message += (
            f" differ. {kept:,} items keep their old ones, as their rows or images have gone." if kept else " differ."
        )
        run.notices.append(Notice(code="truths_changed", message=message))
    if not kept:
        run.update(source_stamp=stamp, benchmark=_with_truths_of(benchmark, manifest.benchmark))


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
