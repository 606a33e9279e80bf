"""What the commands that give no scores have to say: plan, status, export and tune."""

import shlex
from datetime import datetime
from math import ceil
from statistics import fmean

from asyncbench.core.exported import BestModel, Calibration, Exported, Kept
from asyncbench.core.items import scale_text
from asyncbench.core.results import BatchPlan, CostRange, Estimate, Plan, RunList, RunStatus, Spent, Tuned
from asyncbench.core.surveys import Survey
from asyncbench.reports.blocks import Block, Cell, Line, Row, Table, warning_lines
from asyncbench.reports.formatting import counted, dollars, duration, estimated, number
from asyncbench.reports.transcripts import request_lines


def describe_plan(plan: Plan) -> list[Block]:
    blocks: list[Block] = [Line(f"Plan for {plan.name}", "heading"), Line(plan.run, "note")]
    if plan.models:
        rows = [_plan_row(model.name, model) for model in plan.models]
        header = ["Model", "Requests", "Answered", "Expected", "At most", "Time"]
        blocks.append(Table(header=header, rows=[*rows, _plan_row("Total", plan, strong=True)]))
    else:
        answered = f" ({plan.answered:,} already answered)" if plan.answered else ""
        time = "unknown; --rpm or --tpm gives one" if plan.time_s is None else duration(plan.time_s)
        blocks += [
            Line(f"Requests: {plan.requests:,}{answered}"),
            Line(f"Cost: {_range(plan.cost_usd)}"),
            Line(f"Time: {time}"),
        ]
    blocks.append(Line(f"Tokens: {plan.input_tokens:,} in, at most {plan.output_tokens_at_most:,} out"))
    for part in plan.models or [plan]:
        blocks += _tier_lines(part, named=bool(plan.models))
    for part in plan.models or [plan]:
        blocks += [Line(f"The first request to {part.name}", "heading"), *request_lines(part.request)]
    warnings = dict.fromkeys(notice for part in (plan, *plan.models) for notice in part.warnings)
    return [*blocks, *warning_lines(list(warnings)), Line("Nothing was sent.", "note")]


def _range(cost: CostRange) -> str:
    if cost.expected is None and cost.at_most is None:
        return "unknown"
    return f"{dollars(cost.expected)} expected, {dollars(cost.at_most)} at most"


def _plan_row(label: str, plan: Plan, *, strong: bool = False) -> Row:
    answered = f"{plan.answered:,}" if plan.answered else ""
    costs = dollars(plan.cost_usd.expected), dollars(plan.cost_usd.at_most)
    return Row(label, [f"{plan.requests:,}", answered, *costs, duration(plan.time_s)], strong)


def _tier_lines(plan: Plan, *, named: bool) -> list[Line]:
    """The prices side by side, where there is a choice."""
    tiers = {"asked live": plan.live, "with --flex": plan.flex, "with --batch": plan.batch}
    lines = []
    for way, tier in tiers.items():
        if tier and (plan.flex or plan.batch):
            label = f"{plan.name} {way}" if named else way.capitalize()
            lines.append(Line(f"{label}: {_range(tier.cost_usd)}{_waves(tier) if isinstance(tier, BatchPlan) else ''}"))
    return lines


def _waves(batch: BatchPlan) -> str:
    text = f", in {counted(batch.waves, 'wave')}" if batch.waves else ""
    if batch.waves != 1 and batch.one_wave_budget_usd:
        # Rounded up, since a budget a fraction of a cent short would still need a second wave.
        text += f"; a budget of ${ceil(batch.one_wave_budget_usd * 100) / 100:,.2f} makes it one wave"
    return text


def describe_runs(listing: RunList) -> list[Block]:
    """A paragraph a run, not a table: folders and commands are long, and must stay whole."""
    blocks: list[Block] = [] if listing.runs else [Line("No runs yet. Start one with: asyncbench run")]
    for run in listing.runs:
        progress = f"{run.answered:,} of {counted(run.items, 'item')} answered"
        if run.failed:
            progress += f", {run.failed:,} failed"
        progress += f"; cost: {dollars(run.cost_usd)}"
        if run.unconfirmed_usd != 0:
            progress += f"; unconfirmed: {dollars(run.unconfirmed_usd)}"
        blocks += [
            Line(run.run, "heading"),
            Line(f"{run.name} on {run.benchmark}: {_state(run)}{_when(run)}"),
            Line(progress),
        ]
        if run.stopped and not run.running:
            blocks.append(Line(f"Why ({run.stopped.code}): {run.stopped.message}"))
        if run.resume_command and not run.running:
            blocks.append(Line(run.resume_command, "command"))
    return [*blocks, *(_spending(listing.spent) if listing.runs else ()), *warning_lines(listing.warnings)]


def _spending(spent: Spent) -> list[Block]:
    days = f" from {spent.since}" * bool(spent.since) + f" until {spent.until}" * bool(spent.until)
    blocks: list[Block] = [Line(f"Spent{days}: {dollars(spent.total_usd)}", "heading")]
    for heading, sums in (("Model", spent.by_model), ("Day, in UTC", spent.by_date)):
        rows = [Row(label, [dollars(usd)]) for label, usd in sums.items()]
        blocks += [Table(header=[heading, "Cost"], rows=rows)] if rows else []
    if spent.unpriced_replies:
        blocks.append(Line(f"Left out, for want of a price: {counted(spent.unpriced_replies, 'request')}."))
    if spent.unconfirmed_usd != 0:
        blocks.append(Line(f"Unconfirmed, for attempts that got no reply: {dollars(spent.unconfirmed_usd)}"))
    return blocks


def _state(run: RunStatus) -> str:
    return "running" if run.running else "complete" if run.complete else "stopped"


def _when(run: RunStatus) -> str:
    return f", {datetime.fromisoformat(run.updated).astimezone():%Y-%m-%d %H:%M}" if run.updated else ""


def describe_export(exported: Exported) -> list[Block]:
    rows, verdicts = [], []
    for name, own in exported.calibration.items():
        rows.append(Row(name, [f"{own.n:,}", *_agreement_cells(own), number(own.baseline_mae)]))
        if own.extrapolated:
            beyond = f"In {name}, the model rated {counted(own.extrapolated, 'row')} beyond any that people rated."
            verdicts.append(Line(f"{beyond} Their order is kept, but these figures are not about them.", "note"))
        if own.best_model and own.gain:
            rows.append(Row(f"  {own.best_model.name} alone", ["", *_agreement_cells(own.best_model), ""]))
            gain = estimated(own.gain)
            verdict = "helps" if own.helps else "is not shown to help"
            verdicts.append(Line(f"Blending {verdict} in {name}: it gains {gain} in SRCC.", "verdict"))
    table = Table(
        title="Cross-validated agreement of the calibrated column, on the human scale",
        header=["Subset", "Truths", "SRCC", "PLCC", "MAE", "RMSE", "Per 1,000", "Baseline MAE"],
        rows=rows,
        notes=["Per 1,000: the cost of that many items. Baseline: always answering the mean of the truths."],
    )
    wrote = Line(f"Wrote {counted(exported.rows, 'row')} to {exported.file}")
    return [wrote, *([table] if rows else []), *verdicts, *_kept(exported.kept), *warning_lines(exported.warnings)]


def _kept(kept: Kept | None) -> list[Block]:
    if kept is None:
        return []
    unscored = f" No score came for {counted(kept.unscored, 'other row')}." if kept.unscored else ""
    cut = "" if kept.cut is None else f" The last that was kept has {kept.cut:.4g}."
    tied = f" Of {kept.tied:,} that tied at the cut, the seed chose {kept.tied_kept:,}." if kept.tied else ""
    blocks: list[Block] = [
        Line(f"They are the best of {counted(kept.scored, 'scored row')}, by {kept.by}.{cut}{unscored}{tied}")
    ]
    rows = [Row(name, [f"{gain.n:,}", estimated(gain)]) for name, gain in kept.gain.items()]
    header = ["", "Rows that people rated", "Mean of the kept less the rest"]
    title = "How much better people rate the kept rows than the rest"
    note = "It is on the truths' scale, and holds for all the rows if those with truths are a random sample."
    return [*blocks, Table(title=title, header=header, rows=rows, notes=[note])] if rows else blocks


def _agreement_cells(of: Calibration | BestModel) -> list[str]:
    figures = of.cross_validated_srcc, of.cross_validated_plcc, of.cross_validated_mae, of.cross_validated_rmse
    return [*map(number, figures), dollars(of.cost_per_1000_usd)]


def describe_tuning(tuned: Tuned) -> list[Block]:
    work = f"{counted(tuned.steps, 'step')} on {counted(tuned.examples, 'example')}"
    blocks = _scorer(tuned) if tuned.attributes else [Line(f"Tuned {tuned.base_model}", "heading"), Line(work)]
    if losses := tuned.losses:
        # One step's loss is mostly its batch's luck.
        tenth = max(1, len(losses) // 10)
        first, last = fmean(losses[:tenth]), fmean(losses[-tenth:])
        blocks.append(Line(f"Loss: {number(first)} at the start, {number(last)} at the end"))
    flags = shlex.join(["--provider", "transformers", "--model", tuned.model])
    return [*blocks, Line("To use it, give asyncbench run:"), Line(flags, "command")]


def describe_survey(survey: Survey) -> list[Block]:
    sent = f"it and the folder {survey.image_folder}" if survey.image_folder else "it"
    what = counted(survey.items, "image" if survey.scale else "pair")
    scale = f", rated from {scale_text(survey.scale)}" if survey.scale else ""
    return [
        Line(f"Wrote {survey.file} ({survey.size_bytes / 1e6:.1f} MB): {what}{scale}", "heading"),
        Line(f"Send {sent} to each rater. Put the files that they send back in a folder, and name it with --truths."),
        *warning_lines(survey.warnings),
    ]


def _scorer(tuned: Tuned) -> list[Block]:
    def cell(of: Estimate) -> Cell:
        return estimated(of) if of.n else Cell("")

    rows, curves = [], []
    for name, learnt in tuned.attributes.items():
        figures = filter(None, (learnt.srcc, learnt.accuracy, learnt.people, learnt.judge_with_people))
        rows.append(Row(name, [f"{learnt.labels:,}", *map(cell, figures)]))
        points = ", ".join(f"{number(value)} from {labels:,}" for labels, value in learnt.curve.items())
        curves.append(Line(f"Learning curve of {name}: {points} labels"))
    notes = [f"Each image was scored by a fit that had seen none of its group. There are {tuned.groups:,} groups."]
    if tuned.taught_by:
        notes.append(f"It was taught by {tuned.taught_by}. Agreement with that judge is not agreement with people.")
    against = ["With the judge", "With people", "Judge with people"] if tuned.taught_by else ["With people", "", ""]
    title = f"Cross-validated {'SRCC' if learnt.srcc else 'accuracy'}"
    return [
        Line(f"Fitted a scorer on {tuned.base_model}", "heading"),
        Table(title=title, header=["Attribute", "Labels", *against], rows=rows, notes=notes),
        *curves,
    ]
