"""UniPercept (Cao et al. 2025, arXiv 2512.21675) as a `python` model, through its authors' package.

    pip install unipercept-reward==1.0.3 .
    asyncbench run unipercept-vr --data UniPercept --provider python --model examples/unipercept_model.py:rating

`rating` rates whichever of the model's three qualities the prompt names. `aesthetics`, `quality` and `structure`
ignore the prompt. All give a score from 0 to 100. The package words its own question to the model.

The package pins transformers 4.49, so install it without our `local` extra. It downloads the weights from the Hugging
Face Hub, unless UNIPERCEPT_MODEL names a folder that holds them.

This file has not been run with the real weights, or on a GPU. On a CPU, with the package's own code and a tiny
checkpoint of random weights, it gave the same scores as the package's `reward()`.
"""

import os
import sys
import threading
from contextlib import redirect_stdout
from functools import cache
from typing import Any

import torch
from unipercept_reward import UniPerceptRewardInferencer

import asyncbench

AESTHETICS, QUALITY, STRUCTURE = "aesthetics", "quality", "structure and texture richness"

_one_at_a_time = threading.Lock()


def rating(request: asyncbench.Request) -> float:
    named = [aspect for aspect in (AESTHETICS, QUALITY, STRUCTURE) if aspect in request.text.lower()]
    if len(named) != 1:
        raise ValueError(
            f"The prompt must name one of '{AESTHETICS}', '{QUALITY}' and '{STRUCTURE}'. "
            "Or choose with --model FILE:aesthetics, FILE:quality or FILE:structure."
        )
    return _score(request, named[0])


def aesthetics(request: asyncbench.Request) -> float:
    return _score(request, AESTHETICS)


def quality(request: asyncbench.Request) -> float:
    return _score(request, QUALITY)


def structure(request: asyncbench.Request) -> float:
    return _score(request, STRUCTURE)


def _score(request: asyncbench.Request, aspect: str) -> float:
    if len(request.images) != 1 or request.shots or request.system:
        raise ValueError("UniPercept rates one image at a time, and takes no --shots or --system.")
    # The package's own `reward()` takes only files, always asks all three questions, and turns errors into None.
    with _one_at_a_time, torch.inference_mode():
        judge = _load()
        pixels = judge.transform(request.images[0]).unsqueeze(0).to(judge.device, judge.dtype)
        return float(judge.model.score(judge.device, judge.tokenizer, pixels, judge.gen_cfg, aspect))


@cache
def _load() -> Any:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    with redirect_stdout(sys.stderr):  # It prints as it loads, which would spoil --json.
        return UniPerceptRewardInferencer(os.environ.get("UNIPERCEPT_MODEL"), device=device)
