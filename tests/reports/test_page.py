"""The HTML report, in a real browser."""

import random
import shutil
from dataclasses import replace

import matplotlib
import PIL.Image
import pytest
from playwright.sync_api import sync_playwright

from asyncbench.core.items import Subset
from asyncbench.core.messages import Failure
from asyncbench.reports.charts import frontier
from tests.reports.samples import asked, draw_images, rated, replying, report

SCRIPT = "</pre><script>document.title='run'</script><img src=x onerror=\"document.title='run'\">"
NAME = "</text><script> $\\frac{$ 通义\x1b"
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    executable = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if executable is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=FLAGS)


@pytest.fixture
def visit(browser):
    """Opens a report, and fails the test if the page complains or fetches anything."""
    complaints, fetched, opened = [], [], []
    page = browser.new_page()
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("request", lambda request: fetched.append(request.url))

    def go(path):
        opened.append(path.as_uri())
        page.goto(path.as_uri())
        return page

    yield go
    page.close()
    assert complaints == []
    assert [url for url in fetched if not url.startswith("data:")] == opened


@pytest.fixture(scope="module")
def three_models(tmp_path_factory):
    root = tmp_path_factory.mktemp("images")
    best = replying(rated("best", noise=0.3, cost_usd=0.02, root=root), [SCRIPT, "I can't rate this."])
    others = [rated(NAME, noise=2, root=root), rated("a-long-name-" * 9, noise=4, cost_usd=1e-4, root=root)]
    draw_images(best)
    return report("html", root / "report.html", *others, best)


def shown(page, attribute):
    return page.locator(".card:visible").evaluate_all(f"cards => cards.map(card => card.dataset.{attribute})")


def test_replies_and_names_stay_text(visit, three_models):
    page = visit(three_models)
    page.get_by_label("Unreadable replies").check()
    assert SCRIPT in page.locator(".card:visible .reply").all_inner_texts()
    assert page.title() == "3 models on Photos"
    assert page.locator("script").count() == 1
    assert any("<script>" in text and "{$ 通义\\x1b" in text for text in page.locator("svg text").all_text_contents())


def test_the_filters_combine(visit, three_models):
    page = visit(three_models)
    assert set(shown(page, "kind")) == {"disagreement"}
    assert set(shown(page, "model")) == {"0", "1", "2"}
    page.get_by_label("Model", exact=True).select_option(label="best")
    page.get_by_label("Subset", exact=True).select_option("sharp")
    assert (set(shown(page, "model")), set(shown(page, "subset"))) == ({"0"}, {"sharp"})
    page.get_by_label("All", exact=True).check()
    page.get_by_role("searchbox").fill("ONERROR")
    page.get_by_role("searchbox").press("Enter")
    assert shown(page, "kind") == ["unreadable"]
    page.get_by_role("searchbox").fill("nowhere")
    assert page.get_by_role("status").inner_text() == "No example in this file matches."


def test_a_card_shows_the_image_the_prompt_and_the_reply(visit, three_models):
    card = visit(three_models).locator(".card:visible").first
    assert card.locator("img").evaluate("image => image.naturalWidth") == 48
    card.get_by_text("Prompt").click()
    reply, prompt = card.locator("pre").all_inner_texts()
    assert (float(reply), prompt) == (float(card.locator("dd").last.inner_text()), "Rate it.")


def test_a_phone_needs_no_sideways_scrolling(visit, three_models):
    page = visit(three_models)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.get_by_text("Score against cost").is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize("truth_scale", [(0.0, 10.0), None])
def test_the_largest_disagreement_comes_first_with_the_images_gone(visit, tmp_path, truth_scale):
    evidence = replying(rated("m", noise=0.1, subsets=("all",), root=tmp_path / "gone"), ["9.9"])
    evidence.items[0] = replace(evidence.items[0], truth=0.5)
    evidence.benchmark.subsets["all"] = Subset(truth_scale=truth_scale)
    card = visit(report("html", tmp_path / "r.html", evidence)).locator(".card:visible").first
    assert card.locator("h3").inner_text() == "0.png"
    assert "Image missing" in card.inner_text()


def test_questions_show_breakdowns_wrong_answers_and_failures(visit, tmp_path):
    evidence = replying(asked("m", skill=1), ["C"])
    del evidence.answers["1.png"]
    evidence.failures["1.png"] = Failure(kind="lasting", cause="bad_image", message="Damaged.")
    page = visit(report("html", tmp_path / "r.html", evidence))
    assert page.get_by_role("heading", name="By template").is_visible()
    assert page.locator(".card:visible dd").all_inner_texts() == ["A. Low", "C. High"]
    page.get_by_label("Failed").check()
    assert "No reply: bad_image" in page.locator(".card:visible").inner_text()


def test_a_labelling_run_shows_the_spread(visit, tmp_path):
    evidence = rated("m")
    evidence = replace(evidence, items=[replace(item, truth=None) for item in evidence.items])
    page = visit(report("html", tmp_path / "r.html", evidence))
    assert page.get_by_role("columnheader", name="Median").is_visible()
    assert page.locator(".panels svg").count() == 2
    assert "SRCC" not in page.inner_text("body")


def test_the_users_matplotlib_settings_are_neither_used_nor_changed(tmp_path):
    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path"}):
        text = report("html", tmp_path / "r.html", rated("m")).read_text(encoding="utf-8")
        assert matplotlib.rcParams["text.usetex"]
    assert ">Truth</text>" in text


def test_the_frontier_holds_what_nothing_as_cheap_beats():
    points = [(1, 0.5), (1, 0.6), (2, 0.55), (3, 0.9), (4, 0.9)]
    assert frontier(points, lower_is_better=False) == [(1, 0.6), (3, 0.9)]
    assert frontier(points, lower_is_better=True) == [(1, 0.5)]


def test_five_models_on_20000_items_stay_under_10_mb(tmp_path):
    evidences = []
    noise = PIL.Image.frombytes("RGB", (140, 140), random.Random(0).randbytes(3 * 140 * 140))
    noise.save(tmp_path / "noise.png")
    for name in "abcde":
        evidence = replying(rated(name, count=20_000, root=tmp_path), ["Let me think <again>. " * 500] * 50)
        items = [replace(item, image="noise.png", prompt="Look well. " * 300) for item in evidence.items]
        evidences.append(replace(evidence, items=items))
    page = report("html", tmp_path / "r.html", *evidences).read_bytes()
    assert page.count(b"data:image/webp") > 200
    assert len(page) < 10_000_000
