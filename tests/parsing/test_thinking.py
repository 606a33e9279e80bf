import pytest

from asyncbench.tasks.parsing import bare_answer, parse_choice, parse_pair, parse_rating, parse_rubric

# What comes before a thought, between it and the answer, and after the answer.
MARKERS = [
    ("<think>", "</think>", ""),
    ("<think>", "</think><answer><|begin_of_box|>", "<|end_of_box|></answer>"),
    ("[THINK]", "[/THINK]", "</s>"),
    ("◁think▷", "◁/think▷", ""),
    ("<seed:think>", "</seed:think>", "<seed:eos>"),
    ("<|channel>thought\n", "<channel|>", "<turn|>"),
    ("<unused94>thought\n", "<unused95>", ""),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>", "<|return|>"),
    ("analysis", "assistantfinal", ""),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>", "<|END_RESPONSE|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|><|begin_of_solution|>", "<|end_of_solution|>"),
    ("<|think|>", "<|end|><|begin|>assistant<|content|>", "<|end|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>", ""),
    ("Here is my thought process:\n", "Here is my response:\n", ""),
    ("Here are my reasoning steps:\n", "[BEGIN FINAL RESPONSE]\n", "\n[END FINAL RESPONSE]"),
]
# Each parser, with a draft that it would read, an answer, and the answer's value.
PARSERS = [
    (lambda reply, **cut: parse_rating(reply, (0, 100), **cut), "So <answer>40</answer>", "72", 72),
    (lambda reply, **cut: parse_choice(reply, {"A": "Low", "B": "High"}, **cut), "Final answer: A", "B", "B"),
    (parse_pair, "Final answer: A", "B", "B"),
    (lambda reply, **cut: parse_rubric(reply, ["x"], (0, 100), **cut)["x"], 'So {"x": 40}', '{"x": 72}', 72),
]


@pytest.mark.parametrize(("opening", "closing", "end"), MARKERS)
def test_only_what_follows_the_thought_is_read(opening, closing, end):
    for parse, draft, answer, value in PARSERS:
        thought = f"{draft}\nOr maybe not."
        assert parse(opening + thought + closing + answer + end).value == value
        assert parse(thought + closing + answer + end).value == value
        assert parse(opening + thought, truncated=True).reason == "truncated"


def test_gemmas_thought_is_not_read_where_the_server_drops_its_markers():
    assert parse_rating("thought\nScore: 40. Or more.72", (0, 100)).value is None
    assert parse_rating("thought\n72", (0, 100)).value == 72


def test_reasoning_is_an_answer_only_where_it_is_nothing_else():
    assert all(map(bare_answer, ["72", " 7.5\n", "-2", "**72**", "7/10", "B", "(b)", "B."]))
    assert not any(map(bare_answer, ["", ".", "Perhaps 72", "72 or 73", "40\n72", "AB", "Score: 72"]))
