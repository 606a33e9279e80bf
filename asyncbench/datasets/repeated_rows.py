"""Rows that repeat an item, as where each rater has a row, are scored as one item."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from asyncbench.core.evidence import Answer, Evidence
from asyncbench.core.items import Item
from asyncbench.tables import cell_text
from asyncbench.tasks.winners import TIE

_REPEAT_NUMBER = re.compile(r"//\d+$")
"""What `numbered_repeats` adds to a key."""


def repeated_rows(items: Sequence[Item], group_columns: Sequence[str]) -> list[list[int]]:
    """The places of each item's rows. Two subsets or groups may each have an image of one name."""
    places = defaultdict(list)
    for place, item in enumerate(items):
        groups = (cell_text(item.fields[name]) for name in group_columns)
        places[_REPEAT_NUMBER.sub("", item.key), item.subset, item.cluster, *groups].append(place)
    return list(places.values())


def merged_items(items: list[Item], repeats: list[list[int]]) -> list[Item]:
    if len(repeats) == len(items):
        return items
    merged = []
    for places in repeats:
        rows = [items[place] for place in places]
        first = rows[0]
        truth = _consensus((row.truth for row in rows), first.task)
        fields = {name: _shared(row.fields[name] for row in rows) for name in first.fields}
        own = tuple((place, items[place].fields) for place in places)
        merged.append(replace(first, truth=truth, fields=fields, rows=own))
    return merged


def merged_answers(evidence: Evidence, merged: list[Item], repeats: list[list[int]]) -> Evidence:
    """`evidence` has an item for each row. Replies that differ become repeats, and predictions their consensus."""
    answers = {}
    for item, places in zip(merged, repeats, strict=True):
        given = [answer for place in places for answer in evidence.answers.get(evidence.items[place].key, ())]
        if any(answer.value is not None for answer in given):
            answers[item.key] = [replace(given[0], value=_consensus((each.value for each in given), item.task))]
        elif given:
            answers[item.key] = _as_repeats([answer for answer in given if answer.text] or given)
    failures = {item.key: evidence.failures[item.key] for item in merged if item.key in evidence.failures}
    failures = {key: failure for key, failure in failures.items() if key not in answers}
    return replace(evidence, items=merged, answers=answers, failures=failures)


def _as_repeats(replies: list[Answer]) -> list[Answer]:
    if len({reply.text for reply in replies}) == 1:
        return replies[:1]
    return [replace(reply, repeat=repeat) for repeat, reply in enumerate(replies)]


def _consensus(values: Iterable[float | str | None], task: str) -> float | str | None:
    """The mean of ratings, or the commonest choice. Where two are level, a pair is tied and a question has none."""
    counts = Counter(value for value in values if value is not None)
    if len(counts) < 2:
        return next(iter(counts), None)
    if task == "rating":
        return fmean(map(float, counts), list(counts.values()))
    (commonest, most), (_, next_most) = counts.most_common(2)
    return commonest if most > next_most else TIE if task == "pair" else None


def _shared(cells: Iterable[Any]) -> Any:
    """A column that differs among an item's rows, such as the rater's name, says nothing about the item."""
    first, *others = cells
    return first if all(cell == first for cell in others) else None
