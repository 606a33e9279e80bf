"""Columns that are named only when a run is scored, and so are read from its items' fields."""

from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from asyncbench.config.options import RaterOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.item_columns import Items
from asyncbench.core.run_data import RunData
from asyncbench.stats.jackknife import Floats
from asyncbench.stats.raters import human_agreement
from asyncbench.tables import Table, number_column, quoted
from asyncbench.tasks.item_scores import column

_LARGEST = 1e50


@dataclass(frozen=True, slots=True, kw_only=True)
class _Fields(Table):
    keys: list[str]

    def place(self, index: int, column: str) -> str:
        return f"{self.path}, item {quoted(self.keys[index])}, column {quoted(column)}"


def field_names(run_data: RunData) -> dict[str, None]:
    names = chain.from_iterable(Items.of(run_data.items).column("fields"))
    return dict.fromkeys(chain(run_data.benchmark.columns, names))


def fields_of(run_data: RunData) -> Table:
    """A row an item."""
    names = field_names(run_data)
    return _Fields(
        path=Path(run_data.source),
        columns=tuple(names),
        rows=[item.fields if len(item.fields) == len(names) else names | item.fields for item in run_data.items],
        row_numbers=(),
        keys=[item.part_of or item.key for item in run_data.items],
    )


def decimal_mark(run_data: RunData) -> str:
    """A truth shows it, as both its text and its value are known."""
    items = Items.of(run_data.items)
    fractions = items.where(isinstance(truth, float) and truth % 1 for truth in items.column("truth"))
    return "," if any(str(item.truth).replace(".", ",") in item.fields.values() for item in fractions) else "."


def add_human_baselines(run_data: RunData, options: RaterOptions) -> RunData:
    """With what people reach in each subset, if the options name the spread of their ratings."""
    if not (options.sd_column or options.raters_column):
        return run_data
    if not (options.sd_column and options.raters_column):
        raise SetupError("--sd-column and --raters-column go together. Give both, or neither.")
    if all(item.task in ("choice", "pair", "vote") for item in run_data.items):
        raise SetupError("--sd-column is the spread of people's ratings, and these items are not rated. Leave it out.")
    names = list(run_data.benchmark.subsets)
    attributes = len(names) if run_data.items[0].part_of else 1
    if len(options.sd_column) != attributes or len(options.raters_column) not in (1, attributes):
        raise SetupError(
            f"Give an --sd-column for each attribute, in the order {', '.join(names)}, and one --raters-column "
            "for each or for all."
            if attributes > 1
            else "Give one --sd-column and one --raters-column."
        )
    table, decimal = fields_of(run_data), "," if decimal_mark(run_data) == "," else None
    sds = [_amounts(table, name, "--sd-column", decimal) for name in options.sd_column]
    raters = [_amounts(table, name, "--raters-column", decimal) for name in options.raters_column]
    means = column([item.truth for item in run_data.items])
    require_moderate(means, *sds)
    human = {}
    for place, name in enumerate(names):
        rows = np.array([item.subset == name for item in run_data.items])
        human[name] = human_agreement(means[rows], sds[place % len(sds)][rows], raters[place % len(raters)][rows])
    return replace(run_data, human=human)


def require_moderate(*columns: Floats) -> None:
    if any((np.abs(numbers) > _LARGEST).any() for numbers in columns):
        raise SetupError(f"Some figures are beyond {_LARGEST:g}, which is too large to work with. Correct them.")


def _amounts(table: Table, name: str, flag: str, decimal: str | None) -> Floats:
    name = table.require(name, f"{flag} names a column of the images' own table, and not of --truths.")
    numbers = column(number_column(table, name, decimal=decimal, remedy="Correct it, or empty the cell."))
    if (numbers < 0).any():
        raise SetupError(f"{table.place(int((numbers < 0).argmax()), name)} is negative. Correct it, or {flag}.")
    return numbers
