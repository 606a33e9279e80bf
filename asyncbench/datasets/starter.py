"""A small benchmark that needs no download: the product draws its images, and so knows their truths."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from random import Random

from PIL import Image, ImageChops, ImageDraw, ImageFilter
from platformdirs import user_cache_path

from asyncbench.config.benchmarks import Definition
from asyncbench.core.errors import SetupError
from asyncbench.core.files import replaced
from asyncbench.core.images import ImageRef
from asyncbench.core.items import Item, Notice
from asyncbench.datasets.defined import benchmark_of
from asyncbench.datasets.source import Source, chosen_subsets, item_key
from asyncbench.tables import table_of_records
from asyncbench.tasks.option_markers import with_options
from asyncbench.tasks.wording import Wording

_ASPECTS = {"sharpness": "sharpness", "noise": "amount of noise", "density": "density of the dots"}

_EDITION = 1  # Raised whenever the drawing changes, so that neither old images nor their replies are reused.
_ITEMS_A_SUBSET = 10
_SIDE = 256
_COLOURS = ["#d1495b", "#edae49", "#00798c", "#30638e", "#3f8f4f", "#6b4c9a", "#222222"]
_QUESTIONS = {
    "blur": "Which half of this image is blurred?",
    "noise": "Which half of this image is covered in noise?",
    "dots": "Which half of this image has more dots?",
}
_HALVES = {
    "The left half": (0, 0, _SIDE // 2, _SIDE),
    "The right half": (_SIDE // 2, 0, _SIDE, _SIDE),
    "The top half": (0, 0, _SIDE, _SIDE // 2),
    "The bottom half": (0, _SIDE // 2, _SIDE, _SIDE),
}
_NOTICE = Notice(
    code="synthetic_truths",
    message="The starter's truths are how its images were drawn, not human judgements. "
    "It checks a set-up; it does not measure agreement with people.",
)


def load(definition: Definition, wording: Wording, revision: str | None) -> Source:
    options = wording.options
    root = user_cache_path("asyncbench", appauthor=False).absolute() / "starter"
    subsets = chosen_subsets({name: part.subset for name, part in definition.subsets.items()}, options.subset)
    benchmark = benchmark_of(definition, "accuracy" if subsets == ["questions"] else "srcc")

    def draw(kind: str, count: int) -> list[Item]:
        rows = []
        for subset in subsets:
            places = Random(f"{options.seed}/{kind}/{subset}").sample(range(count), count)
            for number, place in enumerate(places):
                name = f"v{_EDITION}-seed{options.seed}/{subset}/{kind}-{number + 1}.png"
                if subset in _ASPECTS:
                    asked = wording.benchmark_rating(_ASPECTS[subset], (0, 100))
                    rows.append(_rating(root, name, subset, 100 * (2 * place + 1) // (2 * count), *asked))
                else:
                    rows.append(_question(root, name, place, wording, alone=len(subsets) == 1))
        return rows

    benchmark = replace(benchmark, columns=("image", "subset", "score", "question", "answer"), notices=(_NOTICE,))
    examples = draw(f"example-of-{options.shots}", options.shots)
    return Source(benchmark=benchmark, items=draw("item", _ITEMS_A_SUBSET), image_root=root, examples=examples)


def _rating(root: Path, name: str, subset: str, truth: int, prompt: str, prefill: str | None) -> Item:
    share, random = truth / 100, Random(name)
    drawings = {
        "sharpness": lambda: _blurred(_shapes(random), 1 - share),
        "noise": lambda: _noisy(_shapes(random), share, random),
        "density": lambda: _dots(share, random),
    }
    _keep(root / name, drawings[subset])
    fields = {"image": name, "subset": subset, "score": truth, "question": None, "answer": None}
    return Item(
        key=name,
        images=(ImageRef(name),),
        prompt=prompt,
        prefill=prefill,
        subset=subset,
        scale=(0.0, 100.0),
        truth=float(truth),
        fields=fields,
    )


def _question(root: Path, name: str, place: int, wording: Wording, *, alone: bool) -> Item:
    random = Random(name)
    kind, answer = list(_QUESTIONS)[place % len(_QUESTIONS)], "ABCD"[place % 4]
    options = dict(zip("ABCD", random.sample(list(_HALVES), 4), strict=True))

    def drawing() -> Image.Image:
        if kind == "dots":
            image, changed = _dots(0.15, random), _dots(0.95, random)
        else:
            image = _shapes(random)
            changed = _blurred(image, 0.8) if kind == "blur" else _noisy(image, 0.8, random)
        half = _HALVES[options[answer]]
        image.paste(changed.crop(half), half)
        return image

    _keep(root / name, drawing)
    question = with_options(_QUESTIONS[kind], options)
    fields = {"image": name, "subset": "questions", "score": None, "question": question, "answer": answer}
    own = wording.own if alone and wording.own else None
    prompt = wording.question(own, "question", table_of_records(root, [(1, fields)]), "answer").fill(fields)
    return Item(
        key=item_key(name, [question]),
        images=(ImageRef(name),),
        task="choice",
        prompt=prompt,
        prefill=wording.options.prefill,
        subset="questions",
        options=options,
        truth=answer,
        fields=fields,
    )


def _shapes(random: Random) -> Image.Image:
    """One in each cell of a grid, so that every part of the image has edges."""
    image = Image.new("RGB", (2 * _SIDE, 2 * _SIDE), "#d9d4c7")
    pen, cell = ImageDraw.Draw(image), _SIDE // 2
    for place in range(16):
        x, y = (cell * step + cell // 2 + random.randint(-14, 14) for step in divmod(place, 4))
        circle, corners = (x, y, random.randint(36, 62)), random.choice([3, 4, 6, 40])
        pen.regular_polygon(circle, corners, random.randrange(90), random.choice(_COLOURS), "black", 4)
    return image.reduce(2)


def _blurred(image: Image.Image, share: float) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(7 * share**1.3))


def _noisy(image: Image.Image, share: float, random: Random) -> Image.Image:
    grain = Image.frombytes("L", image.size, random.randbytes(_SIDE * _SIDE))
    # Four strengths of grain look like noise, and make a far smaller file than 256 would.
    grain = grain.point([128 + round((level // 64 - 1.5) * 70 * share) for level in range(256)])
    return ImageChops.add(image, grain.convert("RGB"), offset=-128)


def _dots(share: float, random: Random) -> Image.Image:
    image = Image.new("RGB", (2 * _SIDE, 2 * _SIDE), "#f4f1ea")
    pen, cell = ImageDraw.Draw(image), _SIDE // 8
    for place in random.sample(range(256), max(1, round(256 * share))):
        x, y = (cell * step + cell // 2 + random.randint(-5, 5) for step in divmod(place, 16))
        pen.circle((x, y), 10, "#22303c")
    return image.reduce(2)


def _keep(path: Path, drawing: Callable[[], Image.Image]) -> None:
    """By way of another name, so that a run which starts at the same time never sees half a file."""
    if path.is_file():
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replaced(path) as draft:
            drawing().save(draft, "PNG")
    except OSError as error:
        raise SetupError(
            f"The starter's images can't be written to {path.parent}: {error.strerror}. "
            "Make room or allow writing there; on Linux, XDG_CACHE_HOME names another place."
        ) from None
