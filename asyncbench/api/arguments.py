"""What the Python functions take: paths, tables in memory, earlier results, and the flags as keywords."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, TypeVar

from asyncbench.config.options import TRUTH_OPTIONS, PredictionOptions, RaterOptions, SourceOptions
from asyncbench.config.validation import Options, flag
from asyncbench.core.errors import SetupError
from asyncbench.core.evidence import Evidence
from asyncbench.core.item_columns import Items
from asyncbench.core.printable import Tabular
from asyncbench.core.results import Result
from asyncbench.core.standings import Comparison
from asyncbench.datasets.rated_evidence import with_peoples_ratings
from asyncbench.scoring.fields import with_yardsticks
from asyncbench.store.folder import RunFolder, StudyFolder
from asyncbench.store.run import Run
from asyncbench.tables import Table, is_frame, table_of_frame
from asyncbench.tasks.truths import with_direction

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Result = TypeVar("_Result", bound=Tabular)


class _HasColumns(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...


Frame = _HasColumns | Sequence[Mapping[str, Any]]
"""A pandas DataFrame, a `datasets.Dataset`, an Arrow table, or a list of dicts."""
RunLike = str | Path | Result | Comparison
"""A run's or a study's folder, or what a call returned for it."""
Source = RunLike | Frame
Opened = Path | Table | Result | Comparison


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


def split_function(options: Mapping[str, Any]) -> tuple[dict[str, Any], Callable[..., Any] | None]:
    """The keywords less a `model` that is a function, and that function."""
    if callable(model := options.get("model")):
        return {name: value for name, value in options.items() if name != "model"}, model
    return dict(options), None


def folder_of(run: RunLike) -> Path:
    if isinstance(run, Comparison):
        if run.study is None:
            raise SetupError("This comparison is of several runs, and not of a study. Give one of the runs.")
        return Path(run.study)
    return Path(run.run if isinstance(run, Result) else run)


def opened(sources: Iterable[Source | Sequence[Source]], options: Options) -> list[Opened]:
    """Each source as a path, a table in memory, or a result that still has its items."""
    found: list[Opened] = []
    for source in sources:
        if isinstance(source, list | tuple) and not is_frame(source):
            found += opened(source, Options())
        elif isinstance(source, Result | Comparison):
            found.append(source if source._evidences and not getattr(options, "price", None) else folder_of(source))
        else:
            data = data_of(source)  # type: ignore[arg-type]
            found.append(data if isinstance(data, Table) else Path(data))
    if missing := next((path for path in found if isinstance(path, Path) and not path.exists()), None):
        raise SetupError(f"There is no run or table at {missing}. `asyncbench status` lists the runs.")
    given = options.model_fields_set & PredictionOptions.model_fields.keys() - {"lower_is_better"}
    given -= TRUTH_OPTIONS if getattr(options, "truths", None) else {"truths", "rater_id_column", "consensus"}
    given -= {"seed"} if getattr(options, "keep", None) else set()  # It breaks ties.
    if given and not any(map(is_table, found)):
        raise SetupError(f"{flag(min(given))} is for scoring a table. A run keeps the data options that it was given.")
    return found


def is_table(source: Opened) -> bool:
    return isinstance(source, Table) or (isinstance(source, Path) and source.is_file())


def read_run(folder: RunFolder, options: SourceOptions) -> Run:
    run = Run.read(folder, price=options.price)
    if options.images:
        run.update(image_root=str(options.images))
    if run.manifest.table_has_changed:
        from asyncbench.runner.truths import join_present_truths

        join_present_truths(run)
    return run


def evidence_of(run: Run, items: Items | None = None, flags: SourceOptions | None = None) -> Evidence:
    """With the human yardstick, if the run was given its columns."""
    given = {name: run.manifest.options.get(name, []) for name in RaterOptions.model_fields}
    return with_yardsticks(with_peoples_ratings(run.evidence(items), flags), RaterOptions(**given))


def evidences_of(sources: Iterable[Opened], options: SourceOptions, *, streamed: bool = False) -> list[Evidence]:
    found = read_evidences(sources, options)
    return as_rivals(found if streamed else [each.in_memory() for each in found], options)


def read_evidences(sources: Iterable[Opened], options: SourceOptions) -> list[Evidence]:
    """One for each run, each run of a study, and each column of a table's predictions."""
    found: list[Evidence] = []
    for place, source in enumerate(sources, 1):
        if isinstance(source, Table) and str(source.path) in [each.source for each in found]:
            source = replace(source, path=Path(f"{source.path} {place}"))  # Tables in memory have no names.
        if isinstance(source, Result | Comparison):
            is_told = options.model_fields_set & TRUTH_OPTIONS
            found += (with_peoples_ratings(each, options) if is_told else each for each in source._evidences)
        elif isinstance(source, Table) or source.is_file():
            from asyncbench.datasets.predictions import load_predictions

            found += (with_peoples_ratings(each, options) for each in load_predictions(source, options))
        else:
            folders = study.runs() if (study := StudyFolder(source)).exists() else [RunFolder(source)]
            found += (evidence_of(read_run(folder, options), flags=options) for folder in folders)
    return found


def as_rivals(evidences: Sequence[Evidence], options: SourceOptions) -> list[Evidence]:
    """With one direction for their truths, and under names that differ."""
    found = with_direction(evidences, options)
    return _named_apart([replace(each, image_root=options.images or each.image_root) for each in found])


def narrowed(evidence: Evidence, subsets: Sequence[str]) -> Evidence:
    """To these subsets or domains, if any are named. What the run bought and paid stays whole."""
    if not subsets:
        return evidence
    from asyncbench.datasets.source import chosen_subsets
    from asyncbench.studies.candidates import looks_within

    kept = {name: evidence.benchmark.subsets[name] for name in chosen_subsets(evidence.benchmark.subsets, subsets)}
    items = [item for item in evidence.items if item.subset in kept]
    if not items:
        raise SetupError(f"{evidence.name} was not run on {', '.join(kept)}. Leave it out, or change --subset.")
    published = tuple(figure for figure in evidence.benchmark.published if figure.subset in kept)
    return replace(
        evidence,
        benchmark=replace(evidence.benchmark, subsets=kept, published=published),
        items=items,
        looks=looks_within(evidence, kept) if evidence.sequential else (),
        failures={item.key: evidence.failures[item.key] for item in items if item.key in evidence.failures},
    )


def holding(result: _Result, evidences: Sequence[Evidence]) -> _Result:
    result._evidences = evidences
    return result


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
