"""Each kind of page in Firefox, in the dark theme. test_page.py goes into the details, in Chromium."""

import re
import time

import pytest

import asyncbench
from tests.harness import read_table, write_photos
from tests.reports.firefox import PROGRAM, launched

ENTER, ESCAPE, RIGHT = "\ue007", "\ue00c", "\ue014"
WIDTH = "image => (image.loading = 'eager', image.decode().then(() => image.naturalWidth))"
FITS = "each => each.scrollWidth <= each.clientWidth"
# With the images that its first item shows.
REPORTS = {"three_models": 1, "raced": 0, "stopped_study": 1, "questions": 0, "rotated": 1, "pairs": 2, "rubric": 2}
REPORTS |= {"ranking": 0, "votes": 0, "unrated": 1, "cut": 1, "crowded": 1}


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    return tmp_path_factory.mktemp("firefox")


@pytest.fixture(scope="module")
def firefox(profile):
    if PROGRAM is None:
        pytest.skip("Firefox is not on PATH")
    saving = {"browser.download.folderList": 2, "browser.download.dir": str(profile)}
    with launched(profile, saving | {"ui.systemUsesDarkTheme": 1}) as browser:
        yield browser


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_lists_its_items_shows_one_and_fits_a_narrow_window(firefox, request, name):
    firefox.ask("SetWindowRect", width=500, height=800)
    firefox.visit(request.getfixturevalue(name))
    listed = firefox.text("a.row .name b")
    firefox.click("a.row")
    assert firefox.text("#item-name").startswith(listed) and firefox.text(".answer .value")
    assert sum(width > 0 for width in firefox.each(".images img", WIDTH)) == REPORTS[name]
    assert firefox.each("html, dialog", FITS) == [True, True]


def test_a_search_the_arrows_and_back_work_together(firefox, three_models):
    firefox.ask("SetWindowRect", width=1280, height=800)
    firefox.visit(three_models, "#sort=name")
    firefox.type("#filters:not([hidden]) [name=search]", "5.png")
    firefox.click("a.row")
    firefox.type("#close", RIGHT)
    assert firefox.text("#item-name") == "15.png"
    firefox.type("#close", ESCAPE)
    firefox.find("a.row:focus")
    firefox.ask("Back")
    firefox.find("#pages button")
    assert (firefox.text("#count"), firefox.each("[name=search]", "box => box.value")) == ("60 items.", [""])


def test_a_chart_leads_to_an_item_and_takes_the_dark_theme(firefox, three_models):
    firefox.visit(three_models)
    firefox.type(".chart.panel[tabindex]", RIGHT)
    pointed = firefox.text(".tip")
    firefox.type(".chart.panel", ENTER)
    assert firefox.text("#item-name") == pointed
    inks = firefox.each("svg text[style*='#1b2330']", "text => getComputedStyle(text).fill")
    assert inks and all(int(re.findall(r"\d+", ink)[0]) > 128 for ink in inks)


def test_a_rater_saves_their_answers(firefox, profile, home):
    asyncbench.survey(write_photos(home, 4), attribute="beauty", scale=(1, 5), html="rate.html")
    firefox.visit(home / "rate.html")
    firefox.type("#name", f"Ann{ENTER}")
    while firefox.each("#trial:not([hidden]) #stage img", WIDTH):
        firefox.click("#choices button[value='4']")
    firefox.click("#save")
    for _ in range(300):
        if saved := [path for path in profile.glob("ratings-Ann-*.csv") if path.stat().st_size]:
            break
        time.sleep(0.1)
    assert {(row["rater"], row["beauty"]) for row in read_table(saved[0])} == {("Ann", "4")}
