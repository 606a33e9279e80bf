import pytest

from asyncbench.core.messages import Failure
from asyncbench.core.run_data import Answer
from asyncbench.scoring.outcomes import score_items
from asyncbench.tasks.parsing import level_mass
from tests.parsing.runs import question, rating, repeated, rotated, run_of


def outcome_of(item, replies, *, parser="robust", **fields):
    return score_items(run_of([(item, replies)], **fields), parser=parser)[0]


@pytest.mark.parametrize("parser", ["robust", "paper"])
def test_every_item_gets_one_status_in_order(parser):
    replies = [
        "7.0",
        "A nice photo.",
        "I cannot rate people.",
        Answer(text="7.0", finish="refusal"),
        Answer(text="", finish="length"),
        None,
        None,
    ]
    failures = {"5": Failure(kind="passing", cause="server_error", message="Error 5.03")}
    outcomes = score_items(run_of([(rating(), reply) for reply in replies], failures=failures), parser=parser)
    statuses = ["scored", "unparsed", "refused", "refused", "truncated", "failed", "pending"]
    assert [outcome.status for outcome in outcomes] == statuses
    assert [outcome.prediction for outcome in outcomes] == [7, *[None] * 6]


def test_an_unreadable_answer_is_wrong_every_time_and_a_failed_one_is_neither():
    run_data = run_of([(question(), "ANSWER: AB")] * 20 + [(question(), None)])
    outcomes = score_items(run_data)
    assert [outcome.correct for outcome in outcomes] == [0] * 20 + [None]
    assert outcomes == score_items(run_data)


def test_the_same_reply_is_read_once_but_by_each_items_own_scale_and_options():
    colours = {"task": "choice", "options": {"A": "Green", "B": "Red"}}
    rows = [(rating(), "7")] * 2 + [(rating(scale=(1, 5)), "7"), (question(), "Red"), (colours, "Red")]
    outcomes = score_items(run_of(rows))
    assert outcomes[0].verdicts[0] is outcomes[1].verdicts[0]
    assert [outcome.prediction for outcome in outcomes] == [7, 7, None, "A", "B"]


def test_predictions_made_elsewhere_are_taken_as_they_are():
    assert outcome_of(rating(), Answer(text="3", value=-42.5)).prediction == -42.5
    assert outcome_of({"truth": 1.0}, Answer(value=0.0)).status == "scored"
    assert outcome_of({"task": "choice", "truth": "B"}, Answer(value="B")).correct == 1
    blank = outcome_of({"task": "choice", "truth": "B"}, Answer())
    assert (blank.status, blank.correct) == ("unparsed", 0)


def test_repeats_give_the_mean_of_what_could_be_read():
    assert outcome_of(rating(), repeated("4", "no idea", "7")).prediction == 5.5
    assert outcome_of(rating(), repeated("0.1", "0.1", "0.1")).prediction == 0.1
    assert outcome_of(rating(), repeated("hm", "I can't.", "I can't.")).status == "refused"


def test_repeats_give_the_majority_and_a_tie_is_not_broken():
    assert outcome_of(question(), repeated("B", "A", "hm", "A")).correct == 1
    tie = outcome_of(question(), repeated("A", "B"))
    assert (tie.status, tie.reason, tie.prediction, tie.correct) == ("unparsed", "conflict", None, 0)


@pytest.mark.parametrize(
    ("replies", "status", "prediction", "correct"),
    [
        (["B", "A", "D", "C"], "scored", "B", 1),
        (["Green"] * 4, "scored", "B", 1),
        (["B"] * 4, "scored", "B", 0.25),
        (["A", "A", "D", "C"], "scored", "A", 0.75),
        (["hm", "A", "D", "C"], "unparsed", None, 0.75),
    ],
)
def test_rotations_are_mapped_back_to_the_datas_letters(replies, status, prediction, correct):
    outcome = outcome_of(question("B"), rotated(*replies), rotate_options=True)
    assert (outcome.status, outcome.prediction, outcome.correct) == (status, prediction, correct)


@pytest.mark.parametrize(
    ("benchmark", "reply", "prediction"),
    [
        ("cogip", "medium 5.577", 5.577),
        ("cogip", "7", None),
        ("cogip", "(3.5, 5.0] so 4.2", 3.5),
        ("cogip", "low -.5", -0.5),
        ("cogip", "Step 1: 42.0", 42),
        ("table", "7", None),
        ("unipercept-vr", "7", 7),
        ("unipercept-vr", "From 0 to 100, 75", 0),
    ],
)
def test_the_paper_rule_for_ratings_keeps_its_faults(benchmark, reply, prediction):
    assert outcome_of(rating(), reply, parser="paper", benchmark=benchmark).prediction == prediction


@pytest.mark.parametrize(("reply", "letter"), [(" b. Green", "B"), ("Answer: C", "A"), ("(B)", None)])
def test_the_paper_rule_for_choices_takes_the_first_character(reply, letter):
    assert outcome_of(question(), reply, parser="paper").prediction == letter


def test_a_token_rating_is_the_expected_level_over_all_spellings():
    answer = Answer(finish="length", token_probs={" Good": 0.2, "good": 0.1, "▁poor": 0.1, "The": 0.6})
    assert outcome_of(rating(scale=(0, 100)), answer, levels="words").prediction == pytest.approx(62.5)
    assert level_mass(answer, "words", (0, 100)) == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("kind", "scale", "token_probs", "prediction"),
    [
        ("digits", (1, 7), {"2": 0.4, "7": 0.4, "9": 0.2}, 4.5),
        ("unipercept", (0, 100), {"ca": 0.5, "ey": 0.5}, 63),
    ],
)
def test_digits_and_codes_stand_for_their_places(kind, scale, token_probs, prediction):
    outcome = outcome_of(rating(scale=scale), Answer(token_probs=token_probs), levels=kind)
    assert outcome.prediction == pytest.approx(prediction)


@pytest.mark.parametrize(
    ("token_probs", "reason"),
    [({"The": 0.95, "good": 0.05}, "low_level_mass"), ({}, "low_level_mass"), (None, "no_probabilities")],
)
def test_a_token_rating_without_enough_probability_is_unreadable(token_probs, reason):
    outcome = outcome_of(rating(), Answer(text="7", finish="length", token_probs=token_probs), levels="words")
    assert (outcome.status, outcome.reason) == ("unparsed", reason)


def test_questions_in_a_token_run_are_read_from_their_text():
    assert outcome_of(question(), "A", levels="words").correct == 1
