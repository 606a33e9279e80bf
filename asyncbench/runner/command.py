"""What the user asks for: the options as they were given, and the settings and prices that follow from them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from asyncbench.config.abilities import Abilities
from asyncbench.config.benchmarks import benchmark_files, find_definition
from asyncbench.config.endpoints import address_from_environment, check_stored_addresses, masked_address, priced_at
from asyncbench.config.functions import code_hash, function_name, load_function
from asyncbench.config.options import ResumeOptions, RunOptions
from asyncbench.config.prices import BATCH_SHARE, Rates, list_rates, tier_named
from asyncbench.config.providers import Provider, TierRequest, find_provider
from asyncbench.config.scorers import for_scorer, read_card
from asyncbench.config.settings import resolve_spec
from asyncbench.config.spec import RunSpec
from asyncbench.core.errors import SetupError
from asyncbench.core.messages import Tier
from asyncbench.store.folder import RUNS, RunFolder
from asyncbench.store.manifest import Manifest
from asyncbench.tables import Table
from asyncbench.tasks.wording import own_prompt

_NOT_STORED = {"out", "fresh", "baselines", "prompt", "prompt_file", "retry_failed", "trust_remote_code"}


@dataclass(frozen=True, kw_only=True)
class Command:
    source: str
    options: RunOptions
    spec: RunSpec
    folder: RunFolder
    name: str
    label: str = ""
    """What a plan and the progress call it, where its name is not enough."""
    frame: Table | None = None
    """The table, where it is in memory."""
    function: Callable[..., Any] | None = None
    is_resumption: bool = False
    """`resume` takes the user's word that a function is the one that answered before."""
    reads_data: bool = True
    """False to carry on with the stored items."""

    @cached_property
    def provider(self) -> Provider:
        return priced_at(find_provider(self.spec.provider), self.options.base_url)

    @cached_property
    def abilities(self) -> Abilities:
        return self.provider.abilities_of(self.spec.model)

    @property
    def stored_options(self) -> dict[str, Any]:
        stored = self.options.model_dump(mode="json", exclude_unset=True, exclude=_NOT_STORED)
        return stored | {"base_url": [masked_address(url) for url in self.options.base_url]}

    @property
    def live_tier(self) -> Tier:
        """Without --flex. A user's provider file may choose it."""
        return tier_named(self.abilities.extra_body.get("service_tier")) or "standard"

    @cached_property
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

    @cached_property
    def _given_rates(self) -> Rates | None:
        return Rates.per_million(self.options.price) if self.options.price else None


def command_to_run(
    benchmark: str | Path | Table,
    options: RunOptions,
    *,
    name: str | None = None,
    function: Callable[..., Any] | None = None,
) -> Command:
    """With no `out`, its folder is still to be found."""
    provider = find_provider(options.provider or ("python" if function else None))
    source = "" if isinstance(benchmark, Table) else _source(benchmark)
    options = _with_absolute_paths(options)
    card = None
    if provider.protocol == "transformers":
        card, is_table = read_card(options.model), not find_definition(source)
        options = for_scorer(options, card, own_table=is_table) if card else options.for_local_model()
    code = None
    if provider.protocol == "python":
        function, model, code = _function(options.model, function)
        options = options.model_copy(update={"provider": provider.name, "model": model})
    elif function:
        raise SetupError(f"A function is a model by itself. Leave out the provider, {provider.name}.")
    spec = spec_of(source, provider, options).model_copy(update={"code": code, "scorer": card is not None})
    return Command(
        source=source,
        options=options,
        spec=spec,
        folder=RunFolder(options.out or RUNS),
        name=name or Path(spec.model).name,
        frame=benchmark if isinstance(benchmark, Table) else None,
        function=function,
    )


def command_to_resume(folder: RunFolder, changes: ResumeOptions, function: Callable[..., Any] | None = None) -> Command:
    manifest = folder.read_manifest()
    spec, given = manifest.spec, changes.model_dump(exclude_unset=True, exclude={"model"})
    if changes.model or function:
        if spec.code is None:
            raise SetupError("--model is for resuming a Python function's run. Other runs keep their model.")
        function, model, code = _function(changes.model, function)
        spec = spec.model_copy(update={"model": model, "code": code})
    if changes.batch or changes.flex:  # Either takes the other's place.
        given = {"batch": False, "flex": False} | given
    values = manifest.options | given | {"prompt": spec.prompt}
    if not values.get("base_url") and not address_from_environment(find_provider(spec.provider)):
        values["base_url"] = manifest.addresses  # The variable that named them is not set in this shell.
    options = _with_absolute_paths(RunOptions.checked(values))
    if "base_url" not in given:
        check_stored_addresses(find_provider(spec.provider), options.base_url)
    reads_data = _needs_data(manifest, values, set(given))
    if reads_data and not manifest.source:
        raise SetupError(f"{folder.path} was run on a table in memory. To change that, call `run` with it again.")
    return Command(
        source=manifest.source,
        options=options,
        spec=spec,
        folder=folder,
        name=manifest.name,
        function=function,
        is_resumption=True,
        reads_data=reads_data,
    )


def spec_of(source: str, provider: Provider, options: RunOptions) -> RunSpec:
    """With today's defaults."""
    spec = resolve_spec(source if source in benchmark_files() else "table", own_prompt(options), provider, options)
    if definition := find_definition(source):
        cap = spec.max_tokens + (0 if options.max_tokens or options.level_kind else definition.reply_tokens)
        spec = spec.model_copy(update={"split": definition.chosen_split(options.split), "max_tokens": cap})
    return spec


def _function(named: str | None, function: Callable[..., Any] | None) -> tuple[Callable[..., Any], str, str]:
    """The function, its name and the hash of its code."""
    return (function, function_name(function), code_hash(function)) if function else load_function(named)


def _source(benchmark: str | Path) -> str:
    if benchmark in benchmark_files() or str(benchmark).startswith("hf:"):
        return str(benchmark)
    return str(Path(benchmark).expanduser().absolute())


def _needs_data(manifest: Manifest, options: dict[str, Any], changed: set[str]) -> bool:
    is_defined = manifest.source in benchmark_files() or manifest.source.lower().endswith(".toml")
    is_packed = bool(options.get("images")) and Path(options["images"]).is_file()
    # The images of these live in a cache, which may have been cleared.
    is_cached = is_packed or is_defined or manifest.benchmark.revision
    if manifest.source == "starter" or (is_cached and not Path(manifest.image_root).is_dir()):
        return True
    return bool(changed & ({"limit", "data", "images"} if is_defined or is_packed else {"limit"}))


def _with_absolute_paths(options: RunOptions) -> RunOptions:
    """So that the run can be resumed from any folder."""
    paths: dict[str, Any] = {}
    if options.images:
        paths["images"] = options.images.expanduser().absolute()
    if options.truths:
        paths["truths"] = [str(Path(path).expanduser().absolute()) for path in options.truths]
    if options.data and "://" not in options.data:
        paths["data"] = str(Path(options.data).expanduser().absolute())
    return options.model_copy(update=paths)
