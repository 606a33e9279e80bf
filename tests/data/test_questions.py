import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asyncbench.core.images import ImageRef
from asyncbench.core.items import Item
from asyncbench.tasks.option_markers import find_options, rotated_prompt, with_options

LEVELS = {"A": "Low", "B": "Medium", "C": "High"}
FORMS = [
    "How sharp?\nA. {}\nB. {}\nC. {}",
    "How sharp?\r\n  (A) {}\r\n  (B) {}\r\n  (C) {}\r\nAnswer with a letter.",
    "How sharp?\n- A) {}\n- B) {}\n- C) {}\n",
    "How sharp? A: {}\nB: {}\nC: {}",
    "How sharp? A. {} B. {} C. {}",
    "How sharp? (A) {}, (B) {}, or (C) {}?",
    "How sharp? Options: A) {}; B) {}; C) {}. Answer with a letter.",
    "How sharp?\nA.{}   B.{}\nC.{}",
    "清晰度如何？A．{} B．{} C．{}",
    "Q: Look at A. Low contrast marks B. How sharp is it?\nA. {}\nB. {}\nC. {}",
    "How sharp?\nA.\n{}\nB.\n{}\nC.\n{}",
]


@pytest.mark.parametrize("form", FORMS)
def test_options_are_found_and_rotated_in_place(form):
    question = form.format(*LEVELS.values())
    assert find_options(question) == LEVELS
    item = Item(key="k", images=(ImageRef("a.png"),), prompt=question, options=LEVELS)
    assert rotated_prompt(item, 0) == question
    assert rotated_prompt(item, 1) == form.format("Medium", "High", "Low")


def test_a_letter_that_ends_an_option_is_no_marker():
    assert find_options("Which is sharper? A. Crop A. B. Crop B. C. Neither.") == {
        "A": "Crop A.",
        "B": "Crop B.",
        "C": "Neither.",
    }


@pytest.mark.parametrize(
    "question", ["Is it sharp?", "Is plan A. better?", "B. No\nC. Yes", "A.\nB.", "U.S.A. or B.C.?"]
)
def test_a_question_without_options_has_none(question):
    assert find_options(question) is None


@settings(derandomize=True, database=None)
@given(
    st.lists(st.text("AB.() \nx{", min_size=1).map(str.strip).filter(bool), min_size=2, max_size=4),
    st.integers(0, 4),
)
def test_options_from_columns_rotate_whatever_their_texts_hold(texts, rotation):
    options = dict(zip("ABCD", texts, strict=False))
    item = Item(
        key="k", images=(ImageRef("a.png"),), prompt=with_options("Which?", options) + "\n\nReply.", options=options
    )
    texts = list(options.values())
    shown = {letter: texts[(place + rotation) % len(texts)] for place, letter in enumerate(options)}
    assert rotated_prompt(item, rotation) == with_options("Which?", shown) + "\n\nReply."
