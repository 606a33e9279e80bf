"""What is said about a ranking of the things that made the images."""

from typing import Any

from asyncbench.core.standings import Ranking
from asyncbench.reports.blocks import Block, Cell, Line, Row, Table, warning_lines
from asyncbench.reports.formatting import counted, credit, interval, number
from asyncbench.reports.scores import MOST_GROUPS
from asyncbench.reports.subsets import survey_lines

MEASURES = {"human_mean": "People's mean", "model_mean": "Model's mean", "strength": "Strength"}
_LEGENDS = {
    "human_mean": "People's mean is estimated from the model's ratings of all the items and people's ratings of a "
    "random sample.",
    "model_mean": "The means are on the model's own scale.",
    "strength": "Strengths are natural logarithms with mean 0: a lead of 1 wins 73% of votes. A tie is half a win.",
}
_MOST_PAIRS = 15


def describe_ranking(ranking: Ranking) -> list[Block]:
    return [
        Line(f"Ranking of {' and '.join(ranking.columns)}, judged by {ranking.name}", "heading"),
        *verdict_lines(ranking),
        groups_table(ranking),
        *filter(None, [differences_table(ranking)]),
        *part_tables(ranking),
        *warning_lines(ranking.warnings),
        *survey_lines(ranking.survey_command),
        Line(f"{ranking.run}; {credit(ranking.versions)}", "note"),
    ]


def groups_table(ranking: Ranking) -> Table:
    corrected = ranking.measure == "human_mean"
    with_model = ranking.measure == "strength" or any(group.model_mean is not None for group in ranking.groups)
    rows = [
        Row(
            group.name,
            [
                Cell(number(group.value), interval(group)),
                group.letters,
                f"{group.items:,}",
                f"{group.rated:,}" if corrected else "",
                number(group.model_mean) if corrected and with_model else "",
                "" if group.wins is None else f"{group.wins:,.1f}".removesuffix(".0"),
            ],
            strong=group.name == ranking.best,
        )
        for group in ranking.groups
    ]
    size = "Votes" if ranking.measure == "strength" else "Items"
    header = ["Group", MEASURES[ranking.measure], "Letters", size, "Rated", MEASURES["model_mean"], "Wins"]
    notes = ["Brackets hold 95% intervals. Groups that share a letter can't be told apart."]
    notes += [_LEGENDS[ranking.measure]] * with_model
    if any(group.value is None for group in ranking.groups):
        notes.append("A group without a value is not ranked by its place in this table.")
    return Table(header=header, rows=rows, notes=notes)


def verdict_lines(ranking: Ranking) -> list[Line]:
    if ranking.best is None:
        lines = [Line("No group can be named as the best.", "verdict")]
    elif ranking.decided:
        lines = [Line(f"Decided: {ranking.best} is first.", "verdict")]
    else:
        rivals = f", but is not shown to be above {', '.join(ranking.tied)}" if ranking.tied else ""
        lines = [Line(f"Not decided: {ranking.best} leads{rivals}.", "verdict")]
    if (narrowing := ranking.narrowing) is not None and narrowing >= 0.005:
        lines.append(Line(f"The model made the intervals {narrowing:.0%} narrower than people's ratings alone would."))
    elif narrowing is not None:
        lines.append(Line("The model did not narrow the intervals that people's ratings give alone."))
    if ranking.more_ratings:
        more = counted(ranking.more_ratings, "more human rating")
        if any(group.value is None for group in ranking.groups):
            lines.append(Line(f"Deciding the top place would take at least {more}."))
        else:
            lines.append(Line(f"About {more} would give an even chance of deciding the top place, if the gaps hold."))
    elif ranking.measure == "human_mean" and ranking.tied:
        lines.append(Line("Rating all of these items is unlikely to decide the top place. It would take more items."))
    return lines


def differences_table(ranking: Ranking) -> Table | None:
    pairs, notes = ranking.pairs, [f"Method: {ranking.method}"]
    if len(pairs) > _MOST_PAIRS:
        pairs = [pair for pair in pairs if pair.a == pairs[0].a]
        notes.append(f"These are the first group's pairs. The JSON holds all {len(ranking.pairs):,}.")
    rows = [
        Row(f"{pair.a} vs {pair.b}", [Cell(number(pair.difference), interval(pair)), "yes" if pair.apart else "no"])
        for pair in pairs
    ]
    return (
        Table(title="Differences", header=["Groups", "Difference", "Apart"], rows=rows, notes=notes) if rows else None
    )


def part_tables(ranking: Ranking) -> list[Table]:
    return [_part_table(ranking, field, parts) for field, parts in _parts(ranking).items() if parts]


def _parts(ranking: Ranking) -> dict[str, dict[str, Ranking]]:
    return {"subset": ranking.subsets} | ranking.by


def _part_table(ranking: Ranking, field: str, every: dict[str, Ranking]) -> Table:
    """A column for each of the field's values."""
    parts = dict(list(every.items())[:MOST_GROUPS])
    notes = [f"{len(every) - len(parts):,} more are in the JSON."] * (len(every) > len(parts))
    cells = [{g.name: Cell(number(g.value), interval(g)) for g in part.groups} for part in parts.values()]
    rows = [Row(group.name, [own.get(group.name, "") for own in cells]) for group in ranking.groups]
    rows += [
        Row("Measure", [MEASURES[part.measure] for part in parts.values()]),
        Row("First", [part.best or "none" for part in parts.values()], strong=True),
        Row("Decided", ["yes" if part.decided else "no" for part in parts.values()]),
    ]
    return Table(title=f"By {field}", header=["Group", *parts], rows=rows, notes=notes)


def ranking_records(ranking: Ranking) -> tuple[list[str], list[list[Any]]]:
    """For the CSV report: a row a group, for the whole and then for each subset and each value of a `--by` field."""
    records = [
        {"level": level, "part": label, "measure": part.measure, **group.to_dict()}
        for level, parts in ({"overall": {"": ranking}} | _parts(ranking)).items()
        for label, part in parts.items()
        for group in part.groups
    ]
    return list(records[0]), [list(record.values()) for record in records]
