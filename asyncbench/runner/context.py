"""What a run is given from outside, and how it is told to stop."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from asyncbench.core.clock import Clock
from asyncbench.core.items import Notice
from asyncbench.core.messages import PERMANENT, TRANSIENT, Failure
from asyncbench.core.progress import Display

INTERRUPTED = Notice(code="interrupted", message="Stopped by Ctrl-C.")
TERMINATED = Notice(code="terminated", message="Stopped by SIGTERM.")
HUNG_UP = Notice(code="terminated", message="Stopped by SIGHUP: the terminal was closed.")
SETUP = "setup"

_LONGEST_RETRY_AFTER_S = 3600
_REMEDIES = {
    "no_credit": "The account is out of credit, or at its spending limit. Mend that, then resume.",
    "daily_quota": "The day's quota is used up. Resume when it renews, or raise it.",
    "bad_key": "The service refused the key. Check {key}, then run the same command again.",
    "bad_model": "The service has no such model for this key. Check --model.",
    "not_found": "The service has no such model or address. Check --model and --base-url.",
    "bad_parameter": "The service refused a setting. Change its flag, or describe the model in a provider file.",
    "no_vision": "The model or server doesn't take images. Choose a vision model.",
    "too_many_images": "The server takes fewer images in a request. Use fewer --shots, or raise its limit: "
    "vLLM's is --limit-mm-per-prompt.",
    "redirect": "A key is never sent on to another address. If you trust it, pass it as --base-url.",
    "different_models": "Leave out the odd replica, and start a new run with --out.",
}


class Halt:
    """A request to stop sending. The first reason stands."""

    def __init__(self) -> None:
        self.reason: Notice | None = None
        self.listeners: list[Callable[[Notice], object]] = []

    def set(self, reason: Notice) -> None:
        if self.reason is None:
            self.reason = reason
            for listener in list(self.listeners):
                listener(reason)

    @contextmanager
    def calling(self, listener: Callable[[Notice], object]) -> Iterator[None]:
        self.listeners.append(listener)
        if self.reason:
            listener(self.reason)
        try:
            yield
        finally:
            self.listeners.remove(listener)


@dataclass(frozen=True, kw_only=True)
class Context:
    display: Display
    clock: Clock = field(default_factory=Clock)
    rng: random.Random = field(default_factory=random.Random)
    halt: Halt = field(default_factory=Halt)


def stop_for(failure: Failure, key_variables: list[str]) -> Notice | None:
    """The reason to stop, if the failure says that every other item would meet it too."""
    if (wait_s := failure.retry_after_s or 0) > _LONGEST_RETRY_AFTER_S and failure.kind == TRANSIENT:
        message = f"The service asks for a wait of {wait_s / 3600:.3g} hours ({failure.message}). Resume then."
        return Notice(code="long_wait", message=message)
    if failure.kind in (TRANSIENT, PERMANENT):
        return None
    remedy = _REMEDIES.get(failure.cause, "").format(key=" or ".join(key_variables) or "the key")
    code = SETUP if failure.kind == "setup" else failure.cause
    return Notice(code=code, message=f"{remedy} ({failure.message})" if remedy else failure.message)
