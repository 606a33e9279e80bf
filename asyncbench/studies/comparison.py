"""Ranking models, and saying which of them can be told apart."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from statistics import median
from string import ascii_letters

from asyncbench.config.options import Parser
from asyncbench.core.errors import SetupError
from asyncbench.core.evidence import Evidence
from asyncbench.core.items import Notice
from asyncbench.core.results import Comparison, Pair, Standing, Versions
from asyncbench.scoring.caveats import failure_warnings, listed, partial_warning, sample_warnings
from asyncbench.scoring.metrics import kind_of
from asyncbench.scoring.reply_checks import reply_warnings
from asyncbench.scoring.summary import count, is_complete, parse_failure_rate
from asyncbench.stats.jackknife import ALPHA, interval
from asyncbench.studies.candidates import Entrant
from asyncbench.studies.comparability import difference_warnings, require_same_data
from asyncbench.studies.leads import Contest


def compare(
    evidences: Sequence[Evidence],
    *,
    metric: str | None = None,
    tolerance: float = 0.01,
    parser: Parser = "robust",
) -> Comparison:
    """Rank models whose names are unique, best first."""
    if not evidences:
        raise SetupError("There is nothing to compare. Name one or more runs, or tables of predictions.")
    require_same_data(evidences)
    contest = Contest(evidences, metric=metric, tolerance=tolerance, parser=parser)
    ranked = sorted(contest.entrants, key=lambda each: (each is not contest.leader, contest.rank(each)))
    groups = _groups(contest, [entrant.name for entrant in ranked if entrant.statistic])
    standings = [_standing(contest, entrant, groups[entrant.name]) for entrant in ranked]
    prices = {
        standing.name: standing.cost_per_1000_usd
        for entrant, standing in zip(ranked, standings, strict=True)
        if contest.is_good_enough(entrant)
    }
    known_prices = {name: price for name, price in prices.items() if price is not None}
    warnings = [
        *difference_warnings(evidences),
        *_model_warnings(ranked),
        *_contest_warnings(contest, standings),
    ]
    if known_prices and (unpriced := [name for name in prices if name not in known_prices]):
        message = f"The cheapest was chosen without {listed(unpriced)}, whose cost is unknown. Give a --price."
        warnings.append(Notice(code="unknown_cost", message=message))
    still_in = {entrant.name for entrant in contest.still_in}
    unfinished = [entrant.name for entrant in ranked if not is_complete(entrant.evidence)]
    return Comparison(
        metric=contest.metric,
        best=contest.leader.name if contest.leader else None,
        decided=contest.decided,
        tolerance=tolerance,
        tied=[entrant.name for entrant in ranked[1:] if contest.decided and entrant.name in still_in],
        cheapest=min(known_prices, key=known_prices.__getitem__, default=None),
        method=_method(contest),
        models=standings,
        pairs=[_pair(contest, a.name, b.name) for a, b in combinations(ranked, 2)],
        warnings=warnings,
        versions=Versions(parser=parser),
        complete=contest.decided or still_in.isdisjoint(unfinished) if contest.sequential else not unfinished,
    )


def _method(contest: Contest) -> str:
    family = f"{contest.pair_count} pair{'s' * (contest.pair_count > 1)}"
    if contest.sequential:
        family += f" at {contest.looks} look{'s' * (contest.looks > 1)}"
    return f"paired cluster jackknife with Student's t, 95% jointly over {family} (Bonferroni)"


def _standing(contest: Contest, entrant: Entrant, group: str) -> Standing:
    evidence, statistic = entrant.evidence, entrant.statistic
    # Where a model stopped depended on its score, so its own interval must hold at every look too.
    alpha = ALPHA / max(len(entrant.looks), 1)
    bounds = interval(statistic, kind_of(contest.metric), alpha=alpha) if statistic else None
    answers = [answer for each in entrant.outcomes for answer in evidence.answers.get(each.item.key, ())]
    costs = [answer.cost_usd for answer in answers if answer.cost_usd is not None]
    cost_usd = sum(costs) if len(costs) == len(answers) else evidence.cost_usd
    answered = sum(bool(outcome.verdicts) for outcome in entrant.outcomes)
    latencies = [answer.latency_s for answer in answers if answer.latency_s is not None]
    return Standing(
        name=entrant.name,
        run=evidence.source,
        value=statistic.value if statistic else None,
        low=bounds[0] if bounds else None,
        high=bounds[1] if bounds else None,
        items=statistic.n if statistic else 0,
        requests=evidence.requests,
        cost_usd=evidence.cost_usd,
        cost_per_1000_usd=1000 * cost_usd / answered if answered and cost_usd is not None else None,
        latency_s=median(latencies) if latencies else None,
        parse_failure_rate=parse_failure_rate(count(entrant.outcomes)),
        group=group,
        stopped_early=evidence.sequential and len(entrant.outcomes) < len(evidence.items),
    )


def _pair(contest: Contest, a: str, b: str) -> Pair:
    lead = contest.leads[a, b]
    difference = lead.size and contest.sign * lead.size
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


def _groups(contest: Contest, names: list[str]) -> dict[str, str]:
    """Letters such that two models share one just where they can't be told apart."""

    def alike(a: str, b: str) -> bool:
        return a == b or not (contest.leads[a, b].is_above(0) or contest.leads[b, a].is_above(0))

    groups: list[set[str]] = []
    for place, name in enumerate(names):
        for other in [*names[place + 1 :], name]:
            if alike(name, other) and not any({name, other} <= group for group in groups):
                members = {name, other}
                for candidate in names:
                    if all(alike(candidate, member) for member in members):
                        members.add(candidate)
                groups.append(members)
    letters: dict[str, str] = defaultdict(str)
    for place, group in enumerate(groups):
        for name in group:
            letters[name] += ascii_letters[place] if place < len(ascii_letters) else chr(0x100 + place)
    return letters


def _model_warnings(entrants: list[Entrant]) -> Iterator[Notice]:
    """Each once, with the names of the models that it is about unless that is all of them."""
    about: dict[Notice, list[str]] = defaultdict(list)
    for entrant in entrants:
        evidence = entrant.evidence
        present = {outcome.item.subset for outcome in entrant.outcomes}
        lacking = [name for name in evidence.benchmark.subsets if name not in present]
        lacking += [name for name, score in entrant.scores.items() if score is None]
        notices = [
            *evidence.benchmark.notices,
            *evidence.notices,
            *reply_warnings(evidence, entrant.outcomes),
            *failure_warnings(evidence),
            *sample_warnings(entrant.outcomes),
            *([partial_warning(lacking)] if lacking and entrant.statistic else []),
        ]
        for notice in dict.fromkeys(notices):
            about[notice].append(entrant.name)
    for notice, names in about.items():
        everyone = len(names) == len(entrants)
        yield notice if everyone else Notice(code=notice.code, message=f"{listed(names)}: {notice.message}")


def _contest_warnings(contest: Contest, standings: list[Standing]) -> Iterator[Notice]:
    if undefined := [standing.name for standing in standings if standing.low is None]:
        yield Notice(
            code="undefined_metric",
            message=f"{contest.metric} or its interval is undefined for {listed(undefined)}. "
            "Run `asyncbench score` on each to see why.",
        )
    for entrant in contest.still_in:
        if entrant.statistic and len(standings) > 1 and (doubt := contest.doubts.get(entrant.name)):
            yield Notice(
                code="doubtful_score",
                message=f"{entrant.name} can't be declared better than a rival, because {doubt}. "
                "Mend that, and compare again.",
            )
    items = {standing.name: standing.items for standing in standings if standing.items}
    uneven = any(lead.items < items[a] for (a, b), lead in contest.leads.items() if a in items and b in items)
    if uneven and not contest.sequential:
        yield Notice(
            code="different_items",
            message="The models' own values rest on different items. "
            "Judge by the pairs, which use only the items that both have scored.",
        )
