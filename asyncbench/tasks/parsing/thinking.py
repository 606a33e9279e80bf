"""Removes the reasoning that a server has left in a reply, however the model marks it."""

import re

_TAG = r"(?i:(?:seed:|mm:|longcat_)?(?:think|thinking|thought|reasoning|scratchpad)(?:_never_used_\w{1,40})?)"
# Each model family's opening and closing marker.
_MARKERS = [
    (rf"[<\[◁]{_TAG}[>\]▷]", rf"[<\[◁]/{_TAG}[>\]▷]"),  # DeepSeek, Qwen, GLM, Magistral, Kimi, Seed
    (r"<\|channel>", r"<channel\|>"),  # Gemma 4
    (r"<unused94>", r"<unused95>"),  # MedGemma
    (r"<\|channel\|>(?:analysis|commentary)", r"<\|channel\|>final(?: ?<\|constrain\|>\w{1,20})?"),  # gpt-oss
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Command
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),  # OpenThinker
    (r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    (r"<\|think\|>", r"<\|content\|>|<\|/think\|>"),  # Solar
    # What is left of gpt-oss's and Gemma's where a server drops special tokens. Gemma's thought may be empty.
    (r"\Aanalysis(?=[A-Z])|\Athought\n(?![{`]|\S{1,12}\s*+\Z)", r"assistantfinal|\Athought\n"),
]
# Granite and Apriel open in words that any model may use, so only a cut shows that their thought is unfinished.
_SPOKEN_OPENING = re.compile(r"\s*+Here(?: is|'s| are) my (?:thought process|reasoning steps):")
_SPOKEN_CLOSING = r"Here(?: is|'s) my response:|\[BEGIN FINAL RESPONSE\]"
_MARKER = re.compile(
    rf"(?=[<\[◁atH])(?:(?P<opens>{'|'.join(pair[0] for pair in _MARKERS)})"
    rf"|{'|'.join(pair[1] for pair in _MARKERS)}|{_SPOKEN_CLOSING})"
)
# Every marker holds one of these, and to look for them is many times quicker.
_SIGNS = [re.compile(sign) for sign in ("<", "◁", r"\[[/a-zA-Z]{5}", "Here(?: is|'s| are) my", "assistantfinal")]


def without_thinking(reply: str, *, truncated: bool) -> str:
    """Nothing is left of a reply that was cut inside a thought."""
    if not any(sign.search(reply) for sign in _SIGNS) and not reply.startswith(("analysis", "thought")):
        return reply
    kept: list[str] = []
    position, last = 0, len(reply.rstrip())
    thinking = truncated and _SPOKEN_OPENING.match(reply) is not None
    for marker in _MARKER.finditer(reply):
        # A thought may close without opening, since some chat templates put the opening marker in the prompt.
        if not thinking and (marker["opens"] or (position and marker.end() >= last)):
            kept.append(reply[position : marker.start()])
        position, thinking = marker.end(), bool(marker["opens"])
    rest = reply[position:]
    if thinking and truncated:
        return ""
    if thinking:
        # Only answer tags show where thinking that was never closed has ended.
        inside, closing, _ = rest.rpartition("</answer>")
        start = inside.rfind("<answer>")
        rest = inside[start if start >= 0 else inside.rfind("\n") + 1 :] + closing
    return "\n".join([*kept, rest])
