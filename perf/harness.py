"""What the runner's benchmarks share: images, a server that costs little, and the measure of a process."""

import asyncio
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from aiohttp import web
from PIL import Image

from tests.harness import KEY, KEY_VARIABLES, write_table
from tests.server import Server

ROOT = Path(__file__).parent.parent
ENVIRONMENT = os.environ | dict.fromkeys(KEY_VARIABLES, KEY) | {"PYTHONPATH": str(ROOT)}


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield Path(folder)


def jpeg(size, noise, **options):
    pixels = np.random.default_rng(0).normal(128, noise, (size[1], size[0], 3)).clip(0, 255).astype(np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=85, **options)
    return buffer.getvalue()


def write_copies(folder, image, count):
    """Files that differ in a comment, so that no cache can serve one for another. Returns the table's rows."""
    folder.mkdir(exist_ok=True)
    for number in range(count):
        (folder / f"{number}.jpg").write_bytes(image[:2] + b"\xff\xfe\x00\x0a%08d" % number + image[2:])
    return [{"image": f"{folder.name}/{number}.jpg", "score": number * 37 % 101} for number in range(count)]


def table_of(rows):
    return write_table(Path(f"{len(rows)}.csv"), rows)


class LeanServer(Server):
    """Reads each request without parsing it, so that the server is never what limits a client."""

    def __init__(self):
        super().__init__()
        self.arrivals = []
        self.departures = []

    def note_arrival(self):
        self.arrivals.append(time.monotonic())

    def _handler(self, protocol):
        async def handle(request):
            async for _ in request.content.iter_any():
                pass
            self.note_arrival()
            text = str(len(self.arrivals) * 53 % 101)
            if self.delay_s:
                await asyncio.sleep(self.delay_s)
            self.departures.append(time.monotonic())
            return web.json_response(_REPLIES[protocol](text))

        return handle


_REPLIES = {
    "chat": lambda text: {
        "id": "1",
        "object": "chat.completion",
        "created": 0,
        "model": "m",
        "choices": [{"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 900, "completion_tokens": 2, "total_tokens": 902},
    },
    "responses": lambda text: {
        "model": "m",
        "output": [{"type": "message", "content": [{"type": "output_text", "text": text}]}],
        "usage": {"input_tokens": 900, "output_tokens": 2},
    },
    "ollama": lambda text: {
        "model": "m",
        "message": {"role": "assistant", "content": text},
        "done": True,
        "done_reason": "stop",
        "prompt_eval_count": 900,
        "eval_count": 2,
    },
    "anthropic": lambda text: {
        "model": "m",
        "content": [{"type": "text", "text": text}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 900, "output_tokens": 2},
    },
    "gemini": lambda text: {
        "modelVersion": "m",
        "candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 900, "candidatesTokenCount": 2},
    },
}

# Linux hands a parent's peak memory down to its child, so a small process stands between them.
_METER = """
import json, os, subprocess, sys
status, usage = os.wait4(subprocess.Popen(sys.argv[2:]).pid, 0)[1:]
with open(sys.argv[1], "w") as file:
    json.dump([os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024], file)
"""


@dataclass
class Measured:
    began: float
    wall_s: float
    cpu_s: float
    peak_mb: float
    out: str


def measure(*command, codes=(0,)):
    began = time.monotonic()
    metered = [sys.executable, "-c", _METER, "usage.json", *map(str, command)]
    finished = subprocess.run(metered, env=ENVIRONMENT, capture_output=True, encoding="utf-8", check=True)
    wall_s = time.monotonic() - began
    code, cpu_s, peak_mb = json.loads(Path("usage.json").read_bytes())
    if code not in codes:
        raise SystemExit(f"{command} exited with {code}:\n{finished.stderr[-3000:]}")
    return Measured(began, wall_s, cpu_s, peak_mb, finished.stdout)


def asyncbench(*arguments, codes=(0,)):
    return measure(sys.executable, "-m", "asyncbench", *arguments, "--json", codes=codes)


def check(name, value, *, at_most=None, at_least=None):
    """Print a figure beside its target."""
    met = value <= at_most if at_least is None else value >= at_least
    target = f"at most {at_most:g}" if at_least is None else f"at least {at_least:g}"
    print(f"{name}: {value:.3f} ({target}: {'met' if met else 'MISSED'})", flush=True)
