import json
from collections import Counter

import pytest

from asyncbench.core.errors import SetupError
from tests.data.making import ideal_answer, keys, load, notices, touch, write

SETS = {
    "IQA/KADID": {"I01_01_01.png": 5, "I01_01_02.png": 2, "I02_01_01.png": 3},
    "IQA/SPAQ": {"1.jpg": 40.2, "2.jpg": 70},
    "IAA/AVA": {"1.jpg": 5.5},
}


@pytest.fixture
def ratings(tmp_path, hub):
    """AVA has its rating file but no images, and nor has the Hub."""
    for place, truths in SETS.items():
        folder = tmp_path / "data/benchmark/VR" / place
        write(folder / f"{folder.name}.json", [{"image": name, "gt_score": s} for name, s in truths.items()])
        if folder.name != "AVA":
            touch(folder / "image", *truths)
    return tmp_path / "data"


def test_the_sets_that_are_there_run_and_the_others_are_named(ratings):
    dataset = load("unipercept-vr", data=ratings)
    assert [item.cluster for item in dataset.items] == [None, None, "KADID/I01", "KADID/I01", "KADID/I02"]
    assert [ideal_answer(item, dataset.benchmark) for item in dataset.items] == [
        "40",
        "70",
        "100",
        "25",
        "50",
    ]
    assert "quality" in dataset.items[0].prompt
    assert len(dataset.benchmark.subsets) == 9
    assert {subset.truth_scale for subset in dataset.benchmark.subsets.values()} == {None}
    assert "Murray" in notices(dataset)["missing_sets"]
    assert "PIPAL: there is no PIPAL.json. Its images come from its publishers, Gu" in notices(dataset)["missing_sets"]
    assert "AVA" not in notices(load("unipercept-vr", data=ratings, subset="iqa"))["missing_sets"]


def test_a_set_that_is_asked_for_by_name_or_partly_there_is_an_error(ratings):
    with pytest.raises(
        SetupError,
        match=r"AVA: .*IQA-PyTorch-Datasets could not be downloaded.*Murray",
    ):
        load("unipercept-vr", data=ratings, subset=["AVA", "SPAQ"])
    (ratings / "benchmark/VR/IQA/SPAQ/image/1.jpg").unlink()
    with pytest.raises(SetupError, match="--skip-missing"):
        load("unipercept-vr", data=ratings)


def test_images_may_lie_elsewhere_under_the_same_keys(ratings, tmp_path):
    touch(tmp_path / "sets/SPAQ", *SETS["IQA/SPAQ"])
    usual = load("unipercept-vr", data=ratings, subset="SPAQ")
    assert keys(load("unipercept-vr", data=ratings, images=tmp_path / "sets")) == keys(usual)
    assert keys(load("unipercept-vr", data=ratings, images=tmp_path / "sets/SPAQ", subset="SPAQ")) == keys(usual)


QUESTIONS = {
    "Level Prediction": "How would you rate the balance?\nA. Low\nB. Medium\nC. High",
    "Yes-No": "Is what is shown sharp? A. Yes B. No",
    "Which": "In which corner is the noise?\nA. Top\nB. Bottom",
    "Why": "Why is it dull?\nA. Haze\nB. What light there is",
}


@pytest.mark.parametrize("top", ["", "UniPercept-Bench-VQA/"])
@pytest.mark.parametrize("image", ["{}/image/1.jpg", "images/{}.jpg"])
def test_questions_images_are_found_without_the_folders_that_their_paths_begin_with(tmp_path, top, image):
    for domain in ("IAA", "IQA"):
        touch(tmp_path, top + image.format(domain))
        row = {"image": f"benchmark/VQA/{image.format(domain)}", "question": QUESTIONS["Why"], "answer": "B"}
        write(tmp_path / f"{top}{domain}/UniPercept-Bench-{domain}.json", [row])
    dataset = load("unipercept-vqa", data=tmp_path)
    found = [dataset.image_root / item.images[0].name for item in dataset.items]
    assert found == [tmp_path / (top + image.format(domain)) for domain in ("IAA", "IQA")]


def test_questions_images_that_are_still_packed_are_said_to_be(tmp_path):
    write_questions(tmp_path, "IAA")
    (tmp_path / "benchmark/VQA/images/1.jpg").rename(tmp_path / "images.zip")
    with pytest.raises(SetupError, match=r"images\.zip"):
        load("unipercept-vqa", data=tmp_path)


def write_questions(data, domain, **extra):
    touch(data, "benchmark/VQA/images/1.jpg")
    rows = [{"image": "benchmark/VQA/images/1.jpg", "question": q, "answer": "B"} | extra for q in QUESTIONS.values()]
    write(data / f"benchmark/VQA/{domain}/UniPercept-Bench-{domain}.json", rows)


def test_questions_are_broken_down_by_category_and_a_derived_template(tmp_path):
    write_questions(tmp_path, "IAA", category="Composition")
    write_questions(tmp_path, "ISTA", source="drawn")
    dataset = load("unipercept-vqa", data=tmp_path)
    assert [item.fields["template"] for item in dataset.items] == [*QUESTIONS] * 2
    assert [item.subset for item in dataset.items] == ["IAA"] * 4 + ["ISTA"] * 4
    assert dataset.benchmark.breakdowns == ("category", "template")
    assert all(tuple(item.fields) == dataset.benchmark.columns for item in dataset.items)
    assert set(notices(dataset)) == {"missing_sets", "derived_templates", "different_rows"}
    assert len(set(keys(dataset))) == 8
    assert {item.cluster for item in dataset.items} == {"benchmark/VQA/images/1.jpg"}


def test_a_template_in_the_files_is_used_as_it_is(tmp_path):
    write_questions(tmp_path, "IQA", question_type="How")
    dataset = load("unipercept-vqa", data=tmp_path, subset="IQA")
    assert dataset.benchmark.breakdowns == ("question_type",)
    assert set(notices(dataset)) == {"no_categories", "different_rows"}


def test_the_real_rating_files_load(reference_data, tmp_path):
    data = reference_data / "unipercept"
    for path in data.rglob("*.json"):
        touch(tmp_path / path.stem, json.loads(path.read_bytes())[0]["image"])
    for path in (*data.rglob("KADID.json"), *data.rglob("ISTA-10K.json")):
        touch(tmp_path / path.stem, *(row["image"] for row in json.loads(path.read_bytes())))
    dataset = load("unipercept-vr", data=data, images=tmp_path, skip_missing=True)
    counts = Counter(item.subset for item in dataset.items)
    assert (len(counts), counts["KADID"], counts["ISTA-10K"]) == (9, 2000, 970)
    assert "of 51,597 rows" in notices(dataset)["skipped_rows"]
    assert len(set(keys(dataset))) == len(dataset.items)
    assert len({item.cluster for item in dataset.items if item.subset == "KADID"}) == 16
