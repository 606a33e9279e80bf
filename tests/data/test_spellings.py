"""Names that could lead to another row's image."""

import shutil
import unicodedata

import pytest

from tests.harness import arguments, write_photos, write_table

COMPOSED, DECOMPOSED = (unicodedata.normalize(form, "é.jpg") for form in ("NFC", "NFD"))


@pytest.mark.parametrize(("second", "code"), [("0001.jpg", 2), ("0000.jpg", 0)])
def test_two_images_whose_names_differ_only_in_unicode_form_are_refused(cli, server, home, second, code):
    write_photos(home, 2)
    shutil.copy("images/0000.jpg", COMPOSED)
    if (home / DECOMPOSED).exists():
        pytest.skip("this file system takes the two for one name")
    shutil.copy(f"images/{second}", DECOMPOSED)
    finished = cli("run", *arguments(write_table(home / "one.csv", [{"image": DECOMPOSED}]), server))
    assert (finished.code, "encoded in two ways" in finished.err) == (code, code == 2)


@pytest.mark.parametrize(("second", "code"), [("images/0000.JPG", 2), ("images/0001.JPG", 0)])
def test_two_names_that_lead_to_one_file_are_refused(cli, server, home, second, code):
    write_photos(home, 2)
    table = write_table(home / "two.csv", [{"image": "images/0000.jpg"}, {"image": second}])
    finished = cli("run", *arguments(table, server))
    assert (finished.code, "both lead to the file" in finished.err) == (code, code == 2)
