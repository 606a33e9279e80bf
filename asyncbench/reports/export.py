"""A run as a table: the user's own rows and columns, with the results beside them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import orjson

from asyncbench.config.options import Parser
from asyncbench.core.errors import SetupError
from asyncbench.core.evidence import Answer, Evidence, Outcome
from asyncbench.core.items import Notice
from asyncbench.core.results import Calibration, Exported
from asyncbench.reports.saving import as_text, replacing, write_csv
from asyncbench.scoring.caveats import listed
from asyncbench.scoring.outcomes import judge
from asyncbench.studies import calibration

_ROWS_IN_GROUP = 20_000

_Columns = dict[str, Callable[[Outcome], Any]]


@dataclass(frozen=True)
class _Rows:
    """Made afresh for each pass, so that they are never all in memory."""

    outcomes: Sequence[Outcome]
    columns: _Columns

    def __iter__(self) -> Iterator[list[Any]]:
        readers = self.columns.values()
        return ([read(outcome) for read in readers] for outcome in self.outcomes)


def export(evidence: Evidence, to: Path, *, calibrate: bool = False, parser: Parser = "robust") -> Exported:
    suffix = to.suffix.lower()
    if suffix not in (".csv", ".xlsx", ".jsonl", ".parquet"):
        raise SetupError(f"Cannot export to {to}: end the name with .csv, .xlsx, .jsonl or .parquet.")
    outcomes = judge(evidence, parser=parser)
    added = _result_columns(evidence)
    errors: dict[str, Calibration] = {}
    if calibrate:
        added["calibrated"], errors = _calibrated(outcomes, evidence.seed)
    own = _own_columns(evidence)
    columns, warnings = _joined(own, added | _further_columns(evidence))

    if calibrate:
        warnings += _calibration_gaps(outcomes, errors)
    header, rows = list(columns), _Rows(outcomes, columns)
    with replacing(to, sources=[evidence.source]) as draft:
        if suffix == ".xlsx":
            from asyncbench.reports.workbook import write_workbook

            warnings += write_workbook(draft, header, rows, typed=len(own), decimal=_decimal_mark(evidence))
        else:
            {".csv": write_csv, ".jsonl": _write_jsonl, ".parquet": _write_parquet}[suffix](draft, header, rows)
    return Exported(file=str(to), rows=len(outcomes), calibration=errors, warnings=warnings)


def _own_columns(evidence: Evidence) -> _Columns:
    def field(name: str) -> Callable[[Outcome], Any]:
        return lambda outcome: outcome.item.fields.get(name)

    names = dict.fromkeys(evidence.benchmark.columns)
    names |= {name: None for item in evidence.items for name in item.fields}
    return {name: field(name) for name in names} or {"image": lambda outcome: outcome.item.image}


def _decimal_mark(evidence: Evidence) -> str:
    """A truth shows it, as both its text and its value are known."""
    fractions = (item for item in evidence.items if isinstance(item.truth, float) and item.truth % 1)
    return "," if any(str(item.truth).replace(".", ",") in item.fields.values() for item in fractions) else "."


def _result_columns(evidence: Evidence) -> _Columns:
    def cost_usd(outcome: Outcome) -> float | None:
        costs = [answer.cost_usd for answer in _answers(evidence, outcome)]
        return None if not costs or None in costs else round(sum(cost or 0.0 for cost in costs), 12)

    return {
        "prediction": lambda outcome: outcome.prediction,
        "status": lambda outcome: outcome.status,
        "reply": _reply(evidence, repeat=0, rotation=0),
        "cost_usd": cost_usd,
    }


def _further_columns(evidence: Evidence) -> _Columns:
    """A column for each reply after the first, and one for failures, where the run has any."""

    def error(outcome: Outcome) -> str | None:
        failure = evidence.failures.get(outcome.item.key)
        return f"{failure.cause}: {failure.message}" if failure else None

    columns: _Columns = {}
    asked = {(answer.repeat, answer.variant) for answers in evidence.answers.values() for answer in answers}
    for repeat, rotation in sorted(asked - {(0, 0)}):
        name = "reply" + f"_repeat{repeat + 1}" * bool(repeat) + f"_rotation{rotation}" * bool(rotation)
        columns[name] = _reply(evidence, repeat=repeat, rotation=rotation)
    if evidence.failures:
        columns["error"] = error
    return columns


def _answers(evidence: Evidence, outcome: Outcome) -> Sequence[Answer]:
    return evidence.answers.get(outcome.item.key, ())


def _reply(evidence: Evidence, *, repeat: int, rotation: int) -> Callable[[Outcome], str | None]:
    def read(outcome: Outcome) -> str | None:
        for answer in _answers(evidence, outcome):
            if answer.repeat == repeat and answer.variant == rotation:
                return answer.text
        return None

    return read


def _calibrated(outcomes: list[Outcome], seed: int) -> tuple[Callable[[Outcome], float | None], dict[str, Calibration]]:
    values, errors = calibration.calibrate(outcomes, seed=seed)
    by_key = {outcome.item.key: value for outcome, value in zip(outcomes, values, strict=True)}
    return lambda outcome: by_key[outcome.item.key], errors


def _calibration_gaps(outcomes: list[Outcome], errors: dict[str, Calibration]) -> list[Notice]:
    rated = dict.fromkeys(outcome.item.subset for outcome in outcomes if outcome.item.options is None)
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


def _write_jsonl(path: Path, header: Sequence[str], rows: _Rows) -> None:
    with path.open("wb") as file:
        for row in rows:
            file.write(orjson.dumps(dict(zip(header, row, strict=True))) + b"\n")


def _write_parquet(path: Path, header: Sequence[str], rows: _Rows) -> None:
    import pyarrow
    import pyarrow.parquet

    kinds = [_parquet_type({_kind(read(o)) for o in rows.outcomes}) for read in rows.columns.values()]
    schema = pyarrow.schema(zip(header, kinds, strict=True))
    pending = iter(rows)
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        while group := list(islice(pending, _ROWS_IN_GROUP)):
            arrays = [
                [None if value is None else as_text(value) for value in values] if kind == "string" else values
                for kind, values in zip(kinds, zip(*group, strict=True), strict=True)
            ]
            writer.write_table(pyarrow.table(arrays, schema=schema))


def _kind(value: Any) -> type:
    # Past 2**53 a whole number does not survive among floats.
    return str if isinstance(value, int) and abs(value) > 2**53 else type(value)


def _parquet_type(kinds: set[type]) -> str:
    """A column has one type, so a mixed one is text."""
    kinds = kinds - {type(None)}
    if kinds == {bool}:
        return "bool"
    if kinds == {int}:
        return "int64"
    return "float64" if kinds <= {int, float} else "string"
