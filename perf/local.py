"""The speed of the transformers adapter: python -m perf.local [--only loop|sharing]

loop: beside a plain one-at-a-time `generate` loop. Both use the same device, precision and weights, and write the
same number of tokens for every image.
sharing: the CPU time of four requests about each image, beside that of one. Each side has images of its own.
"""

import argparse
import asyncio
import io
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import PIL.Image
import torch
from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor

from asyncbench.adapters.local import devices, local_adapter
from asyncbench.config.spec import RunSpec
from asyncbench.core.images import Image
from asyncbench.core.messages import Adapter, Message, Reply, Request

REPLY_TOKENS = 16
TARGETS = {"cuda": 8, "mps": 1, "cpu": 1}
SHARING_TARGET = 1.7
PROMPTS = Path(__file__).parent.parent / "prompts"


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
    with tempfile.TemporaryDirectory() as folder:
        save_with_fixed_length(model, folder)
        plain = plain_loop_rate(folder, dtype, asked[1:65])  # Its rate does not depend on how many there are.
        devices.release_memory()
        ours = asyncio.run(adapter_rate(folder, asked))
    hardware = f"{torch.cuda.device_count()} × {torch.cuda.get_device_name()}" if kind == "cuda" else kind
    print(f"{model} on {hardware}, {dtype}, {REPLY_TOKENS} tokens a reply")
    print(f"plain loop  {plain:8.2f} images/s")
    print(f"adapter     {ours:8.2f} images/s")
    print(f"ratio       {ours / plain:8.2f} (target: at least {TARGETS[kind]})")


def wording(name: str, **fields: str) -> str:
    return (PROMPTS / f"{name}.txt").read_text("utf-8").strip().format(**fields)


def rotation(image: Image, turn: int) -> Request:
    options = ["Blur", "Noise", "Overexposure", "Compression artefacts"]
    lines = [f"{letter}. {option}" for letter, option in zip("ABCD", options[turn:] + options[:turn], strict=True)]
    question = "\n".join(["Which distortion harms this image most?", *lines])
    return Request(messages=(Message("user", (image, wording("question", question=question))),))


def attribute(image: Image, turn: int) -> Request:
    name = ["beauty", "pleasantness", "sharpness", "colourfulness"][turn]
    return Request(
        messages=(Message("user", (image, wording("attribute-question", attribute=name))),),
        prefill=wording("attribute-prefill", attribute=name),
        levels=("bad", "poor", "fair", "good", "excellent"),
    )


async def sharing(model: str, images: int) -> None:
    can_split = hasattr(AutoProcessor.from_pretrained(model).image_processor, "do_image_splitting")
    options = {"do_image_splitting": False} if can_split else {}
    adapter = local_adapter(
        RunSpec(benchmark="perf", provider="transformers", model=model, max_tokens=256, processor_option=options)
    )
    unseen = [request.images[0] for request in requests(4 * images + 1)]

    async def cpu_s(make: Callable[[Image, int], Request], turns: int) -> float:
        shown = [unseen.pop() for _ in range(images)]
        start_s = time.process_time()
        await ask_all(adapter, [make(image, turn) for image in shown for turn in range(turns)])
        return (time.process_time() - start_s) / images

    facts = await adapter.open()
    try:
        await ask_all(adapter, [attribute(unseen.pop(), 0)])
        print(f"{model} on {facts['device']}, {facts['dtype']}: CPU seconds an image, over {images} images")
        for make in (rotation, attribute):
            one, four = await cpu_s(make, 1), await cpu_s(make, 4)
            ratio = f"ratio {four / one:.2f} (target: at most {SHARING_TARGET})"
            print(f"{make.__name__:10}  one {one:6.2f}  four {four:6.2f}  {ratio}")
    finally:
        await adapter.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["loop", "sharing"])
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--images", type=int)
    arguments = parser.parse_args()
    if arguments.only != "sharing":
        usual = {"cuda": 1024, "mps": 96, "cpu": 12}[devices.device_kind()]
        beside_a_plain_loop(arguments.model, arguments.images or usual)
    if arguments.only != "loop":
        asyncio.run(sharing(arguments.model, arguments.images or 4))


if __name__ == "__main__":
    main()
