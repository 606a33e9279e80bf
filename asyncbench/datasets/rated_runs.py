"""People's ratings are joined to a run when it is scored. No request depends on them, so nothing is bought again."""

from dataclasses import replace
from pathlib import Path

from asyncbench.config.options import TRUTH_OPTIONS, LoadOptions, RankOptions, TableOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Notice
from asyncbench.core.run_data import Answer, RunData
from asyncbench.datasets.predictions import PEOPLE
from asyncbench.datasets.ratings import has_ratings, with_ratings


def with_peoples_ratings(run_data: RunData, flags: TableOptions | None = None) -> RunData:
    """With the truths of --truths or of each rater's own scores: as these flags say, or else as the run was told."""
    given = flags.model_dump(include=set(TRUTH_OPTIONS), exclude_unset=True) if flags else {}
    stored = {name: value for name, value in run_data.options.items() if name in LoadOptions.model_fields}
    if given.get("truths"):  # What the run was told of its own truths says nothing of these.
        stored = {name: value for name, value in stored.items() if name not in TRUTH_OPTIONS - {"image_column"}}
    options = LoadOptions.checked(stored | given)
    if not has_ratings(run_data.benchmark, options):
        return run_data
    run_data = run_data.in_memory()
    try:
        rated = with_ratings(list(run_data.items), run_data.benchmark, run_data.image_root or Path(), options)
    except SetupError as error:
        if given or not (stored.get("truths") or run_data.requests):  # What was paid for must always open.
            raise
        message = f"The run's own copy of the truths is used, since its raters' scores can't be read: {error}"
        return replace(run_data, notices=(*run_data.notices, Notice(code="stored_truths", message=message)))
    joined = replace(run_data, items=rated.items, benchmark=rated.benchmark, ratings=rated.answers)
    joined = replace(joined, options=run_data.options | options.model_dump(mode="json", include=set(TRUTH_OPTIONS)))
    before, after = (each.benchmark.subsets[rated.items[0].subset].truth_column for each in (run_data, joined))
    if run_data.settings or run_data.name != (before or PEOPLE) or not isinstance(flags, RankOptions):
        return joined
    # With no model, people's own ratings stand in the place of its answers.
    answers = {item.key: [Answer(value=item.truth)] for item in rated.items}
    return replace(joined, answers=answers, name=after or PEOPLE)
