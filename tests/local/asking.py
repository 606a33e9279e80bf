import asyncio
from functools import wraps

import pytest

from asyncbench.adapters.local import local_adapter

# Dask serves its health checks even with no dashboard, so that port is kept on loopback as well.
LOOPBACK = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}


def ask_all(spec, requests, *, together=True, **options):
    """The adapter's facts, and its outcome for each request."""

    async def main():
        adapter = local_adapter(spec, **options)
        facts = await adapter.open()
        try:
            if together:
                return facts, await asyncio.gather(*map(adapter.ask, requests))
            return facts, [await adapter.ask(request) for request in requests]
        finally:
            await adapter.close()

    return asyncio.run(main())


def assert_alike(batched, single):
    assert [(reply.text, reply.finish, reply.usage) for reply in batched] == [
        (reply.text, reply.finish, reply.usage) for reply in single
    ]
    for one, other in zip(batched, single, strict=True):
        assert (one.token_probs or {}) == pytest.approx(other.token_probs or {}, rel=1e-3)


def count_calls(monkeypatch, owner, name):
    """A list that gains the arguments of each call of this method."""
    calls, method = [], getattr(owner, name)

    @wraps(method)
    def counted(*args, **kwargs):
        calls.append(args[1:])
        return method(*args, **kwargs)

    monkeypatch.setattr(owner, name, counted)
    return calls
