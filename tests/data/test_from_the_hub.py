"""The built-in benchmarks fetch themselves, through the real Hub client and the command line."""

import shutil

import pytest

from asyncbench.config.options import TuneOptions
from tests.data.making import write
from tests.data.pictures import COGIP, UNIPERCEPT, cogip_files, picture, unipercept_files
from tests.harness import read_table
from tests.server import error

TEST, TRAIN, _ = cogip_files()


@pytest.fixture
def run(cli, server, hub, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url())
    server.answer = lambda asked: "low 0.5"
    return lambda benchmark, *more: cli("run", benchmark, "--provider", "openai", *more)


def sent(server):
    return sorted(asked.image for asked in server.bought)


def test_cogip_needs_no_other_flag_and_then_no_network(run, cli, server, hub):
    hub.publish(COGIP, cogip_files())
    result = run("cogip", "--json").json
    assert (hub.fetched, sent(server)) == ([TEST], sorted(map(picture, range(8))))
    assert [subset["counts"]["scored"] for subset in result["subsets"].values()] == [2] * 4
    assert {asked.prompt for asked in server.bought} == {"Judge it, wording 0.", "Judge it, wording 1."}
    assert cli("export", result["run"], "--to", "all.csv").code == 0
    assert [row["score"] for row in read_table("all.csv")[-2:]] == ["0.35", "0.65"]  # Stored as float32.

    hub.stop()
    assert run("cogip", "--json").json["subsets"] == result["subsets"]
    assert (run("cogip", "--model", "gpt-6.1-terra").code, len(server.bought)) == (0, 16)


@pytest.mark.parametrize("cache_cleared", [False, True])
def test_a_run_carries_on_with_its_revision_after_the_repository_moves_on(run, cli, server, hub, cache_cleared):
    hub.publish(COGIP, cogip_files())
    server.answer = lambda asked: "low 0.5" if len(server.bought) < 3 else error(401, "Incorrect key")
    assert run("cogip", "--out", "run", "--concurrency", 1, "--limit", 1).code != 0
    hub.publish(COGIP, cogip_files(first_picture=100))
    if cache_cleared:
        shutil.rmtree(hub.home)
    server.answer = lambda asked: "low 0.5"
    assert (cli("resume", "run").code, len(server.bought)) == (0, 4)
    assert (run("cogip", "--out", "run").code, sent(server)) == (0, sorted(map(picture, range(8))))
    server.bought.clear()
    assert (run("cogip", "--out", "new").code, sent(server)) == (0, sorted(map(picture, range(100, 108))))


def test_with_no_network_and_no_cache_the_message_says_what_to_download(run, server, hub, home):
    hub.stop()
    for benchmark, name in (("cogip", COGIP), ("unipercept-vqa", UNIPERCEPT)):
        refused = run(benchmark)
        assert refused.code == 2
        assert f"hf download {name} --repo-type dataset --local-dir FOLDER" in refused.err
        assert "--data FOLDER" in refused.err
    for name, data in cogip_files().items():
        write(home / "FOLDER" / name, data)
    assert (run("cogip", "--data", "FOLDER").code, len(server.bought)) == (0, 8)


def test_cogips_shots_come_from_its_training_split(run, server, hub):
    hub.publish(COGIP, cogip_files())
    assert (run("cogip", "--shots", 1).code, hub.fetched) == (0, [TEST, TRAIN])
    assert sent(server) == sorted(map(picture, range(8)))
    assert {asked.images[0] for asked in server.bought} < set(map(picture, range(8, 16)))


def test_tuning_on_cogip_learns_from_its_training_split(hub):
    from asyncbench.tuning.examples import for_training, load_training_set

    hub.publish(COGIP, cogip_files())
    found = load_training_set("cogip", for_training("cogip", TuneOptions(model="any", out="tuned")))
    assert [each.request().images[0].data for each in found.examples] == list(map(picture, range(8, 16)))
    assert [each.answer for each in found.examples[-2:]] == ["low 0.350", "high 0.650"]
    assert not found.notices  # The test split was there to check them against.


def test_unipercepts_questions_fetch_only_what_is_asked_and_a_download_is_the_same_run(run, server, hub, home):
    hub.publish(UNIPERCEPT, unipercept_files())
    server.answer = lambda asked: "A"
    assert run("unipercept-vqa", "--subset", "IQA", "--limit", 1).code == 0
    assert [name.rpartition("/")[0] for name in hub.fetched] == ["VQA/IQA", "VQA/IQA/image"]
    assert run("unipercept-vqa", "--json").json["overall"]["accuracy"]["value"] == 1
    assert sent(server) == sorted(map(picture, range(6)))
    assert not any(name.startswith("VR/") for name in hub.fetched)

    hub.stop()
    assert run("unipercept-vqa").code == 0
    for name, data in unipercept_files().items():
        write(home / "FOLDER" / name, data)
    assert (run("unipercept-vqa", "--data", "FOLDER").code, len(server.bought)) == (0, 6)


def test_unipercepts_ratings_say_where_each_missing_set_comes_from(run, server, hub):
    hub.publish(UNIPERCEPT, unipercept_files())
    finished = run("unipercept-vr", "--data", f"hf://datasets/{UNIPERCEPT}")
    assert (finished.code, sent(server)) == (0, sorted(map(picture, (7, 8))))
    assert all(name.startswith("VR/") for name in hub.fetched)
    missing = [line for line in finished.err.splitlines() if "Its images come from" in line]
    assert len(missing) == 8 and missing[0].endswith("hf://datasets/Thunderbolt215215/ArtiMuse-10K.")


def test_any_data_set_runs_by_its_address_and_each_split_is_a_run_of_its_own(run, server, hub):
    hub.publish("lab/feelings", cogip_files())
    given = ("hf://datasets/lab/feelings", "--attribute", "beauty", "--subset-column", "dimension", "--json")
    test = run(*given).json
    assert (hub.fetched, len(test["subsets"])) == ([TEST], 4)
    assert run(*given, "--split", "train").json["run"] != test["run"]
    hub.stop()
    assert (run(*given).json["run"], sent(server)) == (test["run"], sorted(map(picture, range(16))))
