"""The text that goes with each image: the user's own prompt, or one from prompts/."""

import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from functools import cache
from typing import Any

from asyncbench.config.options import LoadOptions
from asyncbench.config.resources import PROMPTS
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Scale
from asyncbench.core.levels import LevelKind, level_values
from asyncbench.tables import cell_text, folded, read_text

_BRACES = re.compile(r"\{([^{}\n\"':]{1,100})\}")
_NUMBER = r"([-−+]?\d{1,9}(?:\.\d{1,9})?)"
_GLOSS = r"\s?(?:\([^()]{0,80}\))?\s?"
_RANGES = re.compile(
    rf"(?<![\w.])(?:between\s{_NUMBER}{_GLOSS}and|{_NUMBER}{_GLOSS}(?:to|-to-|through|[-–—]))"
    rf"\s?{_NUMBER}(?!\.?\d|\s(?:word|sentence|line|decimal|digit|second|year))",
    re.IGNORECASE,
)


class Template:
    """A prompt with `{column}` in it. Braces that name no column, as in an example of JSON, are text."""

    def __init__(self, text: str, columns: Collection[str] = (), *, truth_column: str | None = None) -> None:
        self.text = text
        self._columns: dict[str, str] = {}
        names = _BRACES.findall(text)
        by_fold = {folded(column): column for column in columns} if names else {}
        for name in names:
            if column := name if name in columns else by_fold.get(folded(name)):
                self._columns[name] = column
            elif near := get_close_matches(folded(name), by_fold, n=1, cutoff=0.8):
                raise SetupError(f"The prompt has {{{name}}}, which is no column. Did you mean {{{by_fold[near[0]]}}}?")
        self.columns = sorted(set(self._columns.values()))
        if truth_column in self.columns:
            raise SetupError(f"The prompt has {{{truth_column}}}, which would show the model the truth. Take it out.")

    def fill(self, row: Mapping[str, Any]) -> str:
        if not self._columns:
            return self.text
        return _BRACES.sub(
            lambda braces: cell_text(row[self._columns[braces[1]]]) if braces[1] in self._columns else braces[0],
            self.text,
        )


def own_prompt(options: LoadOptions) -> str | None:
    if options.prompt is not None and options.prompt_file is not None:
        raise SetupError("Give --prompt or --prompt-file, not both.")
    text = options.prompt if options.prompt_file is None else read_text(options.prompt_file).strip()
    if text is not None and not text.strip():
        raise SetupError(f"The prompt is empty. Write one in {options.prompt_file or '--prompt'}.")
    return text


def without_image_marker(text: str) -> str:
    return text.replace("<image>", "").strip() if "<image>" in text else text


def stated_scale(prompt: str) -> Scale | None:
    """The range that a prompt states, if it states just one."""
    ranges = {
        (float((first or second).replace("−", "-")), float(high.replace("−", "-")))
        for first, second, high in _RANGES.findall(prompt)
    }
    return scale if len(ranges) == 1 and (scale := ranges.pop())[0] < scale[1] else None


def token_prompt(task: str, levels: LevelKind, scale: Scale) -> str:
    first, *_, last = level_values(levels, scale)
    return shipped_prompt(f"tokens-{levels}").format(task=task, first=first, last=last)


def aspect_prompt(aspect: str, scale: Scale, options: LoadOptions, own: str | None) -> str:
    """The prompt for one of a built-in benchmark's rating subsets."""
    values = {"aspect": aspect, "low": scale[0], "high": scale[1]}
    levels = options.level_kind
    text = Template(own or shipped_prompt("tokens-aspect" if levels else "rating"), values).fill(values)
    if levels:
        return token_prompt(text, levels, scale)
    if (stated := stated_scale(text)) and stated != scale:
        raise SetupError(
            f"The prompt asks for {stated[0]:g} to {stated[1]:g}, but {aspect} is rated from {scale[0]:g} to "
            f"{scale[1]:g}. Write 'from {{low}} to {{high}}' in it, or choose a --subset that it fits."
        )
    return text


def question_template(own: str | None, question_column: str, columns: Collection[str], truth: str | None) -> Template:
    """The user's prompt holds the question where it says `{question}`, and otherwise follows it."""
    if own is None:
        return Template(shipped_prompt("question"), [question_column])
    template = Template(own, columns, truth_column=truth)
    if question_column in template.columns:
        return template
    return Template(f"{{{question_column}}}\n\n{own}", columns)


@cache
def shipped_prompt(name: str) -> str:
    return read_text(PROMPTS / f"{name}.txt").strip()
