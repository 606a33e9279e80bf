"""What is special in UniPercept-Bench's questions: their domains share images, and their fields vary."""

import re
from dataclasses import replace

from asyncbench.config.benchmarks import Definition
from asyncbench.core.items import Item, Notice
from asyncbench.datasets import defined
from asyncbench.datasets.source import Source, clusters_by_image, numbered_repeats
from asyncbench.tables import folded
from asyncbench.tasks.wording import Wording

_TEMPLATE_FIELDS = ("template", "questiontemplate", "questiontype")
_QUESTION_WORD = re.compile(r"\b(how|what|which|why)\b", re.IGNORECASE)
_LEVEL_WORDS = {"low", "medium", "moderate", "high", "bad", "poor", "fair", "average", "good", "excellent"}


def load_questions(definition: Definition, wording: Wording, revision: str | None) -> Source:
    source = defined.load(definition, wording, revision)
    notices = source.benchmark.notices
    columns = {folded(column): column for column in source.benchmark.columns}
    category = next((column for name, column in columns.items() if "categor" in name), None)
    template = next(filter(None, map(columns.get, _TEMPLATE_FIELDS)), None)
    if template is None:
        message = "The files name no template, so each question's was derived from its wording and options."
        notices += (Notice(code="derived_templates", message=message),)
    if category is None:
        message = f"The files name no category. --by takes any of their fields: {', '.join(columns.values())}."
        notices += (Notice(code="no_categories", message=message),)
    keys = numbered_repeats(item.key.removeprefix(f"{item.subset}/").partition("//")[0] for item in source.items)
    clusters = clusters_by_image([item.image for item in source.items])
    items = []
    for item, key, cluster in zip(source.items, keys, clusters, strict=True):
        derived = {} if template else {"template": _derived_template(item)}
        items.append(replace(item, key=key, cluster=cluster, fields={"image": item.image} | item.fields | derived))
    breakdowns = tuple(filter(None, (category, template or "template")))
    benchmark = replace(source.benchmark, columns=tuple(items[0].fields), breakdowns=breakdowns, notices=notices)
    return replace(source, benchmark=benchmark, items=items)


def _derived_template(item: Item) -> str:
    answers = [text.lower().rstrip(".") for text in (item.options or {}).values()]
    if {re.split(r"\W", answer)[0] for answer in answers} == {"yes", "no"}:
        return "Yes-No"
    if {answer.removeprefix("very ") for answer in answers} <= _LEVEL_WORDS:
        return "Level Prediction"
    question = next(str(cell) for column, cell in item.fields.items() if folded(column) == "question")
    word = _QUESTION_WORD.search(question.partition("?")[0])
    return word[1].capitalize() if word else "Other"
