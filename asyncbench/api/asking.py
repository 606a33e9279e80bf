"""The commands that send requests: run, resume and study."""

from collections.abc import Iterable, Mapping
from contextlib import AsyncExitStack, ExitStack
from pathlib import Path
from typing import Any, Unpack

from asyncbench.api.arguments import Frame, RunLike, data_of, folder_of, keywords_of, with_function
from asyncbench.api.keywords import ResumeKeywords, RunKeywords, StudyKeywords
from asyncbench.api.reading import compare_study, result_of
from asyncbench.config.options import CompareOptions, ReportOptions, ResumeOptions, RunOptions, StudyOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.results import Result
from asyncbench.core.standings import Comparison
from asyncbench.reports.progress import ProgressDisplay
from asyncbench.runner.budget import Budget, budget_for
from asyncbench.runner.command import Command, command_to_resume, command_to_run
from asyncbench.runner.context import SETUP, Context
from asyncbench.runner.function_check import can_carry_on
from asyncbench.runner.identity import in_possible_folders
from asyncbench.runner.opening import open_run
from asyncbench.runner.runner import Runner
from asyncbench.runner.study_file import Study, read_study
from asyncbench.store.folder import RunFolder, StudyFolder
from asyncbench.store.run import Run


@keywords_of(RunOptions)
async def run(
    benchmark: str | Path | Frame = "starter", *, progress: bool = True, **options: Unpack[RunKeywords]
) -> Result:
    """Ask one model about every item, and score the replies. The same call again resumes.

    `model` may be a function that takes a `Request`. A run that stops early is returned, with `complete` false.
    """
    with ProgressDisplay(quiet=not progress) as display:
        return await run_in(Context(display=display), benchmark, options)


@keywords_of(ResumeOptions)
async def resume(run: RunLike, *, progress: bool = True, **options: Unpack[ResumeKeywords]) -> Result | Comparison:
    """Carry on a run or a study from its folder alone."""
    with ProgressDisplay(quiet=not progress) as display:
        return await resume_in(Context(display=display), run, options)


@keywords_of(StudyOptions)
async def study(file: str | Path, *, progress: bool = True, **options: Unpack[StudyKeywords]) -> Comparison:
    """Run the models of a TOML file on the same items under one budget, and compare them."""
    with ProgressDisplay(quiet=not progress) as display:
        return await study_in(Context(display=display), file, options)


async def run_in(context: Context, benchmark: str | Path | Frame, options: Mapping[str, Any]) -> Result:
    checked, function = with_function(RunOptions, options)
    command = command_to_run(data_of(benchmark), checked, function=function)
    return await _carry_out(context, in_possible_folders(command))


async def study_in(context: Context, file: str | Path, options: Mapping[str, Any]) -> Comparison:
    return await _conduct(context, read_study(Path(file), StudyOptions.checked(options)))


async def resume_in(context: Context, run: RunLike, options: Mapping[str, Any]) -> Result | Comparison:
    changes, function = with_function(ResumeOptions, options)
    folder = StudyFolder(folder_of(run))
    if not folder.exists():
        return await _carry_out(context, [command_to_resume(RunFolder(folder.path), changes, function)])
    manifest = folder.read_manifest()
    if changes.budget is not None:
        manifest = manifest.model_copy(update={"budget": changes.budget})
    if personal := changes.model_fields_set & {"model", "base_url", "scheduler", "price", "gpu_price"}:
        raise SetupError(f"'{min(personal)}' belongs to one model. Change it in the study's file, and run that again.")
    for_each = ResumeOptions(**changes.model_dump(exclude_unset=True, exclude={"budget"}))
    commands = [command_to_resume(each, for_each) for each in folder.runs()]
    return await _conduct(
        context,
        Study(folder=folder, manifest=manifest, commands=commands, reports=StudyOptions(baselines=changes.baselines)),
    )


async def _carry_out(context: Context, commands: Iterable[Command]) -> Result:
    async with AsyncExitStack() as stack:
        command, run = await _open_the_first(commands, stack)
        runner = Runner(command, run, budget_for(run), context, stack)
        await runner.connect()
        runner.begin()
        await runner.ask(runner.order)
    if runner.stopped and runner.stopped.code == SETUP:
        raise SetupError(runner.stopped.message)
    return result_of(run, command.options)


async def _open_the_first(commands: Iterable[Command], stack: AsyncExitStack) -> tuple[Command, Run]:
    """The first whose run can be carried on. The last is always a new run, or one in the folder that was named."""
    for candidate in commands:
        with ExitStack() as locks:
            locks.enter_context(candidate.folder.locked())
            if study := candidate.folder.study:
                locks.enter_context(study.locked())  # Two processes can't share one budget.
            command, run = open_run(candidate)
            if await can_carry_on(command, run):
                stack.push(locks.pop_all())
                break
    return command, run


async def _conduct(context: Context, study: Study) -> Comparison:
    from asyncbench.runner.study import Conductor, open_study

    async with AsyncExitStack() as stack:
        for folder in (study.folder, *(command.folder for command in study.commands)):
            stack.enter_context(folder.locked())
        opened = open_study(study)
        for command, run in opened:
            await can_carry_on(command, run)
        runs, options = [run for _, run in opened], opened[0][0].options
        budget = Budget.of_study(study.folder, study.manifest.budget, runs)
        runners = [Runner(command, run, budget, context, stack) for command, run in opened]
        conductor = Conductor(runners, budget, study.manifest, options.parser)
        decided = conductor.is_decided()
        for runner in runners:
            await runner.connect(to_ask=not decided)
        study.folder.write_manifest(study.manifest)
        for runner in runners:
            runner.begin()
        if not decided:
            await conductor.conduct()
    if all(runner.stopped and runner.stopped.code == SETUP for runner in runners):
        raise SetupError(" ".join(f"{s.run.manifest.name}: {s.stopped.message}" for s in runners if s.stopped))
    files = study.reports.model_dump(include={*ReportOptions.model_fields, "baselines"})
    return compare_study(study.folder, runs, CompareOptions(**files, parser=options.parser, by=options.by))
