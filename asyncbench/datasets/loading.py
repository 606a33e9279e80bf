"""Which benchmarks there are, which options each takes, and loading one by its name or path."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from asyncbench.config.options import LoadOptions, TableOptions
from asyncbench.config.validation import flag
from asyncbench.core.errors import SetupError
from asyncbench.core.evidence import Asking
from asyncbench.core.items import Dataset, Item, Notice, Subset
from asyncbench.datasets import cogip, own_table, starter, unipercept
from asyncbench.datasets.hub import is_hub_address, is_hub_layout
from asyncbench.datasets.selection import select
from asyncbench.datasets.source import Source
from asyncbench.tables import Table
from asyncbench.tasks.script import Script
from asyncbench.tasks.wording import Wording

_TABLE_OPTIONS = frozenset(TableOptions.model_fields) - {"seed"}
_OWN_OPTIONS = _TABLE_OPTIONS | {"images", "skip_missing", "attribute", "reasons", "pair", "draw_pairs"}
_PARTICULAR_OPTIONS = _OWN_OPTIONS | {"data", "split"}
_FILE_OPTIONS = frozenset({"data", "images", "skip_missing"})


@dataclass(frozen=True, slots=True, kw_only=True)
class _BuiltIn:
    title: str
    description: str
    subsets: dict[str, Subset]
    origin: str
    load: Callable[[Wording, str | None], Source]
    """Given the Hub revision to read, if the run has recorded one."""
    takes: frozenset[str] = frozenset()


_BUILT_IN = {
    "starter": _BuiltIn(
        title=starter.TITLE,
        description="40 drawn images, to check a set-up. Its truths are not human judgements.",
        subsets=starter.SUBSETS,
        origin="Drawn from --seed; nothing is downloaded.",
        load=starter.load,
    ),
    "cogip": _BuiltIn(
        title=cogip.TITLE,
        description="How an image feels to people (Chen et al. 2025).",
        subsets=cogip.SUBSETS,
        origin=cogip.ORIGIN,
        load=cogip.load,
        takes=_FILE_OPTIONS | {"split"},
    ),
    "unipercept-vr": _BuiltIn(
        title=unipercept.RATING_TITLE,
        description="Ratings of aesthetics, quality, and structure and texture (Cao et al. 2025).",
        subsets=unipercept.RATING_SUBSETS,
        origin=unipercept.RATING_ORIGIN,
        load=unipercept.load_ratings,
        takes=_FILE_OPTIONS,
    ),
    "unipercept-vqa": _BuiltIn(
        title=unipercept.QUESTION_TITLE,
        description="Multiple choice on aesthetics, quality, and structure and texture (Cao et al. 2025).",
        subsets=unipercept.QUESTION_SUBSETS,
        origin=unipercept.QUESTION_ORIGIN,
        load=unipercept.load_questions,
        takes=_FILE_OPTIONS,
    ),
}
_TOKEN_NOTICE = Notice(
    code="token_protocol",
    message="Ratings are read from the probabilities of level tokens, "
    "so the scores don't compare with published ones that were read from text.",
)


def catalogue() -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "title": about.title,
            "description": about.description,
            "subsets": list(about.subsets),
            "data": about.origin,
        }
        for name, about in _BUILT_IN.items()
    ]


def load_dataset(
    benchmark: str | Table,
    options: LoadOptions,
    *,
    wording: Wording | None = None,
    shots: list[Item] | None = None,
    revision: str | None = None,
) -> Dataset:
    """`benchmark` is a built-in name, a table, a Hub data set or a folder. The keywords are what a run has stored."""
    if options.levels is not None and options.rating != "tokens":
        raise SetupError("--levels is for token ratings. Add --rating tokens, or leave it out.")
    if options.images is not None and not options.images.is_dir():
        raise SetupError(f"--images {options.images} is not a folder. Correct it.")
    dataset = select(_source(benchmark, wording or Wording(options), revision), options, shots or [])
    script = Script(dataset.benchmark, asking_of(options, dataset.shots))
    for shot in dataset.shots:  # One that has no answer to show is refused now, not at the first request.
        if shot.subset in dataset.benchmark.subsets or shot.truths:
            script.ideal_reply(shot, 0)
    if options.level_kind is None:
        return dataset
    if not any(script.question(item, 0).levels for item in dataset.items):
        raise SetupError("--rating tokens is for ratings, and these items are all questions. Leave it out.")
    notices = (*dataset.benchmark.notices, _TOKEN_NOTICE)
    return replace(dataset, benchmark=replace(dataset.benchmark, notices=notices))


def asking_of(options: LoadOptions, shots: list[Item]) -> Asking:
    return Asking(levels=options.level_kind, reasons=options.reasons, system=options.system, shots=tuple(shots))


def _source(benchmark: str | Table, wording: Wording, revision: str | None) -> Source:
    options = wording.options
    if isinstance(benchmark, Table):
        _refuse_other_options(options, _OWN_OPTIONS - {"sheet", "no_header"}, "a table in memory")
        return own_table.load_table(benchmark, wording, (options.images or Path()).resolve())
    if built_in := _BUILT_IN.get(benchmark):
        _refuse_other_options(options, built_in.takes, benchmark)
        return built_in.load(wording, revision)
    path = Path(benchmark).expanduser()
    if is_hub_address(benchmark) or (benchmark and is_hub_layout(path)):
        _refuse_other_options(options, _OWN_OPTIONS | {"split"}, "a data set in the Hub's layout")
        return own_table.load_hub(benchmark, wording, revision)
    if benchmark and path.is_dir():
        takes = frozenset({"scale", "skip_missing", "attribute", "reasons", "draw_pairs"})
        _refuse_other_options(options, takes, "a folder of images")
        return own_table.load_folder(path, wording)
    if not path.is_file():
        near = get_close_matches(benchmark.lower()[:100], _BUILT_IN, n=1)
        raise SetupError(
            f"{benchmark!r} is neither a benchmark nor a file"
            + (f" (did you mean {near[0]!r}?)" if near else "")
            + f". Name a table, a folder of images, hf://datasets/OWNER/NAME, or one of {', '.join(_BUILT_IN)}."
        )
    _refuse_other_options(options, _OWN_OPTIONS, "your own table")
    return own_table.load_file(path, wording)


def _refuse_other_options(options: LoadOptions, takes: frozenset[str], what: str) -> None:
    if given := [flag(name) for name in sorted(_PARTICULAR_OPTIONS - takes) if getattr(options, name)]:
        raise SetupError(f"{' and '.join(given)} can't be used with {what}. Leave that out.")
