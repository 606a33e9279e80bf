"""A run's data from plain lists. A number is a prediction, a string a reply, and None an item not yet asked."""

from dataclasses import replace

import numpy as np

from asyncbench.core.images import ImageRef
from asyncbench.core.items import Benchmark, Item, Subset
from asyncbench.core.run_data import Answer, Asking, RunData

OPTIONS = {"A": "Red", "B": "Green", "C": "Blue", "D": "Grey"}


def ratings(truths, replies, *, subset="all", scale=(0, 100), about=None, **columns):
    truths = [None if truth is None else float(truth) for truth in truths]
    return _run_data(truths, replies, subset, about, "srcc", {"scale": scale}, **columns)


def questions(truths, replies, *, subset="all", about=None, **columns):
    return _run_data(
        list(truths), replies, subset, about, "accuracy", {"task": "choice", "options": OPTIONS}, **columns
    )


def marked(right, **keywords):
    """Questions answered rightly where `right` is true."""
    return questions("A" * len(right), ["A" if mark else "B" for mark in right], **keywords)


def joined(*parts, also=None):
    subsets = {name: about for part in parts for name, about in part.benchmark.subsets.items()}
    return replace(
        parts[0],
        benchmark=replace(parts[0].benchmark, subsets=subsets | (also or {})),
        items=[item for part in parts for item in part.items],
        answers={key: answers for part in parts for key, answers in part.answers.items()},
    )


def noisy(seed, count, *noises):
    """Truths, then a model's predictions for each level of noise."""
    random = np.random.default_rng(seed)
    truths = random.normal(50, 10, count)
    return truths, *(truths + random.normal(0, noise, count) for noise in noises)


def codes(result):
    return {warning.code for warning in result.warnings}


def _run_data(truths, replies, subset, about, metric, kind, *, clusters=None, fields=None, **changes):
    items = [
        Item(
            key=f"{subset}/{row}",
            images=(ImageRef(f"{row}.png"),),
            subset=subset,
            truth=truth,
            cluster=None if clusters is None else str(clusters[row]),
            fields={name: values[row] for name, values in (fields or {}).items()},
            **kind,
        )
        for row, truth in enumerate(truths)
    ]
    run_data = RunData(
        name="model",
        source="runs/model",
        benchmark=Benchmark(name="table", title="Table", metric=metric, subsets={subset: about or Subset()}),
        items=items,
        answers={item.key: _answers(reply) for item, reply in zip(items, replies, strict=True) if reply is not None},
    )
    asking = Asking(levels=changes.pop("levels", None), rotate_options=changes.pop("rotate_options", False))
    return replace(run_data, asking=asking, **changes)


def _answers(reply):
    if isinstance(reply, list):
        return reply
    return [Answer(text=reply) if isinstance(reply, str) else Answer(value=float(reply))]
