"""A large run is held in columns, and has an index. With tiny batches, a small run shows the same."""

import pickle
import random
import shutil
import sys
from pathlib import Path

import pytest

from asyncbench.cli import execute
from asyncbench.core import columns, spool, values
from asyncbench.core.item_columns import Items
from asyncbench.core.items import Item
from tests.asking.common import at
from tests.harness import PRICED, arguments, read_table, write_table
from tests.server import Said, error, rate_brightness

BATCH_ROWS = 3
WAYS = {
    "ratings": ("--attribute", "brightness=score", "--subset-column", "set", "--by", "lot", "--shots", 1),
    "rubric": ("--attribute", "light=score", "--attribute", "glow=score", "--cluster-column", "lot"),
    "tokens": ("--attribute", "brightness=score", "--rating", "tokens", "--limit", 30, "--batch", "--poll", 0.01),
    "pairs": ("--attribute", "brightness=score", "--draw-pairs", 20),
}


def patchy(asked):
    """Most of a model's ways of answering, and the same each time."""
    luck = int(asked.key, 16) % 12
    if luck < 2:
        return Said("Lovely.", logprobs={"Lovely": 1}) if luck else error(400, code="invalid_image")
    rating = int(rate_brightness(asked))
    text = f'{{"light": {rating}, "glow": 9}}' if asked.schema else "AB"[luck % 2] if len(asked.images) == 2 else rating
    return Said(str(text), logprobs={"good": (1 + rating) / 200, "poor": 0.3})


def without_history(result):
    return {key: value for key, value in result.items() if key not in ("run", "warnings")}


@pytest.fixture
def in_columns(monkeypatch):
    monkeypatch.setattr(columns, "BATCH_ROWS", BATCH_ROWS)
    monkeypatch.setattr(columns, "_WINDOW_BYTES", 2000)
    monkeypatch.setattr(columns, "_ROWS_IN_USE", 5)
    monkeypatch.setattr(values, "_PLAIN_ROWS", 9)
    monkeypatch.setattr(values, "_CHUNK_ROWS", 3)
    monkeypatch.setattr(spool, "_MEMORY_BYTES", 4000)


@pytest.mark.parametrize("way", WAYS)
def test_columns_change_no_score_and_no_export(cli, server, photos, request, way):
    rows = [row | {"lot": place % 9} for place, row in enumerate(read_table(photos))]
    write_table(photos, [*rows, rows[3] | {"score": 50}, rows[20] | {"score": ""}])
    server.answer, found = patchy, []
    for out in ("objects", "columns"):
        command = ("run", photos, *at(server), *WAYS[way], "--out", out, "--json")
        results = [cli(*command).json, cli(*command).json, cli("resume", out, "--json").json]
        cli("export", out, "--to", "out.jsonl")
        warnings = {warning["code"] for warning in results[-1]["warnings"]}
        found.append((list(map(without_history, results)), warnings, Path("out.jsonl").read_bytes(), len(server.asked)))
        server.asked.clear()
        request.getfixturevalue("in_columns")
    assert found[0] == found[1]
    assert (Path("objects/journal.index").exists(), Path("columns/journal.index").exists()) == (False, True)


@pytest.mark.parametrize("name", ["journal.index", "items.index"])
def test_the_index_can_be_deleted_damaged_or_out_of_date(cli, server, photos, in_columns, name):
    command, index = ("run", *arguments(photos, server, *PRICED)), Path("run") / name
    cli(*command, "--limit", 20)
    old = index.read_bytes()
    cli(*command)
    whole, expected, rng = index.read_bytes(), cli("score", "run", "--json").json, random.Random(0)
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in rng.sample(range(len(whole)), 12)]
    for data in (old, b"", whole[:-9], *flipped):
        index.write_bytes(data)
        assert cli("score", "run", "--json").json == expected
    index.unlink()
    assert (cli("score", "run", "--json").json, index.exists()) == (expected, True)
    assert (cli("resume", "run").code, len(server.asked)) == (0, 40)


def test_the_journal_and_not_the_index_is_the_record(cli, server, photos, in_columns):
    server.answer = lambda _: "11"
    cli("run", *arguments(photos, server, *PRICED))
    journal = Path("run/journal.jsonl")
    journal.write_bytes(journal.read_bytes().replace(b'"text":"11"', b'"text":"22"'))
    assert cli("score", "run", "--json").json["subsets"]["all"]["spread"]["mean"] == pytest.approx(22)
    assert cli("score", "run", "--price", 2, 10, "--json").json["cost_usd"] == pytest.approx(2 * server.bill_usd)
    journal.write_bytes(journal.read_bytes() * 2)
    doubled = cli("score", "run", "--json")
    assert (doubled.json["requests"], "copies" in doubled.warnings["journal_damaged"]) == (40, True)


def test_killed_at_any_write_a_run_loses_no_reply_and_miscounts_no_money(cli, server, photos, in_columns):
    """The folder is copied before each step that touches the disk, as a kill would leave it, and carried on."""
    command, kills = ["run", *arguments(photos, server, *PRICED, "--concurrency", 1)], []
    cli(*command, "--limit", 14)

    def copy_the_folder(_, event, called):
        writes = event == "c_call" and called.__name__ in ("write", "writelines", "replace", "unlink", "fsync")
        if writes and not isinstance(getattr(called, "__self__", None), str | bytes):
            files = {path.name: path.read_bytes() for path in Path("run").iterdir()}
            if not kills or files != kills[-1][0]:
                kills.append((files, list(server.bought), server.bill_usd))

    sys.setprofile(copy_the_folder)
    try:
        execute([*command, "--limit", "17"])
    finally:
        sys.setprofile(None)
    assert sum(any(name.endswith(".draft") for name in files) for files, _, _ in kills) >= 8
    for files, bought, bill_usd in kills:
        shutil.rmtree("run")
        Path("run").mkdir()
        for name, data in files.items():
            Path("run", name).write_bytes(data)
        server.bought, server.bill_usd = bought, bill_usd
        on_their_way = len(bought) - files["journal.jsonl"].count(b'"type":"reply"')
        result = cli(*command, "--limit", 17, "--json").json
        assert (result["counts"]["scored"], len(server.bought), on_their_way <= 1) == (17, 17 + on_their_way, True)
        assert result["cost_usd"] - 1e-9 <= server.bill_usd <= result["cost_usd"] + result["unconfirmed_usd"] + 1e-9


@pytest.mark.parametrize("has_room", [True, False])
def test_rows_beyond_the_memory_are_kept_with_or_without_a_temporary_file(in_columns, monkeypatch, tmp_path, has_room):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path if has_room else tmp_path / "missing"))
    items, rows = Items(Item(key=str(n), images=()) for n in range(500)), values.Values(range(2000))
    places = random.Random(0).choices(range(500), k=700)
    assert [int(item.key) for item in pickle.loads(pickle.dumps(items.take(places)))] == places
    assert list(pickle.loads(pickle.dumps(rows))) == list(range(2000))
    assert ("file" in vars(items._spool), "file" in vars(rows._spool)) == (has_room, has_room)


@pytest.mark.parametrize("size", [0, 8, 9, 10, 12, 31])
def test_values_read_like_a_list(in_columns, size):
    plain, added = list(range(size)), values.Values()
    for row in plain:
        added.append(row)
    for rows in (added, values.Values(plain)):
        assert (list(rows), len(rows), rows[-5:], rows[:100]) == (plain, size, plain[-5:], plain[:100])
        assert [rows[place] for place in range(-size, size)] == plain * 2


def test_a_large_run_asks_again_about_a_replaced_image_and_no_other(cli, server, photos, in_columns):
    cli("run", *arguments(photos, server))
    first, second, touched = (photos.parent / read_table(photos)[place]["image"] for place in (9, 30, 17))
    first.write_bytes(second.read_bytes())
    touched.touch()
    for _ in range(2):
        assert (cli("resume", "run").code, len(server.asked)) == (0, 41)
