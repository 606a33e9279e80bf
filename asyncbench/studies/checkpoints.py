"""One judge's runs on several generators or checkpoints, as one set of items that `rank` can pair by prompt."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from asyncbench.core.errors import SetupError
from asyncbench.core.items import Item
from asyncbench.core.run_data import RunData, total_usd
from asyncbench.scoring.fields import fields_of
from asyncbench.studies.comparability import asking_of
from asyncbench.tables import Table

_PROMPT_COLUMNS = ("prompt_id", "caption", "prompt")
_FEWEST_PROMPTS = 5
"""A column with fewer values more likely holds the instruction to the judge."""


def paired_by_prompt(run_data: RunData, column: str | None, *, is_one_group: bool) -> RunData:
    """By that column; or else as the run was told, by a column of prompts, or by the names of the images' files."""
    if not column and run_data.options.get("cluster_column"):
        return run_data
    table = fields_of(run_data)
    if column := column or _prompt_column(table):
        prompts = table.texts(table.require(column, "Correct --cluster-column."))
    else:
        paths = [item.image or item.key for item in run_data.items]
        prompts = [PurePosixPath(path).stem for path in paths]
        if is_one_group and len(set(prompts)) < len(set(paths)):  # As in kite/1.png and lake/1.png.
            prompts = [path.removesuffix(PurePosixPath(path).suffix) for path in paths]
    items = [replace(item, cluster=prompt or None) for item, prompt in zip(run_data.items, prompts, strict=True)]
    return replace(run_data, items=items, options=run_data.options | {"cluster_column": column or "name"})


def paired_by_column(run_data: RunData, group_column: str) -> RunData:
    """By a column of prompts, if there is one and the items have no clusters yet."""
    table = fields_of(run_data)
    if any(item.cluster for item in run_data.items) or _prompt_column(table) in (None, table.find(group_column)):
        return run_data
    return paired_by_prompt(run_data, None, is_one_group=False)


def _prompt_column(table: Table) -> str | None:
    usual = filter(None, map(table.find, _PROMPT_COLUMNS))
    return next((name for name in usual if len(set(table.texts(name))) >= _FEWEST_PROMPTS), None)


def side_by_side(runs: Sequence[RunData]) -> RunData:
    """Each item gains the column `run`. A run is named after its table or images' folder, unless two share a name."""
    _require_one_judge(runs)
    first, titles = runs[0], [run.benchmark.title for run in runs]
    ways = (titles, [Path(run.source).name for run in runs], [run.source for run in runs])
    named = dict(zip(next(names for names in ways if len(set(names)) == len(runs)), runs, strict=True))
    roots = {name: (run.image_root or Path()).absolute() for name, run in named.items()}
    root = Path(os.path.commonpath(list(roots.values())))
    return replace(
        first,
        name=Path(first.settings["model"]).name if first.settings else first.name.rpartition(": ")[2],
        source=", ".join(run.source for run in runs),
        merged_from=tuple(run.source for run in runs),
        origin="",
        benchmark=replace(
            first.benchmark,
            title=", ".join(named),
            subsets={name: subset for run in runs for name, subset in run.benchmark.subsets.items()},
            columns=("run", *(column for column in first.benchmark.columns if column != "run")),
        ),
        items=[_within(name, roots[name].relative_to(root), item) for name, run in named.items() for item in run.items],
        answers={f"{name}/{key}": own for name, run in named.items() for key, own in run.answers.items()},
        failures={f"{name}/{key}": own for name, run in named.items() for key, own in run.failures.items()},
        requests=sum(run.requests for run in runs),
        answered_by=sum((Counter(run.answered_by) for run in runs), Counter[str]()),
        cost_usd=total_usd(run.cost_usd for run in runs),
        unconfirmed_usd=total_usd(run.unconfirmed_usd for run in runs),
        notices=tuple(dict.fromkeys(notice for run in runs for notice in run.notices)),
        image_root=root,
        memory=[run.memory for run in runs],
        judged={},
    )


def _within(run: str, folder: Path, item: Item) -> Item:
    images = (
        replace(ref, name=(folder / ref.name).as_posix())
        if ref.is_file
        else replace(ref, table=ref.table and (folder / ref.table).as_posix())
        for ref in item.images
    )
    return replace(
        item,
        key=f"{run}/{item.key}",
        part_of=item.part_of and f"{run}/{item.part_of}",
        images=tuple(images),
        fields=item.fields | {"run": run},
    )


def _require_one_judge(runs: Sequence[RunData]) -> None:
    if len({run.source for run in runs}) < len(runs):
        raise SetupError(
            f"A ranking has one judge, and these are {len(runs)}. Name one --prediction-column; or blend them with "
            "`export --calibrate`, and rank that file's column 'calibrated'."
        )
    first, *others = runs
    for other in others:
        ours, theirs = _judge(first), _judge(other)
        differences = [name for name in ours if ours[name] != theirs[name]]
        if first.answered_by and other.answered_by and first.answered_by.keys() != other.answered_by.keys():
            differences.append("the version that the service answered as")
        asked, asked_too = _prompts(first), _prompts(other)
        if any(asked[key] != asked_too[key] for key in asked.keys() & asked_too.keys()):
            differences.append("the text that was sent")
        if differences:
            raise SetupError(
                f"A ranking has one judge and one wording, but {first.source} and {other.source} differ in "
                f"{', '.join(differences)}. Run each with the same flags, and add --fresh to ask again."
            )


def _judge(run: RunData) -> dict[str, object]:
    who = {name: run.settings.get(name) for name in ("provider", "model", "code", "revision")}
    return who | {name: value for name, value in asking_of(run).items() if name != "repeats"}


def _prompts(run: RunData) -> dict[str | None, set[str]]:
    """What was sent about each prompt's images. The key None has the text that every image got, if there is one."""
    texts = {item.prompt for item in run.items}
    found: dict[str | None, set[str]] = {None: texts} if len(texts) == 1 else {}
    for item in run.items:
        if item.cluster:
            found.setdefault(item.cluster, set()).add(item.prompt)
    return found
