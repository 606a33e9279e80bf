"""CPU for each further request: ours for each protocol, a bare aiohttp loop, and Inspect.

python -m perf.cpu [--no-inspect] [--against FOLDER] [--requests N] [--rounds N]

--against names a checkout of an earlier version, whose providers are measured beside ours.
Each client's whole process is measured on 200 JPEGs and on N, by default 2,000. The difference leaves out start-up,
but not its variation, so a larger N gives steadier ratios.
Inspect is installed in an environment of its own: .venv-inspect, or the folder that INSPECT_VENV names.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median

from perf.harness import ROOT, LeanServer, check, jpeg, measure, scratch, table_of, write_copies
from tests.harness import arguments

FEW = 200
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


def clients(server, with_inspect, earlier):
    def bare(*more):
        return lambda table: (sys.executable, ROOT / "perf/bare_loop.py", table, server.url(), *more)

    def ours(provider, model, root=ROOT):
        command = ("env", f"PYTHONPATH={root}", sys.executable, "-m", "asyncbench", "run")
        return lambda table: (
            *command,
            *arguments(table, server, "--model", model, "--concurrency", 64, provider=provider),
        )

    found = {"bare aiohttp": bare(), "bare, reading on threads": bare("threads"), "bare, through the SDK": bare("sdk")}
    for protocol, served in PROTOCOLS.items():
        found[f"asyncbench {protocol}"] = ours(*served)
        if earlier:
            found[f"earlier {protocol}"] = ours(*served, earlier)
    if with_inspect:
        found["Inspect"] = lambda table: (INSPECT, ROOT / "perf/inspect_task.py", table, server.url())
    return found


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--no-inspect", action="store_true")
    parser.add_argument("--against", type=lambda folder: Path(folder).resolve(strict=True))
    parser.add_argument("--requests", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    with_inspect, many = not given.no_inspect, given.requests
    if with_inspect and not INSPECT.exists():
        subprocess.run([sys.executable, "-m", "venv", INSPECT.parent.parent], check=True)
        subprocess.run([INSPECT, "-m", "pip", "install", "-q", "inspect-ai==0.3.298", "openai"], check=True)
    with scratch() as folder, LeanServer() as server:
        image = jpeg((800, 600), noise=17)
        rows = write_copies(folder / "images", image, many)
        commands = clients(server, with_inspect, given.against)
        cpu_s = {(name, size): [] for name in commands for size in (FEW, many)}
        for round_ in range(given.rounds):  # Interleaved, so that a slow spell of the machine falls on all alike.
            for (name, size), samples in cpu_s.items():
                if name == "Inspect" and round_ % 2:
                    continue
                shutil.rmtree("run", ignore_errors=True)
                server.arrivals.clear()
                samples.append(measure(*commands[name](table_of(rows[:size]))).cpu_s)
                assert len(server.arrivals) == size, name
    whole_s = {name: median(cpu_s[name, many]) for name in commands}
    each_ms = {name: 1000 * (whole_s[name] - median(cpu_s[name, FEW])) / (many - FEW) for name in commands}
    print(f"JPEGs of {len(image) / 1000:.0f} KB, concurrency 64, medians")
    for name in commands:
        print(f"{name:26}{each_ms[name]:7.2f} ms a request{whole_s[name]:7.2f} s in all")
    if min(each_ms.values()) <= 0:
        raise SystemExit("Start-up varied by more than the requests cost. Raise --requests, or use a quieter machine.")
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
