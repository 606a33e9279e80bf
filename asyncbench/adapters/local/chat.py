"""From requests to a model's tensors, through its own chat template."""

import io
import re
from collections.abc import Sequence
from typing import Any

import PIL.Image
import torch

from asyncbench.adapters.local.loading import summary
from asyncbench.core.errors import SetupError
from asyncbench.core.images import Image
from asyncbench.core.messages import Message, Request
from asyncbench.images.encoding import decode

Inputs = dict[str, Any]
_PER_TOKEN = ("attention_mask", "token_type_ids", "mm_token_type_ids", "cross_attention_mask")


class Chat:
    """For one thread at a time, since a tokenizer keeps its padding settings as state."""

    def __init__(self, processor: Any) -> None:
        self.processor = processor
        self.tokenizer = processor.tokenizer
        self.tokenizer.padding_side = "left"
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        special = [token.content for token in self.tokenizer.added_tokens_decoder.values() if token.special]
        markers = {"<image>", *special, *processor.all_special_multimodal_tokens}
        self._markers = re.compile("|".join(re.escape(str(marker)) for marker in sorted(markers, key=str)))

    def check(self) -> None:
        """A processor takes any setting when it is made, and only fails on its first image."""
        blank = io.BytesIO()
        PIL.Image.new("RGB", (224, 224)).save(blank, "PNG")
        image = Image(data=blank.getvalue(), media_type="image/png", width=224, height=224, source_hash="")
        try:
            self.encode([Request(messages=(Message("user", (image, "What is this?")),))])
        except Exception as error:
            raise SetupError(
                f"The model's processor fails on a plain image: {summary(error)}\n"
                "Check the value of each --processor-option."
            ) from error

    def encode(self, requests: Sequence[Request]) -> Inputs:
        return dict(
            self.processor.apply_chat_template(
                [self._conversation(request) for request in requests],
                add_generation_prompt=not requests[0].prefill,
                continue_final_message=bool(requests[0].prefill),
                tokenize=True,
                return_dict=True,
                return_tensors="pt",
                processor_kwargs={"padding": True},
            )
        )

    def answer_tokens(self, answer: str) -> list[int]:
        """What the model would write after its prompt to give this answer, with the token that ends it."""
        question = [_turn("user", "?")]
        asked = self.processor.apply_chat_template(question, add_generation_prompt=True)
        answered = self.processor.apply_chat_template([*question, _turn("assistant", answer)])
        # Some templates open a thinking block when they ask, and leave it out of a finished turn.
        start = len(asked) if answered.startswith(asked) else answered.rindex(answer)
        return list(self.tokenizer.encode(answered[start:].rstrip(), add_special_tokens=False))

    def _conversation(self, request: Request) -> list[dict[str, Any]]:
        system = [Message("system", (request.system,))] if request.system else []
        prefill = [Message("assistant", (request.prefill,))] if request.prefill else []
        return [
            {"role": m.role, "content": list(map(self._part, m.parts))} for m in (*system, *request.messages, *prefill)
        ]

    def _part(self, part: str | Image) -> dict[str, Any]:
        return (
            {"type": "text", "text": self._plain(part)}
            if isinstance(part, str)
            else {"type": "image", "image": decode(part.data)}
        )

    def _plain(self, text: str) -> str:
        """A control token in the user's text would count as another image, or end the turn."""
        plain, found = self._markers.subn(" ", text)
        return plain.strip() if found else text


def _turn(role: str, text: str) -> dict[str, Any]:
    return {"role": role, "content": [{"type": "text", "text": text}]}


def extended(inputs: Inputs, tokens: Sequence[int]) -> Inputs:
    """The inputs, as if the model had gone on to write these tokens in every row."""
    ids = inputs["input_ids"]
    longer = {"input_ids": torch.cat([ids, ids.new_tensor(tokens).expand(len(ids), -1)], dim=1)}
    for key in inputs.keys() & _PER_TOKEN:
        longer[key] = torch.cat([inputs[key], inputs[key][:, -1:].repeat_interleave(len(tokens), 1)], dim=1)
    return inputs | longer
