"""The commands that send requests: run, resume and study."""

from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from asyncbench.api.reading import compare_study, result_of
from asyncbench.config.options import ReportOptions, ResumeOptions, RunOptions, StudyOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.ordering import spread_order
from asyncbench.core.results import Comparison, Result
from asyncbench.reports.progress import ProgressDisplay
from asyncbench.runner.budget import Budget, budget_for
from asyncbench.runner.context import SETUP, Context
from asyncbench.runner.session import Session
from asyncbench.runner.setup import Proposal, propose, propose_again, set_up
from asyncbench.runner.study_file import Study, read_study
from asyncbench.store.folder import RunFolder, StudyFolder


async def run(benchmark: str | Path = "starter", **options: Any) -> Result:
    """Ask one model about every item, and score the replies. The same call again resumes.

    Keywords are the flags of `asyncbench run`. A run that stops early is returned, with `complete` false.
    """
    with ProgressDisplay() as display:
        return await run_in(Context(display=display), benchmark, RunOptions.checked(options))


async def resume(run: str | Path, **options: Any) -> Result | Comparison:
    """Carry on a run or a study from its folder alone. Keywords are the flags of `asyncbench resume`."""
    with ProgressDisplay() as display:
        return await resume_in(Context(display=display), Path(run), ResumeOptions.checked(options))


async def study(file: str | Path, **options: Any) -> Comparison:
    """Run the models of a TOML file on the same items under one budget, and compare them."""
    with ProgressDisplay() as display:
        return await study_in(Context(display=display), Path(file), StudyOptions.checked(options))


async def run_in(context: Context, benchmark: str | Path, options: RunOptions) -> Result:
    return await _carry_out(context, propose(benchmark, options))


async def study_in(context: Context, file: Path, options: StudyOptions) -> Comparison:
    return await _conduct(context, read_study(file, options))


async def resume_in(context: Context, path: Path, changes: ResumeOptions) -> Result | Comparison:
    folder = StudyFolder(path)
    if not folder.exists():
        return await _carry_out(context, propose_again(RunFolder(path), changes))
    manifest = folder.read_manifest()
    if changes.budget is not None:
        manifest = manifest.model_copy(update={"budget": changes.budget})
    if personal := changes.model_fields_set & {"base_url", "scheduler", "price", "gpu_price"}:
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
        session = Session(setup, budget_for(run), context, stack)
        await session.connect()
        session.begin()
        await session.ask(spread_order(run.items, options.seed))
    if session.stopped and session.stopped.code == SETUP:
        raise SetupError(session.stopped.message)
    return result_of(run, options)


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
        if not (decided := conductor.is_decided()):
            for session in sessions:
                await session.connect()
        study.folder.write_manifest(study.manifest)
        for session in sessions:
            session.begin()
        if not decided:
            await conductor.conduct()
    if all(session.stopped and session.stopped.code == SETUP for session in sessions):
        raise SetupError(" ".join(f"{s.run.manifest.name}: {s.stopped.message}" for s in sessions if s.stopped))
    return compare_study(study.folder, runs, study.reports, parser=parser, by=setups[0].options.by)
