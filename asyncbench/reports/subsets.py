"""What is said about each subset beyond its scores: what people reach in it, and how the models differ in it."""

from collections.abc import Mapping

from asyncbench.core.results import Scores
from asyncbench.core.standings import Comparison, SubsetComparison
from asyncbench.reports.blocks import Cell, Row, Table
from asyncbench.reports.formatting import UNDEFINED, interval, number

_MOST_ROWS = 50
_YARDSTICKS = (
    "One person: the correlation of a single rater with people's consensus. "
    "Ceiling: that of a perfect model with these means, which are themselves noisy."
)


def people_table(subsets: Mapping[str, Scores | SubsetComparison], *, with_model: bool = True) -> Table | None:
    rows = []
    for name, part in list(subsets.items())[:_MOST_ROWS]:
        if part.human:
            plcc = part.metrics.get("plcc") if with_model and isinstance(part, Scores) else None
            model = Cell(number(plcc.value), interval(plcc)) if plcc else ""
            rows.append(Row(name, [model, number(part.human.one_rater), number(part.human.ceiling)]))
    notes = [_YARDSTICKS]
    if any(row.cells[-1] == UNDEFINED for row in rows):
        notes.append("They need three images with a mean, a spread and two raters or more, and means that differ.")
    header = ["Subset", "Model's PLCC", "One person", "Ceiling"]
    return Table(title="People as the yardstick", header=header, rows=rows, notes=notes) if rows else None


def subset_differences_table(comparison: Comparison) -> Table | None:
    """The leader's pairs, in each subset."""
    rows = [
        Row(f"{name}: vs {pair.b}", [Cell(number(pair.difference), interval(pair)), "yes" if pair.apart else "no"])
        for name, part in comparison.subsets.items()
        for pair in part.pairs
        if pair.a == comparison.best
    ]
    if len(comparison.subsets) < 2 or not rows:
        return None
    return Table(
        title=f"Differences of {comparison.best} in each subset",
        header=["Subset", "Difference", "Apart"],
        rows=rows[:_MOST_ROWS],
        notes=[f"95% jointly over the pairs of all {len(comparison.subsets):,} subsets. The JSON holds every pair."],
    )
