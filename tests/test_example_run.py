"""The run in runs/ can be read as its README says, with no model and no key."""

import shlex
import shutil
from pathlib import Path

from tests.test_docs import ROOT, commands


def test_it_is_scored_shown_and_reported_with_its_images(cli):
    shutil.copytree(ROOT / "runs/example", "runs/example")
    score, show, report = (cli(*shlex.split(line)[1:], "--json") for line in commands(ROOT / "runs/README.md"))
    assert (score.json["counts"]["scored"], round(score.json["overall"]["srcc"]["value"], 2)) == (30, 0.75)
    assert len(show.json["items"]) == 3
    assert "missing_images" not in report.warnings
    assert Path("runs/example.html").read_bytes().count(b"UklGR") >= 30  # How a WebP thumbnail starts in base64.
