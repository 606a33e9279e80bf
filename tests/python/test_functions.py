"""A Python function is a model like any other."""

import asyncio
import functools
import threading
from pathlib import Path

import pytest
from PIL import ImageStat

import asyncbench
from tests.harness import records, write_photos

SOURCE = """
from PIL import ImageStat

def glow(request):
    return {sign}ImageStat.Stat(request.images[0].convert("L")).mean[0]
"""


def glow(request):
    return ImageStat.Stat(request.images[0].convert("L")).mean[0]


def run(model, table="photos.csv", **options):
    return asyncio.run(asyncbench.run(table, model=model, progress=False, **options))


def defined(source, name="model"):
    """As a notebook's cell defines it."""
    names = {"__name__": "notebook", "glow": glow}
    exec(source, names)
    return names[name]


@pytest.fixture(autouse=True)
def few(home):
    return write_photos(home, 8)


@pytest.mark.parametrize("prompt", [None, "Rate it from 0 to 1."])
@pytest.mark.parametrize("factor", [1, -1e6, 1e-9])
def test_a_number_is_taken_on_any_scale(prompt, factor):
    result = run(lambda request: factor * glow(request), prompt=prompt)
    assert (result.counts.scored, result.cost_usd) == (8, 0)
    assert result.overall["srcc"].value == pytest.approx(1 if factor > 0 else -1, abs=0.02)


def test_an_async_function_may_return_a_replys_text():
    async def client(request):
        await asyncio.sleep(0)
        return f"{request.system} You asked '{request.text[:4]}'. Score: {glow(request) / 2.55:.0f}"

    result = run(client, prompt="Rate it from 0 to 100.", system="Hello.")
    assert result.overall["srcc"].value == pytest.approx(1, abs=0.02)
    assert asyncbench.show(result).items[0].replies[0].text.startswith("Hello. You asked 'Rate'.")


def test_a_function_judges_rubrics_and_pairs():
    rubric = run(lambda request: {"a": glow(request) / 2.55, "b": 3}, attribute=["a=score", "b"])
    assert (rubric.subsets["a"].metrics["srcc"].value, rubric.subsets["b"].spread.mean) == (
        pytest.approx(1, abs=0.02),
        3,
    )
    pairs = run(
        lambda r: "AB"[r.images[0].getpixel((20, 20)) < r.images[1].getpixel((20, 20))], attribute="glow", draw_pairs=6
    )
    assert pairs.overall["accuracy"].value == 1


def test_a_slow_function_does_not_block_the_loop():
    started, released = threading.Event(), threading.Event()

    def slow(request):
        started.set()
        return float(released.wait(30))

    async def beside():
        running = asyncio.ensure_future(asyncbench.run("photos.csv", model=slow, progress=False))
        while not started.is_set():
            await asyncio.sleep(0.001)
        released.set()
        return await running

    assert asyncio.run(beside()).subsets["all"].spread.min == 1


def test_an_exception_fails_its_item_and_shows_its_cause():
    def picky(request):
        return 1 / 0 if glow(request) > 150 else glow(request)

    result = run(picky)
    assert 0 < result.counts.failed == 8 - result.counts.scored < 8
    assert "ZeroDivisionError" in repr(result)
    assert "test_functions.py, line" in asyncbench.show(result, status="failed").items[0].error


@pytest.mark.parametrize("odd", [float("nan"), float("inf"), None, [1], "no idea"])
def test_what_is_no_rating_is_never_scored(odd):
    result = run(lambda request: odd if glow(request) > 150 else glow(request))
    assert 0 < result.counts.scored < 8 == result.counts.scored + result.counts.failed + result.counts.unparsed


@pytest.mark.parametrize(
    "source",
    [
        "def model(r): return SIGN * glow(r)",
        "K = SIGN\ndef model(r): return K * glow(r)",
        "def helper(): return SIGN\ndef model(r): return helper() * glow(r)",
        "def model(r, k=SIGN): return k * glow(r)",
        "class M:\n def __init__(s, k): s.k = k\n def __call__(s, r): return s.k * glow(r)\nmodel = M(SIGN)",
        "WEIGHTS = [SIGN]\ndef model(r): return WEIGHTS[0] * glow(r)",
    ],
)
def test_an_edited_function_never_gives_the_old_scores(source):
    run(defined(source.replace("SIGN", "1")))
    edited = run(defined(source.replace("SIGN", "-1")))
    assert edited.overall["srcc"].value < 0


def test_an_unchanged_function_resumes():
    model = functools.partial(lambda request, k: k * glow(request), k=2)
    first, second = run(model, limit=3), run(model)
    assert (first.run, len(records(second.run, "reply"))) == (second.run, 8)


def test_a_function_in_a_file_must_be_named_again_to_resume(cli):
    Path("mine.py").write_text(SOURCE.format(sign=""), encoding="utf-8")
    assert (
        cli("run", "photos.csv", "--provider", "python", "--model", "mine.py:glow", "--limit", 3, "--out", "r").code
        == 0
    )
    Path("mine.py").rename("kept.py")
    Path("mine.py").write_text("open('ran', 'w')", encoding="utf-8")
    refused = cli("resume", "r", "--limit", 8)
    assert (refused.code, "--model" in refused.err, Path("ran").exists()) == (2, True, False)

    Path("mine.py").write_text(SOURCE.format(sign="-"), encoding="utf-8")
    assert "edited" in cli("resume", "r", "--limit", 8, "--model", "mine.py:glow").err
    Path("kept.py").replace("mine.py")
    assert cli("resume", "r", "--limit", 8, "--model", "mine.py:glow", "--json").json["counts"]["scored"] == 8


@pytest.mark.parametrize(
    ("model", "said"), [("nowhere.py:f", "no Python file"), ("bad.py:f", "SyntaxError"), ("ok.py:f", "no function")]
)
def test_a_function_that_cannot_be_loaded_is_named(cli, model, said):
    Path("bad.py").write_text("def f(:", encoding="utf-8")
    Path("ok.py").write_text("g = 1", encoding="utf-8")
    refused = cli("run", "photos.csv", "--provider", "python", "--model", model)
    assert (refused.code, said in refused.err) == (2, True)
