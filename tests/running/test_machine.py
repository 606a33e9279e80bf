"""Signals, full disks, and a second process."""

import asyncio
import errno
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import asyncbench
from asyncbench.store.journal import Journal
from tests.forking import Forked
from tests.harness import PRICED, PROMPT, arguments, records, spawn
from tests.running.test_studies import write_study
from tests.server import rate_brightness

JOURNAL = Path("run/journal.jsonl")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


@pytest.fixture
def release(server):
    """The server answers 8 requests, and holds the rest until this is set."""
    event = threading.Event()

    async def hold(asked):
        held = len(server.asked) > 8
        while held and not event.is_set():
            await asyncio.sleep(0.01)
        return rate_brightness(asked)

    server.answer = hold
    return event


def start(server, photos, *more):
    """A run with 8 replies, and 4 requests in flight."""
    process = Forked("run", *arguments(photos, server, "--concurrency", 4, "--json", *more))
    server.wait_for(lambda: len(server.asked) == 12)
    return process


def start_and_signal(server, photos, number):
    process = start(server, photos)
    process.send_signal(number)
    server.wait_for(lambda: "Stopping" in process.err)
    return process


@posix_only
@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_lets_the_replies_in_flight_land(server, photos, release, number, code):
    process = start_and_signal(server, photos, number)
    release.set()
    assert (process.wait(), process.json["counts"]["scored"], len(server.asked)) == (code, 12, 12)
    assert process.json["unconfirmed_usd"] == 0


@posix_only
def test_a_second_ctrl_c_leaves_at_once(cli, server, photos, release):
    process = start_and_signal(server, photos, signal.SIGINT)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    release.set()
    assert (cli("resume", "run").code, len(server.asked)) == (0, 44)


@posix_only
def test_a_closed_terminal_lets_the_replies_in_flight_land(server, photos, release):
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "asyncbench", "run", *arguments(photos, server, "--concurrency", 4)]
    process = subprocess.Popen(command, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    server.wait_for(lambda: len(server.asked) == 12)
    os.close(theirs)
    os.close(ours)
    for _ in ("from the terminal", "from its shell"):
        process.send_signal(signal.SIGHUP)
        time.sleep(0.2)
    release.set()
    assert (process.wait(), len(records("run", "reply")), len(server.asked)) == (129, 12, 12)


@posix_only
def test_under_nohup_a_hang_up_changes_nothing(cli, server, photos):
    server.answer = lambda _: os.kill(os.getpid(), signal.SIGHUP) or "50"
    earlier = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        assert cli("run", *arguments(photos, server, "--limit", 3, "--concurrency", 1)).code == 0
    finally:
        signal.signal(signal.SIGHUP, earlier)


@posix_only
def test_replies_that_arrive_during_a_suspension_are_kept(server, photos, release):
    process = start(server, photos, "--timeout", 1.5)
    process.send_signal(signal.SIGSTOP)
    release.set()
    time.sleep(2)
    process.send_signal(signal.SIGCONT)
    assert (process.wait(), len(server.asked), process.json["unconfirmed_usd"]) == (0, 40, 0)


def overwrite(older):
    JOURNAL.write_bytes(older)


def replace(older):
    Path("synced").write_bytes(older)
    Path("synced").replace(JOURNAL)


@posix_only
@pytest.mark.parametrize("displace", [lambda _: shutil.rmtree("run"), lambda _: JOURNAL.unlink(), overwrite, replace])
def test_a_journal_that_is_taken_away_stops_the_run_and_is_written_back(cli, server, photos, displace):
    copies = []

    async def answer(asked):
        copies.append(JOURNAL.read_bytes() if len(copies) < 10 else b"")
        if len(copies) == 10:
            displace(copies[5])
        await asyncio.sleep(0.2 * (len(copies) >= 10))
        return rate_brightness(asked)

    server.answer, command = answer, ("run", *arguments(photos, server, "--concurrency", 2, *PRICED, "--json"))
    cli(*command, "--limit", 3)
    stopped = cli(*command)
    assert (stopped.code, stopped.json["stopped"]["code"]) == (3, "journal_replaced")
    assert len(records("run", "reply")) == len(server.bought) < 25
    server.answer = rate_brightness
    resumed = cli("resume", "run", "--json")
    assert (resumed.code, len(server.bought), "journal_damaged" in resumed.warnings) == (0, 40, False)
    assert (resumed.json["cost_usd"], resumed.json["unconfirmed_usd"]) == (pytest.approx(server.bill_usd), 0)


@posix_only
def test_a_study_whose_folder_is_deleted_is_written_back(cli, server, photos):
    async def answer(asked):
        if len(server.asked) == 10:
            shutil.rmtree("study")
        await asyncio.sleep(0.2 * (len(server.asked) >= 10))
        return rate_brightness(asked)

    server.answer = answer
    study = write_study(server, {"a": "vllm", "b": "vllm"}, top="budget = 1\nconcurrency = 2")
    assert (cli("study", study, "--json").json["stopped"]["code"], len(server.bought) < 40) == (
        "journal_replaced",
        True,
    )
    server.answer = rate_brightness
    assert (cli("resume", "study").code, len(server.bought)) == (0, 80)


@pytest.mark.parametrize(
    ("damage", "said", "scored"),
    [
        (lambda lines: lines[:5] + lines[11:], "6 of the journal's lines are missing", 7),
        (lambda lines: lines[:4] + lines[5:], "1 of the journal's lines are missing", 9),
        (lambda lines: [*lines[:5], b"\0" * 900 + b"\n", *lines[11:]], "damaged", 7),
        (lambda lines: lines[:11] + lines[5:], "6 of the journal's lines are copies", 10),
        (lambda lines: lines[:15], "7 of the journal's lines are missing", 7),
        (lambda lines: [], "22 of the journal's lines are missing", 0),
        (lambda lines: lines * 2, "copies", 10),
        (
            lambda lines: [re.sub(rb'"number":\d+,', b"", line) for line in lines[:5] + lines[4:]],
            "follow no request",
            10,
        ),
    ],
)
def test_lines_that_are_lost_or_doubled_are_reported_and_never_lower_the_spending(
    cli, server, photos, damage, said, scored
):
    cli("run", *arguments(photos, server, "--limit", 10, "--concurrency", 1, *PRICED))
    JOURNAL.write_bytes(b"".join(damage(JOURNAL.read_bytes().splitlines(keepends=True))))
    result = cli("score", "run", "--json")
    assert (said in result.warnings["journal_damaged"], result.json["counts"]["scored"]) == (True, scored)
    resumed = cli("resume", "run", "--json").json
    assert len(server.bought) == 20 - scored
    assert resumed["cost_usd"] + resumed["unconfirmed_usd"] >= server.bill_usd - 1e-12


def test_cancelling_from_python_lets_the_replies_in_flight_land(server, photos, release):
    async def cancel_midway():
        options = {"provider": "openai", "base_url": server.url(), "prompt": PROMPT, "concurrency": 4, "out": "run"}
        task = asyncio.create_task(asyncbench.run(photos, **options))
        await asyncio.to_thread(server.wait_for, lambda: len(server.asked) == 12)
        task.cancel()
        await asyncio.sleep(0.05)
        release.set()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel_midway())
    result = asyncbench.status("run")
    assert (result.counts.scored, result.stopped.code) == (12, "interrupted")


def test_a_second_process_is_refused_and_status_works_meanwhile(cli, server, photos, release):
    process = start(server, photos)
    second = cli("resume", "run")
    assert (second.code, len(server.asked)) == (2, 12)
    assert "Another process" in second.err
    one, listed = cli("status", "run", "--json").json, cli("status", ".", "--json").json["runs"]
    assert (one["running"], one["counts"]["scored"], one["stopped"]) == (True, 8, None)
    assert [(row["running"], row["answered"]) for row in listed] == [(True, 8)]
    release.set()
    assert process.wait() == 0


@posix_only
def test_a_journal_that_cannot_grow_stops_the_sending_and_loses_nothing(cli, server, photos):
    import resource

    server.delay_s = 0.05
    command = ("run", *arguments(photos, server, "--concurrency", 8, "--json"))
    process = spawn(*command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000)))
    result = json.loads(process.communicate()[0])
    assert (process.returncode, result["stopped"]["code"]) == (3, "disk_full")
    assert len(records("run", "reply")) < result["counts"]["scored"] == len(server.bought) < 40
    resumed = cli(*command)
    assert (resumed.code, len(server.bought), len(records("run", "reply"))) == (0, 40, 40)
    assert resumed.json["unconfirmed_usd"] == 0


def test_a_full_disk_gives_up_its_ballast_for_the_replies_in_flight(cli, server, photos, home, monkeypatch):
    class FillsUp:
        def __init__(self, file):
            self._file = file

        def write(self, data):
            if len(server.bought) > 10 and (home / "run/journal.ballast").exists():
                self._file.write(data[:10])
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return self._file.write(data)

        def __getattr__(self, name):
            return getattr(self._file, name)

    def open_on_a_small_disk(journal, *args, **kwargs):
        opened(journal, *args, **kwargs)
        journal._file = FillsUp(journal._file)

    opened = Journal.__init__
    monkeypatch.setattr(Journal, "__init__", open_on_a_small_disk)
    stopped = cli("run", *arguments(photos, server, "--concurrency", 4, "--json"))
    assert (stopped.code, stopped.json["stopped"]["code"]) == (3, "disk_full")
    assert len(records("run", "reply")) == len(server.bought) < 16


@pytest.mark.skipif(sys.platform != "linux", reason="moves the state folder as Linux does")
def test_with_no_room_for_the_rescue_either_it_says_what_was_lost(cli, server, photos, home, monkeypatch):
    def write_until_full(journal, data):
        if len(server.bought) < 10:
            return write(journal, data)
        journal.error = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return False

    write = Journal._write
    monkeypatch.setattr(Journal, "_write", write_until_full)
    monkeypatch.setenv("XDG_STATE_HOME", str(photos))  # No folder can be made in a file.
    stopped = cli("run", *arguments(photos, server, "--concurrency", 1, "--json"))
    assert (stopped.code, stopped.json["error"]["code"], len(server.bought)) == (3, "disk_full", 10)
    assert "the last 1 replies were not saved" in stopped.err


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_output_that_cannot_be_written_is_a_message_and_exit_code_3(home, flags):
    with Path("/dev/full").open("wb") as full:
        command = [sys.executable, "-m", "asyncbench", "providers", *flags]
        finished = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, encoding="utf-8")
    assert finished.returncode == 3
    assert (
        finished.stderr == "Error: Cannot write the output: No space left on device. Free some space, and try again.\n"
    )


@posix_only
def test_a_name_outside_ascii_runs_under_an_ascii_locale(server, photos):
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = arguments(photos, server, "--model", "通义-é", "--limit", 2, provider="vllm", out=None)
    process = spawn("run", *command, env=os.environ | locale)
    process.communicate()
    assert (process.returncode, [asked.model for asked in server.asked]) == (0, ["通义-é"] * 2)


def test_the_journal_is_synced_while_replies_are_awaited(cli, server, photos, monkeypatch):
    syncs = []

    async def answer_after_two_syncs(_):
        while len(syncs) < 2:
            await asyncio.sleep(0.01)
        return "50"

    monkeypatch.setattr(Journal, "sync", lambda _: syncs.append(1))
    server.answer = answer_after_two_syncs
    assert cli("run", *arguments(photos, server, "--limit", 1, "--timeout", 30, "--retries", 0)).code == 0
