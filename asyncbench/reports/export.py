"""Runs as a table: the user's own rows and columns, with the results beside them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from heapq import heappop, heappush
from itertools import compress, groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from asyncbench.config.options import ExportOptions, Parser
from asyncbench.core.errors import ImageError, SetupError
from asyncbench.core.exported import Calibration, Exported
from asyncbench.core.images import ImageRef
from asyncbench.core.item_columns import Items
from asyncbench.core.items import Notice
from asyncbench.core.progress import tracked
from asyncbench.core.run_data import Outcome, RunData, total_usd
from asyncbench.core.values import Values
from asyncbench.reports.saving import replacing, write_csv
from asyncbench.scoring.fields import decimal_mark, field_names
from asyncbench.scoring.outcomes import outcomes_of, score_items
from asyncbench.studies.keeping import keep_best, require_direction
from asyncbench.tasks.prompt_builder import PromptBuilder

if TYPE_CHECKING:
    from asyncbench.images.store import ImageStore

_Row = Sequence[Outcome]
"""One of the user's rows: its outcome, or one for each of its parts."""
_ABOUT_THE_ROWS = (
    "damaged_shard",
    "skipped_rows",
    "unmatched_truths",
    "repeated_files",
    "truths_replaced",
    "random_rater",
)
_Read = Callable[[Outcome], Any]
_Columns = dict[str, Callable[[_Row], Any]]


@dataclass(frozen=True)
class Rows:
    """Made afresh for each pass, so that they are never all in memory."""

    rows: Callable[[], Iterable[_Row]]
    """As the first model that has each row saw it."""
    count: int
    columns: _Columns
    own: int
    """How many of the columns are the user's."""
    calibration: dict[str, Calibration]
    warnings: list[Notice]
    calibrated: Mapping[str, float] | None
    """By item key."""

    @property
    def header(self) -> list[str]:
        return list(self.columns)

    def __iter__(self) -> Iterator[list[Any]]:
        return (cells for cells, _ in self.with_images())

    def with_images(self) -> Iterator[tuple[list[Any], Sequence[ImageRef]]]:
        readers = self.columns.values()
        for row in tracked(self.rows(), "Writing the rows", self.count):
            yield [read(row) for read in readers], row[0].item.images


def export(*runs_data: RunData, **given: Any) -> Exported:
    """`given` are ExportOptions."""
    options = ExportOptions(**given)
    to, suffix, first = options.to, options.to.suffix.lower(), runs_data[0]
    if suffix not in (".csv", ".xlsx", ".jsonl", ".parquet") and not (suffix == ".html" and options.keep):
        raise SetupError(f"Cannot export to {to}: end it with .csv, .xlsx, .jsonl or .parquet, or .html for --keep.")
    rows, kept = table_of(*runs_data, calibrate=options.calibrate, parser=options.parser), None
    if options.keep:
        for run_data in runs_data:
            require_direction(run_data, options)
        every_row, (past_cut, kept) = rows.rows, keep_best(first, rows.rows(), rows.calibrated, options)
        rows = replace(rows, rows=lambda: compress(every_row(), past_cut < 0), count=int((past_cut < 0).sum()))
        if first.settings:
            _refuse_changed_images(rows, _images_of(first))
    warnings = rows.warnings
    exported = partial(Exported, file=str(to), rows=rows.count, calibration=rows.calibration, kept=kept)
    with replacing(to, sources=[run_data.source for run_data in runs_data]) as draft:
        if suffix == ".html":
            from asyncbench.reports.kept import kept_page

            text, unshown = kept_page(runs_data, every_row(), past_cut, exported(warnings=warnings), options.parser)
            draft.write_text(text, encoding="utf-8")
            warnings += unshown
        elif suffix == ".xlsx":
            from asyncbench.reports.workbook import write_workbook

            warnings += write_workbook(draft, rows.header, Values(rows), typed=rows.own, decimal=decimal_mark(first))
        elif suffix == ".parquet":
            from asyncbench.reports.parquet import write_parquet

            # What is kept is to be run again, wherever the file is put.
            with_files = bool(kept and first.settings)
            warnings += write_parquet(draft, rows.header, Values(rows.with_images()), _images_of(first), with_files)
        else:
            (write_csv if suffix == ".csv" else _write_jsonl)(draft, rows.header, rows)
    return exported(warnings=warnings)


def _images_of(run_data: RunData) -> "ImageStore":
    from asyncbench.images.store import ImageStore  # Most exports need no Pillow.

    return ImageStore(run_data.image_root or "")


def _refuse_changed_images(kept: Rows, images: "ImageStore") -> None:
    """Else a picture that no model has seen would be kept under another's score. One that is gone is let pass."""
    for row in tracked(kept.rows(), "Looking for changed images", kept.count):
        refs, seen = row[0].item.images, {answer.image_hash for part in row for answer in part.answers} - {""}
        try:
            is_unchanged = seen <= {"+".join(map(images.hash, refs))}
        except ImageError:
            is_unchanged = None in map(images.stamp, refs)
        if not is_unchanged:
            raise SetupError(
                f"{row[0].item.image} has changed since it was scored, and would be kept under its old score. "
                "Give the same `run` command again, which asks only about what has changed."
            )


def table_of(*runs_data: RunData, calibrate: bool = False, parser: Parser = "robust") -> Rows:
    """Of several models, each column's name ends in the model's."""
    first = runs_data[0]
    rows: dict[str, _Row] = {}
    main: _Columns = {}
    details: _Columns = {}
    if len(runs_data) == 1:
        main, details = ({}, {}) if _is_in_the_table(first, first) else _results(first)
    else:
        for run_data in runs_data:
            own = {_row_key(row[0]): row for row in _rows_of(run_data, parser)}
            rows = rows | own | rows
            if not _is_in_the_table(run_data, first):
                for columns, results in zip((main, details), _results(run_data), strict=True):
                    columns |= {
                        f"{name}_{run_data.name}": partial(_read_own, read, own) for name, read in results.items()
                    }
    errors: dict[str, Calibration] = {}
    doubts: list[Notice] = []
    calibrated = None
    if calibrate:
        from asyncbench.studies import calibration

        values, errors, doubts = calibration.calibrate(
            runs_data, [score_items(each, parser=parser) for each in runs_data]
        )
        main |= _each_part(runs_data[0], {"calibrated": lambda each: values.get(each.item.key)})
        calibrated = values
    main |= _each_part(first, _peoples_columns(first))
    doubts += (notice for notice in first.benchmark.notices if notice.code in _ABOUT_THE_ROWS)
    users = _first_part(_own_columns(runs_data[0]))
    columns, warnings = _joined(users, main | details)
    count = _row_count(Items.of([row[0].item for row in rows.values()] or first.items))
    every_row = partial(_every_row, rows.values()) if rows else lambda: _every_row(_rows_of(first, parser))
    return Rows(every_row, count, columns, len(users), errors, warnings + doubts, calibrated)


def _peoples_columns(run_data: RunData) -> dict[str, _Read]:
    def raters(outcome: Outcome) -> int | None:
        names = {rater for rater, _ in run_data.ratings.get(outcome.item.key, ())}
        return None if "" in names else len(names)

    columns: dict[str, _Read] = {"consensus": lambda outcome: outcome.item.truth} if run_data.ratings else {}
    return (
        columns | {"raters": raters} if any(rater for own in run_data.ratings.values() for rater, _ in own) else columns
    )


def _rows_of(run_data: RunData, parser: Parser) -> Iterator[_Row]:
    return (tuple(parts) for _, parts in groupby(outcomes_of(run_data, parser=parser), key=_row_key))


def _row_count(items: Items) -> int:
    """Of the user's rows. One may have several parts, and one item may stand for several."""
    described = zip(*map(items.column, ("part_of", "key", "rows")), strict=True)
    return sum(len(next(parts)[2] or [1]) for _, parts in groupby(described, key=lambda item: item[0] or item[1]))


def _every_row(items: Iterable[_Row]) -> Iterator[_Row]:
    """An item that stands for several of the user's rows gives each of them, in its own place."""
    later: list[tuple[int, int, _Row]] = []
    written = 0
    for parts in items:
        rows = parts[0].item.rows or ()
        while later and later[0][0] <= (rows[0][0] if rows else written):
            yield heappop(later)[2]
            written += 1
        own = [[replace(parts[0], item=replace(parts[0].item, fields=fields)), *parts[1:]] for _, fields in rows]
        for (place, _), row in list(zip(rows, own, strict=True))[1:]:
            heappush(later, (place, id(row), row))
        yield own[0] if own else parts
        written += 1
    yield from (row for _, _, row in sorted(later))


def _row_key(outcome: Outcome) -> str:
    return outcome.item.part_of or outcome.item.key


def _is_in_the_table(run_data: RunData, first: RunData) -> bool:
    """Whether its predictions are among the user's own columns already."""
    is_column = run_data.name in first.benchmark.columns and run_data.items[0].fields is first.items[0].fields
    return is_column and any(answers[0].value is not None for answers in run_data.answers.values())


def _results(run_data: RunData) -> tuple[_Columns, _Columns]:
    """The columns that every run has, and those that only some have."""
    builder = PromptBuilder(run_data.benchmark, run_data.asking)
    replies = list(_reply_columns(builder, run_data).items())
    # By text, the parts of a row share one reply.
    spread = partial(_each_part, run_data) if run_data.asking.levels else _first_part
    main = _each_part(run_data, {"prediction": lambda each: each.prediction, "status": lambda each: each.status})
    main |= spread(dict(replies[:1])) | {"cost_usd": _cost_usd}
    details: _Columns = {}
    for task in builder.tasks_of(run_data.items):
        details |= _each_part(run_data, task.export_columns())
    details |= spread(dict(replies[1:]))
    if run_data.failures:
        details |= _first_part({"error": partial(_error, run_data)})
    return main, details


def _read_own(read: Callable[[_Row], Any], own: dict[str, _Row], row: _Row) -> Any:
    return read(found) if (found := own.get(_row_key(row[0]))) else None


def _first_part(readers: dict[str, _Read]) -> _Columns:
    def of_first(read: _Read) -> Callable[[_Row], Any]:
        return lambda row: read(row[0])

    return {name: of_first(read) for name, read in readers.items()}


def _each_part(run_data: RunData, readers: dict[str, _Read]) -> _Columns:
    if not (run_data.items and run_data.items[0].part_of):
        return _first_part(readers)
    parts = run_data.benchmark.subsets
    return {f"{name}_{part}": partial(_read_part, read, part) for name, read in readers.items() for part in parts}


def _read_part(read: _Read, part: str, row: _Row) -> Any:
    return next((read(each) for each in row if each.item.subset == part), None)


def _own_columns(run_data: RunData) -> dict[str, _Read]:
    def field(name: str) -> _Read:
        return lambda outcome: outcome.item.fields.get(name)

    return {name: field(name) for name in field_names(run_data)} or {"image": lambda outcome: outcome.item.image}


def _cost_usd(row: _Row) -> float | None:
    """The rows of one item share its cost."""
    costs, sharing = [answer.cost_usd for outcome in row for answer in outcome.answers], row[0].item.rows or [row]
    return None if not costs or (total := total_usd(costs)) is None else round(total / len(sharing), 12)


def _error(run_data: RunData, outcome: Outcome) -> str | None:
    failure = run_data.failures.get(outcome.item.key)
    return f"{failure.cause}: {failure.message}" if failure else None


def _reply_columns(builder: PromptBuilder, run_data: RunData) -> dict[str, _Read]:
    def reply(repeat: int, variant: int, outcome: Outcome) -> str | None:
        for answer in outcome.answers:
            if answer.repeat == repeat and answer.variant == variant:
                return answer.text
        return None

    answered = ((item, answers) for item, answers in run_data.answered() if answers)
    telling = islice(answered, 1 if _is_asked_alike(run_data) else None)
    asked = {(answer.repeat, answer.variant): item for item, answers in telling for answer in answers}
    columns: dict[str, _Read] = {"reply": partial(reply, 0, 0)}
    for (repeat, variant), item in sorted(asked.items(), key=lambda pair: pair[0]):
        words = ("reply", f"repeat{repeat + 1}" * bool(repeat), builder.task(item).variant_name(item, variant))
        columns["_".join(filter(None, words))] = partial(reply, repeat, variant)
    return columns


def _is_asked_alike(run_data: RunData) -> bool:
    """Whether one item's replies show which all have. That spares a large run a pass over them."""
    items = Items.of(run_data.items)
    is_plain = run_data.is_streamed and not any(any(items.column(name)) for name in ("options", "part_of", "rows"))
    return is_plain and len(set(items.column("task"))) == 1


def _joined(own: _Columns, added: _Columns) -> tuple[_Columns, list[Notice]]:
    columns, warnings = dict(own), []
    for wanted, read in added.items():
        name = wanted
        while name in columns:
            name = f"asyncbench_{name}"
        columns[name] = read
        if name != wanted:
            message = f"The table has its own column '{wanted}', so the run's is named '{name}'."
            warnings.append(Notice(code="column_renamed", message=message))
    return columns, warnings


def _write_jsonl(path: Path, header: Sequence[str], rows: Rows) -> None:
    with path.open("wb") as file:
        for row in rows:
            file.write(orjson.dumps(dict(zip(header, row, strict=True))) + b"\n")
