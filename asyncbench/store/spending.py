"""What several runs have cost, by model and by day."""

from collections import defaultdict
from datetime import UTC, datetime

from asyncbench.core.errors import SetupError
from asyncbench.core.results import Spent
from asyncbench.store.ledger import DAY_S, Day, unconfirmed_usd
from asyncbench.store.run import Run


class Spending:
    """From one day to another in UTC, both included."""

    def __init__(self, since: str | None, until: str | None) -> None:
        if since and until and since > until:
            raise SetupError(f"--since {since} is after --until {until}. Swap them.")
        self._since, self._until = since, until
        self._days: dict[tuple[str, str, str], Day] = {}
        self._missing_usd: dict[str, float] = {}

    def add(self, run: Run) -> None:
        """A copy of a run's folder, or a link to it, has the same id and counts once."""
        for number, day in run.ledger.days.items():
            date = datetime.fromtimestamp(number * DAY_S, UTC).date().isoformat()
            if (self._since or date) <= date <= (self._until or date):
                key = run.manifest.id, run.manifest.spec.model, date
                self._days[key] = max(day, self._days.get(key, day), key=lambda each: each.spent_usd)
                self._missing_usd[run.manifest.id] = run.ledger.missing_usd

    def total(self) -> Spent:
        by_model, by_date = defaultdict[str, float](float), defaultdict[str, float](float)
        for (_, model, date), day in self._days.items():
            by_model[model] += day.spent_usd
            by_date[date] += day.spent_usd
        unpriced = {model for (_, model, _), day in self._days.items() if day.unpriced_replies}
        days = self._days.values()
        return Spent(
            since=self._since,
            until=self._until,
            total_usd=round(sum(by_model.values()), 10),
            by_model={name: round(usd, 10) if usd or name not in unpriced else None for name, usd in by_model.items()},
            by_date={date: round(usd, 10) for date, usd in sorted(by_date.items())},
            unpriced_replies=sum(day.unpriced_replies for day in days),
            unconfirmed_usd=unconfirmed_usd(days, sum(self._missing_usd.values())),
        )
