"""Choosing a run's adapter."""

from collections.abc import Callable

from asyncbench.adapters import http_adapter
from asyncbench.config.endpoints import Endpoint, find_endpoints
from asyncbench.core.clock import Clock
from asyncbench.core.errors import SetupError
from asyncbench.core.messages import Adapter
from asyncbench.runner.command import Command


def make_adapter(command: Command, clock: Clock, say: Callable[[str], None]) -> tuple[Adapter, list[str]]:
    """The adapter, not yet open, and its addresses as they may be shown and stored."""
    endpoints = find_endpoints(command.provider, command.options.base_url)
    key_needs_header = command.provider.protocol != "gemini" and not command.provider.key_header
    if key_needs_header and any(endpoint.login and endpoint.key.value for endpoint in endpoints):
        say("Warning: the login in --base-url takes the Authorization header, so the key is not sent.")
    adapter = _served(command, endpoints, clock) if endpoints else _local(command)
    return adapter, [endpoint.shown for endpoint in endpoints]


def function_adapter(command: Command) -> Adapter:
    from asyncbench.adapters.function import FunctionAdapter

    if command.function is None:
        raise SetupError(
            f"A run's folder never decides what code is run. Name the function, {command.spec.model}, again: "
            "with --model FILE.py:FUNCTION, or by running its study's file."
        )
    return FunctionAdapter(command.function, command.options.concurrency or 1)


def _served(command: Command, endpoints: list[Endpoint], clock: Clock) -> Adapter:
    from asyncbench.adapters.clients import Connection
    from asyncbench.adapters.replicas import Replicas

    adapters = [
        http_adapter(
            Connection(
                provider=command.provider,
                abilities=command.abilities,
                spec=command.spec,
                endpoint=endpoint,
                timeout_s=command.timeout_s,
                tier=command.tier_request,
                flex=command.options.flex,
            )
        )
        for endpoint in endpoints
    ]
    return adapters[0] if len(adapters) == 1 else Replicas(adapters, clock)


def _local(command: Command) -> Adapter:
    if command.provider.protocol == "python":
        return function_adapter(command)

    from asyncbench.adapters.local import local_adapter

    options = command.options
    return local_adapter(command.spec, scheduler=options.scheduler, trust_remote_code=options.trust_remote_code)
