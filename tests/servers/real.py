"""Real llama.cpp and Ollama servers. `make test-servers` installs them, and pytest collects this file only by name."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import PROMPT, records, write_photos
from tests.servers.starting import copy_model, free_port, serving

SERVERS = Path(os.environ["ASYNCBENCH_SERVERS"])
# Ollama can't read the model's own template. This one leaves a last message of the model's open, as Ollama's own do.
MODELFILE = '''
FROM {model}
FROM {projector}
PARAMETER num_thread 1
TEMPLATE """<|im_start|>{{{{ range $i, $_ := .Messages }}}}{{{{ $last := eq (len (slice $.Messages $i)) 1 }}}}
{{{{- if eq .Role "assistant" }}}}Assistant: {{{{ .Content }}}}{{{{ if not $last }}}}<end_of_utterance>
{{{{ end }}}}{{{{ else }}}}User: {{{{ .Content }}}}<end_of_utterance>
{{{{ if $last }}}}Assistant:{{{{ end }}}}{{{{ end }}}}{{{{ end }}}}"""
'''


@pytest.fixture(scope="module")
def gguf(tmp_path_factory):
    """The model and its image projector. They are converted once, and kept."""
    model, projector = SERVERS / "smolvlm.gguf", SERVERS / "mmproj-smolvlm.gguf"
    if not projector.exists():
        # With no size to split an image at, the servers encode it once, and not seventeen times.
        source = copy_model(tmp_path_factory.mktemp("model") / "smolvlm", size={"longest_edge": 0})
        convert = [sys.executable, SERVERS / "converter/convert_hf_to_gguf.py", source, "--outtype", "f32"]
        subprocess.run([*convert, "--outfile", model], check=True)
        subprocess.run([*convert, "--mmproj", "--outfile", projector], check=True)
    return model, projector


def llamacpp(model, projector, port, folder):
    command = [SERVERS / "llama.cpp/bin/llama-server", "--model", model, "--mmproj", projector, "--port", port]
    small = ["--ctx-size", 2048, "--parallel", 1, "--threads", 1, "--no-warmup", "--offline"]
    with serving([*command, *small], f"http://127.0.0.1:{port}/health", folder / "server.log"):
        yield


def ollama(model, projector, port, folder):
    program, address = SERVERS / "ollama/bin/ollama", f"127.0.0.1:{port}"
    own = {"HOME": str(folder), "OLLAMA_MODELS": str(SERVERS / "ollama-models"), "OLLAMA_HOST": address}
    environment = os.environ | own | {"OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": "2048"}
    (folder / "Modelfile").write_text(MODELFILE.format(model=model, projector=projector), encoding="utf-8")
    with serving([program, "serve"], f"http://{address}/api/version", folder / "server.log", env=environment):
        subprocess.run([program, "create", "smolvlm"], cwd=folder, env=environment, check=True)
        yield


@pytest.fixture(scope="module", params=[ollama, llamacpp], ids=lambda start: start.__name__)
def served(request, gguf, tmp_path_factory):
    """The provider's name, its address and its log."""
    port, folder = free_port(), tmp_path_factory.mktemp("server")
    for _ in request.param(*gguf, port, folder):
        yield request.param.__name__, f"http://127.0.0.1:{port}/v1", folder / "server.log"


@pytest.fixture
def run(cli, home, served):
    """Runs on two photos. The end of the server's log is shown with a test that fails."""
    provider, url, log = served
    command = ("run", write_photos(home, 2), "--provider", provider, "--base-url", url, "--model", "smolvlm")
    yield lambda *more: cli(*command, "--scale", 0, 100, "--retries", 0, "--out", "run", "--json", *more)
    print(log.read_text(encoding="utf-8", errors="replace")[-4000:])


def replies(finished):
    assert finished.code == 0, finished.err
    assert (finished.json["complete"], finished.json["counts"]["failed"]) == (True, 0), finished.err
    found = records("run", "reply")
    assert all(reply["usage"]["input_tokens"] > 64 for reply in found)  # The image alone is 64 tokens.
    return found


def test_a_rating_by_text(run):
    found = replies(run("--prompt", PROMPT, "--max-tokens", 8))
    assert [bool(reply["text"].strip()) for reply in found] == [True, True]


def test_a_rating_by_tokens(run):
    prompt = "How bright is this photo? Answer with one word: bad, poor, fair, good or excellent."
    (reply,) = replies(run("--prompt", prompt, "--rating", "tokens", "--max-tokens", 2, "--limit", 1))
    assert len(reply["token_probs"]) > 10
    assert 0.2 < sum(reply["token_probs"].values()) < 1.001


def test_an_attribute_is_rated_by_the_word_that_follows_our_prefill(run):
    finished = run("--attribute", "quality=score", "--rating", "tokens", "--max-tokens", 2)
    first, second = replies(finished)
    assert finished.json["counts"]["scored"] == 2
    assert first["token_probs"] != second["token_probs"]  # Only the image differs.
    assert not first["text"].strip().startswith("The")  # It neither began again nor had the prefill echoed.


def test_a_prefill_is_continued(run):
    (reply,) = replies(run("--prompt", PROMPT, "--prefill", "One, two, three, four,", "--max-tokens", 2, "--limit", 1))
    assert reply["text"].startswith(" five")


def test_a_rubric_is_held_to_its_schema(run):
    finished = run("--attribute", "brightness=score", "--attribute", "sharpness", "--max-tokens", 64, "--limit", 1)
    (reply,) = replies(finished)
    assert reply["text"].lstrip().startswith("{")
    assert '"brightness"' in reply["text"]


def test_a_request_that_overflows_the_context_fails_and_is_not_cut_to_fit(run):
    finished = run("--prompt", PROMPT, "--system", "Be fair. " * 1000, "--limit", 1)
    assert records("run", "reply") == [], finished.err
    assert {failure["cause"] for failure in records("run", "failure")} == {"too_large"}
