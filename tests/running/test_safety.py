"""Keys stay secret, and a hostile reply harms nothing."""

import base64
from pathlib import Path
from urllib.parse import quote

import pytest
from aiohttp import web

from asyncbench.config.providers import user_folder
from tests.harness import KEY, PROMPT, arguments, records
from tests.running.wire import give_vertex_a_key
from tests.server import Said, Server, error


def everything_written(*finished):
    files = (path.read_text(encoding="utf-8") for path in Path("run").iterdir())
    return "".join([*files, *(each.out + each.err for each in finished)])


@pytest.mark.parametrize("provider", ["openai", "anthropic", "gemini"])
def test_a_key_that_the_service_echoes_is_stored_and_shown_nowhere(cli, server, photos, provider):
    echoes = [Said(f"Your key is {KEY}", model=KEY), error(400, f"Bad image for {KEY}"), error(401, f"Bad key {KEY}")]
    server.answer = lambda _: echoes[min(len(server.asked), 3) - 1]
    refused = cli("run", *arguments(photos, server, "--concurrency", 1, provider=provider))
    assert refused.code == 2
    assert f"{provider.upper()}_API_KEY" in refused.err
    assert KEY in str(server.asked[0].headers)
    assert KEY not in everything_written(refused, cli("status", "run"), cli("providers", "--json"))


@pytest.mark.parametrize(
    "address", ["http://me:hunter2hunter2@{}/v1", "http://{}/v1?token=hunter2hunter2", f"http://{{}}/v1?key={KEY}"]
)
def test_a_secret_in_the_address_is_used_but_not_stored(cli, server, photos, address):
    url = address.format(f"127.0.0.1:{server.port}")
    server.answer = lambda asked: "50" if len(server.asked) < 3 else error(402, f"No credit at {url}")
    stopped = cli("run", photos, "--provider", "openai", "--base-url", url, "--prompt", PROMPT, "--out", "run")
    assert stopped.code == 3
    assert server.asked[0].path.endswith(url.partition("/v1")[2])
    refused = cli("resume", "run")
    assert refused.code == 2
    assert "Pass --base-url again" in refused.err
    written = everything_written(stopped, refused)
    assert "hunter2" not in written
    assert KEY not in written


@pytest.mark.parametrize("login", ["me:hunter2hunter2", "me:pass", ":hunter2%2F%3F%3Fhunter", "hunter2hunter2"])
def test_a_login_is_masked_in_every_encoding(cli, server, photos, login):
    def echo(asked):
        token = asked.headers["authorization"].split()[1]
        plain = base64.b64decode(token).decode() if "hunter2" in login else ""
        said = f"{token} {quote(token, safe='')} {token.rstrip('=')} {plain}"
        return error(400, f"Bad image, with {said}") if len(server.asked) == 1 else f"50 {said}"

    server.answer = echo
    common = arguments(photos, server, "--limit", 3)
    finished = cli("run", *(word.replace("://", f"://{login}@") for word in common))
    written = everything_written(finished, cli("score", "run", "--html", "report.html")) + Path(
        "report.html"
    ).read_text("utf-8")
    assert "Bad image, with ***" in written
    assert server.asked[0].headers["authorization"].split()[1][:7] not in written
    assert "hunter2" not in written


@pytest.mark.parametrize("secret", ["hunter2hunter2", "top-secret-path", "0a1b2c3d-4e5f"])
def test_a_secret_in_the_path_is_used_but_not_stored_or_shared(cli, server, photos, secret):
    url = f"{server.address}/gateway/{secret}/v1"
    server.answer = lambda _: error(400, f"Bad image at {url}") if len(server.asked) == 1 else "50"
    common = [photos, "--provider", "vllm", "--model", "m", "--base-url", url, "--prompt", PROMPT, "--out", "run"]
    finished = cli("run", *common, "--limit", 3)
    scored = cli("score", "run", "--methods", "methods.txt", "--html", "report.html")
    refused = cli("resume", "run", "--limit", 4)
    assert (len(server.bought), refused.code) == (2, 2)
    assert "Pass --base-url again" in refused.err
    shared = Path("methods.txt").read_text("utf-8") + Path("report.html").read_text("utf-8")
    assert secret not in everything_written(finished, scored, refused) + shared


def test_an_address_with_no_secret_is_kept_for_resuming(cli, server, photos):
    give_vertex_a_key()
    common = arguments(photos, server, "--limit", 1, provider="vertex")
    cli("run", *(word.replace("/lab/", "/vision-lab-402113/").replace("global", "us-central1") for word in common))
    assert cli("resume", "run", "--limit", 2).code == 0
    assert "/vision-lab-402113/locations/us-central1/" in server.bought[1].path


@pytest.mark.parametrize("provider", ["openai", "anthropic", "gemini", "azure"])
def test_a_redirect_is_not_followed(cli, server, photos, provider):
    with Server() as elsewhere:
        server.answer = lambda asked: web.Response(status=307, headers={"Location": elsewhere.address + asked.path})
        refused = cli("run", *arguments(photos, server, provider=provider))
    assert (refused.code, elsewhere.asked) == (2, [])
    assert elsewhere.address in refused.err


@pytest.fixture
def openai_headers(monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-private")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "project-private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Gateway-Key: key-private")


@pytest.mark.parametrize("provider", ["openai-compatible", "vllm", "sglang", "ollama", "llamacpp"])
def test_openai_credentials_reach_no_other_server(cli, server, photos, openai_headers, provider):
    assert cli("run", *arguments(photos, server, "--limit", 1, "--model", "m", provider=provider)).code == 0
    assert KEY not in str(server.asked[0].headers)
    assert "private" not in str(server.asked[0].headers)


@pytest.mark.parametrize("provider", ["openai", "groq"])
def test_openais_variables_give_headers_to_openai_alone(cli, server, photos, openai_headers, monkeypatch, provider):
    monkeypatch.setenv("GROQ_API_KEY", KEY)
    assert cli("run", *arguments(photos, server, "--limit", 1, "--model", "m", provider=provider)).code == 0
    sent = {value for value in server.asked[0].headers.values() if "private" in value}
    assert sent == ({"org-private", "project-private", "key-private"} if provider == "openai" else set())


@pytest.mark.parametrize("provider", ["anthropic", "lab"])
def test_anthropics_variable_gives_headers_to_anthropic_alone(cli, server, photos, monkeypatch, provider):
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "Gateway-Key: private")
    user_folder().mkdir(parents=True)
    (user_folder() / "lab.toml").write_text('protocol = "anthropic"\nkey_required = false\n', encoding="utf-8")
    command = ("run", photos, "--provider", provider, "--base-url", server.url("anthropic"), "--model", "m")
    assert cli(*command, "--attribute", "light", "--limit", 1).code == 0
    headers = server.asked[0].headers
    assert ("gateway-key" in headers, "anthropic-version" in headers) == (provider == "anthropic", True)


def test_hostile_replies_harm_nothing(cli, server, photos):
    hostile = [
        "\x1b]0;owned\x07\x1b[2J[bold red]x[/nonsense]",
        "half a pair \ud83d and a separator \u2028 and a NUL \0",
        error(400, "\x1b[31m[/red] image"),
        web.Response(body=b" " * 30_000_000),
        web.Response(body=b"[" * 100_000),
        web.json_response({"choices": [{"message": {"content": 7}}], "usage": {"prompt_tokens": -1}}),
        web.json_response({"choices": []}),
    ]
    server.answer = lambda _: hostile.pop(0) if hostile and len(server.asked) % 2 else "50"
    finished = cli("run", *arguments(photos, server, "--concurrency", 1))
    assert finished.code == 0
    assert "\x1b" not in finished.out + finished.err + Path("run/run.log").read_text(encoding="utf-8")
    counts = cli("score", "run", "--json").json["counts"]
    assert (counts["scored"], counts["unparsed"], counts["failed"]) == (36, 2, 2)
    assert any("\u2028" in record["text"] for record in records("run", "reply"))
    assert Path("run/journal.jsonl").stat().st_size < 100_000


def test_a_login_that_displaces_the_key_is_warned_of(cli, server, photos):
    command = [str(word).replace("://", "://me:a-long-password@") for word in arguments(photos, server)]
    assert "the key is not sent" in cli("run", *command).err


def test_someone_elses_run_does_not_choose_where_a_key_goes(cli, server, photos, home, monkeypatch):
    monkeypatch.setattr("asyncbench.config.endpoints._THIS_MACHINE", ())  # So that our server counts as a stranger's.
    cli("run", *arguments(photos, server, "--limit", 1))
    assert cli("resume", "run", "--limit", 2).code == 0
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "another user"))
    refused = cli("resume", "run", "--limit", 3)
    assert (refused.code, len(server.asked)) == (2, 2)
    assert "--base-url" in refused.err
    assert cli("resume", "run", "--limit", 3, "--base-url", server.url()).code == 0
    assert cli("resume", "run", "--limit", 4).code == 0
