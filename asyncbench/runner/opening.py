"""From a command to its run: the data, joined to what the folder already holds. It checks, and writes nothing."""

import secrets
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from asyncbench.config.options import RunOptions
from asyncbench.config.settings import check_fit
from asyncbench.core.columns import hashes_of, is_among
from asyncbench.core.errors import SetupError
from asyncbench.core.item_columns import Dataset, Items
from asyncbench.datasets.published import read_baselines
from asyncbench.datasets.rated_runs import with_peoples_ratings
from asyncbench.datasets.ratings import has_ratings
from asyncbench.images.store import ImageStore
from asyncbench.runner.command import Command, spec_of
from asyncbench.runner.identity import CHOSEN_BY_US, has_same_data, how_to_add_truths, with_settings_of
from asyncbench.runner.image_changes import current_hash, mark_changed_images
from asyncbench.runner.loading import load_data
from asyncbench.runner.truths import join_present_truths
from asyncbench.scoring.breakdowns import breakdown_fields
from asyncbench.scoring.fields import add_human_baselines
from asyncbench.store.fingerprints import digest
from asyncbench.store.folder import DamagedError
from asyncbench.store.manifest import Manifest, stamp_of
from asyncbench.store.older_formats import history_of_orphan
from asyncbench.store.run import Run
from asyncbench.tasks.prompt_builder import PromptBuilder

# Leaving one of these out of a later command must not lift a cap, or forget a price.
_KEPT = ("budget", "price", "gpu_price")


def open_run(command: Command) -> tuple[Command, Run]:
    """The command comes back with what it takes over from the stored run, such as its budget."""
    folder = command.folder
    if command.options.fresh and folder.exists():
        raise SetupError(f"--fresh asks again in a new folder, and {folder.path} holds a run. Give another --out.")
    try:
        earlier = folder.read_manifest() if folder.exists() else None
        if earlier is None:
            folder.check_is_free()
    except DamagedError:
        # The fingerprints in the journal show whether these arguments are the ones that bought it.
        command, run = _opened(command, None, history_of_orphan(command.spec, folder.path))
        is_unused = folder.exists() and not run.answers
        if not (is_unused or any(run.answered_jobs(run.items))):
            raise
        return command, run
    if earlier is None:
        return _opened(command, None, {})
    command = replace(with_settings_of(earlier, command), options=_with_kept_options(command.options, earlier))
    return _opened(command, earlier, earlier.history)


def _opened(command: Command, earlier: Manifest | None, history: dict[str, object]) -> tuple[Command, Run]:
    folder = command.folder
    check_fit(command.provider, command.spec.model, command.options)
    ledger = folder.read_ledger(earlier.model_copy(update={"options": command.stored_options})) if earlier else None
    has_bought = bool(ledger and (ledger.replies or ledger.open))
    if earlier and not has_bought and (command.source or command.frame):  # Our old defaults may be why it failed.
        command = _with_present_defaults(command)
    if earlier and command.spec != earlier.spec:
        if has_bought:
            changes = "; ".join(command.spec.changes_from(earlier.spec))
            raise SetupError(f"Cannot resume {folder.path}: {changes}. Restore it, or start a new run with --out.")
        # Nothing was bought, so a wrong setting can be mended in place. What failed under it may now pass.
        earlier, history = None, {}
        command = replace(command, options=command.options.model_copy(update={"retry_failed": True}))
    _check_repeats(command, earlier)
    stamp = stamp_of(command.source) if command.reads_data or not earlier else earlier.source_stamp
    dataset, wording = load_data(command, earlier)
    if earlier and has_bought and command.reads_data and not has_same_data(command, dataset, earlier):
        raise SetupError(
            f"{folder.path} is a run of another table, {earlier.source or 'one in memory'}. Choose another --out. "
            + how_to_add_truths(command)
        )
    images, extras = ImageStore(dataset.image_root), command.abilities.extra_body
    manifest = Manifest.model_validate(
        {"id": secrets.token_hex(8)}
        | history
        | {
            "name": command.name,
            "spec": command.spec,
            "source": command.source,
            "source_stamp": stamp,
            "options": command.stored_options,
            "benchmark": dataset.benchmark,
            "image_root": str(dataset.image_root),
            "shots": [replace(shot, image_hash=current_hash(shot, images)) for shot in dataset.shots],
            "wording": wording,
            "extras": digest(extras) if extras else "",
        }
    )
    run = Run(
        folder=folder,
        manifest=manifest,
        items=dataset.rows,
        ledger=ledger or folder.read_ledger(manifest),
        items_are_saved=bool(earlier) and not command.reads_data,
        memory=dataset.memory,
    )
    _select(run, dataset, earlier if has_bought else None, images)
    if manifest.table_has_changed:
        join_present_truths(run)
    if earlier and has_bought:
        _check_shots(run, earlier)
    _check_options(command, run)
    return command, run


def _select(run: Run, dataset: Dataset, earlier: Manifest | None, images: ImageStore) -> None:
    """A smaller --limit, --subset or --repeats narrows this command, and leaves the run whole for later ones."""
    if earlier and run.manifest.options.get("subset") and not run.items_are_saved:
        with suppress(SetupError):
            run.items = _with_other_subsets(run.items, run.folder.read_items(earlier), dataset)
    mark_changed_images(run, images)
    if len(run.items) > len(dataset.items):
        keys = hashes_of(run.items.column("key"))
        is_chosen = is_among(keys, hashes_of(dataset.items.column("key")))
        asked = run.answers.asked(run.items.where(~is_chosen))
        bought = hashes_of(asked.where(run.answers_of(asked)).column("key"))
        run.selected, run.items = run.items.where(is_chosen), run.items.where(is_chosen | is_among(keys, bought))
    repeats = earlier.options.get("repeats", 1) if earlier else 1
    if repeats > run.repeats and all((repeats - 1, 0) in run.counting(*pair) for pair in run.answers.about(run.items)):
        run.update(options=run.manifest.options | {"repeats": repeats})


def _with_other_subsets(rows: Items, stored: Items, dataset: Dataset) -> Items:
    others = dataset.benchmark.subsets.keys() - set(rows.column("subset"))
    places = {key: place for place, key in enumerate(stored.column("key"))}
    both = chain(rows, (item for item in stored if item.subset in others))
    return Items(sorted(both, key=lambda item: places.get(item.key, len(places))))


def _check_repeats(command: Command, earlier: Manifest | None) -> None:
    spec, options = command.spec, command.options
    is_our_zero = spec.temperature == 0 and options.temperature is None and spec.code is None
    if is_our_zero and options.repeats > (earlier.options.get("repeats", 1) if earlier else 1):
        raise SetupError(
            f"At the default temperature of 0, --repeats {options.repeats} would buy copies of one answer. Give `run` "
            "a --temperature, such as 1, or --temperature 0 to measure how much the service varies even so."
        )


def _check_shots(run: Run, earlier: Manifest) -> None:
    """A shot shows its truth on the replies' scale, and the truths' scale is no part of a fingerprint."""
    before, now = (PromptBuilder(manifest.benchmark, manifest.asking) for manifest in (earlier, run.manifest))
    for shot in earlier.shots:
        is_shown = shot.truths or shot.subset in run.manifest.benchmark.subsets
        if is_shown and before.ideal_reply(shot, 0) != now.ideal_reply(shot, 0):
            raise SetupError(
                f"Cannot resume {run.folder.path}: its shots would show other answers, as the truths' scale or "
                "direction has changed. Restore it, or start a new run with --out."
            )


def _check_options(command: Command, run: Run) -> None:
    """A column that isn't there is better found now than in the morning."""
    options = command.options
    if command.spec.rotate_options and not any(item.options for item in run.items):
        raise SetupError("--rotate-options is for questions with options, and these items have none. Leave it out.")
    if options.baselines:
        read_baselines(options.baselines)
    if options.by:
        breakdown_fields(run.manifest.benchmark, run.items, options.by)
    if options.sd_column or options.raters_column:
        add_human_baselines(run.run_data(), options)
    if has_ratings(run.manifest.benchmark, options) and (options.shots or not options.truths):
        with_peoples_ratings(run.run_data(), options)


def _with_present_defaults(command: Command) -> Command:
    options = command.options.model_copy(update={"model": command.spec.model, "prompt_file": None})
    present = spec_of(command.source, command.provider, options.model_copy(update={"prompt": command.spec.prompt}))
    return replace(
        command, spec=command.spec.model_copy(update={name: getattr(present, name) for name in CHOSEN_BY_US})
    )


def _with_kept_options(options: RunOptions, earlier: Manifest) -> RunOptions:
    names = _KEPT if options.price is None and options.gpu_price is None else _KEPT[:1]
    kept = {name: earlier.options.get(name) for name in names if getattr(options, name) is None}
    return RunOptions.checked(options.model_dump(exclude_unset=True) | kept)
