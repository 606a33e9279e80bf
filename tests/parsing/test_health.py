import random

import pytest

from asyncbench.core.run_data import Answer
from asyncbench.scoring.outcomes import score_items
from asyncbench.scoring.reply_checks import reply_warnings
from tests.parsing.runs import question, rating, rotated, run_of

PROMPT = "Use (0.0, 3.5] for dull, (3.5, 6.5] for fine and (6.5, 10] for great. Give a score (e.g., 8.125)."


def warnings_of(rows, **fields):
    run_data = run_of(rows, **fields)
    return {notice.code: notice.message for notice in reply_warnings(run_data, score_items(run_data))}


def sound_ratings(rng, count, subsets=1):
    """Whole numbers that follow the truth loosely, with one reply in a hundred unreadable."""
    rows = []
    for place in range(count):
        truth = rng.gauss(6, 1.5)
        reply = "hm" if rng.random() < 0.01 else str(min(10, max(0, round(truth / 2 + rng.gauss(3, 1)))))
        rows.append((rating(truth, subset=f"set {place % subsets}", prompt=PROMPT), reply))
    return rows


def sound_choices(rng, count, subsets=1):
    rows = []
    for place in range(count):
        truth = rng.choice("ABCD")
        reply = truth if rng.random() < 0.4 else rng.choice("ABCD")
        rows.append((question(truth, subset=f"set {place % subsets}"), reply))
    return rows


@pytest.mark.parametrize("sound", [sound_ratings, sound_choices])
@pytest.mark.parametrize("subsets", [1, 4, 9])
def test_the_first_replies_of_a_sound_run_rarely_raise_an_alarm(sound, subsets):
    rng = random.Random(0)
    assert sum(bool(warnings_of(sound(rng, 36, subsets))) for _ in range(200)) <= 2


@pytest.mark.parametrize("count", [2, 5, 40])
def test_a_worthless_run_is_warned_of_however_small(count):
    assert "constant_answer" in warnings_of([(rating(place), "7") for place in range(count)])
    assert "constant_answer" in warnings_of([(question("AB"[place % 2]), "A") for place in range(count)])
    assert set(warnings_of([(rating(), "Lovely!")] * count)) == {"high_parse_failure"}
    assert "echoes_example" in warnings_of([(rating(prompt=PROMPT), "8.125")] * count)


def test_nothing_is_said_of_no_replies_one_reply_or_the_same_right_answer():
    assert warnings_of([(rating(), None)]) == {}
    assert warnings_of([(rating(), "7")]) == {}
    assert warnings_of([(question("A"), "A")] * 40) == {}


def test_unreadable_replies_are_counted_by_reason():
    rows = sound_choices(random.Random(0), 80) + [(question(), "I cannot.")] * 20
    assert "20 of 100 replies (20%) could not be read (20 refusal)" in warnings_of(rows)["high_parse_failure"]


def test_reasoning_that_uses_the_whole_cap_names_max_tokens():
    assert "--max-tokens" in warnings_of([(rating(), Answer(finish="length"))] * 3)["truncated"]
    assert warnings_of([(rating(), Answer(text="7\nThe light", finish="length"))]) == {}


@pytest.mark.parametrize(("reply", "code"), [("5", "constant_answer"), ("hm", "high_parse_failure")])
def test_one_bad_subset_is_named_without_its_control_characters(reply, code):
    bad = [(rating(place / 10, subset="odd\x1b[2J"), reply) for place in range(10)]
    message = warnings_of(sound_ratings(random.Random(0), 400) + bad)[code]
    assert "odd" in message
    assert message.isprintable()


def test_a_few_echoes_of_a_precise_example_are_enough_but_round_edges_need_many():
    def codes(reply, count):
        echoes = [(rating(prompt=PROMPT, subset="set 0"), reply)] * count
        return set(warnings_of(echoes + sound_ratings(random.Random(1), 40 - count)))

    assert codes("8.125", 8) == {"echoes_example"}
    assert codes("6.5", 8) == set()
    assert codes("6.5", 30) == {"echoes_example"}


def test_the_ends_of_the_scale_are_no_echo():
    rows = [(rating(prompt="Rate it from 0 to 10."), reply) for reply in ["0", "10"] * 20]
    assert warnings_of(rows) == {}


def test_a_favourite_letter_is_a_bias_only_where_the_truths_do_not_share_it():
    leaning = [(question("ABCD"[place % 4]), "C" if place % 3 else "ABCD"[place % 4]) for place in range(60)]
    assert "--rotate-options" in warnings_of(leaning)["position_bias"]
    assert warnings_of([(question(letter), letter) for letter in "CCCA" * 15]) == {}


def test_rotations_show_a_bias_without_any_truth():
    by_place = [(question(None), rotated(*"AAAA"))] * 30
    by_content = [(question(None), rotated(*"ADCB"))] * 30
    assert "'A' 100% of the time, where 25%" in warnings_of(by_place, rotate_options=True)["position_bias"]
    assert "position_bias" not in warnings_of(by_content, rotate_options=True)


def test_stated_ties_do_not_hide_a_favourite_place():
    pair = {"task": "pair", "truth": None}
    rows = [(pair, rotated("A", "A"))] * 30 + [(pair, rotated("Tie", "Tie"))] * 40
    assert "'A' 100% of the time, where 50%" in warnings_of(rows)["position_bias"]


def test_below_chance_needs_more_than_bad_luck():
    def wrong(count):
        return [(question("ABCD"[place % 4]), "BCDA"[place % 4]) for place in range(count)]

    assert warnings_of(wrong(8)) == {}
    assert "guessing would give 25%" in warnings_of(wrong(24))["below_chance"]


def test_a_scale_read_backwards_is_below_chance():
    assert set(warnings_of([(rating(place % 10), str(10 - place % 10)) for place in range(30)])) == {"below_chance"}
