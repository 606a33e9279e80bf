"""`--fail-if-worse`: whether one model or group is surely below another, and how small a drop would have shown."""

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Literal, NamedTuple

from asyncbench.config.options import Parser
from asyncbench.core.errors import SetupError
from asyncbench.core.standings import Comparison, Gate, MainTable, Ranking
from asyncbench.scoring.caveats import listed
from asyncbench.scoring.metrics import LOWER_IS_BETTER, kind_of
from asyncbench.scoring.outcomes import judge
from asyncbench.scoring.summary import is_complete
from asyncbench.stats.jackknife import ALPHA, critical_t
from asyncbench.tables import cell_text

MOST_UNANSWERED = 0.25
# A drop of 1.43 margins is seen 80% of the time where the margin is known. Here it is only estimated.
_MARGINS_FOR_POWER = 1.55
_ORDER_IN_DOUBT = (
    "direction_unknown",
    "missing_subsets",
    "different_images",
    "ratings_not_random",
    "leader_unjudged",
    "judge_contradicted",
)


class _Drop(NamedTuple):
    """How far the gated one is below a rival."""

    rival: str
    size: float
    margin: float
    detectable: float


def gate(subject: Comparison | Ranking, name: str, tolerance: float, parser: Parser) -> Gate:
    """Over several benchmarks, it must pass on each."""
    parts: dict[str, Comparison | Ranking] = {**subject.benchmarks} if isinstance(subject, MainTable) else {"": subject}
    gates = {title: _gate(part, _named(part, name), tolerance, parser, len(parts)) for title, part in parts.items()}
    order = ("undecided", "failed", "passed")
    title = min(gates, key=lambda title: (order.index(gates[title].status), -(gates[title].detectable_drop or 0)))
    return gates[title].model_copy(update={"verdict": f"{title}: " * bool(title) + gates[title].verdict})


def _named(subject: Comparison | Ranking, name: str) -> str:
    """A model may also be given by its run's folder."""
    names = [each.name for each in (subject.groups if isinstance(subject, Ranking) else subject.models)]
    fits = [name] if name in names else []
    if isinstance(subject, Comparison):
        fits = fits or [model.name for model in subject.models if Path(model.run).resolve() == Path(name).resolve()]
    if len(fits) != 1 or len(names) < 2:
        raise SetupError(f"--fail-if-worse takes one of two or more names, and '{name}' is not. Here: {listed(names)}.")
    return fits[0]


def _gate(subject: Comparison | Ranking, name: str, tolerance: float, parser: Parser, benchmarks: int) -> Gate:
    def verdict(status: Literal["passed", "failed", "undecided"], why: str, detectable: float | None = None) -> Gate:
        text = f"The gate {'cannot decide' if status == 'undecided' else status}: {why}."
        if detectable is not None:
            text += (
                f" These items would show a drop of {detectable:.3g} at least four times in five, but may miss less."
            )
        return Gate(name=name, status=status, tolerance=tolerance, detectable_drop=detectable, verdict=text)

    if obstacle := next(_obstacles(subject, parser), None):
        return verdict("undecided", obstacle)
    drops = list(_drops(subject, name, tolerance, benchmarks))
    if beyond := [drop for drop in drops if drop.size - drop.margin > tolerance]:
        worst = max(beyond, key=lambda drop: drop.size)
        bounds = f"[{worst.size - worst.margin:.3g}, {worst.size + worst.margin:.3g}]"
        return verdict("failed", f"{name} is below {worst.rival} by {worst.size:.3g} {bounds}", worst.detectable)
    if len(drops) < len(subject.groups if isinstance(subject, Ranking) else subject.models) - 1:
        return verdict("undecided", f"{name} and some rival have no difference with an interval, as the warnings say")
    why = f"{name} is not shown to be below another by more than {tolerance:g}"
    return verdict("passed", why, max(drop.detectable for drop in drops))


def _obstacles(subject: Comparison | Ranking, parser: Parser) -> Iterator[str]:
    if not (subject.complete if isinstance(subject, Comparison) else all(map(is_complete, subject._evidences))):
        yield "a run is incomplete. Resume it"
    lacking = defaultdict(list)
    columns = subject.columns if isinstance(subject, Ranking) else []
    for evidence in subject._evidences:
        for outcome in judge(evidence, parser=parser):
            groups = [" ".join(cell_text(outcome.item.fields.get(column)).split()) for column in columns]
            for name in filter(None, groups or [evidence.name]) if outcome.status != "pending" else ():
                lacking[name].append(outcome.prediction is None)
    for name, own in lacking.items():
        if fmean(own) > MOST_UNANSWERED:
            yield f"{sum(own):,} of the {len(own):,} items of {name} have no readable answer"
    yield from (f"see the warning {notice.code}" for notice in subject.warnings if notice.code in _ORDER_IN_DOUBT)


def _drops(subject: Comparison | Ranking, name: str, tolerance: float, benchmarks: int) -> Iterator[_Drop]:
    if isinstance(subject, Ranking):
        subsets = subject._evidences[0].benchmark.subsets.values()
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
        widening, detectable = t**2 * _variance_of_a_drop(subject, rival) / pair.items, margin
        for _ in range(20):
            detectable = tolerance + _MARGINS_FOR_POWER * math.sqrt(margin**2 + widening * detectable)
        yield _Drop(rival, pair.difference * (-sign if lower_wins else sign), margin, detectable)


def _variance_of_a_drop(subject: Comparison | Ranking, rival: str) -> float:
    """What a drop of 1 adds to the variance of one item's difference."""
    if isinstance(subject, Ranking):  # As if some images had each lost one standard deviation.
        group = next(group for group in subject.groups if group.name == rival)
        return ((group.high or 0) - (group.low or 0)) / 4 * math.sqrt(group.rated or group.items)
    # As if some right answers had turned wrong, or noise had been added to the ratings.
    value = next(model.value or 0 for model in subject.models if model.name == rival)
    correlation = 2 * (1 - value**2) / max(value, 0.2) + 1
    return {"share": 1.0, "correlation": correlation, "error": 4 * value}[kind_of(subject.metric)]
