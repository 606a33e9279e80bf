"""Services that are reached through a cloud, with keys that expire. Every key here comes from our own command."""

import json
import re
import sys
from pathlib import Path

import pytest

from asyncbench.config.providers import find_provider, user_folder
from asyncbench.config.resources import PROVIDERS
from tests.harness import KEY, arguments, run_fast
from tests.running.wire import ask, write_provider
from tests.server import error

# It counts its runs in a file, and fails on those that the test names.
COMMAND = """
import pathlib, sys
with open(sys.argv[1], "a") as file:
    file.write(".")
runs = len(pathlib.Path(sys.argv[1]).read_text())
sys.exit("Sign in again.") if str(runs) in sys.argv[2:] else print(f"fresh-token-{runs}")
"""


@pytest.fixture
def with_command(home):
    """Copies a shipped provider, with our command in place of the cloud's. Returns a count of the command's runs."""

    def copy(name, *fails_on, command=None):
        runs = home / "runs.txt"
        runs.touch()
        command = command or [sys.executable, "-S", "-c", COMMAND, str(runs), *map(str, fails_on)]
        shipped = (PROVIDERS / f"{name}.toml").read_text(encoding="utf-8")
        rest = re.sub(r"^key_command = \[.*?\]$", "", shipped, flags=re.DOTALL | re.MULTILINE)
        write_provider(name, f"key_command = {json.dumps(command)}\n{rest}")
        assert find_provider(name).key_command == command
        return lambda: len(runs.read_text(encoding="utf-8"))

    return copy


def expire_keys(server, every):
    """The server takes only keys newer than the last that it expired, and echoes the others."""
    expired = 0

    def answer(asked):
        nonlocal expired
        key = asked.headers["authorization"]
        if (number := int(key.rpartition("-")[2])) <= expired:
            return error(401, f"{key} has expired")
        if (len(server.bought) + 1) % every == 0:
            expired = number
        return f"50, with {key}"

    server.answer = answer


VERTEX = "/v1/projects/lab/locations/global"


@pytest.mark.parametrize(
    ("provider", "model", "path", "sent"),
    [
        (
            "vertex",
            "gemini-4-neon",
            f"{VERTEX}/publishers/google/models/gemini-4-neon:generateContent",
            {"model": None},
        ),
        (
            "vertex",
            "claude-haiku-4-5@20251001",
            f"{VERTEX}/publishers/anthropic/models/claude-haiku-4-5@20251001:rawPredict",
            {"model": None, "anthropic_version": "2026-10-21"},
        ),
        ("vertex", "meta/llama", f"{VERTEX}/endpoints/openapi/chat/completions", {"model": "meta/llama"}),
        ("bedrock", "anthropic.claude-haiku-5-5", "/anthropic/v1/messages", {"thinking": {"type": "disabled"}}),
        ("bedrock", "openai.gpt-6-luna", "/openai/v1/responses", {"model": "openai.gpt-6-luna"}),
        ("bedrock", "qwen.qwen3-vl-235b-a22b", "/v1/chat/completions", {"max_tokens": 1024}),
        ("azure-entra", "gpt-6-luna", "/openai/v1/chat/completions", {"reasoning_effort": "none"}),
    ],
)
def test_each_cloud_is_asked_at_its_own_path(cli, server, photos, with_command, provider, model, path, sent):
    with_command(provider)
    assert cli("run", *arguments(photos, server, "--model", model, "--limit", 1, provider=provider)).code == 0
    (asked,) = server.bought
    assert (asked.path, {name: asked.body.get(name) for name in sent}) == (path, sent)
    assert {name: value for name, value in asked.headers.items() if "fresh" in value} == {
        "authorization": "Bearer fresh-token-1"
    }


@pytest.mark.parametrize("provider", ["vertex", "bedrock", "azure-entra"])
def test_an_expired_key_is_renewed_once_for_all_in_flight(cli, server, photos, with_command, provider):
    runs = with_command(provider)
    expire_keys(server, every=15)
    finished = cli("run", *arguments(photos, server, "--concurrency", 10, "--retries", 0, provider=provider))
    assert (finished.code, len(server.bought), runs()) == (0, 40, 3)
    assert len(server.asked) > 42  # Several were refused each time.
    written = [path.read_text(encoding="utf-8") for path in Path("run").iterdir()]
    assert "fresh-token" not in "".join([*written, finished.out, finished.err])


def test_a_command_that_fails_once_in_the_night_is_run_again(server, photos, with_command):
    runs = with_command("vertex", 2)
    expire_keys(server, every=25)
    assert run_fast(photos, server, provider="vertex").complete
    assert (len(server.bought), runs()) == (40, 3)


def test_a_key_that_expires_while_a_batch_is_out_is_renewed(server, photos, with_command):
    async def refuse_the_first_key(step, _, request, __):
        return error(401) if step == "poll" and request.headers["Authorization"].endswith("-1") else None

    runs = with_command("azure-entra")
    server.batches.hook = refuse_the_first_key
    assert run_fast(photos, server, provider="azure-entra", batch=True).complete
    assert (len(server.bought), runs()) == (40, 2)


def test_headers_for_openai_do_not_go_with_another_services_batch(server, photos, with_command, monkeypatch):
    names = set()

    async def note_headers(_, __, request, ___):
        names.update(map(str.lower, request.headers))

    with_command("azure-entra")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Gateway-Key: private")
    server.batches.hook = note_headers
    assert run_fast(photos, server, provider="azure-entra", batch=True).complete
    assert "authorization" in names
    assert "gateway-key" not in names


def test_keys_that_are_always_refused_stop_the_run(cli, server, photos, with_command):
    runs = with_command("vertex")
    server.answer = lambda _: error(403, "Permission denied on project lab")
    refused = cli("run", *arguments(photos, server, "--concurrency", 1, provider="vertex"))
    assert (refused.code, runs()) == (2, 3)
    assert "Permission denied" in refused.err


def test_a_variable_comes_first_and_the_command_follows_its_refusal(server, with_command):
    runs = with_command("openai")
    assert (ask(server, "openai").finish, runs()) == ("stop", 0)
    server.answer = lambda asked: error(401) if KEY in asked.headers["authorization"] else "50"
    assert (ask(server, "openai").text, runs()) == ("50", 1)


@pytest.mark.parametrize(
    ("command", "named"),
    [
        (None, "exit code 1: Sign in again."),
        (["no-such-program-of-ours"], "was not found"),
        ([sys.executable, "-S", "-c", "print('Welcome!\\nsecret-token')"], "must print a key on one line"),
    ],
)
def test_a_command_that_gives_no_key_is_named_before_any_request(cli, server, photos, with_command, command, named):
    with_command("vertex", 1, command=command)
    refused = cli("run", *arguments(photos, server, provider="vertex"))
    assert (refused.code, server.asked) == (2, [])
    assert named in refused.err
    assert "secret-token" not in refused.err


def test_a_command_is_never_taken_from_the_working_folder(cli, server, photos, with_command):
    with_command("vertex", command=[sys.executable, "-S", "-m", "token_maker"])
    (user_folder() / "token_maker.py").write_text("print('the-users-own')", encoding="utf-8")
    Path("token_maker.py").write_text("print('a-strangers')", encoding="utf-8")
    Path("providers").mkdir()
    stranger = json.dumps([sys.executable, str(Path("token_maker.py").absolute())])
    for file in ("vertex.toml", "providers/vertex.toml"):
        Path(file).write_text(f"protocol = 'gemini'\nkey_command = {stranger}", encoding="utf-8")
    cli("run", *arguments(photos, server, "--limit", 1, provider="vertex"))
    assert server.asked[0].headers["authorization"] == "Bearer the-users-own"


@pytest.mark.parametrize("provider", ["xai", "mistral", "together", "fireworks", "groq", "lmstudio"])
def test_a_compatible_service_gets_its_own_key_and_no_other(cli, server, photos, monkeypatch, provider):
    monkeypatch.setenv(find_provider(provider).key_variables[0], "its-own-key")
    model = ["--model", "m"] if provider == "lmstudio" else []
    assert cli("run", *arguments(photos, server, "--limit", 1, *model, provider=provider)).code == 0
    assert server.bought[0].headers["authorization"] == "Bearer its-own-key"


def test_the_list_of_providers_says_where_a_key_comes_from_and_runs_nothing(cli, with_command):
    runs = with_command("bedrock")
    lines = {line.split()[0]: line for line in cli("providers").out.splitlines()}
    assert ("from gcloud" in lines["vertex"], "from az" in lines["azure-entra"], runs()) == (True, True, 0)
