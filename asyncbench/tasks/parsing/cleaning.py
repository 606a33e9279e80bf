"""From a raw reply to the plain text that the rules read.

No pattern in this package may scan an unbounded stretch more than once: that keeps time linear.
"""

import re

from asyncbench.tasks.parsing.loose_json import split_json
from asyncbench.tasks.parsing.thinking import without_thinking


def pattern(source: str) -> re.Pattern[str]:
    # ASCII, so that a letter or digit next to Chinese or Japanese text still stands at a word's edge.
    return re.compile(source, re.ASCII | re.MULTILINE)


# Not NFKC, which would turn 7½ into 71⁄2 and 5² into 52.
_PLAIN_CHARACTERS = {
    **{code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)},
    **dict.fromkeys(map(ord, "\t\xa0\u2009\u202f\u3000"), " "),
    **dict.fromkeys(map(ord, "\u200b\u200e\u200f\ufeff`$"), ""),
    **dict.fromkeys(map(ord, "−‐‑﹣"), "-"),
    **dict.fromkeys(map(ord, "“”「」"), '"'),
    **dict.fromkeys(map(ord, "‘’"), "'"),
    **str.maketrans({"\r": "\n", "【": "[", "】": "]", "½": ".5", "İ": "I"}),
}
_MOST_CHARACTERS = 32_000
_LONG_REPLY, _HEAD_LENGTH, _TAIL_LENGTH = 4000, 300, 800
_SENTENCE = pattern(r"[^\n.。]*+(?:\.(?! )[^\n.。]*+)*+[.。]?\s*+")
_BEARS_ON_VERDICT = (
    *("score", "rating", " rate", "grade", "answer", "verdict", "winner", "choice", "i choose", "prefer", "overall:"),
    *("overall, i", " scale", "[[", "boxed", "wait,", "i can", "unable", "分", "答", "評"),
)
_NEXT_TURN = pattern(r"\n(?:#++ ?)?(?:Human|User|USER)[:：]")
_REWRITES = [
    (pattern(source), replacement)
    for source, replacement in (
        (r"<\|begin_of_box\|>", "<answer>"),
        (r"<\|end_of_box\|>", "</answer>"),
        (r"\x1b\[[\d;]{0,20}m|</?(?:b|i|em|strong|code)>|\\[()\[\]]|\\(?=[%_\"])|__", ""),
        (r"</?(?:s|p|br|pad|(?:seed:)?eo[ase]|end_of_\w{1,20}|response)>|\[END FINAL RESPONSE\]", "\n"),
        (r"<\|?\w{1,30}\|>|\\n(?![a-z])", "\n"),
        (r"\\(?:text|math)(?:bf|rm|it)?\b ?(?:\{([^{}]{0,200})\})?", r"\1"),
        (r"\\[dt]?frac\{((?:[^{}]|\{\w{1,9}\}){1,40})\}\{((?:[^{}]|\{\w{1,9}\}){1,40})\}", r"\1/\2"),
        (r"\\(?:[ ,;!]|q?quad\b)", " "),
        (r"\*(?:(?<!\d\*)\**+|\**+(?!\d))", ""),
        (r"  +", " "),
        (r"\n(?:\s|#|>|-{3,}+|json$)++", "\n"),
        (r" \n", "\n"),
    )
]
# A verdict that a sentence quotes, from a sign or from the prompt, is not the reply's own.
_QUOTED_VERDICT = pattern(
    r"(?i)([\"'])(?:(?<=[a-z,:] .)(?<!answer is .)(?<!answer: .)|(?<=^.)(?=[^\"\n]{1,80}\" [a-z]))"
    r"[^\"\n]{0,80}?\b(?:score|rat(?:e|ed|ing)|grade|give|answer|winner|better)\b[^\"\n\[]{1,80}?\1(?![:\w])"
)
_OPENING = pattern(r"(?i)\A\s*+(?:assistant ?(?=:|$))?:? ?")
_BARE_ANSWER = pattern(r"[(\[\"']{0,2}(?:[-+]?\d{0,12}[.,]?\d{1,20}(?: ?/ ?\d{1,3}|%)?|[A-Za-z])[)\]\"'.]{0,3}")


def plain_text(reply: str, *, truncated: bool = False) -> str:
    """A JSON member becomes a line "key: value", whose key starts with the name of what it belongs to."""
    lines = [
        piece if isinstance(piece, str) else f"\n{piece.owner} {piece.key}: {piece.value}" + "\n" * (not piece.is_open)
        for piece in split_json(answer_text(reply, truncated=truncated))
    ]
    return _QUOTED_VERDICT.sub('""', without_markup(_abridged("".join(lines))))


def answer_text(reply: str, *, truncated: bool) -> str:
    """Without thinking or an invented next turn."""
    return _NEXT_TURN.split(without_thinking(reply, truncated=truncated), maxsplit=1)[0]


def without_markup(text: str) -> str:
    """No space or line break is left doubled."""
    text = f"\n{text}".translate(_PLAIN_CHARACTERS)
    for markup, replacement in _REWRITES:
        text = markup.sub(replacement, text)
    return _both_ends(_OPENING.sub("", text, count=1))


def bare_answer(reasoning: str) -> bool:
    """Whether a text is only a number or a letter: an answer, then, that a server has filed as reasoning."""
    return _BARE_ANSWER.fullmatch(without_markup(reasoning).strip()) is not None


def _abridged(text: str) -> str:
    """For speed, a long reply's middle keeps only the sentences that may bear on the verdict, and the next of each."""
    if len(text) <= _LONG_REPLY:
        return text
    sentences = _SENTENCE.findall(text, _HEAD_LENGTH, len(text) - _TAIL_LENGTH)
    whole, lowered = text.lower(), list(map(str.lower, sentences))
    bearing = {n for word in _BEARS_ON_VERDICT if word in whole for n, each in enumerate(lowered) if word in each}
    kept = bearing | {place + 1 for place in bearing} | {0, len(sentences) - 2}  # The last is empty.
    middle = "".join(sentence for place, sentence in enumerate(sentences) if place in kept)
    return text[:_HEAD_LENGTH] + middle + text[-_TAIL_LENGTH:]


def _both_ends(text: str) -> str:
    """A reply of many pages is a model that has run away. If it answers, it does so first or last."""
    if len(text) <= _MOST_CHARACTERS:
        return text
    head_end = max(text.rfind(stop, 0, _MOST_CHARACTERS // 2) for stop in ("\n", ". ", "。")) + 1
    return f"{text[:head_end]}\n...{text[-_MOST_CHARACTERS // 2 :]}"
