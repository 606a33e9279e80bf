import pytest

from asyncbench.core.run_data import Answer
from asyncbench.tasks.parsing import level_mass, token_pair, token_rating

SCALE = (0, 100)


def rate(token_probs, kind="words", **options):
    verdict = token_rating(Answer(token_probs=token_probs), kind, SCALE, **options)
    return verdict.reason or verdict.value


def test_a_prefix_that_fits_one_level_counts_for_it():
    token_probs = {"ex": 0.70, "good": 0.25, "fair": 0.05}
    assert rate(token_probs) == pytest.approx(91.25)
    assert level_mass(Answer(token_probs=token_probs), "words", SCALE) == pytest.approx(1)


@pytest.mark.parametrize(
    ("levels", "token", "level"),
    [
        ("poor,fair", "Fa", "fair"), ("poor,fair", "P", "poor"), ("poor,fair", "**Poor", "poor"),
        ("poor,fair", "fairly", None), ("poor,fair", " ", None), ("good,great", "g", None),
        ("awful,good", " a", None), ("awful,good", "Go", None), ("ugly,beautiful", " be", None),
        ("no,yes", "No", "no"), ("Low,Very High", "▁very", "Very High"), ("Low,Very High", "LOW", "Low"),
        ("not good,good", "not", "not good"), ("差,优秀", "优", "优秀"),
        ("A,B", " A", "A"), ("A,B", "(B", "B"), ("A,B", "a", None), ("A,B", "b", None),
    ],
)  # fmt: skip
def test_which_tokens_count_for_a_level(levels, token, level):
    assert level_mass(Answer(token_probs={token: 0.5}), levels, SCALE) == (0.5 if level else 0)
    if level:
        assert rate({token: 0.5}, levels) == SCALE[levels.split(",").index(level)]


def test_a_letter_begins_another_word_where_the_level_is_one_token():
    token_probs = {" b": 0.3, " bad": 0.1, "B": 0.1}
    assert (level_mass(Answer(token_probs=token_probs), "bad,good", SCALE), rate(token_probs, "bad,good")) == (0.2, 0)


def test_a_word_that_begins_several_levels_is_not_passed_over():
    assert rate({"very": 0.6, "good": 0.4}, "very bad,bad,good,very good") == "ambiguous_level"


def test_unipercepts_levels_match_exactly():
    assert rate({"ca": 0.2, " ey": 0.2, "EY": 0.2, "Am": 0.2, "e": 0.2}, "unipercept") == 26


def test_after_a_prefill_a_low_mass_is_read():
    token_probs = {" the": 0.99, " good": 0.0003, " poor": 0.0001}
    assert (rate(token_probs), rate(token_probs, prefilled=True)) == ("low_level_mass", pytest.approx(62.5))


@pytest.mark.parametrize(
    "token_probs",
    [
        {" not": 0.98, " hard": 0.01, " good": 0.000001},
        {" impossible": 0.5, " Hard": 0.4, " good": 0.002},
        {" the": 1.0, " good": 1e-7},
        {" the": 1.0, " good": 0.0},
    ],
)
def test_a_prefill_that_goes_on_to_something_else_is_no_rating(token_probs):
    assert rate(token_probs, prefilled=True) == "low_level_mass"


def test_a_level_that_begins_another_is_read_only_where_both_are_candidates():
    assert rate({"1": 0.9, "9": 0.1}, "1,9,10") == "ambiguous_level"
    assert rate({"good": 0.9, "bad": 0.1}, "bad,good,good enough") == "ambiguous_level"
    assert rate({"1": 0.1, "10": 0.9}, "1,9,10") == pytest.approx(90)


@pytest.mark.parametrize(
    ("token_probs", "expected"),
    [
        ({"A": 0.3, " B": 0.2, "B": 0.2, "a": 0.3}, "B"),
        ({"A": 0.9}, "A"),
        ({"A": 0.3, "B": 0.1, " B": 0.2}, "tie"),
        ({"The": 0.95, "A": 0.05}, "low_level_mass"),
        (None, "no_probabilities"),
    ],
)
def test_a_pair_goes_to_the_likelier_letter(token_probs, expected):
    verdict = token_pair(Answer(token_probs=token_probs))
    assert (verdict.reason or verdict.value) == expected
