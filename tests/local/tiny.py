"""A model of SmolVLM's architecture with random weights, built in a moment and with no download."""

import io
import random

import PIL.Image

from asyncbench.config.spec import RunSpec
from asyncbench.core.images import Image
from asyncbench.core.messages import Message, Request

REAL_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
WORDS = ("bad", "poor", "fair", "good", "excellent")

_CONTROL = ["<pad>", "<end_of_utterance>", "<image>", "<fake_token_around_image>", "<global-img>"]
_TEMPLATE = (
    "{% for turn in messages %}{{ turn.role }}: {% for part in turn.content %}"
    "{{ '<image>' if part.type == 'image' else part.text }}{% endfor %}<end_of_utterance>\n{% endfor %}"
    "{{ 'assistant:' if add_generation_prompt }}"
)


def build_tiny_model(folder, seed=0):
    """Save it in `folder`, which then serves as --model. Its replies depend on the image and the prompt."""
    import torch
    import transformers as hf
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers

    spelt = [space + form for word in WORDS for form in (word, word.title()) for space in ("", "Ġ")]
    tokens = [*_CONTROL, *sorted(pre_tokenizers.ByteLevel.alphabet()), *spelt]
    core = Tokenizer(models.BPE({token: n for n, token in enumerate(tokens)}, [], ignore_merges=True))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    core.add_special_tokens(_CONTROL)
    hf.Idefics3Processor(
        hf.Idefics3ImageProcessorPil(
            size={"longest_edge": 64}, max_image_size={"longest_edge": 32}, do_image_splitting=False
        ),
        hf.PreTrainedTokenizerFast(tokenizer_object=core, pad_token="<pad>", eos_token="<end_of_utterance>"),
        image_seq_len=4,
        chat_template=_TEMPLATE,
    ).save_pretrained(folder)

    size = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2, "initializer_range": 0.2}
    text = {"vocab_size": len(tokens), "pad_token_id": 0, "eos_token_id": 1, "max_position_embeddings": 2048}
    config = hf.Idefics3Config(
        vision_config=size | {"num_hidden_layers": 1, "image_size": 32, "patch_size": 8},
        text_config=size | text | {"model_type": "llama", "num_hidden_layers": 2},
        image_token_id=2,
        pad_token_id=0,
        scale_factor=2,
        initializer_range=0.2,
    )
    torch.manual_seed(seed)
    hf.Idefics3ForConditionalGeneration(config).save_pretrained(folder)
    return folder


def picture(seed, size=(40, 30)):
    return PIL.Image.frombytes("RGB", (3, 3), random.Random(seed).randbytes(27)).resize(size)


def image(seed, size=(40, 30)):
    data = io.BytesIO()
    picture(seed, size).save(data, "PNG")
    return Image(data=data.getvalue(), media_type="image/png", width=size[0], height=size[1], source_hash="")


def asking(prompt, image, **more):
    return Request(messages=(Message("user", (image, prompt)),), **more)


def mixed_requests(count, **more):
    sizes = [(40, 30), (30, 90), (64, 64), (200, 50)]
    return [asking("Look. " * (n % 5) + f"Rate picture {n}.", image(n, sizes[n % 4]), **more) for n in range(count)]


def spec(model, **settings):
    return RunSpec(benchmark="table", provider="transformers", model=str(model), **{"max_tokens": 6} | settings)


def build_tiny_encoder(folder, family="Dinov2"):
    """An image encoder with random weights. A picture's colours can still be read from its features."""
    import torch
    import transformers as hf

    size = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 2}
    vision = size | {"image_size": 56, "patch_size": 28}
    kind, config = {
        "Dinov2": lambda: (hf.Dinov2Model, hf.Dinov2Config(**vision)),
        "ViT": lambda: (hf.ViTForImageClassification, hf.ViTConfig(**vision)),
        "CLIP": lambda: (hf.CLIPModel, hf.CLIPConfig(vision_config=vision, text_config=size)),
        "Siglip": lambda: (hf.SiglipModel, hf.SiglipConfig(vision_config=vision, text_config=size)),
        "ResNet": lambda: (hf.ResNetModel, hf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])),
    }[family]()
    torch.manual_seed(0)
    kind(config).save_pretrained(folder)
    hf.ViTImageProcessorPil().save_pretrained(folder)
    return folder


def tinted(seed):
    """A picture unlike any other, with how red and how blue it is, each from 0 to 1."""
    draw = random.Random(seed)
    red, blue = draw.random(), draw.random()
    tint = PIL.Image.new("RGB", (40, 30), (round(255 * red), 128, round(255 * blue)))
    return PIL.Image.blend(tint, picture(seed), 0.3), red, blue
