"""What the rest of a run will cost, from its images' sizes and the service's token rule."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from asyncbench.config.prices import tier_share
from asyncbench.core.errors import ImageError
from asyncbench.core.items import Notice
from asyncbench.core.messages import Limits, Tier, Usage
from asyncbench.core.ordering import spread_order
from asyncbench.core.progress import tracked
from asyncbench.core.results import BatchPlan, CostRange, Plan, TierPlan
from asyncbench.core.text import printable
from asyncbench.runner.command import Command
from asyncbench.runner.pacing import token_draw
from asyncbench.runner.requests import RequestMaker
from asyncbench.runner.tokens import InputTokens
from asyncbench.runner.trial import LARGEST_BATCH_WITHOUT_TRIAL, TRIAL_REPLIES
from asyncbench.store.notices import altered_image_notices
from asyncbench.store.records import Stopped
from asyncbench.store.run import Job, Run

# Guesses, until the run has replies of its own to go by.
_ANSWER_TOKENS = 8
_REASONING_SHARE_OF_CAP = 0.1


class _Cost(NamedTuple):
    expected: float
    at_most: float


class _Left(NamedTuple):
    """What is left to ask, measured once however often it is priced."""

    command: Command
    run: Run
    requests: list[InputTokens]
    first: Job | None
    notices: list[Notice]


def plan_run(command: Command, run: Run, *, room_usd: float | None) -> Plan:
    return _priced(_measured(command, run), room_usd)


def _measured(command: Command, run: Run) -> _Left:
    maker = RequestMaker(run, command.abilities)
    requests: list[InputTokens] = []
    unusable: dict[str, str] = {}
    shrunk: set[str] = set()
    animated: set[str] = set()
    first = None
    out = run.ledger.in_batches
    jobs = run.jobs(spread_order(run.items, command.options.seed), retry_failed=command.options.retry_failed)
    for job in tracked(jobs, "Measuring the images"):
        if job.slot in out or job.item.key in unusable:
            continue
        try:
            estimate = maker.estimate(job)
        except ImageError as error:
            unusable[job.item.key] = f"{job.item.image}: {error}"
            continue
        first = first or job
        requests.append(estimate.tokens)
        if estimate.shrunk:
            shrunk.add(job.item.key)
        if estimate.animated:
            animated.add(job.item.key)
    documented = maker.counter.is_documented or command.spec.code is not None or command.spec.scorer
    notices = _image_notices(list(unusable.values()), documented=documented)
    altered = altered_image_notices(shrunk=len(shrunk), animated=len(animated))
    return _Left(command, run, requests, first, [*notices, *altered])


def _priced(left: _Left, room_usd: float | None, others_usd: float = 0) -> Plan:
    """`others_usd` is the most that the other runs of a study take from the same budget."""
    command, run, spec, requests = left.command, left.run, left.command.spec, left.requests
    example = left.first or Job((run.selected or run.items)[0], 0, 0)
    output_tokens = _expected_output_tokens(command, run)
    costs = partial(_costs, command, requests, output_tokens)
    live = TierPlan(cost_usd=_total(costs(command.live_tier)))
    flex = TierPlan(cost_usd=_total(costs("flex"))) if command.provider.tier("flex", spec.model) else None
    batch = _batch_plan(run, costs("batch"), room_usd, others_usd) if command.provider.batch else None
    cost_usd = ((command.options.batch and batch) or (command.options.flex and flex) or live).cost_usd
    return Plan(
        name=command.label or run.manifest.name,
        run=str(run.folder.path),
        requests=len(requests),
        answered=sum(1 for _ in run.answered_jobs(run.items)),
        input_tokens=sum(tokens.expected for tokens in requests),
        output_tokens_at_most=len(requests) * spec.max_tokens,
        cost_usd=cost_usd,
        live=live,
        flex=flex,
        batch=batch,
        time_s=_time_s(left, output_tokens),
        request=run.builder.transcript(example.item, example.variant),
        warnings=[*run.manifest.benchmark.notices, *left.notices, *money_notices(cost_usd, room_usd)],
    )


def plan_study(
    name: str, folder: str, opened: list[tuple[Command, Run]], *, room_usd: float | None, until_decided: bool
) -> Plan:
    plans = _plans_sharing([_measured(command, run) for command, run in opened], room_usd)
    priced = all(plan.cost_usd.expected is not None for plan in plans)
    cost_usd = _total([_Cost(p.cost_usd.expected or 0, p.cost_usd.at_most or 0) for p in plans] if priced else None)
    times_s = [plan.time_s for plan in plans if plan.time_s is not None]
    warnings = list(money_notices(cost_usd, room_usd))
    if until_decided:
        message = "These figures are for asking every model about every item. until_decided may stop far sooner."
        warnings.append(Notice(code="until_decided", message=message))
    return Plan(
        name=name,
        run=folder,
        requests=sum(plan.requests for plan in plans),
        answered=sum(plan.answered for plan in plans),
        input_tokens=sum(plan.input_tokens for plan in plans),
        output_tokens_at_most=sum(plan.output_tokens_at_most for plan in plans),
        cost_usd=cost_usd,
        time_s=max(times_s) if len(times_s) == len(plans) else None,
        models=plans,
        warnings=warnings,
    )


def _plans_sharing(lefts: list[_Left], room_usd: float | None) -> list[Plan]:
    """The models go in step, so each has a share of the budget in proportion to what it reserves."""
    needs_usd = [_priced(left, None).cost_usd.at_most or 0 for left in lefts]
    whole_usd = sum(needs_usd) + sum(left.run.ledger.committed_usd for left in lefts)
    plans = []
    for left, need_usd in zip(lefts, needs_usd, strict=True):
        share_usd = room_usd * need_usd / sum(needs_usd) if room_usd and need_usd else room_usd
        plan = _priced(left, share_usd, whole_usd - need_usd - left.run.ledger.committed_usd)
        own_warnings = [warning for warning in plan.warnings if warning.code != "over_budget"]
        plans.append(plan.model_copy(update={"warnings": own_warnings}))
    return plans


def money_notices(cost_usd: CostRange, room_usd: float | None) -> Iterator[Notice]:
    if cost_usd.expected is None:
        yield Notice(code="unknown_price", message="No price is known. Pass --price INPUT OUTPUT to see the cost.")
    elif room_usd is not None and cost_usd.expected > room_usd:
        share = max(0, room_usd) / cost_usd.expected
        yield Notice(code="over_budget", message=f"What is left of the budget covers about {share:.0%} of this.")


def _expected_output_tokens(command: Command, run: Run) -> int:
    ledger, spec = run.ledger, command.spec
    if ledger.output_tokens:
        return round(ledger.output_tokens / ledger.replies)
    reasoning = 0 if spec.reasoning_effort in (None, "none") else round(spec.max_tokens * _REASONING_SHARE_OF_CAP)
    return min(spec.max_tokens, _ANSWER_TOKENS + reasoning)


def _costs(command: Command, requests: list[InputTokens], output_tokens: int, tier: Tier) -> list[_Cost] | None:
    costs, share = [], tier_share(tier, command.spec.model)
    for tokens in requests:
        usual, dearest = command.rates(tokens.expected, tier), command.rates(tokens.at_most, tier)
        if usual is None or dearest is None:
            return None
        expected = usual.cost_usd(Usage(input_tokens=tokens.expected, output_tokens=output_tokens))
        costs.append(_Cost(share * expected, share * dearest.at_most_usd(tokens.at_most, command.spec.max_tokens)))
    return costs


def _total(costs: Sequence[_Cost] | None) -> CostRange:
    if costs is None:
        return CostRange(expected=None, at_most=None)
    return CostRange(expected=sum(cost.expected for cost in costs), at_most=sum(cost.at_most for cost in costs))


def _batch_plan(run: Run, costs: list[_Cost] | None, room_usd: float | None, others_usd: float) -> BatchPlan:
    total = _total(costs)
    if costs is None or total.at_most is None:
        return BatchPlan(cost_usd=total, waves=1, one_wave_budget_usd=None)
    # Rounded up, so that typing it in is enough.
    one_wave_usd = round(others_usd + run.ledger.committed_usd + total.at_most + 5.1e-7, 6)
    has_trial = not run.ledger.replies and len(costs) > LARGEST_BATCH_WITHOUT_TRIAL
    waves = _waves(costs, room_usd, first_wave=TRIAL_REPLIES if has_trial else 0)
    return BatchPlan(cost_usd=total, waves=waves, one_wave_budget_usd=one_wave_usd)


def _waves(costs: list[_Cost], room_usd: float | None, *, first_wave: int) -> int:
    """Each wave reserves worst cases up to the budget, and spends what is expected."""
    room_usd = math.inf if room_usd is None else room_usd
    waves, unreserved_usd = 0, -1.0
    for place, cost in enumerate(costs):
        if cost.at_most > unreserved_usd or place == first_wave:
            if cost.at_most > room_usd:
                break
            waves, unreserved_usd = waves + 1, room_usd
        unreserved_usd -= cost.at_most
        room_usd -= cost.expected
    return waves


def _time_s(left: _Left, output_tokens: int) -> float | None:
    """At the limits that the user gives, or that the service stated when the run last stopped."""
    command, requests, event = left.command, left.requests, left.run.ledger.last_event
    stated = event.limits if isinstance(event, Stopped) and event.limits else Limits()
    rpm, tpm = command.options.rpm or stated.requests, command.options.tpm or stated.tokens
    counts, cap = command.provider.token_limit_counts, command.spec.max_tokens
    drawn = sum(token_draw(counts, tokens.expected, output_tokens, cap) for tokens in requests)
    minutes = [amount / limit for amount, limit in ((len(requests), rpm), (drawn, tpm)) if limit]
    return 60 * max(minutes) if minutes and not command.options.batch else None


def _image_notices(unusable: list[str], *, documented: bool) -> Iterator[Notice]:
    if unusable:
        message = f"{len(unusable)} of the images can't be sent, and are left out. The first is {unusable[0]}."
        yield Notice(code="unusable_images", message=printable(message))
    if not documented:
        message = "This model's image tokens are not documented, so they are a guess: one for each 28 by 28 pixels."
        yield Notice(code="tokens_guessed", message=message)
