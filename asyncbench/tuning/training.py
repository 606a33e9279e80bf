"""LoRA on a model's language layers, by peft and transformers' trainer."""

import math
from collections.abc import Sequence
from functools import partial
from string import digits
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import BatchFeature, PrinterCallback, Trainer, TrainingArguments, set_seed

from asyncbench.adapters.local import devices, loading
from asyncbench.adapters.local.chat import Chat, Inputs, extended
from asyncbench.adapters.local.replying import last_logits_only
from asyncbench.config.options import TuneOptions
from asyncbench.core.errors import AsyncbenchError, SetupError
from asyncbench.tuning.examples import Example
from asyncbench.tuning.folder import TuningFolder
from asyncbench.tuning.loss import summed_loss
from asyncbench.tuning.progress import Progress

_LORA_DROPOUT = 0.05
_NO_LABEL = -100


class _OneCopyArguments(TrainingArguments):
    @property
    def n_gpu(self) -> int:
        # The device map spreads the layers. With more here, the trainer may copy the model to each GPU.
        return min(1, int(super().n_gpu))


def train(
    source: loading.Source,
    chat: Chat,
    examples: Sequence[Example],
    *,
    steps: int,
    dtype: str,
    options: TuneOptions,
    folder: TuningFolder,
) -> list[float]:
    """Leave the adapter and its processor in the folder, and return each step's loss."""
    kind = devices.device_kind()
    model = loading.load_model(source, dtype=dtype, device_map=devices.SHARED if kind == "cuda" else kind)
    set_seed(options.seed)
    tuned = get_peft_model(model, _lora_config(model, options.lora_rank), revision=source.commit)
    digit_tokens = chat.tokenizer.convert_tokens_to_ids(list(digits)) if options.loss == "soft" else []
    trainer = Trainer(
        model=tuned,
        args=_arguments(options, folder, steps=steps, kind=kind, dtype=dtype),
        train_dataset=examples,
        data_collator=partial(_inputs, chat, model),
        compute_loss_func=partial(_loss, digit_tokens),
        callbacks=[Progress()],
    )
    trainer.remove_callback(PrinterCallback)  # It writes to standard output.
    checkpoint = folder.last_checkpoint()
    try:
        trainer.train(resume_from_checkpoint=str(checkpoint) if checkpoint else None)
        tuned.save_pretrained(str(folder.path), save_embedding_layers=False)
    except AsyncbenchError:
        raise
    except Exception as error:  # A full disk alone is three kinds of error, by which library was writing.
        remedy = "Mend that, and run this again to resume."
        if devices.is_out_of_memory(error):
            remedy = "Lower --lora-rank or --max-image-side, or spend fewer tokens by a --processor-option."
        raise SetupError(f"The training failed: {loading.summary(error)}\n{remedy}") from error
    chat.processor.save_pretrained(folder.path)
    return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


def _lora_config(model: Any, rank: int) -> LoraConfig:
    # The vision tower is left as it is, which also spares the backward pass through it.
    language = set(model.get_decoder().modules()) - {model.get_output_embeddings()}
    layers = [name for name, layer in model.named_modules() if layer in language and isinstance(layer, torch.nn.Linear)]
    return LoraConfig(r=rank, lora_alpha=rank, lora_dropout=_LORA_DROPOUT, target_modules=layers)


def _arguments(
    options: TuneOptions, folder: TuningFolder, *, steps: int, kind: devices.DeviceKind, dtype: str
) -> TrainingArguments:
    return _OneCopyArguments(
        output_dir=str(folder.checkpoints),
        max_steps=steps,
        # One example at a time needs no padding and the least memory. The step's gradient is the same.
        per_device_train_batch_size=1,
        gradient_accumulation_steps=options.batch_size,
        learning_rate=options.learning_rate,
        lr_scheduler_type="cosine",
        warmup_steps=steps // 20,
        seed=options.seed,
        use_cpu=kind == "cpu",
        bf16=kind == "cuda" and dtype == "bfloat16",
        fp16=kind == "cuda" and dtype == "float16",
        activation_checkpointing=kind != "cpu",
        dataloader_pin_memory=kind == "cuda",
        remove_unused_columns=False,
        logging_steps=1,
        logging_nan_inf_filter=False,
        save_steps=steps,
        save_total_limit=2,
        disable_tqdm=True,
        report_to="none",
    )


def _inputs(chat: Chat, model: Any, batch: list[Example]) -> Inputs:
    (example,) = batch
    request = example.request()
    answer = chat.answer_tokens(request, example.answer)
    # The prompt is encoded just as a run encodes it, and the answer follows as the model would write it.
    inputs = dict(BatchFeature(extended(chat.encode([request]), [answer])).to(dtype=model.dtype))
    return (
        inputs
        | last_logits_only(model, len(answer) + 1)
        | {"labels": torch.tensor([[_NO_LABEL, *answer]]), "use_cache": False}
    )


def _loss(
    digit_tokens: Sequence[int], outputs: Any, labels: torch.Tensor, num_items_in_batch: torch.Tensor
) -> torch.Tensor:
    """One example's share of its step's loss. The trainer counts the step's answer tokens for us."""
    answer = labels[0, 1:].to(outputs.logits.device)
    loss = summed_loss(outputs.logits[0, -len(answer) - 1 : -1], answer, digit_tokens) / int(num_items_in_batch)
    if not math.isfinite(loss.item()):
        raise SetupError("The loss has overflowed. Tune anew with a lower --learning-rate and another --out.")
    return loss
