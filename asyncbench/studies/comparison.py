"""Ranking models, and saying which of them can be told apart."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from statistics import median

import numpy as np

from asyncbench.config.options import Parser
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Notice
from asyncbench.core.results import Versions
from asyncbench.core.run_data import RunData, total_usd
from asyncbench.core.standings import Comparison, Pair, Standing, SubsetComparison
from asyncbench.core.text import said_once
from asyncbench.scoring.caveats import failure_warnings, listed, partial_warning, sample_warnings
from asyncbench.scoring.metrics import POOLED, interval_of
from asyncbench.scoring.published import published_for
from asyncbench.scoring.reply_checks import reply_warnings
from asyncbench.scoring.summary import cost_per_1000_usd, human_in, is_complete, parse_failure_rate, truth_columns
from asyncbench.scoring.tabulation import tabulate
from asyncbench.stats.groups import letters
from asyncbench.stats.jackknife import ALPHA
from asyncbench.studies.candidates import Candidate
from asyncbench.studies.comparability import difference_warnings, require_same_data
from asyncbench.studies.drift import agreements, version_warnings
from asyncbench.studies.leads import Lead, PairedComparison
from asyncbench.studies.wordings import wordings_of


def compare(
    runs_data: Sequence[RunData],
    *,
    metric: str | None = None,
    tolerance: float = 0.01,
    parser: Parser = "robust",
    prompts: Sequence[str] = (),
) -> Comparison:
    """Rank models whose names are unique, best first. With a study's `prompts`, the names are MODEL/PROMPT."""
    if not runs_data:
        raise SetupError("There is nothing to compare. Name one or more runs, or tables of predictions.")
    require_same_data(runs_data)
    paired = PairedComparison(runs_data, metric=metric, tolerance=tolerance, parser=parser)
    ranked = sorted(paired.candidates, key=lambda each: (each is not paired.leader, paired.rank(each)))
    scored = [candidate.name for candidate in ranked if candidate.statistic]
    apart = np.array([a != b and paired.leads[a, b].is_above(0) for a in scored for b in scored], dtype=bool)
    groups = dict(zip(scored, letters(apart.reshape(len(scored), len(scored))), strict=True))
    standings = [_standing(paired, candidate, groups.get(candidate.name, "")) for candidate in ranked]
    prices = {
        standing.name: standing.cost_per_1000_usd
        for candidate, standing in zip(ranked, standings, strict=True)
        if paired.is_good_enough(candidate)
    }
    known_prices = {name: price for name, price in prices.items() if price is not None}
    warnings = [
        *paired.obstacles,
        *version_warnings(runs_data),
        # Wordings differ by design, so only the runs that share one are meant to be asked alike.
        *difference_warnings([each for each in runs_data if not prompts or each.name.endswith(f"/{prompts[0]}")]),
        *_model_warnings(ranked),
        *_lead_warnings(paired, standings),
    ]
    if known_prices and (unpriced := [name for name in prices if name not in known_prices]):
        message = f"The cheapest was chosen without {listed(unpriced)}, whose cost is unknown. Give a --price."
        warnings.append(Notice(code="unknown_cost", message=message))
    still_in = {candidate.name for candidate in paired.still_in}
    unfinished = [candidate.name for candidate in ranked if not is_complete(candidate.run_data)]
    names = [candidate.name for candidate in ranked]
    best = paired.leader.name if paired.leader and not paired.obstacles else None
    contenders = [name for name in names[1:] if best and name in still_in]
    attributes = [run_data.settings.get("attributes") or [] for run_data in runs_data if run_data.settings] or [[]]
    return Comparison(
        title=runs_data[0].benchmark.title,
        attributes=[name for name in attributes[0] if all(name in own for own in attributes)],
        truth_columns=truth_columns(runs_data[0], {item.subset for item in runs_data[0].items}),
        items=max(len(run_data.items) for run_data in runs_data),
        metric=paired.metric,
        best=best,
        decided=paired.decided,
        tolerance=tolerance,
        contenders=contenders,
        tied=contenders if paired.decided else [],
        cheapest=min(known_prices, key=known_prices.__getitem__, default=None),
        cost_usd=total_usd(standing.cost_usd for standing in standings),
        method=_method(paired),
        models=standings,
        pairs=[_pair(a, b, paired.leads[a, b], paired.sign) for a, b in combinations(names, 2)],
        subsets=_subsets(paired, names, parser),
        wordings=wordings_of(paired, standings, prompts) if prompts else None,
        agreement=agreements(paired.candidates, reworded=bool(prompts)),
        published=published_for(runs_data, [paired.metric]),
        warnings=warnings,
        versions=Versions(parser=parser),
        complete=paired.decided or still_in.isdisjoint(unfinished) if paired.sequential else not unfinished,
    )


def _method(paired: PairedComparison) -> str:
    family = f"{paired.pair_count} pair{'s' * (paired.pair_count > 1)}"
    if paired.sequential:
        family = f"up to {family} at {paired.looks} look{'s' * (paired.looks > 1)}"
    return f"paired cluster jackknife with Student's t, 95% jointly over {family} (Bonferroni)"


def _standing(paired: PairedComparison, candidate: Candidate, group: str) -> Standing:
    run_data, statistic = candidate.run_data, candidate.statistic
    # Where a model stopped depended on its score, so its own interval must hold at every look too.
    alpha = ALPHA / max(len(candidate.looks), 1)
    bounds = interval_of(statistic, paired.metric, alpha) if statistic else None
    answers = (answer for outcome in candidate.outcomes for answer in outcome.answers)
    latencies = [answer.latency_s for answer in answers if answer.latency_s is not None]
    is_behind = run_data.sequential and candidate.depth < max(rival.depth for rival in paired.still_in)
    return Standing(
        name=candidate.name,
        run=run_data.source,
        value=statistic.value if statistic else None,
        low=bounds[0] if bounds else None,
        high=bounds[1] if bounds else None,
        items=candidate.items,
        requests=run_data.requests,
        cost_usd=run_data.cost_usd,
        cost_per_1000_usd=cost_per_1000_usd(run_data, candidate.outcomes),
        latency_s=median(latencies) if latencies else None,
        parse_failure_rate=parse_failure_rate(Counter(outcome.status for outcome in candidate.outcomes)),
        group=group,
        stopped_early=run_data.sequential and len(candidate.outcomes) < len(run_data.items),
        dropped=is_behind and all(rival is not candidate for rival in paired.still_in),
        doubt=paired.doubts.get(candidate.name),
        shortfall=paired.shortfall(candidate),
    )


def _subsets(paired: PairedComparison, names: list[str], parser: Parser) -> dict[str, SubsetComparison]:
    runs_data = [candidate.run_data for candidate in paired.candidates]
    best = next(run_data for run_data in runs_data if run_data.name == names[0])
    if paired.metric == POOLED:  # Pooling has made one table of them all.
        paired = PairedComparison(runs_data, metric="accuracy", tolerance=paired.tolerance, parser=parser)
    return {
        subset: SubsetComparison(
            pairs=[_pair(a, b, leads[a, b], paired.sign) for a, b in combinations(names, 2) if (a, b) in leads],
            human=human_in(best, subset, parser),
        )
        for subset, leads in paired.subset_leads.items()
    }


def _pair(a: str, b: str, lead: Lead, sign: int) -> Pair:
    difference = lead.size and sign * lead.size
    if difference is None or lead.margin is None:
        return Pair(a=a, b=b, difference=difference, low=None, high=None, items=lead.items)
    return Pair(
        a=a,
        b=b,
        difference=difference,
        low=difference - lead.margin,
        high=difference + lead.margin,
        items=lead.items,
    )


def _model_warnings(candidates: list[Candidate]) -> Iterator[Notice]:
    """Each once, with the names of the models that it is about unless that is all of them."""
    notices = {}
    for candidate in candidates:
        run_data = candidate.run_data
        present = {outcome.item.subset for outcome in candidate.outcomes}
        lacking = [name for name in run_data.benchmark.subsets if name not in present]
        lacking += [name for name, score in candidate.scores.items() if score is None]
        notices[candidate.name] = [
            *run_data.benchmark.notices,
            *run_data.notices,
            *reply_warnings(run_data, candidate.outcomes),
            *failure_warnings(run_data),
            *sample_warnings(tabulate(run_data, candidate.outcomes)),
            *([partial_warning(lacking)] if lacking and candidate.statistic else []),
        ]
    for notice, names in said_once(notices).items():
        yield Notice(code=notice.code, message=f"{listed(names)}: {notice.message}") if names else notice


def _lead_warnings(paired: PairedComparison, standings: list[Standing]) -> Iterator[Notice]:
    has_truths = any(item.has_truth for each in paired.candidates for item in each.run_data.items)
    if has_truths and (undefined := [standing.name for standing in standings if standing.low is None]):
        yield Notice(
            code="undefined_metric",
            message=f"{paired.metric} or its interval is undefined for {listed(undefined)}. "
            "Run `asyncbench score` on each to see why.",
        )
    for candidate in paired.still_in:
        if candidate.statistic and len(standings) > 1 and (doubt := paired.doubts.get(candidate.name)):
            yield Notice(
                code="doubtful_score",
                message=f"{candidate.name} can't be declared better than a rival, because {doubt}. "
                "Mend that, and compare again.",
            )
    items = {standing.name: standing.items for standing in standings if standing.items}
    uneven = any(lead.items < items[a] for (a, b), lead in paired.leads.items() if a in items and b in items)
    if uneven and not paired.sequential:
        yield Notice(
            code="different_items",
            message="The models' own values rest on different items. "
            "The verdict goes by each two models' difference on the items that both have scored.",
        )
