"""The speed of the transformers adapter: python -m perf.local [--only loop|sharing]

loop: beside a plain one-at-a-time `generate` loop. Both use the same device, precision and weights, and write the
same number of tokens for every image.
sharing: the CPU time of a run with four requests about each image, beside that of a run with one.
"""

import argparse
import asyncio
import io
import json
import random
import tempfile
import time
from pathlib import Path
from statistics import median

import PIL.Image
import torch
from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor

from asyncbench.adapters.local import devices, local_adapter
from asyncbench.api.asking import run_in
from asyncbench.config.spec import RunSpec
from asyncbench.core.images import Image
from asyncbench.core.messages import Adapter, Message, Reply, Request
from asyncbench.core.progress import Progress
from asyncbench.runner.context import Context

REPLY_TOKENS = 16
ROUNDS = 5
TARGETS = {"cuda": 8, "mps": 1, "cpu": 1}
SHARING_TARGET = 1.7
ATTRIBUTES = ["beauty", "pleasantness", "sharpness", "colourfulness"]
QUESTION = "Which distortion harms this image most?\nA. Blur\nB. Noise\nC. Overexposure\nD. Compression artefacts"


def requests(count: int) -> list[Request]:
    draw, made = random.Random(0), []
    for _ in range(count):
        width, height = draw.choice([(500, 400), (640, 480), (480, 640), (1024, 768)])
        data = io.BytesIO()
        PIL.Image.frombytes("RGB", (16, 16), draw.randbytes(768)).resize((width, height)).save(data, "JPEG")
        image = Image(data=data.getvalue(), media_type="image/jpeg", width=width, height=height, source_hash="")
        made.append(
            Request(messages=(Message("user", (image, "Look closely. " * draw.randrange(8) + "Rate this image.")),))
        )
    return made


def save_with_fixed_length(name: str, folder: str) -> None:
    """A copy that can't end its reply early, so that neither side gains by a short one."""
    model = AutoModelForImageTextToText.from_pretrained(name)
    model.generation_config.min_new_tokens = REPLY_TOKENS
    model.save_pretrained(folder)
    processor = AutoProcessor.from_pretrained(name)
    if hasattr(processor.image_processor, "do_image_splitting"):
        processor.image_processor.do_image_splitting = False
    processor.save_pretrained(folder)


def plain_loop_rate(folder: str, dtype: str, asked: list[Request]) -> float:
    kind = devices.device_kind()
    processor = AutoProcessor.from_pretrained(folder)
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype=dtype).to(kind)

    def answer(request: Request) -> None:
        picture = PIL.Image.open(io.BytesIO(request.images[0].data))
        content = [{"type": "image", "image": picture}, {"type": "text", "text": request.messages[0].text}]
        inputs = processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        ).to(kind, dtype=model.dtype)
        written = model.generate(**inputs, max_new_tokens=REPLY_TOKENS, do_sample=False)
        processor.decode(written[0, -REPLY_TOKENS:])

    answer(asked[0])
    start_s = time.perf_counter()
    for request in asked:
        answer(request)
    return len(asked) / (time.perf_counter() - start_s)


async def ask_all(adapter: Adapter, asked: list[Request]) -> list[Reply]:
    slots = asyncio.Semaphore(adapter.concurrency)

    async def answer(request: Request) -> Reply:
        async with slots:
            reply = await adapter.ask(request)
        assert isinstance(reply, Reply), reply
        return reply

    return await asyncio.gather(*map(answer, asked))


async def adapter_rate(folder: str, asked: list[Request]) -> float:
    adapter = local_adapter(RunSpec(benchmark="perf", provider="transformers", model=folder, max_tokens=REPLY_TOKENS))
    await adapter.open()
    try:
        await ask_all(adapter, asked[:1])
        start_s = time.perf_counter()
        replies = await ask_all(adapter, asked[1:])
        assert all(reply.usage and reply.usage.output_tokens == REPLY_TOKENS for reply in replies)
        return len(replies) / (time.perf_counter() - start_s)
    finally:
        await adapter.close()


def beside_a_plain_loop(model: str, images: int) -> None:
    kind = devices.device_kind()
    dtype = devices.suitable_dtype(kind, AutoConfig.from_pretrained(model).model_type)
    asked = requests(images + 1)  # One to warm up with.
    rates = []
    with tempfile.TemporaryDirectory() as folder:
        save_with_fixed_length(model, folder)
        for _ in range(ROUNDS):  # In turn, so that a slow spell of the machine falls on both alike.
            plain = plain_loop_rate(folder, dtype, asked[1:65])  # Its rate does not depend on how many there are.
            devices.release_memory()
            rates.append((plain, asyncio.run(adapter_rate(folder, asked))))
    plain, ours = map(median, zip(*rates, strict=True))
    hardware = f"{torch.cuda.device_count()} × {torch.cuda.get_device_name()}" if kind == "cuda" else kind
    print(f"{model} on {hardware}, {dtype}, {REPLY_TOKENS} tokens a reply")
    print(f"plain loop  {plain:8.2f} images/s")
    print(f"adapter     {ours:8.2f} images/s")
    print(f"ratio       {ours / plain:8.2f} (target: at least {TARGETS[kind]})")


class Stopwatch:
    """A display that notes when the asking starts, so that loading the model counts for neither side."""

    def follow(self, _: Progress) -> None:
        self.start_s = time.process_time()

    def say(self, _: str) -> None:
        pass


async def sharing(model: str, images: int, folder: Path) -> None:
    can_split = hasattr(AutoProcessor.from_pretrained(model).image_processor, "do_image_splitting")
    usual = {"provider": "transformers", "model": model, "processor_option": ["do_image_splitting=false"] * can_split}
    for number, request in enumerate(requests(images)):
        (folder / f"{number}.jpg").write_bytes(request.images[0].data)

    async def cpu_s(name: str, cells: dict[str, str], **options: object) -> float:
        table, stopwatch = folder / f"{name}.json", Stopwatch()
        table.write_text(json.dumps([{"image": f"{number}.jpg"} | cells for number in range(images)]), "utf-8")
        options = usual | options | {"out": folder / name}
        assert (await run_in(Context(display=stopwatch), str(table), options)).complete
        return (time.process_time() - stopwatch.start_s) / images

    print(f"{model} on {devices.device_kind()}: CPU seconds an image, over {images} images")
    for name, cells, single, fourfold in [
        ("rotations", {"question": QUESTION}, {}, {"rotate_options": True}),
        ("attributes", {}, {"attribute": ATTRIBUTES[0]}, {"attribute": ATTRIBUTES}),
    ]:
        await cpu_s(f"{name}-warm-up", cells, **single, limit=1)
        one, four = await cpu_s(f"{name}-1", cells, **single), await cpu_s(f"{name}-4", cells, **fourfold)
        print(f"{name:10}  one {one:6.2f}  four {four:6.2f}  ratio {four / one:.2f} (target: at most {SHARING_TARGET})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["loop", "sharing"])
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--images", type=int)
    arguments = parser.parse_args()
    if arguments.only != "sharing":
        usual = {"cuda": 1024, "mps": 96, "cpu": 4}[devices.device_kind()]
        beside_a_plain_loop(arguments.model, arguments.images or usual)
    if arguments.only != "loop":
        with tempfile.TemporaryDirectory() as folder:
            asyncio.run(sharing(arguments.model, arguments.images or 4, Path(folder)))


if __name__ == "__main__":
    main()
