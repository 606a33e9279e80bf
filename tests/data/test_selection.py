import pytest

from asyncbench.core.errors import SetupError
from tests.data.making import keys, notices, rate, touch, write


@pytest.fixture
def table(tmp_path):
    """Each image is rated in two subsets, and most truths are low."""
    touch(tmp_path, *(f"{n}.png" for n in range(120)))

    def make(numbers=range(100)):
        rows = [f"{n}.png,{kind},{10 * (n / 100) ** 3 % 10},Rate {kind}" for n in numbers for kind in "xy"]
        return write(tmp_path / "t.csv", "\n".join(["image,kind,score,prompt", *rows]))

    return make


def pick(path, **options):
    return rate(path, prompt=None, scale=(0, 10), subset_column="kind", **options)


def test_a_limit_is_a_seeded_sample_of_each_subset_that_a_larger_one_holds(table):
    small, large = pick(table(), limit=5), pick(table(), limit=20)
    assert sorted(item.subset for item in small.items) == ["x"] * 5 + ["y"] * 5
    assert set(keys(small)) < set(keys(large))
    assert keys(large) == [key for key in keys(pick(table())) if key in keys(large)]
    assert keys(small) != keys(pick(table(), limit=5, seed=1))
    assert set(keys(pick(table(), limit=5, subset="X"))) < set(keys(small))


def test_other_rows_disturb_the_sample_only_by_entering_it(table):
    before = set(keys(pick(table(), limit=20)))
    assert set(keys(pick(table(reversed(range(100))), limit=20))) == before
    after = pick(table(range(120)), limit=20)
    assert {item.key for item in after.items if int(item.image[:-4]) < 100} < before


def test_shots_are_spread_over_the_scale_and_their_images_are_never_asked_about(table):
    dataset = pick(table(), shots=4)
    for subset in "xy":
        assert sorted(shot.truth // 2.43 for shot in dataset.shots if shot.subset == subset) == [0, 1, 2, 3]
    shown = {shot.image for shot in dataset.shots}
    assert {item.image for item in dataset.items} == {f"{n}.png" for n in range(100)} - shown
    assert f"{2 * len(shown)} rows" in notices(dataset)["rows_set_aside"]
    assert pick(table(), shots=4, limit=3).shots == dataset.shots
    assert pick(table(), shots=4, seed=1).shots != dataset.shots


def test_stored_shots_are_kept_when_the_table_changes(table, tmp_path):
    stored = pick(table(), shots=4, seed=1).shots
    dataset = pick(table(range(120)), shots=4, stored=stored)
    assert dataset.shots == stored
    assert not {shot.image for shot in stored} & {item.image for item in dataset.items}
    (tmp_path / stored[0].image).unlink()
    with pytest.raises(SetupError, match="as an example, but it is not in"):
        pick(table(), shots=4, stored=stored, skip_missing=True)


def test_a_subset_that_joins_a_run_gets_shots_of_its_own(table):
    stored = pick(table(), shots=2, subset="x").shots
    shots = pick(table(), shots=2, stored=stored).shots
    assert shots[:2] == stored
    assert [shot.subset for shot in shots[2:]] == ["y", "y"]
