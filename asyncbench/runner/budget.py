"""The cap on spending, over one run or over all the runs of a study."""

import asyncio
import decimal

from asyncbench.core.errors import SetupError
from asyncbench.core.items import Notice
from asyncbench.core.progress import Progress
from asyncbench.runner.command import Command
from asyncbench.store.folder import StudyFolder, runs_in
from asyncbench.store.ledger import Ledger
from asyncbench.store.run import Run, resume_command

# The requests to come may be larger than those so far.
_MARGIN = 1.5
_TWO_DIGITS_UP = decimal.Context(prec=2, rounding=decimal.ROUND_CEILING)


class Budget:
    """It keeps no sums of its own: the ledgers hold what was spent and what is reserved."""

    def __init__(self, limit_usd: float | None, ledgers: list[Ledger]) -> None:
        self.limit_usd = limit_usd
        self.in_flight = 0
        """Live attempts, and runs that await batch jobs. Each will give back most of what it has reserved."""
        self.landed = asyncio.Event()
        self.asking: dict[Ledger, Progress] = {}
        """The runs that are drawing on it."""
        self._ledgers = ledgers
        self._refused_usd: float | None = None

    @classmethod
    def of_study(cls, study: StudyFolder, limit_usd: float | None, runs: list[Run]) -> "Budget":
        """Every run in the study's folder counts, also one whose model has left the study's file."""
        open_paths = {run.folder.path.resolve() for run in runs}
        others = [folder for folder in runs_in(study.path) if folder.path.resolve() not in open_paths]
        ledgers = [folder.read_ledger(folder.read_manifest()) for folder in others]
        return cls(limit_usd, [*ledgers, *(run.ledger for run in runs)])

    @property
    def room_usd(self) -> float:
        if self.limit_usd is None:
            return float("inf")
        return self.limit_usd - sum(ledger.committed_usd for ledger in self._ledgers)

    def depart(self) -> None:
        self.in_flight += 1

    def land(self) -> None:
        self.in_flight -= 1
        self.landed.set()

    def reached(self, needed_usd: float) -> Notice:
        self._refused_usd = max(self._refused_usd or 0, needed_usd)
        return Notice(
            code="budget",
            message=f"The budget of ${self.limit_usd:g} can't cover the next request, which could cost as much as "
            f"${needed_usd:.4g}: ${max(0, self.room_usd):.4g} is left. Resume with a larger --budget to carry on.",
        )

    def finishing_usd(self) -> float | None:
        """Once it has been reached: a limit that should be enough for all that is left to ask. It errs high."""
        if self._refused_usd is None:
            return None
        total_usd = sum(ledger.committed_usd for ledger in self._ledgers)
        for ledger, progress in self.asking.items():
            each_usd = reservation_usd = _MARGIN * max(ledger.largest_reservation_usd, self._refused_usd)
            if ledger.replies:
                each_usd = max(_MARGIN * ledger.committed_usd / ledger.replies, ledger.dearest_reply_usd)
            total_usd += (progress.total - progress.done) * each_usd + reservation_usd
        return float(_TWO_DIGITS_UP.create_decimal(f"{total_usd:.9f}"))


def budget_for(run: Run) -> Budget:
    """A study's run draws on the study's budget, even when it is resumed alone."""
    study = run.folder.study
    if study is None:
        return Budget(run.budget_usd, [run.ledger])
    if run.manifest.options.get("budget") is not None:
        raise SetupError(
            f"This run draws on its study's budget. To change that: {resume_command(study.path)} --budget USD"
        )
    return Budget.of_study(study, run.budget_usd, [run])


def check_price(command: Command, run: Run) -> None:
    if not run.ledger.is_priced or (command.options.gpu_price is None and command.rates(1) is None):
        other = "" if command.provider.prices else ", or --gpu-price"
        raise SetupError(
            f"A budget needs a price, and none is known for {command.spec.model}. "
            f"Pass --price INPUT OUTPUT (USD a million tokens){other}."
        )
