"""The commands that only read: score, compare, rank, show, status and export. None needs a key or the network."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar, Unpack

from asyncbench.api.arguments import (
    Opened,
    RunLike,
    Source,
    as_rivals,
    folder_of,
    holding,
    keywords_of,
    narrowed,
    opened,
    read_run,
    read_runs_data,
    run_data_of,
    runs_data_of,
)
from asyncbench.api.baselines import with_baselines
from asyncbench.api.keywords import (
    CompareKeywords,
    ExportKeywords,
    RankKeywords,
    ScoreKeywords,
    ShowKeywords,
    StatusKeywords,
)
from asyncbench.api.next_survey import survey_command
from asyncbench.config.options import (
    CompareOptions,
    ExportOptions,
    RankOptions,
    ReportOptions,
    ScoreOptions,
    ScoringOptions,
    ShowOptions,
    SourceOptions,
    StatusOptions,
)
from asyncbench.core.errors import SetupError
from asyncbench.core.exported import Exported
from asyncbench.core.items import Notice
from asyncbench.core.messages import PERMANENT
from asyncbench.core.results import Result, RunList, RunStatus, ScoredColumns, Shown
from asyncbench.core.run_data import RunData
from asyncbench.core.standings import Comparison, MainTable, Ranking
from asyncbench.scoring.fields import add_human_baselines
from asyncbench.scoring.summary import is_complete, summarise
from asyncbench.store.folder import RUNS, RunFolder, StudyFolder, runs_in
from asyncbench.store.run import Run, resume_command
from asyncbench.store.spending import Spending
from asyncbench.tasks.truths import with_direction

_Ranked = TypeVar("_Ranked", Comparison, Ranking)
_Warned = TypeVar("_Warned", Result, Comparison, Ranking)


@keywords_of(ScoreOptions)
def score(source: Source, **options: Unpack[ScoreKeywords]) -> Result | ScoredColumns | Comparison:
    """Score a run again, or a table of predictions or replies that were made elsewhere.

    A table with several prediction columns gives a result for each, and a study gives its comparison.
    """
    checked = ScoreOptions.checked(options)
    (found,) = opened([source], checked)
    if isinstance(found, Comparison | StudyFolder):
        return compare(source, **options)
    runs_data = [add_human_baselines(each, checked) for each in runs_data_of([found], checked, streamed=True)]
    results = _results_of(runs_data, checked)
    if isinstance(found, Run):
        results = [_with_state(results[0], found)]
    if isinstance(found, Result):
        state = {name: getattr(found, name) for name in ("stopped", "resume_command", "budget_usd")}
        results = [results[0].model_copy(update=state)]
    notices = _write_reports([result._runs_data[0] for result in results], results, None, checked)
    results = [_warning(result, notices) for result in results]
    return results[0] if len(results) == 1 else ScoredColumns(columns={result.name: result for result in results})


@keywords_of(CompareOptions)
def compare(*sources: Source | Sequence[Source], **options: Unpack[CompareKeywords]) -> Comparison:
    """Rank runs, a study's runs, or tables of predictions, with paired intervals.

    Runs of several benchmarks give a `MainTable`.
    """
    checked = CompareOptions.checked(options)
    found = opened(sources, checked)
    if not found:
        raise SetupError("Name the runs, the study or the tables to compare.")
    only = StudyFolder(Path(found[0].study)) if isinstance(found[0], Comparison) and found[0].study else found[0]
    if len(found) == 1 and isinstance(only, StudyFolder) and only.exists():
        return compare_study(only, [read_run(run, checked) for run in only.runs()], checked)
    from asyncbench.studies.comparability import with_tables_aligned
    from asyncbench.studies.main_table import by_benchmark

    groups = by_benchmark([each.in_memory() for each in read_runs_data(found, checked)])
    groups = {name: with_tables_aligned(as_rivals(own, checked)) for name, own in groups.items()}
    comparison = _compared_on_each(groups, checked)
    state = {} if comparison.complete else _how_to_finish(comparison._runs_data)
    return _reported(comparison.model_copy(update=state), checked)


@keywords_of(RankOptions)
def rank(source: Source | Sequence[Source], *more: Source, **options: Unpack[RankKeywords]) -> Ranking:
    """Rank what made the images, such as generators, by one judge's ratings or by votes between pairs.

    With no `group_column`, each run is a group, or else each folder of a run's images.
    """
    from asyncbench.datasets.questionnaire import place_in_draw
    from asyncbench.studies import checkpoints, ranking

    checked = RankOptions.checked(options)
    # A run's clusters can be named afterwards, unlike its other data options.
    for_tables = RankOptions.checked({name: value for name, value in options.items() if name != "cluster_column"})
    found = opened([source, *more], for_tables)
    if not (runs := runs_data_of(found, checked)):
        raise SetupError("Name the runs or the table to rank.")
    columns = checked.group_column or ["run" if runs[1:] else "folder"]
    if not (checked.group_column or runs[1:] or "folder" in runs[0].benchmark.columns):
        raise SetupError("Name the column that says what made each image, as in: --group-column generator")
    if runs[1:] or (runs[0].settings and (checked.cluster_column or columns == ["folder"])):
        runs = [
            checkpoints.paired_by_prompt(run, checked.cluster_column, is_one_group=columns == ["run"]) for run in runs
        ]
    elif len(columns) == 1:
        runs = [checkpoints.paired_by_column(runs[0], columns[0])]
    judge = checkpoints.side_by_side(runs) if runs[1:] else runs[0]
    judge = narrowed(add_human_baselines(judge, checked), checked.subset)
    if checked.random_sample:
        draws = [int(not item.has_truth) for item in judge.items]
    else:
        draws = [place_in_draw(item, checked.seed, run=item.fields["run"] if runs[1:] else "") for item in judge.items]
    ranked = ranking.rank(judge, columns, draws, by=checked.by, parser=checked.parser)
    ranked = ranked.model_copy(update={"cluster_column": checked.cluster_column or judge.options.get("cluster_column")})
    ranked = _warning(ranked, _overwritten(runs, found) if checked.fail_if_worse else [])
    return _reported(holding(ranked, [judge]), checked)


@keywords_of(ShowOptions)
def show(run: RunLike, item: str | None = None, **options: Unpack[ShowKeywords]) -> Shown:
    """What was sent and what came back, with the verdict and the truth. `item` is a key or part of an image's name."""
    from asyncbench.scoring.inspection import shown

    return shown(_one_run(run), item, ShowOptions.checked(options))


@keywords_of(StatusOptions)
def status(run: RunLike | None = None, **options: Unpack[StatusKeywords]) -> Result | Comparison | RunList:
    """One run or study as it stands, or a list of the runs in a folder (by default `runs`), with their cost."""
    days = StatusOptions.checked(options)
    is_dated = bool(days.since or days.until)
    path = RUNS if run is None else folder_of(run)
    if StudyFolder(path).exists() and not is_dated:
        return compare(path)
    homes = path, path / RUNS
    studies = (study.parent for home in homes for study in sorted(home.glob("*/study.json")))
    folders = [folder for parent in dict.fromkeys((*homes, *studies)) for folder in runs_in(parent)]
    if is_dated and RunFolder(path).exists():
        folders = [RunFolder(path)]
    elif run is not None and (RunFolder(path).exists() or not folders):
        return result_of(read_run(RunFolder(path), SourceOptions()), ScoringOptions())
    rows, warnings, spending = [], [], Spending(days.since, days.until)
    for folder in folders:
        try:
            rows.append(_status_of(found := Run.read(folder)))
            spending.add(found)
        except SetupError as error:
            warnings.append(Notice(code="unreadable_run", message=str(error)))
    rows.sort(key=lambda row: row.updated or "", reverse=True)
    return RunList(runs=rows, spent=spending.total(), warnings=warnings)


@keywords_of(ExportOptions)
def export(run: Source | Sequence[Source], to: str | Path, **options: Unpack[ExportKeywords]) -> Exported:
    """Write a row an item: the input's columns, then each model's prediction, status, reply and cost.

    `run` is a run, a study or a table of predictions, or a list of those.
    """
    from asyncbench.reports.export import export as write
    from asyncbench.studies.comparability import require_same_data, with_tables_aligned

    checked = ExportOptions.checked({**options, "to": to})
    if not (runs_data := runs_data_of(opened([run], checked), checked, streamed=True)):
        raise SetupError("Name the runs, the study or the tables to export.")
    if checked.per and not checked.keep:
        raise SetupError("--per says where to keep the best. Add how many, as in: --keep 1")
    if checked.keep and len(runs_data) > 1 and not checked.calibrate:
        raise SetupError("--keep needs one score a row. Name one model, or blend these with --calibrate.")
    if len(runs_data) > 1 or checked.calibrate:
        runs_data = with_tables_aligned([each.in_memory() for each in runs_data])
        require_same_data(runs_data)
    return write(*runs_data, **checked.model_dump(exclude_unset=True))


def _overwritten(runs: Sequence[RunData], sources: Sequence[Opened]) -> list[Notice]:
    """Checkpoints may take turns in one folder, so it is enough that one of its runs saw the present images."""
    from asyncbench.images.store import ImageStore
    from asyncbench.runner.image_changes import is_outdated

    in_hand = {source.folder.path: source for source in sources if isinstance(source, Run)}
    outdated, current = {}, set()
    for run in runs:
        if run.image_root and (folder := RunFolder(Path(run.source))).exists():
            if is_outdated(in_hand.get(folder.path) or Run.read(folder), ImageStore(run.image_root)):
                outdated[run.source] = run.origin
            else:
                current.add(run.origin)
    return [
        Notice(code="images_overwritten", message=f"Some images have changed since {source} judged them. Resume it.")
        for source, origin in outdated.items()
        if origin not in current
    ]


def _one_run(run: RunLike) -> RunData:
    if isinstance(run, Result) and run._runs_data:
        return run._runs_data[0]
    if (study := StudyFolder(folder_of(run))).exists():
        raise SetupError(f"{study.path} is a study. Show one of its runs, such as {study.runs()[0].path}.")
    return run_data_of(read_run(RunFolder(study.path), SourceOptions()))


def result_of(run: Run, options: ScoringOptions) -> Result:
    (result,) = _results_of([run_data_of(run, run.selected)], options)
    return _with_state(result, run)


def _results_of(runs_data: list[RunData], options: ScoringOptions) -> list[Result]:
    joined = with_baselines({"": runs_data}, options.baselines)[""]
    return [holding(summarise(each, by=options.by, parser=options.parser), [each]) for each in joined]


def _with_state(result: Result, run: Run) -> Result:
    return result.model_copy(update=_state(run, complete=result.complete) | {"budget_usd": run.budget_usd})


def compare_study(study: StudyFolder, runs: list[Run], options: CompareOptions) -> Comparison:
    manifest, parser = study.read_manifest(), options.parser
    runs_data = [run_data_of(run, flags=options).in_memory() for run in runs]
    groups = {name: with_direction(own, options) for name, own in manifest.by_benchmark(runs_data).items()}
    own = {name: getattr(manifest, name) for name in ("metric", "tolerance") if getattr(options, name) is None}
    comparison = _compared_on_each(groups, options.model_copy(update=own), manifest.prompts)
    stops = [
        Notice(code=stop.code, message=f"{run.manifest.name}: {stop.message}")
        for run in runs
        if (stop := run.stopped(running=run.folder.is_running())) and any(run.jobs(run.items))
    ]
    if manifest.until_decided:
        from asyncbench.studies.racing import next_round

        rounds = [
            next_round(each, metric=manifest.metric, tolerance=manifest.tolerance, parser=parser)
            for each in groups.values()
        ]
        failing = any(failure.kind != PERMANENT for run_data in runs_data for failure in run_data.failures.values())
        complete = all(each.decided or not (each.names or failing) for each in rounds)
    else:
        complete = all(run.is_complete for run in runs)
    state: dict[str, Any] = {"study": str(study.path), "complete": complete}
    if not complete:
        state |= {
            "stopped": stops[0] if stops else None,
            "warnings": [*stops[1:], *comparison.warnings],
            "resume_command": resume_command(study.path, runs),
        }
    return _reported(comparison.model_copy(update=state), options)


def _compared_on_each(
    groups: Mapping[str, list[RunData]], options: CompareOptions, prompts: Sequence[str] = ()
) -> Comparison:
    """`groups` has each benchmark's runs by its name, which is empty where there is only one."""
    from asyncbench.studies.main_table import main_table

    if len(groups) > 1 and options.lower_is_better is not None and not options.truths:
        raise SetupError(
            f"--lower-is-better would turn all of {', '.join(groups)}. Give it to `run` for the one that needs it, or "
            "set lower_is_better in that benchmark's file, or under its [[benchmarks]]. Nothing is bought again."
        )
    found = {name: _compared(own, options, prompts) for name, own in with_baselines(groups, options.baselines).items()}
    if "" in found:
        return found[""]
    return holding(main_table(found), [each for comparison in found.values() for each in comparison._runs_data])


def _compared(runs_data: list[RunData], options: CompareOptions, prompts: Sequence[str] = ()) -> Comparison:
    from asyncbench.studies import comparison as models

    # A baseline's table need not have the columns that give the yardstick.
    first, *others = sorted(runs_data, key=lambda each: not each.settings)
    human = add_human_baselines(first, options).human or next((each.human for each in others if each.human), {})
    runs_data = [narrowed(replace(each, human=human), options.subset) for each in runs_data]
    choices = options.model_dump(include={"metric", "tolerance", "parser"}, exclude_none=True)
    comparison = models.compare(runs_data, prompts=prompts, **choices)
    return holding(comparison, runs_data)


def _reported(subject: _Ranked, options: CompareOptions | RankOptions) -> _Ranked:
    if name := options.fail_if_worse:
        from asyncbench.studies.gate import gate

        tolerance = subject.tolerance if isinstance(subject, Comparison) else options.tolerance or 0
        subject = subject.model_copy(update={"gate": gate(subject, name, tolerance, options.parser)})
    if not isinstance(subject, MainTable):
        subject = subject.model_copy(update={"survey_command": survey_command(subject, options)})
    if not _wants_files(options):
        return subject
    if isinstance(subject, MainTable):
        from asyncbench.reports.files import write_main_table

        return _warning(subject, write_main_table(subject, options, parser=options.parser))
    results = [summarise(run_data, by=options.by, parser=options.parser) for run_data in subject._runs_data]
    if isinstance(subject, Ranking):
        results = [results[0].model_copy(update=_how_to_finish(subject._runs_data))]
    return _warning(subject, _write_reports(subject._runs_data, results, subject, options))


def _write_reports(
    runs_data: Sequence[RunData], results: list[Result], subject: Comparison | Ranking | None, options: ScoreOptions
) -> list[Notice]:
    if not _wants_files(options):
        return []
    from asyncbench.reports.files import write_reports

    return write_reports([each.in_memory() for each in runs_data], results, subject, options, parser=options.parser)


def _warning(result: _Warned, notices: list[Notice]) -> _Warned:
    return result.model_copy(update={"warnings": [*result.warnings, *notices]})


def _wants_files(reports: ReportOptions) -> bool:
    return any(getattr(reports, name) for name in ReportOptions.model_fields)


def _state(run: Run, *, complete: bool) -> dict[str, Any]:
    running = run.folder.is_running()
    return {
        "running": running,
        "stopped": None if complete else run.stopped(running=running),
        "resume_command": None if complete or running else resume_command(run.folder.path, [run]),
    }


def _how_to_finish(runs_data: Sequence[RunData]) -> dict[str, Any]:
    """Why the first unfinished run stopped, and the command that carries it on."""
    for run_data in runs_data:
        if (folder := RunFolder(Path(run_data.source))).exists() and not is_complete(run_data):
            state = _state(Run.read(folder), complete=False)
            return {name: state[name] for name in ("stopped", "resume_command")}
    return {}


def _status_of(run: Run) -> RunStatus:
    run_data, complete = run.run_data(), run.is_complete
    updated = run_data.period[1] if run_data.period else run.folder.path.stat().st_mtime
    return RunStatus(
        updated=datetime.fromtimestamp(updated, UTC).isoformat(timespec="milliseconds"),
        run=run_data.source,
        name=run_data.name,
        benchmark=run_data.benchmark.title,
        items=len(run_data.items),
        answered=sum(bool(answers) for _, answers in run_data.answered()),
        failed=len(run_data.failures),
        complete=complete,
        cost_usd=run_data.cost_usd,
        unconfirmed_usd=run_data.unconfirmed_usd,
        **_state(run, complete=complete),
    )
