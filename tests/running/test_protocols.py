"""Each protocol carries the whole request, live and in a batch."""

from pathlib import Path

import orjson
import pytest

from asyncbench.adapters import batch_api
from asyncbench.config.providers import find_provider, request_extras
from asyncbench.core.messages import Reply
from tests.harness import arguments
from tests.running.wire import PROTOCOLS, ask, grey, question, through_the_client, write_provider

SCHEMA = {"type": "object", "properties": {"beauty": {"type": "number", "minimum": 0, "maximum": 100}}}


def ask_in_a_batch(server, provider, request, model):
    async def work(adapter):
        api, spool = batch_api(adapter), Path("spool.jsonl")
        spool.write_bytes(orjson.dumps(api.line("one", request)))
        job = await api.look(await api.create("job", spool, await api.upload(spool)))
        return [outcome async for _, outcome in api.results(job)].pop()

    return through_the_client(server, provider, work, model)


@pytest.mark.parametrize("send", [ask, ask_in_a_batch])
@pytest.mark.parametrize(("provider", "model"), PROTOCOLS)
def test_the_system_prompt_the_images_places_and_the_schema_arrive(server, send, provider, model):
    dark, light = grey(10), grey(200)
    request = question("Is ", light, " brighter than ", dark, "?", system="Be brief.", schema=SCHEMA)
    assert isinstance(send(server, provider, request, model), Reply)
    (asked,) = server.asked
    assert (asked.system, asked.text, asked.prefill) == ("Be brief.", "Is <image> brighter than <image>?", None)
    assert asked.images == [light.data, dark.data]
    assert ("maximum" in asked.schema["properties"]["beauty"]) == (provider != "anthropic")
    if provider == "openai":
        assert (asked.schema["required"], asked.schema["additionalProperties"]) == (["beauty"], False)


@pytest.mark.parametrize(("provider", "model"), [("anthropic", "claude-haiku-4-5"), ("vllm", "m"), ("llamacpp", "m")])
def test_a_prefill_arrives_and_no_schema_binds_what_follows_it(server, provider, model):
    ask(server, provider, question(prefill='{"beauty":', schema=SCHEMA), model)
    assert (server.asked[0].prefill, server.asked[0].schema) == ('{"beauty":', None)


def test_a_server_not_known_to_take_a_schema_is_sent_none(server):
    ask(server, "openai-compatible", question(schema=SCHEMA))
    assert server.asked[0].schema is None


@pytest.mark.parametrize(
    ("provider", "model", "served", "facts"),
    [
        ("llamacpp", "my-label", ["smol.gguf"], {"revision": "smol.gguf"}),
        ("llamacpp", "b", ["a", "b"], {"revision": "b"}),
        ("openai-compatible", "default", ["smol"], {"revision": "smol"}),
        ("llamacpp", "default", None, {}),
        ("vllm", "m", ["m"], {}),
    ],
)
def test_a_server_that_ignores_the_name_is_asked_for_its_own(server, provider, model, served, facts):
    server.models = served
    assert (through_the_client(server, provider, lambda a: a.open(), model), server.asked) == (facts, [])


def test_a_server_that_is_down_gives_no_name_and_no_error(server):
    server.stop()
    assert through_the_client(server, "llamacpp", lambda a: a.open()) == {}


def test_extra_body_is_merged_at_every_depth(server):
    extras = "extra_body.generationConfig.seed = 7\n[[models]]\nmatch = ['m']\nextra_body.generationConfig.topK = 1"
    write_provider("gemini", f"protocol = 'gemini'\nkey_required = false\n{extras}")
    ask(server, "gemini")
    assert server.asked[0].body["generationConfig"] == {"maxOutputTokens": 1000, "seed": 7, "topK": 1}
    assert request_extras(find_provider("gemini"), "other") == {"generationConfig": {"seed": 7}}


@pytest.mark.parametrize(
    ("provider", "protocol", "name", "more"),
    [
        ("vllm", "openai-chat", "messages", []),
        ("vllm", "openai-chat", "top_logprobs", ["--rating", "tokens"]),
        ("gemini", "gemini", "generationConfig.maxOutputTokens", []),
    ],
)
def test_extra_body_that_would_replace_our_own_field_is_refused(cli, server, photos, provider, protocol, name, more):
    write_provider(provider, f"protocol = '{protocol}'\nkey_required = false\nextra_body.{name} = 3")
    refused = cli("run", *arguments(photos, server, "--model", "m", *more, provider=provider))
    assert (refused.code, server.asked) == (2, [])
    assert f"sets {name}," in refused.err
