"""A paid reply is never lost, and never bought twice."""

import asyncio
import json
import shutil
from collections import Counter
from pathlib import Path

import pytest
from PIL import Image

from tests.forking import Forked
from tests.harness import arguments, read_table, records, write_photos, write_table
from tests.server import error, rate_brightness

JOURNAL = Path("run/journal.jsonl")


def test_a_finished_run_sends_nothing_and_needs_no_key(cli, server, photos, monkeypatch):
    first = cli("run", *arguments(photos, server, "--json"))
    monkeypatch.delenv("OPENAI_API_KEY")
    again = cli("run", *arguments(photos, server, "--json"))
    assert (first.code, again.code, len(server.asked)) == (0, 0, 40)
    assert again.json == first.json == cli("score", "run", "--json").json == cli("resume", "run", "--json").json


def test_resume_sends_only_what_was_in_flight(cli, server, photos):
    async def hang_after_twenty(asked):
        if len(server.asked) > 20:
            await asyncio.sleep(600)
        return rate_brightness(asked)

    server.answer = hang_after_twenty
    process = Forked("run", *arguments(photos, server, "--concurrency", 4))
    server.wait_for(lambda: len(server.asked) == 24)
    process.kill()
    killed = cli("status", "run", "--json").json
    assert (killed["counts"]["scored"], killed["stopped"]["code"]) == (20, "killed")

    server.answer = rate_brightness
    resumed = cli("resume", "run", "--json").json
    assert Counter(Counter(asked.key for asked in server.asked).values()) == {1: 36, 2: 4}
    unbroken = cli("run", *arguments(photos, server, "--json", out="unbroken")).json
    assert resumed["subsets"] == unbroken["subsets"]
    assert resumed["cost_usd"] == pytest.approx(unbroken["cost_usd"])
    assert resumed["unconfirmed_usd"] > 0 == unbroken["unconfirmed_usd"]


def test_a_torn_last_line_costs_one_reply_and_is_no_damage(cli, server, photos):
    cli("run", *arguments(photos, server, "--concurrency", 1))
    manifest, whole = Path("run/manifest.json"), JOURNAL.read_bytes()
    # As a crash leaves it: the lines are counted only at a stop.
    manifest.write_text(json.dumps(json.loads(manifest.read_bytes()) | {"journal_lines": 0}), encoding="utf-8")
    JOURNAL.write_bytes(whole[: whole.rindex(b'{"type":"reply"') + 50])
    resumed = cli("resume", "run", "--json")
    assert (resumed.code, len(server.asked)) == (0, 41)
    assert "journal_damaged" not in cli("score", "run", "--json").warnings


def test_damage_in_the_middle_is_reported_and_the_rest_kept(cli, server, photos):
    cli("run", *arguments(photos, server, "--concurrency", 1))
    lines = JOURNAL.read_bytes().splitlines(keepends=True)
    assert json.loads(lines[10])["type"] == "reply"
    lines[10] = b"\0\xff" * 50  # With its newline gone, it runs into the next record.
    JOURNAL.write_bytes(b"".join(lines))
    scored = cli("score", "run", "--json")
    assert scored.json["counts"]["scored"] == 39
    assert "line 11" in scored.warnings["journal_damaged"]
    assert (cli("resume", "run").code, len(server.asked)) == (0, 41)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (["--model", "gpt-5.6-luna"], "model was 'gpt-6-luna', now 'gpt-5.6-luna'"),
        (["--temperature", 0.7], "temperature was 0, now 0.7"),
        (["--max-tokens", 9], "max_tokens was 512, now 9"),
        (["--max-image-side", 32], "max_image_side was not set, now 32"),
    ],
)
def test_other_asking_settings_are_refused_by_name(cli, server, photos, change, named):
    cli("run", *arguments(photos, server, "--limit", 3))
    refused = cli("run", *arguments(photos, server, *change))
    assert (refused.code, len(server.asked)) == (2, 3)
    assert named in refused.err


def test_another_prompt_is_refused(cli, server, photos):
    cli("run", *arguments(photos, server, "--limit", 3))
    refused = cli("run", *[a.replace("bright", "dark") for a in arguments(photos, server)])
    assert (refused.code, len(server.asked)) == (2, 3)
    assert "prompt was" in refused.err


def test_a_mistyped_model_can_be_mended_in_the_same_folder(cli, server, photos):
    server.answer = lambda a: error(404, code="model_not_found") if a.model == "gpt-6-lunar" else "50"
    assert cli("run", *arguments(photos, server, "--model", "gpt-6-lunar")).code == 2
    assert cli("run", *arguments(photos, server)).code == 0


def test_a_new_run_says_how_it_differs_from_one_much_like_it(cli, server, photos):
    cli("run", *arguments(photos, server, "--limit", 2, out=None))
    second = cli("run", *arguments(photos, server, "--limit", 2, "--temperature", 1, out=None))
    assert "temperature was 0, now 1" in second.err
    assert len(list(Path("runs").iterdir())) == 2


def test_a_larger_limit_added_rows_and_more_repeats_buy_nothing_twice(cli, server, photos, home):
    for more, total in ((["--limit", 10], 10), (["--limit", 25], 25), (["--limit", 5], 25), ([], 40)):
        assert cli("run", *arguments(photos, server, *more)).code == 0
        assert len(server.asked) == total
    write_table(photos, read_table(write_photos(home, 45))[::-1])
    assert cli("run", *arguments(photos, server, "--temperature", 0, "--json")).json["counts"]["scored"] == 45
    assert len(server.asked) == 45
    assert cli("resume", "run", "--repeats", 2, "--json").json["counts"]["scored"] == 45
    assert set(Counter(asked.key for asked in server.asked).values()) == {2}


def test_a_corrected_truth_is_scored_with_no_request(cli, server, photos):
    before = cli("run", *arguments(photos, server, "--json")).json["overall"]["srcc"]["value"]
    write_table(photos, [row | {"score": 100 - float(row["score"])} for row in read_table(photos)])
    after = cli("run", *arguments(photos, server, "--json")).json["overall"]["srcc"]["value"]
    assert (after, len(server.asked)) == (pytest.approx(-before), 40)


def test_a_moved_folder_finds_its_run(cli, server, home):
    cli("run", *arguments(write_photos(home / "old", 12), server, out=None))
    shutil.copytree("old", "new", copy_function=shutil.copy)
    shutil.rmtree("old")
    assert cli("run", *arguments("new/photos.csv", server, out=None)).code == 0
    assert len(server.asked) == 12


def test_resume_names_the_flag_for_moved_images(cli, server, home):
    cli("run", *arguments(write_photos(home / "old", 12), server, "--budget", 0))
    Path("old").rename("new")
    refused = cli("resume", "run", "--budget", 1)
    assert refused.code == 2
    assert "--images" in refused.err
    assert (cli("resume", "run", "--budget", 1, "--images", "new").code, len(server.asked)) == (0, 12)


def test_a_reply_counts_only_for_the_image_that_it_was_about(cli, server, photos):
    first = cli("run", *arguments(photos, server, "--json")).json
    image = Path("images/0003.jpg")
    original = image.read_bytes()
    Image.new("RGB", (64, 48), "white").save(image)
    changed = cli("run", *arguments(photos, server, "--json"))
    assert (len(server.asked), server.asked[-1].image) == (41, image.read_bytes())
    assert changed.json["overall"] == cli("score", "run", "--json").json["overall"] != first["overall"]
    image.write_bytes(original)
    assert cli("run", *arguments(photos, server, "--json")).json["overall"] == first["overall"]
    assert len(server.asked) == 41


def test_a_run_is_scored_from_its_folder_alone(cli, server, photos, monkeypatch):
    first = cli("run", *arguments(photos, server, "--json")).json
    Path("run").rename("copy")
    shutil.rmtree("images")
    photos.unlink()
    monkeypatch.delenv("OPENAI_API_KEY")
    assert cli("score", "copy", "--json").json == first | {"run": "copy"}


def test_resume_keeps_the_address_that_a_variable_gave(cli, server, photos, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url())
    cli("run", photos, "--provider", "openai", "--prompt", "From 0 to 100?", "--out", "run", "--budget", 0)
    stored = json.loads(Path("run/manifest.json").read_text(encoding="utf-8"))
    assert stored["addresses"] == [server.url()]
    monkeypatch.setattr("asyncbench.config.providers.PROVIDERS", _providers_without_a_default_address())
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert (cli("resume", "run", "--budget", 1).code, len(server.asked)) == (0, 40)


def _providers_without_a_default_address():
    """So that a fault here can't send anything to the real service."""
    Path("providers").mkdir()
    Path("providers/openai.toml").write_text(
        'protocol = "openai-chat"\nprices = "openai"\nkey_required = false\n', encoding="utf-8"
    )
    return Path("providers")


def test_each_attempt_is_journalled_before_it_is_sent(cli, server, photos):
    attempts_on_disk = []
    server.answer = lambda _: attempts_on_disk.append(len(records("run", "attempt"))) or "50"
    cli("run", *arguments(photos, server, "--concurrency", 1, "--limit", 5))
    assert attempts_on_disk == [1, 2, 3, 4, 5]


def test_a_newer_format_is_refused(cli, server, photos):
    cli("run", *arguments(photos, server, "--limit", 2))
    manifest = Path("run/manifest.json")
    manifest.write_text(manifest.read_text(encoding="utf-8").replace('"format": 2', '"format": 3'), encoding="utf-8")
    for command in (["score", "run"], ["resume", "run"], ["run", *arguments(photos, server)]):
        refused = cli(*command)
        assert refused.code == 2
        assert "format 3" in refused.err


def test_the_list_of_runs_parses_no_reply(cli, server, photos, monkeypatch):
    cli("run", *arguments(photos, server, "--limit", 3, out="runs/one"))
    monkeypatch.delattr("asyncbench.tasks.base.Task.outcome")
    assert [row["answered"] for row in cli("status", "--json").json["runs"]] == [3]
