"""What is said of the checks that need no human ratings: distortions, drift and the gate."""

from asyncbench.core.results import Result
from asyncbench.core.standings import Agreement, Comparison, Gate
from asyncbench.reports.blocks import Block, Cell, Line, Row, Table, fact, omitted
from asyncbench.reports.formatting import counted, estimated, interval, number, percent

_MOST_PAIRS = 15


def gate_lines(gate: Gate | None) -> list[Line]:
    return [Line(gate.verdict, "verdict" if gate.status == "passed" else "alarm")] if gate else []


def describe_drift(comparison: Comparison) -> list[Block]:
    """Of the runs of one model; or of every two, where there are no scores to compare them by."""
    is_scored = any(model.value is not None for model in comparison.models)
    every = [each for each in comparison.agreement if each.verdict or not is_scored]
    if not (shown := every[:_MOST_PAIRS]):
        return []
    notes = ["First less second: the difference of the two runs' mean ratings, with its 95% interval."]
    if any(each.noise for each in shown):
        notes.append("Two replies about one item differ by so much on average, between the runs and within one.")
    notes += omitted(len(every), len(shown))
    header = ["Runs", "Items", "Changed", "SRCC", "First less second", "Between", "Within"]
    served = {name: ", ".join(models) for each in shown for name, models in each.served.items() if models}
    dates = {name: f" on {date}" for each in shown for name, date in each.dates.items()}
    return [
        *(Line(each.verdict, "verdict") for each in shown if each.verdict),
        Table(
            title="How the runs agree with each other", header=header, rows=list(map(_drift_row, shown)), notes=notes
        ),
        *(_drift_facts(shown[0]) if len(shown) == 1 and not is_scored else ()),
        *(Line(f"{name} was answered by {models}{dates.get(name, '')}.", "note") for name, models in served.items()),
    ]


def _drift_facts(pair: Agreement) -> list[Line]:
    changed = fact("Answers that differ", percent(pair.changed), f"of {counted(pair.items, 'item')}")
    alike = fact("SRCC between the two", number(pair.srcc), "1 is the same order")
    return [changed] if pair.srcc is None else [changed, alike]


def _drift_row(pair: Agreement) -> Row:
    shift = Cell(number(pair.shift), interval(pair))
    noise = map(number, (pair.noise.between, pair.noise.within)) if pair.noise else ("", "")
    return Row(f"{pair.a} vs {pair.b}", [f"{pair.items:,}", percent(pair.changed), number(pair.srcc), shift, *noise])


def describe_distortions(result: Result) -> list[Block]:
    rows = []
    for name, found in result.distortions.items():
        for each in found.levels:
            lower = estimated(each.rated_lower) if each.level else ""
            cells = [each.strength, number(each.mean), lower]
            rows.append(Row(f"{name} {each.level}", cells, strong=each.level == found.first_noticed))
    table = Table(
        title="Ratings by level",
        header=["Level", "Strength", "Mean rating", "Rated lower"],
        rows=rows,
        notes=["Rated lower: the share of photographs rated below their originals, a tie counting half."],
    )
    return [table, *(Line(found.verdict, "verdict") for found in result.distortions.values())] if rows else []
