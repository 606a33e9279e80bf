"""What a run keeps, what it joins when it is scored, and what it never buys twice."""

import asyncio
import json
import os
import pickle
import re
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from PIL import Image, ImageStat

import asyncbench
from tests.asking.common import at, level
from tests.harness import PRICED, arguments, read_table, write_photos, write_table
from tests.running.test_studies import write_study

DRAWN = ("--attribute", "brightness", "--json", "--draw-pairs")


def run(data, **options):
    return asyncio.run(asyncbench.run(data, progress=False, **options))


def exact(asked):
    return str(level(asked.image))


def brighter(asked):
    first, second = map(level, asked.images)
    return "AB"[first < second]


def srcc(finished):
    return finished.json["overall"]["srcc"]["value"]


def brightness(request):
    return ImageStat.Stat(request.images[0].convert("L")).mean[0]


@pytest.fixture
def by_rater(home):
    """Four images, and five raters who differ by more than the images do."""
    rows = read_table(write_photos(home, 4))
    biases = {"ann": -90, "bob": -40, "cy": 0, "di": 40, "ed": 90}
    rated = [
        row | {"rater": name, "score": float(row["score"]) + bias} for name, bias in biases.items() for row in rows
    ]
    return write_table(home / "raters.csv", rated)


def test_a_row_for_each_rater_is_asked_once_and_scored_by_the_mean(cli, server, by_rater):
    server.answer = exact
    result = cli("run", *arguments(by_rater, server, *PRICED, "--json"))
    assert (len(server.asked), result.json["counts"]["items"], srcc(result)) == (4, 4, pytest.approx(1))
    cli("export", "run", "--to", "out.csv")
    exported = read_table("out.csv")
    assert [{name: row[name] for name in ("image", "score", "set", "rater")} for row in exported] == read_table(
        by_rater
    )
    assert sum(float(row["cost_usd"]) for row in exported) == pytest.approx(server.bill_usd)


def test_a_limit_counts_images_and_not_raters(cli, server, by_rater):
    assert cli("run", *arguments(by_rater, server, "--limit", 3, "--json")).json["counts"]["items"] == 3
    assert len({asked.key for asked in server.asked}) == len(server.asked) == 3


def test_a_row_for_each_voter_is_one_pair_with_the_majority_as_its_winner(cli, server, home):
    dark, light = sorted(read_table(write_photos(home, 2)), key=lambda row: float(row["score"]))
    votes = [{"a": dark["image"], "b": light["image"], "winner": winner} for winner in "ABBAB"]
    server.answer = brighter
    result = cli("run", write_table(home / "votes.csv", votes), *at(server), "--pair", "a", "b", *DRAWN[:3]).json
    assert (len(server.asked), result["overall"]["accuracy"]["value"]) == (2, 1)


@pytest.mark.parametrize("how", [(), ("--batch", "--poll", 0.01)])
def test_an_image_in_two_subsets_is_asked_once_and_scored_in_both(cli, server, home, how):
    rows = read_table(write_photos(home, 6))
    Path(rows[0]["image"]).write_bytes(b"not an image")
    table = write_table(home / "both.csv", [row | {"set": name} for name in "ab" for row in rows])
    result = cli("run", *arguments(table, server, "--subset-column", "set", *how, "--json"))
    assert (result.code, len(server.asked)) == (0, 5)
    assert [subset["counts"]["scored"] for subset in result.json["subsets"].values()] == [5, 5]


@pytest.mark.parametrize("command", ["score", "resume", "status"])
def test_a_corrected_table_is_what_a_run_is_scored_against(cli, server, photos, command):
    before = srcc(cli("run", *arguments(photos, server, "--json")))
    write_table(photos, [row | {"score": 100 - float(row["score"])} for row in read_table(photos)])
    after = cli(command, "run", "--json")
    assert (srcc(after), "40 differ" in after.warnings["truths_changed"]) == (pytest.approx(-before), True)
    cli("export", "run", "--to", "out.csv")
    assert [row["score"] for row in read_table("out.csv")] == [row["score"] for row in read_table(photos)]
    assert len(server.asked) == 40


def test_a_deleted_row_leaves_no_truth_on_the_old_scale(cli, server, photos):
    before = cli("run", *arguments(photos, server, "--json")).json["overall"]
    write_table(photos, [row | {"score": 1 + float(row["score"]) / 25} for row in read_table(photos)[3:]])
    after = cli("score", "run", "--json").json["overall"]
    assert ("mae" in before, "mae" in after, after["plcc"]["n"], after["plcc"]["value"] > 0.9) == (
        True,
        False,
        37,
        True,
    )


def test_truths_and_columns_that_are_added_later_join_the_run(cli, server, photos):
    rows = read_table(photos)
    write_table(photos, [{"image": row["image"]} for row in rows])
    cli("run", *arguments(photos, server))
    write_table(photos, rows[::-1])
    result = cli("score", "run", "--by", "set", "--json")
    assert (srcc(result) > 0.9, list(result.json["by"]["set"])) == (True, ["a", "b"])


@pytest.mark.parametrize("change", ["gone", "broken", "column renamed", "other images"])
def test_a_run_keeps_its_truths_where_the_table_no_longer_speaks_of_its_replies(cli, server, photos, change):
    before, rows = srcc(cli("run", *arguments(photos, server, "--json"))), read_table(photos)
    if change == "gone":
        photos.unlink()
    elif change == "other images":
        write_table(photos, [row | {"score": 100 - float(row["score"])} for row in rows])
        for row in rows:
            Image.open(row["image"]).point(lambda value: 255 - value).save(row["image"])
    else:
        write_table(photos, [{"image": row["image"], "score" if change == "broken" else "mos": "x"} for row in rows])
    after = cli("score", "run", "--json")
    assert srcc(after) == before
    assert bool(after.warnings.keys() & {"truths_changed", "stored_truths"}) == (change != "gone")


def test_images_that_were_labelled_are_not_bought_again_for_their_ratings(cli, server, photos):
    cli("run", *arguments("images", server, out=None))
    refused = cli("run", *arguments(write_table(photos, read_table(photos)[:10]), server, out=None))
    assert (refused.code, "--truths" in refused.err, len(server.asked)) == (2, True, 40)


def test_pairs_once_drawn_stay(cli, server, home):
    server.answer, table = brighter, write_photos(home, 30)
    command = ("run", table, *at(server), "--out", "run", *DRAWN)
    cli(*command, 20)
    write_table(table, read_table(write_photos(home, 31))[::-1])
    assert (cli(*command, 20).json["counts"]["scored"], len(server.asked)) == (20, 40)
    assert cli(*command, 5).json["counts"]["scored"] == 5
    assert cli("score", "run", "--json").json["counts"]["scored"] == 20
    assert cli(*command, 25).json["counts"]["scored"] == 25
    for _ in range(2):
        assert cli(*command, 10, "--seed", 1).json["counts"]["scored"] == 10
    assert set(Counter(tuple(asked.images) for asked in server.asked).values()) == {1}
    assert 25 < cli("score", "run", "--json").json["counts"]["scored"] == len(server.asked) / 2


def test_pairs_are_drawn_from_images_that_share_a_path_and_from_raters_means(cli, server, by_rater):
    server.answer = brighter
    rows = read_table(by_rater)
    held = [row | {"image": {"bytes": Path(row["image"]).read_bytes(), "path": "image.jpg"}} for row in rows]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(held), "inside.parquet")
    result = cli("run", "inside.parquet", *at(server), *DRAWN, 100).json
    assert (result["counts"]["scored"], result["overall"]["accuracy"]["value"]) == (6, 1)


@pytest.mark.parametrize("out", [None, "run"])
def test_a_function_that_now_answers_otherwise_is_asked_again(photos, out):
    settings, calls = {"sign": 1}, []

    def judge(request):
        calls.append(1)
        return settings["sign"] * brightness(request)

    first = run(photos, model=judge, out=out)
    run(photos, model=judge, out=out)
    assert 40 < len(calls) <= 48
    settings["sign"] = -1
    assert asyncio.run(asyncbench.resume(first.run, model=judge, progress=False)).overall == first.overall
    for most_calls in (41, 9):
        calls.clear()
        changed = run(photos, model=judge, out=out)
        assert changed.overall["srcc"].value == pytest.approx(-first.overall["srcc"].value)
        assert len(calls) <= most_calls


def test_a_function_imports_its_neighbours_and_an_edit_to_them_is_noticed(cli, photos, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("models").mkdir()
    source = "def rate(request):\n    import sign\n    return sign.SIGN * request.images[0].getpixel((30, 30))[0]\n"
    Path("models/judge.py").write_text(source, encoding="utf-8")
    path = sys.path.copy()
    for sign in (1, -1):
        Path("models/sign.py").write_text(f"SIGN = {sign}\n", encoding="utf-8")
        result = cli("run", photos, "--provider", "python", "--model", "models/judge.py:rate", "--json")
        del sys.modules["sign"]
        assert srcc(result) == pytest.approx(sign, abs=0.01)
    assert sys.path == path


@pytest.mark.parametrize(("concurrency", "timeout"), [(36, 60), (2, 0.02)])
def test_a_function_runs_as_many_at_once_as_it_is_told(photos, concurrency, timeout):
    running, most, all_in = [], [0], threading.Event()

    def judge(_):
        running.append(1)
        most[0] = max(most[0], len(running))
        if len(running) == concurrency:
            all_in.set()
        all_in.wait(20)
        time.sleep(0.05)
        running.pop()
        return 1

    limit = 40 if concurrency > 2 else 4
    run(photos, model=judge, concurrency=concurrency, timeout=timeout, retries=0, limit=limit)
    assert most[0] == concurrency


def test_a_result_from_a_table_in_memory_can_be_pickled(photos):
    frame = [{"image": Image.open(row["image"]), "score": float(row["score"])} for row in read_table(photos)]
    result = run(frame, model=brightness)
    copy = pickle.loads(pickle.dumps(result))
    assert (copy.to_dict(), len(copy.to_pandas())) == (result.to_dict(), 40)


@pytest.mark.parametrize("lost", ["run/manifest.json", "study/study.json"])
def test_a_run_that_had_a_budget_does_not_go_on_without_one(cli, server, photos, lost):
    if lost.startswith("run"):
        command = ("run", *arguments(photos, server, *PRICED, "--max-tokens", 9))
    else:
        command = ("study", write_study(server, {"a": "openai"}), "--out", "study")
    assert cli(*command, "--budget", 0.0006).code == 3
    asked = len(server.asked)
    Path(lost).write_bytes(Path(lost).read_bytes()[:30])
    refused = cli(*command)
    assert (refused.code, "--budget" in refused.err, len(server.asked)) == (2, True, asked)
    assert cli(*command, "--budget", 1).code == 0


@pytest.mark.parametrize("where", ["end", "middle", "one number"])
def test_the_loss_of_millions_of_lines_is_noticed_and_a_damaged_number_is_not_taken_for_it(cli, server, photos, where):
    cli("run", *arguments(photos, server, "--limit", 5))
    manifest, lines = json.loads(Path("run/manifest.json").read_bytes()), Path("run/journal.jsonl").read_bytes()
    records = list(map(json.loads, lines.splitlines()))
    for record in {"end": [], "middle": records[5:], "one number": records[5:6]}[where]:
        record["number"] += 3_000_000
    manifest["journal_lines"] += 0 if where == "one number" else 3_000_000
    Path("run/manifest.json").write_text(json.dumps(manifest), encoding="utf-8")
    Path("run/journal.jsonl").write_text("".join(f"{json.dumps(record)}\n" for record in records), encoding="utf-8")
    missing = 1 if where == "one number" else 3_000_000
    assert cli("score", "run", "--json").warnings["journal_damaged"].startswith(f"{missing} of the journal's lines")


@pytest.mark.parametrize("again", ["run", "resume"])
def test_a_finished_command_says_when_its_replies_were_bought(cli, server, photos, again):
    command = ("run", *arguments(photos, server, "--limit", 3))
    cli(*command)
    journal = Path("run/journal.jsonl")
    journal.write_bytes(re.sub(rb'"at":[\d.]+', b'"at":1750000000', journal.read_bytes()))
    assert "2025-06-15" in cli(*(command if again == "run" else ("resume", "run")), "--json").warnings["bought_earlier"]


def test_replies_reach_the_disk_while_the_run_goes_on(cli, server, photos, monkeypatch):
    synced, fsync = [], os.fsync

    def noting(descriptor):
        if Path("run/journal.jsonl").exists() and os.path.samestat(
            os.fstat(descriptor), Path("run/journal.jsonl").stat()
        ):
            synced.append(len(server.bought))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", noting)
    server.delay_s = 0.3
    cli("run", *arguments(photos, server, "--limit", 4, "--concurrency", 1))
    assert min(synced) < 4 == synced[-1]


def test_replies_to_shots_on_two_scales_are_never_mixed(cli, server, photos):
    command = ("run", *arguments(photos, server, "--shots", 2))
    cli(*command, "--limit", 3)
    refused = cli(*command, "--truth-scale", 0, 200)
    assert (refused.code, "shots" in refused.err, len(server.asked)) == (2, True, 3)


@pytest.mark.parametrize("scale", [(), ("--scale", 0, 100, "--truth-scale", 0, 100)])
def test_a_column_calibrated_to_truths_where_lower_is_better_agrees_with_them(cli, server, photos, scale):
    write_table(photos, [row | {"score": 100 - float(row["score"])} for row in read_table(photos)])
    cli("run", *arguments(photos, server, "--lower-is-better"))
    cli("export", "run", "--calibrate", "--to", "out.csv")
    again = cli("score", "out.csv", "--prediction-column", "calibrated", "--lower-is-better", *scale, "--json")
    assert srcc(again) > 0.9
    assert not scale or again.json["overall"]["mae"]["value"] < 10


def test_a_bought_run_opens_though_its_raters_scores_are_now_in_doubt(cli, server, home):
    rows = read_table(write_photos(home, 30))
    rated = [row | {"rater": name, "score": 1 + round(float(row["score"]) / 11)} for name in "abc" for row in rows]
    cli("run", *arguments(write_table(home / "raters.csv", rated), server))
    write_table(home / "raters.csv", [rated[0] | {"score": -99}, *rated[1:]])
    opened = cli("score", "run", "--json")
    assert (opened.code, "-99" in opened.warnings["stored_truths"]) == (0, True)
