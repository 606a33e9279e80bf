import shlex
import shutil
from pathlib import Path

from PIL import Image

import asyncbench
from tests.harness import read_table
from tests.people.rating import Rater, liking


def level(image):
    return Image.open(image).getpixel((0, 0))


def test_a_rater_can_go_back_skip_and_save_early_and_their_name_stays_text(browser, generated):
    asyncbench.survey(generated, attribute=["quality", "fit"], prompt="<b>{caption}", limit=5, html="rate.html")
    rater = Rater(browser, "rate.html", '=1+1, "<i>é"')
    assert rater.tab.inner_text("#text").startswith("<b>scene")
    rater.answer(6)
    for key in ("1", "Backspace", "4", "s"):
        rater.look()
        rater.tab.keyboard.press(key)
    (row,) = read_table(rater.save("early.csv"))
    assert (row["rater"], row["quality"], row["fit"], row["scale"]) == ('\'=1+1, "<i>é"', "4", "", "1 to 5")
    assert "<i>é" in rater.tab.inner_text("#thanks")


def test_an_image_is_shown_whole_and_never_enlarged(browser, home):
    Path("photos").mkdir()
    Image.new("L", (3000, 2000)).save("photos/large.png")
    asyncbench.survey("photos", attribute="beauty", scale=(0, 100), image_folder=True, html="my page.html")
    rater = Rater(browser, "my page.html", "Ann", touch=True)
    rater.tab.wait_for_selector("#stage img")
    assert rater.tab.eval_on_selector("#stage img", "image => image.decode().then(() => image.naturalWidth)") == 3000
    assert rater.tab.eval_on_selector("#stage img", "image => getComputedStyle(image).objectFit") == "scale-down"
    for selector in ("#stage img", "#choices"):
        box = rater.tab.locator(selector).bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] <= 360
        assert 0 <= box["y"] < box["y"] + box["height"] <= 700
    assert rater.complaints == []


def test_pairs_are_shown_on_random_sides_and_saved_in_the_datas_order(browser, generated):
    asyncbench.survey(generated, attribute="quality", draw_pairs=24, html="rate.html")
    rater = Rater(browser, "rate.html", "Ann")
    rater.answer()
    rows = read_table(rater.save("ann.csv"))
    levels = [[level(row["image_a"]), level(row["image_b"])] for row in rows]
    assert [row["winner"] for row in rows] == ["AB"[a < b] for a, b in levels]
    assert {shown == listed for shown, listed in zip(rater.seen[3:], levels, strict=True)} == {True, False}


def test_three_raters_correct_a_ranking_that_the_judge_gets_wrong(browser, cli, generated):
    ranking = ("rank", generated, "--group-column", "generator", "--json")
    alone = cli(*ranking).json
    assert alone["best"] == "glossy"
    assert cli(*shlex.split(alone["survey_command"])[1:], "--limit", 6).code == 0
    ann, bob, eve = (Rater(browser, "survey.html", name, touch=name == "Bob") for name in ("Ann", "Bob", "=Eve"))
    ann.answer(8)
    ann.tab.keyboard.press("Backspace")
    ann.look()
    ann.tab.keyboard.press("1" if liking(ann.seen.pop()[0]) > 1 else "5")  # A slip, which she saves and then mends.
    ann.save("ratings/early.csv")
    ann.tab.reload()
    assert ann.tab.inner_text("#count") == "6 of 14"
    ann.tab.click("#back")
    for rater, name in ((ann, "ann"), (bob, "bob"), (eve, "eve")):
        rater.answer()
        rater.save(f"ratings/{name}.csv")
    shutil.copy("ratings/bob.csv", "ratings/bob again.csv")
    assert len({str(rater.seen[3:]) for rater in (ann, bob, eve)}) == 3

    checked = cli(*ranking, "--truths", "ratings").json
    assert (checked["best"], checked["decided"], checked["survey_command"]) == ("plain", True, None)
    cli("export", generated, "--truths", "ratings", "--to", "all.csv")
    rated = [row for row in read_table("all.csv") if row["consensus"]]
    assert [(float(row["consensus"]), row["raters"]) for row in rated] == [
        (liking(level(r["image"])), "3") for r in rated
    ]
    raters = cli("score", generated, "--truths", "ratings", "--json").json["subsets"]["all"]["human"]["raters"]
    assert [(r["name"], r["items"], r["repeat_difference"]) for r in raters] == [
        (n, 12, 0) for n in ("=Eve", "Ann", "Bob")
    ]
