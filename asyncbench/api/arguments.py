"""What the Python functions take: paths, tables in memory, earlier results, and the flags as keywords."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, TypeVar

from asyncbench.config.options import TRUTH_OPTIONS, PredictionOptions, RaterOptions, SourceOptions
from asyncbench.config.validation import Options, flag
from asyncbench.core.errors import SetupError
from asyncbench.core.item_columns import Items
from asyncbench.core.printable import Tabular
from asyncbench.core.results import Result
from asyncbench.core.run_data import RunData
from asyncbench.core.standings import Comparison
from asyncbench.datasets.rated_runs import with_peoples_ratings
from asyncbench.scoring.fields import add_human_baselines
from asyncbench.store.folder import RunFolder, StudyFolder
from asyncbench.store.run import Run
from asyncbench.tables import Table, is_frame, table_of_frame
from asyncbench.tasks.truths import with_direction

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Options = TypeVar("_Options", bound=Options)
_Result = TypeVar("_Result", bound=Tabular)


class _HasColumns(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...


Frame = _HasColumns | Sequence[Mapping[str, Any]]
"""A pandas DataFrame, a `datasets.Dataset`, an Arrow table, or a list of dicts."""
RunLike = str | Path | Result | Comparison
"""A run's or a study's folder, or what a call returned for it."""
Source = RunLike | Frame
Opened = Run | StudyFolder | Path | Table | Result | Comparison
"""A path is a table's. A result is one that still has its items."""


def keywords_of(model: type[Options]) -> Callable[[_Function], _Function]:
    """Spell out `**options` for help() and for a notebook's completion, which don't read type hints."""

    def decorate(function: _Function) -> _Function:
        signature = inspect.signature(function)
        *own, rest = signature.parameters.values()
        fields = {name: field for name, field in model.model_fields.items() if name not in signature.parameters}
        for name, field in fields.items():
            default = inspect.Parameter.empty if field.is_required() else field.default
            own.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default))
        function.__signature__ = signature.replace(parameters=[*own, rest])  # type: ignore[attr-defined]
        described = "".join(f"\n    {name}: {field.description}" for name, field in fields.items())
        function.__doc__ = f"{inspect.getdoc(function)}\n\nKeywords:{described}"
        return function

    return decorate


def data_of(benchmark: str | Path | Frame) -> str | Path | Table:
    if isinstance(benchmark, str | Path):
        return benchmark
    if is_frame(benchmark):
        return table_of_frame(benchmark)
    if hasattr(benchmark, "__fspath__"):
        return Path(benchmark.__fspath__())
    raise SetupError(
        f"A {type(benchmark).__name__} can't serve as data. Give a name, a path, a DataFrame, one split of a "
        "datasets.Dataset, an Arrow table, or a list of dicts that is not empty."
    )


def with_function(kind: type[_Options], options: Mapping[str, Any]) -> tuple[_Options, Callable[..., Any] | None]:
    """The checked options, and beside them a `model` that is a function."""
    values = dict(options)
    function = values.pop("model") if callable(values.get("model")) else None
    return kind.checked(values), function


def folder_of(run: RunLike) -> Path:
    if isinstance(run, Comparison):
        if run.study is None:
            raise SetupError("This comparison is of several runs, and not of a study. Give one of the runs.")
        return Path(run.study)
    return Path(run.run if isinstance(run, Result) else run)


def opened(sources: Iterable[Source | Sequence[Source]], options: SourceOptions) -> list[Opened]:
    found = [_opened(source, options) for source in _flattened(sources)]
    given = options.model_fields_set & PredictionOptions.model_fields.keys() - {"lower_is_better"}
    given -= TRUTH_OPTIONS if options.truths else {"truths", "rater_id_column", "consensus"}
    given -= {"seed"} if getattr(options, "keep", None) else set()  # It breaks ties.
    if given and not any(isinstance(source, Path | Table) for source in found):
        raise SetupError(f"{flag(min(given))} is for scoring a table. A run keeps the data options that it was given.")
    return found


def _flattened(sources: Iterable[Any]) -> Iterator[Source]:
    for source in sources:
        yield from _flattened(source) if isinstance(source, list | tuple) and not is_frame(source) else [source]


def _opened(source: Source, options: SourceOptions) -> Opened:
    if isinstance(source, Result | Comparison):
        if source._runs_data and not options.price:
            return source
        source = folder_of(source)
    if isinstance(data := data_of(source), Table):
        return data
    if not (path := Path(data)).exists():
        raise SetupError(f"There is no run or table at {path}. `asyncbench status` lists the runs.")
    if path.is_file():
        return path
    return study if (study := StudyFolder(path)).exists() else read_run(RunFolder(path), options)


def read_run(folder: RunFolder, options: SourceOptions) -> Run:
    run = Run.read(folder, price=options.price)
    if options.images:
        run.update(image_root=str(options.images))
    if run.manifest.table_has_changed:
        from asyncbench.runner.truths import join_present_truths

        join_present_truths(run)
    return run


def run_data_of(run: Run, items: Items | None = None, flags: SourceOptions | None = None) -> RunData:
    """With the human yardstick, if the run was given its columns."""
    given = {name: run.manifest.options.get(name, []) for name in RaterOptions.model_fields}
    return add_human_baselines(with_peoples_ratings(run.run_data(items), flags), RaterOptions(**given))


def runs_data_of(sources: Iterable[Opened], options: SourceOptions, *, streamed: bool = False) -> list[RunData]:
    found = read_runs_data(sources, options)
    return as_rivals(found if streamed else [each.in_memory() for each in found], options)


def read_runs_data(sources: Iterable[Opened], options: SourceOptions) -> list[RunData]:
    """One for each run, each run of a study, and each column of a table's predictions."""
    found: list[RunData] = []
    for place, source in enumerate(sources, 1):
        if isinstance(source, Table) and str(source.path) in [each.source for each in found]:
            source = replace(source, path=Path(f"{source.path} {place}"))  # Tables in memory have no names.
        if isinstance(source, Result | Comparison):
            is_told = options.model_fields_set & TRUTH_OPTIONS
            found += (with_peoples_ratings(each, options) if is_told else each for each in source._runs_data)
        elif isinstance(source, Path | Table):
            from asyncbench.datasets.predictions import load_predictions

            found += (with_peoples_ratings(each, options) for each in load_predictions(source, options))
        else:
            runs = [source] if isinstance(source, Run) else (read_run(folder, options) for folder in source.runs())
            found += (run_data_of(run, flags=options) for run in runs)
    return found


def as_rivals(runs_data: Sequence[RunData], options: SourceOptions) -> list[RunData]:
    """With one direction for their truths, and under names that differ."""
    found = with_direction(runs_data, options)
    return _named_apart([replace(each, image_root=options.images or each.image_root) for each in found])


def narrowed(run_data: RunData, subsets: Sequence[str]) -> RunData:
    """To these subsets or domains, if any are named. What the run bought and paid stays whole."""
    if not subsets:
        return run_data
    from asyncbench.datasets.source import chosen_subsets
    from asyncbench.studies.candidates import looks_within

    kept = {name: run_data.benchmark.subsets[name] for name in chosen_subsets(run_data.benchmark.subsets, subsets)}
    items = [item for item in run_data.items if item.subset in kept]
    if not items:
        raise SetupError(f"{run_data.name} was not run on {', '.join(kept)}. Leave it out, or change --subset.")
    published = tuple(figure for figure in run_data.benchmark.published if figure.subset in kept)
    return replace(
        run_data,
        benchmark=replace(run_data.benchmark, subsets=kept, published=published),
        items=items,
        looks=looks_within(run_data, kept) if run_data.sequential else (),
        failures={item.key: run_data.failures[item.key] for item in items if item.key in run_data.failures},
    )


def holding(result: _Result, runs_data: Sequence[RunData]) -> _Result:
    result._runs_data = runs_data
    return result


def _named_apart(runs_data: list[RunData]) -> list[RunData]:
    """Two runs of one model go by their folders, and two tables' columns by their files."""

    def longer_name(run_data: RunData, *, whole_path: bool) -> str:
        path = Path(run_data.source)
        place = str(path) if whole_path else path.name
        return place if path.is_dir() else f"{place}: {run_data.name}"

    names = Counter(run_data.name for run_data in runs_data)
    whole_path = len({longer_name(e, whole_path=False) for e in runs_data}) < len(runs_data)
    runs_data = [replace(e, name=longer_name(e, whole_path=whole_path)) if names[e.name] > 1 else e for e in runs_data]
    if len({run_data.name for run_data in runs_data}) < len(runs_data):
        raise SetupError("The same run or table is named twice.")
    return runs_data
