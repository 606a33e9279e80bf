"""The adapter for a model on this machine."""

import asyncio
import threading
from concurrent.futures import Future
from typing import TYPE_CHECKING

from asyncbench.adapters.local.settings import EngineSettings
from asyncbench.core.messages import Failure, Reply, Request

if TYPE_CHECKING:
    from asyncbench.adapters.local.engine import Engine


class InProcessAdapter:
    def __init__(self, settings: EngineSettings) -> None:
        self.concurrency = 1
        self._settings = settings
        self._engine: Engine | None = None

    async def open(self) -> dict[str, str]:
        loaded: Future[Engine] = Future()
        loaded.set_running_or_notify_cancel()
        # Not asyncio.to_thread: after Ctrl-C, the process would wait there for a whole download.
        threading.Thread(target=self._load, args=(loaded,), daemon=True).start()
        self._engine = await asyncio.wrap_future(loaded)
        self.concurrency = self._engine.concurrency
        return self._engine.facts

    def _load(self, loaded: "Future[Engine]") -> None:
        try:
            from asyncbench.adapters.local.engine import Engine

            loaded.set_result(Engine(self._settings))
        except Exception as error:
            loaded.set_exception(error)

    async def ask(self, request: Request) -> Reply | Failure:
        assert self._engine, "open() comes first"
        return await asyncio.wrap_future(self._engine.submit(request))

    async def close(self) -> None:
        engine, self._engine = self._engine, None
        if engine:
            await asyncio.to_thread(engine.close)
