"""Small runs, made from their replies."""

from asyncbench.core.images import ImageRef
from asyncbench.core.items import Benchmark, Item, Subset
from asyncbench.core.run_data import Answer, Asking, RunData

OPTIONS = {"A": "Red", "B": "Green", "C": "Blue", "D": "Grey"}


def rating(truth=None, *, scale=(0, 10), **fields):
    return {"scale": scale, "truth": truth, **fields}


def question(truth="A", **fields):
    return {"task": "choice", "options": OPTIONS, "truth": truth, **fields}


def repeated(*texts):
    return [Answer(text=text, repeat=repeat) for repeat, text in enumerate(texts)]


def rotated(*texts):
    return [Answer(text=text, variant=rotation) for rotation, text in enumerate(texts)]


def run_of(rows, *, benchmark="table", levels=None, rotate_options=False, **fields):
    """Each row is an item's fields and its replies: a text, an answer, a list of answers, or None."""
    items, answers = [], {}
    for place, (item, replies) in enumerate(rows):
        items.append(Item(key=str(place), images=(ImageRef(f"{place}.png"),), **item))
        if replies is not None:
            replies = Answer(text=replies) if isinstance(replies, str) else replies
            answers[str(place)] = replies if isinstance(replies, list) else [replies]
    subsets = {item.subset: Subset() for item in items}
    return RunData(
        name="model",
        source="run",
        benchmark=Benchmark(
            name=benchmark,
            title=benchmark,
            metric="srcc",
            subsets=subsets,
            paper_rule="first_number" if benchmark == "unipercept-vr" else "first_decimal",
        ),
        items=items,
        answers=answers,
        asking=Asking(levels=levels, rotate_options=rotate_options),
        **fields,
    )
