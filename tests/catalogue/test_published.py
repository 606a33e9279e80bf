"""Published figures stand beside ours, marked as quoted, where the rows and the metric are the same."""

from pathlib import Path

import pytest

from tests.catalogue.test_catalogue import OURS
from tests.data.making import write
from tests.harness import read_table, write_table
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


def test_they_are_left_out_where_the_rows_may_not_be_theirs(run, ours, photos, home):
    def reason(*flags):
        finished = run(ours, *flags)
        assert finished.json["published"] == []
        return finished.warnings["different_rows"]

    rows = read_table(photos)
    assert "--data" in reason(
        "--data", write_table(home / "other.csv", [row | {"score": 7} for row in rows[:1]] + rows[1:])
    )
    write(ours, OURS.replace("rows = 40", ""))
    assert "`rows`" in reason("--out", "uncounted")
    write(ours, OURS)
    write_table(photos, rows[:12] + [row | {"score": ""} for row in rows[12:]])
    baselines = write(home / "quoted.csv", HEADER + "Mine,all,srcc,0.7,here")
    assert "12 rows with a truth" in reason("--out", "blank", "--baselines", baselines)


def test_a_cell_has_one_value_and_that_values_source(run, cli, server, ours, home):
    baselines = write(home / "quoted.csv", HEADER + "Old,all,srcc,0.7,T2\nOld,ALL,SRCC,0.9,T3")
    for command in ("plan", "run"):
        assert "both 0.7 and 0.9" in cli(command, ours, "--provider", "openai", "--baselines", baselines).err
    assert server.asked == []
    write(baselines, HEADER + "Rival <b> 50%,ours,srcc,0.99,mine")
    figures = run(ours, "--baselines", baselines).json["published"]
    assert [(each["value"], each["source"]) for each in figures if each["subset"] == "all"] == [(0.99, "mine")]


def test_subsets_can_be_rows_of_one_table(run, ours):
    write(ours, OURS + "".join(f'subsets.{name} = {{ rows = 20, keep = {{ set = "{name}" }} }}\n' for name in "ab"))
    result = run(ours).json
    assert (list(result["subsets"]), result["counts"]["scored"], len(result["published"])) == (["a", "b"], 40, 2)
