"""A classical measure of sharpness beside SmolVLM: `python -m perf.distortions PHOTOS [LIMIT [OUT]]`."""

import asyncio
import sys

import numpy as np
from scipy.ndimage import laplace

import asyncbench


def laplacian_variance(request: asyncbench.Request) -> float:
    return float(laplace(np.asarray(request.images[0].convert("L"), float)).var())


async def main(photos: str, limit: str = "12", out: str = "runs/perf-distortions") -> None:
    sample = {"data": photos, "limit": int(limit)}
    classical = await asyncbench.run("distortions", model=laplacian_variance, out=f"{out}/laplacian", **sample)
    print(classical, flush=True)
    small = await asyncbench.run(
        "distortions",
        subset="blur",
        provider="transformers",
        model="HuggingFaceTB/SmolVLM-256M-Instruct",
        processor_option="do_image_splitting=false",
        rating="tokens",
        out=f"{out}/smolvlm",
        **sample,
    )
    print(small, asyncbench.compare(classical, small, subset="blur"), sep="\n")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
