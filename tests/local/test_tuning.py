import json
import math
import shutil
from dataclasses import replace

import pytest
import torch
from filelock import FileLock
from safetensors.torch import load_file, save_file
from transformers import AutoModelForImageTextToText, AutoProcessor

from asyncbench.adapters.local.chat import Chat
from asyncbench.config.options import TuneOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.levels import level_values
from asyncbench.core.messages import Message, Request
from asyncbench.images.encoding import ImagePolicy, prepare
from asyncbench.tuning import progress, training, tune
from asyncbench.tuning.examples import Example
from asyncbench.tuning.loss import summed_loss
from tests.local.asking import ask_all, count_calls
from tests.local.tiny import asking, image, picture, spec

PROMPT = "Rate it from 1 to 7."


@pytest.fixture
def table(tmp_path):
    for n in range(4):
        picture(n).save(tmp_path / f"{n}.png")
    path = tmp_path / "train.csv"
    path.write_text("image,score\n0.png,2\n1.png,6\n2.png,2\n3.png,6\n", "utf-8")
    return path


@pytest.fixture
def tuning(tiny_model, table, tmp_path):
    def run(benchmark=table, **options):
        usual = {
            "model": tiny_model,
            "out": tmp_path / "tuned",
            "prompt": PROMPT,
            "steps": 4,
            "batch_size": 2,
        }
        return tune(str(benchmark), TuneOptions.checked(usual | {"learning_rate": 0.01, "lora_rank": 8} | options))

    return run


def test_loss_equals_an_example_worked_from_the_formula():
    # Token 0 is ".", token 1 is unused, and tokens 2 to 11 are the digits. The answer is "7." and then "0".
    chances = [0.1, 0.1, 0.01, 0.02, 0.03, 0.04, 0.05, 0.06, 0.09, 0.3, 0.15, 0.05]
    logits = torch.tensor([chances] * 3).log() + 5
    answer = torch.tensor([9, 0, 2])

    def at_digit(digit, triangle):
        targets = [0.85 * (k == digit) + 0.15 * triangle[k] / sum(triangle) for k in range(10)]
        return -sum(target * math.log(chance) for target, chance in zip(targets, chances[2:], strict=True))

    seven, zero = at_digit(7, [0, 1, 2, 3, 4, 5, 6, 7, 6, 5]), at_digit(0, [9, 8, 7, 6, 5, 4, 3, 2, 1, 0])
    assert summed_loss(logits, answer, range(2, 12)).item() == pytest.approx(2 * seven - math.log(0.1) + 2 * zero)
    assert summed_loss(logits, answer, []).item() == pytest.approx(-math.log(0.3 * 0.1 * 0.01))


def test_a_steps_loss_is_the_mean_over_its_answer_tokens(tuning, tiny_model, table, tmp_path):
    table.write_text("image,score\n0.png,2\n1.png,6.25\n", "utf-8")
    processor, model = (kind.from_pretrained(tiny_model) for kind in (AutoProcessor, AutoModelForImageTextToText))
    digits = processor.tokenizer.convert_tokens_to_ids(list("0123456789"))
    plain = soft = 0
    for n, (answer, length) in enumerate([("2", 3), ("6.25", 6)]):  # With the space before, and the end.
        text = f"user: <image>{PROMPT}<end_of_utterance>\nassistant: {answer}<end_of_utterance>"
        inputs = processor(text=[text], images=[[picture(n)]], return_tensors="pt")
        logits, tokens = model(**inputs).logits[0, -length - 1 : -1], inputs.input_ids[0, -length:]
        plain += torch.nn.functional.cross_entropy(logits, tokens, reduction="sum").item()
        soft += summed_loss(logits, tokens, digits).item()
    assert tuning(steps=1).losses == pytest.approx([soft / 9], rel=1e-3)
    assert tuning(steps=1, loss="plain", out=tmp_path / "plain").losses == pytest.approx([plain / 9], rel=1e-3)


def test_tuning_lowers_the_loss_and_the_moved_folder_serves_as_a_model(tuning, tiny_model, tmp_path, capfd):
    result = tuning(steps=20, batch_size=4, learning_rate=0.02, processor_option=["do_image_splitting=true"])
    out, err = capfd.readouterr()
    assert (out, "step 20/20" in err) == ("", True)
    assert (result.examples, len(result.losses)) == (4, 20)
    assert result.losses[-1] < result.losses[0] / 2

    moved = shutil.move(result.model, tmp_path / "elsewhere")
    requests = [asking(PROMPT, prepare((tmp_path / f"{n}.png").read_bytes(), ImagePolicy())) for n in range(4)]
    base, before = ask_all(spec(tiny_model), requests)
    facts, after = ask_all(spec(moved), requests)
    assert [(reply.text, reply.finish) for reply in after] == [(text, "stop") for text in "2626"]
    assert after[0].usage.input_tokens > before[0].usage.input_tokens  # It splits images, as it did in training.
    assert facts["revision"].startswith(base["revision"] + "+")


def test_an_interrupted_tuning_resumes_to_the_same_weights(tuning, tmp_path, monkeypatch, capfd):
    unbroken = tuning(out=tmp_path / "unbroken", steps=5)
    monkeypatch.setattr(progress, "CHECKPOINT_EVERY_S", 0)

    def interrupt(self, args, state, control, **_):
        if state.global_step == 4:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(progress.Progress, "on_save", interrupt)
        tuning(steps=5)
    (tmp_path / "tuned/checkpoints/checkpoint-4/trainer_state.json").write_text('{"global_st', "utf-8")
    with pytest.raises(SetupError, match=r"learning_rate was 0\.01, now 0\.02"):
        tuning(steps=5, learning_rate=0.02)

    assert tuning(steps=5).losses == pytest.approx(unbroken.losses)
    assert "Resuming after step 3 of 5" in capfd.readouterr().err
    weights = (load_file(tmp_path / name / "adapter_model.safetensors") for name in ("tuned", "unbroken"))
    torch.testing.assert_close(*weights)


def test_half_precision_with_recomputed_activations_learns(tuning, monkeypatch):
    arguments = training._arguments
    monkeypatch.setattr(
        training, "_arguments", lambda *args, **more: replace(arguments(*args, **more), activation_checkpointing=True)
    )
    seen = count_calls(monkeypatch, training, "_inputs")
    losses = tuning(batch_size=4, dtype="bfloat16").losses
    assert losses[-1] < 0.9 * losses[0]
    assert seen[0][0].dtype == torch.bfloat16
    with pytest.raises(SetupError, match="dtype was 'bfloat16'"):
        tuning(batch_size=4)


@pytest.mark.parametrize(
    ("settings", "answer", "reply"),
    [
        ({"prefill": "It is"}, "good", " It is good"),
        ({"prefill": "It is "}, "good", " It is good"),
        ({}, "good", " good"),
        ({"levels": tuple(level_values("unipercept", (0, 100)))}, "cq", "cq"),
    ],
)
def test_training_sees_the_system_prompt_each_image_and_the_prefill(tiny_model, settings, answer, reply):
    processor, model = (kind.from_pretrained(tiny_model) for kind in (AutoProcessor, AutoModelForImageTextToText))
    request = Request(messages=(Message("user", (image(0), image(1), "Which?")),), system="Be fair.", **settings)
    inputs = training._inputs(Chat(processor), model, [Example(request=lambda: request, answer=answer)])
    turns = ["system: Be fair.", "user: <image><image>Which?", f"assistant:{reply}"]
    text = "".join(f"{turn}<end_of_utterance>\n" for turn in turns).rstrip()
    expected = processor(text=[text], images=[[picture(0), picture(1)]], return_tensors="pt")
    assert all(torch.equal(inputs[key], expected[key]) for key in expected)
    assert processor.decode(inputs["labels"][0, 1:]).strip() == f"{answer}<end_of_utterance>"


def test_a_fault_in_training_is_worded(tuning, monkeypatch):
    def no_room(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(training, "summed_loss", no_room)
    with pytest.raises(SetupError, match="out of memory\nLower --lora-rank"):
        tuning()


def test_a_finished_folder_is_not_trained_again(tuning, table, capfd):
    first = tuning(steps=None, batch_size=3)
    capfd.readouterr()
    assert (tuning(steps=None, batch_size=3), first.steps) == (first, 2)
    assert "step" not in capfd.readouterr().err
    table.write_text(table.read_text("utf-8").replace("3.png,6", "3.png,5"), "utf-8")
    with pytest.raises(SetupError, match="examples' digest was"):
        tuning(steps=None, batch_size=3)


def test_a_folder_that_the_first_release_tuned_is_still_its_own(tuning, tmp_path, capfd):
    first, path = tuning(steps=1), tmp_path / "tuned/tuning.json"
    record = json.loads(path.read_bytes())
    # What version 0.1.0 recorded for this table and these options.
    record["settings"] = {
        "seed": 0,
        "max_image_side": None,
        "loss": "soft",
        "batch_size": 2,
        "learning_rate": 0.01,
        "lora_rank": 8,
        "model's revision": record["settings"]["model's revision"],
        "examples' digest": "74d2bf1cd4e0",
        "steps": 1,
        "processor_option": {},
    }
    path.write_text(json.dumps(record), "utf-8")
    assert tuning(steps=1) == first
    assert "tuned already" in capfd.readouterr().err


def test_an_adapter_that_does_not_fit_its_base_is_refused(tuning, tmp_path):
    weights = tmp_path / "tuned/adapter_model.safetensors"
    tuning(steps=1)
    with pytest.raises(SetupError, match="is a LoRA adapter"):
        tuning(model=weights.parent, out=tmp_path / "again")
    save_file({f"other.{name}": value.clone() for name, value in load_file(weights).items()}, weights)
    with pytest.raises(SetupError, match="missing adapter keys"):
        ask_all(spec(weights.parent), [])


@pytest.mark.parametrize("test_data", ["held", "held/test.csv"])
def test_a_test_image_is_refused_under_any_name_or_format(tuning, tmp_path, test_data):
    held = tmp_path / "held"
    held.mkdir()
    picture(99).save(held / "0.png")
    picture(2).save(held / "renamed.bmp")
    (held / "test.csv").write_text("image\n0.png\nrenamed.bmp\n", "utf-8")
    with pytest.raises(SetupError, match=r"holds 1 of the training images(.|\n)*2\.png is .*renamed\.bmp"):
        tuning(test_data=tmp_path / test_data)
    assert not (tmp_path / "tuned").exists()
    picture(98).save(held / "renamed.bmp")
    assert tuning(test_data=tmp_path / test_data, steps=1).examples == 4


def test_cogip_trains_on_its_training_split_and_checks_its_test_split(tuning, tmp_path):
    images = tmp_path / "cogip/images/Aesthetics"
    images.mkdir(parents=True)
    for split, numbers in {"train": [0, 1, 2], "test": [3]}.items():
        rows = [{"image": f"images/Aesthetics/{n}.png", "prompt": "<image> Rate.", "score": 5.5} for n in numbers]
        (tmp_path / f"cogip/metadata_{split}.jsonl").write_text("\n".join(map(json.dumps, rows)), "utf-8")
        for n in numbers:
            picture(n).save(images / f"{n}.png")
    assert tuning("cogip", data=tmp_path / "cogip", prompt=None, steps=1).examples == 3
    picture(1).save(images / "3.png")
    for where in [{}, {"split": "test"}, {"data": tmp_path / "cogip/metadata_train.jsonl"}]:
        with pytest.raises(SetupError, match="holds 1 of the training images"):
            tuning("cogip", **{"data": tmp_path / "cogip", "prompt": None} | where)


def test_bad_input_is_refused_before_training(tuning, table, tmp_path):
    with pytest.raises(SetupError, match="holds other files"):
        tuning(out=tmp_path)
    with FileLock(tmp_path / "tuned/.lock"), pytest.raises(SetupError, match="Another process"):
        tuning()
    with pytest.raises(SetupError, match="all test data"):
        tuning("unipercept-vr")
    with pytest.raises(SetupError, match=r"absent\.csv"):
        tuning(test_data=tmp_path / "absent.csv")
    (tmp_path / "3.png").write_bytes(b"not an image")
    with pytest.raises(SetupError, match=r"3\.png"):
        tuning()
    table.write_text("image\n0.png\n", "utf-8")
    with pytest.raises(SetupError, match="no truths"):
        tuning()


def test_the_missing_extra_is_named(tuning, monkeypatch):
    monkeypatch.setattr("asyncbench.core.errors.find_spec", lambda _: None)
    with pytest.raises(SetupError, match=r"pip install '\.\[tune\]'"):
        tuning()
