"""Images inside a large table, against the same images as files. python -m perf.embedded [GB of Parquet]

Two Parquet files of 2 GB, in small row groups and in pyarrow's default ones, and a 1 GB TSV of base64 are each run
whole. This needs 9 GB in the temporary folder, of which 7 GB stay in asyncbench-embedded/ for the next time.
"""

import base64
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import pyarrow
from pyarrow.parquet import ParquetWriter

from perf.harness import LeanServer, asyncbench, check, jpeg, write_copies
from tests.harness import arguments, read_table, write_table

# Rows in a group: as `datasets` writes images, and pyarrow's default.
PARQUET_FILES = {"photos.parquet": 100, "default-groups.parquet": 2**20}


def write_parquet(name, rows, group_rows):
    cell = pyarrow.struct({"bytes": pyarrow.binary(), "path": pyarrow.string()})
    schema = pyarrow.schema({"image": cell, "score": pyarrow.int64()})
    with ParquetWriter(name, schema) as writer:
        for start in range(0, len(rows), group_rows):
            group = rows[start : start + group_rows]
            group = [row | {"image": {"bytes": Path(row["image"]).read_bytes(), "path": None}} for row in group]
            writer.write_table(pyarrow.Table.from_pylist(group, schema))


def write_tsv(rows):
    with Path("photos.tsv").open("wb") as file:
        file.write(b"image\tscore\n")
        file.writelines(b"%b\t%d\n" % (base64.b64encode(Path(row["image"]).read_bytes()), row["score"]) for row in rows)


def run(table, count, server):
    shutil.rmtree("run", ignore_errors=True)
    server.arrivals.clear()
    measured = asyncbench("run", *arguments(table, server, "--concurrency", 64))
    assert len(server.arrivals) == count, table
    return measured, server.arrivals[0] - measured.began


def write_all(parquet_bytes):
    """Each table has a twin that names the same images as files."""
    image = jpeg((1024, 768), noise=22)
    rows = write_copies(Path("images"), image, int(parquet_bytes / len(image)))
    fewer = rows[: len(rows) * 3 // 8]  # Base64 is a third longer.
    for name, group_rows in PARQUET_FILES.items():
        write_parquet(name, rows, group_rows)
        write_table(Path(f"{name}.csv"), rows)
    write_tsv(fewer)
    write_table(Path("photos.tsv.csv"), fewer)


def main():
    parquet_gb = float(sys.argv[1] if sys.argv[1:] else 2)
    folder = Path(tempfile.gettempdir(), "asyncbench-embedded", f"{parquet_gb:g}")
    folder.mkdir(parents=True, exist_ok=True)
    with chdir(folder), LeanServer() as server:
        if not Path("photos.tsv.csv").exists():
            write_all(parquet_gb * 1e9)
        for table in map(Path, [*PARQUET_FILES, "photos.tsv"]):
            count = len(read_table(twin := f"{table}.csv"))
            as_files, _ = run(twin, count, server)
            inside, first_request_s = run(table, count, server)
            print(
                f"{table}: {table.stat().st_size / 1e9:.2f} GB, {count:,} JPEGs of 1024 by 768. "
                f"CPU {inside.cpu_s:.1f} s, and {as_files.cpu_s:.1f} s in {as_files.peak_mb:.0f} MB as files"
            )
            check("peak memory, MB", inside.peak_mb, at_most=500)
            check("seconds to the first request", first_request_s, at_most=15)
            check("CPU over that of files", inside.cpu_s / as_files.cpu_s, at_most=2)


if __name__ == "__main__":
    main()
