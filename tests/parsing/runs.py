"""Small runs, made from their replies."""

from asyncbench.core.evidence import Answer, Evidence
from asyncbench.core.items import Benchmark, Item, Subset

OPTIONS = {"A": "Red", "B": "Green", "C": "Blue", "D": "Grey"}


def rating(truth=None, *, scale=(0, 10), **fields):
    return {"scale": scale, "truth": truth, **fields}


def question(truth="A", **fields):
    return {"options": OPTIONS, "truth": truth, **fields}


def repeated(*texts):
    return [Answer(text=text, repeat=repeat) for repeat, text in enumerate(texts)]


def rotated(*texts):
    return [Answer(text=text, variant=rotation) for rotation, text in enumerate(texts)]


def run_of(rows, *, benchmark="table", **fields):
    """Each row is an item's fields and its replies: a text, an answer, a list of answers, or None."""
    items, answers = [], {}
    for place, (item, replies) in enumerate(rows):
        items.append(Item(key=str(place), image=f"{place}.png", **item))
        if replies is not None:
            replies = Answer(text=replies) if isinstance(replies, str) else replies
            answers[str(place)] = replies if isinstance(replies, list) else [replies]
    subsets = {item.subset: Subset() for item in items}
    return Evidence(
        name="model",
        source="run",
        benchmark=Benchmark(name=benchmark, title=benchmark, metric="srcc", subsets=subsets),
        items=items,
        answers=answers,
        **fields,
    )
