"""Runs of 500 items through every fault of a service and a machine. python -m perf.chaos [SEEDS [FIRST_SEED]]"""

import os
import sys
from collections import Counter

from perf.harness import ENVIRONMENT, scratch
from tests.chaos import run_through_chaos
from tests.harness import write_photos
from tests.server import Server

ITEMS = 500


def main(seeds=20, first_seed=0):
    os.environ.update(ENVIRONMENT)
    total = Counter()
    for seed in range(first_seed, first_seed + seeds):
        with scratch() as folder, Server() as server:
            met = run_through_chaos(server, write_photos(folder, ITEMS), items=ITEMS, mishaps=2, seed=seed)
        print(f"Seed {seed}: {dict(met)}", flush=True)
        total += met
    print(f"All {seeds} runs ended, lost no reply, and kept the budget's promise, after {dict(total)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
