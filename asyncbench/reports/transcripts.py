"""What was sent and what came back, for `show` and `plan`."""

from collections.abc import Sequence
from textwrap import indent

from asyncbench.core.results import Said, Shown, ShownItem, ShownReply
from asyncbench.reports.blocks import Block, Line
from asyncbench.reports.formatting import counted, one_line, percent

STANDARD_SCORES = (
    "Ratings and truths may be on different scales, so “too high” and “too low” go by how many standard deviations "
    "(SD) each is from its own mean."
)


def describe_shown(shown: Shown) -> list[Block]:
    blocks: list[Block] = [] if shown.items else [Line("No item fits.")]
    for item in shown.items:
        blocks.append(Line(one_line(item.key), "heading"))
        request: Sequence[Said] = ()
        for reply in item.replies:
            blocks += [] if reply.request == request else request_lines(request := reply.request)
            blocks += _reply_lines(reply, repeated=any(other.repeat for other in item.replies))
        blocks.append(Line(_outcome(item), "verdict"))
    if any(isinstance(item.truth, float) and item.miss for item in shown.items):
        blocks.append(Line(STANDARD_SCORES, "note"))
    if shown.more:
        blocks.append(Line(f"{counted(shown.more, 'more item')} fit. Name one, or use --status or --worst.", "note"))
    return blocks


def _outcome(item: ShownItem) -> str:
    answer = "" if item.prediction is None else f": {_value(item.prediction)}"
    aside = f" ({item.error or item.miss})" if item.error or item.miss else ""
    truth = "No truth" if item.truth is None else f"Truth: {_value(item.truth)}"
    return f"{item.status.capitalize()}{answer}{aside}. {truth}."


def request_lines(request: Sequence[Said]) -> list[Line]:
    return [_quoted(said.role.capitalize(), said.text) for said in request]


def _reply_lines(reply: ShownReply, *, repeated: bool) -> list[Line]:
    if reply.text is None:
        return []
    about = ", ".join(filter(None, (reply.variant, f"repeat {reply.repeat + 1}" * repeated)))
    lines = [_quoted("Reasoning", reply.reasoning)] if reply.reasoning else []
    lines.append(_quoted(f"Reply ({about})" if about else "Reply", reply.text))
    if reply.token_probs:
        lines.append(Line("Tokens: " + ", ".join(f"{token!r} {percent(p)}" for token, p in reply.token_probs.items())))
    value = _value(reply.value) + (f" (the data's {reply.letter_in_data})" if reply.letter_in_data else "")
    read = f"Read as {value} (rule: {reply.rule})." if reply.rule else f"Unreadable: {reply.reason}."
    return [*lines, Line(read)]


def _quoted(label: str, text: str) -> Line:
    """Marked on every line, so that a reply can't pass for our own words."""
    return Line(f"{label}:\n{indent(text or ' ', '  | ', lambda _: True)}", "verbatim")


def _value(value: float | str | None) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)
