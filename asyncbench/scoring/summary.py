"""From one model's replies to its result."""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from statistics import fmean

import numpy as np

from asyncbench.config.options import Parser
from asyncbench.core.item_columns import Items
from asyncbench.core.items import Notice, Scale, Subset
from asyncbench.core.messages import PERMANENT
from asyncbench.core.progress import tracked
from asyncbench.core.results import Counts, Estimate, Human, Result, Scores, Spread, Versions
from asyncbench.core.run_data import Outcome, RunData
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
    shared_metrics,
    unit_of,
)
from asyncbench.scoring.orders import ORDER, sensitivity
from asyncbench.scoring.outcomes import outcomes_of
from asyncbench.scoring.published import published_for
from asyncbench.scoring.raters import panel
from asyncbench.scoring.reply_checks import reply_warnings
from asyncbench.scoring.tabulation import merge_clusters, tabulate
from asyncbench.scoring.tally import Kind, Tally, statuses_of
from asyncbench.tasks.item_scores import UNREADABLE, ItemScores, column, joined


@np.errstate(over="ignore", invalid="ignore")  # What overflows is reported as undefined.
def summarise(run_data: RunData, *, by: Sequence[str] = (), parser: Parser = "robust") -> Result:
    """Score a model, in one pass over its items."""
    benchmark = run_data.benchmark
    fields = breakdown_fields(benchmark, run_data.items, by)
    tally = Tally(run_data)
    outcomes = tracked(outcomes_of(run_data, parser=parser), "Reading the replies", len(run_data.items))
    tables = tabulate(run_data, tally.counting(outcomes))
    merge_clusters(tables)
    scorer = _Scorer(tally)

    subsets = {
        table.name: scorer.scores([table], domain=table.subset.domain, human=human_in(run_data, table.name, parser))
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
        overall[POOLED] = estimate(measure(joined(questions), "accuracy"), POOLED)

    warnings = [
        *benchmark.notices,
        *run_data.notices,
        *reply_warnings(run_data, tally.sample, tally.rules + tally.reasons),
        *candidate_warnings(tally.sample if run_data.asking.levels else ()),
        *failure_warnings(run_data),
        *gap_warnings(run_data, subsets),
        *sample_warnings(tables),
        *([partial_warning(lacking)] if lacking else []),
    ]
    breakdowns = {}
    for field in fields:
        parts, value_count = split(tables, run_data.items, field)
        breakdowns[field] = {label: _Scorer(tally).breakdown(own) for label, own in parts.items()}
        if value_count > len(parts):
            message = (
                f"'{field}' has {value_count:,} values, and only the {len(parts)} commonest are scored. "
                "Group its values in a column of their own, and pass that to --by."
            )
            warnings.append(Notice(code="many_values", message=message))

    statuses = statuses_of(tally.kinds())
    counts = Counts(items=statuses.total(), **statuses)
    return Result(
        run=run_data.source,
        name=run_data.name,
        benchmark=benchmark.name,
        title=benchmark.title,
        truth_columns=truth_columns(run_data, subsets),
        complete=is_complete(run_data, counts),
        counts=counts,
        parse_failure_rate=parse_failure_rate(statuses),
        requests=run_data.requests,
        cost_usd=run_data.cost_usd,
        unconfirmed_usd=run_data.unconfirmed_usd,
        metric=benchmark.metric,
        overall=overall,
        partial=bool(lacking),
        subsets=subsets,
        domains={name: scorer.scores(own, partial=name in partial_domains) for name, own in domains.items()},
        by=breakdowns,
        distortions={table.name: sensitivity(table) for table in tables if "level" in table.columns},
        published=published_for([run_data], list(overall)),
        rules=dict(tally.rules.most_common()),
        unreadable=dict(tally.reasons.most_common()),
        warnings=list(dict.fromkeys(warnings)),
        settings=run_data.settings,
        versions=Versions(parser=parser),
    )


def human_in(run_data: RunData, subset: str, parser: Parser) -> Human | None:
    outcomes = outcomes_of(run_data, parser=parser) if run_data.ratings else ()
    by_raters = {key for key, own in run_data.ratings.items() if any(rater for rater, _ in own)}
    rated = [each for each in outcomes if each.item.subset == subset and each.item.key in by_raters]
    predictions = run_data.benchmark.subsets.get(subset, Subset()).sign * column([each.prediction for each in rated])
    if raters := panel([run_data.ratings[each.item.key] for each in rated], predictions):
        return raters
    found = run_data.human.get(subset)
    return Human(one_rater=found[0], ceiling=found[1]) if found else None


def truth_columns(run_data: RunData, subsets: Container[str]) -> list[str]:
    named = (subset.truth_column for name, subset in run_data.benchmark.subsets.items() if name in subsets)
    return list(dict.fromkeys(filter(None, named)))


def is_complete(run_data: RunData, counts: Counts | None = None) -> bool:
    """Each item has its replies or was rejected, and not all were rejected. `counts` spare a pass over the items."""
    items = run_data.items
    if counts:
        answered = counts.items - counts.failed - counts.pending
    else:
        answered = sum(bool(own) for _, own in run_data.answered())
    keys = {key for key, failure in run_data.failures.items() if failure.kind == PERMANENT}
    rejected = len(Items.of(items).with_keys(keys)) if keys else 0
    return answered > 0 and answered + rejected == len(items)


def cost_per_1000_usd(run_data: RunData, outcomes: list[Outcome]) -> float | None:
    """Of that many rows like these. Rented hardware has no cost for each reply, so the run's is shared out."""
    answered = [outcome for outcome in outcomes if outcome.answers]
    costs = [answer.cost_usd for outcome in answered for answer in outcome.answers]
    if not answered or (None in costs and run_data.cost_usd is None):
        return None
    share_usd = (run_data.cost_usd or 0) * len(answered) / len(run_data.answers)
    rows = len({outcome.item.part_of or outcome.item.key for outcome in answered})
    return 1000 * (share_usd if None in costs else sum(filter(None, costs))) / rows


def parse_failure_rate(statuses: Counter[str]) -> float | None:
    unreadable = sum(statuses[status] for status in UNREADABLE)
    return unreadable / (unreadable + statuses["scored"]) if unreadable + statuses["scored"] else None


class _Scorer:
    """Scores groups of tables, and measures each subset once however many groups it is in."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._measured: dict[tuple[str, str], Measurement | None] = {}

    def estimates(self, tables: list[ItemScores], *, pool_questions: bool = False) -> dict[str, Estimate]:
        estimates = {}
        for metric, own in shared_metrics(tables).items():
            if pool_questions and metric.startswith("accuracy"):
                measurement = measure(joined(own), metric)
            else:
                parts = [(table, self._measure(table, metric)) for table in own]
                measurement = over_domains(parts, mean_measurement)
            estimates[metric] = estimate(measurement, metric)
        return estimates

    def unscored(self, tables: list[ItemScores]) -> list[str]:
        """The subsets that a mean of the main metrics leaves out."""
        having = shared_metrics(tables)
        names = []
        for metric in ("srcc", "accuracy", ORDER):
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
        kinds = self._tally.kinds(np.concatenate([table.rows for table in tables]))
        statuses = statuses_of(kinds)
        chances = [(kind.chance, size) for kind, size in kinds.items() if kind.chance]
        return Scores(
            counts=Counts(items=statuses.total(), **statuses),
            parse_failure_rate=parse_failure_rate(statuses),
            metrics=self.estimates(tables, pool_questions=pool_questions),
            spread=_spread(tables, kinds),
            without_truth=sum(size for kind, size in kinds.items() if not kind.has_truth),
            chance=fmean(*zip(*chances, strict=True)) if chances else None,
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


def _spread(tables: list[ItemScores], kinds: Counter[Kind]) -> Spread:
    letters = sorted({kind.letter for kind in kinds if kind.letter is not None})
    choices = {letter: sum(size for kind, size in kinds.items() if kind.letter == letter) for letter in letters}
    ratings = np.concatenate([table.columns.get("prediction", []) for table in tables])
    ratings = ratings[~np.isnan(ratings)]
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
