"""Which models a study should go on paying for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from asyncbench.config.options import Parser
from asyncbench.core.errors import SetupError
from asyncbench.core.run_data import RunData
from asyncbench.scoring.metrics import POOLED
from asyncbench.studies.leads import PairedComparison


@dataclass(frozen=True, slots=True)
class Round:
    names: tuple[str, ...]
    """The models to ask. With none, the study is over."""
    size: int
    """Ask them about this many rows, from the start of `spread_order`."""
    decided: bool


def next_round(
    runs_data: Sequence[RunData],
    *,
    metric: str | None = None,
    tolerance: float = 0.01,
    parser: Parser = "robust",
) -> Round:
    """The next step, from the replies alone. All the runs have the same items and seed.

    Each two models are judged at the last look that both have completed. So a model that was beaten stays
    beaten with no record kept, and one that is added catches up against the others' stored replies.
    """
    if not runs_data:
        return Round(names=(), size=0, decided=False)
    if all(item.truth is None for item in runs_data[0].items):
        raise SetupError("until_decided needs truths, and no item has one. Name them with truth_column.")
    sequential = [replace(run_data, sequential=True) for run_data in runs_data]
    paired = PairedComparison(sequential, metric=metric, tolerance=tolerance, parser=parser)
    if paired.metric == POOLED:
        raise SetupError(
            f"until_decided can't rank by {POOLED}: its rounds draw equally from subsets of any size. "
            "Use the metric accuracy."
        )
    depth = min(candidate.depth for candidate in paired.still_in)
    ahead = [size for size in paired.candidates[0].looks if size > depth]
    if paired.decided or not ahead:
        return Round(names=(), size=depth, decided=paired.decided)
    items = runs_data[0].items
    rows = len({item.part_of or item.key for item in items})
    behind = tuple(candidate.name for candidate in paired.still_in if candidate.depth == depth)
    return Round(names=behind, size=math.ceil(ahead[0] * rows / len(items)), decided=False)
