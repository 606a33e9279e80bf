"""The example of docs/architecture.md adds a kind of question, and all the rest works with it."""

from pathlib import Path

import pytest

from asyncbench.tasks.prompt_builder import TASKS
from tests.asking.common import at, level
from tests.harness import PRICED, read_table, write_photos, write_table
from tests.test_docs import ROOT, blocks


@pytest.fixture
def yes_or_no():
    defined = {}
    exec(blocks(ROOT / "docs/architecture.md", "python")[0], defined)
    TASKS.insert(0, defined["YesNo"])
    yield
    TASKS.remove(defined["YesNo"])


def test_a_new_kind_of_question_needs_only_its_task(cli, server, home, yes_or_no):
    rows = read_table(write_photos(home, 12))
    claims = [
        {"image": r["image"], "claim": "It is bright.", "holds": ("no", "yes")[float(r["score"]) > 50]} for r in rows
    ]
    table = write_table(home / "claims.csv", claims)
    assert cli("plan", table, *at(server), "--shots", 2, "--json").json["requests"] == 10

    server.answer = lambda asked: "Yes." if level(asked.image) > 50 else "No"
    good = cli("run", table, *at(server), *PRICED, "--batch", "--poll", 0.01, "--out", "good", "--json").json
    assert (good["metric"], good["overall"]["accuracy"]["value"]) == ("accuracy", 1)
    assert "It is bright." in server.bought[0].prompt
    server.answer = lambda asked: "Perhaps" if level(asked.image) > 80 else "no"
    poor = cli("run", table, *at(server, "gemini"), "--out", "poor", "--json").json
    assert poor["counts"]["unparsed"] > 0

    assert (cli("resume", "good").code, len(server.bought)) == (0, 24)
    assert cli("compare", "poor", "good", "--html", "r.html", "--latex", "r.tex", "--json").json["best"] == good["name"]
    assert "Perhaps" in cli("show", "poor", "--status", "unparsed").out
    assert Path("r.html").stat().st_size > 0
    cli("export", "good", "--to", "out.csv")
    assert [row["prediction"] for row in read_table("out.csv")] == [claim["holds"] for claim in claims]
