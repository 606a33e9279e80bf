"""Images inside tables, whether files or a program's own."""

import base64
import gc
import io
import json
import random
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from PIL import Image

from asyncbench.core.errors import ImageError
from asyncbench.images.encoding import ImagePolicy, image_hash
from asyncbench.images.store import ImageStore
from asyncbench.tables import cell_text, is_frame, json_value, quoted, read_table, table_of_frame
from tests.data.making import write
from tests.data.pictures import b64, parquet, picture

IMAGES = [
    picture(n, kind, side) for n, (kind, side) in enumerate([("JPEG", 24), ("PNG", 200), ("WEBP", 8), ("BMP", 5)])
]


def rows(form):
    return [{"image": form(image), "score": number} for number, image in enumerate(IMAGES)]


def lines(form, separator="\t"):
    return "".join(
        f"{row['image']}{separator}{row['score']}\r\n" for row in [{"image": "image", "score": "score"}, *rows(form)]
    )


SAVED = {
    "struct.parquet": parquet(rows(lambda image: {"bytes": image, "path": None}), row_group_size=3),
    "binary.parquet": parquet(rows(bytes), compression="zstd"),
    "base64.parquet": parquet(rows(b64)),
    "plain.tsv": lines(b64),
    "bom.csv": "\ufeff" + lines(lambda image: f'"data:image/png;base64,{b64(image)}"', ","),
    "wrapped.csv": lines(lambda image: f'"{base64.encodebytes(image).decode()}"', ";"),
    "repr.tsv": lines(base64.b64encode),
    "url-safe.tsv": lines(lambda image: base64.urlsafe_b64encode(image).decode().rstrip("=")),
    "pandas.json": json.dumps(rows(lambda image: f"data:image/jpeg;base64,{b64(image)}")).replace("/", "\\/"),
    "wrapped.json": json.dumps(rows(lambda image: base64.encodebytes(image).decode())),
    "struct.jsonl": rows(lambda image: {"bytes": b64(image), "path": None}),
}
LISTS = {
    "structs.parquet": parquet([{"image": [{"bytes": image, "path": None} for image in IMAGES]}]),
    "text.parquet": parquet([{"image": str(list(map(b64, IMAGES)))}]),
    "python.tsv": f"image\n{list(map(b64, IMAGES))}",
    "json.csv": 'image\n"' + json.dumps(list(map(b64, IMAGES))).replace('"', '""') + '"',
    "list.json": [{"image": list(map(b64, IMAGES))}],
    "text.json": [{"image": json.dumps(list(map(b64, IMAGES)))}],
}


def images(table, root="."):
    store = ImageStore(root)
    return [store.read(row["image"]) for row in reversed(table.rows)][::-1]


@pytest.mark.parametrize("name", SAVED)
def test_a_cell_gives_the_images_own_bytes(tmp_path, name):
    table = read_table(write(tmp_path / name, SAVED[name]))
    assert images(table) == IMAGES
    assert [row["image"].hash for row in table.rows] == list(map(image_hash, IMAGES))
    assert table.texts("score") == ["0", "1", "2", "3"]
    ref = table.rows[0]["image"]
    assert cell_text(ref) == json_value(ref) == quoted(ref)[1:-1] == f"{ref.hash[:16]}.jpg"
    stored = replace(ref, table=name, cell=json.loads(json.dumps(ref.cell)))
    assert ImageStore(tmp_path).prepare(stored, ImagePolicy()).data == IMAGES[0]


@pytest.mark.parametrize("name", LISTS)
def test_a_cell_may_hold_several_images(tmp_path, name):
    (row,) = read_table(write(tmp_path / name, LISTS[name])).rows
    assert list(map(ImageStore(tmp_path).read, row["image"])) == IMAGES


def test_a_structs_path_is_the_name_or_else_the_file(tmp_path):
    cells = [{"bytes": IMAGES[0], "path": "a.jpg"}, {"bytes": None, "path": "b.jpg"}, None]
    table = read_table(write(tmp_path / "t.parquet", parquet([{"image": cell} for cell in cells])))
    assert table.texts("image") == ["a.jpg", "b.jpg", ""]
    assert [row["image"] for row in table.rows[1:]] == ["b.jpg", None]


def test_a_short_cell_is_the_index_of_the_row_that_holds_the_image(tmp_path):
    saved = f"index\timage\n7\t9\n8\t{b64(IMAGES[0])}\n9\t{b64(IMAGES[1])}"
    assert images(read_table(write(tmp_path / "t.tsv", saved))) == [IMAGES[1], IMAGES[0], IMAGES[1]]


def test_an_image_is_found_wherever_it_lies_in_the_file(tmp_path):
    for padding in range(2**14 - 120, 2**14 + 10, 7):
        saved = f"note\timage\n{'x' * padding}\t{b64(IMAGES[0])}"
        assert images(read_table(write(tmp_path / "t.tsv", saved))) == IMAGES[:1]


def test_text_that_is_no_image_stays_text_and_an_image_amid_text_leaves_its_name(tmp_path):
    texts = ["Qk" + "a" * 200, b64(b"not an image" * 20), f"See {b64(IMAGES[0])} here"]
    table = read_table(write(tmp_path / "t.json", [{"note": text} for text in texts]))
    assert table.texts("note") == [*texts[:2], f"See {image_hash(IMAGES[0])[:16]}.jpg here"]


def test_damaged_bytes_fail_as_one_image(tmp_path):
    table = read_table(write(tmp_path / "t.parquet", parquet([{"image": b"\0\xfe" * 50}, {"image": IMAGES[0]}])))
    with pytest.raises(ImageError, match="not a JPEG"):
        ImageStore(tmp_path).prepare(table.rows[0]["image"], ImagePolicy())


@pytest.mark.parametrize(
    ("name", "saved"), [("t.parquet", lambda i: parquet([{"image": i}])), ("t.tsv", lambda i: f"image\n{b64(i)}")]
)
def test_a_table_that_changed_never_gives_another_image(tmp_path, name, saved):
    table = read_table(write(tmp_path / name, saved(picture(101, "BMP"))))
    write(tmp_path / name, saved(picture(102, "BMP")))
    with pytest.raises(ImageError, match="has changed"):
        images(table)
    (tmp_path / name).unlink()
    assert ImageStore(tmp_path).stamp(table.rows[0]["image"]) is None
    with pytest.raises(ImageError, match="can't be read"):
        images(table)


@pytest.mark.parametrize("name", ["t.parquet", "t.tsv"])
def test_the_images_are_never_all_in_memory_in_whatever_order_they_are_read(tmp_path, monkeypatch, name):
    monkeypatch.setattr("asyncbench.tables.spool._IN_MEMORY_BYTES", 1)
    monkeypatch.setattr("asyncbench.tables.table.MAX_BYTES", 1_000_000)
    many = [IMAGES[0] + random.Random(number).randbytes(100_000) for number in range(200)]
    saved = (
        parquet([{"image": i} for i in many], row_group_size=20)
        if "parquet" in name
        else "\n".join(["image", *map(b64, many)])
    )
    path, store = write(tmp_path / name, saved), ImageStore(tmp_path)
    tracemalloc.start()
    try:
        table = read_table(path)
        with ThreadPoolExecutor(4) as threads:
            order = random.Random(0).sample(range(200), 200)
            assert all(threads.map(lambda n: store.read(table.rows[n]["image"]) == many[n], order))
        assert tracemalloc.get_traced_memory()[1] < 8_000_000
    finally:
        tracemalloc.stop()


def test_a_dataset_keeps_its_own_bytes_and_shows_its_labels_names(tmp_path):
    datasets = pytest.importorskip("datasets")
    features = datasets.Features({"image": datasets.Image(), "kind": datasets.ClassLabel(names=["cat", "dog"])})
    cells = [{"bytes": image, "path": None} for image in IMAGES]
    dataset = datasets.Dataset.from_dict({"image": cells, "kind": [1, 0, -1, 0]}, features)
    dataset.to_parquet(tmp_path / "t.parquet")
    assert is_frame(dataset)
    for table in (table_of_frame(dataset), table_of_frame(dataset.data.table), read_table(tmp_path / "t.parquet")):
        assert (images(table), table.texts("kind")) == (IMAGES, ["dog", "cat", "", "cat"])
    assert images(table_of_frame(dataset.select([2, 0]))) == [IMAGES[2], IMAGES[0]]


def test_a_dataframe_gives_plain_values(tmp_path):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"image": [IMAGES[0], tmp_path / "a.jpg"], 1: pandas.array([4, None]), "id": ["x", "y"]})
    assert is_frame(frame) and not is_frame("t.csv") and not is_frame(["runs/a"])
    table = table_of_frame(frame.set_index("id"))
    assert ImageStore(".").read(table.rows[0]["image"]) == IMAGES[0]
    assert table.rows[1] == {"id": "y", "image": str(tmp_path / "a.jpg"), "1": None}


def test_a_pillow_image_keeps_its_files_bytes_only_while_it_is_unchanged(tmp_path):
    path = write(tmp_path / "a.jpg", IMAGES[0])
    with Image.open(path) as same, Image.open(path) as changed:
        changed.putpixel((0, 0), (1, 2, 3))
        others = [changed, changed.convert("CMYK"), changed.convert("P")]
        kept, *encoded = images(table_of_frame([{"image": image} for image in (same, *others)]))
        assert kept == IMAGES[0]
        assert [Image.open(io.BytesIO(data)).tobytes() for data in encoded] == [image.tobytes() for image in others]


def test_images_in_memory_last_as_long_as_the_tables_memory_is_held():
    table = table_of_frame([{"image": picture(103)}])
    ref, memory = table.rows[0]["image"], table.memory
    del table
    assert ImageStore(".").prepare_if_quick(ref, ImagePolicy()).data == picture(103)
    del memory
    gc.collect()
    with pytest.raises(ImageError, match="is gone"):
        ImageStore(".").read(ref)
