"""Published figures stand beside ours, marked as quoted, where the rows and the metric are the same."""

from pathlib import Path

import pytest

from tests.catalogue.test_catalogue import OURS
from tests.data.making import write
from tests.reports.test_tables import compiled

HEADER = "model,subset,metric,value,source\n"


@pytest.fixture
def ours(photos, home):
    write(home / "published/ours.csv", HEADER + "Rival <b> 50%,all,srcc,0.512,Lee & Kim\nRival <b> 50%,a,srcc,0.4,")
    return write(home / "ours.toml", OURS)


def test_they_are_in_the_terminal_and_in_every_report(run, cli, ours, home):
    first, second = run(ours).json["run"], run(ours, "--model", "gpt-6.1-terra").json["run"]
    for command in (("score", first), ("compare", first, second)):
        printed = cli(*command, "--html", "page.html", "--latex", "table.tex", "--markdown", "table.md").out
        texts = [printed, *(Path(name).read_text(encoding="utf-8") for name in ("page.html", "table.md"))]
        for text in (*texts, " ".join(compiled(home, "booktabs,graphicx")[0].split())):
            assert "50% (quoted: 1, 2)" in text and "0.512" in text and "Source 1: Lee" in text
        assert "<b> 50" not in texts[1]
