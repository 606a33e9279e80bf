"""Several attributes of one image. By text, one request gives them all; by tokens, each is a variant."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import orjson

from asyncbench.config.options import LoadOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Item, Notice, Scale, Subset
from asyncbench.core.messages import Finish
from asyncbench.core.run_data import Answer, Outcome, Verdict
from asyncbench.tables import Table
from asyncbench.tasks import parsing
from asyncbench.tasks.base import Question, TaskRows
from asyncbench.tasks.rating import Rating
from asyncbench.tasks.scales import ATTRIBUTE_SCALE
from asyncbench.tasks.truths import rating_truths, truth_column, truth_scale_of
from asyncbench.tasks.wording import Wording

_ATTRIBUTE = "{attribute}"


class Rubric(Rating):
    """It is scored in parts: a rating for each attribute, in a subset of that name."""

    name = "rubric"
    answers_are_numbers = False

    @classmethod
    def suits(cls, table: Table, options: LoadOptions) -> bool:
        return len(options.attributes) > 1 or options.reasons

    @classmethod
    def pose(cls, table: Table, options: LoadOptions, wording: Wording) -> TaskRows:
        if options.subset_column or options.subset:
            raise SetupError("The attributes are the subsets of a rubric. To group its rows, use --by COLUMN.")
        names = list(options.attributes)
        scale, notices = wording.attribute_scale()
        columns = {name: truth_column(table, options, cls.truth_name, name) for name in names}
        truths = {name: rating_truths(table, column, options) for name, column in columns.items()}
        if options.level_kind:
            text, prefill = wording.attribute_rating(_ATTRIBUTE, scale)
        else:
            text, prefill = wording.rubric(names, scale), options.prefill
        template = wording.template(text, table, *columns.values())
        scales = {name: truth_scale_of(truths[name], scale, options)[0] for name in names}
        about = Subset(lower_is_better=options.lower_is_better)
        parts = {name: replace(about, truth_scale=scales[name], truth_column=columns[name]) for name in names}
        off_scale = [truth for name in names if scales[name] is None for truth in truths[name]]
        notices += truth_scale_of(off_scale, scale, options)[1]
        if lacking := [name for name in names if columns[name] is None] if any(columns.values()) else []:
            message = f"{table.path.name} has no truths of {', '.join(lacking)}. Name them as --attribute NAME=COLUMN."
            notices.append(Notice(code="no_truth_column", message=message))
        return TaskRows(
            rows=(
                {
                    "prompt": template.fill(row),
                    "prefill": prefill,
                    "scale": scale,
                    "truths": {name: truths[name][index] for name in names},
                }
                for index, row in enumerate(table.rows)
            ),
            truth_column=next(filter(None, columns.values()), None),
            sent_columns=template.columns,
            parts=parts,
            notices=notices,
        )

    def variants(self, item: Item) -> int:
        return len(_names(item)) if self.asking.levels else 1

    def shot_variant(self, variant: int) -> int:
        return variant

    def question(self, item: Item, variant: int) -> Question:
        if self.asking.levels:
            return super().question(self._part(item, _names(item)[variant]), 0)
        # A service that enforces a schema starts the reply itself.
        schema = None if item.prefill else _schema(_names(item), self.asking.reasons)
        return super().question(item, 0)._replace(schema=schema)

    def ideal_answer(self, item: Item, variant: int) -> str:
        if self.asking.reasons:
            raise SetupError("The table has no reasons for an example to show. Leave out --reasons, or the examples.")
        answers = [Rating.ideal_answer(self, self._part(item, name), 0) for name in _names(item)]
        if self.asking.levels:
            return answers[variant]
        return orjson.dumps(dict(zip(_names(item), map(orjson.loads, answers), strict=True))).decode()

    def parts(self, item: Item, answers: Sequence[Answer]) -> list[tuple[Item, list[Answer]]]:
        names, parts = _names(item), []
        for place, name in enumerate(names):
            if self.asking.levels:
                own = [replace(answer, variant=0) for answer in answers if answer.variant == place]
            else:
                own = [replace(answer, cost_usd=answer.cost_usd and answer.cost_usd / len(names)) for answer in answers]
            parts.append((self._part(item, name), own))
        return parts

    def read(self, item: Item, answer: Answer) -> Verdict:
        return _parsed(answer.text, answer.finish, _names(item), item.scale or ATTRIBUTE_SCALE)[item.subset]

    def export_columns(self) -> dict[str, Callable[[Outcome], Any]]:
        return {"reason": _reason} if self.asking.reasons else {}

    def _part(self, item: Item, name: str) -> Item:
        part = replace(
            item,
            key=f"{item.key}@{name}",
            part_of=item.key,
            subset=name,
            truth=(item.truths or {})[name],
            cluster=item.cluster or item.key,
        )
        if not self.asking.levels:
            return part
        prompt, prefill = item.prompt.replace(_ATTRIBUTE, name), item.prefill and item.prefill.replace(_ATTRIBUTE, name)
        return replace(part, task=Rating.name, prompt=prompt, prefill=prefill, truths=None)


def _names(item: Item) -> tuple[str, ...]:
    return tuple(item.truths or ())


@lru_cache(maxsize=64)
def _parsed(text: str, finish: Finish, names: tuple[str, ...], scale: Scale) -> dict[str, Verdict]:
    return parsing.parse_rubric(text, names, scale, truncated=finish == "length")


def _reason(outcome: Outcome) -> str | None:
    item = outcome.item
    text = (item.prefill or "") + outcome.answers[0].text if outcome.answers else ""
    return parsing.rubric_reasons(text, _names(item)).get(item.subset)


@lru_cache(maxsize=8)
def _schema(names: tuple[str, ...], reasons: bool) -> str:
    def strict(properties: dict[str, Any]) -> dict[str, Any]:
        return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}

    # Not every service takes a minimum and a maximum, so the range is checked on reading.
    score = {"type": "number"}
    each = strict({"reason": {"type": "string"}, "score": score}) if reasons else score
    return orjson.dumps(strict(dict.fromkeys(names, each))).decode()
