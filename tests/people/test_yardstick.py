from pathlib import Path

import numpy as np
import pandas
import pytest
from scipy.stats import spearmanr

from tests.harness import arguments, read_table, write_table

USERS = ("--truth-column", "user*")


def study(scores, predictions, name="study.csv"):
    rows = [
        {"image": f"{item}.png", "prediction": predictions[item]}
        | {f"user{n}": score for n, score in enumerate(own, 1)}
        for item, own in enumerate(scores)
    ]
    return write_table(Path(name), rows)


def made_up(raters, noise=0.5):
    random = np.random.default_rng(0)
    quality = random.normal(size=60)
    return quality, quality[:, None] + noise * random.normal(size=(60, raters))


def assert_equals_scipy(human, scores, predictions):
    """`scores` has a row for each image and a column for each rater."""
    assert sorted(rater["name"] for rater in human["raters"]) == sorted(scores)
    for rater in human["raters"]:
        own = scores[rater["name"]].dropna()
        others = scores.drop(columns=rater["name"]).mean(axis=1)[own.index]
        assert rater["items"] == len(own)
        assert rater["srcc"] == pytest.approx(spearmanr(own, others).statistic, abs=1e-9)
        assert rater["model_srcc"] == pytest.approx(spearmanr(predictions[own.index], others).statistic, abs=1e-9)
    assert human["one_rater"] == pytest.approx(np.mean([rater["srcc"] for rater in human["raters"]]))


def test_the_model_stands_beside_each_rater_in_the_terminal_and_on_the_page(cli, home):
    quality, scores = made_up(4, noise=np.array([0.1, 0.2, 1.5, 1.5]))
    scores[40:, 3] = np.nan
    predictions = quality + 0.6 * np.random.default_rng(1).normal(size=60)
    table = study(scores, predictions)
    human = cli("score", table, *USERS, "--json").json["subsets"]["all"]["human"]
    assert_equals_scipy(human, pandas.read_csv(table).filter(like="user"), pandas.Series(predictions))
    printed = cli("score", table, *USERS, "--html", "report.html").out
    for text in (printed, Path("report.html").read_text(encoding="utf-8")):
        assert "2 of 4 raters" in text and "the consensus of 4 raters" in text
        assert f"{human['raters'][2]['inconsistency']:.3f}" in text
    assert "Each dot is a rater" in text and "The ceiling is" not in text
    falling = cli("score", study(-scores, predictions), *USERS, "--lower-is-better", "--json").json
    assert falling["subsets"]["all"]["human"]["raters"][0]["model_srcc"] == human["raters"][0]["model_srcc"]


def test_a_comparison_sets_its_best_model_beside_the_raters(cli, home):
    quality, scores = made_up(3)
    worse, better = study(scores, quality + 3 * np.cos(np.arange(60)), "a.csv"), study(scores, quality, "b.csv")
    assert "3 of 3 raters" in cli("compare", worse, better, *USERS).out


def test_a_random_rater_is_pointed_out_but_not_dropped_and_p910_gives_them_little_weight(cli, home):
    quality, scores = made_up(6)
    scores[:, 0] += 1.2
    scores[:, 5] = 2 * np.random.default_rng(5).normal(size=60)
    scored = cli("score", study(scores, quality), *USERS, "--json")
    raters = scored.json["subsets"]["all"]["human"]["raters"]
    assert [rater["seems_random"] for rater in raters] == [False] * 5 + [True]
    assert "user6" in scored.warnings["random_rater"]
    assert raters[0]["bias"] - raters[1]["bias"] == pytest.approx(1.2, abs=0.2)
    cli("export", "study.csv", *USERS, "--to", "out.csv")
    assert [float(row["consensus"]) for row in read_table("out.csv")] == pytest.approx(scores.mean(1))
    weighted = cli("score", "study.csv", *USERS, "--consensus", "p910", "--json").json
    assert weighted["overall"]["plcc"]["value"] > scored.json["overall"]["plcc"]["value"] + 0.02


def test_p910_does_not_copy_one_of_a_few_raters(cli, home):
    quality, scores = made_up(3)
    cli("export", study(scores, quality), *USERS, "--consensus", "p910", "--to", "out.csv")
    consensus = np.array([float(row["consensus"]) for row in read_table("out.csv")])
    assert (scores - consensus[:, None]).std(0).min() > 0.2


def test_from_a_mean_and_a_spread_one_person_is_shown_as_a_lower_bound(cli, home):
    quality, scores = made_up(20)
    scores += np.linspace(-1, 1, 20)
    real = cli("score", study(scores, quality), *USERS, "--json").json["subsets"]["all"]["human"]["one_rater"]
    rows = [
        {"prediction": 0.1 * n, "score": own.mean(), "sd": own.std(ddof=1), "n": 20} for n, own in enumerate(scores)
    ]
    flags = (write_table(home / "means.csv", rows), "--sd-column", "sd", "--raters-column", "n")
    bound = cli("score", *flags, "--json").json["subsets"]["all"]["human"]["one_rater"]
    assert (bound < real, f"at least {bound:.3f}" in cli("score", *flags).out) == (True, True)


def test_avts_ratings_run_as_they_are(cli, server, reference_data):
    table = reference_data / "avt/ratings.csv"
    human = cli("run", *arguments(table, server, "--truth-column", "appeal"), "--json").json["subsets"]["all"]["human"]
    scores = pandas.read_csv(table).pivot_table(index="image", columns="rater", values="appeal")
    assert len(server.bought) == len(scores) == 145
    cli("export", "run", "--to", "out.csv")
    assert_equals_scipy(human, scores, pandas.read_csv("out.csv").groupby("image")["prediction"].first())


def test_p910_gives_its_references_figures(cli, home, reference_data):
    """They are from the README of Netflix/sureal's itut_p910_demo."""
    scores = np.genfromtxt(reference_data / "p910/sample_data.csv", delimiter=",")
    flags = (study(scores, range(79)), *USERS, "--consensus", "p910")
    raters = cli("score", *flags, "--json").json["subsets"]["all"]["human"]["raters"]
    cli("export", *flags, "--to", "out.csv")
    consensus = [float(row["consensus"]) for row in read_table("out.csv")]
    assert [consensus[n] for n in (0, 27, 68, 78)] == pytest.approx(
        [4.9262322, 1.0409198, 3.7295999, 4.5726060], abs=1e-7
    )
    figures = [raters[n][name] for n in (0, 7, 25) for name in ("bias", "inconsistency")]
    assert figures == pytest.approx([-0.1898524, 1.8339364, 0.2273238, 0.5248487, 0.0886286, 0.4806603], abs=1e-7)
    assert [rater["seems_random"] for rater in raters] == [True] * 5 + [False] * 21
