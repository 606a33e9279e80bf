"""A program that follows the released manual keeps working: its examples run, and its flags are still taken."""

import ast
import asyncio
import inspect
import io
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from PIL import Image, ImageStat

import asyncbench
from tests.data.pictures import COGIP, UNIPERCEPT, photos_as_cogip, unipercept_files
from tests.harness import PROMPT, read_table, write_photos, write_table
from tests.server import IMAGE_PLACE, noise, rate_brightness

RELEASE = "b633238"
# Each example that we broke on purpose, with what it becomes by the upgrade step in CHANGELOG.md.
UPGRADES = {}
# These need a model of many gigabytes, a cluster or a download.
CANNOT_RUN = ("transformers", "hf://", "tune ", "runs/before")
PAGES = [
    *("../README", "asking", "benchmarks", "comparing", "export", "money", "parsing", "providers", "python"),
    *("ranking", "reports", "running", "scoring", "studies", "tables"),
    *("guides/choose-a-model", "guides/label-a-folder", "guides/rank-generators", "guides/run-a-benchmark"),
    "guides/use-a-notebook",
]


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def commands(text):
    lines = "".join(blocks(text, "console")).replace("\\\n", " ").splitlines()
    typed = [line.removeprefix("$ ") for line in lines if line.removeprefix("$ ").startswith("asyncbench ")]
    return [UPGRADES.get(line, line) for line in typed if not any(mark in line for mark in CANNOT_RUN)]


def level(image):
    return ImageStat.Stat(Image.open(io.BytesIO(image)).convert("L")).mean[0]


def answer(asked):
    if asked.text.count(IMAGE_PLACE) == 2:
        return "AB"[level(asked.images[0]) + 30 * noise(asked) < level(asked.images[1])]
    if asked.schema:
        return json.dumps({name: {"reason": "So it is.", "score": 50} for name in asked.schema["required"]})
    if "\nA. " in asked.prompt:
        return "A"
    return f"{level(asked.image) / 100:.3f}" if "Judge" in asked.prompt else rate_brightness(asked)


def write_tables(rows):
    """The user's own files, with the columns that the manual names."""
    shutil.copytree("images", "photos")
    rows = [row | {"camera": row["set"], "scene": n // 2} for n, row in enumerate(rows)]
    write_table(Path("photos.csv"), rows)
    write_table(Path("rated.csv"), [{"image": row["image"], "beauty": row["score"]} for row in rows])
    partly = [{"image": row["image"], "beauty": row["score"] * (n < 20)} for n, row in enumerate(rows)]
    write_table(Path("all.csv"), partly)
    errors = {"mos": 1, "mine": 5, "theirs": 7, "clip": 9, "output": 11, "prediction": 13, "small": 17, "large": 3}
    judged = [
        row
        | {name: round(float(row["score"])) + n * n % size for name, size in errors.items()}
        | {"generator": "ab"[n % 2], "prompt_id": n // 2, "caption": f"scene {n // 2}", "sd": 9, "raters": 20}
        | {"quality": row["score"] * (n // 2 % 2)}
        for n, row in enumerate(rows)
    ]
    for name in ("ratings.csv", "results.csv", "judges.csv", "generated.csv"):
        write_table(Path(name), judged)
    votes = [{"voter": n, "a": "sdxl", "b": "flux", "winner": "AAB"[n % 3]} for n in range(9)]
    write_table(Path("votes.csv"), votes)


def write_benchmarks(rows, hub):
    """On the Hub, and as downloaded."""
    shutil.copytree("images", "data/cogip/images/Funniness")
    listed = [{"image": row["image"].replace("/", "/Funniness/"), "prompt": "Judge it.", "score": 5} for row in rows]
    Path("data/cogip/metadata_test.jsonl").write_text("\n".join(map(json.dumps, listed)), encoding="utf-8")
    shutil.copytree("images", "UniPercept/benchmark/VR/IQA/SPAQ/image")
    listed = [{"image": Path(row["image"]).name, "gt_score": float(row["score"])} for row in rows]
    Path("UniPercept/benchmark/VR/IQA/SPAQ/SPAQ.json").write_text(json.dumps(listed), encoding="utf-8")
    hub.publish(COGIP, photos_as_cogip(rows))
    hub.publish(UNIPERCEPT, unipercept_files())


@pytest.fixture
def manual(checkout):
    return lambda page: (checkout(RELEASE) / f"docs/{page}.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES)
def test_its_examples_run(cli, services, hub, home, manual, page):
    text = manual(page)
    services.answer = answer
    rows = read_table(write_photos(home, 24, size=(32, 32)))
    write_tables(rows)
    write_benchmarks(rows, hub)
    for block in blocks(text, "toml")[:1]:
        name = re.match(r"# (\S+\.toml)\n", block)
        Path(name[1] if name else "study.toml").write_text(block, encoding="utf-8")
    typed, program = commands(text), "\n".join(blocks(text, "python"))
    assert typed or program
    for name, model in (("june", "gpt-6-luna"), ("small", "gpt-6-luna"), ("large", "gpt-6.1-terra")):
        if f"runs/{name}" in "".join(typed) and f"--out runs/{name}" not in "".join(typed):
            asking = ("--provider", "openai", "--model", model, "--prompt", PROMPT, "--scale", 0, 100)
            cli("run", "photos.csv", *asking, "--out", f"runs/{name}")

    for command in typed:
        finished = cli(*shlex.split(command, comments=True)[1:])
        assert finished.code == 0, f"{command}\n{finished.err}"
    outcome = eval(compile(program, page, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), {"__name__": "notebook"})
    if inspect.iscoroutine(outcome):
        asyncio.run(outcome)


def test_each_command_still_takes_its_flags_and_keywords(cli, manual, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    flags = {}
    for flag, takers in re.findall(r"^\| `(--[\w-]+)` \| ([\w, ]+) \|", manual("cli"), re.MULTILINE):
        for command in takers.split(", "):
            flags.setdefault(command, set()).add(flag)
    assert flags.pop("all") == {"--json"} and len(flags["run"]) > 50
    for command, released in flags.items():
        assert released <= set(re.findall(r"--[\w-]+", cli(command, "--help").out)), command
        keywords = {flag[2:].replace("-", "_") for flag in released}
        assert keywords <= set(inspect.signature(getattr(asyncbench, command)).parameters), command


def test_each_exported_name_is_still_there(checkout):
    source = (checkout(RELEASE) / "asyncbench/__init__.py").read_text(encoding="utf-8")
    released = ast.literal_eval(re.search(r"__all__ = (\[.*?\])", source, re.DOTALL)[1])
    assert [getattr(asyncbench, name).__name__ for name in released] == released
    assert set(released) <= set(asyncbench.__all__)
