import json
from collections import Counter

import pytest

from asyncbench.core.errors import SetupError
from tests.data.making import ideal_answer, keys, load, notices, touch, write

ANSWERS = {
    "Aesthetics": ["medium 5.000", "very low 1.250"],
    "Funniness": ["very high 10.000", "low 4.999"],
    "Emotional_Valence": ["negative -1.000", "neutral 0.000"],
    "Memorability": ["very low 0.000", "high 0.650"],
}


def rows(first):
    return [
        (f"{subset}/{first + n:06}.jpg", f"<image>  \nJudge {subset}, wording {n}.", answer)
        for subset, answers in ANSWERS.items()
        for n, answer in enumerate(answers)
    ]


def hub_layout(folder, split="test", score=float):
    own = rows(800 if split == "test" else 0)
    touch(folder / "images", *(image for image, _, _ in own))
    records = [{"image": f"images/{i}", "prompt": p, "score": score(float(a.split()[-1]))} for i, p, a in own]
    return write(folder / f"metadata_{split}.jsonl", records)


def repository_layout(folder):
    touch(folder / "pictures", *(image for image, _, _ in rows(800)))
    for subset, answers in ANSWERS.items():
        messages = [
            [
                {
                    "role": "user",
                    "content": [{"type": "image", "image": image}, {"type": "text", "text": prompt}],
                }
            ]
            for image, prompt, _ in rows(800)
            if image.startswith(subset)
        ]
        write(folder / f"test_msg_file/{subset}/{subset}_messages.json", messages)
        write(folder / f"test_msg_file/{subset}/{subset}_scores.json", answers)


def tuning_layout(folder):
    touch(folder / "images", *(image for image, _, _ in rows(0)))
    records = [
        {
            "image": [image],
            "conversations": [{"from": "human", "value": prompt}, {"from": "gpt", "value": answer}],
        }
        for image, prompt, answer in rows(0)
    ]
    return write(folder / "original_cognition.json", records)


def ideal_answers(dataset):
    return [ideal_answer(item, dataset.benchmark) for item in dataset.items]


def test_every_layout_gives_the_same_items(tmp_path):
    hub_layout(tmp_path / "hub")
    hub_layout(tmp_path / "hub", "train")
    repository_layout(tmp_path / "repo")
    test = load("cogip", data=tmp_path / "hub")
    assert test.items == load("cogip", data=tmp_path / "repo", images=tmp_path / "repo/pictures").items
    assert test.items == load("cogip", data=tmp_path / "hub/metadata_test.jsonl").items
    train = load("cogip", data=tmp_path / "hub", split="train")
    assert train.items == load("cogip", data=tuning_layout(tmp_path / "tuning")).items
    assert len(set(keys(test) + keys(train))) == 16
    assert test.items[1].prompt == "Judge Aesthetics, wording 1."
    assert [item.scale for item in test.items[::2]] == [(0, 10), (0, 10), (-3, 3), (0, 1)]
    assert ideal_answers(test) == [answer for _, _, answer in rows(0)]


def test_truths_on_1_to_10_are_recognised_and_shots_follow_them(tmp_path):
    hub_layout(tmp_path, score=lambda native: 1 + (native + 3) * 1.5)
    tuning_layout(tmp_path)
    dataset = load("cogip", data=tmp_path, subset="emotional valence", shots=2)
    assert dataset.benchmark.subsets["Emotional_Valence"].truth_scale == (1, 10)
    assert "Emotional_Valence" in notices(dataset)["truths_on_1_to_10"]
    assert ideal_answers(dataset) == ANSWERS["Emotional_Valence"]
    assert sorted(ideal_answer(shot, dataset.benchmark) for shot in dataset.shots) == ANSWERS["Emotional_Valence"]
    assert {shot.image for shot in dataset.shots} == {f"Emotional_Valence/00000{n}.jpg" for n in (0, 1)}
    with pytest.raises(SetupError, match=r"Aesthetics run from 7.375 to 13"):
        load("cogip", data=tmp_path)


def test_a_token_rating_names_the_aspect_in_place_of_the_rows_prompt(tmp_path):
    prompt = load("cogip", data=hub_layout(tmp_path), rating="tokens").items[-1].prompt
    assert "memorab" in prompt
    assert "wording" not in prompt


def test_wrong_data_is_refused_with_where_to_get_it(tmp_path):
    for data in (tmp_path, tmp_path / "absent"):
        with pytest.raises(SetupError, match="MLLM_Cognition_Alignment"):
            load("cogip", data=data)
    with pytest.raises(SetupError, match="no files of CogIP-Bench's test split"):
        load("cogip", data=tuning_layout(tmp_path / "tuning"), split="test")
    repository_layout(tmp_path)
    with pytest.raises(SetupError, match=r"8 of 8 rows have no image.*--images"):
        load("cogip", data=tmp_path)
    write(tmp_path / "test_msg_file/Funniness/Funniness_scores.json", ["low 4.000"])
    with pytest.raises(SetupError, match="one score for every row"):
        load("cogip", data=tmp_path)


def test_a_layout_in_json_is_fetched_from_the_hub_too(hub, tmp_path):
    hub_layout(tmp_path / "served")
    hub.publish("me/cogip", hub_layout(tmp_path / "served", "train").parent)
    dataset = load("cogip", data="hf://datasets/me/cogip", subset="Funniness")
    assert hub.fetched == ["metadata_test.jsonl"]  # An empty image needs no request.
    assert sorted(dataset.image_root.glob("*/*")) == [dataset.image_root / f"Funniness/00080{n}.jpg" for n in (0, 1)]


def test_a_parquet_file_of_something_else_hides_no_layout(tmp_path):
    write(tmp_path / "results.parquet", b"")
    assert len(load("cogip", data=hub_layout(tmp_path).parent).items) == 8


def test_the_real_files_load_and_their_answers_are_rebuilt(reference_data, tmp_path):
    data = reference_data / "cogip"
    touch(tmp_path, *(f"{subset}/{n:06}.jpg" for subset in ANSWERS for n in range(1500)))
    test = load("cogip", data=data, images=tmp_path)
    assert list(Counter(item.subset for item in test.items).values()) == [120, 199, 700, 700]
    assert not any("<image>" in item.prompt for item in test.items)
    published = [(data / f"test_msg_file/{s}/{s}_scores.json").read_bytes() for s in ANSWERS]
    assert ideal_answers(test) == [answer for file in published for answer in json.loads(file)]
    assert len(set(keys(load("cogip", data=data, images=tmp_path, split="train")))) == 3200
