import pytest

from tests.catalogue.layouts import Catalogue


@pytest.fixture
def run(cli, server, hub, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url())
    return lambda benchmark, *more: cli("run", benchmark, "--provider", "openai", "--json", *more)


@pytest.fixture
def catalogue(hub, server):
    published = Catalogue(hub)
    server.answer = published.answer
    return published
