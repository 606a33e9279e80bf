import io
import json
import random
import tarfile
import zipfile
from pathlib import Path

import PIL.Image
import pyarrow
import pyarrow.parquet
import pytest

from tests.harness import read_table, write_table

JUDGE = ("--provider", "python", "--model", "judge.py:rate", "--out", "run")


def grey(level):
    picture = PIL.Image.new("RGB", (32, 32), (level,) * 3)
    picture.paste(PIL.Image.frombytes("RGB", (8, 8), random.Random(level).randbytes(192)))
    picture.save(data := io.BytesIO(), "JPEG", quality=95)
    return data.getvalue()


def write_archive(path, members):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zipped:
            for name, data in members:
                zipped.writestr(name, data)
        return
    with tarfile.open(path, "w") as tar:
        for name, data in members:
            info = tarfile.TarInfo(name)
            info.size, info.mtime = len(data), 1.5
            tar.addfile(info, io.BytesIO(data))


def write_shards(folder, shards, each, image=grey):
    """As img2dataset does: in order of completion, beside a Parquet file that lists the failures too."""
    folder.mkdir(exist_ok=True)
    keys = []
    for shard in range(shards):
        members = []
        for row in random.Random(shard).sample(range(each), each):
            keys.append(key := f"{shard:05}{row:04}")
            level = shard * each + row
            about = {"url": f"https://example.com/{key}", "key": key, "status": "success", "level": level}
            text = json.dumps(about | {"similarity": float("nan")}).encode()
            members += [(f"{key}.jpg", image(level)), (f"{key}.json", text), (f"{key}.txt", f"Grey {level}".encode())]
        write_archive(folder / f"{shard:05}.tar", members)
        pyarrow.parquet.write_table(pyarrow.table({"status": ["failed_to_download"]}), folder / f"{shard:05}.parquet")
        (folder / f"{shard:05}_stats.json").write_text(json.dumps({"count": each + 1}), "utf-8")
    return keys


@pytest.fixture
def rows_of(cli):
    Path("judge.py").write_text("def rate(request):\n    return request.images[0].getpixel((30, 30))[0]\n", "utf-8")

    def run(source, *flags):
        result = cli("run", source, *JUDGE, *flags, "--json").json
        cli("export", "run", "--to", "rows.csv")
        return read_table(Path("rows.csv")), {warning["code"]: warning["message"] for warning in result["warnings"]}

    return run


def test_shards_are_asked_in_their_own_order_with_their_columns_and_nothing_unpacked(rows_of, cli, server, home):
    keys = write_shards(home / "shards", 3, 10)
    before = sorted(Path("shards").iterdir())
    rows, warnings = rows_of("shards", "--truth-column", "level")
    assert [row["key"] for row in rows] == keys and "damaged_shard" not in warnings
    assert all(
        row["caption"] == f"Grey {row['level']}" and float(row["prediction"]) == int(row["level"]) for row in rows
    )
    assert sorted(Path("shards").iterdir()) == before and not list(home.rglob("*.jpg"))

    asking = ("--provider", "openai", "--base-url", server.url(), "--prompt", "Rate {caption} from 0 to 100.")
    for _ in range(2):
        assert cli("run", "shards", *asking, "--concurrency", 1).code == 0
    assert [asked.prompt for asked in server.bought] == [f"Rate {row['caption']} from 0 to 100." for row in rows]


@pytest.mark.parametrize("name", ["photos.tar", "photos.zip"])
def test_a_plain_archive_of_photographs_is_read(rows_of, name):
    names = ["trip/day.1.jpg", "trip/day.2.jpg", f"trip/{'long' * 40}é.jpg"]
    junk = [("__MACOSX/trip/._day.1.jpg", b"junk"), ("README.txt", b"Mine"), ("trip/day.2.TXT", b"\xef\xbb\xbfTwo\r\n")]
    write_archive(Path(name), [*((path, grey(10 * n)) for n, path in enumerate(names)), *junk])
    rows, _ = rows_of(name)
    assert [(row["image"], row["caption"], float(row["prediction"])) for row in rows] == [
        (f"{name}/{path}", "Two" * (n == 1), 10 * n) for n, path in enumerate(names)
    ]


@pytest.mark.parametrize(
    ("harm", "lost"),
    [
        (lambda data, at: data[: at[15].offset_data + 9], range(5, 10)),
        (lambda data, at: data[: at[15].offset], range(5, 10)),
        (lambda data, at: data[: at[16].offset + 100], range(5, 10)),
        (lambda data, at: data[: at[15].offset] + b"x" * 1536 + data[at[15].offset_data :], [5]),
        (lambda data, at: data[: at[15].offset] + bytes(at[18].offset - at[15].offset) + data[at[18].offset :], [5]),
        (lambda data, at: data[: at[16].offset_data] + b"?" + data[at[16].offset_data + 1 :], [5]),
        (lambda data, at: data[: at[15].offset].ljust(len(data), b"\0"), range(5, 10)),
        (lambda data, at: b"", range(10)),
    ],
    ids=["in an image", "between samples", "before its columns", "a header", "zeros", "its JSON", "zero tail", "empty"],
)
def test_a_damaged_shard_is_named_and_costs_only_its_own_unread_samples(rows_of, home, harm, lost):
    keys, shard = write_shards(home / "shards", 2, 10), Path("shards/00000.tar")
    whole = shard.read_bytes()
    with tarfile.open(shard) as tar:
        shard.write_bytes(harm(whole, tar.getmembers()))
    rows, warnings = rows_of("shards")
    assert [row["key"] for row in rows] == [key for place, key in enumerate(keys) if place not in lost]
    assert all(float(row["prediction"]) == int(row["level"]) for row in rows)
    assert "00000.tar" in warnings["damaged_shard"] and "00001.tar" not in warnings["damaged_shard"]

    shard.write_bytes(whole)
    rows, warnings = rows_of("shards")
    assert len(rows) == 20 and "damaged_shard" not in warnings
    assert Path("run/journal.jsonl").read_text("utf-8").count('"value"') == 20


def test_a_shard_that_was_written_anew_is_asked_about_anew(rows_of, home):
    write_shards(home / "shards", 1, 5)
    rows_of("shards")
    write_shards(home / "shards", 1, 5, image=lambda level: grey(level + 100 * (level == 3)))
    assert sorted(float(row["prediction"]) for row in rows_of("shards")[0]) == [0, 1, 2, 4, 103]


def test_a_folder_of_images_with_an_archive_in_it_is_still_a_folder_of_images(rows_of, home):
    Path("photos").mkdir()
    write_archive(Path("photos/download.zip"), [("loose.jpg", grey(9))])
    Path("photos/loose.jpg").write_bytes(grey(9))
    rows, warnings = rows_of("photos")
    assert [row["image"] for row in rows] == ["loose.jpg"] and "download.zip" in warnings["files_skipped"]


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("name", ["cover.jpg", "1.tar.gz", "repeats.tar", "repeats.zip"])
def test_a_folder_whose_samples_would_be_lost_is_refused(rows_of, cli, home, name):
    write_shards(home / "shards", 1, 5)
    write_archive(Path("shards", name), [("0.jpg", grey(1)), ("0.jpg", grey(2))])
    finished = cli("run", "shards", *JUDGE)
    assert finished.code == 2 and name in "".join(finished.err.split())


def test_a_tar_with_large_records_is_whole(rows_of, home):
    write_shards(home / "shards", 1, 5)
    Path("shards/00000.tar").write_bytes(Path("shards/00000.tar").read_bytes().ljust(2**18, b"\0"))
    assert "damaged_shard" not in rows_of("shards")[1]


@pytest.mark.parametrize("added_bytes", [0, 600])
def test_a_shard_that_was_written_anew_is_not_kept_under_its_old_scores(rows_of, cli, home, added_bytes):
    write_shards(home / "shards", 1, 5, image=lambda own: grey(own).ljust(2000))
    rows_of("shards")
    write_shards(home / "shards", 1, 5, image=lambda own: grey(50 + own).ljust(2000 + added_bytes))
    assert "has changed since" in " ".join(cli("export", "run", "--keep", 1, "--to", "kept.csv").err.split())
    rows_of("shards")
    assert cli("export", "run", "--keep", 1, "--to", "kept.csv").code == 0


@pytest.mark.parametrize("column", ["URL", "image"])
def test_a_table_of_urls_is_sent_to_img2dataset(cli, rows_of, column):
    write_table(Path("laion.csv"), [{column: f"https://example.com/{n}.jpg", "TEXT": "A cat"} for n in range(3)])
    finished = cli("run", "laion.csv", *JUDGE)
    said = " ".join(finished.err.split())
    assert finished.code == 2 and "img2dataset --url_list" in said
    assert f"laion.csv --input_format csv --url_col {column}" in said
