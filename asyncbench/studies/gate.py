"""`--fail-if-worse`: whether one model or group is surely below another, and how small a drop would have shown."""

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from asyncbench.config.options import Parser
from asyncbench.core.errors import SetupError
from asyncbench.core.run_data import Outcome
from asyncbench.core.standings import Comparison, Gate, MainTable, Ranking
from asyncbench.scoring.caveats import listed
from asyncbench.scoring.metrics import LOWER_IS_BETTER, kind_of
from asyncbench.scoring.outcomes import score_items
from asyncbench.scoring.summary import is_complete
from asyncbench.stats.jackknife import ALPHA, critical_t
from asyncbench.studies.leads import MOST_UNREADABLE
from asyncbench.tables import cell_text

MOST_UNANSWERED = 0.25
_FEWEST_ITEMS = 5
_ROUNDING = 1e-9
# A drop of 1.43 margins is seen 80% of the time where the margin is known. Here it is only estimated.
_MARGINS_FOR_POWER = 1.55
_ORDER_IN_DOUBT = (
    "direction_unknown",
    "missing_subsets",
    "different_images",
    "images_overwritten",
    "ratings_not_random",
    "sample_unchecked",
    "leader_unjudged",
    "judge_contradicted",
)


class _Drop(NamedTuple):
    """How far the gated one is below a rival."""

    rival: str
    size: float
    margin: float
    detectable: float
    is_apart: bool


def gate(subject: Comparison | Ranking, name: str, tolerance: float, parser: Parser) -> Gate:
    """Over several benchmarks, it must pass on each."""
    parts: dict[str, Comparison | Ranking] = {**subject.benchmarks} if isinstance(subject, MainTable) else {"": subject}
    gates = {title: _gate(part, _named(part, name), tolerance, parser, len(parts)) for title, part in parts.items()}
    order = ("undecided", "failed", "passed")
    title = min(gates, key=lambda title: (order.index(gates[title].status), -(gates[title].detectable_drop or 0)))
    return gates[title].model_copy(update={"verdict": f"{title}: " * bool(title) + gates[title].verdict})


def _named(subject: Comparison | Ranking, name: str) -> str:
    """A model may also be given by its run's folder."""
    names = list(_values(subject))
    fits = [name] if name in names else []
    if isinstance(subject, Comparison):
        fits = fits or [model.name for model in subject.models if Path(model.run).resolve() == Path(name).resolve()]
    if len(fits) != 1 or len(names) < 2:
        raise SetupError(f"--fail-if-worse takes one of two or more names, and '{name}' is not. Here: {listed(names)}.")
    return fits[0]


def _gate(subject: Comparison | Ranking, name: str, tolerance: float, parser: Parser, benchmarks: int) -> Gate:
    def verdict(status: Literal["passed", "failed", "undecided"], why: str, detectable: float | None = None) -> Gate:
        text = f"The gate {'cannot decide' if status == 'undecided' else status}: {why}."
        if status == "passed":
            text += (
                f" These items would show a drop of {detectable:.3g} at least four times in five, but may miss less."
            )
        return Gate(name=name, status=status, tolerance=tolerance, detectable_drop=detectable, verdict=text)

    outcomes = _outcomes(subject, parser)
    if obstacle := next(_obstacles(subject, outcomes), None):
        return verdict("undecided", obstacle)
    drops = list(_drops(subject, name, tolerance, benchmarks))
    rounding = _ROUNDING * max(map(abs, _values(subject).values()))
    if beyond := [drop for drop in drops if drop.size - drop.margin > tolerance + rounding]:
        worst = max(beyond, key=lambda drop: drop.size)
        bounds = f"[{worst.size - worst.margin:.3g}, {worst.size + worst.margin:.3g}]"
        metric = f" in {subject.metric}" if isinstance(subject, Comparison) else ""
        why = f"{name} is below {worst.rival}{metric} by {worst.size:.3g} {bounds}"
        return verdict("failed", why, worst.detectable)
    if blind_spot := next(_blind_spots(subject, name, outcomes, drops), None):
        return verdict("undecided", blind_spot)
    why = f"{name} is not shown to be below another by more than {tolerance:g}"
    return verdict("passed", why, max(drop.detectable for drop in drops))


def _outcomes(subject: Comparison | Ranking, parser: Parser) -> dict[str, list[Outcome]]:
    """What was asked of each model, or about each group."""
    found = defaultdict(list)
    columns = subject.columns if isinstance(subject, Ranking) else []
    for run_data in subject._runs_data:
        for outcome in score_items(run_data, parser=parser):
            groups = [" ".join(cell_text(outcome.item.fields.get(column)).split()) for column in columns]
            for name in filter(None, groups or [run_data.name]) if outcome.status != "pending" else ():
                found[name].append(outcome)
    return found


def _obstacles(subject: Comparison | Ranking, outcomes: dict[str, list[Outcome]]) -> Iterator[str]:
    """Why it can neither pass nor fail."""
    if not (subject.complete if isinstance(subject, Comparison) else all(map(is_complete, subject._runs_data))):
        yield "a run is incomplete. Resume it"
    for name, own in outcomes.items():
        yield from _unanswered(name, own, MOST_UNANSWERED)
    yield from (f"see the warning {notice.code}" for notice in subject.warnings if notice.code in _ORDER_IN_DOUBT)


def _unanswered(name: str, own: list[Outcome], most: float) -> Iterator[str]:
    if (lacking := sum(each.prediction is None for each in own)) > most * len(own):
        yield f"{lacking:,} of the {len(own):,} items of {name} have no readable answer"


def _blind_spots(
    subject: Comparison | Ranking, name: str, outcomes: dict[str, list[Outcome]], drops: list[_Drop]
) -> Iterator[str]:
    """Why a drop could have gone unseen. What is missing may be just the worst."""
    if len(drops) < len(_values(subject)) - 1:
        yield f"{name} and some rival have no difference with an interval, as the warnings say"
    yield from _unanswered(name, outcomes[name], MOST_UNREADABLE)
    if isinstance(subject, Comparison) and any(model.doubt for model in subject.models if model.name == name):
        yield f"the score of {name} rests on too few answers, or lacks a subset"
    if any(notice.code == "constant_answer" for notice in subject.warnings):
        yield "see the warning constant_answer"
    for drop in drops:
        yield from _uncovered(subject, name, drop.rival, outcomes)
        is_surely_ahead = drop.is_apart and drop.size < 0
        if not is_surely_ahead and drop.detectable > _widest_drop(subject, drop.rival):
            yield f"it would take a drop of {drop.detectable:.3g} to show. Use more items, or a lower --tolerance"


def _uncovered(
    subject: Comparison | Ranking, name: str, rival: str, outcomes: dict[str, list[Outcome]]
) -> Iterator[str]:
    """Models are paired by item, and groups by prompt if at all."""
    is_ranking = isinstance(subject, Ranking)
    ours, theirs = (
        {(is_ranking and each.item.cluster) or each.item.key for each in outcomes[side] if each.prediction is not None}
        for side in (name, rival)
    )
    if isinstance(subject, Comparison) or subject.measure != "strength":  # Votes are seldom spread evenly.
        if isinstance(subject, Comparison) or subject.cluster_column == "name" or ours & theirs:
            if len(theirs - ours) > MOST_UNREADABLE * len(theirs):
                lacking = f"{len(theirs - ours):,} of the {len(theirs):,} {'prompts' if is_ranking else 'items'}"
                yield f"{name} has nothing to pair with {lacking} of {rival}. Give both the same, under the same names"
        elif 2 * len(ours) < len(theirs):
            yield f"{name} has only {len(ours):,} items or clusters against the {len(theirs):,} of {rival}"
    if (fewest := min(len(ours), len(theirs))) < _FEWEST_ITEMS:
        yield f"it rests on {fewest} items or clusters, and a pass takes {_FEWEST_ITEMS}"


def _values(subject: Comparison | Ranking) -> dict[str, float]:
    return {each.name: each.value or 0 for each in (subject.groups if isinstance(subject, Ranking) else subject.models)}


def _widest_drop(subject: Comparison | Ranking, rival: str) -> float:
    """For a correlation, that from full agreement to none."""
    if isinstance(subject, Comparison):
        return {"share": _values(subject)[rival], "correlation": 1, "error": math.inf}[kind_of(subject.metric)]
    scale = subject._runs_data[0].items[0].scale
    return scale[1] - scale[0] if scale and subject.measure == "model_mean" else math.inf


def _drops(subject: Comparison | Ranking, name: str, tolerance: float, benchmarks: int) -> Iterator[_Drop]:
    if isinstance(subject, Ranking):
        subsets = subject._runs_data[0].benchmark.subsets.values()
        lower_wins = subject.measure == "human_mean" and any(subset.lower_is_better for subset in subsets)
    else:
        lower_wins = subject.metric in LOWER_IS_BETTER
    # Each further rival or benchmark is another chance of a false alarm. A comparison has allowed for its rivals.
    tests = len(subject.groups) - 1 if isinstance(subject, Ranking) else benchmarks
    for pair in subject.pairs:
        if name not in (pair.a, pair.b) or pair.difference is None or pair.high is None:
            continue
        rival, sign = (pair.a, 1) if pair.b == name else (pair.b, -1)
        t, usual = (critical_t(max(pair.items - 1, 1), alpha) for alpha in (ALPHA / tests, ALPHA))
        margin = (pair.high - pair.difference) * t / usual
        # A real drop falls on some items more than on others, and so widens the margin that it must pass.
        widening = t**2 * _variance_of_a_drop(subject, rival) / pair.items
        detectable = margin + widening
        for _ in range(20):
            detectable = tolerance + _MARGINS_FOR_POWER * math.sqrt(margin**2 + widening * detectable)
        yield _Drop(rival, pair.difference * (-sign if lower_wins else sign), margin, detectable, pair.apart)


def _variance_of_a_drop(subject: Comparison | Ranking, rival: str) -> float:
    """What a drop of 1 adds to the variance of one item's difference."""
    if isinstance(subject, Ranking):  # As if some images had each lost one standard deviation.
        group = next(group for group in subject.groups if group.name == rival)
        return ((group.high or 0) - (group.low or 0)) / 4 * math.sqrt(group.rated or group.items)
    # As if some right answers had turned wrong, or noise had been added to the ratings.
    value = _values(subject)[rival]
    correlation = 2 * (1 - value**2) / max(value, 0.2) + 1
    return {"share": 1.0, "correlation": correlation, "error": 4 * value}[kind_of(subject.metric)]
