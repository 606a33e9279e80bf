import sys
from dataclasses import replace

import pytest
import torch

from asyncbench.adapters.local import devices
from asyncbench.adapters.local.batching import BatchQueue
from asyncbench.core.errors import SetupError
from tests.local.tiny import asking, image

GB = 10**9


def queued(batch_size, requests):
    queue = BatchQueue(batch_size)
    return queue, [queue.put(request) for request in requests]


def prompts(batch):
    return [job.request.messages[0].text for job in batch]


def test_a_batch_is_the_oldest_request_and_those_most_like_it():
    lengths = [500, 10, 20, 480, 12, 520]
    queue, _ = queued(3, [asking("x" * length, image(0)) for length in lengths])
    assert [sorted(map(len, prompts(queue.take()))) for _ in range(2)] == [[480, 500, 520], [10, 12, 20]]


def test_images_of_a_size_go_together():
    sizes = {"a": (300, 300), "b": (20, 20), "c": (280, 310), "d": (25, 20)}
    queue, _ = queued(2, [asking(name, image(0, size)) for name, size in sizes.items()])
    assert [prompts(queue.take()), prompts(queue.take())] == [["a", "c"], ["b", "d"]]


def test_a_batch_is_bounded_by_its_pixels_and_large_images_do_not_hold_back_small_ones():
    large, small = replace(image(0), width=4000, height=3000), image(0)
    queue, _ = queued(8, [asking("?", large)] * 4 + [asking("?", small)] * 8)
    queue.halve(first := queue.take())
    assert [len(first), *(len(queue.take()) for _ in range(3))] == [2, 1, 1, 8]


def test_token_ratings_and_written_replies_never_share_a_batch():
    levels = {"a": (), "b": ("1", "2"), "c": ()}
    queue, _ = queued(8, [asking(name, image(0), levels=own) for name, own in levels.items()])
    assert [prompts(queue.take()), prompts(queue.take())] == [["a", "c"], ["b"]]


def test_a_cancelled_request_takes_no_place():
    queue, outcomes = queued(2, [asking(name, image(0)) for name in "abc"])
    outcomes[0].cancel()
    assert prompts(queue.take()) == ["b", "c"]


@pytest.mark.parametrize(
    ("free_gb", "weights_gb", "device_maps"),
    [
        ([80, 80], 16, ("cuda:0", "cuda:1")),
        ([80, 5, 80], 16, ("cuda:0", "cuda:2")),
        ([80, 80], 75, ("auto",)),
        ([80, 80], 144, ("auto",)),
        ([24], 20, ("cuda:0",)),
    ],
)
def test_gpus_hold_a_copy_each_or_share_one(monkeypatch, free_gb, weights_gb, device_maps):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(free_gb))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda gpu: (free_gb[torch.device(gpu).index] * GB, 80 * GB))
    placement = devices.place("cuda", weights_gb * GB)
    assert placement.device_maps == device_maps
    assert placement.concurrency > placement.batch_size * placement.lanes * len(device_maps)


@pytest.mark.parametrize(
    ("cuda", "mps", "bfloat16", "expected"),
    [
        (True, False, True, ("cuda", "bfloat16")),
        (True, False, False, ("cuda", "float16")),
        (False, True, False, ("mps", "bfloat16")),
        (False, False, False, ("cpu", "float32")),
    ],
)
def test_precision_suits_the_device(monkeypatch, cuda, mps, bfloat16, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: bfloat16)
    kind = devices.device_kind()
    assert (kind, devices.suitable_dtype(kind, "llava")) == expected


def test_gemma_3_never_runs_in_float16(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: False)
    assert devices.suitable_dtype("cuda", "gemma3") == "float32"
    with pytest.raises(SetupError, match="overflows in float16"):
        devices.suitable_dtype("cuda", "gemma3", "float16")


def test_a_dask_cuda_worker_keeps_to_its_own_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (80 * GB, 80 * GB))
    monkeypatch.setitem(sys.modules, "dask_cuda", sys)
    assert devices.place("cuda", GB).device_maps == ("cuda:0",)


def test_each_allocators_own_error_counts_as_out_of_memory():
    with pytest.raises(RuntimeError) as caught:
        torch.empty(2**60, dtype=torch.uint8)
    assert all(map(devices.is_out_of_memory, [caught.value, RuntimeError("MPS backend out of memory"), MemoryError()]))
    assert devices.is_out_of_memory(RuntimeError("Invalid buffer size: 19.5 GB"))
    assert not devices.is_out_of_memory(RuntimeError("shapes cannot be multiplied"))
