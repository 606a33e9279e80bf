"""Families that feed images to the language model in other ways than SmolVLM does."""

import shutil

import pytest
import torch
import transformers as hf

from asyncbench.adapters.local import engine
from asyncbench.config.options import TuneOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.messages import Message, Request
from asyncbench.tuning import tune
from tests.local.asking import ask_all, assert_alike, count_calls
from tests.local.tiny import mixed_requests, picture, spec

SIZE = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2, "num_hidden_layers": 1}
VISION = SIZE | {"image_size": 32, "patch_size": 8}


def llava_next(tokenizer, template, text):
    """Tiles, whose number follows the image's shape."""
    grids = [[32, 64], [64, 32], [64, 64]]
    images = hf.LlavaNextImageProcessorPil(
        size={"shortest_edge": 32}, crop_size={"height": 32, "width": 32}, image_grid_pinpoints=grids
    )
    processor = hf.LlavaNextProcessor(
        images,
        tokenizer,
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=template,
    )
    config = hf.LlavaNextConfig(vision_config=VISION, text_config=text, image_token_index=2, image_grid_pinpoints=grids)
    return processor, config


def gemma3(tokenizer, template, text):
    """Token types, by which an image's tokens see each other."""
    tokenizer = hf.AutoTokenizer.from_pretrained(
        tokenizer.name_or_path,
        extra_special_tokens={
            "image_token": "<image>",
            "boi_token": "<global-img>",
            "eoi_token": "<fake_token_around_image>",
        },
    )
    images = hf.Gemma3ImageProcessorPil(size={"height": 32, "width": 32})
    template = template.replace("<image>", "<global-img>")
    processor = hf.Gemma3Processor(images, tokenizer, image_seq_length=4, chat_template=template)
    text = text | {"head_dim": 16, "num_key_value_heads": 2}
    config = hf.Gemma3Config(vision_config=VISION, text_config=text, mm_tokens_per_image=4, image_token_index=2)
    return processor, config


def qwen2_vl(tokenizer, template, text):
    """Patches with no batch dimension, and positions in three dimensions."""
    images = hf.Qwen2VLImageProcessorPil(size={"shortest_edge": 28 * 28, "longest_edge": 112 * 112})
    tokenizer = hf.AutoTokenizer.from_pretrained(
        tokenizer.name_or_path, extra_special_tokens={"image_token": "<image>"}
    )
    processor = hf.Qwen2VLProcessor(images, tokenizer, chat_template=template)
    rope = {"rope_type": "default", "mrope_section": [2, 3, 3], "rope_theta": 10000.0}
    config = hf.Qwen2VLConfig(
        vision_config={"depth": 1, "embed_dim": 32, "hidden_size": 32, "num_heads": 2},
        text_config=text | {"num_key_value_heads": 2, "rope_parameters": rope},
        image_token_id=2,
    )
    return processor, config


def qwen3_vl(tokenizer, template, text):
    """Features from several of the encoder's layers, each for a layer of the language model."""
    images = hf.Qwen2VLImageProcessorPil(size={"shortest_edge": 32 * 32, "longest_edge": 96 * 96}, patch_size=16)
    tokenizer = hf.AutoTokenizer.from_pretrained(
        tokenizer.name_or_path, extra_special_tokens={"image_token": "<image>"}
    )
    rope = {"rope_type": "default", "mrope_section": [2, 3, 3], "rope_theta": 10000.0}
    vision = {"depth": 2, "hidden_size": 32, "intermediate_size": 64, "out_hidden_size": 32, "num_heads": 2}
    config = hf.Qwen3VLConfig(
        vision_config=vision | {"deepstack_visual_indexes": [0, 1]},
        text_config=text | {"num_hidden_layers": 3, "head_dim": 16, "num_key_value_heads": 2, "rope_parameters": rope},
        image_token_id=2,
    )
    return hf.Qwen3VLProcessor(images, tokenizer, chat_template=template), config


@pytest.mark.parametrize("family", [llava_next, gemma3, qwen2_vl, qwen3_vl])
def test_it_is_tuned_and_neither_batches_nor_shared_images_change_a_reply(family, tiny_model, tmp_path, monkeypatch):
    for qwen in (hf.Qwen2VLProcessor, hf.Qwen3VLProcessor):  # Their part for videos needs torchvision.
        monkeypatch.setattr(qwen, "get_attributes", lambda *_: ["image_processor", "tokenizer"])
    tokenizer = hf.AutoTokenizer.from_pretrained(tiny_model)
    text = SIZE | {
        "vocab_size": len(tokenizer),
        "pad_token_id": 0,
        "eos_token_id": 1,
        "initializer_range": 0.2,
    }
    processor, config = family(tokenizer, (tiny_model / "chat_template.jinja").read_text("utf-8"), text)
    torch.manual_seed(0)
    model = hf.AutoModelForImageTextToText.from_config(config)
    for weights in model.parameters():
        if not weights.any():  # Gemma's projector starts as zeros, which would hide the image.
            torch.nn.init.normal_(weights, std=0.2)
    model.save_pretrained(tmp_path / "base")
    processor.save_pretrained(tmp_path / "base")

    picture(0).save(tmp_path / "0.png")
    (tmp_path / "train.csv").write_text("image,score\n0.png,2\n", "utf-8")
    options = {
        "model": tmp_path / "base",
        "out": tmp_path / "tuned",
        "prompt": "Rate from 1 to 7.",
        "steps": 3,
        "truth_scale": (1, 7),
    }
    tuned = tune(str(tmp_path / "train.csv"), TuneOptions.checked(options))
    assert tuned.losses[-1] < tuned.losses[0]

    requests = mixed_requests(3) + mixed_requests(3, levels=("1", "2", "good"))
    first, second = (request.images[0] for request in requests[:2])
    for pair in [(first, "or", second), (second, "or", first)]:
        requests.append(Request(messages=(Message("user", (*pair, "Which?")),), levels=("1", "2", "good")))
    encodings = count_calls(monkeypatch, type(model.base_model), "get_image_features")
    _, shared = ask_all(spec(tuned.model, max_tokens=3), requests)
    assert len(encodings) == 3
    assert shared[-1].token_probs != pytest.approx(shared[-2].token_probs, rel=1e-3)
    monkeypatch.setattr(engine, "can_share", lambda *_: False)
    assert_alike(shared, ask_all(spec(tuned.model, max_tokens=3), requests, together=False)[1])


@pytest.mark.skipif(hf.utils.is_torchvision_available(), reason="torchvision is installed")
def test_a_processor_that_needs_torchvision_says_so(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    (folder / "processor_config.json").write_text('{"processor_class": "Qwen2VLProcessor"}', "utf-8")
    hf.Qwen2VLImageProcessorPil().save_pretrained(folder)
    with pytest.raises(SetupError, match="needs torchvision"):
        ask_all(spec(folder), [])
