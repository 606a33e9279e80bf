"""A real `transformers serve`, with the real small model."""

import shutil
import sys
from pathlib import Path

import pytest

from tests.harness import PROMPT, records
from tests.servers.starting import copy_model, free_port, serving


@pytest.fixture
def served(home):
    """The model's name and the server's address."""
    model, port = copy_model(home / "model", do_image_splitting=False), free_port()
    command = [Path(sys.executable).with_name("transformers"), "serve", model, "--host", "127.0.0.1", "--port", port]
    address = f"http://127.0.0.1:{port}"
    with serving([*command, "--device", "cpu", "--dtype", "float32"], f"{address}/health", home / "serve.log"):
        yield model, f"{address}/v1"
    shutil.rmtree(model)


def test_a_run_goes_through_transformers_serve(cli, photos, served):
    model, url = served
    command = (
        "run",
        photos,
        "--provider",
        "openai-compatible",
        "--model",
        model,
        "--base-url",
        url,
        "--prompt",
        PROMPT,
    )
    result = cli(*command, "--limit", 2, "--max-tokens", 6, "--out", "run", "--json")
    assert (result.code, result.json["complete"], result.json["counts"]["failed"]) == (0, True, 0)
    assert [bool(r["text"]) and r["usage"]["input_tokens"] > 64 for r in records("run", "reply")] == [True, True]
    dropped = cli(*command, "--rating", "tokens", "--max-tokens", 2, "--out", "tokens")
    assert (dropped.code, len(records("tokens", "reply"))) == (2, 1)
