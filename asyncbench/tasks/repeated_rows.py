"""Rows that repeat an item, as where each rater has a row, are scored as one item."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from statistics import fmean
from typing import Any

from asyncbench.core.item_columns import Items
from asyncbench.core.items import Item, first_key
from asyncbench.core.run_data import Answer, RunData
from asyncbench.tables import cell_text
from asyncbench.tasks.winners import TIE


def repeated_rows(items: Sequence[Item], group_columns: Sequence[str] = ()) -> list[list[int]]:
    """The rows of each item that has several. Two subsets or groups may each have an image of one name."""
    rows = Items.of(items)
    if not (repeated := rows.repeated_keys()):
        return []
    candidates = [place for place, key in enumerate(rows.column("key")) if first_key(key) in repeated]
    places = defaultdict(list)
    for place, item in zip(candidates, rows.take(candidates), strict=True):
        groups = (cell_text(item.fields[name]) for name in group_columns)
        places[first_key(item.key), item.subset, item.cluster, *groups].append(place)
    return [own for own in places.values() if len(own) > 1]


def merged_items(items: Sequence[Item], repeats: list[list[int]]) -> Items:
    """Each set of repeats as one item, in the place of its first row."""
    rows, merged = Items.of(items), {}
    if not repeats:
        return rows
    repeated = iter(rows.take([place for places in repeats for place in places]))
    for places in repeats:
        first, *_ = own = list(islice(repeated, len(places)))
        truths = {name: consensus(((row.truths or {})[name] for row in own), first.task) for name in first.truths or ()}
        merged[places[0]] = replace(
            first,
            truth=consensus((row.truth for row in own), first.task),
            truths=truths or None,  # type: ignore[arg-type]
            fields={name: _shared(row.fields[name] for row in own) for name in first.fields},
            rows=tuple(zip(places, (row.fields for row in own), strict=True)),
        )
    later = {place for places in repeats for place in places[1:]}
    return rows.replacing(merged).where(place not in later for place in range(len(rows)))


def merged_answers(run_data: RunData, merged: list[Item]) -> RunData:
    """`run_data` has an item for each row. Replies that differ become repeats, and predictions their consensus."""
    answers = {}
    for item in merged:
        keys = [run_data.items[place].key for place, _ in item.rows] if item.rows else [item.key]
        given = [answer for key in keys for answer in run_data.answers.get(key, ())]
        if any(answer.value is not None for answer in given):
            answers[item.key] = [replace(given[0], value=consensus((each.value for each in given), item.task))]
        elif given:
            answers[item.key] = _as_repeats([answer for answer in given if answer.text] or given)
    failures = {item.key: run_data.failures[item.key] for item in merged if item.key in run_data.failures}
    failures = {key: failure for key, failure in failures.items() if key not in answers}
    return replace(run_data, items=merged, answers=answers, failures=failures)


def _as_repeats(replies: list[Answer]) -> list[Answer]:
    if len({reply.text for reply in replies}) == 1:
        return replies[:1]
    return [replace(reply, repeat=repeat) for repeat, reply in enumerate(replies)]


def consensus(values: Iterable[float | str | None], task: str) -> float | str | None:
    """The mean of ratings, or the commonest choice. Where two are level, a pair is tied and a question has none."""
    counts = Counter(value for value in values if value is not None)
    if len(counts) < 2:
        return next(iter(counts), None)
    if task in ("rating", "rubric"):
        return fmean(map(float, counts), list(counts.values()))
    (commonest, most), (_, next_most) = counts.most_common(2)
    return commonest if most > next_most else TIE if task == "pair" else None


def _shared(cells: Iterable[Any]) -> Any:
    """A column that differs among an item's rows, such as the rater's name, says nothing about the item."""
    first, *others = cells
    return first if all(cell == first for cell in others) else None
