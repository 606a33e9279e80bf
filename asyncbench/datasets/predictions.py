"""Tables of predictions or replies that were made elsewhere."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, compress, zip_longest
from pathlib import Path
from string import ascii_uppercase
from typing import get_args

from asyncbench.config.options import PredictionOptions, RankOptions, SourceOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Benchmark, Item, Notice, Options, Scale, Subset
from asyncbench.core.messages import PERMANENT, Failure, Finish
from asyncbench.core.run_data import Answer, RunData, Status
from asyncbench.datasets import columns
from asyncbench.tables import Table, cell_text, is_blank, names_a_picture, number_column
from asyncbench.tasks import truths as truth_columns
from asyncbench.tasks.base import Task, TaskRows
from asyncbench.tasks.choice import Choice
from asyncbench.tasks.option_columns import letter_column, row_options
from asyncbench.tasks.pair import Pair
from asyncbench.tasks.rating import Rating
from asyncbench.tasks.repeated_rows import merged_answers, merged_items, repeated_rows
from asyncbench.tasks.winners import usual_codes, winner_column, winner_word

PEOPLE = "people"
"""The name of the judge in a ranking that has no model, until the truths' column is known."""
_FINISHES: dict[str, Finish] = {"refused": "refusal", "truncated": "length"}
_EXPORTED_FAILURE = Failure(kind=PERMANENT, cause="exported", message="It failed in the exported run.")
_NOT_A_VALUE = "To have raw replies parsed, name their column with --reply-column."


def load_predictions(source: Path | Table, options: PredictionOptions) -> list[RunData]:
    """One RunData for each prediction column, or one for the column of replies."""
    if options.reply_column and options.prediction_column:
        raise SetupError("Give --prediction-column or --reply-column, not both.")
    names = [options.reply_column] if options.reply_column else options.prediction_column or ["prediction"]
    table = source if isinstance(source, Table) else columns.open_table(source, options, *names)
    table, path = replace(table, rows=list(table.rows)), table.path
    remedy = "Name the model's with --prediction-column, or with --reply-column for raw replies."
    if not (options.reply_column or options.prediction_column) and len(rivals := _renamings(table, "prediction")) > 1:
        raise SetupError(
            f"{path.name} holds several models' predictions, of which {rivals[-1]} was exported last. "
            f"Name one, as in: --prediction-column {rivals[-1]}"
        )
    has_no_model = isinstance(options, RankOptions) and names == ["prediction"] and not table.find("prediction")
    if has_no_model and (people := _truth_column(table, options) or (PEOPLE if options.truths else None)):
        answer_columns = [people]  # People's own ratings or votes can be ranked too.
    else:
        answer_columns = list(dict.fromkeys(table.require(name, remedy) for name in names))
    exported = _exported_columns(table)
    if exported and table.columns[:2] == ("image", "subset"):  # As a built-in benchmark is exported.
        grouping = {"subset_column": "subset", "cluster_column": table.find("cluster")}
        options = options.model_copy(update={k: getattr(options, k) or v for k, v in grouping.items()})
    root = (options.images if isinstance(options, SourceOptions) and options.images else path.parent).resolve()

    parts = _ratings_and_questions(table)
    benchmarks, part_items = zip(*(_items(part, answer_columns, root, options) for part in parts), strict=True)
    items = list(chain(*part_items))
    if (options.scale or options.truth_scale) and all(item.options for item in items):
        raise SetupError(f"{path} is multiple choice. Leave out --scale and --truth-scale.")
    subsets = {name: about for part in benchmarks for name, about in part.subsets.items()}
    benchmark = replace(benchmarks[0], subsets=subsets, columns=table.columns)

    groups = [table.find(name) for name in options.group_column] if isinstance(options, RankOptions) else []
    # To rank by people's own votes, each vote must count.
    is_peoples = answer_columns == [_truth_column(table, options)]
    repeats = [] if is_peoples and len(groups) == 2 else repeated_rows(items, list(filter(None, groups)))
    if not is_peoples and _are_namesakes(repeats, items, answer_columns):
        repeats = []
    merged = list(merged_items(items, repeats))

    run_data = []
    for column in answer_columns:
        answers = chain(*(_answers(part, column, own, options) for part, own in zip(parts, part_items, strict=True)))
        found = RunData(
            name=column,
            source=str(path),
            benchmark=benchmark,
            items=items,
            answers={item.key: [answer] for item, answer in zip(items, answers, strict=True)},
            seed=options.seed,
            image_root=root,
            memory=table.memory,
        )
        if exported and column in (exported["prediction"], exported["reply"], "calibrated"):
            found = _as_exported(found, parts, exported)
        run_data.append(found if len(merged) == len(items) else merged_answers(found, merged))
    return run_data


def _are_namesakes(repeats: list[list[int]], items: list[Item], answer_columns: list[str]) -> bool:
    """Raters' rows share a prediction, and repeats a truth. Where neither is shared, only the images' names are."""

    def differ(rows: list[Item]) -> bool:
        answers = {cell_text([row.fields.get(name) for name in answer_columns]) for row in rows}
        return len(answers) > 1 and len({row.truth for row in rows}) > 1

    return 2 * sum(differ([items[place] for place in places]) for places in repeats) > len(repeats)


def _ratings_and_questions(table: Table) -> list[Table]:
    """Two tables, where the rows without a question are ratings, as in an export of the starter."""
    column = table.find("question")
    asked = [bool(text) for text in table.texts(column)] if column else []
    if len(set(asked)) < 2 or not (table.find("image") and table.find("score")):
        return [table]
    return [
        replace(
            table,
            columns=tuple(name for name in table.columns if kept is asked or name != column),
            rows=list(compress(table.rows, kept)),
            row_numbers=list(compress(table.row_numbers, kept)),
        )
        for kept in ([not question for question in asked], asked)
    ]


def _sides(table: Table, options: PredictionOptions) -> list[str]:
    """In a table of pairs, the columns of the two groups, by which a cell may name its winner."""
    named = options.group_column if isinstance(options, RankOptions) else []
    return [table.require(name, "Correct --group-column.") for name in named] if len(named) == 2 else []


def _has_pairs(table: Table, options: PredictionOptions) -> bool:
    if options.winner_codes or _sides(table, options):
        return True
    truth = (options.truth_column and table.find(options.truth_column)) or table.find("score") or table.find("answer")
    if table.find("question") or not (truth := truth or table.find(Pair.truth_name)):
        return False
    cells = {text for text in table.texts(truth) if not is_blank(text)}
    two_images = len(options.image_column or ()) == 2 or (table.find("image_a") and table.find("image_b"))
    if truth == table.find(Pair.truth_name) or (two_images and cells):
        return all(map(winner_word, cells)) or bool(usual_codes(cells))
    # Bare letters may answer questions, and bare numbers may be ratings.
    return all(map(winner_word, cells)) and any(len(text) > 1 for text in cells)


def _truth_column(table: Table, options: PredictionOptions) -> str | None:
    if _has_pairs(table, options):
        return truth_columns.truth_column(table, options, Pair.truth_name)
    found = truth_columns.truth_column(table, options, "answer" if table.find("question") else "score")
    return found or table.find("score") or table.find("answer")


def _items(
    table: Table, answer_columns: list[str], root: Path, options: PredictionOptions
) -> tuple[Benchmark, list[Item]]:
    truth_column, paired = _truth_column(table, options), _has_pairs(table, options)
    given = [] if options.reply_column else answer_columns
    is_pattern = truth_column is not None and truth_column not in table.columns
    choices, notices = ([], []) if paired or is_pattern else _choices(table, truth_column, given, options)
    task: type[Task] = Pair if paired else Choice if choices else Rating
    truths: Sequence[float | str | None] = [None] * len(table.rows)
    scale = truth_scale = None
    if paired and truth_column:
        truths = winner_column(table, truth_column, _sides(table, options), options.winner_codes)
    elif choices:
        truths = letter_column(table, truth_column, choices, "Give a letter, or an option's text.", options)
    elif not paired:
        if (scale := options.scale) is None and (options.reply_column or options.truth_scale):
            raise SetupError("Give the scale that the model was asked to rate on, as in: --scale 0 100")
        truths = ratings = truth_columns.rating_truths(table, truth_column, options)
        truth_scale, notices = truth_columns.truth_scale_of(ratings, scale, options)
    if truth_column is None:
        message = f"{table.path.name} has no column 'score' or 'answer'. Name the truths' with --truth-column."
        notices.append(Notice(code="no_truth_column", message=message))
    posed = TaskRows(
        rows=({"scale": scale, "options": choice, "truth": truth} for choice, truth in zip_longest(choices, truths)),
        truth_column=truth_column,
        subset=Subset(truth_scale=truth_scale, lower_is_better=options.lower_is_better),
        notices=notices,
    )
    benchmark, items = columns.row_items(table, _images(table, root, options, paired=paired), task, posed, options)
    return benchmark, list(items)


def _images(table: Table, root: Path, options: PredictionOptions, *, paired: bool) -> columns.RowImages:
    """A row needs none, and is then known by its position."""
    named = [table.require(name, "Correct --image-column.") for name in options.image_column or ()]
    usual = [table.find("image_a"), table.find("image_b")] if paired else [table.find("image") or _file_names(table)]
    images = columns.row_images(table, named or list(filter(None, usual)), root)
    names = [name or f"row {number}" for number, name in enumerate(images.names, 1)]
    return replace(images, names=names, places=[tuple(filter(None, row)) for row in images.places])


def _file_names(table: Table) -> str | None:
    """The only column that names pictures, if its names repeat. Else a row for each rater would pass for an item."""
    found = [name for name in table.columns if all(names_a_picture(cell_text(row[name])) for row in table.rows)]
    return found[0] if len(found) == 1 and len(set(table.texts(found[0]))) < len(table.rows) else None


def _refuse_failure_code(table: Table, column: str, numbers: list[float | None], scale: Scale | None) -> None:
    """A prediction may overshoot its scale, but not by the same amount again and again."""
    if scale is None:
        truth_columns.refuse_codes(table, {column: numbers}, "--scale")
        return
    off_scale = Counter(number for number in numbers if number is not None and not scale[0] <= number <= scale[1])
    for number, count in off_scale.most_common(1):
        if count > 1 and 2 * count > off_scale.total():
            raise SetupError(
                f"{table.place(numbers.index(number), column)}: {number:g} is off the --scale, in {count:,} rows. "
                "If it stands for a failure, empty those cells. Otherwise correct --scale."
            )


def _choices(
    table: Table, truth_column: str | None, prediction_columns: list[str], options: PredictionOptions
) -> tuple[list[Options], list[Notice]]:
    """Each row's options, or none at all for a table of ratings."""
    truths = {text.upper() for text in table.texts(truth_column) if not is_blank(text)} if truth_column else set()
    lettered = bool(truths) and truths <= set(ascii_uppercase)
    question_column = table.find("question")
    if question_column is None and not lettered:
        return [], []
    found = row_options(table, table.texts(question_column) if question_column else [""] * len(table.rows), options)
    if all(found) or not (lettered or any(found)):
        return [choice for choice in found if choice], []
    if not lettered:
        raise SetupError(
            f"{table.place(found.index(None), question_column or '')}: no options were found, though "
            "other rows have some. Score ratings and questions from separate files."
        )
    used = {text.upper() for column in prediction_columns for text in table.texts(column)} & set("ABCDEFGH")
    last = max(used | truths | {"B"})
    assumed = {letter: letter for letter in ascii_uppercase if letter <= last}
    message = f"Where a row gives no options, they are taken to be A to {last}. Chance rests on that."
    return [choice or assumed for choice in found], [Notice(code="assumed_options", message=message)]


def _answers(table: Table, column: str, items: list[Item], options: PredictionOptions) -> list[Answer]:
    """An empty cell is an empty reply, which counts as unreadable."""
    if column not in table.columns:  # People's ratings, which are joined later.
        return [Answer()] * len(items)
    if options.reply_column:
        return [Answer(text=text) for text in table.texts(column)]
    if items[0].task == Pair.name:
        winners = winner_column(table, column, _sides(table, options), options.winner_codes)
        return [Answer(value=winner) for winner in winners]
    if items[0].options is None:
        numbers = number_column(table, column, decimal=options.decimal, remedy=_NOT_A_VALUE)
        if column != _truth_column(table, options):
            _refuse_failure_code(table, column, numbers, options.scale)
        if options.lower_is_better and column.partition("_")[0] == "calibrated":  # It runs the same way as the truths.
            numbers = [None if number is None else sum(options.scale or ()) - number for number in numbers]
        return [Answer(value=number) for number in numbers]
    letters = letter_column(table, column, [item.options or {} for item in items], _NOT_A_VALUE, options)
    return [Answer(value=letter) for letter in letters]


def _exported_columns(table: Table) -> dict[str, str]:
    """The results in a file that `export` wrote. It renames one whose name the user's table had."""
    names = {name: _renamings(table, name)[-1] for name in ("prediction", "status", "reply", "cost_usd")}
    is_ours = set(names.values()) <= set(table.columns)
    return names if is_ours and set(table.texts(names["status"])) <= set(get_args(Status)) else {}


def _renamings(table: Table, name: str) -> list[str]:
    """The name, and those that each later export gave to its own column of that name."""
    return [name, *_renamings(table, renamed)] if (renamed := f"asyncbench_{name}") in table.columns else [name]


def _as_exported(run_data: RunData, parts: list[Table], names: dict[str, str]) -> RunData:
    """In a file of our own, an empty prediction may be a failure or not yet asked, and so in no metric."""
    statuses = [status for part in parts for status in part.texts(names["status"])]
    costs = [
        cost_usd
        for part in parts
        for cost_usd in number_column(part, names["cost_usd"], decimal=None, remedy="Export the run again.")
    ]
    answers, failures = {}, {}
    for item, status, cost_usd in zip(run_data.items, statuses, costs, strict=True):
        if status == "failed":
            failures[item.key] = _EXPORTED_FAILURE
        elif status != "pending":
            (answer,) = run_data.answers[item.key]
            answers[item.key] = [replace(answer, finish=_FINISHES.get(status, "stop"), cost_usd=cost_usd)]
    known = [cost_usd for cost_usd in costs if cost_usd is not None]
    priced = known and all(answer.cost_usd is not None for (answer,) in answers.values())
    return replace(
        run_data,
        answers=answers,
        failures=failures,
        requests=len(answers),
        cost_usd=sum(known) if priced else None,
    )
