"""Shards made by the real img2dataset. `make test-servers` installs it, and pytest collects this file only by name."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet
import pytest

from tests.data.test_shards import grey
from tests.harness import read_table
from tests.servers.starting import free_port, serving
from tests.test_docs import ROOT, blocks

PROGRAMS = Path(os.environ["ASYNCBENCH_SERVERS"]) / "img2dataset/bin"
LEVELS = range(0, 200, 10)
JUDGE = ("--provider", "python", "--model", "judge.py:rate", "--attribute", "brightness")


@pytest.fixture
def urls(home):
    """A table of grey images' addresses, and of one that is gone."""
    for level in LEVELS:
        (home / f"{level}.jpg").write_bytes(grey(level))
    address = f"http://127.0.0.1:{(port := free_port())}"
    rows = [{"URL": f"{address}/{level}.jpg", "TEXT": f"Grey {level}"} for level in (*LEVELS, "gone")]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), "urls.parquet")
    with serving([sys.executable, "-m", "http.server", "--bind", "127.0.0.1", port], address, home / "server.log"):
        yield "urls.parquet"


@pytest.mark.parametrize("shown_by", ["guide", "error"])
def test_the_img2dataset_command_makes_shards_that_run(cli, urls, shown_by):
    Path("judge.py").write_text("def rate(request):\n    return request.images[0].getpixel((-1, -1))[0]\n", "utf-8")
    if shown_by == "guide":
        text = blocks(ROOT / "docs/guides/keep-the-best.md", "console")[0].replace("\\\n", "")
    else:
        text = cli("run", urls, *JUDGE, "--image-column", "URL", "--json").json["error"]["message"]
    program, *flags = shlex.split(re.search(r"img2dataset --.*", text)[0])
    subprocess.run([PROGRAMS / program, *flags], env=os.environ | {"NO_ALBUMENTATIONS_UPDATE": "1"}, check=True)

    assert cli("run", "shards", *JUDGE, "--out", "run").code == 0
    cli("export", "run", "--to", "rows.csv")
    seen = {row["url"].rpartition("/")[2]: float(row["prediction"]) for row in read_table(Path("rows.csv"))}
    assert seen == pytest.approx({f"{level}.jpg": level for level in LEVELS}, abs=2)
