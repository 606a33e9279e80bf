"""What is said about a ranking of the things that made the images."""

from collections import Counter

from asyncbench.core.standings import Ranking
from asyncbench.reports.blocks import MOST_ROWS, Block, Line, Row, Table, fact, omitted, warning_lines
from asyncbench.reports.formatting import counted, credit, dollars, estimated, number
from asyncbench.reports.subsets import differences_table, survey_lines
from asyncbench.reports.watching import gate_lines

MEASURES = {"human_mean": "People's mean", "model_mean": "Model's mean", "strength": "Strength"}
_LEGENDS = {
    "human_mean": "People's mean is estimated from the model's ratings of all the items and people's of some, which "
    "must be a random sample.",
    "model_mean": "The means are on the model's own scale.",
    "strength": "Strengths are natural logarithms with mean 0: a lead of 1 wins 73% of votes. A tie is half a win.",
}
_MOST_IN_A_MATRIX = 12


def ranking_title(ranking: Ranking) -> str:
    column = "" if ranking.measure == "strength" else f" ({', '.join(ranking.columns)})"
    judge = "the column " * any(not each.settings for each in ranking._runs_data) + ranking.name
    return f"{counted(len(ranking.groups), 'group')} in {ranking.title}{column}, judged by {judge}"


def describe_ranking(ranking: Ranking, *, most_pairs: int = 15) -> list[Block]:
    return [
        Line(ranking_title(ranking), "heading"),
        *gate_lines(ranking.gate),
        *verdict_lines(ranking),
        *_facts(ranking),
        groups_table(ranking),
        *filter(None, [_wins_table(ranking), differences_table(ranking, most_pairs)]),
        *(_part_table(ranking, field, parts) for field, parts in ranking_parts(ranking).items() if parts),
        *warning_lines(ranking.warnings),
        *survey_lines(ranking.survey_command),
        Line(f"{ranking.run}; {credit(ranking.versions)}", "note"),
    ]


def is_sample_unchecked(ranking: Ranking) -> bool:
    return any(notice.code == "sample_unchecked" for notice in ranking.warnings)


def groups_table(ranking: Ranking) -> Table:
    corrected = ranking.measure == "human_mean"
    with_model = ranking.measure == "strength" or any(group.model_mean is not None for group in ranking.groups)
    sampled = corrected and any(group.rated != group.items for group in ranking.groups)
    plain_means = [(group.value, group.rated_mean if corrected else group.model_mean) for group in ranking.groups]
    adjusted = any(None not in means and len(set(map(number, means))) > 1 for means in plain_means)
    rows = [
        Row(
            group.name,
            [
                estimated(group),
                group.letters,
                f"{group.items:,}",
                f"{group.rated:,}" if corrected else "",
                number(group.rated_mean) if corrected and (sampled or adjusted) else "",
                number(group.model_mean) if with_model and (corrected or adjusted) else "",
                _votes(group.wins),
            ],
            strong=group.name == ranking.best,
        )
        for group in ranking.groups
    ]
    size = "Votes" if ranking.measure == "strength" else "Items"
    measure = MEASURES[ranking.measure] + (", estimated" if sampled else ", adjusted" if adjusted else "")
    header = ["Group", measure, "Letters", size, "Rated", "Mean of the rated", "Model's plain mean", "Wins"]
    notes = ["Brackets hold 95% intervals. Groups that share a letter can't be told apart."]
    notes += [_LEGENDS[ranking.measure]] * (with_model and (sampled or not corrected))
    if is_sample_unchecked(ranking):
        notes.append("Intervals and differences hold only if the sample is random. The letters don't assume so.")
    if adjusted and not sampled:
        notes.append("Adjusted: as if every group had the same mix of clusters, such as prompts, and of subsets.")
    if ranking.cluster_column:
        notes.append(f"The intervals allow for {size.lower()} that have the same {ranking.cluster_column} being alike.")
    if any(group.value is None for group in ranking.groups):
        notes.append("A group without a value is not ranked by its place in this table.")
    return Table(header=header, rows=rows, notes=notes)


def _votes(count: float | None) -> str:
    return "" if count is None else f"{count:,.1f}".removesuffix(".0")


def _wins_table(ranking: Ranking) -> Table | None:
    names = [group.name for group in ranking.groups[:_MOST_IN_A_MATRIX]]
    if not ranking.wins:
        return None
    rows = [Row(f"{n}. {a}", [_votes(ranking.wins[a].get(b)) for b in names]) for n, a in enumerate(names, 1)]
    header = ["Winner", *(f"vs {n}" for n in range(1, len(names) + 1))]
    notes = omitted(len(ranking.groups), len(names))
    return Table(title="Wins against each group", header=header, rows=rows, notes=notes)


def _facts(ranking: Ranking) -> list[Line]:
    facts, total = [], sum(group.items for group in ranking.groups)
    if best := next((group for group in ranking.groups if group.name == ranking.best), None):
        score = f"{MEASURES[ranking.measure]} {estimated(best)}"
        facts.append(fact("Best" if ranking.decided else "Leading", best.name, score))
        facts.append(fact("Tied with it" if ranking.decided else "Not ruled out", ", ".join(ranking.tied) or "none"))
    clusters = f"{ranking.clusters:,} values of {ranking.cluster_column}" if ranking.cluster_column else ""
    if ranking.measure == "strength":
        facts.append(fact("Rests on", counted(total // 2, "vote"), clusters))
    else:
        rated = sum(group.rated or 0 for group in ranking.groups)
        facts.append(fact("Rests on", counted(total, "item"), f"people rated {rated:,}", clusters))
    return facts + ([] if ranking.cost_usd is None else [fact("Cost", dollars(ranking.cost_usd))])


def verdict_lines(ranking: Ranking) -> list[Line]:
    if ranking.best is None:
        lines = [Line("No group can be named as the best.", "verdict")]
    elif ranking.decided:
        lines = [Line(f"Decided: {ranking.best} is first.", "verdict")]
    else:
        lines = [Line(f"Not decided: {ranking.best} leads, but is not shown to be above all the others.", "verdict")]
    if ranking.best and ranking.judges_best not in (None, ranking.best):
        people = ", but people do not" * ranking.decided
        lines.append(Line(f"The judge alone would put {ranking.judges_best} first{people}.", "verdict"))
    if is_sample_unchecked(ranking):
        lines.append(Line("The rated images are not known to be a random sample. If they are, give --random-sample."))
    if (narrowing := ranking.narrowing) is not None and narrowing >= 0.005:
        lines.append(Line(f"The model made the intervals {narrowing:.0%} narrower than people's ratings alone would."))
    elif narrowing is not None:
        lines.append(Line("The model did not narrow the intervals that people's ratings give alone."))
    if ranking.more_ratings:
        whose = ", ".join(f"{each.more_ratings:,} of {each.name}" for each in ranking.groups if each.more_ratings)
        more = f"{counted(ranking.more_ratings, 'more human rating')} ({whose})"
        if any(group.value is None for group in ranking.groups):
            lines.append(Line(f"Deciding the top place would take at least {more}."))
        else:
            lines.append(Line(f"About {more} would give an even chance of deciding the top place, if the gaps hold."))
    elif ranking.measure == "human_mean" and ranking.tied and ranking.more_ratings is None:
        all_rated = all(group.rated == group.items for group in ranking.groups)
        why = "Every item is rated" if all_rated else "Rating all of these items is unlikely to be enough"
        lines.append(Line(f"{why}, so it would take more items to decide the top place."))
    return lines


def ranking_parts(ranking: Ranking) -> dict[str, dict[str, Ranking]]:
    return {"subset": ranking.subsets} | ranking.by


def _part_table(ranking: Ranking, field: str, every: dict[str, Ranking]) -> Table:
    """A column for each of the field's values."""
    parts = dict(list(every.items())[:MOST_ROWS])
    cells = [{g.name: estimated(g) for g in part.groups} for part in parts.values()]
    rows = [Row(group.name, [own.get(group.name, "") for own in cells]) for group in ranking.groups]
    rows += [
        Row("Measure", [MEASURES[part.measure] for part in parts.values()]),
        Row("First", [part.best or "none" for part in parts.values()], strong=True),
        Row("Decided", list(map(_decided, parts.values()))),
    ]
    notes = omitted(len(every))
    if any(group.value is None for part in parts.values() for group in part.groups):
        notes.append("A group has no value where it has too few ratings or votes. It may be better than the first.")
    said = {"sample_unchecked", *(notice.code for notice in ranking.warnings)}
    own = [(label, notice) for label, part in every.items() for notice in part.warnings if notice.code not in said]
    for code, count in Counter(notice.code for _, notice in own).items():
        label, first = next((label, notice) for label, notice in own if notice.code == code)
        more = f" The JSON has warnings like it for {count - 1:,} more." * (count > 1)
        notes.append(f"In {label}: {first.message}{more}")
    return Table(title=f"By {field}", header=["Group", *parts], rows=rows, notes=notes)


def _decided(part: Ranking) -> str:
    if is_sample_unchecked(part) and part.more_ratings == 0:
        return "if the sample is random"
    return "yes" if part.decided else "no"
