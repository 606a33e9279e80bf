"""From a command's arguments to a run's identity, and to the folder that holds that run or will."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path
from typing import Any

from asyncbench.config.benchmarks import benchmark_files, find_definition
from asyncbench.config.endpoints import address_from_environment
from asyncbench.config.functions import code_hash, function_name, load_function
from asyncbench.config.options import ResumeOptions, RunOptions
from asyncbench.config.providers import find_provider
from asyncbench.config.settings import resolve_spec
from asyncbench.config.spec import RunSpec
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Dataset
from asyncbench.datasets import load_dataset
from asyncbench.images.store import ImageStore
from asyncbench.runner.image_changes import current_hash
from asyncbench.store.folder import RUNS, RunFolder, runs_in
from asyncbench.store.manifest import Manifest
from asyncbench.tables import Table
from asyncbench.tasks.wording import Wording, own_prompt

# The settings that we choose where the user gives no flag. A stored run keeps what it was made with.
_CHOSEN_BY_US = ("temperature", "max_tokens", "reasoning_effort", "prefilled", "defaults")
_IMAGES_SAMPLED = 20


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """What the user asks for, before anything is written."""

    source: str
    options: RunOptions
    spec: RunSpec
    folder: RunFolder
    name: str
    frame: Table | None = None
    """The table, where it is in memory."""
    function: Callable[..., Any] | None = None
    reload: bool = True
    """False to carry on with the stored items."""

    def load(self, earlier: Manifest | None) -> tuple[Dataset, dict[str, str]]:
        """The data, and the shipped prompts that word it. A stored run keeps its wording, shots and revision."""
        options, spec = self.options, self.spec
        texts = dict(earlier.wording) if earlier else {}
        wording = Wording(options, prefilled=spec.prefilled, optional=spec.code is not None, texts=texts)
        pinned = earlier and (earlier.source, earlier.options.get("data")) == (self.source, options.data)
        dataset = load_dataset(
            self.frame or self.source,
            options,
            wording=wording,
            shots=earlier.shots if earlier else None,
            revision=earlier.benchmark.revision if earlier and pinned else None,
        )
        return dataset, texts

    def continuing(self, earlier: Manifest) -> "Proposal":
        """With a stored run's settings in the place of our present defaults."""
        ours = [
            name for name in _CHOSEN_BY_US if getattr(self.options, name, None) is earlier.options.get(name) is None
        ]
        adopted = self.spec.model_copy(update={name: getattr(earlier.spec, name) for name in ours})
        return replace(self, spec=adopted) if adopted == earlier.spec else self

    def with_present_defaults(self) -> "Proposal":
        spec, options = self.spec, self.options.model_copy(update={"model": self.spec.model})
        present = resolve_spec(spec.benchmark, spec.prompt, find_provider(spec.provider), options)
        return replace(self, spec=spec.model_copy(update={name: getattr(present, name) for name in _CHOSEN_BY_US}))


def propose(
    benchmark: str | Path | Table,
    options: RunOptions,
    *,
    name: str | None = None,
    function: Callable[..., Any] | None = None,
) -> Proposal:
    provider = find_provider(options.provider or ("python" if function else None))
    frame = benchmark if isinstance(benchmark, Table) else None
    source = "" if isinstance(benchmark, Table) else _source(benchmark)
    options = _with_absolute_paths(options)
    if provider.protocol == "transformers":
        options = options.for_local_model()
    code = None
    if provider.protocol == "python":
        function, model, code = _function(options.model, function)
        options = options.model_copy(update={"provider": provider.name, "model": model})
    elif function:
        raise SetupError(f"A function is a model by itself. Leave out the provider, {provider.name}.")
    spec = resolve_spec(source if source in benchmark_files() else "table", own_prompt(options), provider, options)
    if definition := find_definition(source):
        cap = spec.max_tokens + (0 if options.max_tokens or options.level_kind else definition.reply_tokens)
        spec = spec.model_copy(update={"split": definition.chosen_split(options.split), "max_tokens": cap})
    model = Path(spec.model).name
    proposal = Proposal(
        source=source,
        options=options,
        spec=spec.model_copy(update={"code": code}),
        folder=RunFolder(options.out or RUNS),
        name=name or model,
        frame=frame,
        function=function,
    )
    return proposal if options.out else _in_its_own_folder(proposal, f"{source_slug(source)}-{slug(model)}")


def propose_again(folder: RunFolder, changes: ResumeOptions, function: Callable[..., Any] | None = None) -> Proposal:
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
    reload = _needs_data(manifest, values, set(given))
    if reload and not manifest.source:
        raise SetupError(f"{folder.path} was run on a table in memory. To change that, call `run` with it again.")
    return Proposal(
        source=manifest.source,
        options=_with_absolute_paths(RunOptions.checked(values)),
        spec=spec,
        folder=folder,
        name=manifest.name,
        function=function,
        reload=reload,
    )


def is_same_table(proposal: Proposal, dataset: Dataset, earlier: Manifest) -> bool:
    """Whether a stored run is of this table, which may have been moved, copied or edited since."""
    if proposal.source and earlier.source == proposal.source:
        return True
    rows = {item.key: item for item in (*dataset.items, *dataset.left_out)}
    answers, images = proposal.folder.read_ledger(earlier).answers, ImageStore(dataset.image_root)
    sample = list(islice((key for key in answers if key in rows), _IMAGES_SAMPLED))
    alike = sum(current_hash(rows[key], images) in {answer.image_hash for answer in answers[key]} for key in sample)
    if answers and alike * 2 <= len(sample):
        return False
    if not (earlier.source and Path(earlier.source).exists()):
        return True
    # Both files are there, so this one must be a copy: else their rows would replace each other.
    with suppress(SetupError):
        stored = proposal.folder.read_items()
        return all((row := rows.get(i.key)) and (row.truth, row.truths) == (i.truth, i.truths) for i in stored)
    return False


def slug(name: str) -> str:
    return re.sub(r"[^\w.]+", "-", name).strip("-.").lower()[:60] or "model"


def source_slug(source: str) -> str:
    return slug(Path(source).stem.partition("@")[0] if source.startswith("hf:") else Path(source).stem or "frame")


def lookalike_notes(proposal: Proposal) -> Iterator[str]:
    for other, manifest in _readable(runs_in(proposal.folder.path.parent)):
        same_data = Path(manifest.source).name == Path(proposal.source).name
        if same_data and manifest.spec.model == proposal.spec.model and other != proposal.folder:
            elsewhere = f"its table is {manifest.source}" if manifest.source != proposal.source else ""
            changes = "; ".join(proposal.spec.changes_from(manifest.spec)) or elsewhere or "only its folder differs"
            yield f"This is a new run, though much like {other.path}: {changes}."


def _in_its_own_folder(proposal: Proposal, stem: str) -> Proposal:
    """The stored run that these arguments mean, or else a free folder."""
    folders = (RunFolder(path) for path in sorted(RUNS.glob(f"{stem}-*")))
    found = [(replace(proposal.continuing(earlier), folder=folder), earlier) for folder, earlier in _readable(folders)]
    found = [(same, earlier) for same, earlier in found if same.spec == earlier.spec]
    found.sort(key=lambda pair: (pair[1].source != proposal.source, pair[0].spec != proposal.spec))
    dataset = None
    for same, earlier in found:
        if proposal.source and earlier.source == proposal.source:
            return same
        dataset = dataset or same.load(None)[0]
        if is_same_table(same, dataset, earlier):
            return same
    taken = {same.folder.path for same, _ in found}
    paths = (RUNS / (f"{stem}-{proposal.spec.digest}" + f"-{number}" * (number > 1)) for number in count(1))
    return replace(proposal, folder=RunFolder(next(path for path in paths if path not in taken)))


def _readable(folders: Iterable[RunFolder]) -> Iterator[tuple[RunFolder, Manifest]]:
    for folder in folders:
        with suppress(SetupError):
            yield folder, folder.read_manifest()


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
    if options.data and "://" not in options.data:
        paths["data"] = str(Path(options.data).expanduser().absolute())
    return options.model_copy(update=paths)
