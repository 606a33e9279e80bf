"""The text that goes with each image: the user's own prompt, or one from prompts/."""

import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache, cached_property
from typing import Any

from asyncbench.config.options import LoadOptions
from asyncbench.config.resources import PROMPTS
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Item, Notice, Scale, scale_text
from asyncbench.core.levels import level_values
from asyncbench.tables import Table, cell_text, folded, holds_image, names_a_picture, quoted, read_text
from asyncbench.tasks.scales import ATTRIBUTE_SCALE, mentions_a_scale, reply_scale, stated_scale
from asyncbench.tasks.truths import columns_fitting

# A question mark, or a word that instructs in one of the commoner languages.
_ASKS = re.compile(
    r"(?i)[?？]|\b(?:rat(?:e|ing)|scor(?:e|ing)|grade|assess|evaluate|judge|estimate|predict|answer|reply|respond|how"
    r"|number|bewerte\w*|évalue\w*|note[zr]|califica|puntúa)\b|评|評|분|оцени"
)
_BRACES = re.compile(r"\{([^{}\n\"':]{1,100})\}")
_WORD_IN_BRACES = re.compile(r"(?<!\{)\{((?!\d)\w+)\}")
_LATEX_COMMAND = re.compile(r"\\[a-z]{2,20}\{+")
_WORD_IN_DOUBLE_BRACES = re.compile(r"\{\{((?!\d)\w+)\}\}")
_FILLED_BY_US = ("attribute", "low", "high")
_NAME_OF_IMAGE = ".name"


class Template:
    """A prompt with `{column}` in it. Braces that name no column, as in an example of JSON, are text."""

    def __init__(
        self,
        text: str,
        columns: Collection[str] = (),
        *,
        truths: Collection[str | None] = (),
        fixed: Mapping[str, str] | None = None,
    ) -> None:
        """`fixed` gives the text for columns whose cells are not to be sent."""
        self._fixed = fixed or {}
        self._columns: dict[str, str] = {}
        names = [name for name in _BRACES.findall(text) if name != "attribute" or name in columns]
        by_fold = {folded(column): column for column in columns} if names else {}
        for name in names:
            if column := name if name in columns else by_fold.get(folded(name.removesuffix(_NAME_OF_IMAGE))):
                self._columns[name] = column
            elif f"{{{{{name}}}}}" not in text and (near := get_close_matches(folded(name), by_fold, 1, cutoff=0.8)):
                raise SetupError(f"The prompt has {{{name}}}, which is no column. Did you mean {{{by_fold[near[0]]}}}?")
        self.text = _WORD_IN_DOUBLE_BRACES.sub(lambda m: m[0] if m[1] in self._columns else m[0][1:-1], text)
        self.columns = sorted(set(self._columns.values()))
        if shown := [column for column in self.columns if column in truths]:
            raise SetupError(f"The prompt has {{{shown[0]}}}, which would show the model the truth. Take it out.")

    def fill(self, row: Mapping[str, Any]) -> str:
        def cell(braces: re.Match[str]) -> str:
            column = self._columns.get(braces[1])
            return braces[0] if column is None else self._fixed.get(column) or cell_text(row[column])

        return _BRACES.sub(cell, self.text) if self._columns else self.text

    @staticmethod
    def columns_of(templates: Iterable["Template"]) -> list[str]:
        return sorted({column for template in templates for column in template.columns})


def own_prompt(options: LoadOptions) -> str | None:
    if options.prompt is not None and options.prompt_file is not None:
        raise SetupError("Give --prompt or --prompt-file, not both.")
    if options.prompt and re.fullmatch(r"\S+\.(txt|md|prompt|j2|jinja)", options.prompt):
        raise SetupError(f"--prompt would send the words {options.prompt!r}. To send that file, give --prompt-file.")
    text = options.prompt if options.prompt_file is None else read_text(options.prompt_file).strip()
    if text is not None and not text.strip():
        raise SetupError(f"The prompt is empty. Write one in {options.prompt_file or '--prompt'}.")
    return text


def without_image_marker(text: str) -> str:
    return text.replace("<image>", "").strip() if "<image>" in text else text


def _refuse_captions(table: Table, prompts: list[str]) -> None:
    """A generator's table has a column 'prompt' too: the text that made each image."""
    sample = prompts[:: max(1, len(prompts) // 200)]
    if sum(bool(_ASKS.search(text[:2000]) or stated_scale(text[:2000])) for text in sample) * 2 <= len(sample):
        raise SetupError(
            f"The column 'prompt' of {table.path.name} would be sent as the instruction, but it looks like captions, "
            f"such as {quoted(sample[0])}. To ask about them, give an --attribute, or "
            '--prompt "How well does this image match: {prompt}? Reply with a number from 0 to 100." '
            'To send them as they are, give --prompt "{prompt}".'
        )


@dataclass(frozen=True)
class Wording:
    """Words the prompts of one run."""

    options: LoadOptions
    prefilled: bool = False
    """Whether a token rating in our words starts the model's reply for it."""
    optional: bool = False
    """Whether the model can do without a prompt, as a function can."""
    texts: dict[str, str] = field(default_factory=dict)
    """The files of prompts/ that the run uses. It stores them, so that better wording reaches only new runs."""
    drawn: Sequence[Item] = ()
    """The pairs that the run has drawn, which it keeps as it keeps its texts."""
    drawn_seed: int = 0
    image_columns: tuple[str, ...] = ()

    @cached_property
    def own(self) -> str:
        return without_image_marker(own_prompt(self.options) or "")

    @property
    def has_own_question(self) -> bool:
        """Beside --attribute, the user's prompt is the question if it says {attribute}, and else precedes ours."""
        return "{attribute}" in self.own

    def shipped(self, name: str, **values: object) -> str:
        if name not in self.texts:
            self.texts[name] = read_text(PROMPTS / f"{name}.txt").strip()
        return _BRACES.sub(lambda braces: str(values.get(braces[1], braces[0])), self.texts[name])

    def template(self, text: str, table: Table, *truth_columns: str | None) -> Template:
        markers = {column: f"<image {place}>" for place, column in enumerate(self.image_columns, 1)}
        truths = [column for name in truth_columns if name for column in columns_fitting(table, name)]
        return Template(text, table.columns, truths=truths, fixed=markers if len(markers) > 1 else {})

    def check_placeholders(self, table: Table) -> None:
        """Refuse a `{word}` in the user's prompt that would not reach the model as the user meant it."""
        for name in _BRACES.findall(self.own):
            column = table.find(name)
            if column is None or column in self.image_columns:
                continue
            cells = [row[column] for row in table.rows[:20] if row[column]]
            if cells and all(holds_image(cell) or names_a_picture(cell_text(cell)) for cell in cells):
                raise SetupError(
                    f"The prompt's {{{name}}} would be sent as text, though the column names images. To show them to "
                    f"the model, give an --image-column for each column of images, {column} among them. "
                    f"To send their names, write {{{name}{_NAME_OF_IMAGE}}}."
                )
        for name in _WORD_IN_BRACES.findall(_LATEX_COMMAND.sub("", self.own)):
            if name not in _FILLED_BY_US and not table.find(name):
                raise SetupError(
                    f"The prompt has {{{name}}}, and {table.path.name} has no such column. Its columns are "
                    f"{', '.join(map(quoted, table.columns[:30]))}. To send the braces as text, write {{{{{name}}}}}."
                )

    def row_prompts(self, table: Table, *, must_ask: bool = True) -> list[str] | None:
        if self.own:
            return [self.own] * len(table.rows)
        if (column := table.find("prompt")) is None:
            return None
        prompts = list(map(cache(without_image_marker), table.texts(column)))
        if "" in prompts:
            raise SetupError(f"{table.place(prompts.index(''), column)} is empty. Fill it in, or give --prompt.")
        if must_ask and not self.optional:
            _refuse_captions(table, prompts)
        return prompts

    def attribute_scale(self) -> tuple[Scale, list[Notice]]:
        """Our wording repeats the scale that the user's own words state, so that the two never disagree."""
        needed = mentions_a_scale(self.own) and not self.options.level_kind
        scale, notices = reply_scale([self.own], self.options.scale, needed=needed)
        return scale or ATTRIBUTE_SCALE, notices

    def with_levels(self, task: str, scale: Scale) -> str:
        """A token rating must name its levels, unless a prefill leads the reply to them."""
        if (kind := self.options.level_kind) is None or self.options.prefill:
            return task
        levels = list(level_values(kind, scale))
        name = f"tokens-{kind if kind in ('digits', 'unipercept') else 'words'}"
        return self.shipped(name, task=task, first=levels[0], last=levels[-1], levels=", ".join(levels))

    def attribute_rating(self, attribute: str, scale: Scale) -> tuple[str, str | None]:
        """The prompt and the prefill that ask for a quality by its name."""
        low, high = (f"{end:g}" for end in scale)
        prefill = self.options.prefill
        if self.has_own_question:
            text = self.own.replace("{attribute}", attribute).replace("{low}", low).replace("{high}", high)
            return self.with_levels(text, scale), prefill and prefill.replace("{attribute}", attribute)
        if self.options.level_kind is None:
            text = self.shipped(
                "rating" if scale[1] - scale[0] >= 4 else "rating-fine", aspect=attribute, low=low, high=high
            )
        elif prefill or self.prefilled:
            text = self.shipped("attribute-question", attribute=attribute)
            prefill = prefill or self.shipped("attribute-prefill")
        else:
            text = self.with_levels(self.shipped("tokens-aspect", aspect=attribute), scale)
        return self._after_own(text), prefill and prefill.replace("{attribute}", attribute)

    def benchmark_rating(self, aspect: str, scale: Scale) -> tuple[str, str | None]:
        """The same for one of a built-in benchmark's subsets, where the user's prompt takes the place of ours."""
        values = {"aspect": aspect, "low": scale[0], "high": scale[1]}
        if not self.own:
            return self.attribute_rating(aspect, scale)
        text = Template(self.own, values).fill(values)
        if not self.options.level_kind and (stated := stated_scale(text)) and stated != scale:
            raise SetupError(
                f"The prompt asks for {scale_text(stated)}, but {aspect} is rated from {scale_text(scale)}. "
                "Write 'from {low} to {high}' in it, or choose a --subset that it fits."
            )
        return self.with_levels(text, scale), self.options.prefill

    def rubric(self, names: list[str], scale: Scale) -> str:
        each = '{"reason": "<one sentence>", "score": <number>}' if self.options.reasons else "<number>"
        form = ", ".join(f"{json.dumps(name, ensure_ascii=False)}: {each}" for name in names)
        low, high = (f"{end:g}" for end in scale)
        return self._after_own(
            self.shipped("rubric", attributes=", ".join(names), low=low, high=high, form=f"{{{form}}}")
        )

    def question(self, own: str | None, column: str, table: Table, truth: str | None) -> Template:
        """The user's prompt holds the question where it says `{question}`, and otherwise follows it."""
        if own is None:
            return Template(self.shipped("question"), [column])
        template = self.template(own, table, truth)
        return template if column in template.columns else self.template(f"{{{column}}}\n\n{own}", table)

    def pair(self, own: str | None, attribute: str | None, table: Table, truth: str | None) -> Template:
        """A prompt that places the images itself is sent as it is."""
        text = own or ""
        if attribute and self.has_own_question:
            text = text.replace("{attribute}", attribute)
        elif attribute:
            text = self._after_own(self.shipped("pair-attribute", attribute=attribute))
        template = self.template(text, table, truth)
        if set(self.image_columns[:2]) & set(template.columns):
            return template
        return self.template(self.shipped("pair", task=text), table, truth)

    def _after_own(self, text: str) -> str:
        return f"{self.own}\n\n{text}" if self.own else text
