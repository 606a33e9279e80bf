"""A Python function as a model."""

import asyncio
import inspect
import math
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import orjson
from PIL.Image import Image

from asyncbench.config.functions import with_neighbours
from asyncbench.core import messages
from asyncbench.core.messages import PERMANENT, Failure, Reply
from asyncbench.core.text import printable
from asyncbench.images.encoding import decode


@dataclass(frozen=True, kw_only=True)
class Request:
    """What a function is asked. It returns a number, a reply's text, or a dict of a rubric's scores."""

    images: list[Image]
    """The item's, upright and in RGB, in the order in which they are shown."""
    text: str
    """The prompt."""
    system: str | None = None
    shots: tuple[tuple["Request", str], ...] = ()
    """The worked examples, each with its answer."""


class FunctionAdapter:
    def __init__(self, function: Callable[[Request], Any], concurrency: int) -> None:
        self.concurrency = concurrency
        self._function = function
        # A call that has timed out keeps its thread, so no more than this many ever run at once.
        self._threads = ThreadPoolExecutor(concurrency)
        self._while_open = ExitStack()

    async def open(self) -> dict[str, str]:
        self._while_open.enter_context(with_neighbours(self._function))
        return {}

    async def ask(self, request: messages.Request) -> Reply | Failure:
        try:
            # Calling an async function only makes its coroutine, which is then awaited here.
            call = partial(copy_context().run, self._call, request)
            answer = await asyncio.get_running_loop().run_in_executor(self._threads, call)
            return _reply(await answer if inspect.isawaitable(answer) else answer)
        except (Exception, SystemExit) as error:
            frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
            place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
            message = printable(f"{type(error).__name__}: {str(error)[:500]}{place}")
            return Failure(kind=PERMANENT, cause="exception", message=message)

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._while_open.close()

    def _call(self, request: messages.Request) -> Any:
        def asked(message: messages.Message, **more: Any) -> Request:
            return Request(images=[decode(image.data) for image in message.images], text=message.text, **more)

        *examples, question = request.messages
        shots = tuple((asked(shot), answer.text) for shot, answer in zip(examples[::2], examples[1::2], strict=True))
        try:
            return self._function(asked(question, system=request.system, shots=shots))
        except StopIteration as error:  # A future can't carry it, and would wait for ever.
            raise RuntimeError("StopIteration") from error


def _reply(answer: Any) -> Reply:
    if answer is None or isinstance(answer, str):
        return Reply(text=answer or "", reported_cost_usd=0)
    if isinstance(answer, Mapping):
        return Reply(text=orjson.dumps(dict(answer), default=float).decode(), reported_cost_usd=0)
    # NumPy's and torch's numbers and truth values become Python's.
    number = answer.item() if hasattr(answer, "item") else answer
    if isinstance(number, bool) or not hasattr(number, "__float__"):
        raise TypeError(f"the function returned a {type(number).__name__}, and not a number or a reply's text")
    value = float(number)
    text = str(number if isinstance(number, int) else value)
    return Reply(text=text, value=value if math.isfinite(value) else None, reported_cost_usd=0)
