"""The speed and memory of a scorer on WebDataset shards: python -m perf.scorer [--only loop|chat|memory|dask]

loop: a whole run beside a bare batched loop over the same shards and encoder. Each side loads the model.
chat: the scorer's CPU an image beside SmolVLM's, with one tile an image. Loading counts for neither.
memory: the peak of `asyncbench run`, on some images and on ten times as many.
dask: the scores of two workers beside those of one process.
"""

import argparse
import asyncio
import io
import random
import sys
import tarfile
import time
from itertools import islice
from pathlib import Path

import numpy as np
import PIL.Image
import torch
from distributed import LocalCluster
from transformers import AutoModel

import asyncbench
from asyncbench.adapters.local import devices
from asyncbench.adapters.local.encoder import Encoder
from asyncbench.adapters.local.loading import find_model
from asyncbench.api.asking import run_in
from asyncbench.runner.context import Context
from perf.harness import measure, scratch
from perf.local import Stopwatch
from tests.data.test_shards import write_shards
from tests.harness import read_table

SCORER = {"provider": "transformers", "model": "scorer"}
SHARD_SIZE = 10_000
DEVICE = devices.device_kind()


def picture(seed):
    """Of img2dataset's size and quality."""
    data = io.BytesIO()
    PIL.Image.frombytes("RGB", (32, 32), random.Random(seed).randbytes(3072)).resize((256, 256)).save(
        data, "JPEG", quality=95
    )
    return data.getvalue()


def shards_of(count):
    if not (folder := Path(f"shards-{count}")).exists():
        pictures = [picture(seed) for seed in range(min(count, 1000))]
        each = min(count, SHARD_SIZE)
        write_shards(folder, count // each, each, lambda number: pictures[number % len(pictures)])
    return folder


def bare_loop(encoder, side, folder):
    model = AutoModel.from_pretrained(encoder)
    model = getattr(model, "vision_model", model).to(DEVICE)
    head, batch_size = torch.rand(model.config.hidden_size, device=DEVICE), devices.place(DEVICE, 0).batch_size

    def pictures():
        for shard in sorted(folder.glob("*.tar")):
            with tarfile.open(shard, "r|") as tar:
                for member in tar:
                    if member.name.endswith(".jpg"):
                        opened = PIL.Image.open(io.BytesIO(tar.extractfile(member).read()))
                        yield np.asarray(opened.convert("RGB").resize((side, side)))

    remaining, scores = pictures(), []
    with torch.inference_mode():
        while batch := list(islice(remaining, batch_size)):
            pixels = torch.from_numpy(np.stack(batch)).to(DEVICE).permute(0, 3, 1, 2) / 127.5 - 1
            scores += (model(pixel_values=pixels).pooler_output @ head).tolist()


def run(folder, out, **options):
    result = asyncio.run(asyncbench.run(folder, out=out, **SCORER | options))
    assert result.complete and not result.subsets["all"].counts.failed
    return result


def beside_a_bare_loop(arguments):
    # On a CPU the work is all the processor's, whose own clock other programs can't disturb.
    clock, unit = (time.process_time, "CPU ms") if DEVICE == "cpu" else (time.perf_counter, "ms")
    encoder = Encoder(find_model(arguments.encoder, trust_remote_code=False), device="cpu", dtype="float32")
    side, folder = encoder.fitted(PIL.Image.new("RGB", (1, 1))).width, shards_of(arguments.images)
    run(shards_of(16), "warm-up")
    times = [clock()]
    bare_loop(arguments.encoder, side, folder)
    times.append(clock())
    run(folder, "loop")
    bare, ours = np.diff([*times, clock()]) * 1000 / arguments.images
    print(f"loop    bare {bare:.2f} {unit} an image, run {ours:.2f}, ratio {ours / bare:.2f} (target: at most 1.3)")


def beside_a_chat_model(arguments):
    def cpu_s(count, out, **options):
        stopwatch, options = Stopwatch(), SCORER | options | {"out": out}
        assert asyncio.run(run_in(Context(display=stopwatch), str(shards_of(count)), options)).complete
        return (time.process_time() - stopwatch.start_s) / count

    ours = cpu_s(32, "ours")
    chat = cpu_s(4, "chat", model=arguments.chat_model, attribute="beauty", processor_option="do_image_splitting=false")
    print(f"chat    scorer {ours:.3f} CPU s an image, chat model {chat:.2f}, ratio {chat / ours:.1f} (target: 20)")


def memory(arguments):
    for count in (arguments.images, 10 * arguments.images):
        flags = ["--provider", "transformers", "--model", "scorer", "--out", f"memory-{count}"]
        used = measure(sys.executable, "-m", "asyncbench", "run", shards_of(count), *flags)
        print(f"memory  {count:,} images: {used.peak_mb:.0f} MB, {used.wall_s:.0f} s, {used.cpu_s:.0f} CPU s")


def two_workers(arguments):
    def scores(out, **options):
        asyncbench.export(run(shards_of(32), out, **options), "scores.csv")
        return np.array([float(row["prediction"]) for row in read_table(Path("scores.csv"))])

    with LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=0, dashboard_address=None) as cluster:
        theirs = scores("two", scheduler=cluster.scheduler_address)
    ours = scores("one")
    print(f"dask    largest difference {np.abs(ours - theirs).max():.1e}, among scores whose SD is {ours.std():.2f}")


def main():
    parts = {"loop": beside_a_bare_loop, "chat": beside_a_chat_model, "memory": memory, "dask": two_workers}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--encoder", default="facebook/dinov2-small")
    parser.add_argument("--chat-model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--images", type=int, default=128 if DEVICE == "cpu" else 10_000)
    arguments = parser.parse_args()
    with scratch():
        asyncbench.tune(shards_of(16), model=arguments.encoder, truth_column="level", out="scorer")
        print(f"{arguments.encoder} on {torch.cuda.get_device_name() if DEVICE == 'cuda' else DEVICE}")
        for name in arguments.only or parts:
            parts[name](arguments)


if __name__ == "__main__":
    main()
