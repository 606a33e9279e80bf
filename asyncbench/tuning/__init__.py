"""Aligning a local model with people's ratings, by LoRA. Importing this loads no torch."""

import math
import sys

from asyncbench.adapters.local.settings import require_torch
from asyncbench.config.options import TuneOptions, processor_settings
from asyncbench.core.errors import SetupError
from asyncbench.core.results import Tuned
from asyncbench.tuning.examples import load_training_set
from asyncbench.tuning.folder import TuningFolder

_RECORDED = {"loss", "batch_size", "learning_rate", "lora_rank", "seed", "max_image_side", "dtype"}


def tune(benchmark: str, options: TuneOptions) -> Tuned:
    """Train, or carry on training, and leave in `options.out` a folder that serves as `--model`."""
    require_torch("asyncbench tune", extra="tune")
    processor_option = processor_settings(options.processor_option)
    data = load_training_set(benchmark, options)
    for notice in data.notices:
        print(notice.message, file=sys.stderr)
    steps = options.steps or math.ceil(len(data.examples) / options.batch_size)

    from asyncbench.adapters.local import devices, loading
    from asyncbench.adapters.local.chat import Chat
    from asyncbench.tuning.training import train

    source = loading.find_model(options.model, trust_remote_code=options.trust_remote_code)
    if source.base:
        raise SetupError(f"{options.model} is a LoRA adapter. Start from its base: --model {source.base.name}")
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
