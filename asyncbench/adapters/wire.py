"""Pieces of JSON that the protocols write and read alike."""

import json
import math
import re
from collections.abc import Mapping
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import orjson
import pybase64

from asyncbench.core.images import Image
from asyncbench.core.messages import Request

# A shorter text is under 512 tokens, which no service caches.
_SHORTEST_CACHED = 512
# What may come before an answer: a thought, tags such as <answer> and <|begin_of_box|>, Markdown, quotes, brackets.
_MARKUP = re.compile(
    r"""(?:\s*<think>.*?(?:</think>|$)|</?\|?[a-z_]{2,20}\|?>|\\boxed|[\s*_`#>"'“‘(\[{<$])*""", re.DOTALL
)


def decoded(content: bytes | str) -> Any:
    """JSON where it is, else text."""
    for loads in (orjson.loads, json.loads):  # The quicker one refuses the -Infinity that servers give as a logprob.
        try:
            return loads(content)
        except (ValueError, RecursionError):
            continue
    return content if isinstance(content, str) else content.decode(errors="replace")


class Base64(NamedTuple):
    """Stands for an image as a JSON string, until the body is `encoded`."""

    image: Image
    prefix: str = ""


def encoded(body: dict[str, Any]) -> bytes:
    """As JSON. Images are spliced in afterwards, since orjson would copy each and keep up to ten times its size."""
    images = []

    def gap_for(value: Base64) -> orjson.Fragment:
        images.append(pybase64.b64encode(value.image.data))
        return orjson.Fragment(f'"{value.prefix}\0"')  # JSON escapes every other NUL.

    pieces = orjson.dumps(body, default=gap_for).split(b"\0")
    return b"".join(chain.from_iterable(zip_longest(pieces, images, fillvalue=b"")))


def stated(**parameters: Any) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if value is not None}


def count(source: Mapping[str, Any] | None, name: str) -> int:
    """A token count. One that is missing is 0."""
    tokens = int(source.get(name) or 0) if source else 0
    if not 0 <= tokens < 2**40:
        raise ValueError(name)
    return tokens


def has_long_system(request: Request) -> bool:
    return len(request.system or "") >= _SHORTEST_CACHED


def answer_probs(tokens: list[dict[str, Any]] | None, text: str, reasoning: str) -> dict[str, float] | None:
    """The candidates at the first token that is not markup, from OpenAI's shape of logprobs."""
    if not tokens:
        return None
    written = "".join(token["token"] for token in tokens)
    # Servers that give the reasoning apart still list its tokens.
    start = written.rfind(text.strip()) if reasoning else 0
    if start < 0:
        return {}
    markup = _MARKUP.match(written, start)
    left = markup.end() if markup else start
    probs: dict[str, float] = {}
    for token in tokens:
        if (left := left - len(token["token"])) < 0:
            for candidate in token.get("top_logprobs") or [token]:
                # JSON has no minus infinity or NaN, so some servers write null.
                if (logprob := candidate.get("logprob")) is not None and not math.isnan(logprob):
                    spelling = candidate["token"].encode(errors="replace").decode()
                    probs[spelling] = probs.get(spelling, 0) + math.exp(min(0, logprob))
            break
    return probs
