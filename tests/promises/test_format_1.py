"""What users stored with run format 1 opens, scores and resumes the same. Never edit or remake format-1/."""

import json
import shutil
from pathlib import Path

import pytest

from tests.batch_server import Job
from tests.harness import PRICED, PROMPT, read_table
from tests.promises.checks import assert_holds

STORED = Path(__file__).with_name("format-1")
RUN = "runs/photos-gpt-6-luna-8a8f45"


@pytest.fixture(autouse=True)
def stored(home, services):
    shutil.copytree(STORED, home, dirs_exist_ok=True)


def expected(name):
    return json.loads((STORED / "expected.json").read_bytes())[name]


@pytest.mark.parametrize("folder", [RUN, "questions", "study", "batch"])
def test_it_scores_the_same_with_no_images(cli, server, folder):
    shutil.rmtree("images")
    assert_holds(cli("score", folder, "--json").json, expected(f"score {folder}"))
    assert (cli("score", folder, "--html", "report.html").code, server.asked) == (0, [])


@pytest.mark.parametrize(("folder", "left"), [(RUN, 7), ("questions", 3), ("study", 5)])
def test_it_resumes_and_buys_only_what_it_lacks(cli, server, folder, left):
    resumed = cli("resume", folder, "--images", ".", "--budget", 1, "--json")
    assert (resumed.code, len(server.asked)) == (0, left)
    assert_holds(resumed.json, expected(f"resume {folder}"))


def test_the_command_that_began_the_run_finds_it_again(cli, server):
    asking = ("--provider", "openai", "--model", "gpt-6-luna", "--prompt", PROMPT, "--repeats", 2)
    again = cli("run", "photos.csv", *asking, "--subset-column", "set", *PRICED, "--budget", 1, "--json")
    assert (Path(again.json["run"]), len(server.asked)) == (Path(RUN), 7)


def test_the_pending_batch_is_collected_and_not_bought_again(cli, server):
    results = [json.loads(line) for line in Path("batch-results.jsonl").read_bytes().splitlines()]
    server.batches.jobs["job0"] = Job("job0", "openai", None, len(results), results)
    collected = cli("resume", "batch", "--json")
    assert (collected.code, server.asked) == (0, [])
    assert_holds(collected.json, expected("resume batch"))


def test_the_run_exports_its_own_rows(cli):
    assert cli("export", RUN, "--to", "out.csv").code == 0
    assert_holds(read_table("out.csv"), expected("export"))


@pytest.mark.parametrize("file", [f"{RUN}/manifest.json", "study/study.json"])
@pytest.mark.parametrize("command", ["score", "resume", "status"])
def test_a_newer_format_is_refused(cli, server, file, command):
    Path(file).write_text('{"format": 99, "shape": "unknown"}', encoding="utf-8")
    refused = cli(command, Path(file).parent)
    assert (refused.code, server.asked) == (2, [])
    assert "format 99" in refused.err and "Upgrade asyncbench" in refused.err
