"""The options listed here make another run. Every other option updates the run that is there."""

from contextlib import suppress
from typing import get_args

import pytest

from asyncbench.config.options import RunOptions
from asyncbench.core.errors import SetupError
from asyncbench.runner.command import command_to_run

# Each with a value that is not its default.
IDENTITY = {
    "provider": "llamacpp",
    "model": "another",
    "split": "train",
    "prompt": "Rate it.",
    "prompt_file": "prompt.txt",
    "rating": "tokens",
    "levels": "digits",
    "shots": 2,
    "temperature": 1,
    "max_tokens": 99,
    "reasoning_effort": "high",
    "image_detail": "low",
    "rotate_options": True,
    "max_image_side": 512,
    "jpeg_quality": 80,
    "processor_option": "size=1",
    "dtype": "float16",
    "system": "Be brief.",
    "prefill": "Score:",
    "attribute": "beauty",
    "reasons": True,
    "pair": ("left", "right"),
    "draw_pairs": 5,
}


def another_value(name):
    """A value that the option accepts and that is not its default."""
    field = RunOptions.model_fields[name]
    for value in (*get_args(field.annotation), True, 2, "x", ",", (1, 2), ("x", "y")):
        with suppress(SetupError):
            if getattr(RunOptions.checked({name: value}), name) != field.default:
                return value
    raise AssertionError(f"Add a value that {name} accepts to those above.")


@pytest.mark.parametrize("name", sorted({*IDENTITY, *RunOptions.model_fields}))
def test_only_the_identity_moves_a_run(home, name):
    (home / "prompt.txt").write_text("Rate it.", encoding="utf-8")
    needs = {"levels": {"rating": "tokens"}, "prefill": {"provider": "vllm"}, "reasons": {"attribute": "beauty"}}
    given = {"provider": "openai", "model": "gpt-6-luna"} | needs.get(name, {})
    change = {name: IDENTITY[name] if name in IDENTITY else another_value(name)}
    before, after = (command_to_run("cogip", RunOptions.checked(options)).spec for options in (given, given | change))
    assert (before.digest != after.digest) == (name in IDENTITY)
