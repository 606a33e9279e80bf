"""An image is preprocessed and encoded once. test_architectures.py shows that this changes no reply."""

import pytest
import transformers

from asyncbench.adapters.local import devices, vision
from asyncbench.core.messages import Message, Reply, Request
from tests.local.asking import ask_all, assert_alike, count_calls
from tests.local.tiny import WORDS, asking, image, spec


@pytest.fixture
def encodings(monkeypatch):
    return count_calls(monkeypatch, transformers.Idefics3Model, "get_image_features")


def about(*seeds):
    return [asking(f"Rate it, {n}.", image(seed), levels=WORDS) for n, seed in enumerate(seeds)]


def test_shots_pairs_and_questions_share_their_images_across_threads(tiny_model, encodings, monkeypatch):
    several = devices.Placement(device_maps=("cpu", "cpu"), batch_size=2, lanes=2, concurrency=8)
    monkeypatch.setattr(devices, "place", lambda *_: several)
    decoded = count_calls(monkeypatch, vision, "decode")
    ask_all(spec(tiny_model), [])
    on_loading = len(decoded)

    shot = (Message("user", (image(0), "Rate it.")), Message("assistant", ("5",)))
    pairs = [Message("user", (image(a), image(b), "Which?")) for a, b in [(1, 2), (2, 1)]]
    requests = [*about(1, 1, 2, 2), *(Request(messages=(*shot, pair), levels=("A", "B")) for pair in pairs)]
    _, replies = ask_all(spec(tiny_model), requests)
    assert (len(encodings), len(decoded) - 2 * on_loading) == (3, 3)
    assert len({repr(reply.token_probs) for reply in replies}) == 6


@pytest.mark.parametrize(("limit", "value"), [("LIMIT_IMAGES", 2), ("LIMIT_BYTES", 2 * 4 * 32 * 4 - 1)])
def test_the_image_that_was_shown_longest_ago_is_forgotten(tiny_model, encodings, monkeypatch, limit, value):
    # An image's features are 4 tokens of 32 floats. A new image has no size yet when room is made for it.
    monkeypatch.setattr(vision, limit, value)
    ask_all(spec(tiny_model), about(0, 0, 1, 1, 2, 2, 0), together=False)
    assert len(encodings) == 4


def test_a_processor_that_numbers_its_images_is_not_shared(tiny_model, encodings, monkeypatch):
    replace = transformers.Idefics3Processor.replace_image_token

    def numbered(self, inputs, image_idx, **settings):
        return f"{image_idx}:" + replace(self, inputs, image_idx, **settings)

    monkeypatch.setattr(transformers.Idefics3Processor, "replace_image_token", numbered)
    _, replies = ask_all(spec(tiny_model), about(0) * 2, together=False)
    assert len(encodings) == 2
    assert_alike(replies[:1], replies[1:])


def test_a_request_needs_no_image(tiny_model):
    bare = Request(messages=(Message("user", ("Hello.",)),))
    assert isinstance(ask_all(spec(tiny_model), [bare])[1][0], Reply)


def test_a_processor_whose_images_cannot_be_shared_still_answers_alike(tiny_model, encodings, monkeypatch):
    _, shared = ask_all(spec(tiny_model), about(0, 0), together=False)
    assert len(encodings) == 1

    def needs_pixels(*_):
        raise KeyError("pixel_values")

    monkeypatch.setattr(vision.SharedImage, "preprocess", needs_pixels)
    assert_alike(shared, ask_all(spec(tiny_model), about(0, 0), together=False)[1])
    assert len(encodings) == 3


def test_an_unexpected_fault_in_sharing_is_not_hidden(tiny_model, monkeypatch):
    monkeypatch.setattr(vision.SharedImage, "preprocess", lambda self, *_: self.misspelt)
    with pytest.raises(AttributeError, match="misspelt"):
        ask_all(spec(tiny_model), [])
