"""Reading a survey's page, and playing its raters in a browser."""

import base64
import json
import re
from pathlib import Path

_LEVELS = """async () => Promise.all([...document.querySelectorAll("#stage img")].map(async (image) => {
  await image.decode();
  const canvas = new OffscreenCanvas(1, 1).getContext("2d");
  canvas.drawImage(image, 0, 0);
  return canvas.getImageData(0, 0, 1, 1).data[0];
}))"""


def contents(page):
    text = Path(page).read_text(encoding="utf-8")
    return json.loads(base64.b64decode(re.search(r'<script id="data"[^>]*>([^<]*)', text)[1]))


def images_in(page):
    return [card["cells"]["image"] for card in contents(page)["cards"]]


class Rater:
    """Someone with a browser of their own, who likes bright images."""

    def __init__(self, browser, page, name, *, touch=False):
        size = {"width": 360, "height": 700} if touch else {"width": 1000, "height": 700}
        self.tab = browser.new_context(viewport=size, has_touch=touch, is_mobile=touch).new_page()
        self.tab.set_default_timeout(15_000)
        self.touch, self.seen, self.complaints = touch, [], []
        self.tab.on("console", lambda message: self.complaints.append(message.text))
        self.tab.on("pageerror", lambda error: self.complaints.append(str(error)))
        self.tab.goto(Path(page).absolute().as_uri())
        self.tab.get_by_label("Your name").fill(name)
        self.tab.keyboard.press("Enter")

    def look(self):
        """The brightness of each image on the screen."""
        return self.tab.evaluate(_LEVELS)

    def press(self, key, label):
        if self.touch:
            box = self.tab.get_by_role("button", name=label, exact=True).bounding_box()
            self.tab.touchscreen.tap(box["x"] + 5, box["y"] + 5)
        else:
            self.tab.keyboard.press(key)

    def answer(self, count=1000):
        while count and self.tab.is_visible("#trial"):
            self.seen.append(levels := self.look())
            if len(levels) == 2:
                self.press(*(("ArrowLeft", "Top") if levels[0] > levels[1] else ("ArrowRight", "Bottom")))
            else:
                self.press(str(liking(levels[0])), str(liking(levels[0])))
            count -= 1

    def save(self, path):
        if self.tab.is_visible("#trial"):
            self.tab.click("#pause")
        with self.tab.expect_download() as download:
            self.tab.get_by_text("Save my answers").click()
        download.value.save_as(path)
        assert self.complaints == []
        return path


def liking(level):
    return 1 + level // 52
