"""The commands that only read: score, compare, status and export. None needs a key or the network."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from asyncbench.config.options import (
    CompareOptions,
    ExportOptions,
    Parser,
    PredictionOptions,
    ReportOptions,
    ScoreOptions,
    ScoringOptions,
    flag,
)
from asyncbench.core.errors import SetupError
from asyncbench.core.evidence import Evidence
from asyncbench.core.items import Notice
from asyncbench.core.messages import PERMANENT
from asyncbench.core.results import Comparison, Exported, Result, RunList, RunStatus, ScoredColumns
from asyncbench.scoring.summary import summarise
from asyncbench.store.folder import RUNS, RunFolder, StudyFolder, runs_in
from asyncbench.store.stored import StoredRun, resume_command


def score(source: str | Path, **options: Any) -> Result | ScoredColumns | Comparison:
    """Score a run again, or a table of predictions or replies that were made elsewhere.

    A table with several prediction columns gives a result for each, and a study gives its comparison.
    """
    path, checked = Path(source), ScoreOptions.checked(options)
    if StudyFolder(path).exists():
        return compare(path, **options)
    _check_table_options([path], checked)
    if path.is_file():
        evidences = _evidences(path, checked)
        results = [summarise(evidence, by=checked.by, parser=checked.parser) for evidence in evidences]
    else:
        run = _read_run(RunFolder(path), checked)
        evidences = [run.evidence()]
        results = [result_of(run, checked, evidences[0])]
    _write_reports(evidences, results, None, checked, parser=checked.parser)
    return results[0] if len(results) == 1 else ScoredColumns(columns={result.name: result for result in results})


def compare(*sources: str | Path | Sequence[str | Path], **options: Any) -> Comparison:
    """Rank runs, a study's runs, or tables of predictions, with paired intervals."""
    checked = CompareOptions.checked(options)
    paths = [Path(p) for source in sources for p in ([source] if isinstance(source, str | Path) else source)]
    if not paths:
        raise SetupError("Name the runs, the study or the tables to compare.")
    _check_table_options(paths, checked)
    choices: dict[str, Any] = checked.model_dump(include={"parser", "by", "metric", "tolerance"}, exclude_none=True)
    if len(paths) == 1 and (study := StudyFolder(paths[0])).exists():
        return compare_study(study, [_read_run(run, checked) for run in study.runs()], checked, **choices)
    evidences = _named_apart([evidence for path in paths for evidence in _evidences(path, checked)])
    return _compared(evidences, checked, **choices)


def status(run: str | Path | None = None) -> Result | Comparison | RunList:
    """One run or study as it stands, or a list of the runs in a folder (by default `runs`)."""
    path = RUNS if run is None else Path(run)
    if StudyFolder(path).exists():
        return compare(path)
    folders = [
        *runs_in(path),
        *(part for study in sorted(path.glob("*/study.json")) for part in runs_in(study.parent)),
    ]
    if run is not None and (RunFolder(path).exists() or not folders):
        return result_of(StoredRun.read(RunFolder(path)), ScoringOptions())
    rows, warnings = [], []
    for folder in folders:
        try:
            rows.append(_status_of(StoredRun.read(folder)))
        except SetupError as error:
            warnings.append(Notice(code="unreadable_run", message=str(error)))
    return RunList(runs=rows, warnings=warnings)


def export(run: str | Path, to: str | Path, **options: Any) -> Exported:
    """Write a row an item: the input's columns, then prediction, status, reply and cost."""
    from asyncbench.reports.export import export as write

    checked = ExportOptions.checked(options | {"to": to})
    if (study := StudyFolder(Path(run))).exists():
        raise SetupError(f"{run} is a study. Export one of its runs, such as {study.runs()[0].path}.")
    evidence = StoredRun.read(RunFolder(Path(run))).evidence()
    return write(evidence, checked.to, calibrate=checked.calibrate, parser=checked.parser)


def result_of(run: StoredRun, options: ScoringOptions, evidence: Evidence | None = None) -> Result:
    result = summarise(evidence or run.evidence(), by=options.by, parser=options.parser)
    state = _state(run, complete=result.complete)
    return result.model_copy(update=state | {"budget_usd": run.budget_usd})


def compare_study(
    study: StudyFolder,
    runs: list[StoredRun],
    reports: ReportOptions,
    *,
    parser: Parser,
    by: list[str],
    **chosen: Any,
) -> Comparison:
    manifest = study.read_manifest()
    evidences = [run.evidence() for run in runs]
    choices = {"metric": manifest.metric, "tolerance": manifest.tolerance} | chosen
    comparison = _compared(evidences, reports, parser=parser, by=by, **choices)
    stops = [
        Notice(code=stop.code, message=f"{run.manifest.name}: {stop.message}")
        for run in runs
        if (stop := run.stopped(running=run.folder.is_running())) and any(run.jobs(run.items))
    ]
    if manifest.until_decided:
        from asyncbench.studies.racing import next_round

        round_ = next_round(evidences, metric=manifest.metric, tolerance=manifest.tolerance, parser=parser)
        failing = any(failure.kind != PERMANENT for evidence in evidences for failure in evidence.failures.values())
        complete = round_.decided or not (round_.names or failing)
    else:
        complete = not any(any(run.jobs(run.items)) for run in runs)
    if complete:
        return comparison.model_copy(update={"study": str(study.path)})
    return comparison.model_copy(
        update={
            "study": str(study.path),
            "complete": False,
            "stopped": stops[0] if stops else None,
            "warnings": [*stops[1:], *comparison.warnings],
            "resume_command": resume_command(study.path),
        }
    )


def _compared(
    evidences: list[Evidence], reports: ReportOptions, *, parser: Parser, by: list[str], **choices: Any
) -> Comparison:
    from asyncbench.studies.comparison import compare as rank

    comparison = rank(evidences, parser=parser, **choices)
    if _wants_files(reports):
        results = [summarise(evidence, by=by, parser=parser) for evidence in evidences]
        _write_reports(evidences, results, comparison, reports, parser=parser)
    return comparison


def _write_reports(
    evidences: list[Evidence],
    results: list[Result],
    comparison: Comparison | None,
    reports: ReportOptions,
    *,
    parser: Parser,
) -> None:
    if _wants_files(reports):
        from asyncbench.reports.files import write_reports

        write_reports(evidences, results, comparison, reports, parser=parser)


def _wants_files(reports: ReportOptions) -> bool:
    return any(getattr(reports, name) for name in ReportOptions.model_fields)


def _read_run(folder: RunFolder, options: ScoreOptions) -> StoredRun:
    run = StoredRun.read(folder, price=options.price)
    if options.images:
        run.manifest = run.manifest.model_copy(update={"image_root": str(options.images)})
    return run


def _evidences(path: Path, options: ScoreOptions) -> list[Evidence]:
    if path.is_file():
        from asyncbench.datasets import load_predictions

        return [replace(e, image_root=options.images or e.image_root) for e in load_predictions(path, options)]
    folders = study.runs() if (study := StudyFolder(path)).exists() else [RunFolder(path)]
    return [_read_run(folder, options).evidence() for folder in folders]


def _check_table_options(paths: list[Path], options: ScoreOptions) -> None:
    if missing := next((path for path in paths if not path.exists()), None):
        raise SetupError(f"There is no run or table at {missing}. `asyncbench status` lists the runs.")
    given = options.model_fields_set & PredictionOptions.model_fields.keys()
    if given and not any(path.is_file() for path in paths):
        raise SetupError(f"{flag(min(given))} is for scoring a table. A run keeps the data options that it was given.")


def _named_apart(evidences: list[Evidence]) -> list[Evidence]:
    """Two runs of one model go by their folders, and two tables' columns by their files."""

    def longer_name(evidence: Evidence, *, whole_path: bool) -> str:
        path = Path(evidence.source)
        place = str(path) if whole_path else path.name
        return place if path.is_dir() else f"{place}: {evidence.name}"

    names = Counter(evidence.name for evidence in evidences)
    whole_path = len({longer_name(e, whole_path=False) for e in evidences}) < len(evidences)
    evidences = [replace(e, name=longer_name(e, whole_path=whole_path)) if names[e.name] > 1 else e for e in evidences]
    if len({evidence.name for evidence in evidences}) < len(evidences):
        raise SetupError("The same run or table is named twice.")
    return evidences


def _state(run: StoredRun, *, complete: bool) -> dict[str, Any]:
    running = run.folder.is_running()
    return {
        "running": running,
        "stopped": None if complete else run.stopped(running=running),
        "resume_command": None if complete or running else resume_command(run.folder.path),
    }


def _status_of(run: StoredRun) -> RunStatus:
    evidence, complete = run.evidence(), not any(run.jobs(run.items))
    return RunStatus(
        run=evidence.source,
        name=evidence.name,
        benchmark=evidence.benchmark.title,
        items=len(evidence.items),
        answered=len(evidence.answers),
        failed=len(evidence.failures),
        complete=complete,
        cost_usd=evidence.cost_usd,
        unconfirmed_usd=evidence.unconfirmed_usd,
        **_state(run, complete=complete),
    )
