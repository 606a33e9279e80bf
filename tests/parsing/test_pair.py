import pytest

from asyncbench.tasks.parsing import parse_pair

READABLE = {
    "A": [
        "A", " a.", "**A**", "(A)", "[[A]]", "Image A", "image 1", "Image #1.", "The first", "First.", "left",
        "The first one.", "The image on the left.", "Photo one", "A is better", "A is better than B.", "B is worse.",
        "A, because B is blurred.", "A. The light is softer than in B.", '{"winner": "A", "why": "B is dull"}',
        "The first image is more beautiful than the second.", "I prefer the former.", "Image A (the first image)",
        "The second image has lower quality.", "Image 1 is clearly the better one.", "第一张更好。", "A wins.",
        "B is better lit, but A is better overall.", "<answer>Image 1</answer>", "B? No, wait, A.", "A > B",
        "BETTER IMAGE: 1", "Final answer: B < A", "[[A>B]]",
    ],
    "B": [
        "B", "b", "B)", "Option B", "the second", "2nd image", "Right", "The right one is better.", "Image 2",
        "B is better than A", "A is worse", "A is worse than B, so B.", "A is less appealing.", "Answer: Image 2",
        "A beautiful sunset makes the difference. B is better.", "The better image is B.", "The worse one is A.",
        "A better choice is the second image.", "Between A and B, B is better.", "I'd go with B over A.",
        "Image A: blurred.\nImage B: sharp.\n\nB", "Image A: blurred. Image B: sharp. The answer is B.",
        "Both are equally sharp, but B is more beautiful.", "The right answer is B.", "Compared to A, B looks better.",
        "In terms of colour, A is better. Overall, B is better.", "The quality of image 2 is higher.",
        "A is better. Wait, actually B is better.", r"\boxed{\text{B}}", "图B", "Image B is superior to Image A.",
        "Colour: A is better\nLight: A is better\nWinner: B", "The answer is B because A is dull.",
        "Image B is more aesthetically pleasing.", "The one that is more beautiful is B.", "B\nA: dull\nB: vivid",
        "The second is cleaner. [[A<B]]", "[[B>>A]]", "Verdict: Image 1 < Image 2", "a<b", "Best image: Image-2",
        "Image 1 is of higher quality, but the kite is missing.\nOverall best image: Image 2", "Winner: Model B",
        "Best image: 2 (Image 2)", "Image 2 is preferred over Image 1.", "Image 2 matches the caption better.",
        "Image B better fits the prompt.", "Neither is flawless, but I lean towards Image 2.",
        "The two kites are identical. Image 2 suits the caption better.", "Both are equally good, but B is better.",
        "Virtually a tie, but B is better.", "B is better. The lighting is basically a tie.",
        "Lighting: A > B\nVerdict: B", "Model A's image is more appealing.\nModel B is better: [[B>A]]",
    ],
    "tie": [
        "Tie", "A tie.", "It's a tie.", "Both.", "Neither", "Both images are equally beautiful.", "Answer: tie",
        "A and B are the same.", "Neither A nor B is better.", "A is as good as B.", '{"winner": "equal"}',
        "Nothing separates them. [[A=B]]", "Answer: A = B", "Verdict: Image 1 = Image 2", "A = B", "B ≈ A",
        "[[A=B=Good]]", "<answer>left = right</answer>", "A is more appealing.\nFinal verdict: [[A=B=Bad]]",
        "Answer: A is equal to B", "A and B tie.", "Too close to call.",
    ],
}  # fmt: skip

UNREADABLE = {
    "empty": ["", "<think>A</think>"],
    "refusal": [
        "I cannot choose between them.", "I'm unable to compare images of people.", "I can't see the images. Answer: A",
    ],
    "conflict": [
        "A or B", "A/B", "[[A>=B]]", "A\nB", "Answer: A or B", "A is better. B is better.", "A\nThe answer is B.",
        "A is slightly better, but essentially a tie", "B is marginally better, though it is basically a draw.",
        "A is better, but the two are essentially the same.", "B is better, but it is too close to call.",
    ],
    "no_answer": [
        "A dog on a beach.", "A beautiful image.", "Answer: A lovely view", "C", "2", "Image 3", "Image 12", "Yes",
        "Image A shows a dog. Image B shows a cat.", "Image A: blurred. Image B: sharp.", "A is not better.",
        "Image 1\nA dog.\nImage 2\nA cat.", "A is better lit.", "A has more noise.", "B is darker.", "That's right.",
        "The lighting in A is better.", "A is better than B in colour.", "If it were sharp, A would be better.",
        "I don't think A is better.", "First, look at the light.", "The dog on the left is better.",
        "I would not choose A.", "Whether A or B is better depends on taste.", "A second image would be better.",
        "A - blurred. B - sharp.", "AB", "A is better. [[C]]", "The two kites are identical.",
        "Both are equally sharp.",
        "Both are equally beautiful. B has the edge.", "While A is more appealing, it lacks the kite.",
    ],
}  # fmt: skip


@pytest.mark.parametrize(("letter", "reply"), [(key, reply) for key, each in READABLE.items() for reply in each])
def test_reads_the_ways_that_models_name_an_image(letter, reply):
    verdict = parse_pair(reply)
    assert (verdict.value, verdict.reason) == (letter, None)
    assert verdict.rule


@pytest.mark.parametrize(("reason", "reply"), [(key, reply) for key, each in UNREADABLE.items() for reply in each])
def test_gives_up_and_says_why(reason, reply):
    verdict = parse_pair(reply)
    assert (verdict.value, verdict.reason) == (None, reason)


@pytest.mark.parametrize(
    ("reply", "prompt", "letter"),
    [
        ("B is sharper.", "Which image is sharper?", "B"),
        ("B is sharper.", "beauty", None),
        ("A is less funny than B.", "funniness", "B"),
        ("A is noisier.", "Which has more noise?", "A"),
        ("A has more noise.", "Which is better? Consider noise and blur.", None),
        ("Image A is worse, with heavy grain.", "Which image is higher in noise?", None),
        ("I prefer B.", "Which is blurrier?", None),
        ("The better image is B.", "Which image is higher in brightness?", None),
        ("A has lower quality.", "Which has more artifacts?", None),
        ("A is worse.", "Which image is higher in beauty?", "B"),
        ("A is worse.", "Which image is worse?", "A"),
        ("A has less noise.", "Which has less noise?", "A"),
        ("A has more noise.", "Which has less noise?", "B"),
    ],
)
def test_a_comparison_counts_where_it_is_the_one_asked_for(reply, prompt, letter):
    assert parse_pair(reply, prompt=prompt).value == letter


@pytest.mark.parametrize(
    "reply", ["A", "Answer: A", "Image 1", "A is better", "Answer: A or", "They differ.\nA", "Image A\nA dog runs"]
)
def test_a_cut_reply_is_truncated(reply):
    assert parse_pair(reply, truncated=True).reason == "truncated"


@pytest.mark.parametrize("reply", ["B. The light", "Answer: B\nIt has", "B is better because the"])
def test_a_cut_reply_counts_where_its_answer_is_whole(reply):
    assert parse_pair(reply, truncated=True).value == "B"


@pytest.mark.parametrize(
    ("reply", "rule"),
    [
        ("[[A=B=Good]]", "both_good"), ("Both are bad: [[A=B=Bad]]", "both_bad"), ("Both are bad.", "both_bad"),
        ("Verdict: tie (bothbad)", "both_bad"), ("Both are good in places. [[A=B]]", "tagged"),
    ],
)  # fmt: skip
def test_a_tie_says_which_kind_it_is(reply, rule):
    verdict = parse_pair(reply)
    assert (verdict.value, verdict.rule) == ("tie", rule)


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("It is difficult to claim that B is better.", None), ("It is a myth that B is better.", None),
        ("Nobody would say B is better.", None), ("I'd go with A. Wait, I swapped them: B.", None),
        ("It is safe to say that B is better.", "B"), ("It is hard to say, but B is better.", "B"),
        ('A poster says "A is better", but I prefer B.', "B"), ("I find image B more beautiful.", "B"),
        ("B is even better.", "B"), ("B outperforms A.", "B"), ("A is the weaker of the two.", "B"),
    ],
)  # fmt: skip
def test_a_comparison_counts_only_where_the_reply_asserts_it(reply, letter):
    assert parse_pair(reply).value == letter
