"""Driving the product as a user does, with the real SDKs talking to the loopback server."""

import asyncio
import csv
import json
import random
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from asyncbench.api.asking import run_in
from asyncbench.core.clock import Clock
from asyncbench.runner.context import Context
from tests.server import PRICE

KEY = "sk-test-0123456789abcdef"
KEY_VARIABLES = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "AZURE_OPENAI_API_KEY", "OPENROUTER_API_KEY")
PROMPT = "Rate how bright this photo is, from 0 to 100."
PRICED = ("--price", *PRICE)


def write_photos(folder, count, *, size=(64, 48), suffix="jpg", name="photos.csv"):
    """Distinct grey images, and a table whose truth is their brightness. A larger count holds the smaller."""
    (folder / "images").mkdir(parents=True, exist_ok=True)
    rows = []
    for number in range(count):
        rng = random.Random(number)
        level = rng.randrange(20, 236)
        picture = Image.new("RGB", size, (level,) * 3)
        picture.paste(Image.frombytes("RGB", (8, 8), rng.randbytes(192)))
        picture.save(folder / f"images/{number:04}.{suffix}")
        rows.append({"image": f"images/{number:04}.{suffix}", "score": round(level / 2.55, 2), "set": "ab"[number % 2]})
    return write_table(folder / name, rows)


def write_table(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_table(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def arguments(table, server, *more, provider="openai", out="run"):
    """Those of a run on the table, against the server."""
    common = [table, "--provider", provider, "--base-url", server.url(provider), "--prompt", PROMPT, "--scale", 0, 100]
    return [str(argument) for argument in (*common, *(["--out", out] if out else []), *more)]


def records(folder, kind):
    lines = (Path(folder) / "journal.jsonl").read_bytes().splitlines()
    return [record for record in map(json.loads, lines) if record["type"] == kind]


def spawn(*command, **options):
    command = [sys.executable, "-m", "asyncbench", *map(str, command)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8", **options)


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def warnings(self):
        return {warning["code"]: warning["message"] for warning in self.json["warnings"]}


class FastClock(Clock):
    def __init__(self, speed=200):
        self._speed = speed

    def now(self):
        return time.monotonic() * self._speed

    async def sleep(self, seconds):
        await asyncio.sleep(seconds / self._speed)


class Transcript:
    """A display that keeps what it is told."""

    def __init__(self):
        self.said = []
        self.progress = None

    def follow(self, progress):
        self.progress = progress

    def say(self, message):
        self.said.append(message)


def run_fast(table, server, *, provider="openai", clock=None, display=None, **options):
    """A run whose waits pass on a fast clock."""
    given = {"provider": provider, "base_url": server.url(provider), "prompt": PROMPT, "scale": (0, 100), "out": "run"}
    context = Context(display=display or Transcript(), clock=clock or FastClock(), rng=random.Random(0))
    return asyncio.run(run_in(context, table, given | options))
