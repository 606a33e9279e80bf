"""What a scorer is taught: people's truths, or a run's predictions, for each attribute."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from asyncbench.config.options import TRUTH_OPTIONS, LoadOptions, TuneOptions
from asyncbench.config.scorers import Head
from asyncbench.config.validation import flag
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Item, Scale
from asyncbench.core.run_data import RunData
from asyncbench.datasets.loading import asking_of, load_dataset
from asyncbench.datasets.rated_runs import with_peoples_ratings
from asyncbench.datasets.source import chosen_subsets
from asyncbench.scoring.outcomes import score_items
from asyncbench.stats.jackknife import Floats
from asyncbench.store.folder import RunFolder
from asyncbench.store.run import Run
from asyncbench.tasks.prompt_builder import in_parts
from asyncbench.tasks.truths import with_direction
from asyncbench.tasks.winners import TIE
from asyncbench.tasks.wording import Wording

PAIR_SCALE = (0, 100)
_LEADS = {"A": 1.0, "B": -1.0, TIE: 0.0}
_FEWEST_LABELS = 10


@dataclass(frozen=True, slots=True, kw_only=True)
class Lesson:
    """In both arrays a higher value is better, and a pair's is 1 where its first image wins, and -1 where it loses."""

    head: Head
    items: list[Item]
    labels: Floats
    people: Floats
    """Where the labels are a run's: the truths, or NaN."""


def read_source(source: str, options: TuneOptions) -> RunData:
    """A run, or a table as a run that has no replies."""
    if (folder := RunFolder(Path(source).expanduser())).exists():
        fixed = options.model_fields_set & LoadOptions.model_fields.keys() - {"seed", "subset", "lower_is_better"}
        if fixed := fixed - (TRUTH_OPTIONS if options.truths else set()):
            raise SetupError(f"{flag(min(fixed))} is for a table. A run keeps the data options that it was given.")
        (run,) = with_direction([with_peoples_ratings(Run.read(folder).run_data(), options).in_memory()], options)
        return replace(run, settings={}, answers={}) if options.truths else run  # People then teach, and not the model.
    dataset = load_dataset(source, options, wording=Wording(options, optional=True))
    table = RunData(
        name=dataset.benchmark.title,
        source=source,
        benchmark=dataset.benchmark,
        items=dataset.items,
        answers={},
        asking=asking_of(options, []),
        image_root=dataset.image_root,
        memory=dataset.memory,
    )
    return in_parts(table)


def lessons_of(run_data: RunData, options: TuneOptions) -> list[Lesson]:
    is_run, subsets = bool(run_data.settings), chosen_subsets(run_data.benchmark.subsets, options.subset)
    asked = LoadOptions(attribute=run_data.options.get("attribute") or options.attribute)
    only = next(iter(run_data.settings.get("attributes") or asked.attributes), None)
    by_attribute: dict[str | None, list[tuple[Item, float | str | None]]] = defaultdict(list)
    for outcome in score_items(run_data):
        if (item := outcome.item).subset in subsets:
            by_attribute[item.subset if item.part_of else only].append(
                (item, outcome.prediction if is_run else item.truth)
            )
    return [_lesson(run_data, attribute, labelled) for attribute, labelled in by_attribute.items()]


def _lesson(run_data: RunData, attribute: str | None, labelled: list[tuple[Item, float | str | None]]) -> Lesson:
    is_run = bool(run_data.settings)
    if any(item.task == "choice" or len(item.images) != 1 + (item.task == "pair") for item, _ in labelled):
        raise SetupError("A scorer learns from ratings of single images, or from pairs, and these items are neither.")
    items = [item for item, label in labelled if label is not None]
    labels = np.array([_number(label) for _, label in labelled if label is not None])
    if len(items) < _FEWEST_LABELS or not np.ptp(labels):
        remedy = "Let the run answer more." if is_run else "Name their column with --truth-column or --attribute."
        raise SetupError(
            f"A scorer needs {_FEWEST_LABELS} labels that are not all the same, and {run_data.source} has "
            f"{len(items)}{f' of {attribute}' if attribute else ''}. {remedy}"
        )
    if len({item.subset for item in items}) > 1 and not (is_run and len({item.prompt for item in items}) == 1):
        raise SetupError("A scorer can't tell subsets apart, and they may rate different things. Choose one --subset.")
    subset, is_pair = run_data.benchmark.subsets[items[0].subset], items[0].task == "pair"
    people = np.array([_number(item.truth) if is_run else math.nan for item in items]) * (1 if is_pair else subset.sign)
    stated: Scale | None = PAIR_SCALE if is_pair else items[0].scale if is_run else subset.truth_scale
    if stated and not is_pair and not stated[0] <= labels.min() <= labels.max() <= stated[1]:
        stated = None  # A function's numbers may be on any scale.
    scale = stated or (math.floor(labels.min()), math.ceil(labels.max()))
    if subset.lower_is_better and not (is_run or is_pair):
        labels = sum(scale) - labels
    head = Head(attribute=attribute, scale=scale, scale_stated=stated is not None)
    return Lesson(head=head, items=items, labels=labels, people=people)


def _number(label: float | str | None) -> float:
    return _LEADS[label] if isinstance(label, str) else math.nan if label is None else label
