"""The transformers adapter beside a plain one-at-a-time `generate` loop: python -m perf.local

Both use the same device, precision and weights, and write the same number of tokens for every image.
"""

import argparse
import asyncio
import io
import random
import tempfile
import time

import PIL.Image
import torch
from transformers import AutoModelForImageTextToText, AutoProcessor

from asyncbench.adapters.local import devices, local_adapter
from asyncbench.config.spec import RunSpec
from asyncbench.core.images import Image
from asyncbench.core.messages import Message, Reply, Request

REPLY_TOKENS = 16
TARGETS = {"cuda": 8, "mps": 1, "cpu": 1}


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


def plain_loop_rate(folder: str, asked: list[Request]) -> float:
    kind = devices.device_kind()
    processor = AutoProcessor.from_pretrained(folder)
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype=devices.suitable_dtype(kind)).to(kind)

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


async def adapter_rate(folder: str, asked: list[Request]) -> float:
    adapter = local_adapter(RunSpec(benchmark="perf", provider="transformers", model=folder, max_tokens=REPLY_TOKENS))
    await adapter.open()
    slots = asyncio.Semaphore(adapter.concurrency)

    async def answer(request: Request) -> None:
        async with slots:
            reply = await adapter.ask(request)
        assert isinstance(reply, Reply) and reply.usage and reply.usage.output_tokens == REPLY_TOKENS, reply

    try:
        await answer(asked[0])
        start_s = time.perf_counter()
        await asyncio.gather(*map(answer, asked))
        return len(asked) / (time.perf_counter() - start_s)
    finally:
        await adapter.close()


def main() -> None:
    kind = devices.device_kind()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--images", type=int, default={"cuda": 1024, "mps": 96, "cpu": 12}[kind])
    arguments = parser.parse_args()
    asked = requests(arguments.images)
    with tempfile.TemporaryDirectory() as folder:
        save_with_fixed_length(arguments.model, folder)
        plain = plain_loop_rate(folder, asked[:64])  # Its rate does not depend on how many there are.
        devices.release_memory()
        ours = asyncio.run(adapter_rate(folder, asked))
    hardware = f"{torch.cuda.device_count()} × {torch.cuda.get_device_name()}" if kind == "cuda" else kind
    print(f"{arguments.model} on {hardware}, {devices.suitable_dtype(kind)}, {REPLY_TOKENS} tokens a reply")
    print(f"plain loop  {plain:8.2f} images/s")
    print(f"adapter     {ours:8.2f} images/s")
    print(f"ratio       {ours / plain:8.2f} (target: at least {TARGETS[kind]})")


if __name__ == "__main__":
    main()
