from pathlib import Path

import pytest
from PIL import Image

from tests.harness import write_table
from tests.reports.conftest import browser  # noqa: F401 (a fixture)


@pytest.fixture
def generated(home):
    """Greys from two generators. People like bright images, which `plain` makes. The judge loves `glossy`."""
    rows = []
    for number in range(40):
        generator, level = ("glossy", 40 + 2 * number) if number % 2 else ("plain", 130 + 3 * number)
        Path("out", generator).mkdir(parents=True, exist_ok=True)
        Image.new("L", (24, 16), level).save(image := f"out/{generator}/{number:02}.png")
        judged = level / 5 + 40 * (generator == "glossy")
        rows.append({"image": image, "generator": generator, "caption": f"scene {number // 2}", "prediction": judged})
    return write_table(home / "generated.csv", rows)
