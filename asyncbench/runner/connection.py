"""Choosing a run's adapter."""

from asyncbench.adapters import http_adapter
from asyncbench.config.endpoints import Endpoint, find_endpoints
from asyncbench.core.clock import Clock
from asyncbench.core.messages import Adapter
from asyncbench.runner.setup import Setup


def make_adapter(setup: Setup, clock: Clock) -> tuple[Adapter, list[str]]:
    """The adapter, not yet open, and its addresses as they may be shown and stored."""
    endpoints = find_endpoints(setup.provider, setup.options.base_url)
    key_needs_header = setup.provider.protocol != "gemini" and not setup.provider.key_header
    if key_needs_header and any(endpoint.login and endpoint.key.value for endpoint in endpoints):
        setup.notes.append("Warning: the login in --base-url takes the Authorization header, so the key is not sent.")
    adapter = _served(setup, endpoints, clock) if endpoints else _local(setup)
    return adapter, [endpoint.shown for endpoint in endpoints]


def _served(setup: Setup, endpoints: list[Endpoint], clock: Clock) -> Adapter:
    from asyncbench.adapters.clients import Connection
    from asyncbench.adapters.replicas import Replicas

    adapters = [
        http_adapter(
            Connection(
                provider=setup.provider,
                abilities=setup.abilities,
                spec=setup.spec,
                endpoint=endpoint,
                timeout_s=setup.timeout_s,
                tier=setup.tier_request,
                flex=setup.options.flex,
            )
        )
        for endpoint in endpoints
    ]
    return adapters[0] if len(adapters) == 1 else Replicas(adapters, clock)


def _local(setup: Setup) -> Adapter:
    if setup.provider.protocol == "python":
        from asyncbench.adapters.function import FunctionAdapter

        return FunctionAdapter(setup.function)

    from asyncbench.adapters.local import local_adapter

    options = setup.options
    return local_adapter(setup.spec, scheduler=options.scheduler, trust_remote_code=options.trust_remote_code)
