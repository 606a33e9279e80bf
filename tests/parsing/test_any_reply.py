import json
import math
import random
import subprocess
import sys
from collections import Counter

import pytest

from asyncbench.tasks.parsing import paper_choice, paper_rating, parse_choice, parse_pair, parse_rating, parse_rubric

WORDS = r"""
0 1 7 10 75 100 -3 0.5 7,5 1e9 nan inf ½ ٣ ７ 十 八分 满分 总分 答案 seven minus one hundred
A B (C) E I a AB low high negative yes Answer: Score: final wait not or is of to / % . , - – + = : " '
<think> </think> <answer> </answer> \boxed{ \text{ \frac{ { } [[ ]] ( ) ** $ </s> stars İ ß 😀
"""
PHRASES = ["out of", "I would rate it", "on a scale of", "the answer is", "9" * 400]
PIECES = [*WORDS.split(), *PHRASES, "\n", "\r\n", "\t", "\0", "\x1b[0m", "\ud800", "\u202e"]
SCALES = [(0, 10), (1, 5), (0, 1), (-3, 3), (0, 100), (0.5, 2.5)]
OPTIONS = [{"A": "Low", "B": "High", "C": ""}, {"A": "7", "B": "0.5"}, {"A": "(", "B": "A", "I": "yes"}, {}]


def jumbles(seed, count):
    rng = random.Random(seed)
    for _ in range(count):
        pieces = rng.choices(PIECES, k=rng.randint(0, 9))
        yield rng, "".join(piece + rng.choice(["", " ", " "]) for piece in pieces)


def test_a_rating_is_on_the_scale_or_has_a_reason():
    read = 0
    for rng, reply in jumbles(seed=1, count=4000):
        low, high = scale = rng.choice(SCALES)
        verdict = parse_rating(reply, scale, truncated=rng.random() < 0.2)
        assert (verdict.value is None) == (verdict.rule is None) == (verdict.reason is not None), reply
        assert verdict.value is None or low <= verdict.value <= high, reply
        assert math.isfinite(paper_rating(reply, rng.choice(["first_decimal", "first_number"])).value or 0), reply
        read += verdict.value is not None
    assert read > 50


def test_a_choice_is_an_option_or_has_a_reason():
    read = 0
    for rng, reply in jumbles(seed=2, count=4000):
        options = rng.choice(OPTIONS)
        verdict = parse_choice(reply, options, truncated=rng.random() < 0.2)
        assert (verdict.value is None) == (verdict.rule is None) == (verdict.reason is not None), reply
        assert {verdict.value, paper_choice(reply, options).value} <= {None, *options}, reply
        read += verdict.value is not None
    assert read > 50


def test_a_pair_and_a_rubric_have_values_or_reasons():
    pairs = scores = 0
    for rng, reply in jumbles(seed=3, count=3000):
        low, high = scale = rng.choice(SCALES)
        truncated = rng.random() < 0.2
        pair = parse_pair(reply, truncated=truncated)
        opening = rng.choice(["", "low: ", '{"low": ', '{"high": {"score": ', "| low | "])
        rubric = parse_rubric(opening + reply, ["low", "high"], scale, truncated=truncated).values()
        for verdict in (pair, *rubric):
            assert (verdict.value is None) == (verdict.rule is None) == (verdict.reason is not None), reply
        assert pair.value in (None, "A", "B", "tie"), reply
        assert all(verdict.value is None or low <= verdict.value <= high for verdict in rubric), reply
        pairs += pair.value is not None
        scores += any(verdict.value is not None for verdict in rubric)
    assert min(pairs, scores) > 10


@pytest.mark.parametrize(
    "reply",
    [
        "73.25",
        "Score: 73.25/100. Fine.",
        "I would rate it 73.25 out of 100.",
        "high 73.25",
        '{"score": 73.25}',
    ],
)
def test_no_cut_of_a_reply_reads_as_another_value(reply):
    values = {parse_rating(reply[:length], (0, 100), truncated=True).value for length in range(len(reply) + 1)}
    assert values <= {None, 73.25}
    assert parse_rating(reply, (0, 100)).value == 73.25


@pytest.mark.timeout(60)
@pytest.mark.parametrize("filler", ["1", "[", " ", "\n", "*", "<think></think>", "\\text{", "1,", "(A) "])
def test_a_megabyte_of_filler_does_not_hide_the_verdict(filler):
    runaway = filler * (1_000_000 // len(filler))
    assert parse_rating(runaway + "\nFinal score: 7", (0, 10)).value == 7
    assert parse_choice(runaway + "\nFinal answer: B", {"A": "Low", "B": "High"}).value == "B"
    assert paper_rating(runaway, "first_decimal").value is None


@pytest.mark.timeout(60)
@pytest.mark.parametrize("filler", ["{", '{"a": ', "{'a': 1} ", "[", "x: ", "A is ", "|", "</think>"])
def test_filler_does_not_hide_a_pairs_or_a_rubrics_verdict(filler):
    runaway = filler * (200_000 // len(filler))
    assert parse_pair(runaway + "\nFinal answer: B").value == "B"
    assert parse_rubric(runaway + '\n{"x": 7}', ["x"], (0, 10))["x"].value == 7


def test_reading_replies_needs_no_numpy():
    code = "import sys, asyncbench.tasks.parsing; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_real_replies_are_read_as_labelled(reference_data):
    tally = Counter()
    with (reference_data / "replies.jsonl").open(encoding="utf-8") as lines:
        for row in map(json.loads, lines):
            if row["kind"] == "rating":
                value = parse_rating(row["reply"], tuple(row["scale"])).value
            else:
                value = parse_choice(row["reply"], row["options"]).value
            tally["agreed" if value == row["expected"] else "gave up" if value is None else "misread"] += 1
    assert (tally["agreed"] >= 295, tally["misread"]) == (True, 0)


def test_a_real_judges_verdicts_are_read_as_it_marks_them(reference_data):
    marks = {"[[A>B]]": "A", "[[B>A]]": "B", "[[A=B=Good]]": "both_good", "[[A=B=Bad]]": "both_bad"}
    read = marked = 0
    with (reference_data / "genai" / "gpt4o.jsonl").open(encoding="utf-8") as lines:
        for reply in (json.loads(line)["reply"] for line in lines):
            said = next((value for mark, value in marks.items() if mark in reply), None)
            verdict = parse_pair(reply)
            assert (verdict.rule if verdict.value == "tie" else verdict.value) in (said, None), reply
            marked += said is not None
            read += verdict.value is not None
    assert read >= 0.99 * marked > 1700


def test_cogips_own_answers_are_read_exactly(reference_data):
    scales = {
        "Aesthetics": (0, 10),
        "Funniness": (0, 10),
        "Emotional_Valence": (-3, 3),
        "Memorability": (0, 1),
    }
    for subset, scale in scales.items():
        path = reference_data / "cogip" / "test_msg_file" / subset / f"{subset}_scores.json"
        answers = json.loads(path.read_text(encoding="utf-8"))
        assert [parse_rating(text, scale).value for text in answers] == [float(t.split()[-1]) for t in answers]
