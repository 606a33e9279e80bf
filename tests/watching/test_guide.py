"""The guide to watching a model works as it is written, and its gates fail when they should."""

import shlex
from pathlib import Path

import pytest

from tests.server import Said
from tests.test_docs import ROOT, commands
from tests.watching.test_distortions import pixels, sharpness, write_pictures


@pytest.mark.parametrize("is_worse", [False, True])
def test_watch_a_model_in_ci(cli, server, monkeypatch, is_worse):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url())
    for folder in ("photos", "samples/released", "samples/candidate"):
        write_pictures(folder, 8, contrast=0.5 if is_worse and "candidate" in folder else 1)

    def answer(asked):
        if is_worse and Path("today").exists() and not Path("judged").exists():
            return Said("50", model="newer")
        return f"{sharpness(pixels(asked.image)):.3f}"

    server.answer = answer
    ended = [cli(*shlex.split(line)[1:]) for line in commands(ROOT / "docs/guides/watch-a-model-in-ci.md")]
    assert [each.code for each in ended] == [0, 0, 4 * is_worse, 0, 4 * is_worse, 0]
    assert ("model_changed" in ended[2].out, len(server.bought)) == (is_worse, 2 * 8 * 5 + 16)
    assert f"The gate {'failed' if is_worse else 'passed'}" in Path("comment.md").read_text(encoding="utf-8")
