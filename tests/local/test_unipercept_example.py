"""The example beside a stand-in for the authors' package, which can't be installed with our transformers."""

import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from tests.harness import read_table, records, write_photos

EXAMPLE = Path(__file__).parents[2] / "examples/unipercept_model.py"


@pytest.fixture
def run(cli, home, monkeypatch):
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
    command = ["run", write_photos(home, 2, size=(16, 16)), "--provider", "python", "--out", "run", "--json"]
    return lambda function, *flags: cli(*command, "--model", f"{EXAMPLE}:{function}", *flags)


@pytest.mark.parametrize(
    ("arguments", "score"),
    [
        (["aesthetics"], 26),
        (["quality"], 36),
        (["structure"], 46),
        (["rating", "--attribute", "structure and texture richness"], 46),
    ],
)
def test_each_function_rates_its_own_quality_and_leaves_the_json_whole(run, cli, arguments, score):
    assert run(*arguments).json["complete"]
    cli("export", "run", "--to", "scores.csv")
    assert [float(row["prediction"]) for row in read_table("scores.csv")] == [score, score]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rating", "--attribute", "beauty"], "must name one"),
        (["rating", "--attribute", "quality", "--attribute", "aesthetics"], "must name one"),
        (["quality", "--system", "Be fair."], "one image at a time"),
        (["quality", "--attribute", "quality", "--shots", 1], "one image at a time"),
        (["quality", "--attribute", "quality", "--draw-pairs", 1], "one image at a time"),
    ],
)
def test_what_the_model_cannot_be_asked_fails(run, arguments, message):
    run(*arguments)
    assert {message in failure["message"] for failure in records("run", "failure")} == {True}
    assert not records("run", "reply")
