"""Teaching a local model: a scorer on an image encoder, or LoRA on a chat model. Importing this loads no torch."""

import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from asyncbench.adapters.local.settings import require_torch
from asyncbench.config.options import TuneOptions, processor_settings
from asyncbench.config.scorers import read_card
from asyncbench.config.validation import flag
from asyncbench.core.errors import SetupError
from asyncbench.core.results import Tuned
from asyncbench.store.folder import RunFolder
from asyncbench.tuning.examples import for_training, load_training_set
from asyncbench.tuning.folder import TuningFolder

if TYPE_CHECKING:
    from asyncbench.adapters.local.loading import Source

_RECORDED = {"loss", "batch_size", "learning_rate", "lora_rank", "seed", "max_image_side", "dtype"}
_FOR_LORA = (
    *("steps", "loss", "batch_size", "learning_rate", "lora_rank", "max_image_side", "processor_option"),
    *("prompt", "prompt_file", "system", "prefill", "rating", "levels", "shots", "reasons"),
)


def tune(benchmark: str, options: TuneOptions) -> Tuned:
    """Train, or carry on training, and leave in `options.out` a folder that serves as `--model`."""
    require_torch("asyncbench tune", extra="tune")
    options = for_training(benchmark, options)
    if card := read_card(options.model):
        raise SetupError(f"{options.model} is a scorer. Start from its encoder: --model {card.encoder}")

    from asyncbench.adapters.local import encoder, loading
    from asyncbench.tuning.fitting import fit_scorer

    source = loading.find_model(options.model, trust_remote_code=options.trust_remote_code)
    if source.base:
        raise SetupError(f"{options.model} is a LoRA adapter. Start from its base: --model {source.base.name}")
    if not encoder.is_encoder(source):
        return _tune_lora(benchmark, source, options)
    if unfit := [name for name in _FOR_LORA if getattr(options, name) != TuneOptions.model_fields[name].default]:
        raise SetupError(f"{flag(unfit[0])} is for a chat model, and {options.model} is not one. Leave it out.")
    return fit_scorer(benchmark, source, options)


def _tune_lora(benchmark: str, source: "Source", options: TuneOptions) -> Tuned:
    from asyncbench.adapters.local import devices, loading
    from asyncbench.adapters.local.chat import Chat
    from asyncbench.tuning.training import train

    if RunFolder(Path(benchmark)).exists():
        raise SetupError("Only a scorer learns from a run. Give --model an image encoder, or leave it out.")
    processor_option = processor_settings(options.processor_option)
    data = load_training_set(benchmark, options)
    for notice in data.notices:
        print(notice.message, file=sys.stderr)
    steps = options.steps or math.ceil(len(data.examples) / options.batch_size)
    dtype = devices.suitable_dtype(devices.device_kind(), loading.load_config(source).model_type, options.dtype)
    chat = Chat(loading.load_processor(source, processor_option))
    chat.check()
    settings = options.model_dump(include=_RECORDED) | {
        "model's revision": source.revision(),
        "examples' digest": data.digest,
        "steps": steps,
        "processor_option": processor_option,
    }
    folder = TuningFolder(options.out, settings)
    with folder.claimed():
        if finished := folder.begin():
            print(f"{options.out} has been tuned already.", file=sys.stderr)
            return finished
        losses = train(source, chat, data.examples, steps=steps, dtype=dtype, options=options, folder=folder)
        result = Tuned(
            model=str(options.out),
            base_model=source.name,
            examples=len(data.examples),
            steps=steps,
            losses=losses,
        )
        folder.finish(result)
        return result
