"""Writes the report files that the user named."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from asyncbench.config.options import Parser, ReportOptions
from asyncbench.core.items import Notice
from asyncbench.core.results import Result, ScoredColumns
from asyncbench.core.run_data import RunData
from asyncbench.core.standings import Comparison, MainTable, Ranking
from asyncbench.reports.blocks import Block, Line
from asyncbench.reports.comparison import breakdown_tables, describe_comparison, subset_table
from asyncbench.reports.entries import Entry, Report
from asyncbench.reports.latex import to_latex
from asyncbench.reports.main_table import describe_main_table
from asyncbench.reports.main_table_latex import main_table_latex
from asyncbench.reports.markdown import to_markdown
from asyncbench.reports.methods import to_methods
from asyncbench.reports.published import published_table
from asyncbench.reports.ranking import describe_ranking
from asyncbench.reports.records import main_table_records, report_records, write_records
from asyncbench.reports.saving import Drafting, replacing
from asyncbench.reports.scores import describe_columns, describe_result
from asyncbench.scoring.summary import summarise

_MOST_PAIRS = 500


def write_reports(
    runs_data: Sequence[RunData],
    results: Sequence[Result],
    subject: Comparison | Ranking | None,
    options: ReportOptions,
    *,
    parser: Parser,
) -> list[Notice]:
    """Returns what the files could not show. `results[i]` holds the scores of `runs_data[i]`, whose names differ."""
    report = _report(runs_data, results, subject, parser)
    drafting = _drafting(runs_data)
    if options.csv:
        with drafting(options.csv, kind=".csv") as draft:
            write_records(draft, report_records(report), results[0].versions)
    if options.markdown:
        _save(drafting, options.markdown, ".md", to_markdown(_blocks(report)))
    if options.latex:
        _save(drafting, options.latex, ".tex", to_latex(report))
    if options.methods:
        _save(drafting, options.methods, ".txt", to_methods(report, options.methods.suffix))
    notices = []
    if options.html or options.figures:
        from asyncbench.reports import charts, drawing, figures, page  # Matplotlib is slow to import.

        with drawing.house_style():
            drawn = charts.charts_of(report)
            if options.figures:
                notices += figures.write_figures(drawn, options.figures, drafting)
            if options.html:
                text, unshown = page.to_html(report, _blocks(report), drawn, options.html)
                _save(drafting, options.html, ".html", text)
                notices += unshown
    return notices


def write_main_table(table: MainTable, options: ReportOptions, *, parser: Parser) -> list[Notice]:
    """The page and the Markdown go on to each benchmark's own tables, and its figures go in a folder of its name."""
    drafting, blocks = _drafting(table._runs_data), describe_main_table(table)
    reports = {
        name: _report(own._runs_data, [summarise(each, parser=parser) for each in own._runs_data], own, parser)
        for name, own in table.benchmarks.items()
    }
    if options.csv:
        with drafting(options.csv, kind=".csv") as draft:
            write_records(draft, main_table_records(table), table.versions)
    if options.markdown:
        own = (block for name, report in reports.items() for block in (Line(name, "heading"), *_blocks(report)[1:]))
        _save(drafting, options.markdown, ".md", to_markdown([*blocks, *own]))
    if options.latex:
        _save(drafting, options.latex, ".tex", main_table_latex(table, reports))
    if options.methods:
        paragraphs = (to_methods(report, options.methods.suffix) for report in reports.values())
        _save(drafting, options.methods, ".txt", "\n".join(paragraphs))
    notices = []
    if options.html or options.figures:
        from asyncbench.reports import charts, drawing, figures, page

        with drawing.house_style():
            if options.html:
                parts = {name: (_blocks(report), charts.leading_charts(report)) for name, report in reports.items()}
                _save(drafting, options.html, ".html", page.main_table_html(table, blocks, parts))
            if folder := options.figures:
                for name, report in reports.items():
                    notices += figures.write_figures(charts.charts_of(report), folder / Path(name).name, drafting)
    return notices


def _drafting(runs_data: Sequence[RunData]) -> Drafting:
    return partial(replacing, sources=[source for each in runs_data for source in each.merged_from or [each.source]])


def _save(drafting: Drafting, path: Path, kind: str, text: str) -> None:
    with drafting(path, kind=kind) as draft:
        draft.write_text(text, encoding="utf-8")


def _report(
    runs_data: Sequence[RunData], results: Sequence[Result], subject: Comparison | Ranking | None, parser: Parser
) -> Report:
    pairs = {run_data.name: (run_data, result) for run_data, result in zip(runs_data, results, strict=True)}
    if isinstance(subject, Comparison):
        return Report([Entry(*pairs[model.name], model, parser) for model in subject.models], comparison=subject)
    report = Report([Entry(*pair, None, parser) for pair in pairs.values()], ranking=subject)
    if subject and not runs_data[0].settings and results[0].truth_columns == [subject.name]:
        # People's own votes or ratings were ranked. That they agree with themselves is not worth showing.
        alone = replace(runs_data[0], items=[replace(item, truth=None) for item in runs_data[0].items])
        return Report([Entry(alone, summarise(alone), None, parser)], ranking=subject)
    return report


def _blocks(report: Report) -> list[Block]:
    """What the terminal shows, with what a file has room for as well."""
    if report.ranking:
        return describe_ranking(report.ranking, most_pairs=_MOST_PAIRS)
    if report.comparison is None:
        first, *others = report.results.values()
        return describe_columns(ScoredColumns(columns=report.results)) if others else describe_result(first)
    unquoted = report.comparison.model_copy(update={"published": []})
    *body, versions = describe_comparison(unquoted, most_pairs=_MOST_PAIRS)
    tables = [subset_table(report.results, report.metric), *breakdown_tables(report.results, report.metric)]
    return [*body, *filter(None, [published_table(report.results), *tables]), versions]
