"""A scorer: a frozen encoder, with a linear head for each attribute."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np
import orjson
import PIL.Image
from safetensors import SafetensorError
from safetensors.numpy import load_file

from asyncbench.adapters.local import devices, loading
from asyncbench.adapters.local.encoder import Encoder, Features
from asyncbench.config.scorers import WEIGHTS, read_card
from asyncbench.core.errors import SetupError
from asyncbench.core.messages import Reply, Request
from asyncbench.images.colour import as_viewed
from asyncbench.images.copies import differences
from asyncbench.images.encoding import decode
from asyncbench.stats.jackknife import Floats

_BATCH_SIZE = 32
_SOFT_EDGE = 0.01
"""Of the scale's length. Scores beyond it are squeezed into this: clipping would tie the images that users keep."""


class Heads:
    """The part of a scorer that was fitted."""

    def __init__(self, folder: Path) -> None:
        if not (card := read_card(folder)):
            raise SetupError(f"{folder} holds no scorer. Make one with `asyncbench tune`.")
        try:
            self._stored = load_file(folder / WEIGHTS)
        except (OSError, SafetensorError):
            raise SetupError(f"{folder / WEIGHTS} is missing or damaged. Tune anew with another --out.") from None
        self.card = card

    def scores(self, features: Features) -> Floats:
        """A row for each image, and a column for each head."""
        # An image that it was taught on is scored by the fit that left it out. Else it would seem to know people's
        # ratings by heart, and win comparisons and blends that it should lose. The last fit saw every image.
        apart = differences(features.thumbnails, self._stored["thumbnails"])
        fits = np.where(np.isfinite(apart.min(1)), self._stored["folds"][apart.argmin(1)], -1)
        inputs = np.hstack([features.layers, features.summaries], dtype=float)
        raw = np.einsum("if,ihf->ih", inputs, self._stored["weights"][fits]) + self._stored["biases"][fits]
        low, high = np.transpose([head.scale for head in self.card.heads])
        edge = _SOFT_EDGE * (high - low)
        inner = raw.clip(low + edge, high - edge)
        bent: Floats = inner + edge * (raw - inner) / (edge + np.abs(raw - inner))
        return bent


class Scorer:
    """Call it with Pillow images, and it gives a number for each. Higher is better."""

    def __init__(
        self, folder: str | Path, *, device: str | None = None, dtype: str = "float32", trust_remote_code: bool = False
    ) -> None:
        folder = Path(folder).expanduser()
        self._heads = Heads(folder)
        card = self._heads.card
        commit = None if Path(card.encoder).is_absolute() else card.revision
        encoder = loading.find_model(card.encoder, trust_remote_code=trust_remote_code, revision=commit)
        if encoder.revision() != card.revision:
            raise SetupError(f"{card.encoder} has changed since {folder} was fitted to it. Restore it, or tune anew.")
        self.revision = f"{card.revision}+{loading.fingerprint(folder)}"
        self._encoder = Encoder(encoder, device=device or devices.device_kind(), dtype=dtype)

    def __call__(self, images: Iterable[PIL.Image.Image], attribute: str | None = None) -> list[float]:
        place, *others = self._heads.card.places([attribute] if attribute else [])
        if others:
            names = ", ".join(str(head.attribute) for head in self._heads.card.heads)
            raise SetupError(f"This scorer rates {names}. Say which, as in: scorer(images, attribute=…)")
        pictures = (self._encoder.fitted(as_viewed(image.copy()).convert("RGB")) for image in images)
        scores: list[float] = []
        while batch := list(islice(pictures, _BATCH_SIZE)):
            scores += self._heads.scores(self._encoder.features(batch))[:, place].tolist()
        return scores

    def reply(self, requests: list[Request], attributes: list[str]) -> list[Reply]:
        """A number for an image, an object for a rubric, and the winner's letter for a pair."""
        # A pair's two orders hold the same images.
        distinct = list(dict.fromkeys(image.data for request in requests for image in request.images))
        features = self._encoder.features([self._encoder.fitted(decode(data)) for data in distinct])
        rows = self._heads.scores(features)[:, self._heads.card.places(attributes)]
        scores = dict(zip(distinct, rows.tolist(), strict=True))
        return [_reply([scores[image.data] for image in request.images], attributes) for request in requests]


def _reply(scores: list[list[float]], attributes: list[str]) -> Reply:
    match scores:
        case [[score]]:
            return Reply(text=str(score), value=score)
        case [rubric]:
            return Reply(text=orjson.dumps(dict(zip(attributes, rubric, strict=True))).decode())
        case [[first], [second]]:
            return Reply(text="tie" if first == second else "A" if first > second else "B")
    raise ValueError("A scorer rates one image, or chooses between two.")
