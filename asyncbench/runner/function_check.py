"""We can see an edit to a function's own code, but not to all that it reads or calls. So it is asked again."""

import math
import secrets
from itertools import islice

from asyncbench.core.messages import Failure, Reply
from asyncbench.core.ordering import spread_order
from asyncbench.runner.command import Command
from asyncbench.runner.connection import function_adapter
from asyncbench.runner.requests import RequestMaker
from asyncbench.store.answers import StoredAnswer
from asyncbench.store.run import Run

_REQUESTS_CHECKED = 8
_ROUNDING = 1e-4


async def can_carry_on(command: Command, run: Run) -> bool:
    """False if the function now answers otherwise. In a folder that the user named, it starts afresh instead."""
    if command.function is None or command.is_resumption or await _answers_as_before(command, run):
        return True
    if command.options.out:
        run.forget_answers(secrets.token_hex(4))
    return command.options.out is not None


async def _answers_as_before(command: Command, run: Run) -> bool:
    maker, adapter = RequestMaker(run, command.abilities), function_adapter(command)
    items = spread_order(run.answers.asked(run.items), command.options.seed)
    await adapter.open()
    try:
        for job, answer in islice(run.answered_jobs(items), _REQUESTS_CHECKED):
            prepared = maker.make(job)
            if not isinstance(prepared, Failure) and not _is_same(await adapter.ask(prepared.request), answer):
                return False
    finally:
        await adapter.close()
    return True


def _is_same(reply: Reply | Failure, answer: StoredAnswer) -> bool:
    if isinstance(reply, Failure):
        return False
    if reply.value is not None and isinstance(answer.value, float):
        return math.isclose(reply.value, answer.value, rel_tol=_ROUNDING)
    return reply.text == answer.text
