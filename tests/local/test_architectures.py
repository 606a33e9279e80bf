"""Families that feed images to the language model in other ways than SmolVLM does."""

import shutil

import pytest
import torch
import transformers as hf

from asyncbench.config.options import TuneOptions
from asyncbench.core.errors import SetupError
from asyncbench.tuning import tune
from tests.local.asking import ask_all, assert_alike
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


@pytest.mark.parametrize("family", [llava_next, gemma3, qwen2_vl])
def test_it_is_tuned_and_replies_alike_in_batches_and_singly(family, tiny_model, tmp_path, monkeypatch):
    # Qwen's processor has a part for videos, which needs torchvision.
    monkeypatch.setattr(hf.Qwen2VLProcessor, "get_attributes", lambda *_: ["image_processor", "tokenizer"])
    tokenizer = hf.AutoTokenizer.from_pretrained(tiny_model)
    text = SIZE | {
        "vocab_size": len(tokenizer),
        "pad_token_id": 0,
        "eos_token_id": 1,
        "initializer_range": 0.2,
    }
    processor, config = family(tokenizer, (tiny_model / "chat_template.jinja").read_text("utf-8"), text)
    torch.manual_seed(0)
    hf.AutoModelForImageTextToText.from_config(config).save_pretrained(tmp_path / "base")
    processor.save_pretrained(tmp_path / "base")

    picture(0).save(tmp_path / "0.png")
    (tmp_path / "train.csv").write_text("image,score\n0.png,2\n", "utf-8")
    options = {
        "model": tmp_path / "base",
        "out": tmp_path / "tuned",
        "prompt": "Rate from 1 to 7.",
        "steps": 3,
    }
    tuned = tune(str(tmp_path / "train.csv"), TuneOptions.checked(options))
    assert tuned.losses[-1] < tuned.losses[0]

    requests = mixed_requests(4) + mixed_requests(4, levels=("1", "2", "good"))
    assert_alike(*(ask_all(spec(tuned.model), requests, together=how)[1] for how in (True, False)))


@pytest.mark.skipif(hf.utils.is_torchvision_available(), reason="torchvision is installed")
def test_a_processor_that_needs_torchvision_says_so(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    (folder / "processor_config.json").write_text('{"processor_class": "Qwen2VLProcessor"}', "utf-8")
    hf.Qwen2VLImageProcessorPil().save_pretrained(folder)
    with pytest.raises(SetupError, match="needs torchvision"):
        ask_all(spec(folder), [])
