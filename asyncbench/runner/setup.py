"""From options to a run that is ready: its data, its identity, and what its folder already holds."""

import gc
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from asyncbench.config.abilities import Abilities
from asyncbench.config.endpoints import address_from_environment, masked_address
from asyncbench.config.options import ResumeOptions, RunOptions
from asyncbench.config.prices import Rates, list_rates
from asyncbench.config.providers import Provider, find_provider
from asyncbench.config.settings import check_fit, resolve_spec
from asyncbench.config.spec import RunSpec
from asyncbench.core.errors import ImageError, SetupError
from asyncbench.core.images import ImageRef
from asyncbench.core.items import Dataset, Item
from asyncbench.datasets import catalogue, load_dataset
from asyncbench.datasets.prompting import own_prompt
from asyncbench.images.store import ImageStore
from asyncbench.scoring.breakdowns import breakdown_fields
from asyncbench.store.folder import RUNS, RunFolder, runs_in
from asyncbench.store.manifest import Manifest
from asyncbench.store.stored import StoredRun

BUILT_IN = [benchmark["name"] for benchmark in catalogue()]
# Leaving one of these out of a later command must not lift a cap, or forget a price.
_KEPT = ("budget", "price", "gpu_price")
_NOT_STORED = {"out", "prompt", "prompt_file", "retry_failed", "trust_remote_code"}


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """What the user asks for, before its folder has been looked at."""

    source: str
    options: RunOptions
    spec: RunSpec
    folder: RunFolder
    name: str
    reload: bool = True
    """False to carry on with the stored items."""


@dataclass(frozen=True, kw_only=True)
class Setup:
    run: StoredRun
    options: RunOptions
    provider: Provider
    abilities: Abilities
    reloaded: bool
    """Whether the items were read from the data, which checks that their images are there."""
    items_changed: bool
    notes: list[str]

    @property
    def spec(self) -> RunSpec:
        return self.run.manifest.spec

    @property
    def timeout_s(self) -> float:
        return self.options.timeout or self.provider.timeout_s

    @property
    def overrun_usd(self) -> float:
        """Rented hardware costs by the hour, so it can run on for one timeout after the last request."""
        return (self.options.gpu_price or 0) * self.timeout_s / 3600

    def rates(self, input_tokens: int) -> Rates | None:
        return self._given_rates or list_rates(self.provider.prices, self.spec.model, input_tokens)

    def at_most_usd(self, input_tokens: int, *, batch: bool) -> float | None:
        rates = self.rates(input_tokens)
        return rates.at_most_usd(input_tokens, self.spec.max_tokens, batch=batch) if rates else None

    def check_price(self) -> None:
        if not self.run.ledger.is_priced or (self.options.gpu_price is None and self.rates(1) is None):
            other = "" if self.provider.prices else ", or --gpu-price"
            raise SetupError(
                f"A budget needs a price, and none is known for {self.spec.model}. "
                f"Pass --price INPUT OUTPUT (USD a million tokens){other}."
            )

    def check_images(self) -> None:
        """Reading the data checks them, and collecting a batch needs none."""
        if self.reloaded or self.run.ledger.has_batches_out:
            return
        images = ImageStore(self.run.manifest.image_root)
        refs = (ImageRef(job.item.image) for job in self.run.jobs(self.unfinished.values()))
        if missing := next((images.path(ref) for ref in refs if images.stamp(ref) is None), None):
            raise SetupError(
                f"The image {missing} is missing. If the images have moved, name their folder with --images."
            )

    def announcements(self) -> Iterator[str]:
        """What the user should hear before the first request."""
        run = self.run
        yield from self.notes
        if stale := sum(
            key in run.ledger.answers and not run.answers_for(item) for key, item in self.unfinished.items()
        ):
            yield f"The prompt or the image of {stale:,} answered items has changed, so they will be asked again."
        for notice in run.manifest.benchmark.notices:
            if notice.code.startswith(("missing", "skipped")):
                yield notice.message

    @cached_property
    def unfinished(self) -> dict[str, Item]:
        """By key: the items that had something left to ask when the asking began."""
        jobs = self.run.jobs(self.run.items, retry_failed=self.options.retry_failed)
        return {job.item.key: job.item for job in jobs}

    @cached_property
    def _given_rates(self) -> Rates | None:
        return Rates.per_million(self.options.price) if self.options.price else None


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Loading a large run makes a million objects and no garbage, and looking for some would add a second."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def propose(benchmark: str | Path, options: RunOptions, *, name: str | None = None) -> Proposal:
    provider = find_provider(options.provider)
    built_in = benchmark in BUILT_IN
    source = str(benchmark) if built_in else str(Path(benchmark).expanduser().absolute())
    options = _with_absolute_paths(options)
    spec = resolve_spec(source if built_in else "table", own_prompt(options), provider, options)
    model = Path(spec.model).name
    out = options.out or RUNS / f"{slug(Path(source).stem)}-{slug(model)}-{spec.digest}"
    return Proposal(source=source, options=options, spec=spec, folder=RunFolder(out), name=name or model)


def propose_again(folder: RunFolder, changes: ResumeOptions) -> Proposal:
    manifest = folder.read_manifest()
    given = changes.model_dump(exclude_unset=True)
    values = manifest.options | given | {"prompt": manifest.spec.prompt}
    if not values.get("base_url") and not address_from_environment(find_provider(manifest.spec.provider)):
        values["base_url"] = manifest.addresses  # The variable that named them is not set in this shell.
    return Proposal(
        source=manifest.source,
        options=_with_absolute_paths(RunOptions.checked(values)),
        spec=manifest.spec,
        folder=folder,
        name=manifest.name,
        reload=_needs_data(manifest.source, set(given)),
    )


@_without_garbage_collection()
def set_up(proposal: Proposal) -> Setup:
    """Reads and checks, and writes nothing."""
    folder, spec, options = proposal.folder, proposal.spec, proposal.options
    earlier = folder.read_manifest() if folder.exists() else None
    if earlier is None:
        folder.check_is_free()
    else:
        options = _with_kept_options(options, earlier)
    provider = find_provider(spec.provider)
    check_fit(provider, options)
    stored = options.model_dump(mode="json", exclude_unset=True, exclude=_NOT_STORED)
    stored["base_url"] = [masked_address(url) for url in options.base_url]
    ledger = folder.read_ledger(earlier.model_copy(update={"options": stored})) if earlier else None
    if earlier and ledger and spec != earlier.spec and not ledger.replies and not ledger.open:
        # Nothing was bought, so a wrong setting can be mended in place. What failed under it may now pass.
        earlier, options = None, options.model_copy(update={"retry_failed": True})
    if earlier and (changes := spec.changes_from(earlier.spec)):
        raise SetupError(
            f"Cannot resume {folder.path}: {'; '.join(changes)}. Restore it, or start a new run with --out."
        )
    dataset = _dataset(proposal, options, earlier)
    if spec.rotate_options and not any(item.options for item in dataset.items):
        raise SetupError("--rotate-options is for questions, and these items are all ratings. Leave it out.")
    if options.by:  # A field that isn't there is better found now than in the morning.
        breakdown_fields(dataset.benchmark, dataset.items, options.by)
    manifest = Manifest(
        **{"id": secrets.token_hex(8)} | _kept_fields(earlier),
        name=proposal.name,
        spec=spec,
        source=proposal.source,
        options=stored,
        benchmark=dataset.benchmark,
        image_root=str(dataset.image_root),
        shots=dataset.shots,
    )
    run = StoredRun(
        folder=folder, manifest=manifest, items=dataset.items, ledger=ledger or folder.read_ledger(manifest)
    )
    changed_images = _mark_changed_images(run)
    return Setup(
        run=run,
        options=options,
        provider=provider,
        abilities=provider.abilities_of(spec.model),
        reloaded=proposal.reload,
        items_changed=proposal.reload or changed_images,
        notes=[] if earlier else list(_lookalike_notes(proposal)),
    )


def slug(name: str) -> str:
    return re.sub(r"[^\w.]+", "-", name).strip("-.").lower()[:60] or "model"


def _needs_data(source: str, changed: set[str]) -> bool:
    if source == "starter":  # Its images live in a cache, which may have been cleared.
        return True
    return bool(changed & ({"limit", "data", "images"} if source in BUILT_IN else {"limit"}))


def _dataset(proposal: Proposal, options: RunOptions, earlier: Manifest | None) -> Dataset:
    if proposal.reload or earlier is None:
        return load_dataset(proposal.source, options, shots=earlier.shots if earlier and earlier.shots else None)
    moved = options.images is not None and str(options.images) != earlier.options.get("images")
    return Dataset(
        benchmark=earlier.benchmark,
        items=proposal.folder.read_items(),
        image_root=options.images if moved and options.images else Path(earlier.image_root),
        shots=earlier.shots,
    )


def _kept_fields(earlier: Manifest | None) -> dict[str, Any]:
    return earlier.model_dump(include={"id", "facts", "addresses", "sequential"}) if earlier else {}


def _with_kept_options(options: RunOptions, earlier: Manifest) -> RunOptions:
    names = _KEPT if options.price is None and options.gpu_price is None else _KEPT[:1]
    kept = {name: earlier.options.get(name) for name in names if getattr(options, name) is None}
    return RunOptions.checked(options.model_dump(exclude_unset=True) | kept)


def _with_absolute_paths(options: RunOptions) -> RunOptions:
    """So that the run can be resumed from any folder."""
    paths: dict[str, Any] = {}
    if options.images:
        paths["images"] = options.images.expanduser().absolute()
    if options.data and "://" not in options.data:
        paths["data"] = str(Path(options.data).expanduser().absolute())
    return options.model_copy(update=paths)


def _mark_changed_images(run: StoredRun) -> bool:
    """Note the hash of each image that is no longer the one that a stored reply was about."""
    any_marked, images = False, ImageStore(run.manifest.image_root)
    for place, item in enumerate(run.items):
        if (image_hash := _hash_if_changed(run, item, images)) != item.image_hash:
            run.items[place] = replace(item, image_hash=image_hash)
            any_marked = True
    return any_marked


def _hash_if_changed(run: StoredRun, item: Item, images: ImageStore) -> str | None:
    answers = run.ledger.answers.get(item.key)
    if not answers or (stamp := images.stamp(ref := ImageRef(item.image))) is None:
        return item.image_hash
    if len(answers) == 1 and answers[0].image_stamp == stamp:
        return None
    try:
        current = next((a.image_hash for a in answers if a.image_stamp == stamp), None) or images.hash(ref)
    except ImageError:
        return item.image_hash
    return None if all(answer.image_hash == current for answer in answers) else current


def _lookalike_notes(proposal: Proposal) -> Iterator[str]:
    for other in runs_in(proposal.folder.path.parent):
        with suppress(SetupError):
            manifest = other.read_manifest()
            same_data = Path(manifest.source).name == Path(proposal.source).name
            if same_data and manifest.spec.model == proposal.spec.model and other != proposal.folder:
                changes = "; ".join(proposal.spec.changes_from(manifest.spec)) or "only its folder differs"
                yield f"This is a new run, though much like {other.path}: {changes}."
