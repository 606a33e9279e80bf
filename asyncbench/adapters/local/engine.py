"""A loaded model that answers requests in batches. The same one runs in this process and on a worker."""

import copy
import threading
import time
from concurrent.futures import Future

import torch

from asyncbench.adapters.local import devices, loading
from asyncbench.adapters.local.batching import CLOSED, BatchQueue, Job
from asyncbench.adapters.local.chat import Chat
from asyncbench.adapters.local.replying import Replier
from asyncbench.adapters.local.settings import EngineSettings
from asyncbench.adapters.local.vision import ImageCache, can_share
from asyncbench.core.errors import ImageError
from asyncbench.core.messages import PERMANENT, Failure, Reply, Request

_CLOSE_WAIT_S = 10


class _TooLongError(Exception):
    pass


class Engine:
    def __init__(self, settings: EngineSettings) -> None:
        # All that can be refused cheaply is checked before the weights are fetched.
        source = loading.find_model(settings.model, trust_remote_code=settings.trust_remote_code)
        config = loading.load_config(source)
        chat = Chat(loading.load_processor(source, settings.processor_option))
        chat.check()
        kind = devices.device_kind()
        dtype = devices.suitable_dtype(kind, config.model_type, settings.dtype)
        placement = devices.place(kind, loading.weight_bytes(source, dtype))

        self.facts = {"revision": source.revision(), "device": kind, "dtype": dtype}
        self.concurrency = placement.concurrency
        self._context_tokens: int | None = getattr(config.get_text_config(), "max_position_embeddings", None)
        self._queue = BatchQueue(placement.batch_size)
        self._closing = False
        self._repliers: list[Replier] = []
        self._lanes: list[threading.Thread] = []
        for device_map in placement.device_maps:
            model = loading.load_model(source, dtype=dtype, device_map=device_map)
            replier, device = Replier(model, copy.deepcopy(chat.tokenizer), settings), threading.Lock()
            self._repliers.append(replier)
            self._lanes += [
                threading.Thread(target=self._serve, args=(copy.deepcopy(chat), replier, device), daemon=True)
                for _ in range(placement.lanes)
            ]
        self._images = ImageCache() if can_share(chat, model) else None
        for lane in self._lanes:
            lane.start()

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

    def _serve(self, chat: Chat, replier: Replier, device: threading.Lock) -> None:
        while taken := self._queue.take():
            batches = [taken]
            while batches:
                batches += self._attempt(batches.pop(), chat, replier, device)

    def _attempt(self, batch: list[Job], chat: Chat, replier: Replier, device: threading.Lock) -> list[list[Job]]:
        """Finish the jobs, or return their halves: that makes room, and narrows a fault down to its item."""
        batch = [job for job in batch if not job.outcome.cancelled()]
        if not batch:
            return []
        try:
            requests = [job.request for job in batch]
            inputs, images = self._images.encode(chat, requests) if self._images else (chat.encode(requests), [])
            self._check_length(inputs["input_ids"].shape[1])
            with device:
                replies = replier.reply(inputs, images, requests[0])
        except Exception as error:
            failure = CLOSED if self._closing else _failure(error)
        else:
            for job, reply in zip(batch, replies, strict=True):
                job.finish(reply)
            return []
        # The halves run after the except block, whose traceback holds on to the failed batch's tensors.
        half = (len(batch) + 1) // 2
        if failure.cause == "out_of_memory" and len(batch) > 1:
            self._queue.shrink_to(half)
        if failure.kind == PERMANENT and len(batch) > 1:
            return [batch[half:], batch[:half]]
        for job in batch:
            job.finish(failure)
        return []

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
