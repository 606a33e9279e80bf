"""Writes the report files that the user named."""

from collections.abc import Sequence
from pathlib import Path

from asyncbench.config.options import Parser, ReportOptions
from asyncbench.core.evidence import Evidence
from asyncbench.core.results import Comparison, Ranking, Result
from asyncbench.reports.blocks import Block
from asyncbench.reports.comparison import breakdown_tables, describe_comparison, subset_table
from asyncbench.reports.entries import Entry, ranked_entries
from asyncbench.reports.latex import to_latex
from asyncbench.reports.markdown import to_markdown
from asyncbench.reports.ranking import describe_ranking, ranking_records
from asyncbench.reports.records import score_records
from asyncbench.reports.saving import replacing, write_csv
from asyncbench.reports.scores import describe_result


def write_reports(
    evidences: Sequence[Evidence],
    results: Sequence[Result],
    comparison: Comparison | None,
    options: ReportOptions,
    *,
    parser: Parser,
) -> None:
    """`results[i]` holds the scores of `evidences[i]`. No two have the same name."""
    entries = ranked_entries(evidences, results, comparison)
    metric = comparison.metric if comparison else results[0].metric
    sources = [evidence.source for evidence in evidences]

    def save(path: Path, text: str) -> None:
        with replacing(path, sources=sources) as draft:
            draft.write_text(text, encoding="utf-8")

    if options.csv:
        with replacing(options.csv, sources=sources) as draft:
            write_csv(draft, *score_records(entries, metric))
    if options.markdown:
        save(options.markdown, to_markdown(_blocks(entries, comparison)))
    if options.latex:
        save(options.latex, to_latex(entries, metric))
    if options.html:
        from asyncbench.reports.page import to_html

        save(options.html, to_html(entries, comparison, parser=parser))


def write_ranking(evidence: Evidence, ranking: Ranking, options: ReportOptions) -> None:
    """`ranking.columns` names the fields of the evidence's items that hold their groups."""
    if options.csv:
        with replacing(options.csv, sources=[evidence.source]) as draft:
            write_csv(draft, *ranking_records(ranking))
    if options.markdown:
        with replacing(options.markdown, sources=[evidence.source]) as draft:
            draft.write_text(to_markdown(describe_ranking(ranking)), encoding="utf-8")


def _blocks(entries: Sequence[Entry], comparison: Comparison | None) -> list[Block]:
    if comparison is None:
        return [block for entry in entries for block in describe_result(entry.result)]
    results = {entry.name: entry.result for entry in entries}
    *body, versions = describe_comparison(comparison)
    tables = [subset_table(results, comparison.metric), *breakdown_tables(results, comparison.metric)]
    return [*body, *filter(None, tables), versions]
