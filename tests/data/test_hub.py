import shutil

import pytest

from asyncbench.config.options import LoadOptions
from asyncbench.core.errors import SetupError
from asyncbench.datasets.hub import is_hub_layout, open_data_set, read_split
from asyncbench.datasets.loading import load_dataset
from asyncbench.images.store import ImageStore
from tests.data.making import PROMPT, rate, write
from tests.data.pictures import parquet, picture

ADDRESS = "hf://datasets/lab/photos"


def shard(*scores):
    return parquet([{"image": {"bytes": picture(score), "path": None}, "score": score} for score in scores])


SHARDED = {
    "data/test-00000-of-00002.parquet": shard(1, 2),
    "data/test-00001-of-00002.parquet": shard(3),
    "data/train-00000-of-00001.parquet": shard(4),
    "metadata_test.jsonl": '{"image": "images/a.jpg", "score": 9}',
    "images/a.jpg": picture(9),
}
CARD = """---
configs:
- config_name: day
  data_files:
  - {split: easy, path: "files/a*.parquet"}
  - {split: hard, path: ["files/b.parquet"]}
- config_name: night
  data_files: files/c.parquet
---
# Photos
"""
CARDED = {"README.md": CARD} | {f"files/{name}.parquet": shard(n) for n, name in enumerate("abc", 1)}
FOLDERS = {"day/test-00000-of-00001.parquet": shard(1), "night/test-00000-of-00001.parquet": shard(2)}
CONVERTED = {
    f"default/{split}/0000.parquet": shard(score)
    for score, split in enumerate(["dev", "validation", "testmini", "partial-test", "train-part0", "train-part1"], 1)
}
PICTURES = {"train/a.jpg": picture(1), "test/b [1].jpg": picture(2)}
BESIDE = PICTURES | {
    "train/metadata.csv": "file_name,score\na.jpg,1",
    "test/metadata.jsonl": '{"file_name": "b [1].jpg", "score": 2}',
}
ABOVE = PICTURES | {"metadata.parquet": parquet([{"file_name": n, "score": s} for s, n in enumerate(PICTURES, 1)])}


def clone(folder, files):
    for name, content in files.items():
        write(folder / name, content)
    return folder


def scores(location, revision=None, **options):
    """Each item's picture is checked against its score."""
    dataset = load_dataset(str(location), LoadOptions(prompt=PROMPT, **options), revision=revision)
    for item in dataset.items:
        assert ImageStore(dataset.image_root).read(item.images[0]) == picture(int(item.truth))
    return [int(item.truth) for item in dataset.items]


@pytest.mark.parametrize(
    ("files", "inner", "split", "expected", "fetched"),
    [
        (SHARDED, "", None, [1, 2, 3], list(SHARDED)[:2]),
        (SHARDED, "/data", "training", [4], list(SHARDED)[2:3]),
        (SHARDED, "/data/test-00001-of-00002.parquet", None, [3], list(SHARDED)[1:2]),
        (SHARDED, "/metadata_test.jsonl", None, [9], list(SHARDED)[3:]),
        (CARDED, "/day", "hard", [2], ["README.md", "files/b.parquet"]),
        (CARDED, "/night", None, [3], ["README.md", "files/c.parquet"]),
        (FOLDERS, "/night", None, [2], list(FOLDERS)[1:]),
        ({"en/val/0000.parquet": shard(1), "en/train/0000.parquet": shard(2)}, "", "dev", [1], ["en/val/0000.parquet"]),
        (CONVERTED, "", "validation", [2], list(CONVERTED)[1:2]),
        (CONVERTED, "", "testmini", [3], list(CONVERTED)[2:3]),
        (CONVERTED, "", "partial-test", [4], list(CONVERTED)[3:4]),
        (CONVERTED, "/default", "train", [5, 6], list(CONVERTED)[4:]),
        (BESIDE, "", None, [2], ["test/metadata.jsonl", "test/b [1].jpg"]),
        (ABOVE, "", "train", [1], ["metadata.parquet", "train/a.jpg"]),
    ],
)
def test_only_the_split_is_downloaded_and_a_clone_reads_the_same(hub, tmp_path, files, inner, split, expected, fetched):
    hub.publish("lab/photos", files)
    assert scores(ADDRESS + inner, split=split) == expected
    assert sorted(hub.fetched) == sorted(fetched)
    folder = clone(tmp_path / "clone", files)
    assert is_hub_layout(folder)
    assert scores(f"{folder}{inner}", split=split) == expected


@pytest.mark.parametrize(
    ("files", "inner", "split", "message"),
    [
        (SHARDED, "", "dev", "no split 'dev'. Give --split one of: test, train"),
        (CARDED, "", None, "several configurations: day, night.*photos/day"),
        (CARDED, "/day", None, "several splits. Give --split one of: easy, hard"),
        (CARDED, "/dusk", None, "configurations are: day, night"),
        (CONVERTED, "", None, "first 5 GB.*--split partial-test"),
        ({"en/partial-train/0000.parquet": shard(1)}, "", None, "--split partial-train"),
        (FOLDERS, "", None, "several configurations: day, night"),
        ({"a.csv": "image\na.jpg", "b.csv": "name\nb"}, "", None, "different columns"),
        (dict(list(SHARDED.items())[1:]), "", None, "1 of its 2 shards"),
        (SHARDED, "@v2", None, "HTTP 404.*revision"),
    ],
)
def test_a_doubtful_address_gets_the_choices(hub, files, inner, split, message):
    hub.publish("lab/photos", files)
    with pytest.raises(SetupError, match=message):
        rate(ADDRESS + inner, split=split)


def test_a_recorded_commit_gives_the_same_rows_after_the_data_set_changes(hub):
    first = hub.publish("lab/photos", SHARDED)
    assert rate(ADDRESS).benchmark.revision == first
    second = hub.publish("lab/photos", {"data/test-00000-of-00001.parquet": shard(7)})
    assert (rate(ADDRESS).benchmark.revision, scores(ADDRESS)) == (second, [7])
    hub.requests = 0
    assert scores(ADDRESS, revision=first) == scores(f"{ADDRESS}@{first}") == [1, 2, 3]
    assert hub.requests == 0


def test_with_no_network_the_cache_serves_and_what_it_lacks_is_named(hub):
    commit = hub.publish("lab/photos", SHARDED)
    root = rate(ADDRESS).image_root
    hub.stop()
    assert (rate(ADDRESS).benchmark.revision, scores(ADDRESS)) == (commit, [1, 2, 3])
    with pytest.raises(SetupError, match=r"hf download lab/photos --repo-type dataset.* give that folder"):
        rate(ADDRESS, split="train")
    with pytest.raises(SetupError, match=r"network.*hf download lab/other"):
        rate("hf://datasets/lab/other")
    (root / "data/test-00001-of-00002.parquet").unlink()
    with pytest.raises(SetupError, match="could not be downloaded"):
        rate(ADDRESS)


def test_what_another_program_downloaded_serves_with_no_network(hub):
    from huggingface_hub import snapshot_download

    hub.publish("lab/photos", SHARDED)
    snapshot_download("lab/photos", repo_type="dataset")
    hub.stop()
    shutil.rmtree(hub.home / "assets", ignore_errors=True)
    assert scores(ADDRESS) == [1, 2, 3]


def test_a_private_data_set_takes_the_token(hub, monkeypatch):
    hub.publish("lab/photos", SHARDED)
    hub.token = "hf_made_up"
    with pytest.raises(SetupError, match=r"HTTP 401.*HF_TOKEN"):
        rate(ADDRESS)
    monkeypatch.setenv("HF_TOKEN", hub.token)
    assert scores(ADDRESS) == [1, 2, 3]


def test_only_the_pictures_of_the_sample_and_its_shots_are_downloaded(hub):
    listed = "file_name,score\n" + "".join(f"{n}.jpg,{n}\n" for n in range(9))
    hub.publish("lab/photos", {"metadata.csv": listed} | {f"{n}.jpg": picture(n) for n in range(9)})
    sample = scores(ADDRESS, limit=2)
    assert sorted(hub.fetched) == [*(f"{n}.jpg" for n in sample), "metadata.csv"]
    dataset = rate(ADDRESS, limit=2, shots=1, truth_scale=(0, 10))
    assert (dataset.image_root / dataset.shots[0].image).is_file() and len(hub.fetched) < 6


def test_a_row_of_joined_shards_is_placed_in_its_own_file(tmp_path):
    table = read_split(open_data_set(str(clone(tmp_path, SHARDED))))
    assert table.place(2, "score").endswith("test-00001-of-00002.parquet, row 1, column 'score'")


def test_pictures_with_no_metadata_are_labelled_by_their_folders(hub):
    hub.publish("lab/photos", {"test/cat/a.jpg": picture(1), "test/dog/b.jpg": picture(2), "train/cat/c.jpg": b"c"})
    assert [item.fields for item in rate(ADDRESS).items] == [
        {"image": "test/cat/a.jpg", "label": "cat"},
        {"image": "test/dog/b.jpg", "label": "dog"},
    ]
    assert sorted(hub.fetched) == ["test/cat/a.jpg", "test/dog/b.jpg"]


def test_a_folder_of_pictures_stays_one_though_a_table_lies_in_it(tmp_path):
    files = PICTURES | {"export.parquet": shard(1), "metadata.csv": "camera,iso\na,100", "README.md": "# Holiday"}
    assert not is_hub_layout(clone(tmp_path, files))
