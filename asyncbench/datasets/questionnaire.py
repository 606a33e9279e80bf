"""Choosing what a survey shows to people: a random sample of each group, and the words that go with it."""

import re
from collections import defaultdict
from functools import partial
from heapq import nsmallest
from itertools import islice

from asyncbench.config.options import LoadOptions, SurveyOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.item_columns import Dataset
from asyncbench.core.items import Item, Scale
from asyncbench.core.surveys import Card, Questionnaire
from asyncbench.datasets.selection import seeded_rank
from asyncbench.tables import Table, cell_text, names_a_picture
from asyncbench.tasks.wording import Template

_USUAL_SCALE = (1.0, 5.0)
_USUAL_ITEMS = 100
_USUAL_ITEMS_A_GROUP = 30
_MOST_ITEMS = 5_000
_PRACTICE_ITEMS = 3
_IMAGE_MARKER = re.compile(r"(?:Image [AB]:)?<image \d+>\s*")


def questionnaire(dataset: Dataset, options: SurveyOptions) -> Questionnaire:
    attributes = list(LoadOptions(attribute=options.attribute).attributes)
    if not (items := [item for item in dataset.items if not item.options and item.images]):
        raise SetupError("A survey collects ratings of images, or choices between pairs, and these items are neither.")
    if not attributes and not all(item.prompt for item in items):
        raise SetupError("Say what people should judge, such as: --attribute beauty")
    paired = items[0].task == "pair"
    if paired and len(attributes) > 1:
        raise SetupError("A pair is judged on one --attribute. Make a survey for each.")
    header = Table(path=dataset.image_root, columns=dataset.benchmark.columns, rows=[], row_numbers=())
    group_columns = [header.require(name, "Correct --group-column.") for name in options.group_column]
    pictures = {name: "the image" for name, cell in items[0].fields.items() if names_a_picture(cell_text(cell))}
    context = Template(options.prompt or "", dataset.benchmark.columns, fixed=pictures)
    if told := set(context.columns) & set(group_columns):
        raise SetupError(f"The prompt has {{{min(told)}}}, which would show raters the group. Give another --prompt.")

    def text(item: Item) -> str:
        return _IMAGE_MARKER.sub("", context.fill(item.fields) if attributes else item.prompt)

    # Several rows may show the same thing, as where each rating has a row.
    distinct = {(item.image, text(item)): item for item in reversed(items)}
    rated = {(item.image, text(item)) for item in items if item.has_truth} if options.unrated else set()
    if not (open_items := [item for shown, item in distinct.items() if shown not in rated]):
        raise SetupError("Every item is rated already. Leave out --unrated to have them rated again.")
    sample, rest = _drawn(open_items, group_columns, options)
    spare = [*rest, *islice((item for shown, item in distinct.items() if shown in rated), _PRACTICE_ITEMS), *sample]
    images_repeat = len({image for image, _ in distinct}) < len(distinct)

    def card(item: Item) -> Card:
        cells = {"image_a": item.images[0].name, "image_b": item.images[1].name} if paired else {"image": item.image}
        if images_repeat:
            cells["item"] = item.part_of or item.key
        return Card(images=item.images, text=text(item), cells=cells)

    return Questionnaire(
        cards=[card(item) for item in sample],
        practice=[card(item) for item in spare[:_PRACTICE_ITEMS]],
        attributes=attributes,
        scale=None if paired else _scale(items, dataset, options),
        image_root=dataset.image_root,
    )


def place_in_draw(item: Item, seed: int, *, run: str = "") -> int:
    """A survey takes the lowest first, as `run --limit` does. `run` was put before the keys to rank several runs."""
    return seeded_rank("sample", seed, (item.part_of or item.key).removeprefix(run and f"{run}/"))


def _drawn(items: list[Item], columns: list[str], options: SurveyOptions) -> tuple[list[Item], list[Item]]:
    """The sample, and a few items outside it."""
    rank = partial(place_in_draw, seed=options.seed)
    groups = defaultdict(list)
    for item in items:
        names = sorted(cell_text(item.fields.get(column)) for column in columns)
        groups[None if item.part_of else item.subset, *names].append(item)
    limit = options.limit or (_USUAL_ITEMS_A_GROUP if len(groups) > 1 else _USUAL_ITEMS)
    drawn = [nsmallest(limit + _PRACTICE_ITEMS, group, key=rank) for group in groups.values()]
    sample = sorted((item for group in drawn for item in group[:limit]), key=rank)
    if len(sample) > _MOST_ITEMS:
        raise SetupError(f"A survey holds {_MOST_ITEMS:,} items at most, and this has {len(sample):,}. Lower --limit.")
    return sample, sorted((item for group in drawn for item in group[limit:]), key=rank)


def _scale(items: list[Item], dataset: Dataset, options: SurveyOptions) -> Scale:
    """New ratings must be on the scale of those that they will join."""
    if options.scale:
        return options.scale
    rated = {dataset.benchmark.subsets[name].truth_scale for name in _rated_subsets(items)}
    if options.unrated and (None in rated or len(rated) > 1):
        raise SetupError("Give the scale of the ratings that you have, so that the new ones fit them: --scale 1 5")
    scales = rated if options.attribute or options.unrated else {item.scale for item in items}
    if len(scales) > 1 and not options.attribute:
        raise SetupError("The subsets are rated on different scales. Choose one with --subset.")
    return (scales.pop() if len(scales) == 1 else None) or _USUAL_SCALE


def _rated_subsets(items: list[Item]) -> set[str]:
    return {name for item in items if item.has_truth for name in item.truths or [item.subset]}
