"""Each benchmark of the catalogue runs by its name, through the real Hub client."""

import json

import pytest

from asyncbench.config.benchmarks import benchmark_files, find_definition, user_folder
from asyncbench.datasets.published import read_published
from tests.catalogue.layouts import ARCHIVES, GENAI, LABELS, VERDICTS
from tests.data.making import write
from tests.data.pictures import parquet, picture
from tests.harness import read_table

ROWS = {"qbench": 6, "qbench2": 6, "abench": 6, "aesbench": 6, "genai-bench": 12, "mmrb2": 12}
ROWS |= dict.fromkeys(("koniq", "spaq", "kadid", "livec", "live", "csiq"), 6)


def test_each_runs_by_name_and_again_offline(run, catalogue, hub):
    results = {}
    for name, rows in ROWS.items():
        finished = run(name)
        assert finished.code == 0, finished.err
        results[name] = result = finished.json
        assert (result["counts"]["scored"], result["overall"][result["metric"]]["value"]) == (rows, pytest.approx(1))
        assert ("different_rows" in finished.warnings, result["published"]) == (name not in ("abench", "aesbench"), [])
    assert not any(name.startswith(("data/test", "reasoning", "AesBench_TEST")) for name in hub.fetched)
    assert set(results["qbench"]["by"]["question_type"]) == {"yes-or-no", "what", "how"}
    assert set(results["abench"]["by"]["part"]) == {"semantics", "quality"}
    assert results["qbench"]["subsets"]["all"]["chance"] == pytest.approx(1 / 3)  # N/A is no option.
    hub.stop()
    for name in ROWS:
        assert run(name, "--model", "gpt-6.1-terra").json["overall"] == results[name]["overall"]


def test_a_download_is_announced_and_holds_only_what_is_chosen(run, catalogue, hub):
    finished = run("csiq")
    assert hub.fetched == ["meta_info_CSIQDataset.csv", "csiq.tgz"]
    assert "Downloading csiq.tgz (" in finished.err and f"kB) from {ARCHIVES}." in finished.err
    run("genai-bench", "--subset", "image_edition")
    assert hub.fetched[2:] == ["image_edition/test_v1-00000-of-00001.parquet"]


def test_a_lower_dmos_stays_the_better_when_the_run_is_scored_again(run, cli, catalogue):
    assert cli("score", run("live").json["run"], "--json").json["overall"]["srcc"]["value"] == pytest.approx(1)


def test_a_split_is_a_run_of_its_own_and_the_usual_one_needs_no_naming(run, catalogue, server):
    assert run("qbench").json["run"] == run("qbench", "--split", "dev").json["run"]
    assert "Give --split dev" in run("qbench", "--split", "test").err
    whole = run("koniq", "--split", "all", "--skip-missing")
    assert "1 of 7 rows" in whole.warnings["skipped_rows"] and whole.json["run"] != run("koniq").json["run"]


def test_data_with_other_columns_is_refused(run, hub, server):
    hub.publish(LABELS, {"meta_info_CSIQDataset.csv": "ref_name,dist_name,mos\na.png,b.png,1"})
    refused = run("csiq")
    assert (refused.code, server.asked, hub.fetched) == (2, [], ["meta_info_CSIQDataset.csv"])
    assert "has no column 'dmos'" in refused.err


def test_unipercepts_ratings_fetch_the_image_sets_that_the_catalogue_has(run, catalogue, hub, home):
    for name, suffix in (("SPAQ", "jpg"), ("KADID", "png"), ("PIPAL", "bmp")):
        write(home / f"VR/{name}/{name}.json", [{"image": f"{n}.{suffix}", "gt_score": n} for n in range(4)])
    finished = run("unipercept-vr", "--data", "VR")
    assert hub.fetched == ["spaq.tgz", "kadid10k.tgz"]
    assert finished.json["overall"]["srcc"]["value"] == pytest.approx(1)
    assert "PIPAL" in finished.warnings["missing_sets"]


def publish_votes(hub, server, rows):
    """Each row is a vote and a reply."""
    left, right = ({"bytes": picture(seed, "PNG", 8)} for seed in (0, 1))
    table = [
        {"prompt": f"<{n}>", "left_image": left, "right_image": right, "vote_type": row[0]}
        for n, row in enumerate(rows)
    ]
    hub.publish(GENAI, {"image_generation/test_v1-00000-of-00001.parquet": parquet(table)})
    server.answer = lambda asked: rows[int(asked.prompt.partition("<")[2].partition(">")[0])][1]


def test_the_four_verdicts_are_read_as_their_authors_read_them(run, cli, hub, server):
    right = [(vote, f"[[{verdict}]]") for vote, verdict in VERDICTS.items()]
    right += [("leftvote", r"**\[\[A>>B\]\]**"), ("tievote", "[[A=B]]"), ("bothbad_vote", "[[A=B]]")]
    wrong = [
        ("tievote", "[[A=B=Bad]]"),
        ("leftvote", "[[A=B]]"),
        ("leftvote", "[[A>B]] or [[B>A]]"),
        ("leftvote", "Hm."),
    ]
    publish_votes(hub, server, right + wrong)
    result = run("genai-bench", "--subset", "image_generation").json
    assert (result["overall"]["accuracy"]["value"], result["requests"]) == (pytest.approx(7 / 11), 11)
    assert result["unreadable"] == {"conflict": 1, "no_answer": 1}
    assert cli("export", result["run"], "--to", "out.csv").code == 0
    assert [row["prediction"] for row in read_table("out.csv")[:4]] == ["A", "B", "both_good", "both_bad"]


def test_gpt_4os_real_replies_give_its_published_score(run, hub, server, reference_data):
    lines = (reference_data / "genai/gpt4o.jsonl").read_bytes().splitlines()
    publish_votes(hub, server, [(row["vote_type"], row["reply"]) for row in map(json.loads, lines)])
    result = run("genai-bench", "--subset", "image_generation").json
    assert result["overall"]["accuracy"]["value"] == pytest.approx(791 / 1735)
    assert {figure["subset"] for figure in result["published"]} == {"image_generation"}
    assert next(figure["value"] for figure in result["published"] if figure["model"] == "gpt4o") == 0.4559


def test_every_shipped_figure_is_first_hand_and_belongs_to_a_benchmark():
    for path in (benchmark_files()["qbench"].parent / "published").iterdir():
        name = path.stem.removesuffix("-all")
        labels = {name for column in find_definition(name).columns.values() for name in column.names.values()}
        for figure in read_published(path):
            assert figure.subset in labels | find_definition(name).parts().keys()
            assert figure.source and "second-hand" not in figure.source


OURS = """title = "Our photographs"
data = "photos.csv"
attribute = "brightness"
rows = 40
breakdowns = ["set"]
"""
FIGURES = """model,subset,metric,value,source
Rival,all,srcc,0.5,A paper
Rival,a,srcc,0.4,A paper
Rival,all,mystery,0.1,A paper
"""


def test_a_toml_file_alone_adds_a_benchmark(run, cli, photos, home):
    write(home / "ours.toml", OURS)
    write(home / "published/ours.csv", FIGURES)
    assert cli("plan", "ours.toml", "--provider", "openai", "--json").json["requests"] == 40
    result = run("ours.toml").json
    assert (result["benchmark"], result["title"], set(result["by"]["set"])) == ("ours", "Our photographs", {"a", "b"})
    assert [(figure["subset"], figure["value"]) for figure in result["published"]] == [("all", 0.5), ("a", 0.4)]
    assert run("ours.toml", "--limit", 39).json["published"] == []

    write(user_folder() / "lab.toml", OURS.replace('"photos.csv"', f"'{photos}'"))
    assert run("lab", "--limit", 2).json["counts"]["scored"] == 2
    assert "lab" in [each["name"] for each in cli("benchmarks", "--json").json["benchmarks"]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('model = "judge.py:rate"', "'model' is unknown"),
        ('columns.x = { from = "set", pattern = "(" }', "regular expression"),
        ('keep = { set = "c" }', "none of the benchmark's rows"),
        ("[[models]]", "asyncbench study"),
    ],
)
def test_a_wrong_file_is_refused(run, photos, home, line, message):
    refused = run(write(home / "ours.toml", OURS + line))
    assert refused.code == 2 and message in refused.err


@pytest.mark.parametrize("name", ["genai-bench", "mmrb2", "csiq"])
def test_each_kind_takes_shots_and_can_be_shown(run, cli, catalogue, server, name):
    server.answer = lambda asked: "[[A>B]]" if name == "genai-bench" else "A" if name == "mmrb2" else "50"
    folder = run(name, "--shots", 1, "--limit", 2).json["run"]
    assert {role for asked in server.bought for role, _ in asked.messages} == {"user", "assistant"}
    assert not any("<image" in asked.prompt for asked in server.bought)
    assert "[image: " in cli("show", folder).out
    assert cli("score", folder, "--html", "page.html", "--latex", "table.tex", "--methods", "how.txt").code == 0
