"""UniPercept-Bench (Cao et al. 2025): visual rating, and visual question answering."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from asyncbench.config.options import LoadOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.images import ImageRef
from asyncbench.core.items import Benchmark, Item, Notice, Scale, Subset
from asyncbench.datasets.image_files import likeliest_root, normalised
from asyncbench.datasets.own_table import load_table
from asyncbench.datasets.repository import Repository, open_repository
from asyncbench.datasets.source import Source, chosen_subsets, clusters_by_image, numbered_repeats
from asyncbench.tables import Table, folded, quoted, read_table, table_of_records
from asyncbench.tasks.truths import rating_truths
from asyncbench.tasks.wording import Wording


@dataclass(frozen=True, slots=True)
class RatingSet:
    domain: str
    nominal_scale: Scale
    origin: str
    has_references: bool = False


_HUB = "hf://datasets/Thunderbolt215215"
RATING_SETS = {
    "ArtiMuse-10K": RatingSet("IAA", (0, 10), f"{_HUB}/ArtiMuse-10K"),
    "AVA": RatingSet("IAA", (1, 10), "its publishers, Murray et al. 2012"),
    "TAD66K": RatingSet("IAA", (1, 10), "its publishers, He et al. 2022"),
    "FLICKR-AES": RatingSet("IAA", (0.2, 1), "its publishers, Ren et al. 2017"),
    "KonIQ-10K": RatingSet("IQA", (0, 100), "its publishers, Hosu et al. 2020"),
    "SPAQ": RatingSet("IQA", (0, 100), "its publishers, Fang et al. 2020"),
    "KADID": RatingSet("IQA", (1, 5), "its publishers, Lin et al. 2019", has_references=True),
    "PIPAL": RatingSet("IQA", (1, 5), "its publishers, Gu et al. 2020", has_references=True),
    "ISTA-10K": RatingSet("ISTA", (0, 100), f"{_HUB}/UniPercept-Bench"),
}
_ASPECTS = {"IAA": "aesthetics", "IQA": "quality", "ISTA": "structure and texture richness"}
_SCALE = (0.0, 100.0)

RATING_TITLE = "UniPercept-Bench, visual rating"
RATING_SUBSETS = {
    name: Subset(domain=about.domain, nominal_scale=about.nominal_scale) for name, about in RATING_SETS.items()
}
RATING_ORIGIN = (
    "The rating files are in github.com/thunderbolt215/UniPercept. Each set's images come from its "
    "publishers, and go in benchmark/VR/<domain>/<set>/image/."
)
QUESTION_TITLE = "UniPercept-Bench, visual question answering"
QUESTION_SUBSETS = {domain: Subset(domain=domain) for domain in _ASPECTS}
QUESTION_HUB = f"{_HUB}/UniPercept-Bench"
QUESTION_ORIGIN = f"With no --data, the questions and their images are downloaded from {QUESTION_HUB}."

_QUESTION_WORD = re.compile(r"\b(how|what|which|why)\b", re.IGNORECASE)
_LEVEL_WORDS = {"low", "medium", "moderate", "high", "bad", "poor", "fair", "average", "good", "excellent"}


def load_ratings(wording: Wording, revision: str | None) -> Source:
    options = wording.options
    if options.data is None:
        raise SetupError(f"{RATING_TITLE} needs its files: give their folder with --data. {RATING_ORIGIN}")
    data = open_repository(options.data, revision=revision, flag="--data", remedy=RATING_ORIGIN)
    root = options.images.resolve() if options.images else data.root
    chosen = chosen_subsets(RATING_SUBSETS, options.subset)
    files = data.find(*(f"{name}.json" for name in chosen))
    items: list[Item] = []
    missing = {}
    for name in chosen:
        about = RATING_SETS[name]
        if (path := files.get(f"{name}.json")) is None:
            missing[name] = f"there is no {name}.json. Its images come from {about.origin}"
            continue
        table = read_table(path, expected=("image", "gt_score"))
        images = [normalised(cell) for cell in table.texts(table.require("image", RATING_ORIGIN))]
        homes = [path.parent]
        if options.images:
            homes = [root / inner / name for inner in ("", about.domain, f"benchmark/VR/{about.domain}")]
            homes += [root] if len(files) == 1 else []
        folder = likeliest_root((home / sub for home in homes for sub in ("image", "images", "")), images, data)
        if folder is None:
            missing[name] = (
                f"{homes[0].relative_to(root) / 'image'} has none of its images. They come from {about.origin}"
            )
            continue
        asked = wording.benchmark_rating(_ASPECTS[about.domain], _SCALE)
        items += _rating_items(name, table, images, folder.relative_to(root), asked, options)
    benchmark = Benchmark(
        name="unipercept-vr",
        title=RATING_TITLE,
        metric="rating_score",
        subsets=RATING_SUBSETS,
        columns=("image", "subset", "score", "cluster"),
        notices=_missing_sets(missing, items, options, data, RATING_ORIGIN),
        # Its script reads only token probabilities, and its prompt asks for an integer, so the plainest rule stands in.
        paper_rule="first_number",
        revision=data.commit,
    )
    return Source(benchmark=benchmark, items=items, image_root=root, repository=data)


def _rating_items(
    name: str, table: Table, images: list[str], folder: Path, asked: tuple[str, str | None], options: LoadOptions
) -> list[Item]:
    truths = rating_truths(table, table.require("gt_score", RATING_ORIGIN), options)
    names = [f"{name}/{image}" for image in images]
    clusters = clusters_by_image(names)
    if RATING_SETS[name].has_references:
        clusters = [f"{name}/{image.partition('_')[0]}" for image in images]
    prefix = f"{folder.as_posix()}/".removeprefix("./")
    return [
        Item(
            key=key,
            images=(ImageRef(prefix + images[index]),),
            prompt=asked[0],
            prefill=asked[1],
            subset=name,
            scale=_SCALE,
            truth=truths[index],
            cluster=clusters[index],
            fields={
                "image": names[index],
                "subset": name,
                "score": truths[index],
                "cluster": clusters[index],
            },
        )
        for index, key in enumerate(numbered_repeats(names))
    ]


def load_questions(wording: Wording, revision: str | None) -> Source:
    options = wording.options
    data = open_repository(options.data or QUESTION_HUB, revision=revision, flag="--data", remedy=QUESTION_ORIGIN)
    names = {domain: f"UniPercept-Bench-{domain}.json" for domain in chosen_subsets(QUESTION_SUBSETS, options.subset)}
    files = data.find(*names.values())
    items: list[Item] = []
    missing = {}
    root = options.images.resolve() if options.images else None
    for domain, name in names.items():
        if (path := files.get(name)) is None:
            missing[domain] = f"there is no {name}"
            continue
        table = read_table(path, expected=("image", "question", "answer"))
        for column in ("question", "answer"):
            table.require(column, QUESTION_ORIGIN)
        images = [normalised(cell) for cell in table.texts(table.require("image", QUESTION_ORIGIN))]
        homes = [root] if root else path.parents[3::-1]
        # The paths start at the root of the authors' Git repository, in which the Hub's files are one folder.
        for dropped in ("", "benchmark/"):
            if home := likeliest_root(homes, [image.removeprefix(dropped) for image in images], data):
                break
        else:
            missing[domain] = f"its images, such as {quoted(images[0], 200)}, are not in {root or data.title}"
            continue
        root = home
        for item in load_table(table, wording, root).items:
            items.append(replace(item, subset=domain, images=(ImageRef(item.image.removeprefix(dropped)),)))
    notices = _missing_sets(missing, items, options, data, QUESTION_ORIGIN)

    # The domains' files need not have the same fields.
    records = ({"image": item.image, "subset": item.subset} | item.fields for item in items)
    merged = table_of_records(data.root, enumerate(records, 1))
    category = next((column for column in merged.columns if "categor" in folded(column)), None)
    template = next(filter(None, map(merged.find, ("template", "question template", "question type"))), None)
    if template is None:
        for row, item in zip(merged.rows, items, strict=True):
            row["template"] = _derived_template(item)
        message = "The files name no template, so each question's was derived from its wording and options."
        notices += (Notice(code="derived_templates", message=message),)
    if category is None:
        message = f"The files name no category. --by takes any of their fields: {', '.join(merged.columns)}."
        notices += (Notice(code="no_categories", message=message),)
    keys = numbered_repeats(item.key.partition("//")[0] for item in items)
    clusters = clusters_by_image([item.image for item in items])
    items = [
        replace(item, key=key, cluster=cluster, fields=row)
        for item, key, cluster, row in zip(items, keys, clusters, merged.rows, strict=True)
    ]
    benchmark = Benchmark(
        name="unipercept-vqa",
        title=QUESTION_TITLE,
        metric="accuracy",
        subsets=QUESTION_SUBSETS,
        columns=tuple(merged.rows[0]),
        breakdowns=tuple(filter(None, (category, template or "template"))),
        notices=notices,
        revision=data.commit,
    )
    return Source(benchmark=benchmark, items=items, image_root=root or data.root, repository=data)


def _derived_template(item: Item) -> str:
    answers = [text.lower().rstrip(".") for text in (item.options or {}).values()]
    if {re.split(r"\W", answer)[0] for answer in answers} == {"yes", "no"}:
        return "Yes-No"
    if {answer.removeprefix("very ") for answer in answers} <= _LEVEL_WORDS:
        return "Level Prediction"
    question = next(str(cell) for column, cell in item.fields.items() if folded(column) == "question")
    word = _QUESTION_WORD.search(question.partition("?")[0])
    return word[1].capitalize() if word else "Other"


def _missing_sets(
    missing: dict[str, str], items: list[Item], options: LoadOptions, data: Repository, origin: str
) -> tuple[Notice, ...]:
    """A user who has some of the sets runs those, unless a missing one was asked for by name."""
    if not missing:
        return ()
    listed = f"missing from {options.images or data.title}:" + "".join(f"\n  {s}: {why}." for s, why in missing.items())
    if not items or set(map(folded, missing)) & set(map(folded, options.subset)):
        raise SetupError(f"These sets are {listed}\n{origin}")
    return (Notice(code="missing_sets", message=f"These sets are left out, as they are {listed}"),)
