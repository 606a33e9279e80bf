"""What runs on a Dask worker. The client imports this too, so torch waits until a model is loaded."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from distributed import secede

from asyncbench.adapters.local.settings import EngineSettings, require_torch
from asyncbench.core.errors import SetupError
from asyncbench.core.messages import Failure, Reply, Request

if TYPE_CHECKING:
    from asyncbench.adapters.local.engine import Engine

_engines: dict[str, "Engine"] = {}
_users: Counter[str] = Counter()
_lock = threading.Lock()


def describe(settings: EngineSettings) -> tuple[dict[str, str], int]:
    with _engine(settings) as engine:
        return engine.facts, engine.concurrency


def answer(settings: EngineSettings, revision: str, request: Request) -> Reply | Failure:
    # Gives the worker's thread back, so that even a worker with one has enough requests to fill a batch.
    secede()
    with _engine(settings) as engine:
        if engine.facts["revision"] != revision:
            raise SetupError(f"A worker has revision {engine.facts['revision']} of the model, not {revision}.")
        return engine.submit(request).result()


def unload(settings: EngineSettings) -> None:
    with _lock:
        if engine := _engines.pop(repr(settings), None):
            engine.close()


@contextmanager
def _engine(settings: EngineSettings) -> Iterator["Engine"]:
    """Loaded on first use, so that a worker which joins or restarts during a run takes its share."""
    key = repr(settings)
    with _lock:
        if key not in _engines:
            require_torch("A Dask worker")
            from asyncbench.adapters.local.engine import Engine

            # A client that was killed has left its model in memory.
            for idle in [other for other in _engines if not _users[other]]:
                _engines.pop(idle).close()
            _engines[key] = Engine(settings)
        engine = _engines[key]
        _users[key] += 1
    try:
        yield engine
    finally:
        with _lock:
            _users[key] -= 1
