"""Chooses the items that the HTML report shows one by one, and makes their thumbnails."""

import base64
import io
import random
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path

import numpy as np

from asyncbench.core.errors import ImageError
from asyncbench.core.evidence import Answer, Evidence, Outcome, Verdict
from asyncbench.core.images import ImageRef
from asyncbench.core.items import Item, Scale
from asyncbench.core.text import printable
from asyncbench.images.encoding import decode
from asyncbench.images.store import ImageStore
from asyncbench.reports.entries import Entry

KINDS = {
    "disagreement": "Largest disagreements",
    "unreadable": "Unreadable replies",
    "failed": "Failed",
    "sample": "Others, at random",
}
# These bound the file's size, whatever the run's: cards of each kind over all models, and what a card holds.
_MOST_CARDS = {"disagreement": 90, "unreadable": 75, "failed": 15, "sample": 60}
_MOST_OF_A_MODEL = 36
_THUMBNAIL_BYTES = 14_000
_PROMPT_LENGTH, _REPLIES_LENGTH, _MOST_REPLIES = 2_000, 2_400, 6


@dataclass(frozen=True, slots=True, kw_only=True)
class Card:
    kind: str
    item: Item
    truth: str
    prediction: str
    remark: str
    prompt: str
    replies: list[tuple[str, str]]
    """Each reply's caption and text."""
    file: Path | None


def choose_cards(entry: Entry, outcomes: Sequence[Outcome], *, models: int) -> list[Card]:
    shuffled = random.Random(entry.evidence.seed).sample(outcomes, len(outcomes))
    by_subset: dict[str, list[Outcome]] = {}
    for outcome in shuffled:
        by_subset.setdefault(outcome.item.subset, []).append(outcome)

    cards: dict[str, Card] = {}
    for kind, most in _MOST_CARDS.items():
        # Subsets take turns, since their gaps are not on one scale.
        turns = zip_longest(*(_candidates(kind, entry, name, own) for name, own in by_subset.items()))
        fresh = (found for found in chain.from_iterable(turns) if found and found[0].item.key not in cards)
        for outcome, remark in islice(fresh, max(1, min(_MOST_OF_A_MODEL, most // models))):
            cards[outcome.item.key] = _card(kind, entry.evidence, outcome, remark)
    return list(cards.values())


def agreement(entry: Entry, subset: str) -> tuple[Scale, Scale] | None:
    """The truth's scale and the reply's, where one can be laid on the other."""
    scores = entry.result.subsets[subset]
    return (scores.truth_scale or scores.scale, scores.scale) if scores.scale and "mae" in scores.metrics else None


def _candidates(kind: str, entry: Entry, subset: str, outcomes: list[Outcome]) -> Iterable[tuple[Outcome, str]]:
    if kind == "disagreement":
        judged = [o for o in outcomes if o.status == "scored" and o.item.truth is not None]
        if judged and judged[0].item.options is None and not isinstance(judged[0].item.truth, str):
            return _rating_gaps(judged, agreement(entry, subset))
        wrong = [o for o in judged if o.prediction != o.item.truth or (o.correct or 0) < 1]
        return ((o, "") for o in sorted(wrong, key=lambda o: o.correct or 0))
    if kind == "unreadable":
        return ((o, "") for o in outcomes if any(verdict.value is None for verdict in o.verdicts))
    return ((o, "") for o in outcomes if o.status == ("failed" if kind == "failed" else "scored"))


def _rating_gaps(outcomes: list[Outcome], scales: tuple[Scale, Scale] | None) -> Iterable[tuple[Outcome, str]]:
    """The worst quarter: by distance where the scales allow it, and else by rank."""
    truths = np.array([outcome.item.truth for outcome in outcomes], dtype=float)
    ratings = np.array([outcome.prediction for outcome in outcomes], dtype=float)
    if scales:
        human, model = (
            (values - low) / (high - low) for values, (low, high) in zip((truths, ratings), scales, strict=True)
        )
    else:
        human, model = _percentiles(truths), _percentiles(ratings)
    gaps = np.abs(human - model)
    for place in np.argsort(-gaps, kind="stable")[: (len(gaps) + 3) // 4]:
        if gaps[place] > 1e-9:
            by_rank = f"Above {human[place]:.0%} of the images by the truth, and {model[place]:.0%} by the model"
            yield outcomes[place], f"Off by {gaps[place]:.0%} of the scale" if scales else by_rank


def _percentiles(values: np.ndarray) -> np.ndarray:
    """Equal values share the middle of their places."""
    ordered = np.sort(values)
    return np.asarray((ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / (2 * len(values)))


def _card(kind: str, evidence: Evidence, outcome: Outcome, remark: str) -> Card:
    item = outcome.item
    answers = evidence.answers.get(item.key, [])
    read = [pair for pair in zip(answers, outcome.verdicts, strict=True) if pair[0].value is None]
    shown = sorted(read, key=lambda pair: pair[1].value is not None)[:_MOST_REPLIES]
    replies = [
        (_caption(answer, verdict, evidence), _clipped(answer.text, _REPLIES_LENGTH // len(shown)))
        for answer, verdict in shown
    ]
    if len(read) > len(shown):
        remark = f"{remark}. " * bool(remark) + f"{len(shown)} of {len(read):,} replies are shown"
    if failure := evidence.failures.get(item.key):
        replies = [(f"No reply: {failure.cause}", _clipped(failure.message, _REPLIES_LENGTH))]
    return Card(
        kind=kind,
        item=item,
        truth=_answer(item.truth, item),
        prediction=_answer(outcome.prediction, item) or outcome.status,
        remark=remark,
        prompt=_clipped(item.prompt, _PROMPT_LENGTH),
        replies=replies,
        file=evidence.image_root / item.image if evidence.image_root else None,
    )


def _caption(answer: Answer, verdict: Verdict, evidence: Evidence) -> str:
    caption = f"Reply {answer.repeat + 1}" if evidence.repeats > 1 else "Reply"
    if evidence.asking.rotate_options:
        caption += f", rotation {answer.variant}"
    return f"{caption} (unread: {verdict.reason})" if verdict.value is None else f"{caption} (rule: {verdict.rule})"


def _answer(value: float | str | None, item: Item) -> str:
    if isinstance(value, str):
        option = (item.options or {}).get(value)
        return _clipped(f"{value}. {option}" if option else value, 200)
    return "" if value is None else f"{value:z.3f}".rstrip("0").removesuffix(".")


def _clipped(text: str, length: int) -> str:
    """Both ends are kept, since a long reply's answer is usually its last line."""
    text = printable(text.replace("\r\n", "\n"))
    if len(text) <= length:
        return text
    return f"{text[: length // 2]}\n[… {len(text) - length:,} characters left out …]\n{text[-length // 2 :]}"


def thumbnails(cards: Iterable[Card]) -> dict[Path, str | None]:
    """Each image as a data address, or None where it is gone or damaged."""
    files = list({card.file for card in cards if card.file})
    with ThreadPoolExecutor(4) as pool:
        return dict(zip(files, pool.map(_thumbnail, files), strict=True))


def _thumbnail(file: Path) -> str | None:
    try:
        picture = decode(ImageStore("").read(ImageRef(str(file))))
    except ImageError:
        return None
    for side in (400, 280, 180, 110):
        picture.thumbnail((side, side))
        encoded = io.BytesIO()
        picture.save(encoded, "WEBP", quality=70, method=2)
        if encoded.tell() <= _THUMBNAIL_BYTES:
            break
    return "data:image/webp;base64," + base64.b64encode(encoded.getvalue()).decode()
