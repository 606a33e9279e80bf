"""Finding and reading a table's column of truths, with their scale and direction."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import chain
from statistics import fmean

from asyncbench.config.options import LoadOptions, TableOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.item_columns import Items
from asyncbench.core.items import Benchmark, Item, Notice, Scale, Subset, scale_text
from asyncbench.core.run_data import RunData
from asyncbench.tables import Table, number_column, quoted
from asyncbench.tasks.stray_ratings import USUAL_SCALES, stray_rating

_SUMMARY = re.compile(r"(?i)\b(?:mean|average|avg|median|consensus|d?mos|sd|std|stdev|var|variance|count|sum|total)\b")


def truth_column(table: Table, options: TableOptions, usual: str, attribute: str | None = None) -> str | None:
    """An attribute's is the column that it names, else the one of its own name, else the table's."""
    if attribute and isinstance(options, LoadOptions):
        if named := options.attributes[attribute]:
            return _named_column(table, named, usual, options, f"Correct --attribute {attribute}={named}.")
        # One unnamed column can't be the truth of several attributes.
        if (own := table.find(attribute)) or (len(options.attributes) > 1 and options.truth_column is None):
            return own
    if options.truth_column is not None:
        return _named_column(table, options.truth_column, usual, options, "Correct --truth-column.")
    return table.find(usual)


def _named_column(table: Table, name: str, usual: str, options: TableOptions, remedy: str) -> str | None:
    """A pattern is returned as it is. With --truths, the name may be that of a column of those tables."""
    if table.find(name) or (usual == "score" and columns_fitting(table, name)):
        return table.find(name) or name
    return None if options.truths else table.require(name, remedy)


def columns_fitting(table: Table, name: str) -> list[str]:
    """The column of this name, or else each that fits it as a pattern, such as `user*`."""
    if column := table.find(name):
        return [column]
    fitting = [column for column in table.columns if fnmatchcase(column.casefold(), name.casefold())]
    fitting = [table.require(column, "") for column in fitting if column.casefold() not in ("image", "prediction")]
    unnumbered = [column for column in fitting if not re.search(r"\d", column)]
    summaries = [column for column in fitting if _is_summary(column) and not _is_summary(name)]
    if odd := summaries or (unnumbered if 2 * len(unnumbered) < len(fitting) else []):
        raise SetupError(
            f"--truth-column {quoted(name)} fits {quoted(odd[0])}, which seems not to be a rater. "
            "Narrow the pattern, as in 'r[0-9]*', or rename that column."
        )
    return fitting


def _is_summary(column: str) -> bool:
    return bool(_SUMMARY.search(column.replace("_", " ")))


def rating_truths(table: Table, column: str | None, options: TableOptions) -> list[float | None]:
    """A column's ratings, or the mean of those that fit a pattern."""
    if column is None:
        return [None] * len(table.rows)
    by_column = {name: ratings_in(table, name, options) for name in columns_fitting(table, column)}
    if not options.truth_scale:
        refuse_codes(table, by_column, "--truth-scale")
    if column in by_column:
        return by_column[column]
    rows = zip(*by_column.values(), strict=True)
    return [fmean(known) if (known := [score for score in row if score is not None]) else None for row in rows]


def ratings_in(table: Table, column: str, options: TableOptions) -> list[float | None]:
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


def refuse_codes(table: Table, by_column: dict[str, list[float | None]], scale_flag: str) -> None:
    if stray := stray_rating(chain(*by_column.values()), codes_only=True):
        code, said = stray
        place = next(table.place(own.index(code), column) for column, own in by_column.items() if code in own)
        raise SetupError(
            f"{place}: the ratings include {said}. If it stands for a missing value, empty those cells. "
            f"If it is a rating, state the scale with {scale_flag} LOW HIGH."
        )


def truth_scale_of(
    truths: Sequence[float | None], scale: Scale | None, options: TableOptions
) -> tuple[Scale | None, list[Notice]]:
    """The user's; else the reply's, if the truths rise above its lowest quarter and fit no usual scale within it."""
    if options.truth_scale:
        return options.truth_scale, []
    known = [truth for truth in truths if truth is not None]
    if scale is None or not known:
        return scale, []
    span = min(known), max(known)
    rivals = (usual for usual in USUAL_SCALES if usual != scale and _holds(scale, usual))
    foot = scale[0], scale[0] + (scale[1] - scale[0]) / 4
    if _holds(scale, span) and not any(_holds(rival, span) for rival in (foot, *rivals)):
        return scale, []
    message = (
        f"The truths run from {scale_text(span)}, so they may not be on the replies' scale of {scale_text(scale)}. "
        "Correlations don't mind; for MAE and MSE, give --truth-scale LOW HIGH."
    )
    return None, [Notice(code="truth_scale_unknown", message=message)]


def _holds(outer: Scale, inner: Scale) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def check_truth_flags(items: Sequence[Item], subsets: Iterable[Subset], options: TableOptions) -> None:
    """A flag that says what the truths mean must not be ignored."""
    tasks = set(Items.of(items).column("task"))
    if options.lower_is_better and tasks <= {"choice", "pair"} and not any(subset.drawn for subset in subsets):
        raise SetupError("--lower-is-better is for people's ratings, and these truths are choices. Leave it out.")
    if options.winner_codes and "pair" not in tasks:
        raise SetupError("--winner-codes is for pairs. Name their two columns of images with --pair, or leave it out.")


def with_direction(runs_data: Sequence[RunData], options: TableOptions) -> list[RunData]:
    """Models that share their truths share those truths' direction: the flag's, or else one that a run was given."""
    settled = [each.benchmark.name for each in runs_data if _gives_direction(each.benchmark) and not each.ratings]
    if options.lower_is_better is not None and settled:
        raise SetupError(
            f"--lower-is-better can't be used with {min(settled)}, whose file sets the direction by lower_is_better."
        )
    if len(settled) == len(runs_data):
        signs = {(name, about.sign) for each in runs_data for name, about in each.benchmark.subsets.items()}
        if len(set(settled)) == 1 and len(signs) > len(dict(signs)):
            raise SetupError("The runs differ on whether a lower truth is better. Run the wrong one again, for free.")
        return list(runs_data)  # Each subset may have its own.
    stated = {subset.lower_is_better for each in runs_data for subset in each.benchmark.subsets.values()} - {None}
    if options.lower_is_better is not None:
        stated = {options.lower_is_better}
    if len(stated) > 1:
        raise SetupError("The runs differ on whether a lower truth is better. Give --lower-is-better, or =false.")
    if not stated:
        return list(runs_data)
    return [_directed(run_data, lower_is_better=any(stated)) for run_data in runs_data]


def _gives_direction(benchmark: Benchmark) -> bool:
    is_stated = any(subset.lower_is_better is not None for subset in benchmark.subsets.values())
    return benchmark.is_shipped or (benchmark.is_users_file and is_stated)


def _directed(run_data: RunData, *, lower_is_better: bool) -> RunData:
    benchmark = run_data.benchmark
    check_truth_flags(run_data.items, benchmark.subsets.values(), TableOptions(lower_is_better=lower_is_better))
    subsets = {name: replace(subset, lower_is_better=lower_is_better) for name, subset in benchmark.subsets.items()}
    turned = {name for name, was in benchmark.subsets.items() if was.drawn and was.sign != subsets[name].sign}
    if turned:
        items = [_with_other_winner(item) if item.subset in turned else item for item in run_data.items]
        run_data = replace(run_data, items=items)
    return replace(run_data, benchmark=replace(benchmark, subsets=subsets))


def _with_other_winner(item: Item) -> Item:
    winner = {"A": "B", "B": "A"}.get(str(item.truth), item.truth)
    return replace(item, truth=winner, fields=item.fields | {"winner": winner})
