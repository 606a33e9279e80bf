import numpy as np
import pytest

from asyncbench.stats.blend import fit_blend
from perf import blending

pytestmark = pytest.mark.filterwarnings("error")


def world(random, noises, *, rows=1000, rated=150):
    truths = random.normal(size=rows)
    ratings = (truths[:, None] + noises * random.normal(size=(rows, len(noises)))) * random.uniform(1, 99, len(noises))
    return ratings, np.where(np.arange(rows) < rated, truths, np.nan), truths


def test_blending_helps_where_models_err_apart_and_knows_by_how_much():
    ratings, known, truths = world(np.random.default_rng(0), [1.5] * 8, rated=300)
    blend = fit_blend(ratings * [1, -1, 1, 1, 1, 1, 1, 1], known)
    assert (blend.helps, blend.n, blend.weights.argmin()) == (True, 300, 1)
    assert blend.agreement.plcc == pytest.approx(np.corrcoef(blend.values[300:], truths[300:])[0, 1], abs=0.04)
    assert blend.agreement.mae < blend.best_agreement.mae < blend.baseline_mae


def test_blending_does_not_help_where_one_model_knows_it_all():
    blend = fit_blend(*world(np.random.default_rng(1), [20, 0.3, 20, 20])[:2])
    assert (blend.helps, blend.best_model) == (False, 1)


def test_many_useless_models_flatter_neither_the_blend_nor_the_best_of_them():
    random = np.random.default_rng(2)
    blends = [fit_blend(*world(random, [1e6] * 20, rows=40)[:2]) for _ in range(20)]
    assert np.mean([blend.agreement.srcc for blend in blends]) < 0.05
    assert np.mean([blend.best_agreement.srcc for blend in blends]) < 0.1
    assert sum(blend.helps for blend in blends) <= 1


def test_a_row_is_not_predicted_from_its_own_cluster():
    random = np.random.default_rng(3)
    clusters = np.arange(20).repeat(8)
    ratings, truths = random.normal(size=(20, 25))[clusters], random.normal(size=20)[clusters]
    assert fit_blend(ratings, truths).agreement.srcc > 0.9 > 0.4 > fit_blend(ratings, truths, clusters).agreement.srcc


def test_missing_ratings_and_constant_models_are_worked_round():
    random = np.random.default_rng(4)
    ratings, known, truths = world(random, [0.3] * 3)
    ratings[-300:, :2] = ratings[200] = np.nan
    blend = fit_blend(np.column_stack([ratings, np.full(1000, np.nan)]), known)
    assert np.flatnonzero(np.isnan(blend.values)).tolist() == [200]
    assert np.abs(blend.values - truths)[-300:].mean() < 0.35
    assert fit_blend(np.column_stack([ratings, np.full(1000, 0.1)]), known).weights[3] == pytest.approx(0)


def test_too_little_gives_no_blend_and_constant_truths_no_correlation():
    ratings, known, truths = world(np.random.default_rng(5), [1, 1], rows=40, rated=19)
    assert fit_blend(ratings, known) is fit_blend(ratings, truths, np.arange(40) % 2) is None
    flat = fit_blend(ratings, np.full(40, 3.0))
    assert (flat.agreement.srcc, flat.helps, set(flat.values)) == (None, False, {3})


@pytest.mark.parametrize(("name", "target"), blending.TARGETS.items())
def test_real_models_blend_well_and_the_estimate_is_honest(reference_data, monkeypatch, name, target):
    monkeypatch.setenv("ASYNCBENCH_REFERENCE_DATA", str(reference_data))
    found = blending.measure(name, draws=4, most_rows=1500)
    assert found.srcc >= target
    assert found.estimate == pytest.approx(found.srcc, abs=blending.MOST_ERROR)
