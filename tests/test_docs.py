"""The docs' examples run, and their reference is the code's."""

import ast
import asyncio
import inspect
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from asyncbench.cli.commands import app
from asyncbench.config.providers import find_provider, provider_files, user_folder
from tests import cli_reference
from tests.data.pictures import COGIP, UNIPERCEPT, cogip_files, unipercept_files
from tests.harness import arguments, read_table, write_photos, write_table

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These need a model of many gigabytes, a cluster or a download, so only their flags are checked.
CANNOT_RUN = ("transformers", "hf://", "tune ", "runs/before")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = "".join(blocks(page, "console")).replace("\\\n", " ").splitlines()
    return [line.removeprefix("$ ") for line in lines if line.removeprefix("$ ").startswith("asyncbench ")]


@pytest.fixture
def world(cli, server, hub, home, monkeypatch):
    """The services, files and runs that the examples speak of."""
    hub.publish(COGIP, cogip_files())
    hub.publish(UNIPERCEPT, unipercept_files())
    monkeypatch.setenv("OPENAI_BASE_URL", server.url())
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.address)
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.address)
    rows = [row | {"camera": row["set"], "scene": n // 2} for n, row in enumerate(read_table(write_photos(home, 12)))]
    write_table(home / "photos.csv", rows)
    shutil.copytree("images", "photos")
    Path("ratings").mkdir()
    shutil.copy("photos.csv", "ratings/ann.csv")
    predicted = ("mos", "mine", "theirs", "clip", "output", "small", "large")
    for name in ("ratings.csv", "results.csv"):
        write_table(home / name, [row | {c: (n * len(c)) % 11 for c in predicted} for n, row in enumerate(rows)])
    judged = [
        {"generator": "ab"[n % 2], "prompt_id": n // 2, "score": n % 7, "sd": 1, "raters": 20}
        | {"prediction": n % 5, "small": n % 7 + n % 2, "large": n % 7 + n % 3}
        for n in range(24)
    ]
    for name in ("generated.csv", "judges.csv"):
        write_table(home / name, judged)
    write_table(home / "votes.csv", [{"voter": n, "a": "p", "b": "q", "winner": "AAB"[n % 3]} for n in range(9)])
    shutil.copytree("images", "data/cogip/images/Funniness")
    listed = [{"image": row["image"].replace("/", "/Funniness/"), "prompt": "Funny?", "score": 5} for row in rows]
    Path("data/cogip/metadata_test.jsonl").write_text("\n".join(map(json.dumps, listed)), encoding="utf-8")
    shutil.copytree("images", "UniPercept/benchmark/VR/IQA/SPAQ/image")
    listed = [{"image": Path(row["image"]).name, "gt_score": float(row["score"])} for row in rows]
    Path("UniPercept/benchmark/VR/IQA/SPAQ/SPAQ.json").write_text(json.dumps(listed), encoding="utf-8")
    Path("study.toml").write_text(blocks(ROOT / "docs/studies.md", "toml")[0], encoding="utf-8")


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_the_commands_run(cli, server, world, page):
    for name, model in (("june", "gpt-6-luna"), ("small", "gpt-6-luna"), ("large", "gpt-6.1-terra")):
        if f"--out runs/{name}" not in (shown := "".join(commands(page))) and f"runs/{name}" in shown:
            cli("run", *arguments("photos.csv", server, "--model", model, out=f"runs/{name}"))
    for command in commands(page):
        words = shlex.split(command, comments=True)[1:]
        if any(mark in command for mark in CANNOT_RUN):
            app.parse_args(words, exit_on_error=False)
        else:
            finished = cli(*words)
            assert finished.code == 0, f"{command}\n{finished.err}"


@pytest.mark.parametrize("code", [code for page in PAGES for code in blocks(page, "python")])
def test_the_python_runs(world, code):
    outcome = eval(compile(code, "example", "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), {})
    if inspect.iscoroutine(outcome):
        asyncio.run(outcome)


def test_the_provider_file_is_valid(home):
    user_folder().mkdir(parents=True)
    (user_folder() / "lab.toml").write_text(blocks(ROOT / "docs/providers.md", "toml")[0], encoding="utf-8")
    assert find_provider("lab").abilities_of("lab-thinking").efforts == ["low", "high"]


def test_the_table_of_abilities_is_that_of_the_providers_files(home):
    page = (ROOT / "docs/providers.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `([\w`, -]+)`" + r" ?\| (yes|no)\b[^|]*" * 3, page, re.MULTILINE)
    true = {}
    for provider in map(find_provider, provider_files()):
        can = provider.abilities_of(provider.default_model or "")
        true[provider.name] = [can.prefill != "no", can.top_logprobs > 0, can.structured_output]
    assert {name: [cell == "yes" for cell in cells] for names, *cells in rows for name in names.split("`, `")} == true


@pytest.mark.parametrize("page", [*PAGES, *sorted((ROOT / "docs/guides").iterdir())], ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_warning_is_explained():
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "asyncbench").rglob("*.py"))
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    codes = set(re.findall(r'\bcode="(\w+)"', source))
    assert len(codes) > 50
    assert {code for code in codes if f"`{code}`" not in manual} == set()


def test_the_cli_reference_is_current():
    assert cli_reference.FILE.read_text(encoding="utf-8") == cli_reference.reference(), "Run `make docs`."


@pytest.mark.parametrize("command", [[], ["run"]])
def test_help_imports_nothing_heavy(command):
    shown = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "asyncbench", *command, "--help"],
        capture_output=True,
        encoding="utf-8",
    )
    imported = {line.rpartition("|")[2].strip() for line in shown.stderr.splitlines()}
    assert (shown.returncode, "cyclopts" in imported) == (0, True)
    assert not imported & {"openai", "anthropic", "scipy", "numpy", "torch", "genai_prices", "matplotlib"}
