"""From one model's evidence to its result."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from asyncbench.config.options import Parser
from asyncbench.core.evidence import Evidence, Outcome
from asyncbench.core.items import Notice, Scale
from asyncbench.core.results import Counts, Estimate, Result, Scores, Spread, Versions
from asyncbench.scoring.breakdowns import breakdown_fields, split
from asyncbench.scoring.caveats import failure_warnings, gap_warnings, partial_warning, sample_warnings
from asyncbench.scoring.item_scores import Sheet, tabulate
from asyncbench.scoring.metrics import (
    POOLED,
    Measurement,
    estimate,
    mean_measurement,
    measure,
    over_domains,
    pooled,
    shared_metrics,
    unit_of,
)
from asyncbench.scoring.outcomes import judge
from asyncbench.scoring.reply_checks import reply_warnings


@np.errstate(over="ignore", invalid="ignore")  # What overflows is reported as undefined.
def summarise(
    evidence: Evidence,
    *,
    by: Sequence[str] = (),
    parser: Parser = "robust",
    outcomes: list[Outcome] | None = None,
) -> Result:
    """Score a model. Pass `outcomes` if the evidence has been judged already, by the same parser."""
    benchmark = evidence.benchmark
    fields = breakdown_fields(benchmark, evidence.items, by)
    outcomes = judge(evidence, parser=parser) if outcomes is None else outcomes
    sheets = tabulate(evidence, outcomes)
    scorer = _Scorer(outcomes)

    subsets = {sheet.name: scorer.scores([sheet], domain=sheet.subset.domain) for sheet in sheets}
    lacking = [name for name in benchmark.subsets if name not in subsets]
    lacking += scorer.unscored(sheets)
    domains: dict[str, list[Sheet]] = defaultdict(list)
    for sheet in sheets:
        if sheet.subset.domain:
            domains[sheet.subset.domain].append(sheet)
    partial_domains = {benchmark.subsets[name].domain for name in lacking if name in benchmark.subsets}
    overall = scorer.estimates(sheets)
    questions = [sheet for sheet in sheets if "accuracy" in sheet.columns]
    if len(questions) > 1 or (questions and domains):
        overall[POOLED] = estimate(measure(pooled(questions, "accuracy"), "accuracy"), POOLED)

    warnings = [
        *benchmark.notices,
        *evidence.notices,
        *reply_warnings(evidence, outcomes),
        *failure_warnings(evidence),
        *gap_warnings(evidence, subsets),
        *sample_warnings(outcomes),
        *([partial_warning(lacking)] if lacking else []),
    ]
    breakdowns = {}
    for field in fields:
        parts, value_count = split(sheets, outcomes, field)
        breakdowns[field] = {label: _Scorer(outcomes).breakdown(own) for label, own in parts.items()}
        if value_count > len(parts):
            message = (
                f"'{field}' has {value_count:,} values, and only the {len(parts)} commonest are scored. "
                "Group its values in a column of their own, and pass that to --by."
            )
            warnings.append(Notice(code="many_values", message=message))

    counts = count(outcomes)
    verdicts = [verdict for outcome in outcomes for verdict in outcome.verdicts]
    return Result(
        run=evidence.source,
        name=evidence.name,
        benchmark=benchmark.name,
        title=benchmark.title,
        complete=is_complete(evidence),
        counts=counts,
        parse_failure_rate=parse_failure_rate(counts),
        requests=evidence.requests,
        cost_usd=evidence.cost_usd,
        unconfirmed_usd=evidence.unconfirmed_usd,
        metric=benchmark.metric,
        overall=overall,
        partial=bool(lacking),
        subsets=subsets,
        domains={name: scorer.scores(own, partial=name in partial_domains) for name, own in domains.items()},
        by=breakdowns,
        rules=dict(Counter(verdict.rule for verdict in verdicts if verdict.rule).most_common()),
        unreadable=dict(Counter(verdict.reason for verdict in verdicts if verdict.reason).most_common()),
        warnings=list(dict.fromkeys(warnings)),
        settings=evidence.settings,
        versions=Versions(parser=parser),
    )


def is_complete(evidence: Evidence) -> bool:
    lasting = {key for key, failure in evidence.failures.items() if failure.kind == "lasting"}
    return all(item.key in evidence.answers or item.key in lasting for item in evidence.items)


def count(outcomes: list[Outcome]) -> Counts:
    statuses: Counter[str] = Counter(outcome.status for outcome in outcomes)
    return Counts(items=len(outcomes), **statuses)


def parse_failure_rate(counts: Counts) -> float | None:
    unreadable = counts.unparsed + counts.refused + counts.truncated
    return unreadable / (unreadable + counts.scored) if unreadable + counts.scored else None


class _Scorer:
    """Scores groups of sheets, and measures each subset once however many groups it is in."""

    def __init__(self, outcomes: list[Outcome]) -> None:
        self._outcomes = outcomes
        self._measured: dict[tuple[str, str], Measurement | None] = {}

    def estimates(self, sheets: list[Sheet], *, pool_questions: bool = False) -> dict[str, Estimate]:
        estimates = {}
        for metric, own in shared_metrics(sheets).items():
            if pool_questions and metric.startswith("accuracy"):
                measurement = measure(pooled(own, metric), metric)
            else:
                parts = [(sheet, self._measure(sheet, metric)) for sheet in own]
                measurement = over_domains(parts, mean_measurement)
            estimates[metric] = estimate(measurement, metric)
        return estimates

    def unscored(self, sheets: list[Sheet]) -> list[str]:
        """The subsets that a mean of the main metrics leaves out."""
        having = shared_metrics(sheets)
        names = []
        for metric in ("srcc", "accuracy"):
            own = having.get(metric, [])
            undefined = [sheet.name for sheet in own if self._measure(sheet, metric) is None]
            names += undefined if len(undefined) < len(own) else []
        return names

    def breakdown(self, sheets: list[Sheet]) -> Scores:
        rated = [sheet for sheet in sheets if "truth" in sheet.columns]
        return self.scores(sheets, partial=bool(self.unscored(rated)), pool_questions=True)

    def scores(
        self,
        sheets: list[Sheet],
        *,
        domain: str | None = None,
        partial: bool = False,
        pool_questions: bool = False,
    ) -> Scores:
        outcomes = [self._outcomes[row] for sheet in sheets for row in sheet.rows.tolist()]
        counts = count(outcomes)
        chances = [
            1 / len(outcome.item.options)
            for outcome in outcomes
            if outcome.item.options and outcome.correct is not None
        ]
        return Scores(
            counts=counts,
            parse_failure_rate=parse_failure_rate(counts),
            metrics=self.estimates(sheets, pool_questions=pool_questions),
            spread=_spread(sheets, outcomes),
            without_truth=sum(outcome.item.truth is None for outcome in outcomes),
            chance=fmean(chances) if chances else None,
            scale=_scale(sheets, "mae"),
            truth_scale=_scale(sheets, "mae_truth_scale"),
            domain=domain,
            partial=partial,
        )

    def _measure(self, sheet: Sheet, metric: str) -> Measurement | None:
        if (sheet.name, metric) not in self._measured:
            self._measured[sheet.name, metric] = measure(sheet, metric)
        return self._measured[sheet.name, metric]


def _scale(sheets: list[Sheet], metric: str) -> Scale | None:
    own = shared_metrics(sheets).get(metric)
    return unit_of(own[0], metric) if own else None


def _spread(sheets: list[Sheet], outcomes: list[Outcome]) -> Spread:
    letters = Counter(outcome.prediction for outcome in outcomes if isinstance(outcome.prediction, str))
    choices = dict(sorted(letters.items()))
    ratings = np.array([o.prediction for o in outcomes if isinstance(o.prediction, int | float)], dtype=float)
    if not len(ratings) or len({sheet.scale for sheet in sheets if "truth" in sheet.columns}) > 1:
        return Spread(choices=choices)
    ratings.sort()
    sd = ratings.std(ddof=1) if len(ratings) > 1 else np.nan
    return Spread(
        mean=(ratings / len(ratings)).sum(),
        sd=sd if np.isfinite(sd) else None,
        min=ratings[0],
        median=ratings[len(ratings) // 2] / 2 + ratings[(len(ratings) - 1) // 2] / 2,
        max=ratings[-1],
        choices=choices,
    )
