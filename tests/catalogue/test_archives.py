"""Images in a tar or zip archive."""

import gzip
import shutil
import tarfile

import pytest

from tests.catalogue.layouts import packed
from tests.data.making import write
from tests.harness import arguments, write_photos
from tests.server import error


@pytest.fixture
def images(home, hub):
    """The files of a table whose folder of images is gone."""
    write_photos(home, 4)
    files = {f"images/{path.name}": path.read_bytes() for path in (home / "images").iterdir()}
    shutil.move("images", "elsewhere/images")
    return files


@pytest.mark.parametrize(("kind", "top"), [("tar", "./"), ("tgz", "download/"), ("zip", "download\\")])
def test_an_archive_is_the_same_run_as_its_folder(cli, server, home, images, kind, top):
    junk = {"__MACOSX/images/._0000.jpg": b"junk", "notes.txt": b"junk"}
    archive = write(home / f"all.{kind}", packed({top + name: data for name, data in images.items()} | junk, kind))
    assert cli("run", *arguments("photos.csv", server, "--images", archive)).code == 0
    assert sorted(asked.image for asked in server.bought) == sorted(images.values())
    assert (cli("run", *arguments("photos.csv", server, "--images", "elsewhere")).code, len(server.bought)) == (0, 4)


def test_a_run_resumes_after_its_cache_was_cleared_or_half_written(cli, server, hub, home, images):
    given = arguments("photos.csv", server, "--images", write(home / "all.zip", packed(images, "zip")))
    usual, server.answer = server.answer, lambda asked: error(401, "Incorrect key")
    assert cli("run", *given).code != 0
    next(hub.home.rglob(".whole")).unlink()
    next(hub.home.rglob("0001.jpg")).write_bytes(b"cut")
    assert cli("plan", *given).code == 0
    assert next(hub.home.rglob("0001.jpg")).read_bytes() == images["images/0001.jpg"]
    shutil.rmtree(hub.home)
    server.answer = usual
    assert (cli("resume", "run").code, len(server.bought)) == (0, 4)


@pytest.mark.parametrize("kind", ["tar", "zip"])
def test_a_members_name_never_leads_outside_the_cache(cli, server, home, images, kind):
    for name in ("../" * 5 + "out.jpg", str(home / "out.jpg"), "a\\..\\..\\out.jpg"):
        archive = write(home / f"all.{kind}", packed(images | {name: b"x"}, kind))
        refused = cli("run", *arguments("photos.csv", server, "--images", archive))
        assert (refused.code, list(home.rglob("out.jpg"))) == (2, [])
        assert "lies outside it" in refused.err


def test_a_link_in_an_archive_is_not_followed(cli, server, home, images):
    with tarfile.open("all.tar", "w") as archive:
        link = tarfile.TarInfo("images")
        link.type, link.linkname = tarfile.SYMTYPE, str(home / "elsewhere/images")
        archive.addfile(link)
    assert "4 of 4 rows have no image" in cli("run", *arguments("photos.csv", server, "--images", "all.tar")).err


def test_an_archive_that_is_too_large_or_damaged_is_refused(cli, server, hub, home, images):
    huge = tarfile.TarInfo("images/0000.jpg")
    huge.size = 10**10
    cases = {gzip.compress(huge.tobuf() + bytes(10**6)): "which is the limit", packed(images)[:-900]: "is whole"}
    for data, message in cases.items():
        refused = cli("run", *arguments("photos.csv", server, "--images", write(home / "all.tgz", data)))
        assert refused.code == 2 and message in refused.err


def test_an_interrupted_download_carries_on(run, catalogue, hub, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.DOWNLOAD_CHUNK_SIZE", 100)
    hub.cut_after = 600
    assert run("csiq").code == 2
    hub.cut_after = None
    assert run("csiq").json["counts"]["scored"] == 6
    assert hub.ranges[-1] == ("csiq.tgz", 600)
