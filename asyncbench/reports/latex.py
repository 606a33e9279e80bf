"""Booktabs tables for a paper: a row a model, and the columns that the benchmark's own paper has."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from asyncbench.core.results import Scores, Versions
from asyncbench.reports.blocks import Table
from asyncbench.reports.entries import Entry, Report
from asyncbench.reports.formatting import credit, metric_name, number, one_line, percent
from asyncbench.reports.published import is_sample, published_table
from asyncbench.reports.ranking import groups_table, ranking_title
from asyncbench.reports.scores import overall_scores, parts, scale_notes
from asyncbench.scoring.metrics import LOWER_IS_BETTER, POOLED

_MOST_FIGURES = 12
_MANY_UNREAD = 0.05

_SPECIALS = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    # Braces keep these from being read as an argument of \\, or from joining into a ligature.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "^": r"\^{}",
    "~": r"\~{}",
    "`": r"\`{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
_BUILT_IN = "ßøØæÆœŒłŁ–—‘’“”"
_MARKS = {
    r"\dagger": f"At least {_MANY_UNREAD:.0%} of the items had no readable answer.",
    r"\ast": "A mean over fewer sets than the benchmark has.",
    r"\ddagger": "Stopped early, so scored on fewer items.",
    r"\S": "Run on a sample of the items.",
    r"\circ": "Some items have no reply, and are in no score.",
}

_ANYSCRIPT = r"\providecommand{\anyscript}[2]{\ifdefined\Umathcode#1\else#2\fi}"
_TABLE = r"""% Needs \usepackage{{booktabs}}. With graphicx, a wide table shrinks to fit.
\begin{{table*}}[t]
\providecommand{{\resizebox}}[3]{{#3}}
{anyscript}
\centering\small\setlength{{\tabcolsep}}{{4pt}}
\caption{{{caption}}}
\smallskip
\resizebox{{\ifdim\width>\linewidth\linewidth\else\width\fi}}{{!}}{{%
\begin{{tabular}}{{l{alignment}}}
\toprule
{head}
\midrule
{body}
\bottomrule
\end{{tabular}}}}
\par\smallskip
\parbox{{\linewidth}}{{\footnotesize {notes}}}
\end{{table*}}
"""


@dataclass(frozen=True)
class _Column:
    group: str
    heading: str
    metrics: tuple[str, ...]
    scores: list[Scores | None]
    """One for each model."""


def to_latex(report: Report) -> str:
    if ranking := report.ranking:
        return _plain_table(groups_table(ranking), f"{ranking_title(ranking)}.", ranking.versions)
    entries, metric = report.entries, report.metric
    title = entries[0].run_data.benchmark.title
    sections = [(title, _subset_columns(entries))]
    for field in dict.fromkeys(field for entry in entries for field in entry.result.by):
        groups = [entry.result.by.get(field, {}) for entry in entries]
        shown = "accuracy" if metric == POOLED else metric
        columns = [
            _Column("", value, (shown,), [found.get(value) for found in groups])
            for value in dict.fromkeys(value for found in groups for value in found)
        ]
        sections.append((f"{title}, by {field}", columns))
    tables = [_table(name, part, report) for name, columns in sections for part in _split(columns)]
    if quoted := published_table(report.results, lambda value, name: figure(value, name).replace("$-$", "-")):
        caption = f"{title}, beside published figures.{' Accuracies are in percent.' * metric.startswith('accuracy')}"
        tables.append(_plain_table(quoted, caption, entries[0].result.versions))
    return "\n".join(tables)


def paragraph(text: str) -> str:
    body = escaped(text)
    return f"{_ANYSCRIPT}%\n{body}" if r"\anyscript{" in body else body


def framed(caption: str, alignment: str, head: Iterable[str], body: Sequence[str], notes: Sequence[str]) -> str:
    """All but the caption is LaTeX already. The marks in the body are explained before the last note."""
    explained = (f"$^{mark}${escaped(meaning)}" for mark, meaning in _MARKS.items() if mark in "".join(body))
    return _TABLE.format(
        anyscript=_ANYSCRIPT,
        caption=escaped(caption),
        alignment=alignment,
        head="\n".join(head),
        body="\n".join(body),
        notes="\n".join([*notes[:-1], *explained, notes[-1]]),
    )


def _plain_table(table: Table, caption: str, versions: Versions) -> str:
    columns = table.columns()
    texts = zip(*([f"{cell.text} {cell.aside}".strip() for cell in cells] for _, cells in columns), strict=True)
    body = [row([*map(escaped, (line.label, *own))]) for line, own in zip(table.rows, texts, strict=True)]
    head = row([escaped(name) for name in (table.header[0], *(name for name, _ in columns))])
    notes = [*map(escaped, (*table.notes, f"Scored by {credit(versions)}."))]
    return framed(caption, "r" * len(columns), [head], body, notes)


def _split(columns: Sequence[_Column]) -> Iterator[list[_Column]]:
    """Into tables that can still be read in print. The columns under one heading stay together."""
    part: list[_Column] = []
    for _, members in groupby(columns, key=lambda column: column.group or column.heading):
        group = list(members)
        if part and sum(len(column.metrics) for column in part + group) > _MOST_FIGURES:
            yield part
            part = []
        part += group
    if part:
        yield part


def _subset_columns(entries: Sequence[Entry]) -> list[_Column]:
    benchmark = entries[0].run_data.benchmark
    found = [{(name, mean): scores for name, scores, mean in parts(e.result, overall=False)} for e in entries]
    columns = []
    for name, is_mean in dict.fromkeys(key for own in sorted(found, key=len, reverse=True) for key in own):
        scores = [own.get((name, is_mean)) for own in found]
        some = next(filter(None, scores))
        if "accuracy" in some.metrics:
            columns.append(_Column("", name, ("accuracy",), scores))
        elif any(subset.domain for subset in benchmark.subsets.values()):
            domain = name.removesuffix(" mean") if is_mean else some.domain or ""
            columns.append(_Column(domain, "Avg." if is_mean else name, benchmark.paper_metrics, scores))
        else:
            columns += [_Column(name, metric_name(each), (each,), scores) for each in benchmark.paper_metrics]
    return columns


def _table(caption: str, columns: Sequence[_Column], report: Report) -> str:
    entries, metric, comparison = report.entries, report.metric, report.comparison
    overall = _Column("", "", (metric,), [overall_scores(entry.result) for entry in entries])
    lines = [
        [
            escaped(entry.name) + marks(gaps(entry, report)),
            *(_cell(column, place, may_win=_may_win(entry, report)) for column in columns),
            _cell(overall, place, may_win=not comparison or entry.name == comparison.winner) + _interval(entry, metric),
            escaped(percent(entry.result.parse_failure_rate)),
        ]
        for place, entry in enumerate(entries)
    ]
    body = [row(line) for line in lines]
    chances = [next(filter(None, column.scores)).chance for column in columns]
    if any(chances):
        body += [r"\midrule", row(["Chance", *(figure(chance, "accuracy") for chance in chances), "", ""])]
    measures = dict.fromkeys("/".join(map(legend, column.metrics)) for column in columns)
    notes = [
        f"Overall: {escaped(legend(metric))}, with its 95\\% interval.",
        *(map(escaped, scale_notes(entries[0].result)[:1]) if "MAE" in measures else ()),
        "Unread: the share of answered items that have no readable answer.",
        f"Scored by {escaped(credit(entries[0].result.versions))}.",
    ]
    return framed(f"{', '.join(measures)} on {caption}.", "c" * len(columns) + "cr", _head(columns), body, notes)


def legend(metric: str) -> str:
    return f"{metric_name(metric)} (%)" if metric.startswith("accuracy") else metric_name(metric)


def _head(columns: Sequence[_Column]) -> Iterator[str]:
    if {column.group for column in columns} - {"", "all"}:
        spans, rules, first = [], [], 2
        for group, members in groupby(columns, key=lambda column: column.group):
            count = len(list(members))
            spans.append(rf"\multicolumn{{{count}}}{{c}}{{{escaped(group)}}}")
            rules.append(rf"\cmidrule(lr){{{first}-{first + count - 1}}}")
            first += count
        yield row(["", *spans, "", ""])
        yield " ".join(rules)
    yield row(["Model", *(escaped(column.heading) for column in columns), "Overall", "Unread"])


def row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _may_win(entry: Entry, report: Report) -> bool:
    """A column's best figure is bold only where the verdict is decided, and is not in doubt of this model's score."""
    comparison, standing = report.comparison, entry.standing
    if comparison is None or standing is None or entry.name == comparison.winner:
        return True
    is_whole = entry.result.complete and len(entry.run_data.items) == comparison.items
    return comparison.decided and is_whole and not standing.doubt


def gaps(entry: Entry, report: Report) -> dict[str, bool]:
    """Whether each mark for a score that rests on fewer items applies."""
    counts = entry.result.counts
    early = entry.standing is not None and entry.standing.stopped_early
    lacking = counts.failed > 0 or (counts.pending > 0 and not early)
    return {r"\ddagger": early, r"\S": is_sample(entry.run_data, report.comparison), r"\circ": lacking}


def _cell(column: _Column, place: int, *, may_win: bool) -> str:
    if (scores := column.scores[place]) is None:
        return "--"
    figures = []
    for metric in column.metrics:
        values = [_value(other, metric) for other in column.scores]
        known = [value for value in values if value is not None]
        best = (min if metric in LOWER_IS_BETTER else max)(known) if may_win and len(known) > 1 else None
        text = figure(values[place], metric)
        figures.append(rf"\textbf{{{text}}}" if best is not None and text == figure(best, metric) else text)
    many_unread = (scores.parse_failure_rate or 0) >= _MANY_UNREAD
    return "/".join(figures) + marks({r"\dagger": many_unread, r"\ast": scores.partial})


def _value(scores: Scores | None, metric: str) -> float | None:
    return scores.metrics[metric].value if scores and metric in scores.metrics else None


def _interval(entry: Entry, metric: str) -> str:
    # A comparison widens the interval of a model that a study looked at several times.
    estimate = entry.standing or entry.result.overall.get(metric)
    if estimate is None or estimate.low is None or estimate.high is None:
        return ""
    return rf"\enspace{{\scriptsize[{figure(estimate.low, metric)}, {figure(estimate.high, metric)}]}}"


def figure(value: float | None, metric: str) -> str:
    if value is None:
        return "--"
    return f"{100 * value:.1f}" if metric.startswith("accuracy") else number(value).replace("-", "$-$")


def marks(each: dict[str, bool]) -> str:
    shown = "".join(mark for mark, applies in each.items() if applies)
    # With no width of their own, the marks leave the figures in line.
    return rf"\rlap{{$^{{{shown}}}$}}" if shown else ""


def escaped(text: str) -> str:
    pieces = []
    for known, run in groupby(unicodedata.normalize("NFC", one_line(text)), key=lambda c: bool(_spelt(c))):
        characters = "".join(run)
        if known:
            pieces.append(re.sub("-(?=-)", "-{}", "".join(map(_spelt, characters))))
        else:
            # pdfLaTeX stops at a character that it has no font for, so it is given code points instead.
            points = " ".join(f"U+{ord(character):04X}" for character in characters)
            pieces.append(rf"\anyscript{{{characters}}}{{[{points}]}}")
    return "".join(pieces)


def _spelt(character: str) -> str:
    """As every LaTeX can set it, or else nothing."""
    if character.isascii() or character in _BUILT_IN:
        return _SPECIALS.get(character, character)
    base, *accents = list(unicodedata.normalize("NFD", character))
    if base.isascii() and base.isalpha() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{base}}}"
    return ""
