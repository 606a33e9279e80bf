"""Finding and reading a table's column of truths."""

from collections.abc import Sequence

from asyncbench.config.options import LoadOptions, TableOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Notice, Scale, scale_text
from asyncbench.tables import Table, number_column


def truth_column(table: Table, options: TableOptions, usual: str, attribute: str | None = None) -> str | None:
    """An attribute's is the column that it names, else the one of its own name, else the table's."""
    if attribute and isinstance(options, LoadOptions):
        if named := options.attributes[attribute]:
            return table.require(named, f"Correct --attribute {attribute}={named}.")
        # One unnamed column can't be the truth of several attributes.
        if (own := table.find(attribute)) or (len(options.attributes) > 1 and options.truth_column is None):
            return own
    if options.truth_column is not None:
        return table.require(options.truth_column, "Correct --truth-column.")
    return table.find(usual)


def rating_truths(table: Table, column: str | None, options: TableOptions) -> list[float | None]:
    if column is None:
        return [None] * len(table.rows)
    remedy = "Correct it, or empty the cell to leave the row out of the metrics."
    truths = number_column(table, column, decimal=options.decimal, remedy=remedy)
    if scale := options.truth_scale:
        for index, truth in enumerate(truths):
            if truth is not None and not scale[0] <= truth <= scale[1]:
                raise SetupError(
                    f"{table.place(index, column)}: {truth:g} is off the --truth-scale of "
                    f"{scale_text(scale)}. Correct one or the other."
                )
    return truths


def truth_scale_of(
    truths: Sequence[float | None], scale: Scale | None, options: TableOptions
) -> tuple[Scale | None, list[Notice]]:
    """The user's; else the reply's, unless the truths leave it or huddle at its foot, as 1 to 7 does on 0 to 100."""
    if options.truth_scale:
        return options.truth_scale, []
    known = [truth for truth in truths if truth is not None]
    if scale is None or not known:
        return scale, []
    low, high = scale
    if low <= min(known) and low + (high - low) / 10 < max(known) <= high:
        return scale, []
    message = (
        f"The truths run from {scale_text((min(known), max(known)))}, and the replies from "
        f"{scale_text(scale)}. Correlations don't mind; for MAE and MSE, give --truth-scale LOW HIGH."
    )
    return None, [Notice(code="truth_scale_unknown", message=message)]
