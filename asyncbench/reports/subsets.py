"""What is said about each subset beyond its scores: what people reach in it, and how the rivals differ."""

from collections.abc import Mapping
from itertools import groupby
from statistics import fmean

from asyncbench.core.results import Panel, Scores
from asyncbench.core.standings import Comparison, Pair, Ranking, SubsetComparison
from asyncbench.reports.blocks import MOST_ROWS, Block, Cell, Line, Row, Table, fact, omitted
from asyncbench.reports.formatting import UNDEFINED, counted, estimated, interval, number

_FROM_SPREAD = (
    "One person: a lower bound on a single rater's correlation with people's consensus. Real raters usually do better, "
    "so a model above it has not been shown to match one. Each rater's own scores would settle that."
)
_FROM_RATERS = "Each rater and the model are set against the mean of the other raters, on the same items."
_CEILING = "Ceiling: the PLCC of a perfect model with people's means, which are themselves noisy."
_RATERS = (
    "Bias: how far above the others a rater rates. Inconsistency: the SD of what remains. "
    "Repeats: how far apart their two ratings of one image are."
)


def people_tables(subsets: Mapping[str, Scores | SubsetComparison], *, model: str | None = "Model") -> list[Block]:
    """`model` is what to call the model whose figures the subsets hold. With None, they are left out."""
    shown = {name: part for name, part in list(subsets.items())[:MOST_ROWS] if part.human}
    panels = {name: part.human for name, part in shown.items() if isinstance(part.human, Panel)}
    bounds = []
    for name, part in shown.items():
        if part.human and name not in panels:
            plcc = part.metrics.get("plcc") if model and isinstance(part, Scores) else None
            least = "at least " * (part.human.one_rater is not None) + number(part.human.one_rater)
            bounds.append(Row(name, [estimated(plcc) if plcc else "", least, number(part.human.ceiling)]))
    notes = [_FROM_SPREAD, _CEILING]
    if any(row.cells[-1] == UNDEFINED for row in bounds):
        notes.append("They need three images with a mean, a spread and two raters or more, and means that differ.")
    among = [_panel_row(name, panel, with_model=bool(model)) for name, panel in panels.items()]
    title = "People as the yardstick"
    tables = [
        Table(title=title, header=["Subset", "Model's PLCC", "One person", "Ceiling"], rows=bounds, notes=notes),
        Table(
            title=title,
            header=["Subset", "Raters' SRCC", f"{model}'s SRCC", "It beats", "Ceiling"],
            rows=among,
            notes=[_FROM_RATERS, _CEILING],
        ),
        *(
            _raters_table(f"Raters of {name}" if len(shown) > 1 else "Raters", panel, model)
            for name, panel in panels.items()
        ),
    ]
    headline = [
        fact(f"{model} is ahead of", str(beaten), f"mean SRCC {ours} against their {theirs}", "any lead counts")
        for theirs, ours, beaten, _ in (row.cells for row in among)
        if len(among) == 1 and beaten
    ]
    return [*(table for table in tables if table.rows), *headline]


def _panel_row(name: str, panel: Panel, *, with_model: bool) -> Row:
    both = [(r.srcc, r.model_srcc) for r in panel.raters if r.srcc is not None and r.model_srcc is not None]
    cells = ["", ""]
    if both and with_model:
        beaten = sum(model > own for own, model in both)
        cells = [number(fmean(model for _, model in both)), f"{beaten:,} of {counted(len(both), 'rater')}"]
    return Row(name, [number(panel.one_rater), *cells, number(panel.ceiling)])


def _raters_table(title: str, panel: Panel, model: str | None) -> Table:
    rows = [
        Row(
            (rater.name or "(no name)") + " (at random?)" * rater.seems_random,
            [
                f"{rater.items:,}",
                number(rater.srcc),
                number(rater.model_srcc) if model else "",
                number(rater.bias),
                number(rater.inconsistency),
                "" if rater.repeat_difference is None else number(rater.repeat_difference),
            ],
        )
        for rater in panel.raters[:MOST_ROWS]
    ]
    header = ["Rater", "Items", "SRCC", f"{model}'s SRCC", "Bias", "Inconsistency", "Repeats"]
    return Table(title=title, header=header, rows=rows, notes=[_RATERS, *omitted(len(panel.raters))])


def differences_table(subject: Comparison | Ranking, most: int) -> Table | None:
    """Past `most` pairs, only those of the first."""
    pairs, notes, rows = subject.pairs, [f"Method: {subject.method}"], []
    if len(pairs) > most:
        pairs = [pair for pair in pairs if pair.a == pairs[0].a]
        notes.append(f"These are the pairs of {pairs[0].a}. The JSON holds all {len(subject.pairs):,}.")
    paired = isinstance(subject, Comparison)
    letters = {group.name: set(group.letters) for group in subject.groups} if isinstance(subject, Ranking) else {}
    for name, own in groupby(pairs, key=lambda pair: pair.a):
        rows.append(Row(name, ["", "", ""], strong=True))
        for pair in own:
            # Groups share a letter despite their interval only where picked ratings could explain it.
            apart = "if the sample is random" if letters and letters[name] & letters[pair.b] else "yes"
            rows.append(_difference_row(f"  vs {pair.b}", pair, paired=paired, apart=apart))
    title = "Differences" + ", on the items that both have scored" * paired
    return Table(title=title, header=["", "Difference", "Items", "Apart"], rows=rows, notes=notes) if rows else None


def _difference_row(label: str, pair: Pair, *, paired: bool = False, apart: str = "yes") -> Row:
    difference = Cell(number(pair.difference), interval(pair))
    return Row(label, [difference, f"{pair.items:,}" * paired, apart if pair.apart else "no"])


def subset_differences_table(comparison: Comparison) -> Table | None:
    """The leader's pairs, in each subset."""
    rows = [
        _difference_row(f"{name}: vs {pair.b}", pair)
        for name, part in comparison.subsets.items()
        for pair in part.pairs
        if pair.a == comparison.best
    ]
    if len(comparison.subsets) < 2 or not rows:
        return None
    return Table(
        title=f"Differences of {comparison.best} in each subset",
        header=["Subset", "Difference", "Items", "Apart"],
        rows=rows[:MOST_ROWS],
        notes=[f"95% jointly over the pairs of all {len(comparison.subsets):,} subsets. The JSON holds every pair."],
    )


def survey_lines(command: str | None) -> list[Line]:
    if command is None:
        return []
    text = "To have people rate a sample, run the command below, and name the files that they send back with --truths."
    if "--unrated" in command:
        text += " Name the table of the ratings so far with --truths too." * ("--truths" not in command)
        text += " Check that --scale is theirs." * ("--scale" in command)
    return [Line(text), Line(command, "command")]
