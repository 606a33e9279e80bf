"""The CPU of `status` on long replies, and on many subsets. python -m perf.status [SUBSETS]"""

import itertools
import sys

from perf.harness import asyncbench, check, jpeg, scratch, table_of, write_copies
from tests.harness import arguments
from tests.server import Server

REMARKS = "The light is soft, and 3 people stand near a tree. Contrast seems low.\n" * 200


def main(subsets=3000):
    def bought(name, count, remarks):
        ratings = itertools.count()
        server.answer = lambda _: f"{remarks}Score: {next(ratings) * 53 % 1000 / 10}"
        table = table_of([row | {"set": place // 3} for place, row in enumerate(rows[: 3 * count])])
        asyncbench("run", *arguments(table, server, "--subset-column", "set", provider="vllm", out=f"{name}/run"))
        listed_s, scored_s = (asyncbench("status", path).cpu_s for path in (name, f"{name}/run"))
        print(f"{3 * count:,} {name} replies in {count:,} subsets: list {listed_s:.2f} s, score {scored_s:.2f} s")
        return listed_s, scored_s

    with scratch() as folder, Server() as server:
        rows = write_copies(folder / "images", jpeg((32, 32), 10), 3 * subsets)
        short = bought("short", subsets // 10, "")
        long = bought("long", subsets // 10, REMARKS)
        many = bought("more", subsets, "")
    check("Listing a run of 14 KB replies, over one of bare numbers", long[0] / short[0], at_most=1.5)
    check("Scoring ten times the subsets, over a tenth", many[1] / short[1], at_most=10)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
