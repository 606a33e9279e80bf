"""Noticing early that a run is going wrong."""

from collections.abc import Callable

from asyncbench.core.items import Item, Notice
from asyncbench.core.messages import Failure
from asyncbench.runner.context import Halt
from asyncbench.scoring.outcomes import judge
from asyncbench.scoring.reply_checks import reply_warnings
from asyncbench.store.records import Replied
from asyncbench.store.stored import Job, StoredRun

_EARLY_ITEMS = 36
_REJECTIONS_IN_A_ROW = 25
_EMPTY_REPLIES_IN_A_ROW = 50


class HealthMonitor:
    def __init__(self, run: StoredRun, say: Callable[[str], None], halt: Halt) -> None:
        self._run = run
        self._say = say
        self._halt = halt
        self._first_items: dict[str, Item] | None = {}
        self._models = len(run.ledger.models)
        self._empty_items: set[str] = set()
        self._rejections: list[tuple[Job, Failure]] = []
        self._rejected_all = False
        # Items that have failed before say nothing new about the service.
        self.failed_before = {item for item, _, _ in run.ledger.failures}

    def replied(self, job: Job, record: Replied) -> None:
        self._rejections.clear()
        if len(self._run.ledger.models) > max(1, self._models):
            self._say(f"Warning: the model that answers has changed to {record.model}.")
        self._models = len(self._run.ledger.models)
        self._check_for_empty_replies(job, record)
        if self._first_items is not None:
            self._first_items[job.item.key] = job.item
            if len(self._first_items) == _EARLY_ITEMS:
                evidence = self._run.evidence(list(self._first_items.values()))
                self._first_items = None
                for warning in reply_warnings(evidence, judge(evidence)):
                    self._say(f"Early warning ({warning.code}): {warning.message}")

    def rejected(self, job: Job, failure: Failure) -> list[tuple[Job, Failure]]:
        """Once the rejections make a streak, returns them: the fault is the run's, not the items'."""
        if job.item.key in self.failed_before:
            return []
        if self._rejections and self._rejections[-1][1].cause != failure.cause:
            self._rejections.clear()
        self._rejections.append((job, failure))
        items = {job.item.key for job, _ in self._rejections}
        return self._end_streak() if self._rejected_all or len(items) >= _REJECTIONS_IN_A_ROW else []

    def finished(self) -> list[tuple[Job, Failure]]:
        """A run that is too short for a streak may still have had nothing but unexplained rejections."""
        unexplained = len(self._rejections) > 1 and self._rejections[-1][1].cause == "rejected"
        return self._end_streak() if unexplained and not self._run.ledger.replies else []

    def _end_streak(self) -> list[tuple[Job, Failure]]:
        streak, self._rejections, self._rejected_all = self._rejections, [], True
        self._stop(f"The service rejected {len(streak)} requests in a row in the same way ({streak[-1][1].message}).")
        return streak

    def _check_for_empty_replies(self, job: Job, record: Replied) -> None:
        if record.finish != "refusal" and (record.text.strip() or record.token_probs):
            self._empty_items.clear()
            return
        self._empty_items.add(job.item.key)
        if len(self._empty_items) >= _EMPTY_REPLIES_IN_A_ROW:
            what = {
                "length": "used the whole cap before answering. Start a new run with a larger --max-tokens",
                "refusal": "were refusals. Change the prompt or the model",
                "stop": "were empty. Check the server and the model",
            }[record.finish]
            self._stop(f"The replies about {len(self._empty_items)} items in a row {what}.")

    def _stop(self, message: str) -> None:
        self._halt.set(Notice(code="streak", message=f"{message} Resuming carries on regardless."))
