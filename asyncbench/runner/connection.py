"""Opening a run's adapter. Whatever is wrong with the set-up, and can be found for free, is found here."""

from contextlib import AsyncExitStack

from asyncbench.adapters import http_adapter
from asyncbench.config.endpoints import Endpoint, find_endpoints
from asyncbench.core.clock import Clock
from asyncbench.core.errors import SetupError
from asyncbench.core.messages import Adapter
from asyncbench.images.encoding import file_stamp
from asyncbench.runner.requests import image_path
from asyncbench.runner.setup import Setup


async def connect(setup: Setup, stack: AsyncExitStack, clock: Clock) -> Adapter:
    run = setup.run
    endpoints = find_endpoints(setup.provider, setup.options.base_url)
    key_needs_header = setup.provider.protocol != "gemini" and not setup.provider.key_header
    if key_needs_header and any(endpoint.login and endpoint.key for endpoint in endpoints):
        setup.notes.append("Warning: the login in --base-url takes the Authorization header, so the key is not sent.")
    if not setup.reloaded:
        _check_images(setup)
    adapter = _served(setup, endpoints, clock) if endpoints else _local(setup)
    stack.push_async_callback(adapter.close)
    facts = await adapter.open()
    before, now = run.manifest.facts.get("revision"), facts.get("revision")
    if before and before != now and run.ledger.replies:
        raise SetupError(
            f"Cannot resume {run.folder.path}: the model's revision was {before}, now {now}. "
            "Restore it, or start a new run with --out."
        )
    addresses = [endpoint.shown for endpoint in endpoints]
    run.manifest = run.manifest.model_copy(update={"facts": facts, "addresses": addresses})
    return adapter


def _served(setup: Setup, endpoints: list[Endpoint], clock: Clock) -> Adapter:
    from asyncbench.adapters.http import Connection
    from asyncbench.adapters.replicas import Replicas

    adapters = [
        http_adapter(
            Connection(
                provider=setup.provider,
                abilities=setup.abilities,
                spec=setup.spec,
                endpoint=endpoint,
                timeout_s=setup.timeout_s,
            )
        )
        for endpoint in endpoints
    ]
    return adapters[0] if len(adapters) == 1 else Replicas(adapters, clock)


def _local(setup: Setup) -> Adapter:
    from asyncbench.adapters.local import local_adapter

    options = setup.options
    return local_adapter(setup.spec, scheduler=options.scheduler, trust_remote_code=options.trust_remote_code)


def _check_images(setup: Setup) -> None:
    run = setup.run
    if run.ledger.has_batches_out:  # Collecting needs no images.
        return
    paths = (image_path(run.manifest, job.item) for job in run.jobs(setup.unfinished.values()))
    if missing := next((path for path in paths if file_stamp(path) is None), None):
        raise SetupError(f"The image {missing} is missing. If the images have moved, name their folder with --images.")
