"""One batch on the device: written replies, or the probabilities of level tokens."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from transformers import BatchFeature, LogitsProcessorList

from asyncbench.adapters.local.chat import Inputs, extended
from asyncbench.adapters.local.settings import EngineSettings
from asyncbench.adapters.local.spelling import LevelSearch, Speller, Tokens, continuing_text
from asyncbench.adapters.local.vision import SharedImage, encoder_inputs
from asyncbench.core.messages import Finish, Reply, Request, Usage


class Replier:
    """One copy of the model."""

    def __init__(self, model: Any, tokenizer: Any, settings: EngineSettings) -> None:
        self._model = model
        self._tokenizer = tokenizer
        self._speller = Speller(tokenizer)
        self._settings = settings
        ends = model.generation_config.eos_token_id
        self._ends = {*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id} - {None}

    @torch.inference_mode()
    def reply(self, inputs: Inputs, images: Sequence[SharedImage], form: Request) -> list[Reply]:
        """`form` is any of the batch's requests, since all have the same levels, and all have a prefill or none."""
        lengths = inputs["attention_mask"].sum(dim=1).tolist()
        inputs = dict(BatchFeature(inputs).to(device=self._model.device, dtype=self._model.dtype))
        inputs |= encoder_inputs(self._model, images)
        if form.levels:
            return self._rate(inputs, lengths, form.levels)
        return self._write(inputs, lengths, continues=bool(form.prefill))

    def interrupt(self) -> None:
        """End the batch in progress at its next layer. The model is of no use afterwards."""

        def refuse(*_: object) -> None:
            raise InterruptedError

        for module in self._model.modules():
            module.register_forward_pre_hook(refuse)

    def _write(self, inputs: Inputs, lengths: list[int], *, continues: bool) -> list[Reply]:
        # A model's own defaults can undo a temperature (top_k=1), or count padding as repetition.
        temperature = self._settings.temperature
        sampling = {"temperature": temperature, "top_k": 0, "top_p": 1.0} if temperature else {}
        rows = self._model.generate(
            **inputs,
            **sampling,
            do_sample=bool(temperature),
            num_beams=1,
            logits_processor=LogitsProcessorList([lambda _, logits: _checked(logits)]),
            repetition_penalty=1.0,
            max_new_tokens=self._settings.max_tokens,
            eos_token_id=sorted(self._ends),
            pad_token_id=self._tokenizer.pad_token_id,
        )
        replies = []
        for tokens, length in zip(rows[:, inputs["input_ids"].shape[1] :].tolist(), lengths, strict=True):
            end = next((place for place, token in enumerate(tokens) if token in self._ends), None)
            usage = Usage(input_tokens=length, output_tokens=len(tokens) if end is None else end + 1)
            # Special tokens stay, since some models mark their reasoning or their answer with them.
            text = continuing_text(self._tokenizer, tokens[:end])
            text = text.rstrip() if continues else text.strip()
            finish: Finish = "length" if end is None else "stop"
            replies.append(Reply(text=text, finish=finish, model=self._settings.model, usage=usage))
        return replies

    def _rate(self, inputs: Inputs, lengths: list[int], levels: tuple[str, ...]) -> list[Reply]:
        searches = [LevelSearch(self._speller, levels) for _ in lengths]
        while set(wanted := [search.wanted() for search in searches]) != {None}:
            starts = [start or () for start in wanted]
            for search, start, probabilities in zip(searches, starts, self._predict(inputs, starts), strict=True):
                search.learn(start, probabilities)
        return [
            Reply(
                text=continuing_text(self._tokenizer, search.likeliest()).strip(),
                model=self._settings.model,
                usage=Usage(input_tokens=length, output_tokens=len(search.likeliest())),
                token_probs=search.probabilities(),
            )
            for search, length in zip(searches, lengths, strict=True)
        ]

    def _predict(self, inputs: Inputs, starts: list[Tokens]) -> torch.Tensor:
        """For each row, the probabilities of the reply's first token, and of the token after each of its start's."""
        longest = max(map(len, starts))
        # No prediction that is read can see this padding, which comes after it.
        padded = [start + (self._tokenizer.pad_token_id,) * (longest - len(start)) for start in starts]
        output = self._model(**extended(inputs, padded), **last_logits_only(self._model, longest + 1), use_cache=False)
        return torch.softmax(_checked(output.logits[:, -longest - 1 :]).float(), dim=-1).cpu()


def _checked(logits: torch.Tensor) -> torch.Tensor:
    """The likeliest of logits that are not numbers is token 0, which would be stored as a reply."""
    if not logits.amax(dim=-1).isfinite().all():
        raise FloatingPointError("The model's logits overflowed. Try another --dtype.")
    return logits


def last_logits_only(model: Any, count: int) -> dict[str, int]:
    """Logits for a whole prompt can take more memory than the model does."""
    return {"logits_to_keep": count} if "logits_to_keep" in inspect.signature(model.forward).parameters else {}
