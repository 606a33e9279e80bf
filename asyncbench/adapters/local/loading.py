"""Finding a model on the Hub or in a folder, and loading it."""

import hashlib
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import resolve_revision
from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor
from transformers.utils.peft_utils import find_adapter_config_file

from asyncbench.core.errors import SetupError


@dataclass(frozen=True, slots=True, kw_only=True)
class Source:
    name: str
    commit: str | None
    """None for a folder."""
    trust_remote_code: bool
    base: "Source | None" = None
    """Set where this is a LoRA adapter."""

    @property
    def pretrained(self) -> dict[str, Any]:
        return {"revision": self.commit, "trust_remote_code": self.trust_remote_code}

    def revision(self) -> str:
        own = self.commit or fingerprint(Path(self.name))
        return f"{self.base.revision()}+{own}" if self.base else own


@contextmanager
def as_setup_error(name: str) -> Iterator[None]:
    """The libraries refuse a model with errors of a dozen kinds."""
    try:
        yield
    except SetupError:
        raise
    except Exception as error:
        if "trust_remote_code" in str(error):
            native = f" {name}-hf, where it exists, needs none." if "InternVL" in name else ""
            raise SetupError(
                f"{name} comes with code of its own. Read it, and if you trust it, add --trust-remote-code.{native}"
            ) from error
        if "torchvision" in str(error).lower():
            raise SetupError(
                f"{name} needs torchvision. Install the release made for torch {torch.__version__}."
            ) from error
        raise SetupError(
            f"Cannot load {name}: {summary(error)}\n--model takes an image-text-to-text model, what `tune` made, "
            "or for `tune` an image encoder, as its name on the Hugging Face Hub or as its folder."
        ) from error


def summary(error: Exception) -> str:
    return " ".join(str(error).split())[:300] or type(error).__name__


def find_model(name: str, *, trust_remote_code: bool, revision: str | None = None) -> Source:
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    with as_setup_error(name):
        folder = Path(name).expanduser()
        if folder.is_dir():
            name, commit = str(folder.absolute()), None
        elif folder.is_absolute() or name.startswith(".") or name.count("/") > 1:
            raise SetupError(f"There is no model folder at {name}.")
        else:
            commit = resolve_revision(name, revision=revision).resolved
        base = None
        if find_adapter_config_file(name, revision=commit):
            from peft import PeftConfig

            lora = PeftConfig.from_pretrained(name, revision=commit)
            base_name = str(lora.base_model_name_or_path)
            base = find_model(base_name, trust_remote_code=trust_remote_code, revision=lora.revision)
        return Source(name=name, commit=commit, trust_remote_code=trust_remote_code, base=base)


def fingerprint(folder: Path) -> str:
    files = sorted([*folder.glob("*.safetensors"), *folder.glob("*model*.bin")])
    if not files:
        raise SetupError(f"{folder} holds no weights. If it is being tuned, let `asyncbench tune` finish.")
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as weights:
            digest.update(hashlib.file_digest(weights, "sha256").digest())
    return f"sha256:{digest.hexdigest()[:16]}"


def load_config(source: Source) -> Any:
    source = source.base or source
    with as_setup_error(source.name):
        config = AutoConfig.from_pretrained(source.name, **source.pretrained)
    if getattr(config, "is_encoder_decoder", False):
        raise SetupError(f"{source.name} is an encoder-decoder model. Only chat models are supported.")
    return config


def load_processor(source: Source, options: dict[str, Any]) -> Any:
    # An adapter that was saved with its processor sees images as it did in training.
    if source.base and not any(Path(source.name).glob("*processor_config.json")):
        source = source.base
    with as_setup_error(source.name):
        processor = AutoProcessor.from_pretrained(source.name, **source.pretrained)
    if not hasattr(processor, "image_processor") or not processor.chat_template:
        raise SetupError(
            f"{source.name} has no chat template for images. Choose an instruct model, or make a scorer of an image "
            "encoder with `asyncbench tune`."
        )
    if not options:
        return processor
    _check_options(processor.image_processor, options)
    try:
        return AutoProcessor.from_pretrained(source.name, **source.pretrained, **options)
    except Exception as error:
        raise SetupError(f"--processor-option: {summary(error)}") from error


def _check_options(image_processor: Any, options: dict[str, Any]) -> None:
    # transformers would ignore an unknown one.
    known = {*image_processor.to_dict(), *image_processor.valid_kwargs.__annotations__}
    for key in options:
        if key not in known:
            near = get_close_matches(key, known, n=1)
            hint = f"Did you mean '{near[0]}'?" if near else f"It has: {', '.join(sorted(known))}."
            raise SetupError(f"--processor-option: this model's processor has no '{key}'. {hint}")


def weight_bytes(source: Source, dtype: str) -> int:
    with as_setup_error(source.name), torch.device("meta"):
        skeleton = AutoModelForImageTextToText.from_config(
            load_config(source), trust_remote_code=source.trust_remote_code
        )
    return int(skeleton.num_parameters() * getattr(torch, dtype).itemsize)


def load_model(source: Source, *, dtype: str, device_map: str) -> Any:
    if source.base:
        return _with_lora(load_model(source.base, dtype=dtype, device_map=device_map), source)
    with as_setup_error(source.name):
        # Attention is left to transformers, which takes PyTorch's fused kernels wherever a model has them.
        loaded: Any = AutoModelForImageTextToText.from_pretrained(
            source.name, dtype=dtype, device_map=device_map, output_loading_info=True, **source.pretrained
        )
    model, report = loaded
    if missing := sorted(report["missing_keys"]):
        raise SetupError(f"{source.name} lacks weights, such as {missing[0]}, and would answer at random.")
    return model


def _with_lora(model: Any, lora: Source) -> Any:
    from peft import PeftModel

    with as_setup_error(lora.name), warnings.catch_warnings():
        # Else the base model would be scored under the adapter's name.
        warnings.filterwarnings("error", message=".*missing adapter keys")
        tuned = PeftModel.from_pretrained(model, lora.name, revision=lora.commit)
    # Not merged: in half precision, much of a small update would be rounded away.
    return tuned.get_base_model().eval()
