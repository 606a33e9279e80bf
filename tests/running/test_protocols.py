"""Each protocol carries the whole request, live and in a batch."""

import tracemalloc
from pathlib import Path

import orjson
import pytest
from aiohttp import web

from asyncbench.adapters import batch_api
from asyncbench.adapters.wire import Base64, encoded
from asyncbench.config.providers import find_provider
from asyncbench.core.images import Image
from asyncbench.core.messages import Reply
from tests.harness import KEY, arguments, records
from tests.running.wire import PROTOCOLS, ask, grey, question, through_the_client, write_provider
from tests.server import Said, error

EVERY_PROTOCOL = [*PROTOCOLS, ("vllm", "m"), ("ollama", "m")]
SCHEMA = {"type": "object", "properties": {"beauty": {"type": "number", "minimum": 0, "maximum": 100}}}


def ask_in_a_batch(server, provider, request, model):
    async def work(adapter):
        api, spool = batch_api(adapter), Path("spool.jsonl")
        spool.write_bytes(encoded(api.line("one", request)))
        job = await api.look(await api.create("job", spool, await api.upload(spool)))
        return [outcome async for _, outcome in api.results(job)].pop()

    return through_the_client(server, provider, work, model)


@pytest.mark.parametrize(
    ("send", "provider", "model"),
    [*((ask, *pair) for pair in EVERY_PROTOCOL), *((ask_in_a_batch, *pair) for pair in PROTOCOLS)],
)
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


@pytest.mark.parametrize(("provider", "model"), EVERY_PROTOCOL)
def test_a_nul_in_the_text_is_not_taken_for_an_images_place(server, provider, model):
    ask(server, provider, question('a"\0"b', grey(10), "\0"), model)
    (asked,) = server.asked
    assert (asked.text, asked.images) == ('a"\0"b<image>\0', [grey(10).data])


@pytest.mark.parametrize(("provider", "model"), [("anthropic", "claude-haiku-4-5"), ("vllm", "m"), ("ollama", "m")])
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
    assert find_provider("gemini").abilities_of("other").extra_body == {"generationConfig": {"seed": 7}}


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


def test_a_prefill_that_llama_cpp_echoes_is_no_part_of_the_reply(server):
    server.answer = lambda asked: f"{asked.prefill} good"
    assert ask(server, "llamacpp", question(prefill="It is")).text == " good"


@pytest.mark.parametrize(("provider", "model"), EVERY_PROTOCOL)
def test_reasoning_that_comes_apart_is_kept_apart(server, provider, model):
    server.answer = lambda _: Said("", reasoning="72")
    reply = ask(server, provider, model=model)
    assert (reply.text, reply.reasoning) == ("", "72")


@pytest.mark.parametrize(
    "message",
    [
        {"content": "72", "reasoning": f"Hm. {KEY}"},
        {
            "content": [
                {"type": "thinking", "thinking": [{"type": "text", "text": f"Hm. {KEY}"}]},
                {"type": "text", "text": "72"},
            ]
        },
    ],
)
def test_the_other_shapes_of_reasoning_are_read_and_hold_no_key(server, message):
    server.answer = lambda _: web.json_response({"choices": [{"message": message}]})
    reply = ask(server, "openai")
    assert (reply.text, reply.reasoning) == ("72", "Hm. ***")


@pytest.mark.parametrize(
    ("provider", "model", "markup"),
    [
        *((provider, model, ("**",)) for provider, model in EVERY_PROTOCOL if provider != "anthropic"),
        ("vllm", "m", ("\n", "#", ' "')),
        ("vllm", "m", ("<|begin_of_box|>",)),
        ("vllm", "m", ("<", "answer", ">")),
        ("vllm", "m", ("<think>", "Good", "?", "</think>", "\n\n")),
    ],
)
def test_probabilities_are_taken_at_the_first_token_that_is_not_markup(server, provider, model, markup):
    probs = {"Poor": 0.75, "Fair": 0.25}
    server.answer = lambda _: Said("".join(markup) + "Poor", logprobs=probs, markup=markup)
    assert ask(server, provider, question(levels=("poor", "fair")), model).token_probs == pytest.approx(probs)


@pytest.mark.parametrize(("content", "probs"), [("Poor", {"Poor": 1}), ("", {})])
def test_probabilities_are_never_those_of_the_reasoning(server, content, probs):
    tokens = [{"token": token, "logprob": 0} for token in ("Good", "?", "</think>", content) if token]
    choice = {"message": {"content": content, "reasoning": "Good?"}, "logprobs": {"content": tokens}}
    server.answer = lambda _: web.json_response({"choices": [choice]})
    assert ask(server, "vllm", question(levels=("poor", "good"))).token_probs == probs


@pytest.mark.parametrize(
    ("reason", "sorted_as"),
    [
        ("OTHER", ("passing", True)),
        ("MALFORMED_RESPONSE", ("passing", True)),
        ("PUP_LIMITED_DISABLED", ("setup", True)),
        ("MODEL_ARMOR", "refusal"),
        ("CONTINUATION", "length"),
    ],
)
def test_a_gemini_reply_that_broke_off_is_no_answer(server, reason, sorted_as):
    server.answer = lambda _: Said("7", finish=reason)
    outcome = ask(server, "gemini")
    assert (outcome.finish if isinstance(outcome, Reply) else (outcome.kind, outcome.maybe_billed)) == sorted_as


def test_shots_that_overflow_ollamas_context_are_refused_and_never_dropped(cli, server, photos):
    overflow = web.json_response({"error": "the input length exceeds the context length"}, status=400)
    server.answer = lambda asked: "50" if asked.body.get("truncate", True) else overflow
    finished = cli("run", *arguments(photos, server, "--shots", 3, "--limit", 1, provider="ollama"))
    assert (server.bought, records("run", "reply")) == ([], [])
    assert "OLLAMA_CONTEXT_LENGTH" in finished.out + finished.err


def test_a_model_that_ollama_cannot_load_stops_the_run_in_ollamas_words(cli, server, photos):
    said = "llama runner process has terminated: signal arrived during cgo execution"  # Seen on Ollama 0.24.
    server.answer = lambda _: error(500, said)
    refused = cli("run", *arguments(photos, server, provider="ollama"))
    assert (refused.code, len(server.asked)) == (2, 2)  # Its concurrency, and no retry.
    assert said in refused.err
    assert "an environment of its own" in refused.err


def test_a_body_takes_little_more_memory_than_its_images_and_keeps_a_nul_in_its_text():
    image = Image(data=bytes(300_000), media_type="image/png", width=1, height=1, source_hash="")
    tracemalloc.start()
    body = encoded({"text": "a\0b", "images": [Base64(image), Base64(image, "data:,")]})
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert orjson.loads(body) == {"text": "a\0b", "images": ["A" * 400_000, "data:," + "A" * 400_000]}
    assert held < 1.1 * len(body)
