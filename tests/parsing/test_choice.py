import pytest

from asyncbench.tasks.parsing import parse_choice

LEVELS = {"A": "Low", "B": "Medium", "C": "High", "D": "Very high"}
YES_NO = {"A": "Yes", "B": "No"}
SHAPES = {"A": "A circle", "B": "A square", "C": "Vitamin A"}
ANGLES = {"A": r"$30^{\circ}$", "B": r"$45^{\circ}$", "C": r"$\frac{1}{2}$", "D": r"$2\sqrt{3}$", "E": "2"}
MANY = {letter: f"thing {number}" for number, letter in enumerate("ABCDEFGHIJ")}
CHINESE = {"A": "模糊", "B": "清晰", "C": "过曝"}


@pytest.mark.parametrize(
    "reply",
    [
        "If pressed, I would choose B.", "If the edges are soft, the answer is B.",
        "So, B.", "Answer: B\nA. Low is not right",
        "B", " B.\n", "b", "b.", "(B)", "(b)", "[B]", "B)", "**B**", "Ｂ", '"B"', "B</s>", "Option B", "B:",
        "- B", "B. Medium", "B) Medium", "(B) medium.", "B: Medium", "B - Medium", "B Medium", "B, Medium",
        "Medium (B)", "Medium", "medium.", "**Medium**", "Answer: Medium", "The quality is medium.",
        "B. Medium\nB. Medium", "Answer: B", "ANSWER: b", "Answer:B", "**Answer:** (B)", "Answer:\n\nB",
        "Answer - B", "Answer B", "The answer is B.", "The answer is: **B. Medium**",
        "The correct option is (B).", "The answer is option B",
        "The best answer to this question is B because it is soft.", "I would choose B.", "I think it's B.",
        "B is correct.", "Option B is the best answer.", "B because the edges are soft.",
        "It must be (B), I think.", "B. A soft edge shows it.", "B\n\nA is too low, and C is too high.",
        "Answer: B. I am sure.",
        "B. Medium\n\nWhy not the others:\nA. Low is too harsh.\nC. High is too kind.", '{"answer": "B"}',
        '```json\n{"why": "Not A.", "choice": "B"}\n```', "{'answer': 'Medium'}", r"\boxed{B}",
        r"$\boxed{\textbf{(B)}\ Medium}$", r"\boxed{\text{Medium}}", "[[B]]", "<answer> B </answer>",
        "<|begin_of_box|>B<|end_of_box|>", "<answer>The answer is B</answer>", "<answer>B: medium</answer>",
        "<think>The answer is A. Or C?</think>B", "Answer: A</think>\nB", "<think>Hm, A\n<answer>B</answer>",
        "A. Low\nB. Medium\nC. High\n\nAnswer: B", "A. Low\nB. Medium\nC. High\nD. Very high\nB",
        "Option A is too low. Option C is too high. So the answer is B.", "A soft image.\n\nB",
        "(A) is wrong. (C) is wrong.\nThe final answer is B.", "The answer is not A. The answer is B.",
        "If it were sharp the answer would be C. It is soft, so the answer is B.",
        "A, B and C are all points. The answer is B.", "Medium, because it is soft.", "Medium quality",
        'It is "B."', "A. Low: no.\nThe light is fine.\nB. Medium: yes.\nC. High: no.\nAnswer: B",
        "A项错误，B项正确。\n【答案】B", "ANSWER: A\nWait, I misread it.\nANSWER: B",
        "The answer is A. Actually, it's B.", "A. No, wait, B.",
        "Final answer: A\nOn second thought, the answer is B.", "B\nHuman: Sure?\nAssistant: Answer: A",
        "I can't be certain. Answer: B", "None of the options fits well, but the closest is (B).", "答案：B",
        "【答案】B <eoa>", "故选B。", "A项错误，所以正确答案是B。", "答案为选项B", "选B", "正解はBです。",
        "答え：（B）", "B选项正确。",
    ],
)  # fmt: skip
def test_reads_what_models_write(reply):
    verdict = parse_choice(reply, LEVELS)
    assert (verdict.value, verdict.reason) == ("B", None)
    assert verdict.rule


@pytest.mark.parametrize(
    ("options", "reply", "letter"),
    [
        (YES_NO, "(B) No, it is not sharp.", "B"), (YES_NO, "B. The photo is not sharp.", "B"),
        (YES_NO, " B. no\n\nIt is not well lit.", "B"), (YES_NO, " Yes.", "A"),
        (LEVELS, "Very high", "D"), (LEVELS, "The noise is very high.", "D"),
        (LEVELS, "The answer is A because of blur.", "A"), (YES_NO, "No.", "B"),
        (YES_NO, "Yes, it is not sharp.", "A"), (YES_NO, "It is soft, so the answer is no.", "B"),
        (YES_NO, "No, there is none.", "B"), (YES_NO, "A. Yes, it is.", "A"), (SHAPES, "A square", "B"),
        (SHAPES, "The answer is a square.", "B"), (SHAPES, "A square is shown.", "B"),
        (SHAPES, "B. A square", "B"), (SHAPES, "Vitamin A", "C"), (SHAPES, "The answer is Vitamin A.", "C"),
        (ANGLES, "45°", "B"), (ANGLES, r"\boxed{45}", "B"), (ANGLES, "So the angle is 45 degrees.", "B"),
        (ANGLES, "The answer is 1/2.", "C"), (ANGLES, "The side is 2√3.", "D"),
        (ANGLES, "因此，∠A的度数为30°。", "A"), (MANY, "I", "I"), (MANY, "Answer: I", "I"),
        (MANY, "I think the answer is J.", "J"), (CHINESE, "清晰", "B"), (CHINESE, "这张图片很清晰。", "B"),
        ({"A": "Same", "B": "Same"}, "B. Same", "B"), ({"a": "Low", "b": "High"}, "Answer: B", "b"),
    ],
)  # fmt: skip
def test_tells_letters_from_words_and_finds_an_options_text(options, reply, letter):
    assert parse_choice(reply, options).value == letter


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("", "empty"), ("<think>The answer is B", "empty"), ("I'm sorry, I can't help with that.", "refusal"),
        ("E", "not_an_option"), ("Answer: F", "not_an_option"),
        ("Answer: none of the above", "not_an_option"), ("ANSWER: AB", "conflict"), ("A or B", "conflict"),
        ("A, C", "conflict"), ("Answer: A/B", "conflict"), ("The answer is (A) and (C).", "conflict"),
        ("答案：A、C", "conflict"), ("Answer: A\nAnswer: B", "conflict"), ("A. High", "conflict"),
        ("The answer is (A) Low or (B) Medium.", "conflict"), ("Answer: A B", "conflict"),
        ("A and B are correct.", "conflict"), (r"\boxed{A} The answer is B.", "conflict"),
        ("The answer is A. Wait, that's wrong.", "conflict"), ("The answer is B, or maybe C.", "conflict"),
        ("Answer: A or B is right", "conflict"), ("Answer: (A)(B)", "conflict"),
        ("Answer: B (or perhaps C)", "conflict"),
    ],
)  # fmt: skip
def test_gives_up_and_says_why(reply, reason):
    verdict = parse_choice(reply, LEVELS)
    assert (verdict.value, verdict.reason) == (None, reason)


@pytest.mark.parametrize(
    ("options", "reply"),
    [
        (LEVELS, "It is far from high."), (LEVELS, "It is high. However, noise makes it medium."),
        (LEVELS, "If it were sharp, the answer would be C."), (LEVELS, "The answer would be C if it were sharp."),
        (LEVELS, "Some might say the answer is A."), (LEVELS, "I doubt the answer is B."),
        (LEVELS, "The least likely answer is A."), (LEVELS, "A) Low\nNo, sorry, I misjudged it."),
        (LEVELS, "A: B"), (LEVELS, "Vitamin B"),
        (LEVELS, "A dog on a beach."), (LEVELS, "The answer is a matter of taste."),
        (LEVELS, "Answer: A blurry dog"), (LEVELS, "A. Low\nB. Medium\nC. High"),
        (LEVELS, "A. Low B. Medium C. High"), (LEVELS, "A\nB\nC\nD"), (LEVELS, "It is not high."),
        (LEVELS, "Low or medium."), (LEVELS, "Is it high?"), (LEVELS, "Not B."),
        (LEVELS, "Option A is wrong."), (LEVELS, "A is incorrect."), (LEVELS, "We can rule out (A)."),
        (LEVELS, "The contrast is high but the picture is poor."), (LEVELS, "A high tower stands by a lake."),
        (LEVELS, "The point in the corner is labelled B."), (LEVELS, "Answer with A, B, C or D."),
        (LEVELS, "A is the point where the lines meet."), (LEVELS, "The area (A) is unknown."),
        (LEVELS, "Choose the correct answer:\nA. Low\nB. Medium"), (LEVELS, "Wrong answer: A"),
        (LEVELS, "Option A: too low.\nOption B: possible."), (LEVELS, "(A) is too low."),
        (YES_NO, "No artefacts can be seen."), (YES_NO, "Yes and no."), (MANY, "I think so."),
        (MANY, "Answer: I don't know"), (ANGLES, "Draw 2 lines."), (ANGLES, "The side is 2√5."),
        (ANGLES, "The area is 30 + 45 = 75."), (ANGLES, "The answer is -2."), (CHINESE, "图片不清晰。"),
        ({"A": "Same", "B": "Same"}, "Same"),
    ],
)  # fmt: skip
def test_does_not_take_a_mention_for_an_answer(options, reply):
    assert parse_choice(reply, options).value is None


@pytest.mark.parametrize("reply", ["", "A", "Answer: B", "Answer: B or", "High", "It looks high, and the", "<think>B."])
def test_a_cut_reply_is_truncated(reply):
    assert parse_choice(reply, LEVELS, truncated=True).reason == "truncated"


def test_the_last_line_of_a_cut_reply_is_no_verdict():
    reply = "Taking each in turn.\nA) Low: the edges are"
    assert parse_choice(reply, LEVELS, truncated=True).reason == "truncated"


@pytest.mark.parametrize(
    "reply", ["B.", "(B)", "B\n", "B. Medium, as the", "Answer: B\nThe edges", "<answer>B</answer>"]
)
def test_a_cut_reply_counts_where_its_answer_is_whole(reply):
    assert parse_choice(reply, LEVELS, truncated=True).value == "B"


@pytest.mark.parametrize(
    "reply",
    [
        "No, I can't see the image.",
        "No, I cannot tell.",
        "No. No picture was attached.",
        "I can't view images. Answer: A",
    ],
)
def test_a_refusal_is_not_the_option_no(reply):
    assert parse_choice(reply, YES_NO).reason == "refusal"


@pytest.mark.parametrize("reply", ["No, I can't see any blur.", "No, I cannot see a dog."])
def test_not_to_see_something_is_an_answer(reply):
    assert parse_choice(reply, YES_NO).value == "B"


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("The image has high contrast and the noise is minimal.", None),
        ("The contrast is high. There is little noise.", None),
        ("The saturation is high.", None),
        ("The image has high noise.", "C"),
        ("Answer: B. Hmm, but C fits better.", None),
        ("The reference answer is A.", None),
    ],
)
def test_an_options_word_counts_only_where_it_is_said_of_what_was_asked(reply, letter):
    assert parse_choice(reply, LEVELS, prompt="How much noise is there?").value == letter


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("The photo is high resolution.", None), ("The ceiling is low.", None), ("Dynamic range: high", None),
        ("Noise removal was high.", None), ("This is a low-key portrait.", None),
        ("There is a high amount of noise.", "C"), ("The noise level is low due to the sun.", "A"),
    ],
)  # fmt: skip
def test_a_level_is_the_answer_only_where_it_grades_what_was_asked(reply, letter):
    assert parse_choice(reply, LEVELS, prompt="How much noise is there?").value == letter


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("Yes, I can see your photo. It is crisp.", None), ("Yes, glad to help! It is crisp.", None),
        ("Yes, I got it. It is crisp.", None), ("Yes, it opened. No, it is crisp.", None),
        ("Yes, I can see streaks in the image.", "A"), ("No, I don't think so.", "B"),
    ],
)  # fmt: skip
def test_a_yes_to_another_question_is_not_the_answer(reply, letter):
    assert parse_choice(reply, YES_NO, prompt="Is it blurry?").value == letter
