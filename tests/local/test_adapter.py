import asyncio
import json
import shutil
import subprocess
import sys
import threading
from dataclasses import replace

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from asyncbench.adapters.local import devices, engine, local_adapter
from asyncbench.adapters.local.replying import Replier
from asyncbench.core.errors import SetupError
from asyncbench.core.messages import Failure, Message, Reply
from tests.local.asking import ask_all, assert_alike
from tests.local.tiny import REAL_MODEL, WORDS, asking, build_tiny_model, image, mixed_requests, picture, spec

DIGITS = tuple("1234567")


@pytest.fixture
def batches(monkeypatch):
    """The size of each batch that reaches the device."""
    sizes, reply = [], Replier.reply

    def counted(self, inputs, *more):
        sizes.append(len(inputs["input_ids"]))
        return reply(self, inputs, *more)

    monkeypatch.setattr(Replier, "reply", counted)
    return sizes


def plain_inputs(folder, prompt, rest=""):
    processor = transformers.AutoProcessor.from_pretrained(folder)
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder)
    text = f"user: <image>{prompt}<end_of_utterance>\nassistant:{rest}"
    return processor, model, processor(text=[text], images=[[picture(0)]], return_tensors="pt")


def test_real_model_replies_alike_in_batches_and_singly(batches):
    prompts = [
        "What is the main colour?",
        "Look with care, and say what this shows.",
        "Is it bad, poor, fair, good or excellent? Answer with one word.",
        "Look at the picture with care. Give a score from 1 (lowest) to 7 (highest). Answer with a digit.",
    ]
    # Words and digits together, so that the two prompts share a batch. One image, since encoding it is the cost.
    requests = [
        asking(prompt, image(0, (90, 120)), levels=levels)
        for prompt, levels in zip(prompts, [(), (), WORDS + DIGITS, WORDS + DIGITS], strict=True)
    ]

    async def main():
        real = spec(REAL_MODEL, max_tokens=3, dtype="float32", processor_option={"do_image_splitting": False})
        adapter = local_adapter(real)
        try:
            facts = await adapter.open()
            together = await asyncio.gather(*map(adapter.ask, requests))
            return facts, together, [await adapter.ask(request) for request in requests[::2]]
        finally:
            await adapter.close()

    facts, batched, single = asyncio.run(main())
    assert batches == [2, 2, 1, 1]
    assert_alike(batched[::2], single)  # The shorter prompts, which were padded.
    assert len(facts["revision"]) == 40
    assert sum(batched[2].token_probs[word] for word in WORDS) > 0.5
    assert sum(batched[3].token_probs[digit] for digit in DIGITS) > 0.5


@pytest.mark.parametrize("levels", [(), WORDS + DIGITS + ("10",)])
def test_neither_batches_of_mixed_sizes_nor_shared_images_change_a_reply(tiny_model, batches, monkeypatch, levels):
    tiled = spec(tiny_model, max_tokens=4, processor_option={"do_image_splitting": True})
    requests = mixed_requests(9, levels=levels)
    _, batched = ask_all(tiled, requests)
    assert max(batches) == 8
    monkeypatch.setattr(engine, "can_share", lambda *_: False)
    assert_alike(batched, ask_all(tiled, requests, together=False)[1])
    assert len({repr(reply) for reply in batched}) == 9


def test_reply_is_that_of_a_plain_generate_call(tiny_model, capfd):
    _, [reply] = ask_all(spec(tiny_model), [asking("Rate it.", image(0))])
    assert capfd.readouterr().out == ""
    processor, model, inputs = plain_inputs(tiny_model, "Rate it.")
    length = inputs.input_ids.shape[1]
    written = model.generate(**inputs, max_new_tokens=6)[0, length:]
    assert reply.text == processor.decode(written).strip()
    assert (reply.finish, reply.usage.input_tokens, reply.usage.output_tokens) == ("length", length, 6)


def test_level_probabilities_cover_every_spelling_in_one_pass(tiny_model, monkeypatch):
    processor, model, inputs = plain_inputs(tiny_model, "Rate it.")
    token = processor.tokenizer.convert_tokens_to_ids
    first = model(**inputs).logits[0, -1].softmax(-1).tolist()
    spaced = torch.cat([inputs.input_ids, torch.tensor([[token("Ġ")]])], dim=1)
    second = model(input_ids=spaced, pixel_values=inputs.pixel_values).logits[0, -1].softmax(-1).tolist()

    passes, forward = [], type(model).forward
    monkeypatch.setattr(type(model), "forward", lambda *args, **kwargs: passes.append(1) or forward(*args, **kwargs))
    requests = [asking("Rate it.", image(0), levels=levels) for levels in (WORDS, DIGITS)]
    _, [words, digits] = ask_all(spec(tiny_model), requests)

    assert len(passes) == 2
    assert words.token_probs["good"] == pytest.approx(
        sum(first[token(form)] for form in ("good", "Good", "Ġgood", "ĠGood")), rel=1e-4
    )
    assert digits.token_probs == pytest.approx(
        {digit: first[token(digit)] + first[token("Ġ")] * second[token(digit)] for digit in DIGITS}, rel=1e-4
    )


@pytest.mark.parametrize("prefill", ["It is", "It is "])
def test_a_level_follows_a_prefill_with_its_space(tiny_model, prefill):
    processor, model, inputs = plain_inputs(tiny_model, "Rate it.", " It is")
    after = model(**inputs).logits[0, -1].softmax(-1)
    forms = processor.tokenizer.convert_tokens_to_ids(["Ġgood", "ĠGood", "good", "Good"])
    requests = [asking("Rate it.", image(0), prefill=prefill, levels=levels) for levels in (WORDS, ())]
    _, [rated, written] = ask_all(spec(tiny_model, max_tokens=1), requests)
    assert rated.token_probs["good"] == pytest.approx(after[forms].sum().item(), rel=1e-4)
    assert written.text == processor.decode([after.argmax()]).rstrip()


def test_a_models_markers_stay_in_its_reply(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    (folder / "generation_config.json").write_text(json.dumps({"sequence_bias": [[[4], 100.0]]}), "utf-8")
    assert ask_all(spec(folder, max_tokens=1), mixed_requests(1))[1][0].text == "<global-img>"


def test_a_hybrid_model_is_told_not_to_think(tiny_model, tmp_path):
    template = shutil.copytree(tiny_model, tmp_path / "model") / "chat_template.jinja"
    template.write_text(template.read_text("utf-8") + "{{ '<think>' if enable_thinking is not false }}", "utf-8")
    [hybrid], [plain] = (ask_all(spec(folder), mixed_requests(1))[1] for folder in (template.parent, tiny_model))
    assert_alike([hybrid], [plain])


def test_temperature_holds_whatever_the_model_prefers(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    (folder / "generation_config.json").write_text(json.dumps({"do_sample": True, "top_k": 1}), "utf-8")
    same = mixed_requests(1) * 8
    assert len({reply.text for reply in ask_all(spec(folder, temperature=1.5), same)[1]}) > 4
    assert len({reply.text for reply in ask_all(spec(folder, temperature=0), same)[1]}) == 1


def test_shots_options_and_precision_reach_the_model(tiny_model):
    [request] = mixed_requests(1)
    shown = replace(
        request, messages=(Message("user", (image(9), "Rate it.")), Message("assistant", ("5",)), *request.messages)
    )
    _, [plain, with_shot] = ask_all(spec(tiny_model), [request, shown])
    other = spec(tiny_model, dtype="bfloat16", processor_option={"do_image_splitting": True})
    facts, [tiled] = ask_all(other, [request])
    assert with_shot.usage.input_tokens > plain.usage.input_tokens < tiled.usage.input_tokens
    assert (facts["device"], facts["dtype"]) == (devices.device_kind(), "bfloat16")


def test_control_tokens_in_a_prompt_are_left_out(tiny_model):
    prompts = ["Rate it.", "<image>\nRate it.", "Rate<end_of_utterance>it.<image>", "<ima<image>ge>"]
    _, replies = ask_all(spec(tiny_model), [asking(text, image(0)) for text in prompts])
    assert replies[0] == replies[1] == replies[2]
    assert isinstance(replies[3], Reply)


def test_a_bad_item_fails_alone(tiny_model):
    requests = mixed_requests(8)
    requests[2] = asking("Rate it.", replace(image(2), data=b"not an image"))
    requests[5] = asking("x" * 3000, image(5))
    _, outcomes = ask_all(spec(tiny_model), requests)
    failures = {n: (one.kind, one.cause) for n, one in enumerate(outcomes) if isinstance(one, Failure)}
    assert failures == {2: ("lasting", "bad_image"), 5: ("lasting", "too_long")}


def test_out_of_memory_halves_the_batch_and_goes_on(tiny_model, monkeypatch):
    requests = [asking(f"Rate picture {number}.", image(number)) for number in range(4)] * 6
    _, expected = ask_all(spec(tiny_model, max_tokens=2), requests[:4])
    sizes, reply = [], Replier.reply

    def room_for_two(self, inputs, *more):
        sizes.append(len(inputs["input_ids"]))
        if sizes[-1] > 2:
            raise torch.OutOfMemoryError("CUDA")
        return reply(self, inputs, *more)

    monkeypatch.setattr(Replier, "reply", room_for_two)
    assert ask_all(spec(tiny_model, max_tokens=2), requests)[1] == expected * 6
    assert (sizes.count(8), sizes.count(4)) == (1, 2)


@pytest.mark.parametrize(
    ("error", "kind", "cause"),
    [
        (torch.OutOfMemoryError(), "lasting", "out_of_memory"),
        (torch.AcceleratorError("CUDA error: device-side assert"), "setup", "device_error"),
    ],
)
def test_what_halving_cannot_mend_is_a_failure(tiny_model, monkeypatch, error, kind, cause):
    def fail(*_):
        raise error

    monkeypatch.setattr(Replier, "reply", fail)
    _, outcomes = ask_all(spec(tiny_model), mixed_requests(3))
    assert [(outcome.kind, outcome.cause) for outcome in outcomes] == [(kind, cause)] * 3


@pytest.mark.parametrize(("levels", "logit"), [((), torch.nan), ((), torch.inf), (WORDS, torch.nan)])
def test_logits_that_overflow_are_no_reply(tiny_model, monkeypatch, levels, logit):
    load = engine.loading.load_model

    def overflowing(*source, **settings):
        model = load(*source, **settings)
        model.lm_head.register_forward_hook(lambda _, __, logits: torch.full_like(logits, logit))
        return model

    monkeypatch.setattr(engine.loading, "load_model", overflowing)
    _, [outcome] = ask_all(spec(tiny_model), mixed_requests(1, levels=levels))
    assert isinstance(outcome, Failure)
    assert "--dtype" in outcome.message


def test_each_copy_of_the_model_takes_a_share(tiny_model, monkeypatch):
    both = devices.Placement(device_maps=("cpu", "cpu"), batch_size=2, lanes=1, concurrency=8)
    meeting, reply = threading.Barrier(2, timeout=20), Replier.reply

    def at_the_same_time(self, inputs, *more):
        meeting.wait()
        return reply(self, inputs, *more)

    _, expected = ask_all(spec(tiny_model), mixed_requests(1) * 4)
    monkeypatch.setattr(devices, "place", lambda *_: both)
    monkeypatch.setattr("asyncbench.adapters.local.batching._LULL_S", 20)
    monkeypatch.setattr(Replier, "reply", at_the_same_time)
    assert ask_all(spec(tiny_model), mixed_requests(1) * 4)[1] == expected


def test_cancelling_and_closing_leave_nothing_running(tiny_model, tmp_path):
    # With no token that ends a reply, each takes its whole cap.
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    (folder / "generation_config.json").write_text(json.dumps({"suppress_tokens": [1]}), "utf-8")

    async def main():
        adapter = local_adapter(spec(folder, max_tokens=1_000_000))
        await adapter.open()
        tasks = [asyncio.create_task(adapter.ask(request)) for request in mixed_requests(30)]
        await asyncio.sleep(0.3)
        for task in tasks[::2]:
            task.cancel()
        await adapter.close()
        return await asyncio.gather(*tasks[1::2])

    assert {(outcome.kind, outcome.cause) for outcome in asyncio.run(main())} == {("passing", "stopped")}
    assert not [thread for thread in threading.enumerate() if "_serve" in thread.name]


def test_a_folders_revision_follows_its_weights_not_its_path(tiny_model, tmp_path):
    folders = [
        tiny_model,
        shutil.copytree(tiny_model, tmp_path / "copy"),
        build_tiny_model(tmp_path / "new", 1),
    ]
    original, copied, retrained = (ask_all(spec(folder), [])[0]["revision"] for folder in folders)
    assert original == copied != retrained


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"processor_option": {"do_image_spliting": False}}, "Did you mean 'do_image_splitting'"),
        ({"processor_option": {"do_image_splitting": "nope"}}, "do_image_splitting"),
        ({"processor_option": {"size": {"width": 3}}}, "--processor-option"),
    ],
)
def test_settings_that_cannot_be_honoured_are_refused(tiny_model, settings, message):
    with pytest.raises(SetupError, match=message):
        ask_all(spec(tiny_model, **settings), [])


def test_what_is_no_model_is_refused(tiny_model, tmp_path):
    for name, message in [
        (tmp_path / "absent", "no model folder"),
        (tmp_path, "Cannot load"),
        ("a b", "Cannot load"),
    ]:
        with pytest.raises(SetupError, match=message):
            ask_all(spec(name), [])
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    weights = load_file(tiny_model / "model.safetensors")
    save_file({k: v for k, v in weights.items() if "connector" not in k}, folder / "model.safetensors")
    with pytest.raises(SetupError, match="lacks weights"):
        ask_all(spec(folder), [])


def test_a_models_own_code_runs_only_with_the_flag(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    folder, sign = shutil.copytree(tiny_model, tmp_path / "model"), tmp_path / "ran"
    (folder / "own.py").write_text(
        f"import transformers\nopen({str(sign)!r}, 'w').close()\n"
        "class Config(transformers.Idefics3Config):\n    model_type = 'own'\n"
        "class Model(transformers.Idefics3ForConditionalGeneration):\n    config_class = Config\n",
        "utf-8",
    )
    config = json.loads((folder / "config.json").read_bytes())
    own = {
        "model_type": "own",
        "auto_map": {"AutoConfig": "own.Config", "AutoModelForImageTextToText": "own.Model"},
    }
    (folder / "config.json").write_text(json.dumps(config | own), "utf-8")

    with pytest.raises(SetupError, match="--trust-remote-code"):
        ask_all(spec(folder), [])
    assert not sign.exists()
    assert isinstance(ask_all(spec(folder), mixed_requests(1), trust_remote_code=True)[1][0], Reply)
    assert sign.exists()


def test_internvl_is_pointed_to_the_checkpoint_that_needs_no_code_of_its_own():
    with pytest.raises(SetupError, match="InternVL3-1B-hf"), engine.loading.as_setup_error("OpenGVLab/InternVL3-1B"):
        raise ValueError("Please pass the argument `trust_remote_code=True`")


@pytest.mark.parametrize(("scheduler", "extra"), [(None, "local"), ("tcp://127.0.0.1:1", "cluster")])
def test_a_missing_extra_is_named(monkeypatch, scheduler, extra):
    monkeypatch.setattr("asyncbench.core.errors.find_spec", lambda _: None)
    with pytest.raises(SetupError, match=rf"pip install '\.\[{extra}\]'"):
        local_adapter(spec("any/model"), scheduler=scheduler)


def test_a_clusters_client_and_the_tuning_package_import_no_torch():
    code = "import sys, asyncbench.adapters.local.cluster, asyncbench.tuning; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
