"""Adding a number or a name that is not the verdict may make a reply unread, and never changes its value."""

import random

import pytest

from asyncbench.tasks.parsing import parse_choice, parse_pair, parse_rating, parse_rubric

PARTS = ["sky", "lighting", "pose", "left edge", "colour"]

RATINGS = [
    "{v}", "{v}/100", "Score: {v}", "**Rating:** {v}", "Final score: {v}", "[[{v}]]", "<answer>{v}</answer>",
    '{{"score": {v}}}', "I would rate it {v}.", "Overall, I'd give this photo a {v}.", "The score is {v}.",
    "This is a solid {v}.", "It deserves a {v}.", "Beauty: {v}", "{v} - the light is soft.", "It comes to {v}.",
]  # fmt: skip
RATING_REMARKS = [
    "A score of {x} is reserved for masterpieces.", "The reference scores {x}.", "Reference score: {x}",
    "Starting from a score of {x}, I deduct {y}.", "I took off {x} points.", "Deduction: {x}", "It is not a {x}.",
    "I would rate the {part} a {x}.", "The {part} deserves a {x}.", "{part}: {x}/100", "{part} score: {x}",
    "The {part} score is {x}.", "Overall, I would give the {part} {x}.", "Final {part} score: {x}",
    "For the {part}, I'd give {x}.", "I would give a masterpiece {x}.", "A typical photo gets {x}.",
    "If it were sharper, I would rate it {x}.", "Some would say {x}.", "It is better than a {x}.",
    "The average score is {x}.", "My previous rating was {x}.", "The score of the other image is {x}.",
    '{{"{part}": {{"score": {x}}}}}', "A perfect image would get [[{x}]].", "There are {x} birds.",
    "\n### {part}\nScore: {x}", "The overall score for the {part} is {x}.", "I would give {x} to a masterpiece.",
]  # fmt: skip
CHOICES = [
    "{v}", "({v})", "Answer: {v}", "The answer is {v}.", "Final answer: {v}", r"\boxed{{{v}}}", "I would choose {v}.",
    "{v} is correct.", "It must be ({v}).", '{{"answer": "{v}"}}',
]  # fmt: skip
CHOICE_REMARKS = [
    "Option {x} is wrong.", "{x} is too extreme.", "It is not {x}.", "We can rule out ({x}).", "Point {x} is blurred.",
    "Some might say the answer is {x}.", "If it were sharp, the answer would be {x}.", "The reference answer is {x}.",
    "Wrong answer: {x}", "The least likely answer is {x}.", "({x}) is tempting.", "Second-best answer: {x}",
]  # fmt: skip
PAIRS = [
    "{v}", "Image {v}", "Winner: {v}", "[[{v}>{x}]]", "[[{x}<{v}]]", "Final answer: {v}", "I prefer image {v}.",
    "Image {v} is better.", "{v} is more beautiful than {x}.", "Overall, {v} is better.", "Image {v} takes it.",
]  # fmt: skip
PAIR_REMARKS = [
    "Image {x} has a better {part}.", "The {part} in {x} is better.", "{part}: {x} > {v}", "{part}: {x}",
    "{part}: {x} = {v}", "In terms of {part}, {x} is better.", "For the {part}, I prefer {x}.", "Loser: {x}",
    "{x} wins on {part}.", "Image {x} is not bad.", "I would not choose {x}.", "The {part} is identical.",
    "If it were level, {x} would be better.", "Image {x} is of higher quality, but it is dull.", "Runner-up: {x}",
    "Both are equally sharp.", "{part} winner: {x}", "Some would say {x} is better.", "Best {part}: Image {x}",
    "Overall, {x} has the better {part}.", "Although {x} is better in {part}, it is dull.",
]  # fmt: skip
RUBRICS = ["Beauty: {v}", '{{"beauty": {v}}}', "- **Beauty**: Warm. Rating: {v}.", "| Beauty | {v} |"]

SCALE, NUMBERS, OPTIONS = (0, 100), range(11, 100), {"A": "Low", "B": "Medium", "C": "High"}
KINDS = {
    "rating": (lambda reply, prompt: parse_rating(reply, SCALE, prompt=prompt), NUMBERS, RATINGS, RATING_REMARKS),
    "rubric": (lambda reply, _: parse_rubric(reply, ["beauty"], SCALE)["beauty"], NUMBERS, RUBRICS, RATING_REMARKS),
    "choice": (lambda reply, prompt: parse_choice(reply, OPTIONS, prompt=prompt), "ABC", CHOICES, CHOICE_REMARKS),
    "pair": (lambda reply, prompt: parse_pair(reply, prompt=prompt), "AB", PAIRS, PAIR_REMARKS),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_remark_never_changes_a_replys_value(kind):
    parse, values, verdicts, remarks = KINDS[kind]
    rng, read = random.Random(0), 0
    for _ in range(1000):
        value, other = rng.sample(values, 2)
        sentences = [rng.choice(verdicts), *rng.sample(remarks, rng.randint(1, 3))]
        rng.shuffle(sentences)
        filled = [each.format(v=value, x=other, y=rng.randint(1, 9), part=rng.choice(PARTS)) for each in sentences]
        reply = "".join(each + (rng.choice([" ", "\n"]) if each.endswith(".") else "\n") for each in filled)
        found = parse(reply, rng.choice(["", "beauty"])).value
        assert found in (value, None), reply
        read += found is not None
    assert read > 500


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ("B比A更好", "B"),
        ("图片A比图片B更美。", "A"),
        ("第二张图片比第一张更好。", "B"),
        ("图片B的色彩比图片A更好。", None),
        ("B不比A更好", None),
        ("Image A has more artifacts than Image B.", None),
        ("Image B has fewer artifacts than Image A. Answer: B", "B"),
    ],
)
def test_the_image_that_is_surpassed_or_has_more_flaws_does_not_win(reply, value):
    assert parse_pair(reply, prompt="Which image has more beauty?").value == value


@pytest.mark.parametrize(
    ("reply", "options", "value"),
    [
        ("A: No, the image is not sharp.", ["Yes", "No"], None),
        ("B. No, it is blurry", ["Yes", "No"], "B"),
        ("B. The noise is high", ["Low", "Medium", "High"], None),
        ("C. The noise is high", ["Low", "Medium", "High"], "C"),
        ("Answer: C, because the light is low", ["Low", "Medium", "High"], "C"),
        ("(A) The image is overexposed.", ["Underexposed", "Overexposed"], None),
    ],
)
def test_a_letter_is_not_read_against_the_sentence_that_follows_it(reply, options, value):
    assert parse_choice(reply, dict(zip("ABC", options, strict=False))).value == value


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ("Rating: 4 (80/100)", None),
        ("Score: 8 (80%)", None),
        ("Score: 80 (80%)", 80),
        ("Score: 80/100 (4/5)", 80),
        ("Beauty: 60\nOverall image quality: 85", None),
        ("Lighting: 60\nOverall image quality: 85", 85),
    ],
)
def test_a_rating_is_not_read_against_another_of_what_was_asked(reply, value):
    assert parse_rating(reply, (0, 100), prompt="Rate the beauty of this image.").value == value
