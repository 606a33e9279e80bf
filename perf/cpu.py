"""CPU for each further request: ours for each protocol, a bare aiohttp loop, and Inspect.

python -m perf.cpu [--no-inspect] [--against FOLDER] [--requests N] [--rounds N]

--against names a checkout of an earlier version, whose providers are measured beside ours.
Each client sends N JPEGs, by default 2,000. The server reads the client's CPU time at the 200th request and again just
before the last, which leaves out start-up and its variation. Each figure is the median of the rounds.
Inspect is installed in an environment of its own: .venv-inspect, or the folder that INSPECT_VENV names.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median

import psutil

from perf.harness import ENVIRONMENT, ROOT, LeanServer, check, jpeg, scratch, table_of, write_copies
from tests.harness import arguments

CONCURRENCY = 64
WARM_UP = 200
# A provider and a model for each protocol.
PROTOCOLS = {
    "vllm": ("vllm", "m"),
    "openai": ("openai", "gpt-6-luna"),
    "responses": ("openai", "gpt-5.5-pro"),
    "anthropic": ("anthropic", "claude-haiku-5-5"),
    "gemini": ("gemini", "gemini-3.5-flash-lite"),
    "ollama": ("ollama", "m"),
}
INSPECT = Path(os.environ.get("INSPECT_VENV") or ROOT / ".venv-inspect") / "bin/python"


class MeteringServer(LeanServer):
    def cpu_of(self, command, requests):
        """A client's CPU seconds for each request once it is under way, and for its whole process."""
        shutil.rmtree("run", ignore_errors=True)
        self.arrivals.clear()
        first, last = WARM_UP, requests - CONCURRENCY
        self._cpu_s_at = dict.fromkeys((first, last))
        with Path("client.log").open("wb") as log:
            self._client = psutil.Popen(list(map(str, command)), env=ENVIRONMENT, stdout=log, stderr=log)
            _, status, usage = os.wait4(self._client.pid, 0)
        if status or len(self.arrivals) != requests:
            raise SystemExit(f"{command} failed:\n{Path('client.log').read_text(encoding='utf-8')[-3000:]}")
        return (self._cpu_s_at[last] - self._cpu_s_at[first]) / (last - first), usage.ru_utime + usage.ru_stime

    def note_arrival(self):
        super().note_arrival()
        if len(self.arrivals) in self._cpu_s_at:
            times = self._client.cpu_times()
            self._cpu_s_at[len(self.arrivals)] = times.user + times.system


def clients(table, server, with_inspect, earlier):
    def bare(*more):
        return (sys.executable, ROOT / "perf/bare_loop.py", table, server.url(), *more)

    def ours(provider, model, root=ROOT):
        options = arguments(table, server, "--model", model, "--concurrency", CONCURRENCY, provider=provider)
        return ("env", f"PYTHONPATH={root}", sys.executable, "-m", "asyncbench", "run", *options)

    found = {"bare aiohttp": bare(), "bare, reading on threads": bare("threads"), "bare, through the SDK": bare("sdk")}
    for protocol, served in PROTOCOLS.items():
        found[f"asyncbench {protocol}"] = ours(*served)
        if earlier:
            found[f"earlier {protocol}"] = ours(*served, earlier)
    if with_inspect:
        found["Inspect"] = (INSPECT, ROOT / "perf/inspect_task.py", table, server.url())
    return found


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--no-inspect", action="store_true")
    parser.add_argument("--against", type=lambda folder: Path(folder).resolve(strict=True))
    parser.add_argument("--requests", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    with_inspect = not given.no_inspect
    if with_inspect and not INSPECT.exists():
        subprocess.run([sys.executable, "-m", "venv", INSPECT.parent.parent], check=True)
        subprocess.run([INSPECT, "-m", "pip", "install", "-q", "inspect-ai==0.3.298", "openai"], check=True)
    with scratch() as folder, MeteringServer() as server:
        image = jpeg((800, 600), noise=17)
        table = table_of(write_copies(folder / "images", image, given.requests))
        commands = clients(table, server, with_inspect, given.against)
        samples = {name: [] for name in commands}
        for round_ in range(given.rounds):  # Interleaved, so that a slow spell of the machine falls on all alike.
            for name, command in commands.items():
                if name != "Inspect" or round_ % 2 == 0:
                    samples[name].append(server.cpu_of(command, given.requests))
    each_ms = {name: 1000 * median(each_s for each_s, _ in samples[name]) for name in commands}
    whole_s = {name: median(whole_s for _, whole_s in samples[name]) for name in commands}
    print(f"JPEGs of {len(image) / 1000:.0f} KB, concurrency {CONCURRENCY}, medians")
    for name in commands:
        print(f"{name:26}{each_ms[name]:7.2f} ms a request{whole_s[name]:7.2f} s in all")
    for protocol in PROTOCOLS:
        ours_ms = each_ms[f"asyncbench {protocol}"]
        check(f"{protocol}, ours over bare", ours_ms / each_ms["bare aiohttp"], at_most=2)
        if given.against:
            check(f"{protocol}, ours over the earlier version", ours_ms / each_ms[f"earlier {protocol}"], at_most=1.1)
    for way in ("reading on threads", "through the SDK"):  # What the two shortcuts in our own path save.
        check(f"{way}, over bare", each_ms[f"bare, {way}"] / each_ms["bare aiohttp"], at_least=1.2)
    if with_inspect:
        check("Inspect over ours, each request", each_ms["Inspect"] / each_ms["asyncbench openai"], at_least=25)
        check("Inspect over ours, whole process", whole_s["Inspect"] / whole_s["asyncbench openai"], at_least=7)


if __name__ == "__main__":
    main()
