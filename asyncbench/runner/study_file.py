"""A study's TOML file, as one command for each benchmark, model and prompt."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import Field

from asyncbench.config.benchmarks import benchmark_files
from asyncbench.config.options import DataOptions, ModelOptions, PromptOptions, ReportOptions, RunOptions, StudyOptions
from asyncbench.config.providers import find_provider, read_toml
from asyncbench.config.settings import model_name
from asyncbench.config.validation import validated
from asyncbench.core.errors import SetupError
from asyncbench.runner.command import Command, command_to_run
from asyncbench.runner.identity import slug, source_slug
from asyncbench.store.folder import RUNS, DamagedError, StudyFolder
from asyncbench.store.manifest import StudyManifest

_PATH_KEYS = {"benchmark", "data", "images", "prompt_file", "out", "baselines", *ReportOptions.model_fields}


class _WholeStudy(StudyOptions):
    benchmark: str = "starter"
    until_decided: bool = False
    tolerance: float = Field(default=0.01, ge=0)
    metric: str | None = None
    benchmarks: list[dict[str, Any]] = []
    models: list[dict[str, Any]] = []
    prompts: dict[str, str | dict[str, Any]] = {}


@dataclass(frozen=True, kw_only=True)
class Study:
    folder: StudyFolder
    manifest: StudyManifest
    commands: list[Command]
    reports: StudyOptions


def read_study(file: Path, flags: StudyOptions) -> Study:
    values = _with_paths_from(file.parent, read_toml(file))
    shared = {key: values.pop(key) for key in list(values) if key not in _WholeStudy.model_fields}
    whole = validated(_WholeStudy, values | flags.model_dump(exclude_none=True), file=file)
    if not whole.models:
        raise SetupError(f'{file} names no model. Add a [[models]] table with a provider, such as provider = "openai".')
    usual = slug(file.stem) if whole.benchmarks else f"{slug(file.stem)}-{source_slug(whole.benchmark)}"
    folder, benchmarks = StudyFolder(whole.out or RUNS / usual), _benchmarks(whole, file)
    commands: dict[str, Command] = {}
    wordings = {name: _wording(name, given, file) for name, given in whole.prompts.items()}
    for benchmark, table, (prompt, wording) in product(benchmarks, whole.models, wordings.items() or [("", {})]):
        source, data = benchmarks[benchmark]
        own = _with_paths_from(file.parent, table)
        name = own.pop("name", None)
        if fixed := [key for key in own if key in _WholeStudy.model_fields or key in DataOptions.model_fields]:
            raise SetupError(
                f"{file}: '{fixed[0]}' is the same for all the models. Move it above the first [[models]]."
            )
        if twice := [key for key in wording if key in own or (key.startswith("prompt") and key in shared)]:
            raise SetupError(f"{file}: '{twice[0]}' is set both by the prompt '{prompt}' and elsewhere. Keep one.")
        if twice := [key for key in data if key in own or key in wording]:
            raise SetupError(f"{file}: '{twice[0]}' is set both for '{benchmark}' and for a model or prompt. Keep one.")
        options = validated(RunOptions, shared | data | own | wording, file=file)
        name = str(name or Path(model_name(find_provider(options.provider), options)).name)
        name, place = (f"{name}/{prompt}", f"{slug(name)}--{slug(prompt)}") if prompt else (name, slug(name))
        place = f"{slug(benchmark)}--{place}" if benchmark else place
        if place in commands:
            raise SetupError(f"{file}: two models are called '{name}'. Give each a name of its own.")
        commands[place] = command_to_run(source, options.model_copy(update={"out": folder.path / place}), name=name)
    earlier_budget = None
    with suppress(DamagedError):  # It is about to be written again.
        earlier_budget = folder.read_manifest().budget if folder.exists() else None
    manifest = StudyManifest(
        runs=list(commands),
        budget=earlier_budget if whole.budget is None else whole.budget,
        until_decided=whole.until_decided,
        tolerance=whole.tolerance,
        metric=whole.metric,
        prompts=list(wordings),
        benchmarks=[name for name in benchmarks if name for _ in range(len(commands) // len(benchmarks))],
    )
    return Study(folder=folder, manifest=manifest, commands=list(commands.values()), reports=whole)


def _benchmarks(whole: _WholeStudy, file: Path) -> dict[str, tuple[str, dict[str, Any]]]:
    """Each one's source and its own keys, by its name. A single `benchmark` has the empty name."""
    if not whole.benchmarks:
        return {"": (whole.benchmark, {})}
    if "benchmark" in whole.model_fields_set:
        raise SetupError(f"{file} has both `benchmark` and [[benchmarks]]. Keep one.")
    found: dict[str, tuple[str, dict[str, Any]]] = {}
    for table in whole.benchmarks:
        own = _with_paths_from(file.parent, table)
        if not isinstance(source := own.pop("benchmark", None), str):
            raise SetupError(f'{file}: each [[benchmarks]] table needs a `benchmark`, such as benchmark = "qbench".')
        name = str(own.pop("name", None) or source_slug(source))
        if fixed := [
            key for key in own if key in _WholeStudy.model_fields or key in ("parser", *ModelOptions.model_fields)
        ]:
            raise SetupError(f"{file}: '{fixed[0]}' is the same for all the benchmarks. Move it out of [[benchmarks]].")
        if slug(name) in map(slug, found):
            raise SetupError(f"{file}: two benchmarks are called '{name}'. Give each a name of its own.")
        found[name] = source, own
    return found


def _wording(name: str, given: str | dict[str, Any], file: Path) -> dict[str, Any]:
    """A prompt's text, or a table of the options that word a request. An empty one leaves our wording."""
    if not name.strip() or "/" in name:
        raise SetupError(f"{file}: a prompt can't be named '{name}'. Give it a name without a slash.")
    if name in _WholeStudy.model_fields or name in DataOptions.model_fields:
        raise SetupError(f"{file}: '{name}' is under [prompts], so it would be sent as one. Move it above [prompts].")
    wording = {"prompt": given} if isinstance(given, str) else _with_paths_from(file.parent, given)
    validated(PromptOptions, wording, file=file)
    return wording


def _with_paths_from(folder: Path, values: dict[str, Any]) -> dict[str, Any]:
    """A path in the file starts from the file's folder."""
    moved = dict(values)
    for key, value in values.items():
        if key == "truths":
            paths = value if isinstance(value, list) else [value]
            moved[key] = [str(folder / Path(str(path).replace("\\", "/")).expanduser()) for path in paths]
        if not isinstance(value, str) or "://" in value or (key == "benchmark" and value in benchmark_files()):
            continue
        path = folder / Path(value.replace("\\", "/")).expanduser()
        if key in _PATH_KEYS or (key == "model" and (path.is_dir() or ".py:" in value)):
            moved[key] = str(path)
    return moved
