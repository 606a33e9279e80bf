"""Runs that each release itself makes open and carry on with nothing bought twice."""

import base64
import json
import os
import subprocess
import sys
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

from tests.harness import PRICED, PROMPT, read_table, write_photos, write_table
from tests.promises.checks import assert_holds
from tests.server import IMAGE_PLACE, Said, brightness, rate_brightness

# Each is run by the release with a limit, and then by today's code without one.
FIRST_COMMANDS = [
    ("--provider", "openai"),
    ("--provider", "openai", "--rating", "tokens"),
    ("cogip", "--data", "cogip", "--provider", "anthropic"),
    ("unipercept-vr", "--data", "UniPercept", "--provider", "gemini"),
    ("unipercept-vr", "--data", "UniPercept", "--provider", "vllm", "--model", "m", "--rating", "tokens", *PRICED),
    ("photos.csv", "--provider", "openai", "--prompt", PROMPT, "--shots", 2, "--repeats", 2),
    ("photos.csv", "--provider", "gemini", "--prompt", PROMPT, "--batch", "--poll", 0.01),
    ("questions.csv", "--provider", "openai", "--rotate-options"),
]
COMMANDS = {
    "ec6f02e": FIRST_COMMANDS,
    "b633238": [
        *FIRST_COMMANDS,
        ("photos.csv", "--provider", "openai", "--attribute", "light=score", "--attribute", "calm", "--reasons"),
        ("photos.csv", "--provider", "anthropic", "--attribute", "light=score", "--draw-pairs", 8),
        ("unipercept-vqa", "--data", "UniPercept", "--provider", "openai"),
        ("inside.parquet", "--provider", "openai", "--attribute", "light=score"),
        ("inside.csv", "--provider", "anthropic", "--attribute", "light=score", "--max-image-side", 32),
    ],
}
DRIVER = """
import json, sys
import asyncbench.cli

assert "released" in asyncbench.__file__
for command in json.loads(sys.argv[1]):
    assert asyncbench.cli.execute(command) == 0
"""


def write_data(home):
    rows = read_table(write_photos(home, 10))
    question = {
        "question": "How bright?",
        "hint": "Look closely.",
        "A": "Dark",
        "B": "Mid",
        "C": "Light",
        "answer": "B",
    }
    write_table(home / "questions.csv", [{"image": row["image"]} | question for row in rows])
    inside = [{"image": Path(row["image"]).read_bytes(), "score": float(row["score"])} for row in rows]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(inside), home / "inside.parquet")
    write_table(home / "inside.csv", [row | {"image": base64.b64encode(row["image"]).decode()} for row in inside])
    cogip, spaq = home / "cogip/images/Funniness", home / "UniPercept/benchmark/VR/IQA/SPAQ/image"
    for folder in (cogip, spaq):
        folder.mkdir(parents=True)
        for row in rows:
            (folder / Path(row["image"]).name).write_bytes(Path(row["image"]).read_bytes())
    listed = [{"image": r["image"].replace("/", "/Funniness/"), "prompt": "Funny?", "score": 5} for r in rows]
    (home / "cogip/metadata_test.jsonl").write_text("\n".join(map(json.dumps, listed)), encoding="utf-8")
    listed = [{"image": Path(row["image"]).name, "gt_score": float(row["score"])} for row in rows]
    asked = [question | {"image": f"benchmark/VR/IQA/SPAQ/image/{row['image']}"} for row in listed]
    (home / "UniPercept/benchmark/UniPercept-Bench-IQA.json").write_text(json.dumps(asked), encoding="utf-8")
    spaq.with_name("SPAQ.json").write_text(json.dumps(listed), encoding="utf-8")


def answer(asked):
    if asked.schema:
        score = round(100 * brightness(asked))
        return json.dumps({name: {"reason": "It is grey.", "score": score} for name in asked.schema["required"]})
    if asked.text.count(IMAGE_PLACE) == 2:
        return "AB"[asked.images[0] < asked.images[1]]
    if asked.body.get("logprobs"):
        return Said("good", logprobs={"good": brightness(asked), "poor": 1 - brightness(asked)})
    return f"{10 * brightness(asked):.3f}" if asked.prompt == "Funny?" else rate_brightness(asked)


def documents(text):
    while text := text.lstrip():
        document, end = json.JSONDecoder().raw_decode(text)
        yield document
        text = text[end:]


@pytest.mark.parametrize("release", COMMANDS)
def test_the_releases_runs_score_the_same_and_carry_on(cli, server, home, checkout, release):
    pytest.importorskip("numpy", "2", reason="the first release needs NumPy 2, whose least squares round differently")
    write_data(home)
    server.answer = answer
    commands = [
        [*map(str, ("run", *command, "--base-url", server.url(command[command.index("--provider") + 1]), "--json"))]
        for command in COMMANDS[release]
    ]
    released = subprocess.run(
        [sys.executable, "-c", DRIVER, json.dumps([[*command, "--limit", "5"] for command in commands])],
        env=os.environ | {"PYTHONPATH": str(checkout(release))},
        capture_output=True,
        encoding="utf-8",
    )
    assert released.returncode == 0, released.stderr
    bought_then = list(server.bought)

    for command, before in zip(commands, documents(released.stdout), strict=True):
        kept = {key: before[key] for key in ("run", "counts", "overall", "subsets", "requests", "cost_usd")}
        assert_holds(cli("score", before["run"], "--json").json, kept)
        already = len(server.bought)
        assert_holds(cli(*command, "--limit", 5).json, kept)
        assert len(server.bought) == already, command

        whole = cli(*command).json
        assert (whole["run"], whole["complete"]) == (before["run"], True)
        assert whole["requests"] - before["requests"] == len(server.bought) - already > 0
        assert whole["requests"] * before["counts"]["items"] == before["requests"] * whole["counts"]["items"]

    def wordings(bought):
        return {(asked.prompt, asked.prefill) for asked in bought if "half of this image" not in asked.prompt}

    assert wordings(server.bought) == wordings(bought_then)  # The starter's questions differ by item.
