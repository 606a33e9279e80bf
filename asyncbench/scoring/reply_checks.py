"""Warnings that a run's replies may be worthless.

They are also asked for after the first few dozen replies, so each needs more than chance would give.
"""

import math
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import lru_cache, partial
from statistics import NormalDist, correlation, fmean

from asyncbench.config.validation import as_flags
from asyncbench.core.items import Notice, Scale
from asyncbench.core.run_data import Outcome, RunData
from asyncbench.tasks.prompt_builder import PromptBuilder

_FALSE_ALARM_RATE = 0.001
# A model at chance is no better than one below it, so a false alarm there costs little.
_BELOW_CHANCE_ALARM_RATE = 0.01
# The shares that a sound run may have. A warning needs a share that is beyond doubt above them.
_SOUND_UNREADABLE = 0.02
_SOUND_FAVOURITE = 0.4
_SOUND_PRECISE_ECHOES = 0.02
_SUBSETS_NAMED = 3

_NUMBER = r"(?<![\w.])-?\d{1,9}(?:\.\d{1,9})?"
_EXAMPLES = re.compile(r"(?i)\b(?:e\.g\.|example|for instance|such as|like)(?:[^\n.)]|\.\d){1,80}")
_BAND = re.compile(rf"[(\[]{_NUMBER}, ?{_NUMBER}|{_NUMBER} ?(?:[-–]|to) ?{_NUMBER}")

_Check = Callable[[list[Outcome], bool], str | None]
"""Given some answered items, and whether they are all that there are, says what is wrong with them."""


def reply_warnings(run_data: RunData, outcomes: list[Outcome], verdicts: Counter[str] | None = None) -> list[Notice]:
    """Where `outcomes` are a sample, `verdicts` counts the rules and the reasons of all the replies."""
    answered = [outcome for outcome in outcomes if outcome.verdicts]
    if not answered:
        return []
    own = Counter(verdict.rule or verdict.reason or "" for outcome in answered for verdict in outcome.verdicts)
    verdicts = verdicts or own
    where = "in a sample, " if own.total() < verdicts.total() else ""
    builder, asking = PromptBuilder(run_data.benchmark, run_data.asking), run_data.asking
    varied = any(answer.variant for answer in answered[0].answers)
    subsets: dict[str, list[Outcome]] = defaultdict(list)
    for outcome in answered:
        subsets[outcome.item.subset].append(outcome)

    def anywhere(check: _Check) -> str | None:
        if (finding := check(answered, True)) or len(subsets) == 1:
            return finding and where + finding
        # The !r keeps a name's control characters off the terminal.
        found = [f"in {name!r}, {finding}" for name, part in subsets.items() if (finding := check(part, False))]
        more = [f"likewise in {len(found) - _SUBSETS_NAMED} more"] if len(found) > _SUBSETS_NAMED else []
        return where + "; ".join(found[:_SUBSETS_NAMED] + more) if found else None

    findings = {
        "high_parse_failure": (
            anywhere(_unreadable),
            f"Read some with `{shlex.join(['asyncbench', 'show', run_data.source, '--status', 'unparsed'])}`. "
            + _better_way(run_data, answered),
        ),
        "answer_in_reasoning": (
            _in_reasoning(verdicts),
            "The server takes the whole reply for reasoning. Start it without a reasoning parser (vLLM and SGLang: "
            "--reasoning-parser; llama.cpp: --reasoning-format none), or switch the model's thinking off.",
        ),
        "same_for_all_attributes": (
            _halo(answered),
            "It is giving one overall impression. Ask for one --attribute a run, add --reasons, or try another model.",
        ),
        "truncated": (_truncated(verdicts), "Raise --max-tokens, or lower --reasoning-effort."),
        "constant_answer": (
            anywhere(_constant),
            "Check that the model gets the images. Try another prompt or model, or --rating tokens.",
        ),
        "echoes_example": (
            None if asking.levels else anywhere(_echoes),
            "The model may be copying them. Use a --prompt without them, or --rating tokens.",
        ),
        "position_bias": (
            _position_bias(builder, answered, varied=varied),
            f"Go by the share that is right in {'all rotations' if asking.rotate_options else 'both orders'}."
            if varied
            else "Use --rotate-options to see how much of the accuracy is left.",
        ),
        "below_chance": (
            anywhere(partial(_below_chance, builder)),
            "The judge prefers the distorted versions. Check that the prompt asks for a rating that rises with quality."
            if any(subset.levels for subset in run_data.benchmark.subsets.values())
            else "Check for unreadable replies or misplaced truths. If a lower truth is the better, give "
            "--lower-is-better.",
        ),
    }
    return [
        Notice(code=code, message=f"{finding[0].upper()}{finding[1:]}. {remedy}")
        for code, (finding, remedy) in findings.items()
        if finding
    ]


def _unreadable(outcomes: list[Outcome], is_whole: bool) -> str | None:
    reasons = Counter(verdict.reason for outcome in outcomes for verdict in outcome.verdicts if verdict.reason)
    replies = sum(len(outcome.verdicts) for outcome in outcomes)
    share = reasons.total() / replies
    # An item's replies are not independent, so the test counts items.
    is_high = share > 0.05 and _is_above(round(share * len(outcomes)), len(outcomes), _SOUND_UNREADABLE)
    if not (is_high or (is_whole and share >= 0.5)):
        return None
    causes = ", ".join(f"{count:,} {reason}" for reason, count in reasons.most_common(3))
    return f"{reasons.total():,} of {replies:,} replies ({share:.0%}) could not be read ({causes})"


def _better_way(run_data: RunData, outcomes: list[Outcome]) -> str:
    if run_data.asking.levels:
        return "Then ask for the answer alone with --prompt, or use --rating text."
    unrated = sum(outcome.prediction is None for outcome in outcomes if outcome.item.scale)
    if not run_data.origin or unrated * 2 <= len(outcomes) or run_data.settings.get("code"):
        return "Then ask for the answer alone with --prompt, or try another model."
    # Every other flag is kept, since a command without the budget or the address would spend in the wrong place.
    options = run_data.options | dict.fromkeys(("repeats", "reasons", "max_tokens")) | {"rating": "tokens"}
    return (
        "A model that won't write a number often rates well by its token probabilities, where its service gives "
        f"them: {shlex.join(['asyncbench', 'run', run_data.origin, *as_flags(options)])}"
    )


def _in_reasoning(verdicts: Counter[str]) -> str | None:
    read, unread = verdicts["in_reasoning"], verdicts["only_reasoning"]
    if not read + unread:
        return None
    return f"{read + unread:,} replies have reasoning and no text; {read:,} of them are a bare answer, and were read"


def _halo(outcomes: list[Outcome]) -> str | None:
    """Among the rows whose attributes people rated differently."""
    rows: dict[str, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        if outcome.item.part_of and outcome.prediction is not None:
            rows[outcome.item.part_of].append(outcome)
    apart = [row for row in rows.values() if len(row) > 1 and {o.item.truth for o in row} != {row[0].item.truth or 0}]
    alike = sum(len({outcome.prediction for outcome in row}) == 1 for row in apart)
    if alike < 0.8 * len(apart) or not _is_above(alike, len(apart), _SOUND_FAVOURITE, _BELOW_CHANCE_ALARM_RATE):
        return None
    return f"for {alike:,} of {len(apart):,} images, the model gave all the attributes the same score"


def _truncated(verdicts: Counter[str]) -> str | None:
    if not (count := verdicts["truncated"]):
        return None
    return f"the token cap cut {count:,} of {verdicts.total():,} replies before their answer was whole"


def _constant(outcomes: list[Outcome], is_whole: bool) -> str | None:
    scored = [outcome for outcome in outcomes if outcome.prediction is not None]
    if len(scored) < 2:
        return None
    value, count = Counter(outcome.prediction for outcome in scored).most_common(1)[0]
    deserved = fmean(outcome.item.truth == value for outcome in scored)
    is_all = is_whole and count == len(scored) and deserved < 1
    if is_all or (count >= 0.9 * len(scored) and _is_above(count, len(scored), max(deserved, _SOUND_FAVOURITE))):
        shown = repr(value[:40]) if isinstance(value, str) else f"{value:g}"
        return f"{count:,} of {len(scored):,} answers are {shown}, so they hardly tell the images apart"
    return None


def _echoes(outcomes: list[Outcome], is_whole: bool) -> str | None:
    echoes: Counter[float] = Counter()
    asked = 0
    for outcome in outcomes:
        item = outcome.item
        if not (offered := item.scale and _offered_numbers(item.prompt, item.scale)):
            continue
        if isinstance(rating := next((v.value for v in outcome.verdicts if v.value is not None), None), float):
            asked += 1
            if rating in offered and rating != item.truth:
                echoes[rating] += 1
    # A model may well land on 6.5 by itself, but hardly on 7.234.
    precise = sum(count for value, count in echoes.items() if len(f"{abs(value):g}".replace(".", "").strip("0")) > 2)
    if (
        (is_whole and len(echoes) == 1 and echoes.total() == len(outcomes) > 1)
        or (precise > 0.05 * asked and _is_above(precise, asked, _SOUND_PRECISE_ECHOES))
        or (echoes.total() > 0.5 * asked and _is_above(echoes.total(), asked, _SOUND_FAVOURITE))
    ):
        values = ", ".join(f"{value:g}" for value, _ in echoes.most_common(3))
        return f"{echoes.total():,} of {asked:,} ratings are the prompt's own examples or band edges ({values})"
    return None


@lru_cache(maxsize=256)
def _offered_numbers(prompt: str, scale: Scale) -> frozenset[float]:
    """Without the scale's ends and a neutral zero, where sound answers also gather."""
    passages = [*_EXAMPLES.findall(prompt), *_BAND.findall(prompt)]
    numbers = {float(number) for passage in passages for number in re.findall(_NUMBER, passage)}
    return frozenset(numbers - {*scale, 0})


def _position_bias(builder: PromptBuilder, outcomes: list[Outcome], *, varied: bool) -> str | None:
    """Sets how often each letter is chosen against how often it is right, item by item."""
    chosen: dict[str, float] = defaultdict(float)
    excess: dict[str, float] = defaultdict(float)
    squares: dict[str, float] = defaultdict(float)
    count = 0
    for outcome in outcomes:
        item, task = outcome.item, builder.task(outcome.item)
        options = task.letters(item, 0)
        truth = item.truth if item.truth in options else None
        if not options or not (truth or varied):
            continue
        pairs = zip(outcome.answers, outcome.verdicts, strict=True)
        # A stated tie favours no place, and would only thin out the share of the one that is favoured.
        read = [(v.value, task.letters(item, answer.variant)) for answer, v in pairs if v.value in options]
        if not read:
            continue
        count += 1
        for letter in options:
            share = sum(value == letter for value, _ in read) / len(read)
            due = sum(own[letter] == truth for _, own in read) / len(read) if truth else 1 / len(options)
            chosen[letter] += share
            excess[letter] += share - due
            squares[letter] += (share - due) ** 2
    if not count:
        return None
    letter = max(excess, key=lambda letter: excess[letter])
    needed_z = -NormalDist().inv_cdf(_FALSE_ALARM_RATE / len(excess))
    if excess[letter] <= max(0.1 * count, needed_z * math.sqrt(squares[letter])):
        return None
    due = max(0, chosen[letter] - excess[letter]) / count
    return f"the model chose {letter!r} {chosen[letter] / count:.0%} of the time, where {due:.0%} was due"


def _below_chance(builder: PromptBuilder, outcomes: list[Outcome], is_whole: bool) -> str | None:
    if questions := [
        (o.correct, chance)
        for o in outcomes
        if o.correct is not None and (chance := builder.task(o.item).chance(o.item))
    ]:
        accuracy, chance = map(fmean, zip(*questions, strict=True))
        wrong = round((1 - accuracy) * len(questions))
        if _is_above(wrong, len(questions), 1 - chance, _BELOW_CHANCE_ALARM_RATE if is_whole else _FALSE_ALARM_RATE):
            return f"accuracy is {accuracy:.0%}, where guessing would give {chance:.0%}"
    # Subsets have scales of their own, so their ratings can't be pooled.
    if len({outcome.item.subset for outcome in outcomes}) > 1:
        return None
    rated = [
        (o.prediction, o.item.truth)
        for o in outcomes
        if isinstance(o.prediction, float) and isinstance(o.item.truth, int | float)
    ]
    ratings, truths = [rating for rating, _ in rated], [truth for _, truth in rated]
    if len(rated) < 10 or min(ratings) == max(ratings) or min(truths) == max(truths):
        return None
    plcc = correlation(ratings, truths)
    sign = builder.task(outcomes[0].item).benchmark.subsets[outcomes[0].item.subset].sign
    if sign * plcc < math.tanh(NormalDist().inv_cdf(_FALSE_ALARM_RATE) / math.sqrt(len(rated) - 3)):
        return f"ratings run against the truths (PLCC {plcc:.2f}{', where a lower truth is the better' * (sign < 0)})"
    return None


def _is_above(count: int, trials: int, share: float, alarm_rate: float = _FALSE_ALARM_RATE) -> bool:
    """An exact binomial test: whether `count` or more would be too rare if the true share were `share`."""
    if count <= share * trials or not 0 < share < 1:
        return False
    ways = math.lgamma(trials + 1) - math.lgamma(count + 1) - math.lgamma(trials - count + 1)
    term = tail = math.exp(ways + count * math.log(share) + (trials - count) * math.log1p(-share))
    for hits in range(count, trials):
        term *= (trials - hits) / (hits + 1) * share / (1 - share)
        tail += term
    return tail < alarm_rate
