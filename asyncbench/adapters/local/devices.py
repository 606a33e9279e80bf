"""Where a model goes, and in what precision."""

import gc
import os
import sys
from dataclasses import dataclass
from typing import Literal

import torch

from asyncbench.core.errors import SetupError

DeviceKind = Literal["cuda", "mps", "cpu"]
SHARED = "auto"
"""The device map that spreads one model's layers over every GPU."""
_WEIGHTS_SHARE = 0.75
"""Of a GPU's free memory. The rest is for activations and the attention cache."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Placement:
    device_maps: tuple[str, ...]
    """One for each copy of the model."""
    batch_size: int
    lanes: int
    """Threads for each copy: while one has the device, the others prepare their batches."""
    concurrency: int


def device_kind() -> DeviceKind:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def suitable_dtype(kind: DeviceKind, model_type: str, asked: str | None = None) -> str:
    # Its activations pass float16's largest number, and its replies are then empty (huggingface/transformers#36822).
    overflows = model_type == "gemma3"
    if asked == "float16" and overflows:
        raise SetupError("Gemma 3 overflows in float16. Use --dtype bfloat16 or --dtype float32.")
    if asked or kind == "cpu":
        return asked or "float32"
    if kind == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False):
        return "float32" if overflows else "float16"
    return "bfloat16"


def place(kind: DeviceKind, weight_bytes: int) -> Placement:
    if kind == "cpu":
        # A second lane would fight the model for the cores. A larger batch gains little, and holds its replies back.
        return Placement(device_maps=("cpu",), batch_size=8, lanes=1, concurrency=4)
    if kind == "mps":
        return Placement(device_maps=("mps",), batch_size=8, lanes=2, concurrency=24)
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if "dask_cuda" in sys.modules:
        gpus = gpus[:1]  # It starts a worker for each GPU, and shows each all of them, its own first.
    roomy = tuple(gpu for gpu in gpus if weight_bytes <= _WEIGHTS_SHARE * torch.cuda.mem_get_info(gpu)[0])
    device_maps = roomy or (SHARED if len(gpus) > 1 else gpus[0],)
    batch_size = 32
    lanes = min(6, max(2, (os.cpu_count() or 1) // len(device_maps)))
    # A batch for each lane, and one more in the queue, so that there are lengths to choose from.
    concurrency = batch_size * (lanes + 1) * len(device_maps)
    return Placement(device_maps=device_maps, batch_size=batch_size, lanes=lanes, concurrency=concurrency)


def is_out_of_memory(error: Exception) -> bool:
    # Only CUDA's allocator has an exception of its own.
    wordings = ("out of memory", "can't allocate memory", "not enough memory", "_ALLOC_FAILED", "Invalid buffer size")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError) and any(wording in str(error) for wording in wordings)
    )


def release_memory() -> None:
    if torch.accelerator.is_available():
        gc.collect()
        torch.accelerator.empty_cache()
