"""Giving items their truths from people's own answers: those in the --truths tables, or in the items' own rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import NamedTuple

from asyncbench.config.options import LoadOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Benchmark, Item, Notice, PeoplesAnswers, Scale, Subset
from asyncbench.datasets.pooling import Answers, Given, pool, require_one_scale, with_files_as_raters
from asyncbench.datasets.rating_files import ItemFinder, rater_names, read_rating_files, survey_cells
from asyncbench.scoring.caveats import listed
from asyncbench.scoring.raters import numbered, rater_warnings
from asyncbench.stats.raters import p910
from asyncbench.tables import Table, quoted
from asyncbench.tasks.option_columns import letter_column
from asyncbench.tasks.repeated_rows import consensus
from asyncbench.tasks.scales import stated_scale
from asyncbench.tasks.truths import columns_fitting, ratings_in, truth_scale_of
from asyncbench.tasks.winners import winner_column

_CHOICE_COLUMNS = {"pair": "winner", "choice": "answer"}
_SURVEY_COLUMNS = ("rater", "image", "item", "scale", "sitting", "revision")
_OUTDATED = ("no_truth_column", "truth_scale_unknown", "synthetic_truths", "unmatched_truths", "repeated_files")


class Rated(NamedTuple):
    items: list[Item]
    benchmark: Benchmark
    answers: dict[str, PeoplesAnswers]
    """By item key."""


def has_ratings(benchmark: Benchmark, options: LoadOptions) -> bool:
    """Whether `with_ratings` has anything to do. It is told without a look at the items."""
    columns = {subset.truth_column for subset in benchmark.subsets.values()} - {None}
    has_raters = columns and (_header(benchmark).find("rater") or not columns <= set(benchmark.columns))
    asked = options.truths or options.rater_id_column or options.consensus == "p910"
    return bool(asked or (has_raters and benchmark.name == "table" and benchmark.metric == "srcc"))


def with_ratings(items: list[Item], benchmark: Benchmark, root: Path, options: LoadOptions) -> Rated:
    answers: Answers = {attribute: defaultdict(list) for item in items for attribute in _attributes(item)}
    if options.truths:
        benchmark = _read_files(answers, items, benchmark, root, options)
    else:
        _read_own_rows(answers, items, benchmark, options)
    truths = {attribute: _truths(own, items[0].task, options) for attribute, own in answers.items()}
    joined = [
        replace(item, truths={name: truths[name].get(place) for name in item.truths})  # type: ignore[misc]
        if item.truths and not item.part_of
        else replace(item, truth=truths[_attributes(item)[0]].get(place))
        for place, item in enumerate(items)
    ]
    notices = [notice for notice in benchmark.notices if notice.code != "random_rater"]
    if lost := sum(was.truth is not None and now.truth is None for was, now in zip(items, joined, strict=True)):
        message = f"--truths takes the place of the items' own truths, which leaves {lost:,} without one."
        notices.append(Notice(code="truths_replaced", message=message))
    notices += rater_warnings([list(own.values()) for own in answers.values()])
    by_key = {items[place].key: own for each in answers.values() for place, own in each.items()}
    return Rated(joined, replace(benchmark, notices=tuple(dict.fromkeys(notices))), by_key)


def _attributes(item: Item) -> Sequence[str | None]:
    return [item.subset] if item.part_of else list(item.truths or [None])


def _header(benchmark: Benchmark) -> Table:
    return Table(path=Path(benchmark.title), columns=benchmark.columns, rows=[], row_numbers=())


def _truths(answers: dict[int, PeoplesAnswers], task: str, options: LoadOptions) -> dict[int, float | str | None]:
    """Someone who answered twice counts once."""
    if options.consensus == "p910" and answers:
        ratings, names = numbered(list(answers.values())) if task not in _CHOICE_COLUMNS else (None, [])
        if ratings is None or len(names) < 2:
            raise SetupError(
                "--consensus p910 needs the ratings of two raters or more. Name them with --rater-id-column, a pattern "
                "such as --truth-column 'user*', or a --truths file for each."
            )
        return dict(zip(answers, p910(ratings).quality.tolist(), strict=True))
    truths = {}
    for place, own in answers.items():
        by_rater = defaultdict(list)
        for rater, answer in own:
            by_rater[rater].append(answer)
        truths[place] = consensus((consensus(given, task) for given in by_rater.values()), task)
    return truths


def _read_own_rows(answers: Answers, items: list[Item], benchmark: Benchmark, options: LoadOptions) -> None:
    for attribute, found in answers.items():
        column = benchmark.subsets[attribute or items[0].subset].truth_column
        if column is None or items[0].task in _CHOICE_COLUMNS:
            raise SetupError("--rater-id-column and --consensus are for people's ratings, and these items have none.")
        own = ((place, item) for place, item in enumerate(items) if attribute in _attributes(item))
        rows = [(place, row) for place, item in own for _, row in item.rows or [(0, item.fields)]]
        # These cells were read when the table was, so a comma in one is known to be a decimal mark unless flagged.
        table = replace(
            _header(benchmark), rows=[row for _, row in rows], row_numbers=range(len(rows)), semicolons=True
        )
        _require_raters([table], options)
        read = _answers_in(table, column, [items[place] for place, _ in rows], (), options)
        pool(answers, {table.path: [Given(attribute, rows[index][0], rater, answer) for index, rater, answer in read]})
        if not options.truth_scale:
            require_one_scale(found)


def _read_files(
    answers: Answers, items: list[Item], benchmark: Benchmark, root: Path, options: LoadOptions
) -> Benchmark:
    """Fills `answers`, and returns the benchmark as these truths leave it."""
    tables, notices = read_rating_files(options)
    _require_raters(tables, options)
    surveyed, is_all_surveys = _surveys_scale(tables), all(survey_cells(table, "sitting") for table in tables)
    is_scale_known = options.truth_scale or is_all_surveys
    falling = _direction(benchmark, items[0], options, is_all_surveys=is_all_surveys)
    options = options.model_copy(update={"truth_scale": options.truth_scale or surveyed, "lower_is_better": falling})
    finder, strays, files = ItemFinder(items, root, options), list[str](), []
    columns = _answer_columns(tables, list(answers), items[0], benchmark, options)
    for table, named in zip(tables, columns, strict=True):
        given, unmatched = _read_file(table, named, items, finder, options)
        if falling and surveyed and survey_cells(table, "scale"):  # In a survey, higher is always better.
            given = [each._replace(answer=sum(surveyed) - float(each.answer)) for each in given]
        files.append((table, given))
        strays += unmatched
    pool(answers, with_files_as_raters(files, benchmark))
    for own in () if is_scale_known else answers.values():
        require_one_scale(own)
    examples, rows = listed(map(quoted, dict.fromkeys(strays)), 3), sum(len(table.rows) for table in tables)
    if len(strays) == rows:
        raise SetupError(f"No row of --truths matches an item. They name {examples}; an item is {items[0].image!r}.")
    if strays:
        message = f"{len(strays):,} of the {rows:,} rows of --truths match no item, and are left out: {examples}."
        notices.append(Notice(code="unmatched_truths", message=message))
    sources = {attribute: column for named in reversed(columns) for attribute, column in named.items()}
    subsets, doubts = _subsets(answers, items, benchmark, sources, options)
    kept = [notice for notice in benchmark.notices if notice.code not in _OUTDATED]
    # Published figures are against the benchmark's own truths, and so can't stand beside scores against these.
    return replace(benchmark, subsets=benchmark.subsets | subsets, published=(), notices=(*kept, *notices, *doubts))


def _read_file(
    table: Table, columns: dict[str | None, str], items: list[Item], finder: ItemFinder, options: LoadOptions
) -> tuple[list[Given], list[str]]:
    """Its answers, and the images of its rows that match no item."""
    fits, sides = finder.items_of(table), finder.image_columns(table)
    unmatched = list(compress(table.texts(sides[0]), (not own for own in fits)))
    table = replace(table, rows=list(compress(table.rows, fits)), row_numbers=list(compress(table.row_numbers, fits)))
    fits = list(filter(None, fits))
    given = [
        Given(attribute, place, rater, {"A": "B", "B": "A"}.get(str(answer), answer) if turned else answer)
        for attribute, column in columns.items()
        for index, rater, answer in _answers_in(table, column, [items[own[0][0]] for own in fits], sides, options)
        for place, turned in fits[index]
        if attribute in _attributes(items[place])
    ]
    return given, unmatched


def _direction(benchmark: Benchmark, first: Item, options: LoadOptions, *, is_all_surveys: bool) -> bool | None:
    """Whether a lower of these truths is the better. The items' own truths say nothing of that."""
    if first.task in _CHOICE_COLUMNS:
        return None
    if is_all_surveys:
        return bool(options.lower_is_better)
    if options.lower_is_better is None and any(subset.lower_is_better for subset in benchmark.subsets.values()):
        raise SetupError(
            "The items' own truths fall as the quality rises. If those of --truths do too, give --lower-is-better. "
            "If they rise, give --lower-is-better=false."
        )
    return options.lower_is_better


def _subsets(
    answers: Answers, items: list[Item], benchmark: Benchmark, columns: dict[str | None, str], options: LoadOptions
) -> tuple[dict[str, Subset], list[Notice]]:
    """With the scale, the direction and the column of their new truths."""
    subsets, notices = {}, []
    scales = {(attribute or item.subset, attribute): item.scale for item in items for attribute in _attributes(item)}
    for (name, attribute), scale in scales.items():
        scores = [score for own in answers[attribute].values() for _, score in own if isinstance(score, float)]
        truth_scale, doubts = truth_scale_of(scores, scale, options)
        subset = replace(benchmark.subsets[name], truth_scale=truth_scale, truth_column=columns.get(attribute))
        subset = replace(subset, lower_is_better=options.lower_is_better)
        subsets[name] = replace(subset, nominal_scale=None, drawn=False, bands=subset.bands if truth_scale else ())
        notices += doubts
    return subsets, notices


def _require_raters(tables: list[Table], options: LoadOptions) -> None:
    if (name := options.rater_id_column) and not any(table.find(name) for table in tables):
        tables[0].require(name, "Correct --rater-id-column.")


def _surveys_scale(tables: list[Table]) -> Scale | None:
    scales = {text for table in tables for text in survey_cells(table, "scale")}
    if len(scales) > 1:
        raise SetupError(f"The --truths files are from surveys on different scales: {listed(sorted(scales))}.")
    return stated_scale(f"scale of {scales.pop()}") if scales else None


def _answer_columns(
    tables: list[Table], attributes: list[str | None], first: Item, benchmark: Benchmark, options: LoadOptions
) -> list[dict[str | None, str]]:
    """For each table, the column or the pattern that holds each attribute's answers."""
    wanted = {}
    for attribute in attributes:
        asked = attribute or next(iter(options.attributes), None)
        names = [options.attributes.get(asked or ""), asked, benchmark.subsets[attribute or first.subset].truth_column]
        usual = _CHOICE_COLUMNS.get(first.task, "score")
        wanted[attribute] = [options.truth_column, *names, usual] if len(attributes) == 1 else names
    if options.truth_column and not any(columns_fitting(table, options.truth_column) for table in tables):
        tables[0].require(options.truth_column, "Correct --truth-column.")
    found = [
        {
            attribute: fitting[0]
            for attribute, names in wanted.items()
            if (fitting := [name for name in names if name and columns_fitting(table, name)])
        }
        for table in tables
    ]
    lacking = [table for table, named in zip(tables, found, strict=True) if not named]
    # Where nothing names the quality, as in a table of predictions, a survey's only column of answers is the one.
    spare = {column for table in lacking for column in table.columns if column.lower() not in _SURVEY_COLUMNS}
    if lacking and (options.attribute or len(spare) != 1):
        lacking[0].require(next(filter(None, wanted[attributes[0]])), "Name people's answers with --truth-column.")
    return [named or {None: min(spare)} for named in found]


def _answers_in(
    table: Table, name: str, items: list[Item], sides: Sequence[str], options: LoadOptions
) -> Iterator[tuple[int, str, float | str]]:
    """Each answer, with its row's index and its rater: its column's in a pattern, else the row's, if any."""
    is_pattern, rater_column = not table.find(name), table.find(options.rater_id_column or "rater")
    for column in columns_fitting(table, name) if items else ():
        raters = [column if is_pattern else ""] * len(items)
        if rater_column and not is_pattern:
            raters = rater_names(table, rater_column)
        given: Sequence[float | str | None]
        if items[0].task == "pair":
            given = winner_column(table, column, sides, options.winner_codes)
        elif items[0].task == "choice":
            given = letter_column(table, column, [item.options or {} for item in items], "Correct it.", options)
        else:
            given = ratings_in(table, column, options)
        for index, answer in enumerate(given):
            if answer is not None:
                yield index, raters[index], answer
