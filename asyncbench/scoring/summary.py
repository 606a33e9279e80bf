"""From one model's evidence to its result."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from asyncbench.config.options import Parser
from asyncbench.core.evidence import Evidence, Outcome
from asyncbench.core.items import Notice, Scale
from asyncbench.core.messages import PERMANENT
from asyncbench.core.results import Counts, Estimate, Human, Result, Scores, Spread, Versions
from asyncbench.scoring.breakdowns import breakdown_fields, split
from asyncbench.scoring.caveats import (
    candidate_warnings,
    failure_warnings,
    gap_warnings,
    partial_warning,
    sample_warnings,
)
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
from asyncbench.scoring.published import published_for
from asyncbench.scoring.reply_checks import reply_warnings
from asyncbench.scoring.tabulation import tabulate
from asyncbench.tasks.item_scores import ItemScores
from asyncbench.tasks.script import Script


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
    tables = tabulate(evidence, outcomes)
    script = Script(benchmark, evidence.asking)
    scorer = _Scorer(script, outcomes)

    subsets = {
        table.name: scorer.scores([table], domain=table.subset.domain, human=human_in(evidence, table.name))
        for table in tables
    }
    lacking = [name for name in benchmark.subsets if name not in subsets]
    lacking += scorer.unscored(tables)
    domains: dict[str, list[ItemScores]] = defaultdict(list)
    for table in tables:
        if table.subset.domain:
            domains[table.subset.domain].append(table)
    partial_domains = {benchmark.subsets[name].domain for name in lacking if name in benchmark.subsets}
    overall = scorer.estimates(tables)
    questions = [table for table in tables if "accuracy" in table.columns]
    if len(questions) > 1 or (questions and domains):
        overall[POOLED] = estimate(measure(pooled(questions, "accuracy"), "accuracy"), POOLED)

    warnings = [
        *benchmark.notices,
        *evidence.notices,
        *reply_warnings(evidence, outcomes),
        *candidate_warnings(outcomes if evidence.asking.levels else ()),
        *failure_warnings(evidence),
        *gap_warnings(evidence, subsets),
        *sample_warnings(outcomes),
        *([partial_warning(lacking)] if lacking else []),
    ]
    breakdowns = {}
    for field in fields:
        parts, value_count = split(tables, outcomes, field)
        breakdowns[field] = {label: _Scorer(script, outcomes).breakdown(own) for label, own in parts.items()}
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
        published=published_for([evidence], list(overall)),
        rules=dict(Counter(verdict.rule for verdict in verdicts if verdict.rule).most_common()),
        unreadable=dict(Counter(verdict.reason for verdict in verdicts if verdict.reason).most_common()),
        warnings=list(dict.fromkeys(warnings)),
        settings=evidence.settings,
        versions=Versions(parser=parser),
    )


def human_in(evidence: Evidence, subset: str) -> Human | None:
    found = evidence.human.get(subset)
    return Human(one_rater=found[0], ceiling=found[1]) if found else None


def is_complete(evidence: Evidence) -> bool:
    permanent = {key for key, failure in evidence.failures.items() if failure.kind == PERMANENT}
    is_settled = all(item.key in evidence.answers or item.key in permanent for item in evidence.items)
    return is_settled and bool(evidence.answers)


def count(outcomes: list[Outcome]) -> Counts:
    statuses: Counter[str] = Counter(outcome.status for outcome in outcomes)
    return Counts(items=len(outcomes), **statuses)


def cost_per_1000_usd(evidence: Evidence, outcomes: list[Outcome]) -> float | None:
    """Of that many rows like these. Rented hardware has no cost for each reply, so the run's is shared out."""
    answered = [outcome for outcome in outcomes if outcome.answers]
    costs = [answer.cost_usd for outcome in answered for answer in outcome.answers]
    if not answered or (None in costs and evidence.cost_usd is None):
        return None
    share_usd = (evidence.cost_usd or 0) * len(answered) / len(evidence.answers)
    rows = len({outcome.item.part_of or outcome.item.key for outcome in answered})
    return 1000 * (share_usd if None in costs else sum(filter(None, costs))) / rows


def parse_failure_rate(counts: Counts) -> float | None:
    unreadable = counts.unparsed + counts.refused + counts.truncated
    return unreadable / (unreadable + counts.scored) if unreadable + counts.scored else None


class _Scorer:
    """Scores groups of tables, and measures each subset once however many groups it is in."""

    def __init__(self, script: Script, outcomes: list[Outcome]) -> None:
        self._script = script
        self._outcomes = outcomes
        self._measured: dict[tuple[str, str], Measurement | None] = {}

    def estimates(self, tables: list[ItemScores], *, pool_questions: bool = False) -> dict[str, Estimate]:
        estimates = {}
        for metric, own in shared_metrics(tables).items():
            if pool_questions and metric.startswith("accuracy"):
                measurement = measure(pooled(own, metric), metric)
            else:
                parts = [(table, self._measure(table, metric)) for table in own]
                measurement = over_domains(parts, mean_measurement)
            estimates[metric] = estimate(measurement, metric)
        return estimates

    def unscored(self, tables: list[ItemScores]) -> list[str]:
        """The subsets that a mean of the main metrics leaves out."""
        having = shared_metrics(tables)
        names = []
        for metric in ("srcc", "accuracy"):
            own = having.get(metric, [])
            undefined = [table.name for table in own if self._measure(table, metric) is None]
            names += undefined if len(undefined) < len(own) else []
        return names

    def breakdown(self, tables: list[ItemScores]) -> Scores:
        rated = [table for table in tables if "truth" in table.columns]
        return self.scores(tables, partial=bool(self.unscored(rated)), pool_questions=True)

    def scores(
        self,
        tables: list[ItemScores],
        *,
        domain: str | None = None,
        human: Human | None = None,
        partial: bool = False,
        pool_questions: bool = False,
    ) -> Scores:
        outcomes = [self._outcomes[row] for table in tables for row in table.rows.tolist()]
        counts = count(outcomes)
        judged = (outcome.item for outcome in outcomes if outcome.correct is not None)
        chances = [chance for item in judged if (chance := self._script.task(item).chance(item))]
        return Scores(
            counts=counts,
            parse_failure_rate=parse_failure_rate(counts),
            metrics=self.estimates(tables, pool_questions=pool_questions),
            spread=_spread(tables, outcomes),
            without_truth=sum(outcome.item.truth is None for outcome in outcomes),
            chance=fmean(chances) if chances else None,
            scale=_scale(tables, "mae"),
            truth_scale=_scale(tables, "mae_truth_scale"),
            domain=domain,
            human=human,
            partial=partial,
        )

    def _measure(self, table: ItemScores, metric: str) -> Measurement | None:
        if (table.name, metric) not in self._measured:
            self._measured[table.name, metric] = measure(table, metric)
        return self._measured[table.name, metric]


def _scale(tables: list[ItemScores], metric: str) -> Scale | None:
    own = shared_metrics(tables).get(metric)
    return unit_of(own[0], metric) if own else None


def _spread(tables: list[ItemScores], outcomes: list[Outcome]) -> Spread:
    letters = Counter(outcome.prediction for outcome in outcomes if isinstance(outcome.prediction, str))
    choices = dict(sorted(letters.items()))
    ratings = np.array([o.prediction for o in outcomes if isinstance(o.prediction, int | float)], dtype=float)
    if not len(ratings) or len({table.scale for table in tables if "truth" in table.columns}) > 1:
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
