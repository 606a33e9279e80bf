"""The adapter for a model on a Dask cluster. Images travel with their requests."""

import asyncio
from collections import Counter
from collections.abc import Callable, Collection
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from distributed import Client, KilledWorker

from asyncbench.adapters.local import worker
from asyncbench.adapters.local.settings import EngineSettings
from asyncbench.core.errors import SetupError
from asyncbench.core.messages import TRANSIENT, Failure, Reply, Request
from asyncbench.images.encoding import image_hash

_CONNECT_S = 10
_FIRST_WORKER_S = 120
_CLOSE_S = 5
_REMEMBERED_IMAGES = 1024
_Result = TypeVar("_Result")


class ClusterAdapter:
    def __init__(self, settings: EngineSettings, address: str) -> None:
        self.concurrency = 1
        self._settings = settings
        self._address = address
        self._client: Any = None
        self._revision = ""
        self._in_flight: Counter[str | None] = Counter()
        self._last_worker: dict[frozenset[str], str | None] = {}

    async def open(self) -> dict[str, str]:
        try:
            await self._connect()
            return await self._load()
        except BaseException:
            await self.close()
            raise

    async def _connect(self) -> None:
        try:
            self._client = Client(self._address, asynchronous=True, set_as_default=False, timeout=_CONNECT_S)
            await self._client
        except Exception as error:
            raise SetupError(
                f"Cannot reach a Dask scheduler at {self._address}: {error}. "
                "Give --scheduler the address that `dask scheduler` prints."
            ) from error
        try:
            await self._client.wait_for_workers(1, timeout=_FIRST_WORKER_S)
        except TimeoutError:
            raise SetupError(f"The scheduler has no workers. Start some with: dask worker {self._address}") from None

    async def _load(self) -> dict[str, str]:
        describe = partial(worker.describe, self._settings)
        try:
            loaded = await asyncio.gather(*(self._call(describe, name) for name in await self._client.nthreads()))
        except SetupError as error:
            raise SetupError(f"On a worker of {self._address}: {error}") from error
        except Exception as error:
            raise SetupError(
                f"The workers of {self._address} could not load the model ({error}). Install this version of "
                "asyncbench on the scheduler and on each worker, and start workers with --memory-limit 0."
            ) from error
        values = {key: sorted({facts[key] for facts, _ in loaded}) for key in loaded[0][0]}
        if len(values["revision"]) > 1:
            raise SetupError(
                f"The workers have different revisions of the model ({', '.join(values['revision'])}). "
                "Give each the same files."
            )
        self._revision = values["revision"][0]
        self.concurrency = sum(concurrency for _, concurrency in loaded)
        return {key: ", ".join(seen) for key, seen in values.items()}

    async def ask(self, request: Request) -> Reply | Failure:
        try:
            name = self._choose_worker(await self._client.nthreads(), request)
            return await self._call(partial(worker.answer, self._settings, self._revision, request), name)
        except SetupError as error:
            return Failure(kind="setup", cause="worker_setup", message=f"On a worker: {error}")
        except KilledWorker:
            return Failure(kind=TRANSIENT, cause="worker_lost", message="Each worker that took it has died.")
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, OSError):
                return Failure(kind=TRANSIENT, cause="cluster_error", message=repr(error))
            message = f"The Dask scheduler at {self._address} is gone. Start it again, then resume."
            return Failure(kind="quota", cause="scheduler_lost", message=message)

    def _choose_worker(self, names: Collection[str], request: Request) -> str | None:
        """The one that has encoded the question's images, unless it is a whole share of the work behind another."""
        # Dask counts a request that waits for its batch as no load, so the choice is made here.
        name = min(names, key=self._in_flight.__getitem__, default=None)
        images = frozenset(image_hash(image.data) for image in request.messages[-1].images)
        last = self._last_worker.pop(images, None)
        if last in names and self._in_flight[last] - self._in_flight[name] <= self.concurrency / len(names):
            name = last
        self._last_worker[images] = name
        if len(self._last_worker) > _REMEMBERED_IMAGES:
            del self._last_worker[next(iter(self._last_worker))]
        return name

    async def _call(self, task: Callable[[], _Result], name: str | None) -> _Result:
        # The worker is only a preference: if it is lost, the scheduler runs the task on another.
        preference = {"workers": [name], "allow_other_workers": True} if name else {}
        future = self._client.submit(task, pure=False, **preference)
        self._in_flight[name] += 1
        try:
            result: _Result = await future
            return result
        except CancelledError as error:  # Dask's, for a task that the scheduler dropped. Not asyncio's.
            raise ConnectionError(str(error)) from error
        finally:
            self._in_flight[name] -= 1
            future.release()

    async def close(self) -> None:
        if self._client is None:
            return
        # The cluster may be gone already, and nothing that was bought depends on these.
        with suppress(Exception):
            async with asyncio.timeout(_CLOSE_S):
                await self._client.run(asyncio.to_thread, worker.unload, self._settings, on_error="ignore")
        with suppress(Exception):
            async with asyncio.timeout(_CLOSE_S):
                await self._client.close()
