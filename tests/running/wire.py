"""Asking through an adapter alone, for what the wire carries."""

import asyncio
import io

import PIL.Image

from asyncbench.adapters import http_adapter
from asyncbench.adapters.clients import Connection
from asyncbench.config.endpoints import find_endpoints
from asyncbench.config.providers import find_provider, user_folder
from asyncbench.config.resources import PROVIDERS
from asyncbench.config.spec import RunSpec
from asyncbench.core.images import Image
from asyncbench.core.messages import Message, Request

# A provider and a model for each protocol.
PROTOCOLS = [
    ("openai", "gpt-6-luna"),
    ("openai", "gpt-5.5-pro"),
    ("anthropic", "claude-haiku-4-5"),
    ("gemini", "gemini-3.5-flash-lite"),
]


def grey(level, size=(8, 8)):
    buffer = io.BytesIO()
    PIL.Image.new("L", size, level).save(buffer, "PNG")
    return Image(data=buffer.getvalue(), media_type="image/png", width=size[0], height=size[1], source_hash="")


def question(*parts, **more):
    return Request(messages=(Message("user", parts or (grey(0), "?")),), **more)


def through_the_client(server, provider, work, model="m", **settings):
    async def call():
        found = find_provider(provider)
        adapter = http_adapter(
            Connection(
                provider=found,
                abilities=found.abilities_of(model),
                spec=RunSpec(benchmark="table", provider=provider, model=model, max_tokens=1000, **settings),
                endpoint=find_endpoints(found, [server.url(provider)])[0],
                timeout_s=30,
            )
        )
        try:
            return await work(adapter)
        finally:
            await adapter.close()

    return asyncio.run(call())


def ask(server, provider, request=None, model="m", **settings):
    return through_the_client(server, provider, lambda a: a.ask(request or question()), model, **settings)


def write_provider(name, text):
    user_folder().mkdir(parents=True, exist_ok=True)
    (user_folder() / f"{name}.toml").write_text(text, encoding="utf-8")


def copy_provider(name, edit):
    write_provider(name, edit((PROVIDERS / f"{name}.toml").read_text(encoding="utf-8")))


def give_vertex_a_key(edit=str):
    """So that gcloud is not run."""
    copy_provider("vertex", lambda text: "key_variables = ['GEMINI_API_KEY']\n" + edit(text))
