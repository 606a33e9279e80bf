"""A run on images that a table holds is the run that the same images would give as files."""

import shutil
import zipfile
from pathlib import Path

import pytest

from asyncbench.images.store import ImageStore
from asyncbench.store.folder import RunFolder
from asyncbench.store.run import Run
from asyncbench.tables import read_table as read_any_table
from tests.data.making import write
from tests.data.pictures import b64, parquet, picture
from tests.harness import arguments, read_table, write_table
from tests.server import error, rate_brightness

IMAGES = [picture(number % 5) for number in range(6)]  # The last row shows the first picture again.
TABLES = {
    "t.parquet": parquet([{"image": {"bytes": i}, "score": n} for n, i in enumerate(IMAGES)], row_group_size=4),
    "t.tsv": "image\tscore\n" + "".join(f"{b64(image)}\t{n}\n" for n, image in enumerate(IMAGES)),
    "t.jsonl": [{"image": f"data:image/jpeg;base64,{b64(image)}", "score": n} for n, image in enumerate(IMAGES)],
}


def holds_an_image(data):
    return IMAGES[0][:24] in data or b64(IMAGES[0])[:24].encode() in data


@pytest.mark.parametrize("name", TABLES)
def test_a_run_is_resumed_compared_and_exported_and_only_parquet_gets_the_images(cli, server, home, name):
    table = write(home / "data" / name, TABLES[name])
    server.answer = lambda asked: rate_brightness(asked) if len(server.bought) < 2 else error(401, "Incorrect key")
    said = [cli("run", *arguments(table, server, "--concurrency", 1))]
    server.answer = rate_brightness
    shutil.move("data", "moved")
    said += [cli("resume", "run"), cli("resume", "run", "--images", "moved")]
    assert [each.code for each in said[1:]] == [2, 0] and "--images" in said[1].err
    assert sorted(asked.image for asked in server.bought) == sorted(set(IMAGES))
    assert [item.truth for item in Run.read(RunFolder(Path("run"))).items] == [2.5, 1, 2, 3, 4]

    said += [
        cli("run", *arguments(f"moved/{name}", server, "--model", "gpt-6.1-terra", out="other")),
        cli("compare", "run", "other"),
        cli("show", "run"),
        cli("score", "run", "--html", "report.html"),
        *(cli("export", "run", "--to", f"out.{kind}") for kind in ("csv", "jsonl", "xlsx", "parquet")),
    ]
    assert {each.code for each in said[2:]} == {0}
    assert Path("report.html").read_bytes().count(b"UklGR") >= 5  # How each thumbnail, a WebP, starts in base64.
    with zipfile.ZipFile("out.xlsx") as workbook:
        written = [workbook.read(member) for member in workbook.namelist()]
    written += [path.read_bytes() for path in (*Path("run").iterdir(), Path("out.csv"), Path("out.jsonl"))]
    assert not any(map(holds_an_image, [*written, *((each.out + each.err).encode() for each in said)]))
    assert [ImageStore(home).read(row["image"]) for row in read_any_table(home / "out.parquet").rows] == IMAGES


def test_a_table_that_was_reordered_or_saved_in_another_format_keeps_its_replies(cli, server, home):
    assert cli("run", *arguments(write(home / "t.tsv", TABLES["t.tsv"]), server)).code == 0
    header, *rows = TABLES["t.tsv"].splitlines()
    write(home / "t.tsv", "\n".join([header, *reversed(rows)]))
    assert cli("run", *arguments("t.tsv", server)).code == 0
    Path("t.tsv").unlink()
    assert cli("run", *arguments(write(home / "t.parquet", TABLES["t.parquet"]), server)).code == 0
    assert len(server.bought) == 5


def packed(oasis, count=None):
    """The photographs as files, as the `datasets` library packs them, and as base64."""
    datasets = pytest.importorskip("datasets")
    rows = [{"image": str(oasis / r["image"]), "score": r["beauty"]} for r in read_table(oasis / "ratings.csv")][:count]
    images = [Path(row["image"]).read_bytes() for row in rows]
    cells = [{"bytes": image, "path": Path(row["image"]).name} for image, row in zip(images, rows, strict=True)]
    dataset = datasets.Dataset.from_dict({"image": cells, "score": [row["score"] for row in rows]})
    dataset.cast_column("image", datasets.Image()).to_parquet("oasis.parquet")
    lines = (f"{b64(image)}\t{row['score']}\n" for image, row in zip(images, rows, strict=True))
    write(Path("oasis.tsv"), "image\tscore\n" + "".join(lines))
    return write_table(Path("oasis.csv"), rows), "oasis.parquet", "oasis.tsv"


def test_real_photographs_are_sent_byte_for_byte_from_every_kind_of_table(cli, server, reference_data):
    oasis = reference_data / "oasis"
    server.answer = lambda asked: str(int(asked.key, 16) % 101)
    results = []
    for table, *flags in ([oasis / "ratings.csv", "--truth-column", "beauty"], *zip(packed(oasis)[1:])):
        server.bought.clear()
        result = cli("run", *arguments(table, server, *flags, "--json", out=f"run-{len(results)}")).json
        results.append((sorted(asked.image for asked in server.bought), result["overall"]["srcc"]["value"]))
    assert len(results[0][0]) == 160 and results[0] == results[1] == results[2]


def test_a_real_model_rates_them_alike(cli, reference_data):
    pytest.importorskip("torch")
    from tests.local.tiny import REAL_MODEL

    model = ("--provider", "transformers", "--model", REAL_MODEL, "--processor-option", "do_image_splitting=false")
    ratings = []
    for table in packed(reference_data / "oasis", 2):
        run = cli("run", table, *model, "--dtype", "float32", "--attribute", "beauty", "--json").json["run"]
        assert cli("export", run, "--to", "out.csv").code == 0
        ratings.append([float(row["prediction"]) for row in read_table("out.csv")])
    assert ratings[1:] == [pytest.approx(ratings[0], abs=0.01)] * 2
    assert max(ratings[0]) - min(ratings[0]) > 1
