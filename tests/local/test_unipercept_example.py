"""The example beside a stand-in for the authors' package, which can't be installed with our transformers."""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

import asyncbench
from tests.local.tiny import picture


@pytest.fixture
def example(monkeypatch):
    scores = {"aesthetics": 10, "quality": 20, "structure and texture richness": 30}

    def load(model_path, device):
        print("Loading")
        return SimpleNamespace(
            device=device,
            dtype=torch.bfloat16,
            tokenizer=None,
            gen_cfg={},
            transform=lambda image: torch.full((3, 4, 4), image.width),
            model=SimpleNamespace(score=lambda device, tokenizer, pixels, config, desc: scores[desc] + pixels.max()),
        )

    monkeypatch.setitem(sys.modules, "unipercept_reward", SimpleNamespace(UniPerceptRewardInferencer=load))
    monkeypatch.setattr(asyncbench, "Request", SimpleNamespace, raising=False)
    return SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "examples/unipercept_model.py"))


def request(text="", images=1, shots=(), system=None):
    return SimpleNamespace(text=text, images=[picture(0, (5, 5))] * images, shots=shots, system=system)


def test_each_function_rates_its_own_quality_and_prints_nothing(example, capsys):
    assert [rate(request()) for rate in (example.aesthetics, example.quality, example.structure)] == [15, 25, 35]
    assert example.rating(request("Rate the structure and texture richness of this image.")) == 35
    assert capsys.readouterr() == ("", "Loading\n")


def test_what_the_model_cannot_be_asked_is_refused(example):
    for text in ("Rate its beauty.", "Rate its quality and aesthetics."):
        with pytest.raises(ValueError, match="must name one"):
            example.rating(request(text))
    for more in ({"images": 2}, {"shots": ((request(), "5"),)}, {"system": "Be fair."}):
        with pytest.raises(ValueError, match="one image at a time"):
            example.quality(request(**more))
