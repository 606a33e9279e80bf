"""From a proposal to a run that is ready: its data, and what its folder already holds."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from asyncbench.config.abilities import Abilities
from asyncbench.config.endpoints import masked_address
from asyncbench.config.options import RunOptions
from asyncbench.config.prices import BATCH_SHARE, Rates, list_rates, tier_named
from asyncbench.config.providers import Provider, TierRequest, find_provider
from asyncbench.config.settings import check_fit
from asyncbench.config.spec import RunSpec
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Dataset, Item
from asyncbench.core.messages import Tier
from asyncbench.images.store import ImageStore
from asyncbench.runner.image_changes import current_hash, mark_changed_images
from asyncbench.runner.proposal import Proposal, is_same_table, lookalike_notes
from asyncbench.scoring.breakdowns import breakdown_fields
from asyncbench.scoring.fields import with_yardsticks
from asyncbench.store.fingerprints import digest
from asyncbench.store.folder import DamagedError
from asyncbench.store.format_1 import ANY_CONTEXT
from asyncbench.store.manifest import Manifest
from asyncbench.store.stored import StoredRun

# Leaving one of these out of a later command must not lift a cap, or forget a price.
_KEPT = ("budget", "price", "gpu_price")
_HISTORY = {"id", "facts", "addresses", "journal_lines", "sequential", "format_1_contexts"}
_NOT_STORED = {"out", "prompt", "prompt_file", "retry_failed", "trust_remote_code"}
_SAID_BEFORE_ASKING = ("missing", "skipped", "files_skipped", "prompt_asks_nothing", "image_sent_as_text")


@dataclass(frozen=True, kw_only=True)
class Setup:
    run: StoredRun
    """Its items are those of this command, and any others that were bought before."""
    selected: list[Item]
    """The items of this command."""
    options: RunOptions
    provider: Provider
    abilities: Abilities
    named_function: Callable[..., Any] | None
    reloaded: bool
    """Whether the items were read from the data, which checks that their images are there."""
    items_changed: bool
    notes: list[str]

    @property
    def function(self) -> Callable[..., Any]:
        if self.named_function is None:
            raise SetupError(
                f"A run's folder never decides what code is run. Name the function, {self.spec.model}, again: "
                "with --model FILE.py:FUNCTION, or by running its study's file."
            )
        return self.named_function

    @property
    def spec(self) -> RunSpec:
        return self.run.manifest.spec

    @property
    def live_tier(self) -> Tier:
        """Without --flex. A user's provider file may choose it."""
        return tier_named(self.abilities.extra_body.get("service_tier")) or "standard"

    @property
    def tier_request(self) -> TierRequest:
        return self.provider.tier("flex" if self.options.flex else "standard", self.spec.model) or TierRequest()

    @property
    def timeout_s(self) -> float:
        return self.options.timeout or self.tier_request.timeout_s or self.provider.timeout_s

    @property
    def overrun_usd(self) -> float:
        """Rented hardware costs by the hour, so it can run on for one timeout after the last request."""
        return (self.options.gpu_price or 0) * self.timeout_s / 3600

    def rates(self, input_tokens: int, tier: Tier = "standard") -> Rates | None:
        return self._given_rates or list_rates(self.provider.prices, self.spec.model, input_tokens, tier)

    def at_most_usd(self, input_tokens: int, *, batch: bool) -> float | None:
        """A flex request is counted at the standard price, in case the service serves it so."""
        rates = self.rates(input_tokens)
        return rates.at_most_usd(input_tokens, self.spec.max_tokens) * (BATCH_SHARE if batch else 1) if rates else None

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
        refs = (ref for job in self.run.jobs(self.unfinished.values()) for ref in job.item.images)
        if missing := next((ref for ref in refs if images.stamp(ref) is None), None):
            raise SetupError(
                "This run's images were in memory. To carry it on, call `run` with the same table."
                if missing.table == ""
                else f"The image {images.path(missing)} is missing. If the images have moved, name their folder "
                "with --images."
            )

    def announcements(self) -> Iterator[str]:
        """What the user should hear before the first request."""
        run = self.run
        yield from self.notes
        answered = (item for key, item in self.unfinished.items() if key in run.ledger.answers)
        if stale := sum(not run.answers_for(item) for item in answered):
            yield (
                f"The prompt or the image of {stale:,} answered items has changed, or a shot or extra_body has, "
                "so they will be asked again."
            )
        for notice in run.manifest.benchmark.notices:
            if notice.code.startswith(_SAID_BEFORE_ASKING):
                yield f"Warning ({notice.code}): {notice.message}"

    @cached_property
    def unfinished(self) -> dict[str, Item]:
        """By key: the items that had something left to ask when the asking began."""
        jobs = self.run.jobs(self.run.items, retry_failed=self.options.retry_failed)
        return {job.item.key: job.item for job in jobs}

    @cached_property
    def _given_rates(self) -> Rates | None:
        return Rates.per_million(self.options.price) if self.options.price else None


def set_up(proposal: Proposal) -> Setup:
    """Reads and checks, and writes nothing."""
    try:
        earlier = proposal.folder.read_manifest() if proposal.folder.exists() else None
        if earlier is None:
            proposal.folder.check_is_free()
    except DamagedError:
        # The fingerprints in the journal show whether these arguments are the ones that bought it.
        setup = _set_up(proposal, None, orphaned=True)
        is_unused = proposal.folder.exists() and not setup.run.ledger.answers
        if not (is_unused or any(map(setup.run.answers_for, setup.run.items))):
            raise
        return setup
    if earlier:
        proposal = replace(proposal.continuing(earlier), options=_with_kept_options(proposal.options, earlier))
    return _set_up(proposal, earlier)


def _set_up(proposal: Proposal, earlier: Manifest | None, *, orphaned: bool = False) -> Setup:
    folder, spec, options = proposal.folder, proposal.spec, proposal.options
    provider = find_provider(spec.provider)
    check_fit(provider, spec.model, options)
    stored = options.model_dump(mode="json", exclude_unset=True, exclude=_NOT_STORED)
    stored["base_url"] = [masked_address(url) for url in options.base_url]
    ledger = folder.read_ledger(earlier.model_copy(update={"options": stored})) if earlier else None
    has_bought = bool(ledger and (ledger.replies or ledger.open))
    if earlier and not has_bought and (proposal.source or proposal.frame):  # Our old defaults may be why it failed.
        proposal = proposal.with_present_defaults()
        spec = proposal.spec
    if earlier and spec != earlier.spec:
        if has_bought:
            changes = "; ".join(spec.changes_from(earlier.spec))
            raise SetupError(f"Cannot resume {folder.path}: {changes}. Restore it, or start a new run with --out.")
        # Nothing was bought, so a wrong setting can be mended in place. What failed under it may now pass.
        earlier, options = None, options.model_copy(update={"retry_failed": True})
    _check_repeats(spec, options, earlier)
    dataset, wording = proposal.load(earlier) if proposal.reload or not earlier else _stored_data(proposal, earlier)
    if earlier and has_bought and proposal.reload and not is_same_table(proposal, dataset, earlier):
        raise SetupError(
            f"{folder.path} is a run of another table, {earlier.source or 'one in memory'}. Choose another --out."
        )
    if spec.rotate_options and not any(item.options for item in dataset.items):
        raise SetupError("--rotate-options is for questions with options, and these items have none. Leave it out.")
    if options.by:  # A field that isn't there is better found now than in the morning.
        breakdown_fields(dataset.benchmark, dataset.items, options.by)
    images, extras = ImageStore(dataset.image_root), provider.abilities_of(spec.model).extra_body
    kept = earlier.model_dump(include=_HISTORY) if earlier else {}
    if orphaned and spec.digest in folder.path.name:
        kept["format_1_contexts"] = [ANY_CONTEXT]
    manifest = Manifest(
        **{"id": secrets.token_hex(8)} | kept,
        name=proposal.name,
        spec=spec,
        source=proposal.source,
        options=stored,
        benchmark=dataset.benchmark,
        image_root=str(dataset.image_root),
        shots=[replace(shot, image_hash=current_hash(shot, images)) for shot in dataset.shots],
        wording=wording,
        extras=digest(extras) if extras else "",
    )
    ledger = ledger or folder.read_ledger(manifest)
    run = StoredRun(folder=folder, manifest=manifest, items=dataset.items, ledger=ledger, memory=dataset.memory)
    if options.sd_column or options.raters_column:
        with_yardsticks(run.evidence(), options)  # It checks their columns.
    changed_images = mark_changed_images(run.items, ledger, images)
    selected = run.items
    if earlier and has_bought:
        _keep_what_was_bought(run, dataset, earlier, options, images)
    if ANY_CONTEXT in manifest.format_1_contexts:
        contexts = {run.fingerprints.context(subset) for subset in manifest.benchmark.subsets}
        run.manifest = run.manifest.model_copy(update={"format_1_contexts": sorted(contexts)})
    return Setup(
        run=run,
        selected=selected,
        options=options,
        provider=provider,
        abilities=provider.abilities_of(spec.model),
        named_function=proposal.function,
        reloaded=proposal.reload,
        items_changed=proposal.reload or changed_images,
        notes=[] if earlier else list(lookalike_notes(proposal)),
    )


def _check_repeats(spec: RunSpec, options: RunOptions, earlier: Manifest | None) -> None:
    is_our_zero = spec.temperature == 0 and options.temperature is None and spec.code is None
    if is_our_zero and options.repeats > (earlier.options.get("repeats", 1) if earlier else 1):
        raise SetupError(
            f"At the default temperature of 0, --repeats {options.repeats} would buy copies of one answer. Give `run` "
            "a --temperature, such as 1, or --temperature 0 to measure how much the service varies even so."
        )


def _stored_data(proposal: Proposal, earlier: Manifest) -> tuple[Dataset, dict[str, str]]:
    images = proposal.options.images
    moved = images is not None and str(images) != earlier.options.get("images")
    dataset = Dataset(
        benchmark=earlier.benchmark,
        items=proposal.folder.read_items(),
        image_root=images if moved and images else Path(earlier.image_root),
        shots=earlier.shots,
    )
    return dataset, earlier.wording


def _keep_what_was_bought(
    run: StoredRun, dataset: Dataset, earlier: Manifest, options: RunOptions, images: ImageStore
) -> None:
    """A smaller --limit, --subset or --repeats narrows this command, and leaves the run whole for later ones."""
    others, stored = list(dataset.left_out), []
    if dataset.left_out or options.subset:
        with suppress(SetupError):
            stored = run.folder.read_items()
    if options.subset:
        chosen = {item.subset for item in run.items}
        others += (item for item in stored if item.subset not in chosen and item.subset in dataset.benchmark.subsets)
    mark_changed_images(others, run.ledger, images)
    if bought := list(filter(run.is_answered, others)):
        places = {item.key: place for place, item in enumerate(stored)}
        run.items = sorted([*run.items, *bought], key=lambda item: places.get(item.key, len(places)))
    repeats = earlier.options.get("repeats", 1)
    if repeats > run.repeats and all((repeats - 1, 0) in run.answers_for(item) for item in run.items):
        run.manifest = run.manifest.model_copy(update={"options": run.manifest.options | {"repeats": repeats}})


def _with_kept_options(options: RunOptions, earlier: Manifest) -> RunOptions:
    names = _KEPT if options.price is None and options.gpu_price is None else _KEPT[:1]
    kept = {name: earlier.options.get(name) for name in names if getattr(options, name) is None}
    return RunOptions.checked(options.model_dump(exclude_unset=True) | kept)
