import numpy as np
import pytest
from PIL import Image

from asyncbench.core.errors import SetupError
from asyncbench.datasets.loading import catalogue
from tests.data.making import keys, load, notices


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    def move_to(name):
        monkeypatch.setattr("asyncbench.datasets.starter.user_cache_path", lambda *_, **__: tmp_path / name)

    move_to("cache")
    return move_to


def pixels(dataset, item):
    with Image.open(dataset.image_root / item.image) as image:
        return np.asarray(image.convert("L"), dtype=float)


def roughness(grey):
    return np.sqrt(np.mean(np.diff(grey) ** 2))


def test_the_truths_can_be_measured_in_the_pixels():
    dataset = load("starter")
    assert len(dataset.items) == 40
    assert "not human judgements" in notices(dataset)["synthetic_truths"]
    for subset in ("sharpness", "noise", "density"):
        items = sorted((item for item in dataset.items if item.subset == subset), key=lambda item: item.truth)
        ranks = np.argsort([roughness(pixels(dataset, item)) for item in items])
        assert np.corrcoef(ranks, range(10))[0, 1] > 0.95
    questions = [item for item in dataset.items if item.options]
    assert {item.truth for item in questions} == set("ABCD")
    for item in questions:
        grey = pixels(dataset, item)
        halves = {"left": grey[:, :128], "right": grey[:, 128:], "top": grey[:128], "bottom": grey[128:]}
        extreme = min if "blurred" in item.prompt else max
        assert extreme(halves, key=lambda half: roughness(halves[half])) in item.options[item.truth]


def test_the_seed_alone_decides_the_images(cache_folder):
    first = load("starter", subset="noise")
    cache_folder("another")
    second = load("starter", subset="noise", shots=2)
    assert first.items == second.items
    for item in first.items:
        assert (first.image_root / item.image).read_bytes() == (second.image_root / item.image).read_bytes()
    assert sorted(shot.truth for shot in second.shots) == [25, 75]
    assert not set(keys(first)) & set(keys(load("starter", subset="noise", seed=1)))


def test_a_prompt_of_ones_own_must_fit_the_scale():
    dataset = load("starter", subset="noise", prompt="The {aspect}, {low} to {high}?")
    assert dataset.items[0].prompt == "The amount of noise, 0 to 100?"
    with pytest.raises(SetupError, match="asks for 1 to 5"):
        load("starter", prompt="Rate it from 1 to 5.")


def test_options_and_names_that_do_not_apply_are_refused():
    with pytest.raises(SetupError, match="--data and --scale can't be used with starter"):
        load("starter", data="x", scale=(0, 1))
    with pytest.raises(SetupError, match="did you mean 'cogip'"):
        load("CogIP-B")


def test_the_catalogue_lists_every_built_in_benchmark():
    sizes = {entry["name"]: len(entry["subsets"]) for entry in catalogue()}
    assert sizes.items() >= {"starter": 4, "cogip": 4, "unipercept-vr": 9, "unipercept-vqa": 3, "mmrb2": 2}.items()
