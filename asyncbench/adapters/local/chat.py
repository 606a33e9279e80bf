"""From requests to a model's tensors, through its own chat template."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import PIL.Image
import torch

from asyncbench.adapters.local.loading import summary
from asyncbench.adapters.local.spelling import Tokens, continuing_tokens, is_exact
from asyncbench.core.errors import SetupError
from asyncbench.core.images import Image
from asyncbench.core.messages import Message, Request
from asyncbench.images.encoding import ImagePolicy, as_png, decode, prepare

Inputs = dict[str, Any]
Picture = Callable[[Image], PIL.Image.Image]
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
        # A hybrid model thinks unless told not to. A template that lacks the switch would pass it to the processor.
        self._no_thinking = {"enable_thinking": False} if "enable_thinking" in str(processor.chat_template) else {}

    def check(self) -> None:
        """A processor takes any setting when it is made, and only fails on its first image."""
        try:
            self.encode([blank_request((224, 224))])
        except Exception as error:
            raise SetupError(
                f"The model's processor fails on a plain image: {summary(error)}\n"
                "Check the value of each --processor-option."
            ) from error

    def encode(
        self, requests: Sequence[Request], *, processor: Any = None, picture: Picture = lambda image: decode(image.data)
    ) -> Inputs:
        """Either all of the requests have a prefill, or none."""
        return dict(
            (processor or self.processor).apply_chat_template(
                [self._conversation(request, picture) for request in requests],
                **self._template_settings(requests[0]),
                tokenize=True,
                return_dict=True,
                return_tensors="pt",
                processor_kwargs={"padding": True},
            )
        )

    def answer_tokens(self, request: Request, answer: str) -> Tokens:
        """What the model would write after the request to give this answer, with the token that ends it."""
        question, prefill = _turn("user", "?"), self._plain(prefill_of(request))
        begun = [question, _turn("assistant", prefill)] if prefill else [question]
        asked = self.processor.apply_chat_template(begun, **self._template_settings(request))
        whole = f"{prefill} {answer}" if prefill and not prefill[-1].isspace() else prefill + answer
        answered = self.processor.apply_chat_template([question, _turn("assistant", whole)], **self._no_thinking)
        # Some templates open a thinking block when they ask, and leave it out of a finished turn.
        start = len(asked) if answered.startswith(asked) else answered.rindex(answer)
        written = answered[start:].strip() if is_exact(request.levels) else answered[start:].rstrip()
        return continuing_tokens(self.tokenizer, written)

    def _template_settings(self, request: Request) -> dict[str, bool]:
        return {"continue_final_message" if prefill_of(request) else "add_generation_prompt": True} | self._no_thinking

    def _conversation(self, request: Request, picture: Picture) -> list[dict[str, Any]]:
        system = [Message("system", (request.system,))] if request.system else []
        prefill = [Message("assistant", (prefill_of(request),))] if prefill_of(request) else []
        return [
            {"role": message.role, "content": [self._part(part, picture) for part in message.parts]}
            for message in (*system, *request.messages, *prefill)
        ]

    def _part(self, part: str | Image, picture: Picture) -> dict[str, Any]:
        if isinstance(part, str):
            return {"type": "text", "text": self._plain(part)}
        return {"type": "image", "image": picture(part)}

    def _plain(self, text: str) -> str:
        """A control token in the user's text would count as another image, or end the turn."""
        plain, found = self._markers.subn(" ", text)
        return plain.strip() if found else text


def prefill_of(request: Request) -> str:
    """A token holds the space before its word, so a model that is given the space has no likely way to go on."""
    return (request.prefill or "").rstrip(" ")


def _turn(role: str, text: str) -> dict[str, Any]:
    return {"role": role, "content": [{"type": "text", "text": text}]}


def blank_request(*sizes: tuple[int, int]) -> Request:
    images = [prepare(as_png(PIL.Image.new("RGB", size)), ImagePolicy()) for size in sizes]
    return Request(messages=(Message("user", (*images, "What is this?")),))


def extended(inputs: Inputs, written: Sequence[Tokens]) -> Inputs:
    """The inputs, as if the model had gone on to write these tokens, which are equally many in each row."""
    ids = inputs["input_ids"]
    longer = {"input_ids": torch.cat([ids, ids.new_tensor(written)], dim=1)}
    for key in inputs.keys() & _PER_TOKEN:
        longer[key] = torch.cat([inputs[key], inputs[key][:, -1:].repeat_interleave(len(written[0]), 1)], dim=1)
    return inputs | longer
