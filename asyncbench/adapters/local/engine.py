"""A loaded model that answers requests in batches. The same one runs in this process and on a worker."""

import copy
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial

import torch

from asyncbench.adapters.local import devices, loading
from asyncbench.adapters.local.batching import CLOSED, BatchQueue, Job
from asyncbench.adapters.local.chat import Chat
from asyncbench.adapters.local.replying import Replier
from asyncbench.adapters.local.scorer import Scorer
from asyncbench.adapters.local.settings import EngineSettings
from asyncbench.adapters.local.vision import ImageCache, can_share
from asyncbench.config.scorers import read_card
from asyncbench.core.errors import ImageError
from asyncbench.core.messages import PERMANENT, Failure, Reply, Request

_CLOSE_WAIT_S = 10
_Lane = Callable[[list[Request]], list[Reply]]
"""Answers a batch. Each has a thread of its own."""
_Loaded = tuple[dict[str, str], devices.Placement, list[_Lane]]


class _TooLongError(Exception):
    pass


class Engine:
    def __init__(self, settings: EngineSettings) -> None:
        self._closing = False
        self._repliers: list[Replier] = []
        load = self._load_scorer if read_card(settings.model) else self._load_chat_model
        self.facts, placement, lanes = load(settings, devices.device_kind())
        self.concurrency = placement.concurrency
        self._queue = BatchQueue(placement.batch_size)
        self._lanes = [threading.Thread(target=self._serve, args=(lane,), daemon=True) for lane in lanes]
        for thread in self._lanes:
            thread.start()

    def _load_scorer(self, settings: EngineSettings, kind: devices.DeviceKind) -> _Loaded:
        # An encoder is small, and its weights were fitted to features in full precision.
        dtype, placement = settings.dtype or "float32", devices.place(kind, weight_bytes=0)
        lanes: list[_Lane] = []
        for device in placement.device_maps:
            scorer = Scorer(settings.model, device=device, dtype=dtype, trust_remote_code=settings.trust_remote_code)
            lanes += [partial(scorer.reply, attributes=list(settings.attributes))] * placement.lanes
        # Its batches are quick, so the next must be full when one ends.
        placement = replace(placement, concurrency=max(placement.concurrency, 2 * placement.batch_size))
        return {"revision": scorer.revision, "device": kind, "dtype": dtype}, placement, lanes

    def _load_chat_model(self, settings: EngineSettings, kind: devices.DeviceKind) -> _Loaded:
        # All that can be refused cheaply is checked before the weights are fetched.
        source = loading.find_model(settings.model, trust_remote_code=settings.trust_remote_code)
        config = loading.load_config(source)
        chat = Chat(loading.load_processor(source, settings.processor_option))
        chat.check()
        dtype = devices.suitable_dtype(kind, config.model_type, settings.dtype)
        placement = devices.place(kind, loading.weight_bytes(source, dtype))
        facts = {"revision": source.revision(), "device": kind, "dtype": dtype}

        self._context_tokens: int | None = getattr(config.get_text_config(), "max_position_embeddings", None)
        lanes: list[_Lane] = []
        for device_map in placement.device_maps:
            model = loading.load_model(source, dtype=dtype, device_map=device_map)
            replier, device = Replier(model, copy.deepcopy(chat.tokenizer), settings), threading.Lock()
            self._repliers.append(replier)
            lanes += [partial(self._chat, copy.deepcopy(chat), replier, device) for _ in range(placement.lanes)]
        self._images = ImageCache() if can_share(chat, model) else None
        return facts, placement, lanes

    def submit(self, request: Request) -> Future[Reply | Failure]:
        return self._queue.put(request)

    def close(self) -> None:
        self._closing = True
        self._queue.close()
        while self._repliers:
            self._repliers.pop().interrupt()
        deadline_s = time.monotonic() + _CLOSE_WAIT_S
        for lane in self._lanes:
            lane.join(max(0, deadline_s - time.monotonic()))
        devices.release_memory()

    def _serve(self, lane: _Lane) -> None:
        while taken := self._queue.take():
            batches = [taken]
            while batches:
                batches += self._attempt(batches.pop(), lane)

    def _attempt(self, batch: list[Job], lane: _Lane) -> list[list[Job]]:
        """Finish the jobs, or return their halves: that makes room, and narrows a fault down to its item."""
        batch = [job for job in batch if not job.outcome.cancelled()]
        if not batch:
            return []
        try:
            replies = lane([job.request for job in batch])
        except Exception as error:
            failure = CLOSED if self._closing else _failure(error)
        else:
            for job, reply in zip(batch, replies, strict=True):
                job.finish(reply)
            return []
        # The halves run after the except block, whose traceback holds on to the failed batch's tensors.
        half = (len(batch) + 1) // 2
        if failure.cause == "out_of_memory" and len(batch) > 1:
            self._queue.halve(batch)
        if failure.kind == PERMANENT and len(batch) > 1:
            return [batch[half:], batch[:half]]
        for job in batch:
            job.finish(failure)
        return []

    def _chat(self, chat: Chat, replier: Replier, device: threading.Lock, requests: list[Request]) -> list[Reply]:
        inputs, images = self._images.encode(chat, requests) if self._images else (chat.encode(requests), [])
        self._check_length(inputs["input_ids"].shape[1])
        with device:
            return replier.reply(inputs, images, requests[0])

    def _check_length(self, tokens: int) -> None:
        # Past its context, a model writes nonsense and raises nothing.
        if self._context_tokens and tokens >= self._context_tokens:
            raise _TooLongError(
                f"The request is {tokens:,} tokens long, and the model reads {self._context_tokens:,}. "
                "Use fewer --shots, a shorter prompt, or a --processor-option that spends fewer on an image."
            )


def _failure(error: Exception) -> Failure:
    if isinstance(error, ImageError):
        return Failure(kind=PERMANENT, cause=error.cause, message=str(error))
    if isinstance(error, _TooLongError):
        return Failure(kind=PERMANENT, cause="too_long", message=str(error))
    if devices.is_out_of_memory(error):
        message = "Out of memory with this request alone. Lower --max-image-side, --shots or --dtype."
        return Failure(kind=PERMANENT, cause="out_of_memory", message=message)
    if isinstance(error, torch.AcceleratorError):
        # After a fault in a kernel, every later call in this process fails too.
        return Failure(kind="setup", cause="device_error", message=loading.summary(error))
    return Failure(kind=PERMANENT, cause="model_error", message=loading.summary(error))
