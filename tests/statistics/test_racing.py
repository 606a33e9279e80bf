from dataclasses import replace

import pytest

from asyncbench.core.errors import SetupError
from asyncbench.core.messages import Failure
from asyncbench.core.ordering import spread_order
from asyncbench.studies.comparison import compare
from asyncbench.studies.racing import Round, next_round
from tests.statistics.made_up import codes, joined, noisy, questions, ratings


class Study:
    """Buys replies from models that have them all. A reply that a model lacks is a failure."""

    def __init__(self, *models):
        self.models, self.bought = [], []
        for model in models:
            self.add(model)

    def add(self, model):
        self.models.append(model)
        self.bought.append(replace(model, answers={}, failures={}, sequential=True))

    def run(self, *, requests=10**9, tolerance=0.01):
        order = [item.key for item in spread_order(self.models[0].items, 0)]
        while (step := next_round(self.bought, tolerance=tolerance)).names:
            for model, own in zip(self.models, self.bought, strict=True):
                for key in order[: step.size] if model.name in step.names else ():
                    if key not in model.answers:
                        own.failures[key] = Failure(kind="lasting", cause="bad_image", message="")
                    elif key not in own.answers:
                        if (requests := requests - 1) < 0:
                            return step
                        own.answers[key] = model.answers[key]
        return step

    @property
    def counts(self):
        return {own.name: len(own.answers) for own in self.bought}


def models(count, **noises):
    truths, *columns = noisy(0, count, *noises.values())
    return [ratings(truths, column, name=name) for name, column in zip(noises, columns, strict=True)]


def test_the_clearer_a_loser_the_sooner_it_is_dropped():
    study = Study(*models(5000, poor=60, best=6, close=8))
    assert study.run().decided
    assert study.counts["poor"] < study.counts["close"] == study.counts["best"] < 1500
    comparison = compare(study.bought)
    assert (comparison.best, comparison.decided, comparison.tied, comparison.complete) == (
        "best",
        True,
        [],
        True,
    )
    assert all(standing.stopped_early for standing in comparison.models)


def test_equal_models_end_tied_or_undecided():
    study = Study(*models(1500, a=10, b=10))
    assert study.run(tolerance=0.15).decided
    assert max(study.counts.values()) < 1500
    assert len(compare(study.bought, tolerance=0.15).tied) == 1
    assert study.run(tolerance=0.001) == Round(names=(), size=1500, decided=False)
    comparison = compare(study.bought, tolerance=0.001)
    assert (comparison.decided, comparison.complete) == (False, True)
    assert not any(standing.stopped_early for standing in comparison.models)


def test_a_study_that_is_stopped_again_and_again_buys_the_same_and_claims_nothing_early():
    field = models(3000, poor=60, best=6, close=8)
    unbroken, broken = Study(*field), Study(*field)
    unbroken.run()
    while broken.run(requests=53).names:
        assert not compare(broken.bought).decided
    assert broken.counts == unbroken.counts


@pytest.mark.parametrize(("noise", "best"), [(30, "best"), (1, "new")])
def test_an_added_model_buys_only_its_own_replies(noise, best):
    *field, new = models(5000, poor=60, best=6, close=8, new=noise)
    study = Study(*field)
    study.run()
    before = study.counts
    study.add(new)
    assert study.run().decided
    assert study.counts.items() > before.items()
    assert compare(study.bought).best == best


def test_a_leader_with_many_unreadable_replies_knocks_out_no_rival():
    truths, sharp, fair, poor = noisy(0, 600, 1, 10, 80)
    picky = [value if row % 3 else "Hard to say." for row, value in enumerate(sharp)]
    study = Study(*(ratings(truths, x, name=n) for n, x in (("picky", picky), ("fair", fair), ("poor", poor))))
    assert not study.run().decided
    assert study.counts["poor"] < study.counts["fair"] == 600
    assert "doubtful_score" in codes(compare(study.bought))


def test_a_leader_that_is_constant_in_a_subset_knocks_out_no_rival():
    truths, sharp, fair = noisy(0, 200, 1, 10)
    study = Study(
        joined(ratings(truths, sharp, name="half"), ratings(truths, [50] * 200, subset="hard")),
        joined(ratings(truths, fair, name="whole"), ratings(truths, fair, subset="hard")),
    )
    assert not study.run().decided
    assert study.counts["whole"] == 400


@pytest.mark.parametrize("reply", ["50", "Hard to say."])
def test_a_model_without_a_score_is_dropped_at_the_first_look(reply):
    truths, good = noisy(0, 1000, 5)
    study = Study(ratings(truths, [reply] * 1000, name="useless"), ratings(truths, good, name="good"))
    assert study.run().decided
    assert study.counts == {"useless": 64, "good": 64}


def test_failed_items_do_not_hold_up_a_round():
    truths, good, poor = noisy(0, 1000, 3, 50)
    gappy = [value if row % 7 else None for row, value in enumerate(good)]
    assert Study(ratings(truths, gappy, name="good"), ratings(truths, poor, name="poor")).run().decided


def test_a_model_whose_service_was_down_has_not_lost():
    up, down = models(1000, up=10, down=1)
    outage = Failure(kind="passing", cause="server_error", message="503")
    failures = {item.key: outage for item in spread_order(down.items, 0)[:64]}
    step = next_round([up, replace(down, answers={}, failures=failures)])
    assert (step.names, step.decided) == (("down",), False)


def test_equal_models_are_seldom_called_different():
    def called_different(seed):
        truths, *columns = noisy(seed, 300, 10, 10, 10, 10)
        study = Study(*(ratings(truths, column, name=str(n)) for n, column in enumerate(columns)))
        study.run()
        return len({standing.group for standing in compare(study.bought).models}) > 1

    assert sum(map(called_different, range(40))) <= 2


@pytest.mark.parametrize("metric", ["srcc", "accuracy_pooled"])
def test_runs_with_no_replies_yet_can_be_compared(metric):
    empty = joined(ratings(range(5), [None] * 5), questions("AB", [None] * 2, subset="questions"))
    comparison = compare([replace(empty, name=name, sequential=True) for name in "ab"], metric=metric)
    assert (comparison.best, comparison.decided, comparison.complete) == (None, False, False)


def test_what_cannot_be_decided_is_refused_before_any_reply():
    with pytest.raises(SetupError, match="needs truths"):
        next_round([ratings([None] * 5, [None] * 5)])
    with pytest.raises(SetupError, match="no overall 'mae'"):
        next_round([ratings(range(5), [None] * 5)], metric="mae")
