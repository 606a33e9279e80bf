"""The HTML report, in a real browser, at a desktop's width and a phone's."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import expect

import asyncbench
from tests.harness import write_table
from tests.reports.samples import SCRIPT, rated, replying, report

SHADE = """async (image) => {
  image.loading = "eager";
  await image.decode();
  const canvas = new OffscreenCanvas(1, 1).getContext("2d");
  canvas.drawImage(image, 0, 0);
  return canvas.getImageData(0, 0, 1, 1).data[0];
}"""


def names(page):
    return page.locator("a.row .name b").all_inner_texts()


def tiles(page):
    found = [text.split("\n") for text in page.locator(".tiles > div").all_inner_texts()]
    return {label: rest for label, *rest in found}


def count(page):
    return page.get_by_role("status").inner_text()


def choose(page, label, option):
    page.get_by_role("combobox", name=re.compile(f"^{label}")).select_option(label=option)


def opened(page, place=0):
    page.locator("a.row").nth(place).click()
    page.get_by_role("dialog").wait_for()
    return page.get_by_role("dialog")


def click_on(page, element):
    element.scroll_into_view_if_needed()
    box = element.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def test_the_first_screen_answers_the_question(visit, three_models):
    page = visit(three_models)
    shown = tiles(page)
    assert (shown["Best"][0], shown["Tied with it"][0]) == ("best", "none")
    assert shown["Cheapest within 0.01 of the best"][0] == "best"
    assert shown["Measured against"][1] == "on 58 to 60 of 60 items"
    last = page.locator(".tiles > div").last.bounding_box()
    assert last["y"] + last["height"] < page.viewport_size["height"]


def test_every_item_is_reached_page_by_page(visit, three_models):
    page = visit(three_models)
    choose(page, "Sort by", "Name")
    seen = names(page)
    while (onward := page.get_by_role("button", name="Next page")).is_enabled():
        onward.click()
        seen += names(page)
    assert seen == [f"{number}.png" for number in range(60)]


def test_an_item_shows_its_image_its_truth_and_each_whole_reply(visit, three_models):
    page = visit(three_models)
    choose(page, "Model", "best")
    assert names(page)[0] == "2.png"  # Its furthest from the truth.
    item = opened(page)
    assert item.locator(".images img").evaluate(SHADE) == pytest.approx(8, abs=4)
    assert item.locator(".images img").bounding_box()["width"] > 300
    assert item.locator(".truth .value").inner_text() == str(rated("best").items[2].truth)
    assert item.locator(".answer").count() == 3
    assert item.locator("pre.text").first.text_content() == "Let me think. " * 2000 + "Score: 0.1"
    assert re.search(r"too low by \d\.\d SD", item.locator(".answer").first.inner_text())
    assert "Read as 0.1 (rule: " in item.locator(".answer").first.inner_text()


def test_replies_and_names_stay_text(visit, three_models):
    page = visit(three_models)
    page.get_by_role("searchbox").fill("ONERROR")
    assert names(page) == ["0.png"]
    item = opened(page)
    assert SCRIPT in item.locator("pre.text").all_inner_texts()
    assert page.title() == "3 models on Photos, by SRCC"
    for texts in (page.locator("svg text").all_text_contents(), item.locator("h3").all_inner_texts()):
        assert any("</text>" in text and "{$ 通义\\x1b" in text for text in texts)


def test_a_search_says_what_the_filters_hide(visit, three_models):
    page = visit(three_models)
    choose(page, "Show", "Unreadable answers")
    assert sorted(names(page)) == ["0.png", "1.png"]
    page.get_by_role("searchbox").fill("47.png")
    assert count(page) == "0 of 60 items. The filters hide 1 that the search found."
    page.get_by_role("button", name="Show them").click()
    assert names(page) == ["47.png"]


def test_a_search_finds_the_same_whatever_was_typed_before(visit, three_models):
    page = visit(three_models)
    for text, found in [("47.p", 1), ("47.px", 0), ("47.pn", 1), ("7.png", 6), ("17.png", 1), ("", 60), ("7.p", 6)]:
        page.get_by_role("searchbox").fill(text)
        assert count(page).startswith(f"{found} ")


def test_the_controls_and_the_list_agree_after_back_and_reload(visit, three_models):
    page = visit(three_models)

    def state():
        page.wait_for_selector("#count:not(:empty)")
        return page.locator("#filters :is(input, select)").evaluate_all("all => all.map(e => e.value)"), names(page)

    first = state()
    choose(page, "Show", "Unreadable answers")
    second = state()
    page.get_by_role("searchbox").press_sequentially("1.png")
    third = state()
    assert [len(listed) for _, listed in (first, second, third)] == [25, 2, 1]
    page.goto("about:blank")
    for earlier in (third, second, first):
        page.go_back()
        expect(page.locator("a.row .name b")).to_have_text(earlier[1])  # The page hears of Back a moment later.
        assert state() == earlier
    page.go_forward()
    page.reload()
    assert state() == second


def test_an_address_that_makes_no_sense_shows_everything(visit, three_models):
    page = visit(three_models, "#show=constructor&model=9&sort=x&page=-3&item=length&mark=length-0")
    assert (count(page), page.get_by_role("dialog").count()) == ("60 items.", 0)


def test_the_keyboard_reaches_an_item_and_its_neighbours(visit, three_models):
    page = visit(three_models)
    page.keyboard.press("/")
    page.keyboard.type("5.png")
    listed = names(page)
    for _ in range(5):
        page.keyboard.press("Tab")
        if page.locator("a.row:focus").count():
            break
    page.keyboard.press("Enter")
    page.get_by_role("heading", name=listed[0]).wait_for()
    page.keyboard.press("ArrowRight")
    assert page.locator("#item-name").inner_text() == listed[1]
    page.keyboard.press("Escape")
    expect(page.locator("a.row:focus .name b")).to_have_text([listed[1]])


def test_the_list_follows_the_arrows_and_back_does_not_reopen_a_closed_item(visit, three_models):
    page = visit(three_models)
    choose(page, "Sort by", "Name")
    opened(page, 24)
    page.keyboard.press("ArrowRight")
    assert "item=25.png" in page.url
    page.keyboard.press("Escape")
    expect(page.locator("a.row:focus .name b")).to_have_text(["25.png"])
    page.go_back()
    expect(page.get_by_role("combobox", name="Sort by")).to_have_value("worst")
    assert page.get_by_role("dialog").count() == 0


def test_an_enlarged_image_stays_so_from_item_to_item(visit, three_models):
    page = visit(three_models, "#item=7.png")
    assert page.locator("#item-name").inner_text() == "7.png"
    image = page.locator(".images img")
    before = image.bounding_box()["width"]
    page.get_by_role("button", name="Enlarge").click()
    page.keyboard.press("ArrowRight")
    assert page.locator("#item-name").inner_text() != "7.png" and image.bounding_box()["width"] > 1.3 * before


def test_names_are_found_before_replies(visit, three_models):
    listed = names(visit(three_models, "#search=5.&sort=data"))
    assert listed[:6] == [f"{number}.png" for number in range(5, 60, 10)] and len(listed) > 6


def test_the_keyboard_goes_through_a_chart(visit, three_models):
    page = visit(three_models)
    page.get_by_role("group", name="best", exact=True).press("ArrowRight")
    lowest = min(rated("best").items[2:], key=lambda item: item.truth).key
    assert page.locator(".tip").inner_text() == lowest
    page.keyboard.press("Enter")
    assert page.locator("#item-name").inner_text() == lowest


def test_a_point_leads_to_its_item(visit, three_models):
    page = visit(three_models)
    # The first two replies are unreadable, so the first point is the third item's.
    click_on(page, page.get_by_role("group", name="best", exact=True).locator("[id^=PathCollection] use").first)
    assert page.locator("#item-name").inner_text() == "2.png"
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_the_dark_theme_reaches_the_charts(visit, three_models):
    page, colours = visit(three_models), {}
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        label = page.locator("svg text", has_text="1. best").evaluate("e => getComputedStyle(e).fill")
        paper = page.locator("body").evaluate("e => getComputedStyle(e).backgroundColor")
        colours[scheme] = [int(re.findall(r"\d+", colour)[0]) > 128 for colour in (label, paper)]
    assert colours == {"dark": [True, False], "light": [False, True]}


def test_with_repeats_each_figure_counts_what_its_label_says(visit, repeated):
    page = visit(repeated)
    assert tiles(page)["Parse-failure rate"] == ["0.0%", "0 of 30 answered items, and 10 of their 90 single answers"]
    assert tiles(page)["30 items"][0] == "30 scored"
    choose(page, "Show", "Unreadable answers")
    assert count(page) == "10 of 30 items."


def test_captions_come_from_what_is_drawn(visit, questions, repeated):
    page = visit(questions)
    panel = page.locator("figure", has=page.get_by_role("heading", name="IAA"))
    assert (
        panel.locator("figcaption").inner_text()
        == "The answer is the truth for 28 of 30 items. A: Low. B: Medium. C: High."
    )
    assert sum(int(text) for text in panel.locator("svg text").all_text_contents() if text.isdigit()) == 30
    assert f"{28 / 30:.3f}" in page.get_by_role("row", name="IAA").first.inner_text()
    for path in (questions, repeated):
        for figure in visit(path).locator("figure").all():
            dashed = figure.locator("[style*=dasharray]").count() > 0
            assert ("dashed" in figure.locator("figcaption").inner_text()) == dashed == (path == repeated)


@pytest.fixture(scope="session")
def drifted(folder):
    """One model on two days. Its ratings rise by 2, but that of 7.png falls by 0.9."""
    before = rated("m", count=30, subsets=("all",))
    before = replace(before, items=[replace(item, truth=None) for item in before.items])
    ratings = [n / 5 + 1 for n in range(30)]
    later = [rating + (-0.9 if n == 7 else 2 + (n == 29) / 2) for n, rating in enumerate(ratings)]
    days = [replace(replying(before, map(str, own)), name=day) for day, own in (("mon", ratings), ("fri", later))]
    return report("html", folder / "drifted.html", *days)


def test_a_drift_is_drawn_on_one_scale_and_its_list_opens_on_what_moved_most(visit, drifted):
    page = visit(drifted)
    assert (page.title(), tiles(page)["Answers that differ"][0]) == ("2 runs on Photos", "100.0%")
    assert page.locator("figcaption").inner_text().endswith("fri rates it higher than mon.")
    assert names(page)[0] == "29.png" and "7.png" not in names(page)


def test_a_cell_leads_to_its_items(visit, questions):
    page = visit(questions)
    click_on(page, page.get_by_role("group", name="m, IQA").locator("text", has_text=re.compile("^9$")))
    assert count(page) == "9 of 90 items, from the chart “m, IQA: truth A, answer A”."
    assert set(page.locator("a.row .cell").all_text_contents()) == {"TruthA. Low", "mA. Low ✓"}
    click_on(page, page.get_by_role("group", name="m, IQA").locator("text", has_text=re.compile("^0$")).first)
    assert count(page).startswith("0 of 90 items")


def test_a_stopped_study_says_so_at_the_top_with_the_command_that_finishes_it(visit, stopped_study):
    page = visit(stopped_study)
    alert = page.get_by_role("alert")
    assert "Stopped (budget)" in alert.inner_text()
    command = re.fullmatch(r"asyncbench resume both --budget (\S+)", alert.locator(".command").inner_text())
    assert float(command[1]) > 0.0005
    assert alert.bounding_box()["y"] < page.locator(".tiles").bounding_box()["y"]
    assert tiles(page)["Measured against"][0] == "the column score"


def test_a_study_of_many_models_marks_those_that_it_dropped_and_says_why_a_cheaper_one_is_passed_over(visit, raced):
    page = visit(raced, "#sort=data")
    shown = tiles(page)
    assert page.locator(".verdict").inner_text().startswith("Decided before the items ran out: dear is")
    assert (shown["Best"][0], shown["Tied with it"][0]) == ("dear", "cheap")
    name, reason = shown["Cheapest within 0.01 of the best"]
    assert name == "dear" and reason.endswith("cheap costs $0.1000 for 1,000, but may be up to 0.065 worse")
    rows = [row.locator("th, td").all_text_contents() for row in page.locator(".columns tbody tr").all()]
    assert [(row[0].endswith("(dropped)"), row[3]) for row in rows] == [(False, "96")] * 2 + [(True, "64")] * 13
    assert page.locator("svg text", has_text="(dropped)").count() == 13
    assert page.get_by_role("alert").count() == 0
    assert [fold.locator("figure").count() for fold in page.locator("#charts .fold").all()] == [15, 15]
    choose(page, "Show", "Not asked")
    assert count(page) == "96 of 160 items."
    answers = opened(page).locator(".answer .value").all_inner_texts()
    assert answers[2:] == ["not asked"] * 13


def test_a_rotated_reply_stands_beside_the_options_as_it_saw_them(visit, rotated):
    item = opened(visit(rotated, "#sort=data"))
    assert item.locator(".images img").evaluate(SHADE) == pytest.approx(200, abs=6)
    assert item.locator("pre.text").all_inner_texts() == ["A", "C", "B"]
    assert item.locator("li.chosen").all_text_contents() == ["ARedtruth", "CRedtruth", "BRedtruth"]
    item.get_by_text("The request").nth(1).click()
    item.locator("pre.request").first.wait_for()
    system, question = item.locator("pre.request").all_inner_texts()
    assert (system, "A. Green" in question) == ("Look closely.", True)


def test_with_rotations_each_figure_says_what_it_counts(visit, rotated):
    page = visit(rotated)
    assert re.search(r"Accuracy 1.000 .* with the options in the data's order", page.title())
    assert "3 of 3 items with the options in the data's order" in page.locator("figcaption").inner_text()
    assert page.locator("[name=show] option").all_text_contents() == ["All items", "Wrong in any rotation"]
    choose(page, "Show", "Wrong in any rotation")
    assert page.locator("a.row .cell").last.text_content().endswith("C. Blue ✓right in 1 of 3 rotations")


def test_an_answer_that_changed_with_the_order_is_not_called_a_tie(visit, pairs):
    assert visit(pairs).locator("a.row").first.text_content().endswith("changed with the order ✗")


def test_a_pair_shows_each_order_as_the_model_saw_it(visit, pairs):
    item = opened(visit(pairs, "#sort=data"))
    assert item.locator(".images figcaption b").all_inner_texts() == ["A", "B"]
    assert item.locator("pre.text").all_inner_texts() == ["B", "A"]
    assert [image.evaluate(SHADE) > 128 for image in item.locator(".offered img").all()] == [False, True, True, False]
    assert item.locator("li.chosen b").all_inner_texts() == ["B", "A"]


def test_a_rubric_shows_each_attribute_with_its_reason_and_every_image(visit, rubric):
    item = opened(visit(rubric, "#sort=data"))
    rows = [row.locator("th, td").all_text_contents() for row in item.locator(".parts tbody tr").all()]
    assert rows == [["warmth", "80", "90It is <b>red</b>."], ["calm", "30", "5No."]]
    assert [image.evaluate(SHADE) > 128 for image in item.locator(".images img").all()] == [True, False]


def test_a_ranking_leads_from_a_group_to_its_items(visit, ranking):
    page = visit(ranking)
    assert (tiles(page)["Best"][0], page.title()) == (
        "fine",
        "2 groups in made (maker), judged by the column prediction",
    )
    assert page.locator(".warning").count() == 0  # The table names no images, so none is missing.
    click_on(page, page.locator("svg text", has_text="2. poor"))
    assert (count(page)[:14], set(page.locator("a.row .tag").all_inner_texts())) == ("20 of 40 items", {"poor"})
    assert page.get_by_role("combobox", name="Group").input_value() == "poor"


def test_votes_are_shown_and_found_by_their_methods_names(visit, votes):
    page = visit(votes, "#search=method1+vs+method4")
    assert count(page) == "10 of 210 items."
    assert set(page.locator("a.row .cell").all_text_contents()) == {"winnermethod1", "winnermethod4"}


def test_with_no_truths_whole_images_are_shown_highest_first_and_no_link_is_dead(visit, unrated):
    page = visit(unrated)
    choose(page, "Sort by", "Highest ratings")
    first, second = (page.locator("a.row img").nth(place) for place in range(2))
    assert first.bounding_box()["y"] == second.bounding_box()["y"] and first.bounding_box()["width"] > 140
    with page.expect_console_message(lambda message: "ERR_FILE_NOT_FOUND" in message.text):
        item = opened(page)
    page.complaints.pop()
    assert item.locator(".images img").evaluate("image => image.decode().then(() => image.naturalWidth)") == 1280
    assert (item.locator(".answer").count(), item.get_by_role("link").count()) == (15, 0)
    assert "Truth" not in item.inner_text()


def test_the_kept_images_are_shown_with_those_just_under_the_cut(visit, cut):
    page = visit(cut)
    assert page.title() == "3 rows kept from all, by prediction"
    assert names(page) == [f"{n}.png" for n in range(59, 53, -1)]
    assert page.locator("a.row .tag").all_inner_texts() == ["kept"] * 3 + ["just under the cut"] * 3
    assert page.locator("#rows :is(h3, a)").evaluate_all("all => all.map(e => e.tagName).join('')") == "H3AAAH3AAA"
    assert page.locator(".gallery img").first.evaluate(SHADE) == pytest.approx(59 * 4, abs=6)


@pytest.fixture(scope="session")
def misplaced(folder):
    rows = [{"image": f"{n}.png", "score": n, "prediction": n % 4} for n in range(5)]
    return asyncbench.score(write_table(folder / "lost.csv", rows), images=folder / "wrong", html=folder / "lost.html")


def test_a_wrong_folder_of_images_gives_a_warning(visit, folder, misplaced):
    (message,) = [notice.message for notice in misplaced.warnings if notice.code == "missing_images"]
    assert "5 of its 5 images" in message and str(folder / "wrong") in message
    assert message in visit(folder / "lost.html").locator("#summary .warning").last.inner_text()


def test_past_the_budget_the_pictures_that_matter_are_copied_and_the_rest_are_linked(visit, crowded):
    page = visit(crowded, "#sort=name")
    sources = page.locator("a.row img").evaluate_all("all => all.map(image => image.src)")
    copied = {place for place, source in enumerate(sources) if source.startswith("data:")}
    assert {0, 7} <= copied and len(copied) < 10
    assert re.search(r"copies of \d of the 60 images", page.locator("#pictures").inner_text())
    linked = max(set(range(25)) - copied)
    item = opened(page, linked)
    assert item.locator(".images img").evaluate("image => image.decode().then(() => image.naturalWidth)") == 48
    assert item.get_by_role("link").get_attribute("href") == f"my%20images%20%231/{linked}.png"
    assert "bad_request: Not this one." in opened(visit(crowded, "#show=failed")).inner_text()


def test_a_file_that_is_sent_alone_says_which_pictures_it_lacks(visit, crowded, tmp_path):
    page = visit(Path(shutil.copy(crowded, tmp_path / "sent.html")), "#item=59.png")
    expect(page.locator(".images")).to_have_text("Not in this file")
    page.goto("about:blank")  # So that no more pictures are looked for.
    assert all("ERR_FILE_NOT_FOUND" in complaint for complaint in page.complaints)
    page.complaints.clear()
