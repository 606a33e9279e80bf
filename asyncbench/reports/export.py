"""A run as a table: the user's own rows and columns, with the results beside them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import orjson

from asyncbench.config.options import Parser
from asyncbench.core.errors import SetupError
from asyncbench.core.evidence import Evidence, Outcome
from asyncbench.core.items import Notice
from asyncbench.core.results import Calibration, Exported
from asyncbench.images.store import ImageStore
from asyncbench.reports.saving import replacing, write_csv
from asyncbench.scoring.caveats import listed
from asyncbench.scoring.outcomes import judge
from asyncbench.studies import calibration
from asyncbench.tasks.script import Script

_Row = Sequence[Outcome]
"""One of the user's rows: its outcome, or one for each of its parts."""
_Read = Callable[[Outcome], Any]
_Columns = dict[str, Callable[[_Row], Any]]


@dataclass(frozen=True)
class Rows:
    """Made afresh for each pass, so that they are never all in memory."""

    rows: Sequence[_Row]
    columns: _Columns
    own: int
    """How many of the columns are the user's."""
    calibration: dict[str, Calibration]
    warnings: list[Notice]

    @property
    def header(self) -> list[str]:
        return list(self.columns)

    def __iter__(self) -> Iterator[list[Any]]:
        readers = self.columns.values()
        return ([read(row) for read in readers] for row in self.rows)


def export(evidence: Evidence, to: Path, *, calibrate: bool = False, parser: Parser = "robust") -> Exported:
    suffix = to.suffix.lower()
    if suffix not in (".csv", ".xlsx", ".jsonl", ".parquet"):
        raise SetupError(f"Cannot export to {to}: end the name with .csv, .xlsx, .jsonl or .parquet.")
    rows = table_of(evidence, calibrate=calibrate, parser=parser)
    warnings = rows.warnings
    with replacing(to, sources=[evidence.source]) as draft:
        if suffix == ".xlsx":
            from asyncbench.reports.workbook import write_workbook

            warnings += write_workbook(draft, rows.header, rows, typed=rows.own, decimal=_decimal_mark(evidence))
        elif suffix == ".parquet":
            from asyncbench.reports.parquet import write_parquet

            refs = [row[0].item.images for row in rows.rows]
            warnings += write_parquet(draft, rows.header, rows, refs, ImageStore(evidence.image_root or ""))
        else:
            (write_csv if suffix == ".csv" else _write_jsonl)(draft, rows.header, rows)
    return Exported(file=str(to), rows=len(rows.rows), calibration=rows.calibration, warnings=warnings)


def table_of(evidence: Evidence, *, calibrate: bool = False, parser: Parser = "robust") -> Rows:
    outcomes = judge(evidence, parser=parser)
    script = Script(evidence.benchmark, evidence.asking)
    rows = [list(parts) for _, parts in groupby(outcomes, key=lambda each: each.item.part_of or each.item.key)]
    added = _each_part(rows, {"prediction": lambda each: each.prediction, "status": lambda each: each.status})
    replies = list(_reply_columns(script, outcomes).items())
    # By text, the parts of a row share one reply.
    spread = _each_part if evidence.asking.levels else _first_part
    added |= spread(rows, dict(replies[:1])) | {"cost_usd": _cost_usd}
    errors: dict[str, Calibration] = {}
    if calibrate:
        calibrated, errors = _calibrated(outcomes, evidence.seed)
        added |= _each_part(rows, {"calibrated": calibrated})
    for task in script.tasks_of(evidence.items):
        added |= _each_part(rows, task.export_columns())
    added |= spread(rows, dict(replies[1:]))
    if evidence.failures:
        added |= _first_part(rows, {"error": partial(_error, evidence)})
    own = _first_part(rows, _own_columns(evidence))
    columns, warnings = _joined(own, added)
    return Rows(rows, columns, len(own), errors, warnings + (_calibration_gaps(outcomes, errors) if calibrate else []))


def _first_part(rows: Sequence[_Row], readers: dict[str, _Read]) -> _Columns:
    return {name: partial(_read_part, read, 0) for name, read in readers.items()}


def _each_part(rows: Sequence[_Row], readers: dict[str, _Read]) -> _Columns:
    suffixes = [f"_{each.item.subset}" if each.item.part_of else "" for each in rows[0]] if rows else [""]
    return {
        name + suffix: partial(_read_part, read, place)
        for name, read in readers.items()
        for place, suffix in enumerate(suffixes)
    }


def _read_part(read: _Read, place: int, row: _Row) -> Any:
    return read(row[place])


def _own_columns(evidence: Evidence) -> dict[str, _Read]:
    def field(name: str) -> _Read:
        return lambda outcome: outcome.item.fields.get(name)

    names = dict.fromkeys(evidence.benchmark.columns)
    names |= {name: None for item in evidence.items for name in item.fields}
    return {name: field(name) for name in names} or {"image": lambda outcome: outcome.item.image}


def _decimal_mark(evidence: Evidence) -> str:
    """A truth shows it, as both its text and its value are known."""
    fractions = (item for item in evidence.items if isinstance(item.truth, float) and item.truth % 1)
    return "," if any(str(item.truth).replace(".", ",") in item.fields.values() for item in fractions) else "."


def _cost_usd(row: _Row) -> float | None:
    costs = [answer.cost_usd for outcome in row for answer in outcome.answers]
    return None if not costs or None in costs else round(sum(cost or 0.0 for cost in costs), 12)


def _error(evidence: Evidence, outcome: Outcome) -> str | None:
    failure = evidence.failures.get(outcome.item.key)
    return f"{failure.cause}: {failure.message}" if failure else None


def _reply_columns(script: Script, outcomes: list[Outcome]) -> dict[str, _Read]:
    def reply(repeat: int, variant: int, outcome: Outcome) -> str | None:
        return next((each.text for each in outcome.answers if (each.repeat, each.variant) == (repeat, variant)), None)

    asked = {(answer.repeat, answer.variant): each.item for each in outcomes for answer in each.answers}
    columns: dict[str, _Read] = {"reply": partial(reply, 0, 0)}
    for (repeat, variant), item in sorted(asked.items(), key=lambda pair: pair[0]):
        words = ("reply", f"repeat{repeat + 1}" * bool(repeat), script.task(item).variant_name(item, variant))
        columns["_".join(filter(None, words))] = partial(reply, repeat, variant)
    return columns


def _calibrated(outcomes: list[Outcome], seed: int) -> tuple[Callable[[Outcome], float | None], dict[str, Calibration]]:
    values, errors = calibration.calibrate(outcomes, seed=seed)
    by_key = {outcome.item.key: value for outcome, value in zip(outcomes, values, strict=True)}
    return lambda outcome: by_key[outcome.item.key], errors


def _calibration_gaps(outcomes: list[Outcome], errors: dict[str, Calibration]) -> list[Notice]:
    rated = dict.fromkeys(outcome.item.subset for outcome in outcomes if outcome.item.scale)
    lacking = [subset for subset in rated if subset not in errors]
    message = f"Too few rows have both a truth and a rating, so nothing is calibrated in: {listed(lacking)}."
    return [Notice(code="not_calibrated", message=message)] if lacking else []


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
