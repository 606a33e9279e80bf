"""From a raw reply to the plain text that the rules read.

No pattern in this package may scan an unbounded stretch more than once: that keeps time linear.
"""

import re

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
    **str.maketrans({"\r": "\n", "【": "[", "】": "]", "½": ".5"}),
}
_END_LENGTH = 16_000
_NEXT_TURN = pattern(r"[\r\n](?:#++ ?)?(?:Human|User|USER)[:：]")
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
        (r"(?<![\d*])\*++|(?<!\*)\*++(?!\d)", ""),
        (r"  +", " "),
        (r"^ ?(?:#++|>++|-{3,}+|json$) ?", ""),
        (r" ?\n\s*+", "\n"),
    )
]
_OPENING = pattern(r"(?i)\A\s*+(?:assistant ?(?=:|$))?:? ?")
_BARE_ANSWER = pattern(r"[(\[\"']{0,2}(?:[-+]?\d{0,12}[.,]?\d{1,20}(?: ?/ ?\d{1,3}|%)?|[A-Za-z])[)\]\"'.]{0,3}")
_REFUSAL = pattern(
    r"(?i)\b(?:i|we)(?:'m| am| do| will| must)? ?(?:really |simply )?"
    r"(?:cannot|can ?not|can't|won't|unable|not able|decline|refuse|(?:not|n't) (?:feel )?comfortable"
    r"|not (?:provide|rate|assign|assess|evaluate|judge|be able)"
    r"|n't (?:see|have) (?:an|any|the|enough|access))"
    r"\b(?! (?:help but|find any|see any (?!image)|detect any))"
    r"|\b(?:not (?:be )?(?:possible|appropriate)|impossible|unable|inappropriate) (?:for me )?to "
    r"(?:rate|score|say|tell|answer|assess|choose|determine|evaluate|judge|provide|solve)"
    r"|抱歉|对不起|[无無]法(?:[确判回评評提给]|对)|我不能|申し訳|(?:評価|判断|回答|お答え)(?:することは|は)?できません"
)


def plain_text(reply: str, *, truncated: bool = False) -> str:
    return without_markup(answer_text(reply, truncated=truncated))


def answer_text(reply: str, *, truncated: bool) -> str:
    """Without thinking or an invented next turn."""
    return _NEXT_TURN.split(without_thinking(reply, truncated=truncated), maxsplit=1)[0]


def without_markup(text: str) -> str:
    """No space or line break is left doubled."""
    text = text.translate(_PLAIN_CHARACTERS)
    for markup, replacement in _REWRITES:
        text = markup.sub(replacement, text)
    return _both_ends(_OPENING.sub("", text))


def bare_answer(reasoning: str) -> bool:
    """Whether a text is only a number or a letter: an answer, then, that a server has filed as reasoning."""
    return _BARE_ANSWER.fullmatch(without_markup(reasoning).strip()) is not None


def declines(text: str) -> bool:
    return _REFUSAL.search(text) is not None


def _both_ends(text: str) -> str:
    """A reply of many pages is a model that has run away. If it answers, it does so first or last."""
    if len(text) <= 2 * _END_LENGTH:
        return text
    head = text[:_END_LENGTH]
    whole_sentences = head[: max(map(head.rfind, ("\n", ". ", "。"))) + 1]
    return f"{whole_sentences}\n...{text[-_END_LENGTH:]}"
