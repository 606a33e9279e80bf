"""The HTML report's size, and its time to open and to search: `python -m perf.report [ITEMS]`. It needs Chromium."""

import os
import random
import sys
import time
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

from asyncbench.core.images import ImageRef
from asyncbench.core.items import Benchmark, Item, Subset
from asyncbench.core.run_data import Answer, RunData
from asyncbench.reports.page import BUDGET_BYTES
from perf.harness import scratch
from tests.reports.conftest import FLAGS, chromium
from tests.reports.samples import report

REPLY_WORDS = {"terse": 0, "brief": 0, "a sentence": 20, "a paragraph": 60, "an essay": 120}
"""The five models, by how much each says before its rating."""
SEARCHES = ("0", "01", "012", "0123", "01234.jpg", "no reply has this")
UNTIL_DRAWN = """async ([selector, value]) => {
  const start = performance.now();
  const control = document.querySelector(selector);
  if (value === null) control.click();
  else (control.value = value), control.dispatchEvent(new Event("input", { bubbles: true }));
  await new Promise((done) => setTimeout(() => requestAnimationFrame(() => setTimeout(done))));
  return performance.now() - start;
}"""


def write_photos(count):
    """Of 1024 by 768 pixels, with detail at every scale as a photograph has. Each file is a link to one of 20."""
    rng = np.random.default_rng(0)
    for number in range(min(20, count)):
        layers = (Image.fromarray(rng.integers(0, 255, (3 * n, 4 * n, 3), np.uint8)) for n in (2, 8, 32, 128))
        pixels = np.mean([np.asarray(layer.resize((1024, 768))) for layer in layers], axis=0)
        Image.fromarray(pixels.astype(np.uint8)).save(f"{number:05}.jpg", quality=90)
    for number in range(20, count):
        os.link(f"{number % 20:05}.jpg", f"{number:05}.jpg")


def runs_data(count):
    """Words are drawn from 2,000 by Zipf's law, with no phrase repeated, so they compress worse than real replies."""
    draw = random.Random(0)
    words = ["".join(draw.choices("etaoinshrdlucmwfgypb", k=draw.randint(2, 8))) for _ in range(2000)]
    weights = np.cumsum(1 / np.arange(1, 2001)).tolist()
    items = []
    for number in range(count):
        key, truth = f"{number:05}.jpg", round(draw.uniform(10, 90), 2)
        asked = {"prompt": "Rate this photograph from 0 to 100.", "scale": (0, 100), "truth": truth}
        items.append(Item(key=key, images=(ImageRef(key),), fields={"image": key, "score": truth}, **asked))
    benchmark = Benchmark(name="table", title="photos", metric="srcc", subsets={"all": Subset(truth_scale=(0, 100))})
    for place, (name, length) in enumerate(REPLY_WORDS.items()):
        answers = {}
        for item in items:
            rating = min(100, max(0, round(draw.gauss(item.truth, 10 + 2 * place))))
            reasons = " ".join(draw.choices(words, cum_weights=weights, k=length))
            text = f"{reasons}.\nScore: {rating}" if length else str(rating)
            answers[item.key] = [Answer(text="I can't say." if draw.random() < 0.01 else text, cost_usd=length / 1e5)]
        yield RunData(name=name, source=name, benchmark=benchmark, items=items, answers=answers, image_root=Path.cwd())


def browse(path):
    # DevTools, which drives the browser here, takes 0.3 s to copy any page under 20 MB. A user's browser does not.
    path.write_bytes(path.read_bytes().ljust(21_000_000))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium(), args=FLAGS).new_page()
        page.set_default_timeout(120_000)
        opens = []
        for _ in range(3):
            page.goto("about:blank")
            page.goto(path.as_uri())
            page.wait_for_selector("a.row")
            opens.append(page.evaluate("performance.now()"))
        print(f"Pictures: {page.locator('[id^=copy-]').count():,} copied into it, and the rest linked")
        print(f"Open, until the list of items is drawn: {median(opens) / 1000:.2f} s (median of 3)")
        page.get_by_role("link", name="Items", exact=True).click()
        print(f"Sort by name: {page.evaluate(UNTIL_DRAWN, ['[name=sort]', 'name']):.0f} ms")
        searches = [page.evaluate(UNTIL_DRAWN, ["[name=search]", text]) for text in SEARCHES]
        print(f"Search, from a key to the drawn list: median {median(searches):.0f} ms, slowest {max(searches):.0f} ms")
        page.get_by_role("searchbox").fill("")
        print(f"Open an item: {page.evaluate(UNTIL_DRAWN, ['a.row', None]):.0f} ms")


def main(count=20_000):
    with scratch() as folder:
        write_photos(count)
        models = list(runs_data(count))
        text_bytes = sum(len(answer.text) for model in models for (answer,) in model.answers.values())
        start_s = time.perf_counter()
        path = report("html", folder / "report.html", *models)
        print(f"{count:,} items and {len(models)} models, with {text_bytes / 1e6:.1f} MB of replies")
        print(f"Score, compare and write: {time.perf_counter() - start_s:.1f} s")
        size = path.stat().st_size
        print(f"Size: {size / 1e6:.1f} MB, {size / BUDGET_BYTES:.2f} of the budget")
        browse(path)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
