"""The `survey` command that would collect what an undecided ranking or comparison lacks."""

import shlex
from pathlib import Path
from typing import Any

from asyncbench.config.options import TRUTH_OPTIONS, ScoreOptions
from asyncbench.config.validation import as_flags
from asyncbench.core.standings import Comparison, Ranking
from asyncbench.tasks.stray_ratings import likeliest_scale

_FEWEST_A_GROUP = 10
_SAMPLE_IN_DOUBT = ("ratings_not_random", "sample_unchecked")


def survey_command(subject: Comparison | Ranking, options: ScoreOptions) -> str | None:
    """None where the verdict stands, where every item is rated, or where there are no images to show."""
    run_data = min(subject._runs_data, key=lambda each: not each.settings)
    is_checked = any(item.has_truth for item in run_data.items)
    unrated = [item for item in run_data.items if not item.has_truth and item.images and not item.options]
    if (subject.decided and is_checked) or not unrated or not Path(run_data.source).exists():
        return None
    if unrated[0].task == "pair" and not run_data.settings:
        return None
    about = run_data.benchmark.subsets[unrated[0].subset]
    reading = TRUTH_OPTIONS if options.truths or not run_data.settings else set()
    flags: dict[str, Any] = options.model_dump(include={*reading, "images"}, exclude_defaults=True)
    if not run_data.settings:  # A table of predictions doesn't say what was asked.
        is_named = about.truth_column not in (None, "score") and "*" not in str(about.truth_column)
        flags = {"attribute": about.truth_column if is_named else "quality", **flags}
        flags["subset_column"] = options.subset_column
    if ratings := [item.truth for item in run_data.items if isinstance(item.truth, float)]:
        flags["scale"] = [f"{end:g}" for end in about.truth_scale or likeliest_scale(min(ratings), max(ratings))]
    # More ratings can't mend a sample that was picked, so it is drawn afresh.
    adds = is_checked and not any(notice.code in _SAMPLE_IN_DOUBT for notice in subject.warnings)
    if isinstance(subject, Ranking):
        flags["group_column"] = subject.columns
        if subject.more_ratings and adds:
            flags["limit"] = max(_FEWEST_A_GROUP, *(group.more_ratings or 0 for group in subject.groups))
    flags |= {"subset": [] if unrated[0].part_of else getattr(options, "subset", []), "unrated": adds}
    return shlex.join(["asyncbench", "survey", run_data.source, *as_flags(flags), "--html", "survey.html"])
