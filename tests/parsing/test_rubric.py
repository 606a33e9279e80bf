import pytest

from asyncbench.tasks.parsing import parse_rubric, rubric_reasons

NAMES, SCALE = ("beauty", "colour harmony"), (0, 100)

WHOLE = [
    '{"beauty": 72, "colour harmony": 45}',
    'Here you go:\n```json\n{\n  "Beauty": 72,\n  "COLOUR_HARMONY": 45,\n}\n```\nI hope that helps!',
    "{'beauty': '72', 'colourHarmony': '45/100'}",
    "{beauty: 72.0, colour-harmony: 45}",
    "{“beauty”: 72, “colour harmony”: 45}",
    r'"{\"beauty\": 72, \"colour harmony\": 45}"',
    '{\n"beauty": 72 // 3 flaws\n"colour harmony": 45\n}',
    '{"result": {"scores": {"beauty": 72, "colour_harmony": 45}, "confidence": {"beauty": 9}}}',
    '{"beauty_score": 72, "beauty_reason": "10, at first", "colour_harmony_score": [45], "people": 3}',
    '{"beauty": {"reason": "Score: 10. beauty: 3", "score": 72}, "colour harmony": {"score": 45, "reason": "2"}}',
    '{"beauty": {"reason": "a "big" 5, {odd}", "score": 72}, "colour harmony": {"reason": "x", "Rating": 45}}',
    "{'beauty': {'reason': 'it's 9 o'clock', 'score': 72}, 'colour harmony': {'value': 45, 'max': 100}}",
    '{"beauty": {"colour harmony": 3, "score": 72}, "colour harmony": 45}',
    '[{"name": "Beauty", "score": 72}, {"score": 45, "attribute": "colour_harmony"}, {"name": "x", "score": 1}]',
    '{"scores": {"beauty": 72, "colour harmony": 45}, "reasons": {"beauty": "3, all told"}}',
    '{"beauty": 72}\n{"colour harmony": 45}',
    '"beauty": 72, "colour harmony": 45}',
    '<think>{"beauty": 10}</think><|begin_of_box|>{"beauty": 72, "colour harmony": 45}<|end_of_box|>',
    "beauty: 72\ncolour harmony: 45",
    "Beauty: 72, Colour_harmony: 45.",
    "Here are the scores: beauty=72; colour harmony=45",
    "- **Beauty**: 72/100 - 3 dogs play\n- **Colour Harmony:** 45 (2 reds clash)\n\nOverall score: 60",
    "1. Beauty (0-100): 72\n2. Colour harmony (0-100): 45\nScore: 58",
    "Beauty - 72\nColour harmony – 45",
    "Beauty 72\nColour harmony (45/100): dull",
    "Beauty: 3 dogs in soft light. Score: 72\nColour harmony: Only 2 hues. (45/100)",
    "### Beauty\nReason: 3 dogs.\nScore: 72\n### Light\nScore: 9\n### Colour harmony\n45",
    "beauty:\n  reason: 3 dogs\n  score: 72\ncolour_harmony:\n  score: 45",
    "| Attribute | Score |\n|---|---|\n| Beauty | 72 |\n| Colour harmony | 45 |\n| Overall | 60 |",
    "| # | Name | Why | Score |\n|:-|-|-|-|\n| 1 | Beauty | 3 dogs | 72 |\n| 2 | Colour harmony | dull | 45/100 |",
    "| Beauty | Colour harmony |\n| --- | --- |\n| 72 | 45 |",
    "<beauty>72</beauty><colour_harmony>45</colour_harmony>",
    "Beauty: 72 (fine, though colour harmony: 10 at the edge)\nColour harmony: 45",
]


def read(reply, scale=SCALE, **options):
    verdicts = parse_rubric(reply, NAMES, scale, **options)
    assert tuple(verdicts) == NAMES
    return [verdict.reason or verdict.value for verdict in verdicts.values()]


@pytest.mark.parametrize("reply", WHOLE)
def test_reads_rubrics_as_models_write_them(reply):
    assert read(reply) == [72, 45]


@pytest.mark.parametrize("reply", WHOLE)
def test_no_cut_of_a_rubric_reads_as_another_value(reply):
    for length in range(len(reply) + 1):
        beauty, harmony = read(reply[:length], truncated=True)
        assert beauty in (72, "truncated") and harmony in (45, "truncated"), reply[:length]


@pytest.mark.parametrize("reply", ['{"beauty": 72, "colour harmony": 4', '{"beauty": "72", "col', "Beauty: 72\nColour"])
def test_scores_before_the_cut_stand(reply):
    assert read(reply, truncated=True) == [72, "truncated"]


@pytest.mark.parametrize(
    ("harmony", "reason"),
    [
        ("null", "no_answer"), ('"N/A"', "no_answer"), ("true", "no_answer"), ('"3 reds clash"', "no_answer"),
        ('{"reason": "Score: 45"}', "no_answer"), ("1e1", "no_answer"), ("145", "off_scale"), ("-1", "off_scale"),
        ('"7/10"', "other_scale"), ('{"score": 7, "max": 10}', "other_scale"), ('"40-50"', "conflict"),
        ("[40, 50]", "conflict"), ('40, "Colour Harmony": 50', "conflict"), ("4,5", "conflict"),
        ('"2, maybe 3 reds"', "no_answer"),
    ],
)  # fmt: skip
def test_one_bad_attribute_is_unreadable_alone(harmony, reason):
    assert read(f'{{"beauty": 72, "colour harmony": {harmony}}}') == [72, reason]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("", ["empty"] * 2),
        ("I'm sorry, I can't rate people.", ["refusal"] * 2),
        ("72, 45", ["no_answer"] * 2),
        ("The beauty of 3 dogs.", ["no_answer"] * 2),
        ("Inner beauty: 9\nColour harmony: 40 or 50", ["no_answer", "conflict"]),
        ("Beauty: lovely.\nLight:\nScore: 30", ["no_answer"] * 2),
        ("Beauty:\n1. Soft light\n2. Calm", ["no_answer"] * 2),
        ("Beauty (1-10): 7\nColour harmony (1-10): 4", ["other_scale"] * 2),
        ('Beauty: 60\n{"beauty": 72, "colour harmony": 45}', ["conflict", 45]),
    ],
)
def test_gives_up_and_says_why(reply, expected):
    assert read(reply) == expected


def test_scores_are_read_on_the_scale_that_was_asked():
    assert read('{"beauty": "7/10", "colour harmony": "4,5"}', (0, 10)) == [7, 4.5]
    assert read("Beauty: -2\nColour harmony - 2", (-3, 3)) == [-2, "conflict"]


def test_names_may_be_any_words():
    names = ("score", "Schärfe", "美感", "c++ (style)")
    for reply in (
        '{"Score": 1, "SCHÄRFE": 2, "美感": 3, "c++ (style)": 4}',
        "Score: 1\nSCHÄRFE: 2\n美感：3\nC++ (style): 4",
    ):
        assert [verdict.value for verdict in parse_rubric(reply, names, SCALE).values()] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "reply",
    [
        '{"beauty": {"reason": "3 dogs, in soft light.", "score": 72}, "colour harmony": 45}',
        '[{"name": "beauty", "score": 72, "explanation": "3 dogs,\\u0020in soft light."}]',
        '{"beauty": 72, "beauty_reason": "3 dogs, in soft light.',
        "**Beauty**: 72 - 3 dogs, in soft light.\nColour harmony: 45",
        "Beauty:\n- Reason: 3 dogs, in soft light.\n- Score: 72",
        "| Beauty | 3 dogs, in soft light. | 72 |",
    ],
)
def test_reasons_come_without_their_scores(reply):
    assert rubric_reasons(reply, NAMES) == {"beauty": "3 dogs, in soft light."}


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("- **Beauty**: warm.\n- **Colour harmony**: a little dull.\n\nRating: 40", ["no_answer"] * 2),
        ("Beauty: 72\nColour harmony: hard to say.\nScore: 60", [72, "no_answer"]),
        (
            "1. **Beauty**: Warm. Rating: 30.\n2. **Colour harmony**: Hard to tell.\n"
            "3. **Odd shapes in hands, faces, letters, or other small things**: None. Rating: 50.",
            [30, "no_answer"],
        ),
        ("Beauty: unclear. Odd shapes: none. Rating: 50.\nColour harmony: 45", ["no_answer", 45]),
        ("Image Beauty Rating: 30\nImage Colour Harmony Rating: 20", [30, 20]),
        ("Overall beauty score: 30\nPhoto colour harmony: 20", [30, 20]),
    ],
)
def test_an_attribute_never_takes_anothers_number(reply, expected):
    assert read(reply) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('{"error": "no image", "beauty": 0, "colour harmony": 0}', ["refusal"] * 2),
        ("I can't rate this image.\nBeauty: 50\nColour harmony: 50", ["refusal"] * 2),
        ('{"beauty": {"reason": "I cannot rate people.", "score": 0}, "colour harmony": 45}', ["refusal", 45]),
        ('{"beauty": 7, "colour harmony": 4, "scale": "1-10"}', ["other_scale"] * 2),
        ("On a five-point scale:\nBeauty: 4\nColour harmony: 2", ["other_scale"] * 2),
    ],
)
def test_a_refusal_or_another_scale_holds_for_what_it_is_said_of(reply, expected):
    assert read(reply) == expected


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ("Correction: colour harmony should be 55.", [72, "conflict"]),
        ("The beauty is 60.", ["conflict", 45]),
        ("Actually, swap them: 45 and 72.", ["conflict"] * 2),
        ("The beauty is 72, for its light.", [72, 45]),
    ],
)
def test_a_score_that_prose_gives_differently_is_unread(after, expected):
    assert read(f'{{"beauty": 72, "colour harmony": 45}}\n{after}') == expected


def test_a_lowest_score_that_was_not_assessed_is_unread():
    assert read("Beauty: 72\nColour harmony: 0 (not assessable)") == [72, "refusal"]
    assert read('Nothing arrived. {"beauty": 0, "colour harmony": 0}') == ["refusal"] * 2
