"""How much a study's scores owe to the wording, and what its winner is worth once the luck of being chosen is gone."""

from collections.abc import Sequence
from itertools import combinations
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from asyncbench.core.results import Estimate
from asyncbench.core.standings import Standing, Wordings
from asyncbench.scoring.metrics import over_domains, statistic_of
from asyncbench.stats.groups import coded
from asyncbench.stats.jackknife import Floats
from asyncbench.studies.candidates import Candidate, column_of
from asyncbench.studies.leads import PairedComparison

_SPLITS = 5


def wordings_of(paired: PairedComparison, standings: Sequence[Standing], prompts: Sequence[str]) -> Wordings:
    """The runs are named MODEL/PROMPT."""
    runs = {standing.name: standing for standing in standings}
    models = list(dict.fromkeys(name.rpartition("/")[0] for name in runs))
    values = {
        model: {
            prompt: Estimate(value=run.value, low=run.low, high=run.high, n=run.items)
            for prompt in prompts
            if (run := runs.get(f"{model}/{prompt}"))
        }
        for model in models
    }
    grid = np.array([[own.get(name, Estimate()).value for name in prompts] for own in values.values()], dtype=float)
    grid = grid[:, np.isfinite(grid).all(0)]
    comparable = min(grid.shape) > 1

    def ever_beats(a: str, b: str) -> bool:
        leads = (paired.leads.get((f"{a}/{prompt}", f"{b}/{prompt}")) for prompt in prompts)
        return any(lead and lead.is_above(0) for lead in leads)

    gaps = grid[:, None] - grid
    return Wordings(
        values=values,
        shares=_shares(grid) if comparable and np.ptp(grid) else {},
        same_order=not ((gaps > 0).any(2) & (gaps < 0).any(2)).any() if comparable else None,
        reversals=[(a, b) for a, b in combinations(models, 2) if ever_beats(a, b) and ever_beats(b, a)],
        held_out=_held_out(paired),
    )


def _shares(grid: Floats) -> dict[str, float]:
    """A two-way analysis of variance, with a row a model and a column a prompt."""
    model, wording = (float(grid.mean(axis).var() / grid.var()) for axis in (1, 0))
    return {"model": model, "wording": wording, "interaction": max(1 - model - wording, 0)}


def _held_out(paired: PairedComparison) -> float | None:
    """Choose the best run on half of the clusters and score it on the others, both ways round, over several splits."""
    # A run that a race has dropped was surely beaten, and has too few items to be scored beside the rest.
    field = paired.still_in if paired.sequential else paired.candidates
    labels = [each.item.cluster or each.item.key for candidate in field for each in candidate.outcomes]
    names, codes = coded(labels)
    clusters = np.split(codes, np.cumsum([len(candidate.outcomes) for candidate in field])[:-1])
    random, scores = np.random.default_rng(0), []
    for _ in range(_SPLITS):
        first = random.permutation(len(names)) % 2 == 0
        halves = [
            [_score(candidate, half[own], column_of(paired.metric)) for half in (first, ~first)]
            for candidate, own in zip(field, clusters, strict=True)
        ]
        if known := [(a, b) for a, b in halves if a is not None and b is not None]:
            scores += [max(known, key=lambda both: paired.sign * both[side])[1 - side] for side in (0, 1)]
    return fmean(scores) if scores else None


def _score(candidate: Candidate, chosen: NDArray[np.bool_], metric: str) -> float | None:
    tables = [table.take(np.flatnonzero(chosen[table.rows])) for table in candidate.tables.values()]
    statistics = (statistic_of(table, metric) for table in tables)
    return over_domains(zip(tables, (each.value if each else None for each in statistics), strict=True), fmean)
