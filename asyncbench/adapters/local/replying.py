"""One batch on the device: written replies, or the probabilities of level tokens."""

import inspect
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from transformers import BatchFeature

from asyncbench.adapters.local.chat import Inputs, extended
from asyncbench.adapters.local.settings import EngineSettings
from asyncbench.core.errors import SetupError
from asyncbench.core.levels import LevelKind, level_values
from asyncbench.core.messages import Finish, Reply, Usage

_SPACES = " Ġ▁"
"""A space, as plain, byte-level and SentencePiece vocabularies write it."""


class Spellings:
    """The tokens that spell each word, in any case, with or without a space before it."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokens: dict[str, list[int]] = defaultdict(list)
        self._with_space: set[str] = set()
        self.space: int | None = None
        for text, token in sorted(tokenizer.get_vocab().items()):
            word = (text[1:] if text[:1] in _SPACES else text).lower()
            self._tokens[word].append(token)
            if text[:1] in _SPACES:
                self._with_space.add(word)
        # Encoded after a word, since SentencePiece puts a space of its own at the start of a text.
        if (last := tokenizer.encode("a ", add_special_tokens=False)[-1]) in self._tokens[""]:
            self.space = last

    def require(self, kind: LevelKind | None) -> None:
        levels = level_values(kind, (0, 9)) if kind else {}
        if missing := [level for level in levels if not self.of(level)]:
            raise SetupError(
                f"This model has no single token for {len(missing)} of the levels, such as "
                f"'{missing[0]}'. Choose other --levels, or --rating text."
            )

    def of(self, level: str) -> list[int]:
        return self._tokens.get(level.lower(), [])

    def space_stands_apart(self, levels: Sequence[str]) -> bool:
        return any(level.lower() not in self._with_space for level in levels)


class Replier:
    """One copy of the model."""

    def __init__(self, model: Any, tokenizer: Any, spellings: Spellings, settings: EngineSettings) -> None:
        self._model = model
        self._tokenizer = tokenizer
        self._spellings = spellings
        self._settings = settings
        ends = model.generation_config.eos_token_id
        self._ends = {*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id} - {None}

    @torch.inference_mode()
    def reply(self, inputs: Inputs, levels: Sequence[str]) -> list[Reply]:
        lengths = inputs["attention_mask"].sum(dim=1).tolist()
        inputs = dict(BatchFeature(inputs).to(device=self._model.device, dtype=self._model.dtype))
        return self._rate(inputs, lengths, levels) if levels else self._write(inputs, lengths)

    def interrupt(self) -> None:
        """End the batch in progress at its next layer. The model is of no use afterwards."""

        def refuse(*_: object) -> None:
            raise InterruptedError

        for module in self._model.modules():
            module.register_forward_pre_hook(refuse)

    def _write(self, inputs: Inputs, lengths: list[int]) -> list[Reply]:
        # A model's own defaults can undo a temperature (top_k=1), or count padding as repetition.
        temperature = self._settings.temperature
        sampling = {"temperature": temperature, "top_k": 0, "top_p": 1.0} if temperature else {}
        rows = self._model.generate(
            **inputs,
            **sampling,
            do_sample=bool(temperature),
            num_beams=1,
            repetition_penalty=1.0,
            max_new_tokens=self._settings.max_tokens,
            eos_token_id=sorted(self._ends),
            pad_token_id=self._tokenizer.pad_token_id,
        )
        replies = []
        for tokens, length in zip(rows[:, inputs["input_ids"].shape[1] :].tolist(), lengths, strict=True):
            end = next((place for place, token in enumerate(tokens) if token in self._ends), None)
            usage = Usage(input_tokens=length, output_tokens=len(tokens) if end is None else end + 1)
            text = self._tokenizer.decode(tokens[:end], skip_special_tokens=True).strip()
            finish: Finish = "length" if end is None else "stop"
            replies.append(Reply(text=text, finish=finish, model=self._settings.model, usage=usage))
        return replies

    def _rate(self, inputs: Inputs, lengths: list[int], levels: Sequence[str]) -> list[Reply]:
        space = self._spellings.space
        if space is not None and self._spellings.space_stands_apart(levels):
            # " 5" is two tokens. With the space appended, one pass gives both P(" ") and P("5" after it).
            first, second = self._last_probabilities(extended(inputs, [space]), count=2).unbind(dim=1)
            probabilities = first + first[:, [space]] * second
            probabilities[:, space] -= first[:, space]
        else:
            probabilities = self._last_probabilities(inputs, count=1)[:, 0]
        if not probabilities.isfinite().all():
            raise FloatingPointError("The model's logits overflowed. Try another --dtype.")
        return [
            Reply(
                text=self._tokenizer.decode([int(row.argmax())], skip_special_tokens=True).strip(),
                model=self._settings.model,
                usage=Usage(input_tokens=length, output_tokens=1),
                token_probs={level: float(row[self._spellings.of(level)].sum()) for level in levels},
            )
            for row, length in zip(probabilities, lengths, strict=True)
        ]

    def _last_probabilities(self, inputs: Inputs, *, count: int) -> torch.Tensor:
        output = self._model(**inputs, **last_logits_only(self._model, count), use_cache=False)
        return torch.softmax(output.logits[:, -count:].float(), dim=-1).cpu()


def last_logits_only(model: Any, count: int) -> dict[str, int]:
    """Logits for a whole prompt can take more memory than the model does."""
    return {"logits_to_keep": count} if "logits_to_keep" in inspect.signature(model.forward).parameters else {}
