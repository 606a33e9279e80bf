"""What a table's columns mean, whether it is to be run or holds predictions."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from string import ascii_uppercase

from asyncbench.config.options import TableOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Notice, Options, Scale
from asyncbench.datasets.source import clusters_by_image, scale_text
from asyncbench.tables import Table, cell_text, folded, is_blank, number_column, read_table
from asyncbench.tasks.option_markers import find_options

_LETTER = re.compile(r"\(?([A-Za-z])(?:[.):]\s*(.*))?", re.DOTALL)


def open_table(path: Path, options: TableOptions, *more_columns: str) -> Table:
    expected = [options.image_column or "image", "question", *more_columns]
    expected += [options.truth_column] if options.truth_column else ["score", "answer"]
    return read_table(path, expected=expected, sheet=options.sheet)


def truth_column(table: Table, options: TableOptions, *, questions: bool) -> str | None:
    if options.truth_column is not None:
        return table.require(options.truth_column, "Correct --truth-column.")
    return table.find("answer" if questions else "score")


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


def shared_scale(truths: Sequence[float | None], scale: Scale | None) -> tuple[Scale | None, list[Notice]]:
    """The reply's scale, unless the truths leave it or huddle at its foot, as 1 to 7 does on 0 to 100."""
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


def option_columns(table: Table) -> dict[str, str]:
    letters = list(takewhile(table.find, ascii_uppercase))
    return {letter: table.find(letter) or letter for letter in letters} if len(letters) > 1 else {}


def row_options(table: Table, questions: list[str]) -> list[Options | None]:
    """From the columns A, B, C..., or else from the question's text. Equal options are one object."""
    columns = option_columns(table)
    pool: dict[tuple[str, ...] | str, Options | None] = {}
    found = []
    for index, (row, question) in enumerate(zip(table.rows, questions, strict=True)):
        texts = [cell_text(row[column]) for column in columns.values()]
        while texts and texts[-1] in ("", "nan", "NA"):
            texts.pop()
        if "" in texts or len(texts) == 1:
            gap = columns[ascii_uppercase[[*texts, ""].index("")]]
            raise SetupError(f"{table.place(index, gap)} is empty. Give two options or more, with no gap.")
        if (given := tuple(texts) or question) not in pool:
            pool[given] = dict(zip(columns, texts, strict=False)) or find_options(question)
        found.append(pool[given])
    return found


def letter_of(answer: str, options: Options) -> str | None:
    """The option that an answer names by its letter, its text, or both."""
    if answer in options:
        return answer
    by_text = [letter for letter, text in options.items() if _plain(text) == _plain(answer)]
    if by_text:
        exact = [letter for letter in by_text if options[letter] == answer] or by_text
        return exact[0] if len(exact) == 1 else None
    if (match := _LETTER.fullmatch(answer)) and (letter := match[1].upper()) in options:
        return letter if not match[2] or _plain(match[2]) == _plain(options[letter]) else None
    return letter if (letter := _plain(answer).upper()) in options else None


def letter_column(table: Table, column: str | None, options: Sequence[Options], remedy: str) -> list[str | None]:
    if column is None:
        return [None] * len(table.rows)
    letters = []
    for index, (answer, choices) in enumerate(zip(table.texts(column), options, strict=True)):
        letters.append(letter := letter_of(answer, choices))
        if letter is None and not is_blank(answer):
            listed = ", ".join(f"{letter} {text[:30]!r}" for letter, text in choices.items())
            raise SetupError(
                f"{table.place(index, column)}: {answer[:60]!r} is not one of the options ({listed}). {remedy}"
            )
    return letters


def row_subsets(table: Table, name: str | None) -> list[str]:
    if name is None:
        return ["all"] * len(table.rows)
    column = table.require(name, "Correct --subset-column.")
    subsets = [text or "(empty)" for text in table.texts(column)]
    spellings: dict[str, str] = {}
    for subset in dict.fromkeys(subsets):
        if (first := spellings.setdefault(_plain(subset), subset)) != subset:
            raise SetupError(
                f"{table.place(subsets.index(subset), column)}: {subset!r} and {first!r} could be one subset "
                "or two. Spell them alike, or plainly apart."
            )
    return subsets


def row_clusters(table: Table, name: str | None, image_names: list[str]) -> Sequence[str | None]:
    if name is None:
        return clusters_by_image(image_names)
    texts = table.texts(table.require(name, "Correct --cluster-column."))
    return [text or image for text, image in zip(texts, image_names, strict=True)]


@lru_cache(maxsize=4096)
def _plain(text: str) -> str:
    """Unlike a column's name, a value keeps its minus sign."""
    return "-".join(map(folded, text.split("-"))).rstrip(".")
