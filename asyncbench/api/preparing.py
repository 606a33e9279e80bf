"""The commands that come before a run: plan, tune, and the lists of what there is."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from asyncbench.adapters.local.settings import require_torch
from asyncbench.api.arguments import Frame, data_of, keywords_of, with_function
from asyncbench.api.keywords import RunKeywords, TuneKeywords
from asyncbench.config.benchmarks import is_study_file
from asyncbench.config.options import RunOptions, StudyOptions, TuneOptions
from asyncbench.config.providers import find_provider, provider_files
from asyncbench.core.results import Plan, Result, Tuned
from asyncbench.datasets.loading import catalogue
from asyncbench.runner.budget import Budget, budget_for, check_price
from asyncbench.runner.command import Command, command_to_run
from asyncbench.runner.identity import in_possible_folders
from asyncbench.runner.opening import open_run
from asyncbench.runner.planning import plan_run, plan_study
from asyncbench.runner.study import open_study
from asyncbench.runner.study_file import read_study
from asyncbench.store.run import Run
from asyncbench.tables import Table

if TYPE_CHECKING:
    from asyncbench.adapters.local.scorer import Scorer


@keywords_of(RunOptions)
def plan(benchmark: str | Path | Frame = "starter", **options: Unpack[RunKeywords]) -> Plan:
    """Check the data and the images, and price what is left to ask. Takes `run`'s arguments, or a study file."""
    data = data_of(benchmark)
    if isinstance(data, Table) or not is_study_file(Path(data)):
        checked, function = with_function(RunOptions, options)
        given = command_to_run(data, checked, function=function)
        command, run = open_run(next(in_possible_folders(given)))
        return plan_run(command, run, room_usd=_room_usd(budget_for(run), [(command, run)]))
    study = read_study(Path(data), StudyOptions.checked(options))
    opened = open_study(study)
    room_usd = _room_usd(Budget.of_study(study.folder, study.manifest.budget, [run for _, run in opened]), opened)
    name, folder = Path(data).stem, str(study.folder.path)
    return plan_study(name, folder, opened, room_usd=room_usd, until_decided=study.manifest.until_decided)


@keywords_of(TuneOptions)
def tune(benchmark: str | Path | Result, **options: Unpack[TuneKeywords]) -> Tuned:
    """Fit a scorer to people's ratings or to a run's predictions, or fine-tune a local chat model with LoRA."""
    from asyncbench import tuning

    return tuning.tune(benchmark.run if isinstance(benchmark, Result) else str(benchmark), TuneOptions.checked(options))


def load_scorer(folder: str | Path, *, device: str | None = None, trust_remote_code: bool = False) -> "Scorer":
    """The scorer that `tune` left in a folder, as a function from a list of Pillow images to their scores."""
    require_torch("A scorer")
    from asyncbench.adapters.local.scorer import Scorer

    return Scorer(folder, device=device, trust_remote_code=trust_remote_code)


def list_providers() -> list[dict[str, Any]]:
    """Each service, and whether its key is set. The key itself is never given."""
    return [
        provider.model_dump(include={"name", "protocol", "default_model", "key_variables", "key_required", "batch"})
        | {"key_set": provider.key is not None, "key_program": next(iter(provider.key_command), None)}
        for provider in map(find_provider, provider_files())
    ]


def list_benchmarks() -> list[dict[str, Any]]:
    """Each built-in benchmark, with its subsets and where its data comes from."""
    return catalogue()


def _room_usd(budget: Budget, opened: list[tuple[Command, Run]]) -> float | None:
    if budget.limit_usd is None:
        return None
    for command, run in opened:
        check_price(command, run)
    return budget.room_usd
