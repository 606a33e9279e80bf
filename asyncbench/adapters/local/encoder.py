"""A frozen image encoder, and the features that a scorer takes from it."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
import torch
from numpy.typing import NDArray
from transformers import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING, AutoModel, ImageProcessingMixin, logging

from asyncbench.adapters.local.loading import Source, as_setup_error, load_config
from asyncbench.core.errors import SetupError
from asyncbench.images.copies import Thumbnails, thumbnail

# DINOv2 was trained on small crops too, and at this size it takes half the time. Others need their own size.
_SIDES = {"dinov2": 168}
_LAYERS = 4


class Features(NamedTuple):
    """Each has a row for each image."""

    thumbnails: Thumbnails
    layers: NDArray[np.float32]
    """The mean patch of evenly spaced layers. The early ones see blur and noise, which the last ignores."""
    summaries: NDArray[np.float32]
    """The encoder's own embedding, which says most about the content."""


@contextmanager
def _quietly() -> Iterator[None]:
    """transformers warns about the parts of a model that we don't use, such as its text encoder."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)


def is_encoder(source: Source) -> bool:
    with _quietly():
        config = load_config(source)
    has_own_chat_model = "AutoModelForImageTextToText" in getattr(config, "auto_map", {})
    return type(config) not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING and not has_own_chat_model


class Encoder:
    """Safe to share among threads."""

    def __init__(self, source: Source, *, device: str, dtype: str) -> None:
        with as_setup_error(source.name), _quietly():
            # The processor itself would crop the image's edges off, and many need torchvision.
            settings, _ = ImageProcessingMixin.get_image_processor_dict(source.name, revision=source.commit)
            loaded: Any = AutoModel.from_pretrained(
                source.name, dtype=dtype, output_loading_info=True, **source.pretrained
            )
            model, report = loaded
            self._model = getattr(model, "vision_model", model).to(device)  # Of CLIP and SigLIP, the half that sees.
            config = self._model.config
            self._side: int = _SIDES.get(config.model_type) or getattr(config, "image_size", 224)
            self._mean, self._std = (
                torch.tensor(settings[name], device=device).view(-1, 1, 1) * 255 for name in ("image_mean", "image_std")
            )
            if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
                raise SetupError(f"{source.name} lacks weights, such as {missing[0]}, and would answer at random.")
            if report["missing_keys"]:  # A classifier is saved without its pooler, which is then random.
                self._model.pooler = None
            self._device = threading.Lock()
            self.features([self.fitted(PIL.Image.new("RGB", (1, 1)))])

    def fitted(self, picture: PIL.Image.Image) -> PIL.Image.Image:
        return picture.resize((self._side, self._side), PIL.Image.Resampling.BICUBIC)

    def features(self, pictures: Sequence[PIL.Image.Image]) -> Features:
        """The pictures are `fitted`."""
        pixels = torch.from_numpy(np.stack([np.asarray(picture) for picture in pictures]))
        thumbnails = np.stack([thumbnail(picture) for picture in pictures])
        with self._device, torch.inference_mode():
            values = (pixels.to(self._mean.device).permute(0, 3, 1, 2) - self._mean) / self._std
            output = self._model(pixel_values=values.to(self._model.dtype), output_hidden_states=True)
            states = output.hidden_states
            chosen = [states[(len(states) - 1) * step // _LAYERS].float() for step in range(1, _LAYERS + 1)]
            layers = torch.cat([state.mean(1 if state.ndim == 3 else (2, 3)) for state in chosen], 1)
            pooled = getattr(output, "pooler_output", None)
            summaries = output.last_hidden_state[:, 0] if pooled is None else pooled.flatten(1)
            if not (layers.isfinite().all() and summaries.isfinite().all()):
                raise SetupError("The encoder has overflowed. Use --dtype float32.")
            return Features(thumbnails, layers.cpu().numpy(), summaries.float().cpu().numpy())
