"""Fitting a scorer, and measuring how well it agrees on images that it has not seen."""

import hashlib
import sys

import numpy as np
from safetensors.numpy import save

from asyncbench.adapters.local.encoder import Features
from asyncbench.adapters.local.loading import Source
from asyncbench.config.options import TuneOptions
from asyncbench.config.scorers import CARD, WEIGHTS, ScorerCard
from asyncbench.core.errors import ImageError, SetupError
from asyncbench.core.files import replaced
from asyncbench.core.images import ImageRef
from asyncbench.core.results import Estimate, Learnt, Tuned
from asyncbench.core.text import printable
from asyncbench.images.copies import differences, laid_out_alike
from asyncbench.images.store import ImageStore
from asyncbench.stats import jackknife
from asyncbench.stats.correlation import spearman
from asyncbench.stats.jackknife import Clusters, Floats, Ints
from asyncbench.tuning import regression
from asyncbench.tuning.examples import refuse_test_images
from asyncbench.tuning.features import features_of, unusable
from asyncbench.tuning.folder import TuningFolder
from asyncbench.tuning.lessons import PAIR_SCALE, Lesson, lessons_of, read_source
from asyncbench.tuning.regression import FOLDS, of_rows

_ABOUT_THE_LABELS = ("damaged_shard", "skipped_rows", "unmatched_truths", "random_rater")
_FEWEST_GROUPS = 3
_CURVE_SHARES = (1 / 8, 1 / 4, 1 / 2)
_PAIR_SCORE_SD = 15
_IMAGES_AT_ONCE = 256
_NEAR_COPY_COSINE = 0.85
"""On OASIS, mirrored and cropped copies reach 0.9, and two photographs of one theme stay under 0.8."""


def fit_scorer(benchmark: str, encoder: Source, options: TuneOptions) -> Tuned:
    run_data = read_source(benchmark, options)
    lessons = lessons_of(run_data, options)
    for notice in run_data.benchmark.notices:
        if notice.code in _ABOUT_THE_LABELS:
            print(printable(notice.message), file=sys.stderr)
    assert run_data.image_root
    store = ImageStore(run_data.image_root)
    refs = dict.fromkeys(ref for lesson in lessons for item in lesson.items for ref in item.images)
    if options.test_data:
        refuse_test_images(run_data.image_root, list(refs), options.test_data, options)
    hashes = {ref: _hash(ref, store) for ref in refs}
    images = dict(sorted({name: ref for ref, name in hashes.items()}.items()))
    place = {name: index for index, name in enumerate(images)}
    rows = [np.array([[place[hashes[ref]] for ref in item.images] for item in lesson.items]) for lesson in lessons]

    card = ScorerCard(encoder=encoder.name, revision=encoder.revision(), heads=[lesson.head for lesson in lessons])
    content = [
        (lesson.head, own.tolist(), lesson.labels.tolist(), lesson.people.tolist(), [i.cluster for i in lesson.items])
        for lesson, own in zip(lessons, rows, strict=True)
    ]
    digest = hashlib.sha256(repr((list(images), content)).encode()).hexdigest()[:12]
    settings = {"model's revision": card.revision, "examples' digest": digest, "seed": options.seed}
    folder = TuningFolder(options.out, settings | {"dtype": options.dtype})
    with folder.claimed():
        if finished := folder.begin():
            return finished
        features = features_of(images, store, encoder, options.dtype or "float32")
        groups = _groups(features, lessons, rows)
        learnt = _fit_heads(features, lessons, rows, groups, options)
        with replaced(options.out / CARD) as draft:
            draft.write_text(card.model_dump_json(indent=2), "utf-8")
        srccs = [each.srcc.value for each in learnt.values() if each.srcc and each.srcc.value is not None]
        result = Tuned(
            model=str(options.out),
            base_model=encoder.name,
            examples=len({item.part_of or item.key for lesson in lessons for item in lesson.items}),
            taught_by=run_data.name if run_data.settings else None,
            groups=int(groups.max()) + 1,
            cross_validated_srcc=float(np.mean(srccs)) if len(srccs) == len(learnt) else None,
            attributes=learnt,
        )
        folder.finish(result)
        return result


def _hash(ref: ImageRef, store: ImageStore) -> str:
    try:
        return store.hash(ref)
    except ImageError as error:
        raise unusable(ref, error) from error


def _groups(features: Features, lessons: list[Lesson], rows: list[Ints]) -> Ints:
    """The group that each image is held out with: its near-copies, its cluster, and perhaps its rivals in pairs."""
    thumbnails = features.thumbnails
    directions, _, _ = _standardised(features)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True).clip(1e-9)
    links = []
    for start in range(0, len(thumbnails), _IMAGES_AT_ONCE):
        some = slice(start, start + _IMAGES_AT_ONCE)
        # By their features alone, images that vary in only a few ways would all be chained together.
        alike = (directions[some] @ directions.T > _NEAR_COPY_COSINE) & laid_out_alike(thumbnails[some], thumbnails)
        alike |= np.isfinite(differences(thumbnails[some], thumbnails))
        links += [(start + one, other) for one, other in np.argwhere(alike).tolist()]
    firsts: dict[str, int] = {}
    for lesson, own in zip(lessons, rows, strict=True):
        for item, row in zip(lesson.items, own.tolist(), strict=True):
            if item.cluster is not None:
                links += [(firsts.setdefault(item.cluster, image), image) for image in row]
    groups = regression.linked_groups(len(thumbnails), np.array(links))
    if rows[0].shape[1] == 2:
        # Pairs that chain most images together can't be held out whole. Their images then are, one at a time.
        whole = regression.linked_groups(len(thumbnails), np.vstack([links, *rows]))
        groups = whole if np.bincount(whole).max() <= 2 * len(whole) / FOLDS else groups
    if groups.max() + 1 < _FEWEST_GROUPS:
        raise SetupError(
            f"With each cluster and the copies of each image kept together, the images make only {groups.max() + 1} "
            f"groups, and testing a scorer needs {_FEWEST_GROUPS}. Add other images, or a finer --cluster-column."
        )
    return groups


def _standardised(features: Features) -> tuple[Floats, Floats, Floats]:
    """The features, with the centre and the units that they were measured from."""
    blocks = [features.layers.astype(float), features.summaries.astype(float)]
    # Each block weighs the same, however wide. A feature that hardly varies holds only rounding errors.
    units = np.hstack([np.maximum(block.std(0), 1e-4) * np.sqrt(2 * block.shape[1]) for block in blocks])
    centre = np.hstack(blocks).mean(0)
    return (np.hstack(blocks) - centre) / units, centre, units


def _fit_heads(
    features: Features, lessons: list[Lesson], rows: list[Ints], groups: Ints, options: TuneOptions
) -> dict[str, Learnt]:
    """Write the weights, which take features as the encoder gives them."""
    standard, centre, units = _standardised(features)
    folds = regression.even_folds(groups, options.seed)
    learnt, weights, biases = {}, [], []
    for lesson, own in zip(lessons, rows, strict=True):
        # Labels are added a group at a time, as they would be by rating other images.
        order = np.argsort(np.random.default_rng(options.seed).random(len(groups))[groups[own[:, 0]]], kind="stable")
        sizes = [size for share in _CURVE_SHARES if (size := round(share * len(order))) >= FOLDS]
        fits = [regression.fit(standard, own, lesson.labels, folds, order[:size]) for size in (*sizes, len(order))]
        agreements = [_agreement(of_rows(fit.scores, own), lesson.labels, groups[own]) for fit in fits]
        is_pair, fit = own.shape[1] == 2, fits[-1]
        learnt[lesson.head.attribute or "score"] = Learnt(
            labels=len(own),
            srcc=None if is_pair else agreements[-1],
            accuracy=agreements[-1] if is_pair else None,
            curve={fit.labels: agreement.value for fit, agreement in zip(fits, agreements, strict=True)},
            people=_agreement(of_rows(fit.scores, own), lesson.people, groups[own]),
            judge_with_people=_agreement(lesson.labels, lesson.people, groups[own]),
        )
        stretch = _PAIR_SCORE_SD / ((standard @ fit.weights[-1]).std() or 1) if is_pair else 1
        weights.append((fit.weights * stretch / units).astype(np.float32))
        biases.append((np.mean(PAIR_SCALE) if is_pair else lesson.labels.mean()) - weights[-1] @ centre)
    stored = {"weights": np.stack(weights, 1), "biases": np.stack(biases, 1)}
    with replaced(options.out / WEIGHTS) as draft:
        draft.write_bytes(save(stored | {"thumbnails": features.thumbnails, "folds": folds}))
    return learnt


def _agreement(scores: Floats, truths: Floats, groups: Ints) -> Estimate:
    """For ratings, the SRCC. For pairs, the share of those with a winner that are ordered rightly."""
    is_pair = groups.shape[1] == 2
    known = np.abs(truths) > 0 if is_pair else np.isfinite(truths)
    scores, truths, groups = scores[known], truths[known], groups[known]
    if len(scores) < 3 or not (is_pair or (np.ptp(scores) and np.ptp(truths))):
        return Estimate(n=len(scores))
    right = (np.sign(scores * truths) + 1) / 2
    if not is_pair:
        statistic = spearman(scores, truths, Clusters(groups[:, 0]))
    elif (groups[:, 0] == groups[:, 1]).all():
        statistic = jackknife.mean(right, Clusters(groups[:, 0]))
    else:
        statistic = jackknife.dyadic_mean(right, groups)
    low, high = jackknife.interval(statistic, "share" if is_pair else "correlation") or (None, None)
    return Estimate(value=statistic.value, low=low, high=high, n=len(scores))
