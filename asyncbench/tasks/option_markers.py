"""The options inside a question's text."""

import re
from collections.abc import Iterable
from itertools import pairwise
from string import ascii_uppercase

from asyncbench.core.items import Item, Options

_MARKER = re.compile(r"(?<![A-Za-z0-9(])(?<![A-Z]\.)(?P<open>[(（]?)(?P<letter>[A-Z])(?P<close>\)\.?|[.:）．：、])\s*")
_SENTENCE_BREAK = re.compile(r"(?<=[.?!])\s+(?=[A-Z])")
# Options that only fill a question up to its table's width: "C: nan, D: nan", or letters with nothing after them.
_PADDING = re.compile(r"(?m)(?:[\s,;]{1,4}\(?[C-Z][.:)][ \t]?(?:nan|NaN|NA)?){1,24}\.?[ \t]*$")


def find_options(question: str) -> Options | None:
    """Options marked `A.`, `(A)`, `A)` or `A:`, on lines of their own or in one line."""
    return _marked_options(without_padding(question))


def without_padding(question: str) -> str:
    for padding in _PADDING.finditer(question):
        before = question[: padding.start()]
        texts_follow_their_letters = _MARKER.search(before.rpartition("\n")[2])  # Else "C." may have its text below.
        if texts_follow_their_letters and (options := _marked_options(before)):
            first_padded = padding[0].lstrip(" \t\r\n,;(")[0]
            if first_padded == ascii_uppercase[len(options) % 26]:
                return before + question[padding.end() :]
    return question


def _marked_options(question: str) -> Options | None:
    markers = list(_MARKER.finditer(question))
    on_lines = _longest_run(m for m in markers if _starts_line(question, m.start()))
    if len(on_lines) > 1:
        run = on_lines
        texts = [question[a.end() : b.start()].rstrip(" \t-*•").strip() for a, b in pairwise(run)]
        texts.append(question[run[-1].end() :].partition("\n")[0].strip())
    else:
        # In "A. Plan A. B. Plan B.", a letter with nothing after it is the end of an option's text.
        starts = {marker.start() for marker in markers} | {len(question)}
        run = _longest_run(marker for marker in markers if marker.end() not in starts)
        if len(run) < 2:
            return None
        texts = [_less_joiner(question[a.end() : b.start()]) for a, b in pairwise(run)]
        texts.append(_last_inline(question[run[-1].end() :].partition("\n")[0].strip(), texts))
    return {marker["letter"]: text for marker, text in zip(run, texts, strict=True)} if all(texts) else None


def with_options(question: str, options: Options) -> str:
    return "\n".join([question, *(f"{letter}. {text}" for letter, text in options.items())])


def rotated_letters(options: Options, rotation: int) -> dict[str, str]:
    """For each letter shown in a rotation, the letter that its option has in the data."""
    letters = list(options)
    return {letter: letters[(place + rotation) % len(letters)] for place, letter in enumerate(letters)}


def rotated_prompt(item: Item, rotation: int) -> str:
    """The item's prompt with the options' texts moved round, and nothing else changed."""
    if not item.options or rotation % len(item.options) == 0:
        return item.prompt
    own = rotated_letters(item.options, rotation)
    markers = list(_MARKER.finditer(item.prompt))
    prompt, limit = item.prompt, len(item.prompt)
    # From the end, so that a stem which quotes an option is left alone and the offsets stay valid.
    for letter, text in reversed(item.options.items()):
        marker = next(m for m in reversed(markers) if m["letter"] == letter and prompt.startswith(text, m.end(), limit))
        prompt = prompt[: marker.end()] + item.options[own[letter]] + prompt[marker.end() + len(text) :]
        limit = marker.start()
    return prompt


def _starts_line(text: str, position: int) -> bool:
    before = text[max(0, position - 16) : position].rstrip(" \t-*•")
    return not before or before[-1] in "\r\n"


def _longest_run(markers: Iterable[re.Match[str]]) -> list[re.Match[str]]:
    """A, B, C... in one style. Of equals, the last: options follow the stem."""
    runs: dict[tuple[str, str], list[re.Match[str]]] = {}
    longest: list[re.Match[str]] = []
    for marker in markers:
        style = marker["open"], marker["close"]
        if marker["letter"] == "A":
            runs[style] = []
        run = runs.setdefault(style, [])
        if ord(marker["letter"]) - ord("A") == len(run):
            run.append(marker)
            if len(run) >= len(longest):
                longest = run
    return longest


def _less_joiner(text: str) -> str:
    return text.strip().removesuffix(" or").rstrip(" ,;，；")


def _last_inline(rest: str, others: list[str]) -> str:
    """Nothing marks the last option's end, so it is taken to be punctuated like the others."""
    if not any(_SENTENCE_BREAK.search(text) for text in others):
        rest = _SENTENCE_BREAK.split(rest, maxsplit=1)[0]
    return rest if others[-1].endswith((".", "?", "。")) else rest.rstrip(".?。")
