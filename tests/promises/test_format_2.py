"""What users stored with run format 2 opens, scores and resumes the same. Never edit or remake format-2/.

Release b633238 made those runs, in the folder ORIGIN. expected.json has what that release then gave for each.
"""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

from tests.batch_server import Job
from tests.promises import pictures
from tests.promises.checks import assert_holds

STORED = Path(__file__).with_name("format-2")
ORIGIN = "/home/ada/photos"
CASES = json.loads((STORED / "expected.json").read_bytes())
TUNED = CASES.pop("tuned model")
# The others have tests of their own below.
SERVED = [name for name in CASES if name not in ("function", "repeated rows")]


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


@pytest.fixture
def moved(home, services):
    """The user's folder, which is no longer where its runs were made."""
    shutil.copytree(STORED, home, dirs_exist_ok=True)
    services.answer = pictures.answer
    results = read_lines("batch-results.jsonl")
    services.batches.jobs["job0"] = Job("job0", "anthropic", None, len(results), results)


@pytest.fixture
def in_place(home, moved):
    """The user's folder, as if its runs had been made there."""
    for path in home.rglob("*.json*"):
        path.write_bytes(path.read_bytes().replace(ORIGIN.encode(), home.as_posix().encode()))


@pytest.fixture
def check(cli):
    def call(finished, result, rows, folder):
        assert finished.code == 0, finished.err
        found = finished.json
        if "models" in found:
            found["models"] = {model["name"]: model for model in found["models"]}
        assert_holds(found, result)
        assert cli("export", folder, "--to", "out.jsonl").code == 0
        assert_holds(read_lines("out.jsonl"), rows)

    return call


@pytest.fixture(params=["resume", "the command that began it"])
def carry_on(request, cli, check, in_place):
    def call(name):
        case, runs = CASES[name], set(Path("runs").iterdir())
        command = ["resume", case["folder"], *case["resume_with"]] if request.param == "resume" else case["again"]
        check(cli(*command, "--json"), case["resumed"], case["resumed_export"], case["folder"])
        assert {path for path in Path("runs").iterdir() if not path.name.startswith(".")} == runs

    return call


def asked(server):
    return sorted(map(pictures.describe, server.asked))


@pytest.mark.parametrize("name", CASES)
def test_it_scores_and_exports_the_same_from_its_folder_alone(cli, check, server, name):
    case = CASES[name]
    shutil.copytree(STORED / case["folder"], "run")
    check(cli("score", "run", "--html", "report.html", "--json"), case["score"], case["export"], "run")
    assert (cli("status", "run").code, server.asked) == (0, [])


@pytest.mark.parametrize("name", CASES)
def test_it_scores_and_exports_the_same_beside_its_table(cli, check, in_place, name):
    case = CASES[name]
    check(cli("score", case["folder"], "--json"), case["score"], case["export"], case["folder"])


@pytest.mark.parametrize("name", SERVED)
def test_it_carries_on_and_buys_only_what_it_lacks(carry_on, server, name):
    for _ in range(2):  # The second time, it is in whatever form today's code has left it.
        carry_on(name)
        assert asked(server) == CASES[name]["asks"]


@pytest.mark.parametrize("name", ["rubric by text", "drawn pairs", "images in parquet", "tokens with shots", "study"])
@pytest.mark.parametrize("resume", [True, False])
def test_it_carries_on_after_its_folder_has_moved(cli, check, server, moved, name, resume):
    case = CASES[name]
    command = ["resume", case["folder"], "--images", ".", *case["resume_with"]] if resume else case["again"]
    check(cli(*command, "--json"), case["resumed"], case["resumed_export"], case["folder"])
    assert asked(server) == case["asks"]


def test_rows_of_one_image_keep_their_replies(carry_on, server):
    """The release asked once a row. A later one may ask less, so its items and scores are not pinned."""
    carry_on("repeated rows")
    assert Counter(asked(server)) <= Counter(CASES["repeated rows"]["asks"])


def test_a_function_carries_on(carry_on):
    carry_on("function")


def test_resuming_calls_a_function_only_on_what_is_left(cli, in_place):
    case = CASES["function"]
    cli("resume", case["folder"], *case["resume_with"])
    left = {row["reply"] for row in case["resumed_export"]} - {row["reply"] for row in case["export"]}
    assert sorted(Path("calls.txt").read_text(encoding="utf-8").split()) == sorted(left)


@pytest.mark.parametrize("name", ["budget", "study"])
def test_its_budget_and_its_spending_are_remembered(cli, server, in_place, name):
    stopped = cli("resume", CASES[name]["folder"], "--json")
    assert (stopped.code, stopped.json["stopped"]["code"]) == (3, "budget")
    assert len(server.asked) < len(CASES[name]["asks"])


def test_a_reply_about_a_changed_image_counts_again_when_the_image_is_back(cli, server, in_place):
    for number in (2, 4):
        shutil.copy(f"images/{number}.png", "edited")
    back = cli(*CASES["changed image"]["again"], "--json")
    assert (back.json["counts"]["scored"], server.asked) == (5, [])


def test_a_failed_item_is_asked_again_on_request(cli, server, in_place):
    retried = cli("resume", CASES["changed image"]["folder"], "--retry-failed", "--json")
    assert (retried.json["counts"]["scored"], sorted(pictures.number(one.image) for one in server.asked)) == (6, [5, 7])


def test_a_tuned_model_answers_as_it_did(cli, in_place):
    pytest.importorskip("peft")
    cli("export", cli(*TUNED["run"], "--json").json["run"], "--to", "out.jsonl")
    assert_holds(read_lines("out.jsonl"), TUNED["export"], tolerance=1e-4)  # Processors round differently.


def test_a_tuned_model_is_not_trained_again(cli, in_place):
    pytest.importorskip("peft")
    weights = Path("tuned/adapter_model.safetensors")
    written = weights.stat().st_mtime_ns
    assert_holds(cli(*TUNED["began"], "--json").json, TUNED["tuned"])
    assert weights.stat().st_mtime_ns == written
