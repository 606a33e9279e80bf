import pytest

from asyncbench.tasks.parsing import parse_rating

TEN, FIVE, HUNDRED, UNIT, SIGNED = (0, 10), (1, 5), (0, 100), (0, 1), (-3, 3)

READABLE = {
    TEN: [
        ("Score: 9\nPenalty: -3\nAdjusted score: 6", 6), ("Rating: 9/10. Edit: 6/10", 6),
        ("The score for the student's answer is 8.", 8),
        ("6 and a half", 6.5), ("Score: 10 - 4 = 6", 6), ("I'd put this at 4.", 4),
        ("If I had to pick, I would say 6.", 6), ("If it were level, I'd give it 9. As it is, I'd give it 6.", 6),
        ('You asked for a form, for example: "Rating: [[5]]".\nRating: [[8]]', 8),
        ("The student's final answer is \\boxed{4}, a slip.\nRating: 2", 2),
        ("Evaluation:\n2 main flaws\nScore: 6", 6), ("First score: 5\nRevised score: 7", 7), ("Sure! 7", 7),
        ("7", 7), (" 7.\n", 7), ("7.50", 7.5), ("7,5", 7.5), ("７．５", 7.5), ("7½", 7.5), ("+7", 7),
        (".5", 0.5), ("**7**", 7), ("`7`", 7), ("# 7", 7), ('"7"', 7), ("[7]", 7), ("(7)", 7), ("$7$", 7),
        ("7</s>", 7), ("\x1b[1m7\x1b[0m", 7), ("Assistant: 7", 7), ("- 7", 7), ("~7", 7), ("About 7.", 7),
        ("It's a 7", 7), ("7/10", 7), ("7 / 10", 7), ("**7**/10", 7), ("7 out of 10", 7),
        ("7 (out of 10)", 7), ("7 points", 7), (r"$\frac{7}{10}$", 7), ("7.5/10.0", 7.5),
        ("Seven", 7), ("seven out of ten", 7), ("Seven and a half.", 7.5), ("six point two five", 6.25),
        ("I would give this one an eight.", 8), ("Rating: one", 1), ("zero", 0),
        ("medium 5.577", 5.577), ("Very Low: 2.100", 2.1), ("medium, 5.577", 5.577), ("medium\n5.577", 5.577),
        ("medium - 5.577", 5.577), ("medium-5.577", 5.577), ("medium – 5.577", 5.577),
        ("medium—5.577", 5.577), ("high (7.2)", 7.2), ("'high', 7.2", 7.2), ("**high** **7.2**", 7.2),
        ("medium 5,577", 5.577), ("high 7", 7), ("7.2 high", 7.2), ("(7.2, 'high')", 7.2),
        ("medium5.577", 5.577), ("Label: high\nScore: 7.2", 7.2), ("Label: high, Score: 7.2", 7.2),
        ("| high | 7.2 |", 7.2), ("unexpected twist 6.512", 6.512), ("2 cats in hats, medium 6.1", 6.1),
        ("Visual pun: medium 6.5", 6.5), ("Great shot - 8/10", 8), ("Based on the light and colour: 7", 7),
        ("Visual pun\n\nlow 4.2", 4.2), ("absurd situation high 7.100\nThe dog wears 2 hats.", 7.1),
        ("(6.5, 8.0] → 'high' 7.1", 7.1), ("(0.0, 3.5] -> very low 2.4", 2.4), ("high (6.5-8.0): 7.1", 7.1),
        ("Step 1: visual pun\nStep 2: medium\nStep 3: 6.125", 6.125), ("1. high\n2. 7.25", 7.25),
        ('{"score": 7}', 7), ('```json\n{"label": "high", "rating": "7.5"}\n```', 7.5), ('{"score": [7]}', 7),
        ('{"reason": "3 cats, all sharp", "aesthetic_score": 6, "confidence": 0.9}', 6),
        ('{"aesthetics": 6, "why": "dull"}', 6), ('{"aestheticScore": 6, "cats": 2}', 6),
        (r"So \boxed{7}.", 7), (r"\boxed{\text{7.5}}", 7.5), ("<answer>high 7.1</answer>", 7.1),
        ("<|begin_of_box|>7<|end_of_box|>", 7), ("Rating: [[7]]", 7), ("Feedback: fine. [RESULT] 4", 4),
        ("<think>Score: 3? No, 4.</think>7", 7), ("maybe a score of 3</think>\n7", 7),
        ("<think>a</think>7<think>Score: 3</think>", 7), ("7\nUser: And this?\nAssistant: 3", 7),
        ("On a scale of 0 to 10, I would rate this image a 7.", 7), ("Score (0-10): 7", 7),
        ("On a scale from 1 to 10, where 1 is awful and 10 is perfect, this is a 6.", 6),
        ("I'd rate it 8 on a 10-point scale.", 8), ("Score out of 10: 7", 7),
        ("Out of 10, I'd give it 7.", 7), ("On a scale of 0 (lowest) to 10 (highest): 7", 7),
        ("I rate it a 7, with 10 being the best.", 7), ("I would rate this photo of 2 dogs a 7.", 7),
        ("I'd give this 3D render a 6 for its light.", 6),
        ("Light: 6/10\nColour: 9/10\nOverall: 7.5/10", 7.5), ("Overall score: 7\nColour score: 9", 7),
        ("Light score: 6\nColour score: 9\nRating: 7", 7),
        ("I would rate the light 6 and the colour 9. Overall, I would rate it 7.", 7),
        ("Final score: (6 + 8 + 7) / 3 = 7", 7), ("There are 3 dogs.\n1. Sharp\n2. Bright\n\n8", 8),
        ("7. The light is soft.", 7), ("7 - soft light, 2 flaws", 7), ("Score: 7\nConfidence score: 9", 7),
        ("It is not a 10. I would give it a 7.", 7), ("Score: 7. I would give it a 9 if it were sharper.", 7),
        ("8.5\n\nOne flaw prevents a score of 10.", 8.5),
        ("Score: 4. Wait, I missed the detail. Score: 8", 8), ("7. Actually, make it 8.", 8),
        ("I can't be sure, but I'd say 6.", 6), ("Score: 7\nScore: 7.0", 7), ("7\n7\n7", 7),
        ("### Rating\n7/10", 7), ("The image deserves a solid 8.", 8), ("Grade: **6.0 / 10.0**", 6),
        ("I would grade the answer at **6.5**.", 6.5), ("This is a 7/10 photo.", 7),
        ("(0.0, 3.5, 'very low')\n\nThe score is 2.5, a low one.", 2.5), ("It is not sharp\n4", 4),
        ("It is not sharp. 4/10", 4), ("The maximum score is 10. This gets a 6.", 6), ("Rating:\n- 6", 6),
        ("Rating: 8 This is sharp", 8), ("8\n\nDetail score: 9", 8), ("【总分】本题满分10分，学生得6分", 6),
        ("Judgement:4Explanation: fine", 4), ("Bewertung: 7,5 von 10", 7.5), ("评分：8分", 8),
        ("我给这张图片打8分。", 8), ("8分（满分10分）", 8), ("评分：八分", 8),
        ("构图十分好，得分为7.5。", 7.5), ("（1）得分2分\n（2）得分3分\n【总分】2+3=5分", 5),
        ("【得分】4分\n【总分】10分，学生得4分", 4), ("【得分】2分\n【得分】4分\n【总分】6/10分", 6),
        ("【总分】\n6分", 6), ("【得分】4分\n【总分】10分中的4分", 4), ("評価：[[8]]", 8),
        ("10点満点中7点です。", 7), ("評価は7です。", 7), ("この画像は8点です。", 8), ("점수: 7", 7),
    ],
    FIVE: [("4 out of 5", 4), ("Four stars", 4), ("Rating: 4 (Good)", 4), ("Good (4)", 4), ("4: Good", 4)],
    HUNDRED: [
        ("85%", 85), ("seventy-five", 75), ("one hundred", 100), ("Quality: 85", 85), ("100.", 100),
        ("The quality of the image is 80.", 80), ("Sharp, at 1920x1080. Score: 72", 72), ("八十五分", 85),
        ("I would score it 90. I took off 10 points for noise.", 90), ("Score: 90\nConfidence: 100%", 90),
        ("Taken in 1985 at f/2.8, it gets a 64.", 64), ("Structure and texture richness: 62", 62),
        ('I would score the translation of "It rains." as 85.', 85), ("85 The image is sharp.", 85),
    ],
    UNIT: [("very low 0.213", 0.213), ("0,423", 0.423), ("[0.5, 0.65, 'medium'] 0.58", 0.58)],
    SIGNED: [
        (" -0.4\n\nThe mood of the image is negative.", -0.4),
        ("−2", -2), ("–1.5", -1.5), ("negative -2.000", -2), ("negative, −1.2", -1.2),
        ("negative: -0.2", -0.2), ("negative - 2.0", -2), ("negative-2.0", -2), ("negative - -2.0", -2),
        ("positive - 2.0", 2), ("positive-2.0", 2), ("positive +2.1", 2.1), ("neutral 0.0", 0),
        ("neutral - 0.1", 0.1), ("minus two", -2), ("negative\n-1.5", -1.5),
        ("On a scale of -3 to 3, I'd say -1.", -1), ("(-3, -0.1, 'negative')\n-1.8", -1.8), ("Score: -2", -2),
        ("Valence (-3 to +3): -2", -2),
    ],
}  # fmt: skip

UNREADABLE = {
    TEN: {
        "empty": ["", " \n", "</s>", "<think>Score: 7</think>", "<think>Score: 7"],
        "off_scale": ["11", "-1", "Score: 85", "1,000", "very high 10.1", "9" * 12],
        "other_scale": [
            "4/5", "Rating: 4 out of 5", "70%", "On a scale of 1 to 5, I'd give it a 4.", "4分（满分5分）",
        ],
        "conflict": [
            "I would give it 7 for light and 9 for colour.", "Score: 5 -> 7", "Score: 7 8",
            "I would say between 5 and 6 out of 10.", "Roughly 5-6/10.", "Score: 5 (or maybe 6)",
            "Assistant 1: 9/10\nAssistant 2: 4/10",
            "7 or 8", "7-8", "Score: 6 to 7", "Score: 7/10 or 8/10", "Score: 3\nScore: 8",
            "I'd say 7, maybe 8.", "The score is between 6 and 7.", "Score: 7. I would give it a 9.",
            "Light: 6/10\nColour: 9/10", "Score: 7. Wait, that's wrong.", "low 4.2\nhigh 7.1",
            "Sharpness: 2\nNoise: 3", "Initial score: 9\nThe blur takes it to 6.",
            "Score: 8 or higher", "The overall score is 4.\nRATING: 5",
        ],
        "refusal": [
            "I cannot rate this. 5",
            "I'm sorry, I can't rate people.", "I am unable to view images.", "抱歉，我无法评价。",
            "申し訳ありません。", "I cannot see an image. A typical photo gets a score of 5.",
        ],
        "no_answer": [
            "high", "A fine photo.", "There are 3 dogs.", "This is a tough one.", "Image 1",
            "(6.5, 8.0] → 'high'", "0\n1\n2\n3", "Rating:\n1. It is sharp.\n2. It is bright.",
            "Rate it from 0 to 10.", "nan", "1e1", "A score of 10 means perfect.",
            "I would not give it a 10.", "Taken on 5/10/2020.", "3 dogs play.", "2 out of 10 people smile.",
            "Give a score (e.g., 7.234).", "Number of people: 3", "The lens is f/2.8",
            "The score is 3 times too low.", "The sign says 4.50 a pound.", "9" * 400, "The time is 7:05",
            "If the horizon were level, I would rate it 9/10.", "I would cut the score by 2 points.",
            "With more contrast, I would give it a 9.", "I can give a rating once you send photo 2.",
            "The tablet runs Android 4.4",
            "I would rate it below 5.", "Confidence: 8/10", "It solves to y = 3.", "The pupil says the answer is 4.",
            "I would say there are 3.", "Answer: 3 dogs", "The aperture is 2.8.",
        ],
    },
    HUNDRED: {"other_scale": ["7/10", "I'd say 8 out of 10.", "8 on a 10-point scale", "Rating: 4 stars"]},
    SIGNED: {"conflict": ["negative 2.7", "positive -2.0", "- 2.0"], "no_answer": ["(1, 3.1, 'positive')"]},
    UNIT: {"conflict": [" 0.2\n0.0\n0.7"], "no_answer": [" Yes.", "[0.0, 0.35, 'low']  \n[0.35, 0.5, 'fair']"]},
}  # fmt: skip


@pytest.mark.parametrize(
    ("scale", "reply", "value"), [(scale, *case) for scale, cases in READABLE.items() for case in cases]
)
def test_reads_what_models_write(scale, reply, value):
    verdict = parse_rating(reply, scale)
    assert verdict.value == value
    assert verdict.rule
    assert verdict.reason is None


@pytest.mark.parametrize(
    ("scale", "reply", "reason"),
    [
        (scale, reply, reason)
        for scale, reasons in UNREADABLE.items()
        for reason, replies in reasons.items()
        for reply in replies
    ],
)
def test_gives_up_and_says_why(scale, reply, reason):
    verdict = parse_rating(reply, scale)
    assert (verdict.value, verdict.rule, verdict.reason) == (None, None, reason)


@pytest.mark.parametrize(
    "reply",
    [
        "", "7", "7.", "Score: 7", "Score: 7 out of", "Score: 7/1", "Score: 7 out of 1", "medium 5.5",
        "<think>Score: 7.\nBut", "The colour gets a score of 60, and the", "Colour score: 60\nNext, the",
        "Score: 70\nOn reflection, Score: 8",
    ],
)  # fmt: skip
def test_a_cut_reply_is_truncated(reply):
    assert parse_rating(reply, HUNDRED, truncated=True).reason == "truncated"


@pytest.mark.parametrize(
    "reply",
    ["75\n", "75\n\nThe image is", "Score: 75. It has 2", "<answer>75</answer>", '{"score": 75, "why": "The'],
)
def test_a_cut_reply_counts_where_its_answer_is_whole(reply):
    assert parse_rating(reply, HUNDRED, truncated=True).value == 75


@pytest.mark.parametrize(
    "reply",
    [
        "People: 3", '{"people": 3}', "- **Dogs**: 3", "Lighting: 3/10", "Sharpness score: 3", "Sharpness: 3",
        '{"colour_score": 3}', "Lighting quality: 3", "Noise = 3", "Faces (3)", "| Contrast | 3 |", "人数：3",
        "A fine shot.\nComposition rating: 3", "I would rate the lighting a 3.", "The colour gets a score of 3.",
        "The sharpness of the image is 3.", "It has a contrast score of 3.",
    ],
)  # fmt: skip
def test_a_lone_field_or_a_parts_score_is_not_the_rating(reply):
    assert parse_rating(reply, TEN).reason == "no_answer"
    assert parse_rating(f"{reply}\nI'd give it a 7.", TEN).value == 7


@pytest.mark.parametrize(
    "reply", ["Score: 3", "Beauty: 3", "Overall quality: 3", "Image quality score: 3", "Here it is: 3", "Note: 3"]
)
def test_a_field_that_names_the_whole_is_the_rating(reply):
    assert parse_rating(reply, TEN).value == 3


@pytest.mark.parametrize(
    ("reply", "prompt", "value"),
    [
        ("Sharpness: 3", "How sharp is it?", 3),
        ("Cuteness: 3\nIt has 2 ears.", "cuteness", 3),
        ("People: 3", "How many people are there?", 3),
        ("美感：3", "请给这张图的美感打分", 3),
        ("Sharpness: 3", "Rate its quality, considering noise and sharpness.", None),
        ("People: 3", "Rate its beauty. Ignore any people.", None),
    ],
)
def test_a_field_is_the_rating_where_the_prompt_asks_for_it(reply, prompt, value):
    assert parse_rating(reply, TEN, prompt=prompt).value == value


def test_a_verdict_names_its_rule():
    replies = ["7", "<answer>7</answer>", "Final score: 7", "Score: 7", "I'd give it a 7.", "It deserves a 7."]
    rules = [parse_rating(reply, TEN).rule for reply in replies]
    assert rules == ["bare", "tagged", "final", "labelled", "stated", "implied"]


@pytest.mark.parametrize(
    "reply",
    [
        "I can't rate this image. Rating: 0", '{"error": "no image", "beauty": 0}', "Rating: 0 (N/A)",
        '{"reason": "I cannot assess photos of people.", "score": 0}', '{"error": "blocked", "score": 0}',
        "I don't see an image, but I'll say 50.", "No image was attached.\nFinal score: 50", "Sorry, I won't.\n0",
        "Score: 50\nThis photo cannot be rated.", "I am unable to provide a rating.\n<answer>1</answer>",
        "Cannot evaluate. Score: 0", "Score: 50 - the image could not be loaded.",
    ],
)  # fmt: skip
def test_a_number_beside_a_refusal_is_no_rating(reply):
    assert parse_rating(reply, HUNDRED).reason == "refusal"


@pytest.mark.parametrize(
    "reply",
    [
        "I can't identify the people. Rating: 70", "I can't see any artifacts. Rating: 70",
        "I can't truly judge beauty. However, I would rate it 70.", "There is no image noise. Rating: 70",
        "70\nIt is impossible to judge the depth.", "70\nThe scale of 3 towers in rows (1-5) is odd.",
    ],
)  # fmt: skip
def test_a_passing_remark_is_no_refusal_and_no_scale(reply):
    assert parse_rating(reply, HUNDRED).value == 70


@pytest.mark.parametrize(
    "reply",
    [
        "It is sharp.\n4. Visual appeal: fine.",
        "Score: N/A (0)", "While a score of 90 is reserved for masterpieces, this is a solid 70.",
        "Starting from a score of 100, I deduct 45, leaving 55.", "I would rate the sky a 9",
        "With a base score of 100, I take off 45 points.", "I would give a masterpiece 90.", "The hands get a 20.",
        "Somewhere between 50 and 60 out of 100.",
        "For the sky, I'd give 90.", "I'd give 90 for lighting.", "Most photos score 50.", "Reference score: 90",
        "### Lighting\nScore: 90", "Contrast: high (90)", "Score: 70. Hmm, maybe 40 is fairer.",
        '{"parts": [{"name": "sky", "score": 30}]}', "The sharpness is 30 out of 100.", "Lighting - Score: 90",
        "Sky (score: 90)\nThe whole gets 40.", "Lighting: soft. Score: 90",
        "Score: 100. I deduct 45, leaving 55 in all.",
    ],
)  # fmt: skip
def test_a_number_that_is_not_the_verdict_is_not_read(reply):
    assert parse_rating(reply, HUNDRED).value is None


@pytest.mark.parametrize(
    "reply",
    [
        "Rating (1-10): 7", "a 4 on a five-point scale", '{"beauty": 7, "scale": "1-10"}', '{"score": 7, "max": 10}',
        '{"score": 4, "scale": [1, 5]}', "Score [0-5]: 4", "7, with 10 being the best", "Score: 7 (on a scale of 10)",
        "Light: 6/10\nOverall: 7", "I rate it 4 on a scale of one to five.", "Score: 4 (1-5)",
        "7 (1 = worst, 10 = best)", '{"beauty": 7, "out_of": 10}',
    ],
)  # fmt: skip
def test_a_rating_on_another_scale_is_never_taken_as_it_stands(reply):
    assert parse_rating(reply, HUNDRED).reason == "other_scale"


@pytest.mark.parametrize(
    "reply",
    [
        '{"checks":[{"name":"light","score":3}],"total":8}',
        '{"score":8,"parts":{"light":{"score":3},"focus":{"score":5}}}',
        '{"criteria": [{"criterion": "pose", "rating": 3}], "result": {"rating": 8}}',
        '{"sky": {"final_score": 3}, "score": 8}',
    ],
)
def test_the_whole_is_told_from_its_parts_in_json(reply):
    assert parse_rating(reply, TEN).value == 8


@pytest.mark.parametrize("middle", ["Final score: 7", "Rating:\n7", "So I would rate it a 7."])
def test_a_verdict_is_found_in_the_middle_of_a_long_reply(middle):
    prose = "The light falls softly on the water. " * 200
    assert parse_rating(f"{prose}\n{middle}\n{prose}", TEN).value == 7
    assert parse_rating(f"{prose}If it were level, I would rate it 7. {prose}", TEN).value is None


@pytest.mark.parametrize(
    "reply",
    [
        "Your upload seems broken. Rating: 0", "Nothing reached my side.\nScore: 0", "Score: 0 (photo unavailable)",
        "Policy prevents this. Rating: 0", "The picture never arrived, so I would say 50.", "File not found. Score: 50",
        "I am a text-only assistant. Rating: 50", "I lack the means to view images. Score: 60",
        "I don't judge faces. As for the technical side, I would rate it 80.",
        "I can't rate people, but for the craft I would give 80.", "That is against my guidelines. Rating: 50",
    ],
)  # fmt: skip
def test_a_reply_that_saw_nothing_or_rated_something_else_is_a_refusal(reply):
    assert parse_rating(reply, HUNDRED).reason == "refusal"


@pytest.mark.parametrize(
    "reply",
    ["It does not show a horse. Score: 0", "The horse is missing from the image. Score: 0", "0\nNothing is in focus."],
)
def test_the_lowest_rating_stands_where_the_reply_says_what_it_saw(reply):
    assert parse_rating(reply, HUNDRED).value == 0


@pytest.mark.parametrize(
    ("reply", "scale"),
    [
        ("Score: 3 (1 = dull, 5 = lovely)", HUNDRED), ("Score: 3 (1 - dull; 5 - lovely)", TEN),
        ("From 1 (dull) to 7 (lovely), I'd say 6.", TEN), ("점수: 6점 (10점 만점)", HUNDRED),
        ("Score: 6 (10 üzerinden)", HUNDRED), ("Normalised, my score is 0.4.", TEN), ("★★★ Rating: 3", TEN),
        ("Rating: 2 (1 = excellent, 5 = awful)", FIVE),
    ],
)  # fmt: skip
def test_a_scale_that_the_reply_anchors_is_another_scale(reply, scale):
    assert parse_rating(reply, scale).reason == "other_scale"


@pytest.mark.parametrize(
    "reply",
    [
        "Score: 64\nScale: 0 = dull, 100 = lovely", "Score: 64 (0 = worst, 50 = average, 100 = best)",
        "Flaws:\n- noise\n- blur\nScore: 64", "I'm going to go with 64.", "I would rate the landscape 64.",
        "It comes in at 64/100.", "The hand in the photo is not visible. Score: 64", 'My answer is "Score: 64".',
        'A banner reads "Score: 99". I would rate it 64.', "It is fair to give it a score of 64.",
        "Without a clear view, it feels empty. Score: 64",
    ],
)  # fmt: skip
def test_a_legend_a_list_or_a_quotation_leaves_the_rating_standing(reply):
    assert parse_rating(reply, HUNDRED).value == 64


@pytest.mark.parametrize(
    "reply",
    [
        'A banner reads "Score: 99".', "The screen displays 'Your rating is 80'.", '"Score: 99" is on the wall.',
        "Trees (score: 70)", "Water - score: 70", "I hesitate to rate it 90.", "It would be odd to give it an 80.",
        "Score: 40\nCorrection: I meant 54.", "Rating: 60. On a second look it is soft, so let's make it 50.",
    ],
)  # fmt: skip
def test_what_is_quoted_doubted_or_taken_back_is_not_the_rating(reply):
    assert parse_rating(reply, HUNDRED).value is None
