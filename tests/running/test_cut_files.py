"""A run's other files can be written again from its command, so damage to them strands no reply."""

from pathlib import Path

import pytest

from tests.harness import PRICED, arguments
from tests.running.test_studies import write_study

CUTS = {
    "empty": lambda data: b"",
    "midway": lambda data: data[: len(data) // 2],
    "at a line's end": lambda data: data[: data.rindex(b"\n", 0, len(data) // 2) + 1],
}


def cut(file, how="midway"):
    Path(file).write_bytes(CUTS[how](Path(file).read_bytes()))


@pytest.mark.parametrize("how", CUTS)
@pytest.mark.parametrize(("name", "out"), [("manifest.json", "run"), ("manifest.json", None), ("items.jsonl", "run")])
def test_a_cut_file_is_named_and_the_same_command_buys_nothing_twice(cli, server, photos, name, out, how):
    command = ("run", *arguments(photos, server, *PRICED, "--json", out=out))
    folder = Path(cli(*command, "--limit", 4).json["run"])
    cut(folder / name, how)
    for reader in ("score", "status", "resume"):
        refused = cli(reader, folder)
        assert (refused.code, name in refused.err, "The command that began the run" in refused.err) == (2, True, True)
    result = cli(*command, "--limit", 6).json
    assert (result["run"], result["counts"]["scored"], len(server.bought)) == (str(folder), 6, 6)
    assert cli("score", folder, "--json").json["cost_usd"] == pytest.approx(server.bill_usd)


def test_what_was_spent_before_a_cut_manifest_still_counts_for_the_budget(cli, server, photos):
    command = ("run", *arguments(photos, server, *PRICED, "--budget", 0.0032))
    cli(*command)
    bought = len(server.bought)
    cut("run/manifest.json")
    assert (cli(*command).code, len(server.bought)) == (3, bought)


@pytest.mark.parametrize("damage", [cut, Path.unlink])
def test_another_command_does_not_take_over_a_journal_with_no_manifest(cli, server, photos, damage):
    cli("run", *arguments(photos, server, "--limit", 2))
    damage(Path("run/manifest.json"))
    assert (cli("run", *arguments(photos, server, "--model", "other")).code, len(server.asked)) == (2, 2)


@pytest.mark.parametrize("name", ["manifest.json", "items.jsonl"])
def test_a_deleted_file_is_written_again_too(cli, server, photos, name):
    command = ("run", *arguments(photos, server, "--limit", 3))
    cli(*command)
    Path("run", name).unlink()
    assert (cli(*command).code, cli("score", "run").code, len(server.bought)) == (0, 0, 3)


@pytest.mark.parametrize("file", ["study.json", "a/manifest.json", "a/items.jsonl"])
def test_a_studys_file_takes_up_its_runs_again(cli, server, photos, file):
    study = write_study(server, {"a": "openai", "b": "vllm"}, top="limit = 5\nbudget = 1")
    cli("study", study)
    cut(f"study/{file}")
    assert (cli("study", study).code, cli("compare", "study").code, len(server.bought)) == (0, 0, 10)
