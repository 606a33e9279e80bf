"""A command never prints another table's, model's or request's scores."""

import shutil
from pathlib import Path

import pytest

from tests.harness import arguments, read_table, records, write_photos, write_table
from tests.running.wire import write_provider
from tests.server import Said


def runs():
    return sorted(Path("runs").iterdir())


def test_two_tables_of_one_name_are_two_runs(cli, server, home):
    tables = [write_photos(home / name, 6, size=(64, side), name="test.csv") for name, side in (("a", 48), ("b", 50))]
    found = [cli("run", *arguments(table, server, "--json", out=None)).json["run"] for table in tables * 2]
    assert (found[:2], len(set(found)), len(server.bought)) == (found[2:], 2, 12)


def test_two_tables_about_the_same_images_are_two_runs(cli, server, home):
    first = write_photos(home, 6, name="test.csv")
    (home / "other").mkdir()
    rows = [row | {"score": 100 - float(row["score"])} for row in read_table(first)]
    second = write_table(home / "other/test.csv", rows)
    results = [
        cli("run", *arguments(table, server, "--images", home, "--json", out=None)).json for table in (first, second)
    ]
    assert cli("score", results[0]["run"], "--json").json["overall"]["srcc"]["value"] > 0
    assert results[1]["overall"]["srcc"]["value"] < 0


def test_a_table_that_was_moved_and_edited_finds_its_own_run(cli, server, home):
    for name, side in (("a", 48), ("b", 50)):
        cli("run", *arguments(write_photos(home / name, 6, size=(64, side), name="test.csv"), server, out=None))
    shutil.move("b", "moved")
    cli("run", *arguments(write_photos(home / "moved", 8, size=(64, 50), name="test.csv"), server, out=None))
    assert (len(runs()), len(server.bought)) == (2, 14)


def test_a_named_folder_is_not_taken_over_by_another_table(cli, server, home):
    cli("run", *arguments(write_photos(home / "a", 6), server))
    refused = cli("run", *arguments(write_photos(home / "b", 6, size=(64, 50)), server))
    assert (refused.code, len(server.bought), "another table" in refused.err) == (2, 6, True)


def test_replies_stop_counting_when_extra_body_changes(cli, server, home):
    photos = write_photos(home, 4)
    for top_k in (1, 1, 2):
        write_provider("lab", f'protocol = "openai-chat"\nkey_required = false\n[extra_body]\ntop_k = {top_k}\n')
        assert cli("run", *arguments(photos, server, "--model", "m", provider="lab")).code == 0
    assert [asked.body["top_k"] for asked in server.bought] == [1] * 4 + [2] * 4


def test_replies_stop_counting_when_a_shots_image_changes(cli, server, home):
    command = arguments(write_photos(home, 5), server, "--shots", 1)
    cli("run", *command)
    (shot,) = (path for path in Path("images").iterdir() if path.read_bytes() == server.bought[0].images[0])
    cli("run", *command)
    assert len(server.bought) == 4
    shot.write_bytes(write_photos(home / "new", 1, size=(30, 30)).with_name("images").joinpath("0000.jpg").read_bytes())
    cli("run", *command)
    assert [asked.images[0] for asked in server.bought[4:]] == [shot.read_bytes()] * 4


@pytest.mark.parametrize(("narrower", "shown"), [(("--limit", 2), 4), (("--subset", "a"), 6)])
def test_a_narrower_command_leaves_a_finished_run_whole(cli, server, home, narrower, shown):
    command = arguments(write_photos(home, 12), server, "--subset-column", "set", "--json")
    whole = cli("run", *command).json
    assert cli("run", *command, *narrower).json["counts"]["items"] == shown
    assert cli("score", "run", "--json").json["subsets"] == whole["subsets"]
    assert (cli("export", "run", "--to", "out.csv", "--json").json["rows"], len(records("run", "reply"))) == (12, 12)


def test_resume_checks_what_run_checks(cli, server, home):
    server.answer = lambda _: Said("good", logprobs={"good": 0.9})
    cli("run", *arguments(write_photos(home, 3), server, "--rating", "tokens"))
    refused = cli("resume", "run", "--repeats", 3)
    assert (refused.code, len(server.bought), "--repeats" in refused.err) == (2, 3, True)
