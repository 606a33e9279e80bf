"""Pooling people's answers, where it is sure who gave each and that they share a scale."""

import os
from collections import Counter, defaultdict
from itertools import chain
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

from asyncbench.core.errors import SetupError
from asyncbench.core.items import Benchmark, PeoplesAnswers
from asyncbench.datasets.rating_files import rater_of_file
from asyncbench.tables import Table, quoted
from asyncbench.tasks.stray_ratings import ENOUGH_TO_SHOW_A_SCALE, likeliest_scale, stray_rating

Answers = dict[str | None, defaultdict[int, PeoplesAnswers]]
"""By a rubric's attribute, or else under None; then by the item's place."""


class Given(NamedTuple):
    attribute: str | None
    place: int
    rater: str
    """Empty where the table doesn't say."""
    answer: float | str


def with_files_as_raters(files: list[tuple[Table, list[Given]]], benchmark: Benchmark) -> dict[Path, list[Given]]:
    """A table that names no rater is one person's, unless it seems to hold means. Those can't be pooled."""
    files = [(table, own) for table, own in files if own]
    named = {table.path: own for table, own in files if any(each.rater for each in own)}
    fractional = [table.path for table, own in files if any(_is_fractional(each.answer) for each in own)]
    tables_about = Counter(item for _, own in files for item in {(each.attribute, each.place) for each in own})
    folder = os.path.commonpath([table.path.absolute().parent for table, _ in files] or [Path()])
    found = {}
    for table, own in files:
        is_source_or_export = (table.path.stem, table.columns) == (benchmark.title, benchmark.columns)
        is_source_or_export |= bool(table.find("consensus"))
        stands_out = named or (table.path in fractional and 2 * len(fractional) <= len(files))
        if table.path in named or len(files) == 1:
            found[table.path] = own
        elif not (is_source_or_export or stands_out):
            person = (table.path.absolute().parent.relative_to(folder) / rater_of_file(table)).as_posix()
            found[table.path] = [each._replace(rater=person) for each in own]
        elif any(tables_about[each.attribute, each.place] > 1 for each in own):
            raise SetupError(
                f"{table.path} seems to hold means, which can't count as one rater, and another table rates the same "
                "images. Leave one out of --truths. If it holds one person's answers, name them in a column `rater`."
            )
        else:
            found[table.path] = own
    return found


def _is_fractional(answer: float | str) -> bool:
    return isinstance(answer, float) and answer % 0.5 != 0


def pool(answers: Answers, by_file: dict[Path, list[Given]]) -> None:
    """Fills `answers`. A name is one person in any letter case, and what two files both say of them counts once."""
    spellings: dict[str, str] = {}
    firsts: dict[tuple[str | None, int, str], tuple[Path, list[float | str]]] = {}
    for path, given in by_file.items():
        own = defaultdict(list)
        for attribute, place, rater, answer in given:
            own[attribute, place, spellings.setdefault(rater.casefold(), rater)].append(answer)
        for (attribute, place, rater), said in own.items():
            first, earlier = firsts.setdefault((attribute, place, rater), (path, said))
            if first == path:
                answers[attribute][place] += ((rater, answer) for answer in said)
            elif Counter(earlier) != Counter(said):
                raise SetupError(
                    f"In --truths, {first} and {path} give different answers by {quoted(rater)} for the same image. "
                    "If they are two people, rename one. If they are one, keep one file, or put both in one table."
                )


def require_one_scale(answers: dict[int, PeoplesAnswers]) -> None:
    """Where no scale is stated, this finds a code for a missing rating, and a rater who used another scale."""
    by_rater = defaultdict(list)
    for rater, score in (each for own in answers.values() for each in own):
        if isinstance(score, float):
            by_rater[rater].append(score)
    stray = stray_rating(chain(*by_rater.values()), codes_only=False)
    if doubt := f"People's ratings include {stray[1]}" if stray else _stray_rater(by_rater):
        raise SetupError(
            f"{doubt}. Empty the cells that hold no rating, and put all ratings on one scale. "
            "If they are right as they are, state their scale with --truth-scale LOW HIGH."
        )


def _stray_rater(by_rater: dict[str, list[float]]) -> str | None:
    """A harsh rater stays low on the common scale, so a low top must be much further out than a high one."""
    tops = {rater: max(own) for rater, own in by_rater.items() if len(own) >= ENOUGH_TO_SHOW_A_SCALE}
    if not tops or min(map(min, by_rater.values())) < 0:
        return None
    usual = median_low(tops.values())
    for rater, top in tops.items():
        if top > max(1.75 * usual, likeliest_scale(0, usual)[1]) or top < usual / 8:
            whose = f"by {quoted(rater)}" if rater else "that name no rater"
            return f"The ratings {whose} go up to {top:g}, and others' to {usual:g}"
    return None
