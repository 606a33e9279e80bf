"""CPU and memory of a large run, and memory with large photographs. python -m perf.scale [ITEMS]"""

import os
import subprocess
import sys

from PIL import Image

from perf.harness import ENVIRONMENT, LeanServer, asyncbench, check, jpeg, scratch, table_of, write_copies
from tests.harness import arguments
from tests.server import error

ITEMS = 2_000_000


class ServerThatRunsOut(LeanServer):
    """Of credit, after so many requests."""

    credit = 0

    def _handler(self, protocol):
        answer = super()._handler(protocol)

        async def handle(request):
            self.credit -= 1
            return await answer(request) if self.credit >= 0 else error(429, type="insufficient_quota")

        return handle

    def cpu_until_a_request(self, *command):
        credit = self.credit
        process = subprocess.Popen([sys.executable, "-m", "asyncbench", *command], env=ENVIRONMENT)
        self.wait_for(lambda: self.credit < credit, timeout_s=3600)
        process.kill()
        usage = os.wait4(process.pid, 0)[2]
        return usage.ru_utime + usage.ru_stime


def many_items(folder, items):
    """The run stops with a hundredth left. Each way to carry it on is measured up to its first request."""
    table = table_of(write_copies(folder / "small", jpeg((64, 48), noise=15), items))
    with ServerThatRunsOut() as server:
        server.credit = items * 99 // 100
        command = ("run", *arguments(table, server, "--concurrency", 64))
        run = asyncbench(*command, codes=(3,))
        print(f"run of {items:,} items: {run.cpu_s:.0f} s of CPU")
        check("  peak MB", run.peak_mb, at_most=500)
        score = asyncbench("score", "run")
        check(f"score: {score.cpu_s:.1f} s. The run's CPU over that", run.cpu_s / score.cpu_s, at_least=30)
        check("  peak MB", score.peak_mb, at_most=500)
        resume_s = server.cpu_until_a_request("resume", "run")
        check(f"resume: {resume_s:.1f} s. The run's CPU over that", run.cpu_s / resume_s, at_least=30)
        print(f"run again, which also reads the table: {server.cpu_until_a_request(*command):.1f} s")
    for suffix in ("csv", "parquet"):
        export = asyncbench("export", "run", "--to", f"out.{suffix}")
        print(f"export to {suffix}: {export.cpu_s:.1f} s, {export.peak_mb:.0f} MB")


def large_photographs(folder):
    portrait = Image.Exif()
    portrait[0x0112] = 6
    for name, options, count in (("sent as they are", {}, 600), ("rotated into PNG", {"exif": portrait}, 40)):
        image = jpeg((4000, 3000), noise=15, **options)
        table = table_of(write_copies(folder / "large", image, count))
        with LeanServer() as server:
            server.delay_s = 2 if count == 600 else 10
            measured = asyncbench("run", *arguments(table, server, "--concurrency", 256, out=f"large{count}"))
        check(f"12-megapixel JPEGs of {len(image) / 1e6:.1f} MB, {name}: peak MB", measured.peak_mb, at_most=1000)


if __name__ == "__main__":
    with scratch() as scratch_folder:
        large_photographs(scratch_folder)
        many_items(scratch_folder, int(sys.argv[1]) if sys.argv[1:] else ITEMS)
