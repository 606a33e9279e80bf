"""One model of a study that stops answering holds up no other."""

import asyncio
import threading
from collections import Counter

import pytest

from tests.harness import write_photos
from tests.running.test_studies import skilled, write_study


def bought(server):
    return Counter(asked.model for asked in server.bought)


@pytest.mark.parametrize("top", ["budget = 0.2", "until_decided = true"])
def test_the_others_finish_while_it_hangs(cli, server, home, monkeypatch, top):
    """Under the budget, what it could reserve at once is more than there is."""
    monkeypatch.setattr("asyncbench.runner.study._PATIENCE_S", 0.3)
    write_photos(home, 150)
    others_are_done = threading.Event()

    async def answer(asked):
        if min(bought(server)["b"], bought(server)["d"]) >= 149:
            others_are_done.set()
        while asked.model == "a" and bought(server)["a"] >= 5 and not others_are_done.is_set():
            await asyncio.sleep(0.05)
        return skilled(asked)

    server.answer = answer
    file = home / write_study(server, dict.fromkeys("abd", "openai"), top=f"{top}\nconcurrency = 128")
    file.write_text(file.read_text(encoding="utf-8").replace("max_tokens = 64", "max_tokens = 512"), encoding="utf-8")
    result = cli("study", file, "--json")
    assert (result.code, result.json["best"], others_are_done.is_set()) == (0, "a", True)
    assert "no reply in" not in result.err


def test_it_is_given_up_and_reported_as_unfinished(cli, server, photos, monkeypatch):
    monkeypatch.setattr("asyncbench.runner.health._LONGEST_BILLED_PROBE_WAIT_S", 0.1)

    async def answer(asked):
        if asked.model == "a" and bought(server)["a"] >= 5:
            await asyncio.sleep(600)
        return skilled(asked)

    server.answer = answer
    top = "budget = 0.1\ntimeout = 0.5\nconcurrency = 8"
    result = cli("study", write_study(server, dict.fromkeys("ab", "openai"), top=top), "--json")
    assert (result.code, result.json["complete"], result.json["stopped"]["code"]) == (3, False, "outage")
    assert (result.json["stopped"]["message"][:2], bought(server)["b"] >= 40) == ("a:", True)
    assert result.json["best"] != "a"
