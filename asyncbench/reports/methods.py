"""A paragraph for a paper's methods section. It says only what the runs' own records hold."""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime

from asyncbench.core.run_data import RunData
from asyncbench.core.text import said_once
from asyncbench.reports import latex, markdown
from asyncbench.reports.entries import Entry, Report
from asyncbench.reports.formatting import counted, credit, metric_name, one_line, percent
from asyncbench.reports.ranking import is_sample_unchecked
from asyncbench.reports.scores import unreadable_answers
from asyncbench.scoring.caveats import lone_candidates
from asyncbench.scoring.metrics import kind_of
from asyncbench.tasks.prompt_builder import PromptBuilder

_ESCAPES: dict[str, Callable[[str], str]] = {".tex": latex.paragraph, ".md": markdown.escaped}
_SETTINGS = {
    "temperature": "temperature {:g}",
    "max_tokens": "at most {:,} output tokens",
    "reasoning_effort": "reasoning effort {}",
    "image_detail": "image detail {}",
    "max_image_side": "images shrunk to at most {} pixels a side",
    "jpeg_quality": "JPEG quality {} for images that were shrunk or converted",
    "processor_option": "processor options {}",
    "dtype": "{} weights",
}
_OTHER_PROTOCOLS = ("prompt", "levels", "shots", "rotate_options")
_INTERVALS = {"correlation": "Student's on Fisher's z scale", "error": "Student's on a log scale", "share": "Wilson's"}
_METRICS = {
    "srcc": "Spearman's rank correlation (SRCC)",
    "plcc": "Pearson's correlation (PLCC)",
    "krcc": "Kendall's rank correlation (KRCC)",
    "rating_score": "the mean of Spearman's and Pearson's correlations",
    "mae": "the mean absolute error",
    "mse": "the mean squared error",
    "accuracy": "accuracy",
    "accuracy_both_orders": "the share of pairs that were judged rightly in both orders",
}


def to_methods(report: Report, suffix: str) -> str:
    """As plain text, unless the file's suffix is that of LaTeX or Markdown."""
    sentences = [
        *_data(report),
        *_models(report),
        *(sentence for say in (_settings, _wording, _asking) for sentence in _shared(report, say)),
        *_unreadable(report),
        *_shared(report, _gaps),
        *_statistics(report),
        f"Scores were computed with {credit(report.entries[0].result.versions)}.",
    ]
    return _ESCAPES.get(suffix.lower(), one_line)(" ".join(sentences).replace(".”.", ".”")) + "\n"


def what_was_asked(report: Report) -> list[str]:
    return [sentence.replace(".”.", ".”") for sentence in _shared(report, _wording)]


def _shared(report: Report, say: Callable[[Entry], Iterable[str]]) -> Iterator[str]:
    for sentence, names in said_once({entry.name: say(entry) for entry in report.entries}).items():
        yield f"For {_joined(names)}, {sentence[0].lower()}{sentence[1:]}" if names else sentence


def _data(report: Report) -> Iterator[str]:
    run_data, result = report.entries[0].run_data, report.entries[0].result
    benchmark, split = run_data.benchmark, run_data.settings.get("split")
    rows = len({item.part_of or item.key for item in run_data.items})
    source = _aside(
        benchmark.citation,
        f"{split} split" if split else "",
        f"revision {benchmark.revision}" if benchmark.revision else "",
    )
    subsets = f", scored on {_joined(result.subsets)}" if list(result.subsets) != ["all"] else ""
    yield f"We used {counted(rows, 'item')} of {benchmark.title}{source}{subsets}."
    if benchmark.protocol and run_data.settings:
        departs = any(entry.run_data.settings.get(name) for entry in report.entries for name in _OTHER_PROTOCOLS)
        yield "We departed from the benchmark's own protocol as described below." if departs else benchmark.protocol
    if result.truth_columns and report.truths:
        some = "" if report.truths == len(run_data.items) else f", known for {report.truths:,} of them,"
        lower = any(subset.lower_is_better for subset in benchmark.subsets.values())
        direction = ", where lower is better" if lower else ""
        yield f"The reference values{some} are from {_columns(result.truth_columns)}{direction}."
    if raters := {rater for own in run_data.ratings.values() for rater, _ in own if rater}:
        way = "ITU-T P.910's model" if run_data.options.get("consensus") == "p910" else "their mean"
        way = way if benchmark.metric == "srcc" else "majority"
        yield f"The answers of {counted(len(raters), 'rater')} were combined by {way}."
    if any(subset.drawn for subset in benchmark.subsets.values()):
        yield f"Each item is a pair drawn at random (seed {run_data.seed}), which the image with the better value wins."


def _models(report: Report) -> Iterator[str]:
    runs = [entry.run_data for entry in report.entries if entry.run_data.settings]
    if runs:
        moments = sorted(moment for run in runs for moment in run.period or ())
        days = dict.fromkeys(f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d}" for moment in moments[:1] + moments[-1:])
        when = f" {'between' if len(days) > 1 else 'on'} {' and '.join(days)} (UTC)" if days else ""
        yield f"We queried {_joined(map(_model, runs))}{when}."
    if tables := [entry.name for entry in report.entries if not entry.run_data.settings]:
        yield f"The answers of {_joined(tables)} were made elsewhere, and read from a table."


def _model(run: RunData) -> str:
    settings, several = run.settings, len(run.answered_by) > 1
    answered_by = [f"{name} in {count:,} replies" if several else name for name, count in run.answered_by.items()]
    return run.name + _aside(
        f"model {settings['model']}" if settings.get("model", run.name) != run.name else "",
        *(f"{name} {settings[name]}" for name in ("provider", "revision") if settings.get(name)),
        f"answered by {_joined(answered_by)}" if answered_by and answered_by != [settings.get("model")] else "",
    )


def _settings(entry: Entry) -> Iterator[str]:
    settings = entry.run_data.settings
    given = [name for name in _SETTINGS if settings.get(name) not in (None, {})]
    if settings.get("scorer"):
        given = [name for name in given if name not in ("temperature", "max_tokens")]
    sampling = [f"{name} {value:g}" for name, value in settings.get("sampling", {}).items()]
    if stated := [_SETTINGS[name].format(settings[name]) for name in given] + sampling:
        yield f"The settings were {_joined(stated)}."


def _wording(entry: Entry) -> Iterator[str]:
    run_data = entry.run_data
    if not run_data.settings or not run_data.items or run_data.settings.get("scorer"):
        return
    builder = PromptBuilder(run_data.benchmark, run_data.asking)
    questions = dict.fromkeys(builder.question(item, 0) for item in run_data.items)
    first = next(iter(questions))
    text = _quoted(" ".join(part if isinstance(part, str) else "[image]" for part in first.parts))
    if run_data.asking.system:
        yield f"The system prompt was {_quoted(run_data.asking.system)}."
    yield f"The prompt was {text}." if len(questions) == 1 else f"Prompts varied by item, and the first was {text}."
    if first.prefill:
        yield f"{'That' if len(questions) > 1 else 'Each'} reply was begun for the model with {_quoted(first.prefill)}."
    if shots := run_data.settings.get("shots"):
        yield f"Each request began with {counted(shots, 'worked example')}."


def _asking(entry: Entry) -> Iterator[str]:
    run_data = entry.run_data
    builder = PromptBuilder(run_data.benchmark, run_data.asking)
    if run_data.asking.levels:
        levels = next(filter(None, (builder.question(item, 0).levels for item in run_data.items)), ())
        named = _joined(levels) if len(levels) <= 10 else f"{levels[0]} to {levels[-1]}"
        yield f"Answers were read from the model's probabilities for the tokens {named}."
        if lone := lone_candidates(entry.outcomes):
            yield f"For {percent(lone)} of the replies the service gave only one candidate, its top choice."
    elif run_data.settings.get("scorer"):
        yield "Each score came from a linear model of a frozen image encoder's features, with no prompt."
    elif run_data.settings:
        rules = "the benchmark authors' rules" if entry.parser == "paper" else "fixed rules"
        yield f"Answers were parsed from the replies' text by {rules}."
    orders = {builder.task(item).variants(item) for item in run_data.items if builder.task(item).letters(item, 0)} - {1}
    if orders and run_data.settings:
        yield f"Each choice was offered in {'up to ' * (len(orders) > 1)}{max(orders)} orders."
    if run_data.repeats > 1:
        rated = any(isinstance(outcome.prediction, float) for outcome in entry.outcomes)
        yield f"Each request was made {run_data.repeats} times, and we took the {'mean' if rated else 'majority'}."


def _unreadable(report: Report) -> Iterator[str]:
    shares = []
    for entry in report.entries:
        unread, answers = unreadable_answers(entry.result)
        reasons = (f"{reason.replace('_', ' ')}: {count:,}" for reason, count in entry.result.unreadable.items())
        if unread:
            whose = f" from {entry.name}" * (len(report.entries) > 1)
            share = f"{percent(unread / answers)}; {', '.join(reasons)}"
            shares.append(f"{unread:,} of {counted(answers, 'answer')}{whose} ({share})")
    yield f"We could not read {_joined(shares)}." if shares else "No answer was unreadable."
    unscored = (
        each for entry in report.entries for each in entry.outcomes if each.reason and each.item.truth is not None
    )
    fates = {"is left out of the scores" if each.correct is None else "counts as wrong" for each in unscored}
    if fates:
        yield f"An item with no readable answer {' or '.join(sorted(fates))}{', by its kind' * (len(fates) > 1)}."


def _gaps(entry: Entry) -> Iterator[str]:
    counts = entry.result.counts
    if counts.failed:
        yield f"No reply came for {counted(counts.failed, 'item')}, which the scores leave out."
    if counts.pending:
        why = "the study stopped early" if entry.standing and entry.standing.stopped_early else "the run is unfinished"
        yield f"As {why}, the scores lack {counted(counts.pending, 'item')}."


def _statistics(report: Report) -> Iterator[str]:
    if report.ranking:
        ranking = report.ranking
        groups = f"{counted(len(ranking.groups), 'group')} in {_columns(ranking.columns)}"
        yield f"We ranked the {groups}, using {ranking.method.rstrip('.')}."
        if is_sample_unchecked(ranking):
            yield "The images that people rated are not known to be a random sample, so no winner is decided."
        return
    if not report.truths:
        return
    run_data, result, metric = report.entries[0].run_data, report.entries[0].result, report.metric
    averaged = sum(metric in scores.metrics for scores in result.subsets.values()) > 1
    mean = f", averaged over subsets{' within each domain and then over domains' * bool(result.domains)}" * averaged
    yield f"We report {_METRICS.get(metric) or metric_name(metric)}{mean}."
    first, clusters = run_data.items[0], {item.cluster or item.key for item in run_data.items}
    if PromptBuilder(run_data.benchmark, run_data.asking).task(first).ends(first):
        variance = "a variance that allows for pairs that share an image"
    else:
        unit = "item" if len(clusters) == len(run_data.items) else f"of {len(clusters):,} clusters of items"
        variance = f"the variance from a jackknife that leaves out one {unit} at a time"
    yield f"The 95% confidence intervals are {_INTERVALS[kind_of(metric)]}, with {variance}."
    if report.comparison and report.comparison.pairs:
        yield f"Models were compared on the items that both had scored, by a {report.comparison.method}."


def _joined(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def _columns(names: list[str]) -> str:
    return f"the {'columns' if names[1:] else 'column'} {_joined(map(_quoted, names))}"


def _aside(*facts: str) -> str:
    return f" ({', '.join(filter(None, facts))})" if any(facts) else ""


def _quoted(text: str) -> str:
    return f"“{' '.join(text.split())}”"
