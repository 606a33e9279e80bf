"""Three users' paths, from the installed wheel."""

import json
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook

from tests.data.pictures import COGIP, cogip_files
from tests.harness import KEY, KEY_VARIABLES, PROMPT, read_table, write_photos
from tests.paths.conftest import ROOT
from tests.server import error, rate_brightness

pytestmark = pytest.mark.timeout(600)  # The first test to run also installs.
MODELS = "".join(f'[[models]]\nprovider = "{name}"\n' for name in ("openai", "anthropic", "gemini"))


def test_a_newcomer(shell, server, monkeypatch):
    server.answer = lambda a: rate_brightness(a) if KEY in a.headers["authorization"] else error(401, "Incorrect key")
    first_run = ("asyncbench", "run", "--provider", "openai")
    monkeypatch.delenv("OPENAI_API_KEY")
    no_key = shell(*first_run)
    assert (no_key.code, server.asked) == (2, [])
    assert "Set OPENAI_API_KEY" in no_key.err

    monkeypatch.setenv("OPENAI_API_KEY", "sk-wrong-wrong")
    wrong_key = shell(*first_run)
    assert (wrong_key.code, server.bought) == (2, [])
    assert "Check OPENAI_API_KEY" in wrong_key.err

    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    table = shell(*first_run)
    assert (table.code, len(server.bought)) == (0, 40)
    for words in ("40 scored", "SRCC", "Parse-failure rate", "Cost: $", "not human judgements"):
        assert words in table.out
    (run,) = Path("runs").iterdir()
    assert shell("asyncbench", "score", run, "--html", "report.html").code == 0
    assert all(
        part in Path("report.html").read_text(encoding="utf-8") for part in ("<svg", "data:image/", "gpt-6-luna")
    )


def test_cogip_fetches_itself_and_then_works_offline(shell, server, hub):
    hub.publish(COGIP, cogip_files())
    server.answer = lambda asked: "low 0.5"
    first = shell("asyncbench", "run", "cogip", "--provider", "openai")
    assert (first.code, hub.fetched) == (0, ["data/test-00000-of-00001.parquet"])
    assert "8 scored" in first.out and "Fetching" in first.err
    hub.stop()
    assert (shell("asyncbench", "run", "cogip", "--provider", "anthropic").code, len(server.bought)) == (0, 16)


def test_a_researcher(shell, installed, server, home, monkeypatch):
    for domain, name in (("IAA", "AVA"), ("IQA", "SPAQ")):
        folder = home / "UniPercept/benchmark/VR" / domain / name
        rows = read_table(write_photos(folder, 40, size=(64, 48 + len(name))))
        (folder / "images").rename(folder / "image")
        listed = [{"image": Path(row["image"]).name, "gt_score": float(row["score"]) / 10} for row in rows]
        (folder / f"{name}.json").write_text(json.dumps(listed), encoding="utf-8")
    file = Path("paper.toml")
    study = f'benchmark = "unipercept-vr"\ndata = "UniPercept"\nbudget = 5\nconcurrency = 2\n{MODELS}'
    file.write_text(study, encoding="utf-8")
    plan = shell("asyncbench", "plan", file, "--json").json
    assert (plan["requests"], server.asked) == (240, [])

    server.delay_s = 0.02
    process = subprocess.Popen([installed / "asyncbench", "study", file], stderr=subprocess.DEVNULL)
    server.wait_for(lambda: len(server.asked) > 60)
    process.kill()
    process.wait()
    assert shell("asyncbench", "resume", plan["run"]).code == 0
    assert 240 <= (bought := len(server.bought)) <= 246

    file.write_text(study + '[[models]]\nprovider = "openai"\nmodel = "gpt-6.1-terra"\n', encoding="utf-8")
    ranked = shell("asyncbench", "study", file, "--json").json
    assert Counter(asked.model for asked in server.bought[bought:]) == {"gpt-6.1-terra": 80}

    shutil.move(plan["run"], "elsewhere")
    shutil.rmtree("UniPercept")
    server.stop()
    for name in KEY_VARIABLES:
        monkeypatch.delenv(name)
    offline = shell("asyncbench", "compare", "elsewhere", "--latex", "table.tex", "--json").json
    assert (offline["pairs"], len(offline["models"])) == (ranked["pairs"], 4)
    assert all(part in Path("table.tex").read_text(encoding="utf-8") for part in (r"\toprule", "AVA", "SPAQ", "terra"))


def write_spreadsheets(home):
    """All 160 photographs, of which people have rated 100; and those 100 alone."""
    rows = read_table(write_photos(home, 160))
    for name, count in (("all.xlsx", 160), ("rated.xlsx", 100)):
        with xlsxwriter.Workbook(name) as workbook:
            sheet = workbook.add_worksheet()
            sheet.write_row(0, 0, ["Id", "Image", "Score"])
            for number, row in enumerate(rows[:count]):
                cells = [f"{number:03}", row["image"].replace("/", "\\"), float(row["score"]) if number < 100 else None]
                sheet.write_row(number + 1, 0, cells)
    top = f'benchmark = "rated.xlsx"\nprompt = "{PROMPT}"\ntolerance = 0.1\nbudget = 2\nout = "choice"\n'
    Path("choice.toml").write_text(top + MODELS, encoding="utf-8")


def check_labelled(server):
    header, *rows = CalamineWorkbook.from_path("labelled.xlsx").get_sheet_by_index(0).to_python()
    assert header == ["Id", "Image", "Score", "prediction", "status", "reply", "cost_usd", "calibrated"]
    assert (len(rows), rows[7][0], {row[4] for row in rows}) == (160, "007", {"scored"})
    assert sum(asked.batch for asked in server.bought) == 60  # The study's 100 replies are not bought again.


def test_an_engineer(shell, server, home):
    write_spreadsheets(home)
    assert shell("asyncbench", "study", "choice.toml", "--json").json["cheapest"] == "gpt-6-luna"
    shutil.copytree("choice/gpt-6-luna", "labels")
    label = ("run", "all.xlsx", "--provider", "openai", "--prompt", PROMPT, "--out", "labels")
    assert shell("asyncbench", *label, "--batch", "--poll", 0.01, "--budget", 0.01).code == 0
    assert shell("asyncbench", "export", "labels", "--to", "labelled.xlsx", "--calibrate").code == 0
    check_labelled(server)


NOTEBOOK = f"""
import asyncio, shutil, asyncbench

async def cell():
    choice = await asyncbench.study("choice.toml")
    shutil.copytree(f"choice/{{choice.cheapest}}", "labels")
    options = dict(provider="openai", model=choice.cheapest, prompt={PROMPT!r}, out="labels", budget=0.01)
    assert asyncbench.plan("all.xlsx", **options).requests == 60
    result = await asyncbench.run("all.xlsx", batch=True, poll=0.01, **options)
    assert result.to_dict() == asyncbench.score("labels").to_dict()
    asyncbench.export(result.run, "labelled.xlsx", calibrate=True)

asyncio.run(cell())
"""


def test_an_engineer_inside_a_running_event_loop(shell, server, home):
    write_spreadsheets(home)
    assert shell("python", "-c", NOTEBOOK).code == 0
    check_labelled(server)


def test_without_the_extras_each_command_names_the_one_to_install(shell, photos):
    assert shell("python", "-c", "import importlib.util as u; print(u.find_spec('torch'))").out == "None\n"
    for command, extra in (
        (("run", "--provider", "transformers"), "local"),
        (("run", "--provider", "transformers", "--scheduler", "tcp://127.0.0.1:9"), "cluster"),
        (("tune", photos, "--prompt", PROMPT, "--model", "m", "--out", "tuned"), "tune"),
    ):
        refused = shell("asyncbench", *command)
        assert refused.code == 2
        assert f"[{extra}]" in refused.err


def test_the_wheel_is_whole(shell, installed):
    assert shell("python", "-m", "asyncbench", "--version").out == shell("asyncbench", "--version").out != ""
    assert len(shell("asyncbench", "providers", "--json").json["providers"]) == len(list(ROOT.glob("providers/*.toml")))
    assert list(installed.parent.glob("**/asyncbench/py.typed"))


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_an_install_from_git_runs_the_starter(shell, server, home, monkeypatch):
    source = f"git+{ROOT.as_uri()}"
    assert shell("python", "-m", "pip", "install", "-q", "--no-deps", "--target", "from-git", source).code == 0
    monkeypatch.setenv("PYTHONPATH", str(home / "from-git"))
    assert "from-git" in shell("python", "-c", "import asyncbench; print(asyncbench.__file__)").out
    assert (shell("asyncbench", "run", "--provider", "openai").code, len(server.bought)) == (0, 40)
