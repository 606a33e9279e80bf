"""`run --fresh` asks again, `compare` says how the answers moved, and `status` totals what that cost."""

import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import asyncbench
from tests.asking.common import level
from tests.harness import PRICED, arguments, records
from tests.server import Said


def test_fresh_asks_again_and_the_same_command_then_finds_the_newest(cli, server, photos):
    def run(*more):
        return cli("run", *arguments(photos, server, "--limit", 6, "--json", *more, out=None)).json["run"]

    first, second = run(), run("--fresh")
    assert (run(), len(server.bought)) == (second, 12)
    shutil.rmtree(first)
    third = run("--fresh")
    assert (len({first, second, third}), run(), len(server.bought)) == (3, third, 18)
    assert cli("resume", third).code == 0
    refused = cli("run", *arguments(photos, server, "--fresh", out=third))
    assert (refused.code, "another --out" in refused.err, len(server.bought)) == (2, True, 18)


@pytest.mark.parametrize("source", ["photos.csv", "images"])
def test_a_fall_in_the_ratings_is_told_with_or_without_truths(cli, server, photos, source):
    said = {"june": {}, "july": {}}
    for version, answers in said.items():

        def answer(asked, version=version, answers=answers):
            grey = round(level(asked.image) / 2)
            answers[asked.key] = 25 + grey - (grey % 3 + 14) * (version == "july" and grey % 10 > 0)
            return Said(str(answers[asked.key]), model=version)

        server.answer = answer
        cli("run", *arguments(source, server, out=version))
    june, july = (np.array([answers[key] for key in said["june"]]) for answers in said.values())
    compared = cli("compare", "june", "july", "--json", "--markdown", "comment.md")
    (found,) = compared.json["agreement"]
    expected = (june != july).mean(), stats.spearmanr(june, july)[0], (june - july).mean()
    assert (found["changed"], found["srcc"], found["shift"]) == pytest.approx(expected)
    assert (found["low"], found["high"]) == pytest.approx(tuple(stats.ttest_rel(june, july).confidence_interval()))
    assert (found["a"], found["items"], found["served"]) == ("june", 40, {"june": ["june"], "july": ["july"]})
    assert f"july was answered by july on {found['dates']['july']}." in Path("comment.md").read_text(encoding="utf-8")
    assert found["moved"][0]["a"] - found["moved"][0]["b"] == 16
    assert "as june in the first and as july" in compared.warnings["model_changed"]
    for text in (cli("compare", "june", "july").out, Path("comment.md").read_text(encoding="utf-8")):
        assert f"july rates {expected[2]:.3g} lower" in " ".join(text.split())
        assert "n/a" not in text


def test_a_change_is_set_beside_the_models_own_noise(cli, server, photos):
    draw = random.Random(0)
    for name, scatter in (("first", 0), ("again", 0), ("other", 15)):
        server.answer = lambda asked, by=scatter: str(50 + draw.randint(-5, 5) + by * (-1) ** int(asked.key[0], 16))
        cli("run", *arguments("images", server, "--repeats", 2, "--temperature", 1, "--concurrency", 1, out=name))
    compared = cli("compare", "first", "again", "other", "--json")
    again, other, _ = compared.json["agreement"]
    assert (again["changed"] > 0.8, "not shown to be more than the model's own noise" in again["verdict"]) == (
        True,
    ) * 2
    assert (other["low"] < 0 < other["high"], "is more than the model's own noise" in other["verdict"]) == (True,) * 2
    assert (other["noise"]["between"], other["noise"]["within"]) == pytest.approx((15, 3.6), abs=1)
    assert "model_changed" not in compared.warnings


def test_choices_have_a_share_that_changed_and_no_shift():
    rows = [{"answer": "A", "old": "AB"[n % 2], "new": "AB"[n % 4 > 0]} for n in range(20)]
    (found,) = asyncbench.compare(rows, prediction_column=["old", "new"], truth_column="answer").agreement
    assert (found.changed, found.shift, found.srcc) == (0.25, None, None)


def test_spending_is_totalled_by_the_day_of_each_reply(cli, server, photos):
    for name, model in (("one", "gpt-6-luna"), ("two", "gpt-6.1-terra")):
        cli("run", *arguments(photos, server, *PRICED, "--model", model, "--limit", 6, out=f"runs/{name}"))
    journal = Path("runs/one/journal.jsonl")
    lines = list(map(json.loads, journal.read_bytes().splitlines()))
    lost = records("runs/one", "attempt")[0] | {"item": "lost", "number": len(lines), "at": 1780185600}
    early = {reply["item"] for reply in records("runs/one", "reply")[:2]}
    # The last second of 31 May 2026 in UTC, and the first of June.
    lines = [line | {"at": 1780272000 - (line.get("item") in early)} for line in lines]
    journal.write_text("".join(json.dumps(line) + "\n" for line in (*lines, lost)), encoding="utf-8")
    shutil.copytree("runs/two", "runs/copy")
    each = cli("status", "runs/two", "--json").json["cost_usd"] / 6

    def spent(*flags):
        return cli("status", *flags, "--json").json["spent"]

    assert spent()["by_model"] == pytest.approx({"gpt-6-luna": 6 * each, "gpt-6.1-terra": 6 * each})
    may, june = spent("--until", "2026-05-31"), spent("runs/one", "--since", "2026-06-01")
    assert (may["by_date"], june["total_usd"]) == ({"2026-05-31": pytest.approx(2 * each)}, pytest.approx(4 * each))
    assert (may["unconfirmed_usd"], june["unconfirmed_usd"]) == (pytest.approx(lost["reserved_usd"]), 0)
    assert "Unconfirmed" in cli("status").out
    assert (
        cli("status", "--since", "June").code
        == cli("status", "--since", "2026-02-01", "--until", "2026-01-01").code
        == 2
    )


def test_a_study_counts_once_and_an_unknown_cost_is_not_zero(cli, server, photos):
    keys = (
        f'benchmark = "photos.csv"\nattribute = "light"\nlimit = 5\nprovider = "openai"\nbase_url = "{server.url()}"\n'
    )
    Path("study.toml").write_text(f'{keys}[[models]]\nprice = [1, 5]\n[[models]]\nmodel = "new"\n', encoding="utf-8")
    costs = {model["name"]: model["cost_usd"] for model in cli("study", "study.toml", "--json").json["models"]}
    spent = cli("status", "--json").json["spent"]
    assert (spent["by_model"], spent["total_usd"], spent["unpriced_replies"]) == (costs, costs["gpt-6-luna"], 5)
    assert costs["new"] is None
