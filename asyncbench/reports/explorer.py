"""Every item, with each model's replies, as the data that the page's script shows.

It knows no kind of question. What differs between kinds comes from the task: the request, the letters on offer,
the variants' names and the extra columns.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from itertools import chain, zip_longest
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from asyncbench.core.items import Item
from asyncbench.core.run_data import Answer, Outcome, Verdict
from asyncbench.reports.drawing import Mark
from asyncbench.reports.entries import Entry, Report
from asyncbench.reports.pictures import Pictures
from asyncbench.reports.transcripts import STANDARD_SCORES
from asyncbench.scoring.inspection import likeliest_tokens, misses_of
from asyncbench.tables import cell_text
from asyncbench.tasks.prompt_builder import PromptBuilder

_Json = dict[str, Any]


class Explorer:
    def __init__(self, report: Report) -> None:
        self._report = report
        self.pictures = Pictures()
        self._items: dict[str, _Json] = {}
        # Most items share their request, and all share what is said before it, so each is written once.
        self._questions: dict[Hashable, int] = {}
        self._preambles: dict[Hashable, int] = {}
        for place, entry in enumerate(report.entries):
            self._add(place, entry)
        self._add_summaries()
        self._numbers = {key: number for number, key in enumerate(self._items)}

    def numbered(self, marks: list[Mark]) -> list[tuple[Any, ...]]:
        return [(x, y, [self._numbers[key] for key in keys], name) for x, y, keys, name in marks]

    def data(self, page_folder: Path) -> _Json:
        return {
            "items": list(self._items.values()),
            "questions": list(self._questions),
            "preambles": list(self._preambles),
            "standardScores": STANDARD_SCORES,
            "truthName": self._report.truth_name,
            "inSections": bool(self._report.labels),
            "pictures": self.pictures.listed(page_folder),
        }

    def pictures_by_interest(self) -> Iterator[int]:
        """The largest misses, the unreadable replies, the models' disagreements and a random sample take turns."""
        items = list(self._items.values())
        orders = [
            sorted(items, key=lambda item: -item.get("miss", 0)),
            [item for item in items if any(map(_went_wrong, item["answers"]))],
            sorted((item for item in items if item.get("split")), key=lambda item: -item["split"]),
            random.Random(self._report.entries[0].run_data.seed).sample(items, len(items)),
        ]
        if self._report.ranking or not self._report.truths:  # Its list opens on the highest ratings.
            orders.insert(0, sorted(items, key=lambda item: -item.get("value", 0)))
        return (number for item in chain(*zip_longest(*orders)) if item for number in item["images"])

    def _add(self, place: int, entry: Entry) -> None:
        run_data, builder = entry.run_data, entry.builder
        misses = misses_of(run_data, entry.outcomes)
        # A study that has dropped a model, or is decided, will never ask it the rest.
        comparison = self._report.comparison
        is_over = entry.standing and comparison and (entry.standing.dropped or comparison.complete)
        for outcome in entry.outcomes:
            item = outcome.item
            if item.key not in self._items:
                self._items[item.key] = self._item(item, run_data.image_root)
            failure, miss = run_data.failures.get(item.key), misses.get(item.key)
            columns = builder.task(item).export_columns() if outcome.answers else {}
            self._items[item.key]["answers"][place] = _present(
                status="absent" if outcome.status == "pending" and is_over else outcome.status,
                value=entry.answer(outcome),
                right=None if outcome.correct is None else outcome.prediction == item.truth or outcome.correct == 1,
                rotations=outcome.correct if item.options and run_data.asking.rotate_options else None,
                aside=miss.in_words if miss and miss.is_notable else None,
                miss=round(miss.size, 4) if miss else None,
                why=f"{failure.cause}: {failure.message}" if failure else outcome.reason,
                notes=[(name, str(value)) for name, read in columns.items() if (value := read(outcome))] or None,
                replies=[
                    self._reply(builder, outcome, answer, verdict, repeated=run_data.repeats > 1)
                    for answer, verdict in zip(outcome.answers, outcome.verdicts, strict=True)
                    if answer.value is None
                ],
            )

    def _item(self, item: Item, root: Path | None) -> _Json:
        names = {ref.name for ref in item.images}
        fields = ((name, cell_text(value)) for name, value in item.fields.items())
        return _present(
            key=item.key,
            name=item.image or item.key,
            row=item.part_of,
            subset=item.subset,
            groups=self._report.groups_of(item),
            images=[self.pictures.number(root, ref) for ref in item.images if ref.name] if root else [],
            fields=[(name, text) for name, text in fields if text and text not in names],
            options=item.options,
            truth=item.truth,
            answers=[{"status": "absent", "replies": ()}] * len(self._report.entries),
        )

    def _reply(
        self, builder: PromptBuilder, outcome: Outcome, answer: Answer, verdict: Verdict, *, repeated: bool
    ) -> _Json:
        item, variant = outcome.item, answer.variant
        task, question = builder.task(item), builder.question(item, variant)
        asked = question.parts, question.prefill, tuple(task.letters(item, variant).items())
        preamble: tuple[tuple[str, str], ...] = ()
        if builder.asking.system or builder.asking.shots:
            said = builder.transcript(item, variant)[: -2 if question.prefill else -1]
            preamble = tuple((each.role, each.text) for each in said)
        about = [task.variant_name(item, variant), f"repeat {answer.repeat + 1}" * repeated]
        return _present(
            text=answer.text,
            about=", ".join(filter(None, about)) or None,
            question=self._questions.setdefault(asked, len(self._questions)),
            preamble=self._preambles.setdefault(preamble, len(self._preambles)),
            reasoning=answer.reasoning or None,
            tokens=list(likeliest_tokens(answer).items()) or None,
            value=verdict.value,
            rule=verdict.rule,
            reason=verdict.reason,
        )

    def _add_summaries(self) -> None:
        """`miss` and `value` are the models' means, and `split` how far they differ. Ratings count by their ranks.

        Where one model's ratings may have drifted, ranks would hide that, so `split` is of the ratings themselves.
        """
        subsets = defaultdict(list)
        for item in self._items.values():
            if misses := [answer["miss"] for answer in item["answers"] if "miss" in answer]:
                item["miss"] = round(fmean(misses), 4)
            values = [answer["value"] for answer in item["answers"] if "value" in answer]
            if len(values) > 1 and isinstance(values[0], str):
                item["split"] = round(1 - max(Counter(values).values()) / len(values), 4)
            elif values and not isinstance(values[0], str):
                subsets[item["subset"]].append(item)
        for items in subsets.values():
            ratings = np.array([[answer.get("value") for answer in item["answers"]] for item in items], dtype=float)
            ranks = np.array([_ranks(column) for column in ratings.T])
            means = np.nanmean(ranks, axis=0).round(5).tolist()
            splits = np.nanstd(ratings.T if self._report.drift else ranks, axis=0).round(5).tolist()
            for item, mean, split in zip(items, means, splits, strict=True):
                item |= _present(value=mean, split=split if len(ranks) > 1 else None)


def _ranks(values: np.ndarray) -> np.ndarray:
    """From 0 to 1. Equal values share the middle of their places."""
    known = np.sort(values[~np.isnan(values)])
    ranks = (known.searchsorted(values) + known.searchsorted(values, "right")) / (2 * max(1, len(known)))
    return np.where(np.isnan(values), np.nan, ranks)


def _went_wrong(answer: _Json) -> bool:
    return "why" in answer or any("reason" in reply for reply in answer["replies"])


def _present(**values: Any) -> _Json:
    return {name: value for name, value in values.items() if value is not None}
