"""The command that has people rate a sample."""

from pathlib import Path
from typing import Unpack

from asyncbench.api.arguments import Source, data_of, keywords_of, narrowed, opened, runs_data_of
from asyncbench.api.keywords import SurveyKeywords
from asyncbench.config.options import LoadOptions, SourceOptions, SurveyOptions
from asyncbench.config.validation import flag
from asyncbench.core.errors import SetupError
from asyncbench.core.item_columns import Dataset, Items
from asyncbench.core.results import Result
from asyncbench.core.standings import Comparison
from asyncbench.core.surveys import Survey
from asyncbench.datasets.loading import load_dataset
from asyncbench.datasets.questionnaire import questionnaire
from asyncbench.store.folder import RunFolder, StudyFolder
from asyncbench.tables import Table
from asyncbench.tasks.wording import Wording


@keywords_of(SurveyOptions)
def survey(source: Source, **options: Unpack[SurveyKeywords]) -> Survey:
    """Write a page on which people rate a random sample. `source` is what `run` takes, or a run."""
    from asyncbench.reports.survey import write_survey

    checked = SurveyOptions.checked(options)
    data = source if isinstance(source, Result | Comparison) else data_of(source)
    if isinstance(data, Table) or (isinstance(data, str | Path) and not _holds_runs(Path(data))):
        loading = LoadOptions(**checked.model_dump(include=set(LoadOptions.model_fields) - {"limit"}))
        if isinstance(data, str) and not (Path(data).exists() or checked.group_column or checked.unrated):
            loading = loading.model_copy(update={"limit": checked.limit})  # Only the sample is downloaded.
        table = data if isinstance(data, Table) else str(data)
        dataset = load_dataset(table, loading, wording=Wording(loading, optional=True))
    else:
        dataset, checked = _of_run(source, checked)
    origin = str(data) if isinstance(data, str | Path) else ""
    asked = questionnaire(dataset, checked)
    return write_survey(asked, checked.html, source=origin, image_folder=checked.image_folder)


def _holds_runs(path: Path) -> bool:
    return RunFolder(path).exists() or StudyFolder(path).exists()


def _of_run(run: Source, options: SurveyOptions) -> tuple[Dataset, SurveyOptions]:
    """People are asked about the run's attributes, and see what its prompt says of each image, such as a caption."""
    if fixed := options.model_fields_set & {"pair", "draw_pairs", "data", "split"}:
        raise SetupError(f"{flag(min(fixed))} is for a table or a folder. A survey of a run shows the run's own items.")
    given = SourceOptions(
        **options.model_dump(include=set(SourceOptions.model_fields) - {"scale", "seed"}, exclude_unset=True)
    )
    run_data = narrowed(runs_data_of(opened([run], given), given)[0], options.subset)
    attributes, prompt = run_data.options.get("attribute", []), run_data.options.get("prompt") or ""
    if options.attribute or attributes:  # Of the prompt, only what tells of the image is then shown.
        prompt = prompt if attributes and "{" in prompt and "{attribute}" not in prompt else ""
    prompt = prompt if options.prompt is None else options.prompt
    root, items = run_data.image_root or Path(), Items.of(run_data.items)
    dataset = Dataset(benchmark=run_data.benchmark, items=items, rows=items, image_root=root, memory=run_data.memory)
    return dataset, options.model_copy(update={"attribute": options.attribute or attributes, "prompt": prompt})
