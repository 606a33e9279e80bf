"""One browser and a few reports for all the tests of the page, since each takes a while to make."""

import asyncio
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import PIL.Image
import pyarrow.parquet
import pytest

import asyncbench
from asyncbench.core.messages import Failure
from asyncbench.core.ordering import spread_order
from asyncbench.images.encoding import as_png
from asyncbench.reports import page as html
from tests.harness import PROMPT, write_photos, write_table
from tests.reports.samples import NAME, SCRIPT, asked, draw_images, rated, replying, report, write_votes
from tests.server import Server

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
COLOURS = {"Red": (200, 30, 30), "Green": (30, 200, 30), "Blue": (30, 30, 200)}


def chromium():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if chromium() is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium(), args=FLAGS)


@pytest.fixture(scope="module", params=[(1280, 800), (360, 740)], ids=["desktop", "phone"])
def tab(browser, request):
    page = browser.new_page(viewport=dict(zip(("width", "height"), request.param, strict=True)))
    page.set_default_timeout(15_000)
    page.complaints = []
    page.on("console", lambda message: page.complaints.append(message.text))
    page.on("pageerror", lambda error: page.complaints.append(str(error)))
    page.on("request", lambda sent: sent.url.startswith(("data:", "file:")) or page.complaints.append(sent.url))
    yield page
    page.close()


@pytest.fixture
def visit(tab):
    """Opens a report. The test fails if the page complains, fetches anything, or is wider than the screen."""

    def go(path, address=""):
        tab.goto("about:blank")
        tab.goto(path.as_uri() + address)
        tab.wait_for_selector("#count:not(:empty)")
        return tab

    tab.complaints.clear()
    yield go
    assert tab.complaints == []
    assert tab.evaluate("[...document.querySelectorAll('html, dialog')].every(e => e.scrollWidth <= e.clientWidth)")


def finished(coroutine):
    """In a thread, as Playwright keeps an event loop running in this one."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("reports")


def scored(folder, name, data, model, **options):
    """A real run of a function, and its report."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("XDG_STATE_HOME", str(folder / ".user"))
        result = finished(asyncbench.run(data, model=model, out=folder / name, progress=False, **options))
    asyncbench.score(result, html=folder / f"{name}.html")
    return folder / f"{name}.html"


def swatch(colour):
    return PIL.Image.new("RGB", (48, 32), colour)


@pytest.fixture(scope="session")
def three_models(folder):
    (root := folder / "images #1").mkdir()
    options = {"subsets": ("all",), "root": root}
    best = rated("best", noise=0.3, cost_usd=0.02, **options)
    best = replying(best, [SCRIPT, "I can't rate this.", "Let me think. " * 2000 + "Score: 0.1"])
    draw_images(best)
    others = [rated(NAME, noise=2, **options), rated("a-long-name-" * 9, noise=4, cost_usd=1e-4, **options)]
    return report("html", folder / "three.html", *others, best)


@pytest.fixture(scope="session")
def questions(folder):
    """Of 90 questions, 3 are unreadable and 1 is wrong."""
    return report("html", folder / "questions.html", replying(asked("m", skill=1), ["?", "?", "?", "C"]))


@pytest.fixture(scope="session")
def repeated(folder):
    """Each item has three replies, and one reply in nine is unreadable."""
    run_data = rated("m", count=30, subsets=("all",))
    answers = {
        key: [replace(first, repeat=n, text="?" if n == place % 3 == 0 else first.text) for n in range(3)]
        for place, (key, (first,)) in enumerate(run_data.answers.items())
    }
    return report("html", folder / "repeated.html", replace(run_data, answers=answers, repeats=3))


@pytest.fixture(scope="session")
def rotated(folder):
    """The model is right, but for blue it always says C. Its images are in memory."""

    def model(request):
        seen = next(name for name, colour in COLOURS.items() if request.images[0].getpixel((0, 0)) == colour)
        right = next(line[0] for line in request.text.splitlines() if line.endswith(seen))
        return "C" if seen == "Blue" else right

    options = dict(zip("ABC", COLOURS, strict=True))
    rows = [{"image": swatch(rgb), "question": "Which colour?", **options, "answer": c} for c, rgb in COLOURS.items()]
    return scored(folder, "rotated", rows, model, rotate_options=True, system="Look closely.")


@pytest.fixture(scope="session")
def pairs(folder):
    """The model prefers the brighter image, and of two that are as red it takes the second that it is shown."""
    for name, level in (("dark", 20), ("light", 220)):
        swatch((level,) * 3).save(folder / f"{name}.png")
    swatch((20, 90, 90)).save(folder / "teal.png")
    rows = [{"left": "dark.png", "right": right, "winner": "B"} for right in ("light.png", "teal.png")]
    table = write_table(folder / "pairs.csv", rows)

    def model(request):
        return "A" if request.images[0].getpixel((0, 0))[0] > request.images[1].getpixel((0, 0))[0] else "B"

    return scored(folder, "pairs", table, model, pair=("left", "right"), attribute="brightness")


@pytest.fixture(scope="session")
def rubric(folder):
    """Each item has two images, which are cells of a Parquet file."""

    def model(request):
        return json.dumps(
            {"warmth": {"reason": "It is <b>red</b>.", "score": 90}, "calm": {"reason": "No.", "score": 5}}
        )

    cells = [as_png(swatch(colour)) for colour in COLOURS.values()]
    table = pyarrow.table({"image": cells[:2], "source": cells[1:], "warmth": [80, 20], "calm": [30, 60]})
    pyarrow.parquet.write_table(table, folder / "rubric.parquet")
    options = {"attribute": ["warmth", "calm"], "reasons": True, "image_column": ["image", "source"]}
    return scored(folder, "rubric", folder / "rubric.parquet", model, **options)


@pytest.fixture(scope="session")
def stopped_study(folder):
    write_photos(folder / "study", 12)
    with Server() as server, pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder / "study")
        patch.setenv("XDG_STATE_HOME", str(folder / ".user"))
        text = f'benchmark = "photos.csv"\nprompt = "{PROMPT}"\nprice = [1, 5]\nmax_tokens = 8\nout = "both"\n'
        for name in "ab":
            text += f'[[models]]\nprovider = "vllm"\nmodel = "{name}"\nbase_url = "{server.url("vllm")}"\n'
        (folder / "study/study.toml").write_text(text, encoding="utf-8")
        finished(asyncbench.study("study.toml", budget=0.0005, html=folder / "stopped.html", progress=False))
    return folder / "stopped.html"


@pytest.fixture(scope="session")
def ranking(folder):
    rows = [
        {"maker": maker, "score": level + n % 5, "prediction": level + n % 5 + n % 3}
        for maker, level in (("fine", 30), ("poor", 10))
        for n in range(20)
    ]
    asyncbench.rank(write_table(folder / "made.csv", rows), group_column="maker", html=folder / "ranking.html")
    return folder / "ranking.html"


@pytest.fixture(scope="session")
def raced(folder):
    """A study of fifteen models on two subsets. It drops 13 at 64 items, and is decided at 96 of the 160."""
    dear = rated("dear", noise=0.3, count=160)
    order = [item.key for item in spread_order(dear.items, dear.seed)]

    def asked_about(size, run_data):
        return replace(run_data, answers={key: run_data.answers[key] for key in order[:size]}, sequential=True)

    cheap = rated("cheap", noise=0.6, count=160, cost_usd=1e-4)
    poor = (asked_about(64, rated(f"poor-{n}", noise=6, count=160)) for n in range(13))
    return report("html", folder / "raced.html", asked_about(96, dear), asked_about(96, cheap), *poor)


@pytest.fixture(scope="session")
def votes(folder):
    asyncbench.rank(write_votes(folder / "votes.csv"), group_column=["a", "b"], html=folder / "votes.html")
    return folder / "votes.html"


@pytest.fixture(scope="session")
def unrated(folder):
    """Fifteen models on three subsets, with no truths, and a report that is sent away from its large images."""
    (root := folder / "large").mkdir()
    models = [rated(f"model-{n}", count=6, subsets=("a", "b", "c"), root=root) for n in range(15)]
    items = [replace(item, truth=None) for item in models[0].items]
    for item in items:
        PIL.Image.new("RGB", (3000, 1000)).save(root / item.image)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("asyncbench.reports.charts.MOST_SUBSETS", 0)  # Each chart takes a while to draw.
        report("html", folder / "unrated.html", *(replace(each, items=items) for each in models))
    shutil.rmtree(root)
    return folder / "unrated.html"


@pytest.fixture(scope="session")
def cut(folder, three_models):
    rows = [{"image": f"{n}.png", "prediction": n, "score": n % 7} for n in range(60)]
    table = write_table(folder / "images #1/all.csv", rows)
    asyncbench.export(table, folder / "cut.html", keep="5%")
    return folder / "cut.html"


@pytest.fixture(scope="session")
def crowded(folder):
    """There is room for only a few pictures. One item has failed, and one is far from its truth."""
    (root := folder / "crowded/my images #1").mkdir(parents=True)
    run_data = replying(rated("m", noise=0.1, subsets=("all",), root=root), ["9.9"])
    run_data.items[0] = replace(run_data.items[0], truth=0.5)
    del run_data.answers["7.png"]
    run_data.failures["7.png"] = Failure(kind="lasting", cause="bad_request", message="Not this one.")
    draw_images(run_data)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(html, "BUDGET_BYTES", 0)
        patch.setattr(html, "_LEAST_FOR_PICTURES_BYTES", 1000)
        report("html", folder / "crowded/report.html", run_data)
    return shutil.move(folder / "crowded", folder / "moved") / "report.html"
