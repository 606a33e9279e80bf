import shutil
import unicodedata

import pytest

from asyncbench.core.errors import SetupError
from tests.data.making import PROMPT, ideal_answer, keys, load, notices, rate, touch, write


@pytest.fixture
def table(tmp_path):
    touch(tmp_path, "a.png", "b.png", "c.png")
    return lambda content, name="t.csv": write(tmp_path / name, content)


@pytest.fixture
def ratings(table):
    return table("id,image,kind,score\n007,a.png,cat,2.50\n008,b.png,dog,9\n009,c.png,cat,\n")


def test_a_row_becomes_an_item_with_its_columns_as_typed(ratings, monkeypatch):
    monkeypatch.chdir(ratings.parent)
    dataset = rate("t.csv", subset_column="Kind", cluster_column="id")
    first = dataset.items[0]
    assert (first.image, first.prompt, first.scale, first.subset) == ("a.png", PROMPT, (0, 10), "cat")
    assert first.fields == {"id": "007", "image": "a.png", "kind": "cat", "score": "2.50"}
    assert [(item.truth, item.cluster) for item in dataset.items] == [(2.5, "007"), (9, "008"), (None, "009")]
    assert dataset.image_root == ratings.parent.resolve()
    assert (dataset.benchmark.name, dataset.benchmark.title) == ("table", "t")
    assert first.prompt is dataset.items[1].prompt


def test_a_table_without_truths_and_a_plain_folder_are_labelled(table, tmp_path):
    dataset = rate(table("image,beauty\na.png,3\n"))
    assert dataset.items[0].truth is None
    assert "--truth-column" in notices(dataset)["no_truth_column"]
    touch(tmp_path, "trip/京都 1.JPG", ".hidden/x.png", "._a.png")
    assert keys(rate(tmp_path)) == ["a.png", "b.png", "c.png", "trip/京都 1.JPG"]


def test_a_prompt_fills_in_columns_and_keeps_other_braces(ratings):
    dataset = rate(ratings, prompt='Rate this {Kind} from 0 to 10 as {"score": 5} or \\boxed{n}.')
    assert dataset.items[1].prompt == 'Rate this dog from 0 to 10 as {"score": 5} or \\boxed{n}.'


@pytest.mark.parametrize(
    ("prompt", "scale"),
    [
        ("Rate it from 0 (worst) to 100 (best).", (0, 100)),
        ("A number between -3 and 3, please.", (-3, 3)),
        ("Use a 1–7 scale, and explain in 2-3 sentences.", (1, 7)),
        ("On a 1-to-5 scale? Reply from 1 to 5.", (1, 5)),
        ("From 0.0 to 1.0.", (0, 1)),
        ("How much would people aged 18-25 like it, from 1 to 5?", (1, 5)),
        ("It was taken in 1990-1995, for children aged 1 to 3. Rate it 0-10.", (0, 10)),
        ("Give a score from 50 to 150.", (50, 150)),
    ],
)
def test_the_scale_is_taken_from_a_prompt_that_states_one_range(ratings, prompt, scale):
    dataset = rate(ratings, prompt=prompt)
    assert dataset.items[0].scale == scale
    assert "scale_from_prompt" in notices(dataset)


@pytest.mark.parametrize(
    "prompt",
    [
        "Rate its appeal to people aged 18-25.",
        "Rate this photo, taken with a 24-70 zoom.",
        "Rate it for 1-2 year olds.",
        "Rate it: 1-3 is poor, 4-6 fair and 7-10 good.",
    ],
)
def test_a_range_that_is_not_the_scale_is_not_taken_for_it(ratings, prompt):
    with pytest.raises(SetupError, match="--scale"):
        rate(ratings, prompt=prompt)


@pytest.mark.parametrize("attributes", [["beauty"], ["beauty", "sharpness"]])
def test_an_attribute_is_asked_on_the_scale_of_the_users_own_words(ratings, attributes):
    def asked(prompt):
        return rate(ratings, prompt=prompt, attribute=attributes).items[0]

    item = asked("Use a scale from 1 to 5.")
    assert item.scale == (1, 5) and "100" not in item.prompt
    assert asked("The viewers are aged 18-25.").scale == (0, 100)
    with pytest.raises(SetupError, match="--scale"):
        asked("Use a seven-point scale.")


def test_truths_share_the_scale_only_where_that_is_plausible(ratings):
    def truth_scale(**options):
        dataset = rate(ratings, prompt="Rate it.", **options)
        return dataset.benchmark.subsets["all"].truth_scale, "truth_scale_unknown" in notices(dataset)

    assert truth_scale(scale=(1, 9)) == ((1, 9), False)
    assert truth_scale(scale=(0, 10)) == (None, True)
    assert truth_scale(scale=(0, 100)) == (None, True)
    assert truth_scale(scale=(1, 5)) == (None, True)
    assert truth_scale(scale=(0, 100), truth_scale=(1, 9)) == ((1, 9), False)


def test_a_token_rating_wraps_the_prompt_and_has_a_token_as_its_target(ratings):
    dataset = rate(ratings, rating="tokens", truth_scale=(0, 10))
    assert PROMPT in dataset.items[0].prompt
    assert "excellent" in dataset.items[0].prompt.lower()
    assert "token_protocol" in notices(dataset)
    assert ideal_answer(dataset.items[0], dataset.benchmark, "words") == "poor"
    assert ideal_answer(dataset.items[0], dataset.benchmark) == "2.5"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prompt": None}, 'needs a prompt.*--prompt "Rate'),
        ({"prompt": "Rate it, in 1-2 words."}, "--scale 0 100"),
        ({"prompt": "From 0 to 10, where 0-3 is bad."}, "--scale 0 100"),
        ({"prompt": "Is {score} right? 0 to 10"}, "show the model the truth"),
        ({"prompt": "Rate this {knid}s {kinds} from 0 to 10"}, "Did you mean {kind}"),
        ({"prompt_file": "p.txt"}, "not both"),
        ({"prompt": None, "prompt_file": "absent.txt"}, "absent.txt can't be read"),
        ({"truth_column": "mos"}, "no column 'mos'"),
        ({"truth_scale": (1, 7)}, "row 3, column 'score': 9 is off"),
        ({"subset": "cat"}, "no subset 'cat'"),
        ({"split": "test"}, "--split can't be used"),
        ({"data": "x"}, "--data can't be used"),
        ({"sheet": "x"}, "--sheet is for workbooks"),
        ({"levels": "digits"}, "Add --rating tokens"),
        ({"images": "absent"}, "not a folder"),
        ({"shots": 3}, "2 with a truth"),
        ({"shots": 1, "prompt": "Rate it from 0 to 100."}, "--truth-scale"),
    ],
)
def test_a_wrong_set_up_is_refused_with_its_remedy(ratings, options, message):
    with pytest.raises(SetupError, match=message):
        rate(ratings, **options)


def test_subsets_that_differ_only_in_spelling_are_refused(table):
    with pytest.raises(SetupError, match=r"row 3.*'Cat ?' and 'cat'"):
        rate(table("image,kind\na.png,cat\nb.png,Cat\n"), subset_column="kind")
    assert list(rate(table("image,kind\na.png,1\nb.png,-1\n"), subset_column="kind").benchmark.subsets) == [
        "1",
        "-1",
    ]


@pytest.mark.parametrize("typed", [".\\Pics\\é.v2.JPG", "pics/É.v2.jpg", "Pics/é.v2"])
def test_an_image_is_found_however_its_name_is_typed(table, tmp_path, typed):
    stored = unicodedata.normalize("NFD", "Pics/é.v2.JPG")
    touch(tmp_path, stored, "Pics/é.v2.txt")
    dataset = rate(table(f"image\n{typed}\n"))
    assert {item.image for item in dataset.items} == {stored}


def test_a_name_that_fits_two_files_is_refused(table, tmp_path):
    touch(tmp_path, "a.jpg")
    with pytest.raises(SetupError, match=r"row 2, column 'image': 'a' fits 'a.jpg' and 'a.png'"):
        rate(table("image\na\n"))


def test_a_missing_image_stops_the_run_unless_it_is_to_be_skipped(table):
    path = table("image,score\na.png,1\nbb.png,2\n,3\n")
    with pytest.raises(SetupError, match=r"row 3.*'bb.png'.*nearest files are 'b.png'.*2 of 3.*--skip-missing"):
        rate(path)
    dataset = rate(path, skip_missing=True)
    assert keys(dataset) == ["a.png"]
    assert "2 of 3" in notices(dataset)["skipped_rows"]


def test_keys_survive_added_and_reordered_rows_and_a_corrected_truth(table):
    def key_by_prompt(rows):
        dataset = rate(table("image,aspect,score\n" + rows), prompt="Rate the {aspect} from 0 to 10")
        return {(item.image, item.prompt): item.key for item in dataset.items}

    before = key_by_prompt("a.png,colour,1\nb.png,colour,2\n")
    after = key_by_prompt("a.png,light,5\nb.png,colour,3\nc.png,colour,4\na.png,colour,1\n")
    assert before.items() < after.items()
    assert len(set(after.values())) == 4


def test_rows_of_one_image_are_one_item_or_else_one_cluster(table):
    repeated = table("image,score,set\na.png,1,x\nb.png,2,x\na.png,3,y\n")
    assert [(item.key, item.truth) for item in rate(repeated).items] == [("a.png", 2), ("b.png", 2)]
    apart = rate(repeated, subset_column="set")
    assert (len(set(keys(apart))), [item.cluster for item in apart.items]) == (3, ["a.png", None, "a.png"])
    assert [item.cluster for item in rate(table("image\na.png\nb.png\n")).items] == [None, None]


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_keys_survive_a_move_when_the_table_holds_absolute_paths(tmp_path, move):
    old = tmp_path / "old"
    touch(old, "cats/1.png", "dogs/1.png")
    before = rate(write(old / "t.csv", f"image\n{old}/cats/1.png\n{old}/dogs/1.png\n"))
    move(old, tmp_path / "new")
    after = rate(tmp_path / "new/t.csv")
    assert keys(before) == keys(after) == ["cats/1.png", "dogs/1.png"]
    assert all((after.image_root / item.image).is_file() for item in after.items)


def test_keys_survive_a_move_of_images_that_lie_elsewhere(tmp_path):
    found = []
    for home in ("disk1/pics", "disk2/photos"):
        paths = [tmp_path / home / name for name in ("cats/1.png", "dogs/1.png", "2.png")]
        touch(tmp_path, *paths)
        found.append(keys(rate(write(tmp_path / "tables/t.csv", "\n".join(["image", *map(str, paths)])))))
    assert found == [["cats/1.png", "dogs/1.png", "2.png"]] * 2


def test_a_path_from_another_computer_is_found_beside_the_table(table, tmp_path):
    touch(tmp_path, "pics/x.png")
    dataset = rate(table("image\nC:\\Users\\Ann\\study\\pics\\x.png\n"))
    assert dataset.items[0].image == "pics/x.png"
    assert "C:/Users/Ann/study/pics/" in notices(dataset)["relocated_images"]
    with pytest.raises(SetupError, match="there is no image"):
        rate(table("image\nD:\\before\\a.png\nD:\\after\\a.png\n"))


def test_options_come_from_columns_or_the_question_and_answers_by_letter_or_text(table):
    rows = [
        {"image": "a.png", "question": "<image>\nSharp?", "A": "Yes", "B": "No", "C": None, "answer": "no"},
        {"image": "a.png", "question": "Noise? (A) None (B) Some", "answer": "None"},
        {"image": "b.png", "question": "How many?", "A": 1, "B": 2.0, "C": 3, "answer": 2},
        {"image": "b.png", "question": "Dark?\nA. Yes\nB. No", "answer": "(b)"},
        {"image": "c.png", "question": "Dark?\nA. Yes\nB. No", "answer": "A. Yes"},
        {"image": "c.png", "question": "Warm?\nA. Yes\nB. No", "answer": None},
    ]
    dataset = load(table(rows, "t.jsonl"))
    assert [item.truth for item in dataset.items] == ["B", "A", "B", "B", "A", None]
    assert dataset.items[0].prompt.startswith("Sharp?\nA. Yes\nB. No\n\n")
    assert dataset.items[1].prompt.startswith("Noise? (A) None (B) Some\n\n")
    assert dataset.items[2].options == {"A": "1", "B": "2", "C": "3"}
    assert [item.cluster for item in dataset.items[:3]] == ["a.png", "a.png", "b.png"]
    assert dataset.benchmark.metric == "accuracy"
    assert load(table(rows, "t.jsonl"), prompt="Letter!").items[3].prompt == "Dark?\nA. Yes\nB. No\n\nLetter!"
    assert load(table(rows, "t.jsonl"), prompt="Q: {question}").items[3].prompt == "Q: Dark?\nA. Yes\nB. No"


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ("Sharp?,Yes,No,,C", {}, "row 2, column 'answer': 'C' is not one of the options"),
        ("Sharp?,Yes,No,,A. No", {}, "not one of the options"),
        ("Sharp?,Yes,,No,A", {}, "column 'B' is empty"),
        ("Sharp?,,,,A", {}, "no options were found"),
        (",Yes,No,,A", {}, "column 'question' is empty"),
        ("Sharp?,Yes,No,,A", {"rating": "tokens"}, "all questions"),
        ("Sharp?,Yes,No,,A", {"scale": (0, 1)}, "has no scale"),
        ("Sharp?,Yes,No,,A", {"prompt": "It is {answer}"}, "the truth"),
    ],
)
def test_a_faulty_question_is_refused(table, row, options, message):
    with pytest.raises(SetupError, match=message):
        load(table(f"image,question,A,B,C,answer\na.png,{row}\n"), **options)


def test_oasis_runs_as_published(reference_data):
    oasis = reference_data / "oasis"
    options = {"image_column": "Theme", "images": oasis / "images", "skip_missing": True}
    published = rate(oasis / "OASIS.csv", truth_column="Valence_mean", **options)
    clean = rate(oasis / "ratings.csv", truth_column="valence")
    assert len(published.items) == 160
    assert {f"images/{i.image}": i.truth for i in published.items} == {i.image: i.truth for i in clean.items}
    with pytest.raises(SetupError, match=r"no image 'Acorns1'.*nearest files are 'Acorns \d.jpg'"):
        rate(oasis / "means_per_image.csv", truth_column="beauty_mean", **options)
