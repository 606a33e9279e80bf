"""The commands that send requests: run, resume and study."""

from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from asyncbench.api.arguments import Frame, Run, data_of, evidence_of, folder_of, keywords_of, split_function
from asyncbench.api.keywords import ResumeKeywords, RunKeywords, StudyKeywords
from asyncbench.api.reading import compare_study, result_of
from asyncbench.config.options import CompareOptions, ReportOptions, ResumeOptions, RunOptions, StudyOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Notice
from asyncbench.core.ordering import spread_order
from asyncbench.core.results import Result
from asyncbench.core.standings import Comparison
from asyncbench.reports.progress import ProgressDisplay
from asyncbench.runner.budget import Budget, budget_for
from asyncbench.runner.context import SETUP, Context
from asyncbench.runner.proposal import Proposal, propose, propose_again
from asyncbench.runner.session import Session
from asyncbench.runner.setup import Setup, set_up
from asyncbench.runner.study_file import Study, read_study
from asyncbench.store.folder import RunFolder, StudyFolder
from asyncbench.tables import Table


@keywords_of(RunOptions)
async def run(
    benchmark: str | Path | Frame = "starter", *, progress: bool = True, **options: Unpack[RunKeywords]
) -> Result:
    """Ask one model about every item, and score the replies. The same call again resumes.

    `model` may be a function that takes a `Request`. A run that stops early is returned, with `complete` false.
    """
    values, function = split_function(options)
    with ProgressDisplay(quiet=not progress) as display:
        return await run_in(Context(display=display), data_of(benchmark), RunOptions.checked(values), function)


@keywords_of(ResumeOptions)
async def resume(run: Run, *, progress: bool = True, **options: Unpack[ResumeKeywords]) -> Result | Comparison:
    """Carry on a run or a study from its folder alone."""
    values, function = split_function(options)
    with ProgressDisplay(quiet=not progress) as display:
        return await resume_in(Context(display=display), folder_of(run), ResumeOptions.checked(values), function)


@keywords_of(StudyOptions)
async def study(file: str | Path, *, progress: bool = True, **options: Unpack[StudyKeywords]) -> Comparison:
    """Run the models of a TOML file on the same items under one budget, and compare them."""
    with ProgressDisplay(quiet=not progress) as display:
        return await study_in(Context(display=display), Path(file), StudyOptions.checked(options))


async def run_in(
    context: Context, benchmark: str | Path | Table, options: RunOptions, function: Callable[..., Any] | None = None
) -> Result:
    return await _carry_out(context, propose(benchmark, options, function=function))


async def study_in(context: Context, file: Path, options: StudyOptions) -> Comparison:
    return await _conduct(context, read_study(file, options))


async def resume_in(
    context: Context, path: Path, changes: ResumeOptions, function: Callable[..., Any] | None = None
) -> Result | Comparison:
    folder = StudyFolder(path)
    if not folder.exists():
        return await _carry_out(context, propose_again(RunFolder(path), changes, function))
    manifest = folder.read_manifest()
    if changes.budget is not None:
        manifest = manifest.model_copy(update={"budget": changes.budget})
    if personal := changes.model_fields_set & {"model", "base_url", "scheduler", "price", "gpu_price"}:
        raise SetupError(f"'{min(personal)}' belongs to one model. Change it in the study's file, and run that again.")
    for_each = ResumeOptions(**changes.model_dump(exclude_unset=True, exclude={"budget"}))
    proposals = [propose_again(run, for_each) for run in folder.runs()]
    return await _conduct(
        context, Study(folder=folder, manifest=manifest, proposals=proposals, reports=ReportOptions())
    )


async def _carry_out(context: Context, proposal: Proposal) -> Result:
    async with AsyncExitStack() as stack:
        stack.enter_context(proposal.folder.locked())
        if study := proposal.folder.study:
            stack.enter_context(study.locked())  # Two processes can't share one budget.
        setup = set_up(proposal)
        run, options = setup.run, setup.options
        reused = _reused_scores(setup)
        session = Session(setup, budget_for(run), context, stack)
        await session.connect()
        session.begin()
        await session.ask(spread_order(run.items, options.seed))
    if session.stopped and session.stopped.code == SETUP:
        raise SetupError(session.stopped.message)
    evidence = evidence_of(run, setup.selected)
    return result_of(run, options, replace(evidence, notices=(*evidence.notices, *reused)))


def _reused_scores(setup: Setup) -> list[Notice]:
    """We can see an edit to a function's own code, but not to all that it calls or loads."""
    if not (count := setup.spec.code and sum(map(setup.run.is_answered, setup.selected))):
        return []
    message = (
        f"The scores of {count:,} items are those that {setup.spec.model} gave before, as its code is unchanged. "
        f"If something that it uses has changed, such as weights, delete {setup.run.folder.path}, or give `out`."
    )
    return [Notice(code="function_not_called", message=message)]


async def _conduct(context: Context, study: Study) -> Comparison:
    from asyncbench.runner.study import Conductor, set_up_study

    async with AsyncExitStack() as stack:
        for folder in (study.folder, *(proposal.folder for proposal in study.proposals)):
            stack.enter_context(folder.locked())
        setups = set_up_study(study)
        runs, parser = [setup.run for setup in setups], setups[0].options.parser
        budget = Budget.of_study(study.folder, study.manifest.budget, runs)
        sessions = [Session(setup, budget, context, stack) for setup in setups]
        conductor = Conductor(sessions, budget, study.manifest, parser)
        decided = conductor.is_decided()
        for session in sessions:
            await session.connect(to_ask=not decided)
        study.folder.write_manifest(study.manifest)
        for session in sessions:
            session.begin()
        if not decided:
            await conductor.conduct()
    if all(session.stopped and session.stopped.code == SETUP for session in sessions):
        raise SetupError(" ".join(f"{s.run.manifest.name}: {s.stopped.message}" for s in sessions if s.stopped))
    files = study.reports.model_dump(include=set(ReportOptions.model_fields))
    return compare_study(study.folder, runs, CompareOptions(**files, parser=parser, by=setups[0].options.by))
