import pytest

from asyncbench.config.options import PredictionOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.run_data import Answer, RunData
from asyncbench.datasets.predictions import load_predictions
from asyncbench.reports.export import export
from asyncbench.scoring.outcomes import score_items
from asyncbench.scoring.summary import summarise
from tests.data.making import keys, load, notices, rate, touch, write


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        return load_predictions(write(tmp_path / "p.csv", content), PredictionOptions(**options))

    return read


def outcomes(run_data):
    return [(outcome.status, outcome.prediction) for outcome in score_items(run_data)]


def test_each_column_is_a_model_and_an_empty_cell_is_unreadable(read):
    small, large = read("score;small;large\n1;0,5;0\n2;;-7\n", prediction_column=["small", "Large"])
    assert (small.name, large.name) == ("small", "large")
    assert outcomes(small) == [("scored", 0.5), ("unparsed", None)]
    assert outcomes(large) == [("scored", 0), ("scored", -7)]
    assert keys(small) == ["row 1", "row 2"]
    assert small.benchmark.subsets["all"].truth_scale is None


def test_replies_are_parsed_on_the_scale(read):
    (run_data,) = read("score,out\n9.5,I'd say 7/10\n0,no idea\n", reply_column="out", scale=(0, 10))
    assert outcomes(run_data) == [("scored", 7), ("unparsed", None)]
    assert run_data.benchmark.subsets["all"].truth_scale == (0, 10)


def test_a_file_and_a_run_of_the_same_table_pair_up(read, tmp_path):
    touch(tmp_path, "pics/a.png", "b.png")
    (ratings,) = read(f"image,score,prediction\n{tmp_path}/pics/a.png,1,2\nb,2,3\n")
    assert keys(ratings) == keys(rate(tmp_path / "p.csv"))
    (questions,) = read("image,question,A,B,answer,prediction\nb,Sharp?,Yes,No,A,no\nb,Dark?,Yes,No,B,\n")
    assert keys(questions) == keys(load(tmp_path / "p.csv"))
    assert outcomes(questions) == [("scored", "B"), ("unparsed", None)]


def test_pairs_that_share_a_third_image_are_one_cluster_as_in_a_run(read):
    rows = [f"a{n}.png,b{n}.png,source{n // 2}.png,A,B" for n in range(3)]
    (run_data,) = read("\n".join(["a,b,source,winner,prediction", *rows]), image_column=["a", "b", "source"])
    first, second, third = (item.cluster for item in run_data.items)
    assert first == second != third


def test_bare_letters_are_questions_with_assumed_options(read):
    (run_data,) = read("answer,prediction\nA,c\nb,B\n")
    assert run_data.benchmark.metric == "accuracy"
    assert [item.truth for item in run_data.items] == ["A", "B"]
    assert outcomes(run_data) == [("scored", "C"), ("scored", "B")]
    assert "A to C" in notices(run_data)["assumed_options"]


def test_an_export_keeps_the_statuses_subsets_and_cost_of_its_run(read):
    statuses = ["scored", "unparsed", "refused", "truncated", "failed", "pending"]
    rows = [f"{s}.png,X,1,{'4' * (n == 0)},{s},,{'0.25' * (n < 4)}" for n, s in enumerate(statuses)]
    (run_data,) = read("\n".join(["image,subset,score,prediction,status,reply,cost_usd", *rows]), scale=(0, 5))
    assert [status for status, _ in outcomes(run_data)] == statuses
    assert (list(run_data.benchmark.subsets), run_data.cost_usd) == (["X"], 1)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl", ".parquet"])
def test_an_export_of_ratings_and_questions_scores_like_its_run(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("asyncbench.datasets.starter.user_cache_path", lambda *_, **__: tmp_path)
    dataset = load("starter", subset=["density", "questions"])
    replies = {
        item.key: [Answer(text=["B", "A", "=?"][n % 3] if item.options else str(n * n))]
        for n, item in enumerate(dataset.items[1:])
    }
    run = RunData(name="m", source="run", benchmark=dataset.benchmark, items=dataset.items, answers=replies)
    export(run, to=tmp_path / f"out{suffix}")
    (file,) = load_predictions(tmp_path / f"out{suffix}", PredictionOptions(scale=(0, 100)))
    assert keys(file) == keys(run)
    assert summarise(file).subsets == summarise(run).subsets


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "no column 'prediction'.*--prediction-column"),
        ({"prediction_column": "out"}, "row 2, column 'out'.*--reply-column"),
        ({"reply_column": "out"}, "--scale"),
        ({"reply_column": "out", "prediction_column": "score"}, "not both"),
        ({"prediction_column": "score", "image_column": "file"}, "no column 'file'"),
    ],
)
def test_a_wrong_set_up_is_refused_with_its_remedy(read, options, message):
    with pytest.raises(SetupError, match=message):
        read("score,out\n1,about 3\n", **options)


def test_one_published_oasis_column_is_set_against_another(reference_data):
    options = PredictionOptions(truth_column="beauty_mean", prediction_column="Valence_mean")
    (run_data,) = load_predictions(reference_data / "oasis/means_per_image.csv", options)
    assert [status for status, _ in outcomes(run_data)] == ["scored"] * 900
    assert all(1 <= item.truth <= 7 for item in run_data.items)
