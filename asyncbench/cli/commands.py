"""The commands. Their flags are the fields of the option classes, and their work is imported only when it runs."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

import asyncbench
from asyncbench.cli.flags import GROUPS, flags_of
from asyncbench.cli.output import show, show_gated, show_list
from asyncbench.config.options import (
    CompareOptions,
    ExportOptions,
    RankOptions,
    ResumeOptions,
    RunOptions,
    ScoreOptions,
    ShowOptions,
    StatusOptions,
    StudyOptions,
    SurveyOptions,
    TuneOptions,
)
from asyncbench.core.results import Result

_FEW_ITEMS = 5
"""A run of so few is a trial, whose replies the user wants to read."""

Json = Annotated[bool, Parameter(help="Print the result as one JSON object.", group=GROUPS["Output"])]
Benchmark = Annotated[
    str,
    Parameter(
        help="A name that `benchmarks` lists, a benchmark's TOML file, a table, a folder of images, or a Hub address."
    ),
]

app = App(
    name="asyncbench",
    help=asyncbench.__doc__,
    help_format="plaintext",
    version=lambda: asyncbench.__version__,
    default_parameter=Parameter(negative=(), show_default=False),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
app.register_install_completion_command(add_to_startup=False)


@app.command(sort_key=0)
@flags_of(RunOptions)
def run(benchmark: Benchmark = "starter", /, *, json: Json = False, **flags: Any) -> int:
    """Ask one model about every image, and score it. The same command again resumes."""
    from asyncbench.api.asking import run_in
    from asyncbench.cli.signals import drive

    def report(result: Result) -> None:
        show(result, as_json=json)
        if not json and 0 < len({item.part_of or item.key for item in result._runs_data[0].items[:1000]}) <= _FEW_ITEMS:
            show(asyncbench.show(result, parser=flags.get("parser", "robust")), as_json=False)

    return drive(lambda context: run_in(context, benchmark, flags), report)


@app.command(sort_key=1)
@flags_of(RunOptions)
def plan(benchmark: Benchmark = "starter", /, *, json: Json = False, **flags: Any) -> None:
    """Check the data, and print requests, cost and time. Takes run's arguments or a study file. Sends nothing."""
    show(asyncbench.plan(benchmark, **flags), as_json=json)


@app.command(sort_key=2)
@flags_of(ResumeOptions)
def resume(run: Path, /, *, json: Json = False, **flags: Any) -> int:
    """Carry on a run or a study from its folder alone."""
    from asyncbench.api.asking import resume_in
    from asyncbench.cli.signals import drive

    return drive(lambda context: resume_in(context, run, flags), partial(show, as_json=json))


@app.command(sort_key=3)
@flags_of(StatusOptions)
def status(run: Path | None = None, /, *, json: Json = False, **flags: Any) -> None:
    """List the runs and total their cost, or show one: progress, spending, and why it stopped. Works while it runs."""
    show(asyncbench.status(run, **flags), as_json=json)


@app.command(sort_key=4)
@flags_of(ScoreOptions)
def score(run_or_file: Path, /, *, json: Json = False, **flags: Any) -> None:
    """Score a run again, offline, or a table of predictions or replies made elsewhere."""
    show(asyncbench.score(run_or_file, **flags), as_json=json)


@app.command(name="show", sort_key=4.5)
@flags_of(ShowOptions)
def show_items(run: Path, item: str | None = None, /, *, json: Json = False, **flags: Any) -> None:
    """Print what was sent and what came back. ITEM is a key, or part of an image's name."""
    show(asyncbench.show(run, item, **flags), as_json=json)


@app.command(sort_key=5)
@flags_of(StudyOptions)
def study(file: Path, /, *, json: Json = False, **flags: Any) -> int:
    """Run a TOML file's models on the same items under one budget, then compare them."""
    from asyncbench.api.asking import study_in
    from asyncbench.cli.signals import drive

    return drive(lambda context: study_in(context, file, flags), partial(show, as_json=json))


@app.command(sort_key=6)
@flags_of(CompareOptions)
def compare(*runs_or_files: Path, json: Json = False, **flags: Any) -> int:
    """Rank runs, a study, or tables of predictions, with paired intervals."""
    return show_gated(asyncbench.compare(*runs_or_files, **flags), as_json=json)


@app.command(sort_key=6.5)
@flags_of(RankOptions)
def rank(run_or_file: Path, /, *more: Path, json: Json = False, **flags: Any) -> int:
    """Rank what made the images, such as generators, by ratings or by votes between pairs. Each run may be one."""
    return show_gated(asyncbench.rank(run_or_file, *more, **flags), as_json=json)


@app.command(sort_key=6.7)
@flags_of(SurveyOptions)
def survey(source: str, /, *, json: Json = False, **flags: Any) -> None:
    """Write a page on which people rate a random sample of a run, a table or a folder. --truths reads their files."""
    show(asyncbench.survey(source, **flags), as_json=json)


@app.command(sort_key=7)
@flags_of(ExportOptions)
def export(run: Path, /, *more: Path, json: Json = False, **flags: Any) -> None:
    """Write runs, a study or tables as a row an item, with each model's answer. --calibrate blends several."""
    show(asyncbench.export([run, *more], **flags), as_json=json)


@app.command(sort_key=8)
@flags_of(TuneOptions)
def tune(benchmark: Benchmark, /, *, json: Json = False, **flags: Any) -> None:
    """Fit a scorer to ratings or to a run, or fine-tune a local model. Its folder then serves as --model."""
    show(asyncbench.tune(benchmark, **flags), as_json=json)


@app.command(sort_key=9)
def providers(*, json: Json = False) -> None:
    """List the services, and which keys are set."""
    rows = asyncbench.list_providers()
    columns = {
        "Provider": [row["name"] for row in rows],
        "Default model": [row["default_model"] or "" for row in rows],
        "Key": [_key_state(row) for row in rows],
    }
    show_list("providers", rows, columns, as_json=json)


@app.command(sort_key=10)
def benchmarks(*, json: Json = False) -> None:
    """List the built-in benchmarks, and where their data comes from."""
    rows = asyncbench.list_benchmarks()
    columns = {
        "Benchmark": [row["name"] for row in rows],
        "About": [f"{row['description']}\nSubsets: {', '.join(row['subsets'])}\nData: {row['data']}\n" for row in rows],
    }
    show_list("benchmarks", rows, columns, as_json=json)


def _key_state(provider: dict[str, Any]) -> str:
    if provider["key_program"] and not provider["key_set"]:
        return " or ".join([*provider["key_variables"][:1], f"from {provider['key_program']}"])
    if not provider["key_variables"]:
        return "none needed"
    state = "set" if provider["key_set"] else "not set" if provider["key_required"] else "optional"
    return f"{provider['key_variables'][0]}: {state}"
