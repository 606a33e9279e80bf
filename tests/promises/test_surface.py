"""A program written against one release keeps working in the next."""

import pytest

from asyncbench.config.options import RunOptions
from asyncbench.runner.proposal import propose
from tests.promises import surface

# Each with a value that is not its default. Changing one of these makes another run.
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
    "processor_option": "size=1",
    "dtype": "float16",
    "system": "Be brief.",
    "prefill": "Score:",
    "attribute": "beauty",
    "reasons": True,
    "pair": ("left", "right"),
    "draw_pairs": 5,
}
# Changing one of these updates the run.
OUTSIDE = {
    **dict.fromkeys(["image_column", "truth_column", "subset_column", "cluster_column", "sheet", "subset", "by"], "x"),
    **dict.fromkeys(["data", "images", "out", "base_url", "scheduler"], "elsewhere"),
    **dict.fromkeys(["scale", "truth_scale", "price"], (1, 2)),
    **dict.fromkeys(["seed", "limit", "repeats", "concurrency", "rpm", "tpm", "timeout", "retries", "poll"], 2),
    **dict.fromkeys(["budget", "gpu_price"], 2),
    **dict.fromkeys(["skip_missing", "trust_remote_code", "retry_failed", "batch"], True),
    "decimal": ",",
    **dict.fromkeys(["options_column", "sd_column", "raters_column"], "x"),
    "answers_from": 1,
    "no_header": True,
    "parser": "paper",
}


def test_nothing_that_was_promised_has_gone(home):
    assert surface.promised() - surface.current() == set()


def test_all_that_is_public_is_promised(home):
    assert surface.current() - surface.promised() == set(), "If these are meant to last, run `make docs`."


def test_each_option_declares_whether_it_is_part_of_the_identity():
    assert sorted([*IDENTITY, *OUTSIDE]) == sorted(RunOptions.model_fields)


@pytest.mark.parametrize(("name", "value"), [*IDENTITY.items(), *OUTSIDE.items()])
def test_only_the_identity_moves_a_run(home, name, value):
    (home / "prompt.txt").write_text("Rate it.", encoding="utf-8")
    needs = {"levels": {"rating": "tokens"}, "prefill": {"provider": "vllm"}, "reasons": {"attribute": "beauty"}}
    given = {"provider": "openai", "model": "gpt-6-luna"} | needs.get(name, {})
    before, after = (propose("cogip", RunOptions.checked(given | change)).spec for change in ({}, {name: value}))
    assert (before.digest != after.digest) == (name in IDENTITY)
