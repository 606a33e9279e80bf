import asyncio
import os
import socket
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest
from distributed import Client, Scheduler, Worker

from asyncbench.adapters.local import cluster, local_adapter, worker
from asyncbench.adapters.local.engine import Engine
from asyncbench.core.errors import SetupError
from tests.local.asking import LOOPBACK, ask_all, count_calls
from tests.local.tiny import asking, image, mixed_requests, spec


@asynccontextmanager
async def worker_process(address, folder):
    command = [sys.executable, "-m", "dask", "worker", address, "--host=127.0.0.1", "--nthreads=1"]
    command += ["--no-nanny", "--no-dashboard", "--dashboard-address=127.0.0.1:0", "--memory-limit=0"]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    process = subprocess.Popen(command, cwd=folder, env=environment)
    try:
        async with Client(address, asynchronous=True) as client:
            await client.wait_for_workers(1, timeout=120)
        yield process
    finally:
        process.kill()
        process.wait()


def test_a_worker_killed_midway_loses_nothing(tiny_model, tmp_path):
    asked, requests = spec(tiny_model), mixed_requests(24)
    expected_facts, expected = ask_all(asked, requests)

    async def main():
        async with (
            Scheduler(port=0, **LOOPBACK) as scheduler,
            worker_process(scheduler.address, tmp_path) as process,
            Worker(scheduler.address, nthreads=1, memory_limit=0, **LOOPBACK),
        ):
            adapter = local_adapter(asked, scheduler=scheduler.address)
            assert await adapter.open() == expected_facts
            assert adapter.concurrency == 8
            tasks = [asyncio.create_task(adapter.ask(request)) for request in requests]
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            assert [bool(state.processing) for state in scheduler.workers.values()] == [True, True]
            process.kill()
            replies = await asyncio.gather(*tasks)
            assert len(scheduler.workers) == 1
            await adapter.close()
            return replies

    assert asyncio.run(main()) == expected


def test_a_one_thread_worker_loads_once_fills_batches_and_is_left_empty(tiny_model, monkeypatch):
    loads, sizes, load, attempt = [], [], Engine.__init__, Engine._attempt
    monkeypatch.setattr(Engine, "__init__", lambda *args: loads.append(load(*args)))
    monkeypatch.setattr(Engine, "_attempt", lambda *args: sizes.append(len(args[1])) or attempt(*args))
    monkeypatch.setattr("asyncbench.adapters.local.batching._LULL_S", 20)

    async def main():
        async with (
            Scheduler(port=0, **LOOPBACK) as scheduler,
            Worker(scheduler.address, nthreads=1, memory_limit=0, **LOOPBACK),
        ):
            adapter = local_adapter(spec(tiny_model), scheduler=scheduler.address)
            await adapter.open()
            await asyncio.gather(*map(adapter.ask, mixed_requests(16)))
            await adapter.close()

    asyncio.run(main())
    assert (len(loads), sizes, worker._engines) == (1, [8, 8], {})


def test_requests_about_an_image_go_to_one_worker_until_it_is_behind(tiny_model, monkeypatch):
    calls = count_calls(monkeypatch, cluster.ClusterAdapter, "_call")

    async def main():
        async with (
            Scheduler(port=0, **LOOPBACK) as scheduler,
            Worker(scheduler.address, nthreads=1, memory_limit=0, **LOOPBACK),
            Worker(scheduler.address, nthreads=1, memory_limit=0, **LOOPBACK),
        ):
            adapter = local_adapter(spec(tiny_model, max_tokens=1), scheduler=scheduler.address)
            await adapter.open()
            workers = []
            for seeds in ([0, 0, 0, 0, 1, 1, 1, 1], [2] * 12):
                calls.clear()
                await asyncio.gather(*(adapter.ask(asking("Rate it.", image(seed))) for seed in seeds))
                workers.append({(task.args[2].images[0].data, name) for task, name in calls})
            await adapter.close()
            return workers

    two_images, one_image = asyncio.run(main())
    assert len(two_images) == len({name for _, name in two_images}) == len(one_image) == 2


def test_faults_of_the_cluster_are_worded(tiny_model, tmp_path, monkeypatch):
    async def main():
        async with Scheduler(port=0, **LOOPBACK) as scheduler:
            adapter = local_adapter(spec(tiny_model), scheduler=scheduler.address)
            with monkeypatch.context() as patch, pytest.raises(SetupError, match="no workers"):
                patch.setattr(cluster, "_FIRST_WORKER_S", 0.1)
                await adapter.open()
            async with Worker(scheduler.address, nthreads=1, memory_limit=0, **LOOPBACK):
                with pytest.raises(SetupError, match=r"On a worker.*no model folder"):
                    await local_adapter(spec(tmp_path / "absent"), scheduler=scheduler.address).open()
                await adapter.open()
                [engine] = worker._engines.values()
                engine.facts = engine.facts | {"revision": "another"}
                [request] = mixed_requests(1)
                refusal = await adapter.ask(request)
                assert (refusal.kind, "revision another" in refusal.message) == ("setup", True)
            waiting = asyncio.create_task(adapter.ask(request))
            await asyncio.sleep(0.1)
        outcomes = [await waiting, await adapter.ask(request)]
        await adapter.close()
        worker._engines.popitem()[1].close()
        return outcomes

    monkeypatch.setattr(cluster, "_CONNECT_S", 1)
    assert [(lost.kind, lost.cause) for lost in asyncio.run(main())] == [("quota", "scheduler_lost")] * 2


def test_an_unreachable_scheduler_is_a_setup_error(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_S", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(SetupError, match="Cannot reach a Dask scheduler"):
            ask_all(spec("any/model"), [], scheduler=f"tcp://127.0.0.1:{ours.getsockname()[1]}")
