"""Each image is preprocessed and encoded once, however many requests show it.

A processor handles all of a batch's images in one method, and a model takes its vision encoder's output in place of
pixels. So both steps are done an image at a time, kept, and joined for each batch. That method,
`_process_images`, is private: the public `image_processor` doesn't give an image's placeholder text. So `can_share`
tries it against the public way first.
"""

import copy
import dataclasses
import inspect
import threading
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any, get_args

import PIL.Image
import torch
from transformers import BatchFeature

from asyncbench.adapters.local.chat import Chat, Inputs, blank_request
from asyncbench.core.images import Image
from asyncbench.core.messages import Request
from asyncbench.images.encoding import decode, image_hash

LIMIT_BYTES = 512 * 2**20
LIMIT_IMAGES = 4096
_FEATURES = {"pooler_output", "deepstack_features"}
_UNUSED_OUTPUTS = {"last_hidden_state", "hidden_states", "attentions"}
_STAND_IN = PIL.Image.new("RGB", (32, 32))
# A processor refuses several images, looks for pixels that we hold back, or has outputs whose shapes can't be joined.
_UNFIT = (ValueError, LookupError, TypeError, RuntimeError)


class SharedImage:
    """An image's pixels until it is encoded, and its features afterwards. Both stay off the GPU."""

    def __init__(self) -> None:
        self.placeholders: list[str] = []
        """The text that stands for it in a prompt."""
        self.layout: Inputs = {}
        """The processor's other outputs, such as its grid of patches."""
        self.size_bytes = 0
        self._pixels: Inputs = {}
        self._features: Any = None
        self._lock = threading.Lock()

    def preprocess(self, processor: Any, image: Image, settings: dict[str, Any]) -> None:
        with self._lock:
            if not self.size_bytes:
                outputs, self.placeholders = processor._process_images([[decode(image.data)]], **settings)
                self.layout = _without_pixels(outputs)
                self._pixels = {key: outputs[key] for key in outputs.keys() - self.layout}
                self.size_bytes = _size_bytes([*self._pixels.values()])

    def features(self, model: Any) -> Any:
        with self._lock:
            if self._features is None:
                encode = model.base_model.get_image_features
                inputs = self._pixels | self.layout
                inputs = {key: inputs[key] for key in inputs.keys() & inspect.signature(encode).parameters}
                output = encode(**BatchFeature(inputs).to(device=model.device, dtype=model.dtype), return_dict=True)
                self._features = type(output)(**{key: _moved(output[key], "cpu") for key in _FEATURES & output.keys()})
                self._pixels, self.size_bytes = {}, _size_bytes([*self._features.values()])
            return self._features


class ImageCache:
    """The images that were shown last, by their content. All the threads of an engine share one."""

    def __init__(self) -> None:
        self._images: OrderedDict[str, SharedImage] = OrderedDict()
        self._lock = threading.Lock()

    def encode(self, chat: Chat, requests: Sequence[Request]) -> tuple[Inputs, list[SharedImage]]:
        """The batch's inputs without pixels, and its images in the order of their placeholders."""
        images = [image for request in requests for image in request.images]
        shared = self._find(images)

        def process_images(_: Any, **settings: Any) -> tuple[Inputs, list[str]]:
            for entry, image in zip(shared, images, strict=True):
                entry.preprocess(chat.processor, image, settings)
            layout = {key: _chained([entry.layout[key] for entry in shared]) for key in shared[0].layout}
            return layout, [text for entry in shared for text in entry.placeholders]

        processor = copy.copy(chat.processor)
        processor._process_images = process_images
        return chat.encode(requests, processor=processor, picture=lambda _: _STAND_IN), shared

    def _find(self, images: Sequence[Image]) -> list[SharedImage]:
        keys = [image_hash(image.data) for image in images]
        with self._lock:
            for key in keys:
                self._images.setdefault(key, SharedImage())
                self._images.move_to_end(key)
            found = [self._images[key] for key in keys]
            # This batch's own images are in memory in any case.
            while len(self._images) > len(set(keys)) and (
                len(self._images) > LIMIT_IMAGES or sum(one.size_bytes for one in self._images.values()) > LIMIT_BYTES
            ):
                self._images.popitem(last=False)
            return found


def encoder_inputs(model: Any, images: Sequence[SharedImage]) -> Inputs:
    """What the model takes in place of these images' pixels."""
    if not images:
        return {}
    outputs = [image.features(model) for image in images]
    fields = {key: _moved(_joined([output[key] for output in outputs]), model.device) for key in outputs[0]}
    return {"mm_encoder_outputs": {"image": type(outputs[0])(**fields)}}


def can_share(chat: Chat, model: Any) -> bool:
    """False for the few models whose images depend on each other, or that lack these parts of transformers."""
    if not (hasattr(chat.processor, "_process_images") and _takes_features(model)):
        return False
    requests = [blank_request((224, 224), (336, 112)), blank_request((112, 336))]
    try:
        plain = _without_pixels(chat.encode(requests))
        ours, _ = ImageCache().encode(chat, requests)
    except _UNFIT:
        return False
    return ours.keys() == plain.keys() and all(torch.equal(ours[key], plain[key]) for key in plain)


def _takes_features(model: Any) -> bool:
    """Whether it takes its encoder's output in place of pixels, and we know how to join that output."""
    if "mm_encoder_outputs" not in inspect.signature(model.forward).parameters:
        return False
    if not (encode := getattr(model.base_model, "get_image_features", None)):
        return False
    returned = inspect.signature(encode).return_annotation
    outputs = list(filter(dataclasses.is_dataclass, get_args(returned) or [returned]))
    return len(outputs) == 1 and {field.name for field in dataclasses.fields(outputs[0])} <= _FEATURES | _UNUSED_OUTPUTS


def _without_pixels(inputs: Inputs) -> Inputs:
    return {key: value for key, value in inputs.items() if not key.startswith("pixel_")}


def _chained(parts: list[Any]) -> Any:
    return torch.cat(parts) if torch.is_tensor(parts[0]) else [item for part in parts for item in part]


def _joined(parts: list[Any]) -> Any:
    """Features run along the images, in a tensor or a list. Some models have such a list for each of several layers."""
    if isinstance(parts[0], int):  # A layer's number.
        return parts[0]
    if torch.is_tensor(parts[0]) or all(map(torch.is_tensor, parts[0])):
        return _chained(parts)
    return [_joined(list(layer)) for layer in zip(*parts, strict=True)]


def _moved(value: Any, device: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_moved(item, device) for item in value]
    return value.to(device) if torch.is_tensor(value) else value


def _size_bytes(value: Any) -> int:
    return sum(map(_size_bytes, value)) if isinstance(value, list | tuple) else getattr(value, "nbytes", 0)
